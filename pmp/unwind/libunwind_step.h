/* The slow path: libunwind runs one row of .eh_frame, whatever its expressions, on the capture. */
#pragma once

#include "unwind/rules.h"
#include "unwind/step.h"

typedef struct Libunwind Libunwind;

Libunwind *libunwind_create(RuleCache *rules);
void libunwind_destroy(Libunwind *libunwind);
void libunwind_forget_module(Libunwind *libunwind, const Module *module);

/* `site` must be in its module's .eh_frame. STEP_FAILED also where libunwind cannot read that. */
StepResult libunwind_step(Libunwind *libunwind, const Stepper *stepper, Site site, const Registers *callee,
                          Registers *caller);
