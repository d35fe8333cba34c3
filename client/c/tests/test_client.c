/* What is particular to a client in C. The conformance cases have the rest. */
#include "fake.h"
#include "unit.h"

#include <string.h>

static struct scene {
    fake host;
    ambit_config config;
    ambit_client *client;
    size_t events, fetches, replies;
    ambit_event last;
    ambit_code code;
    char sent[256];
    size_t sent_size;
    bool closes_on_ready;
} s;

static void on_event(void *user, const ambit_event *event) {
    (void)user;
    s.events++;
    s.last = *event;
    if (s.closes_on_ready) ambit_close(event->client);
}

static void on_reply(void *user, const ambit_reply *reply) {
    (void)user;
    s.replies++;
    s.code = reply->code;
}

static void on_sent(int socket, ambit_bytes message) {
    (void)socket;
    s.sent_size = message.size < sizeof s.sent ? message.size : sizeof s.sent;
    memcpy(s.sent, message.data, s.sent_size);
}

static bool last_sent_holds(const char *text) {
    for (size_t i = 0; i + strlen(text) <= s.sent_size; i++)
        if (memcmp(s.sent + i, text, strlen(text)) == 0) return true;
    return false;
}

static void fetch_later(void *user, ambit_client *client) {
    (void)user;
    (void)client;
    s.fetches++;
}

static int set_up(void **state) {
    (void)state;
    s = (struct scene){.host.sent = on_sent};
    s.config = fake_config(&s.host);
    s.config.on_event = on_event;
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    ambit_destroy(s.client);
    return s.host.live != 0;
}

static bool receive(ambit_bytes message) {
    fake_newest(&s.host)->message = message;
    return ambit_poll(s.client);
}

static void dial(void) {
    s.client = ambit_create(&s.config);
    ambit_poll(s.client);
}

static bool welcome(void) {
    ambit_bytes message = read_file(PREPARED "/attic/welcome");
    bool alive = receive(message);
    free((void *)message.data);
    return alive;
}

static void a_config_that_lacks_something_makes_no_client(void **state) {
    (void)state;
    fake_datagrams(&s.config.platform);
    s.config.platform.hmac_sha256 = NULL;
    assert_null(ambit_create(&s.config));
    assert_null(ambit_create(&(ambit_config){.url = "ws://first.test/ws"}));
}

static void a_callback_may_close_the_client_and_each_command_still_gets_its_reply(void **state) {
    ambit_command ping = {.op = AMBIT_OP_PING};
    (void)state;
    s.closes_on_ready = true;
    dial();
    assert_int_equal(ambit_send(s.client, &ping, on_reply, NULL), AMBIT_OK);
    assert_false(welcome());
    assert_true(s.events == 1 && s.replies == 1 && s.code == AMBIT_UNAVAILABLE && s.host.sockets[0].closed);
    assert_int_equal(ambit_send(s.client, &ping, on_reply, NULL), AMBIT_UNAVAILABLE);
    assert_string_equal(ambit_error(s.client), "the client is closed");
}

static void a_message_that_never_ends_stops_at_max_memory(void **state) {
    /* A piece of 8,192 bytes, which is not the last. */
    static const char piece[7 + 8192] = "\x00\x2a\x83\x40\x0a\x80\x40";
    size_t pieces = 0;
    (void)state;
    s.config.max_memory = 1 << 20;
    dial();
    while (pieces < 128 && receive((ambit_bytes){piece, sizeof piece})) pieces++;
    assert_in_range(pieces, 64, 127);
    assert_true(s.last.kind == AMBIT_EVENT_DISCONNECTED && s.last.reason == AMBIT_OUT_OF_MEMORY && !s.last.retrying);
}

static void a_dial_waits_for_a_token_that_comes_later(void **state) {
    (void)state;
    s.config.fetch_token = fetch_later;
    dial();
    s.host.now_ms += 5000;
    ambit_poll(s.client);
    assert_true(s.fetches == 1 && s.host.dials == 0);
    ambit_give_token(s.client, "late");
    ambit_poll(s.client);
    assert_true(s.host.dials == 1 && last_sent_holds("late"));
}

static void a_first_login_fails_if_no_token_ever_comes(void **state) {
    (void)state;
    s.config.fetch_token = fetch_later;
    dial();
    s.host.now_ms += 15000;
    assert_false(ambit_poll(s.client));
    assert_string_equal(ambit_error(s.client), "fetch_token gave no token");
}

static void a_token_that_is_given_unasked_is_sent_whether_or_not_there_is_a_connection(void **state) {
    (void)state;
    dial();
    welcome();
    ambit_give_token(s.client, "second");
    ambit_poll(s.client);
    assert_true(last_sent_holds("second"));
    s.host.sockets[0].state = AMBIT_SOCKET_BROKEN;
    ambit_poll(s.client);
    ambit_give_token(s.client, "third");
    s.host.now_ms += 1000;
    ambit_poll(s.client);
    assert_true(s.host.dials == 2 && last_sent_holds("third"));
}

static void a_move_allocates_nothing_after_the_first(void **state) {
    ambit_write weight = {"weight", {.as = AMBIT_AS_NUMBER, .number = 2}};
    (void)state;
    dial();
    welcome();
    for (int i = 0; i < 10; i++) {
        if (i == 1) s.host.allocations = 0;
        s.sent_size = 0;
        assert_int_equal(ambit_move(s.client, 1, (ambit_point){i + 1, 0, 0}, &weight, 1), AMBIT_OK);
        ambit_poll(s.client);
        assert_true(last_sent_holds("weight"));
    }
    assert_int_equal(s.host.allocations, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_config_that_lacks_something_makes_no_client),
        TEST(a_callback_may_close_the_client_and_each_command_still_gets_its_reply),
        TEST(a_message_that_never_ends_stops_at_max_memory),
        TEST(a_dial_waits_for_a_token_that_comes_later),
        TEST(a_first_login_fails_if_no_token_ever_comes),
        TEST(a_token_that_is_given_unasked_is_sent_whether_or_not_there_is_a_connection),
        TEST(a_move_allocates_nothing_after_the_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
