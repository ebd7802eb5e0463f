/* The live view. */
#pragma once

#include "formats/format.h"
#include "record/recorder.h"

typedef struct {
    Recorder *recorder; /* NULL for a saved profile */
    Report report;      /* the view starts from its selection; `profile` is set only for a saved one */
    int quit_fd;        /* leave when it becomes readable: SIGINT, SIGTERM or SIGHUP came */
    int command_output; /* a file that a launched command's output is collected in, or -1 */
} TuiOptions;

/* Whether there is a terminal that can show the view. If not, `why` says so. Ask before the recorder
 * starts: it also sets the locale and prepares for crashes. */
bool tui_is_possible(Error *why);

/* Runs until the user leaves, the terminal hangs up or the recorder reaches its limit. It draws on /dev/tty
 * if standard output is no terminal, and restores the terminal on every way out. */
bool tui_run(const TuiOptions *options, Error *error);
