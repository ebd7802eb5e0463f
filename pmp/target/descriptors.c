#include "target/descriptors.h"

#include <errno.h>
#include <sys/resource.h>

#include "target/proc.h"

static long spare[DESCRIPTOR_USES];

void descriptors_claim(void)
{
    enum { MOST_KEPT = 1 << 15, ALWAYS_FREE = 8 }; /* each that is kept costs the kernel a page */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        return;
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    rlim_t allowed = setrlimit(RLIMIT_NOFILE, &raised) ? limit.rlim_cur : raised.rlim_cur;
    rlim_t used = proc_count_own_descriptors() + ALWAYS_FREE,
           ration = allowed > used ? (allowed - used) / 4 : 0;
    for (DescriptorUse use = 0; use < DESCRIPTOR_USES; use++)
        spare[use] = ration < MOST_KEPT ? (long)ration : MOST_KEPT;
}

bool descriptors_take(DescriptorUse use)
{
    if (spare[use] <= 0)
        return false;
    spare[use]--;
    return true;
}

void descriptors_give_back(DescriptorUse use)
{
    spare[use]++;
}

bool descriptors_ran_out(int cause)
{
    return cause == EMFILE || cause == ENFILE;
}
