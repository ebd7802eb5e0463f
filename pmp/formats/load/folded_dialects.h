/* How Python's own profiler and austin write folded stacks: threads at the root, "FILE:FUNCTION:LINE" for a
 * frame, and in austin's case microseconds or bytes for a count. */
#pragma once

#include "formats/load/text_profile.h"

typedef struct {
    ThreadState state;  /* of the line in hand */
    ThreadId anonymous; /* the thread of lines that name none; or NO_ID */
    bool names_thread;  /* the line in hand does */
    bool is_austin, has_three_metrics;
} Dialect;

#define DIALECT_PLAIN                                                                                        \
    {                                                                                                        \
        .state = STATE_UNKNOWN, .anonymous = NO_ID                                                           \
    }

void dialect_read_comment(Dialect *dialect, TextProfile *text, const char *line);

/* Cuts austin's "TIME,IDLE,MEMORY" down to the time. */
void dialect_take_metrics(Dialect *dialect, char *count);

/* Returns where the frames start, after those that only name the thread. */
char *dialect_take_thread(Dialect *dialect, TextProfile *text, char *frames, ThreadId *thread);

/* It may edit the label, and the byte after it. */
FrameId dialect_frame(const Dialect *dialect, TextProfile *text, char *label, size_t length);
