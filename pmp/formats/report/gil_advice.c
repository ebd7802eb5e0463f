#include "formats/report/gil_advice.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "query/order.h"

/* The most pressing first. */
typedef enum {
    VERDICT_DEADLOCKED,
    VERDICT_SATURATED,
    VERDICT_QUEUED,
    VERDICT_MOSTLY_HELD,
    VERDICT_MOSTLY_FREE,
    VERDICT_NO_GIL,
    VERDICT_TOO_BRIEF,
    VERDICT_ASLEEP,
    VERDICT_UNKNOWN,
    VERDICT_COUNT
} GilVerdict;

static const struct {
    const char *brief, *sentence;
} wording[VERDICT_COUNT] = {
    {"in a deadlock", "Threads are stuck in a deadlock, so mend that first: --format=why shows it."},
    {"will not help", "More threads will not help: the GIL is nearly always held, so use processes, or "
                      "release it in native code."},
    {"unlikely to help", "More threads are unlikely to help: the present ones already queue for the GIL."},
    {"could help a little",
     "More threads could help only a little: the GIL is already held most of the time."},
    {"could help", "More threads could help: the GIL is free most of the time."},
    {"can help: no GIL", "More threads can help, as far as there are CPUs for them."},
    {"too few ticks", "There are too few ticks to tell whether more threads could help."},
    {"hardly ran",
     "The threads hardly ran, so the GIL is not the limit: --format=why says what they wait for."},
    {"unknown", "This profile cannot tell whether more threads could help."},
};

enum {
    WIDEST_MARGIN = 25,
    AWAKE_ONE_IN = 25,  /* of the ticks; an interpreter's start alone takes a few */
    WEIGHTY_ONE_IN = 10 /* of the work of all processes, for a verdict to speak for the program */
};

static GilVerdict judge(const GilProcess *process)
{
    const GilFacts *gil = &process->gil;
    uint64_t ticks = gil->kind == GIL_PRESENT ? gil->ticks : process->ticks;
    if (process->deadlocked)
        return VERDICT_DEADLOCKED;
    if (gil->kind == GIL_UNREADABLE || (gil->kind == GIL_PRESENT && !ticks))
        return VERDICT_UNKNOWN;
    bool is_measured = ticks && share_margin(gil->held_ticks, ticks) <= WIDEST_MARGIN;
    if (is_measured && process->running_samples * AWAKE_ONE_IN < ticks &&
        (gil->held_ticks + process->waiting_samples) * AWAKE_ONE_IN < ticks)
        return VERDICT_ASLEEP;
    if (gil->kind == GIL_FREE_THREADED)
        return VERDICT_NO_GIL;
    if (!is_measured)
        return VERDICT_TOO_BRIEF;
    double held = share_percent(gil->held_ticks, ticks);
    if (held >= 85)
        return VERDICT_SATURATED;
    if (2 * process->waiting_samples >= ticks)
        return VERDICT_QUEUED;
    return held >= 50 ? VERDICT_MOSTLY_HELD : VERDICT_MOSTLY_FREE;
}

static uint64_t work_of(const GilProcess *process)
{
    uint64_t held = process->gil.held_ticks, running = process->running_samples;
    return (held > running ? held : running) + process->waiting_samples;
}

/* The most pressing, among those of processes that do a fair part of the work. */
static GilVerdict judge_program(const GilProcesses *processes)
{
    uint64_t work[VERDICT_COUNT] = {0}, total = 0;
    bool found[VERDICT_COUNT] = {0};
    VECTOR_FOR_EACH (process, processes) {
        GilVerdict verdict = judge(process);
        uint64_t its_work = verdict == VERDICT_ASLEEP ? 0 : work_of(process);
        found[verdict] = true;
        work[verdict] += its_work;
        total += its_work;
    }
    for (GilVerdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (found[verdict] && (verdict == VERDICT_DEADLOCKED || work[verdict] * WEIGHTY_ONE_IN >= total))
            return verdict;
    return VERDICT_UNKNOWN;
}

static int compare_processes(const void *left_process, const void *right_process)
{
    const GilProcess *left = left_process, *right = right_process;
    if (left->deadlocked != right->deadlocked)
        return right->deadlocked - left->deadlocked;
    if (work_of(left) != work_of(right))
        return ORDER_OF(work_of(right), work_of(left));
    return left->pid != right->pid ? ORDER_OF(left->pid, right->pid) : ORDER_OF(left->id, right->id);
}

static void write_process(const Profile *profile, const GilProcess *process, FILE *out)
{
    const GilFacts *gil = &process->gil;
    if (gil->kind == GIL_PRESENT && gil->ticks)
        fprintf(out, "# %5.1f%%  %7.2f  %7" PRIu64, share_percent(gil->held_ticks, gil->ticks),
                (double)process->waiting_samples / (double)gil->ticks, gil->ticks);
    else
        fprintf(out, "# %6s  %7s  %7" PRIu64, "-", "-", process->ticks);
    if (process->pid)
        fprintf(out, "  %7d", process->pid);
    else
        fprintf(out, "  %7s", "-");
    fprintf(out, "  %-19s  %s\n", wording[judge(process)].brief,
            profile_string(profile, profile->processes.items[process->id].name));
}

static void write_each_process(const Page *page, GilProcesses *processes, GilVerdict verdict)
{
    qsort(processes->items, processes->count, sizeof *processes->items, compare_processes);
    fputs("\n# Each process is judged alone, since each has its own GIL:\n"
          "#   held  waiters    ticks      pid  more threads         name\n",
          page->out);
    for (size_t i = 0; i < page_top(page, processes->count); i++)
        write_process(page->report->profile, &processes->items[i], page->out);
    size_t left = processes->count - page_top(page, processes->count), alike = 0;
    if (left)
        fprintf(page->out, "# %zu more process%s not shown; --top=0 shows all\n", left,
                left == 1 ? "" : "es");
    const GilProcess *first = NULL;
    VECTOR_FOR_EACH (process, processes)
        if (judge(process) == verdict && !alike++)
            first = process;
    if (alike == 1 && first->pid)
        fprintf(page->out, "# What follows is about process %d\n", first->pid);
    else if (alike < processes->count)
        fprintf(page->out, "# What follows is about %zu of the %zu processes\n", alike, processes->count);
}

void gil_advice_write(const Page *page, const GilSummary *all)
{
    GilProcesses processes = gil_list_processes(page->report->profile, page->report->selection.only_process);
    GilVerdict verdict = all->kind == GIL_NOT_PYTHON ? VERDICT_UNKNOWN : judge_program(&processes);
    if (processes.count > 1)
        write_each_process(page, &processes, verdict);
    fprintf(page->out, "\n%s\n", wording[verdict].sentence);
    VECTOR_FREE(&processes);
}

void gil_advice_write_busiest(const Report *report, FILE *out)
{
    GilProcesses processes = gil_list_processes(report->profile, report->selection.only_process);
    const GilProcess *busiest = NULL;
    VECTOR_FOR_EACH (process, &processes)
        if (process->pid && process->gil.held_ticks > (busiest ? busiest->gil.held_ticks : 0))
            busiest = process;
    if (busiest)
        fprintf(out,
                "# That is the mean of several processes. The busiest, %d, has held its GIL %.1f%% so far\n",
                busiest->pid, share_percent(busiest->gil.held_ticks, busiest->gil.ticks));
    VECTOR_FREE(&processes);
}
