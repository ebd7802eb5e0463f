/* How to get from a frame's registers to its caller's. Registers have their DWARF numbers. */
#pragma once

#include "arch/registers.h"

enum { BASE_CFA = UINT8_MAX };

typedef enum {
    SAVED_AT, /* *(base + offset) */
    SAVED_AS, /* base + offset */
    SAVED_NOWHERE,
} SavedHow;

typedef struct {
    int32_t offset;
    uint8_t number;
    uint8_t base; /* a register of the callee, or BASE_CFA */
    uint16_t how; /* a SavedHow */
} SavedRegister;

/* The CFA is the caller's stack pointer. A preserved register that `saved` leaves out is unchanged. */
typedef struct {
    SavedRegister cfa, return_address;
    int32_t cfa_addend; /* added last, after any load */
    uint32_t saved_count;
    SavedRegister saved[REGISTER_COUNT];
} FrameRule;

static inline SavedRegister saved_at(unsigned number, unsigned base, int32_t offset)
{
    return (SavedRegister){offset, (uint8_t)number, (uint8_t)base, SAVED_AT};
}

static inline SavedRegister saved_as(unsigned number, unsigned base, int32_t offset)
{
    return (SavedRegister){offset, (uint8_t)number, (uint8_t)base, SAVED_AS};
}

static inline SavedRegister saved_nowhere(unsigned number)
{
    return (SavedRegister){0, (uint8_t)number, BASE_CFA, SAVED_NOWHERE};
}
