/* The live view's reset, from the journal to a profile that has overflowed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "query/query.h"
#include "record/collector.h"
#include "sketch.h"

enum { PROCESS = 1, BUSY, SLEEPER, FLOOD = 20000 };

static const RuntimeFunction nap = {.name = "nap", .file = "a.py", .language = LANGUAGE_PYTHON},
                             work = {.name = "work", .file = "a.py", .language = LANGUAGE_PYTHON};

static void add_thread(Journal *journal, uint64_t key)
{
    Event *event = journal_add(journal, EVENT_THREAD, key);
    event->thread.process = PROCESS;
    event->thread.tid = (pid_t)key;
    event->thread.name = "thread";
}

static void sample(Journal *journal, uint64_t thread, const RuntimeFunction *function, uint64_t line)
{
    TraceFrame frame = {.kind = TRACE_RUNTIME, .function = function, .address = line};
    Event *event = journal_add(journal, EVENT_STACK, thread);
    event->stack.frames = journal_copy(journal, &frame, sizeof frame);
    event->stack.depth = 1;
    event->stack.wait = "";
    journal_add(journal, EVENT_SAMPLES, thread)->samples.count = 1;
}

static void count_calls(Journal *journal, uint64_t count)
{
    Event *event = journal_add(journal, EVENT_CALLS, 0);
    event->calls.name = event->calls.linker_name = "counted";
    event->calls.module = "/bin/app";
    event->calls.count = count;
}

static Profile *record(bool resets)
{
    Journal journal;
    journal_init(&journal);
    Event *event = journal_add(&journal, EVENT_PROCESS, PROCESS);
    event->process.pid = 100;
    event->process.name = event->process.command = "app";
    add_thread(&journal, BUSY);
    add_thread(&journal, SLEEPER);
    sample(&journal, SLEEPER, &nap, 1);
    count_calls(&journal, 5);
    journal_typed_note(&journal, NOTE_HARM, "a write was cut short");
    journal_send(&journal);
    for (uint64_t line = 1; line <= FLOOD; line++)
        sample(&journal, BUSY, &work, line);
    journal_send(&journal);

    if (resets)
        journal_add(&journal, EVENT_RESET, 0);
    sample(&journal, BUSY, &work, FLOOD);
    sample(&journal, BUSY, &work, FLOOD + 1);
    journal_add(&journal, EVENT_SAMPLES, SLEEPER)->samples.count = 3;
    count_calls(&journal, 7);
    journal_send(&journal);
    journal_close(&journal);

    Profile *profile = profile_create();
    timeline_mark(&profile->timeline, MILLISECOND, 0, 0, 0);
    profile_limit_memory(profile, 200000);
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    collector_run(&journal, profile, &lock, &(RecorderOptions){0});
    journal_deinit(&journal);
    return profile;
}

static void a_reset_ends_an_overflow_and_keeps_the_rest(void **state)
{
    (void)state;
    Profile *full = record(false), *profile = record(true);
    assert_true(profile_overflow(full) > FLOOD / 2);
    assert_string_equal(
        sketch_folded(profile, (Selection){.lines = true, .splits = BY_PROCESS}),
        "app (100);nap (a.py:1) 3\napp (100);work (a.py:20000) 1\napp (100);work (a.py:20001) 1\n");
    const char *calls = sketch_render("calls", &(Report){.profile = profile});
    assert_int_equal(profile->calls.count, 1);
    assert_non_null(strstr(calls, " 7 counted\n"));
    assert_non_null(strstr(calls, "# Note: a write was cut short\n"));
    profile_destroy(full);
    profile_destroy(profile);
}

static void a_snapshot_and_a_query_outlast_it(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    sketch_run(profile, 0, "main;old", 2);
    sketch_run(profile, 0, "main;older", 2);
    Profile *snapshot = profile_snapshot(profile);
    Query *query = query_create(profile, NULL);
    query_update(query, &(Selection){0});
    profile_start_over(profile, NULL, 0);
    sketch_run(profile, 0, "main;new", 1);
    query_update(query, &(Selection){0});
    assert_int_equal(query->paths.count, 1);
    assert_string_equal(query->items.items[query->paths.items[0].items[0]].label, "new");
    assert_string_equal(sketch_folded(snapshot, (Selection){0}), "main;old 2\nmain;older 2\n");
    query_destroy(query);
    profile_destroy(snapshot);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reset_ends_an_overflow_and_keeps_the_rest),
        cmocka_unit_test(a_snapshot_and_a_query_outlast_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
