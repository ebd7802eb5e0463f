#include "python/witness.h"

enum {
    LONG_STANDING = 64, /* walks, of which there are two for each sample */
    LONGEST_INSTRUCTION = 24,
    MOST_SEARCHED_BYTES = 64 << 10,
};

typedef struct {
    const Layout *layout;
    const Registers *registers;
    const uint8_t *bytes; /* the stack, from the leaf to the end of the innermost eval loop's frame */
    size_t size;
    Span eval_frame;
    size_t eval_count;
    bool whole, in_eval;
} Evidence;

void witness_observe(Witness *witness, const Walk *walk)
{
    VECTOR_RESERVE(&witness->seen, walk->count);
    bool same_callers = true;
    for (size_t depth = 0; depth < walk->count; depth++) {
        const RawFrame *frame = &walk->frames[walk->count - 1 - depth];
        SeenFrame *before = &witness->seen.items[depth];
        same_callers = same_callers && depth < witness->seen.count && before->address == frame->address &&
                       before->code == frame->code;
        if (!same_callers)
            *before = (SeenFrame){.address = frame->address, .code = frame->code};
        if (before->instruction != frame->instruction)
            before->instruction_age = 0;
        before->instruction = frame->instruction;
        before->age += before->age < LONG_STANDING;
        before->instruction_age += before->instruction_age < LONG_STANDING;
    }
    witness->seen.count = walk->count;
}

static Evidence gather(const Placer *placer, const PythonSample *sample)
{
    const NativeStack *native = sample->native;
    const StackWindow *window = &sample->capture->windows[0];
    size_t eval = placer_next_eval(placer, native, 0);
    Evidence evidence = {.layout = &placer->binary->layout,
                         .registers = &sample->capture->registers,
                         .eval_count = placer_count_evals(placer, native),
                         .whole = native->end == UNWIND_AT_ROOT,
                         .in_eval = !eval};
    if (eval + 1 >= native->count)
        return evidence;
    uint64_t low = native->frames[0].sp - window->address,
             high = native->frames[eval + 1].sp - window->address;
    if (low < high && high <= window->size && high - low <= MOST_SEARCHED_BYTES) {
        evidence.bytes = window->bytes + low;
        evidence.size = high - low;
        evidence.eval_frame =
            (Span){native->frames[eval].sp, native->frames[eval + 1].sp - native->frames[eval].sp};
    }
    return evidence;
}

static bool points_into(const Evidence *evidence, Span span)
{
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (evidence->registers->known >> i & 1 && span_contains(span, evidence->registers->value[i]))
            return true;
    for (size_t offset = 0; offset + 8 <= evidence->size; offset += 8)
        if (span_contains(span, field_64(evidence->bytes, offset)))
            return true;
    return false;
}

static void note_innermost(Witness *witness, Span bytecode)
{
    for (size_t i = 0; i < RECENT_FUNCTIONS; i++)
        if (witness->recent[i].address == bytecode.address)
            return;
    witness->recent[witness->next_recent++ % RECENT_FUNCTIONS] = bytecode;
}

/* Stale pointers linger on the stack, so one into some function outside the chain leaves the matter open. */
static bool has_rival(const Witness *witness, const Evidence *evidence, const DecodedFrame *chain,
                      size_t count)
{
    for (const Span *recent = witness->recent; recent < witness->recent + RECENT_FUNCTIONS; recent++) {
        size_t i = 0;
        while (i < count && chain[i].bytecode.address != recent->address)
            i++;
        if (recent->size && i == count && points_into(evidence, *recent))
            return true;
    }
    return false;
}

/* The eval loop keeps its frame and its next instruction in registers, which its callees save on the stack.
 * Up to 3.10 a code object reuses its own frame; later, functions take turns at one address. */
static bool was_innermost(const Witness *witness, const Evidence *evidence, const Walk *walk,
                          const DecodedFrame *decoded, size_t index)
{
    const RawFrame *frame = &walk->frames[index];
    size_t depth = walk->count - index;
    if (!evidence->size || witness->seen.items[depth - 1].age < 2)
        return false;
    if (evidence->layout->version < PYTHON(3, 11))
        return (evidence->whole ? depth == evidence->eval_count : !index) &&
               points_into(evidence, (Span){frame->address, 1});
    return span_contains(evidence->eval_frame, frame->anchor) &&
           points_into(evidence, (Span){frame->address, 1}) &&
           points_into(evidence, decoded[index].bytecode) &&
           !has_rival(witness, evidence, decoded + index, depth);
}

/* In the loop itself, one moment's line is as fair a sample as another's. Under a callee it must be the same.
 */
static bool knows_line(const Evidence *evidence, const RawFrame *frame, const SeenFrame *seen)
{
    return evidence->in_eval || seen->instruction_age == LONG_STANDING ||
           (evidence->layout->version >= PYTHON(3, 11) &&
            points_into(evidence, (Span){frame->instruction, LONGEST_INSTRUCTION}));
}

/* Replaces the first `dropped` frames with one unknown frame for each anchor. */
static void replace_leaf(Walk *walk, DecodedFrame *decoded, size_t dropped, const uint64_t *anchors,
                         size_t count)
{
    size_t kept = walk->count - dropped;
    count = count < MAX_PYTHON_FRAMES - kept ? count : MAX_PYTHON_FRAMES - kept;
    memmove(walk->frames + count, walk->frames + dropped, kept * sizeof *walk->frames);
    memmove(decoded + count, decoded + dropped, kept * sizeof *decoded);
    for (size_t i = 0; i < count; i++) {
        walk->frames[i] = (RawFrame){.anchor = anchors[i]};
        decoded[i] = (DecodedFrame){.function = &python_unknown_function};
    }
    walk->count = count + kept;
}

/* The calls of the eval loop that the `kept` frames at the root do not account for. */
static size_t list_unexplained(const Placer *placer, const NativeStack *native, const Walk *walk, size_t kept,
                               uint64_t *anchors)
{
    uint64_t limit = kept ? walk->frames[walk->count - kept].anchor : 0;
    size_t count = 0;
    for (size_t i = placer_next_eval(placer, native, 0); i < native->count;
         i = placer_next_eval(placer, native, i + 1))
        if (!limit || native->frames[i].sp <= limit)
            anchors[count++] = native->frames[i].sp;
    if (placer->binary->version < PYTHON(3, 11))
        return count > kept ? count - kept : 0;
    return count;
}

void witness_filter(Witness *witness, const Placer *placer, const PythonSample *sample, Walk *walk,
                    DecodedFrame *decoded)
{
    witness_observe(witness, walk);
    if (walk->count)
        note_innermost(witness, decoded[0].bytecode);
    Evidence evidence = gather(placer, sample);
    for (size_t i = 0; i < walk->count; i++) {
        if (was_innermost(witness, &evidence, walk, decoded, i)) {
            if (!knows_line(&evidence, &walk->frames[i], &witness->seen.items[walk->count - 1 - i]))
                decoded[i].line = 0;
            replace_leaf(walk, decoded, i, NULL, 0);
            return;
        }
    }
    bool pairs_off = placer->binary->version < PYTHON(3, 11);
    size_t kept = 0, most = !pairs_off ? walk->count : evidence.whole ? evidence.eval_count : 0;
    for (; kept < walk->count && kept < most && witness->seen.items[kept].age == LONG_STANDING; kept++)
        if (witness->seen.items[kept].instruction_age < LONG_STANDING)
            decoded[walk->count - 1 - kept].line = 0;
    uint64_t anchors[MAX_NATIVE_FRAMES];
    size_t count = list_unexplained(placer, sample->native, walk, kept, anchors);
    replace_leaf(walk, decoded, walk->count - kept, anchors, count);
}
