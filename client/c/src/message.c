/* Reads what a gateway sends. All of a message is decoded before any of it is applied, so a malformed one changes nothing. */
#include "client.h"

enum { REASON_STEERED = 8, MAX_KEPT_EVENTS = 4096 };
enum {
    EVENT_CALLED = 1,
    EVENT_WRITTEN,
    EVENT_SYNCED,
    EVENT_JOINED,
    EVENT_LEFT,
    EVENT_CARRIED = 7,
    EVENT_TEAMS = 10,
    EVENT_VIEWED
};

typedef struct sent_entity {
    ambit_entity shown;
    uint32_t type;
    int64_t at[3];
    const ambit_value *values;
    size_t value_count;
    ambit_names teams;
} sent_entity;

#define S sent_entity
static const ambit_member entity_members[] = {
    VALUE(1, FIXED64, shown.id),
    VALUE(2, UINT32, type),
    VALUE(3, CSTRING, shown.name),
    VALUE(4, CSTRING, shown.owner),
    VALUE(5, FIXED64, shown.parent),
    VALUE(6, CSTRING, shown.map),
    VALUE(7, SINT64, at[0]),
    VALUE(8, SINT64, at[1]),
    VALUE(9, SINT64, at[2]),
    NESTED(10, MESSAGE, LIST, values, value_count, &amb_value_layout),
    NAMES(15, teams),
};
static const ambit_layout entity_layout = LAYOUT(entity_members);
#undef S

#define S ambit_instance
static const ambit_member instance_members[] = {VALUE(1, CSTRING, name), VALUE(2, UINT32, players)};
static const ambit_layout instance_layout = LAYOUT(instance_members);
#undef S

typedef struct sent_reply {
    ambit_reply shown;
    uint64_t number;
    int64_t time_us;
    ambit_bytes failure, result_data;
    bool failed;
    const sent_entity *entities;
    const ambit_bytes *replies;
} sent_reply;

#define S sent_reply
static const ambit_member reply_members[] = {
    VALUE(1, UINT64, number),
    NESTED(2, BYTES, OPTIONAL, failure, failed, NULL),
    VALUE(3, FIXED64, shown.id),
    NESTED(4, MESSAGE, LIST, entities, shown.entity_count, &entity_layout),
    VALUE(5, FIXED64, shown.next),
    VALUE(6, BYTES, shown.result),
    VALUE(7, INT64, time_us),
    LIST(8, BYTES, replies, shown.id_count),
    NESTED(9, MESSAGE, LIST, shown.instances, shown.instance_count, &instance_layout),
    VALUE(10, CSTRING, shown.next_instance),
    VALUE(11, BYTES, result_data),
    NAMES(15, shown.members),
};
static const ambit_layout reply_layout = LAYOUT(reply_members);
#undef S

/* A Failure or a Goodbye. */
typedef struct verdict {
    uint32_t code, index;
    const char *message;
    bool has_index;
} verdict;

#define S verdict
static const ambit_member verdict_members[] = {
    VALUE(1, ENUM, code),
    VALUE(2, CSTRING, message),
    NESTED(3, UINT32, OPTIONAL, index, has_index, NULL),
};
static const ambit_layout verdict_layout = LAYOUT(verdict_members);
#undef S

typedef struct called {
    ambit_call shown;
    ambit_bytes args_data;
} called;

#define S called
static const ambit_member called_members[] = {
    VALUE(1, FIXED64, shown.id),   VALUE(2, CSTRING, shown.method), VALUE(3, BYTES, shown.args),
    VALUE(4, CSTRING, shown.from), VALUE(5, FIXED64, shown.ticket), VALUE(6, CSTRING, shown.key),
    VALUE(7, BYTES, args_data),    VALUE(8, CSTRING, shown.type),
};
static const ambit_layout called_layout = LAYOUT(called_members);
#undef S

/* A Written or a Carried. */
typedef struct news {
    ambit_id id, parent;
    uint32_t field;
    ambit_value value;
    ambit_point offset;
} news;

#define S news
static const ambit_member written_members[] = {
    VALUE(1, FIXED64, id),
    VALUE(2, UINT32, field),
    NESTED(3, MESSAGE, VALUE, value, value, &amb_value_layout),
};
static const ambit_layout written_layout = LAYOUT(written_members);
static const ambit_member carried_members[] = {
    VALUE(1, FIXED64, id),
    VALUE(2, FIXED64, parent),
    NESTED(3, MESSAGE, VALUE, offset, offset, &amb_point_layout),
};
static const ambit_layout carried_layout = LAYOUT(carried_members);
#undef S

typedef struct event {
    called *called;
    const news *written, *carried;
    const uint64_t *synced;
    const char *const *joined, *const *left;
    const ambit_names *teams;
    const ambit_bytes *viewed;
} event;

#define S event
#define ONE_OF(number, kind, member, layout) NESTED(number, kind, POINTER, member, member, layout)
static const ambit_member event_members[] = {
    ONE_OF(EVENT_CALLED, MESSAGE, called, &called_layout),
    ONE_OF(EVENT_WRITTEN, MESSAGE, written, &written_layout),
    ONE_OF(EVENT_SYNCED, UINT64, synced, NULL),
    ONE_OF(EVENT_JOINED, CSTRING, joined, NULL),
    ONE_OF(EVENT_LEFT, CSTRING, left, NULL),
    ONE_OF(EVENT_CARRIED, MESSAGE, carried, &carried_layout),
    ONE_OF(EVENT_TEAMS, MESSAGE, teams, &amb_names_layout),
    ONE_OF(EVENT_VIEWED, BYTES, viewed, NULL),
};
static const ambit_layout event_layout = LAYOUT(event_members);
#undef S

typedef struct server_message {
    const ambit_bytes *welcome, *piece, *steer;
    const event *events;
    sent_reply *replies;
    size_t event_count, reply_count;
    const verdict *goodbye;
    const bool *stalled;
    bool arrived;
} server_message;

#define S server_message
static const ambit_member server_members[] = {
    ONE_OF(1, BYTES, welcome, NULL),
    NESTED(2, MESSAGE, LIST, events, event_count, &event_layout),
    NESTED(3, MESSAGE, LIST, replies, reply_count, &reply_layout),
    ONE_OF(4, MESSAGE, goodbye, &verdict_layout),
    ONE_OF(5, BYTES, piece, NULL),
    ONE_OF(6, BOOL, stalled, NULL),
    ONE_OF(10, BYTES, steer, NULL),
    VALUE(11, BOOL, arrived),
};
static const ambit_layout server_layout = LAYOUT(server_members);
#undef S

/* It lies in the scratch memory, so nothing releases it. */
static blob *scratch_blob(ambit_client *c, ambit_bytes bytes) {
    blob *b = amb_take(&c->scratch, 1, sizeof *b + bytes.size + 1);
    if (!b) return NULL;
    b->holders = 1;
    b->size = bytes.size;
    memcpy(b->data, bytes.data, bytes.size);
    return b;
}

/* Makes the entity of a reply, which is no part of the replica. */
static const ambit_entity *detach(ambit_client *c, const sent_entity *sent) {
    if (sent->type >= c->welcome->schema.type_count) return NULL;
    const type *t = &c->welcome->schema.types[sent->type];
    const map *m = amb_map(c->welcome, sent->shown.map);
    entity *e = amb_take(&c->scratch, 1, sizeof *e);
    value *values = amb_take(&c->scratch, sent->value_count, sizeof *values);
    if (!e || !values || sent->value_count != t->shown.field_count) return NULL;
    *e = (entity){.shown = sent->shown, .client = c, .loop = m ? m->loop : NULL, .values = values};
    e->shown.type = &t->shown;
    e->shown.map_at = amb_metres(t->scale, sent->at);
    e->shown.level = AMBIT_FOREGROUND;
    for (size_t i = 0; i < sent->value_count; i++) {
        ambit_value v = amb_sent_value(&t->fields[i], sent->values[i]);
        values[i] = (value){v.number, v.data.size > 0 ? scratch_blob(c, v.data) : NULL, v.unset, true};
    }
    buf teams = {.heap = &c->heap};
    for (size_t i = 0; i < sent->teams.count; i++) {
        amb_append(&teams, " ", i > 0);
        amb_append(&teams, sent->teams.items[i], strlen(sent->teams.items[i]));
    }
    e->shown.teams = amb_copy(&c->scratch, amb_contents(&teams)).data;
    amb_buf_free(&teams);
    return &e->shown;
}

static bool finish_reply(ambit_client *c, sent_reply *sent) {
    ambit_reply *r = &sent->shown;
    const ambit_entity **entities = amb_take(&c->scratch, r->entity_count, sizeof(void *));
    ambit_id *ids = amb_take(&c->scratch, r->id_count, sizeof *ids);
    verdict failure;
    if (!entities || !ids || !ambit_decode(c, NULL, &verdict_layout, sent->failure, &failure)) return false;
    if (sent->failed) r->code = failure.code == 0 || failure.code > AMBIT_UNKNOWN ? AMBIT_UNKNOWN : (ambit_code)failure.code;
    r->message = failure.message;
    r->index = failure.has_index ? (int)(failure.index & INT32_MAX) : -1;
    r->time_ms = (double)sent->time_us / 1000;
    r->entities = entities;
    r->ids = ids;
    if (sent->result_data.size > 0) r->result = sent->result_data;
    for (size_t i = 0; i < r->id_count; i++) ids[i] = amb_find_record(sent->replies[i], 3).bits;
    for (size_t i = 0; i < r->entity_count; i++) {
        entities[i] = detach(c, &sent->entities[i]);
        if (!entities[i]) return false;
    }
    return true;
}

static bool is_consistent(ambit_client *c, server_message *m) {
    for (size_t i = 0; i < m->reply_count; i++)
        if (!finish_reply(c, &m->replies[i])) return false;
    for (size_t i = 0; i < m->event_count; i++) {
        const news *written = m->events[i].written;
        const slot *s = written ? amb_slot_of(c->decoder, written->id) : NULL;
        if (s && written->field >= s->type->shown.field_count) return false;
    }
    return !c->heap.failed;
}

void amb_take_teams(ambit_client *c, ambit_names teams) {
    ambit_names *held = &c->welcome->session.teams;
    bool differ = teams.count != held->count;
    for (size_t i = 0; !differ && i < teams.count; i++) differ = strcmp(teams.items[i], held->items[i]) != 0;
    if (differ) amb_post(c, ROW_EVENTS, AMBIT_EVENT_TEAMS, NULL);
    amb_arena_reset(&c->teams);
    const char **items = amb_take(&c->teams, teams.count, sizeof(char *));
    for (size_t i = 0; items && i < teams.count; i++) items[i] = amb_copy(&c->teams, ambit_str(teams.items[i])).data;
    *held = (ambit_names){items, items ? teams.count : 0};
}

static void post_call(ambit_client *c, called *call) {
    if (call->args_data.size > 0) call->shown.args = call->args_data;
    notice *n = amb_post(c, ROW_EVENTS, AMBIT_EVENT_CALL, (entity *)ambit_find(c, call->shown.id));
    if (n) n->detail = &call->shown;
}

static void post_news(ambit_client *c, const news *sent, bool is_written) {
    entity *e = (entity *)ambit_find(c, sent->id);
    if (e && !is_written) {
        e->carrier = sent->parent;
        e->offset = sent->offset;
        amb_post(c, ROW_EVENTS, NOTICE_CARRIED, e);
    } else if (e && sent->field < e->shown.type->field_count) {
        const field *f = &amb_type_of(e)->fields[sent->field];
        ambit_value shown = amb_sent_value(f, sent->value);
        value v = {shown.number, amb_blob(&c->heap, shown.data), shown.unset, true};
        amb_post_change(c, ROW_EVENTS, e, f, &v);
        amb_release(&c->heap, v.data);
    }
}

void amb_post_events(ambit_client *c, ambit_bytes message) {
    elements all = amb_elements(message, 2, AMBIT_KIND_MESSAGE);
    event e;
    for (record r; amb_next_element(&all, &r) && ambit_decode(c, NULL, &event_layout, r.data, &e);) {
        if (e.called)
            post_call(c, e.called);
        else if (e.written)
            post_news(c, e.written, true);
        else if (e.carried)
            post_news(c, e.carried, false);
        else if (e.teams)
            amb_take_teams(c, *e.teams);
        else if (e.joined)
            amb_note_user(c, *e.joined, true);
        else if (e.left)
            amb_note_user(c, *e.left, false);
    }
}

static void keep_only(resume *r, uint32_t kind) {
    reader all = {amb_contents(&r->kept), false};
    const char *start = all.rest.data;
    r->kept.size = r->kept_count = 0;
    for (record raw; amb_next_record(&all, &raw); start = all.rest.data) {
        if (!amb_find_record(raw.data, kind).number) continue;
        memmove(r->kept.data + r->kept.size, start, (size_t)(all.rest.data - start));
        r->kept.size += (size_t)(all.rest.data - start);
        r->kept_count += kind == EVENT_CALLED;
    }
}

void amb_forget_kept_news(ambit_client *c) {
    keep_only(&c->resume, EVENT_CALLED);
}

/* While the client resumes, what cannot wait is delivered and the rest is kept. */
static void keep_events(ambit_client *c, const server_message *m, ambit_bytes message) {
    resume *r = &c->resume;
    elements all = amb_elements(message, 2, AMBIT_KIND_MESSAGE);
    record raw;
    for (const event *e = m->events; amb_next_element(&all, &raw); e++) {
        if (e->called && e->called->shown.ticket) {
            post_call(c, e->called);
        } else if (e->called || e->written || e->carried) {
            amb_put_bytes(&r->kept, 2, raw.data);
            r->kept_count++;
        } else if (e->teams) {
            amb_take_teams(c, *e->teams);
        } else if (e->joined || e->left) {
            amb_note_user(c, e->joined ? *e->joined : *e->left, e->joined);
        }
    }
    if (r->kept_count <= MAX_KEPT_EVENTS) return;
    /* There are too many, so the calls are delivered early, and the writes are forgotten. */
    event e;
    for (all = amb_elements(amb_contents(&r->kept), 2, AMBIT_KIND_MESSAGE); amb_next_element(&all, &raw);)
        if (ambit_decode(c, NULL, &event_layout, raw.data, &e) && e.called) post_call(c, e.called);
    keep_only(r, EVENT_CARRIED);
}

static void take_views(ambit_client *c, const event *e) {
    if (e->synced && amb_take_synced(c, *e->synced)) {
        if (c->stale)
            c->resume.synced++;
        else
            amb_post(c, ROW_SYNCED, AMBIT_EVENT_SYNCED, NULL);
    }
    if (!e->viewed) return;
    c->knows_viewed_now = true;
    amb_keep(&c->heap, &c->viewed_now, amb_blob(&c->heap, *e->viewed));
    if (c->stale) return;
    c->knows_viewed = true;
    amb_share(&c->heap, &c->viewed, c->viewed_now);
}

static void apply(ambit_client *c, const server_message *m, ambit_bytes message) {
    for (size_t i = 0; i < m->reply_count; i++) amb_answer(c, m->replies[i].number, &m->replies[i].shown);
    for (size_t i = 0; i < m->event_count; i++) take_views(c, &m->events[i]);
    c->arrived |= m->arrived;
    if (!c->stale) {
        amb_apply_frame(c, message);
        return;
    }
    keep_events(c, m, message);
    for (size_t i = 0; i < LENGTH(c->decoder->removed, slot *); i++) {
        const slot *s = ITEMS(c->decoder->removed, slot *)[i];
        entity *e = s->destroyed ? (entity *)ambit_find(c, s->node.key) : NULL;
        if (e) e->destroyed = true;
    }
}

static bool take_welcome(ambit_client *c, ambit_bytes encoded) {
    dialer *d = &c->dialer;
    welcome *w = amb_read_welcome(&c->heap, encoded);
    if (!w) return false;
    d->login = w->login;
    d->welcomed = true;
    d->welcomed_at_ms = c->now_ms;
    d->timeouts = 0;
    amb_welcomed(c, w);
    return true;
}

static void take_goodbye(ambit_client *c, const verdict *goodbye) {
    bool is_known = goodbye->code >= AMBIT_LOST && goodbye->code <= AMBIT_REFUSED;
    if (goodbye->code == REASON_STEERED)
        amb_change_over(c);
    else
        amb_lose(c, is_known ? (ambit_reason)goodbye->code : AMBIT_LOST, goodbye->message);
}

static bool decode(ambit_client *c, ambit_bytes *message, server_message *m) {
    size_t size = message->size;
    if (size == 0) return false;
    if (*message->data == 0) {
        *message = amb_bytes(message->data + 1, size - 1);
    } else {
        if (!c->decoder || !amb_read_frame(c->decoder, message)) return false;
        c->outbox.frames++;
        c->outbox.unacked_frames++;
        c->outbox.unacked_bytes += size;
    }
    return ambit_decode(c, NULL, &server_layout, *message, m);
}

static bool take(ambit_client *c, ambit_bytes message) {
    server_message m;
    bool has_frame = message.size > 0 && *message.data != 0;
    if (!decode(c, &message, &m)) return false;
    if (m.piece) {
        buf *pieces = &c->dialer.main->pieces;
        ambit_bytes data = amb_find_record(*m.piece, 1).data;
        if (has_frame || data.size > MAX_MESSAGE - pieces->size) return false;
        amb_append(pieces, data.data, data.size);
        if (!amb_find_record(*m.piece, 2).bits) {
            amb_report_receiving(c);
            return true;
        }
        message = amb_copy(&c->scratch, amb_contents(pieces));
        amb_buf_free(pieces);
        if (!decode(c, &message, &m) || m.piece) return false;
    }
    if (c->decoder && !is_consistent(c, &m)) return false;
    if (m.stalled) amb_set_stalled(c, *m.stalled);
    if (c->decoder)
        apply(c, &m, message);
    else if (m.welcome && !take_welcome(c, *m.welcome))
        return false;
    amb_advance(c);
    if (amb_is_over(c)) return true;
    if (m.goodbye)
        take_goodbye(c, m.goodbye);
    else if (m.steer && c->decoder)
        amb_steer(c, amb_copy(&c->scratch, amb_find_record(*m.steer, 1).data).data, amb_find_record(*m.steer, 2).data);
    return true;
}

void amb_take_message(ambit_client *c, ambit_bytes message) {
    amb_arena_reset(&c->scratch);
    if (!take(c, message)) amb_lose(c, AMBIT_LOST, "the gateway sent a malformed message");
    /* A client that has just run out of memory has replies that point into this message. */
    amb_deliver(c);
}
