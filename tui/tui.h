/* The live view. */
#pragma once

#include "tui/options.h"

/* Whether there is a terminal that can show the view. If not, `why` says so. Ask before the recorder
 * starts: it also sets the locale and prepares for crashes. */
bool tui_is_possible(Error *why);

/* Runs until the user leaves, the terminal hangs up or the recorder reaches its limit. It draws on /dev/tty
 * if standard output is no terminal, and restores the terminal on every way out. */
bool tui_run(const TuiOptions *options, Error *error);
