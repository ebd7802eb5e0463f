#include "query/threads.h"

#include <string.h>

#include "base/alloc.h"
#include "profile/census.h"
#include "query/order.h"
#include "query/shape.h"
#include "query/share.h"

static Activity activity_of(const SampleKey *key)
{
    if (key->gil != GIL_UNRELATED)
        return key->gil == GIL_HELD ? ACTIVITY_HOLDS_GIL : ACTIVITY_WANTS_GIL;
    static const Activity by_state[STATE_COUNT] = {ACTIVITY_RUNNING, ACTIVITY_WAITING, ACTIVITY_DISK,
                                                   ACTIVITY_NONE};
    return by_state[key->state];
}

typedef struct {
    ThreadRow *row; /* NULL for a thread that is not listed */
    uint64_t hottest_count, wait_count;
} Work;

/* Each column shows what most of its samples do. */
static void fill_strip(const Profile *profile, const Window *recent, int64_t end, ThreadRow *row)
{
    uint32_t counts[STRIP_LENGTH][ACTIVITY_COUNT] = {0};
    int64_t start = end - STRIP_LENGTH * STRIP_STEP;
    RunCursor cursor = timeline_runs_in(&profile->timeline, row->id, recent);
    for (Run run; run_cursor_next(&cursor, &run);) {
        TimeSpan time = clock_time_of_run(cursor.clock, run);
        Activity activity = activity_of(profile_sample(profile, run.sample, NULL));
        for (int64_t from = time.start > start ? time.start : start, to = 0; from < time.end && from < end;
             from = to) {
            int64_t column = (from - start) / STRIP_STEP;
            to = start + (column + 1) * STRIP_STEP < time.end ? start + (column + 1) * STRIP_STEP : time.end;
            uint32_t count = counts[column][activity] += (uint32_t)((to - from) / MICROSECOND);
            uint8_t *shown = &row->strip[column];
            if (count > counts[column][*shown] || (count == counts[column][*shown] && activity < *shown))
                *shown = (uint8_t)activity;
        }
    }
}

static void fill_strips(const Query *query, ThreadRows *rows)
{
    const Timeline *timeline = &query->profile->timeline;
    int64_t end = timeline_extent(timeline).end;
    Window recent = timeline_window(timeline, (TimeRange){.since = -STRIP_LENGTH * STRIP_STEP});
    VECTOR_FOR_EACH (row, rows)
        fill_strip(query->profile, &recent, end, row);
    window_deinit(&recent);
}

static void count_sample(const Query *query, Work *work, SampleId id, Map *leaves, Map *waits)
{
    const Profile *profile = query->profile;
    const SampleKey *key = profile_sample(profile, id, NULL);
    Side *side = &query->cache->sides[PROFILE_SIDE];
    uint64_t count = side->samples.items[id].count, owner = (uint64_t)key->thread << 32;
    ThreadRow *row = work->row;
    tally_count(&row->tally, key, count);
    row->idle += shape_wait_class(side, id) == WAIT_IDLE ? count : 0;

    const Item *items = query->items.items;
    ItemId leaf = shape_path_of(query, side, id)->items[0];
    uint64_t sum = *map_insert(leaves, owner | leaf) += count;
    if (sum > work->hottest_count ||
        (sum == work->hottest_count && order_compare_items(&items[leaf], &items[row->hottest]) < 0)) {
        work->hottest_count = sum;
        row->hottest = leaf;
    }
    if (!key->wait)
        return;
    sum = *map_insert(waits, owner | key->wait) += count;
    if (sum > work->wait_count ||
        (sum == work->wait_count &&
         strcmp(profile_string(profile, key->wait), profile_string(profile, row->wait)) < 0)) {
        work->wait_count = sum;
        row->wait = key->wait;
    }
}

static int compare_rows(const void *left_row, const void *right_row, void *profile)
{
    const ThreadRow *left = left_row, *right = right_row;
    /* A pid or tid of 0, which stands for many that have exited, comes last. */
    int order = ORDER_OF((uint32_t)left->process.pid - 1, (uint32_t)right->process.pid - 1);
    if (!order)
        order =
            strcmp(profile_string(profile, left->process.name), profile_string(profile, right->process.name));
    if (!order)
        order = ORDER_OF(left->thread.process, right->thread.process);
    if (!order)
        order = ORDER_OF((uint32_t)left->thread.tid - 1, (uint32_t)right->thread.tid - 1);
    if (!order)
        order =
            strcmp(profile_string(profile, left->thread.name), profile_string(profile, right->thread.name));
    return order ? order : ORDER_OF(left->id, right->id);
}

void threads_list(const Query *query, ThreadRows *rows)
{
    const Profile *profile = query->profile;
    const Side *side = &query->cache->sides[PROFILE_SIDE];
    bool *sampled = profile_sampled_threads(profile);
    rows->count = 0;
    for (ThreadId id = 0; id < side->threads.count; id++) {
        const Thread *thread = &profile->threads.items[id];
        if (side->threads.items[id].admitted && (sampled[id] || thread->latest != NO_ID))
            VECTOR_PUSH(rows, (ThreadRow){.id = id,
                                          .thread = *thread,
                                          .process = profile->processes.items[thread->process],
                                          .hottest = NO_ID});
    }
    free(sampled);
    if (!rows->count)
        return;
    qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows, (void *)profile);

    Work *by_thread = xcalloc(profile->threads.count, sizeof *by_thread);
    VECTOR_FOR_EACH (row, rows)
        by_thread[row->id].row = row;
    Map leaves = {0}, waits = {0};
    for (SampleId id = 0; id < side->samples.count; id++) {
        Work *work = &by_thread[profile_sample(profile, id, NULL)->thread];
        if (work->row && side->samples.items[id].count)
            count_sample(query, work, id, &leaves, &waits);
    }
    fill_strips(query, rows);
    map_deinit(&leaves);
    map_deinit(&waits);
    free(by_thread);
}

bool threads_latest_stack(Query *query, ThreadId id, ItemIds *stack)
{
    stack->count = 0;
    SampleId latest = query->profile->threads.items[id].latest;
    if (latest == NO_ID)
        return false;
    Side *side = &query->cache->sides[PROFILE_SIDE];
    const SampleKey *key = profile_sample(query->profile, latest, NULL);
    return shape_stack(query, side, key, stack) && shape_admits(query, side, key) &&
           !shape_hides_idle(query, side, latest);
}

static uint64_t count_gil_waiters(const Profile *profile, uint64_t only_process)
{
    uint64_t waiting = 0;
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        const SampleKey *key = profile_sample(profile, id, &count);
        const Process *process = &profile->processes.items[profile->threads.items[key->thread].process];
        if (key->gil == GIL_WAITING && !profile_is_of_task(profile, key) &&
            process->gil.kind == GIL_PRESENT && (!only_process || process->serial == only_process))
            waiting += count;
    }
    return waiting;
}

GilSummary gil_summarize(const Profile *profile, uint64_t only_process)
{
    GilSummary summary = {.handovers_per_second = -1};
    uint64_t ticks_counting_handovers = 0;
    bool *counted = xcalloc(profile->processes.count, sizeof *counted);
    VECTOR_FOR_EACH (process, &profile->processes) {
        if (only_process && process->serial != only_process)
            continue;
        if (process->gil.kind > summary.kind)
            summary.kind = process->gil.kind;
        if (process->gil.kind != GIL_PRESENT)
            continue;
        counted[process - profile->processes.items] = process->gil.ticks > 0;
        summary.ticks += process->gil.ticks;
        summary.held_ticks += process->gil.held_ticks;
        if (process->gil.counts_handovers) {
            summary.handovers += process->gil.handovers;
            ticks_counting_handovers += process->gil.ticks;
        }
    }
    Census census = census_of(profile, counted);
    free(counted);
    summary.processes = census.processes;
    summary.maybe_more = census.maybe_more;
    if (!summary.ticks)
        return summary;
    summary.held = share_percent(summary.held_ticks, summary.ticks);
    summary.margin = share_margin(summary.held_ticks, summary.ticks);
    summary.waiting_samples = count_gil_waiters(profile, only_process);
    summary.waiters = (double)summary.waiting_samples / (double)summary.ticks;
    double seconds = (double)ticks_counting_handovers * profile_sample_seconds(profile);
    if (seconds > 0)
        summary.handovers_per_second = (double)summary.handovers / seconds;
    return summary;
}

static void add_entry(GilProcess *sum, const Profile *profile, ProcessId id)
{
    const Process *entry = &profile->processes.items[id];
    if (!sum->gil.kind || entry->serial > profile->processes.items[sum->id].serial)
        sum->id = id;
    sum->pid = entry->pid;
    sum->ticks += entry->ticks;
    sum->gil.kind = entry->gil.kind > sum->gil.kind ? entry->gil.kind : sum->gil.kind;
    if (entry->gil.kind != GIL_PRESENT)
        return;
    sum->gil.ticks += entry->gil.ticks;
    sum->gil.held_ticks += entry->gil.held_ticks;
}

static bool is_selected_python(const Process *process, uint64_t only_process)
{
    return process->gil.kind != GIL_NOT_PYTHON && (!only_process || process->serial == only_process);
}

GilProcesses gil_list_processes(const Profile *profile, uint64_t only_process)
{
    const Process *all = profile->processes.items;
    ProcessId *last = census_last_entries(profile);
    GilProcess *sums = xcalloc(profile->processes.count, sizeof *sums);
    for (ProcessId id = 0; id < profile->processes.count; id++)
        if (is_selected_python(&all[id], only_process))
            add_entry(&sums[last[id]], profile, id);
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        const SampleKey *key = profile_sample(profile, id, &count);
        ProcessId process = profile->threads.items[key->thread].process;
        if (!count || profile_is_of_task(profile, key) || !is_selected_python(&all[process], only_process))
            continue;
        GilProcess *sum = &sums[last[process]];
        sum->running_samples += key->state == STATE_RUNNING ? count : 0;
        sum->waiting_samples += key->gil == GIL_WAITING ? count : 0;
        sum->deadlocked |= key->deadlock == DEADLOCK_MEMBER || key->deadlock == DEADLOCK_VICTIM;
    }
    GilProcesses processes = {0};
    for (ProcessId id = 0; id < profile->processes.count; id++)
        if (sums[id].gil.kind != GIL_NOT_PYTHON)
            VECTOR_PUSH(&processes, sums[id]);
    free(sums);
    free(last);
    return processes;
}
