/* ambit connect, on the C SDK: it reads a command from each line of its input, and writes each event as a line. */
#define _POSIX_C_SOURCE 200809L

#include "lines.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FRAME_MS = 4,
    MAX_LINE = 32 << 20,
    MAX_UNANSWERED = 1024,  /* How far the reading of input may run ahead of the replies. */
    SYNC_TIMEOUT_MS = 30000 /* Bounds the wait for a view, by a dump or at the end of the input. */
};

typedef struct input {
    char *text;
    size_t start, size;
    bool ended;
    bool skipping; /* The rest of a line that is too long is being passed over. */
} input;

static void print_line(json_t *line) {
    if (!line) return;
    /* With all 17 digits, 17.2 would be 17.199999999999999, so fewer are used where they lose nothing. */
    char *brief = json_dumps(line, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_t *again = brief ? json_loads(brief, JSON_ALLOW_NUL, NULL) : NULL;
    if (json_equal(line, again))
        (void)fputs(brief, stdout);
    else
        json_dumpf(line, stdout, JSON_COMPACT);
    (void)putchar('\n');
    free(brief);
    json_decref(again);
    json_decref(line);
}

static void on_event(void *user, const ambit_event *event) {
    (void)user;
    /* A first login that fails is no event, but an error. */
    if (ambit_session_of(event->client)) print_line(event_json(event));
}

/* One turn of the loop that a game would have. It returns false once the client has ended. */
static bool run_frame(session *s, bool wakes_for_input) {
    bool alive = ambit_poll(s->client);
    struct pollfd waited = {STDIN_FILENO, POLLIN, 0};
    if (fflush(stdout) != 0) ambit_close(s->client);
    if (alive) poll(&waited, wakes_for_input, FRAME_MS);
    return alive;
}

static void read_more(session *s, input *in) {
    struct pollfd waited = {STDIN_FILENO, POLLIN, 0};
    if (in->ended || poll(&waited, 1, 0) <= 0) return;
    in->size -= in->start;
    memmove(in->text, in->text + in->start, in->size);
    in->start = 0;
    if (in->size == MAX_LINE) {
        if (!in->skipping) refuse(s, NULL, AMBIT_TOO_LARGE, "the line is longer than 32 MiB", -1);
        in->skipping = true;
        in->size = 0;
    }
    ssize_t size = read(STDIN_FILENO, in->text + in->size, MAX_LINE - in->size);
    in->ended = size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN);
    if (size > 0) in->size += (size_t)size;
    if (in->ended) in->text[in->size++] = '\n';
}

/* Waits for the replies to earlier lines, calls apart, and for the views that they opened. */
static void catch_up(session *s) {
    while (s->unanswered > 0 && run_frame(s, false)) {
    }
    double deadline_ms = ambit_now_ms(s->client) + SYNC_TIMEOUT_MS;
    while (s->view_opened && ambit_is_connected(s->client) && !ambit_is_synced(s->client) &&
           ambit_now_ms(s->client) < deadline_ms)
        run_frame(s, false);
    s->view_opened = false;
}

static void take_line(session *s, const char *text, size_t size) {
    json_error_t error;
    if (strspn(text, " \t\r") >= size) return;
    json_t *line = json_loadb(text, size, JSON_ALLOW_NUL, &error);
    const char *op = json_string_value(json_object_get(line, "op"));
    if (!line) {
        refuse(s, NULL, AMBIT_INVALID, error.text, -1);
    } else if (op && strcmp(op, "dump") == 0) {
        catch_up(s);
        json_t *reply = begin_reply(json_object_get(line, "req"), true);
        json_object_set_new(reply, "entities", replica_json(s->client));
        print_line(reply);
    } else {
        while ((s->unanswered >= MAX_UNANSWERED || s->calls >= MAX_UNANSWERED) && run_frame(s, false)) {
        }
        carry_out(s, line);
    }
    json_decref(line);
}

/* Returns false if the client ends before its input does. */
static bool run(session *s) {
    input in = {.text = malloc(MAX_LINE + 1)};
    bool alive = in.text;
    while (alive && !ambit_session_of(s->client)) alive = run_frame(s, false);
    while (alive && !in.ended) {
        read_more(s, &in);
        for (const char *end; (end = memchr(in.text + in.start, '\n', in.size - in.start)) != NULL; in.skipping = false) {
            const char *line = in.text + in.start;
            in.start = (size_t)(end + 1 - in.text);
            if (!in.skipping) take_line(s, line, (size_t)(end - line));
        }
        alive = run_frame(s, true);
    }
    free(in.text);
    while (alive && s->calls > 0) alive = run_frame(s, false);
    catch_up(s);
    return alive && ambit_poll(s->client);
}

static bool read_arguments(int count, char **words, ambit_config *config, bool *uses_udp) {
    for (int i = 1; i < count; i++) {
        char *flag = words[i];
        if (*flag != '-' && !config->url) {
            config->url = flag;
            continue;
        }
        char *equals = strchr(flag, '=');
        const char *value = equals ? equals + 1 : words[++i];
        if (equals) *equals = 0;
        if (!value) return false;
        if (strcmp(flag, "--token") == 0) {
            config->token = value;
        } else if (strcmp(flag, "--user") == 0) {
            config->user_name = value;
        } else if (strcmp(flag, "--transport") == 0) {
            *uses_udp = strcmp(value, "auto") == 0;
            if (!*uses_udp && strcmp(value, "websocket") != 0) return false;
        } else if (strcmp(flag, "--role") == 0) {
            config->role = AMBIT_SERVER;
            while (config->role && strcmp(value, ambit_role_name(config->role)) != 0) config->role--;
            if (!config->role) return false;
        } else {
            return false;
        }
    }
    return config->url;
}

int main(int count, char **words) {
    ambit_config config = {.on_event = on_event, .json_calls = true};
    bool uses_udp = true;
    if (!read_arguments(count, words, &config, &uses_udp)) {
        (void)fputs(
            "usage: ambit-connect-c URL [--token T] [--user U] [--role player|spectator|server] [--transport auto|websocket]\n",
            stderr);
        return 2;
    }
    if (!ambit_net_open(&config.platform, NULL)) {
        (void)fputs("ambit-connect-c: cannot start libwebsockets\n", stderr);
        return 1;
    }
    if (!uses_udp) config.platform.open_udp = NULL;
    session s = {.client = ambit_create(&config), .print = print_line};
    bool succeeded = s.client && run(&s);
    if (!succeeded) (void)fprintf(stderr, "ambit-connect-c: %s\n", s.client ? ambit_error(s.client) : "there is no memory");
    if (s.client) ambit_close(s.client);
    while (s.client && run_frame(&s, false)) {
    }
    ambit_destroy(s.client);
    ambit_net_close(&config.platform);
    return succeeded ? 0 : 1;
}
