/* Reading ARM64 code: calls, stubs and the layout of frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "skipping.h"

#ifdef __aarch64__
#include "arch/aarch64/first_argument.h"
#include "arch/analysis.h"
#include "arch/calls.h"

typedef struct {
    Code code;
    AddressRange function;
    uint64_t mark;
} Sample;

static Sample sample_of(const uint8_t *start, const uint8_t *mark, const uint8_t *end)
{
    AddressRange range = {(uintptr_t)start, (uintptr_t)end};
    return (Sample){{start, range.start, range.end, WORD}, range, (uintptr_t)mark};
}

/* Assembles the two texts, with a mark between them. %3 is the variable `slot`. */
#define ASSEMBLE(before, after)                                                                              \
    ({                                                                                                       \
        const uint8_t *start, *mark, *end;                                                                   \
        __asm__ volatile("adr %0, 7f; adr %1, 8f; adr %2, 9f; b 9f; 7:" before "; 8:" after "; 9:"           \
                         : "=r"(start), "=r"(mark), "=r"(end)                                                \
                         : "S"(&slot));                                                                      \
        sample_of(start, mark, end);                                                                         \
    })

#define ENTRY_OF_PLT "adrp x16, %3; ldr x17, [x16, :lo12:%3]; add x16, x16, :lo12:%3;"
#define FRAME "stp x29, x30, [sp, -32]!; mov x29, sp;"
#define LEAVE "ldp x29, x30, [sp], 32; ret;"

static uint64_t slot;

static void assert_call(Call call, CallKind kind, uint64_t address)
{
    assert_int_equal(call.kind, kind);
    assert_int_equal(call.address, address);
}

static Call call_in(Sample it)
{
    return arch_call_before(it.code.bytes, it.mark - it.code.start, it.mark, WORD);
}

static Call stub_in(Sample it)
{
    return arch_stub_at(it.code.bytes, it.code.end - it.code.start, it.code.start, 0, WORD);
}

static void calls(void **state)
{
    (void)state;
    Sample direct = ASSEMBLE("nop; bl 7b", "");
    assert_call(call_in(direct), CALL_DIRECT, direct.code.start);
    assert_call(call_in(ASSEMBLE("ldr x1, [x0]; blr x1", "")), CALL_INDIRECT, 0);
    assert_call(call_in(ASSEMBLE(".inst 0xd63f083f /* blraaz x1 */", "")), CALL_INDIRECT, 0);
    assert_call(call_in(ASSEMBLE("adrp x2, %3; mov w0, 1; ldr x3, [x2, :lo12:%3]; mov x1, x19; blr x3", "")),
                CALL_VIA_SLOT, (uintptr_t)&slot);
    assert_call(call_in(ASSEMBLE("adrp x3, %3; ldr x3, [x3, :lo12:%3]; ldr x3, [x3]; blr x3", "")),
                CALL_INDIRECT, 0);
    assert_call(call_in(ASSEMBLE("b 7b", "")), CALL_NONE, 0);
    assert_call(call_in(ASSEMBLE("bl 7b; .byte 0, 0", ".byte 0, 0")), CALL_NONE, 0);
}

static void stubs(void **state)
{
    (void)state;
    assert_call(stub_in(ASSEMBLE(ENTRY_OF_PLT, "br x17")), CALL_VIA_SLOT, (uintptr_t)&slot);
    assert_call(stub_in(ASSEMBLE("hint 34;" ENTRY_OF_PLT, "hint 12; br x17")), CALL_VIA_SLOT,
                (uintptr_t)&slot);
    assert_call(stub_in(ASSEMBLE("adrp x16, %3; add x16, x16, :lo12:%3", "br x16")), CALL_DIRECT,
                (uintptr_t)&slot);
    assert_call(stub_in(ASSEMBLE(ENTRY_OF_PLT, "")), CALL_NONE, 0);
    assert_call(stub_in(ASSEMBLE(FRAME, LEAVE)), CALL_NONE, 0);

    FrameRule rule;
    Sample first = ASSEMBLE("stp x16, x30, [sp, -16]!;" ENTRY_OF_PLT, "br x17");
    assert_true(arch_rule_in_stub(&first.code, first.mark, &rule));
    assert_int_equal(rule.cfa.offset, 16);
    assert_true(arch_rule_in_stub(&first.code, first.code.start, &rule));
    assert_int_equal(rule.cfa.offset, 0);
    Sample beyond = ASSEMBLE(ENTRY_OF_PLT "br x17", FRAME);
    assert_false(arch_rule_in_stub(&beyond.code, beyond.mark, &rule));
}

static void lazy_binding_counts_what_the_stub_pushed(void **state)
{
    (void)state;
    FrameRule rule = {.cfa = saved_as(0, SP, 208), .return_address = saved_at(0, BASE_CFA, 8)};
    assert_true(arch_mend_table_rule(&rule));
    assert_true(rule.cfa.offset == 224 && rule.return_address.offset == -8);
    assert_false(arch_mend_table_rule(&rule));
}

static void assert_skips_to_mark(Sample it, CallKind kind, uint64_t destination)
{
    assert_int_equal(arch_next_reference(&it.code, it.code.start, kind, destination), it.mark);
}

static void references(void **state)
{
    (void)state;
    Sample back = ASSEMBLE("mov x0, 1; bl 9f; blr x1", "bl 7b"), ahead = ASSEMBLE("b 7b", "b 9f; ret");
    assert_skips_to_mark(back, CALL_DIRECT, back.code.start);
    assert_skips_to_mark(ahead, CALL_DIRECT, ahead.code.end);
    assert_skips_to_mark(ASSEMBLE("bl 7b; adrp x3, %3; br x3", "blr x3"), CALL_VIA_SLOT, 0);
    assert_skips_to_mark(ASSEMBLE("ret", ENTRY_OF_PLT), CALL_VIA_SLOT, 0);
    assert_skips_to_mark(ASSEMBLE("ret", "hint 34;" ENTRY_OF_PLT), CALL_VIA_SLOT, 0);
    assert_skips_to_mark(ASSEMBLE("bl 7b; ret", ""), CALL_VIA_SLOT, 0);
}

static void getters(void **state)
{
    (void)state;
    Sample samples[] = {ASSEMBLE("adrp x0, %3; ldr x0, [x0, :lo12:%3]", "ret"),
                        ASSEMBLE("adrp x0, %3; add x0, x0, :lo12:%3; ldr x0, [x0]", "ret")};
    for (const Sample *it = samples; it < samples + 2; it++)
        assert_int_equal(
            arch_variable_of_getter(it->code.bytes, it->code.end - it->code.start, it->code.start),
            (uintptr_t)&slot);
}

/* With the frame pointer `span` above the stack pointer. */
static int64_t height_of(const FrameRule *rule, SavedRegister saved, int64_t span)
{
    int64_t cfa = rule->cfa.offset + (rule->cfa.base == FP ? span : 0);
    return saved.offset + (saved.base == BASE_CFA ? cfa : saved.base == FP ? span : 0);
}

/* All three ways of reading the function must agree. */
static void assert_frame(Sample it, int64_t size, int64_t return_slot, int64_t span)
{
    FrameRule rules[3];
    assert_true(arch_rule_from_entry(&it.code, it.function, it.mark, true, &rules[0]));
    assert_true(arch_rule_from_exit(&it.code, it.mark, true, &rules[1]));
    assert_true(arch_rule_from_likely_entry(&it.code, it.mark, true, &rules[2]));
    for (const FrameRule *rule = rules; rule < rules + 3; rule++) {
        assert_int_equal(height_of(rule, rule->cfa, span), size);
        assert_int_equal(rule->return_address.how, SAVED_AT);
        assert_int_equal(height_of(rule, rule->return_address, span), return_slot);
    }
}

static void frames(void **state)
{
    (void)state;
    assert_frame(ASSEMBLE("hint 25;" FRAME "bl 9f", "ldp x29, x30, [sp], 32; hint 29; ret"), 32, 8, 0);
    assert_frame(ASSEMBLE("cbz x0, 1f; str x30, [sp, -16]!; bl 9f", "ldr x30, [sp], 16; 1: ret"), 16, 0, 0);
    assert_frame(ASSEMBLE("sub sp, sp, 64; stp x29, x30, [sp, 48]; add x29, sp, 48; bl 9f",
                          "ldp x29, x30, [sp, 48]; add sp, sp, 64; ret"),
                 64, 56, 48);
    assert_frame(ASSEMBLE("mov x12, 16; movk x12, 2, lsl 16; sub sp, sp, x12; stp x29, x30, [sp]; blr x0",
                          "ldp x29, x30, [sp]; add sp, sp, 16; add sp, sp, 32, lsl 12; br x16"),
                 0x20010, 8, 0);
}

static void a_leaf_returns_through_the_link_register(void **state)
{
    (void)state;
    FrameRule rule;
    Sample leaf = ASSEMBLE("sub sp, sp, 16; svc 0", "add sp, sp, 16; ret");
    assert_true(arch_rule_from_exit(&leaf.code, leaf.mark, false, &rule));
    assert_true(rule.cfa.offset == 16 && rule.return_address.how == SAVED_AS &&
                rule.return_address.base == LR);
}

static void go_frames_are_found_from_the_stack_pointer(void **state)
{
    (void)state;
    FrameRule rule;
    Sample it = ASSEMBLE("str x30, [sp, -96]!; stur x29, [sp, -8]; sub x29, sp, 8; bl 9f", "");
    assert_true(arch_rule_from_entry(&it.code, it.function, it.mark, true, &rule));
    assert_true(rule.cfa.base == SP && rule.cfa.offset == 96 && rule.return_address.offset == -96);

    Sample growing = ASSEMBLE("mov x3, x30; bl 9f", "b 7b");
    assert_true(arch_rule_from_entry(&growing.code, growing.function, growing.mark, true, &rule));
    assert_true(rule.return_address.how == SAVED_AS && rule.return_address.base == 3);
}

static void the_next_function_says_nothing_of_a_call_that_never_returns(void **state)
{
    (void)state;
    FrameRule rule;
    Sample it = ASSEMBLE(FRAME "bl 9f", FRAME "bl 9f;" LEAVE);
    assert_false(arch_rule_from_exit(&it.code, it.mark, true, &rule));
}

static void assert_span(Sample it, uint32_t least, uint32_t most)
{
    FrameSpan span = arch_frame_span(&it.code, it.function, it.mark, true);
    assert_int_equal(span.least, least);
    assert_int_equal(span.most, most);
}

static void spans(void **state)
{
    (void)state;
    assert_span(ASSEMBLE(FRAME "sub sp, sp, 48; bl 9f", "mov sp, x29;" LEAVE), 48, 48);
    assert_span(ASSEMBLE(FRAME "sub sp, sp, 48; sub sp, sp, x0; bl 9f", "mov sp, x29;" LEAVE), 48,
                UINT32_MAX);
    assert_span(ASSEMBLE(FRAME "1: sub sp, sp, 16; cbnz x0, 1b; bl 9f", "mov sp, x29;" LEAVE), 0, UINT32_MAX);
}

static unsigned copy_in(Sample it)
{
    return first_argument_copy(&it.code, it.mark);
}

static void copies_of_the_first_argument(void **state)
{
    (void)state;
    assert_int_equal(copy_in(ASSEMBLE("bl 9f; mov x0, x21; mov x8, 22", "svc 0")), 21);
    assert_int_equal(copy_in(ASSEMBLE("sxtw x19, w0; cbz w5, 9f; mov x0, x19", "svc 0")), 19);
    assert_int_equal(copy_in(ASSEMBLE("mov x3, x0; str x3, [sp]; cbz w5, 9f", "svc 0")), 3);
    assert_int_equal(copy_in(ASSEMBLE("mov x0, x1; mov x1, x2", "svc 0")), NO_REGISTER);
    assert_int_equal(copy_in(ASSEMBLE("mov x0, x19; ldp w1, w19, [sp]", "svc 0")), NO_REGISTER);
    assert_int_equal(copy_in(ASSEMBLE("mov x0, x19; ldrsw x19, [x1]", "svc 0")), NO_REGISTER);
    assert_int_equal(copy_in(ASSEMBLE("mov x0, x19", "svc 0; mov x0, x20; b 8b")), NO_REGISTER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls),
        cmocka_unit_test(stubs),
        cmocka_unit_test(lazy_binding_counts_what_the_stub_pushed),
        cmocka_unit_test(references),
        cmocka_unit_test(getters),
        cmocka_unit_test(frames),
        cmocka_unit_test(a_leaf_returns_through_the_link_register),
        cmocka_unit_test(go_frames_are_found_from_the_stack_pointer),
        cmocka_unit_test(the_next_function_says_nothing_of_a_call_that_never_returns),
        cmocka_unit_test(spans),
        cmocka_unit_test(copies_of_the_first_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
    return skip_program("this CPU is not ARM64");
}
#endif
