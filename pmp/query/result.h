/* What a query yields: items, the paths made of them, and tallies of samples. query.h computes it. */
#pragma once

#include "query/selection.h"

typedef uint32_t ItemId;
typedef VECTOR(ItemId) ItemIds;
typedef uint64_t Key; /* never 0 */

/* What a frame is shown as: a function, or with `lines` a line of one. Markers such as "[truncated]", the
 * roots that splits add, and the rows of a table of modules are items too. No string is NULL. */
typedef struct {
    const char *label;          /* "spin (work.py)"; with `lines`, "spin (work.py:18)" */
    const char *function_label; /* the label without the line */
    const char *name;           /* "spin" */
    const char *module;         /* a path; empty for Python code and markers */
    const char *module_label;   /* the base name of the module, or of a Python file; or empty */
    const char *function_file;
    const char *short_file; /* the end of that which labels show */
    const char *file;       /* of `line` */
    uint32_t first_line;
    uint32_t line; /* 0 without `lines` */
    Language language;
    Key key;          /* two functions of one name in different modules or files differ in it */
    Key function_key; /* equal for all lines of a function; `key` itself without `lines` */
    Key module_key;
    Key label_key;
} Item;

typedef struct {
    uint64_t count;
    uint64_t states[STATE_COUNT];
    uint64_t gil[GIL_ROLE_COUNT];
    uint64_t on_cpu, queued; /* of those that are running, where that is known */
    uint64_t baseline;       /* the count in the baseline, which is in none of the above */
} Tally;

/* A sample that has no frame in the chosen reading gets a marker, so `depth` is never 0. */
typedef struct {
    const ItemId *items; /* leaf first */
    uint32_t depth;
    uint32_t own_depth; /* without the roots that splits add */
    ItemId group;       /* those roots as one item, or NO_ID */
    Key label_key;      /* equal for paths that read the same */
    Tally tally;        /* `count` is 0 for one that only the baseline has */
} Path;

/* A loop that visits large tables out of order asks for its rows this many turns ahead. */
enum { PREFETCH_DISTANCE = 16 };

typedef struct QueryCache QueryCache;

typedef struct {
    const Profile *profile, *baseline;
    VECTOR(Item) items; /* by id; some may be on no path */
    VECTOR(Path) paths; /* distinct, in no particular order */
    Tally total;        /* of the paths: what shares are shares of */
    uint64_t offered;   /* samples in the window, selected or not */
    uint64_t idle;      /* of those, the ones that only `no_idle` leaves out */
    double ticks;       /* in the window; 0 if unknown */
    Window window;      /* what the range comes to; all zeros without a timeline */
    bool hurried;       /* set by the live view, where a key press waits: see order_by_heat */
    QueryCache *cache;
} Query;

/* The item of a function, line, module or process; NO_ID if the query has not met it. */
ItemId query_find_item(const Query *query, Key key);

/* How many threads that many samples stand for, on average; 0 if unknown. */
static inline double query_threads(const Query *query, uint64_t samples)
{
    return query->ticks > 0 ? (double)samples / query->ticks : 0;
}

/* Whether the item is the function, line or module that `key` names, or lies inside it. */
static inline bool item_is_in(const Item *item, Key key)
{
    return item->key == key || item->function_key == key || item->module_key == key;
}

static inline void tally_count(Tally *tally, const SampleKey *key, uint64_t count)
{
    tally->count += count;
    tally->states[key->state] += count;
    tally->gil[key->gil] += count;
    tally->on_cpu += key->cpu == CPU_HAD ? count : 0;
    tally->queued += key->cpu == CPU_QUEUED ? count : 0;
}

static inline bool tally_knows_states(const Tally *tally)
{
    return tally->states[STATE_UNKNOWN] < tally->count;
}

static inline uint64_t tally_asleep(const Tally *tally)
{
    return tally->states[STATE_WAITING] + tally->states[STATE_DISK];
}

static inline void tally_add(Tally *sum, const Tally *more)
{
    sum->count += more->count;
    for (int state = 0; state < STATE_COUNT; state++)
        sum->states[state] += more->states[state];
    for (int role = 0; role < GIL_ROLE_COUNT; role++)
        sum->gil[role] += more->gil[role];
    sum->on_cpu += more->on_cpu;
    sum->queued += more->queued;
    sum->baseline += more->baseline;
}
