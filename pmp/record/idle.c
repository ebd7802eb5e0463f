#include "record/idle.h"

#include "base/clock.h"

#define IDLE_AFTER (30 * SECOND)
#define DISTRUST_TIME (2 * SECOND)
#define LONGEST_WITHOUT_CLOCK (100 * MILLISECOND)

enum { FEWEST_WORTH_VOUCHING_FOR = 8, FEWEST_FOR_SLOW_CLOCK = 128, MEASUREMENTS = 3 };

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
    for (int i = 0; i < MEASUREMENTS && least > process->idle_cpu_time; i++) {
        int64_t time = measure_idle_cpu_time(process);
        least = time < least ? time : least;
    }
    bool same = least >= 0 && least == process->idle_cpu_time;
    process->idle_cpu_time = least;
    process->idle_measured_at = process->bench->now;
    return same;
}

/* The kernel adds up every thread for the clock. On a quiet machine there is a quicker proof that no idle
 * thread is running now, and one that has run and gone back to sleep can wait a little to be noticed. */
static bool only_active_threads_run(WatchedProcess *process)
{
    if (process->threads.count < FEWEST_FOR_SLOW_CLOCK || process->idle_cpu_time < 0 ||
        process->bench->now - process->idle_measured_at > LONGEST_WITHOUT_CLOCK)
        return false;
    int others = proc_runnable_count() - 1;
    if (others < 0 || (size_t)others > process->active.count)
        return false;
    VECTOR_FOR_EACH (thread, &process->active)
        if (others && thread_probe_call(&(*thread)->probe, &(Syscall){0}) == FOUND_RUNNABLE)
            others--;
    return others == 0;
}

const ThreadList *idle_choose_threads(WatchedProcess *process)
{
    size_t idle_count = process->threads.count - process->active.count;
    bool pays = idle_count >= FEWEST_WORTH_VOUCHING_FOR + 2 * process->active.count;
    if (pays && process->has_cpu_clock && process->bench->now >= process->idle_distrusted_until)
        return only_active_threads_run(process) || idle_threads_slept_on(process) ? &process->active
                                                                                  : &process->threads;
    process->idle_cpu_time = -1;
    return &process->threads;
}

void idle_activate(WatchedThread *thread)
{
    if (!thread->idle)
        return;
    thread->idle = false;
    thread->process->idle_cpu_time = -1;
    VECTOR_PUSH(&thread->process->active, thread);
}

void idle_note_movement(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    thread->moved_at = process->bench->now;
    thread->may_have_forked = true;
    if (thread->idle)
        process->idle_distrusted_until = process->bench->now + DISTRUST_TIME;
    idle_activate(thread);
}

void idle_sort_threads(WatchedProcess *process)
{
    process->active.count = 0;
    VECTOR_FOR_EACH (entry, &process->threads) {
        WatchedThread *thread = *entry;
        bool idle = thread->settled && thread->progress.run_time >= 0 &&
                    (!thread->moved_at || process->bench->now - thread->moved_at > IDLE_AFTER);
        if (idle != thread->idle)
            process->idle_cpu_time = -1;
        thread->idle = idle;
        if (!idle)
            VECTOR_PUSH(&process->active, thread);
    }
}
