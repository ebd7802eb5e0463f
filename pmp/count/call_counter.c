#include "count/call_counter.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "count/call_probes.h"
#include "count/load_stopper.h"
#include "count/load_watch.h"
#include "target/perf_record.h"
#include "target/proc.h"

/* Roughly: it depends on the CPU, the kernel and the instruction. */
#define COST_OF_A_CALL (5 * MICROSECOND)
#define NEGLIGIBLE_COST (10 * MILLISECOND)

enum { DISTORTING_PERCENT = 1, MOST_LISTED_WITHOUT_CALLS = 20 };

struct CallCounter {
    const RecorderOptions *options;
    pthread_mutex_t lock; /* over the probes and the load stopper */
    CallProbes probes;
    LoadStopper stopper;
    LoadWatch *watch;
    VECTOR(uint64_t) told; /* by function */
    int64_t stale_before;  /* earlier news is of a command's start, which has been seen to */
    Map probed_at;         /* by mapping_key */
    uint64_t total;
    int64_t held; /* since the journal was last told */
    bool finished;
};

/* Whether a held thread is still in the loader's mmap, or in the exec or fork that made it: then none of the
 * new code has run. */
static bool is_in_time(const StoppedLoader *loader, const LoadNews *news)
{
    const char *call = arch_syscall_name(loader->call.number, loader->registers.word_size);
    if (news->kind == LOAD_FORKED)
        return call && (strstr(call, "clone") || strstr(call, "fork"));
    if (call && text_starts_with(call, "execve"))
        return true;
    if (!call || strcmp(call, "mmap") != 0)
        return false;
    Maps maps = maps_read(news->tid);
    bool in_loader = false;
    VECTOR_FOR_EACH (mapping, &maps.mappings)
        in_loader |= loader->registers.pc - mapping->start < mapping->end - mapping->start &&
                     text_starts_with(text_base_name(mapping->path), "ld-linux");
    maps_deinit(&maps);
    return in_loader;
}

static uint64_t mapping_key(const LoadNews *news)
{
    return hash_text(news->mapping->path) + (uint64_t)news->pid;
}

/* Then the hold that looked timely was in this, a later, load of the file. */
static bool came_before_its_probes(const CallCounter *counter, const LoadNews *news)
{
    const uint64_t *probed_at = map_find(&counter->probed_at, mapping_key(news));
    return probed_at && news->time < (int64_t)*probed_at;
}

static bool pauses_lose_calls(const CallCounter *counter)
{
    return !counter->probes.has_uprobes && arch_pauses_spoil_breakpoints();
}

static void probe_before_it_runs(CallCounter *counter, const LoadNews *news)
{
    StoppedLoader loader;
    bool held = load_stopper_hold(&counter->stopper, news->tid, &loader);
    int64_t start = clock_now();
    bool probed = call_probes_update(&counter->probes, news->pid, news->tid, news->mapping);
    bool in_time = held && probed && is_in_time(&loader, news);
    if (held) {
        in_time &= load_stopper_release(&counter->stopper);
        counter->held += clock_now() - start;
    }
    if (probed && news->mapping)
        *map_insert(&counter->probed_at, mapping_key(news)) = (uint64_t)start;
    bool may_be_spoilt = held && loader.call.number == SYSCALL_NONE && pauses_lose_calls(counter);
    if ((probed && !in_time) || may_be_spoilt)
        counter->probes.gaps |= GAP_LATE;
}

/* When a whole process exits, its main thread can go a moment before the rest. */
static bool has_other_threads(pid_t pid)
{
    enum { FOR_TEARDOWN_US = 20000 };
    PidList threads = {0};
    if (proc_list_threads(pid, &threads) && threads.count > 1) {
        usleep(FOR_TEARDOWN_US);
        proc_list_threads(pid, &threads);
    }
    bool others = threads.count > 1;
    VECTOR_FREE(&threads);
    return others;
}

static void act_on(CallCounter *counter, const LoadNews *news)
{
    CallProbes *probes = &counter->probes;
    switch (news->kind) {
    case LOAD_MAPPED:
        if (came_before_its_probes(counter, news))
            probes->gaps |= GAP_LATE;
        if (call_probes_concerned(probes, news->pid, news->mapping->path))
            probe_before_it_runs(counter, news);
        break;
    case LOAD_FORKED:
        if (!counter->options->children || !call_probes_follow(probes, news->parent))
            break;
        if (!call_probes_follow(probes, news->pid))
            call_probes_add_process(probes, news->pid);
        if (call_probes_concerned(probes, news->parent, NULL))
            probe_before_it_runs(counter, news);
        break;
    case LOAD_EXECUTED:
        /* The news of the new program's mappings may have come first, by way of another CPU. */
        if (!probes->has_uprobes && call_probes_concerned(probes, news->pid, NULL)) {
            call_probes_note_exec(probes, news->pid);
            probe_before_it_runs(counter, news);
        }
        break;
    case LOAD_EXITED:
        if (!has_other_threads(news->pid))
            call_probes_remove_process(probes, news->pid);
        else if (probes->has_uprobes && call_probes_concerned(probes, news->pid, NULL))
            probes->gaps |= GAP_ORPHANED;
        break;
    case LOAD_NEWS_LOST:
        call_probes_update_all(probes);
        probes->gaps |= GAP_LATE;
        break;
    }
}

static void on_news(void *context, const LoadNews *news)
{
    CallCounter *counter = context;
    pthread_mutex_lock(&counter->lock);
    /* Each CPU has its own listener, so a child's news can overtake that of its birth. */
    if (counter->options->children && news->kind == LOAD_MAPPED &&
        !call_probes_follow(&counter->probes, news->pid))
        call_probes_add_process(&counter->probes, news->pid);
    if (news->time >= counter->stale_before)
        act_on(counter, news);
    pthread_mutex_unlock(&counter->lock);
}

StopMode call_counter_choose_stop(const RecorderOptions *options)
{
    bool may_choose = options->stop == STOP_AUTO || options->stop == STOP_RUNNING;
    if (!options->counted_count || !may_choose || !arch_pauses_spoil_breakpoints())
        return options->stop;
    Uprobes trial;
    bool uses_breakpoints =
        !uprobes_init(&trial) && perf_clock_may_open(KERNEL_HIDDEN, PERF_OWN_THREAD, PERF_ANY_CPU);
    uprobes_deinit(&trial);
    return uses_breakpoints ? STOP_FOR_PROBES : options->stop;
}

CallCounter *call_counter_create(const RecorderOptions *options, Error *error)
{
    CallCounter *counter = xcalloc(1, sizeof *counter);
    counter->options = options;
    /* A listener that waits for the lock must not wait for its holder to get a CPU too. */
    pthread_mutexattr_t inheriting;
    pthread_mutexattr_init(&inheriting);
    pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&counter->lock, &inheriting);
    pthread_mutexattr_destroy(&inheriting);
    if (options->stop != STOP_NEVER)
        load_stopper_prepare(&counter->stopper);
    call_probes_init(&counter->probes, options->counted, options->counted_count, &options->search);
    counter->watch = load_watch_create(on_news, counter, error);
    if (counter->watch)
        return counter;
    call_counter_destroy(counter);
    return NULL;
}

void call_counter_destroy(CallCounter *counter)
{
    if (!counter)
        return;
    load_watch_destroy(counter->watch);
    load_stopper_deinit(&counter->stopper);
    call_probes_deinit(&counter->probes);
    pthread_mutex_destroy(&counter->lock);
    VECTOR_FREE(&counter->told);
    map_deinit(&counter->probed_at);
    free(counter);
}

static bool watch_process(CallCounter *counter, pid_t pid, Error *error)
{
    call_probes_add_process(&counter->probes, pid);
    if (load_watch_add(counter->watch, pid))
        return true;
    counter->probes.gaps |= GAP_LATE;
    return errno == EMFILE || perf_event_explain(errno, "count calls", error);
}

bool call_counter_add(CallCounter *counter, pid_t pid, Error *error)
{
    pthread_mutex_lock(&counter->lock);
    bool watched = watch_process(counter, pid, error);
    if (watched)
        call_probes_update(&counter->probes, pid, pid, NULL);
    pthread_mutex_unlock(&counter->lock);
    return watched;
}

bool call_counter_start_command(CallCounter *counter, Launch *launch, Error *error)
{
    pid_t pid = launch_pid(launch);
    pthread_mutex_lock(&counter->lock);
    bool watched = watch_process(counter, pid, error);
    bool expected = watched && load_stopper_expect_exec(&counter->stopper, pid);
    bool started = watched && launch_release(launch, error);
    if (expected && load_stopper_hold_when_loaded(&counter->stopper)) {
        counter->stale_before = clock_now();
        call_probes_update(&counter->probes, pid, pid, NULL);
        if (!load_stopper_release(&counter->stopper))
            counter->probes.gaps |= GAP_LATE;
    }
    pthread_mutex_unlock(&counter->lock);
    return started;
}

static bool check(const CallCounter *counter, Error *error)
{
    const CallProbes *probes = &counter->probes;
    if (!call_choice_check(&probes->choice, !counter->finished, error))
        return false;
    if (probes->has_uprobes && (probes->gaps & GAP_NO_ROOM))
        return error_set(error, "cannot count %zu functions: the limit is %d", probes->choice.functions.count,
                         UPROBE_TALLIES);
    if (probes->gaps & GAP_NO_ROOM) {
        error_set(error, "cannot count %zu functions: the CPU has too few hardware breakpoints",
                  probes->choice.functions.count);
        return error_advise(error, "Name at most four. More need uprobes, which need CAP_SYS_ADMIN and BPF.");
    }
    if (probes->refusal == EINVAL || probes->refusal == ENOENT)
        return error_set(
            error, "cannot count calls: uprobes need CAP_SYS_ADMIN, and hardware breakpoints Linux 5.13");
    return !probes->refusal || perf_event_explain(probes->refusal, "count calls", error);
}

bool call_counter_check(CallCounter *counter, Error *error)
{
    pthread_mutex_lock(&counter->lock);
    bool possible = check(counter, error);
    pthread_mutex_unlock(&counter->lock);
    return possible;
}

/* Told with the counts, since reports are made while counting goes on. The profile drops repeats. */
static void write_doubts(const CallCounter *counter, Journal *journal)
{
    const CallProbes *probes = &counter->probes;
    if ((probes->gaps & GAP_LATE) && probes->code_was_replaced)
        journal_typed_note(journal, NOTE_CALLS_INEXACT,
                           "Call counts may be too low or too high: a library could run at another's "
                           "breakpoint before that was moved. Root's counts have no such race.");
    else if (probes->gaps & GAP_LATE)
        journal_typed_note(journal, NOTE_CALLS_MISSED,
                           "Call counts may be too low: a new library, process or thread could run before it "
                           "was probed.");
    if (counter->options->stop == STOP_ALL && pauses_lose_calls(counter))
        journal_typed_note(journal, NOTE_CALLS_MISSED,
                           "Call counts may be too low: on this CPU, --stop=all can switch breakpoints off.");
    if (probes->gaps & GAP_ORPHANED)
        journal_typed_note(journal, NOTE_CALLS_MISSED,
                           "Call counts may be too low: a main thread exited before the others, and took its "
                           "probes with it.");
}

static void write_counts(CallCounter *counter, Journal *journal, bool counting)
{
    const CallProbes *probes = &counter->probes;
    uint64_t *counts = call_probes_read(probes);
    for (size_t i = 0; i < probes->choice.functions.count; i++) {
        bool is_new = i == counter->told.count;
        if (is_new)
            VECTOR_PUSH(&counter->told, 0);
        uint64_t calls = counting ? counts[i] - counter->told.items[i] : 0;
        counter->told.items[i] = counts[i];
        counter->total += calls;
        bool listed_anyway = is_new && probes->choice.functions.count <= MOST_LISTED_WITHOUT_CALLS &&
                             !(i < probes->uncounted.count && probes->uncounted.items[i]);
        if (!calls && !listed_anyway)
            continue;
        const ChosenFunction *function = &probes->choice.functions.items[i];
        Event *event = journal_add(journal, EVENT_CALLS, i);
        event->calls.name = function->name;
        event->calls.linker_name = function->linker_name;
        event->calls.module = function->module;
        event->calls.language = function->language;
        event->calls.count = calls;
    }
    free(counts);
    if (counting && counter->held)
        journal_add(journal, EVENT_RUN, 0)->run = (RunCounts){.suspended = counter->held};
    counter->held = 0;
    write_doubts(counter, journal);
}

void call_counter_write(CallCounter *counter, Journal *journal, bool counting, bool may_put_off)
{
    if (may_put_off ? pthread_mutex_trylock(&counter->lock) : pthread_mutex_lock(&counter->lock))
        return;
    if (!counter->finished)
        write_counts(counter, journal, counting);
    call_probes_release_modules(&counter->probes);
    pthread_mutex_unlock(&counter->lock);
}

static void write_warnings(const CallCounter *counter, Journal *journal, int64_t duration)
{
    const CallProbes *probes = &counter->probes;
    if (counter->options->stop == STOP_FOR_PROBES)
        journal_note(journal,
                     "Sampled as with --stop=never: on this CPU, a pause can switch breakpoints off.");
    if (probes->gaps & GAP_REFUSED)
        journal_note(journal, "The kernel would not probe some functions, such as %s; they are not counted.",
                     probes->first_uncounted);
    if (probes->uprobes.single_probes > MOST_SINGLE_PROBES)
        journal_note(
            journal,
            "This kernel takes up to 0.3 s to remove each of the %zu probes, and goes on with that after pmp "
            "exits. Until then their calls stay slower. Linux 6.10 removes them at once.",
            probes->uprobes.single_probes);
    double cost = (double)counter->total * COST_OF_A_CALL;
    if (cost > NEGLIGIBLE_COST && 100 * cost > DISTORTING_PERCENT * (double)duration)
        journal_typed_note(journal, NOTE_INACCURACY,
                           "Counting distorts this profile: each of the %" PRIu64
                           " calls cost the target some microseconds. Take times from a run without --count.",
                           counter->total);
}

void call_counter_finish(CallCounter *counter, Journal *journal, bool counting, int64_t duration)
{
    load_watch_destroy(counter->watch);
    counter->watch = NULL;
    write_counts(counter, journal, counting);
    write_warnings(counter, journal, duration);
    call_probes_remove_all(&counter->probes);
    load_stopper_deinit(&counter->stopper);
    counter->finished = true;
}
