/* What pmp says apart from its reports. */
#pragma once

#include <stdio.h>

#include "base/error.h"

void message_help(FILE *out);

/* These go to standard error, as "pmp: ...". */
void message_error(const Error *error);
void message_remark(const char *format, ...) __attribute__((format(printf, 1, 2)));
