#include "target/thread_copy.h"

#include "base/alloc.h"
#include "target/memory.h"
#include "target/other_stack.h"

enum { GUESSED_STACK_SIZE = 16 << 10 };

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
    window.size =
        wanted ? memory_read_some(memory_of_thread(tid), address, room->next, fit(room, wanted)) : 0;
    use(room, window.size);
    return window;
}

static void copy_other_stacks(pid_t tid, Capture *capture, CopyRoom *room)
{
    if (!arch_can_sample(capture->registers.word_size))
        return;
    uint64_t address = other_stack_of_signal(capture);
    capture->windows[WINDOW_INTERRUPTED] = copy_window(tid, address, address ? GUESSED_STACK_SIZE : 0, room);
    address = other_stack_of_frame_chain(capture);
    capture->windows[WINDOW_CHAINED] = copy_window(tid, address, address ? GUESSED_STACK_SIZE : 0, room);
}

static void read_words(pid_t tid, HeldWords *words)
{
    MemoryRange ranges[MOST_HELD_WORDS];
    for (size_t i = 0; i < words->count; i++)
        ranges[i] = (MemoryRange){words->addresses[i], sizeof words->values[i], &words->values[i]};
    words->count = memory_read_ranges(memory_of_thread(tid), ranges, words->count);
}

void thread_copy(StopSlot *slot, const TraceeStop *stop, CopyRoom *room)
{
    if (!tracee_inspect(slot->tid, stop, &slot->capture.registers, &slot->call)) {
        slot->outcome = STOP_GONE;
        return;
    }
    const StackWish *wish = &slot->stack;
    StackWindow *windows = slot->capture.windows;
    windows[WINDOW_INTERRUPTED] = windows[WINDOW_CHAINED] = (StackWindow){0};
    uint64_t sp = registers_sp(&slot->capture.registers);
    size_t size = stack_wish_size(wish, sp);
    windows[WINDOW_OWN] = copy_window(slot->tid, sp - arch_red_zone(), size + arch_red_zone(), room);
    if (!windows[WINDOW_OWN].size) /* the red zone can lie in a page that the stack has not grown into */
        windows[WINDOW_OWN] = copy_window(slot->tid, sp, size, room);
    windows[WINDOW_WISHED] = copy_window(slot->tid, wish->second_address, wish->second_size, room);

    size_t extra_room = fit(room, slot->extra_room);
    slot->extra = room->next;
    slot->extra_size =
        extra_room ? slot->copier(slot->capture.memory, slot->plan, room->next, extra_room) : 0;
    use(room, slot->extra_size);
    if (wish->switches || !stack_wish_knows_top(wish, sp))
        copy_other_stacks(slot->tid, &slot->capture, room);
    if (slot->words.count)
        read_words(slot->tid, &slot->words);
    slot->outcome = STOP_CAPTURED;
}

void thread_copy_rehearse(const StopSlot *slot)
{
    for (size_t i = 0; i < COUNT_OF(slot->capture.windows); i++) {
        const StackWindow *window = &slot->capture.windows[i];
        if (window->size)
            memory_read_some(slot->capture.memory, window->address, (void *)window->bytes, window->size);
    }
    if (slot->extra_size)
        slot->copier(slot->capture.memory, slot->plan, (void *)slot->extra, slot->extra_room);
}
