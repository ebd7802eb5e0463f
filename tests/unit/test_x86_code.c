/* Reading x86 code: calls, stubs, instruction lengths and the layout of frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "skipping.h"
#include <stdlib.h>

#ifdef __x86_64__
#include "arch/analysis.h"
#include "arch/calls.h"
#include "arch/x86_64/cpu.h"
#include "base/alloc.h"

enum { START = 0x1000, DWARF_RBX = 3, DWARF_RBP = 6, DWARF_RSP = 7 };

static uint64_t marked;

/* Bytes in hexadecimal; a ^ sets `marked` to the address that follows it. */
static Code assemble(const char *text, unsigned word_size)
{
    static uint8_t bytes[256];
    size_t size = 0;
    while (*text) {
        if (*text == '^')
            marked = START + size;
        if (*text == '^' || *text == ' ') {
            text++;
            continue;
        }
        bytes[size++] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
        text += 2;
    }
    return (Code){bytes, START, START + size, word_size};
}

typedef struct {
    const char *bytes;
    unsigned word_size;
    CallKind kind;
    uint64_t address;
} CallCase;

static void calls(void **state)
{
    (void)state;
    static const CallCase cases[] = {
        {"e810000000", 8, CALL_DIRECT, 0x1015},
        {"e8fbefffff", 4, CALL_DIRECT, 0},
        {"ff1510000000", 8, CALL_VIA_SLOT, 0x1016},
        {"ff1510000000", 4, CALL_VIA_SLOT, 0x10},
        {"41ffd4", 8, CALL_INDIRECT, 0},
        {"ff542408", 8, CALL_INDIRECT, 0},
        {"ff14c500104000", 8, CALL_INDIRECT, 0},
        {"4889e8 89c7 ffd2", 8, CALL_INDIRECT, 0},
        {"4889e5 ffe0", 8, CALL_NONE, 0},
        {"e8000000", 8, CALL_NONE, 0},
    };
    for (const CallCase *it = cases; it < cases + COUNT_OF(cases); it++) {
        Code code = assemble(it->bytes, it->word_size);
        Call call = arch_call_before(code.bytes, code.end - START, code.end, it->word_size);
        assert_int_equal(call.kind, it->kind);
        assert_int_equal(call.address, it->address);
    }
}

static void stubs(void **state)
{
    (void)state;
    static const CallCase cases[] = {
        {"ff2510000000", 8, CALL_VIA_SLOT, 0x1016}, {"f30f1efa f2ff2510000000", 8, CALL_VIA_SLOT, 0x101b},
        {"ffa30c000000", 4, CALL_VIA_SLOT, 0x500c}, {"ffa30c000000", 8, CALL_NONE, 0},
        {"e910000000", 8, CALL_DIRECT, 0x1015},     {"eb10", 8, CALL_DIRECT, 0x1012},
        {"55 4889e5 90", 8, CALL_NONE, 0},          {"ff2510", 8, CALL_NONE, 0},
    };
    for (const CallCase *it = cases; it < cases + COUNT_OF(cases); it++) {
        Code code = assemble(it->bytes, it->word_size);
        Call call = arch_stub_at(code.bytes, code.end - START, START, 0x5000, it->word_size);
        assert_int_equal(call.kind, it->kind);
        assert_int_equal(call.address, it->address);
    }
}

static void lengths(void **state)
{
    (void)state;
    static const char *const instructions[] = {
        "48b80102030405060708", "66b80102",     "64488b042528000000", "662e0f1f840000000000",
        "f7c001020304",         "f7d8",         "f6040701",           "c5f877",
        "c4e37d39c801",         "660f3a0fc108", "62f17c481044240a",   "c744240801000000",
        "8fe878c2ec0e",         "8fe97890c1",   "8fea7810c001020304", "8f4008",
    };
    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        Code code = assemble(instructions[i], 8);
        assert_int_equal(instruction_at(&code, START).next, code.end);
        code.end--;
        assert_int_equal(instruction_at(&code, START).operation, OP_TRAP);
    }
}

static void overwritten_registers(void **state)
{
    (void)state;
    static const struct {
        const char *bytes;
        unsigned target, second;
    } cases[] = {
        {"480fbaed33", RBP, NO_REGISTER},         /* bts $51, %rbp */
        {"480fbae533", NO_REGISTER, NO_REGISTER}, /* bt $51, %rbp */
        {"0f032f", RBP, NO_REGISTER},             /* lsl (%rdi), %ebp */
        {"c4e2d0f3c8", RBP, NO_REGISTER},         /* blsr %rax, %rbp */
        {"4887eb", RBX, RBP},                     /* xchg %rbp, %rbx */
        {"f00fc16f1c", NO_REGISTER, RBP},         /* lock xadd %ebp, 28(%rdi) */
        {"c4e2d3f6d8", RBX, RBP},                 /* mulx %rax, %rbp, %rbx */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Code code = assemble(cases[i].bytes, 8);
        Instruction it = instruction_at(&code, START);
        assert_int_equal(it.target, cases[i].target);
        assert_int_equal(it.second, cases[i].second);
    }
}

static void assert_span(const char *text, uint32_t least, uint32_t most)
{
    Code code = assemble(text, 8);
    FrameSpan span = arch_frame_span(&code, (AddressRange){START, code.end}, marked, true);
    assert_int_equal(span.least, least);
    assert_int_equal(span.most, most);
}

#define FRAME "55 4889e5 "
#define CALL " e800100000 "

static void distance_to_the_frame_pointer(void **state)
{
    (void)state;
    assert_span(FRAME "53 4883ec18" CALL "^c9c3", 32, 32);
    assert_span(FRAME "4883ec10 85ff 7502 c9c3 50 50" CALL "^c9c3", 32, 32); /* after an early return */
    assert_span(FRAME "4883ec10 ffe0 c9c3 90" CALL "^c9c3", 16, 16);         /* through a jump table */
    assert_span(FRAME "4883e4e0 4883ec40" CALL "^c9c3", 64, 95);             /* aligned */
    assert_span(FRAME "4883ec10 4829c4" CALL "^c9c3", 16, UINT32_MAX);       /* alloca */
    assert_span(FRAME "4883ec10" CALL "^4829c4 ebf6", 16, UINT32_MAX);       /* alloca later in a loop */
    assert_span(FRAME "4883ec10" CALL "^4829c4 c9c3", 16, 16);               /* alloca only afterwards */
    /* A loop probes each page of a large frame. */
    assert_span(FRAME "4c8d9c2400c0ffff 4881ec00100000 48830c2400 4c39dc 75ef" CALL "^c9c3", 0x4000, 0x4000);
}

static void assert_frame(const FrameRule *rule, unsigned base, int32_t size, unsigned saved)
{
    assert_int_equal(rule->cfa.base, base);
    assert_int_equal(rule->cfa.offset, size);
    assert_int_equal(rule->saved_count, 1);
    assert_int_equal(rule->saved[0].number, saved);
}

static void three_ways_to_a_rule_agree(void **state)
{
    (void)state;
    Code code = assemble("53 4883ec20" CALL "^4883c420 5b c3", 8);
    FrameRule rule;
    assert_true(arch_rule_from_entry(&code, (AddressRange){START, code.end}, marked, true, &rule));
    assert_frame(&rule, DWARF_RSP, 48, DWARF_RBX);
    assert_true(arch_rule_from_exit(&code, marked, true, &rule));
    assert_frame(&rule, DWARF_RSP, 48, DWARF_RBX);
    assert_true(arch_rule_from_likely_entry(&code, marked, true, &rule));
    assert_frame(&rule, DWARF_RSP, 48, DWARF_RBX);

    code = assemble(FRAME "4829c4" CALL "^c9c3", 8);
    assert_true(arch_rule_from_exit(&code, marked, true, &rule));
    assert_frame(&rule, DWARF_RBP, 16, DWARF_RBP);
}

static void the_next_function_is_not_taken_for_this_one(void **state)
{
    (void)state;
    static const char *const after_a_last_call[] = {
        "53" CALL "^53 5b c3",
        "53" CALL "^90 4883ec08" CALL "4883c408 c3",
        "53" CALL "^cc c3",
    };
    for (size_t i = 0; i < COUNT_OF(after_a_last_call); i++) {
        Code code = assemble(after_a_last_call[i], 8);
        FrameRule rule;
        assert_false(arch_rule_from_exit(&code, marked, true, &rule));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls),
        cmocka_unit_test(stubs),
        cmocka_unit_test(lengths),
        cmocka_unit_test(overwritten_registers),
        cmocka_unit_test(distance_to_the_frame_pointer),
        cmocka_unit_test(three_ways_to_a_rule_agree),
        cmocka_unit_test(the_next_function_is_not_taken_for_this_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
    return skip_program("this CPU is not x86-64");
}
#endif
