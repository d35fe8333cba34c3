#include "schema.h"

enum { MAX_TICK_RATE = 10000 };

#define S ambit_value
static const ambit_member value_members[] = {VALUE(1, SINT64, number), VALUE(2, BYTES, data)};
const ambit_layout amb_value_layout = LAYOUT(value_members);
#undef S

#define S field
static const ambit_member field_members[] = {
    VALUE(1, CSTRING, shown.name),
    VALUE(2, ENUM, shown.form),
    VALUE(3, ENUM, level),
    VALUE(4, BOOL, shown.client_writes),
    VALUE(5, ENUM, audience),
    VALUE(6, ENUM, notify),
    VALUE(7, BOOL, resets),
    VALUE(8, DOUBLE, shown.precision),
    VALUE(9, UINT64, wrap_steps),
    NESTED(10, MESSAGE, VALUE, sent_default, sent_default, &amb_value_layout),
    VALUE(11, BOOL, channel),
    VALUE(12, CSTRING, shown.input),
    VALUE(13, BOOL, shown.optional),
    VALUE(15, CSTRING, team),
    NAMES(30, shown.was),
};
static const ambit_layout field_layout = LAYOUT(field_members);
#undef S

#define S type
static const ambit_member type_members[] = {
    VALUE(1, CSTRING, shown.name),
    VALUE(2, DOUBLE, shown.precision),
    NESTED(3, MESSAGE, LIST, fields, shown.field_count, &field_layout),
    VALUE(4, BOOL, shown.client_moves),
    LIST(5, DOUBLE, extent, extent_count),
    VALUE(6, CSTRING, heading_name),
    VALUE(7, CSTRING, shown.message),
    VALUE(10, BOOL, shown.has_teams),
    VALUE(11, BOOL, coarse),
    NAMES(30, shown.was),
};
static const ambit_layout type_layout = LAYOUT(type_members);
#undef S

#define S map
static const ambit_member map_members[] = {
    VALUE(1, CSTRING, name),
    VALUE(2, DOUBLE, chunk_size),
    NESTED(3, MESSAGE, VALUE, periods, periods, &amb_point_layout),
};
static const ambit_layout map_layout = LAYOUT(map_members);
#undef S

#define S schema
static const ambit_member schema_members[] = {
    NESTED(1, MESSAGE, LIST, types, type_count, &type_layout),
    VALUE(2, BYTES, descriptors),
    NESTED(3, MESSAGE, LIST, maps, map_count, &map_layout),
};
static const ambit_layout schema_layout = LAYOUT(schema_members);
#undef S

#define S welcome
static const ambit_member welcome_members[] = {
    VALUE(1, CSTRING, session.user),
    VALUE(2, ENUM, session.role),
    LIST(3, FIXED64, session.owned, session.owned_count),
    VALUE(4, INT64, time_us),
    VALUE(5, FIXED64, login),
    NESTED(6, MESSAGE, VALUE, schema, schema, &schema_layout),
    VALUE(7, UINT32, session.tick_rate),
    VALUE(8, UINT64, tick),
    VALUE(9, UINT32, ack_every),
    VALUE(10, UINT32, max_message_bytes),
    VALUE(11, INT64, expires_s),
    VALUE(12, UINT32, max_in_flight),
    LIST(13, FIXED64, destroyed, destroyed_count),
    NAMES(20, session.owned_types),
    NAMES(30, session.teams),
};
static const ambit_layout welcome_layout = LAYOUT(welcome_members);
#undef S

/* The rest is the part of google/protobuf/descriptor.proto that values need. */
#define S enum_value
static const ambit_member enum_value_members[] = {VALUE(1, CSTRING, name), VALUE(2, INT32, number)};
static const ambit_layout enum_value_layout = LAYOUT(enum_value_members);
#undef S

#define S member
static const ambit_member member_members[] = {
    VALUE(1, CSTRING, name), VALUE(3, UINT32, number),     VALUE(4, ENUM, label),
    VALUE(5, ENUM, kind),    VALUE(6, CSTRING, type_name), NESTED(9, INT32, OPTIONAL, oneof, in_oneof, NULL),
};
static const ambit_layout member_layout = LAYOUT(member_members);
#undef S

#define S descriptor
static const ambit_member enum_members[] = {
    VALUE(1, CSTRING, name),
    NESTED(2, MESSAGE, LIST, values, value_count, &enum_value_layout),
};
static const ambit_layout enum_layout = LAYOUT(enum_members);
static const ambit_layout message_layout;
static const ambit_member message_members[] = {
    VALUE(1, CSTRING, name),
    NESTED(2, MESSAGE, LIST, members, member_count, &member_layout),
    NESTED(3, MESSAGE, LIST, messages, message_count, &message_layout),
    NESTED(4, MESSAGE, LIST, enums, enum_count, &enum_layout),
    VALUE(7, BYTES, options),
};
static const ambit_layout message_layout = LAYOUT(message_members);
static const ambit_member file_members[] = {
    VALUE(2, CSTRING, name),
    NESTED(4, MESSAGE, LIST, messages, message_count, &message_layout),
    NESTED(5, MESSAGE, LIST, enums, enum_count, &enum_layout),
};
static const ambit_layout file_layout = LAYOUT(file_members);
#undef S

const descriptor *amb_descriptor(const welcome *w, ambit_bytes name) {
    for (const node *n = amb_lookup(&w->catalogue, amb_hash(0, name)); n; n = amb_twin(n))
        if (amb_equal(ambit_str(((const descriptor *)n)->name), name)) return (const descriptor *)n;
    return NULL;
}

/* Gives what a file or a message declares its full name, and lists it in the catalogue. */
static bool catalogue(welcome *w, const descriptor *outer) {
    size_t prefix = strlen(outer->name);
    for (size_t i = 0; i < outer->message_count + outer->enum_count; i++) {
        descriptor *d = i < outer->message_count ? &outer->messages[i] : &outer->enums[i - outer->message_count];
        size_t size = strlen(d->name) + 1;
        char *name = amb_take(&w->arena, prefix + 1 + size, 1);
        if (!name) return false;
        memcpy(name, outer->name, prefix);
        name[prefix] = '.';
        memcpy(name + prefix + (prefix > 0), d->name, size);
        d->name = name;
        d->is_map_entry = amb_find_record(d->options, 7).bits && d->member_count == 2;
        if (!amb_insert(w->arena.heap, &w->catalogue, &d->node, amb_hash(0, ambit_str(name))) || !catalogue(w, d)) return false;
    }
    return true;
}

static bool read_descriptors(welcome *w) {
    elements files = amb_elements(w->schema.descriptors, 1, AMBIT_KIND_MESSAGE);
    for (record r; amb_next_element(&files, &r);) {
        descriptor file;
        if (!amb_decode(&w->arena, &file_layout, r.data, &file) || !catalogue(w, &file)) return false;
    }
    for (node *n = w->catalogue.first; n; n = n->next) {
        const descriptor *d = (descriptor *)n;
        for (size_t i = 0; i < d->member_count; i++) {
            member *m = &d->members[i];
            if (m->kind < AMBIT_KIND_DOUBLE || m->kind > AMBIT_KIND_SINT64) return false;
            if (m->kind != AMBIT_KIND_MESSAGE && m->kind != AMBIT_KIND_ENUM) continue;
            m->type = amb_descriptor(w, ambit_str(m->type_name + (*m->type_name == '.')));
            if (!m->type) return false;
        }
    }
    return !files.records.bad;
}

/* Follows a flat name, such as bag.gold, from a message. */
static const member *find_member(const descriptor *d, const char *path) {
    while (d) {
        ambit_bytes name = {path, strcspn(path, ".")};
        size_t i = 0;
        while (i < d->member_count && !amb_equal(ambit_str(d->members[i].name), name)) i++;
        if (i == d->member_count) break;
        if (!path[name.size]) return &d->members[i];
        d = d->members[i].type;
        path += name.size + 1;
    }
    return NULL;
}

static bool is_size(double x) {
    return x >= 0 && isfinite(x);
}

static scale scale_of(double precision) {
    double per_unit = precision > 0 ? floor(1 / precision + 0.5) : 0;
    return (scale){precision, per_unit > 1 && 1 / per_unit == precision ? per_unit : 0};
}

static bool finish_field(welcome *w, const descriptor *message, field *f) {
    f->level--;
    f->welcome = w;
    f->member = find_member(message, f->shown.name);
    f->scale = scale_of(f->shown.precision);
    if (!f->member || f->level > 2 || !is_size(f->shown.precision) || f->wrap_steps < 0) return false;
    if (f->shown.form < AMBIT_FORM_BOOL || f->shown.form > AMBIT_FORM_PROTOBUF) return false;
    ambit_value initial = amb_sent_value(f, f->sent_default);
    f->initial = (value){initial.number, amb_blob(w->arena.heap, initial.data), initial.unset, false};
    return !f->channel || f->shown.form == AMBIT_FORM_SIGNED;
}

static bool finish_type(welcome *w, type *t) {
    size_t count = t->shown.field_count;
    const descriptor *message = amb_descriptor(w, ambit_str(t->shown.message));
    const ambit_field **shown = amb_take(&w->arena, count, sizeof(void *));
    for (int level = 0; level < 3; level++) t->channels[level] = amb_take(&w->arena, count, sizeof(void *));
    if (w->arena.heap->failed || !is_size(t->shown.precision) || t->shown.precision == 0) return false;
    t->shown.fields = shown;
    t->scale = scale_of(t->shown.precision);
    t->welcome = w;
    if (t->extent_count == 3) t->shown.extent = (ambit_point){t->extent[0], t->extent[1], t->extent[2]};
    for (size_t i = 0; i < count; i++) {
        field *f = &t->fields[i];
        if (!finish_field(w, message, f)) return false;
        f->shown.index = i;
        shown[i] = &f->shown;
        for (uint32_t level = 0; f->channel && level <= f->level; level++) t->channels[level][t->channel_count[level]++] = f;
        if (strcmp(f->shown.name, t->heading_name) == 0) t->heading = f;
        if (*f->shown.input) t->model = f;
    }
    return is_size(t->shown.extent.x) && is_size(t->shown.extent.y) && is_size(t->shown.extent.z);
}

static bool finish_welcome(welcome *w) {
    const schema *s = &w->schema;
    const ambit_type **shown = amb_take(&w->arena, s->type_count, sizeof(void *));
    if (!shown || w->session.tick_rate == 0 || w->session.tick_rate > MAX_TICK_RATE || !read_descriptors(w)) return false;
    w->session.types = shown;
    w->session.type_count = s->type_count;
    w->session.descriptors = s->descriptors;
    for (size_t i = 0; i < s->type_count; i++) {
        shown[i] = &s->types[i].shown;
        if (!finish_type(w, &s->types[i])) return false;
    }
    for (size_t i = 0; i < s->map_count; i++) {
        const map *m = &s->maps[i];
        if (!is_size(m->chunk_size) || !is_size(m->periods.x) || !is_size(m->periods.y) || !is_size(m->periods.z)) return false;
    }
    return !w->arena.heap->failed;
}

welcome *amb_read_welcome(heap *h, ambit_bytes encoded) {
    welcome *w = amb_alloc(h, sizeof *w);
    if (!w) return NULL;
    arena memory = {.heap = h};
    bool decoded = amb_decode(&memory, &welcome_layout, encoded, w);
    w->arena = memory;
    w->holders = 1;
    if (decoded && finish_welcome(w)) return w;
    amb_release_welcome(w);
    return NULL;
}

void amb_release_welcome(welcome *w) {
    if (!w || --w->holders > 0) return;
    heap *h = w->arena.heap;
    for (size_t i = 0; i < w->schema.type_count; i++) {
        const type *t = &w->schema.types[i];
        for (size_t j = 0; j < t->shown.field_count; j++) amb_release(h, t->fields[j].initial.data);
    }
    amb_table_free(h, &w->catalogue);
    amb_arena_free(&w->arena);
    amb_free(h, w);
}

const map *amb_map(const welcome *w, const char *name) {
    if (!w || !name) return NULL;
    ambit_bytes pattern = {name, strcspn(name, "/")};
    for (size_t i = 0; i < w->schema.map_count; i++)
        if (amb_equal(ambit_str(w->schema.maps[i].name), pattern)) return &w->schema.maps[i];
    return NULL;
}

int64_t amb_period_steps(const loop *l, int axis, scale s) {
    if (!l || amb_axis(l->periods, axis) == 0) return 0;
    int64_t steps = amb_to_steps(s, amb_axis(l->periods, axis));
    return steps > 1 ? steps : 1;
}

bool amb_admits(const field *f, uint32_t audience, const blob *teams) {
    if (f->audience <= audience) return true;
    size_t size = strlen(f->team);
    for (const char *team = amb_text(teams); size > 0 && *team; team += strspn(team, " ")) {
        if (strncmp(team, f->team, size) == 0 && team[size] == '/') return true;
        team += strcspn(team, " ");
    }
    return false;
}

static bool lists(ambit_names names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0) return true;
    return false;
}

bool ambit_type_is(const ambit_type *t, const char *name) {
    return name && (strcmp(t->name, name) == 0 || lists(t->was, name));
}

const ambit_field *ambit_find_field(const ambit_type *t, const char *name) {
    for (size_t i = 0; name && i < t->field_count; i++)
        if (*t->fields[i]->name == *name && strcmp(t->fields[i]->name, name) == 0) return t->fields[i];
    for (size_t i = 0; name && i < t->field_count; i++)
        if (lists(t->fields[i]->was, name)) return t->fields[i];
    return NULL;
}
