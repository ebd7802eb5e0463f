#include "unwind/step.h"

#include "arch/frames.h"

Stepper stepper_for(StackReader *reader)
{
    unsigned word_size = reader->capture->registers.word_size;
    return (Stepper){reader, arch_sp_register(word_size), arch_fp_register(word_size),
                     arch_preserved_registers(word_size), word_size == 4 ? UINT32_MAX : UINT64_MAX};
}

static inline StepResult evaluate(const Stepper *stepper, SavedRegister saved, const Registers *callee,
                                  uint64_t cfa, uint64_t *value)
{
    if (saved.how == SAVED_NOWHERE || (saved.base != BASE_CFA && !registers_have(callee, saved.base)))
        return STEP_NO_REGISTER;
    uint64_t base = saved.base == BASE_CFA ? cfa : callee->value[saved.base];
    *value = (base + (uint64_t)(int64_t)saved.offset) & stepper->address_mask;
    return saved.how == SAVED_AS || stack_reader_read(stepper->reader, *value, value) ? STEP_DONE
                                                                                      : STEP_NO_MEMORY;
}

StepResult step_by_rule(const Stepper *stepper, const FrameRule *rule, const Registers *callee,
                        Registers *caller)
{
    uint64_t cfa = 0;
    StepResult result = evaluate(stepper, rule->cfa, callee, 0, &cfa);
    if (result != STEP_DONE)
        return result;
    cfa += (uint64_t)(int64_t)rule->cfa_addend;
    result = evaluate(stepper, rule->return_address, callee, cfa, &caller->pc);
    if (result != STEP_DONE)
        return result;

    caller->pc = arch_unsigned_address(caller->pc);
    caller->word_size = callee->word_size;
    caller->known = callee->known & stepper->preserved;
    for (uint32_t left = caller->known; left; left &= left - 1)
        caller->value[__builtin_ctz(left)] = callee->value[__builtin_ctz(left)];
    registers_set(caller, stepper->sp, cfa);
    for (const SavedRegister *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++) {
        uint64_t value = 0;
        result = evaluate(stepper, *saved, callee, cfa, &value);
        /* Tables go on naming a register's slot after the epilogue has popped it. */
        bool popped = result == STEP_NO_MEMORY && value < callee->value[stepper->sp];
        if (result == STEP_DONE)
            registers_set(caller, saved->number, value);
        else if (result == STEP_NO_REGISTER)
            caller->known &= ~((uint32_t)1 << saved->number);
        else if (!popped)
            return result;
    }
    return STEP_DONE;
}
