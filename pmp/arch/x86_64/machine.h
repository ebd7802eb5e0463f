/* Runs instructions on symbols instead of numbers, to learn what they do to the stack. */
#pragma once

#include "arch/x86_64/instruction.h"

typedef enum {
    VALUE_UNKNOWN,
    VALUE_SUM,    /* what `base` held at the start, plus `offset` */
    VALUE_LOADED, /* the word at that sum */
    VALUE_BELOW,  /* at most that sum: a stack pointer after alloca or alignment */
} ValueKind;

typedef struct {
    int32_t offset;
    uint8_t kind, base;
} Value;

enum { UNBOUNDED = INT32_MAX };

typedef struct {
    unsigned word_size;
    Value value[GENERAL_REGISTERS];
    Value slot[GENERAL_REGISTERS]; /* where each preserved register's first value was stored */
    int32_t slack;                 /* how far below a VALUE_BELOW stack pointer the real one may be */
    uint8_t compared;              /* with the stack pointer, by the last instruction; or NO_REGISTER */
    uint32_t restored;             /* a bit for each register that was loaded back from its slot */
} Machine;

Machine machine_start(unsigned word_size);

/* A call is taken to return. A branch is taken to fall through. */
void machine_run(Machine *machine, const Instruction *instruction);

bool machine_preserves(const Machine *machine, unsigned number);

/* Whether the frame pointer points at its own saved value. */
bool machine_has_frame(const Machine *machine);

unsigned machine_dwarf_number(const Machine *machine, unsigned number);

static inline bool values_equal(Value a, Value b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static inline Value value_sum(unsigned base, int32_t offset)
{
    return (Value){offset, VALUE_SUM, (uint8_t)base};
}
