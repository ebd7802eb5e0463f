/* The values of options. Each error says what was expected, and leaves naming the option to the caller. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "query/triggers.h"
#include "target/proc.h"

bool value_count(const char *text, uint64_t *count, Error *error);
bool value_frequency(const char *text, double *hertz, Error *error);
bool value_time(const char *text, int64_t *nanoseconds, Error *error);

/* Also 0, or a time with "-" before it. */
bool value_offset(const char *text, int64_t *nanoseconds, Error *error);

/* `words` is such as "all|running|waiting"; `index` becomes the place of `text` in it. */
bool value_choice(const char *text, const char *words, unsigned *index, Error *error);

/* The trigger points into `text`. */
bool value_trigger(const char *text, Trigger *trigger, Error *error);

/* Appends ids separated by commas or blanks. False if `text` is anything else. */
bool value_pids(const char *text, PidList *pids);
