#include "profile/share.h"

#include <math.h>

#define Z_95 1.96

/* The longer arm of Wilson's interval, which unlike the normal one does not shrink to 0 at 0% and 100%. */
double share_margin(uint64_t part, uint64_t whole)
{
    if (!whole)
        return 100;
    double n = (double)whole, p = fmin((double)part / n, 1), pull = Z_95 * Z_95 / n;
    double centre = (p + pull / 2) / (1 + pull);
    return 100 * (fabs(centre - p) + Z_95 * sqrt(p * (1 - p) / n + pull / (4 * n)) / (1 + pull));
}

/* A two-proportion z-test at 95%, with the continuity correction that small counts need. */
Change share_change(const Query *query, uint64_t count, uint64_t baseline)
{
    Change change = {share_percent(baseline, query->total.baseline), share_percent(count, query->total.count),
                     true};
    if (!query->total.count || !query->total.baseline)
        return change;
    double after = (double)query->total.count, before = (double)query->total.baseline;
    double pooled = ((double)count + (double)baseline) / (after + before), spread = 1 / after + 1 / before;
    double difference = fabs(change.after - change.before) / 100 - spread / 2;
    change.within_noise = difference <= Z_95 * sqrt(pooled * (1 - pooled) * spread);
    return change;
}
