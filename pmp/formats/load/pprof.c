/* Reading a pprof file: pmp's own, or another tool's. */
#include "formats/load/pprof_foreign.h"
#include "formats/load/pprof_own.h"
#include "formats/load/readers.h"

bool read_pprof(Input *input, Profile *profile, StringId *measure)
{
    PprofReader reader = {0};
    if (pprof_file_open(&reader.file, input, profile)) {
        const Pprof__Profile *header = reader.file.header;
        profile->run.start_time = header->time_nanos;
        profile->run.duration = header->duration_nanos;
        if (header->duration_nanos < 0 || header->duration_nanos > LONGEST_TIMELINE)
            pprof_file_fail(&reader.file, "the duration is negative, or over the limit of 100 years");
        else if (header->version)
            pprof_read_own(&reader);
        else
            pprof_read_foreign(&reader, measure);
    }
    pprof_file_close(&reader.file);
    map_deinit(&reader.locations);
    VECTOR_FREE(&reader.numbered);
    map_deinit(&reader.dropped);
    VECTOR_FREE(&reader.location_frames);
    VECTOR_FREE(&reader.stack);
    return !reader.file.failed;
}
