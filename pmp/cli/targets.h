/* The PIDs to sample. A list from pgrep is out of date at once, so those that have exited are left out. */
#pragma once

#include "record/recorder.h"
#include "target/proc.h"

/* recorder_start, with a warning for each PID that has vanished; it fails if all have. `present` is the
 * caller's to free once the recorder is gone. */
Recorder *targets_start_recorder(RecorderOptions options, PidList *present, Error *error);
