/* The walk from one frame to the root, shared by unwind.c and the searches for a lost register. */
#pragma once

#include "space/space.h"
#include "unwind/libunwind_step.h"
#include "unwind/native_stack.h"
#include "unwind/rules.h"
#include "unwind/step.h"

typedef struct {
    UnwindMethod method;
    AddressSpace *space;
    AddressSource source;
    RuleCache *rules;
    Libunwind *libunwind;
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

/* Whether the instruction before `caller`'s return address calls `function`, in which `frame` lies. */
typedef enum { CALLS_NOTHING, CALLS_IT, CALLS_OTHER, CALLS_INDIRECTLY } CallTarget;

CallTarget walk_call_target(Walk *walk, const Frame *frame, AddressRange function, const Frame *caller);
