#include "arch/syscalls.h"

#include <asm/unistd_64.h>
#include <string.h>

#include "arch/syscall_names.h"
#include "arch/x86_64/cpu.h"
#include "base/alloc.h"

enum { KERNEL_ERESTARTNOHAND = 514 };

/* clang-format off */
static const char *const names[] = {
    SYSCALLS_OF_EVERY_CPU(SYSCALL_NAME) SYSCALLS_OF_OLD_CPUS(SYSCALL_NAME)
    SYSCALLS_OF_64_BIT_CPUS(SYSCALL_NAME) NEW_SYSCALL_NAMES
};
/* clang-format on */

const char *arch_syscall_name(long number, unsigned word_size)
{
    if (word_size == 4)
        return syscall_name_32(number);
    return (unsigned long)number < COUNT_OF(names) ? names[number] : NULL;
}

void arch_registers_from_syscall(const Syscall *call, unsigned word_size, Registers *registers)
{
    const RegsetLayout *layout = regset_layout_for(word_size);
    *registers = (Registers){.pc = call->pc, .word_size = (uint8_t)word_size};
    registers_set(registers, layout->sp_register, call->sp);
    for (size_t i = 0; call->number != SYSCALL_NONE && i < COUNT_OF(call->arguments); i++)
        registers_set(registers, layout->argument_registers[i], call->arguments[i]);
}

static long signed_word(const RegsetLayout *layout, const void *regset, unsigned index)
{
    uint64_t word = regset_word(layout, regset, index);
    return layout->word_size == 4 ? (int32_t)word : (long)word;
}

bool arch_syscall_from_regset(const void *regset, size_t size, pid_t tid, MemoryReader *read, Syscall *call,
                              long *result)
{
    (void)tid;
    (void)read;
    const RegsetLayout *layout = regset_layout_of_size(size);
    if (!layout || signed_word(layout, regset, layout->syscall_word) < 0)
        return false;
    call->number = signed_word(layout, regset, layout->syscall_word);
    for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
        call->arguments[i] =
            regset_word(layout, regset, layout->word_of_register[layout->argument_registers[i]]);
    call->sp = regset_word(layout, regset, layout->word_of_register[layout->sp_register]);
    call->pc = regset_word(layout, regset, layout->pc_word);
    *result = signed_word(layout, regset, layout->word_of_register[RAX]);
    return true;
}

bool arch_forgets_syscalls(void)
{
    return false;
}

static void set_word(const RegsetLayout *layout, void *regset, unsigned index, uint64_t value)
{
    memcpy((uint8_t *)regset + (size_t)index * layout->word_size, &value, layout->word_size);
}

void arch_set_syscall_result(void *regset, size_t size, long result)
{
    const RegsetLayout *layout = regset_layout_of_size(size);
    set_word(layout, regset, layout->word_of_register[RAX], (uint64_t)result);
}

void arch_set_syscall(void *regset, size_t size, const Syscall *call)
{
    enum { INSTRUCTION_SIZE = 2 };
    const RegsetLayout *layout = regset_layout_of_size(size);
    arch_set_syscall_result(regset, size, call->number);
    set_word(layout, regset, layout->syscall_word,
             UINT64_MAX); /* so that the kernel restarts nothing itself */
    set_word(layout, regset, layout->pc_word, call->pc - INSTRUCTION_SIZE);
    for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
        set_word(layout, regset, layout->word_of_register[layout->argument_registers[i]], call->arguments[i]);
}

void arch_restart_syscall(void *regset, size_t size, const Syscall *call)
{
    (void)call;
    arch_set_syscall_result(regset, size, -KERNEL_ERESTARTNOHAND);
}
