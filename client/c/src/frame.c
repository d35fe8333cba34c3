#include "frame.h"

enum { MAX_SLOTS = 1 << 26, PAGE_SLOTS = 1024, MAX_VALUE_BYTES = 64 << 20 };
enum { SECTION_END, SECTION_UPDATES, SECTION_STATE, SECTION_REMOVAL };

/* Past the end it reads zeros, so a loop needs to ask is_bad only once a round. */
typedef struct bits {
    const uint8_t *data;
    size_t size;
    uint64_t at;
} bits;

static bool is_bad(const bits *b) {
    return b->at > (uint64_t)b->size * 8;
}

static uint64_t spoil(bits *b) {
    b->at = (uint64_t)b->size * 8 + 1;
    return 0;
}

/* The next 57 bits at least. */
static inline uint64_t peek(const bits *b) {
    size_t i = (size_t)(b->at >> 3);
    uint64_t x = 0;
    if (i + 8 <= b->size) {
        const uint8_t *p = b->data + i;
        x = (uint64_t)p[0] | (uint64_t)p[1] << 8 | (uint64_t)p[2] << 16 | (uint64_t)p[3] << 24 | (uint64_t)p[4] << 32 |
            (uint64_t)p[5] << 40 | (uint64_t)p[6] << 48 | (uint64_t)p[7] << 56;
    } else {
        for (size_t j = b->size; j > i; j--) x = x << 8 | b->data[j - 1];
    }
    return x >> (b->at & 7);
}

/* n is at most 57. */
static inline uint64_t read_few(bits *b, unsigned n) {
    uint64_t x = peek(b) & (((uint64_t)1 << n) - 1);
    b->at += n;
    return x;
}

static inline uint64_t read_bits(bits *b, unsigned n) {
    if (n <= 57) return read_few(b, n);
    uint64_t low = read_few(b, 32);
    return low | read_few(b, n - 32) << 32;
}

static inline bool read_flag(bits *b) {
    return read_few(b, 1);
}

/* x is not 0. */
static inline unsigned trailing_zeros(uint64_t x) {
#ifdef __GNUC__
    return (unsigned)__builtin_ctzll(x);
#else
    unsigned n = 0;
    for (; !(x & 1); x >>= 1) n++;
    return n;
#endif
}

static inline uint64_t read_small(bits *b) {
    uint64_t next = peek(b);
    unsigned n = trailing_zeros(next | (uint64_t)1 << 53);
    if (n > 52) return spoil(b);
    uint64_t mask = ((uint64_t)1 << n) - 1;
    b->at += n + 1;
    if (n > 28) return mask + read_few(b, n);
    b->at += n;
    return mask + (next >> (n + 1) & mask);
}

static uint64_t read_big(bits *b) {
    uint64_t n = read_small(b);
    if (n > 64) return spoil(b);
    return n == 0 ? 0 : (uint64_t)1 << (n - 1) | read_bits(b, (unsigned)n - 1);
}

static uint64_t read_signed(bits *b) {
    return amb_unzigzag(read_big(b));
}

static blob *read_data(decoder *d, bits *b) {
    uint64_t size = read_big(b);
    if (is_bad(b) || size > b->size - (b->at + 7) / 8) size = spoil(b);
    blob *data = amb_blob_sized(d->heap, (size_t)size);
    if (size > 0 && !data) spoil(b);
    for (size_t i = 0; data && i < size; i++) data->data[i] = (char)read_few(b, 8);
    return data;
}

/* Returns the size of a patch's result, or SIZE_MAX. It writes the result too, unless out is NULL. */
static size_t run_patch(ambit_bytes old, ambit_bytes patch, char *out) {
    size_t size = 0;
    for (reader r = {patch, false}; r.rest.size > 0;) {
        uint64_t head = amb_varint(&r);
        reader source = {old, false};
        if (head & 1) amb_slice(&source, amb_varint(&r));
        ambit_bytes part = amb_slice(head & 1 ? &source : &r, head / 2);
        if (r.bad || source.bad || part.size > MAX_VALUE_BYTES - size) return SIZE_MAX;
        if (out) memcpy(out + size, part.data, part.size);
        size += part.size;
    }
    return size;
}

static blob *read_patched(decoder *d, bits *b, const blob *old) {
    blob *patch = read_data(d, b);
    size_t size = run_patch(amb_view(old), amb_view(patch), NULL);
    blob *result = amb_blob_sized(d->heap, size == SIZE_MAX ? (size_t)spoil(b) : size);
    if (result) run_patch(amb_view(old), amb_view(patch), result->data);
    amb_release(d->heap, patch);
    return result;
}

static void read_value(decoder *d, bits *b, const field *f, value *v) {
    blob *data = NULL;
    uint64_t number = 0;
    v->unset = f->shown.optional && read_flag(b);
    if (!v->unset) {
        switch (f->shown.form) {
        case AMBIT_FORM_BOOL: number = read_flag(b); break;
        case AMBIT_FORM_SIGNED: number = read_signed(b); break;
        case AMBIT_FORM_UNSIGNED: number = read_big(b); break;
        case AMBIT_FORM_FLOAT: number = read_bits(b, 32); break;
        case AMBIT_FORM_DOUBLE: number = read_bits(b, 64); break;
        default: data = read_flag(b) ? read_patched(d, b, v->data) : read_data(d, b);
        }
    }
    v->number = (int64_t)number;
    amb_keep(d->heap, &v->data, data);
}

static bool read_fields(decoder *d, bits *b, slot *s, uint64_t seen) {
    uint64_t next = 0;
    for (uint64_t left = read_small(b); left > 0; left--) {
        uint64_t index = next + read_small(b);
        if (is_bad(b) || index >= s->type->shown.field_count) return false;
        read_value(d, b, &s->type->fields[index], &s->fields[index].value);
        s->fields[index].frame = s->detail_frame = d->frames;
        s->fields[index].seen = seen;
        next = index + 1;
    }
    return true;
}

static inline int64_t advance(bits *b, channel *c, bool plain, int64_t period) {
    if (plain && (c->step | c->energy) == 0) return (int64_t)c->base;
    if (!plain && c->unit > 1 && read_flag(b)) {
        c->base += read_signed(b);
        c->step = c->energy = 0;
    } else {
        unsigned k = 0;
        while (c->energy / 32 >> k) k++;
        uint64_t miss = read_small(b) << k;
        miss += read_bits(b, k);
        uint64_t residual = amb_unzigzag(miss) * c->unit;
        c->base += c->step + residual;
        c->step += residual - (uint64_t)((int64_t)residual / 2);
        c->energy += 4 * miss - (c->energy + 3) / 4;
    }
    c->base = (uint64_t)amb_wrap((int64_t)c->base, period);
    return (int64_t)c->base;
}

static void advance_track(const decoder *d, bits *b, slot *s, bool plain) {
    for (int axis = 0; axis < 3; axis++) s->at[axis] = advance(b, &s->channels[axis], plain, s->periods[axis]);
    for (size_t i = 0; i < s->type->channel_count[s->level]; i++) {
        const field *f = s->type->channels[s->level][i];
        slot_field *sent = &s->fields[f->shown.index];
        sent->value.number = advance(b, &s->channels[3 + i], plain, f->wrap_steps);
        sent->value.unset = false;
        sent->frame = d->frames;
        sent->seen = 0;
    }
    s->position_frame = d->frames;
    s->position_seen = 0;
    s->tick = d->tick - s->track_age;
}

static slot **place_of(const decoder *d, uint64_t number) {
    slot **page = number / PAGE_SLOTS < LENGTH(d->pages, slot **) ? ITEMS(d->pages, slot **)[number / PAGE_SLOTS] : NULL;
    return page ? &page[number % PAGE_SLOTS] : NULL;
}

static slot *in_use(const decoder *d, uint64_t number) {
    slot **place = place_of(d, number);
    return place ? *place : NULL;
}

static inline bool list(buf *slots, slot *s) {
    slot **added = amb_grow(slots, sizeof(slot *));
    if (added) *added = s;
    return added;
}

static inline bool touch(decoder *d, slot *s) {
    if (s->frame == d->frames) return true;
    s->frame = d->frames;
    return list(&d->touched, s);
}

static bool read_updates(decoder *d, bits *b) {
    uint64_t next = 0;
    for (uint64_t left = read_small(b) + 1; left > 0; left--) {
        uint64_t number = next + read_small(b);
        slot *s = in_use(d, number);
        if (!s || !s->has_track || is_bad(b) || !touch(d, s)) return false;
        bool plain = read_flag(b);
        if (plain || read_flag(b)) {
            if (!plain) s->track_age = read_small(b);
            advance_track(d, b, s, plain);
        }
        if (!plain && !read_fields(d, b, s, 0)) return false;
        next = number + 1;
    }
    return true;
}

static slot **make_place(decoder *d, uint64_t number) {
    while (LENGTH(d->pages, slot **) <= number / PAGE_SLOTS) {
        slot ***added = amb_grow(&d->pages, sizeof(slot **));
        if (!added) return NULL;
        *added = NULL;
    }
    slot ***page = &ITEMS(d->pages, slot **)[number / PAGE_SLOTS];
    if (!*page) *page = amb_alloc(d->heap, PAGE_SLOTS * sizeof(slot *));
    return place_of(d, number);
}

static slot *read_new_entity(decoder *d, bits *b, uint64_t number) {
    ambit_id id = read_bits(b, 64);
    uint64_t index = read_small(b);
    if (!id || index >= d->welcome->schema.type_count || number >= MAX_SLOTS || in_use(d, number) || amb_slot_of(d, id))
        return NULL;
    const type *t = &d->welcome->schema.types[index];
    size_t channels = 3 + t->channel_count[0];
    slot **place = make_place(d, number);
    slot *s = amb_alloc(d->heap, sizeof *s + channels * sizeof(channel) + t->shown.field_count * sizeof(slot_field));
    if (!place || !s || !amb_insert(d->heap, &d->by_id, &s->node, id)) {
        amb_free(d->heap, s);
        return NULL;
    }
    s->type = t;
    s->tick = d->tick;
    s->name = read_data(d, b);
    s->fields = (slot_field *)(void *)(s->channels + channels);
    for (size_t i = 0; i < t->shown.field_count; i++) {
        s->fields[i].value = t->fields[i].initial;
        if (t->fields[i].initial.data) t->fields[i].initial.data->holders++;
    }
    return *place = s;
}

static void read_header(decoder *d, bits *b, slot *s) {
    header *h = &s->header;
    amb_keep(d->heap, &h->owner, read_data(d, b));
    h->parent = read_flag(b) ? read_bits(b, 64) : 0;
    if (read_flag(b)) amb_keep(d->heap, &d->last_map, read_data(d, b));
    uint64_t teleports = read_big(b);
    if (teleports != h->teleports || !amb_same(h->map, d->last_map)) s->tick = d->tick;
    amb_share(d->heap, &h->map, d->last_map);
    h->teleports = teleports;
    h->grant = read_big(b);
    if (s->type->shown.has_teams) amb_keep(d->heap, &h->teams, read_data(d, b));
    const map *m = amb_map(d->welcome, amb_text(h->map));
    h->loop = m ? m->loop : NULL;
    for (int axis = 0; axis < 3; axis++) s->periods[axis] = amb_period_steps(h->loop, axis, s->type->scale);
}

static void read_track(bits *b, slot *s) {
    s->track_age = read_small(b);
    for (size_t i = 0; i < 3 + s->type->channel_count[s->level]; i++) {
        channel *c = &s->channels[i];
        c->base = (i < 3 ? (uint64_t)s->at[i] : 0) + read_signed(b);
        c->step = read_signed(b);
        c->energy = read_big(b);
        c->unit = s->type->coarse ? read_small(b) + 1 : 1;
    }
}

static bool read_state(decoder *d, bits *b) {
    uint64_t number = read_big(b);
    slot *s = read_flag(b) ? read_new_entity(d, b, number) : in_use(d, number);
    uint64_t level = read_small(b);
    uint64_t audience = read_small(b);
    if (!s || level > 2 || audience > AUDIENCE_SERVERS || !touch(d, s)) return false;
    s->level = (uint8_t)level;
    s->audience = (uint8_t)audience;
    s->detail_frame = d->frames;
    uint64_t seen = audience == AUDIENCE_OWNER ? read_big(b) : 0;
    /* An owner's first state speaks for the fields that it leaves out too. */
    if (s->knows_seen != (audience == AUDIENCE_OWNER))
        for (size_t i = 0; i < s->type->shown.field_count; i++) s->fields[i].seen = seen;
    s->knows_seen = audience == AUDIENCE_OWNER;
    if (read_flag(b)) read_header(d, b, s);
    bool has_position = read_flag(b);
    if (has_position) {
        s->tick = d->tick - read_small(b);
        for (int axis = 0; axis < 3; axis++) s->at[axis] = (int64_t)read_signed(b);
        s->position_frame = d->frames;
        s->position_seen = seen;
    }
    if (!read_fields(d, b, s, seen)) return false;
    s->has_track = has_position && read_flag(b);
    if (s->has_track) read_track(b, s);
    return true;
}

static bool read_removal(decoder *d, bits *b) {
    slot **place = place_of(d, read_big(b));
    if (!place || !*place || !list(&d->removed, *place)) return false;
    (*place)->destroyed = read_flag(b);
    *place = NULL;
    return true;
}

bool amb_read_frame(decoder *d, ambit_bytes *message) {
    bits b = {(const uint8_t *)message->data, message->size, 0};
    bool fine = read_flag(&b);
    d->frames++;
    d->tick += read_small(&b);
    for (uint64_t section; fine && (section = read_few(&b, 2)) != SECTION_END;) {
        if (section == SECTION_UPDATES)
            fine = read_updates(d, &b);
        else if (section == SECTION_STATE)
            fine = read_state(d, &b);
        else
            fine = read_removal(d, &b);
    }
    if (!fine || is_bad(&b) || d->heap->failed) return false;
    size_t size = (size_t)((b.at + 7) / 8);
    *message = amb_bytes(message->data + size, message->size - size);
    return true;
}

void amb_copy_header(heap *h, header *to, const header *from) {
    amb_share(h, &to->owner, from->owner);
    amb_share(h, &to->map, from->map);
    amb_share(h, &to->teams, from->teams);
    *to = *from;
}

static void free_slot(decoder *d, slot *s) {
    amb_remove(&d->by_id, &s->node);
    for (size_t i = 0; i < s->type->shown.field_count; i++) amb_release(d->heap, s->fields[i].value.data);
    amb_copy_header(d->heap, &s->header, &(header){0});
    amb_release(d->heap, s->name);
    amb_free(d->heap, s);
}

void amb_forget_frame(decoder *d) {
    for (size_t i = 0; i < LENGTH(d->removed, slot *); i++) free_slot(d, ITEMS(d->removed, slot *)[i]);
    d->touched.size = d->removed.size = 0;
}

decoder *amb_new_decoder(heap *h, welcome *w) {
    decoder *d = amb_alloc(h, sizeof *d);
    if (!d) return NULL;
    d->heap = d->pages.heap = d->touched.heap = d->removed.heap = h;
    d->welcome = w;
    d->tick = w->tick;
    w->holders++;
    return d;
}

void amb_free_decoder(decoder *d) {
    if (!d) return;
    while (d->by_id.first) free_slot(d, (slot *)d->by_id.first);
    for (size_t i = 0; i < LENGTH(d->pages, slot **); i++) amb_free(d->heap, ITEMS(d->pages, slot **)[i]);
    amb_buf_free(&d->pages);
    amb_buf_free(&d->touched);
    amb_buf_free(&d->removed);
    amb_table_free(d->heap, &d->by_id);
    amb_release(d->heap, d->last_map);
    amb_release_welcome(d->welcome);
    amb_free(d->heap, d);
}
