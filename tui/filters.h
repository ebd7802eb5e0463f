/* The active filters, in words. */
#pragma once

#include "tui/explorer.h"

typedef struct {
    char text[4 * PROMPT_SIZE];
} Filters;

Filters filters_describe(const Explorer *explorer);
