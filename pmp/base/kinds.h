/* The few words that both the samplers and the profile use. */
#pragma once

typedef enum {
    STATE_RUNNING, /* on a CPU, or ready for one */
    STATE_WAITING, /* asleep, or stopped */
    STATE_DISK,    /* in uninterruptible sleep */
    STATE_UNKNOWN, /* only in files from other tools */
    STATE_COUNT
} ThreadState;

/* Of a running thread. */
typedef enum { CPU_UNKNOWN, CPU_HAD, CPU_QUEUED, CPU_USE_COUNT } CpuUse;

/* What a sleeper waits on. */
typedef enum {
    OBJECT_NONE, /* a signal, several things at once, or unknown */
    OBJECT_TIME,
    OBJECT_CONTINUE, /* the process is stopped, by a signal or a debugger */
    OBJECT_LOCK,
    OBJECT_FILE_LOCK,
    OBJECT_GIL,
    OBJECT_THREAD,    /* its end */
    OBJECT_CONDITION, /* a condition variable, a semaphore, or a futex of unknown use */
    OBJECT_CHILD,     /* one, known */
    OBJECT_CHILDREN,  /* any of several */
    OBJECT_PIPE,
    OBJECT_PEER,   /* a socket that this side has connected */
    OBJECT_CLIENT, /* one that it has accepted */
    OBJECT_SOCKET, /* any other */
    OBJECT_FILE,
    OBJECT_EVENTS, /* a listening socket, a terminal, an eventfd and their like */
    OBJECT_KIND_COUNT
} ObjectKind;

/* How a waiter is tied to the thread that holds it up. */
typedef enum { LINK_NONE, LINK_BLOCKED_BY, LINK_WOKEN_BY } LinkKind;

typedef enum {
    DEADLOCK_NONE,
    DEADLOCK_MEMBER,
    DEADLOCK_VICTIM,    /* it waits behind one */
    DEADLOCK_ABANDONED, /* no cycle, but as endless: its lock's owner is gone */
} DeadlockRole;

typedef enum {
    GIL_UNRELATED, /* neither holds nor wants it, or there is none */
    GIL_HELD,
    GIL_WAITING,
    GIL_ROLE_COUNT
} GilRole;

typedef enum {
    GIL_NOT_PYTHON,
    GIL_UNREADABLE,
    GIL_FREE_THREADED,
    GIL_PRESENT,
} GilKind;

typedef enum {
    LANGUAGE_NATIVE, /* C, or compiled code of no known language */
    LANGUAGE_CPP,
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_FORTRAN,
    LANGUAGE_CYTHON,
    LANGUAGE_PYTHON,
    LANGUAGE_JIT,
    LANGUAGE_KERNEL,
    LANGUAGE_MARKER, /* not code: "[truncated]", a thread's name */
    LANGUAGE_COUNT
} Language;

typedef enum {
    NOTE_REMARK,        /* a fact or advice, such as which module lacks symbols */
    NOTE_HARM,          /* done to the target, such as a write cut short */
    NOTE_INACCURACY,    /* the figures are less accurate than they look */
    NOTE_CALLS_MISSED,  /* counts of calls may be too low */
    NOTE_CALLS_INEXACT, /* they may be too high as well */
    NOTE_LEFT_OUT,      /* there were more notes than the profile keeps */
    NOTE_KIND_COUNT
} NoteKind;

/* The readings of one stack. A frame belongs to any set of them. */
typedef enum {
    READING_MIXED = 1,
    READING_NATIVE = 2,
    READING_PYTHON = 4,
    READING_RAW = 8, /* everything that was really on the stack */
    READING_ALL = 15
} Reading;
