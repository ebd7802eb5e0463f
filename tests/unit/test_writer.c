/* Which stack each tick's sample of a thread goes to, and under which name. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include "sample/identity.h"
#include "sample/journal_writer.h"
#include "sample/lifecycle.h"
#include "sample/trace_builder.h"

#include <cmocka.h>

static Journal journal;
static SamplerContext context;
static WatchedProcess *process;
static WatchedThread *thread;

static int set_up(void **state)
{
    (void)state;
    journal_init(&journal);
    static const RecorderOptions options;
    context = (SamplerContext){.options = &options, .journal = &journal};
    trace_set_unknown(&context);
    process = watched_process_create_recorded(&context, getpid(), "python", (MappingSource){0});
    thread = watched_process_add_thread(process, getpid());
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    watched_process_destroy(process);
    journal_deinit(&journal);
    VECTOR_FREE(&context.trace);
    return 0;
}

/* Stacks are told apart by what they wait in. */
static void move_to(const char *wait)
{
    write_stack(thread, STATE_WAITING, GIL_UNRELATED, wait);
}

static uint64_t samples_in(const char *wait)
{
    write_process_so_far(process);
    uint64_t samples = 0;
    bool is_there = false;
    VECTOR_FOR_EACH (event, &journal.open->events) {
        if (event->kind == EVENT_STACK)
            is_there = !strcmp(event->stack.wait, wait);
        else if (event->kind == EVENT_SAMPLES && is_there)
            samples += event->samples.count;
    }
    return samples;
}

static void a_stack_gets_the_ticks_from_its_own_to_the_next(void **state)
{
    (void)state;
    process->ticks += 100;
    move_to("first");
    process->ticks += 3;
    move_to("replaced within a tick");
    move_to("second");
    process->ticks += 5;
    write_no_stack(thread);
    process->ticks += 100;
    assert_int_equal(samples_in("first"), 3);
    assert_int_equal(samples_in("replaced within a tick"), 0);
    assert_int_equal(samples_in("second"), 5);
}

static void a_late_stack_gets_the_ticks_that_waited_for_it(void **state)
{
    (void)state;
    move_to("before");
    process->ticks += 2;
    write_stack_awaited(thread);
    process->ticks += 4;
    assert_int_equal(samples_in("before"), 2);
    move_to("late");
    move_to("after");
    process->ticks += 1;
    assert_int_equal(samples_in("before"), 2);
    assert_int_equal(samples_in("late"), 4);
    assert_int_equal(samples_in("after"), 1);
}

static void a_name_from_python_ends_with_its_program(void **state)
{
    (void)state;
    write_kernel_name(thread, "MainThread");
    thread->entry.has_runtime_name = true;
    write_kernel_name(thread, "python");
    assert_string_equal(thread->name, "MainThread");
    identity_read_anew(process);
    write_kernel_name(thread, process->name);
    assert_string_equal(thread->name, "test_writer");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_stack_gets_the_ticks_from_its_own_to_the_next),
        TEST(a_late_stack_gets_the_ticks_that_waited_for_it),
        TEST(a_name_from_python_ends_with_its_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
