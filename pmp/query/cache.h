/* A query's caches, for this folder only. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/interner.h"
#include "profile/namesakes.h"
#include "query/filter.h"
#include "query/idle.h"

/* A frame's code caches what the selection makes of it, in one word: 0 until worked out, then the item's id
 * above CODE_BITS of Verdict and these flags. */
enum { CODE_HIDDEN = 8, CODE_KNOWN = 16, CODE_BITS = 5 };

enum { MOST_ROOTS = 4, SHAPE_BATCH = 16 };

typedef struct {
    ItemId library;  /* the item of its module */
    uint8_t verdict; /* with CODE_KNOWN once judged */
    uint8_t root_count;
    ItemId roots[MOST_ROOTS]; /* of a group, leaf first */
} ItemFacts;

/* A stack that was shaped, whether or not it has samples now. */
typedef struct {
    size_t offset; /* in the pool */
    uint32_t depth;
    ItemId group;
    uint32_t path; /* its index in `query->paths`, or NO_ID */
    Key label_key;
} Shape;

typedef struct {
    uint32_t shape; /* index + 1, or 0 when free */
    uint32_t hash;
} ShapeSlot;

#define SHAPE_REJECTED (NO_ID - 1)

typedef struct {
    uint32_t shape; /* NO_ID until shaped; SHAPE_REJECTED if the patterns leave it out */
    ItemId group;
    uint64_t count;   /* selected in this update */
    uint64_t offered; /* in the window, selected or not */
} SampleState;

typedef struct {
    bool admitted;
    bool is_of_kind; /* a task, if tasks are selected; else a thread */
    ItemId process;  /* NO_ID until asked for */
    uint32_t tally;  /* its process's index in `processes`, or NO_ID */
} ThreadChoice;

/* The profile, or the baseline. */
typedef struct {
    const Profile *profile;
    uint64_t numbering;
    VECTOR(ItemId) function_items;
    VECTOR(uint32_t) frame_codes; /* by FrameId */
    TraitCache traits;
    Namesakes namesakes;
    VECTOR(uint8_t) wait_classes; /* by SampleId: 1 + a WaitClass; 0 until worked out */
    VECTOR(FrameId) blamed;       /* see shape_frames */
    VECTOR(SampleState) samples;
    VECTOR(ThreadChoice) threads; /* these two last for one update, since names change */
    Map groups;
} Side;

typedef struct {
    ItemId item;
    Tally tally;
} ProcessTally;

enum { PROFILE_SIDE, BASELINE_SIDE };

struct QueryCache {
    Selection selection; /* without its strings, which the filter has */
    Filter filter;
    Side sides[2];

    Arena texts;
    Interner wordings; /* see query_words */
    Interner files;    /* of the rows of lines.h */
    Map items_by_key;
    VECTOR(Key) label_keys;  /* by ItemId; apart from the items, so that shaping stays in the CPU's cache */
    VECTOR(ItemFacts) facts; /* by ItemId */

    ItemIds pool;   /* the items of all shapes */
    ItemIds drafts; /* and of the batch being shaped */
    VECTOR(Shape) shapes;
    ShapeSlot *shape_slots; /* a hash table by label_key, compact for the same reason */
    size_t shape_slot_count;
    bool shapes_read_alike; /* two have one label_key, as same-named functions of two modules can make them */

    /* By SampleId. A long range is slow to count, so this is kept until it or the profile changes. */
    uint64_t *range_counts;
    Key range_key;

    VECTOR(ProcessTally) processes;
    uint64_t admitted; /* samples that passed the tests of state, GIL and thread */
};

static inline Key key_extend(Key key, Key more)
{
    return hash_number(key * 31 + more) | 1;
}
