#include "record/schedule.h"

#include <math.h>

#include "base/clock.h"
#include "base/hash.h"

/* Waking takes time, so a moment at the very end of a slot would be missed. Moments keep clear of the end by
 * this much, but always have a quarter of the slot to fall in. */
#define WAKING_TIME (150 * MICROSECOND)

void schedule_start(Schedule *schedule, double frequency, int64_t now, uint64_t seed)
{
    *schedule =
        (Schedule){.period = (double)SECOND / frequency, .origin = now, .moment = now, .random = seed};
}

static void choose_moment(Schedule *schedule)
{
    double fraction = (double)(hash_next_random(&schedule->random) >> 11) / 0x1p53;
    double span = fmax(schedule->period - WAKING_TIME, schedule->period / 4);
    schedule->moment =
        schedule->origin + (int64_t)((double)schedule->slot * schedule->period + fraction * span) + 1;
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
    return time > schedule->origin ? (uint64_t)((double)(time - schedule->origin) / schedule->period) : 0;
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
