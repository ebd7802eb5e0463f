/* The schedule, on a clock that the test moves by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "base/clock.h"
#include "record/schedule.h"

#include <cmocka.h>

#define PERIOD (10 * MILLISECOND)

static void each_slot_gets_one_tick_at_a_scattered_moment(void **state)
{
    (void)state;
    enum { TICKS = 10000, PARTS = 10 };
    Schedule schedule;
    schedule_start(&schedule, 100, SECOND, 1);
    assert_int_equal(schedule_due(&schedule), SECOND);
    int in_part[PARTS] = {0};
    for (int64_t tick = 0; tick < TICKS; tick++) {
        int64_t now = schedule_due(&schedule);
        assert_int_equal((now - SECOND) / PERIOD, tick);
        assert_int_equal(schedule_catch_up(&schedule, now).missed, 0);
        in_part[(now - SECOND) % PERIOD * PARTS / PERIOD]++;
        schedule_advance(&schedule, now, 0, 0);
    }
    for (int part = 0; part < PARTS; part++)
        assert_in_range(in_part[part], 800, 1200);
}

static void missed_ticks_are_counted_and_never_made_up(void **state)
{
    (void)state;
    Schedule schedule;
    schedule_start(&schedule, 100, 0, 1);
    schedule_advance(&schedule, 0, 0, 0);
    int64_t late = 6 * PERIOD + PERIOD / 2;
    Lapse lapse = schedule_catch_up(&schedule, late);
    assert_int_equal(lapse.missed, 5);
    assert_int_equal(lapse.skipped, 0);
    schedule_advance(&schedule, late, 0, 0);
    assert_in_range(schedule_due(&schedule), 7 * PERIOD, 8 * PERIOD);
}

static void no_part_of_a_slot_is_spared(void **state)
{
    (void)state;
    enum { SLOTS = 10000, PARTS = 10, SHORT_PERIOD = 1000000 };
    Schedule schedule;
    schedule_start(&schedule, 1000, 0, 1);
    int ticks[PARTS] = {0};
    for (int slot = 0; slot < SLOTS; slot++) {
        int64_t now = schedule_due(&schedule);
        ticks[now % SHORT_PERIOD * PARTS / SHORT_PERIOD]++;
        assert_int_equal(schedule_catch_up(&schedule, now + SHORT_PERIOD / 10).missed, 0);
        schedule_advance(&schedule, now, 0, 0);
    }
    for (int part = 0; part < PARTS; part++)
        assert_in_range(ticks[part], 800, 1200);
}

static void the_target_runs_as_long_as_it_was_held(void **state)
{
    (void)state;
    Schedule schedule;
    schedule_start(&schedule, 100, 0, 1);
    int64_t held = 3 * PERIOD + PERIOD / 10;
    schedule_advance(&schedule, held, held, held);
    assert_int_equal(schedule_due(&schedule), 2 * held);
    Lapse lapse = schedule_catch_up(&schedule, 2 * held);
    assert_int_equal(lapse.missed, 5);
    assert_int_equal(lapse.skipped, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_slot_gets_one_tick_at_a_scattered_moment),
        cmocka_unit_test(missed_ticks_are_counted_and_never_made_up),
        cmocka_unit_test(no_part_of_a_slot_is_spared),
        cmocka_unit_test(the_target_runs_as_long_as_it_was_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
