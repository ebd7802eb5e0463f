/* Reading call instructions and linker stubs. Addresses are in whichever space the caller uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* What the C library appends to the versions of a function that it picks among for the CPU. Ends with NULL.
 */
const char *const *arch_variant_suffixes(void);
