/* The default platform: WebSockets by libwebsockets, AES and HMAC by OpenSSL, and UDP and the clock by the system. */
#ifndef _WIN32
#define _DEFAULT_SOURCE
#endif

#include "ambit.h"

#include <libwebsockets.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <ws2tcpip.h>
typedef SOCKET udp_socket;
#else
#include <fcntl.h>
#include <netdb.h>
#include <time.h>
#include <unistd.h>
typedef int udp_socket;
#define INVALID_SOCKET (-1)
#define closesocket close
#endif

enum {
    /* A gateway sends a message of more than 8 KiB in pieces, so this is ample. */
    MAX_MESSAGE = 1 << 20,
    /* The socket is not read while this much waits, which makes the gateway skip ahead. */
    MAX_WAITING = 4 << 20,
    MAX_UNSENT = 128 << 20,
    READ_BYTES = 64 << 10,
    UDP_BUFFER_BYTES = 1 << 20,
    CLOSE_GRACE_MS = 1000,
    DIAL_TIMEOUT_S = 20, /* The client gives up sooner. */
    MAX_URL = 2048
};

typedef struct message {
    struct message *next;
    size_t size, capacity;
    unsigned char data[]; /* The first LWS_PRE bytes are the library's. */
} message;

typedef struct queue {
    message *first, *last;
    size_t bytes;
} queue;

typedef struct net {
    struct lws_context *context;
    EVP_CIPHER_CTX *cipher;
    message *spare; /* Kept for reuse, so that steady traffic allocates nothing here. */
    size_t spares, closing;
    unsigned long events;
} net;

typedef struct peer {
    net *net;
    struct lws *wsi; /* NULL once the library has let go of it. */
    ambit_socket_state state;
    bool abandoned; /* The client has closed it, and it frees itself. */
    bool paused;
    char cause[128];
    queue in, out;
    message *partial, *lent;
    udp_socket udp;
    struct sockaddr_storage address, udp_address;
    socklen_t address_size, udp_address_size;
} peer;

static double now_ms(void *user) {
    (void)user;
#ifdef _WIN32
    LARGE_INTEGER count;
    LARGE_INTEGER frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart * 1000 / (double)frequency.QuadPart;
#else
    struct timespec now;
#ifdef CLOCK_BOOTTIME
    clock_gettime(CLOCK_BOOTTIME, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (double)now.tv_sec * 1000 + (double)now.tv_nsec / 1e6;
#endif
}

static void recycle(net *n, message *m) {
    if (!m || n->spares == 64 || m->capacity > READ_BYTES) {
        free(m);
        return;
    }
    m->next = n->spare;
    n->spare = m;
    n->spares++;
}

/* Adds bytes to a message, or to a new one if there is none. */
static bool extend(net *n, message **m, const void *data, size_t size) {
    if (!*m && n->spare) {
        *m = n->spare;
        n->spare = n->spare->next;
        n->spares--;
        (*m)->size = 0;
    }
    size_t had = *m ? (*m)->size : 0;
    if (!*m || (*m)->capacity < had + size) {
        size_t capacity = had + size + had / 2 + 2048;
        message *larger = realloc(*m, sizeof *larger + LWS_PRE + capacity);
        if (!larger) return false;
        *m = larger;
        larger->capacity = capacity;
    }
    if (size > 0) memcpy((*m)->data + LWS_PRE + had, data, size);
    (*m)->size = had + size;
    return true;
}

static void push(queue *q, message *m) {
    m->next = NULL;
    *(q->first ? &q->last->next : &q->first) = m;
    q->last = m;
    q->bytes += sizeof *m + m->capacity;
}

static message *pop(queue *q) {
    message *m = q->first;
    if (!m) return NULL;
    q->first = m->next;
    q->bytes -= sizeof *m + m->capacity;
    return m;
}

static void free_peer(peer *p) {
    while (p->in.first) free(pop(&p->in));
    while (p->out.first) free(pop(&p->out));
    free(p->partial);
    free(p->lent);
    free(p);
}

/* Returns what makes the library close the socket. */
static int end(peer *p, ambit_socket_state state, const char *cause) {
    if (p->state < AMBIT_SOCKET_CLOSED) {
        p->state = state;
        (void)snprintf(p->cause, sizeof p->cause, "%s", cause);
    }
    return -1;
}

static int take_fragment(peer *p, const void *data, size_t size) {
    if (p->abandoned) return 0;
    if (!lws_frame_is_binary(p->wsi)) return end(p, AMBIT_SOCKET_CLOSED, "the gateway sent text");
    if (size + (p->partial ? p->partial->size : 0) > MAX_MESSAGE) return end(p, AMBIT_SOCKET_CLOSED, "a message is too long");
    if (!extend(p->net, &p->partial, data, size)) return end(p, AMBIT_SOCKET_CLOSED, "there is no memory");
    if (!lws_is_final_fragment(p->wsi) || lws_remaining_packet_payload(p->wsi) > 0) return 0;
    push(&p->in, p->partial);
    p->partial = NULL;
    if (p->in.bytes > MAX_WAITING && !p->paused) {
        p->paused = true;
        lws_rx_flow_control(p->wsi, 0);
    }
    return 0;
}

static int write_next(peer *p) {
    message *m = pop(&p->out);
    if (!m && p->abandoned) {
        lws_close_reason(p->wsi, LWS_CLOSE_STATUS_NORMAL, NULL, 0);
        return -1;
    }
    if (!m) return 0;
    int written = lws_write(p->wsi, m->data + LWS_PRE, m->size, LWS_WRITE_BINARY);
    recycle(p->net, m);
    if (p->out.first || p->abandoned) lws_callback_on_writable(p->wsi);
    return written < 0 ? end(p, AMBIT_SOCKET_BROKEN, "cannot write to the socket") : 0;
}

static void let_go(peer *p) {
    lws_set_opaque_user_data(p->wsi, NULL);
    p->wsi = NULL;
    end(p, AMBIT_SOCKET_BROKEN, "the connection was closed");
    if (!p->abandoned) return;
    p->net->closing--;
    free_peer(p);
}

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *data, size_t size) {
    peer *p = wsi ? lws_get_opaque_user_data(wsi) : NULL;
    (void)user;
    if (!p) return 0;
    p->wsi = wsi;
    switch (reason) {
    case LWS_CALLBACK_CLIENT_ESTABLISHED:
        p->state = AMBIT_SOCKET_IDLE;
        p->address_size = sizeof p->address;
        if (getpeername(lws_get_socket_fd(wsi), (struct sockaddr *)&p->address, &p->address_size) != 0) p->address_size = 0;
        return p->abandoned ? -1 : 0;
    case LWS_CALLBACK_CLIENT_RECEIVE: p->net->events++; return take_fragment(p, data, size);
    case LWS_CALLBACK_CLIENT_WRITEABLE: p->net->events++; return write_next(p);
    case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE: end(p, AMBIT_SOCKET_CLOSED, "the gateway closed the connection"); return 0;
    case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
        end(p, AMBIT_SOCKET_BROKEN, data ? data : "cannot connect");
        let_go(p);
        return 0;
    case LWS_CALLBACK_CLIENT_CLOSED:
    case LWS_CALLBACK_WSI_DESTROY: let_go(p); return 0;
    default: return 0;
    }
}

static const struct lws_protocols protocols[] = {{.name = "ambit", .callback = on_event, .rx_buffer_size = READ_BYTES}, {0}};

/* Lets the library do all that it can without waiting. */
static void service(net *n) {
    for (int rounds = 0; rounds < 256; rounds++) {
        unsigned long before = n->events;
        if (lws_service(n->context, -1) < 0 || n->events == before) return;
    }
}

static void *open_socket(void *user, const char *url) {
    char parts[MAX_URL];
    char path[MAX_URL + 1];
    char host[MAX_URL];
    const char *scheme;
    const char *rest;
    struct lws_client_connect_info info = {.context = ((net *)user)->context, .local_protocol_name = protocols[0].name};
    if (strlen(url) >= sizeof parts) return NULL;
    memcpy(parts, url, strlen(url) + 1);
    if (lws_parse_uri(parts, &scheme, &info.address, &info.port, &rest) != 0) return NULL;
    bool secure = strcmp(scheme, "wss") == 0;
    peer *p = secure || strcmp(scheme, "ws") == 0 ? calloc(1, sizeof *p) : NULL;
    if (!p) return NULL;
    const char *authority = url + strlen(scheme) + strlen("://");
    (void)snprintf(host, sizeof host, "%.*s", (int)strcspn(authority, "/?"), authority);
    (void)snprintf(path, sizeof path, "/%s", rest + (*rest == '/'));
    p->net = user;
    p->udp = INVALID_SOCKET;
    info.host = host;
    info.path = path;
    info.ssl_connection = (secure ? LCCSCF_USE_SSL : 0) | LCCSCF_HTTP_NO_FOLLOW_REDIRECT;
    info.alpn = "http/1.1";
    info.opaque_user_data = p;
    struct lws *wsi = lws_client_connect_via_info(&info);
    /* A dial may fail, and the library let go of it, before that returns. */
    p->wsi = p->state < AMBIT_SOCKET_CLOSED ? wsi : NULL;
    if (!p->wsi) end(p, AMBIT_SOCKET_BROKEN, "cannot connect");
    return p;
}

static ambit_socket_state receive(void *socket, ambit_bytes *out) {
    peer *p = socket;
    recycle(p->net, p->lent);
    if (!p->in.first) {
        if (p->paused && p->wsi) lws_rx_flow_control(p->wsi, 1);
        p->paused = false;
        service(p->net);
    }
    p->lent = pop(&p->in);
    *out = p->lent ? (ambit_bytes){(char *)p->lent->data + LWS_PRE, p->lent->size} : ambit_str(p->cause);
    return p->lent ? AMBIT_SOCKET_MESSAGE : p->state;
}

static void send_message(void *socket, const void *data, size_t size) {
    peer *p = socket;
    message *m = NULL;
    if (!p->wsi || p->state != AMBIT_SOCKET_IDLE) return;
    if (p->out.bytes > MAX_UNSENT || !extend(p->net, &m, data, size)) {
        free(m);
        end(p, AMBIT_SOCKET_CLOSED, "there is no room for what must be sent");
        return;
    }
    push(&p->out, m);
    lws_callback_on_writable(p->wsi);
    service(p->net);
}

static size_t unsent(void *socket) {
    return ((peer *)socket)->out.bytes;
}

static void close_socket(void *socket) {
    peer *p = socket;
    net *n = p->net;
    if (p->udp != INVALID_SOCKET) closesocket(p->udp);
    if (!p->wsi) {
        free_peer(p);
        return;
    }
    p->abandoned = true;
    n->closing++;
    lws_set_timeout(p->wsi, PENDING_TIMEOUT_USER_OK, p->state == AMBIT_SOCKET_IDLE ? 1 : LWS_TO_KILL_ASYNC);
    if (p->state == AMBIT_SOCKET_IDLE) lws_callback_on_writable(p->wsi);
    service(n);
}

/* Of a name's addresses, one of the WebSocket's own family is likeliest to work. */
static bool resolve(peer *p, const char *host) {
    struct addrinfo hints = {.ai_socktype = SOCK_DGRAM};
    struct addrinfo *found;
    if (getaddrinfo(host, NULL, &hints, &found) != 0 || !found) return false;
    const struct addrinfo *best = found;
    for (const struct addrinfo *other = found; other; other = other->ai_next)
        if (other->ai_family == p->address.ss_family && best->ai_family != other->ai_family) best = other;
    memcpy(&p->udp_address, best->ai_addr, best->ai_addrlen);
    p->udp_address_size = (socklen_t)best->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

/* The socket is not connected, so that its source address follows the machine's. */
static bool open_udp(void *user, const char *host, uint16_t port) {
    peer *p = user;
    p->udp_address = p->address;
    p->udp_address_size = p->address_size;
    if (*host ? !resolve(p, host) : p->address_size == 0) return false;
    if (p->udp_address.ss_family == AF_INET6)
        ((struct sockaddr_in6 *)&p->udp_address)->sin6_port = htons(port);
    else
        ((struct sockaddr_in *)&p->udp_address)->sin_port = htons(port);
    p->udp = socket(p->udp_address.ss_family, SOCK_DGRAM, 0);
    if (p->udp == INVALID_SOCKET) return false;
    /* A frame's datagrams come all at once, and wait until the game polls. */
    int bytes = UDP_BUFFER_BYTES;
    setsockopt(p->udp, SOL_SOCKET, SO_RCVBUF, (const char *)&bytes, sizeof bytes);
#ifdef _WIN32
    u_long on = 1;
    return ioctlsocket(p->udp, (long)FIONBIO, &on) == 0;
#else
    return fcntl(p->udp, F_SETFL, O_NONBLOCK) == 0 && fcntl(p->udp, F_SETFD, FD_CLOEXEC) == 0;
#endif
}

/* To the link, a failure to send is one more loss. */
static void send_udp(void *socket, const void *data, size_t size) {
    peer *p = socket;
    (void)sendto(p->udp, data, (uint16_t)size, 0, (struct sockaddr *)&p->udp_address, p->udp_address_size);
}

/* The sender is ignored, since a datagram's tag proves more than its address. */
static size_t receive_udp(void *socket, void *data, size_t capacity) {
    long size = (long)recv(((peer *)socket)->udp, data, (uint16_t)capacity, 0);
    /* An empty datagram must not hide those behind it, and one byte is too short to be taken. */
    return size < 0 ? 0 : size == 0 ? 1 : (size_t)size;
}

static bool aes128_ctr(void *user, const uint8_t key[16], const uint8_t counter[16], uint8_t *data, size_t size) {
    EVP_CIPHER_CTX *cipher = ((net *)user)->cipher;
    int written;
    return EVP_EncryptInit_ex(cipher, NULL, NULL, key, counter) && EVP_EncryptUpdate(cipher, data, &written, data, (int)size);
}

static bool hmac_sha256(void *user, const uint8_t key[32], const uint8_t *data, size_t size, uint8_t mac[32]) {
    (void)user;
    return HMAC(EVP_sha256(), key, 32, data, size, mac, NULL) != NULL;
}

bool ambit_net_open(ambit_platform *platform, const char *ca_file) {
    net *n = calloc(1, sizeof *n);
    *platform = (ambit_platform){n,        now_ms,   open_socket, receive,    send_message, unsent, close_socket,
                                 open_udp, send_udp, receive_udp, aes128_ctr, hmac_sha256};
    if (!n) return false;
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT | (ca_file ? LWS_SERVER_OPTION_DISABLE_OS_CA_CERTS : 0),
        .client_ssl_ca_filepath = ca_file,
        /* The library would send even a dial to this machine by way of $http_proxy, which datagrams cannot take. */
        .http_proxy_address = "",
        .timeout_secs = DIAL_TIMEOUT_S,
        .gid = -1,
        .uid = -1,
    };
    /* Each failure reaches the game as an event, and the library would write to standard error too. */
    lws_set_log_level(0, NULL);
    n->context = lws_create_context(&info);
    n->cipher = EVP_CIPHER_CTX_new();
    if (n->context && n->cipher && EVP_EncryptInit_ex(n->cipher, EVP_aes_128_ctr(), NULL, NULL, NULL)) return true;
    ambit_net_close(platform);
    return false;
}

void ambit_net_close(ambit_platform *platform) {
    net *n = platform->user;
    if (!n) return;
    /* Each socket that is closing has a time-out, which ends the library's wait. */
    double deadline_ms = now_ms(n) + CLOSE_GRACE_MS;
    while (n->closing > 0 && now_ms(n) < deadline_ms && lws_service(n->context, 0) >= 0) {
    }
    if (n->context) lws_context_destroy(n->context);
    EVP_CIPHER_CTX_free(n->cipher);
    while (n->spare) {
        message *m = n->spare;
        n->spare = m->next;
        free(m);
    }
    free(n);
    *platform = (ambit_platform){0};
}
