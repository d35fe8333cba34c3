/* Turns the dictionaries that the scripts build into the C SDK's commands. */
#include <stdlib.h>
#include <string.h>

#include "core.h"

/* Returns the index of a name in a list that ends with NULL, or that of the NULL. */
static int index_of(const char *name, const char *const *names) {
    int i = 0;
    while (names[i] && strcmp(names[i], name) != 0) i++;
    return i;
}

/* Reads [value, is_special], as AmbitMember.to_datum gives it. Special bytes are protobuf, and a special int is unsigned. */
static ambit_datum take_datum(arena *a, variant pair) {
    variant value = item(&pair, 0);
    bool is_special = take_bool(item(&pair, 1));
    ambit_datum datum = {.number = to_float(&value), .integer = to_int(&value) + to_bool(&value), .data = to_bytes(a, &value)};
    switch (type_of(&value)) {
    case GDEXTENSION_VARIANT_TYPE_BOOL: datum.as = AMBIT_AS_BOOL; break;
    case GDEXTENSION_VARIANT_TYPE_INT: datum.as = is_special ? AMBIT_AS_UINT : AMBIT_AS_INT; break;
    case GDEXTENSION_VARIANT_TYPE_FLOAT: datum.as = AMBIT_AS_NUMBER; break;
    case GDEXTENSION_VARIANT_TYPE_STRING: datum.as = AMBIT_AS_TEXT; break;
    case GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY: datum.as = is_special ? AMBIT_AS_PROTOBUF : AMBIT_AS_BYTES; break;
    default: break;
    }
    drop(&value);
    drop(&pair);
    return datum;
}

/* Reads a list of [field, datum]. */
static const ambit_write *take_writes(arena *a, variant list, size_t *count) {
    *count = size_of(&list);
    ambit_write *writes = arena_take(a, *count, sizeof *writes);
    for (size_t i = 0; i < *count; i++) {
        variant pair = item(&list, i);
        writes[i] = (ambit_write){take_text(a, item(&pair, 0)), take_datum(a, item(&pair, 1))};
        drop(&pair);
    }
    drop(&list);
    return writes;
}

static const ambit_edit *take_edits(arena *a, variant list, size_t *count) {
    static const char *const changes[] = {[AMBIT_ADD] = "add", [AMBIT_APPEND] = "append", [AMBIT_REMOVE] = "remove",
                                          [AMBIT_PUT] = "put", [AMBIT_DELETE] = "delete", [AMBIT_SPLICE] = NULL};
    *count = size_of(&list);
    ambit_edit *edits = arena_take(a, *count, sizeof *edits);
    for (size_t i = 0; i < *count; i++) {
        variant edit = item(&list, i);
        variant entry = member(&edit, "entry");
        edits[i] = (ambit_edit){
            .field = take_text(a, member(&edit, "field")),
            .change = (ambit_change)index_of(take_text(a, member(&edit, "change")), changes),
            .value = take_datum(a, member(&edit, "value")),
            .min = take_datum(a, member(&edit, "min")),
            .max = take_datum(a, member(&edit, "max")),
            .entry = type_of(&entry) == GDEXTENSION_VARIANT_TYPE_NIL ? NULL : to_text(a, &entry),
            .offset = (uint32_t)take_int(member(&edit, "offset")),
        };
        drop(&entry);
        drop(&edit);
    }
    drop(&list);
    return edits;
}

static const ambit_point *take_optional_point(arena *a, variant at) {
    if (type_of(&at) == GDEXTENSION_VARIANT_TYPE_NIL) return NULL;
    ambit_point *point = arena_take(a, 1, sizeof *point);
    *point = take_point(at);
    return point;
}

static const ambit_seen *read_seen(arena *a, const variant *command, const ambit_entity *shooter) {
    if (!shooter) return NULL;
    const ambit_point *from = take_optional_point(a, member(command, "aim_from"));
    ambit_ray ray = {from ? *from : (ambit_point){0}, take_point(member(command, "aim_direction"))};
    ambit_seen *seen = arena_take(a, 1, sizeof *seen);
    *seen = ambit_aim(shooter, from ? &ray : NULL);
    return seen;
}

static void tell_reply(void *user, const ambit_reply *reply) {
    variant *pending = user;
    discard(CALL(pending, "_settle", of_text(reply->code == AMBIT_OK ? "" : ambit_code_name(reply->code)),
                 of_text(reply->message), of_int((int64_t)reply->id), of_bytes(reply->result)));
    drop(pending);
    free(pending);
}

/* Takes a command, and the AmbitReply to settle. The script closes the client before it is destroyed, which settles all. */
variant send_command(request *r) {
    static const char *const names[] = {"set", "view", "spawn", "destroy", "call", "pin", "renew", NULL};
    static const ambit_op ops[] = {AMBIT_OP_SET,  AMBIT_OP_VIEW, AMBIT_OP_SPAWN, AMBIT_OP_DESTROY,
                                   AMBIT_OP_CALL, AMBIT_OP_PIN,  AMBIT_OP_RENEW, AMBIT_OP_PING};
    const variant *given = r->arguments[0];
    arena *a = &r->scratch;
    ambit_command command = {
        .op = ops[index_of(take_text(a, member(given, "op")), names)],
        .id = (ambit_id)take_int(member(given, "id")),
        .type = take_text(a, member(given, "type")),
        .map = take_text(a, member(given, "map")),
        .method = take_text(a, member(given, "method")),
        .text = take_text(a, member(given, "token")),
        .key = take_text(a, member(given, "key")),
        .at = take_optional_point(a, member(given, "at")),
        .offset = take_optional_point(a, member(given, "offset")),
        .args = take_datum(a, member(given, "args")),
        .level = (ambit_level)take_int(member(given, "level")),
    };
    command.fields = take_writes(a, member(given, "fields"), &command.field_count);
    command.conditions = take_writes(a, member(given, "conditions"), &command.condition_count);
    command.edits = take_edits(a, member(given, "edits"), &command.edit_count);
    if (command.op == AMBIT_OP_CALL) {
        variant shooter = member(given, "shooter");
        command.seen = read_seen(a, given, to_pointer(&shooter));
    }

    variant *pending = malloc(sizeof *pending);
    if (!pending) abort();
    *pending = copy(r->arguments[1]);
    ambit_code code = ambit_send(r->client, &command, tell_reply, pending);
    if (code != AMBIT_OK) tell_reply(pending, &(ambit_reply){.code = code, .message = ambit_error(r->client)});
    return NIL;
}

variant send_move(request *r) {
    size_t count = 0;
    const ambit_write *fields = take_writes(&r->scratch, copy(r->arguments[2]), &count);
    ambit_code code = ambit_move(r->client, (ambit_id)to_int(r->arguments[0]), to_point(r->arguments[1]), fields, count);
    if (code == AMBIT_OK) return NIL;
    return CALL(&r->core->host, "_on_refused", of_text(ambit_code_name(code)), of_text(ambit_error(r->client)));
}
