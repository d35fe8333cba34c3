#include "connection.h"

#include <stdio.h>
#include <stdlib.h>

/* Bounds the packets that one call reads without finding a message, so that a flood cannot hold up the game. */
enum { MAX_READS = 1024, MAX_HOST = 256 };

connection *amb_dial(heap *h, const ambit_platform *platform, const char *url, double now_ms) {
    connection *k = amb_alloc(h, sizeof *k);
    if (!k) return NULL;
    k->heap = k->hello.heap = k->pieces.heap = k->kept.heap = h;
    k->platform = k->envelope.platform = platform;
    k->url = amb_blob(h, ambit_str(url));
    k->heard_at_ms = now_ms;
    k->socket = platform->open(platform->user, url);
    if (!k->socket) amb_end_connection(k, "cannot dial");
    return k;
}

void amb_hang_up(connection *k) {
    if (!k) return;
    if (k->socket) k->platform->close(k->socket);
    amb_free_link(k->link);
    amb_release(k->heap, k->url);
    amb_buf_free(&k->hello);
    amb_buf_free(&k->pieces);
    amb_buf_free(&k->kept);
    amb_free(k->heap, k);
}

void amb_end_connection(connection *k, const char *cause) {
    if (!k->ended) (void)snprintf(k->cause, sizeof k->cause, "%.80s: %.110s", amb_text(k->url), cause);
    k->ended = true;
}

static void send_socket(void *user, ambit_bytes message) {
    connection *k = user;
    if (!k->broken && !k->ended && !k->heap->failed) k->platform->send(k->socket, message.data, message.size);
}

static void send_datagram(void *user, uint32_t number, ambit_bytes packet) {
    connection *k = user;
    uint8_t datagram[MAX_DATAGRAM];
    size_t size = k->has_udp && !k->heap->failed ? amb_seal(&k->envelope, number, packet, datagram) : 0;
    if (size > 0) k->platform->send_udp(k->socket, datagram, size);
}

/* An address is host:port, and an IPv6 host is in brackets. */
static bool open_udp(connection *k, ambit_bytes address) {
    char text[MAX_HOST];
    if (address.size >= sizeof text) return false;
    memcpy(text, address.data, address.size);
    text[address.size] = 0;
    char *colon = strrchr(text, ':');
    long port = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (port < 1 || port > UINT16_MAX) return false;
    bool bracketed = *text == '[' && colon[-1] == ']';
    colon[-bracketed] = 0;
    return k->platform->open_udp(k->socket, text + bracketed, (uint16_t)port);
}

static bool take_offer(connection *k, double now_ms, ambit_bytes message) {
    if (message.size < 3 || message.data[2] != KIND_OFFER || !k->platform->open_udp) return false;
    ambit_bytes offer = amb_bytes(message.data + 3, message.size - 3);
    ambit_bytes keys = amb_find_record(offer, 3).data;
    if (keys.size != sizeof k->envelope.keys) return false;
    memcpy(k->envelope.keys, keys.data, keys.size);
    k->envelope.id = (uint32_t)amb_find_record(offer, 2).bits;
    k->offered_at_ms = now_ms;
    k->link = amb_new_link(k->heap, (link_carriers){k, send_socket, send_datagram, ENVELOPE_HEAD, ENVELOPE_TAIL, MAX_DATAGRAM});
    /* A client that cannot have a UDP socket stays on its WebSocket. */
    k->has_udp = k->link && open_udp(k, amb_find_record(offer, 1).data);
    return k->link;
}

static bool read_datagram(connection *k, double now_ms) {
    /* The extra byte shows that a datagram is too long. */
    uint8_t datagram[MAX_DATAGRAM + 1];
    uint32_t number;
    ambit_bytes packet;
    size_t size = k->has_udp ? k->platform->receive_udp(k->socket, datagram, sizeof datagram) : 0;
    if (amb_unseal(&k->envelope, datagram, size, &number, &packet) == LINK_FINE)
        amb_link_take_datagram(k->link, now_ms - k->offered_at_ms, number, packet);
    return size > 0;
}

static ambit_socket_state read_socket(connection *k, ambit_bytes *message) {
    *message = amb_bytes(NULL, 0);
    ambit_socket_state state = k->broken ? AMBIT_SOCKET_IDLE : k->platform->receive(k->socket, message);
    if (state == AMBIT_SOCKET_BROKEN && k->used_datagrams) {
        k->broken = true;
    } else if (state == AMBIT_SOCKET_BROKEN || state == AMBIT_SOCKET_CLOSED) {
        char cause[120];
        ambit_bytes text = message->size > 0 ? *message : ambit_str("the connection was closed");
        (void)snprintf(cause, sizeof cause, "%.*s", (int)(text.size < sizeof cause ? text.size : sizeof cause), text.data);
        amb_end_connection(k, cause);
    } else if (state != AMBIT_SOCKET_OPENING && k->hello.size > 0) {
        send_socket(k, amb_contents(&k->hello));
        amb_buf_free(&k->hello);
    }
    return state;
}

static bool next_message(connection *k, double now_ms, ambit_bytes *message) {
    for (int reads = 0; reads < MAX_READS && !k->ended && !k->heap->failed; reads++) {
        bool fine = !k->link || amb_link_next(k->link, message) == LINK_FINE;
        if (fine && k->link && message->data) return true;
        if (fine && read_socket(k, message) != AMBIT_SOCKET_MESSAGE) {
            if (!read_datagram(k, now_ms)) break;
            continue;
        }
        if (k->link)
            fine = fine && amb_link_take_socket(k->link, now_ms - k->offered_at_ms, *message) == LINK_FINE;
        else if (amb_is_packet(*message))
            fine = take_offer(k, now_ms, *message);
        if (!fine)
            amb_end_connection(k, "the gateway sent a malformed packet");
        else if (!amb_is_packet(*message))
            return true;
    }
    return false;
}

bool amb_receive(connection *k, double now_ms, ambit_bytes *message) {
    if (!next_message(k, now_ms, message)) return false;
    k->heard_at_ms = now_ms;
    k->answered = true;
    return true;
}

void amb_transmit(connection *k, ambit_bytes message) {
    if (k->link)
        amb_link_send(k->link, message);
    else
        send_socket(k, message);
}

void amb_flush_connection(connection *k, double now_ms) {
    if (!k || !k->link || k->ended || k->heap->failed) return;
    amb_link_flush(k->link, now_ms - k->offered_at_ms);
    k->used_datagrams |= k->link->on_datagrams;
}

size_t amb_unsent(const connection *k) {
    size_t queued = k->platform->unsent && !k->ended && !k->broken ? k->platform->unsent(k->socket) : 0;
    return k->link && k->link->out.size > queued ? k->link->out.size : queued;
}
