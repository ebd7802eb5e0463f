#include "sample/idle.h"

#include <errno.h>

#include "base/clock.h"

#define IDLE_AFTER (30 * SECOND)
#define LONGEST_WITHOUT_CLOCK (100 * MILLISECOND)

/* A woken thread shows no progress until it gets a CPU. For one that ran this recently, ask. */
#define LIKELY_TO_WAKE (2 * SECOND)

/* A thread that is younger may be gone before its watch has paid for itself. */
#define WATCHED_AFTER (20 * MILLISECOND)
#define LONGEST_WATCHING (2 * MILLISECOND) /* of one tick's time */

enum { FEWEST_WORTH_VOUCHING_FOR = 8, FEWEST_FOR_SLOW_CLOCK = 128, MEASUREMENTS = 3 };
enum {
    THREADS_OF_A_QUICK_PASS = 100,
    MOST_ASKED_BESIDE_WATCHES = 128,
    FEWEST_LEFT_TO_CLOCK = 256,
    READINGS_WORTH_A_WATCH = 300
};

/* Too high, never too low, if an active thread is accounted meanwhile. -1 if it cannot be told. */
static int64_t measure_idle_cpu_time(const WatchedProcess *process)
{
    int64_t active_time = 0;
    VECTOR_FOR_EACH (thread, &process->active) {
        Progress progress;
        if (!thread_probe_progress(&(*thread)->probe, &progress) || progress.run_time < 0)
            return -1;
        active_time += progress.run_time;
    }
    int64_t total = clock_read(process->cpu_clock);
    return total < active_time ? -1 : total - active_time;
}

static bool idle_threads_slept_on(WatchedProcess *process)
{
    int64_t least = INT64_MAX;
    for (int i = 0; i < MEASUREMENTS && least > process->activity.idle_cpu_time; i++) {
        int64_t time = measure_idle_cpu_time(process);
        least = time < least ? time : least;
    }
    bool same = least >= 0 && least == process->activity.idle_cpu_time;
    process->activity.idle_cpu_time = least;
    process->activity.idle_measured_at = process->context->now;
    process->activity.clock_readings++;
    return same;
}

bool idle_is_runnable(WatchedThread *thread)
{
    if (switch_watch_is_silent_since(&thread->activity.watch, thread->seen.runnable_at))
        return true;
    int64_t now = clock_now();
    bool is_runnable = thread_probe_call(&thread->probe, &(Syscall){0}) == FOUND_RUNNABLE;
    thread->seen.runnable_at = is_runnable ? now : 0;
    return is_runnable;
}

/* The kernel adds up every thread for the clock. On a quiet machine there is a quicker proof that no idle
 * thread is running now, and one that has run and gone back to sleep can wait a little to be noticed. */
static bool only_active_threads_run(WatchedProcess *process)
{
    if (process->threads.count < FEWEST_FOR_SLOW_CLOCK || process->activity.idle_cpu_time < 0 ||
        process->context->now - process->activity.idle_measured_at > LONGEST_WITHOUT_CLOCK)
        return false;
    int others = proc_runnable_count() - 1;
    if (others < 0 || (size_t)others > process->active.count)
        return false;
    VECTOR_FOR_EACH (thread, &process->active)
        if (others && idle_is_runnable(*thread))
            others--;
    return others == 0;
}

static bool clock_vouches(WatchedProcess *process)
{
    size_t idle_count = process->threads.count - process->active.count;
    bool pays = idle_count >= FEWEST_WORTH_VOUCHING_FOR + 2 * process->active.count;
    if (pays && process->has_cpu_clock && !process->activity.has_watches &&
        process->context->now >= process->activity.idle_distrusted_until)
        return only_active_threads_run(process) || idle_threads_slept_on(process);
    process->activity.idle_cpu_time = -1;
    return false;
}

bool idle_is_likely_to_wake(const WatchedThread *thread)
{
    const SamplerContext *context = thread->process->context;
    int64_t lately =
        thread->activity.watch.control ? LIKELY_TO_WAKE >> context->wake_window_halvings : LIKELY_TO_WAKE;
    return thread->activity.moved_at && context->now - thread->activity.moved_at <= lately;
}

void idle_fit_wake_window(SamplerContext *context, size_t likely_to_wake)
{
    enum { MOST_ASKED = 64, MOST_HALVINGS = 30 };
    if (likely_to_wake > MOST_ASKED && context->wake_window_halvings < MOST_HALVINGS)
        context->wake_window_halvings++;
    else if (likely_to_wake < MOST_ASKED / 4 && context->wake_window_halvings)
        context->wake_window_halvings--;
}

const ThreadList *idle_choose_threads(WatchedProcess *process)
{
    return clock_vouches(process) ? &process->active : &process->threads;
}

/* Hundreds of watches cost more than the clock does, and pay only once the sleepers are seen to wake, or the
 * clock has been read so often that it has cost as much. */
static bool needs_idle_watches(const WatchedProcess *process)
{
    return process->threads.count < FEWEST_LEFT_TO_CLOCK || !process->has_cpu_clock ||
           process->activity.idle_distrusted_until ||
           process->activity.clock_readings > READINGS_WORTH_A_WATCH ||
           process->threads.count < FEWEST_WORTH_VOUCHING_FOR + 3 * process->active.count;
}

/* Among few threads it only serves one that runs, by its registers. Without those it only serves a sleeper.
 */
static bool deserves_watch(const WatchedThread *thread)
{
    const WatchedProcess *process = thread->process;
    const SamplerContext *context = process->context;
    if (thread->activity.watch.control || thread->brevity.runs_briefly || thread->gone ||
        context->now < thread->activity.watched_from)
        return false;
    if (thread->activity.moved_at && !context->kernel_hidden)
        return true;
    if (thread->activity.is_idle && !needs_idle_watches(process))
        return false;
    return process->threads.count >= FEWEST_WORTH_VOUCHING_FOR && thread->seen.settled &&
           context->now - thread->activity.moved_at > WATCHED_AFTER;
}

/* False if no more are to be had. */
static bool start_watch(WatchedThread *thread)
{
    SwitchWatch *watch = &thread->activity.watch;
    if (!switch_watch_start(watch, thread->probe.tid, !thread->process->context->kernel_hidden,
                            thread->seen.settled))
        return errno == ESRCH;
    Progress progress;
    if (!thread_probe_progress(&thread->probe, &progress) || !progress_equal(progress, thread->seen.progress))
        watch->was_off_cpu = false;
    return true;
}

void idle_watch_threads(WatchedProcess *process)
{
    SamplerContext *context = process->context;
    if (context->now < process->activity.watches_due)
        return;
    size_t unwatched = 0;
    VECTOR_FOR_EACH (thread, &process->threads)
        unwatched += (*thread)->activity.is_idle && !(*thread)->activity.watch.control;
    process->activity.has_watches = unwatched < MOST_ASKED_BESIDE_WATCHES;
    /* A tick that is slow for want of watches may take as long again to make them. */
    int64_t start = clock_now(), spent = start - context->now;
    int64_t limit =
        start + (spent > LONGEST_WATCHING && !process->activity.has_watches ? spent : LONGEST_WATCHING);
    VECTOR_FOR_EACH (entry, &process->threads) {
        WatchedThread *thread = *entry;
        if (!thread->activity.watched_from)
            thread->activity.watched_from = context->now + WATCHED_AFTER;
        if (thread->brevity.runs_briefly)
            switch_watch_stop(&thread->activity.watch);
        if (!deserves_watch(thread))
            continue;
        if (clock_now() > limit)
            return;
        if (!start_watch(thread)) {
            process->activity.watches_due = context->now + IDLE_AFTER;
            return;
        }
    }
    process->activity.watches_due =
        context->now + WATCHED_AFTER * (1 + (int64_t)process->threads.count / THREADS_OF_A_QUICK_PASS);
}

void idle_activate(WatchedThread *thread)
{
    if (!thread->activity.is_idle)
        return;
    thread->activity.is_idle = false;
    thread->process->activity.idle_cpu_time = -1;
    VECTOR_PUSH(&thread->process->active, thread);
}

void idle_note_movement(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    thread->activity.moved_at = process->context->now;
    thread->activity.may_have_forked = true;
    if (thread->activity.is_idle)
        process->activity.idle_distrusted_until = process->context->now + IDLE_AFTER;
    idle_activate(thread);
}

void idle_sort_threads(WatchedProcess *process)
{
    process->active.count = 0;
    VECTOR_FOR_EACH (entry, &process->threads) {
        WatchedThread *thread = *entry;
        bool idle =
            thread->seen.settled && thread->seen.progress.run_time >= 0 &&
            (!thread->activity.moved_at || process->context->now - thread->activity.moved_at > IDLE_AFTER);
        if (idle != thread->activity.is_idle)
            process->activity.idle_cpu_time = -1;
        thread->activity.is_idle = idle;
        if (!idle)
            VECTOR_PUSH(&process->active, thread);
    }
}
