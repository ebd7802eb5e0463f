#include "tui/help.h"

#include <time.h>

#include "tui/figure.h"

static void add_group(Pager *pager, const KeyGroup *group)
{
    pager_add_heading(pager, group->title);
    for (const Binding *binding = group->bindings; binding < group->bindings + group->count; binding++) {
        char names[KEYS_PER_BINDING * sizeof(KeyName)];
        snprintf(names, sizeof names, "%s %s", keys_name(binding->keys[0]).text,
                 binding->keys[1] ? keys_name(binding->keys[1]).text : "");
        pager_add(pager, names, "%s", binding->help);
    }
}

/* The current view's keys come first, then the common ones, then those of other views. */
static int rank_of(const KeyGroup *group, const Explorer *explorer)
{
    if (group->scope >= VIEW_COUNT)
        return group->scope == KEYS_EVERYWHERE || explorer->status.live ? 1 : -1;
    if (group->scope == (int)explorer->place.view)
        return 0;
    return explorer_why_absent(explorer, group->scope) ? -1 : 2;
}

void help_open_keys(Explorer *explorer)
{
    Pager *pager = &explorer->pager;
    pager_close(pager);
    for (int rank = 0; rank <= 2; rank++)
        for (size_t i = 0; keys_group(i); i++)
            if (rank_of(keys_group(i), explorer) == rank)
                add_group(pager, keys_group(i));
    pager_add_heading(pager, "Mouse");
    pager_add(pager, "Click", "choose a view, a row or a key; again for Enter");
    pager_add(pager, "Drag", "choose a range in Timeline");
    pager_add(pager, "Wheel", "up and down");
}

static void add_run(Pager *pager, const Status *status)
{
    const RunFacts *run = &status->run;
    time_t seconds = run->start_time / SECOND;
    struct tm date;
    char started[64];
    if (*status->command)
        pager_add(pager, "Command", "%s", status->command);
    if (*status->host)
        pager_add(pager, "Host", "%s", status->host);
    if (seconds && localtime_r(&seconds, &date) && strftime(started, sizeof started, "%F %T %Z", &date))
        pager_add(pager, "Started", "%s", started);
    if (run->ticks)
        pager_add(pager, "Ticks", "%s taken and %s missed, %s of those so that the target could run",
                  figure_count(run->ticks).text, figure_count(run->missed_ticks).text,
                  figure_count(run->skipped_ticks).text);
    if (run->frequency > 0)
        pager_add(pager, "Rate asked for", "%g Hz", run->frequency);
    if (run->lost_records)
        pager_add(pager, "Lost", "%s perf records", figure_count(run->lost_records).text);
}

void help_open_notes(Explorer *explorer)
{
    static const char *const labels[NOTE_KIND_COUNT] = {[NOTE_HARM] = "Harm",
                                                        [NOTE_INACCURACY] = "Accuracy",
                                                        [NOTE_CALLS_MISSED] = "Accuracy",
                                                        [NOTE_CALLS_INEXACT] = "Accuracy"};
    Pager *pager = &explorer->pager;
    pager_close(pager);
    pager_add_heading(pager, explorer->status.has_range ? "This profile: the whole run, not just the range"
                                                        : "This profile");
    pager_add(pager, "Target", "%s", explorer->status.target);
    add_run(pager, &explorer->status);
    pager_add_heading(pager, "Notes");
    VECTOR_FOR_EACH (note, &explorer->status.notes)
        pager_add(pager, labels[note->kind] ? labels[note->kind] : "", "%s", note->text);
    if (!explorer->status.notes.count)
        pager_add(pager, "", "None.");
}
