#include "formats/export/export_common.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/census.h"
#include "query/order.h"

Query *export_query(const Report *report, bool with_lines)
{
    Selection selection = report->selection;
    selection.lines |= with_lines;
    Query *query = query_create(report->profile, NULL);
    query_update(query, &selection);
    return query;
}

int export_compare_items(const Item *left, const Item *right)
{
    int order = strcmp(left->label, right->label);
    return order ? order : order_compare_items(left, right);
}

static int compare_by_name(const void *left_entry, const void *right_entry, void *context)
{
    const Path *left = *(const Path *const *)left_entry, *right = *(const Path *const *)right_entry;
    const Item *items = ((const Query *)context)->items.items;
    for (uint32_t level = 1; level <= left->depth && level <= right->depth; level++) {
        ItemId mine = left->items[left->depth - level], theirs = right->items[right->depth - level];
        if (mine != theirs)
            return export_compare_items(&items[mine], &items[theirs]);
    }
    return ORDER_OF(left->depth, right->depth);
}

static int compare_by_count(const void *left_entry, const void *right_entry, void *context)
{
    uint64_t left = (*(const Path *const *)left_entry)->tally.count;
    uint64_t right = (*(const Path *const *)right_entry)->tally.count;
    return left == right ? compare_by_name(left_entry, right_entry, context) : left > right ? -1 : 1;
}

static PathList sort_paths(const Query *query, int (*compare)(const void *, const void *, void *))
{
    PathList paths = {0};
    VECTOR_FOR_EACH (path, &query->paths)
        VECTOR_PUSH(&paths, path);
    if (paths.count)
        qsort_r((void *)paths.items, paths.count, sizeof(const Path *), compare, (void *)query);
    return paths;
}

PathList export_paths_by_name(const Query *query)
{
    return sort_paths(query, compare_by_name);
}

PathList export_paths_by_count(const Query *query)
{
    return sort_paths(query, compare_by_count);
}

static int compare_ids(const void *left, const void *right, void *context)
{
    const Item *items = context;
    return export_compare_items(&items[*(const ItemId *)left], &items[*(const ItemId *)right]);
}

ItemList export_items(const Query *query)
{
    ItemList list = {.positions = xcalloc(query->items.count, sizeof *list.positions)};
    VECTOR_FOR_EACH (path, &query->paths)
        for (uint32_t i = 0; i < path->depth; i++)
            list.positions[path->items[i]] = 1;
    for (ItemId id = 0; id < query->items.count; id++)
        if (list.positions[id])
            VECTOR_PUSH(&list.ids, id);
    if (list.ids.count)
        qsort_r(list.ids.items, list.ids.count, sizeof(ItemId), compare_ids, query->items.items);
    for (uint32_t position = 0; position < list.ids.count; position++)
        list.positions[list.ids.items[position]] = position;
    return list;
}

void item_list_deinit(ItemList *list)
{
    VECTOR_FREE(&list->ids);
    free(list->positions);
}

ItemCount *export_item_counts(const Query *query)
{
    ItemCount *counts = xcalloc(query->items.count, sizeof *counts);
    VECTOR_FOR_EACH (path, &query->paths) {
        counts[path->items[0]].self += path->tally.count;
        for (uint32_t i = 0; i < path->depth; i++)
            count_once(&counts[path->items[i]].total, path);
    }
    return counts;
}

char *export_title(const Profile *profile)
{
    Census census = census_take(profile, false);
    if (!census.first)
        return xstrdup("profile");
    if (census.processes == 1)
        return census.first->pid ? xasprintf("%s (%" PRId32 ")", census.name, census.first->pid)
                                 : xstrdup(census.name);
    const char *doubt = census.maybe_more ? "at least " : "";
    return census.one_name && census.first->name
               ? xasprintf("%s (%s%zu processes)", census.name, doubt, census.processes)
               : xasprintf("%s%zu processes", doubt, census.processes);
}

char *export_summary(const Query *query)
{
    const RunFacts *run = &query->profile->run;
    char offered[32] = "", rate[32] = "", duration[48] = "", missed[48] = "";
    if (query->offered != query->total.count)
        snprintf(offered, sizeof offered, " of %" PRIu64, query->offered);
    if (run->frequency > 0)
        snprintf(rate, sizeof rate, " at %g Hz", run->frequency);
    if (run->duration > 0)
        snprintf(duration, sizeof duration, " in %.2f seconds", (double)run->duration / SECOND);
    if (run->missed_ticks)
        snprintf(missed, sizeof missed, ", %" PRIu64 " tick%s missed", run->missed_ticks,
                 plural(run->missed_ticks));
    return xasprintf("%" PRIu64 "%s sample%s%s%s%s%s%s", query->total.count, offered, plural(query->offered),
                     rate, duration, run->host ? " on " : "", profile_string(query->profile, run->host),
                     missed);
}

const LanguageStyle *language_style(Language language)
{
    static const LanguageStyle styles[LANGUAGE_COUNT] = {
        [LANGUAGE_NATIVE] = {"C, native", 0xf59447}, [LANGUAGE_CPP] = {"C++", 0xf2c73d},
        [LANGUAGE_RUST] = {"Rust", 0xcf9468},        [LANGUAGE_GO] = {"Go", 0x4fd0d6},
        [LANGUAGE_FORTRAN] = {"Fortran", 0xb993e8},  [LANGUAGE_CYTHON] = {"Cython", 0x6cc98a},
        [LANGUAGE_PYTHON] = {"Python", 0x68aaf0},    [LANGUAGE_JIT] = {"JIT", 0xb5d148},
        [LANGUAGE_KERNEL] = {"kernel", 0xf07585},    [LANGUAGE_MARKER] = {"not code", 0xbcc1c8},
    };
    return &styles[language];
}

uint32_t colour_mix(uint32_t from, uint32_t to, double part)
{
    uint32_t mixed = 0;
    for (unsigned shift = 0; shift < 24; shift += 8)
        mixed |= (uint32_t)lround((from >> shift & 0xff) * (1 - part) + (to >> shift & 0xff) * part) << shift;
    return mixed;
}

size_t export_prefix_size(const char *text, size_t characters)
{
    size_t size = 0;
    for (; text[size]; size++)
        if ((text[size] & 0xc0) != 0x80 && !characters--)
            break;
    return size;
}
