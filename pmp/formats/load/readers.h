/* One reader for each kind of saved profile. Each fills an empty profile, or sets the input's error. */
#pragma once

#include "formats/load/text_profile.h"

/* Sets `measure` if the counts are not of time, but of something like "inuse_space". */
bool read_pprof(Input *input, Profile *profile, StringId *measure);

/* Whether these first bytes of a file could begin a pprof file. */
bool pprof_recognise(const char *bytes, size_t size);

/* Each of these takes all the lines. Its test says whether a line can only be of its kind. */
void read_folded(TextProfile *text);
bool folded_recognise(const char *line);
void read_backtraces(TextProfile *text); /* of gdb, eu-stack and coredumpctl */
bool backtraces_recognise(const char *line);
void read_perf_script(TextProfile *text);
bool perf_script_recognise(const char *line);
void read_dumps(TextProfile *text); /* pmp's own */
bool dumps_recognise(const char *line);
