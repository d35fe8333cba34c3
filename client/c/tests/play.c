#include "play.h"
#include "skater.h"

#include <stdlib.h>

player the_player;
static player *const p = &the_player;

static void say(const char *list, json_t *item) {
    if (!json_object_get(p->said, list)) json_object_set_new(p->said, list, json_array());
    json_array_append_new(json_object_get(p->said, list), item);
}

static void say_event(json_t *event) {
    if (event) say("events", event);
}

static void say_dial(const char *url) {
    say("dials", json_string(url));
}

static void say_sent(int socket, ambit_bytes message) {
    char *digits = to_hex(message);
    say("sent", json_pack("{si ss}", "conn", socket, "data", digits));
    free(digits);
}

static void say_closed(int socket) {
    say("closed", json_integer(socket));
}

static json_t *chunk_json(const ambit_chunk *c) {
    return c ? json_pack("{ss sI sI sI}", "map", c->map, "x", (json_int_t)c->x, "y", (json_int_t)c->y, "z", (json_int_t)c->z)
             : NULL;
}

static void on_event(void *user, const ambit_event *event) {
    static const char *const names[] = {
        [AMBIT_EVENT_IMAGE] = "image", [AMBIT_EVENT_DRAW] = "draw", [AMBIT_EVENT_UNDRAW] = "undraw",
        [AMBIT_EVENT_SHOW] = "show",   [AMBIT_EVENT_HIDE] = "hide", [AMBIT_EVENT_CROSS] = "cross"};
    const char *ending = event->kind != AMBIT_EVENT_UNDRAW ? NULL : event->destroyed ? "destroyed" : "out_of_view";
    (void)user;
    if (event->shift)
        p->origin = (ambit_point){p->origin.x + event->shift->x, p->origin.y + event->shift->y, p->origin.z + event->shift->z};
    if (!names[event->kind])
        say_event(event_json(event));
    else
        say_event(json_pack("{ss so ss* so* so*}", "event", names[event->kind], "id", id_json(event->entity->id), "ending",
                            ending, "from", chunk_json(event->from), "to", chunk_json(event->to)));
}

static void fetch_token(void *user, ambit_client *client) {
    (void)user;
    ambit_give_token(client, json_string_value(json_array_get(p->tokens, p->fetches)));
    p->fetches += p->fetches + 1 < json_array_size(p->tokens);
}

void stop_playing(void) {
    if (p->session.client) ambit_close(p->session.client);
    ambit_destroy(p->session.client);
    json_decref(p->tokens);
    p->session.client = NULL;
    p->tokens = NULL;
}

static void start(json_t *with) {
    const char *urls[4] = {0};
    stop_playing();
    json_object_clear(p->said);
    *p = (player){.said = p->said, .tokens = json_incref(json_object_get(with, "tokens")), .fail_at = p->fail_at};
    p->host = (fake){.now_ms = 1e9, .dialled = say_dial, .sent = say_sent, .closed = say_closed, .fail_at = p->fail_at};
    for (size_t i = 0; i < 4; i++) urls[i] = json_string_value(json_array_get(json_object_get(with, "urls"), i));
    ambit_config config = fake_config(&p->host);
    config.url = urls[0];
    config.fallbacks = (ambit_names){urls + 1, json_array_size(json_object_get(with, "urls")) - 1};
    config.token = json_string_value(json_object_get(with, "token"));
    config.on_event = on_event;
    config.fetch_token = p->tokens ? fetch_token : NULL;
    config.json_calls = true;
    p->session = (session){.client = ambit_create(&config), .print = say_event};
}

static void set_loaded(json_t *chunk, bool loaded) {
    const char *map;
    json_int_t at[3];
    if (json_unpack(chunk, "{ss sI sI sI}", "map", &map, "x", &at[0], "y", &at[1], "z", &at[2]) == 0)
        ambit_set_loaded(p->session.client, (ambit_chunk){map, at[0], at[1], at[2]}, loaded);
}

static void conceal(json_t *digits, bool concealed) {
    ambit_id id;
    ambit_entity *e = digits && parse_id(json_string_value(digits), &id) ? ambit_find(p->session.client, id) : NULL;
    if (e) ambit_conceal(e, concealed);
}

static void act(ambit_client *client, json_t *line) {
    json_t *types = json_object_get(line, "interpolate");
    ambit_model model = skater_model(&p->push);
    if (json_object_get(line, "command")) carry_out(&p->session, json_object_get(line, "command"));
    if (json_object_get(line, "origin_radius"))
        ambit_keep_origin_within(client, json_number_value(json_object_get(line, "origin_radius")));
    for (size_t i = 0; i < json_array_size(types); i++) ambit_interpolate(client, json_string_value(json_array_get(types, i)));
    if (json_object_get(line, "predict")) ambit_predict(client, &model);
    if (json_object_get(line, "push")) p->push = (float)json_number_value(json_object_get(line, "push"));
    if (json_object_get(line, "track")) ambit_track_chunks(client);
    set_loaded(json_object_get(line, "load"), true);
    set_loaded(json_object_get(line, "unload"), false);
    conceal(json_object_get(line, "conceal"), true);
    conceal(json_object_get(line, "reveal"), false);
}

static json_t *positions(const ambit_client *client, ambit_entity *(*next)(const ambit_client *, const ambit_entity *),
                         ambit_point (*at)(const ambit_entity *)) {
    json_t *all = json_object();
    for (ambit_entity *e = next(client, NULL); e; e = next(client, e)) {
        json_t *id = id_json(e->id);
        json_object_set_new(all, json_string_value(id), point_json(at(e)));
        json_decref(id);
    }
    return all;
}

static void look(const ambit_client *client) {
    json_object_set_new(p->said, "replica", replica_json(client));
    json_object_set_new(p->said, "origin", point_json(p->origin));
    json_object_set_new(p->said, "at", positions(client, ambit_next, ambit_at));
    json_object_set_new(p->said, "drawn", positions(client, ambit_next_drawn, ambit_drawn_at));
    json_object_set_new(p->said, "corrections", json_integer((json_int_t)ambit_corrections(client)));
}

json_t *play(json_t *line) {
    json_t *said = p->said = json_object();
    if (json_object_get(line, "start")) start(json_object_get(line, "start"));
    ambit_client *client = p->session.client;
    fake_socket *socket = &p->host.sockets[json_integer_value(json_object_get(line, "conn"))];
    const char *digits = json_string_value(json_object_get(line, "receive"));
    ambit_bytes message = socket->message = digits ? from_hex(digits) : (ambit_bytes){0};
    if (json_object_get(line, "lose"))
        p->host.sockets[json_integer_value(json_object_get(line, "lose"))].state = AMBIT_SOCKET_CLOSED;
    p->host.now_ms += json_number_value(json_object_get(line, "wait"));
    if (client) {
        act(client, line);
        ambit_poll(client);
        ambit_frame(client);
        if (json_object_get(line, "look")) look(client);
    }
    socket->message.data = NULL;
    free((void *)message.data);
    p->said = NULL;
    return said;
}
