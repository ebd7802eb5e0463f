/* The tick thread's work: it keeps time, and obeys the controls. */
#pragma once

#include "base/wakeup.h"
#include "record/sampler.h"

/* Set a flag, then post `changed`. That is safe in a signal handler. */
typedef struct {
    _Atomic bool paused, ever_paused, send, reset, finish, tasks;
    Wakeup changed;
} Controls;

/* Returns, having sent the journal everything, whether it was the target's exit that ended it. */
bool ticker_run(Sampler *sampler, Journal *journal, Controls *controls, const RecorderOptions *options);
