/* How the tick thread tells the naming thread what it saw, without ever waiting for it.
 *
 * A thread's stack is sent when it changes, and its samples are counted in runs, so an idle thread costs
 * nothing here. Threads and processes go by keys that are never reused. */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "profile/profile.h"
#include "runtime/trace.h"
#include "symbols/perf_map.h"

typedef enum {
    EVENT_PROCESS,       /* a new one */
    EVENT_PROCESS_TITLE, /* its name and command from now on */
    EVENT_PROCESS_TICKS, /* since the last such event */
    EVENT_PROCESS_GONE,
    EVENT_JIT_SOURCE,  /* the process has code in no file */
    EVENT_MODULE_GONE, /* no later trace points to it */
    EVENT_THREAD,      /* a new one, or a task; the events on threads serve for both */
    EVENT_THREAD_NAME,
    EVENT_THREAD_GONE,
    EVENT_STACK,  /* where the thread is from now on */
    EVENT_WOKEN,  /* it is still there, but running */
    EVENT_OBJECT, /* what it waits on there; it follows that event at once */
    EVENT_LOCALS, /* of one of its frames there; these follow that event at once, leaf first */
    EVENT_FAULT,
    EVENT_BLAME,  /* who holds it up there, from now on */
    EVENT_HOSTED, /* a task does there whatever that thread does; it follows that event at once */
    EVENT_DEADLOCK,
    EVENT_QUEUED_SHARE, /* of the thread's running time from now on; negative if unknown */
    EVENT_CPU_LIMITS,   /* of the process, with counts since the last such event */
    EVENT_SAMPLES,      /* of the thread, there */
    EVENT_START,        /* the first event of the ticks, from which their times count */
    EVENT_TICK_TIME,    /* of a tick that does not come one period after the last */
    EVENT_RUN,          /* ticks and times since the last such event */
    EVENT_CALLS,        /* of one function, since the last such event */
    EVENT_NOTE,
    EVENT_RESET,
} EventKind;

typedef struct {
    uint64_t ticks, missed_ticks, skipped_ticks, lost_records;
    int64_t duration, suspended;
} RunCounts;

typedef struct {
    uint64_t thread; /* its present stack is meant; 0 if that is unknown */
    LinkKind kind;
} BlameLink;

typedef struct {
    const BlameLink *links; /* the thread's own holder first */
    size_t count;
    pid_t holder;
    bool holds_up;
    DeadlockRole role;
} Blame;

typedef struct {
    uint64_t thread;
    const TraceFrame *frames;
    size_t depth;
    StackId named; /* the reader's */
} DeadlockedThread;

/* Strings and frames belong to the batch. */
typedef struct {
    EventKind kind;
    uint64_t key;
    union {
        struct {
            pid_t pid;
            uint64_t birth;
            const char *name, *command;
        } process;
        struct {
            uint64_t count;
            GilFacts gil;
        } ticks;
        Module *module;    /* the reader destroys it */
        PerfMapWriter jit; /* the reader takes its root */
        struct {
            uint64_t process;
            pid_t tid;
            bool is_task;
            const char *name;
        } thread;
        struct {
            const TraceFrame *frames;
            size_t depth;
            ThreadState state;
            GilRole gil;
            const char *wait;
            StackId named; /* the reader's */
        } stack;
        struct {
            const char *name, *linker_name, *module; /* these live as long as the recorder */
            Language language;
            uint64_t count;
        } calls;
        struct {
            NoteKind kind;
            const char *text;
        } note;
        struct {
            const TraceObject *traced;
            StringId named; /* the reader's */
        } object;
        struct {
            const RuntimeFunction *function;
            char *lines;
        } locals;
        Fault fault;
        Blame blame;
        struct {
            DeadlockedThread *members;
            size_t count; /* the reader zeroes it for one that it knows */
        } deadlock;
        uint64_t host;
        double share;
        CpuFacts cpus;
        struct {
            uint64_t tick, count; /* one on each tick from that one on */
        } samples;
        int64_t start_time; /* since 1970 */
        TickMark tick_time; /* `missed` counts from the last such event */
        RunCounts run;
        const char *text; /* a thread's name */
    };
} Event;

typedef struct Batch {
    VECTOR(Event) events;
    Arena arena;
    struct Batch *next;
} Batch;

typedef struct {
    Batch *open; /* the tick thread's */
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    Batch *first, *last;
    _Atomic size_t backlog; /* bytes sent and not yet finished with */
    bool closed;
} Journal;

void journal_init(Journal *journal);
void journal_deinit(Journal *journal);

/* For the tick thread. The event is the caller's to complete until the next is added. */
Event *journal_add(Journal *journal, EventKind kind, uint64_t key);
void *journal_copy(Journal *journal, const void *bytes, size_t size);
const char *journal_copy_text(Journal *journal, const char *text);
void journal_note(Journal *journal, const char *format, ...) __attribute__((format(printf, 2, 3)));
void journal_note_once(Journal *journal, bool *noted, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Those two add remarks; these, any kind. */
void journal_typed_note(Journal *journal, NoteKind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void journal_typed_note_once(Journal *journal, NoteKind kind, bool *noted, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
size_t journal_unsent_size(const Journal *journal);
void journal_send(Journal *journal);
void journal_close(Journal *journal);

/* For the naming thread. Waits for the next batch; NULL after the last. */
Batch *journal_receive(Journal *journal);
void journal_finish_batch(Journal *journal, Batch *batch);
