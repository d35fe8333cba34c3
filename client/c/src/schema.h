/* A Welcome: the session, the world's types, and the descriptors of their messages. Also the values of fields. */
#ifndef AMBIT_SCHEMA_H
#define AMBIT_SCHEMA_H

#include "proto.h"

enum { AUDIENCE_OWNER = 1, AUDIENCE_SERVERS, NOTIFY_WHILE_RELEVANT = 1, NOTIFY_ALWAYS, LABEL_REPEATED = 3 };

typedef struct enum_value {
    const char *name;
    int32_t number;
} enum_value;

typedef struct member {
    const char *name, *type_name;
    uint32_t number;
    int32_t label, kind, oneof;
    bool in_oneof;
    const struct descriptor *type; /* Set if, and only if, the kind is a message or an enum. */
} member;

/* A file, a message or an enum. */
typedef struct descriptor {
    node node;
    const char *name; /* In full, or a file's package. */
    member *members;
    enum_value *values;
    struct descriptor *messages, *enums;
    size_t member_count, value_count, message_count, enum_count;
    ambit_bytes options;
    bool is_map_entry;
} descriptor;

typedef struct value {
    int64_t number;
    blob *data;
    bool unset, held;
} value;

/* Converts between a number and a count of steps. */
typedef struct scale {
    double precision, per_unit;
} scale;

/* Levels count from 0 here, as in a frame. */
typedef struct field {
    ambit_field shown;
    uint32_t level, audience, notify;
    bool resets, channel;
    int64_t wrap_steps;
    scale scale;
    const char *team;
    ambit_value sent_default;
    value initial;
    const member *member;
    const struct welcome *welcome;
} field;

typedef struct type {
    ambit_type shown;
    field *fields;
    /* The fields that are in a track at each level. */
    const field **channels[3];
    size_t channel_count[3];
    const field *heading, *model;
    const char *heading_name;
    const double *extent;
    size_t extent_count;
    scale scale;
    bool coarse;
    struct welcome *welcome;
} type;

/* It outlasts connections, so that a game's coordinates do not jump at a reconnect. */
typedef struct loop {
    struct loop *next;
    blob *map;
    ambit_point periods, centre;
} loop;

typedef struct map {
    const char *name;
    double chunk_size;
    ambit_point periods;
    loop *loop; /* NULL if the map is flat. */
} map;

typedef struct schema {
    type *types;
    map *maps;
    size_t type_count, map_count;
    ambit_bytes descriptors;
} schema;

/* Entities hold it, since they point to its types. */
typedef struct welcome {
    ambit_session session;
    schema schema;
    int64_t time_us, expires_s;
    uint64_t login, tick;
    uint32_t ack_every, max_message_bytes, max_in_flight;
    const ambit_id *destroyed;
    size_t destroyed_count;
    table catalogue;
    arena arena;
    size_t holders;
} welcome;

/* Returns NULL if the message is malformed. */
welcome *amb_read_welcome(heap *h, ambit_bytes encoded);
void amb_release_welcome(welcome *w);
const descriptor *amb_descriptor(const welcome *w, ambit_bytes name);
/* It takes an instance's name too. w may be NULL. */
const map *amb_map(const welcome *w, const char *name);

bool amb_admits(const field *f, uint32_t audience, const blob *teams);

static inline bool amb_reaches(const field *f, uint32_t level, uint32_t audience, const blob *teams) {
    return f->level >= level && amb_admits(f, audience, teams);
}

static inline double amb_from_steps(scale s, int64_t steps) {
    return s.per_unit > 0 ? (double)steps / s.per_unit : (double)steps * s.precision;
}

static inline int64_t amb_to_steps(scale s, double x) {
    return amb_floor(x / s.precision + 0.5);
}

static inline ambit_point amb_metres(scale s, const int64_t steps[3]) {
    return (ambit_point){amb_from_steps(s, steps[0]), amb_from_steps(s, steps[1]), amb_from_steps(s, steps[2])};
}

/* Gives 0 for an axis that does not loop. */
int64_t amb_period_steps(const loop *l, int axis, scale s);

static inline bool amb_has_data(const field *f) {
    return f->shown.form >= AMBIT_FORM_STRING;
}

/* Takes the protocol's Value, which has its own way of saying unset. */
ambit_value amb_sent_value(const field *f, ambit_value sent);
extern const ambit_layout amb_value_layout;

/* Whether a game would see no difference. */
bool amb_same_value(const field *f, const value *a, const value *b);
/* Works out what a gateway will make of a write. It fails if that is a refusal, or cannot be told. */
bool amb_written_value(heap *h, const field *f, const ambit_datum *given, value *out);
ambit_datum amb_datum_of(const field *f, const value *v);

static inline ambit_value amb_shown_value(const value *v) {
    ambit_value shown = {v->number, amb_view(v->data), v->unset};
    return shown;
}

bool amb_is_utf8(ambit_bytes text);

/* JSON's string and number, whatever the locale. A float has the fewest digits that give it back. */
void amb_put_quoted(buf *out, ambit_bytes text);
void amb_put_decimal(buf *out, double x, bool is_float);
void amb_put_integer(buf *out, uint64_t x, bool is_signed);

#endif
