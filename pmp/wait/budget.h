/* Keeps a costly listing to 4% of the time, after a first burst. All zeros is a full budget. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

typedef struct {
    int64_t paid_at;
} Budget;

static inline bool budget_allows(const Budget *budget)
{
    return budget->paid_at - clock_now() < SECOND / 2;
}

static inline void budget_charge(Budget *budget, int64_t since)
{
    enum { TIME_SHARE = 25 };
    budget->paid_at =
        (budget->paid_at > since ? budget->paid_at : since) + TIME_SHARE * (clock_now() - since);
}
