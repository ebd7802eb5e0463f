/* The walk from one frame to the root, shared by unwind.c and the search for a lost frame pointer. */
#pragma once

#include "unwind/libunwind_step.h"
#include "unwind/rules.h"
#include "unwind/step.h"
#include "unwind/unwind.h"

typedef struct {
    UnwindMethod method;
    AddressSpace *space;
    AddressSource source;
    RuleCache *rules;
    GeneralUnwinder *general;
    Stepper stepper;
    CodeRange code; /* the mapping that was met last */
} Walk;

typedef struct {
    Registers registers;
    Site site;
    uint64_t bias;
    const Rule *rule;
} Frame;

/* Fills in all but `registers`, from their pc. False if that is in no code. */
bool walk_enter(Walk *walk, Frame *frame, bool is_return);

StepResult walk_step(Walk *walk, const Frame *callee, Frame *caller);

/* Appends `frame` and its callers to `stack`, and sets how that ended. `frame` becomes the last of them. */
void walk_from(Walk *walk, Frame *frame, NativeStack *stack);
