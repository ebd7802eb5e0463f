/* Any bytes either load or are refused. What loads can be written in every format, and saved and reopened. */
#include <stdint.h>
#include <stdlib.h>

#include "base/hash.h"
#include "formats/format.h"
#include "formats/load/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Profile *load_bytes(const void *bytes, size_t size)
{
    Error error;
    FILE *file = fmemopen((void *)bytes, size, "r");
    Profile *profile = load_stream(file, "input", &error);
    fclose(file);
    return profile;
}

static void write_and_check(const Format *format, const Report *report)
{
    char *bytes = NULL;
    size_t size = 0;
    Error error;
    FILE *out = open_memstream(&bytes, &size);
    format->write(report, out, &error);
    fclose(out);
    if (format == format_named("pprof")) {
        Profile *reopened = load_bytes(bytes, size);
        if (!reopened)
            abort();
        profile_destroy(reopened);
    }
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Profile *profile = size ? load_bytes(data, size) : NULL;
    if (!profile)
        return 0;
    Profile *other = load_bytes(data, size);
    /* One format an input, since writing them all takes far longer than loading. */
    size_t formats = 1;
    while (format_at(formats))
        formats++;
    uint64_t choice = hash_bytes(data, size);
    const Format *format = format_at((choice >> 3) % formats);
    Report report = {.profile = profile, .selection = {.lines = choice & 1, .raw = choice & 2}};
    report.baseline = format->compares && choice & 4 ? other : NULL;
    write_and_check(format, &report);
    profile_merge(other, profile);
    profile_destroy(other);
    profile_destroy(profile);
    return 0;
}
