#include "query/share.h"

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
Change share_compare(uint64_t part, uint64_t whole, uint64_t baseline_part, uint64_t baseline_whole)
{
    Change change = {share_percent(baseline_part, baseline_whole), share_percent(part, whole), true};
    if (!whole || !baseline_whole)
        return change;
    double after = (double)whole, before = (double)baseline_whole;
    double pooled = ((double)part + (double)baseline_part) / (after + before),
           spread = 1 / after + 1 / before;
    double difference = fabs(change.after - change.before) / 100 - spread / 2;
    change.within_noise = difference <= Z_95 * sqrt(pooled * (1 - pooled) * spread);
    return change;
}
