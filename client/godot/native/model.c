/* Runs a model.gd as a model of the C SDK. States and inputs pass between the two in protobuf's encoding. */
#include "core.h"

typedef struct model {
    struct model *next;
    variant script;
    /* Holds what the last callback gave, which the SDK copies at once. */
    arena result;
} model;

static variant of_encoded(const void *value) {
    return of_bytes(*(const ambit_bytes *)value);
}

static void give(model *m, void *out, variant encoded) {
    arena_free(&m->result);
    *(ambit_bytes *)out = take_bytes(&m->result, encoded);
}

static void read_input(void *user, const ambit_entity *entity, void *input) {
    model *m = user;
    give(m, input, CALL(&m->script, "_encoded_input", of_pointer(entity)));
}

static void step(void *user, const ambit_entity *entity, void *state, const void *input, double dt) {
    model *m = user;
    give(m, state, CALL(&m->script, "_encoded_step", of_pointer(entity), of_encoded(state), of_encoded(input), of_float(dt)));
}

static ambit_point position(void *user, const void *state) {
    variant axes = CALL(&((model *)user)->script, "_encoded_position", of_encoded(state));
    ambit_point at = {take_float(item(&axes, 0)), take_float(item(&axes, 1)), take_float(item(&axes, 2))};
    drop(&axes);
    return at;
}

static void place(void *user, void *state, ambit_point at) {
    model *m = user;
    give(m, state, CALL(&m->script, "_encoded_place", of_encoded(state), of_float(at.x), of_float(at.y), of_float(at.z)));
}

static bool equal(void *user, const void *predicted, const void *actual) {
    return take_bool(CALL(&((model *)user)->script, "_encoded_equal", of_encoded(predicted), of_encoded(actual)));
}

static void idle(void *user, const void *state, void *input) {
    model *m = user;
    give(m, input, CALL(&m->script, "_encoded_idle", of_encoded(state)));
}

static bool aim(void *user, const ambit_entity *entity, const void *input, ambit_ray *ray) {
    variant line = CALL(&((model *)user)->script, "_encoded_aim", of_pointer(entity), of_encoded(input));
    bool shoots = size_of(&line) == 2;
    *ray = (ambit_ray){take_point(item(&line, 0)), take_point(item(&line, 1))};
    drop(&line);
    return shoots;
}

/* Takes a type's name and its AmbitModel, or null to interpolate it. It returns an error's text, or null. */
variant add_model(request *r) {
    const char *type = to_text(&r->scratch, r->arguments[0]);
    ambit_code code = AMBIT_OK;
    if (type_of(r->arguments[1]) == GDEXTENSION_VARIANT_TYPE_NIL) {
        code = ambit_interpolate(r->client, type);
    } else {
        model *m = arena_take(&r->core->memory, 1, sizeof *m);
        *m = (model){.next = r->core->models, .script = copy(r->arguments[1])};
        r->core->models = m;
        ambit_model callbacks = {.type = type, .user = m, .read_input = read_input, .step = step, .position = position};
        callbacks.place = place;
        callbacks.equal = equal;
        callbacks.idle = idle;
        callbacks.aim = aim;
        code = ambit_predict(r->client, &callbacks);
    }
    return code == AMBIT_OK ? NIL : of_text(ambit_error(r->client));
}

void drop_models(core *self) {
    for (model *m = self->models; m; m = m->next) {
        drop(&m->script);
        arena_free(&m->result);
    }
}
