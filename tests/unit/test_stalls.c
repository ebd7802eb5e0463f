/* Finding stalls, in threads that are made up tick by tick. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "profile/excerpt.h"
#include "sketch.h"
#include "stall/watch.h"

#define LIBC "@/lib/libc.so.6"
#define HOME "main;serve;epoll_wait" LIBC
#define TICK (10 * MILLISECOND)

typedef struct {
    Profile *profile;
    StallWatch *watch;
    uint64_t random, updated_at;
} Scene;

static int open_scene(void **state)
{
    static Scene scene;
    scene = (Scene){.profile = sketch_create()};
    sketch_start_clock(scene.profile);
    scene.profile->timeline.wanted = UINT64_MAX;
    scene.watch = stall_watch_create(scene.profile, 0);
    *state = &scene;
    return 0;
}

static int close_scene(void **state)
{
    Scene *scene = *state;
    stall_watch_destroy(scene->watch);
    profile_destroy(scene->profile);
    return 0;
}

static double chance(Scene *scene)
{
    return (double)(hash_next_random(&scene->random) >> 11) / 0x1p53;
}

static uint64_t now(const Scene *scene)
{
    return scene->profile->run.ticks;
}

/* As a recording does, in a timeline that is soon coarsened. */
static void add(Scene *scene, SampleKey key, uint64_t ticks)
{
    for (uint64_t i = 0; i < ticks; i++) {
        sketch_add(scene->profile, &key, 1);
        if (now(scene) < scene->updated_at + 200)
            continue;
        scene->updated_at = now(scene);
        stall_watch_update(scene->watch);
        timeline_bound(&scene->profile->timeline, 100000, 100000);
    }
}

static void run(Scene *scene, const char *frames, uint64_t ticks)
{
    add(scene, (SampleKey){.stack = sketch_stack(scene->profile, frames)}, ticks);
}

static void wait_in(Scene *scene, const char *frames, const char *call, ObjectKind kind, uint64_t ticks)
{
    add(scene,
        (SampleKey){.stack = sketch_stack(scene->profile, frames),
                    .wait = profile_add_string(scene->profile, call),
                    .state = STATE_WAITING,
                    .object_kind = (uint8_t)kind},
        ticks);
}

static void rest(Scene *scene, uint64_t ticks)
{
    wait_in(scene, HOME, "epoll_wait", OBJECT_EVENTS, ticks);
}

static void await_job(Scene *scene, uint64_t ticks)
{
    wait_in(scene, "worker;take_job;pthread_cond_wait" LIBC, "futex", OBJECT_CONDITION, ticks);
}

/* Turns far shorter than a tick. At a load of 1 it never sleeps, and is seldom seen in its poll. */
static void serve(Scene *scene, double load, uint64_t ticks)
{
    static const char *const work[] = {
        "main;serve;on_read;read" LIBC,        "main;serve;on_read;parse",
        "main;serve;on_read;execute;get;hash", "main;serve;on_read;execute;set;hash",
        "main;serve;on_read;execute;get",      "main;serve;reply;write" LIBC};
    for (uint64_t i = 0; i < ticks; i++) {
        if (chance(scene) >= load)
            rest(scene, 1);
        else
            run(scene, chance(scene) < 0.02 ? HOME : work[(int)(chance(scene) * 6)], 1);
    }
}

static void scan_keys(Scene *scene, uint64_t ticks)
{
    for (uint64_t i = 0; i < ticks; i++)
        run(scene,
            chance(scene) < 0.6 ? "main;serve;on_read;execute;keys;hash"
                                : "main;serve;on_read;execute;keys;match",
            1);
}

static size_t count_stalls(Scene *scene)
{
    stall_watch_update(scene->watch);
    return scene->profile->stalls.count;
}

static const Stall *assert_stall(Scene *scene, uint64_t tick, uint64_t ticks, const char *function)
{
    const Profile *profile = scene->profile;
    count_stalls(scene);
    VECTOR_FOR_EACH (stall, &profile->stalls) {
        if (llabs(stall->time.start - (int64_t)tick * TICK) > 2 * TICK)
            continue;
        assert_in_range((stall->time.end - stall->time.start) / TICK, ticks - 2, ticks + 2);
        assert_string_equal(profile_string(profile, profile_function(profile, stall->function)->name),
                            function);
        return stall;
    }
    fail_msg("no stall at tick %d", (int)tick);
    return NULL;
}

static void a_slow_command_is_found_at_any_load_and_outlasts_coarsening(void **state)
{
    Scene *scene = *state;
    uint64_t starts[22];
    for (int i = 0; i < 22; i++) {
        serve(scene, (i % 11) / 10.0, 3000);
        starts[i] = now(scene);
        scan_keys(scene, 30);
    }
    serve(scene, 1, 20000);
    assert_true(clock_fine_from(scene->profile->timeline.clocks.items) > starts[21]);
    assert_int_equal(count_stalls(scene), 22);
    for (int i = 0; i < 22; i++)
        assert_false(assert_stall(scene, starts[i], 30, "keys")->partial);
}

static void an_hour_of_changing_load_has_none(void **state)
{
    Scene *scene = *state;
    while (now(scene) < 360000)
        serve(scene, chance(scene) < 0.4 ? 1 : pow(chance(scene), 3),
              10 + (uint64_t)(pow(chance(scene), 4) * 3000));
    assert_int_equal(count_stalls(scene), 0);
}

static void the_usual_function_can_stall_too(void **state)
{
    Scene *scene = *state;
    for (int i = 0; i < 600; i++) {
        if (i == 300)
            run(scene, "main;serve;handle", 40);
        rest(scene, 1 + (i % 3 == 0));
        if (i != 299)
            run(scene, "main;serve;handle", 1);
    }
    assert_int_equal(count_stalls(scene), 1);
    assert_stall(scene, 699, 40, "handle");
}

static void a_worker_stalls_only_in_a_job_far_longer_than_its_others(void **state)
{
    Scene *scene = *state;
    for (int i = 0; i < 300; i++) {
        await_job(scene, 1 + (uint64_t)(chance(scene) * 100));
        run(scene, "worker;do_job", 10 + (uint64_t)(chance(scene) * 30));
    }
    assert_int_equal(count_stalls(scene), 0);
    await_job(scene, 10);
    uint64_t start = now(scene);
    run(scene, "worker;do_job", 500);
    await_job(scene, 1000);
    assert_int_equal(count_stalls(scene), 1);
    assert_stall(scene, start, 500, "do_job");
}

static void turns_between_ticks_show_a_worker_to_be_responsive(void **state)
{
    Scene *scene = *state;
    for (int wakes = 0; wakes < 2; wakes++) {
        for (int i = 0; i < 50; i++) {
            await_job(scene, 5);
            if (wakes)
                stall_watch_note_wakeup(scene->watch, 0);
        }
        run(scene, "worker;do_job", 30);
        await_job(scene, 4000);
        assert_int_equal(count_stalls(scene) > 0, wakes);
    }
}

static void a_batch_job_has_none(void **state)
{
    Scene *scene = *state;
    wait_in(scene, "main;usleep" LIBC, "clock_nanosleep", OBJECT_TIME, 50);
    run(scene, "main;load", 100);
    run(scene, "main;solve", 300);
    wait_in(scene, "main;usleep" LIBC, "clock_nanosleep", OBJECT_TIME, 50);
    run(scene, "main;store", 100);
    assert_int_equal(count_stalls(scene), 0);
}

static void a_loop_whose_every_turn_is_long_has_none(void **state)
{
    Scene *scene = *state;
    for (int i = 0; i < 100; i++) {
        rest(scene, 70);
        run(scene, "main;serve;flush", 30);
    }
    assert_int_equal(count_stalls(scene), 0);
}

static void starting_up_and_shutting_down_are_none(void **state)
{
    Scene *scene = *state;
    run(scene, "main;load", 100);
    serve(scene, 0.3, 1000);
    run(scene, "main;save", 100);
    assert_int_equal(count_stalls(scene), 0);
}

static void a_hang_grows_until_it_ends(void **state)
{
    Scene *scene = *state;
    serve(scene, 0.3, 200);
    rest(scene, 1);
    scan_keys(scene, 100);
    assert_true(assert_stall(scene, 201, 100, "keys")->partial);
    scan_keys(scene, 29900);
    assert_true(assert_stall(scene, 201, 30000, "keys")->partial);
    rest(scene, 1);
    serve(scene, 0.3, 500);
    assert_false(assert_stall(scene, 201, 30000, "keys")->partial);
    assert_int_equal(count_stalls(scene), 1);
}

static void a_wait_inside_a_handler_is_not_the_loops(void **state)
{
    Scene *scene = *state;
    serve(scene, 0.2, 500);
    rest(scene, 1);
    wait_in(scene, "main;serve;on_read;resolve;poll" LIBC, "poll", OBJECT_EVENTS, 50);
    rest(scene, 100);
    assert_stall(scene, 501, 50, "resolve");
}

static void a_quiet_loop_that_sleeps_for_good_is_not_at_home_there(void **state)
{
    Scene *scene = *state;
    rest(scene, 100);
    wait_in(scene, "main;serve;flush_periodically;usleep" LIBC, "clock_nanosleep", OBJECT_TIME, 1000);
    assert_true(assert_stall(scene, 100, 1000, "flush_periodically")->partial);
}

static void a_pause_in_sampling_is_not_counted_in(void **state)
{
    Scene *scene = *state;
    serve(scene, 0.3, 500);
    rest(scene, 1);
    scan_keys(scene, 30);
    timeline_mark(&scene->profile->timeline, TICK, now(scene), 60 * SECOND, 0);
    scan_keys(scene, 3);
    serve(scene, 0.3, 500);
    assert_int_equal(count_stalls(scene), 1);
    assert_true(assert_stall(scene, 501, 30, "keys")->partial);
}

static void a_lapse_in_sampling_hides_no_stall(void **state)
{
    Scene *scene = *state;
    serve(scene, 0.3, 500);
    rest(scene, 1);
    scan_keys(scene, 30);
    timeline_mark(&scene->profile->timeline, TICK, now(scene), 571 * TICK, 40);
    scan_keys(scene, 300);
    rest(scene, 100);
    timeline_mark(&scene->profile->timeline, TICK, now(scene), 1011 * TICK, 40);
    scan_keys(scene, 50);
    rest(scene, 100);
    assert_false(assert_stall(scene, 501, 370, "keys")->partial);
    assert_true(assert_stall(scene, 1011, 50, "keys")->partial);
}

static void stalls_in_one_function_do_not_hide_each_other(void **state)
{
    Scene *scene = *state;
    serve(scene, 0.3, 2000);
    for (int i = 0; i < 20; i++) {
        rest(scene, 18);
        scan_keys(scene, i == 10 ? 800 : 12);
    }
    rest(scene, 18);
    assert_int_equal(count_stalls(scene), 20);
}

static void a_few_samples_with_unknown_frames_do_not_divide_a_stall(void **state)
{
    Scene *scene = *state;
    serve(scene, 0.3, 500);
    rest(scene, 1);
    for (int i = 0; i < 60; i++) {
        scan_keys(scene, 50);
        run(scene, "[unknown Python code]#.py;hash", 3);
        scan_keys(scene, 47);
    }
    rest(scene, 100);
    assert_int_equal(count_stalls(scene), 1);
    assert_stall(scene, 501, 6000, "keys");
}

static void bursts_of_python_callbacks_are_none_even_where_frames_are_unknown(void **state)
{
#define ASYNCIO "#/usr/lib/python3.11/asyncio/events.py"
#define LOOP "<module>#app.py;_run_once" ASYNCIO
    static const char *const work[] = {
        LOOP ";_run" ASYNCIO ";accept" ASYNCIO, LOOP ";_run" ASYNCIO ";close" ASYNCIO,
        LOOP ";_run" ASYNCIO ";parse" ASYNCIO, LOOP ";_run" ASYNCIO ";write" ASYNCIO,
        LOOP ";_run" ASYNCIO ";index#app.py"};
    Scene *scene = *state;
    for (int burst = 0; burst < 200; burst++) {
        wait_in(scene, LOOP ";select" ASYNCIO ";epoll_wait" LIBC, "epoll_wait", OBJECT_EVENTS, 60);
        double unknown = burst % 10 ? 0.05 : 0.8;
        for (int left = (int)(chance(scene) * 100); left; left--)
            run(scene,
                chance(scene) < unknown ? "[unknown Python code]#.py"
                : chance(scene) < 0.02  ? LOOP
                                        : work[(int)(chance(scene) * 5)],
                1);
        assert_int_equal(count_stalls(scene), 0);
    }
}

static void a_moments_wait_for_a_holder_is_not_blamed_for_a_sleep(void **state)
{
    Scene *scene = *state;
    serve(scene, 0.3, 500);
    rest(scene, 1);
    SampleKey key = {.stack = sketch_stack(scene->profile, "main;serve;query"), .state = STATE_WAITING};
    add(scene, key, 59);
    key.gil = GIL_WAITING;
    key.blame = 1 + sketch_stack(scene->profile, "spin");
    add(scene, key, 1);
    rest(scene, 100);
    assert_int_equal(assert_stall(scene, 501, 60, "query")->key.blame, 0);
}

static void one_stall_in_two_pieces_is_one_again_when_they_are_merged(void **state)
{
    Scene *scene = *state;
    Profile *sum = profile_create();
    Seam seam = {0};
    serve(scene, 0.3, 500);
    for (int piece = 0; piece < 2; piece++) {
        scan_keys(scene, 30);
        rest(scene, (uint64_t)piece * 100);
        count_stalls(scene);
        Profile *part = excerpt_since_seam(scene->profile, &seam, UINT64_MAX);
        assert_int_equal(part->stalls.count, 1);
        profile_move_start(part, timeline_extent(&part->timeline).start);
        profile_merge(sum, part);
        profile_destroy(part);
        seam_deinit(&seam);
        seam = seam_make(scene->profile);
    }
    assert_int_equal(sum->stalls.count, 1);
    assert_in_range((sum->stalls.items[0].time.end - sum->stalls.items[0].time.start) / TICK, 60, 62);
    seam_deinit(&seam);
    profile_destroy(sum);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, open_scene, close_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(a_slow_command_is_found_at_any_load_and_outlasts_coarsening),
        SCENE(an_hour_of_changing_load_has_none),
        SCENE(the_usual_function_can_stall_too),
        SCENE(a_worker_stalls_only_in_a_job_far_longer_than_its_others),
        SCENE(turns_between_ticks_show_a_worker_to_be_responsive),
        SCENE(a_batch_job_has_none),
        SCENE(a_loop_whose_every_turn_is_long_has_none),
        SCENE(starting_up_and_shutting_down_are_none),
        SCENE(a_hang_grows_until_it_ends),
        SCENE(a_wait_inside_a_handler_is_not_the_loops),
        SCENE(a_quiet_loop_that_sleeps_for_good_is_not_at_home_there),
        SCENE(a_pause_in_sampling_is_not_counted_in),
        SCENE(a_lapse_in_sampling_hides_no_stall),
        SCENE(stalls_in_one_function_do_not_hide_each_other),
        SCENE(a_few_samples_with_unknown_frames_do_not_divide_a_stall),
        SCENE(bursts_of_python_callbacks_are_none_even_where_frames_are_unknown),
        SCENE(a_moments_wait_for_a_holder_is_not_blamed_for_a_sleep),
        SCENE(one_stall_in_two_pieces_is_one_again_when_they_are_merged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
