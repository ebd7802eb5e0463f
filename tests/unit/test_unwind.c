/* Walks over hand-made stacks, without a process. The code is this program's, and never runs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "skipping.h"

#ifdef __x86_64__
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "unwind/stack_reader.h"
#include "unwind/unwind.h"

/* Each function makes one call, and the label in_NAME is its return address. */
#define FUNCTION(name, before, after)                                                                        \
    ".type " name ",@function\n" name ": " before "\n.globl in_" name "\nin_" name ": " after "\n"           \
    ".size " name ",.-" name "\n"
#define DESCRIBED(name, before, after) FUNCTION(name, ".cfi_startproc;" before, after ";.cfi_endproc")
#define FRAME                                                                                                \
    "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp,-16; mov %rsp,%rbp; .cfi_def_cfa_register %rbp;"

// clang-format off
__asm__(".pushsection .text\n"
        DESCRIBED("root", ".cfi_undefined %rip; call plain", "hlt")
        DESCRIBED("plain", "sub $8,%rsp; .cfi_def_cfa_offset 16; call plain", "nop; add $8,%rsp; ret")
        DESCRIBED("framed", FRAME "sub $16,%rsp; call plain", "leave; ret")
        DESCRIBED("growing", FRAME "sub %rax,%rsp; call plain", "leave; ret")
        DESCRIBED("direct", "push %rax; .cfi_def_cfa_offset 16; call growing", "pop %rax; ret")
        DESCRIBED("other", "push %rax; .cfi_def_cfa_offset 16; call growing", "pop %rax; ret")
        DESCRIBED("pointer", "push %rax; .cfi_def_cfa_offset 16; call *%rdi", "pop %rax; ret")
        /* The CFA is rsp + 8 * 2. */
        DESCRIBED("computed", "push %rax; .cfi_escape 0x0f,6,0x77,0,0x38,0x32,0x1e,0x22; call plain", "pop %rax; ret")
        FUNCTION("bare", "push %rbx; sub $16,%rsp; call plain", "add $16,%rsp; pop %rbx; ret")
        FUNCTION("restorer", "nop", "mov $15,%rax; syscall")
        ".popsection");
// clang-format on

enum { BIAS = 0x10000000, GENERATED = 0x60000000, STACK = 0x70000000, OTHER_STACK = 0x50000000, WORD = 8 };

static Module *module;
static AddressSpace *space;
static NativeStack stack;
static Capture capture;

static uint64_t in(const char *function)
{
    char *label = xasprintf("in_%s", function);
    uint64_t address = 0;
    assert_true(module_find_named(module, label, &address, NULL));
    free(label);
    return BIAS + address;
}

static int map_this_program(void **state)
{
    (void)state;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    module = module_create_from_file(fd, "test", -1);
    close(fd);
    space = space_create(NULL, 0, 0);
    VECTOR_FOR_EACH (segment, &module_file(module)->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t start = BIAS + segment->p_vaddr, slack = start % 4096;
        Mapping code = {start - slack, start + segment->p_filesz, segment->p_offset - slack, .path = ""};
        space_add_mapping(space, &code, module);
    }
    space_add_mapping(space, &(Mapping){GENERATED, GENERATED + 4096, .path = ""}, NULL);
    return 0;
}

static int unmap(void **state)
{
    (void)state;
    space_destroy(space);
    module_destroy(module);
    return 0;
}

/* A frame pointer of 0 is unknown, as in a sleeper. */
static void place(uint64_t pc, uint64_t fp, const uint64_t *words, size_t size)
{
    capture = (Capture){.registers = {.pc = pc, .word_size = WORD},
                        .windows = {{STACK, (const uint8_t *)words, size}}};
    registers_set(&capture.registers, arch_sp_register(WORD), STACK);
    if (fp)
        registers_set(&capture.registers, arch_fp_register(WORD), fp);
}

static void walk(UnwindMethod method)
{
    static const DebugSearch search = {0};
    Unwinder *unwinder = unwinder_create(method, &search);
    unwinder_walk(unwinder, space, &capture, &stack);
    unwinder_destroy(unwinder);
}

/* With cached rules and with libunwind. The names are leaf first, and end with NULL. */
static void expect(UnwindEnd end, const char *const *names)
{
    for (UnwindMethod method = UNWIND_AUTO; method <= UNWIND_LIBUNWIND; method++) {
        walk(method);
        size_t count = 0;
        for (; names[count] && count < stack.count; count++)
            assert_int_equal(stack.frames[count].address + BIAS, in(names[count]));
        assert_null(names[count]);
        assert_int_equal(stack.count, count);
        assert_int_equal(stack.end, end);
    }
}

#define EXPECT(end, ...) expect(end, (const char *const[]){__VA_ARGS__, NULL})

static void every_kind_of_frame(void **state)
{
    (void)state;
    uint64_t words[] = {0, in("framed"), 0, 0, 1, in("computed"), 0, in("bare"), 0, 0, 0, in("root"), 0};
    place(in("plain"), STACK + 4 * WORD, words, sizeof words);
    EXPECT(UNWIND_AT_ROOT, "plain", "framed", "computed", "bare", "root");
    assert_false(stack.frames[0].is_return);
    assert_true(stack.frames[1].is_return);
    assert_int_equal(stack.frames[2].sp, STACK + 6 * WORD);
    assert_int_equal(stack.used_up_to[0], STACK + 12 * WORD);
}

static void a_short_copy_says_what_it_lacks(void **state)
{
    (void)state;
    uint64_t words[] = {0, in("plain"), 0};
    place(in("plain"), 1, words, sizeof words);
    EXPECT(UNWIND_OUT_OF_COPY, "plain", "plain");
    assert_int_equal(stack.missing_address, STACK + 3 * WORD);
}

static void nonsense_is_never_a_frame(void **state)
{
    (void)state;
    const uint64_t returns[] = {0x1234, in("plain") + 1};
    for (size_t i = 0; i < COUNT_OF(returns); i++) {
        uint64_t words[] = {0, returns[i], 0, in("root")};
        place(in("plain"), 1, words, sizeof words);
        EXPECT(UNWIND_LOST, "plain");
    }
    uint64_t loop[] = {STACK, in("framed")};
    place(in("framed"), STACK, loop, sizeof loop);
    EXPECT(UNWIND_LOST, "framed", "framed");
    place(in("framed"), 0x1000, loop, sizeof loop);
    EXPECT(UNWIND_LOST, "framed");
}

static void depth_is_bounded(void **state)
{
    (void)state;
    static uint64_t words[4 * MAX_NATIVE_FRAMES];
    uint64_t address = in("plain");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = address;
    place(address, 1, words, sizeof words);
    walk(UNWIND_AUTO);
    assert_in_range(stack.count, MAX_NATIVE_FRAMES / 2, MAX_NATIVE_FRAMES);
    assert_int_equal(stack.gap, MAX_NATIVE_FRAMES / 2);
}

static void a_signal_leads_to_the_other_stack(void **state)
{
    (void)state;
    enum { SAVED_SP = 22, SAVED_PC = 23 };
    uint64_t words[32] = {0, in("restorer"), [SAVED_SP] = OTHER_STACK, [SAVED_PC] = in("plain")};
    uint64_t interrupted[] = {0, in("root")};
    place(in("plain"), 1, words, sizeof words);
    EXPECT(UNWIND_OUT_OF_COPY, "plain", "restorer", "plain");
    assert_int_equal(stack.missing_address, OTHER_STACK + WORD);
    capture.windows[1] = (StackWindow){OTHER_STACK, (const uint8_t *)interrupted, sizeof interrupted};
    EXPECT(UNWIND_AT_ROOT, "plain", "restorer", "plain", "root");
    assert_false(stack.frames[1].is_return);
    assert_false(stack.frames[2].is_return);
}

static void generated_code_goes_by_frame_pointers(void **state)
{
    (void)state;
    uint64_t words[] = {STACK + 2 * WORD, GENERATED + 99, 1, in("root")};
    place(GENERATED + 7, STACK, words, sizeof words);
    walk(UNWIND_AUTO);
    assert_int_equal(stack.count, 3);
    assert_null(stack.frames[1].module);
    assert_int_equal(stack.frames[1].address, GENERATED + 99);
    assert_int_equal(stack.end, UNWIND_AT_ROOT);
}

static void forced_frame_pointers_ignore_the_tables(void **state)
{
    (void)state;
    uint64_t words[] = {0, in("framed"), 0, 0, 1, in("root")};
    place(in("plain"), STACK + 4 * WORD, words, sizeof words);
    walk(UNWIND_FRAME_POINTER);
    assert_int_equal(stack.count, 2);
    assert_int_equal(stack.frames[1].address + BIAS, in("root"));
}

static void the_prologue_gives_a_sleepers_frame_pointer(void **state)
{
    (void)state;
    /* The locals look like a frame. */
    uint64_t words[] = {0, in("framed"), 1, in("root"), 1, in("plain"), 0, in("root")};
    place(in("plain"), 0, words, sizeof words);
    EXPECT(UNWIND_AT_ROOT, "plain", "framed", "plain", "root");
}

static void a_stale_frame_under_alloca_is_passed_over(void **state)
{
    (void)state;
    uint64_t words[] = {0, in("growing"), 1, in("other"), 1, in("direct"), 0, in("root")};
    place(in("plain"), 0, words, sizeof words);
    EXPECT(UNWIND_AT_ROOT, "plain", "growing", "direct", "root");
}

static void two_readings_of_a_stack_need_the_register(void **state)
{
    (void)state;
    uint64_t words[] = {0, in("growing"), 1, in("pointer"), 1, in("pointer"), 0, in("root")};
    place(in("plain"), 0, words, sizeof words);
    EXPECT(UNWIND_NEEDS_REGISTER, "plain", "growing");
}

static void a_sleeper_as_deep_as_the_last_takes_one_read(void **state)
{
    (void)state;
    enum { DEPTH = 20000 };
    static StackReader reader;
    static uint8_t memory[DEPTH];
    Capture sleeper = {.memory = memory_of_thread(getpid()), .registers.word_size = WORD, .asleep = true};
    uint64_t word = 0;
    stack_reader_start(&reader, &sleeper, DEPTH);
    assert_true(stack_reader_read(&reader, (uintptr_t)memory, &word));
    assert_non_null(stack_reader_peek(&reader, (uintptr_t)memory, DEPTH));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_frame),
        cmocka_unit_test(a_short_copy_says_what_it_lacks),
        cmocka_unit_test(nonsense_is_never_a_frame),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(a_signal_leads_to_the_other_stack),
        cmocka_unit_test(generated_code_goes_by_frame_pointers),
        cmocka_unit_test(forced_frame_pointers_ignore_the_tables),
        cmocka_unit_test(the_prologue_gives_a_sleepers_frame_pointer),
        cmocka_unit_test(a_stale_frame_under_alloca_is_passed_over),
        cmocka_unit_test(two_readings_of_a_stack_need_the_register),
        cmocka_unit_test(a_sleeper_as_deep_as_the_last_takes_one_read),
    };
    return cmocka_run_group_tests(tests, map_this_program, unmap);
}
#else
int main(void)
{
    return skip_program("the hand-made stacks are for x86-64");
}
#endif
