/* The % codes in the names that -o takes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    uint64_t number;    /* of a piece; with 0, %n and %t stay as they are */
    int64_t start_time; /* of that piece, in nanoseconds since 1970 */
} NameValues;

/* For the caller to free. */
char *file_name_expand(const char *pattern, NameValues values);

bool file_name_has_number(const char *pattern);
