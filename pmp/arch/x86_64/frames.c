#include "arch/frames.h"

#include <string.h>

#include "base/alloc.h"

typedef struct {
    const char *bytes;
    size_t size;
} Pattern;

#define PATTERN(text)                                                                                        \
    {                                                                                                        \
        text, sizeof(text) - 1                                                                               \
    }

typedef struct {
    unsigned word_size;
    Pattern code;
    int32_t context_offset; /* of the saved registers from sp, on entry to the code */
    bool starts_with_pop;
} SignalReturn;

static const SignalReturn signal_returns[] = {
    {8, PATTERN("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 40, false}, /* mov $15,%rax; syscall */
    {8, PATTERN("\xb8\x0f\0\0\0\x0f\x05"), 40, false},
    {4, PATTERN("\x58\xb8\x77\0\0\0\xcd\x80"), 4, true}, /* pop %eax; mov $119,%eax; int $0x80 */
    {4, PATTERN("\xb8\xad\0\0\0\xcd\x80"), 160, false},
};

/* The word of struct sigcontext that holds each DWARF register, and then the pc. */
static const uint8_t context_words_64[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16};
static const uint8_t context_words_32[] = {11, 10, 9, 8, 7, 6, 5, 4, 14};

static bool code_has(const Code *code, uint64_t address, Pattern pattern)
{
    return address >= code->start && address < code->end && code->end - address >= pattern.size &&
           !memcmp(code->bytes + (address - code->start), pattern.bytes, pattern.size);
}

uint32_t arch_preserved_registers(unsigned word_size)
{
    enum { RBX_RBP_R12_TO_R15 = 0xf048, EBX_EBP_ESI_EDI = 0xe8 };
    return word_size == 8 ? RBX_RBP_R12_TO_R15 : EBX_EBP_ESI_EDI;
}

unsigned arch_link_register(void)
{
    return REGISTER_COUNT;
}

unsigned arch_link_call_size(void)
{
    return 0;
}

uint64_t arch_unsigned_address(uint64_t return_address)
{
    return return_address;
}

FrameRule arch_frame_pointer_rule(unsigned word_size)
{
    int32_t word = (int32_t)word_size;
    unsigned fp = arch_fp_register(word_size);
    FrameRule rule = {.cfa = saved_as(0, fp, 2 * word), .return_address = saved_at(0, BASE_CFA, -word)};
    for (uint32_t left = arch_preserved_registers(word_size); left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        rule.saved[rule.saved_count++] =
            number == fp ? saved_at(fp, BASE_CFA, -2 * word) : saved_nowhere(number);
    }
    return rule;
}

/* The sigcontext follows the three words of uc_stack. */
unsigned arch_context_sp_offset(unsigned word_size)
{
    const uint8_t *words = word_size == 8 ? context_words_64 : context_words_32;
    return (3U + words[arch_sp_register(word_size)]) * word_size;
}

static FrameRule context_rule(unsigned word_size, int32_t offset)
{
    const uint8_t *words = word_size == 8 ? context_words_64 : context_words_32;
    unsigned count = (word_size == 8 ? COUNT_OF(context_words_64) : COUNT_OF(context_words_32)) - 1;
    unsigned sp = arch_sp_register(word_size);
    int32_t word = (int32_t)word_size;
    FrameRule rule = {.cfa = saved_at(0, sp, offset + words[sp] * word),
                      .return_address = saved_at(0, sp, offset + words[count] * word)};
    for (unsigned number = 0; number < count; number++)
        if (number != sp)
            rule.saved[rule.saved_count++] = saved_at(number, sp, offset + words[number] * word);
    return rule;
}

bool arch_signal_rule(const Code *code, uint64_t pc, FrameRule *rule)
{
    for (const SignalReturn *kind = signal_returns; kind < signal_returns + COUNT_OF(signal_returns); kind++)
        for (size_t done = 0; kind->word_size == code->word_size && done < kind->code.size; done++)
            if (code_has(code, pc - done, kind->code)) {
                int32_t popped = done && kind->starts_with_pop ? 4 : 0;
                *rule = context_rule(code->word_size, kind->context_offset - popped);
                return true;
            }
    return false;
}

bool arch_mend_table_rule(FrameRule *rule)
{
    (void)rule;
    return false;
}

/* How each C library tells the new thread from its creator: musl, then glibc. A branch's distance follows
 * `test`; after that and `rest`, the new thread clears its frame pointer. */
static const struct {
    Pattern test, rest;
} clone_returns[] = {
    {PATTERN("\x85\xc0\x75"), PATTERN("\x31\xed")},
    {PATTERN("\x48\x85\xc0\x7c"), PATTERN("\x74\x01\xc3")},
};

bool arch_is_clone_return(const Code *code, uint64_t pc)
{
    static const Pattern system_call = PATTERN("\x0f\x05");
    if (!code_has(code, pc - system_call.size, system_call))
        return false;
    for (size_t i = 0; i < COUNT_OF(clone_returns); i++)
        if (code_has(code, pc, clone_returns[i].test) &&
            code_has(code, pc + clone_returns[i].test.size + 1, clone_returns[i].rest))
            return true;
    return false;
}

unsigned arch_result_register(void)
{
    return 0;
}

bool arch_is_thread_start(const Code *code, uint64_t pc)
{
    enum { TEST_SIZE = 4, CHILD_END = 13 };
    for (uint64_t distance = TEST_SIZE; distance <= CHILD_END; distance++)
        if (arch_is_clone_return(code, pc - distance))
            return code_has(code, pc - distance, clone_returns[0].test);
    return false;
}

bool arch_is_context_start(const Code *code, uint64_t pc)
{
    static const Pattern start_64 = PATTERN("\x48\x89\xdc");  /* mov %rbx,%rsp */
    static const Pattern start_32 = PATTERN("\x8d\x24\x9c");  /* lea (%esp,%ebx,4),%esp */
    static const Pattern boost = PATTERN("\x48\x31\xff\xe8"); /* xor %rdi,%rdi; call _exit */
    static const Pattern landing_pad = PATTERN("\xf3\x0f\x1e\xfa");
    if (code_has(code, pc, landing_pad))
        pc += landing_pad.size;
    return code_has(code, pc, code->word_size == 8 ? start_64 : start_32) || code_has(code, pc, boost);
}

bool arch_libunwind_walks(unsigned word_size)
{
    return word_size == 8;
}

unsigned arch_libunwind_pc_register(void)
{
    return COUNT_OF(context_words_64) - 1;
}

/* The handler pushes the interrupted pc just as a call would. */
void arch_mend_go_interruption(const Code *code, uint64_t entry, uint64_t pc, FrameRule *rule)
{
    (void)code;
    (void)entry;
    (void)pc;
    (void)rule;
}
