#include "arch/calls.h"

#include "arch/aarch64/cpu.h"
#include "arch/getter.h"

/* The address that an adrp and the load after it read; 0 if they are anything else. */
static uint64_t loaded_address(Instruction page, Instruction load)
{
    bool fits = page.operation == OP_ADDRESS && load.operation == OP_LOAD && load.base == page.target &&
                load.second == NO_REGISTER;
    return fits ? page.destination + (uint64_t)load.amount : 0;
}

Call arch_call_before(const uint8_t *bytes, size_t size, uint64_t return_address, unsigned word_size)
{
    Code code = {bytes, return_address - size, return_address, word_size};
    uint64_t at = return_address - INSTRUCTION_SIZE;
    Instruction call = instruction_at(&code, at);
    if (call.operation != OP_CALL_COMPUTED)
        return call.operation == OP_CALL ? (Call){CALL_DIRECT, call.destination} : (Call){CALL_NONE, 0};

    /* -fno-plt loads the slot just before the call, among the moves of the arguments. */
    Instruction load = {0};
    for (unsigned wanted = call.base;;) {
        at -= INSTRUCTION_SIZE;
        Instruction earlier = instruction_at(&code, at);
        if (!falls_through(&earlier) || is_call(&earlier))
            return (Call){CALL_INDIRECT, 0};
        if (earlier.operation == OP_STORE || (earlier.target != wanted && earlier.second != wanted))
            continue;
        if (load.operation != OP_LOAD && earlier.operation == OP_LOAD) {
            load = earlier;
            wanted = load.base;
            continue;
        }
        uint64_t slot = loaded_address(earlier, load);
        return (Call){slot ? CALL_VIA_SLOT : CALL_INDIRECT, slot};
    }
}

/* A PLT entry is [bti c;] adrp x16; ldr x17; add x16; [autia1716;] br x17.
 * A veneer, for a call that cannot reach, is adrp x16; add x16; br x16. */
Call arch_stub_at(const uint8_t *bytes, size_t size, uint64_t address, uint64_t got, unsigned word_size)
{
    (void)got;
    Code code = {bytes, address, address + (size < STUB_LOOKAHEAD ? size : STUB_LOOKAHEAD), word_size};
    if (instruction_at(&code, address).operation == OP_NOP)
        address += INSTRUCTION_SIZE;
    Instruction first = instruction_at(&code, address);
    if (first.operation == OP_JUMP)
        return (Call){CALL_DIRECT, first.destination};
    if (first.operation != OP_ADDRESS || first.target != X16)
        return (Call){CALL_NONE, 0};

    address += INSTRUCTION_SIZE;
    Instruction second = instruction_at(&code, address), jump;
    do
        jump = instruction_at(&code, address += INSTRUCTION_SIZE);
    while (jump.operation == OP_NOP ||
           (jump.operation == OP_ADD && jump.target == X16 && second.target == X17));
    if (jump.operation != OP_JUMP_COMPUTED || jump.base != second.target)
        return (Call){CALL_NONE, 0};
    if (second.operation == OP_ADD && second.base == X16)
        return (Call){CALL_DIRECT, first.destination + (uint64_t)second.amount};
    uint64_t slot = loaded_address(first, second);
    return (Call){slot ? CALL_VIA_SLOT : CALL_NONE, slot};
}

uint64_t arch_variable_of_getter(const uint8_t *bytes, size_t size, uint64_t address)
{
    Code code = {bytes, address, address + size, WORD};
    Instruction page = {0};
    for (; address < code.end; address += INSTRUCTION_SIZE) {
        Instruction next = instruction_at(&code, address);
        if (next.operation == OP_ADDRESS) {
            page = next;
        } else if (next.operation == OP_ADD && next.base == page.target) { /* at -O0 */
            page.destination += (uint64_t)next.amount;
            page.target = next.target;
        } else if (next.operation == OP_LOAD) {
            return next.target == X0 ? loaded_address(page, next) : 0;
        }
    }
    return 0;
}

const char *const *arch_variant_suffixes(void)
{
    static const char *const suffixes[] = {"_generic", "_simd",  "_asimd",    "_sve",    "_mops",
                                           "_a64fx",   "_zva64", "_thunderx", "_falkor", "_kunpeng",
                                           "_emag",    "_oryon", "_nosimd",   NULL};
    return suffixes;
}
