/* What the command line asks for. */
#pragma once

#include "formats/format.h"
#include "query/triggers.h"
#include "record/recorder.h"
#include "target/proc.h"

enum { EXIT_USAGE = 2 };

typedef VECTOR(const char *) WordList;

typedef enum { ACTION_ATTACH, ACTION_LAUNCH, ACTION_LOAD, ACTION_CHECK, ACTION_HELP, ACTION_VERSION } Action;

typedef enum { CHOICE_DEFAULT, CHOICE_YES, CHOICE_NO } Choice;

/* Strings point into argv. */
typedef struct {
    Action action;
    PidList pids;
    WordList names; /* globs on the names of processes */
    char *const *command;
    WordList loads;
    char *command_line;

    RecorderOptions recording;
    Choice children;
    bool chose_stop, chose_state, chose_range;
    WordList counted, debug_dirs, source_dirs;
    const char *sampling_option; /* the first given of those that make no sense with --load */

    Selection selection;
    char *focus, *ignore; /* which it points to */
    const char *diff;

    const Format *format; /* NULL if none was named */
    WordList outputs;
    size_t top;
    bool group, locals, dumps_crashes;
    bool loads_only_cores;
    int64_t interval;
    Choice view;

    VECTOR(Trigger) triggers;
    int64_t keep, rotation;
} Options;

static inline bool options_have_trigger(const Options *options, TriggerKind kind)
{
    VECTOR_FOR_EACH (trigger, &options->triggers)
        if (trigger->kind == kind)
            return true;
    return false;
}
