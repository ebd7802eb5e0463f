#include "record/brevity.h"

#include "base/clock.h"

#define BRIEF_RUN (50 * MICROSECOND)

/* A note needs this much evidence, and at least this part of the whole. */
enum { FEWEST_SAMPLES = 10, LOST_ONE_IN = 6, BRIEF_ONE_IN = 3, RUNS_TO_JUDGE_BY = 1000 };

void brevity_note_newborn(WatchedThread *thread, bool was_captured)
{
    Workbench *bench = thread->process->bench;
    if (!thread->is_newborn)
        return;
    thread->is_newborn = false;
    bench->newborns++;
    bench->newborns_lost += !was_captured;
    if (!was_captured && bench->newborns_lost >= FEWEST_SAMPLES &&
        bench->newborns_lost * LOST_ONE_IN >= bench->newborns)
        journal_typed_note_once(bench->journal, NOTE_INACCURACY, &bench->brief_lives_noted,
                                "Some threads or processes of %s have lives too brief to measure: they end "
                                "before they can be captured, so their functions read low.",
                                thread->process->name);
}

void brevity_note_progress(WatchedThread *thread, Progress now)
{
    WatchedProcess *process = thread->process;
    Workbench *bench = process->bench;
    int64_t time = now.run_time - thread->progress.run_time;
    int64_t runs = (int64_t)(now.switches - thread->progress.switches);
    if (thread->progress.run_time < 0 || now.run_time < 0)
        return;
    process->run_time += time;
    thread->recent_run_time += time;
    thread->recent_runs += runs;
    if (thread->recent_runs < RUNS_TO_JUDGE_BY)
        return;
    /* It pays for a watch on each switch. */
    thread->runs_briefly = thread->recent_runs * BRIEF_RUN > bench->now - thread->judged_at;
    time = thread->recent_run_time;
    runs = thread->recent_runs;
    thread->recent_run_time = thread->recent_runs = 0;
    thread->judged_at = bench->now;
    if (time >= runs * BRIEF_RUN)
        return;
    process->brief_run_time += time;
    double samples = (double)process->brief_run_time / SECOND * bench->options->frequency;
    if (samples >= FEWEST_SAMPLES && process->brief_run_time * BRIEF_ONE_IN >= process->run_time)
        journal_typed_note_once(bench->journal, NOTE_INACCURACY, &bench->brief_runs_noted,
                                "%s works in bursts of under %d microseconds, too brief to measure: time moves "
                                "from the start of each burst to what follows.",
                                process->name, (int)(BRIEF_RUN / MICROSECOND));
}
