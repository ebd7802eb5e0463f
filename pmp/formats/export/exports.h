/* The formats for other programs. Each is the `write` of a Format. */
#pragma once

#include "formats/common/report.h"

/* Saves the whole of the profile that it is given. Of the selection, only `frames` and `raw` count: they pick
 * the frames that other tools see. */
bool write_pprof(const Report *report, FILE *out, Error *error);

bool write_folded(const Report *report, FILE *out, Error *error);
bool write_json(const Report *report, FILE *out, Error *error);
bool write_speedscope(const Report *report, FILE *out, Error *error);
bool write_firefox(const Report *report, FILE *out, Error *error); /* fails without a timeline */
bool write_callgrind(const Report *report, FILE *out, Error *error);
bool write_dot(const Report *report, FILE *out, Error *error);
bool write_flamegraph(const Report *report, FILE *out, Error *error);
