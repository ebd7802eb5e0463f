#include "cli/values.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

#define DIGITS "0123456789"
#define LOWEST_FREQUENCY 0.01
#define HIGHEST_FREQUENCY 10000.0
#define LONGEST_TIME (INT64_C(10) * 365 * 24 * 3600 * SECOND)

bool value_count(const char *text, uint64_t *count, Error *error)
{
    if (!*text || text[strspn(text, DIGITS)])
        return error_set(error, "not a whole number");
    errno = 0;
    *count = strtoull(text, NULL, 10);
    return errno == 0 || error_set(error, "the number is too large");
}

/* Digits with at most one point, whatever the locale. Returns what follows them, or NULL. */
static const char *read_decimal(const char *text, double *number)
{
    double whole = 0, scale = 1;
    bool any_digit = false, past_point = false;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && !past_point); text++) {
        if (*text == '.') {
            past_point = true;
            continue;
        }
        whole = 10 * whole + (*text - '0');
        scale *= past_point ? 10 : 1;
        any_digit = true;
    }
    *number = whole / scale;
    return any_digit ? text : NULL;
}

bool value_frequency(const char *text, double *hertz, Error *error)
{
    const char *unit = read_decimal(text, hertz);
    if (!unit || (*unit && strcasecmp(unit, "Hz") != 0))
        return error_set(error, "not a number of ticks a second");
    return (*hertz >= LOWEST_FREQUENCY && *hertz <= HIGHEST_FREQUENCY) ||
           error_set(error, "the rate must be from 0.01 to 10000 ticks a second");
}

static bool read_time(const char *text, bool may_be_zero, int64_t *nanoseconds, Error *error)
{
    static const struct {
        const char *name;
        int64_t length;
    } units[] = {{"", SECOND}, {"s", SECOND}, {"ms", MILLISECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}};
    double number = 0;
    const char *unit = read_decimal(text, &number);
    for (size_t i = 0; unit && i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) != 0)
            continue;
        double time = number * (double)units[i].length;
        if (!((time >= MILLISECOND || (may_be_zero && time == 0)) && time <= (double)LONGEST_TIME))
            return error_set(error, "the time must be from 1 ms to 10 years");
        *nanoseconds = (int64_t)time;
        return true;
    }
    return error_set(error, "not a time such as 10, 1.5s, 500ms, 2m or 1h");
}

bool value_time(const char *text, int64_t *nanoseconds, Error *error)
{
    return read_time(text, false, nanoseconds, error);
}

bool value_offset(const char *text, int64_t *nanoseconds, Error *error)
{
    if (!read_time(text + (*text == '-'), *text != '-', nanoseconds, error))
        return false;
    *nanoseconds *= *text == '-' ? -1 : 1;
    return true;
}

bool value_choice(const char *text, const char *words, unsigned *index, Error *error)
{
    *index = 0;
    for (const char *word = words; *word; ++*index) {
        size_t length = strcspn(word, "|");
        if (strlen(text) == length && !strncmp(text, word, length))
            return true;
        word += length + (word[length] == '|');
    }
    return error_set(error, "not one of %s", words);
}

static bool read_threshold(const char *text, Trigger *trigger, Error *error)
{
    uint64_t threads = 0;
    const char *unit = NULL;
    switch (trigger->kind) {
    case ON_STALL:
        return value_time(text, &trigger->length, error);
    case ON_BLOCKED:
        if (!value_count(text, &threads, error))
            return false;
        trigger->least = (double)threads;
        return threads || error_set(error, "the number of threads must be at least 1");
    case ON_FRAME:
        trigger->pattern = text;
        return selection_check(&(Selection){.focus = text}, error);
    case ON_CPU:
        unit = read_decimal(text, &trigger->least);
        trigger->least /= 100;
        return (unit && (!*unit || !strcmp(unit, "%")) && trigger->least > 0) ||
               error_set(error, "not a percentage above 0, where 100 is one CPU");
    default:
        return error_set(error, "this trigger takes no value");
    }
}

bool value_trigger(const char *text, Trigger *trigger, Error *error)
{
    static const char *const forms[] = {"stall:TIME",  "deadlock", "blocked:N", "frame:REGEX",
                                        "cpu:PERCENT", "exit",     "signal"};
    size_t length = strcspn(text, ":");
    for (TriggerKind kind = 0; kind < COUNT_OF(forms); kind++) {
        if (strcspn(forms[kind], ":") != length || strncmp(text, forms[kind], length) != 0)
            continue;
        *trigger = (Trigger){kind, .text = text};
        if (text[length] && text[length + 1])
            return read_threshold(text + length + 1, trigger, error);
        return !forms[kind][length] || error_set(error, "this trigger needs a value: %s", forms[kind]);
    }
    return error_set(error,
                     "unknown trigger; there are stall:TIME, deadlock, blocked:N, frame:REGEX, cpu:PERCENT, "
                     "exit and signal");
}

bool value_pids(const char *text, PidList *pids)
{
    static const char separators[] = ", \t\n";
    size_t before = pids->count;
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strspn(text, DIGITS);
        unsigned long long pid = strtoull(text, NULL, 10);
        if (!length || !pid || pid > INT_MAX)
            return false;
        VECTOR_PUSH(pids, (pid_t)pid);
        text += length;
    }
    return pids->count > before;
}
