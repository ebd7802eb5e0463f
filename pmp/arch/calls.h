/* Reading what calls, stubs and getters refer to. Addresses are in whichever space the caller uses. */
#pragma once

#include "arch/frames.h"

enum { CALL_LOOKBEHIND = 32, STUB_LOOKAHEAD = 32 };

/* Of the entries in a PLT, on every CPU. */
enum { STUB_ALIGNMENT = 8, LONGEST_STUB = 24 };

typedef enum {
    CALL_NONE,     /* no call ends here, so this is not a return address */
    CALL_DIRECT,   /* to `address` */
    CALL_VIA_SLOT, /* through the pointer stored at `address` */
    CALL_INDIRECT, /* through a register */
} CallKind;

typedef struct {
    CallKind kind;
    uint64_t address;
} Call;

/* The `size` bytes, CALL_LOOKBEHIND if there are as many, end at `return_address`. */
Call arch_call_before(const uint8_t *bytes, size_t size, uint64_t return_address, unsigned word_size);

/* Where the code at `address` goes if all that it does is jump: a PLT entry (CALL_VIA_SLOT) or a thunk
 * (CALL_DIRECT). `got` is the module's DT_PLTGOT, which 32-bit stubs are relative to. */
Call arch_stub_at(const uint8_t *bytes, size_t size, uint64_t address, uint64_t got, unsigned word_size);

/* The suffixes of the C library's CPU-specific versions of a function, such as "_avx". Ends with NULL. */
const char *const *arch_variant_suffixes(void);

/* The address of the variable that a 64-bit function only returns, which locates it in a stripped program.
 * `bytes` are the whole function, which lies at `address`. 0 if it is not recognised. */
uint64_t arch_variable_of_getter(const uint8_t *bytes, size_t size, uint64_t address);

/* The addresses of data that the 64-bit instructions from `start` up to `end` use, in their order. Returns
 * how many, up to `room`. */
size_t arch_list_data_references(const Code *code, uint64_t start, uint64_t end, uint64_t *addresses,
                                 size_t room);

/* The next two find the caller of a sleeping leaf function, where its return address is only in a link
 * register, which /proc does not show. */

/* Skips, quickly, from `address` to the next instruction that may be a call, jump or stub of this kind:
 * direct to `destination`, or through any slot. The end of the code if there is none. */
uint64_t arch_next_reference(const Code *code, uint64_t address, CallKind kind, uint64_t destination);

/* Whether the constants that a call passes rule out that it led to these registers, in the leaf function that
 * starts at `entry`. */
bool arch_call_contradicts(const Code *caller, uint64_t return_address, const Code *leaf, uint64_t entry,
                           uint64_t pc, const Registers *registers);
