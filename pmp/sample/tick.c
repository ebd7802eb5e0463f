#include "sample/tick.h"

#include <errno.h>

#include "base/clock.h"
#include "sample/blame.h"
#include "sample/capture_ptrace.h"
#include "sample/exec_watch.h"
#include "sample/idle.h"
#include "sample/inspect_thread.h"
#include "sample/lifecycle.h"
#include "sample/pause_policy.h"
#include "sample/tasks.h"

/* A thread seen running longer ago than this may well be asleep by now, and a stop would wake it. */
#define FRESH_SIGHTING (40 * MICROSECOND)
#define FRESH_FOR_EACH_MORE (10 * MICROSECOND)

#define HINDRANCE_REMEMBERED (30 * SECOND)
#define LONGEST_HINDRANCE (2 * SECOND) /* longer than any fork: pmp itself must have been stopped */

enum { TRIES = 4, FEWEST_WORTH_COUNTING = 8 };

void tick_arm_ahead(Tick *tick, WatchedProcess *process)
{
    if (!tick->capturer)
        return;
    VECTOR_FOR_EACH (entry, &process->active) {
        WatchedThread *thread = *entry;
        bool is_still = (thread->seen.settled || thread->seen.is_queued) &&
                        switch_watch_is_quiet(&thread->activity.watch);
        if (thread->copies.armed_ahead || thread->pauses.late || is_still ||
            (thread->seen.settled && !thread->activity.watch.control))
            continue;
        thread->seen.settled = thread->seen.is_queued = false;
        switch_watch_mark(&thread->activity.watch);
        if (idle_is_runnable(thread))
            thread->copies.armed_ahead = thread->copies.seen_ahead = capture_perf_arm(tick->capturer, thread);
    }
}

/* Returns whether it is dealt with. If not, it is to be paused. */
static bool capture_without_pause(Tick *tick, Wanted *wanted)
{
    WatchedThread *thread = wanted->thread;
    bool was_armed = thread->copies.armed_ahead;
    thread->copies.armed_ahead = false;
    CaptureMethod method = pause_policy_choose(wanted, tick->capturer);
    if (thread->copies.seen_ahead && clock_now() - tick->family->context->now > SLOWEST_UNHINDERED_READ)
        method = CAPTURE_BY_COPY; /* a pause now would be of another moment */
    if (method == CAPTURE_BY_COPY && !was_armed && !capture_perf_arm(tick->capturer, thread)) {
        if (errno == ESRCH) { /* it is exiting, and waiting for it to stop would only cost ticks */
            inspect_give_up(wanted);
            return true;
        }
        method = pause_policy_choose(wanted, false);
    }
    if (method == CAPTURE_BY_COPY) {
        capture_perf_expect(tick->capturer, wanted);
    } else if (method == CAPTURE_NOTHING && tick->stopper) {
        harm_note_sparing(&tick->harm, thread);
        inspect_spare(wanted);
    } else if (method == CAPTURE_NOTHING) {
        inspect_give_up(wanted);
    } else if (was_armed) {
        capture_perf_cancel(thread);
    }
    return method != CAPTURE_BY_PAUSE;
}

static void pause_wanted(Tick *tick, bool last_try, RunCounts *counts)
{
    if (!tick->wanted.count)
        return;
    counts->suspended += capture_ptrace_threads(tick->stopper, &tick->wanted, last_try);
    harm_collect(&tick->harm, tick->stopper, tick->family);
    VECTOR_FOR_EACH (wanted, &tick->wanted) {
        /* A second look would find it without the GIL, and so favour that. */
        if (wanted->was_declined && wanted->holds_gil && capture_perf_arm(tick->capturer, wanted->thread))
            capture_perf_expect(tick->capturer, wanted);
        else if (last_try)
            inspect_give_up(wanted);
        else
            VECTOR_PUSH(&tick->to_try_again, wanted->thread);
    }
    tick->wanted.count = 0;
}

/* Threads are paused together, unless that would keep one waiting behind a long line of sleepers. */
static bool is_going_stale(const Tick *tick)
{
    const WantedList *wanted = &tick->wanted;
    return wanted->count && tick->family->context->options->stop != STOP_ALL &&
           clock_now() - wanted->items[0].seen_at >
               FRESH_SIGHTING + (int64_t)wanted->count * FRESH_FOR_EACH_MORE;
}

static bool is_copied(const Tick *tick, const WatchedProcess *process)
{
    return tick->capturer && !process->runtime.ops && !process->risk.needs_pauses;
}

static bool has_cpu(const WatchedThread *thread)
{
    return thread->activity.watch.control && !switch_watch_is_off_cpu(&thread->activity.watch);
}

static void sample_thread(Tick *tick, WatchedThread *thread, bool last_try, RunCounts *counts)
{
    if (thread->seen.settled && switch_watch_is_quiet(&thread->activity.watch))
        return;
    /* A thread that has just been born or woken may not last through the reading of its files. */
    if (!thread->copies.armed_ahead && is_copied(tick, thread->process) &&
        (thread->brevity.is_newborn || (thread->seen.settled && has_cpu(thread))))
        thread->copies.armed_ahead = capture_perf_arm(tick->capturer, thread);
    Wanted wanted;
    if (inspect_thread(thread, &wanted) && !capture_without_pause(tick, &wanted))
        VECTOR_PUSH(&tick->wanted, wanted);
    if (thread->copies.armed_ahead) /* it was read in place after all */
        capture_perf_cancel(thread);
    thread->copies.armed_ahead = thread->copies.seen_ahead = false;
    if (is_going_stale(tick))
        pause_wanted(tick, last_try, counts);
}

/* When a thread is looked at must not depend on what it is doing, or it would have two chances to be seen at
 * one thing. There are two exceptions. A thread that ran last time, and may be paused, goes last, so that
 * such threads are paused together. And one that has a CPU goes one place ahead, since the reading of a
 * sleeper takes about as long as its own copy takes to come. */
static void sample_each(Tick *tick, bool last_try, RunCounts *counts)
{
    tick->to_go_last.count = tick->to_try_again.count = 0;
    VECTOR_FOR_EACH (member, &tick->family->members)
        (*member)->image.is_checked = false;
    WatchedThread **threads = tick->to_look_at.items;
    for (size_t i = 0; i < tick->to_look_at.count; i++) {
        WatchedThread *thread = threads[i], *next = i + 1 < tick->to_look_at.count ? threads[i + 1] : NULL;
        if (thread->seen.was_runnable && !is_copied(tick, thread->process)) {
            VECTOR_PUSH(&tick->to_go_last, thread);
            continue;
        }
        if (next && !thread->activity.is_idle && is_copied(tick, next->process) && has_cpu(next) &&
            !has_cpu(thread))
            sample_thread(tick, threads[++i], last_try, counts);
        sample_thread(tick, thread, last_try, counts);
    }
    VECTOR_FOR_EACH (thread, &tick->to_go_last)
        sample_thread(tick, *thread, last_try, counts);
    pause_wanted(tick, last_try, counts);
}

static void sample_chosen_threads(Tick *tick, RunCounts *counts)
{
    for (int try = 1; tick->to_look_at.count; try++) {
        sample_each(tick, try == TRIES, counts);
        ThreadList looked_at = tick->to_look_at;
        tick->to_look_at = tick->to_try_again;
        tick->to_try_again = looked_at;
    }
    if (tick->capturer)
        capture_perf_await(tick->capturer, counts);
}

static bool awaits_late_capture(const WatchedProcess *process)
{
    VECTOR_FOR_EACH (thread, &process->active)
        if ((*thread)->pauses.late || (*thread)->copies.armed_ahead ||
            ((*thread)->copies.owed && (*thread)->seen.was_runnable))
            return true;
    return false;
}

static bool is_hindered_lately(const Tick *tick)
{
    const Family *family = tick->family;
    return family->hindered_at && family->context->now - family->hindered_at < HINDRANCE_REMEMBERED;
}

static void choose_threads(Tick *tick, bool is_hindered)
{
    tick->to_look_at.count = 0;
    VECTOR_FOR_EACH (member, &tick->family->members)
        if (!awaits_late_capture(*member))
            space_prepare((*member)->space, (*member)->live_tid, is_hindered);
    if (is_hindered)
        VECTOR_FOR_EACH (member, &tick->family->members)
            tick_arm_ahead(tick, *member);
    VECTOR_FOR_EACH (member, &tick->family->members) {
        exec_watch_begin_tick(*member, 1);
        const ThreadList *threads = idle_choose_threads(*member);
        VECTOR_FOR_EACH (thread, threads)
            VECTOR_PUSH(&tick->to_look_at, *thread);
    }
}

/* A watch does not show a thread that is woken until it has a CPU. On a quiet machine, a count of all
 * runnable threads shows that there is none. */
static void find_woken(Tick *tick)
{
    int runnable = 1;
    tick->to_look_at.count = 0;
    VECTOR_FOR_EACH (member, &tick->family->members) {
        VECTOR_FOR_EACH (entry, &(*member)->active) {
            WatchedThread *thread = *entry;
            runnable += thread->seen.was_runnable || thread->seen.seen_woken;
            if (thread->seen.settled && thread->activity.watch.control && !thread->seen.seen_woken &&
                idle_is_likely_to_wake(thread))
                VECTOR_PUSH(&tick->to_look_at, thread);
        }
    }
    idle_fit_wake_window(tick->family->context, tick->to_look_at.count);
    if (tick->to_look_at.count < FEWEST_WORTH_COUNTING || proc_runnable_count() != runnable)
        VECTOR_FOR_EACH (thread, &tick->to_look_at)
            inspect_if_woken(*thread);
    tick->to_look_at.count = 0;
}

/* A birth is noticed by the number of threads, so a death hides one until the dead thread is looked at. */
static void choose_newcomers(Tick *tick)
{
    VECTOR_FOR_EACH (member, &tick->family->members) {
        WatchedProcess *process = *member;
        if (process->threads_changed && tick->capturer)
            capture_perf_collect(tick->capturer);
        size_t born = process->threads_changed ? watched_process_list_threads(process) : 0;
        for (size_t i = process->threads.count - born; i < process->threads.count; i++)
            VECTOR_PUSH(&tick->to_look_at, process->threads.items[i]);
    }
}

/* A thread that changes its mappings keeps pmp from reading memory until it is done. The ticks that this
 * costs would all have fallen in that call, so leaving them out would hide it. */
static int64_t measure_hindrance(Tick *tick)
{
    SamplerContext *context = tick->family->context;
    int64_t waited = memory_take_time_waited();
    if (waited)
        tick->family->hindered_at = context->now;
    bool counts = context->caught_in_kernel && waited < LONGEST_HINDRANCE;
    context->caught_in_kernel = false;
    return counts ? waited : 0;
}

int64_t tick_take(Tick *tick, RunCounts *counts)
{
    harm_collect(&tick->harm, tick->stopper, tick->family);
    bool is_hindered = is_hindered_lately(tick);
    if (is_hindered) /* copies are then asked for at once, and a holder's must follow the look at its lock */
        blame_begin_tick(tick->family);
    else if (tick->stopper)
        stopper_rehearse(tick->stopper);
    choose_threads(tick, is_hindered);
    tasks_begin_tick(tick->family);
    if (!is_hindered)
        blame_begin_tick(tick->family);
    sample_chosen_threads(tick, counts);
    find_woken(tick);
    choose_newcomers(tick);
    sample_chosen_threads(tick, counts);
    blame_end_tick(tick->family);
    tasks_end_tick(tick->family);
    tick->family->context->ticks++;
    VECTOR_FOR_EACH (member, &tick->family->members) {
        if (++(*member)->ticks == 1)
            idle_sort_threads(*member);
        if (!tick->capturer)
            continue;
        idle_watch_threads(*member);
        capture_perf_stock(tick->capturer, *member);
    }
    return measure_hindrance(tick);
}

void tick_repeat(Tick *tick, uint64_t ticks)
{
    tick->family->context->ticks += ticks;
    VECTOR_FOR_EACH (member, &tick->family->members) {
        exec_watch_repeat_tick(*member, ticks);
        (*member)->ticks += ticks;
        VECTOR_FOR_EACH (thread, &(*member)->active)
            capture_perf_repeat(*thread, ticks);
    }
}

bool tick_init(Tick *tick, Family *family, Error *error)
{
    const RecorderOptions *options = family->context->options;
    *tick = (Tick){.family = family};
    if (!stop_mode_pauses_for_samples(options->stop)) {
        tick->capturer = perf_capturer_create(family, NULL, NULL, error);
        if (tick->capturer && options->launch) /* with no tracer, a command descends from pmp itself */
            launch_fork(options->launch);
        return tick->capturer;
    }
    tick->stopper = stopper_create(options->stop == STOP_AUTO, options->launch, error);
    if (tick->stopper && options->stop == STOP_AUTO)
        tick->capturer = perf_capturer_create(family, tick->stopper, &tick->harm, &tick->harm.refusal);
    if (!tick->capturer && options->kernel)
        journal_note(family->context->journal, "Only sleeping threads have kernel frames: running ones need "
                                               "perf events, and --stop=auto or --stop=never.");
    return tick->stopper;
}

void tick_deinit(Tick *tick)
{
    stopper_destroy(tick->stopper);
    perf_capturer_destroy(tick->capturer);
    VECTOR_FREE(&tick->wanted);
    VECTOR_FREE(&tick->to_look_at);
    VECTOR_FREE(&tick->to_go_last);
    VECTOR_FREE(&tick->to_try_again);
}
