#include "query/causes.h"

#include "base/alloc.h"
#include "query/order.h"
#include "query/shape.h"

/* An object with less of its kind's samples is grouped by where it is waited on, as one of many alike. */
enum { OWN_ROW_ONE_IN = 20 };

typedef struct {
    Query *query;
    Side *side;
    const Profile *profile;
    Causes causes;
    Map cause_places, object_samples, members, places;
    uint64_t kind_samples[CAUSE_KIND_COUNT];
} Grouping;

uint64_t causes_sample_count(const Query *query, SampleId id)
{
    const Side *side = &query->cache->sides[PROFILE_SIDE];
    return side->threads.items[profile_sample(side->profile, id, NULL)->thread].admitted
               ? side->samples.items[id].offered
               : 0;
}

static CauseKind kind_of(Side *side, SampleId id, const SampleKey *key)
{
    if (key->object_kind == OBJECT_CONTINUE)
        return CAUSE_STOPPED;
    if (key->deadlock == DEADLOCK_MEMBER || key->deadlock == DEADLOCK_VICTIM)
        return CAUSE_DEADLOCK;
    if (key->gil == GIL_WAITING)
        return CAUSE_GIL;
    if (key->state == STATE_RUNNING)
        return key->cpu == CPU_QUEUED ? CAUSE_QUEUED : CAUSE_CPU;
    WaitClass class = shape_wait_class(side, id);
    if (class != WAIT_OTHER)
        return class == WAIT_LOCK ? CAUSE_LOCK : class == WAIT_IDLE ? CAUSE_IDLE : CAUSE_KIND_COUNT;
    if (key->state == STATE_DISK)
        return CAUSE_DISK;
    if (key->object_kind == OBJECT_PEER || key->object_kind == OBJECT_PIPE ||
        key->object_kind == OBJECT_SOCKET)
        return CAUSE_PEER;
    return key->object_kind == OBJECT_CHILD ? CAUSE_CHILD : CAUSE_WAIT;
}

static Place place_at(Grouping *grouping, const FrameId *frames, size_t depth, size_t own)
{
    if (own == depth)
        return (Place){.item = NO_ID, .label = ""};
    ItemId item = items_for_function(grouping->query, grouping->side,
                                     profile_frame(grouping->profile, frames[own])->function);
    return (Place){.item = item, .label = grouping->query->items.items[item].label};
}

static Place place_of(Grouping *grouping, const FrameId *frames, size_t depth, bool waits)
{
    return place_at(grouping, frames, depth,
                    origin_find_own(&grouping->side->traits, grouping->profile, frames, depth, waits));
}

/* The index of the callee that is the program's or a library's; SIZE_MAX if there is none. */
static size_t next_callee(Grouping *grouping, const FrameId *frames, size_t index)
{
    while (index-- > 0) {
        unsigned traits = origin_traits(&grouping->side->traits, grouping->profile, frames[index]);
        if (traits & (TRAIT_OF_PROGRAM | TRAIT_OF_LIBRARY) && !(traits & TRAIT_NO_SYMBOL))
            break;
    }
    return index;
}

/* Where a library takes the lock, the holder and its waiter have the same own function. The holder is then in
 * the first function that the waiter is not. */
static Place place_of_holder(Grouping *grouping, const FrameId *frames, size_t depth, bool waits,
                             StackId waiter)
{
    const Profile *profile = grouping->profile;
    size_t waiters_depth = 0;
    const FrameId *waiters = profile_stack(profile, waiter, &waiters_depth);
    size_t own = origin_find_own(&grouping->side->traits, profile, frames, depth, waits), index = own;
    size_t other = origin_find_own(&grouping->side->traits, profile, waiters, waiters_depth, true);
    while (index < depth && other < waiters_depth &&
           profile_frame(profile, frames[index])->function ==
               profile_frame(profile, waiters[other])->function) {
        index = next_callee(grouping, frames, index);
        other = next_callee(grouping, waiters, other);
    }
    return place_at(grouping, frames, depth,
                    index < depth && !profile_frame(profile, frames[index])->inlined ? index : own);
}

static Key label_key_of(const Grouping *grouping, Place place)
{
    return place.item == NO_ID ? 1 : grouping->query->items.items[place.item].label_key;
}

static void add_place(Grouping *grouping, Places *places, Key key, Place place, uint64_t count)
{
    uint64_t *index = map_insert(&grouping->places, key_extend(key, label_key_of(grouping, place)));
    if (!*index || *index > places->count) {
        VECTOR_PUSH(places, place);
        *index = places->count;
    }
    places->items[*index - 1].samples += count;
}

typedef struct {
    Place place;
    Key chain; /* tells apart the ends of chains through one holder */
    bool is_inferred;
} Holder;

/* From its leaf, a blame has the end of the chain first and the thread's own holder last. */
static Holder holder_of(Grouping *grouping, const SampleKey *sample)
{
    size_t depth = 0, first_link = 0, start = 0;
    const FrameId *frames =
        sample->blame ? profile_stack(grouping->profile, sample->blame - 1, &depth) : NULL;
    if (!depth)
        return (Holder){.place = {.item = NO_ID, .label = ""}};
    while (first_link < depth - 1 && !profile_link_of(grouping->profile, frames[first_link]))
        first_link++;
    for (size_t i = first_link; i < depth - 1; i++)
        start = profile_link_of(grouping->profile, frames[i]) ? i + 1 : start;
    Holder holder = {place_of_holder(grouping, frames + start, depth - 1 - start, start, sample->stack), 2,
                     profile_link_of(grouping->profile, frames[depth - 1]) == LINK_WOKEN_BY};
    if (start) {
        Place end = place_of(grouping, frames, first_link, false);
        holder.place.through = end.item != NO_ID ? end.label : NULL;
        holder.chain = label_key_of(grouping, end);
    }
    return holder;
}

Place causes_holder_of(Query *query, const SampleKey *sample, bool *is_inferred)
{
    Grouping grouping = {
        .query = query, .side = &query->cache->sides[PROFILE_SIDE], .profile = query->profile};
    Holder holder = holder_of(&grouping, sample);
    *is_inferred = holder.is_inferred;
    return holder.place;
}

static void add_holder(Grouping *grouping, Cause *cause, const SampleKey *sample, uint64_t count)
{
    Holder holder = holder_of(grouping, sample);
    if (holder.place.item == NO_ID)
        return;
    add_place(grouping, &cause->holders, key_extend(cause->key, holder.chain), holder.place, count);
    cause->blamed += count;
    cause->inferred += holder.is_inferred ? count : 0;
}

static ProcessId process_of(const Profile *profile, const SampleKey *key)
{
    return profile->threads.items[key->thread].process;
}

/* Each process has its own GIL, and its own variables. A file or a peer is the same for all. */
static Key object_key(const Profile *profile, CauseKind kind, const SampleKey *key)
{
    const Process *process = &profile->processes.items[process_of(profile, key)];
    if (kind == CAUSE_CPU || kind == CAUSE_QUEUED)
        return key_extend(kind, hash_text(profile_string(profile, process->name)));
    if (kind == CAUSE_DEADLOCK || kind == CAUSE_STOPPED)
        return key_extend(kind, 0);
    Key own = key_extend(kind, kind == CAUSE_GIL || key->object_kind == OBJECT_LOCK ? process->serial : 0);
    return kind == CAUSE_GIL ? own : key_extend(own, hash_text(profile_string(profile, key->object)));
}

static bool goes_by_place(const Grouping *grouping, CauseKind kind, const SampleKey *key, Key object)
{
    if (kind == CAUSE_IDLE || kind == CAUSE_WAIT ||
        (kind == CAUSE_LOCK && key->object_kind != OBJECT_LOCK && key->object_kind != OBJECT_FILE_LOCK))
        return true;
    return (kind == CAUSE_LOCK || kind == CAUSE_DISK || kind == CAUSE_PEER || kind == CAUSE_CHILD) &&
           (!key->object ||
            *map_find(&grouping->object_samples, object) * OWN_ROW_ONE_IN < grouping->kind_samples[kind]);
}

static Cause *cause_for(Grouping *grouping, CauseKind kind, Key key, const SampleKey *sample)
{
    const char *object = profile_string(grouping->profile, sample->object);
    ProcessId process = process_of(grouping->profile, sample);
    uint64_t *index = map_insert(&grouping->cause_places, key);
    if (!*index) {
        VECTOR_PUSH(&grouping->causes, (Cause){.kind = kind,
                                               .key = key,
                                               .object = object,
                                               .object_kind = sample->object_kind,
                                               .process = process});
        *index = grouping->causes.count;
    }
    Cause *cause = &grouping->causes.items[*index - 1];
    if (cause->object != object)
        cause->object = "";
    if (cause->object_kind != sample->object_kind)
        cause->object_kind = OBJECT_NONE;
    if (cause->process != process)
        cause->process = NO_ID;
    return cause;
}

static void add_sample(Grouping *grouping, SampleId id, CauseKind kind, uint64_t count)
{
    const SampleKey *sample = profile_sample(grouping->profile, id, NULL);
    size_t depth = 0;
    const FrameId *frames = profile_stack(grouping->profile, sample->stack, &depth);
    Place place = place_of(grouping, frames, depth, sample->state != STATE_RUNNING && kind != CAUSE_GIL);
    Key key = object_key(grouping->profile, kind, sample);
    if (goes_by_place(grouping, kind, sample, key))
        key = key_extend(key_extend(kind, sample->holds_up), label_key_of(grouping, place));
    if (query_is_of_tasks(grouping->query) && kind != CAUSE_IDLE) /* which tells what it waits for */
        key = key_extend(key, hash_text(profile_string(grouping->profile, sample->wait)));
    Cause *cause = cause_for(grouping, kind, key, sample);
    cause->samples += count;
    cause->abandoned += sample->deadlock == DEADLOCK_ABANDONED ? count : 0;
    VECTOR_PUSH(&cause->sample_ids, id);
    if (!(*map_insert(&grouping->members, key_extend(key, sample->thread)))++)
        VECTOR_PUSH(&cause->thread_ids, sample->thread);
    add_place(grouping, &cause->places, key, place, count);
    if (sample->blame)
        add_holder(grouping, cause, sample, count);
}

static int compare_places(const void *left_place, const void *right_place)
{
    const Place *left = left_place, *right = right_place;
    int order = left->samples != right->samples ? ORDER_OF(right->samples, left->samples)
                                                : strcmp(left->label, right->label);
    return order ? order : strcmp(left->through ? left->through : "", right->through ? right->through : "");
}

static void sort_places(Places *places)
{
    if (places->count)
        qsort(places->items, places->count, sizeof *places->items, compare_places);
}

static int compare_threads(const void *left, const void *right, void *profile)
{
    const Thread *threads = ((const Profile *)profile)->threads.items;
    return ORDER_OF(threads[*(const ThreadId *)left].tid, threads[*(const ThreadId *)right].tid);
}

static int compare_causes(const void *left_cause, const void *right_cause, void *profile)
{
    const Cause *left = left_cause, *right = right_cause;
    int order = left->samples != right->samples ? ORDER_OF(right->samples, left->samples)
                                                : ORDER_OF(left->kind, right->kind);
    order = order ? order : strcmp(left->object, right->object);
    order = order ? order : compare_places(left->places.items, right->places.items);
    return order ? order : compare_threads(left->thread_ids.items, right->thread_ids.items, profile);
}

Causes causes_list(Query *query)
{
    Grouping grouping = {
        .query = query, .side = &query->cache->sides[PROFILE_SIDE], .profile = query->profile};
    size_t sample_count = grouping.side->samples.count;
    uint8_t *kinds = xcalloc(sample_count, sizeof *kinds);
    for (SampleId id = 0; id < sample_count; id++) {
        const SampleKey *key = profile_sample(query->profile, id, NULL);
        uint64_t count = causes_sample_count(query, id);
        CauseKind kind = kinds[id] =
            (uint8_t)(count && key->state != STATE_UNKNOWN ? kind_of(grouping.side, id, key)
                                                           : CAUSE_KIND_COUNT);
        if (kind != CAUSE_KIND_COUNT && key->object) {
            grouping.kind_samples[kind] += count;
            *map_insert(&grouping.object_samples, object_key(query->profile, kind, key)) += count;
        }
    }
    for (SampleId id = 0; id < sample_count; id++)
        if (kinds[id] != CAUSE_KIND_COUNT)
            add_sample(&grouping, id, kinds[id], causes_sample_count(query, id));
    VECTOR_FOR_EACH (cause, &grouping.causes) {
        cause->threads = query_threads(query, cause->samples);
        sort_places(&cause->places);
        sort_places(&cause->holders);
        qsort_r(cause->thread_ids.items, cause->thread_ids.count, sizeof(ThreadId), compare_threads,
                (void *)query->profile);
    }
    if (grouping.causes.count)
        qsort_r(grouping.causes.items, grouping.causes.count, sizeof(Cause), compare_causes,
                (void *)query->profile);
    free(kinds);
    map_deinit(&grouping.cause_places);
    map_deinit(&grouping.object_samples);
    map_deinit(&grouping.members);
    map_deinit(&grouping.places);
    return grouping.causes;
}

void causes_deinit(Causes *causes)
{
    VECTOR_FOR_EACH (cause, causes) {
        VECTOR_FREE(&cause->thread_ids);
        VECTOR_FREE(&cause->sample_ids);
        VECTOR_FREE(&cause->places);
        VECTOR_FREE(&cause->holders);
    }
    VECTOR_FREE(causes);
}

Place causes_place_of(Query *query, const SampleKey *sample)
{
    Grouping grouping = {
        .query = query, .side = &query->cache->sides[PROFILE_SIDE], .profile = query->profile};
    size_t depth = 0;
    const FrameId *frames = profile_stack(query->profile, sample->stack, &depth);
    return place_of(&grouping, frames, depth, false);
}

Places causes_rest_of_time(Query *query, const Causes *causes, const Cause *cause, uint64_t *samples)
{
    Grouping grouping = {
        .query = query, .side = &query->cache->sides[PROFILE_SIDE], .profile = query->profile};
    Places places = {0};
    *samples = 0;
    VECTOR_FOR_EACH (thread, &cause->thread_ids)
        map_insert(&grouping.members, *thread);
    VECTOR_FOR_EACH (other, causes) {
        if (other == cause || (other->kind == CAUSE_LOCK && cause->kind == CAUSE_LOCK))
            continue;
        VECTOR_FOR_EACH (id, &other->sample_ids) {
            const SampleKey *key = profile_sample(query->profile, *id, NULL);
            if (!map_find(&grouping.members, key->thread))
                continue;
            size_t depth = 0;
            const FrameId *frames = profile_stack(query->profile, key->stack, &depth);
            add_place(&grouping, &places, 0, place_of(&grouping, frames, depth, key->state != STATE_RUNNING),
                      causes_sample_count(query, *id));
            *samples += causes_sample_count(query, *id);
        }
    }
    map_deinit(&grouping.members);
    map_deinit(&grouping.places);
    sort_places(&places);
    return places;
}

Place causes_common_caller(Query *query, const Cause *cause)
{
    typedef struct {
        uint64_t samples, levels;
        SampleId seen_in; /* + 1, so that recursion counts once */
    } Total;
    Side *side = &query->cache->sides[PROFILE_SIDE];
    const Profile *profile = query->profile;
    VECTOR(Total) totals = {0}; /* by ItemId */
    VECTOR_FOR_EACH (id, &cause->sample_ids) {
        size_t depth = 0;
        const FrameId *frames = profile_stack(profile, profile_sample(profile, *id, NULL)->stack, &depth);
        uint64_t count = causes_sample_count(query, *id);
        for (size_t level = 1; level <= depth; level++) {
            FrameId frame = frames[depth - level];
            unsigned traits = origin_traits(&side->traits, profile, frame);
            if (!(traits & (TRAIT_OF_PROGRAM | TRAIT_OF_LIBRARY)) || traits & TRAIT_NO_SYMBOL)
                continue;
            ItemId item = items_for_function(query, side, profile_frame(profile, frame)->function);
            while (totals.count <= item)
                VECTOR_PUSH(&totals, (Total){0});
            Total *total = &totals.items[item];
            if (total->seen_in != *id + 1)
                *total = (Total){total->samples + count, total->levels + level * count, *id + 1};
        }
    }
    Place best = {.item = NO_ID, .label = ""};
    double deepest = 0;
    for (ItemId item = 0; item < totals.count; item++) {
        const Total *total = &totals.items[item];
        double level =
            2 * total->samples > cause->samples ? (double)total->levels / (double)total->samples : 0;
        const char *label = query->items.items[item].label;
        if (level > deepest || (level > 0 && level == deepest && strcmp(label, best.label) < 0)) {
            deepest = level;
            best = (Place){.item = item, .label = label, .samples = total->samples};
        }
    }
    VECTOR_FREE(&totals);
    return best;
}
