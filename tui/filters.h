/* The active filters, in words. */
#pragma once

#include "tui/explorer.h"

typedef struct {
    char text[4 * PROMPT_SIZE];
} Filters;

Filters filters_describe(const Explorer *explorer);

/* Puts the lines of a selection's pattern on one, as alternatives. */
void filters_join_patterns(char *text);
