#include "sample/harm.h"

#include <inttypes.h>
#include <stdio.h>

#include "sample/pause_policy.h"

enum { MOST_CUTS_NOTED = 10, REMEDY_SIZE = sizeof(Error) + 64 };

static WatchedThread *find_thread(const Family *family, pid_t tid)
{
    VECTOR_FOR_EACH (member, &family->members)
        VECTOR_FOR_EACH (thread, &(*member)->threads)
            if ((*thread)->probe.tid == tid)
                return *thread;
    return NULL;
}

static void describe_remedy(const HarmLog *log, char remedy[REMEDY_SIZE])
{
    const Error *refusal = &log->refusal;
    if (*refusal->message)
        snprintf(remedy, REMEDY_SIZE, "Perf events would avoid this, but pmp %s.%s%s", refusal->message,
                 *refusal->advice ? " " : "", refusal->advice);
    else
        snprintf(remedy, REMEDY_SIZE, "--stop=never pauses nothing.");
}

static void note_cut(HarmLog *log, const SamplerContext *context, const Cut *cut, const WatchedThread *thread)
{
    char remedy[REMEDY_SIZE];
    describe_remedy(log, remedy);
    log->cuts_noted++;
    journal_typed_note(context->journal, NOTE_HARM,
                       "A transfer %s cut short by a pause: %s in thread %d%s%s returned %" PRIu64
                       " of %" PRIu64 " bytes. A program that does not retry has lost the rest.%s %s",
                       cut->kind == CUT_POSSIBLE ? "may have been" : "was", cut->call, cut->tid,
                       thread ? " of " : "", thread ? thread->process->name : "", cut->moved, cut->asked,
                       context->options->stop == STOP_AUTO ? " That thread is not paused again." : "",
                       remedy);
}

void harm_collect(HarmLog *log, Stopper *stopper, Family *family)
{
    for (Cut cut; stopper && stopper_take_cut(stopper, &cut);) {
        WatchedThread *thread = find_thread(family, cut.tid);
        bool is_first = !thread || !thread->risk.was_cut;
        if (thread)
            pause_policy_note_cut(thread, &cut);
        if (cut.kind == CUT_REPEATED)
            continue;
        log->cuts++;
        if (is_first && log->cuts_noted < MOST_CUTS_NOTED)
            note_cut(log, family->context, &cut, thread);
    }
}

void harm_note_sparing(HarmLog *log, WatchedThread *thread)
{
    if (log->sparing_noted || thread->risk.was_cut)
        return;
    log->sparing_noted = true;
    char remedy[REMEDY_SIZE] = "";
    if (*log->refusal.message)
        describe_remedy(log, remedy);
    journal_note(thread->process->context->journal,
                 "[not paused] is running time in %s, where a pause could %s. %s", thread->process->name,
                 thread->process->context->options->is_traced ? "not be had beside --on-crash"
                 : leak_checker_is_in(thread->process)        ? "make its leak checker fail"
                                                              : "cut a transfer short",
                 remedy);
}

void harm_sum_up(const HarmLog *log, Journal *journal)
{
    if (log->cuts > log->cuts_noted)
        journal_typed_note(journal, NOTE_HARM, "In all, pauses cut %" PRIu64 " transfers short.", log->cuts);
}
