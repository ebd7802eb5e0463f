/* Saving and loading a profile changes no report, whatever the profile. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "formats/format.h"
#include "formats/load/load.h"

enum { PROFILES = 40, FRAMES = 30, MOST_THREADS = 6, MOST_DEPTH = 12 };

typedef struct {
    char *bytes;
    size_t size;
} Text;

static const char *const names[] = {
    "",           "main",        "spin",           "<module>",      "a;b",
    "say \"hi\"", "<script>",    "new\nline",      "\xff\xfe",      "caf\xc3\xa9",
    "ns::f<int>", "[truncated]", "futex_wait_[k]", "#hash",         " padded ",
    "tab\there",  "back\\slash", "f 12",           "g (libc.so.6)", "(1)",
};
static const char *files[] = {"", "/src/a.c", "/lib/a.c", "/app/work.py", "<string>", "/a b/c;d.pyx"};
static const char *const modules[] = {"", "/lib/libc.so.6", "/bin/server", "/opt/my ext.so"};

static const Selection selections[] = {
    {0},
    {.raw = true},
    {.lines = true},
    {.frames = FRAMES_PYTHON, .splits = BY_THREAD},
    {.frames = FRAMES_NATIVE, .states = 1U << STATE_RUNNING, .depth = 3},
    {.splits = BY_PROCESS | BY_WAIT, .focus = "main|spin", .ignore = "script"},
    {.gil = GIL_HELD, .module = "lib*"},
    {.blame = true, .splits = BY_OBJECT, .no_idle = true},
    {.blame = true, .lines = true, .splits = BY_OBJECT | BY_WAIT | BY_THREAD | BY_PROCESS},
    {.states = 1U << STATE_RUNNING, .cpu = CPU_QUEUED},
};

static uint64_t random_state;

static uint32_t below(size_t limit)
{
    return (uint32_t)(hash_number(hash_number(++random_state)) % limit);
}

#define ANY_OF(array) ((array)[below(COUNT_OF(array))])

static FunctionId random_function(Profile *profile)
{
    Function function = {.language = below(LANGUAGE_COUNT)};
    function.first_line = below(3);
    function.name = profile_add_string(profile, ANY_OF(names));
    function.raw_name = below(2) ? 0 : profile_add_string(profile, ANY_OF(names));
    function.module = profile_add_string(profile, ANY_OF(modules));
    function.file = profile_add_string(profile, ANY_OF(files));
    return profile_add_function(profile, &function);
}

static FrameId random_frame(Profile *profile)
{
    Frame frame = {.function = random_function(profile)};
    frame.file = below(3) ? profile_function(profile, frame.function)->file
                          : profile_add_string(profile, ANY_OF(files));
    frame.line = below(4);
    frame.readings = below(2) ? READING_ALL : (uint16_t)below(READING_ALL + 1);
    frame.inlined = !below(4);
    return profile_add_frame(profile, &frame);
}

static void add_random_threads(Profile *profile)
{
    for (uint32_t left = 1 + below(3); left--;) {
        int32_t pid = (int32_t)below(3);
        const char *name = ANY_OF(names);
        ProcessId id = profile_add_process(profile, pid, name, ANY_OF(names));
        Process *process = &profile->processes.items[id];
        process->ticks = 100 + below(900);
        process->gil.kind = below(GIL_PRESENT + 1);
        process->gil.ticks = 50 + below(50);
        process->gil.held_ticks = below(50);
        process->gil.counts_handovers = below(2);
        process->gil.handovers = below(1000);
        process->cpus = (CpuFacts){.allowed = 2, .quota = 0.5, .periods = 10, .time = 100};
        process->cpus.throttled = below(5);
        process->cpus.idle_time = below(50);
    }
    for (uint32_t left = 1 + below(MOST_THREADS); left--;) {
        ProcessId process = below(profile->processes.count);
        int32_t tid = (int32_t)below(4);
        ThreadId id = profile_add_thread(profile, process, tid, ANY_OF(names));
        profile->threads.items[id].exited = !below(4);
        profile->threads.items[id].holder = (int32_t)below(3);
    }
}

static StackId random_stack(Profile *profile, const FrameId *frames, bool is_blame)
{
    FrameId stack[MOST_DEPTH];
    size_t depth = below(MOST_DEPTH);
    for (size_t i = 0; i < depth; i++)
        stack[i] = is_blame && (i + 1 == depth || !below(4))
                       ? profile_add_link(profile, LINK_BLOCKED_BY + below(2))
                       : frames[below(FRAMES)];
    return profile_add_stack(profile, stack, depth);
}

static void add_random_deadlock(Profile *profile, const FrameId *frames)
{
    DeadlockMember members[6];
    size_t count = 1 + below(COUNT_OF(members));
    for (size_t i = 0; i < count; i++) {
        members[i] =
            (DeadlockMember){.pid = 1, .tid = (int32_t)i, .stack = random_stack(profile, frames, false)};
        members[i].name = profile_add_string(profile, ANY_OF(names));
        members[i].object = profile_add_string(profile, ANY_OF(names));
    }
    profile_add_deadlock(profile, members, count);
}

static void add_random_samples(Profile *profile, const FrameId *frames)
{
    for (uint32_t left = below(40); left--;) {
        SampleKey key = {.stack = random_stack(profile, frames, false)};
        key.blame = below(2) ? 1 + random_stack(profile, frames, true) : 0;
        key.object = profile_add_string(profile, ANY_OF(names));
        key.object_kind = (uint8_t)below(OBJECT_KIND_COUNT);
        key.holds_up = (uint8_t)below(2);
        key.deadlock = below(4) ? DEADLOCK_NONE : (uint8_t)(DEADLOCK_MEMBER + below(2));
        key.thread = below(profile->threads.count);
        key.wait = profile_add_string(profile, ANY_OF(names));
        key.state = (uint16_t)below(STATE_COUNT);
        key.cpu = key.state == STATE_RUNNING ? (uint8_t)below(CPU_USE_COUNT) : CPU_UNKNOWN;
        key.gil = (uint16_t)below(GIL_ROLE_COUNT);
        profile_add_samples(profile, &key, below(20) ? 1 + below(3) : UINT64_C(1) << 40);
    }
}

static void add_random_run(Profile *profile)
{
    static const double frequencies[] = {0, 0.01, 33.3, 100, 10000};
    RunFacts *run = &profile->run;
    run->host = profile_add_string(profile, ANY_OF(names));
    run->command = profile_add_string(profile, ANY_OF(names));
    run->frequency = ANY_OF(frequencies);
    run->start_time = below(2000000000) * SECOND;
    run->duration = below(100000) * MILLISECOND;
    run->suspended = below(3) ? below(1000) * MICROSECOND : -1;
    run->ticks = below(1000);
    run->missed_ticks = below(50);
    run->skipped_ticks = below(run->missed_ticks + 1);
    run->lost_records = below(3);
    for (uint32_t left = below(3); left--;) {
        NoteKind kind = below(NOTE_KIND_COUNT);
        profile_add_typed_note(profile, kind, ANY_OF(names));
        CallCount call = {.function = random_function(profile)};
        call.calls = below(100000);
        VECTOR_PUSH(&profile->calls, call);
    }
}

static Profile *random_profile(uint64_t seed)
{
    random_state = seed << 32;
    Profile *profile = profile_create();
    FrameId frames[FRAMES];
    for (size_t i = 0; i < FRAMES; i++)
        frames[i] = random_frame(profile);
    add_random_threads(profile);
    add_random_samples(profile, frames);
    if (!below(4))
        profile_reset(profile);
    add_random_samples(profile, frames);
    for (uint32_t left = below(3); left--;)
        add_random_deadlock(profile, frames);
    add_random_run(profile);
    return profile;
}

/* A refusal is output too: it must be the same for both. */
static Text render(const Format *format, const Profile *profile, const Profile *baseline, Selection selection)
{
    Text text = {0};
    Error error;
    FILE *out = open_memstream(&text.bytes, &text.size);
    if (!format->write(&(Report){.profile = profile, .baseline = baseline, .selection = selection}, out,
                       &error))
        fputs(error.message, out);
    assert_int_equal(fclose(out), 0);
    return text;
}

static Profile *try_load(char *bytes, size_t size, Error *error)
{
    FILE *file = fmemopen(bytes, size, "r");
    Profile *profile = load_stream(file, "saved", error);
    fclose(file);
    return profile;
}

static Profile *reopen(const Profile *profile, const char *format, Selection selection)
{
    Error error;
    Text saved = render(format_named(format), profile, NULL, selection);
    Profile *loaded = try_load(saved.bytes, saved.size, &error);
    if (!loaded)
        fail_msg("%s", error.message);
    free(saved.bytes);
    return loaded;
}

static void assert_same(const Format *format, Text expected, Text actual)
{
    size_t same = 0;
    while (same < expected.size && same < actual.size && expected.bytes[same] == actual.bytes[same])
        same++;
    if (same < expected.size || same < actual.size)
        fail_msg("%s of seed %u has, at byte %zu:\n%.200s\ninstead of:\n%.200s", format->name,
                 (unsigned)(random_state >> 32), same, actual.bytes + same, expected.bytes + same);
    free(expected.bytes);
    free(actual.bytes);
}

static void test_saving_and_loading_changes_no_report(void **state)
{
    (void)state;
    Profile *baseline = random_profile(PROFILES);
    for (uint64_t seed = 0; seed < PROFILES; seed++) {
        Profile *profile = random_profile(seed);
        Profile *loaded = reopen(profile, "pprof", selections[seed % COUNT_OF(selections)]);
        const Format *format = NULL;
        for (size_t index = 0; (format = format_at(index)); index++)
            for (size_t i = 0; i < COUNT_OF(selections); i++) {
                const Profile *against = format->compares && (seed + i) % 2 ? baseline : NULL;
                assert_same(format, render(format, profile, against, selections[i]),
                            render(format, loaded, against, selections[i]));
            }
        profile_destroy(profile);
        profile_destroy(loaded);
    }
    profile_destroy(baseline);
}

static void test_slots_left_by_retired_processes_are_not_saved(void **state)
{
    (void)state;
    Profile *profile = random_profile(1);
    SampleKey key = *profile_sample(profile, 0, NULL);
    for (int32_t pid = 10; pid < 20000; pid++) {
        ProcessId process = profile_add_process(profile, pid, pid % 2 ? "sh" : "cc", "");
        key.thread = profile_add_thread(profile, process, pid, "child");
        profile_add_samples(profile, &key, 1);
        profile_retire_process(profile, process);
    }
    Profile *loaded = reopen(profile, "pprof", (Selection){0});
    assert_true(loaded->threads.count < profile->threads.count);
    const Format *format = NULL;
    for (size_t index = 0; (format = format_at(index)); index++)
        assert_same(format, render(format, profile, NULL, (Selection){.splits = BY_PROCESS}),
                    render(format, loaded, NULL, (Selection){.splits = BY_PROCESS}));
    profile_destroy(profile);
    profile_destroy(loaded);
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Stacks with equal counts go by name, and escaping changes names. */
static Text sorted(Text text)
{
    VECTOR(char *) lines = {0};
    for (char *rest = text.bytes, *line = NULL; (line = strsep(&rest, "\n"));)
        VECTOR_PUSH(&lines, line);
    if (lines.count)
        qsort((void *)lines.items, lines.count, sizeof(char *), compare_lines);
    Text result = {0};
    FILE *out = open_memstream(&result.bytes, &result.size);
    VECTOR_FOR_EACH (line, &lines)
        fprintf(out, "%s\n", *line);
    assert_int_equal(fclose(out), 0);
    VECTOR_FREE(&lines);
    free(text.bytes);
    return result;
}

static void test_folded_stacks_load_as_they_were_written(void **state)
{
    (void)state;
    const Format *folded = format_named("folded");
    /* A frame that is hidden, and so not written, could lengthen its namesake's label. */
    files[2] = "/lib/b.c";
    for (uint64_t seed = 0; seed < PROFILES; seed++) {
        Profile *profile = random_profile(seed);
        Selection selection = {.lines = seed % 2, .splits = seed % 3 ? 0 : BY_THREAD | BY_PROCESS};
        Profile *loaded = reopen(profile, "folded", selection);
        assert_same(folded, sorted(render(folded, profile, NULL, selection)),
                    sorted(render(folded, loaded, NULL, (Selection){.lines = selection.lines})));
        profile_destroy(profile);
        profile_destroy(loaded);
    }
}

static void test_a_file_cut_anywhere_is_refused(void **state)
{
    (void)state;
    Profile *profile = random_profile(2);
    Text saved = render(format_named("pprof"), profile, NULL, (Selection){0});
    for (size_t size = 2; size < saved.size; size++) {
        Error error;
        char expected[80];
        assert_null(try_load(saved.bytes, size, &error));
        snprintf(expected, sizeof expected, "cannot load saved: byte %zu: the gzip data is cut short", size);
        assert_string_equal(error.message, expected);
    }
    free(saved.bytes);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_saving_and_loading_changes_no_report),
        cmocka_unit_test(test_slots_left_by_retired_processes_are_not_saved),
        cmocka_unit_test(test_folded_stacks_load_as_they_were_written),
        cmocka_unit_test(test_a_file_cut_anywhere_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
