#include "cli/file_names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/clock.h"

enum { LONGEST_VALUE = sizeof(struct utsname){0}.nodename };

/* False if it is no code. */
static bool write_value(char code, NameValues values, char *text)
{
    struct utsname system = {0};
    struct tm parts;
    time_t seconds = (time_t)(values.start_time / SECOND);
    switch (code) {
    case '%':
        return snprintf(text, LONGEST_VALUE, "%%");
    case 'p':
        return snprintf(text, LONGEST_VALUE, "%d", values.pid);
    case 'h':
        uname(&system);
        return snprintf(text, LONGEST_VALUE, "%s", system.nodename) >= 0;
    case 'n':
        return values.number && snprintf(text, LONGEST_VALUE, "%" PRIu64, values.number);
    case 't':
        return values.number && localtime_r(&seconds, &parts) &&
               strftime(text, LONGEST_VALUE, "%Y%m%d-%H%M%S", &parts);
    default:
        return false;
    }
}

char *file_name_expand(const char *pattern, NameValues values)
{
    char *path = xmalloc(strlen(pattern) * LONGEST_VALUE + 1), *end = path;
    for (; *pattern; pattern++) {
        if (*pattern == '%' && write_value(pattern[1], values, end)) {
            pattern++;
            end += strlen(end);
        } else {
            *end++ = *pattern;
        }
    }
    *end = '\0';
    return path;
}

bool file_name_has_number(const char *pattern)
{
    for (; (pattern = strchr(pattern, '%')) && pattern[1]; pattern += 2)
        if (pattern[1] == 'n')
            return true;
    return false;
}
