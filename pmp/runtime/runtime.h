/* A language runtime whose frames the native stack does not show, such as CPython.
 *
 * Sampling knows a runtime only by its RuntimeOps. All of them are for the tick thread, except `copy_frames`.
 */
#pragma once

#include "arch/syscalls.h"
#include "base/kinds.h"
#include "target/memory.h"
#include "unwind/unwind.h"

enum { MAX_RUNTIME_FRAMES = 4096 }; /* of a deeper stack both ends are kept */

/* Interned: equal functions are one pointer, which any thread may read until the recording ends. */
typedef struct {
    const char *name, *file; /* UTF-8 */
    uint32_t first_line;
    Language language;
} RuntimeFunction;

typedef struct {
    const RuntimeFunction *function; /* NULL marks either end of a stretch that is left out */
    uint32_t line;
    uint32_t native_index; /* the native frame that runs it; never decreases towards the root */
    uint64_t address;      /* of the frame itself; 0 if unknown */
    bool is_coroutine;
    const char *locals; /* a line for each, valid until the next stack is read; or NULL */
} RuntimeFrame;

typedef struct {
    size_t count;
    bool truncated;   /* frames nearer the root are missing */
    bool has_unknown; /* some frame could not be read, or validated */
    bool wants_retry; /* what the pause copied was of no use, and another would do better */
    GilRole gil;
    /* Where frames or lines failed validation, though the thread seems deep in native code that has let go of
     * the GIL: this matches for as long as it stays in that call. Otherwise its size is 0. */
    MemoryMatch same_call;
    RuntimeFrame frames[MAX_RUNTIME_FRAMES + 8]; /* leaf first, with room for marks */
} RuntimeStack;

typedef struct {
    const Capture *capture;
    const NativeStack *native;
    const Syscall *call; /* the one that it sleeps in or was stopped in, or NULL */
    /* From `copy_frames`. NULL if the thread was not paused: then its frames are read in place, and unless
     * `capture->asleep` they are validated against the capture or marked unknown. */
    const void *copy;
    size_t copy_size;
    Registers loop_registers; /* for that validation: those of the frame that `find_loop` gives */
} RuntimeSample;

typedef struct {
    GilKind kind;
    bool held;
    bool counts_handovers;
    uint64_t handovers; /* since the previous reading */
} GilReading;

/* One of the runtime's own objects, that a sleeper waits on. */
typedef struct {
    ObjectKind kind;  /* OBJECT_LOCK, OBJECT_THREAD, or OBJECT_CONDITION for what nobody holds */
    uint64_t address; /* of the object: the same for all its waiters */
    const char *type; /* a constant, such as "RLock" */
    char name[64];    /* what the program calls it; or empty */
} RuntimeWait;

/* Plain bytes that tell the tracer, which is another process, what to copy from a paused thread. */
typedef struct {
    uint64_t words[384];
} CopyPlan;

/* `shared` is what all processes' instances have in common, such as interned names; `self` is one instance.
 */
typedef struct {
    /* It is sought in the modules on a stack, in the main program, and in libraries whose names start so. As
     * sampling starts, it is also sought in every library that exports `symbol`. */
    const char *library, *symbol;
    void *(*create_shared)(void);
    void (*destroy_shared)(void *shared);
    void (*forget_module)(void *shared, const Module *module);
    bool (*is_in)(void *shared, Module *module); /* cheap after the first time */

    /* NULL if it is not there. Of several, it takes the first that has started, or else the first. */
    void *(*attach)(void *shared, Memory memory, LoadedModule program, const LoadedModule *modules,
                    size_t count);
    void (*detach)(void *self);
    bool (*has_started)(const void *self);

    /* Why its frames are missing, such as an unknown version; NULL while all is well. */
    const char *(*problem)(const void *self);

    /* Once a tick, before any thread is stopped. Its cost must not grow with idle threads. `memory` replaces
     * the one given before, which may have been that of a thread that has exited since. */
    GilReading (*begin_tick)(void *self, Memory memory);

    /* After a time that is not sampled: the next reading counts no handovers. */
    void (*forget_handovers)(void *self);

    /* From now on, frames come with their variables. */
    void (*want_locals)(void *self);

    /* For a thread that the kernel must not be asked about, since it is dead. */
    void (*introduce_thread)(void *self, pid_t tid, uint64_t thread_pointer);
    void (*forget_thread)(void *self, pid_t tid);

    /* The name that the program gave it, valid until the next call; or NULL. Asked about once a second. */
    const char *(*thread_name)(void *self, pid_t tid);

    /* Whether the thread holds the GIL now. If so, `proof` matches the memory until it lets go. */
    bool (*holds_gil)(void *self, pid_t tid, MemoryMatch *proof);

    /* Returns the room that the copy may need, or 0 if the thread has no frames to copy. */
    size_t (*plan_copy)(void *self, pid_t tid, CopyPlan *plan);

    /* Runs in the tracer while the thread is held: no lock and, but for locals, no allocation and few system
     * calls. Returns the bytes written to `copy`, which is 8-byte aligned. */
    size_t (*copy_frames)(Memory memory, const void *plan, void *copy, size_t room);

    /* The index of the innermost call of the interpreter's loop, or `native->count`. */
    size_t (*find_loop)(const void *self, const NativeStack *native);

    /* Gives no frames if they cannot be read. A `native_index` of `native->count` means beyond a cut stack.
     */
    void (*read_stack)(void *self, const RuntimeSample *sample, RuntimeStack *stack);

    /* Straight after `read_stack`, for a thread that sleeps on `futex`, other than for the GIL. False if that
     * is not the runtime's doing. */
    bool (*find_wait)(void *self, const RuntimeSample *sample, uint64_t futex, RuntimeWait *wait);

    /* The thread that holds it at this moment; 0 if none does, or that is unknown. Asked on each tick in
     * which that may have changed, after the tick's stacks have been read. */
    pid_t (*find_holder)(void *self, const RuntimeWait *wait);
} RuntimeOps;

/* All zeros is none. */
typedef struct {
    const RuntimeOps *ops;
    void *self;
} Runtime;
