/* The signals that concern the terminal. Resizes and job control are passed to the event loop. A crash or a
 * failed allocation, in any thread, restores the terminal on the spot. */
#pragma once

#include "base/error.h"

enum { SIGNALLED_RESIZE = 1, SIGNALLED_STOP = 2, SIGNALLED_CONTINUE = 4 };

/* Call before the recorder starts, whose own SIGBUS handler passes on to an earlier one. These handlers stay,
 * and change nothing while the rescue is not armed. */
void terminal_signals_watch_crashes(void);

/* Remembers the modes that `terminal_fd` has now. A signal that is ignored or has a handler is left alone. */
bool terminal_signals_install(int terminal_fd, Error *error);
void terminal_signals_remove(void);

/* While armed, dying writes `sequence` to the terminal and gives it back its modes. */
void terminal_signals_set_rescue(const char *sequence);
void terminal_signals_arm_rescue(bool armed);

/* Readable while terminal_signals_take has something to return: a set of SIGNALLED_ values. */
int terminal_signals_fd(void);
unsigned terminal_signals_take(void);

/* Stops as Ctrl-Z does by default, and returns when continued. */
void terminal_signals_stop_process(void);
