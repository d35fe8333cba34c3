/* AmbitCore is the C SDK as a Godot class, for the addon's scripts alone. It adds nothing: sockets, signals and types are
 * in GDScript. Scripts hold an entity as its pointer, and must not use that once the C SDK has let the entity go. */
#ifndef AMBIT_GODOT_CORE_H
#define AMBIT_GODOT_CORE_H

#include "variant.h"

typedef struct core {
    ambit_client *client;
    /* The AmbitClient that hears the events, and the AmbitPlatform. */
    variant host, platform;
    /* What lasts as long as the client. */
    arena memory;
    struct model *models;
} core;

/* A call from GDScript. Missing arguments are null, and the scratch memory is freed when the call returns. */
typedef struct request {
    core *core;
    ambit_client *client;
    const variant *arguments[5];
    arena scratch;
} request;

ambit_platform platform_of(core *self);

void tell_event(void *user, const ambit_event *event);
variant of_value(const ambit_field *field, ambit_value value);
variant of_chunk(const ambit_chunk *chunk);

variant send_command(request *r);
variant send_move(request *r);

variant add_model(request *r);
void drop_models(core *self);

#endif
