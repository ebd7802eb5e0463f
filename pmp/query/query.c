#include "query/query.h"

#include <string.h>

#include "base/alloc.h"
#include "profile/tables.h"
#include "query/shape.h"

/* How much of what was cached a new selection spoils. Each level includes those before it. */
typedef enum { STALE_NOTHING, STALE_SHAPES, STALE_CODES, STALE_FUNCTIONS, STALE_ITEMS } Staleness;

Query *query_create(const Profile *profile, const Profile *baseline)
{
    Query *query = xcalloc(1, sizeof *query);
    query->profile = profile;
    query->baseline = baseline;
    query->cache = xcalloc(1, sizeof *query->cache);
    query->cache->sides[PROFILE_SIDE].profile = profile;
    query->cache->sides[BASELINE_SIDE].profile = baseline;
    return query;
}

void query_destroy(Query *query)
{
    if (!query)
        return;
    QueryCache *cache = query->cache;
    for (Side *side = cache->sides; side < cache->sides + COUNT_OF(cache->sides); side++) {
        VECTOR_FREE(&side->function_items);
        VECTOR_FREE(&side->frame_codes);
        VECTOR_FREE(&side->traits);
        namesakes_deinit(&side->namesakes);
        VECTOR_FREE(&side->wait_classes);
        VECTOR_FREE(&side->blamed);
        VECTOR_FREE(&side->samples);
        VECTOR_FREE(&side->threads);
        map_deinit(&side->groups);
    }
    items_forget(query);
    filter_deinit(&cache->filter);
    interner_deinit(&cache->files);
    interner_deinit(&cache->wordings);
    VECTOR_FREE(&cache->pool);
    VECTOR_FREE(&cache->drafts);
    VECTOR_FREE(&cache->shapes);
    free(cache->shape_slots);
    free(cache->range_counts);
    VECTOR_FREE(&cache->processes);
    VECTOR_FREE(&query->paths);
    window_deinit(&query->window);
    free(cache);
    free(query);
}

static Staleness adopt_selection(Query *query, const Selection *selection)
{
    QueryCache *cache = query->cache;
    Selection old = cache->selection;
    cache->selection = *selection;
    cache->selection.thread = cache->selection.module = cache->selection.focus = cache->selection.ignore =
        NULL;
    bool patterns_changed = filter_set(&cache->filter, selection);
    if (patterns_changed)
        VECTOR_FOR_EACH (facts, &cache->facts)
            facts->verdict = 0;
    /* Retiring threads renumbers the samples. The items go too, which frees those threads' names. */
    Side *side = &cache->sides[PROFILE_SIDE];
    bool is_renumbered = side->numbering != profile_numbering(query->profile);
    if (is_renumbered)
        namesakes_deinit(&side->namesakes);
    if (query->baseline)
        namesakes_update(&cache->sides[BASELINE_SIDE].namesakes, query->baseline);
    if (namesakes_update(&side->namesakes, query->profile) || is_renumbered)
        return STALE_ITEMS;
    if (old.raw != selection->raw)
        return STALE_FUNCTIONS;
    if (patterns_changed || old.frames != selection->frames || old.lines != selection->lines)
        return STALE_CODES;
    return old.depth != selection->depth || old.splits != selection->splits || old.blame != selection->blame
               ? STALE_SHAPES
               : STALE_NOTHING;
}

static void forget(Query *query, Staleness stale)
{
    QueryCache *cache = query->cache;
    if (stale == STALE_NOTHING)
        return;
    for (Side *side = cache->sides; side < cache->sides + COUNT_OF(cache->sides); side++) {
        side->samples.count = 0;
        if (stale >= STALE_CODES)
            side->frame_codes.count = 0;
        if (stale >= STALE_FUNCTIONS)
            side->function_items.count = side->traits.count = side->wait_classes.count = 0;
    }
    shape_forget(cache);
    if (stale == STALE_ITEMS)
        items_forget(query);
    cache->sides[PROFILE_SIDE].numbering = profile_numbering(query->profile);
}

static bool is_chosen(const Selection *selection, const Profile *profile, const Thread *thread)
{
    return (!selection->only_thread || selection->only_thread == thread->serial) &&
           (!selection->only_process ||
            selection->only_process == profile->processes.items[thread->process].serial);
}

/* Of the thread, if one is chosen, or else of its process. */
static const char *thread_or_process_name(const Selection *selection, const Profile *profile,
                                          const Thread *thread)
{
    return profile_string(profile, selection->only_thread ? thread->name
                                                          : profile->processes.items[thread->process].name);
}

/* NULL if it is gone. */
static const char *name_of_chosen(const Selection *selection, const Profile *profile)
{
    VECTOR_FOR_EACH (thread, &profile->threads)
        if (thread->serial && is_chosen(selection, profile, thread))
            return thread_or_process_name(selection, profile, thread);
    return NULL;
}

static void choose_threads(Query *query, Side *side, bool is_baseline)
{
    const Selection *selection = &query->cache->selection;
    const Profile *profile = side->profile;
    /* Serials mean nothing in another profile, so there the chosen thread or process is found by name. */
    bool by_name = is_baseline && (selection->only_thread || selection->only_process);
    const char *name = by_name ? name_of_chosen(selection, query->profile) : NULL;
    side->threads.count = 0;
    map_deinit(&side->groups);
    VECTOR_FOR_EACH (thread, &profile->threads) {
        bool is_of_kind = thread->is_task == selection->tasks;
        bool admitted =
            thread->serial && is_of_kind &&
            filter_admits_thread(&query->cache->filter, thread->tid, profile_string(profile, thread->name)) &&
            (by_name ? name && !strcmp(name, thread_or_process_name(selection, profile, thread))
                     : is_chosen(selection, profile, thread));
        VECTOR_PUSH(&side->threads, (ThreadChoice){admitted, is_of_kind, NO_ID, NO_ID});
    }
}

static Tally *path_tally(Query *query, Shape *shape)
{
    if (shape->path == NO_ID) {
        uint32_t roots = shape->group == NO_ID ? 0 : query->cache->facts.items[shape->group].root_count;
        shape->path = (uint32_t)query->paths.count;
        VECTOR_PUSH(&query->paths, (Path){.depth = shape->depth,
                                          .own_depth = shape->depth - roots,
                                          .group = shape->group,
                                          .label_key = shape->label_key});
    }
    return &query->paths.items[shape->path].tally;
}

static Tally *process_tally(Query *query, Side *side, ThreadId thread, Map *places)
{
    ThreadChoice *choice = &side->threads.items[thread];
    if (choice->tally == NO_ID) {
        ItemId item = items_for_process(query, side, thread);
        uint64_t *place = map_insert(places, item);
        if (!*place) {
            VECTOR_PUSH(&query->cache->processes, (ProcessTally){.item = item});
            *place = query->cache->processes.count;
        }
        choice->tally = (uint32_t)*place - 1;
    }
    return &query->cache->processes.items[choice->tally].tally;
}

static void count_in(Tally *tally, const SampleKey *key, uint64_t count, bool is_baseline)
{
    if (is_baseline)
        tally->baseline += count;
    else
        tally_count(tally, key, count);
}

bool query_has_range(const Query *query)
{
    return range_is_set(query->cache->selection.range) && timeline_exists(&query->profile->timeline);
}

static const uint64_t *count_range(Query *query)
{
    const Profile *profile = query->profile;
    QueryCache *cache = query->cache;
    uint64_t state[] = {profile_numbering(profile), profile_sample_count(profile),
                        profile->timeline.run_count, profile->timeline.changes};
    Key key = key_extend(hash_bytes(state, sizeof state),
                         hash_bytes(query->window.ticks.items, query->window.ticks.count * sizeof(TickSpan)));
    if (key != cache->range_key) {
        free(cache->range_counts);
        cache->range_counts =
            timeline_counts(&profile->timeline, &query->window, profile_sample_count(profile));
        cache->range_key = key;
    }
    return cache->range_counts;
}

/* Sets the count of each sample that passes the tests of state, GIL and thread, and shapes those that need
 * it. */
static void admit_samples(Query *query, Side *side, bool is_baseline)
{
    const ProfileTables *tables = side->profile->tables;
    const uint64_t *ranged = is_baseline || !query_has_range(query) ? NULL : count_range(query);
    SampleId batch[SHAPE_BATCH];
    size_t waiting = 0;
    for (SampleId id = 0; id < side->samples.count; id++) {
        SampleState *sample = &side->samples.items[id];
        const SampleKey *key = interner_bytes(&tables->sample_keys, id);
        uint64_t count = !side->threads.items[key->thread].is_of_kind ? 0
                         : ranged                                     ? ranged[id]
                                                                      : tables->counts.items[id];
        bool is_admitted = count && shape_admits(query, side, key),
             is_idle = is_admitted && shape_hides_idle(query, side, id);
        sample->offered = count;
        sample->count = is_admitted && !is_idle ? count : 0;
        if (!is_baseline) {
            query->idle += is_idle ? count : 0;
            query->offered += count;
            query->cache->admitted += sample->count;
        }
        if (!sample->count)
            continue;
        ItemId group = items_for_group(query, side, key);
        if (sample->shape == NO_ID || sample->group != group)
            batch[waiting++] = id;
        sample->group = group;
        if (waiting == SHAPE_BATCH) {
            shape_samples(query, side, batch, waiting);
            waiting = 0;
        }
    }
    if (waiting)
        shape_samples(query, side, batch, waiting);
}

static void count_samples(Query *query, Side *side, bool is_baseline, Map *process_places)
{
    shape_prepare(side);
    choose_threads(query, side, is_baseline);
    admit_samples(query, side, is_baseline);
    VECTOR_RESERVE(&query->paths, query->cache->shapes.count);
    for (SampleId id = 0; id < side->samples.count; id++) {
        SampleState *sample = &side->samples.items[id];
        if (sample->shape == SHAPE_REJECTED)
            sample->count = 0;
        if (!sample->count)
            continue;
        const SampleKey *key = interner_bytes(&side->profile->tables->sample_keys, id);
        count_in(path_tally(query, &query->cache->shapes.items[sample->shape]), key, sample->count,
                 is_baseline);
        count_in(process_tally(query, side, key->thread, process_places), key, sample->count, is_baseline);
    }
}

void query_update(Query *query, const Selection *selection)
{
    QueryCache *cache = query->cache;
    forget(query, adopt_selection(query, selection));
    VECTOR_FOR_EACH (shape, &cache->shapes)
        shape->path = NO_ID;
    query->paths.count = cache->processes.count = 0;
    query->offered = query->idle = cache->admitted = 0;
    window_deinit(&query->window);
    query->window = timeline_window(&query->profile->timeline, selection->range);
    query->ticks = query_has_range(query) ? query->window.tick_count : (double)query->profile->run.ticks;
    query->total = (Tally){0};

    Map process_places = {0};
    count_samples(query, &cache->sides[PROFILE_SIDE], false, &process_places);
    if (query->baseline)
        count_samples(query, &cache->sides[BASELINE_SIDE], true, &process_places);
    map_deinit(&process_places);

    VECTOR_FOR_EACH (process, &cache->processes)
        tally_add(&query->total, &process->tally);
    VECTOR_FOR_EACH (shape, &cache->shapes) /* the pool has stopped moving */
        if (shape->path != NO_ID)
            query->paths.items[shape->path].items = cache->pool.items + shape->offset;
}

const Path *query_path_of(const Query *query, SampleId id)
{
    return shape_path_of(query, &query->cache->sides[PROFILE_SIDE], id);
}

bool query_item_is_focused(const Query *query, ItemId id)
{
    return shape_verdict(query, id) & VERDICT_FOCUSED;
}

static bool admits_any_thread(const Side *side)
{
    VECTOR_FOR_EACH (choice, &side->threads)
        if (choice->admitted)
            return true;
    return false;
}

static bool knows_states(const Profile *profile)
{
    for (SampleId id = 0; id < profile_sample_count(profile); id++)
        if (profile_sample(profile, id, NULL)->state != STATE_UNKNOWN)
            return true;
    return false;
}

static bool knows_queueing(const Profile *profile)
{
    for (SampleId id = 0; id < profile_sample_count(profile); id++)
        if (profile_sample(profile, id, NULL)->state == STATE_RUNNING &&
            !profile_sample(profile, id, NULL)->cpu)
            return false;
    return true;
}

static const char *why_none_admitted(const Query *query)
{
    const Selection *selection = &query->cache->selection;
    if (!admits_any_thread(&query->cache->sides[PROFILE_SIDE]))
        return "No thread has the selected name or id";
    if (!knows_states(query->profile))
        return "This profile does not say which threads ran, waited or held the GIL";
    if (query->idle)
        return "Every selected thread was idle, waiting for work";
    if (selection->cpu && !knows_queueing(query->profile))
        return "This profile does not tell threads on a CPU from those that queue for one";
    if (selection->cpu)
        return selection->cpu == CPU_HAD ? "No selected thread was seen on a CPU"
                                         : "No selected thread was seen queueing for a CPU";
    if (selection->gil != GIL_UNRELATED)
        return selection->gil == GIL_HELD ? "No selected thread was seen holding the GIL"
                                          : "No selected thread was seen waiting for the GIL";
    if (selection->states == 1U << STATE_RUNNING)
        return "No selected thread was seen running: they were all waiting";
    if (selection->states == 1U << STATE_DISK)
        return "No selected thread was seen waiting for the disk";
    return selection->states ? "No selected thread was seen waiting" : "The selected threads have no samples";
}

static const char *why_empty(const Query *query)
{
    const Filter *filter = &query->cache->filter;
    if (!query->offered) {
        if (!query->profile->run.ticks)
            return "No samples were taken";
        if (query_is_of_tasks(query) && !profile_has_tasks(query->profile))
            return "This profile has no asyncio task, greenlet or goroutine: none was found, or --tasks was "
                   "not given as it was recorded";
        return query_has_range(query) ? "No thread was sampled in that time"
                                      : "No thread was sampled on any tick";
    }
    if (!query->cache->admitted)
        return why_none_admitted(query);
    if (!!filter->module + !!filter->focus.text + !!filter->ignore.text > 1)
        return "No stack passes all of the module, focus and ignore patterns";
    if (filter->module)
        return "No stack has a frame in a module of that name";
    return filter->focus.text ? "No stack has a frame that matches the focus pattern"
                              : "Every stack has a frame that matches the ignore pattern";
}

const char *query_why_empty(const Query *query)
{
    return query_words(query, why_empty(query));
}
