/* Plays a gateway to a whole client that draws, predicts and tracks chunks. It reaches the decoders of the Welcome and its
 * descriptors, of frames, patches and pieces, of events and replies, of a model's reports, and of a token's claims. */
#include "skater.h"
#include "steps.h"

static size_t unanswered;

static void on_reply(void *user, const ambit_reply *reply) {
    (void)user;
    unanswered--;
    for (size_t i = 0; i < reply->entity_count; i++) ambit_entity_json(reply->entities[i]);
}

/* The game marks each entity that it has been given, so one that is added twice, or never added, shows. */
static void on_event(void *user, const ambit_event *event) {
    ambit_entity *e = event->entity;
    if (event->kind == AMBIT_EVENT_ADD) {
        if (e->user) abort();
        e->user = user;
        ambit_entity_json(e);
    }
    if (e && !e->user) abort();
    if (event->kind == AMBIT_EVENT_CHANGE) ambit_value_json(event->client, event->field, *event->value);
    if (e && event->kind == AMBIT_EVENT_DRAW) ambit_aim(e, &(ambit_ray){ambit_drawn_at(e), {1, 0, 0}});
}

static void fetch_token(void *user, ambit_client *client) {
    ambit_give_token(client, ((fake *)user)->dials % 3 ? "a.eyJhIjp7ImV4cCI6MX0sImV4cCI6MTAwMDA2MH0.c" : "first");
}

static void act(ambit_client *client, const step *s) {
    static const ambit_op ops[] = {AMBIT_OP_VIEW, AMBIT_OP_SET, AMBIT_OP_PIN, AMBIT_OP_PRESENCE, AMBIT_OP_RENEW, AMBIT_OP_GET};
    const ambit_entity *e = ambit_next(client, NULL);
    char text[256] = "";
    if (s->size > 1) memcpy(text, s->data + 1, s->size < sizeof text ? s->size - 1 : sizeof text - 1);
    ambit_write write = {.value = {(ambit_as)(s->first / 6 % 7), s->first, s->first, .data = ambit_str(text)}};
    ambit_command command = {
        .op = ops[s->first % 6], .id = e ? e->id : 0, .map = "coast", .text = text, .level = AMBIT_FOREGROUND};
    command.at = &(ambit_point){s->first * 10, 0, 0};
    command.fields = &write;
    command.field_count = e && e->type->field_count > 0 && s->size > 1;
    if (command.field_count) write.field = e->type->fields[s->size % e->type->field_count]->name;
    unanswered += ambit_send(client, &command, on_reply, NULL) == AMBIT_OK;
}

/* A Welcome is longer than all the rest of a case, and would draw most mutations. So most seeds only name one. */
static ambit_bytes canned_welcome(size_t number) {
    static ambit_bytes all;
    if (!all.data) all = read_file(PREPARED "/welcomes");
    ambit_bytes found = {0};
    for (size_t at = 0, i = 0; at < all.size && i <= number; at += 3 + found.size, i++)
        found = (ambit_bytes){all.data + at + 3, (size_t)(uint8_t)all.data[at + 1] | (size_t)(uint8_t)all.data[at + 2] << 8};
    return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t left) {
    fake host = {.now_ms = 1e9};
    float push = 1;
    ambit_config config = fake_config(&host);
    config.token = "first";
    config.on_event = on_event;
    config.fetch_token = fetch_token;
    config.max_memory = 4 << 20;
    fake_datagrams(&config.platform);
    ambit_client *client = ambit_create(&config);
    ambit_model model = skater_model(&push);
    ambit_predict(client, &model);
    ambit_interpolate(client, "Puck");
    ambit_interpolate(client, "Sailor");
    ambit_interpolate(client, "Barrel");
    ambit_set_loaded(client, (ambit_chunk){"coast", 0, 0, 0}, true);
    ambit_keep_origin_within(client, 100);
    ambit_poll(client);

    for (step s = {0}; next_step(&input, &left, &s);) {
        fake_socket *socket = fake_newest(&host) - (s.kind == STEP_RECEIVE_OLDER && host.dials > 1);
        if (s.kind <= STEP_RECEIVE_OLDER) socket->message = (ambit_bytes){s.data, s.size};
        if (s.kind == STEP_WELCOME) socket->message = canned_welcome(s.first);
        if (s.kind == STEP_DATAGRAM) socket->datagram = (ambit_bytes){s.data, s.size};
        if (s.kind == STEP_LOSE) socket->state = s.first ? AMBIT_SOCKET_BROKEN : AMBIT_SOCKET_CLOSED;
        if (s.kind == STEP_LOSE && s.first > 128) host.fail_at = host.allocations + s.first - 128;
        if (s.kind == STEP_WAIT) host.now_ms += 20 * s.first;
        if (s.kind == STEP_ACT) act(client, &s);
        ambit_poll(client);
        ambit_frame(client);
        socket->message = socket->datagram = (ambit_bytes){0};
    }
    ambit_close(client);
    ambit_destroy(client);
    if (host.live != 0 || unanswered != 0) abort();
    return 0;
}
