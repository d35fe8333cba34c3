#include "link.h"

enum { KIND_DATA, KIND_URGENT, KIND_CHALLENGE, KIND_RESPONSE, KIND_FELL_BACK };

enum {
    SEGMENT_OVERHEAD = 50,
    MAX_SEGMENT_HEAD = 10,
    MAX_REPORT_DELAY_MS = 16383,
    REPORT_EVERY = REPORT_SPAN / 2,
    COPY_DELAY_MS = 15,
    KEEP_ALIVE_EVERY_MS = 15000,
    PROBE_EVERY_MS = 50,
    PROBE_FOR_MS = 400,
    LONGEST_WAIT_MS = 2000,
    FOLLOW_AFTER_MS = 300,
    QUIET_LIMIT_MS = 1250,
    MAX_LOSSES = 10,
    AVOID_FOR_MS = 60000
};

#define MAX_NUMBER (((uint64_t)1 << 53) - 1)

typedef struct packet {
    int kind;
    uint64_t ack;
    report report;
    ambit_bytes rest; /* The segments, or a challenge's token. */
} packet;

datagram_link *amb_new_link(heap *h, link_carriers carriers) {
    datagram_link *l = amb_alloc(h, sizeof *l);
    if (!l) return NULL;
    l->carriers = carriers;
    l->packet.heap = l->socket_packet.heap = l->out.heap = l->in.heap = h;
    for (size_t i = 0; i < SEGMENT_WINDOW; i++) l->held[i].heap = h;
    l->report_by_ms = l->socket_ack_by_ms = NEVER;
    l->probed_at_ms = -NEVER;
    amb_flight_start(&l->flight);
    if (amb_reserve(&l->packet, MAX_DATAGRAM) && amb_reserve(&l->socket_packet, MAX_DATAGRAM)) return l;
    amb_free_link(l);
    return NULL;
}

void amb_free_link(datagram_link *l) {
    if (!l) return;
    amb_buf_free(&l->packet);
    amb_buf_free(&l->socket_packet);
    amb_buf_free(&l->out);
    amb_buf_free(&l->in);
    for (size_t i = 0; i < SEGMENT_WINDOW; i++) amb_buf_free(&l->held[i]);
    amb_free(l->in.heap, l);
}

/* ---- The stream out ---- */

static segment *segment_at(datagram_link *l, uint64_t number) {
    return &l->segments[number % SEGMENT_WINDOW];
}

static segment cut(datagram_link *l) {
    uint64_t uncut = l->out_start + l->out.size - l->out_cut;
    size_t most = l->carriers.max_bytes - SEGMENT_OVERHEAD;
    segment s = {.start = l->out_cut, .size = uncut < most ? (size_t)uncut : most, .due = true};
    l->out_cut += s.size;
    return s;
}

/* A segment within the window, which is cut now if it is the next. */
static segment *sendable(datagram_link *l, uint64_t number) {
    if (number >= l->acked + SEGMENT_WINDOW) return NULL;
    if (number == l->end && l->out_cut < l->out_start + l->out.size) *segment_at(l, l->end++) = cut(l);
    return number < l->end ? segment_at(l, number) : NULL;
}

static void acknowledge(datagram_link *l, uint64_t ack) {
    size_t size = 0;
    for (; l->acked < ack; l->acked++) size += segment_at(l, l->acked)->size;
    amb_consume(&l->out, size);
    l->out_start += size;
}

/* Has every segment sent again, on a new carrier. */
static void rewind_segments(datagram_link *l) {
    for (uint64_t number = l->acked; number < l->end; number++) {
        segment *s = segment_at(l, number);
        *s = (segment){.start = s->start, .size = s->size, .due = true};
    }
}

static bool shows_arrived(report r, uint32_t datagram) {
    return datagram > 0 && datagram <= r.newest && r.newest - datagram <= REPORT_SPAN && !amb_shows_missing(r, datagram);
}

static void mark_segments(datagram_link *l, report r) {
    for (uint64_t number = l->acked; number < l->end; number++) {
        segment *s = segment_at(l, number);
        if (s->arrived || shows_arrived(r, s->datagram) || shows_arrived(r, s->earlier)) {
            s->arrived = true;
            s->due = s->wants_copy = false;
        } else if (!s->due && s->datagram < r.newest) {
            s->due = true;
            s->wants_copy = false;
            s->losses++;
        }
    }
}

void amb_link_send(datagram_link *l, ambit_bytes message) {
    if (l->end == 0) {
        l->carriers.send_socket(l->carriers.user, message);
        return;
    }
    amb_put_varint(&l->out, message.size);
    amb_append(&l->out, message.data, message.size);
}

/* ---- The choice of carrier ---- */

/* It leaves numbers for the datagrams of one flush, since none may be used twice. */
static bool is_exhausted(const datagram_link *l) {
    return l->flight.last >= UINT32_MAX - MAX_UNREPORTED;
}

static void fall_back(datagram_link *l, double at_ms) {
    l->on_datagrams = l->works = false;
    l->fell_at_ms = at_ms;
    amb_flight_forget(&l->flight, MAX_UNREPORTED);
    rewind_segments(l);
}

static void choose_carrier(datagram_link *l, double at_ms) {
    flight *f = &l->flight;
    if (l->on_datagrams) {
        double give_up_ms = amb_flight_overdue_at(f) + fmax(PROBE_FOR_MS, 2 * f->round_trip_ms);
        if (at_ms >= fmin(give_up_ms, amb_flight_awaited_since(f) + LONGEST_WAIT_MS)) {
            fall_back(l, at_ms);
            amb_flight_shrink(f);
            l->must_tell = true;
        } else if (is_exhausted(l) || (l->acked < l->end && segment_at(l, l->acked)->losses >= MAX_LOSSES)) {
            fall_back(l, at_ms);
            l->avoid_until_ms = at_ms + AVOID_FOR_MS;
        }
    } else if (l->works && at_ms >= l->avoid_until_ms && !is_exhausted(l)) {
        /* Segment 0 is empty, and goes by the socket alone, so that no segment overtakes a plain message. */
        if (l->end == 0) *segment_at(l, l->end++) = cut(l);
        if (l->acked == 0) return;
        l->on_datagrams = true;
        /* Probes that were lost on the way here must not count as a wait. */
        f->reported_at_ms = at_ms;
        rewind_segments(l);
    }
}

static double probe_by(const datagram_link *l) {
    if (!l->on_datagrams) {
        if (l->works && l->avoid_until_ms <= l->probed_at_ms) return NEVER;
        return fmax(l->probed_at_ms + amb_clamp((l->probed_at_ms - l->fell_at_ms) / 16, 200, 4000), l->avoid_until_ms);
    }
    double overdue_ms = amb_flight_overdue_at(&l->flight);
    if (overdue_ms < NEVER) return fmax(overdue_ms, l->probed_at_ms + PROBE_EVERY_MS);
    /* The gateway may have all that was sent, and be slow to take it. Only an answer will then bring the ack. */
    return l->out.size > 0 ? l->flight.reported_at_ms + ACK_DELAY_MS : l->newest_at_ms + QUIET_LIMIT_MS;
}

/* ---- Receiving ---- */

static uint64_t read_number(reader *r, uint64_t most) {
    size_t before = r->rest.size;
    uint64_t x = amb_varint(r);
    r->bad |= before - r->rest.size > 8 || x > most;
    return x;
}

static bool next_segment(reader *r, uint64_t *number, ambit_bytes *data) {
    if (r->rest.size == 0) return false;
    *number = read_number(r, MAX_NUMBER);
    *data = amb_slice(r, read_number(r, MAX_DATAGRAM));
    return !r->bad;
}

static bool parse(const datagram_link *l, ambit_bytes bytes, packet *p) {
    reader r = {bytes, false};
    *p = (packet){.kind = (uint8_t)*amb_slice(&r, 1).data};
    p->rest = r.rest;
    if (p->kind == KIND_CHALLENGE) return r.rest.size == sizeof l->token;
    p->ack = read_number(&r, l->end);
    p->report.newest = (uint32_t)read_number(&r, l->flight.last);
    p->report.missing = (uint32_t)read_number(&r, UINT32_MAX);
    p->report.delay_ms = (double)read_number(&r, MAX_REPORT_DELAY_MS);
    p->rest = r.rest;
    uint64_t number;
    for (ambit_bytes data; next_segment(&r, &number, &data);) r.bad |= number >= l->next + SEGMENT_WINDOW;
    return !r.bad;
}

/* Returns one more than the highest number among the segments. */
static uint64_t take_segments(datagram_link *l, ambit_bytes segments) {
    reader r = {segments, false};
    uint64_t number;
    uint64_t end = 0;
    amb_consume(&l->in, l->in_read);
    l->in_read = 0;
    for (ambit_bytes data; next_segment(&r, &number, &data);) {
        if (number >= end) end = number + 1;
        if (number < l->next || l->is_held[number % SEGMENT_WINDOW]) continue;
        if (number > l->next) {
            amb_append(&l->held[number % SEGMENT_WINDOW], data.data, data.size);
            l->is_held[number % SEGMENT_WINDOW] = true;
            continue;
        }
        amb_append(&l->in, data.data, data.size);
        while (l->is_held[++l->next % SEGMENT_WINDOW]) {
            buf *held = &l->held[l->next % SEGMENT_WINDOW];
            amb_append(&l->in, held->data, held->size);
            held->size = 0;
            l->is_held[l->next % SEGMENT_WINDOW] = false;
        }
    }
    if (end > l->held_end) l->held_end = end;
    return end;
}

bool amb_is_packet(ambit_bytes message) {
    return message.size >= 2 && message.data[0] == 0 && message.data[1] == 0;
}

link_fault amb_link_take_socket(datagram_link *l, double at_ms, ambit_bytes message) {
    if (!amb_is_packet(message)) {
        bool is_goodbye = message.size >= 2 && message.data[0] == 0 && message.data[1] == 0x22;
        return l->socket_end == 0 || is_goodbye ? LINK_FINE : LINK_MALFORMED;
    }
    packet p;
    if (message.size > MAX_DATAGRAM || !parse(l, amb_bytes(message.data + 2, message.size - 2), &p)) return LINK_MALFORMED;
    if (p.kind != KIND_DATA && p.kind != KIND_FELL_BACK) return LINK_MALFORMED;
    acknowledge(l, p.ack);
    uint64_t end = take_segments(l, p.rest);
    if (end > l->socket_end) l->socket_end = end;
    if (p.kind == KIND_FELL_BACK && l->on_datagrams && at_ms - l->flight.reported_at_ms > FOLLOW_AFTER_MS) fall_back(l, at_ms);
    return LINK_FINE;
}

static void note_arrival(datagram_link *l, double at_ms, uint32_t number) {
    report *a = &l->arrivals;
    l->unreported++;
    if (number < a->newest) {
        a->missing &= ~((uint32_t)1 << (a->newest - 1 - number));
        return;
    }
    uint32_t ahead = number - a->newest;
    a->missing =
        ahead > REPORT_SPAN ? UINT32_MAX : (uint32_t)((uint64_t)a->missing << ahead | (((uint64_t)1 << (ahead - 1)) - 1));
    a->newest = number;
    l->newest_at_ms = at_ms;
}

link_fault amb_link_take_datagram(datagram_link *l, double at_ms, uint32_t number, ambit_bytes bytes) {
    packet p;
    if (number <= l->arrivals.newest && !amb_shows_missing(l->arrivals, number)) return LINK_REPEATED;
    if (!parse(l, bytes, &p) || p.kind > KIND_CHALLENGE) return LINK_MALFORMED;
    note_arrival(l, at_ms, number);
    if (p.kind == KIND_CHALLENGE) {
        memcpy(l->token, p.rest.data, sizeof l->token);
        l->owes_response = true;
        return LINK_FINE;
    }
    acknowledge(l, p.ack);
    if (amb_flight_take(&l->flight, at_ms, p.report)) l->works = true;
    if (l->on_datagrams) mark_segments(l, p.report);
    bool has_segments = take_segments(l, p.rest) > 0;
    bool pressing = has_segments && (l->held_end > l->next || l->unreported >= REPORT_EVERY);
    if (p.kind == KIND_URGENT || pressing)
        l->report_by_ms = at_ms;
    else if (has_segments)
        l->report_by_ms = fmin(l->report_by_ms, at_ms + ACK_DELAY_MS);
    return LINK_FINE;
}

link_fault amb_link_next(datagram_link *l, ambit_bytes *message) {
    size_t unread = l->in.size - l->in_read;
    *message = (ambit_bytes){NULL, 0};
    if (unread == 0) return LINK_FINE;
    reader r = {{l->in.data + l->in_read, unread}, false};
    uint64_t size = read_number(&r, MAX_NUMBER);
    if (r.bad) return unread < 8 ? LINK_FINE : LINK_MALFORMED;
    if (size > MAX_MESSAGE) return LINK_MALFORMED;
    if (size > r.rest.size) return LINK_FINE;
    *message = amb_slice(&r, size);
    l->in_read = l->in.size - r.rest.size;
    return LINK_FINE;
}

/* ---- Sending. The two packet buffers have their room from the start, so writing to them cannot fail. ---- */

static void put_head(buf *out, int kind, uint64_t ack, report r) {
    amb_put_varint(out, (uint64_t)kind);
    amb_put_varint(out, ack);
    amb_put_varint(out, r.newest);
    amb_put_varint(out, r.missing);
    amb_put_varint(out, (uint64_t)amb_clamp(r.delay_ms, 0, MAX_REPORT_DELAY_MS));
}

static void put_segment(const datagram_link *l, buf *out, uint64_t number, const segment *s) {
    amb_put_varint(out, number);
    amb_put_varint(out, s->size);
    if (s->size > 0) amb_append(out, l->out.data + (s->start - l->out_start), s->size);
}

static void open_datagram(datagram_link *l, double at_ms) {
    if (l->packet.size > 0) return;
    l->arrivals.delay_ms = at_ms - l->newest_at_ms;
    put_head(&l->packet, KIND_DATA, l->next, l->arrivals);
    l->unreported = 0;
    l->report_by_ms = NEVER;
}

static size_t open_bytes(const datagram_link *l) {
    return l->packet.size > 0 ? l->carriers.head + l->packet.size : 0;
}

static void transmit(datagram_link *l, double at_ms, bool awaited) {
    amb_flight_sent(&l->flight, at_ms, open_bytes(l) + l->carriers.tail, awaited);
    l->carriers.send_datagram(l->carriers.user, l->flight.last, amb_contents(&l->packet));
    l->packet.size = 0;
}

static void send_datagram(datagram_link *l, double at_ms, bool probing) {
    /* A datagram is only ever left open with segments in it. */
    bool has_segments = l->packet.size > 0;
    open_datagram(l, at_ms);
    /* A client that is using up either window cannot wait for a report that comes at leisure. */
    bool pressed =
        l->flight.bytes + open_bytes(l) + l->carriers.tail > l->flight.window / 2 || l->end - l->acked > SEGMENT_WINDOW / 2;
    if (probing || (has_segments && pressed)) l->packet.data[0] = KIND_URGENT;
    transmit(l, at_ms, probing || has_segments);
}

static bool window_has_room(const datagram_link *l) {
    return l->flight.bytes + open_bytes(l) < l->flight.window;
}

static bool fits(const datagram_link *l, const segment *s) {
    return open_bytes(l) + MAX_SEGMENT_HEAD + s->size + l->carriers.tail <= l->carriers.max_bytes;
}

static void write_segment(datagram_link *l, double at_ms, uint64_t number) {
    segment *s = segment_at(l, number);
    if (!fits(l, s)) send_datagram(l, at_ms, false);
    open_datagram(l, at_ms);
    put_segment(l, &l->packet, number, s);
    s->wants_copy = s->due && at_ms < l->flight.lossy_until_ms;
    s->due = false;
    s->sent_at_ms = at_ms;
    s->earlier = s->datagram;
    s->datagram = l->flight.last + 1;
}

/* Writes repairs, then new segments and then copies. */
static void write_segments(datagram_link *l, double at_ms, bool probing) {
    /* The first probe of a wait holds a segment, which spares a lost last datagram one round trip. */
    double since_ms = amb_flight_awaited_since(&l->flight);
    if (probing && since_ms < NEVER && l->probed_at_ms <= since_ms) {
        uint64_t oldest = l->acked;
        while (oldest < l->end && segment_at(l, oldest)->arrived) oldest++;
        if (oldest < l->end) write_segment(l, at_ms, oldest);
    }
    for (uint64_t number = l->acked; window_has_room(l) && sendable(l, number); number++)
        if (segment_at(l, number)->due) write_segment(l, at_ms, number);
    for (uint64_t number = l->acked; number < l->end; number++) {
        segment *s = segment_at(l, number);
        bool rides_along = s->sent_at_ms < at_ms && l->packet.size > 0 && fits(l, s);
        if (!s->wants_copy || (at_ms < s->sent_at_ms + COPY_DELAY_MS && !rides_along)) continue;
        /* Copies get only what is left of the window, so they never add to congestion. */
        if (window_has_room(l))
            write_segment(l, at_ms, number);
        else
            s->wants_copy = false;
    }
}

static void flush_datagrams(datagram_link *l, double at_ms) {
    if (l->owes_response) {
        l->owes_response = false;
        amb_put_varint(&l->packet, KIND_RESPONSE);
        amb_append(&l->packet, l->token, sizeof l->token);
        transmit(l, at_ms, false);
    }
    bool probing = probe_by(l) <= at_ms;
    if (l->on_datagrams) write_segments(l, at_ms, probing);
    if (probing) l->probed_at_ms = at_ms;
    if (probing || l->packet.size > 0 || l->report_by_ms <= at_ms) send_datagram(l, at_ms, probing);
}

static void send_packet(datagram_link *l, uint64_t number, const segment *s) {
    buf *out = &l->socket_packet;
    out->size = 0;
    amb_append(out, "\0", 2);
    put_head(out, l->must_tell ? KIND_FELL_BACK : KIND_DATA, l->next, (report){0});
    if (s) put_segment(l, out, number, s);
    l->must_tell = false;
    l->socket_ack = l->next;
    l->socket_ack_by_ms = NEVER;
    l->carriers.send_socket(l->carriers.user, amb_contents(out));
}

static void flush_socket(datagram_link *l, double at_ms) {
    for (uint64_t number = l->acked; !l->on_datagrams && sendable(l, number); number++) {
        segment *s = segment_at(l, number);
        if (s->due) send_packet(l, number, s);
        s->due = false;
    }
    /* What came by the socket is acknowledged there, since datagrams in return may be what is failing. */
    uint64_t taken = l->next < l->socket_end ? l->next : l->socket_end;
    if (taken > l->socket_ack) {
        bool pressing = l->socket_ack == 0 || taken - l->socket_ack >= REPORT_EVERY;
        l->socket_ack_by_ms = fmin(l->socket_ack_by_ms, at_ms + (pressing ? 0 : ACK_DELAY_MS));
    }
    bool keeps_alive = l->end > 0 && l->kept_alive_at_ms + KEEP_ALIVE_EVERY_MS <= at_ms;
    if (keeps_alive) l->kept_alive_at_ms = at_ms;
    if (keeps_alive || l->must_tell || l->socket_ack_by_ms <= at_ms) send_packet(l, 0, NULL);
}

void amb_link_flush(datagram_link *l, double at_ms) {
    choose_carrier(l, at_ms);
    if (!is_exhausted(l)) flush_datagrams(l, at_ms);
    if (!l->finished) flush_socket(l, at_ms);
}

void amb_link_finish(datagram_link *l, double at_ms) {
    if (l->end == 0 || l->finished) return;
    amb_link_flush(l, at_ms);
    l->finished = true;
    for (uint64_t number = l->acked; sendable(l, number); number++)
        if (l->on_datagrams || segment_at(l, number)->due) send_packet(l, number, segment_at(l, number));
    /* What lies beyond the window is cut in passing. Datagrams will cut it in just the same way. */
    uint64_t kept_cut = l->out_cut;
    for (uint64_t number = l->end; l->out_cut < l->out_start + l->out.size; number++) {
        segment s = cut(l);
        send_packet(l, number, &s);
    }
    l->out_cut = kept_cut;
}
