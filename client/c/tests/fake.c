#include "fake.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double now_ms(void *user) {
    return ((fake *)user)->now_ms;
}

static void *open_socket(void *user, const char *url) {
    fake *host = user;
    if (host->dials == MAX_SOCKETS) return NULL;
    if (host->dialled) host->dialled(url);
    host->sockets[host->dials] = (fake_socket){.host = host, .number = host->dials, .state = AMBIT_SOCKET_IDLE};
    return &host->sockets[host->dials++];
}

/* A client must not touch a socket that it has closed. */
static fake_socket *checked(void *socket) {
    if (((fake_socket *)socket)->closed) abort();
    return socket;
}

static ambit_socket_state receive(void *socket, ambit_bytes *message) {
    fake_socket *s = checked(socket);
    if (!s->message.data) return s->state;
    *message = s->message;
    s->message.data = NULL;
    return AMBIT_SOCKET_MESSAGE;
}

static void send_message(void *socket, const void *data, size_t size) {
    fake_socket *s = checked(socket);
    if (s->host->sent) s->host->sent(s->number, (ambit_bytes){data, size});
}

static void close_socket(void *socket) {
    fake_socket *s = checked(socket);
    s->closed = true;
    if (s->host->closed) s->host->closed(s->number);
}

static void *reallocate(void *user, void *memory, size_t size) {
    fake *host = user;
    if (size == 0) {
        host->live--;
        free(memory);
        return NULL;
    }
    if (++host->allocations == host->fail_at) return NULL;
    host->live += !memory;
    return realloc(memory, size);
}

ambit_config fake_config(fake *host) {
    ambit_platform platform = {host, now_ms, open_socket, receive, send_message, .close = close_socket};
    return (ambit_config){.url = "ws://first.test/ws", .platform = platform, .user = host, .reallocate = reallocate};
}

static bool open_udp(void *socket, const char *host, uint16_t port) {
    return checked(socket) && strlen(host) < 256 && port > 0;
}

static void send_udp(void *socket, const void *data, size_t size) {
    if (!checked(socket) || !data || size > 1200) abort();
}

static size_t receive_udp(void *socket, void *data, size_t capacity) {
    fake_socket *s = checked(socket);
    size_t size = s->datagram.size < capacity ? s->datagram.size : capacity;
    if (size > 0) memcpy(data, s->datagram.data, size);
    s->datagram = (ambit_bytes){0};
    return size;
}

static bool no_cipher(void *user, const uint8_t key[16], const uint8_t counter[16], uint8_t *data, size_t size) {
    (void)size;
    return user && key && counter && data;
}

static bool no_mac(void *user, const uint8_t key[32], const uint8_t *data, size_t size, uint8_t mac[32]) {
    memset(mac, 0, 32);
    return user && key && data && size > 0;
}

void fake_datagrams(ambit_platform *platform) {
    platform->open_udp = open_udp;
    platform->send_udp = send_udp;
    platform->receive_udp = receive_udp;
    platform->aes128_ctr = no_cipher;
    platform->hmac_sha256 = no_mac;
}

fake_socket *fake_newest(fake *host) {
    return &host->sockets[host->dials > 0 ? host->dials - 1 : 0];
}

static char *allocate(size_t size) {
    char *memory = malloc(size);
    if (!memory) abort();
    return memory;
}

/* It has no spare byte, so the sanitizer sees any read past the end. */
ambit_bytes from_hex(const char *digits) {
    size_t size = strlen(digits) / 2;
    char *bytes = allocate(size > 0 ? size : 1);
    for (size_t i = 0; i < size; i++) bytes[i] = (char)strtol((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    return (ambit_bytes){bytes, size};
}

char *to_hex(ambit_bytes bytes) {
    char *digits = allocate(2 * bytes.size + 1);
    for (size_t i = 0; i < 2 * bytes.size; i++)
        digits[i] = "0123456789abcdef"[(uint8_t)bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    digits[2 * bytes.size] = 0;
    return digits;
}

ambit_bytes read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (size < 0) {
        perror(path);
        abort();
    }
    rewind(file);
    char *data = allocate((size_t)size + 1);
    ambit_bytes contents = {data, fread(data, 1, (size_t)size, file)};
    (void)fclose(file);
    return contents;
}
