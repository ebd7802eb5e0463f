/* The two pages that cover the view. */
#pragma once

#include "tui/explorer.h"

void help_open_keys(Explorer *explorer);
void help_open_notes(Explorer *explorer);
