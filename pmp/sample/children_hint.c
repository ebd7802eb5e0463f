#include "sample/children_hint.h"

#include <unistd.h>

#include "base/clock.h"

enum {
    FEWEST_TICKS = 20,   /* to judge by, while more will come */
    RUNNING_ONE_IN = 10, /* of the ticks */
    MOST_ASKED = 64      /* threads, since each costs a read of /proc */
};

static size_t count_unsampled_children(const Family *family, const WatchedProcess *process)
{
    PidList children = {0};
    for (size_t i = 0; i < process->threads.count && i < MOST_ASKED; i++)
        thread_probe_children(&process->threads.items[i]->probe, &children);
    size_t count = 0;
    VECTOR_FOR_EACH (pid, &children)
        count += *pid != getpid() && !map_find(&family->pids, (uint64_t)*pid) &&
                 !proc_state_is_dead(proc_state(*pid));
    VECTOR_FREE(&children);
    return count;
}

void children_hint_consider(ChildrenHint *hint, const Family *family, bool is_last)
{
    const SamplerContext *context = family->context;
    const RecorderOptions *options = context->options;
    /* A command's children are followed unless the user said otherwise. */
    if (options->children || options->everyone || options->launch || (!is_last && context->now < hint->due))
        return;
    for (size_t i = 0; i < family->members.count && !hint->was_given; i++) {
        const WatchedProcess *process = family->members.items[i];
        if (process->ticks < (is_last ? 1 : FEWEST_TICKS))
            continue;
        hint->due = context->now + SECOND;
        size_t children = process->audit.running * RUNNING_ONE_IN < process->ticks
                              ? count_unsampled_children(family, process)
                              : 0;
        if (children)
            journal_note_once(
                context->journal, &hint->was_given,
                "%s (%d) hardly runs, and has %zu child process%s not sampled. Add --children to "
                "see %s.",
                process->name, process->pid, children, children == 1 ? " that is" : "es that are",
                children == 1 ? "it" : "them");
    }
}
