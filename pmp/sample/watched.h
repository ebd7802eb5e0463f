/* The state of the processes and threads being sampled. All of it belongs to the tick thread.
 *
 * Each job has a part of its own, named after the file that does the job. Other files may read a part. They
 * write only to what its comment allows. */
#pragma once

#include <time.h>

#include "base/hash.h"
#include "base/interner.h"
#include "journal/journal.h"
#include "sample/options.h"
#include "sample/still.h"
#include "sample/watched_tasks.h"
#include "target/perf_trigger.h"
#include "target/stop_request.h"
#include "target/switch_watch.h"
#include "wait/budget.h"
#include "wait/cpu_limits.h"
#include "wait/decoder.h"

/* What every process's sampling shares. */
typedef struct {
    const RecorderOptions *options;
    Journal *journal;
    ModuleCache *modules;
    Unwinder *unwinder;
    WaitDecoder *wait_decoder;
    VECTOR(void *) runtimes_shared;
    uint64_t stacks_written; /* counts every change to where a thread is */
    bool samples_only_cpus;  /* so that no sample is of a queueing thread */
    Budget limits_budget;    /* see queueing.c */
    int64_t now;             /* when this tick began */
    uint64_t ticks;          /* before this one */
    uint64_t last_key, random;
    int64_t titles_paid_to;        /* see identity.c */
    uint64_t starved;              /* times that there was no descriptor to look at a thread with */
    unsigned wake_window_halvings; /* see idle.h */
    bool caught_in_kernel;         /* some thread, since the last tick */
    bool has_copies, kernel_hidden;
    bool samples_tasks, tasks_noted;
    uint64_t running_samples, newborns, newborns_lost; /* see brevity.h */
    int64_t newborn_delays; /* from their first ticks until their copies were asked for */
    bool brief_lives_noted, brief_runs_noted, kernel_stacks_refused, hidden_kernel_noted;

    /* The stack being worked on; see trace_builder.h. */
    NativeStack native;
    RuntimeStack interpreted;
    Trace trace;
    uint64_t
        trace_of_locals; /* for --locals: the hash of the trace that `interpreted` went into, plus its tid */
    Interner kernel_names;
} SamplerContext;

typedef struct WatchedProcess WatchedProcess;
typedef VECTOR(WatchedThread *) ThreadList;

/* A thread that cannot be read in place, and has to be captured. */
typedef struct {
    WatchedThread *thread;
    ThreadState state; /* as it was seen */
    char wait[WAIT_REASON_SIZE];
    int64_t seen_at;
    bool holds_gil;
    StopCondition condition;
    bool was_declined; /* by the tracer, as that no longer held */
} Wanted;

typedef VECTOR(Wanted) WantedList;

/* journal_writer.c */
typedef struct {
    uint64_t key; /* 0 until the journal knows it */
    bool has_runtime_name;
    int64_t named_at;
    bool has_stack;
    bool awaited; /* a capture of it is on its way; its samples meanwhile will go to that stack */
    uint64_t stacks_set;
    bool is_asleep; /* in its stack; these three are of that, too */
    GilRole gil;
    uint64_t trace_hash, blame_hash;
    uint64_t counted_to; /* the process's tick up to which its samples are in the journal */
} ThreadEntry;

/* inspect_thread.c. Whoever replaces or outdates its stack clears `settled` and `is_queued`. */
typedef struct {
    Progress progress; /* when it was last looked at */
    bool settled;      /* it was asleep then, and its stack in the journal holds until `progress` moves */
    bool is_queued;    /* it was waiting for a CPU, and that stack holds while its watch is quiet */
    bool was_runnable;
    int64_t runnable_at; /* when /proc last said so */
    bool seen_woken;     /* since `progress` */
} ThreadSighting;

/* idle.c */
typedef struct {
    bool is_idle;
    bool may_have_forked; /* family.c clears it */
    int64_t moved_at;     /* 0 if it was never seen to run */
    SwitchWatch watch;    /* inspect_thread.c marks it */
    int64_t watched_from;
} ThreadActivity;

/* capture_ptrace.c */
typedef struct {
    StackWish wish;
    int64_t wish_failed_at;
    Syscall stopped_in;   /* the call that our last stop found it in, */
    Progress before_stop; /* and its progress before that */
    bool paused_asleep;   /* that stop woke it, and gave its present stack; inspect_thread.c clears it */
    LateSlot *late;       /* while it has yet to stop */
    Wanted late_wanted;
} ThreadPauses;

/* capture_perf.c */
typedef struct {
    PerfTrigger *trigger;
    bool has_large_trigger;
    bool armed_ahead; /* by tick.c, for this tick, before it was looked at, */
    bool seen_ahead;  /* and found runnable then */
    uint64_t owed, owed_with_gil;
    uint64_t owed_before;    /* the tick after the last of those that are owed */
    uint64_t copied_on_tick; /* the last one, counted from 1, */
    bool held_gil;           /* and whether it held the GIL then */
    int64_t retaken_until;
    unsigned retakes;       /* of the sample that is owed */
    MemoryMatch same_call;  /* while it is copied again to make sure of a pause, */
    Trace first_trace;      /* the trace that stands if none comes of it */
    CpuTimes at_first_miss; /* of a copy, where the kernel is hidden */
    int64_t no_second_try_until;
} ThreadCopies;

/* pause_policy.c */
typedef struct {
    bool was_cut;
    int64_t wary_until;       /* it has made a large transfer, and may make another */
    int64_t backed_off_until; /* a read that was started again needs this long */
    int64_t back_off;
    uint64_t in_transfer_until; /* a tick of its process */
    IoCounts io;
    bool knows_io, was_in_kernel;
} ThreadRisk;

/* brevity.c */
typedef struct {
    bool is_newborn; /* born while we watched, and not yet sampled; set by whoever finds it */
    bool runs_briefly;
    int64_t recent_run_time, recent_runs, judged_at;
} ThreadBrevity;

/* waits.c */
typedef struct {
    Wait on;                  /* its latest wait, */
    uint64_t stack;           /* and the `stacks_set` that it is of */
    VECTOR(TraceFrame) trace; /* of one that is endless */
    Progress progress;
    int64_t since, retry_at;
    uint64_t last_descriptor;
    uint64_t lock, lock_futex; /* the last that it waited for, */
    int64_t contended_at;      /* and when; blame.c keeps this up, and zeroes it after a while */
    bool is_listed;            /* in its process's `waits.listed` */
    bool is_deadlocked;        /* set by deadlock.c */

    /* holders.c */
    uint64_t futex_before; /* that it slept on as the tick began */
    Progress progress_before;
    pid_t inner_tid, joined, lost_owner;
    pid_t holder_pid, holder_tid;
    uint64_t holder_stack;
    LinkKind holder_link;
    VECTOR(uint64_t) owned; /* where locks named it as their owner, in the pause that gave */
    uint64_t owned_stack;   /* this `stacks_set` */
    bool needs_proof;       /* its holder was running, the last time */
    int64_t sought_at;      /* 0 to look for the holder afresh */
} ThreadWait;

typedef struct {
    WatchedThread *thread; /* NULL if unknown */
    LinkKind link;
    bool is_sole; /* no other thread or process could end the wait */
    bool is_gone; /* there is no thread, since the recorded owner is none of the process's */
} Holder;

/* blame.c and deadlock.c, within one tick. */
typedef struct {
    WatchedThread *holder;
    LinkKind link;
    bool is_sole, holds_up;
    DeadlockRole role;
    size_t walk;
    Progress progress;
} ThreadBlame;

/* wakers.c */
typedef struct {
    uint64_t object; /* that it last slept on, */
    int64_t since;
    bool is_asleep; /* as it still did on the last tick */
    bool is_lock, has_timeout;
} ThreadWakes;

/* queueing.c */
typedef struct {
    uint64_t key; /* under which the journal has its share */
    int64_t measured_at, run, queued;
    Progress progress;
    double share;
} ThreadQueueing;

struct WatchedThread {
    WatchedProcess *process;
    ThreadProbe probe;
    const StillThread *still; /* if its process has one */
    char *name;
    bool gone;
    bool whole; /* its last trace reached the root */
    ThreadSighting seen;
    ThreadActivity activity;
    ThreadEntry entry;
    ThreadCopies copies;
    ThreadRisk risk;
    ThreadBrevity brevity;
    ThreadPauses pauses;
    ThreadQueueing queueing;
    ThreadWait wait;
    ThreadBlame blame;
    ThreadWakes wakes;
    ThreadHosting hosting;
};

/* journal_writer.c */
typedef struct {
    uint64_t key, ticks_written;
    int64_t named_at;    /* its threads */
    bool has_jit_source; /* set by trace_builder.c */
} ProcessEntry;

/* identity.c */
typedef struct {
    uint64_t birth;   /* tells it from any other process of its id, and lasts through an exec */
    uint64_t program; /* that its title is of: a number that an exec changes */
    int64_t since, read_at;
} ProcessIdentity;

/* exec_watch.c */
typedef struct {
    bool is_checked;    /* since threads were last captured; whoever captures them clears it */
    bool captures_void; /* an exec came between the last hold and its check; for capture_ptrace.c */
    bool runtime_sought, runtime_problem_noted;
    int64_t runtime_search_due; /* for runtimes.c */
    GilReading last_gil;
    GilFacts gil; /* since journal_writer.c last took them */
} ProcessImage;

/* idle.c. Whoever changes which threads are settled sets `idle_cpu_time` to -1. */
typedef struct {
    int64_t idle_cpu_time; /* -1 if unknown */
    int64_t idle_measured_at, idle_distrusted_until;
    uint64_t clock_readings;
    bool has_watches; /* for nearly all of its idle threads */
    int64_t watches_due;
    unsigned cold_starts; /* capture_perf.c counts the sleepers that woke without a trigger */
} ProcessActivity;

/* pause_policy.c */
typedef struct {
    int64_t wary_until;
    enum { LEAK_CHECKER_UNKNOWN, LEAK_CHECKER_ABSENT, LEAK_CHECKER_PRESENT } leak_checker;
    int64_t may_exec_until; /* it is a fresh fork */
    bool needs_pauses;      /* the kernel's copies of it often fall short */
    int64_t judged_at;
    unsigned samples, poor_samples; /* since then */
} ProcessRisk;

/* brevity.c */
typedef struct {
    int64_t since, cpu_time; /* `since` is 0 to start afresh */
    uint64_t ticks, running;
    double expected;
    int64_t brief_run_time;
} ProcessAudit;

typedef struct {
    uint64_t futex, owner_address;
    pid_t owner;
    bool is_contended;
} LockReading;

/* blame.c, with holders.c */
typedef struct {
    ThreadList
        listed; /* waiters that may have a holder, holders, and threads that lately waited for a lock */
    LockReading readings[MOST_HELD_WORDS]; /* from the start of the tick */
    size_t reading_count;
    uint64_t prepared_at_stack;
} ProcessWaits;

enum { MOST_GUESSES = 8 };

typedef struct {
    uint64_t object;
    bool is_lock;
    pid_t thread;       /* its holder or waker; or 0 */
    bool is_recorded;   /* its holders have been read, so that a guess would only do worse */
    unsigned sole_runs; /* of that waker */
    int64_t woke_at;    /* the last tick that saw a sleeper woken */
    pid_t last_woken;   /* on that tick, if it has stayed awake, */
    int64_t last_since; /* and since when it had slept */
} WakerGuess;

/* wakers.c */
typedef struct {
    int64_t last_tick;
    WakerGuess guesses[MOST_GUESSES];
} ProcessWakers;

/* queueing.c */
typedef struct {
    double share; /* the latest of any thread's */
    bool has_queued;
    int64_t read_at;
    CpuLimits limits;
} ProcessQueueing;

struct WatchedProcess {
    SamplerContext *context;
    pid_t pid;
    const Still *still; /* if set, it is all that is known: nothing may ask the kernel about these ids */
    pid_t live_tid;     /* one that has memory to read */
    char *name, *command;
    AddressSpace *space;
    Runtime runtime;
    uint64_t ticks;
    clockid_t cpu_clock;
    bool has_cpu_clock, gone;
    bool has_deep_stacks; /* too deep for a small trigger */
    unsigned refusals;
    bool refusal_noted;

    /* lifecycle.c */
    TaskDirectory tasks;
    ThreadList threads;
    ThreadList active;    /* those not idle */
    Map tids;             /* to each of `threads` */
    bool threads_changed; /* anyone sets it, to have them listed again */
    bool is_fork;         /* it had not called exec when we met it */
    int64_t seen_alive_at, threads_counted_at;

    ProcessEntry entry;
    ProcessIdentity identity;
    ProcessImage image;
    ProcessActivity activity;
    ProcessRisk risk;
    ProcessAudit audit;
    ProcessWaits waits;
    ProcessWakers wakers;
    ProcessQueueing queueing;
    ProcessTasks tasks_sampled;
};

static inline Memory process_memory(const WatchedProcess *process)
{
    return process->still ? process->still->memory : memory_of_thread(process->live_tid);
}

static inline bool thread_is_asleep(const WatchedThread *thread)
{
    return thread->entry.has_stack && thread->entry.is_asleep;
}

/* Whether it sleeps in `wait.on`. */
static inline bool thread_is_waiting(const WatchedThread *thread)
{
    return thread_is_asleep(thread) && thread->wait.stack == thread->entry.stacks_set && thread->wait.on.kind;
}

/* Whether its latest stack in the journal is that of this tick. */
static inline bool thread_has_present_stack(const WatchedThread *thread)
{
    return thread->entry.has_stack || (thread->entry.key && !thread->copies.owed &&
                                       thread->copies.copied_on_tick == thread->process->ticks + 1);
}

static inline void thread_list_for_blame(WatchedThread *thread)
{
    if (!thread->wait.is_listed)
        VECTOR_PUSH(&thread->process->waits.listed, thread);
    thread->wait.is_listed = true;
}
