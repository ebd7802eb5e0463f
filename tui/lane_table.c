#include "tui/lane_table.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "query/order.h"
#include "query/tracks.h"
#include "tui/search.h"

enum { ROOT, SMALLEST_GROUP = 4, MOST_THREADS_UNFOLDED = 12, STEM_SIZE = 256 };

typedef struct {
    LaneTable *table;
    const Profile *profile;
    Map sizes;         /* by key: the threads of each process and group */
    Map places;        /* by key: its row */
    size_t processes;  /* in the profile, whatever the search */
    uint32_t *threads; /* by ThreadId: its row, or ROOT */
} Builder;

static Key combine(Key key, uint64_t more)
{
    return hash_number(hash_number(key) + more) | 1;
}

/* It lasts through an exec, and from one merged piece to the next. */
static Key process_key(const Process *process)
{
    return process->pid && process->birth ? combine(process->birth, (uint64_t)process->pid)
                                          : combine(0, process->serial);
}

static const char *name_of(const Builder *builder, StringId name)
{
    return name ? profile_string(builder->profile, name) : "?";
}

static bool is_lone_process(const Builder *builder, const Track *track)
{
    return builder->processes > 1 && *map_find(&builder->sizes, process_key(&track->process)) == 1;
}

/* 0 for a main thread, which seldom does what the others do. */
static Key group_key(const Builder *builder, const Track *track, char stem[STEM_SIZE])
{
    bool is_lone = is_lone_process(builder, track);
    if (!is_lone && !track->thread.is_task && track->thread.tid && track->thread.tid == track->process.pid)
        return 0;
    text_without_numbers(name_of(builder, is_lone ? track->process.name : track->thread.name), stem,
                         STEM_SIZE);
    return combine(is_lone ? 0 : process_key(&track->process), hash_text(stem));
}

static uint32_t add_row(Builder *builder, uint32_t parent, LaneRow row)
{
    LaneTable *table = builder->table;
    uint64_t *place = map_insert(&builder->places, row.key);
    if (*place)
        return (uint32_t)*place;
    *place = table->rows.count;
    row.name = arena_copy_text(&table->names, row.name);
    row.parent = parent;
    row.depth = table->rows.items[parent].depth + 1;
    VECTOR_PUSH(&table->rows.items[parent].children, (uint32_t)*place);
    VECTOR_PUSH(&table->rows, row);
    return (uint32_t)*place;
}

/* Returns the row that the thread goes under. */
static uint32_t add_parents(Builder *builder, const Track *track, const char *name)
{
    const Process *process = &track->process;
    bool is_lone = is_lone_process(builder, track);
    uint32_t parent = ROOT;
    if (builder->processes > 1 && !is_lone)
        parent = add_row(builder, ROOT,
                         (LaneRow){LANE_PROCESS, process_key(process), name_of(builder, process->name),
                                   process->pid, .is_process = true, .serial = process->serial});
    char stem[STEM_SIZE];
    Key group = group_key(builder, track, stem);
    const uint64_t *size = group ? map_find(&builder->sizes, group) : NULL;
    if (!size || *size < SMALLEST_GROUP)
        return parent;
    parent = add_row(builder, parent, (LaneRow){LANE_GROUP, group, name, .is_process = is_lone});
    LaneRow *row = &builder->table->rows.items[parent];
    if (strcmp(row->name, name) != 0 && strcmp(row->name, stem) != 0)
        row->name = arena_copy_text(&builder->table->names, stem);
    return parent;
}

static void add_track(Builder *builder, const Track *track)
{
    const Thread *thread = &track->thread;
    const Process *process = &track->process;
    bool is_lone = is_lone_process(builder, track);
    const char *name = name_of(builder, is_lone ? process->name : thread->name);
    Key key = combine(process_key(process), thread->tid ? (uint64_t)thread->tid : ~thread->serial);
    uint32_t own = add_row(builder, add_parents(builder, track, name),
                           (LaneRow){LANE_THREAD, key, name, is_lone ? process->pid : thread->tid, is_lone,
                                     .serial = is_lone ? process->serial : thread->serial});
    for (uint32_t at = own; at != ROOT; at = builder->table->rows.items[at].parent) {
        LaneRow *row = &builder->table->rows.items[at];
        row->thread_count++;
        row->busy += track->samples - track->idle;
        VECTOR_FOR_EACH (id, &track->ids) {
            VECTOR_PUSH(&row->entries, *id);
            row->entries_key = combine(row->entries_key, *id);
            builder->threads[*id] = own;
        }
    }
}

static bool matches(const Builder *builder, const Track *track, const char *search)
{
    char ids[32];
    if (!*search)
        return true;
    snprintf(ids, sizeof ids, "%d", track->thread.tid);
    return search_matches(search, name_of(builder, track->thread.name)) || search_matches(search, ids) ||
           (builder->processes > 1 && search_matches(search, name_of(builder, track->process.name)));
}

static void add_tracks(Builder *builder, const Tracks *tracks, const char *search)
{
    char stem[STEM_SIZE];
    VECTOR_FOR_EACH (track, tracks)
        builder->processes += !(*map_insert(&builder->sizes, process_key(&track->process)))++;
    VECTOR_FOR_EACH (track, tracks)
        if (matches(builder, track, search))
            ++*map_insert(&builder->sizes, group_key(builder, track, stem));
    VECTOR_FOR_EACH (track, tracks)
        if (matches(builder, track, search))
            add_track(builder, track);
}

static int compare_stalls(const void *left_stall, const void *right_stall)
{
    const LaneStall *left = left_stall, *right = right_stall;
    int order = ORDER_OF(left->stall.time.start, right->stall.time.start);
    return order ? order : ORDER_OF(left->stall.tid, right->stall.tid);
}

static void add_stalls(const Builder *builder)
{
    LaneTable *table = builder->table;
    VECTOR_FOR_EACH (stall, &builder->profile->stalls)
        if (builder->threads[stall->key.thread] != ROOT)
            VECTOR_PUSH(&table->stalls, (LaneStall){*stall, builder->threads[stall->key.thread]});
    if (table->stalls.count)
        qsort(table->stalls.items, table->stalls.count, sizeof(LaneStall), compare_stalls);
    for (uint32_t i = 0; i < table->stalls.count; i++)
        for (uint32_t at = table->stalls.items[i].row; at != ROOT; at = table->rows.items[at].parent)
            VECTOR_PUSH(&table->rows.items[at].stalls, i);
}

static int compare_busy(const void *left_index, const void *right_index, void *all)
{
    uint32_t left = *(const uint32_t *)left_index, right = *(const uint32_t *)right_index;
    const LaneRow *rows = all;
    return rows[left].busy != rows[right].busy ? ORDER_OF(rows[right].busy, rows[left].busy)
                                               : ORDER_OF(left, right);
}

static void show_children(LaneTable *table, uint32_t parent)
{
    if (parent == ROOT)
        table->shown.count = 0;
    VECTOR_FOR_EACH (child, &table->rows.items[parent].children) {
        VECTOR_PUSH(&table->shown, *child);
        if (table->rows.items[*child].is_open)
            show_children(table, *child);
    }
}

static void arrange(LaneTable *table)
{
    size_t threads = 0;
    VECTOR_FOR_EACH (row, &table->rows)
        threads += row->kind == LANE_THREAD;
    VECTOR_FOR_EACH (row, &table->rows) {
        const uint64_t *choice = map_find(&table->choices, row->key);
        row->is_open = choice ? *choice : row->kind == LANE_PROCESS || threads <= MOST_THREADS_UNFOLDED;
        if (table->busiest_first && row->children.count)
            qsort_r(row->children.items, row->children.count, sizeof(uint32_t), compare_busy,
                    table->rows.items);
    }
    show_children(table, ROOT);
}

static void clear_rows(LaneTable *table)
{
    VECTOR_FOR_EACH (row, &table->rows) {
        VECTOR_FREE(&row->entries);
        VECTOR_FREE(&row->stalls);
        VECTOR_FREE(&row->children);
    }
    table->rows.count = table->stalls.count = 0;
    arena_deinit(&table->names);
}

void lane_table_fill(LaneTable *table, const Query *query, const char *search)
{
    clear_rows(table);
    VECTOR_PUSH(&table->rows, (LaneRow){LANE_GROUP, .name = "", .depth = -1});
    Builder builder = {table, query->profile,
                       .threads = xcalloc(query->profile->threads.count, sizeof *builder.threads)};
    Tracks tracks = tracks_list(query);
    add_tracks(&builder, &tracks, search);
    add_stalls(&builder);
    arrange(table);
    tracks_deinit(&tracks);
    map_deinit(&builder.sizes);
    map_deinit(&builder.places);
    free(builder.threads);
}

void lane_table_deinit(LaneTable *table)
{
    clear_rows(table);
    VECTOR_FREE(&table->rows);
    VECTOR_FREE(&table->shown);
    VECTOR_FREE(&table->stalls);
    map_deinit(&table->choices);
}

void lane_table_set_open(LaneTable *table, uint32_t row, bool open)
{
    *map_insert(&table->choices, table->rows.items[row].key) = table->rows.items[row].is_open = open;
    show_children(table, ROOT);
}

void lane_table_reveal(LaneTable *table, uint32_t row)
{
    for (uint32_t at = table->rows.items[row].parent; at != ROOT; at = table->rows.items[at].parent)
        lane_table_set_open(table, at, true);
}
