#include "tui/filters.h"

#include <string.h>

#include "tui/figure.h"

void filters_join_patterns(char *text)
{
    while ((text = strchr(text, '\n')))
        *text = '|';
}

static void add_filter(Filters *filters, const char *label, const char *value)
{
    size_t length = strlen(filters->text);
    if (value && *value)
        snprintf(filters->text + length, sizeof filters->text - length, "%s%s%.200s", length ? ", " : "",
                 label, value);
    filters_join_patterns(filters->text);
}

static void describe_samples(const Explorer *explorer, Filters *filters)
{
    static const char *const states[STATE_COUNT] = {"running", "waiting", "disk", "unknown state"};
    static const char *const cpu_uses[CPU_USE_COUNT] = {NULL, "on a CPU", "queued for a CPU"};
    static const char *const roles[GIL_ROLE_COUNT] = {NULL, "holds the GIL", "waits for the GIL"};
    const Selection *selection = &explorer->applied;
    if (selection->range.since < 0 && !selection->range.until)
        add_filter(filters, "last ", figure_length(-selection->range.since).text);
    else if (range_is_set(selection->range))
        add_filter(filters, "range ", figure_range(explorer->status.range).text);
    add_filter(filters, "only ",
               selection->only_thread || selection->only_process ? explorer->place.only_label : NULL);
    add_filter(filters, "only waits for ", selection->only_object ? explorer->place.object_label : NULL);
    add_filter(filters, "only ", cpu_uses[selection->cpu]);
    for (int state = 0; state < STATE_COUNT && !selection->cpu; state++)
        add_filter(filters, "only ", selection->states & 1U << state ? states[state] : NULL);
    add_filter(filters, "", roles[selection->gil]);
    add_filter(filters, selection->tasks ? "task " : "thread ", selection->thread);
    add_filter(filters, "with ", selection->focus);
    add_filter(filters, "without ", selection->ignore);
}

static void describe_shape(const Explorer *explorer, Filters *filters)
{
    static const char *const frames[] = {NULL, "native frames", "Python frames"};
    const Selection *selection = &explorer->applied;
    add_filter(filters, "", frames[selection->frames]);
    add_filter(filters, "module ", selection->module);
    add_filter(filters, "depth ", selection->depth ? figure_count(selection->depth).text : NULL);
    add_filter(filters, "by ", explorer->selection.splits & BY_PROCESS ? "process" : NULL);
    add_filter(filters, "by ", explorer->selection.splits & BY_THREAD ? track_noun(selection->tasks) : NULL);
    add_filter(filters, "by ", explorer->selection.splits & BY_WAIT ? "wait" : NULL);
    add_filter(filters, "by ", explorer->selection.splits & BY_OBJECT ? "object" : NULL);
    if (explorer->place.waiter.depth && explorer->place.view == VIEW_STACKS)
        add_filter(filters, "holders of ", explorer->place.waiter_label);
    else
        add_filter(filters, "", selection->blame ? "blame" : NULL);
    add_filter(filters, "", selection->lines ? "lines" : NULL);
    add_filter(filters, "", selection->raw ? "raw" : NULL);
    add_filter(filters, "/", explorer->search);
}

static void describe_idle(const Explorer *explorer, Filters *filters)
{
    const Query *query = explorer->query;
    double threads = query_threads(query, query->idle);
    char text[2 * sizeof(Figure)] = "";
    if (explorer->shows_only_idle && query->total.count)
        snprintf(text, sizeof text, "all idle, so none hidden");
    else if (threads >= 0.95)
        snprintf(text, sizeof text, "%s hidden (I shows)",
                 figure_of((uint64_t)(threads + 0.5), query_words(query, "idle thread")).text);
    else if (query->idle)
        snprintf(text, sizeof text, "%s hidden (I shows)", figure_of(query->idle, "idle sample").text);
    else if (explorer->applied.no_idle && explorer->chose_idle)
        snprintf(text, sizeof text, "no idle %ss", track_noun(explorer->applied.tasks));
    add_filter(filters, "", text);
}

Filters filters_describe(const Explorer *explorer)
{
    Filters filters = {""};
    describe_samples(explorer, &filters);
    describe_shape(explorer, &filters);
    describe_idle(explorer, &filters);
    return filters;
}
