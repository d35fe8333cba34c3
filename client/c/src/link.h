/* A client's end of the datagram link: one ordered stream of messages each way, which travels by datagrams where those get
 * through and by the socket where they do not. docs/datagram-link.md is the specification. Times count from the offer. */
#ifndef AMBIT_LINK_H
#define AMBIT_LINK_H

#include "proto.h"

enum {
    MAX_DATAGRAM = 1200,
    SEGMENT_WINDOW = 256, /* How far a sender may be ahead of the last ack. It bounds what a receiver holds. */
    MAX_UNREPORTED = 4 * SEGMENT_WINDOW,
    REPORT_SPAN = 32,
    ACK_DELAY_MS = 100,
    KIND_OFFER = 5,
    MAX_MESSAGE = 128 << 20
};

typedef enum link_fault { LINK_FINE, LINK_SIZE, LINK_FORGED, LINK_REPEATED, LINK_MALFORMED } link_fault;

/* Says which datagrams have arrived. Bit i of missing stands for datagram newest - 1 - i. */
typedef struct report {
    uint32_t newest, missing;
    double delay_ms;
} report;

bool amb_shows_missing(report r, uint32_t datagram);

/* Follows the client's datagrams until they are reported, and from that measures the path and controls congestion. */
typedef struct flight {
    uint32_t last;         /* The number of the last datagram sent. */
    uint32_t unreported;   /* How many, up to that one, are still followed. */
    uint32_t shrunk_after; /* The last that was sent before the window last shrank. */
    uint32_t bytes, window;
    bool has_shrunk;
    double reported_at_ms, lossy_until_ms, round_trip_ms, variation_ms, least_round_trip_ms;
    struct sent_datagram {
        double at_ms;
        uint32_t size, in_flight;
        bool awaited;
    } sent[MAX_UNREPORTED];
} flight;

void amb_flight_start(flight *f);
void amb_flight_sent(flight *f, double at_ms, size_t size, bool awaited);
void amb_flight_forget(flight *f, uint32_t count);
/* Returns whether the report is new. */
bool amb_flight_take(flight *f, double at_ms, report r);
void amb_flight_shrink(flight *f);
/* Since when the client has waited for a report, and when that report is late. Both are NEVER if none is owed. */
double amb_flight_awaited_since(const flight *f);
double amb_flight_overdue_at(const flight *f);

/* A segment that the gateway has yet to acknowledge. */
typedef struct segment {
    uint64_t start; /* Its place in the whole stream. */
    size_t size;
    bool due, wants_copy, arrived;
    uint32_t datagram, earlier, losses; /* The last datagram that held it, and the one before. */
    double sent_at_ms;
} segment;

typedef struct link_carriers {
    void *user;
    void (*send_socket)(void *user, ambit_bytes message);
    void (*send_datagram)(void *user, uint32_t number, ambit_bytes packet);
    /* The bytes of a datagram before its packet and after it, and in all. */
    size_t head, tail, max_bytes;
} link_carriers;

typedef struct datagram_link {
    link_carriers carriers;
    flight flight;
    buf packet, socket_packet; /* The datagram's packet is empty unless one is being filled. */

    /* The stream out, from the start of segment acked. Until segment 0 has been cut, messages go plain. */
    buf out;
    uint64_t acked, end, out_start, out_cut;
    segment segments[SEGMENT_WINDOW];

    /* The stream in. next is the first segment that has not joined it. */
    buf in;
    size_t in_read;
    uint64_t next, held_end;
    buf held[SEGMENT_WINDOW];
    bool is_held[SEGMENT_WINDOW];
    uint64_t socket_end, socket_ack;
    double socket_ack_by_ms, kept_alive_at_ms;

    report arrivals;
    uint32_t unreported;
    double newest_at_ms, report_by_ms;
    char token[8];
    bool owes_response;

    /* works: a datagram has been reported since the last fall-back. must_tell: the gateway has yet to hear of that one. */
    bool on_datagrams, works, must_tell, finished;
    double probed_at_ms, fell_at_ms, avoid_until_ms;
} datagram_link;

datagram_link *amb_new_link(heap *h, link_carriers carriers);
void amb_free_link(datagram_link *l);
void amb_link_send(datagram_link *l, ambit_bytes message);
bool amb_is_packet(ambit_bytes message);
/* Takes any message from the socket. One that is no packet is the caller's to read. A fault ends the connection. */
link_fault amb_link_take_socket(datagram_link *l, double at_ms, ambit_bytes message);
/* A datagram with a fault changes nothing. */
link_fault amb_link_take_datagram(datagram_link *l, double at_ms, uint32_t number, ambit_bytes packet);
/* Gives the next whole message, which is good until the link next takes something, or one whose data is NULL. */
link_fault amb_link_next(datagram_link *l, ambit_bytes *message);
void amb_link_flush(datagram_link *l, double at_ms);
/* Sends on the socket all that is unacknowledged. The socket may be dead, so later flushes go on with datagrams. */
void amb_link_finish(datagram_link *l, double at_ms);

/* The encryption of UDP datagrams, on the platform's AES and HMAC. */
typedef struct envelope {
    const ambit_platform *platform;
    uint32_t id;
    uint8_t keys[96];
} envelope;

enum { ENVELOPE_HEAD = 8, ENVELOPE_TAIL = 10 };

/* Returns the datagram's size, or 0. */
size_t amb_seal(const envelope *e, uint32_t number, ambit_bytes packet, uint8_t datagram[MAX_DATAGRAM]);
/* Decrypts in place. */
link_fault amb_unseal(const envelope *e, uint8_t *datagram, size_t size, uint32_t *number, ambit_bytes *packet);

#endif
