#include "tui/figure.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

Figure figure_count(uint64_t count)
{
    Figure digits, grouped = {0};
    int length = snprintf(digits.text, sizeof digits.text, "%" PRIu64, count);
    char *end = grouped.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits.text[i];
    }
    return grouped;
}

Figure figure_of(uint64_t count, const char *noun)
{
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.26s %.16s%s", figure_count(count).text, noun, plural(count));
    return figure;
}

Figure figure_share(uint64_t part, uint64_t whole)
{
    double percent = 100 * fraction_of(part, whole);
    if (part && percent < 0.05)
        return (Figure){"<0.1%"};
    if (part < whole && percent >= 99.95)
        return (Figure){">99.9%"};
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.1f%%", percent);
    return figure;
}

Figure figure_threads(double threads)
{
    if (threads > 0 && threads < 0.005)
        return (Figure){"<.01"};
    Figure figure;
    if (threads >= 9999.5)
        snprintf(figure.text, sizeof figure.text, "%.0fk", threads / 1000);
    else
        snprintf(figure.text, sizeof figure.text, "%.*f",
                 threads < 0.995   ? 2
                 : threads < 99.95 ? 1
                                   : 0,
                 threads);
    return figure;
}

Figure figure_change(Change change)
{
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%+.1f", change.within_noise ? "~" : "",
             change.after - change.before);
    return figure;
}

Figure figure_duration(int64_t nanoseconds)
{
    Figure figure;
    int64_t seconds = nanoseconds / SECOND;
    if (seconds < 60)
        snprintf(figure.text, sizeof figure.text, "%.1f s", (double)nanoseconds / SECOND);
    else if (seconds < 3600)
        snprintf(figure.text, sizeof figure.text, "%dm%02ds", (int)(seconds / 60), (int)(seconds % 60));
    else
        snprintf(figure.text, sizeof figure.text, "%dh%02dm", (int)(seconds / 3600),
                 (int)(seconds / 60 % 60));
    return figure;
}

Figure figure_length(int64_t nanoseconds)
{
    Figure figure;
    if (nanoseconds >= 60 * SECOND)
        return figure_duration(nanoseconds);
    if (nanoseconds >= SECOND - MILLISECOND / 2)
        snprintf(figure.text, sizeof figure.text, "%.3g s", (double)nanoseconds / SECOND);
    else
        snprintf(figure.text, sizeof figure.text, "%.3g ms", (double)nanoseconds / MILLISECOND);
    return figure;
}

Figure figure_moment(int64_t time, int64_t precision)
{
    enum { MOST_DECIMALS = 3 };
    int decimals = 0;
    int64_t unit = SECOND;
    for (; unit > precision && decimals < MOST_DECIMALS; unit /= 10)
        decimals++;
    int64_t rounded = ((time < 0 ? -time : time) + unit / 2) / unit * unit;
    int64_t minutes = rounded / (60 * SECOND);
    double seconds = (double)(rounded % (60 * SECOND)) / SECOND;
    const char *sign = time < 0 && rounded ? "-" : "";
    char rest[16] = "";
    if (precision < 60 * SECOND || seconds > 0)
        snprintf(rest, sizeof rest, "%0*.*fs", decimals ? decimals + 3 : 2, decimals, seconds);
    Figure figure;
    if (!minutes)
        snprintf(figure.text, sizeof figure.text, "%s%.*f s", sign, decimals, seconds);
    else if (minutes < 60)
        snprintf(figure.text, sizeof figure.text, "%s%dm%s", sign, (int)minutes, rest);
    else
        snprintf(figure.text, sizeof figure.text, "%s%dh%02dm%s", sign, (int)(minutes / 60),
                 (int)(minutes % 60), rest);
    return figure;
}

RangeText figure_range(TimeSpan time)
{
    int64_t length = time.end > time.start ? time.end - time.start : 0;
    int64_t precision = length < 100 * MILLISECOND ? MILLISECOND
                        : length < 60 * SECOND     ? 10 * MILLISECOND
                                                   : SECOND;
    RangeText range;
    snprintf(range.text, sizeof range.text, "%s to %s (%s)", figure_moment(time.start, precision).text,
             figure_moment(time.end, precision).text, length ? figure_length(length).text : "empty");
    return range;
}
