/* What other tools' files do not say about a frame. */
#pragma once

#include <stdint.h>

#include "base/kinds.h"

/* `file` may be empty. */
Language guess_language(const char *name, const char *file);

uint16_t readings_of_language(Language language);
