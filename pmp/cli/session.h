/* One run of pmp, from a parsed command line to an exit status. */
#pragma once

#include "cli/destinations.h"
#include "target/launch.h"
#include "target/proc.h"

typedef struct {
    const Options *options;
    Destinations destinations;
    bool with_view;
    Profile *baseline;
    Recorder *recorder;
    PidList pids; /* those given that had not vanished */
    Launch *launch;
    FILE *command_output; /* where a command writes while the view has the terminal */
} Session;

int session_run(const Options *options);
