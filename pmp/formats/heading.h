/* What the headings of reports and exports have in common. */
#pragma once

#include "profile/census.h"

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
