#include "draw.h"

enum {
    MAX_INTERVAL_MS = 1000, /* A longer gap between two states is a rest, and says nothing of how often they come. */
    MAX_HORIZON_MS = 2000
};

/* Times that differ by less are the same tick. */
#define ROUNDING_MS 0.01

void amb_restart_following(entity *e) {
    drawable *d = e->drawable;
    d->samples[0] = (sample){e->shown.time_ms, e->shown.map_at};
    d->count = 1;
    d->lag_ms = d->interval_ms = d->gap_ms = 0;
    d->revised = true;
}

void amb_add_sample(entity *e) {
    const scene *s = e->client->scene;
    drawable *d = e->drawable;
    sample last = d->samples[d->count - 1];
    sample next = {e->shown.time_ms, amb_nearest(e->loop, e->shown.map_at, last.at)};
    double gap_ms = next.taken_ms - last.taken_ms;
    d->revised = true;
    if (gap_ms < ROUNDING_MS) {
        d->samples[d->count - 1].at = next.at;
        return;
    }
    /* One long gap is a pause, and two in a row are a slow rate. */
    d->interval_ms = gap_ms < d->gap_ms ? gap_ms : d->gap_ms;
    if (d->interval_ms == 0 || d->interval_ms > MAX_INTERVAL_MS) d->interval_ms = s->tick_ms;
    d->gap_ms = gap_ms;

    double shown_ms = s->view.last_ms - d->lag_ms;
    size_t passed = 0;
    while (d->count - passed > 1 && (d->samples[passed + 1].taken_ms <= shown_ms || d->count - passed > MAX_SAMPLES - 2))
        passed++;
    d->count -= passed;
    if (passed > 0) memmove(d->samples, d->samples + passed, d->count * sizeof(sample));
    /* If it stood still until just now, it must not be shown creeping since it stopped. */
    if (d->mode == INTERPOLATED && last.taken_ms < shown_ms && gap_ms > d->interval_ms + s->tick_ms + ROUNDING_MS)
        d->samples[d->count++] = (sample){next.taken_ms - d->interval_ms, last.at};
    d->samples[d->count++] = next;
}

static ambit_point locate(const drawable *d, double when_ms) {
    size_t next = 0;
    while (next < d->count && d->samples[next].taken_ms <= when_ms) next++;
    if (next == 0) return d->samples[0].at;
    const sample *a = &d->samples[next - 1];
    double since_ms = when_ms - a->taken_ms;
    if (next < d->count) return amb_add(a->at, amb_minus(a[1].at, a->at), since_ms / (a[1].taken_ms - a->taken_ms));
    if (next < 2 || d->mode != EXTRAPOLATED || d->destroyed) return a->at;
    /* An entity that stops says nothing, so once the next state is overdue the guess is taken back. */
    double ahead_ms = fmax(0, fmin(since_ms, 2 * amb_clamp(d->gap_ms, MIN_HORIZON_MS, MAX_HORIZON_MS) - since_ms));
    return amb_add(a->at, amb_minus(a->at, a[-1].at), ahead_ms / d->gap_ms);
}

void amb_follow(entity *e) {
    const scene *s = e->client->scene;
    drawable *d = e->drawable;
    if (d->mode == EXTRAPOLATED) d->lag_ms = 0;
    if (d->revised) amb_absorb(e, locate(d, s->view.last_ms - d->lag_ms));
    d->revised = false;
    if (d->mode == INTERPOLATED) {
        /* Too little lag stutters, so it grows faster than it shrinks. */
        double wanted_ms = amb_clamp(d->interval_ms - e->client->config.cushion_ms, 0, NEVER);
        d->lag_ms += amb_clamp(wanted_ms - d->lag_ms, -s->length_ms * SLEW, s->length_ms / 4);
    }
    d->raw = locate(d, s->view.now_ms - d->lag_ms);
}
