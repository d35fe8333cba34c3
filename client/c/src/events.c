/* Gathers what a message must fire, and fires it in the protocol's order once the replica is whole. */
#include "client.h"

notice *amb_post_text(ambit_client *c, int row, int kind, const char *text) {
    notice *n = amb_post(c, row, kind, NULL);
    if (n) n->value.data = amb_blob(&c->heap, ambit_str(text));
    return n;
}

void amb_post_change(ambit_client *c, int row, entity *e, const field *f, const value *v) {
    notice *n = amb_post(c, row, AMBIT_EVENT_CHANGE, e);
    if (!n) return;
    n->detail = f;
    n->value = *v;
    if (v->data) v->data->holders++;
}

void amb_emit(ambit_client *c, ambit_event *event) {
    event->client = c;
    if (c->config.on_event && !c->closed && !c->heap.failed) c->config.on_event(c->config.user, event);
}

static void tell_game(ambit_client *c, const notice *n) {
    /* Copying this is quicker than clearing an event, and moves come by the thousand. */
    static const ambit_event blank = {.text = ""};
    ambit_event event = blank;
    ambit_value changed;
    event.kind = (ambit_event_kind)n->kind;
    event.entity = (ambit_entity *)n->entity;
    switch (n->kind) {
    case AMBIT_EVENT_MOVE:
        event.teleport = n->flag;
        event.new_map = n->new_map;
        break;
    case AMBIT_EVENT_CHANGE:
        changed = amb_shown_value(&n->value);
        event.field = n->detail;
        event.value = &changed;
        break;
    case AMBIT_EVENT_REMOVE: event.destroyed = n->flag; break;
    case AMBIT_EVENT_CALL: event.call = n->detail; break;
    case AMBIT_EVENT_REFUSED: event.reply = n->detail; break;
    case AMBIT_EVENT_STALLED: event.stalled = n->flag; break;
    case NOTICE_WROTE:
    case NOTICE_CARRIED: return;
    default:
        event.text = amb_text(n->value.data);
        event.reason = (ambit_reason)n->value.number;
        event.retrying = n->kind == AMBIT_EVENT_DISCONNECTED;
    }
    amb_emit(c, &event);
}

static void release_notice(ambit_client *c, const notice *n) {
    if (n->value.data) amb_release(&c->heap, n->value.data);
    if (n->kind == AMBIT_EVENT_REMOVE || n->kind == NOTICE_WROTE) amb_release_entity(n->entity);
}

/* A game that is not told of a removal keeps its pointer, so what cannot be fired stays until the client is destroyed. */
static void fire_row(ambit_client *c, buf *row) {
    size_t fired = 0;
    for (; fired < LENGTH(*row, notice) && !c->closed && !c->heap.failed; fired++) {
        notice n = ITEMS(*row, notice)[fired];
        if (c->scene) amb_scene_hear(c, &n);
        /* An entity is hidden before it is removed, and shown after it is added. */
        if (c->tracker && n.kind == AMBIT_EVENT_REMOVE) amb_tracker_hear(c, &n);
        if (c->closed || c->heap.failed) break;
        tell_game(c, &n);
        if (c->tracker && n.kind != AMBIT_EVENT_REMOVE) amb_tracker_hear(c, &n);
        release_notice(c, &n);
    }
    amb_consume(row, fired * sizeof(notice));
}

/* Replies need no memory, and run even for a client that has ended, so that a game can free what it gave with each. */
static void fire_replies(ambit_client *c) {
    outbox *o = &c->outbox;
    while (o->first_settled) {
        request *r = o->first_settled;
        o->first_settled = r->next;
        if (r->done)
            r->done(r->user, &r->reply);
        else
            amb_emit(c, &(ambit_event){.kind = AMBIT_EVENT_REFUSED, .reply = &r->reply, .text = ""});
        amb_release_request(c, r);
    }
}

void amb_deliver(ambit_client *c) {
    if (c->focus.shifted) {
        ambit_point shift = c->focus.shift;
        c->focus.shifted = false;
        c->focus.shift = (ambit_point){0};
        amb_emit(c, &(ambit_event){.kind = AMBIT_EVENT_ORIGIN, .shift = &shift, .text = ""});
    }
    for (int row = 0; row < ROWS; row++) {
        fire_row(c, &c->rows[row]);
        if (row == ROW_REMOVALS) fire_replies(c);
    }
    if (!c->owes_farewell || c->closed || !c->config.on_event) return;
    c->owes_farewell = false;
    ambit_event farewell = {.kind = AMBIT_EVENT_DISCONNECTED, .reason = c->reason, .client = c, .text = c->error};
    c->config.on_event(c->config.user, &farewell);
}

void amb_free_notices(ambit_client *c) {
    for (int row = 0; row < ROWS; row++) {
        for (size_t i = 0; i < LENGTH(c->rows[row], notice); i++) release_notice(c, &ITEMS(c->rows[row], notice)[i]);
        amb_buf_free(&c->rows[row]);
    }
}
