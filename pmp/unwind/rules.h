/* Decides, once for each address, how to step out of a frame that is there. */
#pragma once

#include "arch/analysis.h"
#include "base/hash.h"
#include "symbols/code.h"
#include "symbols/debug_file.h"
#include "target/memory.h"

typedef enum {
    RULE_TABLE,      /* `frame` is from an unwind table */
    RULE_EXPRESSION, /* the table's row is for libunwind to run; `frame` is a fallback */
    RULE_INFERRED,   /* `frame` is from the instructions */
    RULE_UNKNOWN,    /* `frame` assumes a frame pointer */
    RULE_SIGNAL,     /* `frame` leads to where a signal interrupted */
    RULE_GO_SWITCH,  /* see step_over_go_switch in walk.c */
    RULE_ROOT,
} RuleKind;

/* Compared as bytes, so it has no padding. */
typedef struct {
    uint8_t kind;       /* a RuleKind */
    bool follows_call;  /* so a return address can point here */
    bool is_trampoline; /* a return address was made to point here, at the first instruction to run */
    bool in_eh_frame;
    bool in_c_library;
    bool in_go;
    bool after_clone;
    bool entry_is_guessed; /* `frame` rests on a guess at where the function starts */
    /* Nearly every rule is plain: from a table, with a CFA of register plus offset, and all else loaded from
     * these bytes of a 64-bit stack. The size is 0 in any other. */
    int32_t plain_offset; /* from the CFA */
    uint32_t plain_size;
    FrameRule frame;
} Rule;

static inline bool rule_returns_by_register(const Rule *rule)
{
    return rule->kind != RULE_ROOT && rule->frame.return_address.how == SAVED_AS &&
           rule->frame.return_address.base != BASE_CFA;
}

/* An address in a module, or with a NULL module in the memory that rules_begin_walk was given. */
typedef struct {
    Module *module;
    uint64_t address;
    bool is_return;
} Site;

static inline uint64_t site_key(Site site)
{
    return site.address << 1 | site.is_return;
}

typedef struct RuleCache RuleCache;

RuleCache *rules_create(const DebugSearch *search);
void rules_destroy(RuleCache *cache);
void rules_forget_module(RuleCache *cache, const Module *module);

/* Call between walks. Rules live until the next call. `process` is any number that stands for it. */
void rules_begin_walk(RuleCache *cache, uint64_t process, Memory memory, unsigned word_size);

const Rule *rules_find(RuleCache *cache, Site site);

/* What rules_find has found in a module so far: a `const Rule *` for each site_key. */
const Map *rules_known_in(RuleCache *cache, Module *module);

/* These need a module, and give nothing of use without one. */
bool rules_function_at(RuleCache *cache, Site site, AddressRange *function);
bool rules_is_in_eval_loop(RuleCache *cache, Site site); /* CPython's */
FrameSpan rules_frame_span(RuleCache *cache, Site site);

/* The file address of the FDE for a site in a module; 0 if it has none. */
uint64_t rules_eh_frame_entry(RuleCache *cache, Site site);

static inline Code module_code_at(const Module *module, uint64_t file_address)
{
    return code_in_file(module_file(module), file_address);
}

/* The call that returns to the site. Without a module, or where the site is no return address, it could have
 * been any, and counts as indirect. */
static inline Call site_call(Site site)
{
    if (!site.module || !site.is_return)
        return (Call){CALL_INDIRECT, 0};
    Code code = module_code_at(site.module, site.address - 1);
    return call_before(&code, site.address);
}
