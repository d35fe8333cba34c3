/* "Reports" and "Congestion" of docs/datagram-link.md. */
#include "link.h"

enum {
    MIN_WINDOW = 2 * MAX_DATAGRAM,
    MAX_WINDOW = SEGMENT_WINDOW * MAX_DATAGRAM,
    MAX_QUEUEING_MS = 150,
    LOSS_MEMORY_MS = 10000,
    MAX_PATIENCE_MS = 1000
};

bool amb_shows_missing(report r, uint32_t datagram) {
    return datagram < r.newest && r.newest - datagram <= REPORT_SPAN && (r.missing >> (r.newest - 1 - datagram) & 1);
}

void amb_flight_start(flight *f) {
    f->window = 10 * MAX_DATAGRAM;
}

static uint32_t oldest(const flight *f) {
    return f->last - f->unreported + 1;
}

void amb_flight_forget(flight *f, uint32_t count) {
    for (; count > 0 && f->unreported > 0; count--, f->unreported--) f->bytes -= f->sent[oldest(f) % MAX_UNREPORTED].size;
}

void amb_flight_sent(flight *f, double at_ms, size_t size, bool awaited) {
    if (f->unreported == MAX_UNREPORTED) amb_flight_forget(f, MAX_UNREPORTED / 2);
    f->bytes += (uint32_t)size;
    f->unreported++;
    f->sent[++f->last % MAX_UNREPORTED] = (struct sent_datagram){at_ms, (uint32_t)size, f->bytes, awaited};
}

double amb_flight_awaited_since(const flight *f) {
    for (uint32_t i = 0; i < f->unreported; i++) {
        const struct sent_datagram *sent = &f->sent[(oldest(f) + i) % MAX_UNREPORTED];
        if (sent->awaited) return fmax(sent->at_ms, f->reported_at_ms);
    }
    return NEVER;
}

double amb_flight_overdue_at(const flight *f) {
    return amb_flight_awaited_since(f) + fmin(f->round_trip_ms + fmax(4 * f->variation_ms, 10) + ACK_DELAY_MS, MAX_PATIENCE_MS);
}

void amb_flight_shrink(flight *f) {
    f->window = f->window * 7 / 10 > MIN_WINDOW ? f->window * 7 / 10 : MIN_WINDOW;
    f->has_shrunk = true;
    f->shrunk_after = f->last;
}

/* Smooths the round trip as RFC 6298 does. */
static void measure(flight *f, double sample_ms) {
    if (f->least_round_trip_ms == 0) {
        f->round_trip_ms = f->least_round_trip_ms = sample_ms;
        f->variation_ms = sample_ms / 2;
        return;
    }
    f->variation_ms += (fabs(f->round_trip_ms - sample_ms) - f->variation_ms) / 4;
    f->round_trip_ms += (sample_ms - f->round_trip_ms) / 8;
    f->least_round_trip_ms = fmin(f->least_round_trip_ms, sample_ms);
}

bool amb_flight_take(flight *f, double at_ms, report r) {
    if (r.newest < oldest(f)) return false;
    measure(f, fmax(at_ms - f->sent[r.newest % MAX_UNREPORTED].at_ms - r.delay_ms, 1));
    bool queueing = f->round_trip_ms > f->least_round_trip_ms + MAX_QUEUEING_MS;
    for (uint32_t number = oldest(f); number <= r.newest; number++) {
        const struct sent_datagram *sent = &f->sent[number % MAX_UNREPORTED];
        bool lost = amb_shows_missing(r, number);
        amb_flight_forget(f, 1);
        if (lost) f->lossy_until_ms = at_ms + LOSS_MEMORY_MS;
        if (number <= f->shrunk_after) continue;
        if (lost || queueing) {
            /* A flow that is below the least window has nothing to give up. */
            if (sent->in_flight > MIN_WINDOW) amb_flight_shrink(f);
        } else if (sent->in_flight > f->window / 2) {
            f->window += f->has_shrunk ? MAX_DATAGRAM * sent->size / f->window : sent->size;
            if (f->window > MAX_WINDOW) f->window = MAX_WINDOW;
        }
    }
    /* The client is not the cause of this delay. The route has changed, or another flow fills the queue. */
    if (queueing && f->window == MIN_WINDOW) f->least_round_trip_ms = f->round_trip_ms;
    f->reported_at_ms = at_ms;
    return true;
}
