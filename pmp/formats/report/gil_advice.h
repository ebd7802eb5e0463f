/* Whether more threads could help a Python program. Each process has a GIL of its own, so each is judged
 * alone: a mean over a busy worker and its idle parent describes neither. */
#pragma once

#include "formats/report/page.h"

/* The closing lines of the GIL report, whose figures are `all`. */
void gil_advice_write(const Page *page, const GilSummary *all);

/* A `#` line that names the process whose GIL was held longest. */
void gil_advice_write_busiest(const Report *report, FILE *out);
