/* Each event of the C SDK becomes a call of one of client.gd's methods. */
#include "core.h"

variant of_value(const ambit_field *field, ambit_value value) {
    if (!field || (value.unset && field->optional)) return NIL;
    switch (field->form) {
    case AMBIT_FORM_BOOL: return of_bool(value.number != 0);
    case AMBIT_FORM_SIGNED: return field->precision > 0 ? of_float(ambit_number(field, value)) : of_int(value.number);
    case AMBIT_FORM_UNSIGNED: return of_int(value.number);
    case AMBIT_FORM_FLOAT:
    case AMBIT_FORM_DOUBLE: return of_float(ambit_number(field, value));
    case AMBIT_FORM_STRING: return of_string(value.data);
    default: return of_bytes(value.data);
    }
}

variant of_chunk(const ambit_chunk *chunk) {
    return LIST(of_text(chunk->map), of_int(chunk->x), of_int(chunk->y), of_int(chunk->z));
}

#define TELL(method, ...) discard(CALL(host, method, __VA_ARGS__))

void tell_event(void *user, const ambit_event *e) {
    const variant *host = &((core *)user)->host;
    variant entity = of_pointer(e->entity);
    switch (e->kind) {
    case AMBIT_EVENT_READY: TELL("_on_session", of_text("logged_in")); break;
    case AMBIT_EVENT_TEAMS: TELL("_on_session", of_text("teams_changed")); break;
    case AMBIT_EVENT_RESUMED: TELL("_on_session", of_text("resumed")); break;
    case AMBIT_EVENT_SYNCED: TELL("emit_signal", of_text("synced")); break;
    case AMBIT_EVENT_ORIGIN: TELL("emit_signal", of_text("origin_shifted"), of_point(*e->shift)); break;
    case AMBIT_EVENT_STALLED: TELL("emit_signal", of_text("stall_changed"), of_bool(e->stalled)); break;
    case AMBIT_EVENT_TRANSPORT: TELL("emit_signal", of_text("transport_changed"), of_text(e->text)); break;
    case AMBIT_EVENT_GATEWAY: TELL("emit_signal", of_text("gateway_changed"), of_text(e->text)); break;
    case AMBIT_EVENT_REFUSED: TELL("_on_refused", of_text(ambit_code_name(e->reply->code)), of_text(e->reply->message)); break;
    case AMBIT_EVENT_DISCONNECTED:
        TELL("_on_disconnected", of_text(ambit_reason_name(e->reason)), of_text(e->text), of_bool(e->retrying));
        break;
    case AMBIT_EVENT_ADD: TELL("_on_add", entity); break;
    case AMBIT_EVENT_LEVEL: TELL("_on_header", entity, of_text("level_changed")); break;
    case AMBIT_EVENT_OWNER: TELL("_on_header", entity, of_text("owner_changed")); break;
    case AMBIT_EVENT_PARENT: TELL("_on_header", entity, of_text("parent_changed")); break;
    case AMBIT_EVENT_SHARE: TELL("_on_header", entity, of_text("teams_changed")); break;
    case AMBIT_EVENT_IMAGE: TELL("_on_header", entity, of_text("wrapped")); break;
    case AMBIT_EVENT_SHOW:
    case AMBIT_EVENT_HIDE: TELL("_on_header", entity, of_text("shown_changed")); break;
    case AMBIT_EVENT_CROSS: TELL("_on_cross", entity, of_chunk(e->from), of_chunk(e->to)); break;
    case AMBIT_EVENT_MOVE: TELL("_on_move", entity, of_bool(e->teleport)); break;
    case AMBIT_EVENT_CHANGE: TELL("_on_change", entity, of_text(e->field->name), of_value(e->field, *e->value)); break;
    case AMBIT_EVENT_REMOVE: TELL("_on_remove", entity, of_bool(e->destroyed)); break;
    case AMBIT_EVENT_DRAW: TELL("_on_draw", entity); break;
    case AMBIT_EVENT_UNDRAW: TELL("_on_undraw", entity, of_bool(e->destroyed)); break;
    case AMBIT_EVENT_CALL:
        TELL("_on_call", entity, of_int((int64_t)e->call->id), of_text(e->call->type), of_text(e->call->method),
             of_text(e->call->from), of_bytes(e->call->args));
        break;
    default: break; /* Only a server hears of who joins and leaves. */
    }
}
