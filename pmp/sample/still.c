#include "sample/still.h"

#include <errno.h>

#include "base/alloc.h"
#include "target/wait_reason.h"

/* The C library's descriptor of a thread lies within this of its thread pointer, on one side or the other. */
#define DESCRIPTOR_REACH ((size_t)2560)

/* The kernel's codes for a call that is to start again. */
enum { FIRST_RESTART = 512, LAST_RESTART = 516 };

static _Thread_local Memory memory_in_hand;

static bool read_in_hand(pid_t tid, uint64_t address, void *into, size_t size)
{
    (void)tid;
    return memory_read(memory_in_hand, address, into, size);
}

StillThread *still_add_thread(Still *still, pid_t tid, const void *regset, size_t size)
{
    StillThread thread = {.tid = tid, .inner_tid = tid, .thread_pointer = arch_thread_pointer(regset, size)};
    if (!arch_registers_from_regset(regset, size, &thread.registers) ||
        !arch_can_sample(thread.registers.word_size))
        return NULL;
    long result = 0;
    memory_in_hand = still->memory;
    if (arch_syscall_from_regset(regset, size, tid, read_in_hand, &thread.call, &result))
        thread.is_waiting = result == -EINTR || (result <= -FIRST_RESTART && result >= -LAST_RESTART) ||
                            (arch_forgets_syscalls() && thread.call.pc != thread.registers.pc);
    if (thread.is_waiting)
        thread.call.number = wait_reason_guess_restarted(&thread.call, thread.registers.word_size);
    VECTOR_PUSH(&still->threads, thread);
    return &still->threads.items[still->threads.count - 1];
}

pid_t still_thread_around(const Still *still, uint64_t address)
{
    VECTOR_FOR_EACH (thread, &still->threads)
        if (thread->thread_pointer &&
            address + DESCRIPTOR_REACH - thread->thread_pointer < 2 * DESCRIPTOR_REACH)
            return thread->tid;
    return 0;
}

/* A descriptor has its thread's id in it. */
static bool knows_own_id(const Still *still, const StillThread *thread)
{
    int32_t words[DESCRIPTOR_REACH / sizeof(int32_t)];
    for (int side = 0; side < 2; side++) {
        size_t size = memory_read_some(still->memory, thread->thread_pointer - (side ? sizeof words : 0),
                                       words, sizeof words);
        for (size_t i = 0; i < size / sizeof *words; i++)
            if (words[i] == thread->tid)
                return true;
    }
    return false;
}

void still_check_ids(Still *still)
{
    enum { MOST_CHECKED = 16 };
    bool are_own = true;
    for (size_t i = 0; i < still->threads.count && i < MOST_CHECKED; i++)
        are_own &= !still->threads.items[i].thread_pointer || knows_own_id(still, &still->threads.items[i]);
    VECTOR_FOR_EACH (thread, &still->threads)
        thread->inner_tid = are_own ? thread->tid : -1;
}

void still_deinit(Still *still)
{
    free(still->name);
    free(still->command);
    VECTOR_FREE(&still->threads);
}
