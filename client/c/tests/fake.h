/* A host for a client under test: sockets that the test feeds, a clock that it steps, and an allocator that counts. */
#ifndef FAKE_H
#define FAKE_H

#include "ambit.h"

enum { MAX_SOCKETS = 64 };

typedef struct fake_socket {
    struct fake *host;
    int number;
    ambit_bytes message, datagram; /* What the next read gives, unless its data is NULL. */
    ambit_socket_state state;
    bool closed;
} fake_socket;

typedef struct fake {
    double now_ms;
    fake_socket sockets[MAX_SOCKETS];
    int dials;
    /* Any of these may be NULL. */
    void (*dialled)(const char *url);
    void (*sent)(int socket, ambit_bytes message);
    void (*closed)(int socket);
    size_t allocations, live;
    size_t fail_at; /* Which allocation fails, from 1. */
} fake;

/* It has no datagrams, and its user is the host. */
ambit_config fake_config(fake *host);
/* Adds datagrams that are not encrypted, and whose tags are zeros. */
void fake_datagrams(ambit_platform *platform);
fake_socket *fake_newest(fake *host);

/* Each gives memory that the caller frees. */
ambit_bytes from_hex(const char *digits);
char *to_hex(ambit_bytes bytes);
ambit_bytes read_file(const char *path);

#endif
