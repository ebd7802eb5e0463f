#include "arch/instruction.h"

#include <string.h>

#include "arch/aarch64/cpu.h"

static uint32_t field(uint32_t bits, unsigned lowest, unsigned width)
{
    return bits >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t bits, unsigned lowest, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (field(bits, lowest, width) ^ sign) - sign;
}

/* Number 31 is the stack pointer in some fields, and zero in the rest. */
static uint8_t register_or_sp(uint32_t bits, unsigned lowest)
{
    return (uint8_t)field(bits, lowest, 5);
}

static uint8_t register_or_zero(uint32_t bits, unsigned lowest)
{
    return register_or_sp(bits, lowest) == SP ? NO_REGISTER : register_or_sp(bits, lowest);
}

static void decode_control(uint32_t bits, uint64_t address, Instruction *it)
{
    int64_t distance = 0;
    if ((bits & 0x7c000000) == 0x14000000) { /* b, bl */
        it->operation = bits >> 31 ? OP_CALL : OP_JUMP;
        distance = signed_field(bits, 0, 26);
    } else if ((bits & 0x7e000000) == 0x34000000 || bits >> 24 == 0x54) { /* cbz, cbnz, b.cond */
        it->operation = OP_BRANCH;
        distance = signed_field(bits, 5, 19);
    } else if ((bits & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        it->operation = OP_BRANCH;
        distance = signed_field(bits, 5, 14);
    } else if ((bits & 0xfe9ff000) == 0xd61f0000) { /* br, blr, ret, and those that authenticate */
        static const Operation kinds[] = {OP_JUMP_COMPUTED, OP_CALL_COMPUTED, OP_RETURN, OP_TRAP};
        it->operation = kinds[field(bits, 21, 2)];
        it->base = register_or_zero(bits, 5);
    } else if (bits >> 24 == 0xd4) { /* svc, brk, hlt */
        it->operation = (bits & 0xffe0001f) == 0xd4000001 ? OP_SYSTEM_CALL : OP_TRAP;
    } else if ((bits & 0xfffff01f) == 0xd503201f) {
        it->operation = OP_NOP;
    } else if ((bits & 0xfff00000) == 0xd5300000) { /* mrs */
        it->target = register_or_zero(bits, 0);
    }
    it->destination = address + (uint64_t)distance * INSTRUCTION_SIZE;
}

static void decode_immediate(uint32_t bits, uint64_t address, Instruction *it)
{
    it->target = register_or_zero(bits, 0);
    if ((bits & 0x1f000000) == 0x10000000) { /* adr, adrp */
        uint64_t distance = (uint64_t)signed_field(bits, 5, 19) << 2 | field(bits, 29, 2);
        it->operation = OP_ADDRESS;
        it->destination = bits >> 31 ? ((address >> 12) + distance) << 12 : address + distance;
    } else if ((bits & 0xbf800000) == 0x91000000) { /* add, sub */
        it->operation = OP_ADD;
        it->target = register_or_sp(bits, 0);
        it->base = register_or_sp(bits, 5);
        it->amount = (int64_t)field(bits, 10, 12) << 12 * field(bits, 22, 1);
        it->amount *= field(bits, 30, 1) ? -1 : 1;
    } else if ((bits & 0x5fc00000) == 0x52800000) { /* movz and movk, within the lower half */
        it->operation = field(bits, 29, 1) ? OP_INSERT : OP_CONSTANT;
        it->amount = (int64_t)field(bits, 5, 16) << 16 * field(bits, 21, 1);
    } else if ((bits & 0xfffffc00) == 0x93407c00) { /* sxtw */
        it->operation = OP_WIDEN;
        it->base = register_or_zero(bits, 5);
    } else if ((bits & 0x1f800000) == 0x12000000 && field(bits, 29, 2) != 3) { /* and, orr, eor */
        it->target = register_or_sp(bits, 0);
    }
}

static void decode_registers(uint32_t bits, Instruction *it)
{
    it->target = register_or_zero(bits, 0);
    if ((bits & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
        it->operation = bits >> 31 ? OP_ADD : OP_WIDEN;
        it->base = register_or_zero(bits, 16);
    } else if ((bits & 0xbfe00000) == 0x8b200000) { /* add and sub, in the form that can name sp */
        it->target = register_or_sp(bits, 0);
        it->base = register_or_sp(bits, 5);
        it->second = register_or_zero(bits, 16);
        if (field(bits, 10, 6) == 0x18) /* neither narrowed nor shifted */
            it->operation = field(bits, 30, 1) ? OP_SUBTRACT_REGISTER : OP_ADD_REGISTER;
    }
}

static void decode_access(uint32_t bits, Instruction *it)
{
    enum { AFTER = 1, BEFORE = 3 }; /* when the base advances */
    bool is_vector = field(bits, 26, 1), loads = field(bits, 22, 1), of_words = false;
    bool may_load = true; /* as sign-extending loads and atomics do, though they lack that bit */
    unsigned size = field(bits, 30, 2), indexing = 0;
    if ((bits & 0x3a000000) == 0x28000000) { /* a pair */
        of_words = size == 2 && !is_vector;
        may_load = false;
        indexing = field(bits, 23, 2);
        it->amount = signed_field(bits, 15, 7) * (is_vector ? 4 << size : of_words ? 8 : 4);
        it->second = of_words || (loads && !is_vector) ? register_or_zero(bits, 10) : NO_REGISTER;
    } else if ((bits & 0x3b000000) == 0x39000000) {
        of_words = (bits & 0xc4800000) == 0xc0000000;
        may_load = field(bits, 23, 1);
        it->amount = (int64_t)field(bits, 10, 12) << size;
    } else if ((bits & 0x3b200000) == 0x38000000) {
        of_words = (bits & 0xc4800000) == 0xc0000000;
        may_load = field(bits, 23, 1);
        indexing = field(bits, 10, 2);
        it->amount = signed_field(bits, 12, 9);
    }
    it->base = register_or_sp(bits, 5);
    it->advance = indexing == AFTER || indexing == BEFORE ? it->amount : 0;
    it->amount = indexing == AFTER ? 0 : it->amount;
    if (of_words)
        it->operation = loads ? OP_LOAD : OP_STORE;
    if (of_words || (!is_vector && (loads || may_load)))
        it->target = register_or_zero(bits, 0);
}

Instruction instruction_at(const Code *code, uint64_t address)
{
    Instruction it = {.target = NO_REGISTER,
                      .second = NO_REGISTER,
                      .base = NO_REGISTER,
                      .next = address + INSTRUCTION_SIZE};
    uint32_t bits = 0;
    if (code->word_size == WORD && address % INSTRUCTION_SIZE == 0 && address >= code->start &&
        address < code->end && code->end - address >= INSTRUCTION_SIZE)
        memcpy(&bits, code->bytes + (address - code->start), sizeof bits);

    if (bits >> 16 == 0)
        it.operation = OP_TRAP;
    else if ((bits & 0x1c000000) == 0x14000000)
        decode_control(bits, address, &it);
    else if ((bits & 0x1c000000) == 0x10000000)
        decode_immediate(bits, address, &it);
    else if ((bits & 0x0e000000) == 0x0a000000)
        decode_registers(bits, &it);
    else if ((bits & 0x0a000000) == 0x08000000)
        decode_access(bits, &it);
    else if ((bits & 0xffa0f81f) == 0x0420501f) /* addvl, addpl: by a size that only the CPU knows */
        it.target = SP;
    else if (register_or_sp(bits, 0) < FIRST_PRESERVED) /* mostly a vector, but forgetting one is safe */
        it.target = register_or_sp(bits, 0);
    return it;
}
