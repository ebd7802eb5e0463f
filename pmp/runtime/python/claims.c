#include "runtime/python/claims.h"

void claims_deinit(Claims *claims)
{
    map_deinit(&claims->changed);
    VECTOR_FREE(&claims->all);
}

void claims_note_stack(Claims *claims, pid_t tid, bool is_at_rest)
{
    *map_insert(&claims->changed, (uint64_t)tid) = is_at_rest;
}

static void drop_changed(Claims *claims)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (claim, &claims->all)
        if (!map_find(&claims->changed, (uint64_t)claim->tid))
            claims->all.items[kept++] = *claim;
    claims->all.count = kept;
}

void claims_forget_thread(Claims *claims, pid_t tid)
{
    claims_note_stack(claims, tid, false);
    drop_changed(claims);
    map_remove(&claims->changed, (uint64_t)tid);
}

Map claims_take_changed(Claims *claims)
{
    Map changed = claims->changed;
    if (changed.count)
        drop_changed(claims);
    claims->changed = (Map){0};
    return changed;
}

pid_t claims_find(const Claims *claims, uint64_t lock, uint64_t tick)
{
    const Claim *found = NULL;
    VECTOR_FOR_EACH (claim, &claims->all) {
        if (claim->lock != lock)
            continue;
        if (found && found->tid != claim->tid)
            return 0;
        found = claim;
    }
    return found && tick <= found->last_tick ? found->tid : 0;
}
