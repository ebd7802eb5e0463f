/* What other tools' files do not say about a frame. */
#pragma once

#include <stdint.h>

#include "base/kinds.h"

Language guess_language(const char *name, const char *file); /* `file` may be empty */
uint16_t readings_of_language(Language language);
