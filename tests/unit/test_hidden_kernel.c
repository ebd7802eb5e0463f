/* Which threads get a second try when their copy misses its moment. Times are in hundredths of a second. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "sample/hidden_kernel.h"

#include <cmocka.h>

static bool on_first_miss(uint64_t user, uint64_t kernel, double seconds)
{
    CpuTimes times = {user, kernel};
    return hidden_kernel_is_unlikely(times, times, seconds);
}

static void a_spinner_does_whether_old_or_just_started(void **state)
{
    (void)state;
    assert_true(on_first_miss(6000, 3, 0));
    assert_true(on_first_miss(6000, 3, 3600));
    assert_true(on_first_miss(1, 2, 0.01));
}

static void a_thread_that_makes_system_calls_does_not(void **state)
{
    (void)state;
    assert_false(on_first_miss(6000, 120, 0));
    assert_false(on_first_miss(6000, 120, 3600));
    assert_false(on_first_miss(10, 10, 0.2));
}

static void a_brief_thread_in_a_long_run_does_not(void **state)
{
    (void)state;
    assert_false(on_first_miss(0, 0, 10));
    assert_false(on_first_miss(50, 0, 10));
}

static void a_long_past_does_not_hide_a_turn_to_the_kernel(void **state)
{
    (void)state;
    CpuTimes first = {100000, 0};
    assert_true(hidden_kernel_is_unlikely((CpuTimes){100005, 1}, first, 1));
    assert_false(hidden_kernel_is_unlikely((CpuTimes){100005, 2}, first, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spinner_does_whether_old_or_just_started),
        cmocka_unit_test(a_thread_that_makes_system_calls_does_not),
        cmocka_unit_test(a_brief_thread_in_a_long_run_does_not),
        cmocka_unit_test(a_long_past_does_not_hide_a_turn_to_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
