/* The C SDK's sockets, clock and ciphers, passed on to platform.gd and socket.gd. */
#include <stdlib.h>
#include <string.h>

#include "core.h"

typedef struct link {
    variant socket;
    arena last_message;
} link;

static double now_ms(void *user) {
    return take_float(call(&((core *)user)->platform, "now_ms", 0, NULL));
}

static void *open_link(void *user, const char *url) {
    link *l = calloc(1, sizeof *l);
    if (l) l->socket = CALL(&((core *)user)->platform, "open", of_text(url));
    return l;
}

static ambit_socket_state receive(void *socket, ambit_bytes *message) {
    link *l = socket;
    arena_free(&l->last_message);
    variant result = call(&l->socket, "receive", 0, NULL);
    if (type_of(&result) == GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY) {
        *message = take_bytes(&l->last_message, result);
        return AMBIT_SOCKET_MESSAGE;
    }
    /* In the order of AmbitSocket.State. */
    static const ambit_socket_state states[] = {AMBIT_SOCKET_OPENING, AMBIT_SOCKET_IDLE, AMBIT_SOCKET_CLOSED,
                                                AMBIT_SOCKET_BROKEN};
    *message = take_bytes(&l->last_message, call(&l->socket, "cause", 0, NULL));
    return states[take_int(result) & 3];
}

static void send_message(void *socket, const void *data, size_t size) {
    discard(CALL(&((link *)socket)->socket, "send", of_bytes((ambit_bytes){data, size})));
}

static size_t unsent(void *socket) {
    return (size_t)take_int(call(&((link *)socket)->socket, "unsent", 0, NULL));
}

static void close_link(void *socket) {
    link *l = socket;
    discard(call(&l->socket, "close", 0, NULL));
    drop(&l->socket);
    arena_free(&l->last_message);
    free(l);
}

static bool open_udp(void *socket, const char *host, uint16_t port) {
    return take_bool(CALL(&((link *)socket)->socket, "open_udp", of_text(host), of_int(port)));
}

static void send_udp(void *socket, const void *data, size_t size) {
    discard(CALL(&((link *)socket)->socket, "send_udp", of_bytes((ambit_bytes){data, size})));
}

/* Returns how many bytes it has copied. */
static size_t copy_out(variant bytes, void *out, size_t capacity) {
    arena scratch = {0};
    ambit_bytes data = take_bytes(&scratch, bytes);
    size_t size = data.size < capacity ? data.size : capacity;
    memcpy(out, data.data, size);
    arena_free(&scratch);
    return size;
}

static size_t receive_udp(void *socket, void *data, size_t capacity) {
    return copy_out(call(&((link *)socket)->socket, "receive_udp", 0, NULL), data, capacity);
}

static variant of_raw(const uint8_t *data, size_t size) {
    return of_bytes((ambit_bytes){(const char *)data, size});
}

/* Godot has no counter mode, so it encrypts the counters, and they are added here. */
static bool aes128_ctr(void *user, const uint8_t key[16], const uint8_t counter[16], uint8_t *data, size_t size) {
    arena scratch = {0};
    size_t padded = (size / 16 + 1) * 16;
    uint8_t *stream = arena_take(&scratch, padded, 1);
    memcpy(stream, counter, 16);
    for (uint8_t *block = stream + 16; block < stream + padded; block += 16) {
        memcpy(block, block - 16, 16);
        for (int i = 15; i >= 0 && ++block[i] == 0; i--) continue;
    }
    variant encrypted = CALL(&((core *)user)->platform, "aes_ecb", of_raw(key, 16), of_raw(stream, padded));
    bool ok = copy_out(encrypted, stream, padded) == padded;
    for (size_t i = 0; i < size; i++) data[i] ^= stream[i];
    arena_free(&scratch);
    return ok;
}

static bool hmac_sha256(void *user, const uint8_t key[32], const uint8_t *data, size_t size, uint8_t mac[32]) {
    return copy_out(CALL(&((core *)user)->platform, "hmac_sha256", of_raw(key, 32), of_raw(data, size)), mac, 32) == 32;
}

ambit_platform platform_of(core *self) {
    return (ambit_platform){
        .user = self,
        .now_ms = now_ms,
        .open = open_link,
        .receive = receive,
        .send = send_message,
        .unsent = unsent,
        .close = close_link,
        .open_udp = open_udp,
        .send_udp = send_udp,
        .receive_udp = receive_udp,
        .aes128_ctr = aes128_ctr,
        .hmac_sha256 = hmac_sha256,
    };
}
