/* The kernel discards an ignored signal, such as SIGCHLD, unless the thread is traced. Then it cuts a
 * transfer short or fails a wait with EINTR. This has the thread make the rest of the call, and then see the
 * result that it would have had. */
#pragma once

#include "base/hash.h"
#include "target/tracee.h"

/* All zeros has none under way. */
typedef struct {
    Map by_tid;
    Map deadlines; /* by tid, of a mended wait that has just been interrupted again */
} Mendings;

typedef enum { MENDING_NONE, MENDING_BEGUN, MENDING_IMPOSSIBLE } MendingStart;

/* For a thread at a stop that it would not have noticed untraced. Once begun, let it go on to its next call.
 */
MendingStart mending_begin(Mendings *mendings, pid_t tid);

/* Call at every stop. If true, let the thread go on to its next call; otherwise its registers are its own. */
bool mending_goes_on(Mendings *mendings, pid_t tid, const TraceeStop *stop);

/* For a thread that has exited, or whose interruption now stands. */
void mending_forget(Mendings *mendings, pid_t tid);
