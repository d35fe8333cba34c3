/* Plays a gateway to one connection. It reaches the decoders of the offer, of datagrams and packets, and of the stream. */
#include "../src/connection.h"
#include "steps.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t left) {
    static const char filler[255 * 64];
    fake host = {0};
    ambit_config config = fake_config(&host);
    heap h = {.reallocate = config.reallocate, .user = &host, .limit = 4 << 20};
    fake_datagrams(&config.platform);
    connection *k = amb_dial(&h, &config.platform, config.url, 0);
    fake_socket *socket = &host.sockets[0];

    for (step s = {0}; next_step(&input, &left, &s);) {
        if (s.kind <= STEP_RECEIVE_OLDER) socket->message = (ambit_bytes){s.data, s.size};
        if (s.kind == STEP_DATAGRAM) socket->datagram = (ambit_bytes){s.data, s.size};
        if (s.kind == STEP_LOSE && s.first) socket->state = AMBIT_SOCKET_BROKEN;
        if (s.kind == STEP_LOSE && k->link && !h.failed) amb_link_finish(k->link, host.now_ms - k->offered_at_ms);
        if (s.kind == STEP_WAIT) host.now_ms += 20 * s.first;
        if (s.kind == STEP_ACT) amb_transmit(k, amb_bytes(filler, 1 + (size_t)s.first * 63));
        for (ambit_bytes message; amb_receive(k, host.now_ms, &message);) amb_release(&h, amb_blob(&h, message));
        amb_flush_connection(k, host.now_ms);
        socket->message = socket->datagram = (ambit_bytes){0};
    }
    amb_hang_up(k);
    if (host.live != 0) abort();
    return 0;
}
