/* What the main thread does while the recorder's threads work. */
#pragma once

#include "cli/flight_recorder.h"

/* Runs the live view, and meanwhile saves checkpoints of a recording. If it fails, it says why. */
bool show_view(Session *session);

/* Without a view: shows progress and writes interim reports, until the recording ends or should. */
void wait_for_recording(Session *session, FlightRecorder *flight);

/* Passes on signals and kept output until the launched command exits. Returns its status. */
int wait_for_command(Session *session);
