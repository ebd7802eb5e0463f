/* Where samples come from: a family of processes (family_source.h), or the whole system
 * (system/whole_system.h). A source puts them in the journal. It starts with this table, and belongs to the
 * tick thread. */
#pragma once

#include "journal/journal.h"

typedef struct Source Source;

struct Source {
    /* Notices births and deaths. False once there is nothing left to sample. */
    bool (*survey)(Source *source, bool tick_follows);

    /* Returns the ticks that were taken: one, or more if the kernel has sampled on through missed ones. Sets
     * the time for which a call of the target's, which the tick has sampled, kept it waiting. */
    uint64_t (*tick)(Source *source, RunCounts *counts, int64_t *hindered);

    /* Called as sampling starts, and as it pauses or ends. */
    void (*set_sampling)(Source *source, bool sampling);

    /* Puts every sample so far into the journal. */
    void (*flush)(Source *source);
    void (*destroy)(Source *source);

    /* The rest may be NULL. This one counts a hindered tick again, for those that fell due meanwhile. */
    void (*repeat_tick)(Source *source, uint64_t ticks);

    /* Called before sleeping until that time, some of which it may use. */
    void (*linger)(Source *source, int64_t until);

    /* After a reset: a sleeper's stack may have been lost to an overflow, and is not written again by itself.
     */
    void (*forget_stacks)(Source *source);

    /* After the last tick. */
    void (*finish)(Source *source);
};
