/* Copying a profile's tables: to freeze the live view's counts, and to start over. */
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

Profile *tables_copy_facts(const Profile *profile)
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
    COPY_ITEMS(&copy->locals, &profile->locals);
    copy->note_kinds = profile->note_kinds;
    hold_names(copy);
    return copy;
}

static void copy_clock(Timeline *into, const TickClock *clock, TickSpan ticks)
{
    uint64_t from = ticks.from > clock->marks.items[0].tick ? ticks.from : clock->marks.items[0].tick;
    uint64_t to = ticks.to < from ? from : ticks.to < clock->end ? ticks.to : clock->end;
    TickClock copy = {.period = clock->period, .weight = clock->weight, .end = to};
    for (size_t i = 0; i < clock->buckets; i++)
        copy.buckets += clock->marks.items[i].tick >= from && clock->marks.items[i].tick < to;
    clock_add_mark(&copy, clock_mark_at(clock, from));
    VECTOR_FOR_EACH (mark, &clock->marks)
        if (mark->tick > from && (mark->tick < to || copy.marks.count <= copy.buckets))
            clock_add_mark(&copy, *mark);
    VECTOR_PUSH(&into->clocks, copy);
}

void tables_copy_timeline(Timeline *into, const Timeline *from, const Window *window, const ThreadId *threads,
                          const SampleId *samples)
{
    uint32_t *clocks = xcalloc(from->clocks.count, sizeof *clocks);
    for (size_t i = 0; i < from->clocks.count; i++) {
        clocks[i] = (uint32_t)into->clocks.count;
        if (window->ticks.items[i].to > window->ticks.items[i].from || from->clocks.count == 1)
            copy_clock(into, &from->clocks.items[i], window->ticks.items[i]);
    }
    for (ThreadId id = 0; id < from->lanes.count; id++) {
        RunCursor cursor = timeline_runs_in(from, id, window);
        for (Run run; run_cursor_next(&cursor, &run);) {
            ThreadId thread = threads ? threads[id] : id;
            timeline_lane(into, thread)->clock = clocks[from->lanes.items[id].clock];
            timeline_add(into, thread, run.tick, run.count, samples ? samples[run.sample] : run.sample);
        }
    }
    free(clocks);
}

Profile *profile_snapshot(const Profile *profile)
{
    Profile *copy = tables_copy_facts(profile);
    COPY_ITEMS(&copy->notes, &profile->notes);
    COPY_ITEMS(&copy->stalls, &profile->stalls);
    for (SampleId id = 0; id < profile_sample_count(profile); id++)
        interner_add(&copy->tables->sample_keys, profile_sample(profile, id, NULL), sizeof(SampleKey));
    COPY_ITEMS(&copy->tables->counts, &profile->tables->counts);
    Window all = timeline_window(&profile->timeline, (TimeRange){0});
    tables_copy_timeline(&copy->timeline, &profile->timeline, &all, NULL, NULL);
    window_deinit(&all);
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
