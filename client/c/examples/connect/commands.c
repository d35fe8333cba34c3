/* Commands, from JSON. */
#include "lines.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Each list of names has a space on both sides of each name. */
static const struct op {
    const char *name;
    ambit_op op;
    const char *needs, *takes;
} ops[] = {
    {"view", AMBIT_OP_VIEW, "", " map at follow name "},
    {"pin", AMBIT_OP_PIN, " id ", " level "},
    {"spawn", AMBIT_OP_SPAWN, " type map ", " at fields owner name teams "},
    {"set", AMBIT_OP_SET, " id ", " at offset fields edit if "},
    {"destroy", AMBIT_OP_DESTROY, " id ", ""},
    {"call", AMBIT_OP_CALL, " id method ", " args "},
    {"token", AMBIT_OP_RENEW, " token ", ""},
    {"ping", AMBIT_OP_PING, "", ""},
    {"get", AMBIT_OP_GET, "", " id map name "},
    {"list", AMBIT_OP_LIST, " map ", " type owner box after "},
    {"transact", AMBIT_OP_TRANSACT, " commands ", ""},
    {"teleport", AMBIT_OP_TELEPORT, " id at ", " map "},
    {"own", AMBIT_OP_OWN, " id ", " owner "},
    {"attach", AMBIT_OP_ATTACH, " id ", " parent "},
    {"hide", AMBIT_OP_HIDE, " id ", ""},
    {"show", AMBIT_OP_HIDE, " id ", ""},
    {"team", AMBIT_OP_TEAM, " team ", " add remove "},
    {"share", AMBIT_OP_SHARE, " id teams ", ""},
    {"sleep", AMBIT_OP_SLEEP, " id ", ""},
    {"wake", AMBIT_OP_SLEEP, " id ", ""},
    {"serve", AMBIT_OP_SERVE, " methods ", ""},
    {"answer", AMBIT_OP_ANSWER, " call ", " result error message "},
    {"presence", AMBIT_OP_PRESENCE, "", ""},
    {"kick", AMBIT_OP_KICK, " user ", " reason "},
    {"drop", AMBIT_OP_DROP, " map ", " if_empty "},
    {"instances", AMBIT_OP_INSTANCES, " map ", " after "},
};

/* Keeps the first mistake in a line, and the memory that its command points to. */
typedef struct parser {
    ambit_code code;
    char message[160];
    int index;
    struct block *blocks;
} parser;

typedef struct block {
    struct block *next;
    double data[];
} block;

static void *take(parser *p, size_t count, size_t size) {
    block *b = calloc(1, sizeof *b + count * size + 1);
    if (!b) abort();
    b->next = p->blocks;
    p->blocks = b;
    return b->data;
}

static void mistake(parser *p, ambit_code code, const char *name, const char *what) {
    if (p->code != AMBIT_OK) return;
    p->code = code;
    (void)snprintf(p->message, sizeof p->message, "\"%s\" %s", strlen(name) < 40 ? name : "...", what);
}

static json_t *get(json_t *object, const char *name) {
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

static json_t *typed(parser *p, json_t *object, const char *name, json_type type, const char *what) {
    json_t *value = get(object, name);
    if (!value || json_typeof(value) == type) return value;
    mistake(p, AMBIT_INVALID, name, what);
    return NULL;
}

static const char *text(parser *p, json_t *object, const char *name) {
    json_t *value = typed(p, object, name, JSON_STRING, "must be a string");
    if (value && strlen(json_string_value(value)) != json_string_length(value))
        mistake(p, AMBIT_INVALID, name, "holds a zero byte");
    return json_string_value(value);
}

bool parse_id(const char *digits, ambit_id *id) {
    *id = strtoull(digits, NULL, 16);
    return !*digits || (strlen(digits) == 16 && strspn(digits, "0123456789abcdefABCDEF") == 16);
}

static ambit_id id(parser *p, json_t *object, const char *name) {
    const char *digits = text(p, object, name);
    ambit_id value = 0;
    /* To a script ids are opaque, so a malformed one is just an id that names nothing. */
    if (digits && !parse_id(digits, &value)) mistake(p, AMBIT_NOT_FOUND, name, "is not an id, which has 16 hexadecimal digits");
    return value;
}

static const ambit_point *points(parser *p, json_t *object, const char *name, size_t count) {
    json_t *value = get(object, name);
    ambit_point *at = value ? take(p, count, sizeof *at) : NULL;
    bool fine =
        !at || (count == 1 ? json_unpack(value, "[FFF!]", &at->x, &at->y, &at->z)
                           : json_unpack(value, "[[FFF!][FFF!]!]", &at->x, &at->y, &at->z, &at[1].x, &at[1].y, &at[1].z)) == 0;
    if (!fine) mistake(p, AMBIT_INVALID, name, count == 1 ? "must be [x, y, z], three numbers" : "must be two corners");
    return at;
}

static ambit_names names(parser *p, json_t *object, const char *name) {
    json_t *list = typed(p, object, name, JSON_ARRAY, "must be a list of strings");
    const char **items = take(p, json_array_size(list), sizeof(char *));
    for (size_t i = 0; i < json_array_size(list); i++) {
        items[i] = json_string_value(json_array_get(list, i));
        if (!items[i]) mistake(p, AMBIT_INVALID, name, "must be a list of strings");
    }
    return (ambit_names){items, json_array_size(list)};
}

static ambit_datum as_json(parser *p, json_t *value) {
    if (!value) return (ambit_datum){0};
    size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
    char *dumped = take(p, size, 1);
    json_dumpb(value, dumped, size, JSON_COMPACT | JSON_ENCODE_ANY);
    return (ambit_datum){.as = AMBIT_AS_JSON, .data = {dumped, size}};
}

/* A scalar goes as what it is, so that an owner's write shows at once. */
static ambit_datum datum(parser *p, json_t *value) {
    if (!value || json_is_null(value)) return (ambit_datum){0};
    if (json_is_real(value)) return (ambit_datum){.as = AMBIT_AS_NUMBER, .number = json_real_value(value)};
    if (json_is_integer(value)) return (ambit_datum){.as = AMBIT_AS_INT, .integer = json_integer_value(value)};
    if (json_is_boolean(value)) return (ambit_datum){.as = AMBIT_AS_BOOL, .integer = json_is_true(value)};
    if (json_is_string(value))
        return (ambit_datum){.as = AMBIT_AS_TEXT, .data = {json_string_value(value), json_string_length(value)}};
    return as_json(p, value);
}

static const ambit_write *writes(parser *p, json_t *object, const char *name, size_t *count) {
    json_t *fields = typed(p, object, name, JSON_OBJECT, "must be an object");
    ambit_write *all = take(p, json_object_size(fields), sizeof *all);
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at))
        all[(*count)++] = (ambit_write){json_object_iter_key(at), datum(p, json_object_iter_value(at))};
    return all;
}

static bool lists(const char *list, const char *name) {
    char spaced[32];
    return snprintf(spaced, sizeof spaced, " %s ", name) < (int)sizeof spaced && !strchr(name, ' ') && strstr(list, spaced);
}

static void check_members(parser *p, json_t *object, const char *needs, const char *takes, const char *also) {
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        if (!lists(needs, name) && !lists(takes, name) && !lists(also, name))
            mistake(p, AMBIT_INVALID, name, "is no member of this op");
    }
    char name[16];
    for (int used = 0; sscanf(needs, "%15s%n", name, &used) == 1; needs += used) {
        json_t *value = get(object, name);
        if (!value || (json_is_string(value) && json_string_length(value) == 0)) mistake(p, AMBIT_INVALID, name, "is needed");
    }
}

static ambit_bytes from_base64(parser *p, const char *digits) {
    size_t size = strlen(digits);
    char *bytes = take(p, size, 1);
    int decoded = EVP_DecodeBlock((unsigned char *)bytes, (const unsigned char *)digits, (int)size);
    while (size > 0 && digits[--size] == '=') decoded--;
    if (decoded < 0) mistake(p, AMBIT_INVALID, "bytes", "must be base64");
    return (ambit_bytes){bytes, decoded < 0 ? 0 : (size_t)decoded};
}

static ambit_edit edit(parser *p, json_t *object) {
    static const char *const changes[] = {"add", "append", "remove", "put", "delete", "bytes"};
    check_members(p, object, " field ", " add append remove put delete bytes ", " min max entry offset ");
    ambit_edit e = {
        .field = text(p, object, "field"), .min = datum(p, get(object, "min")), .max = datum(p, get(object, "max"))};
    size_t given = 0;
    for (size_t i = 0; i < COUNT(changes); i++) {
        if (!get(object, changes[i])) continue;
        e.change = (ambit_change)i;
        e.value = as_json(p, get(object, changes[i]));
        given++;
    }
    json_t *entry = get(object, "entry");
    e.entry = json_is_string(entry) ? json_string_value(entry) : as_json(p, entry).data.data;
    if (given != 1 || (e.change != AMBIT_ADD && (e.min.as || e.max.as || entry)))
        mistake(p, AMBIT_INVALID, "edit", "must make one change");
    json_int_t offset = json_integer_value(typed(p, object, "offset", JSON_INTEGER, "must be a whole number"));
    if (offset < 0 || offset > UINT32_MAX) mistake(p, AMBIT_INVALID, "offset", "is out of range");
    e.offset = (uint32_t)offset;
    if (text(p, object, "bytes"))
        e.value = (ambit_datum){.as = AMBIT_AS_BYTES, .data = from_base64(p, text(p, object, "bytes"))};
    return e;
}

/* Reads a duration such as "1d12h". */
static uint32_t seconds(parser *p, const char *duration) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    double total = 0;
    while (*duration >= '0' && *duration <= '9') {
        char *unit;
        double count = strtod(duration, &unit);
        size_t i = 0;
        while (i < COUNT(units) && strncmp(unit, units[i].name, strlen(units[i].name)) != 0) i++;
        if (i == COUNT(units)) break;
        total += count * units[i].seconds;
        duration = unit + strlen(units[i].name);
    }
    if (!*duration && total > 0 && total <= 30 * 86400) return (uint32_t)ceil(total);
    mistake(p, AMBIT_INVALID, "key_for", "must be a duration of up to 30 days, such as 72h");
    return 0;
}

static const char *either(const char *a, const char *b) {
    return a ? a : b;
}

static void read_particulars(parser *p, json_t *line, const char *op, ambit_command *c) {
    const char *level = text(p, line, "level");
    const char *error = text(p, line, "error");
    for (ambit_level l = AMBIT_FOREGROUND; level && l <= AMBIT_BACKGROUND; l++)
        if (strcmp(level, ambit_level_name(l)) == 0) c->level = l;
    if (level && *level && !c->level) mistake(p, AMBIT_INVALID, "level", "must be foreground, midground or background");
    /* An answer's error is a code, or any other text. */
    if (error && *error) c->code = AMBIT_INVALID;
    for (ambit_code code = AMBIT_INVALID; error && code <= AMBIT_UNKNOWN; code++)
        if (strcmp(error, ambit_code_name(code)) == 0) c->code = code;
    c->text = either(either(text(p, line, "token"), text(p, line, "reason")), either(text(p, line, "message"), error));
    c->flag = strcmp(op, "hide") == 0 || strcmp(op, "sleep") == 0 || json_is_true(get(line, "if_empty"));
    if (get(line, "if_empty") && !json_is_boolean(get(line, "if_empty")))
        mistake(p, AMBIT_INVALID, "if_empty", "must be true or false");
    if (c->op == AMBIT_OP_INSTANCES)
        c->name = text(p, line, "after");
    else
        c->after = id(p, line, "after");
    if (c->op == AMBIT_OP_VIEW && (c->map || c->at || (!c->id && !c->name)) && !(c->map && c->at))
        mistake(p, AMBIT_INVALID, "view", "needs map and at, or follow");
    if (c->op == AMBIT_OP_GET && !c->id && !(c->map && c->name)) mistake(p, AMBIT_INVALID, "get", "needs id, or map and name");
    if (text(p, line, "key_for")) c->key_for = seconds(p, text(p, line, "key_for"));
    if (c->key_for && !c->key) mistake(p, AMBIT_INVALID, "key_for", "needs a key");
}

static ambit_command command(parser *p, json_t *line, bool is_inner) {
    const char *name = either(text(p, line, "op"), "");
    const struct op *op = ops;
    while (op < ops + COUNT(ops) && strcmp(op->name, name) != 0) op++;
    if (op == ops + COUNT(ops) || (is_inner && !lists(" set own spawn destroy ", name))) {
        mistake(p, AMBIT_INVALID, name,
                is_inner ? "is no op of a transaction" : "is no op; write one such as {\"op\": \"ping\"}");
        return (ambit_command){0};
    }
    check_members(p, line, op->needs, op->takes, is_inner ? " op key key_for " : " op req key key_for ");
    ambit_command c = {.op = op->op};
    c.id = id(p, line, op->op == AMBIT_OP_VIEW ? "follow" : "id");
    c.parent = id(p, line, "parent");
    c.ticket = id(p, line, "call");
    c.key = text(p, line, "key");
    c.type = text(p, line, "type");
    c.map = text(p, line, "map");
    c.name = either(text(p, line, "name"), either(text(p, line, "team"), text(p, line, "user")));
    c.owner = text(p, line, "owner");
    c.method = text(p, line, "method");
    c.at = points(p, line, "at", 1);
    c.offset = points(p, line, "offset", 1);
    c.box = points(p, line, "box", 2);
    c.fields = writes(p, line, "fields", &c.field_count);
    c.conditions = writes(p, line, "if", &c.condition_count);
    c.args = as_json(p, get(line, op->op == AMBIT_OP_ANSWER ? "result" : "args"));
    c.names = names(p, line, op->op == AMBIT_OP_TEAM ? "add" : op->op == AMBIT_OP_SERVE ? "methods" : "teams");
    c.without = names(p, line, "remove");
    read_particulars(p, line, name, &c);

    json_t *list = typed(p, line, "edit", JSON_ARRAY, "must be a list of objects");
    ambit_edit *edits = take(p, json_array_size(list), sizeof *edits);
    for (c.edits = edits; c.edit_count < json_array_size(list); c.edit_count++)
        edits[c.edit_count] = edit(p, json_array_get(list, c.edit_count));
    list = typed(p, line, "commands", JSON_ARRAY, "must be a list of objects");
    ambit_command *inner = take(p, json_array_size(list), sizeof *inner);
    for (c.commands = inner; c.command_count < json_array_size(list) && p->code == AMBIT_OK; c.command_count++) {
        inner[c.command_count] = command(p, json_array_get(list, c.command_count), true);
        if (p->code != AMBIT_OK) p->index = (int)c.command_count;
    }
    return c;
}

typedef struct awaited {
    session *session;
    ambit_op op;
    json_t *req;
} awaited;

static size_t *count_of(const awaited *a) {
    return a->op == AMBIT_OP_CALL ? &a->session->calls : &a->session->unanswered;
}

static void on_reply(void *user, const ambit_reply *reply) {
    awaited *a = user;
    a->session->print(reply_json(a->op, a->req, reply));
    a->session->view_opened |= a->op == AMBIT_OP_VIEW && reply->code == AMBIT_OK;
    --*count_of(a);
    json_decref(a->req);
    free(a);
}

void refuse(session *s, json_t *req, ambit_code code, const char *message, int index) {
    s->print(reply_json(AMBIT_OP_PING, req, &(ambit_reply){.code = code, .message = message, .index = index}));
}

void carry_out(session *s, json_t *line) {
    parser p = {.index = -1};
    ambit_command c = command(&p, line, false);
    awaited *a = malloc(sizeof *a);
    if (!a) abort();
    *a = (awaited){s, c.op, json_incref(get(line, "req"))};
    ++*count_of(a);
    ambit_code code = p.code != AMBIT_OK ? p.code : ambit_send(s->client, &c, on_reply, a);
    if (code != AMBIT_OK)
        on_reply(a, &(ambit_reply){.code = code, .message = p.code ? p.message : ambit_error(s->client), .index = p.index});
    while (p.blocks) {
        block *b = p.blocks;
        p.blocks = b->next;
        free(b);
    }
}
