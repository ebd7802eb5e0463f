/* The two operations of the live view that copy tables: freezing the counts, and starting over. */
#include "base/alloc.h"
#include "profile/profile.h"
#include "profile/tables.h"

#define COPY_ITEMS(copy, original)                                                                           \
    VECTOR_FOR_EACH (item, original)                                                                         \
    VECTOR_PUSH(copy, *item)

static void hold_names(Profile *copy)
{
    StringTable *strings = &copy->tables->store->strings;
    VECTOR_FOR_EACH (process, &copy->processes) {
        strings_acquire(strings, profile_string(copy, process->name));
        strings_acquire(strings, profile_string(copy, process->command));
    }
    VECTOR_FOR_EACH (thread, &copy->threads)
        strings_acquire(strings, profile_string(copy, thread->name));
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
    COPY_ITEMS(&copy->deadlocked, &profile->deadlocked);
    COPY_ITEMS(&copy->notes, &profile->notes);
    copy->note_kinds = profile->note_kinds;
    hold_names(copy);
    copy_samples(copy->tables, profile->tables);
    return copy;
}

static void move_name(Profile *profile, const Profile *old, StringId *name)
{
    *name = strings_acquire(&profile->tables->store->strings, profile_string(old, *name));
}

static StackId move_stack(Profile *profile, const Profile *old, StackId id)
{
    size_t depth = 0;
    /* A thread that has no stack yet has the id 0, whether or not there is such a stack. */
    const FrameId *frames = id < profile_stack_count(old) ? profile_stack(old, id, &depth) : NULL;
    Ids copy = {0};
    for (size_t i = 0; i < depth; i++)
        VECTOR_PUSH(&copy, tables_copy_frame(profile, old, frames[i]));
    id = profile_add_stack(profile, copy.items, depth);
    VECTOR_FREE(&copy);
    return id;
}

static void move_key(Profile *profile, const Profile *old, SampleKey *key)
{
    key->stack = move_stack(profile, old, key->stack);
    key->blame = key->blame ? 1 + move_stack(profile, old, key->blame - 1) : 0;
    key->wait = tables_copy_string(profile, old, key->wait);
    key->object = tables_copy_string(profile, old, key->object);
}

static void move_thread(Profile *profile, const Profile *old, Thread *thread)
{
    move_name(profile, old, &thread->name);
    if (thread->exited)
        thread->latest = NO_ID;
    if (thread->latest == NO_ID)
        return;
    SampleKey key = *profile_sample(old, thread->latest, NULL);
    move_key(profile, old, &key);
    thread->latest = tables_add_key(profile->tables, &key);
}

static void move_facts(Profile *profile, const Profile *old)
{
    profile->run.host = tables_copy_string(profile, old, profile->run.host);
    profile->run.command = tables_copy_string(profile, old, profile->run.command);
    VECTOR_FOR_EACH (call, &profile->calls)
        call->function = tables_copy_function(profile, old, call->function);
    VECTOR_FOR_EACH (note, &old->notes)
        profile_add_typed_note(profile, note->kind, profile_string(old, note->text));
    VECTOR_FOR_EACH (process, &profile->processes) {
        move_name(profile, old, &process->name);
        move_name(profile, old, &process->command);
    }
    VECTOR_FOR_EACH (thread, &profile->threads)
        move_thread(profile, old, thread);
}

/* Moves what outlasts a reset into fresh tables. A snapshot keeps the old ones alive. */
void profile_start_over(Profile *profile, SampleKey *const *kept, size_t count)
{
    profile_reset(profile);
    ProfileTables *tables = profile->tables, old_tables = *tables;
    Profile old = {.notes = profile->notes, .tables = &old_tables};
    *tables = (ProfileTables){.store = store_create(),
                              .numbering = old_tables.numbering + 1,
                              .last_serial = old_tables.last_serial,
                              .threads = old_tables.threads,
                              .processes = old_tables.processes};
    profile->deadlocked.count = 0; /* one that lasts is found again */
    profile->notes = (typeof(profile->notes)){0};
    move_facts(profile, &old);
    for (size_t i = 0; i < count; i++)
        move_key(profile, &old, kept[i]);
    if (old_tables.memory_limit)
        profile_limit_memory(profile, old_tables.memory_limit);

    store_release(old_tables.store);
    interner_deinit(&old_tables.sample_keys);
    VECTOR_FREE(&old_tables.counts);
    map_deinit(&old_tables.listed_notes);
    VECTOR_FREE(&old.notes);
}
