/* Prints values as "Values as JSON" in docs/protocol.md says. */
#include "client.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void put(buf *out, const char *text) {
    amb_append(out, text, strlen(text));
}

void amb_put_quoted(buf *out, ambit_bytes text) {
    put(out, "\"");
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        char escape[8] = {'\\', text.data[i]};
        if (byte < ' ') (void)snprintf(escape, sizeof escape, "\\u%04x", byte);
        if (byte < ' ' || byte == '"' || byte == '\\')
            put(out, escape);
        else
            amb_append(out, &byte, 1);
    }
    put(out, "\"");
}

void amb_put_decimal(buf *out, double x, bool is_float) {
    char text[48];
    if (!isfinite(x)) {
        put(out, isnan(x) ? "\"NaN\"" : x > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    /* So many digits always survive the round trip, and %g drops the zeros among them. A subnormal number has fewer. */
    int safe_digits = fabs(x) < (is_float ? FLT_MIN : DBL_MIN) ? 1 : is_float ? FLT_DIG : DBL_DIG;
    for (int digits = safe_digits; digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, x);
        if (is_float ? strtof(text, NULL) == (float)x : strtod(text, NULL) == x) break;
    }
    /* The game's locale may have another decimal point. */
    size_t whole = strspn(text, "-0123456789");
    size_t point = strcspn(text + whole, "e0123456789");
    amb_append(out, text, whole);
    amb_append(out, ".", point > 0);
    put(out, text + whole + point);
}

void amb_put_integer(buf *out, uint64_t x, bool is_signed) {
    char text[24];
    bool negative = is_signed && x >> 63;
    (void)snprintf(text, sizeof text, "%s%" PRIu64, negative ? "-" : "", negative ? 0 - x : x);
    put(out, text);
}

typedef struct printer {
    const welcome *welcome;
    buf out;
    const descriptor *path[MAX_DEPTH]; /* The messages that enclose the value at hand. */
    size_t depth, within_any;
    bool bad;
} printer;

static bool has_stopped(const printer *p) {
    return p->bad || p->out.heap->failed;
}

/* Writes a comma, unless this is the first of its list or object. */
static void separate(printer *p) {
    if (p->out.size > 0 && !strchr("[{", p->out.data[p->out.size - 1])) put(&p->out, ",");
}

static void print_key(printer *p, const char *name) {
    separate(p);
    amb_put_quoted(&p->out, ambit_str(name));
    put(&p->out, ":");
}

static bool is_named(const descriptor *d, const char *name) {
    return strcmp(d->name, name) == 0;
}

/* The short name of a well-known type that has a JSON form of its own, or NULL. */
static const char *own_form(const descriptor *d) {
    static const char *const names[] = {"Any",        "Timestamp",   "Duration",    "FieldMask",   "Struct",     "Value",
                                        "ListValue",  "BoolValue",   "Int32Value",  "UInt32Value", "Int64Value", "UInt64Value",
                                        "FloatValue", "DoubleValue", "StringValue", "BytesValue"};
    for (size_t i = 0; i < COUNT(names) && strncmp(d->name, "google.protobuf.", 16) == 0; i++)
        if (strcmp(d->name + 16, names[i]) == 0) return names[i];
    return NULL;
}

static void print_enum(printer *p, const descriptor *d, uint64_t number) {
    size_t i = 0;
    while (i < d->value_count && d->values[i].number != (int64_t)number) i++;
    if (is_named(d, "google.protobuf.NullValue"))
        put(&p->out, "null");
    else if (i < d->value_count)
        amb_put_quoted(&p->out, ambit_str(d->values[i].name));
    else
        amb_put_integer(&p->out, number, true);
}

static void print_message(printer *p, const descriptor *d, ambit_bytes encoded);

/* A key of a map is always a string. */
static void print_single(printer *p, const member *m, uint64_t number, ambit_bytes data, bool is_key) {
    buf *out = &p->out;
    int kind = m->kind;
    bool is_unsigned = kind == AMBIT_KIND_UINT64 || kind == AMBIT_KIND_FIXED64;
    bool is_wide = is_unsigned || kind == AMBIT_KIND_INT64 || kind == AMBIT_KIND_SINT64 || kind == AMBIT_KIND_SFIXED64;
    bool quoted = is_wide || kind == AMBIT_KIND_BYTES || (is_key && kind != AMBIT_KIND_STRING);
    ambit_field real = {.form = kind == AMBIT_KIND_FLOAT ? AMBIT_FORM_FLOAT : AMBIT_FORM_DOUBLE};
    amb_append(out, "\"", quoted);
    switch (kind) {
    case AMBIT_KIND_MESSAGE: print_message(p, m->type, data); break;
    case AMBIT_KIND_ENUM: print_enum(p, m->type, number); break;
    case AMBIT_KIND_STRING: amb_put_quoted(out, data); break;
    case AMBIT_KIND_BYTES: amb_put_base64(out, data); break;
    case AMBIT_KIND_BOOL: put(out, number ? "true" : "false"); break;
    case AMBIT_KIND_FLOAT:
    case AMBIT_KIND_DOUBLE:
        amb_put_decimal(out, ambit_number(&real, (ambit_value){.number = (int64_t)number}), kind == AMBIT_KIND_FLOAT);
        break;
    default: amb_put_integer(out, number, !is_unsigned);
    }
    amb_append(out, "\"", quoted);
}

static void print_record(printer *p, const member *m, record r, bool is_key) {
    print_single(p, m, amb_scalar(m->kind, r.bits), r.data, is_key);
}

static bool unset_is_null(const printer *p, const descriptor *d) {
    for (size_t i = 0; i < p->depth; i++)
        if (p->path[i] == d) return true;
    return own_form(d) || is_named(d, "ambit.v1.Ref");
}

/* Prints one member, out of the records of the message that declares it. */
static void print_member(printer *p, const member *m, ambit_bytes records) {
    if (m->label != LABEL_REPEATED) {
        record r = amb_find_record(records, m->number);
        if (!r.number && m->kind == AMBIT_KIND_MESSAGE && (m->in_oneof || unset_is_null(p, m->type)))
            put(&p->out, "null");
        else
            print_record(p, m, r, false);
        return;
    }
    const member *entry = m->type && m->type->is_map_entry ? m->type->members : NULL;
    elements all = amb_elements(records, m->number, m->kind);
    put(&p->out, entry ? "{" : "[");
    for (record r; !has_stopped(p) && amb_next_element(&all, &r);) {
        separate(p);
        print_record(p, entry ? &entry[0] : m, entry ? amb_find_record(r.data, 1) : r, entry);
        if (!entry) continue;
        put(&p->out, ":");
        print_record(p, &entry[1], amb_find_record(r.data, 2), false);
    }
    put(&p->out, entry ? "}" : "]");
    p->bad |= all.records.bad;
}

static void print_members(printer *p, const descriptor *d, ambit_bytes encoded) {
    bool is_ref = is_named(d, "ambit.v1.Ref") && !p->within_any;
    for (size_t i = 0; i < d->member_count && !has_stopped(p); i++) {
        const member *m = &d->members[i];
        bool may_lack = is_ref || m->in_oneof || (p->within_any && m->kind == AMBIT_KIND_MESSAGE && m->label != LABEL_REPEATED);
        if (may_lack && !amb_find_record(encoded, m->number).number) continue;
        print_key(p, m->name);
        print_member(p, m, encoded);
    }
}

static void print_any(printer *p, ambit_bytes encoded) {
    ambit_bytes url = amb_find_record(encoded, 1).data;
    ambit_bytes content = amb_find_record(encoded, 2).data;
    size_t start = url.size;
    while (start > 0 && url.data[start - 1] != '/') start--;
    const descriptor *d = amb_descriptor(p->welcome, amb_bytes(url.data + start, url.size - start));
    p->bad |= url.size > 0 && !d;
    put(&p->out, "{");
    if (d) {
        print_key(p, "@type");
        amb_put_quoted(&p->out, url);
        p->within_any++;
        if (own_form(d)) {
            print_key(p, "value");
            print_message(p, d, content);
        } else {
            print_members(p, d, content);
        }
        p->within_any--;
    }
    put(&p->out, "}");
}

static int64_t days_in(int64_t year, int month) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* RFC 3339, for the seconds since the start of the year 1. */
static void print_date(printer *p, int64_t seconds) {
    const int64_t days_in_400_years = 146097;
    int64_t days = seconds / 86400 % days_in_400_years;
    int64_t year = 1 + seconds / 86400 / days_in_400_years * 400;
    int month = 0;
    char text[80];
    while (days >= days_in(year, month)) {
        days -= days_in(year, month);
        month = (month + 1) % 12;
        year += month == 0;
    }
    int time = (int)(seconds % 86400);
    (void)snprintf(text, sizeof text, "%04d-%02d-%02dT%02d:%02d:%02d", (int)year, month + 1, (int)days + 1, time / 3600,
                   time / 60 % 60, time % 60);
    put(&p->out, text);
}

static void print_time(printer *p, ambit_bytes encoded, bool is_duration) {
    const int64_t first_second = -62135596800;
    const int64_t most_seconds = 315576000000;
    int64_t seconds = (int64_t)amb_find_record(encoded, 1).bits;
    int32_t nanos = (int32_t)amb_find_record(encoded, 2).bits;
    p->bad |= seconds > most_seconds || seconds < (is_duration ? -most_seconds : first_second) || nanos > 999999999 ||
              nanos < -999999999;
    if (p->bad) return;
    put(&p->out, is_duration && (seconds < 0 || nanos < 0) ? "\"-" : "\"");
    if (is_duration)
        amb_put_integer(&p->out, (uint64_t)(seconds < 0 ? -seconds : seconds), false);
    else
        print_date(p, seconds - first_second);
    char fraction[16];
    (void)snprintf(fraction, sizeof fraction, ".%09d", abs((int)nanos));
    amb_append(&p->out, fraction, nanos == 0 ? 0 : nanos % 1000000 == 0 ? 4 : nanos % 1000 == 0 ? 7 : 10);
    put(&p->out, is_duration ? "s\"" : "Z\"");
}

static void print_field_mask(printer *p, ambit_bytes encoded) {
    buf text = {.heap = p->out.heap};
    elements paths = amb_elements(encoded, 1, AMBIT_KIND_STRING);
    for (record r; amb_next_element(&paths, &r);) {
        amb_append(&text, ",", text.size > 0);
        for (size_t i = 0; i < r.data.size; i++) {
            char letter = r.data.data[i];
            if (i > 0 && r.data.data[i - 1] == '_' && letter >= 'a' && letter <= 'z') letter = (char)(letter - 'a' + 'A');
            amb_append(&text, &letter, letter != '_');
        }
    }
    amb_put_quoted(&p->out, amb_contents(&text));
    amb_buf_free(&text);
}

/* A wrapper, a Struct or a ListValue stands for its one member, and a Value for the member that is set. */
static void print_only_member(printer *p, const descriptor *d, ambit_bytes encoded) {
    size_t i = 0;
    while (i < d->member_count && d->members[i].in_oneof && !amb_find_record(encoded, d->members[i].number).number) i++;
    if (i < d->member_count)
        print_member(p, &d->members[i], encoded);
    else
        put(&p->out, "null");
}

static void print_message(printer *p, const descriptor *d, ambit_bytes encoded) {
    const char *form = own_form(d);
    p->bad |= p->depth == MAX_DEPTH;
    if (has_stopped(p)) return;
    p->path[p->depth++] = d;
    if (!form) {
        put(&p->out, "{");
        print_members(p, d, encoded);
        put(&p->out, "}");
    } else if (strcmp(form, "Any") == 0) {
        print_any(p, encoded);
    } else if (strcmp(form, "Timestamp") == 0 || strcmp(form, "Duration") == 0) {
        print_time(p, encoded, *form == 'D');
    } else if (strcmp(form, "FieldMask") == 0) {
        print_field_mask(p, encoded);
    } else {
        print_only_member(p, d, encoded);
    }
    p->depth--;
}

static void print_value(printer *p, const field *f, ambit_value v) {
    p->welcome = f->welcome;
    if (v.unset)
        put(&p->out, "null");
    else if (f->shown.precision > 0)
        amb_put_decimal(&p->out, ambit_number(&f->shown, v), false);
    else if (f->shown.form == AMBIT_FORM_PROTOBUF)
        print_member(p, f->member, v.data);
    else
        print_single(p, f->member, (uint64_t)v.number, v.data, false);
}

static const char *finish(ambit_client *c, printer *p) {
    const char *text = amb_copy(&c->scratch, amb_contents(&p->out)).data;
    amb_buf_free(&p->out);
    return has_stopped(p) ? NULL : text;
}

const char *ambit_value_json(ambit_client *c, const ambit_field *f, ambit_value v) {
    printer p = {.out.heap = &c->heap, .bad = !f};
    if (f) print_value(&p, (const field *)f, v);
    return finish(c, &p);
}

static void print_text(printer *p, const char *name, const char *text) {
    print_key(p, name);
    amb_put_quoted(&p->out, ambit_str(text));
}

static void print_id(printer *p, const char *name, ambit_id id) {
    char text[17] = "";
    if (id) (void)snprintf(text, sizeof text, "%016" PRIx64, id);
    print_text(p, name, text);
}

const char *ambit_entity_json(const ambit_entity *e) {
    printer p = {.out.heap = &ambit_client_of(e)->heap};
    put(&p.out, "{");
    print_id(&p, "id", e->id);
    print_text(&p, "type", e->type->name);
    print_text(&p, "name", e->name);
    print_text(&p, "owner", e->owner);
    print_id(&p, "parent", e->parent);
    print_text(&p, "map", e->map);
    for (int axis = 0; axis < 3; axis++) {
        put(&p.out, axis == 0 ? ",\"at\":[" : ",");
        amb_put_decimal(&p.out, amb_axis(e->map_at, axis), false);
    }
    put(&p.out, "]");
    print_text(&p, "level", ambit_level_name(e->level));
    if (e->type->has_teams) {
        put(&p.out, ",\"teams\":[");
        for (const char *team = e->teams; *team; team += strspn(team, " ")) {
            separate(&p);
            amb_put_quoted(&p.out, amb_bytes(team, strcspn(team, " ")));
            team += strcspn(team, " ");
        }
        put(&p.out, "]");
    }
    put(&p.out, ",\"fields\":{");
    for (size_t i = 0; i < e->type->field_count; i++) {
        const ambit_field *f = e->type->fields[i];
        if (ambit_get(e, f).unset) continue;
        print_key(&p, f->name);
        print_value(&p, (const field *)f, ambit_get(e, f));
    }
    put(&p.out, "}}");
    return finish(ambit_client_of(e), &p);
}
