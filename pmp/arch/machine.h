/* Runs instructions on symbols: what each register holds, in terms of the registers where the run began. */
#pragma once

#include "arch/instruction.h"

typedef enum {
    VALUE_UNKNOWN,
    VALUE_CONSTANT, /* offset */
    VALUE_SUM,      /* base + offset */
    VALUE_BELOW,    /* at most base + offset: the stack pointer after alloca or alignment */
    VALUE_LOADED,   /* *(base + offset) */
} ValueKind;

typedef struct {
    int32_t offset;
    uint8_t kind, base;
} Value;

enum { SLOT_COUNT = 16, UNBOUNDED = INT32_MAX };

typedef struct {
    unsigned word_size;
    Value value[NO_REGISTER + 1];
    Value slot[SLOT_COUNT]; /* where each preserved register is saved; unknown while it is not */

    /* Kept by ARM64 only. */
    Value slot_contents[SLOT_COUNT];

    /* Kept by x86 only. */
    int32_t slack;     /* how far below a VALUE_BELOW stack pointer the real one may be, or UNBOUNDED */
    uint8_t compared;  /* with the stack pointer, by the last instruction; or NO_REGISTER */
    uint32_t restored; /* a bit for each register that was loaded back from its slot */
} Machine;

/* A call is taken to return. A branch is taken to fall through. */
void machine_run(Machine *machine, const Instruction *it);

/* Whether the frame pointer points at its own saved value. */
bool machine_has_frame(const Machine *machine);

static inline Value value_original(unsigned number)
{
    return (Value){0, VALUE_SUM, (uint8_t)number};
}

static inline bool value_is(Value value, ValueKind kind, unsigned base)
{
    return value.kind == kind && value.base == base;
}

static inline bool value_is_original(Value value, unsigned number)
{
    return value_is(value, VALUE_SUM, number) && !value.offset;
}

static inline bool is_same_address(Value a, Value b)
{
    return a.kind == VALUE_SUM && value_is(b, VALUE_SUM, a.base) && a.offset == b.offset;
}

static inline Value value_plus(Value value, int64_t amount)
{
    enum { LARGEST_OFFSET = 1 << 30 };
    int64_t offset = value.offset + amount;
    if (!value.kind || (value.kind == VALUE_LOADED && amount) || offset < -LARGEST_OFFSET ||
        offset > LARGEST_OFFSET)
        return (Value){0};
    return (Value){(int32_t)offset, value.kind, value.base};
}

static inline Machine machine_start(unsigned word_size)
{
    Machine machine = {.word_size = word_size, .compared = NO_REGISTER};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        machine.value[number] = value_original(number);
    return machine;
}
