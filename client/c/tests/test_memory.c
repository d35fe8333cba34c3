/* Plays conformance cases again and again, with each allocation in turn as the one that fails. */
#include "play.h"
#include "unit.h"

#include <string.h>

static size_t count_farewells(json_t *said) {
    json_t *events = json_object_get(said, "events");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const char *reason = json_string_value(json_object_get(json_array_get(events, i), "reason"));
        count += reason && strcmp(reason, "out_of_memory") == 0;
    }
    json_decref(said);
    return count;
}

/* Returns whether the allocation was reached. */
static bool play_with_failure(json_t *steps, size_t fail_at) {
    player *p = &the_player;
    size_t farewells = 0;
    p->fail_at = fail_at;
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i);
        farewells += count_farewells(play(step));
        /* Time passes until the client has dialled, if it should. */
        json_t *pause = json_pack("{si}", "wait", 100);
        int dials = p->host.dials + (int)json_array_size(json_object_get(step, "dials"));
        for (double ms = json_number_value(json_object_get(step, "within")); ms > 0 && p->host.dials < dials;) {
            farewells += count_farewells(play(pause));
            ms -= 100;
        }
        json_decref(pause);
    }
    json_t *nothing = json_object();
    farewells += count_farewells(play(nothing));
    json_decref(nothing);

    bool reached = p->host.allocations >= fail_at;
    if (p->session.client) assert_int_equal(farewells, reached);
    if (p->session.client && reached) assert_false(ambit_poll(p->session.client));
    stop_playing();
    assert_int_equal(p->session.unanswered + p->session.calls, 0);
    assert_int_equal(p->host.live, 0);
    for (int i = 0; i < p->host.dials; i++) assert_true(p->host.sockets[i].closed);
    return reached;
}

static void play_case(const char *path) {
    json_t *file = json_load_file(path, JSON_ALLOW_NUL, NULL);
    size_t fail_at = 1;
    while (play_with_failure(json_object_get(file, "steps"), fail_at)) fail_at++;
    assert_true(fail_at > 3);
    json_decref(file);
}

static void a_failed_allocation_ends_the_client_once_and_leaks_nothing(void **state) {
    static const char *const quick[] = {"resume_eventful", "resume_owner", "chunks_extent", "prediction_loop",
                                        "patch",           "pieces",       "teams_resume"};
    (void)state;
    if (getenv("AMBIT_LONG")) each_file(CONFORMANCE "/cases/*.json", play_case);
    for (size_t i = 0; i < sizeof quick / sizeof *quick; i++) {
        char path[4096];
        (void)snprintf(path, sizeof path, "%s/cases/%s.json", CONFORMANCE, quick[i]);
        play_case(path);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_failed_allocation_ends_the_client_once_and_leaks_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
