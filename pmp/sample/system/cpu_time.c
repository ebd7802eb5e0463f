#include "sample/system/cpu_time.h"

#include "sample/journal_writer.h"
#include "sample/trace_builder.h"

static uint64_t place(Task *task, int64_t span)
{
    task->unplaced -= span;
    return meter_run(&task->meter, span);
}

static void place_nowhere(CpuTime *time, Task *task, int64_t span, bool in_kernel)
{
    uint64_t samples = place(task, span);
    if (!samples)
        return;
    WatchedThread *thread = population_watch(time->population, task);
    if (in_kernel)
        trace_set_hidden_kernel(time->population->context);
    else
        trace_set_unknown(time->population->context);
    write_running_samples(thread, GIL_UNRELATED, samples, thread->process->ticks);
}

/* A thread has a timer on each CPU, and each may be nearly due. Beyond that, samples are missing. */
static void place_overdue(CpuTime *time, Task *task)
{
    enum { PERIODS_OF_LATENESS = 8 }; /* a virtual CPU can be away that long */
    int64_t periods = __builtin_popcountll(task->cpus) + (time->kernel_hidden ? 0 : PERIODS_OF_LATENESS);
    if (task->unplaced > periods * time->period)
        place_nowhere(time, task, task->unplaced - periods * time->period, time->kernel_hidden);
}

/* Returns the CPU's occupant, if it has one. */
static Task *charge_occupant(CpuTime *time, size_t cpu, int64_t now)
{
    Occupant *occupant = &time->occupants[cpu];
    Task *task = occupant->tid ? population_find(time->population, occupant->pid, occupant->tid) : NULL;
    int64_t since = occupant->since > time->counts_from ? occupant->since : time->counts_from;
    if (task && !task->exited_at && now > since) {
        task->unplaced += now - since;
        task->cpus |= UINT64_C(1) << cpu % 64;
    }
    occupant->since = now;
    return task;
}

static void occupy(CpuTime *time, size_t cpu, const PerfRecord *record)
{
    time->occupants[cpu] = (Occupant){record->pid, record->tid, record->time};
}

/* For a record that shows which thread has the CPU. Returns that, with its time brought up to date. */
static Task *catch_up(CpuTime *time, size_t cpu, const PerfRecord *record)
{
    if (time->occupants[cpu].tid != record->tid)
        occupy(time, cpu, record);
    return charge_occupant(time, cpu, record->time);
}

static void read_sample(CpuTime *time, size_t cpu, const PerfRecord *record)
{
    Task *task = population_meet(time->population, record->pid, record->tid);
    if (time->has_switches)
        catch_up(time, cpu, record);
    else if (record->time > time->counts_from)
        task->unplaced += time->period;
    bool earlier_try_failed = time->kernel_hidden && task->unplaced > time->period;
    uint64_t samples = place(task, earlier_try_failed ? time->period : task->unplaced);
    if (!samples)
        return;
    WatchedThread *thread = population_watch(time->population, task);
    write_running_samples(thread, trace_from_perf_sample(thread, &record->sample, true), samples,
                          thread->process->ticks);
}

void cpu_time_end_task(CpuTime *time, Task *task, int64_t now)
{
    place_overdue(time, task);
    place_nowhere(time, task, task->unplaced, false);
    if (!task->exited_at)
        task->exited_at = now;
}

/* A process that calls exec becomes another. */
static void read_exec(CpuTime *time, size_t cpu, const PerfRecord *record)
{
    Task *before = time->has_switches ? catch_up(time, cpu, record) : NULL;
    if (before)
        cpu_time_end_task(time, before, record->time);
    population_learn(time->population, record);
}

static void read_thread_record(CpuTime *time, size_t cpu, const PerfRecord *record)
{
    Task *task = NULL;
    switch (record->kind) {
    case RECORD_SAMPLE:
        read_sample(time, cpu, record);
        break;
    case RECORD_SWITCH_IN:
        occupy(time, cpu, record);
        break;
    case RECORD_SWITCH_OUT:
        if ((task = catch_up(time, cpu, record)))
            place_overdue(time, task);
        time->occupants[cpu].tid = 0;
        break;
    case RECORD_EXIT:
        if ((task = catch_up(time, cpu, record)))
            cpu_time_end_task(time, task, record->time);
        time->occupants[cpu].tid = 0;
        break;
    case RECORD_EXEC:
        read_exec(time, cpu, record);
        break;
    default:
        population_learn(time->population, record);
    }
}

void cpu_time_read(CpuTime *time, size_t cpu, const PerfRecord *record)
{
    if (record->kind == RECORD_LOST) {
        time->occupants[cpu].tid = 0;
        population_learn(time->population, record);
    } else if (record->kind == RECORD_THROTTLE) {
        journal_typed_note_once(
            time->population->context->journal, NOTE_INACCURACY, &time->throttle_noted,
            "The kernel held back samples (kernel.perf_event_max_sample_rate), so some time is "
            "missing or has no stack. Lower --freq.");
    } else if (record->kind != RECORD_OTHER && record->pid > 0 && record->tid > 0) {
        read_thread_record(time, cpu, record);
    }
}

void cpu_time_reach(CpuTime *time, int64_t now)
{
    for (size_t cpu = 0; cpu < time->cpu_count; cpu++) {
        Task *task = charge_occupant(time, cpu, now);
        if (task)
            place_overdue(time, task);
    }
}
