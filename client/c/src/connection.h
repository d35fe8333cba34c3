/* One socket, which sends its Hello as soon as it opens, and the datagram link over it if the gateway offers one. */
#ifndef AMBIT_CONNECTION_H
#define AMBIT_CONNECTION_H

#include "link.h"

typedef struct connection {
    heap *heap;
    const ambit_platform *platform;
    void *socket;
    blob *url;
    buf hello; /* Empty once it has been sent. */
    datagram_link *link;
    envelope envelope;
    bool has_udp, used_datagrams;
    /* A socket that broke after datagrams got through does not end the connection, since the address may just have changed. */
    bool broken, ended;
    char cause[200];
    double offered_at_ms, heard_at_ms;

    /* For whoever reads the connection. */
    buf pieces;
    buf kept; /* While steering: its messages so far, each after its length. */
    size_t replayed;
    uint64_t kept_frames;
    bool answered;
} connection;

/* The caller writes the Hello. A dial that fails gives a connection that has ended. */
connection *amb_dial(heap *h, const ambit_platform *platform, const char *url, double now_ms);
void amb_hang_up(connection *k);
void amb_end_connection(connection *k, const char *cause);
/* Gives the next message, which is good until the next call. With none, see whether the connection has ended. */
bool amb_receive(connection *k, double now_ms, ambit_bytes *message);
void amb_transmit(connection *k, ambit_bytes message);
/* Lets the link send what is due. */
void amb_flush_connection(connection *k, double now_ms);
size_t amb_unsent(const connection *k);

#endif
