#include "base/alloc.h"
#include "profile/tables.h"

#define COPY_ITEMS(copy, original)                                                                           \
    VECTOR_FOR_EACH (item, original)                                                                         \
    VECTOR_PUSH(copy, *item)

static void hold_names(Profile *copy)
{
    Names *names = &copy->tables->store->names;
    VECTOR_FOR_EACH (process, &copy->processes) {
        names_hold(names, profile_string(copy, process->name));
        names_hold(names, profile_string(copy, process->command));
    }
    VECTOR_FOR_EACH (thread, &copy->threads)
        names_hold(names, profile_string(copy, thread->name));
}

static void copy_samples(ProfileTables *copy, const ProfileTables *tables)
{
    for (SampleId id = 0; id < tables->counts.count; id++)
        interner_add(&copy->sample_keys, interner_bytes(&tables->sample_keys, id), sizeof(SampleKey));
    COPY_ITEMS(&copy->counts, &tables->counts);
    VECTOR_FOR_EACH (slice, &tables->slices) {
        Slice twin = {.start = slice->start, .end = slice->end};
        COPY_ITEMS(&twin.gains, &slice->gains);
        VECTOR_PUSH(&copy->slices, twin);
    }
}

Profile *profile_snapshot(const Profile *profile)
{
    Profile *copy = xcalloc(1, sizeof *copy);
    copy->tables = xcalloc(1, sizeof *copy->tables);
    copy->tables->store = profile->tables->store;
    copy->tables->store->users++;
    copy->run = profile->run;
    COPY_ITEMS(&copy->processes, &profile->processes);
    COPY_ITEMS(&copy->threads, &profile->threads);
    COPY_ITEMS(&copy->calls, &profile->calls);
    COPY_ITEMS(&copy->notes, &profile->notes);
    copy->note_kinds = profile->note_kinds;
    hold_names(copy);
    copy_samples(copy->tables, profile->tables);
    return copy;
}
