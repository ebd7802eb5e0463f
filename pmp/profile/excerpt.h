/* Part of a profile's time, as a profile of its own, for reading only. Like a snapshot, it shares the stacks
 * and strings. Its times count from the start of the whole. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Facts that only the whole run has, such as counted calls, are unknown in it. */
Profile *excerpt_of_window(const Profile *profile, const Window *window);

/* False, or NULL, if the profile has no timeline, or no tick in that range. */
bool excerpt_check_range(const Profile *profile, TimeRange range, Error *error);
Profile *excerpt_of_range(const Profile *profile, TimeRange range, Error *error);

/* Where a recording was divided into pieces. All zeros is its start. */
typedef struct {
    uint64_t tick;
    RunFacts run;
    VECTOR(Process) processes;
    VECTOR(CallCount) calls;
} Seam;

/* Divides it now: whatever is added from here on belongs to the next piece. */
Seam seam_make(Profile *profile);
void seam_deinit(Seam *seam);

/* All that was added since the seam, with exact facts. `until` is a later seam's tick, or UINT64_MAX. */
Profile *excerpt_since_seam(const Profile *profile, const Seam *seam, uint64_t until);

/* Says that some of the order is lost. */
extern const char COARSE_NOTE[];
