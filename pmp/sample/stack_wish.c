#include "sample/stack_wish.h"

enum {
    FIRST_REACH = 32 << 10,
    LONGEST_REACH = 8 << 20,
    MARGIN = 256,
};

StackWish stack_wish_first(void)
{
    return (StackWish){.reach = FIRST_REACH};
}

static uint32_t reach_for(uint64_t needed)
{
    return needed < LONGEST_REACH ? (uint32_t)needed : LONGEST_REACH;
}

/* Only a window that our wish cut short can grow: not one that met the end of its mapping. */
static bool could_extend_to(const StackWindow *window, uint64_t wished_end, uint64_t address)
{
    return window->size && window->address + window->size >= wished_end && address >= window->address &&
           address - window->address < LONGEST_REACH;
}

/* Go's stacks lie close together, and a copy must not grow to span the gap between two. Gives the last stack
 * pointer before such a gap, or 0. */
static uint64_t before_go_switch(const NativeStack *stack)
{
    for (size_t i = 0; stack->has_go && i < stack->count; i++) {
        uint64_t next = i + 1 < stack->count ? stack->frames[i + 1].sp : stack->missing_address;
        if (next && next - stack->frames[i].sp > FIRST_REACH)
            return stack->frames[i].sp;
    }
    return 0;
}

static bool grow(StackWish *wish, const Capture *capture, const NativeStack *stack)
{
    uint64_t missing = stack->missing_address;
    StackWish old = *wish;
    uint64_t sp = registers_sp(&capture->registers);
    uint64_t wished_end = sp + stack_wish_size(wish, sp);
    if (could_extend_to(&capture->windows[WINDOW_WISHED], wish->second_address + wish->second_size,
                        missing)) {
        wish->second_size = reach_for(4 * (missing - wish->second_address));
    } else if (missing > sp && !before_go_switch(stack) &&
               could_extend_to(&capture->windows[WINDOW_OWN], wished_end, missing)) {
        wish->top = 0;
        wish->reach = reach_for(4 * (missing - sp) + FIRST_REACH);
    } else {
        wish->second_address = missing - MARGIN;
        wish->second_size = FIRST_REACH;
    }
    return wish->top != old.top || wish->reach > old.reach || wish->second_address != old.second_address ||
           wish->second_size > old.second_size;
}

bool stack_wish_learn(StackWish *wish, const Capture *capture, const NativeStack *stack)
{
    wish->switches = stack->has_go || stack->used_up_to[WINDOW_WISHED] ||
                     stack->used_up_to[WINDOW_INTERRUPTED] || stack->used_up_to[WINDOW_CHAINED];
    if (stack->end == UNWIND_OUT_OF_COPY)
        return grow(wish, capture, stack);
    uint64_t sp = registers_sp(&capture->registers), end = stack->used_up_to[WINDOW_OWN];
    /* The guess may have been the rest of the same stack. */
    if (stack->used_up_to[WINDOW_CHAINED] > end &&
        capture->windows[WINDOW_CHAINED].address - sp <= capture->windows[WINDOW_OWN].size)
        end = stack->used_up_to[WINDOW_CHAINED];
    uint64_t switched_at = before_go_switch(stack);
    if (switched_at && end > switched_at + MARGIN)
        end = switched_at + MARGIN;
    if (end > sp) {
        /* The reach bounds the copy only on another stack, such as a coroutine's, so it can be generous. */
        uint32_t reach = reach_for(2 * (end - sp));
        wish->reach = reach > wish->reach ? reach : wish->reach;
        if (stack->end == UNWIND_AT_ROOT || stack->end == UNWIND_TOO_DEEP)
            wish->top = end + (stack->end == UNWIND_TOO_DEEP ? (end - sp) / 2 : MARGIN);
    }
    if (!stack->used_up_to[WINDOW_WISHED])
        wish->second_size = 0;
    return false;
}
