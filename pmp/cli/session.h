/* The state of one run of pmp, which main.c owns. */
#pragma once

#include "cli/crash_dumps.h"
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
    CrashDumps *crash_dumps;
    FILE *command_output; /* where a command writes while the view has the terminal */
} Session;
