#include "target/stop_request.h"

#include <stdatomic.h>

bool stack_wish_knows_top(const StackWish *wish, uint64_t sp)
{
    return wish->top > sp && wish->top - sp < wish->reach;
}

size_t stack_wish_size(const StackWish *wish, uint64_t sp)
{
    return stack_wish_knows_top(wish, sp) ? wish->top - sp : wish->reach;
}

static void finish_with(LateSlot *late, LatePhase mark)
{
    LatePhase expected = LATE_AWAITED;
    if (!atomic_compare_exchange_strong(&late->phase, &expected, mark) && expected != mark)
        late->phase = LATE_FREE;
}

void late_slot_settle(LateSlot *late)
{
    finish_with(late, LATE_SETTLED);
}

void late_slot_drop(LateSlot *late)
{
    finish_with(late, LATE_DROPPED);
}

void stop_request_settle_late(StopRequest *request)
{
    for (size_t i = 0; i < request->late_slots_used; i++)
        late_slot_settle(&request->late_slots[i]);
}
