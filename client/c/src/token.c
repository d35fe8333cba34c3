/* Renews the token before it expires. These times are the gateway's. */
#include "client.h"

enum { RETRY_MS = 1000, LONGEST_FETCH_MS = 15000 };

void ambit_give_token(ambit_client *c, const char *token) {
    amb_keep(&c->heap, &c->dialer.given_token, amb_blob(&c->heap, ambit_str(token)));
    c->dialer.was_given = true;
}

void amb_ask_for_token(ambit_client *c) {
    c->dialer.was_given = false;
    c->dialer.asked_at_ms = c->now_ms;
    c->config.fetch_token(c->config.user, c);
}

/* The renewal is due when two thirds of the time to expiry have passed. */
void amb_plan_renewal(ambit_client *c, double expires_ms) {
    double now_ms = c->now_ms + c->offset_ms;
    double wait_ms = fmax((expires_ms - now_ms) * 2 / 3, RETRY_MS / 4.0);
    c->dialer.renew_at_ms = expires_ms > 0 && c->config.fetch_token ? now_ms + wait_ms : NEVER;
}

void amb_renew_if_due(ambit_client *c) {
    dialer *d = &c->dialer;
    double now_ms = c->now_ms + c->offset_ms;
    if (now_ms >= d->renew_at_ms) {
        /* A fetch that is never answered is tried again too. */
        d->renew_at_ms = now_ms + LONGEST_FETCH_MS;
        amb_ask_for_token(c);
    }
    if (!d->was_given) return;
    d->was_given = false;
    ambit_command renew = {.op = AMBIT_OP_RENEW, .text = amb_text(d->given_token)};
    d->renew_at_ms = d->given_token && amb_send_own(c, &renew, FOR_RENEWAL, 0) ? NEVER : now_ms + RETRY_MS;
}

/* Finds the claim exp among a token's own claims, and not in a string or a nested object. 0 is none. */
static double find_expiry(const char *json) {
    int depth = 0;
    for (; *json; json++) {
        depth += (*json == '{' || *json == '[') - (*json == '}' || *json == ']');
        if (*json != '"') continue;
        const char *after = depth == 1 && strncmp(json, "\"exp\"", 5) == 0 ? json + 5 + strspn(json + 5, " \t\r\n") : "";
        if (*after == ':') {
            double seconds = 0;
            for (after += strspn(after, ": \t\r\n"); *after >= '0' && *after <= '9'; after++)
                seconds = seconds * 10 + (*after - '0');
            return seconds;
        }
        for (json++; *json && *json != '"'; json++) json += *json == '\\' && json[1];
        if (!*json) break;
    }
    return 0;
}

void amb_renewed(ambit_client *c, const request *r) {
    if (r->reply.code != AMBIT_OK) {
        if (r->purpose == FOR_RENEWAL) c->dialer.renew_at_ms = c->now_ms + c->offset_ms + RETRY_MS;
        return;
    }
    amb_share(&c->heap, &c->dialer.token, r->name);
    const char *claims = strchr(amb_text(r->name), '.');
    buf json = {.heap = &c->heap};
    if (claims) amb_read_base64(&json, amb_bytes(claims + 1, strcspn(claims + 1, ".")));
    amb_append(&json, "", 1);
    amb_plan_renewal(c, c->heap.failed ? 0 : find_expiry(json.data) * 1000);
    amb_buf_free(&json);
}
