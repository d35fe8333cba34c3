/* Plays the vectors of docs/datagram-link.md. */
#include "../src/link.h"
#include "fake.h"
#include "unit.h"

#include <jansson.h>

typedef struct end {
    datagram_link *link;
    envelope envelope;
    double offered_at_ms;
    bool is_udp; /* Otherwise it is WebTransport, whose datagrams are just a number and a packet. */
    json_t *did;
} end;

/* It gives the cipher and the MAC. */
static ambit_platform platform;

static void note(end *e, const char *list, ambit_bytes bytes) {
    char *digits = to_hex(bytes);
    if (!json_object_get(e->did, list)) json_object_set_new(e->did, list, json_array());
    json_array_append_new(json_object_get(e->did, list), json_string(digits));
    free(digits);
}

static void send_socket(void *user, ambit_bytes message) {
    note(user, "sent_socket", message);
}

static void send_datagram(void *user, uint32_t number, ambit_bytes packet) {
    end *e = user;
    uint8_t datagram[MAX_DATAGRAM] = {(uint8_t)(number >> 24), (uint8_t)(number >> 16), (uint8_t)(number >> 8),
                                      (uint8_t)number};
    memcpy(datagram + 4, packet.data, packet.size);
    note(e, "sent_datagrams",
         amb_bytes(datagram, e->is_udp ? amb_seal(&e->envelope, number, packet, datagram) : 4 + packet.size));
}

static link_fault take_socket(end *e, heap *h, double at_ms, ambit_bytes message) {
    if (e->link || !amb_is_packet(message)) {
        link_fault fault = e->link ? amb_link_take_socket(e->link, at_ms - e->offered_at_ms, message) : LINK_FINE;
        if (!fault && !amb_is_packet(message)) note(e, "messages", message);
        return fault;
    }
    ambit_bytes offer = amb_bytes(message.data + 3, message.size - 3);
    ambit_bytes keys = amb_find_record(offer, 3).data;
    memcpy(e->envelope.keys, keys.data, keys.size);
    e->envelope.id = (uint32_t)amb_find_record(offer, 2).bits;
    e->is_udp = keys.size > 0;
    e->offered_at_ms = at_ms;
    link_carriers udp = {e, send_socket, send_datagram, ENVELOPE_HEAD, ENVELOPE_TAIL, MAX_DATAGRAM};
    e->link = amb_new_link(h, e->is_udp ? udp : (link_carriers){e, send_socket, send_datagram, 4, 0, 1024});
    return LINK_FINE;
}

static link_fault take_datagram(end *e, double at_ms, ambit_bytes datagram) {
    uint8_t *bytes = (uint8_t *)datagram.data;
    uint32_t number = 0;
    ambit_bytes packet = amb_bytes(bytes + 4, datagram.size - 4);
    for (size_t i = 0; i < 4 && i < datagram.size; i++) number = number << 8 | bytes[i];
    link_fault fault = e->is_udp ? amb_unseal(&e->envelope, bytes, datagram.size, &number, &packet) : LINK_FINE;
    return fault ? fault : amb_link_take_datagram(e->link, at_ms - e->offered_at_ms, number, packet);
}

static void play_step(end *e, heap *h, json_t *step) {
    static const char *const faults[] = {NULL, "size", "forged", "repeated", "malformed"};
    static const char *const inputs[] = {"send", "socket", "datagram"};
    double at_ms = json_number_value(json_object_get(step, "at"));
    link_fault fault = LINK_FINE;
    for (size_t i = 0; i < COUNT(inputs); i++) {
        if (!json_object_get(step, inputs[i])) continue;
        ambit_bytes input = from_hex(json_string_value(json_object_get(step, inputs[i])));
        if (i == 0 && e->link)
            amb_link_send(e->link, input);
        else if (i == 0)
            send_socket(e, input);
        else
            fault = i == 1 ? take_socket(e, h, at_ms, input) : take_datagram(e, at_ms, input);
        free((void *)input.data);
        json_object_del(step, inputs[i]);
    }
    for (ambit_bytes message; e->link && amb_link_next(e->link, &message) == LINK_FINE && message.data;)
        note(e, "messages", message);
    if (e->link) amb_link_flush(e->link, at_ms - e->offered_at_ms);
    json_object_set_new(e->did, "error", json_string(faults[fault]));
    json_object_set_new(e->did, "on_datagrams", json_boolean(e->link && e->link->on_datagrams));
    json_object_set(e->did, "at", json_object_get(step, "at"));
}

static void play_vector(const char *path) {
    fake host = {0};
    heap h = {.reallocate = fake_config(&host).reallocate, .user = &host, .limit = SIZE_MAX};
    end e = {.envelope.platform = &platform};
    json_t *vector = json_load_file(path, 0, NULL);
    json_t *steps = json_object_get(vector, "steps");
    assert_true(json_array_size(steps) > 0);
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i);
        e.did = json_object();
        play_step(&e, &h, step);
        if (!json_equal(e.did, step))
            fail_msg("%s, step %zu:\n%s\n%s", path, i, json_dumps(e.did, JSON_SORT_KEYS), json_dumps(step, JSON_SORT_KEYS));
        json_decref(e.did);
    }
    json_decref(vector);
    amb_free_link(e.link);
}

static void the_link_does_just_what_each_vector_says(void **state) {
    (void)state;
    assert_true(ambit_net_open(&platform, NULL));
    each_file(CONFORMANCE "/datagram/*.json", play_vector);
    ambit_net_close(&platform);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_link_does_just_what_each_vector_says)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
