/* Moves what outlasts a reset into fresh tables. A snapshot keeps the old ones alive. */
#include "profile/tables.h"

static void move_name(Profile *profile, const Profile *old, StringId *name)
{
    *name = names_hold(&profile->tables->store->names, profile_string(old, *name));
}

static void move_key(Profile *profile, const Profile *old, SampleKey *key)
{
    size_t depth = 0;
    /* A thread that has no stack yet has the id 0, whether or not there is such a stack. */
    const FrameId *frames =
        key->stack < profile_stack_count(old) ? profile_stack(old, key->stack, &depth) : NULL;
    Ids copy = {0};
    for (size_t i = 0; i < depth; i++)
        VECTOR_PUSH(&copy, tables_copy_frame(profile, old, frames[i]));
    key->stack = profile_add_stack(profile, copy.items, depth);
    key->wait = tables_copy_string(profile, old, key->wait);
    VECTOR_FREE(&copy);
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
    profile->notes = (typeof(profile->notes)){0};
    move_facts(profile, &old);
    for (size_t i = 0; i < count; i++)
        move_key(profile, &old, kept[i]);
    if (old_tables.memory_limit)
        profile_limit_memory(profile, old_tables.memory_limit);

    store_leave(old_tables.store);
    interner_deinit(&old_tables.sample_keys);
    VECTOR_FREE(&old_tables.counts);
    map_deinit(&old_tables.listed_notes);
    VECTOR_FREE(&old.notes);
}
