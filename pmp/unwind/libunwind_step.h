/* The general path: libunwind runs one row of .eh_frame, whatever its expressions, on the capture. */
#pragma once

#include "unwind/rules.h"
#include "unwind/step.h"

typedef struct GeneralUnwinder GeneralUnwinder;

GeneralUnwinder *libunwind_create(RuleCache *rules);
void libunwind_destroy(GeneralUnwinder *general);
void libunwind_forget_module(GeneralUnwinder *general, const Module *module);

/* `site` must be in its module's .eh_frame. STEP_FAILED also where libunwind cannot read that. */
StepResult libunwind_step(GeneralUnwinder *general, const Stepper *stepper, Site site,
                          const Registers *callee, Registers *caller);
