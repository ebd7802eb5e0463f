/* Perf records, and how they become samples. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "sample/system/cpu_time.h"
#include "skipping.h"
#include "target/cpus.h"
#include "target/descriptors.h"
#include "target/perf_ring.h"
#include "target/perf_trigger.h"

/* Above any real id, so that nothing is read from /proc. */
enum { PID = 5000000, CHILD };

#define PAIR(low, high) ((uint64_t)(low) | (uint64_t)(high) << 32)
#define HEADER(type, misc, size) PAIR(type, (misc) | (size) << 16)

static void test_a_sample_survives_its_event_firing_again(void **state)
{
    (void)state;
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .exclude_kernel = 1};
    int probe = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);
    if (probe < 0)
        skip_because("needs perf events");
    close(probe);
    descriptors_claim();
    PerfTrigger *trigger = perf_trigger_create(getpid(), KERNEL_HIDDEN, false);
    assert_non_null(trigger);
    static uint8_t scratch[LARGEST_PERF_RECORD], kept[LARGEST_PERF_RECORD];
    PerfSample sample;
    do {
        perf_trigger_arm(trigger, false);
        for (int64_t until = clock_now() + MILLISECOND; clock_now() < until;)
            continue;
    } while (perf_trigger_collect(trigger, scratch, &sample) != TRIGGER_SAMPLED);
    const StackWindow *stack = &sample.capture.windows[0];
    assert_true(stack->size > 0);
    memcpy(kept, stack->bytes, stack->size);

    ioctl(perf_trigger_fd(trigger), PERF_EVENT_IOC_REFRESH, 1);
    for (int64_t until = clock_now() + 50 * MILLISECOND; clock_now() < until;)
        continue;
    assert_true(!memcmp(kept, stack->bytes, stack->size));
    perf_trigger_destroy(trigger);
}

static void test_cpu_numbers_may_have_gaps(void **state)
{
    (void)state;
    CpuList cpus = {0};
    cpus_parse("0-2,5,64-65\n", &cpus);
    assert_int_equal(cpus.count, 6);
    assert_memory_equal(cpus.items, ((int[]){0, 1, 2, 5, 64, 65}), 6 * sizeof(int));
    VECTOR_FREE(&cpus);
}

static void test_a_refusal_names_its_setting(void **state)
{
    (void)state;
    static const struct {
        PerfFacts facts;
        const char *words;
    } cases[] = {
        {{.cause = ENOSYS}, "CONFIG_PERF_EVENTS"},
        {{.cause = EPERM, .in_kernel = true, .paranoia = 2, .seccomp_filtered = true}, "seccomp"},
        {{.cause = EACCES, .in_kernel = true, .paranoia = 3, .seccomp_filtered = true}, "paranoid is 3"},
        {{.cause = EACCES, .in_kernel = true, .paranoia = 2}, "paranoid is 2"},
        {{.cause = EACCES, .in_kernel = true, .paranoia = 3, .has_admin = true}, "security module"},
        {{.cause = EACCES, .in_kernel = true, .paranoia = 3, .has_perfmon = true}, "paranoid is 3"},
        {{.cause = EMFILE, .in_kernel = true}, "Too many open files"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_false(perf_event_diagnose(&cases[i].facts, "sample", &error));
        assert_non_null(strstr(error.message, cases[i].words));
    }
}

static void test_a_sample_is_parsed_only_when_whole(void **state)
{
    (void)state;
    uint64_t words[64] = {HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, 0),
                          PAIR(7, 8),
                          99,
                          2,
                          PERF_CONTEXT_KERNEL,
                          0xabc,
                          PERF_SAMPLE_REGS_ABI_64};
    size_t count = 7;
    for (int i = __builtin_popcountll(arch_perf_register_mask()); i > 0; i--)
        words[count++] = 0x7000;
    words[count] = 16;
    words[count + 3] = 8;
    size_t size = (count + 4) * sizeof *words;

    PerfRecord record;
    perf_record_parse(cursor_over(words, size), false, &record);
    assert_int_equal(record.kind, RECORD_SAMPLE);
    assert_true(record.pid == 7 && record.tid == 8 && record.time == 99 && record.sample.in_kernel);
    const StackWindow *window = &record.sample.capture.windows[0];
    assert_true(window->address == 0x7000 && window->size == 8);
    assert_ptr_equal(window->bytes, &words[count + 1]);
    uint64_t address = 0;
    assert_true(perf_callchain_next(&record.sample.callchain, &address) && address == 0xabc);
    assert_false(perf_callchain_next(&record.sample.callchain, &address));

    while (size--) {
        perf_record_parse(cursor_over(words, size), false, &record);
        assert_int_equal(record.kind, RECORD_OTHER);
    }
}

static void test_a_record_that_wraps_is_put_together(void **state)
{
    (void)state;
    static uint8_t scratch[LARGEST_PERF_RECORD];
    uint64_t words[8] = {12, PAIR(7, 8), 99, [6] = HEADER(PERF_RECORD_LOST, 0, 40)};
    struct perf_event_mmap_page control = {.data_tail = 48, .data_head = 88};
    PerfRing ring = {.control = &control, .data = (const uint8_t *)words, .size = sizeof words};
    Cursor bytes;
    PerfRecord record;
    assert_true(perf_ring_peek(&ring, scratch, &bytes));
    perf_record_parse(bytes, false, &record);
    assert_true(record.kind == RECORD_LOST && record.lost == 12 && record.time == 99);
    perf_ring_pop(&ring);
    assert_false(perf_ring_peek(&ring, scratch, &bytes));
}

static void test_a_meter_is_exact_for_long_runs_and_fair_to_short_ones(void **state)
{
    (void)state;
    Meter meter;
    uint64_t samples = 0;
    for (uint64_t seed = 0; seed < 100000; seed++) {
        meter_start(&meter, 1000, seed);
        samples += meter_run(&meter, 30);
    }
    assert_in_range(samples, 2800, 3200);

    uint64_t early = 0, late = 0;
    meter_start(&meter, 1000, 1);
    for (int slot = 0; slot < 10000; slot++) {
        early += meter_run(&meter, 200);
        late += meter_run(&meter, 800);
    }
    assert_int_equal(early + late, 10000);
    assert_in_range(early, 1850, 2150);
}

static void test_mappings_replace_what_they_overlap(void **state)
{
    (void)state;
    RecordedFiles *files = recorded_files_create(NULL);
    RecordedSpace space = {0};
    recorded_space_add(&space, files, &(Mapping){0x1000, 0x4000, .inode = 1, .path = "/a (deleted)"});
    recorded_space_add(&space, files, &(Mapping){0x8000, 0x9000, .inode = 2, .path = "/b"});
    recorded_space_add(&space, files, &(Mapping){0x2000, 0x3000, 0x1000, .inode = 1, .path = "/a"});
    space.filled = 2;
    recorded_space_add(&space, files, &(Mapping){0x7000, 0xa000, .inode = 3, .path = "/c"});
    assert_true(space.mappings.count == 2 && space.filled == 1 && space.mappings.items[0].end == 0x4000);
    assert_string_equal(space.mappings.items[0].path, "/a");
    assert_string_equal(space.mappings.items[1].path, "/c");
    recorded_space_deinit(&space);
    recorded_files_destroy(files);
}

/* One CPU, ticks at 100 Hz, and perf samples each millisecond. */
static const RecorderOptions options = {.frequency = 100};
static Journal journal;
static SamplerContext context;
static Population population;
static Occupant occupant;
static CpuTime cpu;

static int start_stream(void **state)
{
    (void)state;
    journal_init(&journal);
    context = (SamplerContext){.options = &options, .journal = &journal};
    population_init(&population, &context);
    population_meet(&population, PID, PID);
    occupant = (Occupant){0};
    cpu = (CpuTime){&population, MILLISECOND, .has_switches = true, .occupants = &occupant, .cpu_count = 1};
    return 0;
}

static int end_stream(void **state)
{
    (void)state;
    population_deinit(&population);
    journal_deinit(&journal);
    VECTOR_FREE(&context.trace);
    return 0;
}

static void feed(PerfRecordKind kind, pid_t pid, int milliseconds)
{
    PerfRecord record = {kind, pid, pid, .time = milliseconds * MILLISECOND};
    if (kind == RECORD_FORK)
        record.parent.pid = record.parent.tid = PID;
    cpu_time_read(&cpu, 0, &record);
}

/* The samples fed here have no user side, so their stack is one kernel frame. */
typedef enum { PLACED, HIDDEN_KERNEL, UNKNOWN } Place;

static uint64_t samples_in(Place wanted)
{
    uint64_t samples = 0;
    Place place = UNKNOWN;
    VECTOR_FOR_EACH (event, &journal.open->events) {
        if (event->kind == EVENT_STACK && event->stack.frames[0].kind == TRACE_TRUNCATED)
            place = UNKNOWN;
        else if (event->kind == EVENT_STACK)
            place = event->stack.depth == 1 ? PLACED : HIDDEN_KERNEL;
        else if (event->kind == EVENT_SAMPLES && place == wanted)
            samples += event->samples.count;
    }
    return samples;
}

static void test_watching_cpus_weighs_each_sample_by_its_period(void **state)
{
    (void)state;
    cpu.has_switches = false;
    for (int time = 1; time <= 1000; time++)
        feed(RECORD_SAMPLE, time % 2 ? PID : 0, time);
    feed(RECORD_EXIT, PID, 5000);
    cpu_time_reach(&cpu, 6 * SECOND);
    assert_int_equal(samples_in(PLACED), 50);
    assert_int_equal(samples_in(UNKNOWN), 0);
}

static void test_time_without_samples_is_a_hidden_kernels(void **state)
{
    (void)state;
    cpu.kernel_hidden = true;
    feed(RECORD_SWITCH_IN, PID, 0);
    cpu_time_reach(&cpu, SECOND);
    for (int time = 1001; time <= 1500; time++)
        feed(RECORD_SAMPLE, PID, time);
    feed(RECORD_SWITCH_OUT, PID, 1500);
    cpu_time_reach(&cpu, 9 * SECOND);
    assert_in_range(samples_in(HIDDEN_KERNEL), 99, 100);
    assert_in_range(samples_in(PLACED), 49, 51);
}

static void test_processes_too_brief_for_a_sample_are_counted_and_forgotten(void **state)
{
    (void)state;
    for (int time = 1; time < 4000; time += 2) {
        feed(RECORD_FORK, CHILD, time);
        feed(RECORD_SWITCH_IN, CHILD, time);
        feed(RECORD_EXIT, CHILD, time + 1);
    }
    assert_in_range(samples_in(UNKNOWN), 110, 290);
    population_bury(&population, INT64_MAX);
    assert_true(population.residents.count == 1 && population.by_pid.count == 1 &&
                population.by_tid.count == 1);
}

static void test_time_across_a_loss_is_nobodys(void **state)
{
    (void)state;
    feed(RECORD_SWITCH_IN, PID, 1);
    feed(RECORD_LOST, 0, 5000);
    feed(RECORD_EXIT, PID, 5000);
    assert_int_equal(samples_in(UNKNOWN), 0);
}

static void test_a_new_kernel_thread_is_not_named_after_its_parent(void **state)
{
    (void)state;
    feed(RECORD_FORK, getpid(), 1);
    assert_string_equal(population_find_process(&population, getpid())->name, "test_perf");
}

static void test_throttling_is_noted_once(void **state)
{
    (void)state;
    const uint64_t words[] = {HEADER(PERF_RECORD_THROTTLE, 0, 48), 99, 1, 1, PAIR(0, 0), 99};
    PerfRecord record;
    perf_record_parse(cursor_over(words, sizeof words), false, &record);
    cpu_time_read(&cpu, 0, &record);
    cpu_time_read(&cpu, 0, &record);
    assert_int_equal(journal.open->events.count, 1);
    assert_int_equal(journal.open->events.items[0].kind, EVENT_NOTE);
}

#define STREAM_TEST(test) cmocka_unit_test_setup_teardown(test, start_stream, end_stream)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sample_survives_its_event_firing_again),
        cmocka_unit_test(test_cpu_numbers_may_have_gaps),
        cmocka_unit_test(test_a_refusal_names_its_setting),
        cmocka_unit_test(test_a_sample_is_parsed_only_when_whole),
        cmocka_unit_test(test_a_record_that_wraps_is_put_together),
        cmocka_unit_test(test_a_meter_is_exact_for_long_runs_and_fair_to_short_ones),
        cmocka_unit_test(test_mappings_replace_what_they_overlap),
        STREAM_TEST(test_watching_cpus_weighs_each_sample_by_its_period),
        STREAM_TEST(test_time_without_samples_is_a_hidden_kernels),
        STREAM_TEST(test_processes_too_brief_for_a_sample_are_counted_and_forgotten),
        STREAM_TEST(test_time_across_a_loss_is_nobodys),
        STREAM_TEST(test_a_new_kernel_thread_is_not_named_after_its_parent),
        STREAM_TEST(test_throttling_is_noted_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
