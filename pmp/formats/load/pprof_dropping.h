/* A pprof file's drop_frames and keep_frames: patterns for the functions that are to be left out, with all
 * that they call. */
#pragma once

#include "formats/load/pprof_reader.h"

/* Fills `reader->dropped` from the profile's functions. May fail the file. */
void pprof_find_dropped(PprofReader *reader);
