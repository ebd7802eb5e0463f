/* Finds every call of a function in a process: direct, through a linker stub, or by way of tail calls. */
#pragma once

#include "base/hash.h"
#include "base/vector.h"
#include "unwind/walk.h"

/* All zeros is an empty one. */
typedef struct {
    Map modules; /* Module *: what was found in its code */
} CallerCache;

typedef struct {
    uint64_t address; /* at run time */
    bool is_straight; /* no other function comes between, so the arguments arrive as they are */
} Return;

typedef VECTOR(Return) ReturnList;

/* Appends where each such call would return to. False if there may be more. */
bool callers_find(CallerCache *cache, Walk *walk, LoadedModule home, uint64_t entry, ReturnList *returns);
void callers_deinit(CallerCache *cache);
void callers_forget_module(CallerCache *cache, const Module *module);
