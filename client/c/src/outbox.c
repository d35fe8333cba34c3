/* All that a client sends after its Hello: commands, in order and within the gateway's limits, and acknowledgements. */
#include "client.h"

enum {
    MAX_WAITING = 65536,
    MAX_WAITING_BYTES = 64 << 20,
    MAX_UNSENT_BYTES = 4 << 20,
    OVERHEAD_BYTES = 32, /* Room for an acknowledgement, and for a command's number and framing. */
    ACK_EVERY_BYTES = 65536,
    ACK_EVERY_MS = 1000,
    REPEAT_WITHIN_MS = 9 * 60000, /* A key is remembered for ten minutes, and a repeat needs time to arrive. */
    MAX_SPARES = 256,
    MAX_SPARE_BYTES = 4096
};

request *amb_new_request(ambit_client *c, ambit_op op, purpose why) {
    outbox *o = &c->outbox;
    request *r = o->spare ? o->spare : amb_alloc(&c->heap, sizeof *r);
    if (!r) return NULL;
    if (o->spare) o->spares--;
    o->spare = r->next;
    buf body = {&c->heap, r->body.data, 0, r->body.capacity};
    *r = (request){.holders = 1, .body = body, .op = op, .purpose = why, .number = NOT_SENT, .weight = 1};
    r->ephemeral = why != FOR_GAME;
    r->since_ms = c->now_ms;
    r->first_sent_ms = NEVER;
    return r;
}

void amb_release_request(ambit_client *c, request *r) {
    outbox *o = &c->outbox;
    if (!r || --r->holders > 0) return;
    amb_release(&c->heap, r->name);
    amb_release(&c->heap, r->map);
    if (o->spares < MAX_SPARES && r->body.capacity <= MAX_SPARE_BYTES) {
        r->next = o->spare;
        o->spare = r;
        o->spares++;
        return;
    }
    amb_buf_free(&r->body);
    amb_free(&c->heap, r);
}

static size_t max_message(const ambit_client *c) {
    return c->welcome && c->welcome->max_message_bytes ? c->welcome->max_message_bytes : MAX_WAITING_BYTES;
}

static const char too_large[] = "the command is longer than the gateway's max_message_bytes";

ambit_code amb_admit(ambit_client *c, const request *r) {
    if (c->heap.failed) return amb_fail(c, AMBIT_UNAVAILABLE, "there is no memory for the command");
    if (r->body.size + OVERHEAD_BYTES > max_message(c)) return amb_fail(c, AMBIT_TOO_LARGE, too_large);
    if (c->outbox.queued < MAX_WAITING && c->outbox.queued_bytes + r->body.size <= MAX_WAITING_BYTES) return AMBIT_OK;
    return amb_fail(c, AMBIT_RATE_LIMITED, "too many commands are waiting to be sent; await some replies first");
}

static void enqueue(request **first, request **last, request *r) {
    r->next = NULL;
    *(*first ? &(*last)->next : first) = r;
    *last = r;
}

void amb_push(ambit_client *c, request *r) {
    outbox *o = &c->outbox;
    r->waiting = true;
    o->queued++;
    o->queued_bytes += r->body.size;
    enqueue(&o->first, &o->last, r);
}

static request *pop(outbox *o) {
    request *r = o->first;
    o->first = r->next;
    o->queued--;
    o->queued_bytes -= r->body.size;
    r->waiting = false;
    return r;
}

static void settle(ambit_client *c, request *r) {
    outbox *o = &c->outbox;
    bool succeeded = r->reply.code == AMBIT_OK;
    if (amb_is_lasting(r->op)) amb_lasting_settled(c, r);
    if (r->op == AMBIT_OP_PIN) amb_pin_settled(c, r);
    if (r->op == AMBIT_OP_RENEW) amb_renewed(c, r);
    if (r->op == AMBIT_OP_PING && succeeded) amb_read_clock(c, r->reply.time_ms, r->since_ms);
    if (r->purpose == FOR_CLOCK && succeeded) amb_scene_pinged(c, r->reply.time_ms);
    if (r->purpose == FOR_GAME && (r->done || !succeeded))
        enqueue(&o->first_settled, &o->last_settled, r);
    else
        amb_release_request(c, r);
}

static void fail(ambit_client *c, request *r, ambit_code code, const char *message) {
    r->reply = (ambit_reply){.code = code, .message = message, .index = -1, .result = {"", 0}, .next_instance = ""};
    settle(c, r);
}

/* The command has certainly failed, so what it wrote must not be written again. */
static void abandon(ambit_client *c, request *r, ambit_code code, const char *message) {
    r->may_rewrite = false;
    fail(c, r, code, message);
}

static void note_acknowledged(ambit_client *c) {
    c->outbox.unacked_frames = c->outbox.unacked_bytes = 0;
    c->outbox.acked_at_ms = c->now_ms;
}

void amb_open_outbox(ambit_client *c) {
    outbox *o = &c->outbox;
    request *waited = o->first;
    o->open = true;
    o->first = NULL;
    o->queued = o->queued_bytes = 0;
    o->last_number = o->frames = 0;
    note_acknowledged(c);
    amb_repeat_lasting(c);
    while (waited) {
        request *r = waited;
        waited = r->next;
        r->waiting = false;
        if (r->maybe_applied && c->now_ms - r->first_sent_ms > REPEAT_WITHIN_MS)
            abandon(c, r, AMBIT_UNKNOWN, "the reply was lost, and the command's key is too old to repeat it");
        else if (r->body.size + OVERHEAD_BYTES > max_message(c))
            abandon(c, r, AMBIT_TOO_LARGE, too_large);
        else
            amb_push(c, r);
    }
}

static bool changes_nothing(ambit_op op) {
    return amb_is_lasting(op) || op == AMBIT_OP_GET || op == AMBIT_OP_LIST || op == AMBIT_OP_PING || op == AMBIT_OP_PIN ||
           op == AMBIT_OP_RENEW || op == AMBIT_OP_INSTANCES;
}

static void keep_or_fail(ambit_client *c, request *r) {
    r->waiting = false;
    r->maybe_applied = r->first_sent_ms < NEVER && !changes_nothing(r->op);
    if (r->ephemeral || (r->maybe_applied && !r->keyed)) {
        fail(c, r, AMBIT_UNKNOWN, "the connection ended before the reply came");
        return;
    }
    r->number = NOT_SENT;
    r->since_ms = c->now_ms;
    amb_push(c, r);
}

void amb_interrupt_outbox(ambit_client *c) {
    outbox *o = &c->outbox;
    request *waited = o->first;
    if (!o->open) return;
    o->open = false;
    o->first = NULL;
    o->queued = o->queued_bytes = 0;
    o->weight = 0;
    while (o->in_flight.first) {
        request *r = (request *)o->in_flight.first;
        amb_remove(&o->in_flight, &r->node);
        keep_or_fail(c, r);
    }
    while (waited) {
        request *r = waited;
        waited = r->next;
        keep_or_fail(c, r);
    }
}

void amb_expire(ambit_client *c, double before_ms, const char *why) {
    outbox *o = &c->outbox;
    while (o->first && o->first->since_ms <= before_ms) {
        request *r = pop(o);
        abandon(c, r, r->maybe_applied ? AMBIT_UNKNOWN : AMBIT_UNAVAILABLE, why);
    }
}

void amb_answer(ambit_client *c, uint64_t number, const ambit_reply *reply) {
    outbox *o = &c->outbox;
    request *r = (request *)amb_lookup(&o->in_flight, number);
    if (!r) {
        notice *n = reply->code == AMBIT_OK ? NULL : amb_post(c, ROW_REFUSALS, AMBIT_EVENT_REFUSED, NULL);
        if (n) n->detail = reply;
        return;
    }
    amb_remove(&o->in_flight, &r->node);
    o->weight -= r->weight;
    r->may_rewrite = false;
    r->reply = *reply;
    if (r->maybe_applied && reply->code == AMBIT_UNAVAILABLE) r->reply.code = AMBIT_UNKNOWN;
    settle(c, r);
}

/* While the client is being steered, its commands go to the next gateway too, and each connection has its own ack. */
static void send_message(ambit_client *c, bool has_commands) {
    outbox *o = &c->outbox;
    connection *second = c->dialer.second;
    size_t size = o->message.size;
    amb_put_number(&o->message, 2, o->frames);
    amb_transmit(c->dialer.main, amb_contents(&o->message));
    if (has_commands && second && second->kept.size > 0) {
        o->message.size = size;
        amb_put_number(&o->message, 2, second->kept_frames);
        amb_transmit(second, amb_contents(&o->message));
    }
    o->message.size = 0;
    note_acknowledged(c);
}

void amb_report_receiving(ambit_client *c) {
    outbox *o = &c->outbox;
    if (!c->decoder || c->now_ms - o->acked_at_ms <= ACK_EVERY_MS) return;
    o->message.size = 0;
    amb_put_number(&o->message, 4, true);
    send_message(c, false);
}

static bool has_room(const ambit_client *c, const request *r) {
    const outbox *o = &c->outbox;
    return r->quiet || o->weight == 0 || o->weight + r->weight <= c->welcome->max_in_flight || c->welcome->max_in_flight == 0;
}

void amb_flush_outbox(ambit_client *c) {
    outbox *o = &c->outbox;
    buf *out = &o->message;
    if (!o->open || c->heap.failed) return;
    for (out->size = 0; o->first && has_room(c, o->first);) {
        request *r = o->first;
        if (out->size > 0 && out->size + r->body.size + OVERHEAD_BYTES > max_message(c)) send_message(c, true);
        if (out->size == 0 && amb_unsent(c->dialer.main) > MAX_UNSENT_BYTES) break;
        if (!r->quiet && !amb_insert(&c->heap, &o->in_flight, &r->node, o->last_number + 1)) return;
        pop(o);
        r->number = ++o->last_number;
        r->since_ms = c->now_ms;
        r->first_sent_ms = fmin(r->first_sent_ms, c->now_ms);
        size_t begun = amb_begin(out, 3);
        amb_put_number(out, 1, r->number);
        amb_append(out, r->body.data, r->body.size);
        amb_end(out, begun);
        if (r->quiet)
            amb_release_request(c, r);
        else
            o->weight += r->weight;
    }
    bool is_overdue = c->now_ms - o->acked_at_ms > ACK_EVERY_MS;
    bool must_ack = o->unacked_frames > 0 &&
                    (is_overdue || o->unacked_frames >= c->welcome->ack_every || o->unacked_bytes >= ACK_EVERY_BYTES);
    if (out->size > 0 || must_ack) send_message(c, out->size > 0);
}

static void release_all(ambit_client *c, request *r) {
    while (r) {
        request *next = r->next;
        amb_release_request(c, r);
        r = next;
    }
}

void amb_free_outbox(ambit_client *c) {
    outbox *o = &c->outbox;
    release_all(c, o->first);
    release_all(c, o->first_settled);
    while (o->in_flight.first) {
        request *r = (request *)o->in_flight.first;
        amb_remove(&o->in_flight, &r->node);
        amb_release_request(c, r);
    }
    while (o->spare) {
        request *r = o->spare;
        o->spare = r->next;
        amb_buf_free(&r->body);
        amb_free(&c->heap, r);
    }
    amb_table_free(&c->heap, &o->in_flight);
    amb_buf_free(&o->message);
}
