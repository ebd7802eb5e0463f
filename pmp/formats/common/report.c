#include "formats/common/report.h"

#include "profile/excerpt.h"

bool report_narrow(Report *report, Profile **excerpt, Error *error)
{
    if (!range_is_set(report->selection.range))
        return true;
    if (!(*excerpt = excerpt_of_range(report->profile, report->selection.range, error)))
        return false;
    report->profile = *excerpt;
    report->is_excerpt = true;
    report->selection.range = (TimeRange){0};
    return true;
}
