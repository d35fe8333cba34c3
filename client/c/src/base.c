#include "base.h"

/* Each allocation starts with its size, in enough bytes to keep the rest aligned. */
enum { HEADER = 16, MIN_BLOCK = 4096, MAX_KEPT_BLOCK = 1 << 20 };

ambit_bytes ambit_str(const char *text) {
    return amb_bytes(text, text ? strlen(text) : 0);
}

static size_t size_of(const void *memory) {
    size_t size = 0;
    if (memory) memcpy(&size, (const char *)memory - HEADER, sizeof size);
    return size;
}

static void *resize(heap *h, void *memory, size_t size) {
    size_t others = h->used - size_of(memory);
    size_t room = h->limit - others;
    char *block = NULL;
    if (!h->failed && room > HEADER && size <= room - HEADER) {
        size += HEADER;
        block = h->reallocate(h->user, memory ? (char *)memory - HEADER : NULL, size);
    }
    if (!block) {
        h->failed = true;
        return NULL;
    }
    h->used = others + size;
    memcpy(block, &size, sizeof size);
    return block + HEADER;
}

void *amb_alloc(heap *h, size_t size) {
    void *memory = resize(h, NULL, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void amb_free(heap *h, void *memory) {
    if (!memory) return;
    h->used -= size_of(memory);
    h->reallocate(h->user, (char *)memory - HEADER, 0);
}

bool amb_reserve(buf *b, size_t more) {
    if (b->capacity - b->size > more) return true;
    size_t capacity = more > SIZE_MAX / 4 ? SIZE_MAX : b->size + b->size / 2 + more + 64;
    char *data = resize(b->heap, b->data, capacity);
    if (!data) return false;
    b->data = data;
    b->capacity = capacity;
    return true;
}

void amb_append(buf *b, const void *data, size_t size) {
    void *added = size > 0 ? amb_grow(b, size) : NULL;
    if (added) memcpy(added, data, size);
}

void amb_consume(buf *b, size_t size) {
    b->size -= size;
    if (size > 0) memmove(b->data, b->data + size, b->size);
}

void amb_buf_free(buf *b) {
    amb_free(b->heap, b->data);
    *b = (buf){.heap = b->heap};
}

blob *amb_blob_sized(heap *h, size_t size) {
    blob *b = size > 0 ? amb_alloc(h, sizeof *b + size + 1) : NULL;
    if (!b) return NULL;
    b->holders = 1;
    b->size = size;
    return b;
}

blob *amb_blob(heap *h, ambit_bytes bytes) {
    blob *b = amb_blob_sized(h, bytes.size);
    if (b) memcpy(b->data, bytes.data, bytes.size);
    return b;
}

void amb_release(heap *h, blob *b) {
    if (b && --b->holders == 0) amb_free(h, b);
}

void amb_share(heap *h, blob **place, blob *b) {
    if (b) b->holders++;
    amb_keep(h, place, b);
}

void amb_keep(heap *h, blob **place, blob *b) {
    amb_release(h, *place);
    *place = b;
}

struct arena_block {
    struct arena_block *previous;
    size_t size;
};

void *amb_take(arena *a, size_t count, size_t size) {
    if (size > 0 && count > SIZE_MAX / 4 / size) {
        a->heap->failed = true;
        return NULL;
    }
    size = (size * count + 7) & ~(size_t)7;
    if (!a->block || a->block->size - a->used < size) {
        size_t capacity = size + (a->block ? a->block->size : MIN_BLOCK);
        struct arena_block *block = resize(a->heap, NULL, HEADER + capacity + capacity / 2);
        if (!block) return NULL;
        *block = (struct arena_block){a->block, capacity + capacity / 2};
        a->block = block;
        a->used = 0;
    }
    a->used += size;
    return memset((char *)a->block + HEADER + a->used - size, 0, size);
}

ambit_bytes amb_copy(arena *a, ambit_bytes bytes) {
    char *copy = bytes.size > 0 ? amb_take(a, bytes.size + 1, 1) : NULL;
    return copy ? amb_bytes(memcpy(copy, bytes.data, bytes.size), bytes.size) : amb_bytes(NULL, 0);
}

void amb_arena_reset(arena *a) {
    struct arena_block *kept = a->block && a->block->size <= MAX_KEPT_BLOCK ? a->block : NULL;
    if (kept) {
        a->block = kept->previous;
        kept->previous = NULL;
    }
    amb_arena_free(a);
    a->block = kept;
}

void amb_arena_free(arena *a) {
    while (a->block) {
        struct arena_block *previous = a->block->previous;
        amb_free(a->heap, a->block);
        a->block = previous;
    }
    a->used = 0;
}

static node **bucket_of(const table *t, uint64_t key) {
    key = (key ^ key >> 32) * 0x9e3779b97f4a7c15U;
    return &t->buckets[(key >> 32) & (t->size - 1)];
}

static void chain(table *t, node *n) {
    n->chain_from = bucket_of(t, n->key);
    n->chain = *n->chain_from;
    if (n->chain) n->chain->chain_from = &n->chain;
    *n->chain_from = n;
}

bool amb_insert(heap *h, table *t, node *n, uint64_t key) {
    if (t->count == t->size) {
        size_t size = t->size ? 2 * t->size : 16;
        node **buckets = amb_alloc(h, size * sizeof(node *));
        if (!buckets) return false;
        amb_free(h, t->buckets);
        t->buckets = buckets;
        t->size = size;
        for (node *old = t->first; old; old = old->next) chain(t, old);
    }
    *n = (node){.key = key, .previous = t->last};
    *(t->last ? &t->last->next : &t->first) = n;
    t->last = n;
    t->count++;
    chain(t, n);
    return true;
}

void amb_remove(table *t, node *n) {
    if (!n->chain_from) return;
    *n->chain_from = n->chain;
    if (n->chain) n->chain->chain_from = n->chain_from;
    *(n->previous ? &n->previous->next : &t->first) = n->next;
    *(n->next ? &n->next->previous : &t->last) = n->previous;
    *n = (node){.key = n->key};
    t->count--;
}

static node *search(node *n, uint64_t key) {
    while (n && n->key != key) n = n->chain;
    return n;
}

node *amb_lookup(const table *t, uint64_t key) {
    return t->count > 0 ? search(*bucket_of(t, key), key) : NULL;
}

node *amb_twin(const node *n) {
    return search(n->chain, n->key);
}

void amb_table_free(heap *h, table *t) {
    amb_free(h, t->buckets);
    *t = (table){0};
}

/* FNV-1a. */
uint64_t amb_hash(uint64_t seed, ambit_bytes bytes) {
    uint64_t hash = seed ^ 0xcbf29ce484222325U;
    for (size_t i = 0; i < bytes.size; i++) hash = (hash ^ (uint8_t)bytes.data[i]) * 0x100000001b3U;
    return hash;
}

int64_t amb_floor(double x) {
    return isnan(x) ? 0 : (int64_t)floor(amb_clamp(x, -0x1p62, 0x1p62));
}

static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void amb_put_base64(buf *out, ambit_bytes bytes) {
    for (size_t i = 0; i < bytes.size; i += 3) {
        char digits[] = "====";
        size_t count = bytes.size - i < 3 ? bytes.size - i : 3;
        uint32_t group = 0;
        for (size_t j = 0; j < count; j++) group |= (uint32_t)(uint8_t)bytes.data[i + j] << (16 - 8 * j);
        for (size_t j = 0; j <= count; j++) digits[j] = base64[(group >> (18 - 6 * j)) & 63];
        amb_append(out, digits, 4);
    }
}

bool amb_read_base64(buf *out, ambit_bytes text) {
    uint32_t group = 0;
    unsigned bits = 0;
    while (text.size > 0 && text.data[text.size - 1] == '=') text.size--;
    for (size_t i = 0; i < text.size; i++) {
        int digit = text.data[i] == '-' ? '+' : text.data[i] == '_' ? '/' : text.data[i];
        const char *found = digit ? strchr(base64, digit) : NULL;
        if (!found) return false;
        group = (group << 6 | (uint32_t)(found - base64)) & 0xffff;
        bits += 6;
        if (bits < 8) continue;
        bits -= 8;
        uint8_t byte = (uint8_t)(group >> bits);
        amb_append(out, &byte, 1);
    }
    return bits < 6;
}
