#include <string.h>

#include "naming/named_frame.h"

enum { FOLDED_READINGS = READING_MIXED | READING_NATIVE };

/* Frames `first` to `last` of a stack, leaf first. */
typedef struct {
    size_t first, last;
} Run;

static bool is_machine_frame(const NamedFrame *frame)
{
    return frame->origin && (frame->origin->kind == TRACE_NATIVE || frame->origin->kind == TRACE_ANONYMOUS);
}

/* The machine frame that called frame `index`, or NULL. Python frames may lie between them. */
static const NamedFrame *caller_of(const NamedStack *stack, size_t index)
{
    while (++index < stack->count)
        if (is_machine_frame(&stack->items[index]))
            return &stack->items[index];
    return NULL;
}

static void hide(NamedStack *stack, Run run)
{
    for (size_t i = run.first; i <= run.last; i++)
        stack->items[i].readings &= ~(unsigned)FOLDED_READINGS;
}

static void insert(NamedStack *stack, size_t index, NamedFrame frame)
{
    VECTOR_PUSH(stack, frame);
    memmove(stack->items + index + 1, stack->items + index, (stack->count - 1 - index) * sizeof frame);
    stack->items[index] = frame;
}

/* One frame stands for the run, and is the same whichever private functions were at work. */
static NamedFrame stand_in(const NamedFrame *frame, const char *public_name)
{
    return (NamedFrame){.name = public_name ? public_name : frame->name,
                        .module = frame->module,
                        .readings = FOLDED_READINGS,
                        .has_symbol = public_name || frame->has_symbol,
                        .in_c_library = true};
}

static bool find_by_call_site(const NamedStack *stack, Run run, Symbolizer *symbolizer, NamedFrame *entry)
{
    const NamedFrame *caller = caller_of(stack, run.last), *outermost = &stack->items[run.last];
    if (!caller || caller->origin->kind != TRACE_NATIVE || !caller->origin->is_return)
        return false;
    const char *name = symbolizer_called_in(symbolizer, caller->origin->module, caller->origin->address,
                                            outermost->origin->module);
    *entry = stand_in(outermost, name);
    return name != NULL;
}

static bool find_by_symbol(const NamedStack *stack, Run run, Symbolizer *symbolizer, NamedFrame *entry)
{
    for (size_t i = run.last + 1; i-- > run.first;) {
        const NamedFrame *frame = &stack->items[i];
        const char *name = symbolizer_public_name(symbolizer, frame->origin->module, frame->name);
        bool starts_thread =
            name && i + 1 == stack->count && i > 0 && (!strcmp(name, "clone") || !strcmp(name, "clone3"));
        if (name && !starts_thread) {
            *entry = stand_in(frame, name);
            return true;
        }
    }
    return false;
}

/* Returns the index of the first frame after the run. */
static size_t fold_run(NamedStack *stack, Run run, Symbolizer *symbolizer)
{
    size_t after = run.last + 1;
    bool is_started = after + 1 == stack->count && stack->items[after].is_entry_point;
    bool at_root = is_started || after == stack->count;
    bool at_leaf = !run.first || stack->items[run.first - 1].language == LANGUAGE_KERNEL;
    hide(stack, (Run){run.first, run.last + is_started});

    NamedFrame entry;
    bool found = (!at_root && find_by_call_site(stack, run, symbolizer, &entry)) ||
                 find_by_symbol(stack, run, symbolizer, &entry);
    if (!found && at_root && !at_leaf)
        return after;
    insert(stack, after, found ? entry : stand_in(&stack->items[at_root ? run.first : run.last], NULL));
    return after + 1;
}

void fold_c_library(NamedStack *stack, Symbolizer *symbolizer)
{
    for (size_t i = 0; i < stack->count;) {
        if (stack->items[i].is_signal_return) {
            hide(stack, (Run){i, i});
            insert(stack, i + 1,
                   (NamedFrame){.name = "[signal]",
                                .language = LANGUAGE_MARKER,
                                .readings = FOLDED_READINGS,
                                .has_symbol = true});
            i += 2;
        } else if (stack->items[i].in_c_library) {
            Run run = {i, i};
            while (run.last + 1 < stack->count && stack->items[run.last + 1].in_c_library &&
                   !stack->items[run.last + 1].is_signal_return)
                run.last++;
            i = fold_run(stack, run, symbolizer);
        } else {
            i++;
        }
    }
}
