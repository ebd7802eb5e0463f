/* The records that a profile is made of. profile.h has the operations on them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/fault.h"
#include "base/kinds.h"
#include "base/vector.h"
#include "profile/timeline.h"

typedef uint32_t StringId, FunctionId, FrameId, StackId, ProcessId;

#define NO_ID UINT32_MAX

typedef struct {
    StringId name;     /* clean, without a place: "take_gil", "solver::relax", "spin", "futex_wait_[k]" */
    StringId raw_name; /* the linker's; 0 if that is the same */
    StringId module;   /* a path; 0 for Python code and markers */
    StringId file;     /* a path, or 0 */
    uint32_t first_line;
    uint32_t language; /* a Language */
} Function;

typedef struct {
    FunctionId function;
    StringId file;     /* of `line`, which an #include can put outside the function's file; or 0 */
    uint32_t line;     /* 0 if unknown */
    uint16_t readings; /* the set of Reading that shows this frame */
    uint16_t inlined;  /* 1 if it has no machine frame apart from its caller's */
} Frame;

typedef struct {
    GilKind kind;
    uint64_t ticks, held_ticks; /* on which it was read; and found held */
    bool counts_handovers;
    uint64_t handovers;
} GilFacts;

/* Why a process's threads may queue for a CPU. It is read only once they do. */
typedef struct {
    uint32_t allowed;   /* CPUs that it may use; 0 if unknown */
    double quota;       /* CPUs' worth that its cgroup may use; 0 if there is no limit, or it is unknown */
    uint64_t periods;   /* of that quota, while pmp watched, */
    uint64_t throttled; /* and those in which it ran out */
    uint64_t time, idle_time; /* of the allowed CPUs meanwhile, in any one unit */
} CpuFacts;

static inline void cpu_facts_add(CpuFacts *sum, const CpuFacts *latest)
{
    *sum = (CpuFacts){latest->allowed,
                      latest->quota,
                      sum->periods + latest->periods,
                      sum->throttled + latest->throttled,
                      sum->time + latest->time,
                      sum->idle_time + latest->idle_time};
}

typedef struct {
    int32_t pid;    /* 0 if unknown */
    uint64_t birth; /* tells it from others of its pid, and lasts through an exec; 0 if unknown */
    StringId name, command;
    uint64_t ticks; /* on which it was looked at */
    GilFacts gil;
    CpuFacts cpus;
    uint64_t serial; /* from 1, and never reused; 0 marks a vacant slot, which nothing refers to */
} Process;

/* Or a task, whose id is a number among its process's tasks. A query sees only one of the two kinds. */
typedef struct {
    ProcessId process;
    int32_t tid; /* 0 if unknown */
    StringId name;
    SampleId latest; /* NO_ID before its first sample, and in files that do not say */
    int32_t holder;  /* the tid of the thread that holds it up in that sample, or 0 */
    bool exited, is_task;
    uint64_t serial;                   /* as for a process */
    Fault fault;                       /* that its process died of */
    uint32_t first_local, local_count; /* in the profile's `locals` */
} Thread;

/* A variable of one of a thread's Python frames, as last seen. These are never saved. */
typedef struct {
    uint32_t frame;          /* counts from the leaf */
    StringId function, file; /* of that frame */
    StringId text;           /* "tries = 3"; 0 stands in for a frame that has none */
} Local;

static inline const char *track_noun(bool is_task)
{
    return is_task ? "task" : "thread";
}

typedef struct {
    StackId stack;
    ThreadId thread;
    StringId wait;   /* what it waits in, such as "read pipe" or "futex"; or 0 */
    uint16_t state;  /* a ThreadState */
    uint16_t gil;    /* a GilRole */
    StringId object; /* what it waits on, such as "journal_lock" or "127.0.0.1:5432"; or 0 */
    /* 1 + the stack that continues this one's leaf, or 0. From its root: a marker of a LinkKind, the holder's
     * stack, and so on through a chain of locks. */
    StackId blame;
    uint8_t object_kind; /* an ObjectKind */
    uint8_t cpu;         /* a CpuUse */
    uint8_t holds_up;    /* 1 if another thread was waiting for this one */
    uint8_t deadlock;    /* a DeadlockRole */
} SampleKey;

static inline bool key_uses_cpu(const SampleKey *key)
{
    return key->state == STATE_RUNNING && key->cpu != CPU_QUEUED;
}

/* One thread of a deadlock. It waits for the next of the cycle, and the last for the first. */
typedef struct {
    uint32_t length; /* of the cycle */
    int32_t pid, tid;
    StringId name, object;
    StackId stack; /* with lines */
} DeadlockMember;

/* A time that a usually responsive thread stayed away from its loop. */
typedef struct {
    TimeSpan time;
    SampleKey key;       /* the most common of its samples */
    FunctionId function; /* the innermost of the user's functions that it stayed in; or NO_ID */
    int32_t tid;         /* kept even if its thread is merged with others */
    bool partial;        /* its start or its end was not seen */
} Stall;

typedef struct {
    FunctionId function;
    uint64_t calls;
} CallCount;

typedef struct {
    NoteKind kind;
    StringId text; /* for people only: decide by the kind */
} Note;

typedef struct {
    StringId host;
    StringId command;   /* pmp's own command line */
    uint64_t recording; /* the same in all pieces of one recording; 0 for any other profile */
    double frequency;   /* asked for, in Hz; 0 if unknown */
    int64_t start_time; /* nanoseconds since 1970 */
    int64_t duration;   /* nanoseconds of sampling, pauses left out */
    int64_t suspended;  /* nanoseconds for which a thread was held; -1 if unknown */
    uint64_t ticks;
    uint64_t missed_ticks;  /* all that were due and not taken */
    uint64_t skipped_ticks; /* those of them given up so that the target could run */
    uint64_t lost_records;  /* that perf events dropped */
} RunFacts;

typedef struct ProfileTables ProfileTables;

typedef struct {
    RunFacts run;
    VECTOR(Process) processes; /* by id */
    VECTOR(Thread) threads;    /* by id */
    VECTOR(CallCount) calls;
    VECTOR(DeadlockMember) deadlocked; /* one cycle after another */
    VECTOR(Stall) stalls;              /* in no order */
    VECTOR(Local) locals;
    Timeline timeline;
    VECTOR(Note) notes;
    unsigned note_kinds; /* a bit for each NoteKind ever added, listed or not */
    bool forgot_samples; /* in a reset */
    ProfileTables *tables;
} Profile;
