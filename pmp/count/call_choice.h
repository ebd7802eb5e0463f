/* Which functions `--count=GLOB[@MODULE]` means. */
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "symbols/function_list.h"

enum { NEAR_NAMES = 3 };

typedef struct {
    const char *text;
    char *function;     /* a glob */
    const char *module; /* a glob, or NULL */
    bool module_seen, module_missed, matched;
    char *resolver; /* an ifunc that it names, which cannot be counted */
    char *near[NEAR_NAMES];
    size_t distance[NEAR_NAMES];
} CallPattern;

typedef struct {
    char *name, *linker_name;
    const char *module;
    Language language;
    uint64_t file_address, file_offset;
} ChosenFunction;

typedef struct {
    size_t first, count; /* in CallChoice.functions */
} ChosenRange;

typedef struct {
    const DebugSearch *search;
    VECTOR(CallPattern) patterns;
    VECTOR(ChosenFunction) functions;
    Map ranges; /* by module */
} CallChoice;

void call_choice_init(CallChoice *choice, const char *const *patterns, size_t count,
                      const DebugSearch *search);
void call_choice_deinit(CallChoice *choice);

/* False if the path alone shows that there is nothing to count in the file. */
bool call_choice_may_include(const CallChoice *choice, const char *path);

/* For a file that was unloaded before it could be looked at. Returns call_choice_may_include. */
bool call_choice_note_missed(CallChoice *choice, const char *path);

/* The module must outlive the choice. */
ChosenRange call_choice_in(CallChoice *choice, Module *module);

/* Before a module is destroyed. One with chosen functions is held for good. */
void call_choice_forget_module(CallChoice *choice, const Module *module);

/* False if a pattern has matched nothing. While `more_may_load`, one for an unseen module passes. */
bool call_choice_check(const CallChoice *choice, bool more_may_load, Error *error);
