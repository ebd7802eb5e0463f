#include "unwind/unwind.h"

#include "base/alloc.h"
#include "unwind/fp_recovery.h"
#include "unwind/link_recovery.h"

struct Unwinder {
    UnwindMethod method;
    RuleCache *rules;
    Libunwind *libunwind;
    CallerCache callers;
    NativeStack scratch[2];
    StackReader reader;
    uint64_t sleeper_depth; /* of the last one, in bytes: the threads of a pool are alike */
};

Unwinder *unwinder_create(UnwindMethod method, const DebugSearch *search)
{
    Unwinder *unwinder = xmalloc(sizeof *unwinder);
    unwinder->method = method;
    unwinder->sleeper_depth = 0;
    unwinder->callers = (CallerCache){0};
    unwinder->rules = rules_create(search);
    unwinder->libunwind = libunwind_create(unwinder->rules);
    return unwinder;
}

void unwinder_destroy(Unwinder *unwinder)
{
    if (!unwinder)
        return;
    callers_deinit(&unwinder->callers);
    libunwind_destroy(unwinder->libunwind);
    rules_destroy(unwinder->rules);
    free(unwinder);
}

void unwinder_forget_module(Unwinder *unwinder, const Module *module)
{
    callers_forget_module(&unwinder->callers, module);
    libunwind_forget_module(unwinder->libunwind, module);
    rules_forget_module(unwinder->rules, module);
}

static void walk_from_leaf(Unwinder *unwinder, Walk *walk, Frame *leaf, NativeStack *stack)
{
    uint64_t start = 0;
    LinkRecovery link = LINK_REGISTER_LOST;
    const Capture *capture = walk->stepper.reader->capture;
    if (capture->asleep && arch_link_call_size() && !registers_have(&capture->registers, walk->stepper.fp))
        link = recover_link_register(walk, &unwinder->callers, leaf, unwinder->scratch, &start);
    walk_recovering(walk, leaf, stack, unwinder->scratch);
    stack->is_rough = link == LINK_REGISTER_IN_FUNCTION;
    if (stack->is_rough && stack->count > 1) {
        stack->frames[1].address = start;
        stack->frames[1].is_return = false;
    }
}

static Walk begin_walk(Unwinder *unwinder, AddressSpace *space, const Capture *capture)
{
    StackReader *reader = &unwinder->reader;
    stack_reader_start(reader, capture, unwinder->sleeper_depth);
    rules_begin_walk(unwinder->rules, (uintptr_t)space, capture->memory, capture->registers.word_size);
    return (Walk){.method = unwinder->method,
                  .space = space,
                  .source = capture->asleep ? ADDRESS_OF_ASLEEP : ADDRESS_OF_MOVING,
                  .rules = unwinder->rules,
                  .libunwind = unwinder->libunwind,
                  .stepper = stepper_for(reader)};
}

void unwinder_walk(Unwinder *unwinder, AddressSpace *space, const Capture *capture, NativeStack *stack)
{
    Walk walk = begin_walk(unwinder, space, capture);
    const StackReader *reader = &unwinder->reader;
    Frame frame = {.registers = capture->registers};
    stack->count = stack->gap = 0;
    stack->end = UNWIND_LOST;
    stack->is_rough = stack->has_go = false;
    if (arch_can_sample(capture->registers.word_size) && walk_enter(&walk, &frame, false))
        walk_from_leaf(unwinder, &walk, &frame, stack);
    /* Pausing the thread gives nothing more if its registers were all there. */
    if (stack->end == UNWIND_NEEDS_REGISTER && registers_have(&capture->registers, walk.stepper.fp))
        stack->end = UNWIND_LOST;
    if (capture->asleep && stack->count)
        unwinder->sleeper_depth = stack->frames[stack->count - 1].sp - stack->frames[0].sp;
    stack->missing_address = stack->end == UNWIND_OUT_OF_COPY ? reader->missed : 0;
    memcpy(stack->used_up_to, reader->used_up_to, sizeof stack->used_up_to);
}

Registers unwinder_registers_at(Unwinder *unwinder, AddressSpace *space, const Capture *capture,
                                const NativeStack *stack, size_t index)
{
    Walk walk = begin_walk(unwinder, space, capture);
    Frame frames[2] = {{.registers = capture->registers}};
    bool reached = index < stack->count && walk_enter(&walk, &frames[0], false);
    for (size_t i = 0; reached && i < index; i++)
        reached = walk_step(&walk, &frames[i % 2], &frames[(i + 1) % 2]) == STEP_DONE;
    const Registers *registers = &frames[index % 2].registers;
    return reached && registers_sp(registers) == stack->frames[index].sp ? *registers : (Registers){0};
}
