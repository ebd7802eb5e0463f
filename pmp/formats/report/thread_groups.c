#include "formats/report/thread_groups.h"

#include "base/alloc.h"
#include "base/hash.h"

static uint64_t likeness_of(Query *query, const ThreadRow *row, ItemIds *stack)
{
    const SampleKey *key = profile_sample(query->profile, row->thread.latest, NULL);
    uint64_t likeness = hash_number((uint64_t)key->wait << 32 | (uint64_t)key->state << 16 | key->gil);
    threads_latest_stack(query, row->id, stack);
    VECTOR_FOR_EACH (item, stack)
        likeness = hash_number(likeness + query->items.items[*item].label_key);
    return likeness;
}

ThreadGroups thread_groups_find(Query *query, const ThreadRows *rows)
{
    ThreadGroups groups = {0};
    Map places = {0};
    ItemIds stack = {0};
    VECTOR_FOR_EACH (row, rows) {
        uint64_t *place = map_insert(&places, likeness_of(query, row, &stack));
        if (!*place || !groups.count) {
            VECTOR_PUSH(&groups, (ThreadGroup){0});
            *place = groups.count;
        }
        ThreadGroup *group = &groups.items[*place - 1];
        VECTOR_PUSH(&group->rows, row);
        group->spans_processes |= row->thread.process != group->rows.items[0]->thread.process;
    }
    VECTOR_FREE(&stack);
    map_deinit(&places);
    return groups;
}

void thread_groups_deinit(ThreadGroups *groups)
{
    VECTOR_FOR_EACH (group, groups)
        VECTOR_FREE(&group->rows);
    VECTOR_FREE(groups);
}
