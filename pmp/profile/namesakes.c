#include "profile/namesakes.h"

#include "base/text.h"

enum { LARGEST_GROUP = 4096 };

static uint64_t group_of(const Profile *profile, const Function *function)
{
    return hash_number(function->name) + hash_text(text_base_name(profile_string(profile, function->file)));
}

/* Returns whether it has namesakes among the first `known` entries. */
static bool add_function(Namesakes *namesakes, const Profile *profile, const Function *function, size_t known)
{
    uint64_t *first = map_insert(&namesakes->groups, group_of(profile, function));
    uint32_t at = (uint32_t)*first, size = 0;
    bool joins_old = false;
    for (; at && namesakes->entries.items[at - 1].file != function->file && size < LARGEST_GROUP; size++) {
        joins_old |= at <= known;
        at = namesakes->entries.items[at - 1].next;
    }
    if (at)
        return false;
    VECTOR_PUSH(&namesakes->entries, (typeof(*namesakes->entries.items)){function->file, (uint32_t)*first});
    *first = namesakes->entries.count;
    return joins_old;
}

static bool add_stack(Namesakes *namesakes, const Profile *profile, StackId stack, size_t known)
{
    size_t depth = 0;
    bool has_changed = false;
    const FrameId *frames = profile_stack(profile, stack, &depth);
    for (size_t i = 0; i < depth; i++) {
        if (namesakes->is_seen.items[frames[i]])
            continue;
        namesakes->is_seen.items[frames[i]] = true;
        const Function *function = profile_function(profile, profile_frame(profile, frames[i])->function);
        has_changed |= function->file && add_function(namesakes, profile, function, known);
    }
    return has_changed;
}

/* Only functions in samples count, as only those are saved. */
bool namesakes_update(Namesakes *namesakes, const Profile *profile)
{
    size_t known = namesakes->entries.count;
    bool has_changed = false;
    while (namesakes->is_seen.count < profile_frame_count(profile))
        VECTOR_PUSH(&namesakes->is_seen, false);
    if (namesakes->numbering != profile_numbering(profile))
        namesakes->samples_seen = namesakes->waiting.count = 0;
    namesakes->numbering = profile_numbering(profile);
    size_t waited = namesakes->waiting.count;
    namesakes->waiting.count = 0;
    for (size_t i = 0; i < waited || namesakes->samples_seen < profile_sample_count(profile); i++) {
        SampleId id = i < waited ? namesakes->waiting.items[i] : namesakes->samples_seen++;
        uint64_t count = 0;
        const SampleKey *key = profile_sample(profile, id, &count);
        if (!count) {
            VECTOR_PUSH(&namesakes->waiting, id);
            continue;
        }
        has_changed |= add_stack(namesakes, profile, key->stack, known);
        has_changed |= key->blame && add_stack(namesakes, profile, key->blame - 1, known);
    }
    return has_changed;
}

/* Where the first folder begins, counting from the end, in which `path` differs from `other`. */
static const char *distinct_end(const char *path, const char *other)
{
    const char *own = path + strlen(path), *theirs = other + strlen(other);
    while (own > path && theirs > other && own[-1] == theirs[-1]) {
        own--;
        theirs--;
    }
    /* "b/x.py" differs from "ab/x.py" as it is, but from "b/x.py" only with the folder before. */
    own -= own > path && own[-1] == '/' && theirs == other;
    while (own > path && own[-1] != '/')
        own--;
    return own;
}

const char *namesakes_short_path(const Namesakes *namesakes, const Profile *profile, const Function *function)
{
    const char *path = profile_string(profile, function->file), *end = text_base_name(path);
    const uint64_t *first = function->file ? map_find(&namesakes->groups, group_of(profile, function)) : NULL;
    for (uint32_t at = first ? (uint32_t)*first : 0; at; at = namesakes->entries.items[at - 1].next) {
        StringId other = namesakes->entries.items[at - 1].file;
        const char *needed =
            other == function->file ? end : distinct_end(path, profile_string(profile, other));
        end = needed < end ? needed : end;
    }
    return end;
}

void namesakes_deinit(Namesakes *namesakes)
{
    map_deinit(&namesakes->groups);
    VECTOR_FREE(&namesakes->entries);
    VECTOR_FREE(&namesakes->is_seen);
    VECTOR_FREE(&namesakes->waiting);
    namesakes->samples_seen = 0;
}
