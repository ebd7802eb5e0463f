/* Which samples to look at, and how to shape their stacks. All zeros is everything, as by default. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

typedef enum { FRAMES_MIXED, FRAMES_NATIVE, FRAMES_PYTHON } FrameChoice;

typedef enum { BY_THREAD = 1 /* or by task */, BY_PROCESS = 2, BY_WAIT = 4, BY_OBJECT = 8 } Split;

typedef struct {
    bool tasks;           /* in place of threads, here and in all that follows */
    unsigned states;      /* bit N: ThreadState N; 0 is all */
    CpuUse cpu;           /* CPU_UNKNOWN is all */
    bool no_idle;         /* see idle.h */
    bool blame;           /* continue each waiter's stack into its holder's */
    uint64_t only_object; /* hash_text of its name; 0 is all */
    GilRole gil;          /* GIL_UNRELATED is all */
    const char *thread;   /* a thread id or a glob on names, or NULL */
    const char *module;   /* a glob on the module's path, base name or stem, or NULL */
    const char *focus,
        *ignore;     /* extended regular expressions, one a line, of which any may match; or NULL */
    size_t depth;    /* 0 is whole stacks */
    unsigned splits; /* a set of Split */
    FrameChoice frames;
    bool lines, raw;
    TimeRange range;                    /* of the profile, and not of a baseline */
    uint64_t only_thread, only_process; /* a serial; 0 is all */
} Selection;

/* These are in filter.c. False if a pattern is malformed. */
bool selection_check(const Selection *selection, Error *error);

/* Whether the reading that `frames` and `raw` choose has this frame. */
bool selection_shows_frame(const Selection *selection, const Profile *profile, const Frame *frame);

/* The marker for a stack that has no frame in that reading. */
const char *selection_empty_label(const Selection *selection);
