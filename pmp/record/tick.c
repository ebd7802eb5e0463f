#include "record/tick.h"

#include "base/clock.h"
#include "record/idle.h"
#include "record/image.h"
#include "record/pause.h"

/* A thread seen running longer ago than this may well be asleep by now, and a stop would wake it. */
#define FRESH_SIGHTING (150 * MICROSECOND)

enum { TRIES = 4 };

/* Those that ran last time go last, so that the stop follows right after they are seen. */
static void look_at_threads(Tick *tick)
{
    tick->wanted.count = tick->lately_runnable.count = 0;
    VECTOR_FOR_EACH (member, &tick->family->members)
        (*member)->space_checked = false;
    VECTOR_FOR_EACH (thread, &tick->to_look_at) {
        if ((*thread)->was_runnable)
            VECTOR_PUSH(&tick->lately_runnable, *thread);
        else
            look_at_thread(*thread, &tick->wanted);
    }
    VECTOR_FOR_EACH (thread, &tick->lately_runnable)
        look_at_thread(*thread, &tick->wanted);
}

static bool awaits_late_capture(const WatchedProcess *process)
{
    VECTOR_FOR_EACH (thread, &process->active)
        if ((*thread)->late || ((*thread)->owed && (*thread)->was_runnable))
            return true;
    return false;
}

static void choose_threads(Tick *tick)
{
    tick->to_look_at.count = 0;
    VECTOR_FOR_EACH (member, &tick->family->members) {
        image_begin_tick(*member, 1);
        if (!awaits_late_capture(*member))
            space_prepare((*member)->space, (*member)->live_tid);
        const ThreadList *threads = idle_choose_threads(*member);
        VECTOR_FOR_EACH (thread, threads)
            VECTOR_PUSH(&tick->to_look_at, *thread);
    }
}

/* Looking again at the runnable alone would favour sleep, so all that have moved get a second look. It is
 * quick, as the first has read the sleepers' stacks. */
static void look_again_if_stale(Tick *tick)
{
    const WantedList *wanted = &tick->wanted;
    int64_t allowance = FRESH_SIGHTING + (int64_t)wanted->count * 5 * MICROSECOND;
    if (!wanted->count || clock_now() - wanted->items[0].seen_at < allowance ||
        tick->family->bench->options->stop == STOP_ALL)
        return;
    size_t kept = 0;
    VECTOR_FOR_EACH (thread, &tick->to_look_at)
        if (!(*thread)->settled || (*thread)->moved_at)
            tick->to_look_at.items[kept++] = *thread;
    tick->to_look_at.count = kept;
    look_at_threads(tick);
}

static void sample_chosen_threads(Tick *tick, RunCounts *counts)
{
    look_at_threads(tick);
    if (tick->glimpser)
        glimpse_threads(tick->glimpser, &tick->wanted, counts);
    look_again_if_stale(tick);
    for (int try = 1; tick->wanted.count; try++) {
        counts->suspended += pause_threads(tick->stopper, &tick->wanted, try == TRIES);
        tick->to_look_at.count = 0;
        VECTOR_FOR_EACH (wanted, &tick->wanted)
            VECTOR_PUSH(&tick->to_look_at, wanted->thread);
        look_at_threads(tick);
    }
}

/* A birth is noticed by the number of threads, so a death hides one until the dead thread is looked at. */
static void choose_newcomers(Tick *tick)
{
    tick->to_look_at.count = 0;
    VECTOR_FOR_EACH (member, &tick->family->members) {
        WatchedProcess *process = *member;
        if (process->threads_changed && tick->glimpser)
            glimpse_collect(tick->glimpser);
        size_t born = process->threads_changed ? watched_process_list_threads(process) : 0;
        for (size_t i = process->threads.count - born; i < process->threads.count; i++)
            VECTOR_PUSH(&tick->to_look_at, process->threads.items[i]);
    }
}

void tick_take(Tick *tick, RunCounts *counts)
{
    choose_threads(tick);
    sample_chosen_threads(tick, counts);
    choose_newcomers(tick);
    if (tick->to_look_at.count)
        sample_chosen_threads(tick, counts);
    VECTOR_FOR_EACH (member, &tick->family->members)
        if (++(*member)->ticks == 1)
            idle_sort_threads(*member);
}

void tick_deinit(Tick *tick)
{
    VECTOR_FREE(&tick->wanted);
    VECTOR_FREE(&tick->to_look_at);
    VECTOR_FREE(&tick->lately_runnable);
}
