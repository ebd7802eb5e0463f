/* The few words that both the samplers and the profile use. */
#pragma once

typedef enum {
    STATE_RUNNING, /* on a CPU, or ready for one */
    STATE_WAITING, /* asleep, or stopped */
    STATE_DISK,    /* in uninterruptible sleep */
    STATE_UNKNOWN, /* only in files from other tools */
    STATE_COUNT
} ThreadState;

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
