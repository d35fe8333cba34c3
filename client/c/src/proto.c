#include "proto.h"

#include <float.h>

/* A layout reads an enum as 32 bits. */
typedef char enums_have_32_bits[sizeof(ambit_form) == 4 ? 1 : -1];

#define S ambit_point
static const ambit_member point_members[] = {VALUE(1, DOUBLE, x), VALUE(2, DOUBLE, y), VALUE(3, DOUBLE, z)};
const ambit_layout amb_point_layout = LAYOUT(point_members);
#undef S

#define S ambit_names
static const ambit_member names_members[] = {LIST(1, CSTRING, items, count)};
const ambit_layout amb_names_layout = LAYOUT(names_members);
#undef S

ambit_bytes amb_slice(reader *r, uint64_t size) {
    r->bad |= size > r->rest.size;
    if (r->bad || size == 0) return amb_bytes(NULL, 0);
    ambit_bytes slice = {r->rest.data, (size_t)size};
    r->rest.data += size;
    r->rest.size -= (size_t)size;
    return slice;
}

uint64_t amb_varint(reader *r) {
    uint64_t x = 0;
    for (size_t i = 0; i < 10 && i < r->rest.size && !r->bad; i++) {
        uint8_t byte = (uint8_t)r->rest.data[i];
        x |= (uint64_t)(byte & 127) << 7 * i;
        if (byte > 127) continue;
        r->rest.data += i + 1;
        r->rest.size -= i + 1;
        return x;
    }
    r->bad = true;
    return 0;
}

static void read_payload(reader *r, record *out) {
    out->bits = 0;
    out->data = amb_bytes(NULL, 0);
    if (out->wire == WIRE_VARINT) {
        out->bits = amb_varint(r);
    } else if (out->wire == WIRE_BYTES) {
        out->data = amb_slice(r, amb_varint(r));
    } else if (out->wire == WIRE_64 || out->wire == WIRE_32) {
        ambit_bytes bytes = amb_slice(r, out->wire == WIRE_64 ? 8 : 4);
        while (bytes.size > 0) out->bits = out->bits << 8 | (uint8_t)bytes.data[--bytes.size];
    } else {
        r->bad = true;
    }
}

bool amb_next_record(reader *r, record *out) {
    if (r->bad || r->rest.size == 0) return false;
    uint64_t tag = amb_varint(r);
    r->bad |= tag < 8 || tag > UINT32_MAX;
    out->number = (uint32_t)(tag >> 3);
    out->wire = (int)(tag & 7);
    read_payload(r, out);
    return !r->bad;
}

record amb_find_record(ambit_bytes message, uint32_t number) {
    reader r = {message, false};
    record found = {.data = {"", 0}};
    for (record next; amb_next_record(&r, &next);)
        if (next.number == number) found = next;
    return found;
}

int amb_wire_of(int kind) {
    switch (kind) {
    case AMBIT_KIND_DOUBLE:
    case AMBIT_KIND_FIXED64:
    case AMBIT_KIND_SFIXED64: return WIRE_64;
    case AMBIT_KIND_FLOAT:
    case AMBIT_KIND_FIXED32:
    case AMBIT_KIND_SFIXED32: return WIRE_32;
    case AMBIT_KIND_STRING:
    case AMBIT_KIND_CSTRING:
    case AMBIT_KIND_BYTES:
    case AMBIT_KIND_MESSAGE: return WIRE_BYTES;
    default: return WIRE_VARINT;
    }
}

uint64_t amb_scalar(int kind, uint64_t bits) {
    switch (kind) {
    case AMBIT_KIND_BOOL: return bits != 0;
    case AMBIT_KIND_SINT32: return amb_unzigzag((uint32_t)bits);
    case AMBIT_KIND_SINT64: return amb_unzigzag(bits);
    case AMBIT_KIND_INT32:
    case AMBIT_KIND_SFIXED32:
    case AMBIT_KIND_ENUM: return (uint64_t)(int64_t)(int32_t)bits;
    case AMBIT_KIND_UINT32: return (uint32_t)bits;
    default: return bits;
    }
}

elements amb_elements(ambit_bytes message, uint32_t number, int kind) {
    return (elements){.records = {message, false}, .number = number, .wire = amb_wire_of(kind)};
}

bool amb_next_element(elements *e, record *out) {
    while (e->packed.rest.size == 0) {
        if (!amb_next_record(&e->records, out)) return false;
        if (out->number != e->number) continue;
        if (out->wire == e->wire) return true;
        e->packed.rest = out->data;
        e->records.bad |= out->wire != WIRE_BYTES;
    }
    out->number = e->number;
    out->wire = e->wire;
    read_payload(&e->packed, out);
    e->records.bad |= e->packed.bad;
    return !e->records.bad;
}

static size_t write_varint(uint8_t bytes[10], uint64_t x) {
    size_t size = 0;
    for (; x > 127; x >>= 7) bytes[size++] = (uint8_t)(x | 128);
    bytes[size++] = (uint8_t)x;
    return size;
}

void amb_put_varint(buf *out, uint64_t x) {
    uint8_t bytes[10];
    amb_append(out, bytes, write_varint(bytes, x));
}

void amb_put_record(buf *out, uint32_t number, int wire, uint64_t bits) {
    amb_put_varint(out, (uint64_t)number << 3 | (uint64_t)wire);
    if (wire != WIRE_64 && wire != WIRE_32) {
        amb_put_varint(out, bits);
        return;
    }
    uint8_t bytes[8];
    for (int i = 0; i < 8; i++) bytes[i] = (uint8_t)(bits >> 8 * i);
    amb_append(out, bytes, wire == WIRE_64 ? 8 : 4);
}

void amb_put_bytes(buf *out, uint32_t number, ambit_bytes bytes) {
    amb_put_record(out, number, WIRE_BYTES, bytes.size);
    amb_append(out, bytes.data, bytes.size);
}

void amb_put_number(buf *out, uint32_t number, uint64_t x) {
    if (x) amb_put_record(out, number, WIRE_VARINT, x);
}

void amb_put_text(buf *out, uint32_t number, const char *text) {
    if (text && *text) amb_put_bytes(out, number, ambit_str(text));
}

size_t amb_begin(buf *out, uint32_t number) {
    amb_put_varint(out, (uint64_t)number << 3 | WIRE_BYTES);
    return out->size;
}

void amb_end(buf *out, size_t begun) {
    uint8_t length[10];
    size_t size = out->size - begun;
    size_t head = write_varint(length, size);
    if (!amb_grow(out, head)) return;
    memmove(out->data + begun + head, out->data + begun, size);
    memcpy(out->data + begun, length, head);
}

static size_t size_of(const ambit_member *m) {
    switch (m->kind) {
    case AMBIT_KIND_BOOL: return sizeof(bool);
    case AMBIT_KIND_CSTRING: return sizeof(char *);
    case AMBIT_KIND_MESSAGE:
    case AMBIT_KIND_STRING:
    case AMBIT_KIND_BYTES: return m->layout ? m->layout->size : sizeof(ambit_bytes);
    case AMBIT_KIND_INT32:
    case AMBIT_KIND_UINT32:
    case AMBIT_KIND_SINT32:
    case AMBIT_KIND_ENUM: return 4;
    default: return amb_wire_of(m->kind) == WIRE_32 ? 4 : 8;
    }
}

static bool decode(const decoding *d, const ambit_layout *layout, ambit_bytes encoded, char *out, int depth);

/* It takes a double's bits, and gives a float's. */
static uint32_t nearest_float(uint64_t bits) {
    double wide;
    uint32_t nearest;
    memcpy(&wide, &bits, sizeof wide);
    float narrow = (float)amb_clamp(wide, -FLT_MAX, FLT_MAX);
    memcpy(&nearest, &narrow, sizeof nearest);
    return nearest;
}

static int sent_kind(const decoding *d, const ambit_layout *layout, const ambit_member *m, ambit_bytes encoded) {
    if (m->kind != AMBIT_KIND_FLOAT) return m->kind;
    int wire = amb_find_record(encoded, m->number).wire;
    bool is_double = wire == WIRE_64 || (wire == WIRE_BYTES && d->is_double && d->is_double(d->user, layout, m->number));
    return is_double ? AMBIT_KIND_DOUBLE : AMBIT_KIND_FLOAT;
}

static bool decode_value(const decoding *d, const ambit_member *m, const record *r, char *out, int depth) {
    uint64_t wide = amb_scalar(m->kind, r->bits);
    uint32_t narrow = m->kind == AMBIT_KIND_FLOAT && r->wire == WIRE_64 ? nearest_float(wide) : (uint32_t)wide;
    if (m->kind == AMBIT_KIND_CSTRING)
        *(const char **)(void *)out = amb_copy(d->arena, r->data).data;
    else if (amb_wire_of(m->kind) == WIRE_BYTES)
        return decode(d, m->layout, r->data, out, depth + 1);
    else if (m->kind == AMBIT_KIND_BOOL)
        *(bool *)out = wide;
    else if (size_of(m) == 4)
        memcpy(out, &narrow, 4);
    else
        memcpy(out, &wide, 8);
    return true;
}

static bool decode_member(const decoding *d, const ambit_layout *layout, const ambit_member *m, ambit_bytes encoded, char *out,
                          int depth) {
    elements all = amb_elements(encoded, m->number, sent_kind(d, layout, m, encoded));
    elements again = all;
    record last = {.data = {"", 0}};
    record next;
    size_t count = 0;
    for (; amb_next_element(&all, &next); count++) last = next;
    if (all.records.bad) return false;

    if (m->shape == AMBIT_SHAPE_OPTIONAL) *(bool *)(out + m->second_offset) = count > 0;
    if (m->shape <= AMBIT_SHAPE_OPTIONAL) return decode_value(d, m, &last, out + m->offset, depth);
    if (count == 0) return true;
    char *items = amb_take(d->arena, m->shape == AMBIT_SHAPE_LIST ? count : 1, size_of(m));
    if (!items) return false;
    memcpy(out + m->offset, &items, sizeof items);
    if (m->shape == AMBIT_SHAPE_POINTER) return decode_value(d, m, &last, items, depth);
    memcpy(out + m->second_offset, &count, sizeof count);
    for (; amb_next_element(&again, &next); items += size_of(m))
        if (!decode_value(d, m, &next, items, depth)) return false;
    return true;
}

static bool decode(const decoding *d, const ambit_layout *layout, ambit_bytes encoded, char *out, int depth) {
    if (!layout) *(ambit_bytes *)(void *)out = amb_copy(d->arena, encoded);
    for (size_t i = 0; layout && i < layout->count; i++)
        if (depth > MAX_DEPTH || !decode_member(d, layout, &layout->members[i], encoded, out, depth)) return false;
    return !d->arena->heap->failed;
}

bool amb_decode_with(const decoding *d, const ambit_layout *layout, ambit_bytes encoded, void *out) {
    size_t size = layout ? layout->size : sizeof(ambit_bytes);
    memset(out, 0, size);
    if (decode(d, layout, encoded, out, 0)) return true;
    memset(out, 0, size);
    return false;
}

bool amb_decode(arena *a, const ambit_layout *layout, ambit_bytes encoded, void *out) {
    return amb_decode_with(&(decoding){.arena = a}, layout, encoded, out);
}

static bool encode(buf *out, const ambit_layout *layout, const char *value, int depth);

static bool encode_value(buf *out, const ambit_member *m, const char *value, int depth) {
    bool omits_zero = m->shape == AMBIT_SHAPE_VALUE;
    if (m->layout) {
        size_t begun = amb_begin(out, m->number);
        bool encoded = encode(out, m->layout, value, depth + 1);
        amb_end(out, begun);
        return encoded;
    }
    if (amb_wire_of(m->kind) == WIRE_BYTES) {
        const void *place = value;
        ambit_bytes bytes =
            m->kind == AMBIT_KIND_CSTRING ? ambit_str(*(const char *const *)place) : *(const ambit_bytes *)place;
        if (bytes.size > 0 || !omits_zero) amb_put_bytes(out, m->number, bytes);
        return true;
    }
    uint64_t bits = 0;
    uint32_t narrow = 0;
    if (m->kind == AMBIT_KIND_BOOL)
        narrow = *(const bool *)value;
    else if (size_of(m) == 4)
        memcpy(&narrow, value, 4);
    else
        memcpy(&bits, value, 8);
    if (narrow) bits = amb_scalar(m->kind == AMBIT_KIND_SINT32 ? AMBIT_KIND_INT32 : m->kind, narrow);
    if (m->kind == AMBIT_KIND_SINT32 || m->kind == AMBIT_KIND_SINT64) bits = bits << 1 ^ (0 - (bits >> 63));
    /* The authority takes -0 for 0, and a prediction must have the same number. */
    if ((m->kind == AMBIT_KIND_DOUBLE && bits << 1 == 0) || (m->kind == AMBIT_KIND_FLOAT && bits == 1U << 31)) bits = 0;
    if (bits || !omits_zero) amb_put_record(out, m->number, amb_wire_of(m->kind), bits);
    return true;
}

static bool encode(buf *out, const ambit_layout *layout, const char *value, int depth) {
    if (!layout) {
        const ambit_bytes *bytes = (const void *)value;
        amb_append(out, bytes->data, bytes->size);
        return true;
    }
    for (const ambit_member *m = layout->members; m && m < layout->members + layout->count; m++) {
        const char *items = value + m->offset;
        size_t count = m->shape == AMBIT_SHAPE_OPTIONAL ? *(const bool *)(value + m->second_offset) : 1;
        if (m->shape == AMBIT_SHAPE_LIST) memcpy(&count, value + m->second_offset, sizeof count);
        if (m->shape >= AMBIT_SHAPE_POINTER) {
            memcpy(&items, value + m->offset, sizeof items);
            if (!items) continue;
        }
        for (size_t i = 0; i < count; i++)
            if (depth > MAX_DEPTH || !encode_value(out, m, items + i * size_of(m), depth)) return false;
    }
    return true;
}

bool amb_encode(buf *out, const ambit_layout *layout, const void *value) {
    return encode(out, layout, value, 0);
}
