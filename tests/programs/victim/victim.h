/* A process that notices when a profiler harms it. main.c says how to run it.
 *
 * There are two processes: the target, and its parent, which supervises it. Both count what they see in
 * shared memory. Harm is counted in events, not measured in time, so a loaded machine changes no verdict.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#define KEEP __attribute__((noinline))
#define MUST(call) must((long)(call), #call)

/* Times are in microseconds. Only a hang outlasts PATIENCE. */
enum { MS = 1000, PATIENCE = 20000 * MS };
enum { EXIT_UNSUPPORTED = 77 };

#define COUNTERS(X)                                                                                          \
    X(operations)        /* done by the mode */                                                              \
    X(beats)             /* of heartbeat() */                                                                \
    X(wakeups)           /* of a blocking call, beyond the one that ends it */                               \
    X(interrupted)       /* EINTR; this and all that follow are harm */                                      \
    X(early)             /* a wait that ended before its time */                                             \
    X(short_transfers)   /* a partial read or write */                                                       \
    X(corrupt)           /* an impossible error, such as a leaked restart code, or changed memory */         \
    X(lost_signals)      /* sent and never handled */                                                        \
    X(reordered_signals) /* or repeated */                                                                   \
    X(altered_signals)   /* with another sender or code */                                                   \
    X(seen_by_parent)    /* a stop or a SIGCHLD that the parent did not cause */                             \
    X(ran_while_stopped) /* after SIGSTOP was reported */                                                    \
    X(ignored_stop)      /* SIGSTOP was never reported */                                                    \
    X(ignored_continue)  /* SIGCONT did not revive it */                                                     \
    X(hung)              /* it did not end when told to */                                                   \
    X(died)              /* its wait status */

#define COUNTER_FIELD(name) atomic_long name;

typedef struct {
    COUNTERS(COUNTER_FIELD)
    atomic_long received_signals;
    atomic_bool ready, done;
} Shared;

typedef struct {
    const char *name;
    void (*run)(void);
    void (*supervise)(void); /* returns once `supervising` is cleared; NULL for watch_target */
    void (*prepare)(void);   /* optional: in the parent, once the target is ready and before that is said */
} Mode;

/* Each list ends with a NULL name. */
extern const Mode wait_modes[], transfer_modes[], signal_modes[], lifecycle_modes[], stack_modes[];

extern Shared *shared;
extern int shared_fd; /* survives exec */
extern int end_fd;    /* readable once `done` is set */
extern int semaphore; /* System V; posted once `done` is set */
extern pid_t target;
extern atomic_bool supervising;

long must(long result, const char *what);
long now(void);
struct timespec to_timespec(long microseconds);
void nap(long microseconds);
pthread_t spawn(void *(*body)(void *), void *argument);

/* Marks the target as ready, and says whether it should go on. */
bool running(void);

/* Blocks until the run is over. */
void await_end(void);

/* Counts a failed call by its errno. */
void count_failure(void);

/* One beat spins, then sleeps. A heartbeat goes on until the run is over. */
void beat(void);
void heartbeat(void);

/* Counts any stop or SIGCHLD that the target causes its parent. */
void watch_target(void);
