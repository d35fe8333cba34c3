/* The methods of AmbitCore, and how Godot learns of them. */
#include "core.h"

#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const char *text_at(request *r, size_t index) {
    return to_text(&r->scratch, r->arguments[index]);
}

static ambit_entity *entity_of(const request *r) {
    return to_pointer(r->arguments[0]);
}

static const ambit_field *field_of(request *r) {
    return ambit_find_field(entity_of(r)->type, text_at(r, 1));
}

static variant of_names(ambit_names names) {
    variant list = of_list(0, NULL);
    for (size_t i = 0; i < names.count; i++) append(&list, of_text(names.items[i]));
    return list;
}

/* ---- The client ---- */

static void fetch_token(void *user, ambit_client *client) {
    (void)client;
    discard(call(&((core *)user)->host, "_on_fetch_token", 0, NULL));
}

static variant open_client(request *r) {
    core *self = r->core;
    const variant *given = r->arguments[2];
    arena *a = &r->scratch;
    self->host = copy(r->arguments[0]);
    self->platform = copy(r->arguments[1]);

    variant urls = member(given, "fallbacks");
    size_t count = size_of(&urls);
    const char **fallbacks = (const char **)arena_take(a, count, sizeof *fallbacks);
    for (size_t i = 0; i < count; i++) fallbacks[i] = take_text(a, item(&urls, i));
    drop(&urls);

    ambit_config config = {
        .url = take_text(a, member(given, "url")),
        .fallbacks = {fallbacks, count},
        .token = take_text(a, member(given, "token")),
        .user_name = take_text(a, member(given, "user")),
        .role = take_bool(member(given, "spectates")) ? AMBIT_SPECTATOR : AMBIT_PLAYER,
        .platform = platform_of(self),
        .user = self,
        .on_event = tell_event,
        .fetch_token = take_bool(member(given, "fetches")) ? fetch_token : NULL,
        .cushion_ms = take_float(member(given, "cushion")) * 1000,
        .smoothing_ms = take_float(member(given, "smoothing")) * 1000,
    };
    if (!take_bool(member(given, "datagrams"))) config.platform.open_udp = NULL;
    self->client = ambit_create(&config);
    return of_bool(self->client != NULL);
}

static variant poll_client(request *r) {
    bool goes_on = ambit_poll(r->client);
    ambit_frame(r->client);
    return of_bool(goes_on);
}

static variant flush(request *r) {
    ambit_flush(r->client);
    return NIL;
}

static variant close_client(request *r) {
    ambit_close(r->client);
    return NIL;
}

static variant give_token(request *r) {
    const char *token = text_at(r, 0);
    ambit_give_token(r->client, *token ? token : NULL);
    return NIL;
}

static variant session(request *r) {
    const ambit_session *s = ambit_session_of(r->client);
    variant owned = of_list(0, NULL);
    for (size_t i = 0; i < s->owned_count; i++) append(&owned, of_int((int64_t)s->owned[i]));
    return LIST(of_text(s->user), of_names(s->teams), of_int(s->tick_rate), owned, of_names(s->owned_types));
}

static variant is_online(request *r) {
    return of_bool(ambit_is_connected(r->client));
}

static variant is_synced(request *r) {
    return of_bool(ambit_is_synced(r->client));
}

static variant time_now(request *r) {
    return of_float(ambit_now_ms(r->client) / 1000);
}

static variant corrections(request *r) {
    return of_int((int64_t)ambit_corrections(r->client));
}

/* Takes a type's present name, and the name that generated code has. */
static variant type_is(request *r) {
    const ambit_session *s = ambit_session_of(r->client);
    const char *present = text_at(r, 0);
    const char *known = text_at(r, 1);
    for (size_t i = 0; i < s->type_count; i++)
        if (ambit_type_is(s->types[i], present)) return of_bool(ambit_type_is(s->types[i], known));
    return of_bool(false);
}

/* ---- Entities ---- */

static variant find(request *r) {
    return of_pointer(ambit_find(r->client, (ambit_id)to_int(r->arguments[0])));
}

static variant find_named(request *r) {
    return of_pointer(ambit_find_named(r->client, text_at(r, 0), text_at(r, 1)));
}

static variant header(request *r) {
    const ambit_entity *e = entity_of(r);
    return LIST(of_text(e->type->name), of_int((int64_t)e->id), of_text(e->name), of_text(e->owner), of_text(e->map),
                of_int((int64_t)e->parent), of_int(e->level), of_bool(e->owned), of_text(e->teams));
}

static variant position(request *r) {
    return of_point(ambit_at(entity_of(r)));
}

static variant drawn_position(request *r) {
    return of_point(ambit_drawn_at(entity_of(r)));
}

static variant heading(request *r) {
    return of_float(ambit_heading(entity_of(r)));
}

static variant is_elsewhere(request *r) {
    return of_bool(ambit_is_elsewhere(entity_of(r)));
}

static variant field(request *r) {
    const ambit_field *f = field_of(r);
    return of_value(f, ambit_get(entity_of(r), f));
}

static variant has_field(request *r) {
    return of_bool(!ambit_get(entity_of(r), field_of(r)).unset);
}

static variant present_name(request *r) {
    const ambit_field *f = field_of(r);
    return of_text(f ? f->name : "");
}

static variant field_is_double(request *r) {
    return of_bool(ambit_is_double(r->client, field_of(r), NULL, 0));
}

/* Takes a struct's full name, and a member's number. */
static variant member_is_double(request *r) {
    return of_bool(ambit_is_double(r->client, NULL, text_at(r, 0), (uint32_t)to_int(r->arguments[1])));
}

static variant predicted_state(request *r) {
    ambit_bytes state = {0};
    return ambit_predicted_state(entity_of(r), &state) ? of_bytes(state) : NIL;
}

/* ---- The origin and chunks ---- */

static variant origin(request *r) {
    return of_point(ambit_origin(r->client));
}

static variant set_origin(request *r) {
    ambit_set_origin(r->client, to_point(r->arguments[0]));
    return NIL;
}

static variant keep_origin_within(request *r) {
    ambit_keep_origin_within(r->client, to_float(r->arguments[0]));
    return NIL;
}

static variant loop(request *r) {
    return of_point(ambit_loop(r->client, text_at(r, 0)));
}

static variant track_chunks(request *r) {
    ambit_track_chunks(r->client);
    return NIL;
}

static variant set_loaded(request *r) {
    ambit_chunk chunk = {text_at(r, 0), to_int(r->arguments[1]), to_int(r->arguments[2]), to_int(r->arguments[3])};
    ambit_set_loaded(r->client, chunk, to_bool(r->arguments[4]));
    return NIL;
}

static variant chunk_at(request *r) {
    ambit_chunk chunk = ambit_chunk_at(r->client, text_at(r, 0), to_point(r->arguments[1]));
    return of_chunk(&chunk);
}

static variant conceal(request *r) {
    ambit_conceal(entity_of(r), to_bool(r->arguments[1]));
    return NIL;
}

static variant is_shown(request *r) {
    return of_bool(ambit_is_shown(entity_of(r)));
}

/* ---- The class ---- */

typedef struct method {
    const char *name;
    variant (*run)(request *r);
} method;

static method methods[] = {
    {"open", open_client},
    {"poll", poll_client},
    {"flush", flush},
    {"close", close_client},
    {"give_token", give_token},
    {"session", session},
    {"is_online", is_online},
    {"is_synced", is_synced},
    {"time", time_now},
    {"corrections", corrections},
    {"type_is", type_is},
    {"send", send_command},
    {"move", send_move},
    {"draw", add_model},
    {"find", find},
    {"find_named", find_named},
    {"header", header},
    {"position", position},
    {"drawn_position", drawn_position},
    {"heading", heading},
    {"is_elsewhere", is_elsewhere},
    {"field", field},
    {"has_field", has_field},
    {"present_name", present_name},
    {"field_is_double", field_is_double},
    {"member_is_double", member_is_double},
    {"predicted_state", predicted_state},
    {"origin", origin},
    {"set_origin", set_origin},
    {"keep_origin_within", keep_origin_within},
    {"loop", loop},
    {"track_chunks", track_chunks},
    {"set_loaded", set_loaded},
    {"chunk_at", chunk_at},
    {"conceal", conceal},
    {"is_shown", is_shown},
};

static GDExtensionInterfaceGetProcAddress find_function;
static GDExtensionClassLibraryPtr library;
static text class_name, parent_name;

static void call_method(void *user, GDExtensionClassInstancePtr instance, const GDExtensionConstVariantPtr *arguments,
                        GDExtensionInt count, GDExtensionVariantPtr result, GDExtensionCallError *error) {
    static const variant absent;
    const method *m = user;
    request r = {.core = instance, .client = ((core *)instance)->client};
    error->error =
        (r.client == NULL) == (m->run == open_client) ? GDEXTENSION_CALL_OK : GDEXTENSION_CALL_ERROR_INSTANCE_IS_NULL;
    if (error->error != GDEXTENSION_CALL_OK) return;
    for (size_t i = 0; i < COUNT(r.arguments); i++) r.arguments[i] = (GDExtensionInt)i < count ? arguments[i] : &absent;
    hand_over(result, m->run(&r));
    arena_free(&r.scratch);
}

static GDExtensionObjectPtr create_core(void *user, GDExtensionBool notify) {
    (void)user;
    (void)notify;
    core *self = calloc(1, sizeof *self);
    if (!self) abort();
    GDExtensionObjectPtr object =
        ((GDExtensionInterfaceClassdbConstructObject2)find_function("classdb_construct_object2"))(&parent_name);
    ((GDExtensionInterfaceObjectSetInstance)find_function("object_set_instance"))(object, &class_name, self);
    return object;
}

static void free_core(void *user, GDExtensionClassInstancePtr instance) {
    (void)user;
    core *self = instance;
    if (self->client) ambit_destroy(self->client);
    drop_models(self);
    drop(&self->host);
    drop(&self->platform);
    arena_free(&self->memory);
    free(self);
}

/* Each method takes any arguments, so that Godot calls it with variants alone. */
static void register_method(method *m) {
    enum { NIL_IS_VARIANT = 1 << 17 };
    text name = new_name(m->name);
    text empty = {0};
    GDExtensionPropertyInfo result = {.name = &empty, .class_name = &empty, .hint_string = &empty, .usage = NIL_IS_VARIANT};
    GDExtensionClassMethodInfo info = {
        .name = &name,
        .method_userdata = m,
        .call_func = call_method,
        .method_flags = GDEXTENSION_METHOD_FLAG_NORMAL | GDEXTENSION_METHOD_FLAG_VARARG,
        .has_return_value = true,
        .return_value_info = &result,
    };
    ((GDExtensionInterfaceClassdbRegisterExtensionClassMethod)find_function("classdb_register_extension_class_method"))(
        library, &class_name, &info);
    drop_name(&name);
}

static void initialize(void *user, GDExtensionInitializationLevel level) {
    (void)user;
    if (level != GDEXTENSION_INITIALIZATION_SCENE) return;
    class_name = new_name("AmbitCore");
    parent_name = new_name("RefCounted");
    GDExtensionClassCreationInfo5 info = {
        .is_exposed = true, .create_instance_func = create_core, .free_instance_func = free_core};
    ((GDExtensionInterfaceClassdbRegisterExtensionClass5)find_function("classdb_register_extension_class5"))(
        library, &class_name, &parent_name, &info);
    for (size_t i = 0; i < COUNT(methods); i++) register_method(&methods[i]);
}

static void deinitialize(void *user, GDExtensionInitializationLevel level) {
    (void)user;
    if (level != GDEXTENSION_INITIALIZATION_SCENE) return;
    ((GDExtensionInterfaceClassdbUnregisterExtensionClass)find_function("classdb_unregister_extension_class"))(library,
                                                                                                               &class_name);
    drop_name(&class_name);
    drop_name(&parent_name);
}

#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
    GDExtensionBool ambit_godot_init(GDExtensionInterfaceGetProcAddress find_in_godot, GDExtensionClassLibraryPtr this_library,
                                     GDExtensionInitialization *initialization) {
    find_function = find_in_godot;
    library = this_library;
    load_variants(find_function);
    *initialization = (GDExtensionInitialization){GDEXTENSION_INITIALIZATION_SCENE, NULL, initialize, deinitialize};
    return true;
}
