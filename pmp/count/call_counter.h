/* Exact call counts for a recording. It probes the targets, and keeps up with what they load and fork on
 * threads of its own. */
#pragma once

#include "journal/journal.h"
#include "sample/options.h"

typedef struct CallCounter CallCounter;

/* The mode that was asked for, or STOP_FOR_PROBES if that is the default and would lose calls. */
StopMode call_counter_choose_stop(const RecorderOptions *options);

CallCounter *call_counter_create(const RecorderOptions *options, Error *error);
void call_counter_destroy(CallCounter *counter);

/* Before sampling: probes a running process, or releases a command and probes it before it has begun. */
bool call_counter_add(CallCounter *counter, pid_t pid, Error *error);
bool call_counter_start_command(CallCounter *counter, Launch *launch, Error *error);

/* False if what was asked for cannot be counted. Once the counter has finished, that is final. */
bool call_counter_check(CallCounter *counter, Error *error);

/* Tells the journal of the calls since the last time, or if not `counting` drops them. Probes can take long
 * to set, so with `may_put_off` it does nothing while that goes on. */
void call_counter_write(CallCounter *counter, Journal *journal, bool counting, bool may_put_off);

/* Tells it the rest and any warnings, and removes the probes. `duration` is the time spent counting. */
void call_counter_finish(CallCounter *counter, Journal *journal, bool counting, int64_t duration);
