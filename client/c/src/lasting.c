/* What outlasts its reply: views, the methods served, presence and pins. A gateway forgets those with the connection, so
 * they are repeated on the next, and a resume ends once all are in force again. */
#include "client.h"

#include <stdlib.h>

enum { RETRY_MS = 500, PIN_WAIT_MS = 1000, MAX_PINS = 65536 };

typedef enum progress { ASKED, ACCEPTED, FULFILLED, TO_RETRY } progress;

typedef struct lasting {
    node node; /* By op. */
    blob *name, *body;
    request *request; /* The one that carried it on this connection. */
    progress progress;
    bool reported; /* Its synced has been reported. */
} lasting;

typedef struct pin {
    node node;
    ambit_level level;
    bool awaited; /* It was repeated on this connection, and has not been refused. */
} pin;

typedef struct user {
    node node;
    bool told, online; /* What the game was last told, and what the present connection says. */
    char name[];
} user;

/* Only a server has several views. */
static bool is_same_name(const ambit_client *c, const blob *a, const blob *b) {
    return c->welcome->session.role != AMBIT_SERVER || amb_same(a, b);
}

static lasting *find_lasting(const ambit_client *c, const request *r) {
    for (node *n = amb_lookup(&c->resume.lasting, r->op); n; n = amb_twin(n))
        if (is_same_name(c, ((lasting *)n)->name, r->name)) return (lasting *)n;
    return NULL;
}

static void forget_lasting(ambit_client *c, lasting *l) {
    if (!l) return;
    amb_remove(&c->resume.lasting, &l->node);
    amb_release(&c->heap, l->name);
    amb_release(&c->heap, l->body);
    amb_release_request(c, l->request);
    amb_free(&c->heap, l);
}

/* The key is left out, since each repeat must take effect. */
static lasting *remember(ambit_client *c, request *r) {
    lasting *l = amb_alloc(&c->heap, sizeof *l);
    if (!l || !amb_insert(&c->heap, &c->resume.lasting, &l->node, r->op)) {
        amb_free(&c->heap, l);
        return NULL;
    }
    amb_share(&c->heap, &l->name, r->name);
    l->body = amb_blob(&c->heap, amb_bytes(r->body.data, r->plain_size));
    l->request = r;
    r->holders++;
    return l;
}

static progress on_reply(const request *r) {
    return r->op == AMBIT_OP_VIEW ? ACCEPTED : FULFILLED;
}

static void accept(ambit_client *c, request *r) {
    /* An earlier one that has no reply yet has been replaced, and must not come back on another connection. */
    for (node *n = c->outbox.in_flight.first; n && n->key < r->number; n = n->next) {
        request *earlier = (request *)n;
        if (earlier->op == r->op && is_same_name(c, earlier->name, r->name)) earlier->ephemeral = true;
    }
    forget_lasting(c, find_lasting(c, r));
    lasting *l = r->op != AMBIT_OP_VIEW || r->map || r->id ? remember(c, r) : NULL;
    if (l) l->progress = on_reply(r);
    if (r->op != AMBIT_OP_VIEW || !is_same_name(c, r->name, NULL)) return;
    c->focus.follow = r->id;
    c->focus.at = r->at;
    amb_share(&c->heap, &c->focus.map, r->map);
}

void amb_lasting_settled(ambit_client *c, request *r) {
    ambit_code code = r->reply.code;
    if (r->purpose == FOR_GAME) {
        c->resume.unanswered--;
        if (code == AMBIT_OK && !r->ephemeral) accept(c, r);
        return;
    }
    lasting *l = find_lasting(c, r);
    if (!l || l->request != r) return;
    if (code == AMBIT_OK) {
        l->progress = on_reply(r);
    } else if (code == AMBIT_UNAVAILABLE || code == AMBIT_UNKNOWN || code == AMBIT_RATE_LIMITED) {
        l->progress = TO_RETRY;
        c->resume.retry_at_ms = c->now_ms + RETRY_MS;
    } else {
        forget_lasting(c, l);
    }
}

bool amb_take_synced(ambit_client *c, uint64_t number) {
    for (node *n = c->resume.lasting.first; n; n = n->next) {
        lasting *l = (lasting *)n;
        if (l->request->number != number) continue;
        bool is_news = !l->reported;
        l->progress = FULFILLED;
        l->reported = true;
        return is_news;
    }
    return true;
}

static void ask(ambit_client *c, lasting *l) {
    request *r = amb_new_request(c, (ambit_op)l->node.key, FOR_LASTING);
    if (!r) return;
    amb_append(&r->body, amb_text(l->body), amb_view(l->body).size);
    amb_share(&c->heap, &r->name, l->name);
    amb_release_request(c, l->request);
    l->request = r;
    l->progress = ASKED;
    r->holders++;
    amb_push(c, r);
}

void amb_repeat_lasting(ambit_client *c) {
    c->resume.repinned = false;
    for (node *n = c->resume.lasting.first; n; n = n->next) ask(c, (lasting *)n);
}

bool amb_is_fulfilled(const ambit_client *c) {
    for (const node *n = c->resume.lasting.first; n; n = n->next)
        if (((const lasting *)n)->progress != FULFILLED) return false;
    return c->resume.unanswered == 0;
}

static void forget_node(ambit_client *c, table *t, node *n) {
    if (n) amb_remove(t, n);
    amb_free(&c->heap, n);
}

void amb_pin_settled(ambit_client *c, const request *r) {
    table *pins = &c->resume.pins;
    pin *p = (pin *)amb_lookup(pins, r->id);
    if (p && r->purpose == FOR_PIN && r->reply.code != AMBIT_OK) p->awaited = false;
    if (r->purpose == FOR_PIN || r->reply.code != AMBIT_OK) return;
    forget_node(c, pins, (node *)p);
    if (!r->level) return;
    if (pins->count == MAX_PINS) forget_node(c, pins, pins->first);
    p = amb_alloc(&c->heap, sizeof *p);
    if (p && amb_insert(&c->heap, pins, &p->node, r->id))
        p->level = r->level;
    else
        amb_free(&c->heap, p);
}

static void repin(ambit_client *c) {
    resume *r = &c->resume;
    r->repinned = true;
    r->pins_by_ms = c->now_ms + PIN_WAIT_MS;
    for (node *n = r->pins.first, *next; n; n = next) {
        pin *p = (pin *)n;
        next = n->next;
        ambit_command again = {.op = AMBIT_OP_PIN, .id = n->key, .level = p->level};
        if (amb_slot_of(c->decoder, n->key))
            p->awaited = amb_send_own(c, &again, FOR_PIN, 0);
        else
            forget_node(c, &r->pins, n);
    }
}

/* Entities that are held from anywhere need no view, but only a synced says that they are back. A view of nothing has one. */
static void ensure_view(ambit_client *c) {
    if (!c->knows_viewed || c->resume.unanswered > 0 || amb_lookup(&c->resume.lasting, AMBIT_OP_VIEW)) return;
    request *r = amb_send_own(c, &(ambit_command){.op = AMBIT_OP_VIEW}, FOR_LASTING, 0);
    lasting *l = r ? remember(c, r) : NULL;
    if (l) l->reported = true;
}

bool amb_catch_up(ambit_client *c) {
    resume *r = &c->resume;
    ensure_view(c);
    /* A retry waits while the game has a newer command under way, which it could undo. */
    for (node *n = r->lasting.first; n && c->now_ms >= r->retry_at_ms && r->unanswered == 0; n = n->next)
        if (((lasting *)n)->progress == TO_RETRY) ask(c, (lasting *)n);
    if (!amb_is_fulfilled(c)) return false;
    if (!r->repinned) repin(c);
    for (const node *n = r->pins.first; n && c->now_ms < r->pins_by_ms; n = n->next) {
        const pin *p = (const pin *)n;
        const slot *s = amb_slot_of(c->decoder, n->key);
        if (p->awaited && s && s->level + 1U > (unsigned)p->level) return false;
    }
    return true;
}

static void tell_of(ambit_client *c, user *u) {
    amb_post_text(c, ROW_EVENTS, u->online ? AMBIT_EVENT_JOINED : AMBIT_EVENT_LEFT, u->name);
    u->told = u->online;
}

void amb_note_user(ambit_client *c, const char *name, bool online) {
    table *users = &c->resume.users;
    uint64_t key = amb_hash(0, ambit_str(name));
    node *n = amb_lookup(users, key);
    while (n && strcmp(((user *)n)->name, name) != 0) n = amb_twin(n);
    user *u = n ? (user *)n : amb_alloc(&c->heap, sizeof *u + strlen(name) + 1);
    if (!n && (!u || !amb_insert(&c->heap, users, &u->node, key))) {
        amb_free(&c->heap, u);
        return;
    }
    memcpy(u->name, name, strlen(name) + 1);
    u->online = online;
    if (!c->stale) tell_of(c, u);
    if (!u->online && !u->told) forget_node(c, users, &u->node);
}

void amb_forget_users(ambit_client *c) {
    for (node *n = c->resume.users.first; n; n = n->next) ((user *)n)->online = false;
}

/* Those who have joined come first, and each kind in the order of their names. */
static int compare_users(const void *left, const void *right) {
    const user *a = *(user *const *)left;
    const user *b = *(user *const *)right;
    return a->online != b->online ? b->online - a->online : strcmp(a->name, b->name);
}

void amb_post_users(ambit_client *c) {
    table *users = &c->resume.users;
    size_t count = 0;
    user **sorted = amb_take(&c->scratch, users->count, sizeof(user *));
    if (!sorted) return;
    for (node *n = users->first; n; n = n->next) sorted[count++] = (user *)n;
    qsort(sorted, count, sizeof(user *), compare_users);
    for (size_t i = 0; i < count; i++) {
        if (sorted[i]->online != sorted[i]->told) tell_of(c, sorted[i]);
        if (!sorted[i]->online) forget_node(c, users, &sorted[i]->node);
    }
}

void amb_free_resume(ambit_client *c) {
    resume *r = &c->resume;
    while (r->lasting.first) forget_lasting(c, (lasting *)r->lasting.first);
    while (r->pins.first) forget_node(c, &r->pins, r->pins.first);
    while (r->users.first) forget_node(c, &r->users, r->users.first);
    amb_table_free(&c->heap, &r->lasting);
    amb_table_free(&c->heap, &r->pins);
    amb_table_free(&c->heap, &r->users);
    amb_buf_free(&r->kept);
}
