/* The entities in view. They follow a connection's slots, as "The replica" in docs/protocol-client.md says. */
#include "client.h"

#include <stdlib.h>

typedef struct written {
    ambit_id id;
    uint64_t field;
} written;

/* One frame, or a whole resume, that is being applied. */
typedef struct pass {
    ambit_client *client;
    const decoder *decoder;
    bool resuming;
    written *written; /* The fields that have a Written among the events, sorted. */
    size_t written_count;
} pass;

static int compare_written(const void *left, const void *right) {
    const written *a = left;
    const written *b = right;
    return a->id != b->id ? (a->id > b->id) - (a->id < b->id) : (a->field > b->field) - (a->field < b->field);
}

static pass begin(ambit_client *c, ambit_bytes events, bool resuming) {
    pass p = {c, c->decoder, resuming, NULL, 0};
    elements all = amb_elements(events, 2, AMBIT_KIND_MESSAGE);
    elements again = all;
    size_t most = 0;
    record event;
    while (amb_next_element(&all, &event)) most++;
    p.written = amb_take(&c->scratch, most, sizeof *p.written);
    while (p.written && amb_next_element(&again, &event)) {
        record w = amb_find_record(event.data, 2);
        if (w.number)
            p.written[p.written_count++] = (written){amb_find_record(w.data, 1).bits, amb_find_record(w.data, 2).bits};
    }
    if (p.written_count > 1) qsort(p.written, p.written_count, sizeof *p.written, compare_written);
    return p;
}

static bool is_written(const pass *p, const entity *e, const field *f) {
    written key = {e->shown.id, f->shown.index};
    return p->written_count > 0 && bsearch(&key, p->written, p->written_count, sizeof key, compare_written);
}

double amb_time_of(const welcome *w, uint64_t tick) {
    return (double)(int64_t)tick * 1000 / w->session.tick_rate;
}

static void hold(entity *e, size_t index, const value *v) {
    value *held = &e->values[index];
    if (held->data != v->data) amb_share(&e->client->heap, &held->data, v->data);
    *held = (value){v->number, v->data, v->unset, true};
}

static void take_field(const pass *p, entity *e, const field *f, const value *v, bool live) {
    const value *held = &e->values[f->shown.index];
    bool differs = held->number != v->number || !amb_same_value(f, held, v);
    if (f == amb_type_of(e)->model && (!held->held || !amb_same(held->data, v->data))) {
        e->reports++;
        e->reported_at = e->shown.map_at;
    }
    hold(e, f->shown.index, v);
    if (!differs || (f->notify == NOTIFY_WHILE_RELEVANT && !live) || (f->notify == NOTIFY_ALWAYS && is_written(p, e, f)))
        return;
    amb_post_change(p->client, ROW_CHANGES, e, f, v);
}

/* Deals with a field that does not reach the client. One that is not held has its default. */
static void lose_field(const pass *p, entity *e, const field *f, bool reached) {
    value *held = &e->values[f->shown.index];
    bool admitted = amb_admits(f, e->audience, e->header.teams);
    if (!held->held || (admitted && !f->resets)) return;
    bool fires =
        f->notify == NOTIFY_ALWAYS ? reached : f->notify != NOTIFY_WHILE_RELEVANT && !amb_same_value(f, held, &f->initial);
    hold(e, f->shown.index, &f->initial);
    held->held = admitted;
    if (admitted && fires) amb_post_change(p->client, ROW_CHANGES, e, f, &f->initial);
}

/* Returns whether the position differs. */
static bool take_position(entity *e, const slot *s) {
    ambit_point at = amb_metres(s->type->scale, s->at);
    bool differs = !amb_same_point(at, e->shown.map_at);
    e->shown.map_at = at;
    e->shown.time_ms = amb_time_of(s->type->welcome, s->tick);
    return differs;
}

static void take_header(entity *e, const slot *s) {
    amb_copy_header(&e->client->heap, &e->header, &s->header);
    e->audience = s->audience;
    e->loop = s->header.loop;
    e->shown.level = (ambit_level)(s->level + 1);
    e->shown.owned = s->audience == AUDIENCE_OWNER;
    e->shown.parent = s->header.parent;
    e->shown.owner = amb_text(s->header.owner);
    e->shown.map = amb_text(s->header.map);
    e->shown.teams = amb_text(s->header.teams);
}

static value *default_values(heap *h, const type *t) {
    value *values = amb_alloc(h, t->shown.field_count * sizeof *values);
    for (size_t i = 0; values && i < t->shown.field_count; i++) {
        values[i] = t->fields[i].initial;
        if (values[i].data) values[i].data->holders++;
    }
    return values;
}

static void drop_type(entity *e) {
    heap *h = &e->client->heap;
    amb_forget_writes(e);
    for (size_t i = 0; i < e->shown.type->field_count; i++) amb_release(h, e->values[i].data);
    amb_free(h, e->values);
    amb_release_welcome(amb_type_of(e)->welcome);
}

void amb_release_entity(entity *e) {
    heap *h = &e->client->heap;
    if (--e->holders > 0) return;
    amb_untrack(e);
    drop_type(e);
    amb_copy_header(h, &e->header, &(header){0});
    amb_release(h, e->name);
    amb_free(h, e);
}

static void add(const pass *p, slot *s) {
    ambit_client *c = p->client;
    const type *t = s->type;
    entity *e = amb_alloc(&c->heap, sizeof *e);
    value *values = e && amb_insert(&c->heap, &c->entities, &e->node, s->node.key) ? default_values(&c->heap, t) : NULL;
    if (!values) {
        if (e) amb_remove(&c->entities, &e->node);
        amb_free(&c->heap, e);
        return;
    }
    s->held = e;
    e->client = c;
    e->holders = 1;
    e->values = values;
    e->shown.id = s->node.key;
    e->shown.type = &t->shown;
    t->welcome->holders++;
    amb_share(&c->heap, &e->name, s->name);
    e->shown.name = amb_text(e->name);
    take_header(e, s);
    take_position(e, s);
    amb_post(c, ROW_ADDS, AMBIT_EVENT_ADD, e);
    for (size_t i = 0; i < t->shown.field_count; i++)
        if (amb_reaches(&t->fields[i], s->level, s->audience, s->header.teams))
            take_field(p, e, &t->fields[i], &s->fields[i].value, false);
}

static void post_header_changes(ambit_client *c, entity *e, const slot *s) {
    if (s->level + 1U != (unsigned)e->shown.level) amb_post(c, ROW_HEADERS, AMBIT_EVENT_LEVEL, e);
    if (!amb_same(s->header.owner, e->header.owner)) amb_post(c, ROW_HEADERS, AMBIT_EVENT_OWNER, e);
    if (s->header.parent != e->header.parent) amb_post(c, ROW_HEADERS, AMBIT_EVENT_PARENT, e);
    if (!amb_same(s->header.teams, e->header.teams)) amb_post(c, ROW_HEADERS, AMBIT_EVENT_SHARE, e);
}

static void update_in_full(const pass *p, entity *e, const slot *s) {
    ambit_client *c = p->client;
    const type *t = s->type;
    uint64_t frame = p->decoder->frames;
    uint32_t level = (uint32_t)e->shown.level - 1;
    uint32_t audience = e->audience;
    blob *teams = NULL;
    amb_share(&c->heap, &teams, e->header.teams);
    bool new_map = !amb_same(s->header.map, e->header.map);
    bool teleported = new_map || s->header.teleports != e->header.teleports;
    if (s->audience != AUDIENCE_OWNER)
        amb_forget_writes(e);
    else if (s->header.grant != e->header.grant || s->header.parent)
        amb_stands(e, t->shown.field_count, NOT_SENT);
    post_header_changes(c, e, s);
    take_header(e, s);

    if (teleported) {
        e->shown.time_ms = amb_time_of(t->welcome, s->tick);
        e->has_image = false;
    }
    bool has_position = p->resuming || s->position_frame == frame;
    bool moved = has_position && !amb_stands(e, t->shown.field_count, s->position_seen) && take_position(e, s);
    notice *move = moved || teleported ? amb_post(c, ROW_MOVES, AMBIT_EVENT_MOVE, e) : NULL;
    if (move) {
        move->flag = teleported;
        move->new_map = new_map;
    }

    for (size_t i = 0; i < t->shown.field_count; i++) {
        const field *f = &t->fields[i];
        bool reached = amb_reaches(f, level, audience, teams);
        if (!amb_reaches(f, s->level, s->audience, s->header.teams))
            lose_field(p, e, f, reached);
        else if (!p->resuming && s->fields[i].frame != frame)
            e->values[i].held = true;
        else if (!amb_stands(e, i, s->fields[i].seen))
            take_field(p, e, f, &s->fields[i].value, reached && !p->resuming);
    }
    amb_release(&c->heap, teams);
}

static void update(const pass *p, entity *e, const slot *s) {
    if (s->detail_frame == p->decoder->frames || s->audience == AUDIENCE_OWNER) {
        update_in_full(p, e, s);
        return;
    }
    /* At most the track has advanced, as in nearly every update. */
    if (s->position_frame != p->decoder->frames) return;
    if (take_position(e, s)) amb_post(p->client, ROW_MOVES, AMBIT_EVENT_MOVE, e);
    for (size_t i = 0; i < s->type->channel_count[s->level]; i++) {
        const field *f = s->type->channels[s->level][i];
        take_field(p, e, f, &s->fields[f->shown.index].value, true);
    }
}

/* The notice takes over the replica's hold. */
static void remove_entity(ambit_client *c, entity *e, bool destroyed) {
    notice *n = amb_post(c, ROW_REMOVALS, AMBIT_EVENT_REMOVE, e);
    if (!n) return;
    n->flag = destroyed;
    amb_remove(&c->entities, &e->node);
}

void amb_apply_frame(ambit_client *c, ambit_bytes events) {
    pass p = begin(c, events, false);
    for (size_t i = 0; i < LENGTH(c->decoder->touched, slot *); i++) {
        slot *s = ITEMS(c->decoder->touched, slot *)[i];
        if (s->held)
            update(&p, s->held, s);
        else
            add(&p, s);
    }
    amb_post_events(c, events);
    for (size_t i = 0; i < LENGTH(c->decoder->removed, slot *); i++) {
        const slot *s = ITEMS(c->decoder->removed, slot *)[i];
        if (s->held) remove_entity(c, s->held, s->destroyed);
    }
}

/* Gives an entity the type of a new connection, whose fields may be others. They are matched by name. */
static bool adopt(entity *e, const type *t) {
    heap *h = &e->client->heap;
    const type *old = amb_type_of(e);
    writing *ahead = e->ahead ? amb_alloc(h, (t->shown.field_count + 1) * sizeof(writing)) : NULL;
    value *values = default_values(h, t);
    if (!values) {
        amb_free(h, ahead);
        return false;
    }
    for (size_t i = 0; i < old->shown.field_count; i++) {
        const ambit_field *was = &old->fields[i].shown;
        const ambit_field *f = ambit_find_field(&t->shown, was->name);
        if (!f || !e->values[i].held || values[f->index].held || f->form != was->form || f->precision != was->precision)
            continue;
        amb_share(h, &values[f->index].data, e->values[i].data);
        values[f->index] = e->values[i];
        if (!ahead) continue;
        ahead[f->index] = e->ahead[i];
        e->ahead[i].request = NULL;
    }
    if (ahead) {
        ahead[t->shown.field_count] = e->ahead[old->shown.field_count];
        e->ahead[old->shown.field_count].request = NULL;
    }
    t->welcome->holders++;
    drop_type(e);
    e->shown.type = &t->shown;
    e->values = values;
    e->ahead = ahead;
    e->destroyed = false;
    return true;
}

/* A child may have been attached, during the resume, to an entity that came after it. The depth stops a cycle. */
static void add_after_parents(const pass *p, slot *s, int depth) {
    slot *parent = amb_slot_of(p->decoder, s->header.parent);
    if (parent && depth < MAX_DEPTH && !ambit_find(p->client, s->header.parent)) add_after_parents(p, parent, depth + 1);
    if (!s->held) add(p, s);
}

void amb_apply_resume(ambit_client *c, ambit_bytes events) {
    pass p = begin(c, events, true);
    amb_forget_frame(c->decoder);
    for (node *n = c->decoder->by_id.first; n && !c->heap.failed; n = n->next) {
        slot *s = (slot *)n;
        if (s->held) continue;
        s->held = (entity *)ambit_find(c, n->key);
        if (!s->held)
            add_after_parents(&p, s, 0);
        else if (adopt(s->held, s->type))
            update_in_full(&p, s->held, s);
    }
    /* An entity that has not come back still has the type of its own connection, which the events do not speak of. */
    for (node *n = c->entities.first, *next; n; n = next) {
        next = n->next;
        if (!amb_slot_of(c->decoder, n->key)) remove_entity(c, amb_entity_of(n), amb_entity_of(n)->destroyed);
    }
    if (!c->heap.failed) amb_post_events(c, events);
    c->focus.recentred = true;
}

ambit_entity *ambit_find(const ambit_client *c, ambit_id id) {
    return (ambit_entity *)amb_entity_of(amb_lookup(&c->entities, id));
}

ambit_entity *ambit_next(const ambit_client *c, const ambit_entity *after) {
    return (ambit_entity *)amb_entity_of(after ? ((const entity *)after)->node.next : c->entities.first);
}

ambit_entity *ambit_find_named(const ambit_client *c, const char *on, const char *name) {
    for (ambit_entity *e = ambit_next(c, NULL); e && on && name && *name; e = ambit_next(c, e))
        if (strcmp(e->name, name) == 0 && strcmp(e->map, on) == 0) return e;
    return NULL;
}

ambit_client *ambit_client_of(const ambit_entity *e) {
    return ((const entity *)e)->client;
}

ambit_value ambit_get(const ambit_entity *e, const ambit_field *f) {
    if (!f || f->index >= e->type->field_count || e->type->fields[f->index] != f) return (ambit_value){0, {"", 0}, true};
    const value *held = &((const entity *)e)->values[f->index];
    ambit_value shown = amb_shown_value(held);
    shown.unset |= !held->held;
    return shown;
}

double ambit_heading(const ambit_entity *e) {
    const ambit_field *f = (const ambit_field *)((const type *)e->type)->heading;
    return ambit_number(f, ambit_get(e, f));
}

bool ambit_is_elsewhere(const ambit_entity *e) {
    const ambit_client *c = ambit_client_of(e);
    if (!c->knows_viewed) return false;
    elements maps = amb_elements(amb_view(c->viewed), 1, AMBIT_KIND_STRING);
    for (record r; amb_next_element(&maps, &r);)
        if (amb_equal(r.data, ambit_str(e->map))) return false;
    return true;
}
