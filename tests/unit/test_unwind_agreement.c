/* The cached rules and libunwind give the same whole stack on the same captures of real programs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <time.h>

#include "captures.h"
#include "skipping.h"

static Unwinder *cached, *general;
static NativeStack first, second;
static Child *child;

static int create_unwinders(void **state)
{
    static const DebugSearch search = {0};
    (void)state;
    cached = unwinder_create(UNWIND_AUTO, &search);
    general = unwinder_create(UNWIND_LIBUNWIND, &search);
    return 0;
}

static int destroy_all(void **state)
{
    (void)state;
    unwinder_destroy(cached);
    unwinder_destroy(general);
    if (child)
        child_destroy(child);
    return 0;
}

static void start(const char *const *argv)
{
    child = NULL;
    if (!child_can_spawn(argv))
        skip_because("cannot run %s under ptrace", argv[0]);
    child = child_spawn(argv);
    assert_non_null(child);
}

/* Returns whether the stack was whole. */
static bool walk_both_ways(void)
{
    space_check(child->space, child->pid);
    unwinder_walk(cached, child->space, &child->capture, &first);
    unwinder_walk(general, child->space, &child->capture, &second);
    assert_int_equal(first.end, second.end);
    assert_int_equal(first.count, second.count);
    for (size_t i = 0; i < first.count; i++) {
        assert_ptr_equal(first.frames[i].module, second.frames[i].module);
        assert_int_equal(first.frames[i].address, second.frames[i].address);
        assert_int_equal(first.frames[i].sp, second.frames[i].sp);
        assert_int_equal(first.frames[i].is_return, second.frames[i].is_return);
    }
    if (first.end != UNWIND_AT_ROOT && first.count) {
        const NativeFrame *last = &first.frames[first.count - 1];
        print_message("cut at %s+%#" PRIx64 "\n", last->module ? module_path(last->module) : "",
                      last->address);
    }
    return first.end == UNWIND_AT_ROOT;
}

/* Through the loader, lazy binding, constructors and exit: every prologue and epilogue on the way. */
static void every_instruction_of_a_short_run(void **state)
{
    (void)state;
    start((const char *[]){"true", NULL});
    size_t steps = 0, whole = 0;
    time_t give_up_at = time(NULL) + 30; /* an emulator steps slowly */
    do {
        whole += walk_both_ways();
    } while (++steps < 150000 && (steps <= 1000 || time(NULL) < give_up_at) && child_step(child));
    assert_true(steps > 1000);
    assert_true(whole >= steps - steps / 1000);
}

static void sample(const char *const *argv)
{
    enum { SAMPLES = 300 };
    start(argv);
    size_t whole = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        assert_true(child_run_for(child, 500));
        whole += walk_both_ways();
    }
    assert_true(whole >= SAMPLES - SAMPLES / 50);
}

static void shell(void **state)
{
    (void)state;
    sample((const char *[]){"bash", "-c", "f() { (($1)) && f $(($1 - 1)); }; while :; do f 9; done", NULL});
}

static void python(void **state)
{
    (void)state;
    sample((const char *[]){"/usr/bin/python3", "-c",
                            "import json, hashlib, time\n"
                            "while 1: hashlib.sha256(json.dumps([[time.time()]] * 99).encode())",
                            NULL});
}

static void compressor(void **state)
{
    (void)state;
    sample((const char *[]){"xz", "-T1", "-1", "-cf", "/dev/urandom", NULL});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_instruction_of_a_short_run, create_unwinders, destroy_all),
        cmocka_unit_test_setup_teardown(shell, create_unwinders, destroy_all),
        cmocka_unit_test_setup_teardown(python, create_unwinders, destroy_all),
        cmocka_unit_test_setup_teardown(compressor, create_unwinders, destroy_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
