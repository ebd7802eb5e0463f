/* Reading the timeline of pmp's own files. */
#pragma once

#include "formats/load/pprof_file.h"

/* Call it once the threads and samples are in the profile. `samples` has the id of each, by position. */
void pprof_read_timeline(PprofFile *file, const SampleId *samples, size_t sample_count);
