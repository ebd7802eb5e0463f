/* How many terminal columns UTF-8 text takes, whatever the locale. */
#pragma once

#include <stddef.h>

size_t text_width(const char *text);
