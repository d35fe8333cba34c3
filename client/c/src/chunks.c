/* Shows an entity only while it overlaps a loaded chunk. All of it is local: nothing here is sent. */
#include "client.h"

typedef struct cell {
    int64_t at[3];
} cell;

typedef struct loaded {
    node node;
    cell cell;
    char map[];
} loaded;

typedef struct tracked {
    node node; /* By its chunk, or among the boxes. */
    entity *entity;
    blob *map;
    cell cell, low, high; /* Its own chunk, and the first and last that its upright bounding box overlaps. */
    bool is_over_loaded, concealed, shown;
} tracked;

typedef struct tracker {
    table loaded, points, boxes;
    buf changed; /* The ids of the entities that may have to be shown or hidden. */
    bool telling;
} tracker;

static uint64_t key_of(const char *on, cell at) {
    return amb_hash(amb_hash(0, ambit_str(on)), amb_bytes(at.at, sizeof at.at));
}

static bool same_cell(cell a, cell b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

static ambit_chunk chunk_of(const char *on, cell at) {
    return (ambit_chunk){on, at.at[0], at.at[1], at.at[2]};
}

static cell cell_at(const map *m, ambit_point at) {
    cell found = {{0}};
    /* The bound leaves room to subtract one count from another. */
    for (int axis = 0; m && m->chunk_size > 0 && axis < 3; axis++)
        found.at[axis] = amb_floor(amb_clamp(amb_axis(at, axis) / m->chunk_size, -0x1p60, 0x1p60));
    return found;
}

/* How many chunks an axis has, or 0 if it does not loop. */
static int64_t period_of(const map *m, int axis) {
    return m && m->chunk_size > 0 ? amb_floor(amb_axis(m->periods, axis) / m->chunk_size + 0.5) : 0;
}

static cell wrapped(const map *m, cell at) {
    for (int axis = 0; axis < 3; axis++) at.at[axis] = amb_wrap(at.at[axis], period_of(m, axis));
    return at;
}

static loaded *find_loaded(const tracker *t, const char *on, cell at) {
    for (node *n = amb_lookup(&t->loaded, key_of(on, at)); n; n = amb_twin(n))
        if (same_cell(((loaded *)n)->cell, at) && strcmp(((loaded *)n)->map, on) == 0) return (loaded *)n;
    return NULL;
}

static bool overlaps(const tracked *it, const map *m, const char *on, cell at) {
    for (int axis = 0; axis < 3; axis++) {
        int64_t past = amb_wrap((int64_t)((uint64_t)at.at[axis] - (uint64_t)it->low.at[axis]), period_of(m, axis));
        if (past < 0 || past > it->high.at[axis] - it->low.at[axis]) return false;
    }
    return strcmp(amb_text(it->map), on) == 0;
}

/* It goes through the entity's chunks or the loaded ones, whichever are fewer. */
static bool is_over_loaded(const tracker *t, const tracked *it, const map *m) {
    double size = 1;
    for (int axis = 0; axis < 3; axis++) size *= (double)(it->high.at[axis] - it->low.at[axis] + 1);
    if (size > (double)t->loaded.count) {
        for (const node *n = t->loaded.first; n; n = n->next)
            if (overlaps(it, m, ((const loaded *)n)->map, ((const loaded *)n)->cell)) return true;
        return false;
    }
    for (int64_t x = it->low.at[0]; x <= it->high.at[0]; x++)
        for (int64_t y = it->low.at[1]; y <= it->high.at[1]; y++)
            for (int64_t z = it->low.at[2]; z <= it->high.at[2]; z++)
                if (find_loaded(t, amb_text(it->map), wrapped(m, (cell){{x, y, z}}))) return true;
    return false;
}

static bool is_box(const entity *e) {
    return !amb_same_point(e->shown.type->extent, (ambit_point){0});
}

static void set_shown(entity *e, bool shown) {
    if (e->tracked->shown == shown) return;
    e->tracked->shown = shown;
    amb_emit(e->client, &(ambit_event){.kind = shown ? AMBIT_EVENT_SHOW : AMBIT_EVENT_HIDE, .entity = &e->shown, .text = ""});
}

static void note_change(tracker *t, const tracked *it) {
    if (it->shown != (it->is_over_loaded && !it->concealed)) amb_append(&t->changed, &it->entity->shown.id, sizeof(ambit_id));
}

/* A callback may load a chunk or conceal an entity, so the changes wait in a list, which only the outermost call works off. */
static void tell_changes(ambit_client *c) {
    tracker *t = c->tracker;
    bool was_busy = c->busy;
    if (t->telling) return;
    t->telling = c->busy = true;
    for (size_t i = 0; i < LENGTH(t->changed, ambit_id); i++) {
        entity *e = (entity *)ambit_find(c, ITEMS(t->changed, ambit_id)[i]);
        if (e && e->tracked) set_shown(e, e->tracked->is_over_loaded && !e->tracked->concealed);
    }
    t->changed.size = 0;
    t->telling = false;
    c->busy = was_busy;
}

static void unfile(tracker *t, tracked *it) {
    amb_remove(it->node.key == 0 ? &t->boxes : &t->points, &it->node);
}

/* Works out an entity's chunks anew, and files it under them. */
static void locate(tracker *t, tracked *it) {
    const entity *e = it->entity;
    const map *m = amb_map(e->client->welcome, e->shown.map);
    ambit_point at = e->shown.map_at;
    ambit_point reach = {0};
    if (is_box(e)) {
        ambit_point half = e->shown.type->extent;
        double sine = fabs(sin(ambit_heading(&e->shown) * RADIANS_A_DEGREE));
        double cosine = fabs(cos(ambit_heading(&e->shown) * RADIANS_A_DEGREE));
        /* A box that only touches a chunk does not overlap it. */
        reach = (ambit_point){fmax(0, half.x * cosine + half.y * sine - 1e-6), fmax(0, half.x * sine + half.y * cosine - 1e-6),
                              fmax(0, half.z - 1e-6)};
    }
    cell low = cell_at(m, amb_minus(at, reach));
    cell high = cell_at(m, amb_add(at, reach, 1));
    it->cell = cell_at(m, at);
    if (it->node.chain_from && same_cell(low, it->low) && same_cell(high, it->high) && amb_same(it->map, e->header.map)) return;
    it->low = low;
    it->high = high;
    amb_share(&e->client->heap, &it->map, e->header.map);
    unfile(t, it);
    if (is_box(e))
        amb_insert(&e->client->heap, &t->boxes, &it->node, 0);
    else
        amb_insert(&e->client->heap, &t->points, &it->node, key_of(e->shown.map, wrapped(m, low)) | 1);
    it->is_over_loaded = is_over_loaded(t, it, m);
}

/* The game may ask about an entity before the tracker has heard of it. */
static tracked *admit(entity *e) {
    if (e->tracked || !e->node.chain_from) return e->tracked;
    e->tracked = amb_alloc(&e->client->heap, sizeof(tracked));
    if (!e->tracked) return NULL;
    e->tracked->entity = e;
    locate(e->client->tracker, e->tracked);
    return e->tracked;
}

static void forget(tracker *t, entity *e) {
    if (!e->tracked) return;
    unfile(t, e->tracked);
    amb_release(&e->client->heap, e->tracked->map);
    amb_free(&e->client->heap, e->tracked);
    e->tracked = NULL;
}

static void follow(ambit_client *c, tracked *it) {
    blob *left = NULL;
    cell was = it->cell;
    amb_share(&c->heap, &left, it->map);
    locate(c->tracker, it);
    if (!same_cell(was, it->cell) || !amb_same(left, it->map)) {
        ambit_chunk from = chunk_of(amb_text(left), was);
        ambit_chunk to = chunk_of(amb_text(it->map), it->cell);
        amb_emit(c,
                 &(ambit_event){.kind = AMBIT_EVENT_CROSS, .entity = &it->entity->shown, .from = &from, .to = &to, .text = ""});
    }
    amb_release(&c->heap, left);
}

void amb_tracker_hear(ambit_client *c, const notice *n) {
    entity *e = n->entity;
    if (n->kind == AMBIT_EVENT_ADD) admit(e);
    if (!e || !e->tracked) return;
    if (n->kind == AMBIT_EVENT_REMOVE) {
        set_shown(e, false);
        forget(c->tracker, e);
        return;
    }
    /* A box's heading may have changed. */
    if (n->kind == AMBIT_EVENT_MOVE || n->kind == NOTICE_WROTE || (n->kind == AMBIT_EVENT_CHANGE && is_box(e)))
        follow(c, e->tracked);
    note_change(c->tracker, e->tracked);
    tell_changes(c);
}

void ambit_track_chunks(ambit_client *c) {
    if (c->tracker) return;
    c->tracker = amb_alloc(&c->heap, sizeof(tracker));
    if (!c->tracker) return;
    c->tracker->changed.heap = &c->heap;
    for (node *n = c->entities.first; n; n = n->next) admit(amb_entity_of(n));
}

static bool mark_loaded(ambit_client *c, const char *on, cell at, bool is_loaded) {
    tracker *t = c->tracker;
    loaded *chunk = find_loaded(t, on, at);
    if ((chunk != NULL) == is_loaded) return false;
    if (chunk)
        amb_remove(&t->loaded, &chunk->node);
    else
        chunk = amb_alloc(&c->heap, sizeof *chunk + strlen(on) + 1);
    if (!is_loaded || !chunk || !amb_insert(&c->heap, &t->loaded, &chunk->node, key_of(on, at))) {
        amb_free(&c->heap, chunk);
        return true;
    }
    chunk->cell = at;
    memcpy(chunk->map, on, strlen(on) + 1);
    return true;
}

static void review(tracker *t, tracked *it, const map *m, const char *on, cell at) {
    if (!overlaps(it, m, on, at)) return;
    it->is_over_loaded = is_over_loaded(t, it, m);
    note_change(t, it);
}

void ambit_set_loaded(ambit_client *c, ambit_chunk chunk, bool is_loaded) {
    const char *on = ambit_str(chunk.map).data;
    const map *m = amb_map(c->welcome, on);
    cell at = wrapped(m, (cell){{chunk.x, chunk.y, chunk.z}});
    ambit_track_chunks(c);
    tracker *t = c->tracker;
    if (!t || !mark_loaded(c, on, at, is_loaded)) return;
    for (node *n = amb_lookup(&t->points, key_of(on, at) | 1); n; n = amb_twin(n)) review(t, (tracked *)n, m, on, at);
    for (node *n = t->boxes.first; n; n = n->next) review(t, (tracked *)n, m, on, at);
    tell_changes(c);
}

void ambit_conceal(ambit_entity *e, bool concealed) {
    ambit_client *c = ambit_client_of(e);
    tracked *it = c->tracker ? admit((entity *)e) : NULL;
    if (!it) return;
    it->concealed = concealed;
    note_change(c->tracker, it);
    tell_changes(c);
}

bool ambit_is_shown(const ambit_entity *e) {
    const tracked *it = ((const entity *)e)->tracked;
    return it && it->shown;
}

ambit_chunk ambit_chunk_at(const ambit_client *c, const char *on, ambit_point at) {
    return chunk_of(on, cell_at(amb_map(c->welcome, on), ambit_to_map(c, on, at)));
}

void amb_untrack(entity *e) {
    forget(e->client->tracker, e);
}

void amb_free_tracker(ambit_client *c) {
    tracker *t = c->tracker;
    if (!t) return;
    while (t->loaded.first) {
        node *n = t->loaded.first;
        amb_remove(&t->loaded, n);
        amb_free(&c->heap, n);
    }
    amb_table_free(&c->heap, &t->loaded);
    amb_table_free(&c->heap, &t->points);
    amb_table_free(&c->heap, &t->boxes);
    amb_buf_free(&t->changed);
    amb_free(&c->heap, t);
}
