/* Reading other tools' pprof files, from the standard fields alone. */
#pragma once

#include "formats/load/pprof_reader.h"

void pprof_read_foreign(PprofReader *common, StringId *measure);
