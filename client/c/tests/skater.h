/* The model of docs/conformance.md. Its user is the float that holds the push. */
#ifndef SKATER_H
#define SKATER_H

#include "pond/ambit.gen.h"

#include <math.h>

static void read_stick(void *user, const ambit_entity *e, void *input) {
    (void)e;
    ((pond_stick *)input)->push = *(const float *)user;
}

static void skate(void *user, const ambit_entity *e, void *state, const void *input, double dt) {
    pond_body *body = state;
    double push = ((const pond_stick *)input)->push;
    (void)user;
    body->x += push * pond_skater_pace(pond_as_skater(e)) * dt;
    body->effort = (float)(body->effort + push * push * dt);
}

static ambit_point position_of(void *user, const void *state) {
    const pond_body *body = state;
    (void)user;
    return (ambit_point){body->x, body->y, body->z};
}

static void place_at(void *user, void *state, ambit_point at) {
    pond_body *body = state;
    (void)user;
    *body = (pond_body){at.x, at.y, at.z, body->effort};
}

static bool is_near(void *user, const void *predicted, const void *actual) {
    const pond_body *a = predicted;
    const pond_body *b = actual;
    (void)user;
    return fabs(a->x - b->x) < 0.001 && fabs(a->y - b->y) < 0.001 && fabs(a->z - b->z) < 0.001 && a->effort == b->effort;
}

static ambit_model skater_model(float *push) {
    ambit_model model = pond_skater_model();
    model.user = push;
    model.read_input = read_stick;
    model.step = skate;
    model.position = position_of;
    model.place = place_at;
    model.equal = is_near;
    return model;
}

#endif
