/* Reading the pprof files that pmp wrote: its own fields restore the profile exactly. */
#pragma once

#include "formats/load/pprof_reader.h"

void pprof_read_own(PprofReader *common);
