/* Every option once: the parser and --help both read this table. */
#pragma once

#include "cli/options.h"

typedef enum {
    GROUP_COMMON,
    GROUP_SAMPLING,
    GROUP_SELECTING,
    GROUP_OUTPUT,
    GROUP_OTHER,
    GROUP_COUNT
} OptionGroup;

typedef struct {
    Options *options;
    const char *text; /* NULL for an option that takes no value */
    unsigned choice;  /* its place among the option's words, if it has any */
    Error *error;
} OptionValue;

typedef struct {
    OptionGroup group;
    char letter; /* or 0 */
    const char *name;
    const char *value; /* NULL; a name in capitals; or the words allowed, in lower case, joined by "|" */
    const char *help;
    bool (*apply)(const OptionValue *value);
    bool needs_sampling; /* makes no sense with --load */
} OptionSpec;

enum { MOST_OPTIONS = 64 };

extern const OptionSpec option_table[];
extern const size_t option_count;
