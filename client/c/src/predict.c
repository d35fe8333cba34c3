/* Runs an owned entity ahead of the authority, as "Inputs" in docs/protocol.md says.
 *
 * States and inputs are kept as their encodings, and become structs only for the model's callbacks. So they may hold lists
 * and strings, two of them compare by their bytes, and a prediction uses no more than the authority gets. */
#include "draw.h"

enum {
    MAX_UNACKNOWLEDGED_MS = 2000, /* How far a prediction may run ahead of the authority. */
    MAX_CATCH_UP_MS = 250,        /* How much of a long frame is made up for with steps. */
    COMMAND_INPUT = 25,
    RECORD_APPLIED = 19000
};

/* One input, and the state that it was predicted to give. */
typedef struct step {
    uint64_t number;
    buf input, state;
} step;

typedef struct predictor {
    entity *entity;
    ambit_model model;
    buf base;  /* The state before the first of the steps. */
    buf steps; /* The first count are unacknowledged, oldest first, and the rest keep their buffers for reuse. */
    size_t count;
    buf input, sent, spare;
    bool started, unapplied;

    /* Which of the entity's reports was last noted, and where the entity was when that came. */
    uint64_t report;
    ambit_point reported_at;
    ambit_id reported_parent;

    int64_t tick;      /* The tick that the last input is for. */
    uint64_t number;   /* The last input. */
    uint64_t applied;  /* The last that the authority has reported. */
    uint64_t active;   /* The last that asked for or changed anything. */
    uint64_t disputed; /* What applied was at the last disagreement. */
    bool resting;      /* No input is being sent, since the authority's idle steps come to the same. */
    bool steady;       /* The last two inputs were the same. */

    /* What the entity is attached to, where that was in the world of base, and where it was at the last report. */
    ambit_id parent;
    ambit_point anchor, latest_anchor;
} predictor;

static step *step_at(const predictor *p, size_t i) {
    return &ITEMS(p->steps, step)[i];
}

static const buf *head(const predictor *p) {
    return p->count > 0 ? &step_at(p, p->count - 1)->state : &p->base;
}

static void swap(buf *a, buf *b) {
    buf was = *a;
    *a = *b;
    *b = was;
}

/* What does not decode is zeros. Once a client is closed or out of memory it gives NULL, and the model is called no more. */
static void *unpack(const predictor *p, const ambit_layout *layout, ambit_bytes encoded) {
    ambit_client *c = p->entity->client;
    void *decoded = amb_take(&c->scratch, 1, layout ? layout->size : sizeof(ambit_bytes));
    if (decoded) ambit_decode(c, NULL, layout, encoded, decoded);
    return c->closed || c->heap.failed ? NULL : decoded;
}

static void *state_of(const predictor *p, const buf *encoded) {
    return unpack(p, p->model.state_layout, amb_contents(encoded));
}

static void pack(buf *out, const ambit_layout *layout, const void *decoded) {
    out->size = 0;
    if (decoded) amb_encode(out, layout, decoded);
}

static ambit_point position_of(const predictor *p, const buf *encoded) {
    const void *state = state_of(p, encoded);
    return state ? p->model.position(p->model.user, state) : (ambit_point){0};
}

static void place(const predictor *p, buf *encoded, ambit_point at) {
    void *state = state_of(p, encoded);
    if (state) p->model.place(p->model.user, state, at);
    pack(encoded, p->model.state_layout, state);
}

static void advance(const predictor *p, const buf *from, const buf *input, buf *to) {
    const entity *e = p->entity;
    void *state = state_of(p, from);
    const void *decoded = unpack(p, p->model.input_layout, amb_contents(input));
    if (decoded) p->model.step(p->model.user, &e->shown, state, decoded, 1.0 / e->client->welcome->session.tick_rate);
    pack(to, p->model.state_layout, state);
    if (!e->loop) return;
    ambit_point at = position_of(p, to);
    ambit_point wrapped = amb_wrapped(e->loop, at);
    if (!amb_same_point(at, wrapped)) place(p, to, wrapped);
}

/* It moves the prediction to the side of the seam that the actual state is on. */
static bool agrees(const predictor *p, buf *predicted, const buf *actual) {
    ambit_point at = position_of(p, predicted);
    ambit_point beside = amb_nearest(p->entity->loop, at, position_of(p, actual));
    if (!amb_same_point(at, beside)) place(p, predicted, beside);
    if (amb_equal(amb_contents(predicted), amb_contents(actual))) return true;
    const void *a = state_of(p, predicted);
    const void *b = state_of(p, actual);
    return p->model.equal && b && p->model.equal(p->model.user, a, b);
}

bool amb_start_predicting(entity *e) {
    heap *h = &e->client->heap;
    predictor *p = amb_alloc(h, sizeof *p);
    if (!p) return false;
    p->entity = e;
    p->model = ITEMS(e->client->scene->kinds, kind)[e->drawable->kind].model;
    p->base.heap = p->steps.heap = p->input.heap = p->sent.heap = p->spare.heap = h;
    pack(&p->sent, p->model.input_layout, unpack(p, p->model.input_layout, amb_bytes(NULL, 0)));
    e->drawable->predictor = p;
    amb_note_report(e, true);
    return true;
}

void amb_stop_predicting(entity *e) {
    predictor *p = e->drawable->predictor;
    if (!p) return;
    for (size_t i = 0; i < LENGTH(p->steps, step); i++) {
        amb_buf_free(&step_at(p, i)->input);
        amb_buf_free(&step_at(p, i)->state);
    }
    buf *buffers[] = {&p->base, &p->steps, &p->input, &p->sent, &p->spare};
    for (size_t i = 0; i < COUNT(buffers); i++) amb_buf_free(buffers[i]);
    amb_free(&e->client->heap, p);
    e->drawable->predictor = NULL;
}

/* The position comes more often than the report, and the two fit together only when the report has just come. */
void amb_note_report(entity *e, bool placed) {
    predictor *p = e->drawable->predictor;
    placed |= e->shown.parent != p->reported_parent || !p->started;
    if (!placed && e->reports == p->report) return;
    p->report = e->reports;
    p->reported_at = placed ? e->shown.map_at : e->reported_at;
    p->reported_parent = e->shown.parent;
    p->unapplied = true;
    const ambit_entity *parent = ambit_find(e->client, e->shown.parent);
    if (parent) p->latest_anchor = parent->map_at;
}

/* A lost connection has either delivered them by now, or never will. */
void amb_forget_inputs(entity *e) {
    predictor *p = e->drawable->predictor;
    if (p->count == 0) return;
    p->count = 0;
    p->started = false;
    p->unapplied = true;
}

ambit_point amb_carry(const entity *e, ambit_point at) {
    const predictor *p = e->drawable->predictor;
    const entity *parent = (entity *)ambit_find(e->client, p->parent);
    return parent ? amb_minus(amb_add(at, amb_drawn_in_map(parent), 1), p->anchor) : at;
}

/* Works out the state from which the authority takes its next step. */
static void read_report(predictor *p, buf *actual) {
    const entity *e = p->entity;
    const field *f = amb_type_of(e)->model;
    ambit_bytes data = amb_view(e->values[f->shown.index].data);
    record state = amb_find_record(data, f->member->number);
    p->applied = amb_find_record(data, RECORD_APPLIED).bits;
    pack(actual, p->model.state_layout, unpack(p, p->model.state_layout, state.data));
    ambit_point off = amb_minus(amb_nearest(e->loop, position_of(p, actual), p->reported_at), p->reported_at);
    bool fits = fmax(fabs(off.x), fmax(fabs(off.y), fabs(off.z))) <= e->shown.type->precision;
    if (!state.number || !fits) place(p, actual, p->reported_at);
}

/* A number that has gone back forgets nothing: the authority has lost inputs, and takes the rest as they come. */
static void forget_applied(predictor *p) {
    size_t applied = 0;
    while (applied < p->count && step_at(p, applied)->number <= p->applied) applied++;
    if (applied == 0) return;
    swap(&p->base, &step_at(p, applied - 1)->state);
    p->count -= applied;
    for (size_t i = 0; i < p->count; i++) {
        step kept = *step_at(p, i + applied);
        *step_at(p, i + applied) = *step_at(p, i);
        *step_at(p, i) = kept;
    }
}

/* It steps again even if the authority's state is the predicted one, since the fields that steps read may have changed. */
static void roll_back(predictor *p) {
    entity *e = p->entity;
    drawable *d = e->drawable;
    buf *actual = &p->input;
    buf *before = &p->spare;
    read_report(p, actual);
    before->size = 0;
    amb_append(before, head(p)->data, head(p)->size);
    forget_applied(p);
    if (p->applied > p->number) p->number = p->applied;
    bool was_right = agrees(p, &p->base, actual);
    swap(&p->base, actual);
    for (size_t i = 0; i < p->count; i++)
        advance(p, i > 0 ? &step_at(p, i - 1)->state : &p->base, &step_at(p, i)->input, &step_at(p, i)->state);
    was_right &= agrees(p, before, head(p));

    ambit_id parent = ambit_find(e->client, e->shown.parent) ? e->shown.parent : 0;
    bool is_fresh = !p->started || d->jumped;
    p->started = true;
    p->unapplied = false;
    if (!is_fresh && !parent && !p->parent) {
        if (was_right) return;
        /* The idle steps that follow a push are reported one by one, and are all one correction. */
        e->client->scene->corrections += p->resting || p->applied != p->disputed;
    }
    p->resting = false;
    p->disputed = p->applied;
    p->parent = parent;
    p->anchor = p->latest_anchor;
    /* The picture is part of a tick behind the newest state, and stays so. */
    ambit_point newest = position_of(p, head(p));
    d->raw = is_fresh ? newest : amb_add(d->raw, amb_minus(newest, position_of(p, before)), 1);
    amb_absorb(e, amb_carry(e, d->raw));
}

static void transmit(const predictor *p) {
    const entity *e = p->entity;
    ambit_client *c = e->client;
    const step *last = step_at(p, p->count - 1);
    const void *input = p->model.aim ? unpack(p, p->model.input_layout, amb_contents(&last->input)) : NULL;
    ambit_ray ray;
    ambit_seen seen = ambit_aim(&e->shown, input && p->model.aim(p->model.user, &e->shown, input, &ray) ? &ray : NULL);
    seen.time_ms = c->scene->view.last_ms;
    request *r = c->closed ? NULL : amb_new_request(c, AMBIT_OP_SET, FOR_INPUT);
    if (!r) return;
    r->quiet = true;
    amb_put_number(&r->body, 2, true);
    amb_put_record(&r->body, 4, WIRE_64, e->shown.id);
    size_t begun = amb_begin(&r->body, COMMAND_INPUT);
    amb_put_text(&r->body, 1, amb_type_of(e)->model->shown.name);
    amb_put_number(&r->body, 2, last->number);
    amb_put_bytes(&r->body, 4, amb_contents(&last->input));
    amb_put_seen(c, &r->body, &seen, 5, 6);
    amb_end(&r->body, begun);
    if (amb_admit(c, r) == AMBIT_OK)
        amb_push(c, r);
    else
        amb_release_request(c, r);
}

static void read_input(predictor *p) {
    void *input = unpack(p, p->model.input_layout, amb_bytes(NULL, 0));
    if (input) p->model.read_input(p->model.user, &p->entity->shown, input);
    pack(&p->input, p->model.input_layout, input);
}

static bool is_idle(predictor *p) {
    const void *state = state_of(p, head(p));
    void *idle = unpack(p, p->model.input_layout, amb_bytes(NULL, 0));
    if (idle && p->model.idle) p->model.idle(p->model.user, state, idle);
    pack(&p->spare, p->model.input_layout, idle);
    return amb_equal(amb_contents(&p->spare), amb_contents(&p->sent));
}

/* Takes a step on the input that has been read, and sends it, unless the player is at rest and the authority knows. */
static void take_step(predictor *p) {
    p->tick++;
    if (p->count == LENGTH(p->steps, step)) {
        step *added = amb_grow(&p->steps, sizeof *added);
        if (!added) return;
        *added = (step){.input.heap = p->steps.heap, .state.heap = p->steps.heap};
    }
    step *next = step_at(p, p->count);
    advance(p, head(p), &p->input, &next->state);
    p->steady = amb_equal(amb_contents(&p->input), amb_contents(&p->sent));
    swap(&p->sent, &p->input);
    if (!p->steady || !amb_equal(amb_contents(head(p)), amb_contents(&next->state)) || !is_idle(p)) p->active = p->number + 1;
    p->resting = p->applied >= p->active;
    if (p->resting) return;
    next->number = ++p->number;
    next->input.size = 0;
    amb_append(&next->input, p->sent.data, p->sent.size);
    p->count++;
    transmit(p);
}

static int64_t ticks_in(const ambit_client *c, double ms) {
    return amb_floor(ms * c->welcome->session.tick_rate / 1000);
}

static void take_input(predictor *p) {
    const ambit_client *c = p->entity->client;
    int64_t now = ticks_in(c, c->scene->server.now_ms);
    bool connected = ambit_is_connected(c);
    if (!connected || p->tick == 0 || p->tick > now + 1) p->tick = now - 1;
    if (!connected) return;
    if (p->tick == now && p->steady) {
        /* Waiting for the next tick would delay the response, so a change takes that tick early. Input that changes all the
         * time is never steady, and does not end up a tick ahead for good. */
        read_input(p);
        if (!amb_equal(amb_contents(&p->input), amb_contents(&p->sent))) take_step(p);
    }
    int64_t earliest = now - 1 - ticks_in(c, MAX_CATCH_UP_MS);
    for (p->tick = p->tick > earliest ? p->tick : earliest; p->tick < now;) {
        if ((int64_t)p->count < ticks_in(c, MAX_UNACKNOWLEDGED_MS)) {
            read_input(p);
            take_step(p);
            continue;
        }
        /* It is too far ahead to take new input. It repeats the last, in case all were lost. */
        p->steady = false;
        p->tick++;
        transmit(p);
    }
}

void amb_run_predictor(entity *e) {
    drawable *d = e->drawable;
    predictor *p = d->predictor;
    const scene *s = e->client->scene;
    /* A report that only acknowledges inputs changes no field, and so comes with no event. */
    amb_note_report(e, false);
    if (p->unapplied) roll_back(p);
    take_input(p);
    /* The picture moves from where it was so as to reach the newest state when that one's tick ends. */
    double end_ms = amb_time_of(e->client->welcome, (uint64_t)p->tick + 1);
    ambit_point newest = position_of(p, head(p));
    ambit_point from = amb_nearest(e->loop, d->raw, newest);
    d->raw = newest;
    if (end_ms > s->server.now_ms)
        d->raw = amb_add(from, amb_minus(newest, from), (s->server.now_ms - s->server.last_ms) / (end_ms - s->server.last_ms));
}

bool ambit_predicted_state(const ambit_entity *shown, void *state) {
    const entity *e = (const entity *)shown;
    const predictor *p = e->drawable ? e->drawable->predictor : NULL;
    return p && p->started && ambit_decode(e->client, NULL, p->model.state_layout, amb_contents(head(p)), state);
}
