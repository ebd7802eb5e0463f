#include "target/thread_copy.h"

#include "target/memory.h"

static size_t fit(const CopyRoom *room, size_t wanted)
{
    return wanted < room->left ? wanted : room->left;
}

static void use(CopyRoom *room, size_t size)
{
    size = (size + 63) & ~(size_t)63;
    room->next += size;
    room->left -= size;
}

static StackWindow copy_window(pid_t tid, uint64_t address, size_t wanted, CopyRoom *room)
{
    StackWindow window = {.address = address, .bytes = room->next};
    window.size = wanted ? memory_read_some(tid, address, room->next, fit(room, wanted)) : 0;
    use(room, window.size);
    return window;
}

void thread_copy(StopSlot *slot, const TraceeStop *stop, StopCopier *copier, CopyRoom *room)
{
    if (!tracee_inspect(slot->tid, stop, &slot->capture.registers, &slot->call)) {
        slot->outcome = STOP_GONE;
        return;
    }
    const StackWish *wish = &slot->stack;
    StackWindow *windows = slot->capture.windows;
    uint64_t sp = registers_sp(&slot->capture.registers);
    size_t size = stack_wish_size(wish, sp);
    windows[0] = copy_window(slot->tid, sp - arch_red_zone(), size + arch_red_zone(), room);
    if (!windows[0].size) /* the red zone can lie in a page that the stack has not grown into */
        windows[0] = copy_window(slot->tid, sp, size, room);
    windows[1] = copy_window(slot->tid, wish->second_address, wish->second_size, room);

    size_t extra_room = fit(room, slot->extra_room);
    slot->extra = room->next;
    slot->extra_size = extra_room ? copier(slot->tid, slot->plan, room->next, extra_room) : 0;
    use(room, slot->extra_size);
    slot->outcome = STOP_CAPTURED;
}
