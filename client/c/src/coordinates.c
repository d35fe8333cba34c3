/* Converts between a map's coordinates and the client's, as "What a game is shown" in docs/protocol-client.md says. */
#include "client.h"

/* A larger double has lost its millimetres, so it goes to the gateway unwrapped, to be refused. */
#define MAX_UNWRAPPED 1e12
/* The share of a period by which a centre may lag behind the view. Whenever a centre moves, every entity must be checked
 * for a new image, which is too much for every frame. */
#define CENTRE_SLACK (1.0 / 64)

void amb_take_loops(ambit_client *c, welcome *w) {
    for (size_t i = 0; i < w->schema.map_count; i++) {
        map *m = &w->schema.maps[i];
        if (amb_same_point(m->periods, (ambit_point){0})) continue;
        loop *l = c->focus.loops;
        while (l && (strcmp(amb_text(l->map), m->name) != 0 || !amb_same_point(l->periods, m->periods))) l = l->next;
        m->loop = l ? l : amb_alloc(&c->heap, sizeof *l);
        if (l || !m->loop) continue;
        *m->loop = (loop){c->focus.loops, amb_blob(&c->heap, ambit_str(m->name)), m->periods,
                          amb_add((ambit_point){0}, m->periods, 0.5)};
        c->focus.loops = m->loop;
    }
}

static loop *loop_of(const ambit_client *c, const char *name) {
    const map *m = amb_map(c->welcome, name);
    return m ? m->loop : NULL;
}

static double nearest(double period, double metres, double to) {
    return period > 0 ? metres - period * floor((metres - to) / period + 0.5) : metres;
}

ambit_point amb_nearest(const loop *l, ambit_point at, ambit_point to) {
    if (!l) return at;
    return (ambit_point){nearest(l->periods.x, at.x, to.x), nearest(l->periods.y, at.y, to.y),
                         nearest(l->periods.z, at.z, to.z)};
}

static double wrap(double period, double metres) {
    bool stays = period == 0 || (metres >= 0 && metres < period) || fabs(metres) > MAX_UNWRAPPED;
    return stays ? metres : fmod(fmod(metres, period) + period, period);
}

ambit_point amb_wrapped(const loop *l, ambit_point at) {
    return l ? (ambit_point){wrap(l->periods.x, at.x), wrap(l->periods.y, at.y), wrap(l->periods.z, at.z)} : at;
}

static ambit_point image_of(const loop *l, ambit_point at) {
    return l ? amb_nearest(l, at, l->centre) : at;
}

/* Whether two points are more than a share of the period apart, on some axis that loops. */
static bool separates(const loop *l, ambit_point a, ambit_point b, double share) {
    for (int axis = 0; l && axis < 3; axis++) {
        double period = amb_axis(l->periods, axis);
        if (period > 0 && fabs(amb_axis(a, axis) - amb_axis(b, axis)) > period * share) return true;
    }
    return false;
}

static void recentre(ambit_client *c, loop *l, ambit_point at) {
    if (!l || !separates(l, at, l->centre, CENTRE_SLACK)) return;
    l->centre = at;
    c->focus.recentred = true;
}

/* A game may keep its player's position in variables of its own, so the very image that it writes becomes the one shown. */
void amb_placed_by_owner(entity *e, ambit_point given) {
    focus *f = &e->client->focus;
    if (e->shown.id == f->follow) recentre(e->client, e->loop, amb_add(given, f->origin, 1));
    e->image = image_of(e->loop, e->shown.map_at);
    e->has_image = true;
}

static void check_image(ambit_client *c, entity *e) {
    if (!e || !e->loop || !e->node.chain_from) return;
    ambit_point image = image_of(e->loop, e->shown.map_at);
    if (e->has_image && separates(e->loop, image, e->image, 0.5)) amb_post(c, ROW_IMAGES, AMBIT_EVENT_IMAGE, e);
    e->image = image;
    e->has_image = true;
}

void amb_follow_focus(ambit_client *c) {
    focus *f = &c->focus;
    const entity *followed = (entity *)ambit_find(c, f->follow);
    if (followed || f->map) {
        loop *l = followed ? followed->loop : loop_of(c, amb_text(f->map));
        ambit_point at = followed ? image_of(l, followed->shown.map_at) : f->at;
        ambit_point off = amb_minus(at, f->origin);
        recentre(c, l, at);
        if (f->radius > 0 && fmax(fabs(off.x), fmax(fabs(off.y), fabs(off.z))) > f->radius)
            ambit_set_origin(c, (ambit_point){floor(at.x + 0.5), floor(at.y + 0.5), floor(at.z + 0.5)});
    }
    if (!f->loops) return;
    for (size_t i = 0; i < LENGTH(c->decoder->touched, slot *); i++)
        check_image(c, ITEMS(c->decoder->touched, slot *)[i]->held);
    for (node *n = c->entities.first; n && f->recentred; n = n->next) check_image(c, amb_entity_of(n));
    f->recentred = false;
}

ambit_point amb_shown(const entity *e, ambit_point at) {
    return amb_minus(image_of(e->loop, at), e->client->focus.origin);
}

ambit_point ambit_at(const ambit_entity *e) {
    return amb_shown((const entity *)e, e->map_at);
}

ambit_point ambit_origin(const ambit_client *c) {
    return c->focus.origin;
}

void ambit_set_origin(ambit_client *c, ambit_point origin) {
    focus *f = &c->focus;
    if (amb_same_point(origin, f->origin) || !isfinite(origin.x + origin.y + origin.z)) return;
    f->shift = amb_add(f->shift, amb_minus(origin, f->origin), 1);
    f->origin = origin;
    f->shifted = true;
}

void ambit_keep_origin_within(ambit_client *c, double metres) {
    c->focus.radius = metres;
}

ambit_point ambit_loop(const ambit_client *c, const char *name) {
    const loop *l = loop_of(c, name);
    return l ? l->periods : (ambit_point){0};
}

ambit_point ambit_to_map(const ambit_client *c, const char *name, ambit_point at) {
    return amb_wrapped(loop_of(c, name), amb_add(at, c->focus.origin, 1));
}

ambit_point ambit_from_map(const ambit_client *c, const char *name, ambit_point at) {
    return amb_minus(image_of(loop_of(c, name), at), c->focus.origin);
}
