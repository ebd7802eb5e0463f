#include "symbols/numba_name.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"

/* What is no letter, digit or underscore is written as _XX. That is ambiguous, so only the brackets of
 * "<locals>" and "<lambda>" are restored. */
static char *append_part(char *out, const char *part, size_t length)
{
    bool is_bracketed = length > 6 && !strncmp(part, "_3c", 3) && !strncmp(part + length - 3, "_3e", 3);
    if (is_bracketed)
        *out++ = '<';
    out = mempcpy(out, is_bracketed ? part + 3 : part, is_bracketed ? length - 6 : length);
    if (is_bracketed)
        *out++ = '>';
    return out;
}

/* _ZN, parts that each start with their length, and the tag of a version: B2v5. */
char *numba_name(const char *linker_name, FunctionRole *role)
{
    const char *next = linker_name;
    bool is_wrapper = text_starts_with(next, "cfunc.");
    next += is_wrapper ? strlen("cfunc.") : 0;
    if (!text_starts_with(next, "_ZN"))
        return NULL;
    next += strlen("_ZN");
    if (text_starts_with(next, "7cpython")) {
        is_wrapper = true;
        next += strlen("7cpython");
    }
    next += text_starts_with(next, "8__main__") ? strlen("8__main__") : 0;
    char *name = xmalloc(strlen(next) + 1), *out = name, *part = NULL;
    while (isdigit((unsigned char)*next)) {
        size_t length = strtoul(next, &part, 10);
        if (strnlen(part, length) < length)
            break;
        if (out > name)
            *out++ = '.';
        out = append_part(out, part, length);
        next = part + length;
    }
    *out = '\0';
    if (out == name || *next != 'B' || !isdigit((unsigned char)next[1]) || next[2] != 'v' ||
        !isdigit((unsigned char)next[3])) {
        free(name);
        return NULL;
    }
    *role = is_wrapper ? ROLE_NUMBA_WRAPPER : ROLE_PLAIN;
    return name;
}
