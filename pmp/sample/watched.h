/* The processes and threads being sampled, from birth to death. All of it belongs to the tick thread. */
#pragma once

#include <time.h>

#include "base/hash.h"
#include "base/interner.h"
#include "journal/journal.h"
#include "sample/options.h"
#include "sample/risk.h"
#include "sample/title.h"
#include "target/perf_trigger.h"
#include "target/stop_request.h"
#include "target/switch_watch.h"
#include "target/wait_reason.h"

/* What every process's sampling shares. */
typedef struct {
    const RecorderOptions *options;
    Journal *journal;
    ModuleCache *modules;
    Unwinder *unwinder;
    PythonNames *python_names;
    Interner kernel_names;
    uint64_t last_key;
    int64_t titles_paid_to; /* see title.c */
    int64_t now;            /* when this tick began */
    uint64_t starved;       /* times that there was no descriptor to look at a thread with */
    uint64_t random;
    unsigned wake_window_halvings; /* see idle.h */
    bool caught_in_kernel;         /* some thread, since the last tick */
    bool has_copies, kernel_hidden, kernel_stacks_refused, hidden_kernel_noted;
    uint64_t running_samples, newborns, newborns_lost; /* see brevity.h */
    bool brief_lives_noted, brief_runs_noted;
    NativeStack native;
    PythonStack python;
    VECTOR(TraceFrame) trace;
} SamplerContext;

typedef struct WatchedProcess WatchedProcess;
typedef struct WatchedThread WatchedThread;

/* A thread that cannot be read in place, and has to be caught. */
typedef struct {
    WatchedThread *thread;
    ThreadState state; /* as it was seen */
    char wait[WAIT_REASON_SIZE];
    int64_t seen_at;
    bool holds_gil;
    StopCondition condition;
    bool was_declined; /* by the tracer, as that no longer held */
} Wanted;

struct WatchedThread {
    WatchedProcess *process;
    ThreadProbe probe;
    uint64_t key; /* 0 until the journal knows it */
    bool gone;

    char *name;
    bool has_python_name;
    int64_t named_at;

    Progress progress; /* when it was last looked at */
    bool settled;      /* it was asleep then, and its stack in the journal holds until `progress` moves */
    bool whole;        /* that stack reached its root */
    bool idle;         /* see idle.h */
    SwitchWatch watch;
    int64_t watched_from;
    bool runs_briefly; /* see brevity.h */
    int64_t recent_run_time, recent_runs, judged_at;
    bool is_newborn; /* born while we watched, and not yet sampled */
    bool was_runnable;
    bool is_queued;  /* and its stack in the journal holds while its watch is quiet */
    bool seen_woken; /* queueing for a CPU, since `progress` */
    bool may_have_forked;
    int64_t moved_at; /* 0 if it was never seen to run */
    bool has_stack;
    bool awaited; /* a capture of it is on its way; its samples meanwhile will go to that stack */
    uint64_t stacks_set;
    uint64_t counted_to; /* the process's tick up to which its samples are in the journal */

    StackWish wish;
    int64_t wish_failed_at;
    /* The call that our last stop found it in, and its progress before that. */
    Syscall stopped_in;
    Progress before_stop;
    bool paused_asleep; /* that stop woke it, and gave its present stack */
    LateSlot *late;     /* while it has yet to stop */
    Wanted late_wanted;

    PerfTrigger *trigger; /* see glimpse.h */
    bool has_large_trigger;
    bool armed_ahead; /* for this tick, before it was looked at */
    bool seen_ahead;  /* and found runnable then */
    uint64_t owed, owed_with_gil;
    uint64_t copied_on_tick; /* the last one, counted from 1 */
    bool held_gil;           /* on that */
    int64_t retaken_until;
    unsigned retakes; /* of the sample that is owed */

    ThreadRisk risk;
};

typedef VECTOR(WatchedThread *) ThreadList;

typedef struct {
    int64_t since, cpu_time; /* `since` is 0 to start afresh */
    uint64_t ticks, running;
    double expected;
} Audit;

struct WatchedProcess {
    SamplerContext *context;
    pid_t pid;
    TaskDirectory tasks;
    uint64_t key;
    uint64_t birth; /* see identity.h */
    char *name, *command;
    Title title;
    int64_t named_at; /* its threads */
    bool gone;
    int64_t seen_alive_at;

    ThreadList threads;
    ThreadList active;    /* those not idle */
    Map tids;             /* of `threads`, as a set */
    bool threads_changed; /* list them again */
    bool is_fork;         /* it had not called exec when we met it */
    pid_t live_tid;       /* one that has memory to read */

    AddressSpace *space;
    Python *python;
    bool space_checked; /* since threads were last looked at */
    bool captures_void; /* an exec came between the last hold and its check */
    unsigned refusals;
    bool python_sought, python_problem_noted, has_jit_source, refusal_noted;

    clockid_t cpu_clock;
    bool has_cpu_clock;
    int64_t idle_cpu_time; /* -1 if unknown */
    int64_t idle_measured_at, idle_distrusted_until;
    bool has_deep_stacks; /* too deep for a small trigger */
    bool has_watches;
    int64_t watches_due;

    ProcessRisk risk;
    int64_t brief_run_time; /* see brevity.h */
    Audit audit;

    uint64_t ticks, ticks_told;
    GilReading last_gil;
    GilFacts gil; /* since the journal was last told */
};

/* NULL if the process is gone. Only its threads are known until it is introduced, which is slower. A `parent`
 * stands in for a fork that has exited by then; it may be NULL. */
WatchedProcess *watched_process_create(SamplerContext *context, pid_t pid);
void watched_process_introduce(WatchedProcess *process, const WatchedProcess *parent);
void watched_process_destroy(WatchedProcess *process);

/* For a process that perf records tell of, which may be gone. Its space starts empty, and its threads are the
 * caller's to add, to mark as gone, and to drop. */
WatchedProcess *watched_process_create_recorded(SamplerContext *context, pid_t pid, const char *name);
WatchedThread *watched_process_add_thread(WatchedProcess *process, pid_t tid);
void watched_process_drop_dead_threads(WatchedProcess *process);

/* Drops dead threads, and sets `gone` when none is left. Appends new ones, and returns how many. */
size_t watched_process_list_threads(WatchedProcess *process);

/* After an exec. Under another name, it is a new process in the profile. */
void watched_process_read_identity(WatchedProcess *process);
