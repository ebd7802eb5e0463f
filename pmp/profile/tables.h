/* The inside of a profile, for this folder only. */
#pragma once

#include "base/interner.h"
#include "profile/string_table.h"

typedef VECTOR(uint32_t) Ids;

/* Threads, or processes, that come and go. */
typedef struct {
    Ids retired; /* earliest first */
    Ids vacant;
    Map groups; /* what retired ones are merged into: from owner and name to id + 1 */
} Turnover;

/* What a profile shares with its snapshots. */
typedef struct {
    StringTable strings;
    Interner functions, frames, stacks;
    size_t users;
} Store;

struct ProfileTables {
    Store *store;
    Interner sample_keys;
    VECTOR(uint64_t) counts; /* by SampleId */
    size_t blamed;           /* keys that have a blame */
    uint64_t numbering;      /* changes when samples are renumbered */

    size_t memory_limit; /* 0 is none */
    StringId overflow_name;
    FunctionId overflow_function;
    FrameId overflow_frame;

    Map listed_notes; /* a set, by kind and text */
    size_t notes_of_kind[NOTE_KIND_COUNT];

    uint64_t last_serial;
    Turnover threads, processes;
};

Store *store_create(void);
void store_release(Store *store);

/* The id in `into` of what `id` is in `from`. */
StringId tables_copy_string(Profile *into, const Profile *from, StringId id);
FunctionId tables_copy_function(Profile *into, const Profile *from, FunctionId id);
FrameId tables_copy_frame(Profile *into, const Profile *from, FrameId id);

/* The id of a key, which starts with a count of 0 if it is new. */
SampleId tables_add_key(ProfileTables *tables, const SampleKey *key);

/* A copy of all but the samples, stalls, notes and timeline, which shares the stacks and strings. */
Profile *tables_copy_facts(const Profile *profile);

/* Adds the part of `from` that is in the window. `threads` and `samples` give the new ids, or are NULL to
 * keep them. */
void tables_copy_timeline(Timeline *into, const Timeline *from, const Window *window, const ThreadId *threads,
                          const SampleId *samples);
