/* Generated structs and JSON, against what the Go SDK makes of the same bytes. */
#include "../src/proto.h"
#include "attic/ambit.gen.h"
#include "fake.h"
#include "unit.h"

#include <float.h>
#include <jansson.h>

static fake host;
static ambit_client *client;

static int log_in(void **state) {
    ambit_config config = fake_config(&host);
    ambit_bytes welcome = read_file(PREPARED "/attic/welcome");
    (void)state;
    client = ambit_create(&config);
    ambit_poll(client);
    host.sockets[0].message = welcome;
    ambit_poll(client);
    free((void *)welcome.data);
    return !ambit_session_of(client);
}

static int log_out(void **state) {
    (void)state;
    ambit_destroy(client);
    return 0;
}

static const ambit_field *field_named(const char *name) {
    return ambit_find_field(ambit_session_of(client)->types[0], name);
}

static void assert_prints_as(ambit_bytes data, const char *sample) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/attic/%s.json", PREPARED, sample);
    const char *text = ambit_value_json(client, field_named("oddments"), (ambit_value){.data = data});
    json_t *want = json_load_file(path, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    json_t *got = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (!json_equal(got, want)) fail_msg("%s is printed as %s", path, text);
    json_decref(want);
    json_decref(got);
}

static void check_sample(const char *path) {
    ambit_bytes data = read_file(path);
    assert_prints_as(data, strrchr(path, '/') + 1);

    attic_oddments read = attic_trunk_read_oddments(client, NULL, (ambit_value){.data = data});
    ambit_datum written = attic_trunk_write_oddments(&read).value;
    heap h = {.reallocate = fake_config(&host).reallocate, .user = &host, .limit = SIZE_MAX};
    buf again = {.heap = &h};
    assert_true(amb_encode(&again, written.layout, written.record));
    assert_prints_as(amb_contents(&again), strrchr(path, '/') + 1);
    amb_buf_free(&again);
    free((void *)data.data);
}

static void a_value_prints_as_in_go_and_so_does_the_struct_that_is_read_from_it(void **state) {
    (void)state;
    each_file(PREPARED "/seeds/values/*", check_sample);
}

static void a_struct_has_the_members_of_its_value(void **state) {
    ambit_bytes data = read_file(PREPARED "/seeds/values/numbers");
    attic_numbers n = attic_trunk_read_oddments(client, NULL, (ambit_value){.data = data}).numbers;
    (void)state;
    assert_true(n.a == INT32_MIN && n.b == -1 && n.c == -7 && n.d == UINT32_MAX && n.e == UINT32_MAX && n.f == INT64_MIN &&
                n.g == -1);
    assert_true(n.floats_count == 5 && n.floats[4] == -1.5F && n.doubles_count == 4 && n.doubles[0] == 0.1);
    free((void *)data.data);
}

/* The layouts are those of a game that was built while these doubles were floats. */
static void a_float_that_has_become_a_double_is_rounded(void **state) {
    struct narrow {
        const float *items;
        size_t count;
        float single;
    } got;
#define S struct narrow
    const ambit_member in_struct[] = {LIST(9, FLOAT, items, count), VALUE(20, FLOAT, single)};
    const ambit_member in_field[] = {LIST(10, FLOAT, items, count)};
    ambit_layout numbers = LAYOUT(in_struct);
    ambit_layout depths = LAYOUT(in_field);
#undef S
    (void)state;
    numbers.message = "attic.Numbers";
    ambit_bytes data = from_hex("4a109a9999999999b93fffffffffffffef7f"
                                "a101000000000000f8bf"
                                "52080000000000000440");
    assert_true(ambit_decode(client, NULL, &numbers, data, &got));
    assert_true(got.count == 2 && got.items[0] == 0.1F && got.items[1] == FLT_MAX && got.single == -1.5F);
    assert_true(ambit_decode(client, field_named("depths"), &depths, data, &got));
    assert_true(got.count == 1 && got.items[0] == 2.5F);
    free((void *)data.data);
}

static void a_value_that_is_cut_gives_zeros(void **state) {
    ambit_bytes data = read_file(PREPARED "/seeds/values/numbers");
    (void)state;
    assert_int_equal(attic_trunk_read_oddments(client, NULL, (ambit_value){.data = {data.data, data.size - 1}}).numbers.a, 0);
    free((void *)data.data);
}

static void a_struct_that_points_to_itself_and_text_that_is_not_utf8_are_refused(void **state) {
    attic_tag tag = {.next = &tag};
    ambit_command call = attic_trunk_call_creak(1, &tag);
    ambit_write label = attic_trunk_write_label(ambit_str("\xc0\xaf"));
    (void)state;
    assert_int_equal(ambit_send(client, &call, NULL, NULL), AMBIT_INVALID);
    assert_string_equal(ambit_error(client), "a struct nests too deeply");
    assert_int_equal(ambit_move(client, 1, (ambit_point){0}, &label, 1), AMBIT_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_prints_as_in_go_and_so_does_the_struct_that_is_read_from_it),
        cmocka_unit_test(a_struct_has_the_members_of_its_value),
        cmocka_unit_test(a_float_that_has_become_a_double_is_rounded),
        cmocka_unit_test(a_value_that_is_cut_gives_zeros),
        cmocka_unit_test(a_struct_that_points_to_itself_and_text_that_is_not_utf8_are_refused),
    };
    return cmocka_run_group_tests(tests, log_in, log_out);
}
