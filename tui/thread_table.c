#include "tui/thread_table.h"

#include <string.h>

#include "base/alloc.h"
#include "query/order.h"
#include "query/ranged.h"

static void clear_rows(ThreadTable *table)
{
    VECTOR_FOR_EACH (row, &table->rows)
        free(row->name);
    table->rows.count = table->stacks.count = 0;
}

static char *copy_name(const Query *query, StringId name)
{
    return xstrdup(name ? profile_string(query->profile, name) : "?");
}

static void add_thread(ThreadTable *table, Query *query, const ThreadRow *thread)
{
    ItemIds stack = {0};
    if (ranged_ends_early(query))
        ranged_last_stack(query, thread->id, &stack);
    else
        threads_latest_stack(query, thread->id, &stack);
    VECTOR_PUSH(&table->rows,
                (TableRow){thread, .name = copy_name(query, thread->thread.name), .tally = thread->tally,
                           .stack_start = table->stacks.count, .depth = stack.count});
    VECTOR_FOR_EACH (item, &stack)
        VECTOR_PUSH(&table->stacks, *item);
    VECTOR_FREE(&stack);
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
    const TableRow *left = left_row, *right = right_row;
    ThreadSort sort = *(ThreadSort *)context;
    int order = 0;
    if (sort == SORT_BY_RUNNING)
        order = ORDER_OF(right->tally.states[STATE_RUNNING], left->tally.states[STATE_RUNNING]);
    else if (sort == SORT_BY_NAME)
        order = strverscmp(left->name, right->name);
    if (!order && sort == SORT_BY_RUNNING)
        order = ORDER_OF(row_is_idle(left), row_is_idle(right));
    return order ? order : ORDER_OF(left->thread, right->thread);
}

/* Drops the threads that the range lacks, and what is known only of a later time. */
static void keep_to_range(ThreadRows *threads, const Query *query)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (row, threads) {
        RunCursor cursor = timeline_runs_in(&query->profile->timeline, row->id, &query->window);
        if (ranged_ends_early(query))
            row->thread.holder = 0;
        if (run_cursor_next(&cursor, &(Run){0}))
            threads->items[kept++] = *row;
    }
    threads->count = kept;
}

void thread_table_fill(ThreadTable *table, Query *query)
{
    clear_rows(table);
    threads_list(query, &table->threads);
    if (query_has_range(query))
        keep_to_range(&table->threads, query);
    VECTOR(TableRow) processes = {0};
    VECTOR_FOR_EACH (thread, &table->threads) {
        if (!processes.count || thread[-1].process.serial != thread->process.serial)
            VECTOR_PUSH(&processes, (TableRow){thread, .name = copy_name(query, thread->process.name)});
        processes.items[processes.count - 1].thread_count++;
        tally_add(&processes.items[processes.count - 1].tally, &thread->tally);
    }
    if (processes.count)
        qsort_r(processes.items, processes.count, sizeof(TableRow), compare_rows, &table->sort);
    VECTOR_FOR_EACH (process, &processes) {
        VECTOR_PUSH(&table->rows, *process);
        size_t first = table->rows.count;
        for (size_t i = 0; i < process->thread_count; i++)
            add_thread(table, query, &process->thread[i]);
        qsort_r(table->rows.items + first, process->thread_count, sizeof(TableRow), compare_rows,
                &table->sort);
    }
    VECTOR_FREE(&processes);
}

void thread_table_deinit(ThreadTable *table)
{
    clear_rows(table);
    VECTOR_FREE(&table->threads);
    VECTOR_FREE(&table->rows);
    VECTOR_FREE(&table->stacks);
}
