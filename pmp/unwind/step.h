/* One step of a walk: from a frame's registers to its caller's. */
#pragma once

#include "arch/frame_rule.h"
#include "unwind/stack_reader.h"

typedef enum {
    STEP_DONE,
    STEP_AT_ROOT,
    STEP_NO_MEMORY, /* the reader says which address it missed */
    STEP_NO_REGISTER,
    STEP_FAILED,
} StepResult;

/* What the steps of one walk share. */
typedef struct {
    StackReader *reader;
    unsigned sp, fp; /* register numbers */
    uint32_t preserved;
    uint64_t address_mask;
} Stepper;

Stepper stepper_for(StackReader *reader);
StepResult step_by_rule(const Stepper *stepper, const FrameRule *rule, const Registers *callee,
                        Registers *caller);

static inline bool registers_have(const Registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}
