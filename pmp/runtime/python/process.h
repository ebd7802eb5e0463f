/* One process that runs CPython, and its threads. */
#pragma once

#include "runtime/python/claims.h"
#include "runtime/python/frame_validation.h"
#include "runtime/python/gil.h"
#include "runtime/python/lock_names.h"
#include "runtime/python/objects.h"
#include "runtime/python/states.h"
#include "runtime/python/steady_root.h"
#include "runtime/python/thread_names.h"

typedef struct {
    pid_t tid, inner_tid;
    Span thread_ids;    /* where its pthread_t lies; empty until that is known */
    uint64_t thread_id; /* once a state of its own has been met */
    StateList states;
    uint64_t adopted; /* see adoption.h */
    VECTOR(Span) predicted;
    SteadyRoot *root;
    bool runs_python; /* it has been seen in the eval loop */
    bool ran_since_named;
    size_t idle_rounds; /* times that its name was asked for while it had not run */
    uint64_t next_scan; /* the tick before which it may not ask for another scan */
    ThreadName name;
    FrameValidator validator;
} PythonThread;

typedef struct {
    const Binary *binary;
    uint64_t bias;
    Heap heap;
    char problem[160];
    uint64_t tick, scanned_at;
    uint64_t interpreter_list, first_interpreter, gil; /* runtime addresses */
    bool knows_handovers;
    uint64_t handovers;
    size_t failures; /* samples in the eval loop without a readable frame, while there has been none with */
    bool has_succeeded, has_adoptions;
    States states;
    Map thread_indexes; /* from a tid to its place in `threads` */
    VECTOR(PythonThread) threads;
    CodeCache code;
    Placer placer;
    GilWatcher watcher;
    Threading threading;
    Map tids; /* by pthread_t */
    TypeKinds types;
    CodeShapes shapes;
    InnermostFrames innermost; /* of the stack that was read last */
    Claims claims;
    LockNames lock_names;
    char *locals; /* of the stack that was read last; NULL unless they are wanted */
    size_t locals_size;
} Python;

/* These are RuntimeOps, and `self` is a Python. */
void *python_attach(void *shared, Memory memory, LoadedModule program, const LoadedModule *modules,
                    size_t count);
void python_detach(void *self);
GilReading python_begin_tick(void *self, Memory memory);
void python_introduce_thread(void *self, pid_t tid, uint64_t thread_pointer);
void python_forget_thread(void *self, pid_t tid);
const char *python_thread_name(void *self, pid_t tid);

/* Made on first use. The pointer lives until another thread is added or forgotten. */
PythonThread *process_find_thread(Python *python, pid_t tid);

/* Looks for the thread's states among all there are. A scan is costly, so there is at most one a tick, and a
 * thread for which it finds nothing new must wait before the next. True if it found something. */
bool process_find_states(Python *python, PythonThread *thread);

/* The thread that runs this state, if it is not the one that made it; or 0. */
pid_t process_find_adopter(const Python *python, uint64_t state);

/* Tries to learn its `thread_ids`. */
void process_identify(Python *python, PythonThread *thread);

void process_set_thread_id(Python *python, PythonThread *thread, uint64_t thread_id);
pid_t process_tid_of(const Python *python, uint64_t thread_id); /* or 0 */

/* False if it can have no frames. */
bool process_plan_walk(Python *python, PythonThread *thread, WalkPlan *plan);

/* Walks its frames as they are now, without a pause. */
void process_walk(Python *python, PythonThread *thread, Memory memory, Walk *walk);
