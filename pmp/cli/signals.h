/* How pmp takes signals. SIGUSR1 and SIGUSR2 start and pause the sampling; the usual ones ask it to end. */
#pragma once

#include "record/recorder.h"

/* Holds SIGUSR1 and SIGUSR2 back until there is a recorder. If `impatient`, a second request to end, a second
 * or more after the first, is fatal. */
bool signals_take_over(bool impatient, Error *error);

/* NULL before the recorder is destroyed. With `as_triggers` those two signals do not pause, but raise an
 * incident. */
void signals_control(Recorder *recorder, bool as_triggers);

/* Whether one has done so since the last call. */
bool signals_take_incident(void);

/* Readable while there is a request to end. */
int signals_quit_fd(void);

/* Takes one such request, and returns its signal; 0 if there is none. */
int signals_take_quit(void);
