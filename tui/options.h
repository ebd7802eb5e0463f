/* What the live view is given to show. */
#pragma once

#include "formats/format.h"
#include "record/recorder.h"

typedef struct {
    Recorder *recorder; /* NULL for a saved profile */
    Report report;      /* the view starts from its selection; `profile` is set only for a saved one */
    int quit_fd;        /* leave when it becomes readable: SIGINT, SIGTERM or SIGHUP came */
    int command_output; /* a file that a launched command's output is collected in, or -1 */
} TuiOptions;
