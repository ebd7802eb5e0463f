/* Runs instructions on symbols: what each register holds, in terms of the registers where the run began. */
#pragma once

#include "arch/aarch64/instruction.h"

typedef enum {
    VALUE_UNKNOWN,
    VALUE_CONSTANT, /* offset */
    VALUE_SUM,      /* base + offset */
    VALUE_BELOW,    /* at most base + offset: the stack pointer after alloca or alignment */
    VALUE_LOADED,   /* *(base + offset) */
} ValueKind;

typedef struct {
    uint8_t kind, base;
    int32_t offset;
} Value;

typedef struct {
    Value address, contents; /* the address is unknown while the register is not saved */
} Slot;

typedef struct {
    Value value[NO_REGISTER + 1];
    Slot slot[LR + 1 - FIRST_PRESERVED];
} Machine;

Machine machine_start(void);
void machine_run(Machine *machine, const Instruction *it);

/* Where the first value of a preserved register, or of the link register, is saved; unknown if nowhere. */
Value machine_saved_at(const Machine *machine, unsigned number);

/* Whether the frame pointer points at its own saved value. */
bool machine_has_frame(const Machine *machine);

static inline bool value_is(Value value, ValueKind kind, unsigned base)
{
    return value.kind == kind && value.base == base;
}

static inline bool value_is_original(Value value, unsigned number)
{
    return value_is(value, VALUE_SUM, number) && !value.offset;
}
