/* Where calls leave their return address in a register, a thread that sleeps in a leaf function has that
 * address nowhere that /proc shows. */
#pragma once

#include "unwind/walk.h"

/* The calls and jumps that were found in each module's code. All zeros is an empty one. */
typedef struct {
    Map modules;
} CallerCache;

void callers_deinit(CallerCache *cache);
void callers_forget_module(CallerCache *cache, const Module *module);

typedef enum {
    LINK_REGISTER_LOST,
    LINK_REGISTER_FOUND,
    LINK_REGISTER_IN_FUNCTION, /* several calls fit, all in one function */
} LinkRecovery;

/* Gives `leaf` its link register, and says where the caller's function starts. */
LinkRecovery recover_link_register(Walk *walk, CallerCache *cache, Frame *leaf, NativeStack scratch[2],
                                   uint64_t *caller_start);
