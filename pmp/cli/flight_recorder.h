/* --trigger and --rotate: saves pieces of a recording while it goes on. Call without the recorder's lock. */
#pragma once

#include "cli/session.h"

typedef struct FlightRecorder FlightRecorder;

FlightRecorder *flight_recorder_create(const Session *session);

/* Returns when it wants to be called again. */
int64_t flight_recorder_poll(FlightRecorder *flight);

/* After the recording's end: saves what is left, and destroys it. False if anything could not be saved. */
bool flight_recorder_finish(FlightRecorder *flight);
