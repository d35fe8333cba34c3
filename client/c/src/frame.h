/* Decodes the frames of one connection, as "Frames" in docs/protocol.md says.
 *
 * Frames are decoded into slots, and the replica follows the slots afterwards. So a malformed frame or an unfinished resume
 * leaves the replica as it was. */
#ifndef AMBIT_FRAME_H
#define AMBIT_FRAME_H

#include "schema.h"

/* The arithmetic wraps, so that no frame can overflow it. */
typedef struct channel {
    uint64_t base, step, energy, unit;
} channel;

typedef struct slot_field {
    value value;
    uint64_t frame, seen;
} slot_field;

typedef struct header {
    blob *owner, *map, *teams;
    ambit_id parent;
    uint64_t teleports, grant;
    loop *loop;
} header;

/* All that one connection has said about an entity. */
typedef struct slot {
    node node; /* By id. */
    blob *name;
    header header;
    bool destroyed, knows_seen;
    /* What an update needs comes last, next to the channels. */
    bool has_track;
    uint8_t level, audience;
    const type *type;
    struct entity *held; /* The replica's entity, once that follows this slot. */
    /* The frames that last brought anything, more than channels, and the position. */
    uint64_t frame, detail_frame, position_frame;
    uint64_t position_seen, tick, track_age;
    int64_t at[3], periods[3];
    slot_field *fields;
    channel channels[];
} slot;

typedef struct decoder {
    heap *heap;
    welcome *welcome;
    uint64_t tick, frames;
    blob *last_map;
    buf pages; /* Slots by number. The numbers may be far apart, so each page is made when it is needed. */
    table by_id;
    buf touched, removed; /* The slots that the last frame named and freed, in its order. */
} decoder;

decoder *amb_new_decoder(heap *h, welcome *w);
void amb_free_decoder(decoder *d);
/* Reads the frame at the start of a message, and leaves the rest. After a failure the decoder can only be freed. */
bool amb_read_frame(decoder *d, ambit_bytes *message);
/* Frees the slots that the last frame removed. */
void amb_forget_frame(decoder *d);
void amb_copy_header(heap *h, header *to, const header *from);

static inline slot *amb_slot_of(const decoder *d, ambit_id id) {
    return (slot *)amb_lookup(&d->by_id, id);
}

#endif
