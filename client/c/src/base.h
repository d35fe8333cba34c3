/* Memory and containers.
 *
 * A failed allocation marks the heap, and every later one fails too. Code that meets one only has to stay safe: it leaves its
 * structures fit to be freed, and carries on or returns. The client checks the mark before it sends anything or runs a
 * callback, and then ends, so a half-made result is never seen. */
#ifndef AMBIT_BASE_H
#define AMBIT_BASE_H

#include "ambit.h"

#include <math.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define NEVER HUGE_VAL
#define RADIANS_A_DEGREE (3.14159265358979323846 / 180)

typedef struct heap {
    void *(*reallocate)(void *user, void *memory, size_t size);
    void *user;
    size_t used, limit;
    bool failed;
} heap;

/* The memory is zeroed. */
void *amb_alloc(heap *h, size_t size);
void amb_free(heap *h, void *memory);

/* A growing array. */
typedef struct buf {
    heap *heap;
    char *data;
    size_t size, capacity;
} buf;

#define ITEMS(b, type) ((type *)(void *)(b).data)
#define LENGTH(b, type) ((b).size / sizeof(type))

bool amb_reserve(buf *b, size_t more);
void amb_append(buf *b, const void *data, size_t size);
void amb_consume(buf *b, size_t size);
void amb_buf_free(buf *b);

/* Adds bytes that are not initialised, and returns them. */
static inline void *amb_grow(buf *b, size_t size) {
    if (b->capacity - b->size <= size && !amb_reserve(b, size)) return NULL;
    b->size += size;
    return b->data + b->size - size;
}

static inline ambit_bytes amb_bytes(const void *data, size_t size) {
    ambit_bytes bytes = {data ? (const char *)data : "", size};
    return bytes;
}

static inline ambit_bytes amb_contents(const buf *b) {
    return amb_bytes(b->data, b->size);
}

static inline bool amb_equal(ambit_bytes a, ambit_bytes b) {
    return a.size == b.size && (a.size == 0 || a.data == b.data || memcmp(a.data, b.data, a.size) == 0);
}

/* Bytes that never change, with a zero after them and a count of their holders. NULL is empty. */
typedef struct blob {
    size_t holders, size;
    char data[];
} blob;

blob *amb_blob_sized(heap *h, size_t size);
blob *amb_blob(heap *h, ambit_bytes bytes);
void amb_release(heap *h, blob *b);
/* share adds a holder to the blob that it stores, and keep takes over the caller's hold. Both release what was there. */
void amb_share(heap *h, blob **place, blob *b);
void amb_keep(heap *h, blob **place, blob *b);

static inline ambit_bytes amb_view(const blob *b) {
    return b ? amb_bytes(b->data, b->size) : amb_bytes(NULL, 0);
}

static inline const char *amb_text(const blob *b) {
    return b ? b->data : "";
}

static inline bool amb_same(const blob *a, const blob *b) {
    return a == b || amb_equal(amb_view(a), amb_view(b));
}

/* Memory that is given back all at once. */
typedef struct arena {
    heap *heap;
    struct arena_block *block;
    size_t used;
} arena;

/* The memory is zeroed. */
void *amb_take(arena *a, size_t count, size_t size);
/* A zero follows the copy. On failure it gives empty bytes. */
ambit_bytes amb_copy(arena *a, ambit_bytes bytes);
/* Keeps the largest block, unless that is very large, so that steady use allocates nothing. */
void amb_arena_reset(arena *a);
void amb_arena_free(arena *a);

/* A hash table of nodes that lie within their items. It keeps the order of insertion, and a key may repeat. */
typedef struct node {
    uint64_t key;
    struct node *chain, **chain_from, *previous, *next;
} node;

typedef struct table {
    node **buckets, *first, *last;
    size_t size, count;
} table;

bool amb_insert(heap *h, table *t, node *n, uint64_t key);
void amb_remove(table *t, node *n);
node *amb_lookup(const table *t, uint64_t key);
/* The next node that has the same key. */
node *amb_twin(const node *n);
/* Frees the table, and none of its items. */
void amb_table_free(heap *h, table *t);
uint64_t amb_hash(uint64_t seed, ambit_bytes bytes);

/* Rounds down, and gives a number within ±2^62 whatever it is given. */
int64_t amb_floor(double x);

static inline int64_t amb_wrap(int64_t x, int64_t period) {
    if (period <= 0 || (x >= 0 && x < period)) return x;
    x %= period;
    return x < 0 ? x + period : x;
}

static inline double amb_clamp(double x, double low, double high) {
    return x < low ? low : x > high ? high : x;
}

static inline double amb_axis(ambit_point p, int axis) {
    return axis == 0 ? p.x : axis == 1 ? p.y : p.z;
}

static inline bool amb_same_point(ambit_point a, ambit_point b) {
    return a.x == b.x && a.y == b.y && a.z == b.z;
}

/* a + b * share */
static inline ambit_point amb_add(ambit_point a, ambit_point b, double share) {
    return (ambit_point){a.x + b.x * share, a.y + b.y * share, a.z + b.z * share};
}

static inline ambit_point amb_minus(ambit_point a, ambit_point b) {
    return (ambit_point){a.x - b.x, a.y - b.y, a.z - b.z};
}

void amb_put_base64(buf *out, ambit_bytes bytes);
/* It takes either alphabet, with or without padding. */
bool amb_read_base64(buf *out, ambit_bytes text);

#endif
