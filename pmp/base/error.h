/* Why something could not be set up. Only the command line and the live view print one. */
#pragma once

#include <stdbool.h>

typedef struct {
    char message[1024]; /* "what failed: why" */
    char advice[1024];  /* what to do about it; may be empty, or several lines */
} Error;

/* Both return false, so that a failure reads `return error_set(...)`. Setting clears the advice. */
bool error_set(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool error_advise(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
