#include "sample/brevity.h"

#include "base/clock.h"

/* In runs of these lengths, the first third reads about 15% low. */
#define BRIEF_FOR_COPIES (150 * MICROSECOND)
#define BRIEF_OTHERWISE (300 * MICROSECOND)

#define SHORTEST_WATCHED_CYCLE (50 * MICROSECOND) /* a watch then costs its thread 1% */

/* A note needs this much evidence, and at least this part of the whole. */
enum { FEWEST_SAMPLES = 10, LOST_ONE_IN = 12, BRIEF_ONE_IN = 5, RUNS_TO_JUDGE_BY = 200 };

enum { SWITCHES_OF_A_SAMPLE = 2 }; /* at most: pmp takes its CPU, and pauses it */

void brevity_note_running(WatchedThread *thread)
{
    thread->brevity.recent_runs -= SWITCHES_OF_A_SAMPLE;
    thread->process->audit.running++;
    thread->process->context->running_samples++;
}

void brevity_note_newborn(WatchedThread *thread, bool was_captured)
{
    SamplerContext *context = thread->process->context;
    if (!thread->brevity.is_newborn)
        return;
    thread->brevity.is_newborn = false;
    context->newborns++;
    context->newborns_lost += !was_captured;
    if (!was_captured && context->newborns_lost >= FEWEST_SAMPLES &&
        context->newborns_lost * LOST_ONE_IN >= context->newborns)
        journal_typed_note_once(context->journal, NOTE_INACCURACY, &context->brief_lives_noted,
                                "Some threads or processes of %s have lives too brief to measure: they end "
                                "before they can be captured, so their functions read low.",
                                thread->process->name);
}

void brevity_note_armed(WatchedThread *thread)
{
    enum { FEWEST_NEWBORNS = 50, SHIFTED_ONE_IN = 20 };
    SamplerContext *context = thread->process->context;
    if (!thread->brevity.is_newborn)
        return;
    int64_t delay = clock_now() - context->now;
    context->newborn_delays += delay < MILLISECOND ? delay : MILLISECOND;
    double shifted = (double)context->newborn_delays / SECOND * context->options->frequency;
    if (context->newborns >= FEWEST_NEWBORNS && shifted * SHIFTED_ONE_IN >= (double)context->running_samples)
        journal_typed_note_once(context->journal, NOTE_INACCURACY, &context->brief_lives_noted,
                                "Some threads or processes of %s have lives too brief to measure well: their "
                                "first moments go unseen, so what they do first reads low.",
                                thread->process->name);
}

void brevity_note_progress(WatchedThread *thread, Progress now)
{
    WatchedProcess *process = thread->process;
    SamplerContext *context = process->context;
    int64_t time = now.run_time - thread->seen.progress.run_time;
    int64_t runs = (int64_t)(now.switches - thread->seen.progress.switches);
    if (thread->seen.progress.run_time < 0 || now.run_time < 0)
        return;
    thread->brevity.recent_run_time += time;
    thread->brevity.recent_runs += runs;
    if (thread->brevity.recent_runs < 0)
        thread->brevity.recent_runs = thread->brevity.recent_run_time = 0;
    if (thread->brevity.recent_runs < RUNS_TO_JUDGE_BY)
        return;
    thread->brevity.runs_briefly =
        thread->brevity.recent_runs * SHORTEST_WATCHED_CYCLE > context->now - thread->brevity.judged_at;
    time = thread->brevity.recent_run_time;
    runs = thread->brevity.recent_runs;
    thread->brevity.recent_run_time = thread->brevity.recent_runs = 0;
    thread->brevity.judged_at = context->now;
    int64_t brief = context->has_copies && !context->kernel_hidden ? BRIEF_FOR_COPIES : BRIEF_OTHERWISE;
    if (time >= runs * brief)
        return;
    process->audit.brief_run_time += time;
    double samples = (double)process->audit.brief_run_time / SECOND * context->options->frequency;
    if (samples >= FEWEST_SAMPLES && samples * BRIEF_ONE_IN >= (double)context->running_samples)
        journal_typed_note_once(
            context->journal, NOTE_INACCURACY, &context->brief_runs_noted,
            "%s works in bursts of about %d microseconds, too brief to measure well: what it "
            "does first on waking reads low.",
            process->name, (int)(time / runs / MICROSECOND));
}

void brevity_audit(WatchedProcess *process)
{
    enum { FEWEST_EXPECTED = 100, SEEN_PERCENT = 75 };
    SamplerContext *context = process->context;
    ProcessAudit *audit = &process->audit;
    int64_t now = clock_now(), cpu_time = process->has_cpu_clock ? clock_read(process->cpu_clock) : 0;
    if (audit->since && cpu_time > audit->cpu_time && now > audit->since) {
        double busy = (double)(cpu_time - audit->cpu_time) / (double)(now - audit->since);
        audit->expected += busy * (double)(process->ticks - audit->ticks);
    }
    audit->since = now;
    audit->cpu_time = cpu_time;
    audit->ticks = process->ticks;
    double seen = 100 * (double)audit->running / (audit->expected + 1);
    if (audit->expected >= FEWEST_EXPECTED && seen < SEEN_PERCENT)
        journal_typed_note_once(context->journal, NOTE_INACCURACY, &context->brief_runs_noted,
                                "Some work of %s is too brief to measure: its running samples account for "
                                "%.0f%% of its CPU time.",
                                process->name, seen);
}

void brevity_restart_audit(WatchedProcess *process)
{
    process->audit.since = 0;
}
