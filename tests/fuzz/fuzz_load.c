/* Any bytes either load or are refused. What loads can be written in every format, whole and in part, and
 * saved and reopened. */
#include <stdint.h>
#include <stdlib.h>

#include "base/hash.h"
#include "formats/format.h"
#include "formats/load/load.h"
#include "profile/excerpt.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Profile *load_bytes(const void *bytes, size_t size, Error *error)
{
    FILE *file = fmemopen((void *)bytes, size, "r");
    Profile *profile = load_stream(file, "input", error);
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
        Profile *reopened = load_bytes(bytes, size, &error);
        if (!reopened) {
            fprintf(stderr, "%s\n", error.message);
            abort();
        }
        profile_destroy(reopened);
    }
    free(bytes);
}

/* Its bounds are sixteenths of the whole. */
static void check_range(const Report *whole, const Format *format, uint64_t choice)
{
    Error error;
    int64_t step = timeline_extent(&whole->profile->timeline).end / 16;
    Profile *part = excerpt_of_range(
        whole->profile, (TimeRange){(int64_t)(choice & 15) * step, -(int64_t)(choice >> 4 & 7) * step},
        &error);
    if (!part)
        return;
    write_and_check(format, &(Report){.profile = part, .is_excerpt = true});
    profile_move_start(part, timeline_extent(&part->timeline).start);
    write_and_check(format_named("pprof"), &(Report){.profile = part});
    profile_destroy(part);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error;
    Profile *profile = size ? load_bytes(data, size, &error) : NULL;
    if (!profile)
        return 0;
    Profile *other = load_bytes(data, size, &error);
    /* One format an input, since writing them all takes far longer than loading. */
    size_t formats = 1;
    while (format_at(formats))
        formats++;
    uint64_t choice = hash_bytes(data, size);
    const Format *format = format_at((choice >> 3) % formats);
    Report report = {.profile = profile, .selection = {.lines = choice & 1, .raw = choice & 2}};
    report.baseline = format->compares && choice & 4 ? other : NULL;
    write_and_check(format, &report);
    check_range(&report, format, choice >> 16);
    profile_merge(other, profile);
    check_range(&(Report){.profile = other}, format, choice >> 32);
    profile_destroy(other);
    profile_destroy(profile);
    return 0;
}
