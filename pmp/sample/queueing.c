#include "sample/queueing.h"

#define SHARE_LIFE (50 * MILLISECOND)
#define LIMITS_LIFE (500 * MILLISECOND)
#define NOTEWORTHY_SHARE 0.1

/* The first reading gives the share of its whole life. Negative where the kernel keeps no such times. */
static double measure_share(WatchedThread *thread)
{
    ThreadQueueing *last = &thread->queueing;
    Progress now;
    if (!thread_probe_progress(&thread->probe, &now))
        return thread->process->queueing.share;
    if (now.run_time < 0)
        return -1;
    int64_t run = now.run_time - last->progress.run_time,
            queued = now.queued_time - last->progress.queued_time;
    bool is_first = !last->progress.switches;
    last->progress = now;
    /* A wait is counted only as it ends. */
    if (run + queued <= 0)
        return switch_watch_is_off_cpu(&thread->activity.watch) && !is_first ? 1 : last->share;
    last->run = is_first ? 0 : last->run / 2 + run;
    last->queued = is_first ? 0 : last->queued / 2 + queued;
    return is_first ? (double)queued / (double)(run + queued)
                    : (double)last->queued / (double)(last->run + last->queued);
}

void queueing_write_share(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    const SamplerContext *context = process->context;
    ThreadQueueing *queueing = &thread->queueing;
    if (queueing->key == thread->entry.key &&
        (context->samples_only_cpus || context->now - queueing->measured_at < SHARE_LIFE))
        return;
    queueing->key = thread->entry.key;
    queueing->measured_at = context->now;
    process->queueing.share = queueing->share = context->samples_only_cpus ? 0 : measure_share(thread);
    process->queueing.has_queued |= queueing->share > NOTEWORTHY_SHARE;
    journal_add(context->journal, EVENT_QUEUED_SHARE, thread->entry.key)->share = queueing->share;
}

static uint64_t gain(uint64_t before, uint64_t now)
{
    return now > before ? now - before : 0;
}

void queueing_write_limits(WatchedProcess *process)
{
    SamplerContext *context = process->context;
    ProcessQueueing *queueing = &process->queueing;
    int64_t start = clock_now();
    if (!queueing->has_queued || start - queueing->read_at < LIMITS_LIFE ||
        !budget_allows(&context->limits_budget))
        return;
    CpuLimits before = queueing->limits, now = cpu_limits_read(process->live_tid);
    budget_charge(&context->limits_budget, start);
    if (!now.allowed)
        return;
    if (!queueing->read_at || now.quota != before.quota || now.allowed != before.allowed)
        before = now;
    journal_add(context->journal, EVENT_CPU_LIMITS, process->entry.key)->cpus =
        (CpuFacts){now.allowed,
                   now.quota,
                   gain(before.periods, now.periods),
                   gain(before.throttled, now.throttled),
                   gain(before.time, now.time),
                   gain(before.idle_time, now.idle_time)};
    queueing->limits = now;
    queueing->read_at = start;
}
