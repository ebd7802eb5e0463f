#include "runtime/python/frame_validation.h"

enum {
    LONG_STANDING = 64, /* walks, of which there are two for each sample */
    WARM_UP = 12,       /* samples, before which too few rivals are known to tell a stale pointer */
    LONGEST_INSTRUCTION = 24,
    MOST_SEARCHED_BYTES = 64 << 10,
};

typedef struct {
    const Layout *layout;
    const Registers *registers; /* of the innermost eval loop */
    const uint8_t *bytes;       /* the stack, from the leaf to the end of the innermost eval loop's frame */
    size_t size;
    Span eval_frame;
    size_t eval_count;
    size_t site; /* the bit for where it is */
    bool whole, in_eval;
} Evidence;

void frame_validator_observe(FrameValidator *validator, const Walk *walk)
{
    VECTOR_RESERVE(&validator->seen, walk->count);
    bool same_callers = true;
    for (size_t depth = 0; depth < walk->count; depth++) {
        const RawFrame *frame = &walk->frames[walk->count - 1 - depth];
        SeenFrame *before = &validator->seen.items[depth];
        same_callers = same_callers && depth < validator->seen.count && before->address == frame->address &&
                       before->code == frame->code;
        if (!same_callers)
            *before = (SeenFrame){.address = frame->address, .code = frame->code};
        if (before->instruction != frame->instruction)
            before->instruction_age = 0;
        before->instruction = frame->instruction;
        before->age += before->age < LONG_STANDING;
        before->instruction_age += before->instruction_age < LONG_STANDING;
    }
    validator->seen.count = walk->count;
}

static Evidence gather(const Placer *placer, const RuntimeSample *sample)
{
    const NativeStack *native = sample->native;
    const StackWindow *window = &sample->capture->windows[0];
    size_t eval = placer_next_eval(placer, native, 0);
    Evidence evidence = {.layout = &placer->binary->layout,
                         .registers = &sample->loop_registers,
                         .eval_count = placer_count_evals(placer, native),
                         .whole = native->end == UNWIND_AT_ROOT,
                         .in_eval = !eval};
    if (eval + 1 >= native->count)
        return evidence;
    evidence.site = hash_number(native->frames[eval].address) % SITE_BITS;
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

/* Whether the capture has a pointer into the span. */
typedef bool Search(const Evidence *evidence, Span span);

static bool in_registers(const Evidence *evidence, Span span)
{
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (evidence->registers->known >> i & 1 && span_contains(span, evidence->registers->value[i]))
            return true;
    return false;
}

static bool anywhere(const Evidence *evidence, Span span)
{
    for (size_t offset = 0; offset + 8 <= evidence->size; offset += 8)
        if (span_contains(span, field_64(evidence->bytes, offset)))
            return true;
    return in_registers(evidence, span);
}

/* Registers are live. The stack keeps stale pointers too, so it serves only at the calls that spill. */
static Search *choose_search(const FrameValidator *validator, const Evidence *evidence)
{
    bool keeps_in_register = validator->register_sites[evidence->site / 64] >> evidence->site % 64 & 1;
    return keeps_in_register || validator->samples < WARM_UP ? in_registers : anywhere;
}

/* Narrower than its mark, which a register may still point into by chance. */
static Span find_position(const Evidence *evidence, const RawFrame *frame)
{
    return evidence->layout->version < PYTHON(3, 11) ? (Span){frame->address, 1}
                                                     : (Span){frame->instruction, LONGEST_INSTRUCTION};
}

/* What the eval loop points into while it runs the frame, and no other. Up to 3.10 a code object reuses its
 * own frame; later, functions take turns at one address. */
static Span find_mark(const Evidence *evidence, const Walk *walk, const DecodedFrame *decoded, size_t index)
{
    return evidence->layout->version < PYTHON(3, 11) ? (Span){walk->frames[index].address, 1}
                                                     : decoded[index].bytecode;
}

static void note_innermost(FrameValidator *validator, Span mark)
{
    for (size_t i = 0; i < RECENT_FUNCTIONS; i++)
        if (validator->recent[i].address == mark.address)
            return;
    validator->recent[validator->next_recent++ % RECENT_FUNCTIONS] = mark;
}

/* A pointer to some function outside the chain from `first` on leaves the matter open. */
static bool has_rival(const FrameValidator *validator, const Evidence *evidence, Search *search,
                      const Walk *walk, const DecodedFrame *decoded, size_t first)
{
    for (const Span *recent = validator->recent; recent < validator->recent + RECENT_FUNCTIONS; recent++) {
        size_t i = first;
        while (i < walk->count && find_mark(evidence, walk, decoded, i).address != recent->address)
            i++;
        if (recent->size && i == walk->count && search(evidence, *recent))
            return true;
    }
    return false;
}

static bool belongs_to_loop(const Evidence *evidence, const Walk *walk, size_t index)
{
    const RawFrame *frame = &walk->frames[index];
    if (evidence->layout->version < PYTHON(3, 11))
        return evidence->whole ? walk->count - index == evidence->eval_count : !index;
    return span_contains(evidence->eval_frame, frame->anchor) &&
           anywhere(evidence, (Span){frame->address, 1});
}

static bool was_innermost(FrameValidator *validator, const Evidence *evidence, const Walk *walk,
                          const DecodedFrame *decoded, size_t index)
{
    if (!evidence->size || validator->seen.items[walk->count - 1 - index].age < 2 ||
        !belongs_to_loop(evidence, walk, index))
        return false;
    Span mark = find_mark(evidence, walk, decoded, index);
    bool is_live = in_registers(evidence, find_position(evidence, &walk->frames[index]));
    if (is_live && !evidence->in_eval)
        validator->register_sites[evidence->site / 64] |= (uint64_t)1 << evidence->site % 64;
    Search *search = is_live ? in_registers : choose_search(validator, evidence);
    return search(evidence, mark) && !has_rival(validator, evidence, search, walk, decoded, index);
}

/* In the loop itself, any moment's line is a fair sample. Under a callee it must be the capture's. */
static bool knows_line(const FrameValidator *validator, const Evidence *evidence, const Walk *walk,
                       size_t index)
{
    return evidence->in_eval ||
           validator->seen.items[walk->count - 1 - index].instruction_age == LONG_STANDING ||
           (evidence->layout->version >= PYTHON(3, 11) &&
            choose_search(validator, evidence)(evidence, find_position(evidence, &walk->frames[index])));
}

/* Replaces the first `dropped` frames with one unknown frame for each anchor. */
static void replace_leaf(Walk *walk, DecodedFrame *decoded, size_t dropped, const uint64_t *anchors,
                         size_t count)
{
    size_t kept = walk->count - dropped;
    count = count < MAX_RUNTIME_FRAMES - kept ? count : MAX_RUNTIME_FRAMES - kept;
    memmove(walk->frames + count, walk->frames + dropped, kept * sizeof *walk->frames);
    memmove(decoded + count, decoded + dropped, kept * sizeof *decoded);
    for (size_t i = 0; i < count; i++) {
        walk->frames[i] = (RawFrame){.anchor = anchors[i]};
        decoded[i] = (DecodedFrame){.function = &python_unknown_function};
    }
    walk->count = count + kept;
    walk->gap = walk->gap > dropped ? walk->gap - dropped + count : 0;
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

void frame_validator_filter(FrameValidator *validator, const Placer *placer, const RuntimeSample *sample,
                            Walk *walk, DecodedFrame *decoded)
{
    frame_validator_observe(validator, walk);
    validator->samples++;
    Evidence evidence = gather(placer, sample);
    if (walk->count)
        note_innermost(validator, find_mark(&evidence, walk, decoded, 0));
    for (size_t i = 0; i < walk->count; i++) {
        if (was_innermost(validator, &evidence, walk, decoded, i)) {
            if (!knows_line(validator, &evidence, walk, i))
                decoded[i].line = 0;
            replace_leaf(walk, decoded, i, NULL, 0);
            return;
        }
    }
    bool pairs_off = placer->binary->version < PYTHON(3, 11);
    size_t kept = 0, most = !pairs_off ? walk->count : evidence.whole ? evidence.eval_count : 0;
    for (; kept < walk->count && kept < most && validator->seen.items[kept].age == LONG_STANDING; kept++)
        if (validator->seen.items[kept].instruction_age < LONG_STANDING)
            decoded[walk->count - 1 - kept].line = 0;
    uint64_t anchors[MAX_NATIVE_FRAMES];
    size_t count = list_unexplained(placer, sample->native, walk, kept, anchors);
    replace_leaf(walk, decoded, walk->count - kept, anchors, count);
}
