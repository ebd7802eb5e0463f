#include "arch/frames.h"

#include <asm/unistd.h>
#include <stddef.h>
#include <sys/ucontext.h>

#include "arch/aarch64/cpu.h"
#include "arch/syscall_names.h"
#include "base/alloc.h"

/* In the kernel's signal frame, x0 follows the siginfo, the head of the ucontext and the fault address. */
enum { SIGNAL_REGISTERS = 128 + 176 + 8, CLONE_SETUP = 12 };

static Instruction instruction_near(const Code *code, uint64_t pc, int distance)
{
    return instruction_at(code, pc + (uint64_t)distance * INSTRUCTION_SIZE);
}

/* Whether it puts this constant in this register. */
static bool sets_to(Instruction instruction, unsigned target, int64_t constant)
{
    return instruction.operation == OP_CONSTANT && instruction.target == target &&
           instruction.amount == constant;
}

uint32_t arch_preserved_registers(unsigned word_size)
{
    (void)word_size;
    return (2U << FP) - (1U << FIRST_PRESERVED);
}

unsigned arch_link_register(void)
{
    return LR;
}

unsigned arch_link_call_size(void)
{
    return INSTRUCTION_SIZE;
}

/* xpaclri, which a CPU without pointer authentication takes for a nop. It needs no key, and which bits it
 * clears is the same for every process. */
uint64_t arch_unsigned_address(uint64_t return_address)
{
    register uint64_t link __asm__("x30") = return_address;
    __asm__("hint #7" : "+r"(link));
    return link;
}

FrameRule arch_frame_pointer_rule(unsigned word_size)
{
    (void)word_size;
    FrameRule rule = {.cfa = saved_as(0, FP, 2 * WORD), .return_address = saved_at(0, FP, WORD)};
    for (unsigned number = FIRST_PRESERVED; number <= FP; number++)
        rule.saved[rule.saved_count++] = number == FP ? saved_at(FP, FP, 0) : saved_nowhere(number);
    return rule;
}

static bool starts_signal_return(const Code *code, uint64_t address)
{
    return sets_to(instruction_at(code, address), X8, __NR_rt_sigreturn) &&
           instruction_near(code, address, 1).operation == OP_SYSTEM_CALL;
}

bool arch_signal_rule(const Code *code, uint64_t pc, FrameRule *rule)
{
    if (!starts_signal_return(code, pc) && !starts_signal_return(code, pc - INSTRUCTION_SIZE))
        return false;
    *rule = (FrameRule){.cfa = saved_at(0, SP, SIGNAL_REGISTERS + SP * WORD),
                        .return_address = saved_at(0, SP, SIGNAL_REGISTERS + PC * WORD)};
    for (int number = X0; number <= LR; number++)
        rule->saved[rule->saved_count++] = saved_at((unsigned)number, SP, SIGNAL_REGISTERS + number * WORD);
    return true;
}

unsigned arch_context_sp_offset(unsigned word_size)
{
    (void)word_size;
    return offsetof(ucontext_t, uc_mcontext.sp) - offsetof(ucontext_t, uc_stack);
}

/* glibc's lazy binding finds the link register where the PLT pushed it, but puts its CFA below that pair. */
bool arch_mend_table_rule(FrameRule *rule)
{
    enum { PUSHED = 2 * WORD };
    SavedRegister *link = &rule->return_address;
    if (rule->cfa.how != SAVED_AS || rule->cfa.base != SP || rule->cfa.offset > INT32_MAX - PUSHED ||
        link->how != SAVED_AT || link->base != BASE_CFA || link->offset != WORD || rule->saved_count)
        return false;
    rule->cfa.offset += PUSHED;
    link->offset -= PUSHED;
    return true;
}

/* The handler pushes the link register in 16 bytes, and puts the interrupted pc in its place. asyncPreempt
 * stores that before it moves sp, and in the end pops both at once, which misleads any inference. */
void arch_mend_go_interruption(const Code *code, uint64_t entry, uint64_t pc, FrameRule *rule)
{
    enum { PUSHED = 2 * WORD, PROLOGUE = 4 };
    for (uint64_t at = entry; at < pc && at < entry + (uint64_t)PROLOGUE * INSTRUCTION_SIZE;
         at += INSTRUCTION_SIZE) {
        Instruction it = instruction_at(code, at);
        if (it.operation == OP_ADD && it.target == SP && it.base == SP && it.amount < 0)
            *rule = (FrameRule){.cfa = saved_as(0, SP, (int32_t)-it.amount),
                                .return_address = saved_at(0, SP, 0),
                                .saved = {saved_at(FP, SP, -WORD)},
                                .saved_count = 1};
    }
    if (rule->cfa.how != SAVED_AS || rule->cfa.offset > INT32_MAX - PUSHED ||
        rule->saved_count == COUNT_OF(rule->saved))
        return;
    rule->cfa.offset += PUSHED;
    rule->return_address.offset -= rule->return_address.base == BASE_CFA ? PUSHED : 0;
    for (SavedRegister *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++)
        saved->offset -= saved->base == BASE_CFA ? PUSHED : 0;
    rule->saved[rule->saved_count++] = saved_at(LR, BASE_CFA, -PUSHED);
}

static bool is_clone(const Code *code, uint64_t address)
{
    if (instruction_at(code, address).operation != OP_SYSTEM_CALL)
        return false;
    for (int distance = -1; distance >= -CLONE_SETUP; distance--) {
        Instruction earlier = instruction_near(code, address, distance);
        if (earlier.target == X8)
            return sets_to(earlier, X8, __NR_clone) || sets_to(earlier, X8, SYSCALL_CLONE3);
    }
    return false;
}

/* A C library's clone goes on to call the thread's function, which sets it apart from fork and vfork. */
bool arch_is_clone_return(const Code *code, uint64_t pc)
{
    enum { UNTIL_TESTED = 2, UNTIL_CALL = 12 };
    bool follows = false;
    for (uint64_t distance = 1; distance <= UNTIL_TESTED; distance++)
        follows |= is_clone(code, pc - distance * INSTRUCTION_SIZE);
    for (int distance = 0; follows && distance < UNTIL_CALL; distance++)
        if (instruction_near(code, pc, distance).operation == OP_CALL_COMPUTED)
            return true;
    return false;
}

unsigned arch_result_register(void)
{
    return X0;
}

/* musl's: ldp x1, x0, [sp], #16; blr x1; mov x8, #exit; svc. */
bool arch_is_thread_start(const Code *code, uint64_t pc)
{
    for (int to_call = 1; to_call >= -2; to_call--)
        if (instruction_near(code, pc, to_call).operation == OP_CALL_COMPUTED &&
            sets_to(instruction_near(code, pc, to_call + 1), X8, __NR_exit) &&
            instruction_near(code, pc, to_call + 2).operation == OP_SYSTEM_CALL)
            return true;
    return false;
}

/* glibc's: mov x0, x19; cbnz x0, setcontext. */
bool arch_is_context_start(const Code *code, uint64_t pc)
{
    int first = instruction_at(code, pc).operation == OP_NOP;
    Instruction move = instruction_near(code, pc, first);
    if (move.operation == OP_CONSTANT && move.target == X0 && !move.amount) /* Boost.Context calls _exit(0) */
        return instruction_near(code, pc, first + 1).operation == OP_CALL;
    return move.operation == OP_ADD && move.target == X0 && move.base == FIRST_PRESERVED && !move.amount &&
           instruction_near(code, pc, first + 1).operation == OP_BRANCH;
}

bool arch_libunwind_walks(unsigned word_size)
{
    return word_size == WORD;
}

unsigned arch_libunwind_pc_register(void)
{
    return PC;
}
