/* From the linker's name for a function to the one that its author wrote. */
#pragma once

#include "base/kinds.h"
#include "symbols/name_context.h"

enum { MAX_NAME_LENGTH = 8192 };

#define OPENMP_SUFFIX " [OpenMP]"

typedef struct {
    char *text; /* for the caller to free */
    Language language;
    FunctionRole role;
} CleanName;

/* `language` is that of the debug information, or LANGUAGE_COUNT without any. */
CleanName clean_name(const char *linker_name, Language language, const NameContext *context);
