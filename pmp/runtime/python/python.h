/* A CPython interpreter, read from outside. Used by the tick thread alone, except python_copy_frames. */
#pragma once

#include <sys/types.h>

#include "arch/syscalls.h"
#include "base/kinds.h"
#include "target/memory.h"
#include "unwind/unwind.h"

enum { MAX_PYTHON_FRAMES = 1024 };

/* Interned: equal functions are one pointer, which any thread may read while the PythonNames lives. */
typedef struct {
    const char *name, *file; /* UTF-8 */
    uint32_t first_line;
} PythonFunction;

/* Stands for a frame whose code could not be read, or not be vouched for. It has no file. */
extern const PythonFunction python_unknown_function;

/* No frame: it tells fold_interpreter that the next native frame waits for the GIL, named or not. */
extern const PythonFunction python_gil_wait;

typedef struct PythonNames PythonNames;

PythonNames *python_names_create(void);
void python_names_destroy(PythonNames *names);
void python_names_forget_module(PythonNames *names, const Module *module);

typedef struct Python Python;

/* Looks among the main program and the libraries named libpython*. NULL if there is no interpreter; it
 * need not have started yet. `tid` is any live thread of the process, here and in python_begin_tick. */
Python *python_attach(PythonNames *names, pid_t tid, const LoadedModule *modules, size_t count);
void python_detach(Python *python);

/* Why Python frames are missing, such as an unknown version; NULL while all is well. */
const char *python_problem(const Python *python);

typedef struct {
    GilKind kind;
    bool held;
    bool counts_handovers;
    uint64_t handovers; /* since the previous reading */
} GilReading;

/* Call once a tick, before any thread is stopped. Its cost does not grow with idle threads. */
GilReading python_begin_tick(Python *python, pid_t tid);

/* After a time that is not sampled: the next reading counts no handovers. */
void python_forget_handovers(Python *python);

void python_forget_thread(Python *python, pid_t tid);

/* The name that `threading` has for it, valid until the next call; or NULL. Asked about once a second. */
const char *python_thread_name(Python *python, pid_t tid);

/* At this moment, for a thread whose stack will be of a later one. Two system calls. If it does,
 * `proof` matches for as long as it holds on. */
bool python_holds_gil(Python *python, pid_t tid, MemoryMatch *proof);

/* Plain bytes that tell the tracer, which is another process, what to copy from a paused thread. */
typedef struct {
    uint64_t words[384];
} PythonPlan;

/* Returns the room that the copy may need, or 0 if the thread has no interpreter state. */
size_t python_plan_copy(Python *python, pid_t tid, PythonPlan *plan);

/* Runs in the tracer while the thread is held: no allocation, no lock, few system calls. Returns the bytes
 * written to `copy`, which is 8-byte aligned. */
size_t python_copy_frames(pid_t tid, const void *plan, void *copy, size_t room);

typedef struct {
    const PythonFunction *function;
    uint32_t line;
    uint32_t native_index; /* the native frame that runs it; never decreases towards the root */
} PythonFrame;

typedef struct {
    size_t count;
    bool truncated; /* frames nearer the root are missing */
    GilRole gil;
    PythonFrame frames[MAX_PYTHON_FRAMES]; /* leaf first */
} PythonStack;

typedef struct {
    const Capture *capture;
    const NativeStack *native;
    const Syscall *call; /* the one that it sleeps in or was stopped in, or NULL */
    /* From python_copy_frames. NULL if the thread was not paused: then its frames are read in place, and
     * unless `capture->asleep` they are validated against the capture or marked unknown. */
    const void *copy;
    size_t copy_size;
    Registers loop_registers; /* for that validation: those of the frame that python_find_loop gives */
} PythonSample;

/* The index of the innermost call of the eval loop, or `native->count`. */
size_t python_find_loop(const Python *python, const NativeStack *native);

/* There are no frames if `python` is NULL or the chain cannot be read. A `native_index` of `native->count`
 * means beyond a cut stack. */
void python_read_stack(Python *python, const PythonSample *sample, PythonStack *stack);
