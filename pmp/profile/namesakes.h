/* Functions of one name in files of one base name, such as index in shop/views.py and in blog/views.py. Their
 * labels need as much of each path as tells them apart. */
#pragma once

#include "base/hash.h"
#include "profile/profile.h"

/* All zeros has seen nothing. It holds until the profile starts over. */
typedef struct {
    SampleId samples_seen;
    VECTOR(SampleId) waiting; /* those of them that had a count of 0 */
    uint64_t numbering;
    VECTOR(bool) is_seen; /* by FrameId */
    Map groups;           /* by the hash of a name and a base name: its first entry + 1 */
    VECTOR(struct {
        StringId file;
        uint32_t next; /* + 1 */
    }) entries;
} Namesakes;

/* Takes in the profile's new functions. Returns whether the path of an earlier one may have changed. */
bool namesakes_update(Namesakes *namesakes, const Profile *profile);

/* The end of the function's file that its label shows: mostly the base name. */
const char *namesakes_short_path(const Namesakes *namesakes, const Profile *profile,
                                 const Function *function);

void namesakes_deinit(Namesakes *namesakes); /* leaves it empty and usable */
