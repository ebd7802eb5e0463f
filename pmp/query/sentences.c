#include "query/sentences.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/origin.h"
#include "query/share.h"

enum {
    MOST_PLACES = 3,
    NOTEWORTHY_PERCENT = 10,
    NEARLY_ALL_PERCENT = 90,
    MOST_MEMBERS_TOLD = 4,
    FEWEST_FOR_SHARES = 10,
    CROWDED_IDLE_PERCENT = 20,
    THROTTLED_ONE_IN = 5
};

typedef struct {
    FILE *out;
    char *text;
    size_t size;
} Draft;

static FILE *draft_open(Draft *draft)
{
    draft->out = open_memstream(&draft->text, &draft->size);
    if (!draft->out)
        abort(); /* out of memory */
    return draft->out;
}

static char *draft_close(Draft *draft)
{
    fclose(draft->out);
    return draft->text;
}

static const Process *process_of(const Profile *profile, const Cause *cause)
{
    return &profile->processes.items[profile->threads.items[cause->thread_ids.items[0]].process];
}

static bool has_several_processes(const Profile *profile)
{
    VECTOR_FOR_EACH (process, &profile->processes)
        if (process->serial && process->pid != profile->processes.items[0].pid)
            return true;
    return false;
}

/* Whether its threads came and went, so that their number says little. */
static bool has_turnover(const Profile *profile, const Cause *cause)
{
    size_t count = cause->thread_ids.count, exited = 0;
    VECTOR_FOR_EACH (id, &cause->thread_ids) {
        const Thread *thread = &profile->threads.items[*id];
        exited += thread->exited;
        if (!thread->tid ||
            (count > 1 && 4 * profile->processes.items[thread->process].ticks < 3 * profile->run.ticks))
            return true;
    }
    return exited && count > 1 && (exited < count || (double)count > 4 * (cause->threads + 1));
}

/* "7.0 of 8 threads wait", "1 thread waits 40% of the time". The verb is given in the plural. */
static void write_subject(FILE *out, const Query *query, const Cause *cause, const char *verb)
{
    const Profile *profile = query->profile;
    size_t count = cause->thread_ids.count;
    bool is_average = has_turnover(profile, cause), is_one = count == 1 && !is_average;
    const char *noun = query_words(query, "thread");
    int decimals = query_is_of_tasks(query) && cause->threads >= FEWEST_FOR_SHARES ? 0 : 1;
    if (is_average)
        fprintf(out, "On average %.*f %ss", decimals, cause->threads, noun);
    else if (is_one || cause->threads > (double)count - (decimals ? 0.05 : 0.5))
        fprintf(out, "%zu %s%s", count, noun, plural(count));
    else
        fprintf(out, "%.*f of %zu %ss", decimals, cause->threads, count, noun);
    if (has_several_processes(profile) && cause->process != NO_ID && process_of(profile, cause)->pid)
        fprintf(out, " of %s (%d)", profile_string(profile, process_of(profile, cause)->name),
                process_of(profile, cause)->pid);
    else if (has_several_processes(profile) && (cause->kind == CAUSE_CPU || cause->kind == CAUSE_QUEUED))
        fprintf(out, " of %s", profile_string(profile, process_of(profile, cause)->name));
    fprintf(out, " %s%s", verb, is_one ? "s" : "");
    if (is_one && cause->threads < 0.995)
        fprintf(out, " %.0f%% of the time", 100 * cause->threads);
}

/* "slow_flush 80%, encode 20%", or only the name if it has nearly all. */
static void write_places(FILE *out, const char *before, const Places *places, uint64_t whole,
                         const char *of_what)
{
    size_t shown = 0;
    VECTOR_FOR_EACH (place, places) {
        double percent = share_percent(place->samples, whole);
        if (shown == MOST_PLACES || (shown && percent < NOTEWORTHY_PERCENT))
            break;
        if (!*place->label)
            continue;
        fprintf(out, "%s%s", shown ? ", " : before, place->label);
        if (place->through)
            fprintf(out, " (held up by %s)", place->through);
        if (percent < NEARLY_ALL_PERCENT || (*of_what && percent < 99.5))
            fprintf(out, " %.0f%%%s", percent, shown ? "" : of_what);
        shown++;
    }
}

static void write_where(FILE *out, Query *query, const Cause *cause)
{
    uint64_t top = 0;
    for (size_t i = 0; i < cause->places.count && i < MOST_PLACES; i++)
        top += cause->places.items[i].samples;
    Place common = 2 * top < cause->samples ? causes_common_caller(query, cause) : (Place){.label = ""};
    if (*common.label)
        fprintf(out, ", %.0f%% of it under %s", share_percent(common.samples, cause->samples), common.label);
    write_places(out, *common.label ? "; most in " : ", in ", &cause->places, cause->samples, "");
}

static bool knows_holder(const Cause *cause)
{
    return share_percent(cause->blamed, cause->samples) >= NOTEWORTHY_PERCENT;
}

static void write_holders(FILE *out, const Cause *cause, const char *who)
{
    if (!knows_holder(cause))
        return;
    fprintf(out, ". %s", who);
    write_places(out, 2 * cause->inferred > cause->blamed ? " seems to be in " : " is in ", &cause->holders,
                 cause->samples, " of that time");
    double unknown = 100 - share_percent(cause->blamed, cause->samples);
    if (unknown >= NOTEWORTHY_PERCENT)
        fprintf(out, "; unknown %.0f%%", unknown);
}

/* Not a blame, but for threads that mostly wait it is the next best thing. */
static void write_rest_of_time(FILE *out, Query *query, const Causes *causes, const Cause *cause)
{
    if (cause->thread_ids.count < 2 || 2 * cause->threads < (double)cause->thread_ids.count)
        return;
    uint64_t samples = 0;
    Places places = causes_rest_of_time(query, causes, cause, &samples);
    if (samples >= FEWEST_FOR_SHARES)
        write_places(out, query_words(query, ". When not waiting, these threads are in "), &places, samples,
                     "");
    VECTOR_FREE(&places);
}

static const char *tell_lock(FILE *out, Query *query, const Causes *causes, const Cause *cause)
{
    bool is_recognised = cause->object_kind == OBJECT_LOCK || cause->object_kind == OBJECT_FILE_LOCK;
    write_subject(out, query, cause, "wait");
    fprintf(out, " for %s%s", cause->object_kind == OBJECT_FILE_LOCK && *cause->object ? "the lock on " : "",
            is_recognised && *cause->object     ? cause->object
            : cause->object_kind == OBJECT_LOCK ? "locks"
                                                : "a lock");
    write_where(out, query, cause);
    write_holders(out, cause, "Its holder");
    if (knows_holder(cause))
        return "Move the holder's slow work out of the lock, or split the lock. --blame shows the holder's "
               "stack under each waiter's.";
    if (2 * cause->abandoned > cause->samples) {
        fputs(". Its owner is no thread of the process", out);
        return "A thread has exited with the lock held, or a fork has copied it while another thread held "
               "it. This wait will not end.";
    }
    fputs(". Its holder is unknown", out);
    write_rest_of_time(out, query, causes, cause);
    if (cause->object_kind == OBJECT_FILE_LOCK)
        return "The holder may be another thread, or a process that is not sampled: lslocks names it. Give "
               "pmp both process "
               "ids.";
    return is_recognised ? "The lock records no owner, or changes hands too fast to follow. --no-idle shows "
                           "what the other threads do meanwhile."
                         : "This lock is the program's own, so the program may list its holders. --no-idle "
                           "shows what the other threads do meanwhile.";
}

static const char *tell_queueing(FILE *out, Query *query, const Cause *cause, double on_cpu)
{
    const CpuFacts *cpus = &process_of(query->profile, cause)->cpus;
    write_subject(out, query, cause, "queue");
    fprintf(out, " for a CPU, and get%s %.2f of one%s", cause->thread_ids.count == 1 ? "s" : "", on_cpu,
            cause->thread_ids.count == 1 ? "" : " between them");
    if (cpus->throttled && cpus->throttled * THROTTLED_ONE_IN >= cpus->periods) {
        fprintf(out, ". The cgroup's quota of %.3g CPU%s ran out in %.0f%% of its periods", cpus->quota,
                cpus->quota == 1 ? "" : "s", share_percent(cpus->throttled, cpus->periods));
        return "Raise the quota (cpu.max, docker --cpus, a Kubernetes CPU limit), or run fewer busy threads.";
    }
    if (!cpus->time)
        return "Sample for longer, to tell a cgroup's quota from a crowded CPU.";
    double idle = share_percent(cpus->idle_time, cpus->time);
    if (idle >= CROWDED_IDLE_PERCENT) {
        fprintf(out, ". Yet the process's CPUs are idle %.0f%% of the time", idle);
        return "Threads may be pinned to one CPU, wake each other all the time, or be under a quota that pmp "
               "cannot see.";
    }
    if (on_cpu >= 0.7 * cpus->allowed) {
        fprintf(out, ". They crowd the %u CPU%s that the process may use", cpus->allowed,
                plural(cpus->allowed));
        return "Run fewer busy threads, or allow more CPUs (taskset, cpuset).";
    }
    fprintf(out, ". Other work crowds the %u CPU%s that the process may use", cpus->allowed,
            plural(cpus->allowed));
    return "pmp --all shows what else runs.";
}

static const char *tell_wait(FILE *out, Query *query, const Cause *cause, const char *otherwise,
                             const char *holder)
{
    write_subject(out, query, cause, cause->object_kind == OBJECT_TIME ? "sleep" : "wait");
    const char *object =
        cause->object_kind == OBJECT_CONDITION && strchr(cause->object, ' ') ? "" : cause->object;
    if ((cause->object_kind == OBJECT_PIPE || cause->object_kind == OBJECT_SOCKET) && *object &&
        *object != '/')
        fprintf(out, " for a %s", object);
    else if (cause->object_kind == OBJECT_CONDITION && !*object)
        fputs(" for another thread", out);
    else if (cause->object_kind == OBJECT_THREAD)
        fputs(" for another thread to end", out);
    else if (cause->object_kind != OBJECT_TIME && (*object || *otherwise))
        fprintf(out, " for %s", *object ? object : otherwise);
    write_where(out, query, cause);
    write_holders(out, cause, holder);
    return knows_holder(cause) ? "--blame shows the other side's stack under each waiter's." : NULL;
}

/* A runtime's word for a wait, as the object of "wait for"; NULL if it is none of those. */
static const char *name_tasks_wait(const char *wait)
{
    static const char *const names[][2] = {{"semaphore", "a semaphore"},
                                           {"lock", "a lock"},
                                           {"semacquire", "a lock"},
                                           {"sync.Mutex", "a mutex"},
                                           {"sync.RWMutex", "a mutex"},
                                           {"task", "another task"},
                                           {"sync.WaitGroup", "other tasks"},
                                           {"future", "a future"},
                                           {"event", "an event"},
                                           {"sync.Cond", "a condition"},
                                           {"queue put", "room in a queue"},
                                           {"queue get", "a queue"},
                                           {"chan send", "room in a channel"},
                                           {"chan receive", "a channel"},
                                           {"select", "channels"},
                                           {"IO wait", "a socket or pipe"},
                                           {"socket", "a socket"},
                                           {"read socket", "a socket"},
                                           {"write socket", "room in a socket"},
                                           {"child", "a child process"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(wait, names[i][0]))
            return names[i][1];
    return NULL;
}

/* Of tasks that are parked, or ready. NULL for those that are on a thread, which are told as threads are. */
static const char *tell_tasks(FILE *out, Query *query, const Causes *causes, const Cause *cause)
{
    const SampleKey *key = profile_sample(query->profile, cause->sample_ids.items[0], NULL);
    if (cause->kind == CAUSE_QUEUED) {
        write_subject(out, query, cause, "wait");
        fputs(" for a turn to run", out);
        VECTOR_FOR_EACH (other, causes)
            if (other->kind == CAUSE_CPU && other->process == cause->process)
                write_places(out, ". The running ones are in ", &other->places, other->samples, "");
        return "A task keeps its thread until it waits. Shorten what the running ones do, or spread them "
               "over more "
               "processes or CPUs.";
    }
    if (key->object || key->state != STATE_WAITING || cause->kind == CAUSE_GIL ||
        cause->kind == CAUSE_STOPPED)
        return NULL;
    const char *object = name_tasks_wait(profile_string(query->profile, key->wait));
    write_subject(out, query, cause, cause->object_kind == OBJECT_TIME ? "sleep" : "wait");
    fprintf(out, "%s%s", object ? " for " : "", object ? object : "");
    write_where(out, query, cause);
    write_holders(out, cause, "That task");
    if (knows_holder(cause))
        return "--blame shows the awaited task's stack under each waiter's.";
    if (cause->kind != CAUSE_LOCK)
        return "--format=callers --focus=FUNCTION shows the way there, and --lines the call.";
    write_rest_of_time(out, query, causes, cause);
    return "Those that get past it hold it for too long, or it lets in too few. Shorten what they do, or "
           "raise its limit.";
}

static const char *tell(FILE *out, Query *query, const Causes *causes, const Cause *cause, double on_cpu)
{
    const char *advice = query_is_of_tasks(query) ? tell_tasks(out, query, causes, cause) : NULL;
    if (advice)
        return advice;
    switch (cause->kind) {
    case CAUSE_LOCK:
        return tell_lock(out, query, causes, cause);
    case CAUSE_QUEUED:
        return tell_queueing(out, query, cause, on_cpu);
    case CAUSE_STOPPED:
        write_subject(out, query, cause, "stand");
        fputs(" stopped, by a signal or a debugger", out);
        return "kill -CONT resumes a process that SIGSTOP or Ctrl-Z has stopped. What it waits for is known "
               "only then.";
    case CAUSE_GIL:
        write_subject(out, query, cause, "wait");
        fputs(" for the GIL", out);
        write_holders(out, cause, "Its holder");
        return "More threads will not help: use processes, or release the GIL in native code. --format=gil "
               "has the figures.";
    case CAUSE_CPU:
        write_subject(out, query, cause, "run");
        fputs(" on a CPU", out);
        write_where(out, query, cause);
        return "--state=cpu --format=functions ranks the functions, and --format=lines their lines.";
    case CAUSE_DISK:
        write_subject(out, query, cause, "wait");
        fprintf(out, " uninterruptibly%s%s", *cause->object ? " for " : "", cause->object);
        write_where(out, query, cause);
        return "That is mostly the disk or a file server. As root, --kernel --state=disk shows what the "
               "kernel waits for.";
    case CAUSE_PEER:
        advice = tell_wait(out, query, cause, "peers", "The other end");
        return advice ? advice
                      : "The time goes at the other end. If that is on this machine, give pmp both process "
                        "ids, or --children.";
    case CAUSE_CHILD:
        advice = tell_wait(out, query, cause, "children", "The child");
        return advice ? advice : "--children samples the child too.";
    default:
        advice = tell_wait(out, query, cause, "",
                           cause->object_kind == OBJECT_THREAD ? "That thread" : "Its waker");
        if (!advice && cause->object_kind == OBJECT_CONDITION)
            write_rest_of_time(out, query, causes, cause);
        return advice ? advice : "--format=callers --focus=FUNCTION shows the way there.";
    }
}

Sentence sentences_for_cause(Query *query, const Causes *causes, const Cause *cause, double on_cpu)
{
    Draft draft;
    const char *advice = tell(draft_open(&draft), query, causes, cause, on_cpu);
    return (Sentence){draft_close(&draft), advice};
}

static void write_member(FILE *out, const Profile *profile, const DeadlockMember *member)
{
    fprintf(out, "%s (%d)", member->name ? profile_string(profile, member->name) : "thread", member->tid);
}

static void write_members_wait(FILE *out, const Profile *profile, const DeadlockMember *member,
                               TraitCache *traits)
{
    size_t depth = 0;
    const FrameId *frames = profile_stack(profile, member->stack, &depth);
    size_t own = origin_find_own(traits, profile, frames, depth, true);
    const char *object = profile_string(profile, member->object);
    bool joins = !strcmp(object, "join");
    fprintf(out, " waits%s%s",
            joins                                               ? ""
            : !strcmp(object, "GIL") || !strcmp(object, "pipe") ? " for the "
                                                                : " for ",
            joins ? "" : object);
    if (own < depth) {
        const Frame *frame = profile_frame(profile, frames[own]);
        fprintf(out, " in %s", profile_string(profile, profile_function(profile, frame->function)->name));
        if (frame->line)
            fprintf(out, " (%s:%u)", text_base_name(profile_string(profile, frame->file)), frame->line);
    }
    fputs(joins ? " for the end of " : text_starts_with(object, "child ") ? ", that is " : ", held by ", out);
}

static const char *advice_on_deadlock(const Profile *profile, const DeadlockMember *first)
{
    for (const DeadlockMember *member = first; member < first + first->length; member++)
        if (!strcmp(profile_string(profile, member->object), "pipe"))
            return "The pipe is full. Read all of a child's output before waiting for it to exit.";
    return first->length == 1 ? "The thread takes a lock that it holds already. Release it first, or make it "
                                "a recursive one."
                              : "Have every thread take these locks in one order, and wait for no other "
                                "thread while holding one.";
}

Sentence sentences_for_deadlock(const Profile *profile, const DeadlockMember *first, size_t victims)
{
    Draft draft;
    FILE *out = draft_open(&draft);
    TraitCache traits = {0};
    size_t length = first->length, told = length < MOST_MEMBERS_TOLD ? length : MOST_MEMBERS_TOLD;
    fprintf(out, "Deadlock of %zu thread%s: ", length, plural(length));
    write_member(out, profile, first);
    for (size_t i = 0; i < told; i++) {
        fputs(i ? ", which" : "", out);
        write_members_wait(out, profile, first + i, &traits);
        if (length == 1)
            fputs("itself", out);
        else
            write_member(out, profile, first + (i + 1) % length);
    }
    if (told < length)
        fputs(", and so on round the cycle", out);
    if (victims)
        fprintf(out, ". %zu more thread%s wait%s behind %s", victims, plural(victims),
                victims == 1 ? "s" : "", length == 1 ? "it" : "them");
    VECTOR_FREE(&traits);
    return (Sentence){draft_close(&draft), advice_on_deadlock(profile, first)};
}

static void write_length(FILE *out, const Stall *stall)
{
    double seconds = stall_seconds(stall);
    fprintf(out, seconds < 1 ? "%.0f ms" : "%.1f s", seconds < 1 ? seconds * 1000 : seconds);
}

static void write_stalls_wait(FILE *out, const Profile *profile, const StallRow *row)
{
    const SampleKey *key = &row->stall.key;
    if (key->gil == GIL_WAITING)
        fputs(". It waited for the GIL", out);
    else if (key->object &&
             (*row->holder || key->object_kind == OBJECT_LOCK || key->object_kind == OBJECT_PEER ||
              key->object_kind == OBJECT_FILE_LOCK || key->state == STATE_DISK))
        fprintf(out, ". It waited for %s", profile_string(profile, key->object));
    else if (*row->holder)
        fputs(". It waited", out);
    else if (key->cpu == CPU_QUEUED)
        fputs(". It was mostly queueing for a CPU", out);
    if (*row->holder)
        fprintf(out, ", %sheld up by a thread in %s", row->is_inferred ? "probably " : "", row->holder);
}

Sentence sentences_for_stalls(const Profile *profile, const StallRow *rows, size_t count, size_t threads)
{
    Draft draft;
    FILE *out = draft_open(&draft);
    const Stall *longest = &rows->stall;
    const char *name = profile_string(profile, profile->threads.items[longest->key.thread].name);
    if (threads > 1)
        fprintf(out, "%zu threads stalled", threads);
    else
        fprintf(out, "Thread %d%s%s%s stalled", longest->tid, *name ? " (" : "", name, *name ? ")" : "");
    if (count > 1)
        fprintf(out, " %zu times", count);
    if (*rows->function)
        fprintf(out, " in %s", rows->function);
    fprintf(out, "%s for %s",
            count > 1         ? ", the longest"
            : *rows->function ? ","
                              : "",
            longest->partial ? "at least " : "");
    write_length(out, longest);
    double start = (double)longest->time.start / SECOND;
    fprintf(out, start < 0 ? " from %.1f s before the start" : " at %.1f s", fabs(start));
    write_stalls_wait(out, profile, rows);
    return (Sentence){draft_close(&draft),
                      *rows->holder ? "Shorten what the holder does, or have the loop not wait for it. "
                                      "--format=stalls lists each stall."
                                    : "The thread serves nothing else meanwhile. Move that call to another "
                                      "thread, or do it in parts. --format=stalls lists each stall."};
}

Sentence sentences_for_crash(Query *query, const Thread *thread)
{
    const char *place = causes_place_of(query, profile_sample(query->profile, thread->latest, NULL)).label;
    return (Sentence){xasprintf("Thread %d got %s%s%s", thread->tid, fault_text(thread->fault).text,
                                *place ? ", in " : "", place),
                      "--format=dump --lines shows its stack first. For Python's variables, add --locals."};
}

char *sentences_for_idle(const Query *query, const Causes *causes, bool follows_others)
{
    uint64_t samples = 0;
    VECTOR_FOR_EACH (cause, causes)
        samples += cause->kind == CAUSE_IDLE ? cause->samples : 0;
    long threads = lround(query_threads(query, samples)), left = threads, shown = 0;
    if (!threads)
        return NULL;
    Draft draft;
    FILE *out = draft_open(&draft);
    fprintf(out, "%ld %s%s%s idle", threads, follows_others ? "more " : "", query_words(query, "thread"),
            threads == 1 ? " is" : "s are");
    VECTOR_FOR_EACH (cause, causes) {
        long count = lround(fmin(cause->threads, (double)left));
        if (cause->kind != CAUSE_IDLE || !count || !*cause->places.items[0].label || shown == MOST_PLACES)
            continue;
        left -= count;
        if (count == threads)
            fprintf(out, ", in %s", cause->places.items[0].label);
        else
            fprintf(out, "%s%ld in %s", shown++ ? ", " : ": ", count, cause->places.items[0].label);
    }
    return draft_close(&draft);
}

Sentence sentences_for_imports(const ImportTree *tree, uint64_t busy)
{
    Draft draft;
    FILE *out = draft_open(&draft);
    busy = busy > tree->total ? busy : tree->total;
    fprintf(out, "Imports take %.0f%% of the time that is not idle", share_percent(tree->total, busy));
    size_t shown = 0;
    VECTOR_FOR_EACH (row, &tree->rows)
        if (!row->depth && shown < MOST_PLACES &&
            (!shown || share_percent(row->total, tree->total) >= NOTEWORTHY_PERCENT))
            fprintf(out, "%s%s %.0f%%", shown++ ? ", " : ": ", row->name, share_percent(row->total, busy));
    return (Sentence){draft_close(&draft), "--format=imports shows what each of those imports in turn. "
                                           "Import a costly module where it is first needed."};
}
