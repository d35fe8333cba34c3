/* A fuzzer's input is a list of steps, each a kind, a length in two bytes, and data. tests/prepare makes seeds of that form. */
#ifndef STEPS_H
#define STEPS_H

#include "fake.h"

#include <stdlib.h>
#include <string.h>

enum { STEP_RECEIVE, STEP_RECEIVE_OLDER, STEP_DATAGRAM, STEP_LOSE, STEP_WAIT, STEP_ACT, STEP_WELCOME, STEP_KINDS };

typedef struct step {
    int kind;
    char *data; /* A copy of just its size, so that the sanitizer sees any read past the end. */
    size_t size;
    uint8_t first;
} step;

/* Frees the last step's data, which starts as NULL. */
static bool next_step(const uint8_t **input, size_t *left, step *s) {
    free(s->data);
    if (*left < 3) return false;
    size_t size = (size_t)(*input)[1] | (size_t)(*input)[2] << 8;
    if (size > *left - 3) size = *left - 3;
    *s = (step){**input % STEP_KINDS, malloc(size > 0 ? size : 1), size, size > 0 ? (*input)[3] : 0};
    if (!s->data) abort();
    memcpy(s->data, *input + 3, size);
    *input += 3 + size;
    *left -= 3 + size;
    return true;
}

#endif
