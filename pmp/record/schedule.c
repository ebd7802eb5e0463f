#include "record/schedule.h"

#include "base/clock.h"
#include "base/hash.h"

/* Waking takes time, so a slot is missed only this long after its end. Keeping moments clear of the end
 * instead would hide part of any work that is in step with the slots. */
#define WAKING_TIME (150 * MICROSECOND)

void schedule_start(Schedule *schedule, double frequency, int64_t now, uint64_t seed)
{
    *schedule =
        (Schedule){.period = (double)SECOND / frequency, .origin = now, .moment = now, .random = seed};
}

static void choose_moment(Schedule *schedule)
{
    double fraction = (double)(hash_next_random(&schedule->random) >> 11) / 0x1p53;
    schedule->moment =
        schedule->origin + (int64_t)(((double)schedule->slot + fraction) * schedule->period) + 1;
}

void schedule_delay_first(Schedule *schedule)
{
    choose_moment(schedule);
}

int64_t schedule_due(const Schedule *schedule)
{
    return schedule->moment > schedule->rest_until ? schedule->moment : schedule->rest_until;
}

static uint64_t slot_at(const Schedule *schedule, int64_t time)
{
    int64_t elapsed = time - schedule->origin - WAKING_TIME;
    return elapsed > 0 ? (uint64_t)((double)elapsed / schedule->period) : 0;
}

Lapse schedule_catch_up(Schedule *schedule, int64_t now)
{
    uint64_t current = slot_at(schedule, now);
    Lapse lapse = {0};
    if (current > schedule->slot) {
        lapse.missed = current - schedule->slot;
        lapse.skipped = schedule->rested_slots < lapse.missed ? schedule->rested_slots : lapse.missed;
        schedule->slot = current;
    }
    schedule->rested_slots = 0;
    return lapse;
}

uint64_t schedule_pass_over(Schedule *schedule, int64_t span, int64_t now)
{
    uint64_t passed = 0;
    for (Schedule next = *schedule; (double)passed * schedule->period < (double)span; *schedule = next) {
        next.slot++;
        choose_moment(&next);
        if (next.moment > now)
            break;
        passed++;
    }
    return passed;
}

void schedule_advance(Schedule *schedule, int64_t now, int64_t work, int64_t held)
{
    /* The target runs at least as long as it was held, and gets time even if it shares our CPU. */
    int64_t for_sharing = work / 2 < (int64_t)schedule->period ? work / 2 : (int64_t)schedule->period;
    schedule->rest_until = now + (held > for_sharing ? held : for_sharing);

    schedule->slot++;
    uint64_t free_slot = slot_at(schedule, now) > schedule->slot ? slot_at(schedule, now) : schedule->slot;
    uint64_t rested_slot = slot_at(schedule, schedule->rest_until);
    schedule->rested_slots = rested_slot > free_slot ? rested_slot - free_slot : 0;

    choose_moment(schedule);
}
