/* Gives a sleeper the object that it waits on, and keeps the list of the threads that blame.h looks at. */
#pragma once

#include "sample/watched.h"

typedef struct {
    Wait wait;
    WaitLabel label;
} DecodedWait;

/* Straight after trace_add_user_stack. The caller then checks that the thread has not moved. */
void waits_decode(WatchedThread *thread, RuntimeSample sample, GilRole gil,
                  const AwaitedDescriptor *descriptor, DecodedWait *decoded);

/* Straight after write_stack. The wait lasts as long as that stack does. */
void waits_begin(WatchedThread *thread, const DecodedWait *decoded);

/* Has a provisional wait read again, ever more rarely. */
void waits_retry(WatchedThread *thread);
