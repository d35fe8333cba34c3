/* The JSON lines of ambit connect, which docs/commands.md#connect describes. */
#ifndef LINES_H
#define LINES_H

#include "ambit.h"

#include <jansson.h>

/* Carries out commands on one client, and turns what happens into JSON. */
typedef struct session {
    ambit_client *client;
    void (*print)(json_t *line); /* It takes over the reference. */
    /* Calls are counted apart. The answer to one may be on a later line of the input, so a dump must not wait for them. */
    size_t unanswered, calls;
    bool view_opened;
} session;

/* Carries out a line that is not a dump. */
void carry_out(session *s, json_t *line);
void refuse(session *s, json_t *req, ambit_code code, const char *message, int index);
json_t *begin_reply(json_t *req, bool ok);

/* Gives NULL for an event that ambit connect does not print. */
json_t *event_json(const ambit_event *event);
json_t *reply_json(ambit_op op, json_t *req, const ambit_reply *reply);
/* Every entity, in the order of the ids. */
json_t *replica_json(const ambit_client *client);
json_t *id_json(ambit_id id);
json_t *point_json(ambit_point at);
bool parse_id(const char *text, ambit_id *id);

#endif
