/* Plays with generated code and the default platform against a real cluster, which internal/cmd/gen/c_live_test.go starts.
 *
 *     typed attic|pond URL [CA_FILE] */
#include "attic/ambit.gen.h"
#include "skater.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(holds) check(holds, #holds, __LINE__)
#define AWAIT(holds)                                                                                                           \
    for (double until_ms = now_ms() + 30000; !(holds); run_frame()) check(now_ms() < until_ms, #holds, __LINE__)

static ambit_platform platform;
static ambit_client *ann, *ops;
static ambit_id spawned;
static size_t unanswered;

static void check(bool holds, const char *what, int line) {
    if (holds) return;
    (void)fprintf(stderr, "typed.c:%d: %s (%s)\n", line, what, ambit_error(ann));
    _Exit(1);
}

static double now_ms(void) {
    return platform.now_ms(platform.user);
}

static void run_frame(void) {
    poll(NULL, 0, 5);
    CHECK(ambit_poll(ann) && ambit_poll(ops));
    ambit_frame(ann);
}

static void on_reply(void *user, const ambit_reply *reply) {
    check(reply->code == AMBIT_OK, reply->message, __LINE__);
    if (reply->id) spawned = reply->id;
    if (user) CHECK(attic_trunk_appraise_result(ops, reply, user) && strcmp(((attic_tag *)user)->text.data, "dusty") == 0);
    unanswered--;
}

static void run(ambit_client *client, ambit_command command, attic_tag *result) {
    CHECK(ambit_send(client, &command, on_reply, result) == AMBIT_OK);
    unanswered++;
    AWAIT(unanswered == 0);
}

static struct {
    bool udp, creaked, weighed;
    size_t tags;
} heard;

static void on_tags(void *user, attic_trunk *e, attic_trunk_tags_list tags) {
    (void)e;
    if (!user) heard.tags = tags.count;
}

static void on_weight(void *user, attic_trunk *e, float weight) {
    heard.weighed |= !user && weight == 1.5F && attic_trunk_has_weight(e);
}

static void on_creak(void *user, const ambit_call *call, const attic_tag *tag) {
    heard.creaked |= !user && strcmp(call->from, "ann") == 0 && tag->next && tag->next->has_pence && tag->next->pence == -3;
}

static void on_appraise(void *user, const ambit_call *call, const attic_tag *tag) {
    ambit_command answer =
        attic_trunk_answer_appraise(call, &(attic_tag){.text = tag->text, .priceless = true, .has_priceless = true});
    CHECK(!user && ambit_send(ops, &answer, NULL, NULL) == AMBIT_OK);
}

/* The user is NULL for the server's client. */
static void on_event(void *user, const ambit_event *event) {
    static const attic_trunk_listener trunks = {
        .tags_changed = on_tags, .weight_changed = on_weight, .on_creak = on_creak, .on_appraise = on_appraise};
    attic_trunk_dispatch(&trunks, user, event);
    if (event->kind == AMBIT_EVENT_REFUSED) check(event->reply->code == AMBIT_RATE_LIMITED, event->reply->message, __LINE__);
    if (event->kind == AMBIT_EVENT_TRANSPORT && user) heard.udp |= strcmp(event->text, "udp") == 0;
}

static bool has_the_scalars(const attic_trunk *e) {
    return strcmp(attic_trunk_label(e).data, "\"⚓\"\n") == 0 && attic_trunk_serial(e) == UINT64_MAX &&
           attic_trunk_weight(e) == 1.5F && attic_trunk_wood(e) == ATTIC_WOOD_ROTTEN && attic_trunk_scrap(e).size == 2 &&
           attic_trunk_locked(e);
}

static void play_in_the_attic(void) {
    attic_tag tags[] = {{.text = ambit_str("dusty"), .next = &(attic_tag){.pence = -3, .has_pence = true}},
                        {.text = ambit_str("")}};
    attic_trunk_tags_list list = {tags, 2};
    ambit_write first = attic_trunk_write_tags(&list);
    run(ann, (ambit_command){AMBIT_OP_SPAWN, .type = ATTIC_TRUNK, .map = ATTIC_MAP_LOFT, .fields = &first, .field_count = 1},
        NULL);
    run(ann, (ambit_command){AMBIT_OP_VIEW, .id = spawned}, NULL);
    run(ops, (ambit_command){AMBIT_OP_VIEW, .id = spawned}, NULL);
    AWAIT(ambit_is_synced(ann) && ambit_is_synced(ops) && heard.udp && heard.tags == 2);
    const attic_trunk *mine = attic_as_trunk(ambit_find(ann, spawned));
    const attic_trunk *theirs = attic_as_trunk(ambit_find(ops, spawned));

    ambit_write scalars[] = {attic_trunk_write_label(ambit_str("\"⚓\"\n")),
                             attic_trunk_write_serial(UINT64_MAX),
                             attic_trunk_write_weight(1.5F),
                             attic_trunk_write_wood(ATTIC_WOOD_ROTTEN),
                             attic_trunk_write_scrap((ambit_bytes){"\0\xff", 2}),
                             attic_trunk_write_locked(true)};
    CHECK(!attic_trunk_has_weight(mine) && ambit_move(ann, spawned, (ambit_point){1, 2, 3}, scalars, 6) == AMBIT_OK);
    CHECK(has_the_scalars(mine) && ambit_at(&mine->entity).z == 3);
    AWAIT(has_the_scalars(theirs) && heard.weighed && ambit_at(&theirs->entity).z == 3);

    /* What a getter has given outlasts a write of its field, even within the command that writes it. */
    ambit_bytes label = attic_trunk_label(mine);
    ambit_write shifted[] = {attic_trunk_write_label(ambit_str("new")), attic_trunk_write_scrap(label)};
    CHECK(ambit_move(ann, spawned, (ambit_point){1, 2, 3}, shifted, 2) == AMBIT_OK);
    CHECK(strcmp(attic_trunk_scrap(mine).data, label.data) == 0);
    CHECK(ambit_move(ann, spawned, (ambit_point){1, 2, 3}, scalars, 6) == AMBIT_OK);

    attic_trunk_counts_list counts = {&(attic_trunk_counts_entry){ambit_str("moths"), -7}, 1};
    ambit_write others[] = {attic_trunk_write_counts(&counts), attic_trunk_clear_weight()};
    ambit_edit append = {.field = first.field, .change = AMBIT_APPEND, .value = first.value};
    run(ann, (ambit_command){AMBIT_OP_SET, spawned, .fields = others, .field_count = 2, .edits = &append, .edit_count = 1},
        NULL);
    AWAIT(heard.tags == 4 && attic_trunk_tags(mine).count == 4 && !attic_trunk_has_weight(mine));
    CHECK(attic_trunk_counts(mine).items[0].value == -7 && !attic_trunk_has_weight(theirs));

    attic_tag result = {0};
    run(ann, attic_trunk_call_creak(spawned, &tags[0]), NULL);
    run(ops, (ambit_command){AMBIT_OP_SERVE, .names = {(const char *const[]){"Appraise"}, 1}}, NULL);
    run(ann, attic_trunk_call_appraise(spawned, &tags[0]), &result);
    AWAIT(heard.creaked);
    CHECK(result.priceless);
}

/* The skater crosses a border between groups, with a puck attached two metres to its side. */
static void play_on_the_pond(void) {
    static float push;
    ambit_model model = skater_model(&push);
    ambit_write pace = pond_skater_write_pace(8);
    CHECK(ambit_predict(ann, &model) == AMBIT_OK && ambit_interpolate(ann, POND_PUCK) == AMBIT_OK);
    CHECK(ambit_interpolate(ann, POND_PUCK) == AMBIT_EXISTS && ambit_interpolate(ann, "Duck") == AMBIT_NOT_FOUND);
    run(ops, (ambit_command){AMBIT_OP_SPAWN, .type = POND_PUCK, .map = POND_MAP_ICE, .at = &(ambit_point){-4, 2, 0}}, NULL);
    ambit_id puck = spawned;
    run(ops,
        (ambit_command){AMBIT_OP_SPAWN, .type = POND_SKATER, .map = POND_MAP_ICE, .owner = "ann",
                        .at = &(ambit_point){-4, 0, 0}, .fields = &pace, .field_count = 1},
        NULL);
    run(ops, (ambit_command){AMBIT_OP_ATTACH, puck, .parent = spawned}, NULL);
    run(ann, (ambit_command){AMBIT_OP_VIEW, .id = spawned}, NULL);
    AWAIT(ambit_next_drawn(ann, NULL) && ambit_next_drawn(ann, ambit_next_drawn(ann, NULL)));
    const ambit_entity *me = ambit_find(ann, spawned);

    pond_body body = {0};
    bool was_ahead = false;
    push = 1;
    AWAIT((was_ahead |= ambit_predicted_state(me, &body) && body.x > ambit_at(me).x + 0.1, ambit_at(me).x > 8));
    ambit_point carried = ambit_drawn_at(ambit_find(ann, puck));
    CHECK(was_ahead && fabs(carried.x - ambit_drawn_at(me).x) < 0.001 && carried.y == 2);
    ambit_seen seen = ambit_aim(me, &(ambit_ray){ambit_drawn_at(me), {0, 1, 0}});
    CHECK(seen.count == 2 && seen.sightings[0].id == me->id && seen.sightings[1].at.x == carried.x &&
          seen.time_ms < ambit_now_ms(ann));
    push = 0;
    AWAIT(ambit_predicted_state(me, &body) && body.effort == pond_skater_body(pond_as_skater(me)).effort &&
          fabs(ambit_drawn_at(me).x - ambit_at(me).x) < 0.01);
    printf("corrections: %d\n", (int)ambit_corrections(ann));
}

int main(int count, char **words) {
    if (count < 3 || !ambit_net_open(&platform, words[3])) return 2;
    ann = ambit_create(
        &(ambit_config){.url = words[2], .user_name = "ann", .platform = platform, .user = &ann, .on_event = on_event});
    ops = ambit_create(
        &(ambit_config){.url = words[2], .user_name = "ops", .role = AMBIT_SERVER, .platform = platform, .on_event = on_event});
    AWAIT(ambit_is_connected(ann) && ambit_is_connected(ops));
    if (strcmp(words[1], "attic") == 0)
        play_in_the_attic();
    else
        play_on_the_pond();
    ambit_destroy(ann);
    ambit_destroy(ops);
    ambit_net_close(&platform);
    return 0;
}
