/* The benchmark of docs/conformance.md: the time and the allocations of a frame in which 10,000 entities move. With a
 * second argument, the type of that name is interpolated too, and each entity is drawn after each frame. */
#define _POSIX_C_SOURCE 200809L

#include "fake.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TIMED_FRAMES = 200, PASSES = 3, MAX_MESSAGES = 1024 };

static size_t moves;
static volatile double sink;

static void on_event(void *user, const ambit_event *event) {
    (void)user;
    if (event->kind != AMBIT_EVENT_MOVE) return;
    sink = ambit_at(event->entity).x;
    moves++;
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double run_pass(const ambit_bytes *messages, size_t count, const char *drawn, size_t *allocations) {
    fake host = {.now_ms = 1e9};
    ambit_config config = fake_config(&host);
    config.on_event = on_event;
    ambit_client *client = ambit_create(&config);
    double started_ns = 0;
    if (drawn) ambit_interpolate(client, drawn);
    ambit_poll(client);
    for (size_t i = 0; i < count; i++) {
        if (i == count - TIMED_FRAMES) {
            moves = host.allocations = 0;
            started_ns = now_ns();
        }
        host.sockets[0].message = messages[i];
        host.now_ms += 33;
        ambit_poll(client);
        ambit_frame(client);
        for (ambit_entity *e = ambit_next_drawn(client, NULL); e; e = ambit_next_drawn(client, e)) sink = ambit_drawn_at(e).x;
    }
    double took_ns = now_ns() - started_ns;
    *allocations += host.allocations;
    ambit_destroy(client);
    return took_ns;
}

int main(int count, char **words) {
    static ambit_bytes messages[MAX_MESSAGES];
    ambit_bytes file = read_file(count > 1 ? words[1] : "");
    size_t total = 0;
    for (size_t at = 0; at + 4 <= file.size && total < MAX_MESSAGES; at += 4 + messages[total++].size) {
        messages[total].data = file.data + at + 4;
        for (size_t i = 0; i < 4; i++) messages[total].size |= (size_t)(uint8_t)file.data[at + i] << 8 * i;
    }
    double best_ns = HUGE_VAL;
    size_t allocations = 0;
    for (int pass = 0; pass < PASSES; pass++) best_ns = fmin(best_ns, run_pass(messages, total, words[2], &allocations));
    printf("{\"ns_per_frame\":%.0f,\"allocs_per_frame\":%g,\"moves\":%zu}\n", best_ns / TIMED_FRAMES,
           (double)allocations / PASSES / TIMED_FRAMES, moves);
    free((void *)file.data);
    return 0;
}
