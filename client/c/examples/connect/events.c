/* Events and replies, as JSON. */
#include "lines.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *id_json(ambit_id id) {
    return id ? json_sprintf("%016" PRIx64, id) : json_string("");
}

static json_t *number_json(double x) {
    return fabs(x) < 0x1p53 && x == floor(x) ? json_integer((json_int_t)x) : json_real(x);
}

json_t *point_json(ambit_point at) {
    return json_pack("[ooo]", number_json(at.x), number_json(at.y), number_json(at.z));
}

static json_t *parsed(const char *text) {
    json_t *value = text ? json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
    /* A whole number that needs more than 64 bits is a double. */
    if (text && !value) value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    return value ? value : json_null();
}

static json_t *message_json(ambit_bytes text) {
    return text.size > 0 ? parsed(text.data) : json_object();
}

static json_t *names_json(ambit_names names) {
    json_t *list = json_array();
    for (size_t i = 0; i < names.count; i++) json_array_append_new(list, json_string(names.items[i]));
    return list;
}

static json_t *teams_json(const char *teams) {
    json_t *list = json_array();
    for (; *teams; teams += strspn(teams, " ")) {
        json_array_append_new(list, json_stringn(teams, strcspn(teams, " ")));
        teams += strcspn(teams, " ");
    }
    return list;
}

static json_t *with(json_t *object, const char *name, json_t *value) {
    json_object_set_new(object, name, value);
    return object;
}

static json_t *named(const char *name) {
    return json_pack("{ss}", "event", name);
}

static json_t *about(const char *name, const ambit_entity *e) {
    return with(named(name), "id", id_json(e->id));
}

static json_t *ready_json(const ambit_client *client) {
    const ambit_session *s = ambit_session_of(client);
    json_t *owned = json_array();
    for (size_t i = 0; i < s->owned_count; i++) json_array_append_new(owned, id_json(s->owned[i]));
    json_t *line =
        json_pack("{ss ss ss so}", "event", "ready", "user", s->user, "role", ambit_role_name(s->role), "owned", owned);
    if (s->type_count > 0 && s->types[0]->has_teams) with(line, "teams", names_json(s->teams));
    return with(line, "time", number_json(floor(ambit_now_ms(client))));
}

static json_t *move_json(const ambit_event *event) {
    const ambit_entity *e = event->entity;
    json_t *line = with(about("move", e), "at", point_json(e->map_at));
    with(line, "time", number_json(floor(e->time_ms)));
    with(line, "teleport", json_boolean(event->teleport));
    return event->new_map ? with(line, "map", json_string(e->map)) : line;
}

static json_t *call_json(const ambit_call *call) {
    json_t *line = json_pack("{ss so ss so ss}", "event", "call", "id", id_json(call->id), "method", call->method, "args",
                             message_json(call->args), "from", call->from);
    if (call->ticket) with(line, "call", id_json(call->ticket));
    return *call->key ? with(line, "key", json_string(call->key)) : line;
}

json_t *event_json(const ambit_event *event) {
    const ambit_entity *e = event->entity;
    switch (event->kind) {
    case AMBIT_EVENT_READY: return ready_json(event->client);
    case AMBIT_EVENT_ADD: return with(named("add"), "entity", parsed(ambit_entity_json(e)));
    case AMBIT_EVENT_LEVEL: return with(about("level", e), "level", json_string(ambit_level_name(e->level)));
    case AMBIT_EVENT_OWNER: return with(about("owner", e), "owner", json_string(e->owner));
    case AMBIT_EVENT_PARENT: return with(about("parent", e), "parent", id_json(e->parent));
    case AMBIT_EVENT_SHARE: return with(about("share", e), "teams", teams_json(e->teams));
    case AMBIT_EVENT_MOVE: return move_json(event);
    case AMBIT_EVENT_CHANGE:
        return with(with(about("change", e), "field", json_string(event->field->name)), "value",
                    parsed(ambit_value_json(event->client, event->field, *event->value)));
    case AMBIT_EVENT_REMOVE:
        return with(about("remove", e), "reason", json_string(event->destroyed ? "destroyed" : "out_of_view"));
    case AMBIT_EVENT_CALL: return call_json(event->call);
    case AMBIT_EVENT_TEAMS: return with(named("teams"), "teams", names_json(ambit_session_of(event->client)->teams));
    case AMBIT_EVENT_JOINED: return with(named("joined"), "user", json_string(event->text));
    case AMBIT_EVENT_LEFT: return with(named("left"), "user", json_string(event->text));
    case AMBIT_EVENT_SYNCED: return named("synced");
    case AMBIT_EVENT_DISCONNECTED:
        return with(json_pack("{ss sb ss}", "event", "disconnected", "retrying", event->retrying, "reason",
                              ambit_reason_name(event->reason)),
                    "message", json_string(event->text));
    case AMBIT_EVENT_RESUMED: return named("resumed");
    case AMBIT_EVENT_STALLED: return with(named("stalled"), "stalled", json_boolean(event->stalled));
    case AMBIT_EVENT_TRANSPORT: return with(named("transport"), "transport", json_string(event->text));
    case AMBIT_EVENT_GATEWAY: return with(named("gateway"), "url", json_string(event->text));
    default: return NULL;
    }
}

json_t *begin_reply(json_t *req, bool ok) {
    return json_pack("{ss sO* sb}", "event", "reply", "req", req, "ok", ok);
}

json_t *reply_json(ambit_op op, json_t *req, const ambit_reply *r) {
    json_t *line = begin_reply(req, r->code == AMBIT_OK);
    if (r->code != AMBIT_OK) {
        with(with(line, "error", json_string(ambit_code_name(r->code))), "message", json_string(r->message));
        return r->index >= 0 ? with(line, "index", json_integer(r->index)) : line;
    }
    json_t *list = op == AMBIT_OP_LIST || op == AMBIT_OP_INSTANCES || op == AMBIT_OP_TRANSACT ? json_array() : NULL;
    switch (op) {
    case AMBIT_OP_SPAWN: return with(line, "id", id_json(r->id));
    case AMBIT_OP_CALL: return with(line, "result", message_json(r->result));
    case AMBIT_OP_TEAM: return with(line, "members", names_json(r->members));
    case AMBIT_OP_PING: return with(line, "time", number_json(floor(r->time_ms)));
    case AMBIT_OP_GET: return r->entity_count > 0 ? with(line, "entity", parsed(ambit_entity_json(r->entities[0]))) : line;
    case AMBIT_OP_LIST:
        for (size_t i = 0; i < r->entity_count; i++) json_array_append_new(list, parsed(ambit_entity_json(r->entities[i])));
        return with(with(line, "entities", list), "next", r->next ? id_json(r->next) : NULL);
    case AMBIT_OP_INSTANCES:
        for (size_t i = 0; i < r->instance_count; i++)
            json_array_append_new(
                list, json_pack("{ss sI}", "name", r->instances[i].name, "players", (json_int_t)r->instances[i].players));
        return with(with(line, "instances", list), "next", *r->next_instance ? json_string(r->next_instance) : NULL);
    case AMBIT_OP_TRANSACT:
        for (size_t i = 0; i < r->id_count; i++)
            json_array_append_new(list, json_pack("{sb so*}", "ok", true, "id", r->ids[i] ? id_json(r->ids[i]) : NULL));
        return with(line, "replies", list);
    default: return line;
    }
}

static int compare_ids(const void *left, const void *right) {
    ambit_id a = *(const ambit_id *)left;
    ambit_id b = *(const ambit_id *)right;
    return (a > b) - (a < b);
}

json_t *replica_json(const ambit_client *client) {
    size_t count = 0;
    for (ambit_entity *e = ambit_next(client, NULL); e; e = ambit_next(client, e)) count++;
    ambit_id *ids = calloc(count + 1, sizeof *ids);
    if (!ids) return NULL;
    count = 0;
    for (ambit_entity *e = ambit_next(client, NULL); e; e = ambit_next(client, e)) ids[count++] = e->id;
    qsort(ids, count, sizeof *ids, compare_ids);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) json_array_append_new(list, parsed(ambit_entity_json(ambit_find(client, ids[i]))));
    free(ids);
    return list;
}
