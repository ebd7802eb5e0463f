/* --on-crash=dump: a thread that waits for the watcher's news, and prints each crash on standard error. */
#pragma once

#include "cli/options.h"

typedef struct CrashDumps CrashDumps;

/* They start as the command is released. */
CrashDumps *crash_dumps_create(const Options *options, Launch *launch);

/* Call once the command has exited. NULL does nothing. */
void crash_dumps_destroy(CrashDumps *dumps);
