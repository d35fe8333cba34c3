/* The player of docs/conformance.md. There is one at a time. */
#ifndef PLAY_H
#define PLAY_H

#include "fake.h"
#include "lines.h"

typedef struct player {
    fake host;
    session session;
    size_t fail_at; /* For the host of the next client. */
    json_t *tokens, *said;
    size_t fetches;
    ambit_point origin; /* It is added up from the events, so that the cases check the shifts too. */
    float push;
} player;

extern player the_player;

/* Does what a line says, and gives the answer. */
json_t *play(json_t *line);
void stop_playing(void);

#endif
