#include "sample/hidden_kernel.h"

/* In the unit of CpuTimes. */
enum {
    ONE_SECOND = 100,
    ROUNDING = 1,
    START_UP_TIME = 5, /* starting a program takes a little kernel time */
};

static bool is_nearly_all_user(CpuTimes times, uint64_t allowance)
{
    enum { RARE_ONE_IN = 100 };
    return times.kernel <= allowance + times.user / RARE_ONE_IN;
}

/* A brief or mostly idle thread has too little time on record to tell, unless it has been busy for much of
 * the run. Few can have, so little is at stake. */
static bool has_record_of_user_time(CpuTimes times, double seconds)
{
    enum { BUSY_ONE_IN = 4 };
    if ((double)(times.user + START_UP_TIME) * BUSY_ONE_IN >= seconds * ONE_SECOND)
        return is_nearly_all_user(times, START_UP_TIME);
    return times.user >= ONE_SECOND && is_nearly_all_user(times, ROUNDING);
}

bool hidden_kernel_is_unlikely(CpuTimes now, CpuTimes at_first_miss, double seconds)
{
    CpuTimes since = {now.user - at_first_miss.user, now.kernel - at_first_miss.kernel};
    return has_record_of_user_time(now, seconds) && is_nearly_all_user(since, ROUNDING);
}
