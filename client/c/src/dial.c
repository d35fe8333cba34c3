/* Keeps a client connected: it dials, notices silence, dials again, looks for a gateway that is not stalled, and follows
 * steering. "Reconnecting" and "Steering" in docs/protocol-client.md have the rules. */
#include "client.h"

enum {
    PROTOCOL_VERSION = 1,
    PROTOCOL_REVISION = 1,
    MAX_HELLO_OWNED = 1024,
    LONGEST_WAIT_MS = 3000,
    LONGEST_STANDBY_WAIT_MS = 1500,
    STEADY_MS = 5000, /* A connection that lasts this long was a good one, so the waits start again from the shortest. */
    SILENCE_LIMIT_MS = 5000,
    /* A gateway that has crashed looks like a change of address, so a broken socket is outlasted for two heartbeats only. */
    BROKEN_LIMIT_MS = 2000,
    SHORTEST_DIAL_MS = 2000,
    LONGEST_DIAL_MS = 15000,
    CLOSE_GRACE_MS = 1000,
    MAX_KEPT_BYTES = 64 << 20,
    MAX_MESSAGES_A_POLL = 4096
};

typedef enum dial_kind { DIAL_LOGIN, DIAL_STANDBY, DIAL_STEERED } dial_kind;

static size_t url_count(const dialer *d) {
    return LENGTH(d->urls, blob *);
}

/* A jittered wait that doubles with each failure. */
static double back_off(dialer *d, uint32_t failures, double longest_ms) {
    d->random = d->random * 6364136223846793005U + 1442695040888963407U;
    return fmin(longest_ms, ldexp(50, failures < 16 ? (int)failures : 16)) * (1 + (double)(d->random >> 11) / 0x1p53) / 2;
}

/* It is 2, 2, 4, 8 and then 15 s. A first login, which has no avatar to lose, starts at 4. */
static double dial_limit(const ambit_client *c) {
    int doublings = (int)(c->dialer.timeouts < 8 ? c->dialer.timeouts : 8) + (c->welcome ? -1 : 1);
    return amb_clamp(ldexp(SHORTEST_DIAL_MS, doublings), SHORTEST_DIAL_MS, LONGEST_DIAL_MS);
}

static void put_login(ambit_client *c, buf *out) {
    dialer *d = &c->dialer;
    size_t owned = 0;
    amb_put_text(out, 2, amb_text(d->token));
    amb_put_text(out, 3, amb_text(d->user_name));
    amb_put_number(out, 4, c->config.role);
    if (d->login) amb_put_record(out, 5, WIRE_64, d->login);
    amb_put_number(out, 6, d->dials++);
    for (node *n = c->entities.first; n && owned < MAX_HELLO_OWNED; n = n->next) {
        if (!amb_entity_of(n)->shown.owned) continue;
        amb_put_record(out, 9, WIRE_64, n->key);
        owned++;
    }
}

static connection *dial(ambit_client *c, dial_kind kind, const char *url) {
    dialer *d = &c->dialer;
    if (!url) url = amb_text(ITEMS(d->urls, blob *)[d->dials % url_count(d)]);
    connection *k = amb_dial(&c->heap, &c->config.platform, url, c->now_ms);
    if (!k) return NULL;
    buf *out = &k->hello;
    size_t begun = amb_begin(out, 1);
    amb_put_number(out, 1, PROTOCOL_VERSION);
    if (kind == DIAL_STEERED)
        amb_put_bytes(out, 31, amb_view(d->ticket));
    else
        put_login(c, out);
    amb_put_number(out, 7, PROTOCOL_REVISION);
    amb_put_number(out, 8, kind == DIAL_STANDBY);
    amb_put_number(out, 12, c->config.platform.open_udp != NULL);
    amb_put_number(out, 20, !c->config.json_calls);
    amb_put_number(out, 30, true);
    amb_end(out, begun);
    return k;
}

static void drop(connection **k) {
    amb_hang_up(*k);
    *k = NULL;
}

void amb_stop_dialling(ambit_client *c, bool lingers) {
    dialer *d = &c->dialer;
    drop(&d->standby);
    drop(&d->second);
    datagram_link *l = d->main && !d->main->ended && !c->heap.failed ? d->main->link : NULL;
    if (lingers && l) amb_link_finish(l, c->now_ms - d->main->offered_at_ms);
    if (lingers && l && l->on_datagrams && l->out.size > 0) {
        d->closing = d->main;
        d->main = NULL;
        d->close_by_ms = c->now_ms + CLOSE_GRACE_MS;
    }
    drop(&d->main);
    d->dial_at_ms = d->standby_at_ms = NEVER;
    d->welcomed = d->unhealthy = d->tried_standby = d->awaits_token = false;
}

static bool may_retry(const ambit_client *c, ambit_reason reason) {
    const dialer *d = &c->dialer;
    if (reason == AMBIT_TOKEN_EXPIRED) {
        /* A first connection gets one try with a fresh token. */
        return c->config.fetch_token && (!d->has_expired || (c->welcome && !amb_same(d->token, d->expired_token)));
    }
    if (reason > AMBIT_TOO_SLOW) return false;
    /* Behind one URL there may be a better gateway than one that is stalled or silent. */
    return c->welcome || d->dials < url_count(d) || (d->unhealthy && c->now_ms - d->first_dial_at_ms < c->config.patience_ms);
}

void amb_lose(ambit_client *c, ambit_reason reason, const char *message) {
    dialer *d = &c->dialer;
    if (amb_is_over(c)) return;
    /* This client's own standby may be what replaced it, so dial again. If it was another login, that dial fails too. */
    if (reason == AMBIT_REPLACED && d->tried_standby) reason = AMBIT_LOST;
    bool retrying = may_retry(c, reason);
    d->failures = d->welcomed && c->now_ms - d->welcomed_at_ms > STEADY_MS ? 1 : d->failures + 1;
    message = amb_copy(&c->scratch, ambit_str(message)).data;
    amb_stop_dialling(c, false);
    if (reason == AMBIT_TOKEN_EXPIRED) {
        d->has_expired = true;
        amb_share(&c->heap, &d->expired_token, d->token);
    }
    bool untried = !c->welcome && (d->dials < url_count(d) || reason == AMBIT_TOKEN_EXPIRED);
    if (retrying) d->dial_at_ms = c->now_ms + (untried ? 0 : back_off(d, d->failures, LONGEST_WAIT_MS));
    amb_disconnected(c, reason, message, retrying);
}

static void dial_if_due(ambit_client *c) {
    dialer *d = &c->dialer;
    if (c->now_ms >= d->dial_at_ms) {
        d->dial_at_ms = NEVER;
        d->first_dial_at_ms = fmin(d->first_dial_at_ms, c->now_ms);
        d->awaits_token = true;
        if (!d->was_given || !d->given_token) {
            d->was_given = !c->config.fetch_token || (d->dials == 0 && d->token);
            if (d->was_given)
                amb_share(&c->heap, &d->given_token, d->token);
            else
                amb_ask_for_token(c);
        }
    }
    if (!d->awaits_token || amb_is_over(c) || (!d->was_given && c->now_ms - d->asked_at_ms < LONGEST_DIAL_MS)) return;
    bool fetched = d->was_given && (d->given_token || !c->config.fetch_token);
    if (fetched) amb_share(&c->heap, &d->token, d->given_token);
    d->awaits_token = d->was_given = false;
    bool is_expired = d->has_expired && amb_same(d->token, d->expired_token);
    /* If the fetch has failed, the old token may still be good, and a game should outlast its login service. */
    if (!fetched && (is_expired || !c->welcome)) {
        d->dials++;
        amb_lose(c, AMBIT_LOST, "fetch_token gave no token");
    } else if (is_expired) {
        amb_lose(c, AMBIT_TOKEN_EXPIRED, "fetch_token gave the token that has expired");
    } else {
        d->main = dial(c, DIAL_LOGIN, NULL);
    }
}

/* A connection that steering has made the main one first gives what it has kept. */
static bool next_message(ambit_client *c, connection *k, ambit_bytes *message) {
    if (k->replayed == k->kept.size) {
        amb_buf_free(&k->kept);
        k->replayed = 0;
        return amb_receive(k, c->now_ms, message);
    }
    reader r = {{k->kept.data + k->replayed, k->kept.size - k->replayed}, false};
    *message = amb_slice(&r, amb_varint(&r));
    k->replayed = k->kept.size - r.rest.size;
    return true;
}

static void poll_main(ambit_client *c) {
    dialer *d = &c->dialer;
    ambit_bytes message;
    for (int count = 0; d->main && !amb_is_over(c); count++) {
        if (count >= MAX_MESSAGES_A_POLL && d->main->kept.size == 0) return;
        if (!next_message(c, d->main, &message)) break;
        amb_take_message(c, message);
        /* The gateway measures the link by how soon each acknowledgement comes. */
        if (d->main && d->main->replayed == d->main->kept.size && !amb_is_over(c)) amb_flush_outbox(c);
    }
    const connection *k = d->main;
    if (!k || amb_is_over(c)) return;
    /* Silence is judged only after reading, so a game that was held up does not take its own pause for the gateway's. */
    double limit_ms = !k->answered ? dial_limit(c) : k->broken ? BROKEN_LIMIT_MS : SILENCE_LIMIT_MS;
    if (k->ended) {
        amb_lose(c, AMBIT_LOST, k->cause);
    } else if (c->now_ms - k->heard_at_ms >= limit_ms) {
        d->timeouts += !k->answered;
        d->unhealthy = true;
        amb_lose(c, AMBIT_LOST, k->broken ? "the connection was closed" : "the gateway has been silent for too long");
    }
}

void amb_set_stalled(ambit_client *c, bool stalled) {
    dialer *d = &c->dialer;
    d->unhealthy = stalled;
    if (!d->welcomed) return;
    c->stalled = stalled;
    drop(&d->standby);
    d->timeouts = d->standby_failures = 0;
    d->standby_at_ms = stalled ? c->now_ms : NEVER;
}

static bool is_acceptance(ambit_bytes message) {
    return message.size > 0 && *message.data == 0 && !amb_find_record(amb_bytes(message.data + 1, message.size - 1), 4).number;
}

static void poll_standby(ambit_client *c) {
    dialer *d = &c->dialer;
    if (c->now_ms >= d->standby_at_ms) {
        d->standby_at_ms = NEVER;
        d->tried_standby = true;
        d->standby = dial(c, DIAL_STANDBY, NULL);
    }
    connection *k = d->standby;
    ambit_bytes message;
    if (!k) return;
    bool answered = amb_receive(k, c->now_ms, &message);
    bool timed_out = c->now_ms - k->heard_at_ms >= dial_limit(c);
    if (answered && is_acceptance(message)) {
        d->standby = NULL;
        amb_stop_dialling(c, false);
        d->main = k;
        amb_put_varint(&k->kept, message.size);
        amb_append(&k->kept, message.data, message.size);
        amb_disconnected(c, AMBIT_LOST, "the gateway cannot reach the rest of its cluster, and another can", true);
        poll_main(c);
    } else if (answered || k->ended || timed_out) {
        d->timeouts += timed_out;
        drop(&d->standby);
        d->standby_at_ms = c->now_ms + back_off(d, ++d->standby_failures, LONGEST_STANDBY_WAIT_MS);
    }
}

static bool is_secure(const char *url) {
    return (url[0] | 32) == 'w' && (url[1] | 32) == 's' && (url[2] | 32) == 's' && url[3] == ':';
}

void amb_steer(ambit_client *c, const char *url, ambit_bytes ticket) {
    dialer *d = &c->dialer;
    drop(&d->second);
    if (!*url || c->stale || (is_secure(amb_text(d->main->url)) && !is_secure(url))) return;
    amb_keep(&c->heap, &d->ticket, amb_blob(&c->heap, ticket));
    d->second = dial(c, DIAL_STEERED, url);
}

static void poll_second(ambit_client *c) {
    dialer *d = &c->dialer;
    buf *out = &c->outbox.message;
    ambit_bytes message;
    for (int count = 0; d->second && count < MAX_MESSAGES_A_POLL && amb_receive(d->second, c->now_ms, &message); count++) {
        connection *k = d->second;
        if (k->kept.size == 0) {
            out->size = 0;
            amb_put_bytes(out, 10, amb_view(d->ticket));
            amb_transmit(d->main, amb_contents(out));
        }
        if (message.size > MAX_KEPT_BYTES || k->kept.size + message.size > MAX_KEPT_BYTES) {
            drop(&d->second);
            return;
        }
        amb_put_varint(&k->kept, message.size);
        amb_append(&k->kept, message.data, message.size);
        if (message.size == 0 || *message.data == 0) continue;
        out->size = 0;
        amb_put_number(out, 2, ++k->kept_frames);
        amb_transmit(k, amb_contents(out));
    }
}

void amb_change_over(ambit_client *c) {
    dialer *d = &c->dialer;
    connection *k = d->second;
    if (!k || k->kept.size == 0) {
        amb_lose(c, AMBIT_LOST, "the gateway passed this client on, and the next one has not answered");
        return;
    }
    d->second = NULL;
    amb_stop_dialling(c, false);
    d->main = k;
    amb_free_decoder(c->decoder);
    c->decoder = NULL;
    c->stale = c->steering = true;
    c->outbox.frames = c->outbox.unacked_frames = c->outbox.unacked_bytes = 0;
}

static void poll_closing(ambit_client *c) {
    connection *k = c->dialer.closing;
    ambit_bytes ignored;
    for (int count = 0; count < MAX_MESSAGES_A_POLL && amb_receive(k, c->now_ms, &ignored);) count++;
    amb_flush_connection(k, c->now_ms);
    if (k->ended || k->link->out.size == 0 || c->now_ms >= c->dialer.close_by_ms) drop(&c->dialer.closing);
}

void amb_poll_connections(ambit_client *c) {
    dialer *d = &c->dialer;
    if (d->closing) poll_closing(c);
    /* A first login goes on to its next URL at once, and each new socket may be ready for its Hello. */
    do {
        if (!amb_is_over(c)) dial_if_due(c);
        poll_main(c);
    } while (!amb_is_over(c) && c->now_ms >= d->dial_at_ms);
    if (!amb_is_over(c)) poll_standby(c);
    if (!amb_is_over(c)) poll_second(c);
}
