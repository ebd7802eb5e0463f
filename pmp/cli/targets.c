#include "cli/targets.h"

#include <errno.h>
#include <signal.h>

#include "cli/messages.h"
#include "target/access.h"

/* One that /proc hides has not, and nor has one whose main thread alone is a zombie. */
static bool has_vanished(pid_t pid)
{
    if (proc_state_is_dead(proc_state(pid)) && proc_status_number(pid, "Threads", 10) <= 1)
        return true;
    return kill(pid, 0) && errno == ESRCH;
}

/* Returns whether it dropped any. The last one stays, to give the error. */
static bool drop_vanished(PidList *pids)
{
    size_t kept = 0, count = pids->count;
    for (size_t i = 0; i < count; i++) {
        pid_t id = pids->items[i], pid = 0;
        Error why;
        if ((kept || i + 1 < count) && has_vanished(id) && !access_check(id, false, &pid, &why))
            message_error(&why);
        else
            pids->items[kept++] = id;
    }
    pids->count = kept;
    return kept < count;
}

Recorder *targets_start_recorder(RecorderOptions options, PidList *present, Error *error)
{
    for (size_t i = 0; i < options.pid_count; i++)
        VECTOR_PUSH(present, options.pids[i]);
    drop_vanished(present);
    Recorder *recorder = NULL;
    do { /* more can go while the others are attached to */
        options.pids = present->items;
        options.pid_count = present->count;
        recorder = recorder_start(&options, error);
    } while (!recorder && drop_vanished(present));
    return recorder;
}
