#include "unwind/unwind.h"

#include "base/alloc.h"
#include "unwind/recovery.h"

struct Unwinder {
    UnwindMethod method;
    RuleCache *rules;
    GeneralUnwinder *general;
    NativeStack scratch;
    StackReader reader;
};

Unwinder *unwinder_create(UnwindMethod method, const DebugSearch *search)
{
    Unwinder *unwinder = xmalloc(sizeof *unwinder);
    unwinder->method = method;
    unwinder->rules = rules_create(search);
    unwinder->general = general_create(unwinder->rules);
    return unwinder;
}

void unwinder_destroy(Unwinder *unwinder)
{
    if (!unwinder)
        return;
    general_destroy(unwinder->general);
    rules_destroy(unwinder->rules);
    free(unwinder);
}

void unwinder_walk(Unwinder *unwinder, AddressSpace *space, const Capture *capture, NativeStack *stack)
{
    StackReader *reader = &unwinder->reader;
    stack_reader_start(reader, capture);
    rules_begin_walk(unwinder->rules, (uintptr_t)space, capture->tid, capture->registers.word_size);
    Walk walk = {.method = unwinder->method,
                 .space = space,
                 .source = capture->asleep ? ADDRESS_OF_ASLEEP : ADDRESS_OF_MOVING,
                 .rules = unwinder->rules,
                 .general = unwinder->general,
                 .stepper = stepper_for(reader)};
    Frame frame = {.registers = capture->registers};
    stack->count = 0;
    stack->end = UNWIND_LOST;
    if (walk_enter(&walk, &frame, false))
        walk_from(&walk, &frame, stack);
    while (stack->end == UNWIND_NEEDS_REGISTER && recover_frame_pointer(&walk, &frame, &unwinder->scratch)) {
        stack->count--;
        walk_from(&walk, &frame, stack);
    }
    /* Pausing the thread gives nothing more if its registers were all there. */
    if (stack->end == UNWIND_NEEDS_REGISTER && registers_have(&capture->registers, walk.stepper.fp))
        stack->end = UNWIND_LOST;
    stack->missing_address = stack->end == UNWIND_OUT_OF_COPY ? reader->missed : 0;
    memcpy(stack->used_up_to, reader->used_up_to, sizeof stack->used_up_to);
}
