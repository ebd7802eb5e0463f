/* Before a ptrace stop, the kernel forgets that the thread was in a call. If the call is to run again, it has
 * already put back x0 and stepped the pc back onto the svc. If not, the result has replaced x0. */
#include "arch/syscalls.h"

#include <asm/unistd.h>
#include <errno.h>
#include <string.h>

#include "arch/aarch64/first_argument.h"
#include "arch/syscall_names.h"
#include "base/alloc.h"

/* clang-format off */
static const char *const names[] = {
    SYSCALLS_OF_EVERY_CPU(SYSCALL_NAME) SYSCALLS_OF_64_BIT_CPUS(SYSCALL_NAME) NEW_SYSCALL_NAMES
};
/* clang-format on */

const char *arch_syscall_name(long number, unsigned word_size)
{
    return word_size == WORD && (unsigned long)number < COUNT_OF(names) ? names[number] : NULL;
}

void arch_registers_from_syscall(const Syscall *call, unsigned word_size, Registers *registers)
{
    *registers = (Registers){.pc = call->pc, .word_size = (uint8_t)word_size};
    registers_set(registers, SP, call->sp);
    for (unsigned i = 0; call->number != SYSCALL_NONE && i < COUNT_OF(call->arguments); i++)
        registers_set(registers, X0 + i, call->arguments[i]);
    if (call->number != SYSCALL_NONE && call->number != __NR_restart_syscall)
        registers_set(registers, X8, (uint64_t)call->number);
}

typedef enum { AWAY_FROM_CALL, BEFORE_CALL, AFTER_CALL } Place;

static Place place_of(pid_t tid, MemoryReader *read, uint64_t pc)
{
    uint8_t bytes[2 * INSTRUCTION_SIZE];
    Code code = {bytes, pc - INSTRUCTION_SIZE, pc + INSTRUCTION_SIZE, WORD};
    if (!read(tid, code.start, bytes, sizeof bytes))
        return AWAY_FROM_CALL;
    if (instruction_at(&code, code.start).operation == OP_SYSTEM_CALL)
        return AFTER_CALL;
    return instruction_at(&code, pc).operation == OP_SYSTEM_CALL ? BEFORE_CALL : AWAY_FROM_CALL;
}

/* An exec clears every register, the call's number among them. */
static bool is_fresh_from_exec(const uint64_t *words)
{
    static const uint64_t cleared[LR + 1];
    return !memcmp(words, cleared, sizeof cleared);
}

/* An EINTR that a signal handler caused must stand, but the registers look the same as when the stop caused
 * it. The sign is a copy of them in the old signal frame below sp. A handler on another stack is missed. */
static bool is_back_from_handler(pid_t tid, MemoryReader *read, const uint64_t *words)
{
    enum { PIECE = 4096, DEEPEST = 5 * PIECE, COPY_SIZE = (PC + 1) * WORD };
    uint8_t piece[PIECE + COPY_SIZE];
    for (uint64_t start = words[SP] / PIECE * PIECE; words[SP] - start < DEEPEST; start -= PIECE) {
        size_t size = words[SP] - start < sizeof piece ? words[SP] - start : sizeof piece;
        if (size && !read(tid, start, piece, size))
            return false;
        if (memmem(piece, size, words, COPY_SIZE))
            return true;
    }
    return false;
}

static uint64_t first_argument(pid_t tid, MemoryReader *read, const uint64_t *words)
{
    uint8_t bytes[2 * WRAPPER_REACH];
    uint64_t address = words[PC] - INSTRUCTION_SIZE;
    Code code = {bytes, address - WRAPPER_REACH, address + WRAPPER_REACH, WORD};
    unsigned copy =
        read(tid, code.start, bytes, sizeof bytes) ? first_argument_copy(&code, address) : NO_REGISTER;
    return copy == NO_REGISTER ? ARGUMENT_LOST : words[copy];
}

bool arch_syscall_from_regset(const void *regset, size_t size, pid_t tid, MemoryReader *read, Syscall *call,
                              long *result)
{
    uint64_t words[REGSET_WORDS];
    if (size != sizeof words)
        return false;
    memcpy(words, regset, size);
    *call = (Syscall){.number = (int32_t)words[X8], .sp = words[SP], .pc = words[PC]};
    memcpy(call->arguments, words, sizeof call->arguments);
    *result = 0;
    if (is_fresh_from_exec(words)) {
        call->number = __NR_execve;
        return true;
    }
    Place place = arch_syscall_name(call->number, WORD) ? place_of(tid, read, call->pc) : AWAY_FROM_CALL;
    if (place != AFTER_CALL) {
        call->pc += INSTRUCTION_SIZE;
        return place == BEFORE_CALL;
    }
    *result = (long)words[X0];
    if (*result == -EINTR && is_back_from_handler(tid, read, words))
        return false;
    call->arguments[0] = *result == -EINTR ? first_argument(tid, read, words) : ARGUMENT_LOST;
    return true;
}

bool arch_forgets_syscalls(void)
{
    return true;
}

void arch_set_syscall_result(void *regset, size_t size, long result)
{
    (void)size;
    memcpy(regset, &result, WORD);
}

void arch_set_syscall(void *regset, size_t size, const Syscall *call)
{
    memcpy(regset, call->arguments, sizeof call->arguments);
    memcpy((uint8_t *)regset + (size_t)X8 * WORD, &call->number, WORD);
    arch_restart_syscall(regset, size, call);
}

void arch_restart_syscall(void *regset, size_t size, const Syscall *call)
{
    uint64_t words[REGSET_WORDS];
    memcpy(words, regset, size);
    words[X0] = call->arguments[0];
    words[PC] = call->pc - INSTRUCTION_SIZE;
    memcpy(regset, words, size);
}
