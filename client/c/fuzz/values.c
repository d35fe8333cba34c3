/* Takes its input as a field's value. It reaches the decoder of generated structs, and the printer of JSON. */
#include "../src/client.h"
#include "attic/ambit.gen.h"
#include "fake.h"

#include <stdlib.h>

static fake host;
static ambit_client *client;

static void log_in(void) {
    ambit_config config = fake_config(&host);
    ambit_bytes message = read_file(PREPARED "/attic/welcome");
    client = ambit_create(&config);
    ambit_poll(client);
    host.sockets[0].message = message;
    ambit_poll(client);
    free((void *)message.data);
}

/* What has been decoded and encoded once must then stay the same. */
static void check_round_trip(const ambit_layout *layout, ambit_bytes data) {
    buf encoded[2] = {{.heap = &client->heap}, {.heap = &client->heap}};
    void *decoded = amb_take(&client->scratch, 1, layout->size);
    if (ambit_decode(client, NULL, layout, data, decoded) && amb_encode(&encoded[0], layout, decoded)) {
        if (!ambit_decode(client, NULL, layout, amb_contents(&encoded[0]), decoded) ||
            !amb_encode(&encoded[1], layout, decoded))
            abort();
        if (!amb_equal(amb_contents(&encoded[0]), amb_contents(&encoded[1]))) abort();
    }
    amb_buf_free(&encoded[0]);
    amb_buf_free(&encoded[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    if (!client) log_in();
    const ambit_type *trunk = ambit_session_of(client)->types[0];
    ambit_write writes[] = {attic_trunk_write_oddments(NULL), attic_trunk_write_tags(NULL), attic_trunk_write_counts(NULL)};
    for (size_t i = 0; i < COUNT(writes); i++) {
        check_round_trip(writes[i].value.layout, amb_bytes(input, size));
        ambit_value_json(client, ambit_find_field(trunk, writes[i].field), (ambit_value){.data = amb_bytes(input, size)});
    }
    if (!ambit_poll(client)) abort();
    return 0;
}
