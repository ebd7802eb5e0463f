/* The text of each report. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sketch.h"

#define HEADER                                                                                               \
    "# app (100): 100 ticks at 100 Hz, 2 threads, 200 samples, 0 ticks missed\n"                             \
    "# Target process suspended 0.10% of 1.00 seconds\n"

#define RENDER(format, ...) without_findings(sketch_render(format, &(Report){.profile = __VA_ARGS__}))

/* Findings end a report, and have tests of their own. The text lasts until the next call. */
static const char *without_findings(const char *report)
{
    static char *text;
    const char *findings = strstr(report, "# Findings");
    free(text);
    return text = xstrndup(report, findings ? (size_t)(findings - report) : strlen(report));
}

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no\n%s\nin\n%s", part, text);
}

static void add_gil_samples(Profile *profile, ThreadId thread, const char *frames, GilRole role,
                            uint64_t count)
{
    SampleKey key = {.stack = sketch_stack(profile, frames), .thread = thread, .gil = role};
    if (role == GIL_WAITING) {
        key.state = STATE_WAITING;
        key.wait = profile_add_string(profile, "futex");
    }
    profile_add_samples(profile, &key, count);
}

/* `shift` moves samples from `go` to `work`. */
static Profile *example(unsigned shift)
{
    Profile *profile = sketch_create();
    add_gil_samples(profile, 0, "main#/gone/a.py:12;go#/gone/a.py:2;work@/lib/ext.so", GIL_HELD, 50 + shift);
    add_gil_samples(profile, 0, "main#/gone/a.py:12;go#/gone/a.py:9", GIL_HELD, 30 - shift);
    sketch_wait(profile, 0, "main#/gone/a.py:13;read@/lib/libc.so.6", "read pipe", 20);
    add_gil_samples(profile, 1, "run#b.py:2;sem_wait@/lib/libc.so.6", GIL_WAITING, 100);
    profile->processes.items[0].gil = (GilFacts){GIL_PRESENT, 100, 80, true, 200};
    return profile;
}

static void stacks_are_rows_and_comments(void **state)
{
    (void)state;
    Profile *profile = example(0);
    profile_add_note(profile, "two\nlines");
    assert_string_equal(RENDER("stacks", profile, .top = 2),
                        HEADER "    100  50.00%  sem_wait:run (b.py)\n"
                               "     50  25.00%  work:go (a.py):main (a.py)\n"
                               "# 2 more stacks (25.00%) not shown; --top=0 shows all\n"
                               "# Note: two\\x0alines\n");
    assert_has(RENDER("stacks", profile, .selection = {.states = 1U << STATE_RUNNING, .depth = 1}),
               HEADER "# Selected 80 of 200 samples: --state=running\n     50  62.50%  work\n");
    profile->run.missed_ticks = 5;
    profile->run.skipped_ticks = 3;
    profile->run.lost_records = 1;
    assert_has(RENDER("stacks", profile), "5 ticks missed\n");
    assert_has(RENDER("stacks", profile),
               "# Skipped 3 of the missed ticks so that the target could run\n# Lost 1 ");
    profile_destroy(profile);
}

static void an_empty_report_says_why(void **state)
{
    (void)state;
    Profile *profile = example(0);
    assert_has(RENDER("stacks", profile, .selection.thread = "x"),
               "# No thread has the selected name or id\n");
    assert_has(RENDER("tree", profile, .selection.states = 1U << STATE_DISK), "waiting for the disk\n");
    assert_has(RENDER("functions", profile, .selection.module = "x"), "in a module of that name\n");
    assert_has(RENDER("callers", profile, .selection.focus = "x"), "matches the focus pattern\n");
    assert_has(RENDER("calls", profile), "--count");
    profile_reset(profile);
    for (size_t i = 0; !format_at(i)->for_programs; i++)
        assert_has(RENDER(format_at(i)->name, profile), "# No samples were taken\n");
    profile_destroy(profile);
}

static void unknown_is_not_zero(void **state)
{
    (void)state;
    Profile *profile = profile_create();
    profile->run.suspended = -1;
    ThreadId thread = profile_add_thread(profile, profile_add_process(profile, 0, "", ""), 0, "");
    profile_add_samples(
        profile, &(SampleKey){.stack = sketch_stack(profile, "f"), .thread = thread, .state = STATE_UNKNOWN},
        7);
    assert_has(RENDER("dump", profile), "Thread: state unknown\n");
    profile->threads.items[thread].latest = NO_ID;
    assert_has(RENDER("dump", profile), "does not say where each thread was last");
    assert_string_equal(RENDER("stacks", profile), "# 7 samples, rate unknown\n      7 100.00%  f\n");
    assert_has(RENDER("functions", profile), "self n  total n");
    assert_has(RENDER("threads", profile), "    -        7        -        -     -  -     -         f\n");
    assert_has(RENDER("gil", profile), "GIL load unknown");
    assert_has(RENDER("stacks", profile, .selection.states = 1U << STATE_RUNNING),
               "does not say which threads ran");
    profile_destroy(profile);
}

static void folded_names_stay_inside_their_frames(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    profile_rename_thread(profile, 0, "#a;b\n\xff");
    sketch_run(profile, 0, " x ", 1);
    assert_string_equal(sketch_folded(profile, (Selection){.splits = BY_THREAD}),
                        "\\x23a\\x3bb\\x0a\\xff; x\\x20 1\n");
    assert_string_equal(sketch_folded(profile, (Selection){0}), "\\x20x\\x20 1\n");
    profile_destroy(profile);
}

static void a_dump_has_every_living_thread(void **state)
{
    (void)state;
    Profile *profile = example(0);
    assert_string_equal(
        RENDER("dump", profile, .top = 1),
        HEADER "\nProcess 100: app --serve\n"
               "\nThread 100 \"main\": waiting in read pipe\n    read\n    main (a.py)\n"
               "\nThread 101 \"worker\": waiting in futex, wants the GIL\n    sem_wait\n    run (b.py)\n");
    profile_retire_thread(profile, 1);
    assert_has(RENDER("dump", profile), "    main (a.py)\n# Not shown: 1 thread that exited\n");
    profile_retire_process(profile, 0);
    assert_has(RENDER("dump", profile), "Thread 101");
    profile_destroy(profile);
}

static void functions_have_self_and_total(void **state)
{
    (void)state;
    Profile *profile = example(0);
    assert_string_equal(RENDER("functions", profile, .top = 3),
                        HEADER "#   self   total  self s  total s  module     function\n"
                               "  50.00%  50.00%    1.00     1.00  libc.so.6  sem_wait\n"
                               "  25.00%  25.00%    0.50     0.50  ext.so     work\n"
                               "  15.00%  40.00%    0.30     0.80  a.py       go (a.py)\n"
                               "# 3 more functions not shown; --top=0 shows all\n");
    assert_has(RENDER("functions", profile, .selection.splits = BY_THREAD),
               "1.00  worker  libc.so.6  sem_wait\n");
    profile->run.missed_ticks = 100;
    assert_has(RENDER("functions", profile, .selection.module = "ext.so"),
               "100.00%  100.00%    1.00     1.00  ext.so");
    profile_destroy(profile);
}

static void callers_surround_their_function(void **state)
{
    (void)state;
    Profile *profile = example(0);
    assert_has(RENDER("callers", profile, .selection.focus = "^go"),
               "\ngo (a.py)\n"
               "#         samples    share  module  function\n"
               "  caller       80  100.00%  a.py    main (a.py)\n"
               "  total        80  100.00%  a.py    go (a.py)\n"
               "  self         30   37.50%  a.py    go (a.py)\n"
               "  callee       50   62.50%  ext.so  work\n");
    profile_destroy(profile);
}

static void top_counts_the_branches_of_a_tree(void **state)
{
    (void)state;
    Profile *profile = example(0);
    assert_string_equal(RENDER("tree", profile, .top = 2),
                        HEADER "#  total     self  function\n"
                               "  50.00%    0.00%  main (a.py)\n"
                               "  40.00%   15.00%    go (a.py)\n"
                               "  25.00%   25.00%      work\n"
                               "  50.00%    0.00%  run (b.py)\n"
                               "  50.00%   50.00%    sem_wait\n"
                               "# 1 more branch not shown; --top=0 shows all\n");
    profile_reset(profile);
    for (char frames[] = "main;a;leaf"; frames[5] <= 'z'; frames[5]++)
        sketch_run(profile, 0, frames, 1);
    assert_has(RENDER("tree", profile, .top = 2), "    b\n   3.85%    3.85%      leaf\n# 24 more branches");
    profile_destroy(profile);
}

static void threads_line_up_whatever_their_names(void **state)
{
    (void)state;
    Profile *profile = example(0);
    profile_rename_thread(profile, 1, "工作线程");
    assert_string_equal(
        RENDER("threads", profile),
        HEADER "# tid  samples  running  waiting  disk  has GIL  wants GIL  name      waits in   mostly in\n"
               "  100      100    80.0%    20.0%  0.0%    80.0%       0.0%  main      read pipe  work\n"
               "  101      100     0.0%   100.0%  0.0%     0.0%     100.0%  工作线程  futex      sem_wait\n");
    profile_destroy(profile);
}

static void the_gil_report_goes_from_load_to_verdict(void **state)
{
    (void)state;
    Profile *profile = example(0);
    assert_string_equal(RENDER("gil", profile),
                        "GIL held 80.0% +/- 8.9% (95% confidence, 100 ticks)\n"
                        "Waiters: 1.00 on average\n"
                        "Handovers: 200.0 a second\n" HEADER "\nThreads, as shares of their process's time:\n"
                        "# holds   waits  tid  name\n"
                        "  80.0%    0.0%  100  main\n"
                        "   0.0%  100.0%  101  worker\n"
                        "\nFunctions that hold it:\n"
                        "#  share  samples  function   mostly in\n"
                        "  100.0%       80  go (a.py)  work\n"
                        "\nFunctions that wait for it:\n"
                        "#  share  samples  function\n"
                        "  100.0%      100  run (b.py)\n"
                        "\nMore threads are unlikely to help: the present ones already queue for the GIL.\n");
    profile->run.missed_ticks = 25;
    assert_has(RENDER("gil", profile), "Caution: 20% of the ticks were missed");
    GilFacts *gil = &profile->processes.items[0].gil;
    *gil = (GilFacts){GIL_PRESENT, 1000, 990, false, 0};
    assert_has(RENDER("gil", profile), "Handovers: unknown");
    assert_has(RENDER("gil", profile), "More threads will not help");
    gil->held_ticks = 100;
    assert_has(RENDER("gil", profile), "More threads could help:");
    *gil = (GilFacts){GIL_PRESENT, 3, 3, false, 0};
    assert_has(RENDER("gil", profile), "too few ticks");
    for (GilKind kind = GIL_NOT_PYTHON; kind <= GIL_PRESENT; kind++) {
        *gil = (GilFacts){.kind = kind};
        assert_has(RENDER("gil", profile), kind == GIL_FREE_THREADED ? "There is no GIL" : "cannot tell");
        assert_null(strstr(RENDER("gil", profile), "held"));
    }
    profile_destroy(profile);
}

static void the_gil_load_is_of_each_interval(void **state)
{
    (void)state;
    Profile *profile = example(0);
    ReportProgress *progress = &(ReportProgress){0};
    char text[512] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    Error error;
    for (int second = 0; second < 2; second++) {
        assert_true(
            format_write_interim(format_named("gil"), &(Report){.profile = profile}, progress, out, &error));
        profile->run.duration += SECOND;
        profile->processes.items[0].gil.ticks += 100;
        profile->processes.items[0].gil.held_ticks += 20;
    }
    fclose(out);
    assert_string_equal(
        text, "GIL held  80.0%  averages  80.0% (10s)  80.0% (1m)  80.0% (5m)  waiters 1.00  at 1.0 s\n"
              "GIL held  20.0%  averages  48.5% (10s)  49.8% (1m)  50.0% (5m)  waiters 0.00  at 2.0 s\n");
    profile_destroy(profile);
}

static void count_calls(Profile *profile, const char *name, const char *module, uint64_t calls)
{
    Function function = {.name = profile_add_string(profile, name),
                         .module = profile_add_string(profile, module),
                         .first_line = 1};
    VECTOR_PUSH(&profile->calls, (CallCount){profile_add_function(profile, &function), calls});
}

static void calls_are_exact_and_times_sampled(void **state)
{
    (void)state;
    Profile *profile = example(0);
    count_calls(profile, "work", "/lib/other.so", 3);
    count_calls(profile, "work", "/lib/ext.so", 125000);
    count_calls(profile, "read", "/lib/libc.so.6", 2);
    assert_has(RENDER("calls", profile), "% time     seconds  usecs/call     calls function\n"
                                         "------ ----------- ----------- --------- --------------------\n"
                                         " 71.43    0.500000       4.000    125000 work@ext.so\n"
                                         " 28.57    0.200000      100000         2 read\n"
                                         "     -           -           -         3 work@other.so\n"
                                         "------ ----------- ----------- --------- --------------------\n"
                                         "100.00    0.700000                125005 total\n");
    assert_has(RENDER("calls", profile), "# Calls are exact,");
    profile_add_note(profile, "Call counts may be too low: is the name of a process.");
    assert_has(RENDER("calls", profile), "# Calls are exact,");
    Profile *exact = profile_snapshot(profile);
    profile_add_typed_note(profile, NOTE_CALLS_MISSED, "A thread was quick.");
    assert_has(RENDER("calls", profile), "# Calls are lower bounds,");
    assert_has(RENDER("calls", exact, .baseline = profile), "# Calls are lower bounds,");
    profile_destroy(exact);
    profile_destroy(profile);
}

static void add_sampled_process(Profile *profile, int32_t pid, uint64_t birth, const char *name,
                                uint64_t samples)
{
    ProcessId id = profile_add_process(profile, pid, name, "");
    profile->processes.items[id].birth = birth;
    sketch_run(profile, profile_add_thread(profile, id, pid, name), "main", samples);
}

static void the_heading_counts_each_process_once(void **state)
{
    (void)state;
    Profile *profile = profile_create(), *twice = profile_create();
    add_sampled_process(profile, 7, 1, "sh", 1);
    add_sampled_process(profile, 7, 1, "app", 5);
    add_sampled_process(profile, 7, 1, "true", 1);
    add_sampled_process(profile, 8, 1, "unseen", 0);
    assert_has(RENDER("stacks", profile), "# app (7): 1 thread, 7 samples");
    add_sampled_process(profile, 7, 2, "successor", 9);
    assert_has(RENDER("stacks", profile), "# app (7) and 1 other process: 2 threads, 16 samples");
    assert_has(RENDER("flamegraph", profile), ">2 processes<");
    profile_merge(twice, profile);
    profile_merge(twice, profile);
    assert_has(RENDER("stacks", twice), "# app (7) and 1 other process: 2 threads, 32 samples");
    add_sampled_process(twice, 9, 0, "old", 1);
    assert_has(RENDER("stacks", twice), " and 2 other processes: ");
    add_sampled_process(twice, 9, 0, "old", 1);
    assert_has(RENDER("stacks", twice), " and at least 2 other processes: ");
    profile_reset(profile);
    add_sampled_process(profile, 10, 1, "late", 1);
    assert_has(RENDER("stacks", profile), "# late (10): 1 thread, 1 sample");
    profile_destroy(profile);
    profile_destroy(twice);
}

static void the_heading_names_the_parent_of_thousands(void **state)
{
    (void)state;
    Profile *profile = profile_create();
    add_sampled_process(profile, 7, 1, "sh", 1);
    profile_retire_process(profile, 0);
    add_sampled_process(profile, 7, 1, "make", 1);
    profile->processes.items[1].ticks = 100;
    for (int i = 0; i < 3500; i++) {
        ProcessId child = profile_add_process(profile, 100 + i, "cc1", "");
        sketch_run(profile, profile_add_thread(profile, child, 100 + i, "cc1"), "main", 1);
        profile_retire_process(profile, child);
    }
    assert_has(RENDER("stacks", profile), "# make (7) and at least 150");
    profile_destroy(profile);
}

/* One thread that runs with the GIL on `held` of the ticks, and sleeps on the others. */
static ThreadId add_python(Profile *profile, int32_t pid, uint64_t ticks, uint64_t held)
{
    ProcessId id = profile_add_process(profile, pid, "python", "");
    Process *process = &profile->processes.items[id];
    process->birth = 1;
    process->ticks = ticks;
    process->gil = (GilFacts){.kind = GIL_PRESENT, .ticks = ticks, .held_ticks = held};
    ThreadId thread = profile_add_thread(profile, id, pid, "main");
    add_gil_samples(profile, thread, "work#a.py", GIL_HELD, held);
    sketch_wait(profile, thread, "rest#a.py", "poll", ticks - held);
    return thread;
}

static void each_process_gets_its_own_verdict(void **state)
{
    (void)state;
    Profile *profile = profile_create();
    add_python(profile, 7, 1000, 2);
    add_python(profile, 8, 1000, 990);
    add_python(profile, 9, 1000, 200);
    add_python(profile, 10, 3, 3);
    assert_has(RENDER("gil", profile), "the mean of 4 processes");
    assert_has(RENDER("gil", profile), "#   held  waiters    ticks      pid  more threads         name\n"
                                       "#  99.0%     0.00     1000        8  will not help        python\n"
                                       "#  20.0%     0.00     1000        9  could help           python\n"
                                       "# 100.0%     0.00        3       10  too few ticks        python\n"
                                       "#   0.2%     0.00     1000        7  hardly ran           python\n"
                                       "# What follows is about process 8\n\nMore threads will not help");
    profile_destroy(profile);

    profile = profile_create();
    add_python(profile, 7, 10000, 2000);
    add_python(profile, 8, 30, 30);
    assert_has(RENDER("gil", profile), "about process 7\n\nMore threads could help:");
    profile_destroy(profile);
}

static void a_program_that_does_not_run_gets_no_advice_on_throughput(void **state)
{
    (void)state;
    for (GilKind kind = GIL_FREE_THREADED; kind <= GIL_PRESENT; kind++) {
        Profile *profile = profile_create();
        SampleKey stuck = {.thread = add_python(profile, 7, 1000, 5), .state = STATE_WAITING};
        profile->processes.items[0].gil.kind = kind;
        assert_has(RENDER("gil", profile), "\nThe threads hardly ran");
        assert_null(strcasestr(RENDER("gil", profile), "deadlock"));
        stuck.stack = sketch_stack(profile, "lock#a.py");
        stuck.deadlock = DEADLOCK_MEMBER;
        profile_add_samples(profile, &stuck, 1);
        assert_has(RENDER("gil", profile), "\nThreads are stuck in a deadlock");
        assert_null(strstr(RENDER("gil", profile), "help"));
        profile_destroy(profile);
    }
}

static void a_process_that_calls_exec_stays_one(void **state)
{
    (void)state;
    Profile *profile = profile_create();
    add_python(profile, 7, 100, 10);
    profile_retire_process(profile, 0);
    add_python(profile, 7, 300, 290);
    assert_has(RENDER("gil", profile), "name\n  75.0%   0.0%    7  main\n\n");
    assert_null(strstr(RENDER("gil", profile), "Each process"));
    assert_has(RENDER("threads", profile), "# A thread such as 7 has a row for each program");
    assert_null(strstr(RENDER("dump", profile), "exited"));
    profile_retire_process(profile, 1);
    assert_null(strstr(strstr(RENDER("dump", profile), "Thread 7") + 1, "Thread 7"));
    profile_destroy(profile);
}

static void add_waiter(Profile *profile, ProcessId process, int32_t tid, const char *name, const char *lock)
{
    SampleKey key = {.stack = sketch_stack(profile, "serve;lock"),
                     .thread = profile_add_thread(profile, process, tid, name),
                     .state = STATE_WAITING,
                     .object = profile_add_string(profile, lock),
                     .object_kind = OBJECT_LOCK};
    profile_add_samples(profile, &key, 1);
    profile->threads.items[key.thread].holder = *lock == 'a' ? 100 : 0;
}

static void a_group_is_true_of_all_its_threads(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    sketch_run(profile, 0, "serve;lock", 1);
    add_waiter(profile, 0, 102, "pool", "a");
    add_waiter(profile, 0, 103, "pool", "a");
    assert_has(RENDER("dump", profile, .group = true),
               "\nProcess 100: app --serve\n\nThread 100 \"main\": running\n    lock\n    serve\n"
               "\n2 threads: waiting\n#   \"pool\" 102 103\n    lock\n    serve\n"
               "#   waits on a, blocked by thread 100\n");
    add_waiter(profile, profile_add_process(profile, 200, "app", ""), 200, "io", "b");
    assert_has(
        RENDER("dump", profile, .group = true),
        "\nProcesses 100 200\n\n3 threads: waiting\n#   \"pool\" 102 103, \"io\" 200\n    lock\n    serve\n"
        "#   waits on a, blocked by thread 100 (for threads 102 103)\n#   waits on b (for thread 200)\n");
    assert_null(strstr(RENDER("dump", profile), "--group"));
    for (int32_t tid = 110; tid < 117; tid++)
        add_waiter(profile, 0, tid, "pool", "a");
    assert_has(RENDER("dump", profile), "# 9 of these 11 stacks are repeats; --group");
    assert_null(strstr(RENDER("dump", profile, .group = true), "--group"));
    profile_destroy(profile);
}

/* `outer`, 200 frames of a library, `inner`, as many again, and `leaf`. */
static StackId deep_stack(Profile *profile, const char *outer, const char *inner, const char *leaf)
{
    char frames[20000];
    int length = sprintf(frames, "%s", outer);
    for (int i = 0; i < 400; i++)
        length += sprintf(frames + length, ";%s%sf%d@/usr/lib/libx.so", i == 200 ? inner : "",
                          i == 200 ? ";" : "", i);
    sprintf(frames + length, ";%s", leaf);
    return sketch_stack(profile, frames);
}

static void assert_rows_fit(const char *report, size_t columns)
{
    for (const char *line = report; *line; line = strchr(line, '\n') + 1) {
        char *row = xstrndup(line, strcspn(line, "\n"));
        assert_true(*row == '#' || text_width(row) < 2 * columns);
        free(row);
    }
}

static void a_terminal_gets_the_frames_that_matter(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    size_t depth = 0;
    const FrameId *holder =
        profile_stack(profile, deep_stack(profile, "run", "save", "fsync@libc.so.6"), &depth);
    FrameId blame[500];
    memcpy(blame, holder, depth * sizeof *blame);
    blame[depth] = profile_add_link(profile, LINK_BLOCKED_BY);
    SampleKey key = {.stack = deep_stack(profile, "main", "commit", "lock@libc.so.6"),
                     .blame = 1 + profile_add_stack(profile, blame, depth + 1)};
    profile_add_samples(profile, &key, 2);
    sketch_run(profile, 1, "main;short", 1);
    Selection selection = {.blame = true, .splits = BY_THREAD};
    const char *report = RENDER("stacks", profile, .selection = selection, .columns = 80);
    assert_has(report, "%  fsync:f399:");
    assert_has(report, "]:save:[+200]:run:[blocked by]:lock:[+200]:commit:[+200]:main:main\n");
    assert_has(report, "%  short:main:worker\n# Long stacks are shortened");
    assert_null(strstr(RENDER("stacks", profile, .selection = selection), "[+"));
    assert_null(strstr(RENDER("stacks", profile, .selection.depth = 3, .columns = 80), "shortened"));

    char name[901] = "";
    for (size_t i = 0; i < 300; i++)
        memcpy(name + 3 * i, "线", sizeof "线");
    sketch_run(profile, 1, name, 1);
    assert_has(RENDER("stacks", profile, .columns = 80), "线线...\n");
    for (size_t columns = 40; columns < 300; columns += 7)
        assert_rows_fit(
            RENDER("stacks", profile, .baseline = profile, .selection = selection, .columns = columns),
            columns);
    profile_destroy(profile);
}

static void merged_profiles_do_not_repeat_a_note(void **state)
{
    (void)state;
    Profile *profile = example(0);
    profile_add_note(profile, "34% are in x.");
    profile_add_note(profile, "9% are in y.");
    profile_add_note(profile, "41% are in x.");
    assert_string_equal(strstr(RENDER("tree", profile), "# Note"),
                        "# Note: In one of the merged profiles, 34% are in x.\n# Note: 9% are in y.\n");
    profile_destroy(profile);
}

static void assert_in_order_of_name(const char *report, int rows)
{
    for (int i = 0; i < rows; i++) {
        char name[32];
        snprintf(name, sizeof name, "tied%04d", i);
        report = strstr(report, "tied");
        assert_non_null(report);
        assert_memory_equal(report, name, strlen(name));
        report++;
    }
}

static void ties_come_by_name_in_tables_of_any_length(void **state)
{
    (void)state;
    enum { ROWS = 5000, SHOWN = 20 };
    Profile *profile = sketch_create();
    profile->processes.items[0].gil = (GilFacts){.kind = GIL_PRESENT, .ticks = 100, .held_ticks = 100};
    for (int i = 0; i < ROWS; i++) {
        char name[32], frames[64];
        snprintf(name, sizeof name, "tied%04d", i * 7 % ROWS);
        snprintf(frames, sizeof frames, "main;%s#app.py;leaf", name);
        profile_add_samples(profile, &(SampleKey){.stack = sketch_stack(profile, frames), .gil = GIL_HELD},
                            1);
        count_calls(profile, name, "/lib/ext.so", 1);
    }
    assert_in_order_of_name(RENDER("callers", profile, .selection.focus = "leaf"), ROWS);
    assert_in_order_of_name(RENDER("callers", profile, .selection.focus = "main"), ROWS);
    const char *formats[] = {"stacks", "functions", "tree", "gil", "calls"};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        assert_in_order_of_name(RENDER(formats[i], profile), SHOWN);
    profile_destroy(profile);
}

static void a_part_of_the_time_is_not_divided_by_all_calls(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    sketch_run(profile, 0, "main;work", 30);
    sketch_run(profile, 1, "start;work", 10);
    sketch_wait(profile, 1, "start;work", "poll", 60);
    count_calls(profile, "work", "/bin/app", 1000);
    assert_has(RENDER("calls", profile, .selection.focus = "work"), "1.000000        1000      1000 work\n");
    assert_has(RENDER("calls", profile, .selection.states = 1U << STATE_RUNNING),
               "0.400000         400      1000 work\n");
    assert_has(RENDER("calls", profile, .selection.thread = "main"), "0.300000           -      1000 work\n");
    assert_has(RENDER("calls", profile, .selection.ignore = "main"), "0.700000           -      1000 work\n");
    profile_destroy(profile);
}

static void a_chosen_thread_is_compared_with_its_namesake(void **state)
{
    (void)state;
    Profile *profile = sketch_create(), *baseline = sketch_create();
    profile_rename_thread(baseline, 0, "worker");
    profile_rename_thread(baseline, 1, "main");
    sketch_run(profile, 0, "f#f.c:2", 10);
    sketch_run(baseline, 0, "f#f.c:2", 7);
    sketch_run(baseline, 1, "f#f.c:2", 1);
    sketch_run(baseline, 1, "f#f.c:3", 3);
    Selection selection = {.only_thread = profile->threads.items[0].serial};
    assert_has(RENDER("lines", profile, .baseline = baseline, .selection = selection),
               " 100.00%   25.00%   +75.00");
    profile_destroy(baseline);
    profile_destroy(profile);
}

static void a_title_does_not_count_merged_processes_as_one(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    profile_rename_process(profile, 0, "", "");
    assert_has(RENDER("callgrind", profile), "cmd: process (100)\n");
    profile_add_process(profile, 200, "sh", "");
    assert_has(RENDER("callgrind", profile), "cmd: 2 processes\n");
    for (int32_t pid = 1000; pid < 4000; pid++)
        profile_retire_process(profile, profile_add_process(profile, pid, "cc", ""));
    assert_has(RENDER("callgrind", profile), "cmd: at least ");
    profile_destroy(profile);
}

static void a_comparison_shows_what_changed_first(void **state)
{
    (void)state;
    Profile *profile = example(0), *baseline = example(25);
    sketch_run(baseline, 1, "gone@/old/build/app", 200);
    assert_has(RENDER("stacks", profile, .baseline = baseline, .top = 1),
               "\n      0   0.00%   50.00%   -50.00   gone\n");
    profile_destroy(baseline);
    baseline = example(25);
    assert_has(RENDER("functions", profile, .baseline = baseline),
               "15.00%   2.50%  +12.50   40.00%  40.00%   +0.00~  a.py");
    assert_has(RENDER("tree", profile, .baseline = baseline),
               "  25.00%   37.50%   -12.50   25.00%      work\n");
    assert_has(RENDER("callers", profile, .baseline = baseline),
               "callee       50   25.00%  37.50%  -12.50   ext.so  work\n");
    assert_has(RENDER("lines", profile, .baseline = baseline), "  15.00%    2.50%   +12.50       9\n");
    assert_has(RENDER("threads", profile, .baseline = baseline), "80.0%   80.0%   +0.00~");
    assert_has(RENDER("gil", profile, .baseline = baseline), "Baseline: 80.0% held");
    profile_destroy(baseline);
    profile_destroy(profile);
}

static void put_file(const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static void lines_stand_beside_their_source(void **state)
{
    (void)state;
    static const char text[] = "\xef\xbb\xbf"
                               "one\r\n\ttwo\n3\n4\n5\n6\n7\n\x1b[2J\nnine";
    char folder[] = "/tmp/pmp-source-XXXXXX";
    const char *dirs[] = {mkdtemp(folder)};
    char *path = xasprintf("%s/a.py", folder);
    put_file(path, text, sizeof text - 1);
    Profile *profile = example(0);
    const char *listing = RENDER("lines", profile, .sources = {.dirs = dirs, .dir_count = 1});
    assert_has(listing, "\ngo (a.py): 40.00% total, 15.00% self\n");
    assert_has(listing, "/a.py\n"
                        "              1  one\n"
                        "  25.00%      2          two\n"
                        "              3  3\n"
                        "              4  4\n"
                        "            ...\n"
                        "              7  7\n"
                        "              8  \\x1b[2J\n"
                        "  15.00%      9  nine\n\n");
    assert_has(listing, "(too short to be the file that ran)\n");
    assert_has(listing, "a build with -g, or its debug package:\n#   self  module     function\n  50.00%  "
                        "libc.so.6  sem_wait\n");
    assert_has(RENDER("lines", profile),
               "# No source: cannot read /gone/a.py: No such file or directory. Name the "
               "directory that has a.py with --source-dir.\n  25.00%      2\n");

    Source source;
    Error why;
    put_file(path, "a\0b", 3);
    assert_false(source_read(path, &(SourceSearch){0}, &source, &why));
    assert_has(why.message, "Not a text file");
    assert_int_equal(unlink(path) || mkfifo(path, 0600), 0);
    assert_false(source_read(path, &(SourceSearch){0}, &source, &why));
    assert_has(why.message, "Not a regular file");
    assert_int_equal(unlink(path) || rmdir(folder), 0);
    free(path);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_are_rows_and_comments),
        cmocka_unit_test(an_empty_report_says_why),
        cmocka_unit_test(unknown_is_not_zero),
        cmocka_unit_test(folded_names_stay_inside_their_frames),
        cmocka_unit_test(a_dump_has_every_living_thread),
        cmocka_unit_test(functions_have_self_and_total),
        cmocka_unit_test(callers_surround_their_function),
        cmocka_unit_test(top_counts_the_branches_of_a_tree),
        cmocka_unit_test(threads_line_up_whatever_their_names),
        cmocka_unit_test(the_gil_report_goes_from_load_to_verdict),
        cmocka_unit_test(the_gil_load_is_of_each_interval),
        cmocka_unit_test(calls_are_exact_and_times_sampled),
        cmocka_unit_test(the_heading_counts_each_process_once),
        cmocka_unit_test(the_heading_names_the_parent_of_thousands),
        cmocka_unit_test(each_process_gets_its_own_verdict),
        cmocka_unit_test(a_program_that_does_not_run_gets_no_advice_on_throughput),
        cmocka_unit_test(a_process_that_calls_exec_stays_one),
        cmocka_unit_test(a_group_is_true_of_all_its_threads),
        cmocka_unit_test(a_terminal_gets_the_frames_that_matter),
        cmocka_unit_test(merged_profiles_do_not_repeat_a_note),
        cmocka_unit_test(ties_come_by_name_in_tables_of_any_length),
        cmocka_unit_test(a_part_of_the_time_is_not_divided_by_all_calls),
        cmocka_unit_test(a_chosen_thread_is_compared_with_its_namesake),
        cmocka_unit_test(a_title_does_not_count_merged_processes_as_one),
        cmocka_unit_test(a_comparison_shows_what_changed_first),
        cmocka_unit_test(lines_stand_beside_their_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
