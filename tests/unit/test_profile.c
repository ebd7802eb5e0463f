/* The profile's tables: bounds on memory, the recent past, snapshots and merging. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "query/calls.h"
#include "query/query.h"
#include "query/threads.h"
#include "sketch.h"

static uint64_t total_of(const Profile *profile, Selection selection)
{
    Query *query = query_create(profile, NULL);
    query_update(query, &selection);
    uint64_t total = query->total.count;
    query_destroy(query);
    return total;
}

static void equal_things_are_stored_once(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    assert_int_equal(profile_add_string(profile, ""), 0);
    assert_int_equal(profile_add_string(profile, "a\n"), profile_add_string(profile, "a\\x0a"));
    for (int i = 0; i < 1000; i++) {
        sketch_run(profile, 0, i % 2 ? "main;a" : "main;b", 1);
        profile_add_note(profile, "once");
    }
    assert_int_equal(profile_function_count(profile), 3);
    assert_int_equal(profile_stack_count(profile), 2);
    assert_int_equal(profile_sample_count(profile), 2);
    assert_int_equal(profile->notes.count, 1);
    assert_string_equal(sketch_folded(profile, (Selection){0}), "main;a 500\nmain;b 500\n");
    profile_destroy(profile);
}

static void add_notes(Profile *profile, NoteKind kind, int count)
{
    for (int i = 0; i < count; i++) {
        char text[32];
        snprintf(text, sizeof text, "note %d of kind %d", i, kind);
        profile_add_typed_note(profile, kind, text);
    }
}

static void a_flood_of_notes_hides_no_harm_and_no_doubt(void **state)
{
    (void)state;
    Profile *profile = sketch_create(), *merged = sketch_create();
    add_notes(profile, NOTE_REMARK, 100);
    add_notes(profile, NOTE_REMARK, 100);
    assert_false(profile_has_note(profile, NOTE_LEFT_OUT));
    add_notes(profile, NOTE_REMARK, 500);
    add_notes(profile, NOTE_HARM, 300);
    add_notes(profile, NOTE_CALLS_MISSED, 1);
    profile_merge(merged, profile);
    Profile *all[] = {profile_snapshot(profile), profile, merged};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        assert_int_equal(all[i]->notes.count, 100 + 300 + 1 + 1);
        assert_int_equal(all[i]->notes.items[401].kind, NOTE_LEFT_OUT);
        Query *query = query_create(all[i], NULL);
        assert_int_equal(calls_accuracy(query), CALLS_LOWER_BOUNDS);
        query_destroy(query);
        profile_destroy(all[i]);
    }
}

static void endless_new_stacks_overflow_visibly(void **state)
{
    (void)state;
    enum { STACKS = 20000 };
    Profile *profile = sketch_create();
    profile_limit_memory(profile, 100000);
    sketch_run(profile, 0, "main;early", 1);
    for (int i = 0; i < STACKS; i++) {
        char frames[32];
        snprintf(frames, sizeof frames, "main;jit%d", i);
        sketch_run(profile, 0, frames, 1);
    }
    sketch_run(profile, 0, "main;early", 6);
    assert_in_range(profile_sample_count(profile), 100, 1000);
    assert_in_range(profile_string_count(profile), 100, 1000);
    assert_in_range(profile_overflow(profile), STACKS - 1000, STACKS - 100);
    assert_int_equal(total_of(profile, (Selection){0}), STACKS + 7);
    assert_int_equal(total_of(profile, (Selection){.focus = "early"}), 7);
    assert_non_null(
        strstr(sketch_render("stacks", &(Report){.profile = profile}), "counted under [overflow]\n"));
    profile_destroy(profile);
}

static void threads_that_come_and_go_keep_the_size_flat(void **state)
{
    (void)state;
    enum { THREADS = 30000 };
    Profile *profile = sketch_create();
    sketch_start_clock(profile);
    Query *watcher = query_create(profile, NULL);
    sketch_run(profile, 0, "main", 1);
    for (int i = 0; i < THREADS; i++) {
        char name[32];
        snprintf(name, sizeof name, i % 2 ? "pool" : "Thread-%d (job)", i);
        ThreadId thread = profile_add_thread(profile, 0, 1000 + i, name);
        sketch_add_at(profile, &(SampleKey){.stack = sketch_stack(profile, "job"), .thread = thread},
                      (uint64_t)i / 25, 1);
        profile_retire_thread(profile, thread);
        if (i % 500 == 499) {
            query_update(watcher, &(Selection){.splits = BY_THREAD, .range.since = -30 * SECOND});
            assert_int_equal(watcher->total.count, i + 2);
        }
    }
    assert_in_range(profile->threads.count, 1000, 3100);
    assert_in_range(profile_sample_count(profile), 1000, 3100);
    assert_in_range(profile_string_count(profile), 500, 3100);
    assert_in_range(watcher->items.count, 500, 3100);
    assert_int_equal(total_of(profile, (Selection){.thread = "pool"}), THREADS / 2);
    assert_int_equal(total_of(profile, (Selection){.thread = "Thread-*"}), THREADS / 2);
    assert_int_equal(total_of(profile, (Selection){.thread = "30999"}), 1);
    assert_string_equal(sketch_folded(profile, (Selection){.thread = "main"}), "main 1\n");
    query_destroy(watcher);
    profile_destroy(profile);
}

static void processes_that_come_and_go_keep_the_size_flat(void **state)
{
    (void)state;
    enum { PROCESSES = 12000 };
    Profile *profile = sketch_create();
    for (int i = 0; i < PROCESSES; i++) {
        char command[32],
            name[] = {(char)('a' + i % 26), (char)('a' + i / 26 % 26), (char)('a' + i / 676), 0};
        snprintf(command, sizeof command, "cc1 file%d.c", i);
        ProcessId process = profile_add_process(profile, 1000 + i, i % 2 ? "cc1" : name, command);
        for (int t = 0; t < 2; t++) {
            ThreadId thread = profile_add_thread(profile, process, 1000 + i + t, i % 2 ? "cc1" : name);
            sketch_run(profile, thread, "main", 1);
            if (t)
                profile_retire_thread(profile, thread);
        }
        profile_retire_process(profile, process);
    }
    assert_in_range(profile->processes.count, 1000, 3100);
    assert_in_range(profile->threads.count, 1000, 6100);
    assert_in_range(profile_string_count(profile), 1000, 5000);
    assert_int_equal(total_of(profile, (Selection){0}), 2 * PROCESSES);
    assert_int_equal(total_of(profile, (Selection){.thread = "cc1"}), PROCESSES);
    assert_non_null(
        strstr(sketch_folded(profile, (Selection){.splits = BY_PROCESS}), "cc1 (12999);main 2\n"));
    profile_destroy(profile);
}

static void a_window_has_only_the_recent_past(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    sketch_start_clock(profile);
    sketch_run(profile, 0, "old", 9900);
    sketch_wait(profile, 0, "new", "poll", 100);
    assert_string_equal(sketch_folded(profile, (Selection){.range.since = -SECOND}), "new 100\n");
    assert_string_equal(sketch_folded(profile, (Selection){.range.since = -3 * SECOND}),
                        "old 200\nnew 100\n");
    assert_int_equal(total_of(profile, (Selection){.range.since = -1000 * SECOND}), 10000);

    Query *query = query_create(profile, NULL);
    query_update(query, &(Selection){0});
    ThreadRows rows = {0};
    threads_list(query, &rows);
    assert_int_equal(rows.count, 1);
    assert_int_equal(rows.items[0].strip[STRIP_LENGTH - 5], ACTIVITY_WAITING);
    assert_int_equal(rows.items[0].strip[STRIP_LENGTH - 6], ACTIVITY_RUNNING);
    VECTOR_FREE(&rows);
    query_destroy(query);

    profile_reset(profile);
    assert_string_equal(sketch_folded(profile, (Selection){0}), "");
    sketch_run(profile, 0, "old", 3);
    assert_string_equal(sketch_folded(profile, (Selection){.range.since = -SECOND}), "old 3\n");
    profile_destroy(profile);
}

static void a_snapshot_does_not_follow_its_profile(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    sketch_run(profile, 1, "a", 2);
    Profile *snapshot = profile_snapshot(profile);
    profile_rename_thread(profile, 1, "renamed");
    profile_add_string(profile, "takes a free id");
    sketch_run(profile, 1, "b", 2);
    profile_reset(profile);
    profile_destroy(profile);
    assert_string_equal(sketch_folded(snapshot, (Selection){.splits = BY_THREAD}), "worker;a 2\n");
    profile_destroy(snapshot);
}

static Profile *one_second_of(const char *frames, unsigned rate)
{
    Profile *profile = sketch_create();
    profile->run.frequency = rate;
    profile->run.ticks = rate;
    sketch_run(profile, 0, frames, rate ? rate : 7);
    return profile;
}

static void check_merge(unsigned first_rate, unsigned second_rate, const char *folded, double seconds)
{
    Profile *first = one_second_of("a", first_rate), *second = one_second_of("b", second_rate);
    Profile *sum = profile_create();
    profile_merge(sum, first);
    profile_merge(sum, second);
    assert_string_equal(sketch_folded(sum, (Selection){0}), folded);
    assert_float_equal((double)total_of(sum, (Selection){0}) * profile_sample_seconds(sum), seconds, 1e-6);
    profile_destroy(first);
    profile_destroy(second);
    profile_destroy(sum);
}

static void merging_weighs_by_time(void **state)
{
    (void)state;
    check_merge(100, 100, "a 100\nb 100\n", 2);
    check_merge(100, 250, "a 250\nb 250\n", 2);
    check_merge(250, 100, "a 250\nb 250\n", 2);
    check_merge(100, 0, "a 100\nb 7\n", 0);
}

static void merging_keeps_the_sum_of_many_small_counts(void **state)
{
    (void)state;
    Profile *fast = one_second_of("fast", 140), *slow = sketch_create();
    for (int i = 0; i < 100; i++) {
        char frames[32];
        snprintf(frames, sizeof frames, "slow;f%d", i);
        sketch_run(slow, 0, frames, 1);
    }
    VECTOR_PUSH(&slow->calls, (CallCount){0, 5});
    profile_merge(fast, slow);
    profile_merge(fast, slow);
    assert_int_equal(total_of(fast, (Selection){.focus = "slow"}), 280);
    assert_int_equal(fast->calls.count, 1);
    assert_int_equal(fast->calls.items[0].calls, 10);
    profile_destroy(fast);
    profile_destroy(slow);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_things_are_stored_once),
        cmocka_unit_test(a_flood_of_notes_hides_no_harm_and_no_doubt),
        cmocka_unit_test(endless_new_stacks_overflow_visibly),
        cmocka_unit_test(threads_that_come_and_go_keep_the_size_flat),
        cmocka_unit_test(processes_that_come_and_go_keep_the_size_flat),
        cmocka_unit_test(a_window_has_only_the_recent_past),
        cmocka_unit_test(a_snapshot_does_not_follow_its_profile),
        cmocka_unit_test(merging_weighs_by_time),
        cmocka_unit_test(merging_keeps_the_sum_of_many_small_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
