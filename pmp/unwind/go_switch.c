#include "unwind/go_switch.h"

#include "unwind/recovery.h"

/* Whether `slot` holds a return from the switch, into a function whose frame reaches just to the frame
 * pointer. */
static bool enter_candidate(Walk *walk, const Frame *callee, uint64_t entry, uint64_t slot, Frame *candidate)
{
    const Stepper *stepper = &walk->stepper;
    uint64_t pc = 0, fp = callee->registers.value[stepper->fp], sp = slot + sizeof pc;
    if (!stack_reader_read(stepper->reader, slot, &pc))
        return false;
    Code code = module_code_at(callee->site.module, pc - callee->bias - 1);
    Call call = call_before(&code, pc - callee->bias);
    if (call.kind != CALL_DIRECT || call.address != entry)
        return false;
    candidate->registers = (Registers){.word_size = sizeof pc, .pc = pc};
    registers_set(&candidate->registers, stepper->sp, sp);
    registers_set(&candidate->registers, stepper->fp, fp);
    if (!walk_enter(walk, candidate, true))
        return false;
    FrameSpan span = rules_frame_span(walk->rules, candidate->site);
    return span.least == span.most && span.least == fp - sp;
}

StepResult go_switch_step(Walk *walk, const Frame *callee, Frame *caller)
{
    const Stepper *stepper = &walk->stepper;
    if (!registers_have(&callee->registers, stepper->fp))
        return STEP_NO_REGISTER;
    uint64_t fp = callee->registers.value[stepper->fp], word = 0;
    if (!fp)
        return STEP_AT_ROOT;
    /* A thread that was on the system stack already has not switched. */
    uint64_t sp = callee->registers.value[stepper->sp];
    uint64_t lowest = fp - sp < LARGEST_SWITCHING_FRAME ? sp : fp - LARGEST_SWITCHING_FRAME;
    Frame outer = {.registers.word_size = sizeof word};
    if (!stack_reader_read(stepper->reader, lowest, &word) ||
        !stack_reader_read(stepper->reader, fp + sizeof word, &outer.registers.pc))
        return STEP_NO_MEMORY;
    AddressRange own, function;
    if (!rules_function_at(walk->rules, callee->site, &own) || !walk_enter(walk, &outer, true))
        return STEP_FAILED;

    /* An earlier callee of `outer` may have left a fitting address too. */
    size_t fitting = 0;
    for (uint64_t slot = lowest; slot < fp; slot += sizeof word) {
        Frame candidate;
        if (enter_candidate(walk, callee, own.start, slot, &candidate) &&
            rules_function_at(walk->rules, candidate.site, &function) &&
            link_between(walk, &candidate, function, &outer) != LINK_TO_OTHER) {
            *caller = candidate;
            fitting++;
        }
    }
    return fitting == 1 ? STEP_DONE : STEP_FAILED;
}
