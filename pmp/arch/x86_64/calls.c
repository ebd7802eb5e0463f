#include "arch/calls.h"

#include <string.h>

#include "arch/x86_64/encoding.h"
#include "base/cursor.h"

enum {
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_INDIRECT = 0xff, /* the ModRM byte tells a call from a jump */
    PREFIX_BND = 0xf2,
    MODRM_CALL_SLOT = 0x15,
    MODRM_JUMP_SLOT = 0x25,
    MODRM_JUMP_FROM_EBX = 0xa3,
    DIRECT_CALL_SIZE = 5,
    SLOT_CALL_SIZE = 6,
    LONGEST_INDIRECT_CALL = 7,
    NEAR = 1 << 24,
};

static uint64_t displaced(uint64_t base, int64_t displacement, unsigned word_size)
{
    uint64_t address = base + (uint64_t)displacement;
    return word_size == 4 ? (uint32_t)address : address;
}

/* The same encoding is relative to the next instruction in 64-bit code, and absolute in 32-bit code. */
static Call via_slot(uint64_t next, int64_t displacement, unsigned word_size)
{
    return (Call){CALL_VIA_SLOT, displaced(word_size == 4 ? 0 : next, displacement, word_size)};
}

/* Whether these bytes are exactly one `call *operand`, prefixes aside. */
static bool is_indirect_call(const uint8_t *bytes, size_t size)
{
    unsigned mode = bytes[1] >> 6, operation = bytes[1] >> 3 & 7, base = bytes[1] & 7;
    if (bytes[0] != OPCODE_INDIRECT || operation != 2)
        return false;
    bool has_sib = mode != 3 && base == 4;
    if (has_sib && size > 2)
        base = bytes[2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return size == 2 + (size_t)has_sib + displacement;
}

static bool ends_in_indirect_call(const uint8_t *bytes, size_t size)
{
    for (size_t length = 2; length <= size && length <= LONGEST_INDIRECT_CALL; length++)
        if (is_indirect_call(bytes + size - length, length))
            return true;
    return false;
}

Call arch_call_before(const uint8_t *bytes, size_t size, uint64_t return_address, unsigned word_size)
{
    bool indirect = ends_in_indirect_call(bytes, size);
    if (size >= DIRECT_CALL_SIZE) {
        const uint8_t *end = bytes + size;
        Cursor operand = cursor_over(end - 4, 4);
        int64_t displacement = cursor_signed(&operand, 4);
        if (size >= SLOT_CALL_SIZE && end[-SLOT_CALL_SIZE] == OPCODE_INDIRECT &&
            end[1 - SLOT_CALL_SIZE] == MODRM_CALL_SLOT)
            return via_slot(return_address, displacement, word_size);
        /* Read backwards, the bytes may be both. An indirect call misread as direct goes very far. */
        if (end[-DIRECT_CALL_SIZE] == OPCODE_CALL &&
            (!indirect || (displacement > -NEAR && displacement < NEAR)))
            return (Call){CALL_DIRECT, displaced(return_address, displacement, word_size)};
    }
    return (Call){indirect ? CALL_INDIRECT : CALL_NONE, 0};
}

static bool skip(Cursor *cursor, const char *bytes)
{
    size_t size = strlen(bytes);
    return cursor->left >= size && !memcmp(cursor->next, bytes, size) && cursor_take(cursor, size);
}

Call arch_stub_at(const uint8_t *bytes, size_t size, uint64_t address, uint64_t got, unsigned word_size)
{
    Cursor cursor = cursor_over(bytes, size);
    bool has_landing_pad = skip(&cursor, word_size == 4 ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa");
    if (has_landing_pad && word_size == 8 && skip(&cursor, "\x41\xbb")) /* mold: mov $index, %r11d */
        cursor_take(&cursor, 4);
    uint64_t opcode = cursor_unsigned(&cursor, 1);
    if (opcode == PREFIX_BND)
        opcode = cursor_unsigned(&cursor, 1);
    uint64_t modrm = opcode == OPCODE_INDIRECT ? cursor_unsigned(&cursor, 1) : 0;
    int64_t displacement = cursor_signed(&cursor, opcode == OPCODE_SHORT_JUMP ? 1 : 4);
    uint64_t next = address + (size - cursor.left);

    if (cursor.overrun)
        return (Call){CALL_NONE, 0};
    if (opcode == OPCODE_JUMP || opcode == OPCODE_SHORT_JUMP)
        return (Call){CALL_DIRECT, displaced(next, displacement, word_size)};
    if (modrm == MODRM_JUMP_SLOT)
        return via_slot(next, displacement, word_size);
    if (modrm == MODRM_JUMP_FROM_EBX && word_size == 4 && got)
        return (Call){CALL_VIA_SLOT, displaced(got, displacement, word_size)};
    return (Call){CALL_NONE, 0};
}

const char *const *arch_variant_suffixes(void)
{
    static const char *const suffixes[] = {"_sse", "_ssse", "_avx",     "_evex", "_erms",
                                           "_fma", "_ia32", "_generic", NULL};
    return suffixes;
}

size_t arch_list_data_references(const Code *code, uint64_t start, uint64_t end, uint64_t *addresses,
                                 size_t room)
{
    size_t count = 0;
    Encoding encoding;
    for (uint64_t at = start; at >= code->start && at < end && at < code->end && count < room &&
                              encoding_parse(cursor_over(code->bytes + (at - code->start), code->end - at),
                                             code->word_size, &encoding);
         at += encoding.size)
        if (encoding.is_fixed_slot)
            addresses[count++] = at + encoding.size + (uint64_t)encoding.displacement;
    return count;
}

uint64_t arch_variable_of_getter(const uint8_t *bytes, size_t size, uint64_t address)
{
    static const uint8_t load[] = {0x48, 0x8b, 0x05}; /* mov DISPLACEMENT(%rip), %rax */
    const uint8_t *found = memmem(bytes, size, load, sizeof load);
    if (!found)
        return 0;
    Cursor cursor = cursor_over(bytes, size);
    cursor_take(&cursor, (size_t)(found - bytes) + sizeof load);
    int64_t displacement = cursor_signed(&cursor, 4);
    return cursor.overrun ? 0 : address + (size - cursor.left) + (uint64_t)displacement;
}

/* x86 has no link register, so there is no caller to find or to rule out. */
uint64_t arch_next_reference(const Code *code, uint64_t address, CallKind kind, uint64_t destination)
{
    (void)address, (void)kind, (void)destination;
    return code->end;
}

bool arch_call_contradicts(const Code *caller, uint64_t return_address, const Code *leaf, uint64_t entry,
                           uint64_t pc, const Registers *registers)
{
    (void)caller, (void)return_address, (void)leaf, (void)entry, (void)pc, (void)registers;
    return false;
}
