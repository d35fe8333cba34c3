/* The drawn clock, and what comes and goes by it. docs/drawing.md says why a game draws these, and not the replica. */
#include "draw.h"

enum {
    PING_EVERY_MS = 1000,
    SNAP_BEYOND_MS = 500,   /* An error that would take too long to slew away. */
    HIDDEN_AFTER_MS = 1000, /* A game that draws no frame for this long gets its news as that arrives. */
    MAX_ATTACHED = 64       /* Stops a cycle, which attachments that were read at different moments could make. */
};

/* A distance that is only rounding. */
#define NEGLIGIBLE 1e-6

/* A player is drawn in the present and other entities in the past, so a sword would trail behind the hand that holds it.
 * What hangs from one of the player's own entities is therefore drawn from its parent and its offset. */
typedef struct cargo {
    ambit_id parent; /* 0 while it is not carried. */
    ambit_point offset;
    slack slack;
    bool jumped;
} cargo;

static size_t length(const buf *entities) {
    return LENGTH(*entities, entity *);
}

static entity *item(const buf *entities, size_t i) {
    return ITEMS(*entities, entity *)[i];
}

/* Lists an entity, and gives it a new part. */
static void *enlist(buf *entities, entity *e, size_t size) {
    void *part = amb_alloc(entities->heap, size);
    entity **added = part ? amb_grow(entities, sizeof(entity *)) : NULL;
    if (!added) {
        amb_free(entities->heap, part);
        return NULL;
    }
    *added = e;
    e->holders++;
    return part;
}

static void unlist(buf *entities, size_t i) {
    ITEMS(*entities, entity *)[i] = item(entities, length(entities) - 1);
    entities->size -= sizeof(entity *);
}

/* ---- The clock ---- */

static double arriving_ms(const scene *s) {
    return s->local_ms + s->lead_ms;
}

static void shift_span(span *t, double by_ms) {
    t->last_ms += by_ms;
    t->now_ms += by_ms;
}

static void advance_span(span *t, double length_ms, double target_ms) {
    t->last_ms = t->now_ms;
    t->now_ms += length_ms;
    double off_ms = target_ms - t->now_ms;
    if (fabs(off_ms) > SNAP_BEYOND_MS)
        shift_span(t, off_ms);
    else
        t->now_ms += amb_clamp(off_ms, -length_ms * SLEW, length_ms * SLEW);
}

/* Takes the time of the newest state that arrived during the last frame. */
static void measure(scene *s, double taken_ms) {
    /* After a pause there is no telling when the state arrived. */
    if (s->length_ms > SNAP_BEYOND_MS) return;
    if (!s->measured) {
        /* Nothing has moved yet, so nobody sees the view jump. */
        shift_span(&s->view, taken_ms - arriving_ms(s));
        s->lead_ms = taken_ms - s->local_ms;
        s->measured = true;
        return;
    }
    /* One stale state must not drag the view far. */
    double off_ms = fmax(taken_ms - arriving_ms(s), -SNAP_BEYOND_MS);
    s->lead_ms += off_ms / 16;
    s->jitter_ms += (fmin(fabs(off_ms), SNAP_BEYOND_MS) - s->jitter_ms) / 16;
}

static void advance_clock(ambit_client *c) {
    scene *s = c->scene;
    double server_ms = c->now_ms + c->offset_ms;
    if (!s->started) s->local_ms = c->now_ms;
    s->started = true;
    s->length_ms = fmax(0, c->now_ms - s->local_ms);
    s->local_ms += s->length_ms;
    advance_span(&s->server, s->length_ms, server_ms);
    /* Until something moves, the delay of a ping's reply stands in for that of states. */
    if (!s->measured) s->lead_ms = server_ms - s->local_ms - s->ping_delay_ms - s->tick_ms;
    advance_span(&s->view, s->length_ms, arriving_ms(s) - 2 * s->jitter_ms - fmax(c->config.cushion_ms, s->tick_ms));
    if (s->newest_move_ms > 0) measure(s, s->newest_move_ms);
    s->newest_move_ms = 0;
    if (!ambit_is_connected(c) || c->now_ms < s->ping_at_ms) return;
    s->ping_at_ms = c->now_ms + PING_EVERY_MS;
    amb_send_own(c, &(ambit_command){.op = AMBIT_OP_PING}, FOR_CLOCK, 0);
}

void amb_scene_pinged(ambit_client *c, double gateway_ms) {
    c->scene->ping_delay_ms = c->now_ms + c->offset_ms - gateway_ms;
}

static bool follows(const drawable *d) {
    return d->mode == INTERPOLATED || d->mode == EXTRAPOLATED;
}

/* What is drawn in the present has reached all that has arrived. A time that lies far ahead of the arriving states is by
 * another gateway's clock, and is not waited for. */
static bool has_reached(const scene *s, const drawable *d, double when_ms) {
    return !follows(d) || s->view.now_ms - d->lag_ms >= when_ms || when_ms > arriving_ms(s) + 2 * SNAP_BEYOND_MS;
}

/* ---- Positions ---- */

static void fade(const scene *s, slack *k) {
    double left_ms = k->for_ms - s->length_ms < 1 ? 0 : k->for_ms - s->length_ms;
    k->by = amb_add((ambit_point){0}, k->by, left_ms > 0 ? left_ms / k->for_ms : 0);
    k->for_ms = left_ms;
}

void amb_absorb(entity *e, ambit_point hindsight) {
    drawable *d = e->drawable;
    ambit_point error = amb_minus(d->shown, amb_nearest(e->loop, amb_add(hindsight, d->slack.by, 1), d->shown));
    if (fabs(error.x) <= NEGLIGIBLE && fabs(error.y) <= NEGLIGIBLE && fabs(error.z) <= NEGLIGIBLE) return;
    d->slack = (slack){amb_add(d->slack.by, error, 1), e->client->config.smoothing_ms};
}

static void finalise(const scene *s, drawable *d) {
    if (d->jumped) d->slack = (slack){0};
    if (d->slack.for_ms > 0) fade(s, &d->slack);
    d->shown = amb_add(d->raw, d->slack.by, 1);
    d->jumped = false;
}

static ambit_point drawn_in_map(const entity *e, int depth) {
    const drawable *d = e->drawable;
    const cargo *load = e->cargo;
    ambit_point at = d && d->mode != LATEST && !d->jumped ? d->shown : e->shown.map_at;
    if (!load) return at;
    const ambit_entity *parent = depth < MAX_ATTACHED ? ambit_find(e->client, load->parent) : NULL;
    if (parent) {
        double angle = ambit_heading(parent) * RADIANS_A_DEGREE;
        ambit_point by = load->offset;
        ambit_point turned = {by.x * cos(angle) - by.y * sin(angle), by.x * sin(angle) + by.y * cos(angle), by.z};
        at = amb_add(drawn_in_map((const entity *)parent, depth + 1), turned, 1);
    }
    return amb_add(at, load->slack.by, 1);
}

ambit_point amb_drawn_in_map(const entity *e) {
    return drawn_in_map(e, 0);
}

ambit_point ambit_drawn_at(const ambit_entity *e) {
    return amb_shown((const entity *)e, drawn_in_map((const entity *)e, 0));
}

/* The gateway keeps an offset current only below the client's own entities. */
static bool is_carried(const entity *e) {
    if (e->carrier != e->shown.parent || (e->drawable && e->drawable->mode == PREDICTED)) return false;
    const ambit_entity *above = ambit_find(e->client, e->carrier);
    for (int depth = 0; above && !above->owned && depth < MAX_ATTACHED; depth++) above = ambit_find(e->client, above->parent);
    return above && above->owned;
}

static void reattach(entity *e) {
    cargo *load = e->cargo;
    ambit_id parent = is_carried(e) ? e->carrier : 0;
    fade(e->client->scene, &load->slack);
    if (parent != load->parent || !amb_same_point(e->offset, load->offset)) {
        ambit_point before = amb_drawn_in_map(e);
        load->parent = parent;
        load->offset = e->offset;
        ambit_point after = amb_drawn_in_map(e);
        ambit_point jump = amb_minus(amb_nearest(e->loop, before, after), after);
        load->slack = (slack){amb_add(load->slack.by, jump, 1), e->client->config.smoothing_ms};
    }
    if (load->jumped || (e->drawable && !e->drawable->is_drawn)) load->slack = (slack){0};
    load->jumped = false;
}

static void release_cargo(scene *s, size_t i) {
    entity *e = item(&s->cargo, i);
    unlist(&s->cargo, i);
    amb_free(s->cargo.heap, e->cargo);
    e->cargo = NULL;
    amb_release_entity(e);
}

/* ---- News from the replica ---- */

static void choose_mode(entity *e) {
    drawable *d = e->drawable;
    const type *t = amb_type_of(e);
    const kind *k = &ITEMS(e->client->scene->kinds, kind)[d->kind];
    mode wanted = !e->shown.owned && e->shown.level == AMBIT_BACKGROUND ? EXTRAPOLATED : INTERPOLATED;
    if (e->shown.owned && t->shown.client_moves && !e->shown.parent)
        wanted = LATEST;
    else if (e->shown.owned && k->model.step && t->model && (d->predictor || amb_start_predicting(e)))
        wanted = PREDICTED;
    if (wanted != PREDICTED) amb_stop_predicting(e);
    if (!follows(d)) amb_restart_following(e);
    d->jumped |= d->mode == LATEST;
    d->revised = true;
    d->mode = wanted;
}

static double as_of_ms(const ambit_client *c) {
    return c->decoder ? amb_time_of(c->welcome, c->decoder->tick) : 0;
}

static void admit(entity *e, double arrives_ms) {
    scene *s = e->client->scene;
    size_t k = 0;
    while (k < LENGTH(s->kinds, kind) && !ambit_type_is(e->shown.type, amb_text(ITEMS(s->kinds, kind)[k].type))) k++;
    if (k == LENGTH(s->kinds, kind) || e->drawable) return;
    e->drawable = enlist(&s->drawables, e, sizeof(drawable));
    if (!e->drawable) return;
    e->drawable->index = length(&s->drawables) - 1;
    e->drawable->kind = k;
    e->drawable->arrives_ms = arrives_ms;
    choose_mode(e);
}

static void admit_cargo(entity *e) {
    if (e->carrier && !e->cargo) e->cargo = enlist(&e->client->scene->cargo, e, sizeof(cargo));
}

static void follow_gateway(ambit_client *c, bool was_lost) {
    scene *s = c->scene;
    s->tick_ms = c->welcome ? 1000.0 / c->welcome->session.tick_rate : 0;
    s->newest_move_ms = 0;
    s->ping_at_ms = -NEVER;
    for (size_t i = 0; i < length(&s->drawables); i++) {
        entity *e = item(&s->drawables, i);
        if (e->drawable->is_leaving) continue;
        choose_mode(e);
        if (was_lost && e->drawable->predictor) amb_forget_inputs(e);
    }
}

static void hear_move(scene *s, entity *e, bool teleported) {
    drawable *d = e->drawable;
    d->jumped |= teleported;
    if (!teleported && e->shown.level != AMBIT_BACKGROUND && e->shown.time_ms > s->newest_move_ms)
        s->newest_move_ms = e->shown.time_ms;
    if (d->predictor)
        amb_note_report(e, teleported);
    else if (teleported)
        amb_restart_following(e);
    else if (follows(d))
        amb_add_sample(e);
}

void amb_scene_hear(ambit_client *c, const notice *n) {
    entity *e = n->entity;
    drawable *d = e ? e->drawable : NULL;
    switch (n->kind) {
    case AMBIT_EVENT_READY:
    case AMBIT_EVENT_RESUMED:
    case AMBIT_EVENT_GATEWAY: follow_gateway(c, n->kind != AMBIT_EVENT_GATEWAY); break;
    case AMBIT_EVENT_ADD:
        if (e) admit(e, as_of_ms(c));
        break;
    case NOTICE_CARRIED:
        if (e) admit_cargo(e);
        break;
    case AMBIT_EVENT_LEVEL:
    case AMBIT_EVENT_OWNER:
    case AMBIT_EVENT_PARENT:
        if (d) choose_mode(e);
        if (d && d->predictor) amb_note_report(e, false);
        break;
    case AMBIT_EVENT_MOVE:
        if (e && e->cargo) e->cargo->jumped |= n->flag;
        if (d) hear_move(c->scene, e, n->flag);
        break;
    case AMBIT_EVENT_REMOVE:
        if (!d) break;
        d->is_leaving = d->revised = true;
        d->destroyed = n->flag;
        d->leaves_ms = as_of_ms(c);
        break;
    default: break;
    }
}

/* ---- A frame ---- */

static void set_drawn(entity *e, bool drawn) {
    drawable *d = e->drawable;
    if (d->is_drawn == drawn) return;
    d->is_drawn = drawn;
    ambit_event event = {.kind = drawn ? AMBIT_EVENT_DRAW : AMBIT_EVENT_UNDRAW, .entity = &e->shown, .text = ""};
    event.destroyed = d->has_gone && d->destroyed;
    amb_emit(e->client, &event);
}

static void arrive_if_due(const scene *s, entity *e, bool at_once) {
    drawable *d = e->drawable;
    /* An extrapolated entity would stand still until its second state came. */
    double wait_ms = d->mode == EXTRAPOLATED && d->count == 1 && !d->is_leaving ? MIN_HORIZON_MS : 0;
    if (!d->has_come && (at_once || has_reached(s, d, d->arrives_ms + wait_ms))) {
        d->has_come = true;
        d->shown = amb_minus(d->shown, d->slack.by);
        d->slack = (slack){0};
    }
    if (d->has_come) set_drawn(e, !ambit_is_elsewhere(&e->shown));
}

static void leave_if_due(const scene *s, entity *e, bool at_once) {
    drawable *d = e->drawable;
    bool has_landed = d->destroyed && (at_once || has_reached(s, d, d->leaves_ms));
    if (has_landed && follows(d)) d->shown = d->samples[d->count - 1].at;
    /* A bullet goes metres in a frame, so one frame shows it at its very end. */
    d->has_gone = d->has_come && (at_once || has_reached(s, d, d->leaves_ms + (has_landed ? s->length_ms : 0)));
    if (d->has_gone) set_drawn(e, false);
}

static void release_drawable(scene *s, size_t i) {
    entity *e = item(&s->drawables, i);
    unlist(&s->drawables, i);
    if (i < length(&s->drawables)) item(&s->drawables, i)->drawable->index = i;
    amb_stop_predicting(e);
    amb_free(s->drawables.heap, e->drawable);
    e->drawable = NULL;
    amb_release_entity(e);
}

/* Once the game hears nothing more, it keeps the pointers that it has, so no entity may be released. */
static void come_and_go(ambit_client *c, bool at_once) {
    scene *s = c->scene;
    size_t leaving = 0;
    for (size_t i = 0; i < length(&s->drawables); i++) {
        entity *e = item(&s->drawables, i);
        if (!e->drawable->is_drawn || c->knows_viewed) arrive_if_due(s, e, at_once);
        leaving += e->drawable->is_leaving;
    }
    for (size_t i = 0; leaving > 0 && i < length(&s->drawables); i++)
        if (item(&s->drawables, i)->drawable->is_leaving) leave_if_due(s, item(&s->drawables, i), at_once);
    if (c->closed || c->heap.failed) return;
    for (size_t i = leaving > 0 ? length(&s->drawables) : 0; i-- > 0;)
        if (item(&s->drawables, i)->drawable->has_gone) release_drawable(s, i);
    for (size_t i = length(&s->cargo); i-- > 0;)
        if (!item(&s->cargo, i)->node.chain_from && !item(&s->cargo, i)->drawable) release_cargo(s, i);
}

void amb_scene_keep_up(ambit_client *c) {
    if (c->scene && c->now_ms - c->scene->local_ms > HIDDEN_AFTER_MS) come_and_go(c, true);
}

void ambit_frame(ambit_client *c) {
    scene *s = c->scene;
    if (!s || !c->welcome || c->busy || c->closed || c->heap.failed) return;
    c->busy = true;
    c->now_ms = c->config.platform.now_ms(c->config.platform.user);
    advance_clock(c);
    size_t predicted = 0;
    for (size_t i = 0; i < length(&s->drawables); i++) {
        entity *e = item(&s->drawables, i);
        if (follows(e->drawable))
            amb_follow(e);
        else if (e->drawable->predictor && !e->drawable->is_leaving)
            amb_run_predictor(e);
        predicted += e->drawable->mode == PREDICTED;
        finalise(s, e->drawable);
    }
    for (size_t i = 0; predicted > 0; i++) {
        entity *e = item(&s->drawables, i);
        if (e->drawable->mode != PREDICTED) continue;
        e->drawable->shown = amb_carry(e, e->drawable->shown);
        predicted--;
    }
    for (size_t i = 0; i < length(&s->cargo); i++) reattach(item(&s->cargo, i));
    come_and_go(c, false);
    ambit_flush(c);
    c->busy = false;
}

/* ---- The game's side ---- */

static ambit_code check_kind(ambit_client *c, const char *name, bool has_model) {
    if (!name) return amb_fail(c, AMBIT_INVALID, "the type has no name");
    for (size_t i = 0; c->scene && i < LENGTH(c->scene->kinds, kind); i++)
        if (strcmp(amb_text(ITEMS(c->scene->kinds, kind)[i].type), name) == 0)
            return amb_fail(c, AMBIT_EXISTS, "the type is drawn already; give it one model, or interpolate it");
    for (size_t i = 0; c->welcome && i < c->welcome->schema.type_count; i++) {
        const type *t = &c->welcome->schema.types[i];
        if (!ambit_type_is(&t->shown, name)) continue;
        return t->model || !has_model ? AMBIT_OK : amb_fail(c, AMBIT_INVALID, "the type has no field with the option input");
    }
    return c->welcome ? amb_fail(c, AMBIT_NOT_FOUND, "the world has no such type") : AMBIT_OK;
}

static ambit_code add_kind(ambit_client *c, const ambit_model *model) {
    ambit_code code = check_kind(c, model->type, model->step);
    if (code != AMBIT_OK) return code;
    if (!c->scene) {
        c->scene = amb_alloc(&c->heap, sizeof(scene));
        if (!c->scene) return amb_fail(c, AMBIT_UNAVAILABLE, "there is no memory");
        c->scene->kinds.heap = c->scene->drawables.heap = c->scene->cargo.heap = &c->heap;
        c->scene->local_ms = c->now_ms;
        follow_gateway(c, false);
    }
    kind *added = amb_grow(&c->scene->kinds, sizeof *added);
    if (added) *added = (kind){amb_blob(&c->heap, ambit_str(model->type)), *model};
    for (node *n = c->entities.first; n; n = n->next) {
        admit(amb_entity_of(n), 0);
        admit_cargo(amb_entity_of(n));
    }
    return c->heap.failed ? amb_fail(c, AMBIT_UNAVAILABLE, "there is no memory") : AMBIT_OK;
}

ambit_code ambit_interpolate(ambit_client *c, const char *name) {
    return add_kind(c, &(ambit_model){.type = name});
}

ambit_code ambit_predict(ambit_client *c, const ambit_model *model) {
    if (model->read_input && model->step && model->position && model->place) return add_kind(c, model);
    return amb_fail(c, AMBIT_INVALID, "a model needs read_input, step, position and place");
}

ambit_entity *ambit_next_drawn(const ambit_client *c, const ambit_entity *after) {
    const drawable *last = after ? ((const entity *)after)->drawable : NULL;
    if (!c->scene || (after && !last)) return NULL;
    for (size_t i = last ? last->index + 1 : 0; i < length(&c->scene->drawables); i++)
        if (item(&c->scene->drawables, i)->drawable->is_drawn) return &item(&c->scene->drawables, i)->shown;
    return NULL;
}

uint64_t ambit_corrections(const ambit_client *c) {
    return c->scene ? c->scene->corrections : 0;
}

static double dot(ambit_point a, ambit_point b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

/* The square of the distance. */
static double miss_of(const ambit_ray *ray, ambit_point at) {
    ambit_point to = amb_minus(at, ray->from);
    double along = dot(to, ray->direction);
    ambit_point off = amb_add(to, ray->direction, along > 0 ? -along / dot(ray->direction, ray->direction) : 0);
    return dot(off, off);
}

ambit_seen ambit_aim(const ambit_entity *shooter, const ambit_ray *ray) {
    const scene *s = ambit_client_of(shooter)->scene;
    ambit_seen seen = {.time_ms = s && s->started ? s->view.now_ms : 0};
    double misses[COUNT(seen.sightings)] = {0};
    for (size_t i = 0; s && ray && i < length(&s->drawables); i++) {
        const ambit_entity *e = &item(&s->drawables, i)->shown;
        if (strcmp(e->map, shooter->map) != 0) continue;
        ambit_sighting sighting = {e->id, ambit_drawn_at(e)};
        double miss = e == shooter ? -1 : miss_of(ray, sighting.at);
        if (seen.count == COUNT(misses) && miss >= misses[seen.count - 1]) continue;
        size_t place = seen.count < COUNT(misses) ? seen.count++ : seen.count - 1;
        for (; place > 0 && miss < misses[place - 1]; place--) {
            misses[place] = misses[place - 1];
            seen.sightings[place] = seen.sightings[place - 1];
        }
        misses[place] = miss;
        seen.sightings[place] = sighting;
    }
    return seen;
}

void amb_free_scene(ambit_client *c) {
    scene *s = c->scene;
    if (!s) return;
    while (length(&s->drawables) > 0) release_drawable(s, 0);
    while (length(&s->cargo) > 0) release_cargo(s, 0);
    for (size_t i = 0; i < LENGTH(s->kinds, kind); i++) amb_release(&c->heap, ITEMS(s->kinds, kind)[i].type);
    amb_buf_free(&s->kinds);
    amb_buf_free(&s->drawables);
    amb_buf_free(&s->cargo);
    amb_free(&c->heap, s);
}
