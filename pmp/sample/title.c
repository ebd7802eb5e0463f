#include "sample/title.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sample/identity.h"
#include "sample/watched.h"

/* A worker takes its title just after it is forked and may not live long, so the period grows with age. */
#define FIRST_PERIOD (50 * MILLISECOND)
#define USUAL_PERIOD SECOND

/* The ration: one reading in each gap, and so many at once. */
#define READING_GAP (2 * MILLISECOND)
enum { LONGEST_BURST = 32 };

void title_start(WatchedProcess *process)
{
    int64_t now = process->context->now;
    process->title = (Title){identity_read_program(process->live_tid), now, now};
}

static void write_title(WatchedProcess *process)
{
    Journal *journal = process->context->journal;
    if (!process->key)
        return;
    Event *event = journal_add(journal, EVENT_PROCESS_TITLE, process->key);
    event->process.name = journal_copy_text(journal, process->name);
    event->process.command = journal_copy_text(journal, process->command);
}

static bool replace(char **text, const char *present)
{
    if (!strcmp(*text, present))
        return false;
    free(*text);
    *text = xstrdup(present);
    return true;
}

void title_set_name(WatchedProcess *process, const char *name)
{
    if (replace(&process->name, name))
        write_title(process);
}

static bool is_due(const Title *title, size_t crowd, int64_t now)
{
    int64_t period = title->read_at - title->since + FIRST_PERIOD;
    if (period > USUAL_PERIOD)
        period = USUAL_PERIOD;
    /* Half the ration is spare, so the last in the list gets its turn too. */
    return now - title->read_at >= period && now - title->read_at >= 2 * READING_GAP * (int64_t)crowd;
}

static bool take_ration(SamplerContext *context)
{
    int64_t earliest = context->now - LONGEST_BURST * READING_GAP;
    if (context->titles_paid_to >= context->now)
        return false;
    context->titles_paid_to =
        (context->titles_paid_to > earliest ? context->titles_paid_to : earliest) + READING_GAP;
    return true;
}

void title_refresh(WatchedProcess *process, size_t crowd)
{
    Title *title = &process->title;
    if (process->gone || !is_due(title, crowd, process->context->now) || !take_ration(process->context))
        return;
    title->read_at = process->context->now;
    char *name = proc_name(process->pid), *command = identity_read_command(process->live_tid);
    /* Read last: after an exec that has yet to be noticed, the title is not of the samples so far. */
    uint64_t program = identity_read_program(process->live_tid);
    if (!title->program) {
        title->program = program;
    } else if (name && program == title->program) {
        bool renamed = replace(&process->name, name);
        if (replace(&process->command, command) || renamed)
            write_title(process);
    }
    free(name);
    free(command);
}
