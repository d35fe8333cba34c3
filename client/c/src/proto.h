/* Protobuf: its records, and structs that a layout describes. The protocol's messages and a game's own go the same way. */
#ifndef AMBIT_PROTO_H
#define AMBIT_PROTO_H

#include "base.h"

enum { WIRE_VARINT, WIRE_64, WIRE_BYTES, WIRE_32 = 5, MAX_DEPTH = 128 };

/* Once it is bad, it gives zeros. */
typedef struct reader {
    ambit_bytes rest;
    bool bad;
} reader;

typedef struct record {
    uint32_t number;
    int wire;
    uint64_t bits;
    ambit_bytes data;
} record;

uint64_t amb_varint(reader *r);
ambit_bytes amb_slice(reader *r, uint64_t size);
bool amb_next_record(reader *r, record *out);
/* The last record that has a number. Its number is 0 if there is none. */
record amb_find_record(ambit_bytes message, uint32_t number);
int amb_wire_of(int kind);
/* The number that a record's bits stand for, or a float's bits. */
uint64_t amb_scalar(int kind, uint64_t bits);

/* Goes through the values of one field, whether or not they are packed. */
typedef struct elements {
    reader records, packed;
    uint32_t number;
    int wire;
} elements;

elements amb_elements(ambit_bytes message, uint32_t number, int kind);
bool amb_next_element(elements *e, record *out);

void amb_put_varint(buf *out, uint64_t x);
void amb_put_record(buf *out, uint32_t number, int wire, uint64_t bits);
void amb_put_bytes(buf *out, uint32_t number, ambit_bytes bytes);
/* These two leave out a zero and empty text. */
void amb_put_number(buf *out, uint32_t number, uint64_t x);
void amb_put_text(buf *out, uint32_t number, const char *text);
/* What is written between these two is one record. */
size_t amb_begin(buf *out, uint32_t number);
void amb_end(buf *out, size_t begun);

/* A world may widen a float to a double after a game was built. A record's wire type shows that, but a packed list's does
 * not, so is_double is asked. It may be NULL. */
typedef struct decoding {
    arena *arena;
    bool (*is_double)(const void *user, const ambit_layout *layout, uint32_t number);
    const void *user;
} decoding;

bool amb_decode_with(const decoding *d, const ambit_layout *layout, ambit_bytes encoded, void *out);
bool amb_decode(arena *a, const ambit_layout *layout, ambit_bytes encoded, void *out);
/* It fails if pointers lead too deep, as they do in a cycle. */
bool amb_encode(buf *out, const ambit_layout *layout, const void *value);

static inline uint64_t amb_unzigzag(uint64_t x) {
    return x >> 1 ^ (0 - (x & 1));
}

static inline uint64_t amb_bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* Rows of a layout, for the struct that S names at that place. */
#define VALUE(number, kind, member) NESTED(number, kind, VALUE, member, member, NULL)
#define LIST(number, kind, items, count) NESTED(number, kind, LIST, items, count, NULL)
#define NAMES(number, member) LIST(number, CSTRING, member.items, member.count)
#define NESTED(number, kind, shape, member, second, layout)                                                                    \
    { number, AMBIT_KIND_##kind, AMBIT_SHAPE_##shape, offsetof(S, member), offsetof(S, second), layout }
#define LAYOUT(members)                                                                                                        \
    { sizeof(S), members, COUNT(members), NULL }

extern const ambit_layout amb_point_layout, amb_names_layout;

#endif
