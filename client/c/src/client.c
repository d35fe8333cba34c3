/* A client's life: its making, its poll, each login and each loss, and its end. */
#include "client.h"

#include <stdio.h>
#include <stdlib.h>

/* How fast two clocks may drift apart, and so how fast an old reading loses its worth. */
#define DRIFT 1e-3

static const char *name_in(const char *const *names, size_t count, size_t index) {
    return index < count ? names[index] : "";
}

const char *ambit_code_name(ambit_code code) {
    static const char *const names[] = {"ok",       "invalid",   "not_found",    "exists",      "forbidden", "not_authority",
                                        "conflict", "too_large", "rate_limited", "unavailable", "unknown"};
    return name_in(names, COUNT(names), code);
}

const char *ambit_reason_name(ambit_reason reason) {
    static const char *const names[] = {"",       "lost",          "shutdown", "too_slow",     "replaced",
                                        "kicked", "token_expired", "refused",  "out_of_memory"};
    return name_in(names, COUNT(names), reason);
}

const char *ambit_role_name(ambit_role role) {
    static const char *const names[] = {"", "player", "spectator", "server"};
    return name_in(names, COUNT(names), role);
}

const char *ambit_level_name(ambit_level level) {
    static const char *const names[] = {"", "foreground", "midground", "background"};
    return name_in(names, COUNT(names), level);
}

static void *reallocate(void *user, void *memory, size_t size) {
    (void)user;
    if (size > 0) return realloc(memory, size);
    free(memory);
    return NULL;
}

static bool is_whole(const ambit_platform *p) {
    bool has_datagrams = p->send_udp && p->receive_udp && p->aes128_ctr && p->hmac_sha256;
    return p->now_ms && p->open && p->receive && p->send && p->close && (!p->open_udp || has_datagrams);
}

static double or_else(double given, double otherwise) {
    return given > 0 ? given : otherwise;
}

ambit_client *ambit_create(const ambit_config *config) {
    if (!config || !config->url || !is_whole(&config->platform)) return NULL;
    heap first = {config->reallocate ? config->reallocate : reallocate, config->user, 0, config->max_memory, false};
    if (first.limit == 0) first.limit = (size_t)1 << 30;
    ambit_client *c = amb_alloc(&first, sizeof *c);
    if (!c) return NULL;
    c->heap = first;
    c->config = *config;
    c->config.patience_ms = or_else(config->patience_ms, 10000);
    c->config.cushion_ms = or_else(config->cushion_ms, 100);
    c->config.smoothing_ms = or_else(config->smoothing_ms, 100);
    c->now_ms = config->platform.now_ms(config->platform.user);

    heap *h = &c->heap;
    dialer *d = &c->dialer;
    c->scratch.heap = c->overwritten.heap = c->teams.heap = c->outbox.message.heap = c->resume.kept.heap = d->urls.heap = h;
    for (int row = 0; row < ROWS; row++) c->rows[row].heap = h;
    for (size_t i = 0; i <= config->fallbacks.count; i++) {
        blob **url = amb_grow(&d->urls, sizeof(blob *));
        if (url) *url = amb_blob(h, ambit_str(i == 0 ? config->url : config->fallbacks.items[i - 1]));
    }
    d->token = amb_blob(h, ambit_str(config->token));
    d->user_name = amb_blob(h, ambit_str(config->user_name));
    d->random = amb_hash(amb_hash(amb_bits_of(c->now_ms) ^ (uintptr_t)c, amb_view(d->token)), amb_view(d->user_name));
    d->dial_at_ms = -NEVER;
    d->standby_at_ms = d->renew_at_ms = d->first_dial_at_ms = NEVER;
    if (!h->failed) return c;
    ambit_destroy(c);
    return NULL;
}

void ambit_destroy(ambit_client *c) {
    if (!c) return;
    /* A callback of ambit_frame may have closed it, with no poll since. */
    if (c->closed) ambit_close(c);
    dialer *d = &c->dialer;
    heap *h = &c->heap;
    if (!c->ended) ambit_flush(c);
    amb_stop_dialling(c, true);
    amb_hang_up(d->closing);
    amb_free_notices(c);
    amb_free_scene(c);
    while (c->entities.first) {
        entity *e = amb_entity_of(c->entities.first);
        amb_remove(&c->entities, &e->node);
        amb_release_entity(e);
    }
    amb_table_free(h, &c->entities);
    amb_free_tracker(c);
    amb_free_resume(c);
    amb_free_outbox(c);
    amb_free_decoder(c->decoder);
    amb_release_welcome(c->welcome);
    while (c->focus.loops) {
        loop *l = c->focus.loops;
        c->focus.loops = l->next;
        amb_release(h, l->map);
        amb_free(h, l);
    }
    blob *blobs[] = {d->token,     d->expired_token, d->given_token, d->ticket,
                     d->user_name, c->viewed,        c->viewed_now,  c->focus.map};
    for (size_t i = 0; i < COUNT(blobs); i++) amb_release(h, blobs[i]);
    for (size_t i = 0; i < LENGTH(d->urls, blob *); i++) amb_release(h, ITEMS(d->urls, blob *)[i]);
    amb_buf_free(&d->urls);
    amb_release_overwritten(c);
    amb_buf_free(&c->overwritten);
    amb_arena_free(&c->scratch);
    amb_arena_free(&c->teams);
    heap last = *h;
    amb_free(&last, c);
}

ambit_code amb_fail(ambit_client *c, ambit_code code, const char *message) {
    if (!c->ended) (void)snprintf(c->error, sizeof c->error, "%s", message);
    return code;
}

void amb_welcomed(ambit_client *c, welcome *w) {
    ambit_names teams = w->session.teams;
    bool is_first = !c->welcome;
    if (is_first)
        amb_post(c, ROW_LINK, AMBIT_EVENT_READY, NULL);
    else
        w->session.teams = c->welcome->session.teams;
    amb_release_welcome(c->welcome);
    c->welcome = w;
    amb_take_teams(c, teams);
    /* The first teams are part of READY. */
    if (is_first) c->rows[ROW_EVENTS].size = 0;
    amb_take_loops(c, w);
    c->decoder = amb_new_decoder(&c->heap, w);
    c->stalled = c->knows_viewed_now = c->arrived = false;
    for (size_t i = 0; i < w->destroyed_count; i++) {
        entity *e = (entity *)ambit_find(c, w->destroyed[i]);
        if (e) e->destroyed = true;
    }
    if (c->steering) return;
    c->offset_ms = (double)w->time_us / 1000 - c->now_ms;
    c->offset_error_ms = NEVER;
    amb_plan_renewal(c, (double)w->expires_s * 1000);
    amb_forget_users(c);
    amb_open_outbox(c);
    amb_rewrite(c, false);
}

void amb_disconnected(ambit_client *c, ambit_reason reason, const char *message, bool retrying) {
    if (!retrying) {
        amb_fail(c, AMBIT_UNAVAILABLE, *message ? message : ambit_reason_name(reason));
        c->reason = reason;
        c->ended = true;
        c->owes_farewell = !c->closed;
    } else if (c->welcome && (!c->stale || c->steering)) {
        notice *n = amb_post_text(c, ROW_LINK, AMBIT_EVENT_DISCONNECTED, message);
        if (n) n->value.number = reason;
    }
    c->stale = c->welcome;
    c->steering = false;
    amb_free_decoder(c->decoder);
    c->decoder = NULL;
    amb_forget_kept_news(c);
    amb_interrupt_outbox(c);
    if (!retrying) amb_expire(c, NEVER, c->error);
    amb_deliver(c);
}

static void finish_resume(ambit_client *c) {
    resume *r = &c->resume;
    c->stale = false;
    c->knows_viewed = c->knows_viewed_now;
    amb_share(&c->heap, &c->viewed, c->viewed_now);
    if (!c->steering) amb_rewrite(c, true);
    amb_apply_resume(c, amb_contents(&r->kept));
    amb_post_users(c);
    amb_buf_free(&r->kept);
    r->kept_count = 0;
    for (; r->synced > 0; r->synced--) amb_post(c, ROW_SYNCED, AMBIT_EVENT_SYNCED, NULL);
    if (c->steering)
        amb_post_text(c, ROW_LINK, AMBIT_EVENT_GATEWAY, amb_text(c->dialer.main->url));
    else
        amb_post(c, ROW_LINK, AMBIT_EVENT_RESUMED, NULL);
    c->steering = false;
}

static void report_link(ambit_client *c) {
    /* The end of a stall is reported only once the replica is current again. */
    if (c->stalled != c->told_stalled && (c->stalled || !c->stale)) {
        notice *n = amb_post(c, ROW_LINK, AMBIT_EVENT_STALLED, NULL);
        if (n) n->flag = c->told_stalled = c->stalled;
    }
    const datagram_link *l = c->dialer.main->link;
    if (c->told_udp == (l && l->on_datagrams)) return;
    c->told_udp = !c->told_udp;
    amb_post_text(c, ROW_LINK, AMBIT_EVENT_TRANSPORT, c->told_udp ? "udp" : "websocket");
}

void amb_advance(ambit_client *c) {
    if (amb_is_over(c)) return;
    if (c->decoder) {
        if (c->stale && (c->steering ? c->arrived : amb_catch_up(c))) finish_resume(c);
        amb_follow_focus(c);
        amb_forget_frame(c->decoder);
        report_link(c);
        amb_renew_if_due(c);
    } else if (!c->outbox.open) {
        amb_expire(c, c->now_ms - c->config.patience_ms, "there is no connection to a gateway");
    }
    amb_deliver(c);
}

/* Ends a client that a callback has closed, or whose memory has run out. */
static void end_if_over(ambit_client *c) {
    if (c->ended || !amb_is_over(c)) return;
    amb_flush_outbox(c);
    amb_stop_dialling(c, !c->heap.failed);
    if (c->closed)
        amb_disconnected(c, AMBIT_LOST, "the client is closed", false);
    else
        amb_disconnected(c, AMBIT_OUT_OF_MEMORY, "the allocator has failed, or the client has reached max_memory", false);
}

bool ambit_poll(ambit_client *c) {
    if (c->busy) return true;
    c->busy = true;
    c->now_ms = c->config.platform.now_ms(c->config.platform.user);
    amb_deliver(c);
    amb_poll_connections(c);
    amb_advance(c);
    amb_scene_keep_up(c);
    if (!amb_is_over(c)) ambit_flush(c);
    end_if_over(c);
    amb_release_overwritten(c);
    amb_arena_reset(&c->scratch);
    c->busy = false;
    return !c->ended || c->dialer.closing;
}

void ambit_flush(ambit_client *c) {
    if (!c->busy) c->now_ms = c->config.platform.now_ms(c->config.platform.user);
    amb_flush_outbox(c);
    amb_flush_connection(c->dialer.main, c->now_ms);
    amb_flush_connection(c->dialer.second, c->now_ms);
}

void ambit_close(ambit_client *c) {
    c->closed = true;
    if (c->busy) return;
    c->busy = true;
    c->now_ms = c->config.platform.now_ms(c->config.platform.user);
    end_if_over(c);
    c->busy = false;
}

/* Of all the readings, the one that had the shortest round trip counts. */
void amb_read_clock(ambit_client *c, double gateway_ms, double asked_at_ms) {
    double error_ms = (c->now_ms - asked_at_ms) / 2;
    double offset_ms = gateway_ms + error_ms - c->now_ms;
    double best_ms = c->offset_error_ms + (c->now_ms - c->offset_at_ms) * DRIFT;
    /* Readings that contradict each other mean that a clock was set. */
    if (error_ms > best_ms && fabs(offset_ms - c->offset_ms) <= error_ms + best_ms) return;
    c->offset_ms = offset_ms;
    c->offset_error_ms = error_ms;
    c->offset_at_ms = c->now_ms;
}

double ambit_now_ms(const ambit_client *c) {
    return c->config.platform.now_ms(c->config.platform.user) + c->offset_ms;
}

const char *ambit_error(const ambit_client *c) {
    return c->error;
}

const ambit_session *ambit_session_of(const ambit_client *c) {
    return c->welcome ? &c->welcome->session : NULL;
}

bool ambit_is_connected(const ambit_client *c) {
    return c->outbox.open && (!c->stale || c->steering) && !amb_is_over(c);
}

bool ambit_is_synced(const ambit_client *c) {
    return ambit_is_connected(c) && !c->stale && amb_is_fulfilled(c);
}

/* A struct keeps its name in every version of a world, and a member its number. */
bool ambit_is_double(const ambit_client *c, const ambit_field *shown, const char *message, uint32_t number) {
    const field *f = (const field *)shown;
    if (!message) return f && f->member->kind == AMBIT_KIND_DOUBLE;
    const welcome *w = f ? f->welcome : c->welcome;
    const descriptor *d = w ? amb_descriptor(w, ambit_str(message)) : NULL;
    for (size_t i = 0; d && i < d->member_count; i++)
        if (d->members[i].number == number) return d->members[i].kind == AMBIT_KIND_DOUBLE;
    return false;
}

typedef struct source {
    const ambit_client *client;
    const ambit_field *field;
} source;

static bool is_double(const void *user, const ambit_layout *layout, uint32_t number) {
    const source *from = user;
    return ambit_is_double(from->client, from->field, layout->message, number);
}

bool ambit_decode(ambit_client *c, const ambit_field *f, const ambit_layout *layout, ambit_bytes encoded, void *out) {
    return amb_decode_with(&(decoding){&c->scratch, is_double, &(source){c, f}}, layout, encoded, out);
}
