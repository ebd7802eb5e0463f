#include "unwind/rules.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/interner.h"
#include "base/text.h"
#include "symbols/code_owner.h"
#include "symbols/go_table.h"
#include "symbols/imports.h"
#include "symbols/symbol_table.h"
#include "unwind/tables.h"

/* Past these, the cache starts again. Real programs need a tenth of them. */
enum { MOST_SITES = 1 << 19, MOST_RULES = 1 << 15 };

#define GENERATED_CODE_TRUSTED SECOND

typedef struct {
    Module *module;
    Map rules; /* site: const Rule * */
    Map spans; /* site: a FrameSpan's bytes */
    DebugFrame debug_frame;
    FunctionBounds bounds;
    SymbolTable symbols; /* read on first use */
    bool has_symbols, is_c_library, is_go;
} ModuleRules;

struct RuleCache {
    const DebugSearch *search;
    Map modules; /* Module *: ModuleRules * */
    ModuleRules *last;
    Interner distinct;
    size_t site_count;

    Map generated; /* hash of process and site: const Rule * */
    int64_t generated_since;
    uint64_t process;
    Memory memory;
    unsigned word_size;
};

RuleCache *rules_create(const DebugSearch *search)
{
    RuleCache *cache = xcalloc(1, sizeof *cache);
    cache->search = search;
    return cache;
}

static void destroy_module_rules(ModuleRules *rules)
{
    map_deinit(&rules->rules);
    map_deinit(&rules->spans);
    debug_frame_deinit(&rules->debug_frame);
    function_bounds_deinit(&rules->bounds);
    symbol_table_deinit(&rules->symbols);
    free(rules);
}

void rules_forget_module(RuleCache *cache, const Module *module)
{
    ModuleRules *rules = map_find_pointer(&cache->modules, (uintptr_t)module);
    if (!rules)
        return;
    cache->site_count -= rules->rules.count;
    cache->last = NULL;
    map_remove(&cache->modules, (uintptr_t)module);
    destroy_module_rules(rules);
}

static void forget_all(RuleCache *cache)
{
    for (size_t i = 0; i < cache->modules.capacity; i++)
        if (cache->modules.slots[i].used)
            destroy_module_rules((ModuleRules *)(uintptr_t)cache->modules.slots[i].value);
    map_deinit(&cache->modules);
    map_deinit(&cache->generated);
    interner_deinit(&cache->distinct);
    cache->last = NULL;
    cache->site_count = 0;
}

void rules_destroy(RuleCache *cache)
{
    forget_all(cache);
    free(cache);
}

void rules_begin_walk(RuleCache *cache, uint64_t process, Memory memory, unsigned word_size)
{
    if (cache->site_count > MOST_SITES || cache->distinct.entries.count > MOST_RULES)
        forget_all(cache);
    if (cache->generated.count && clock_now() - cache->generated_since > GENERATED_CODE_TRUSTED)
        map_deinit(&cache->generated);
    cache->process = process;
    cache->memory = memory;
    cache->word_size = word_size;
}

static ModuleRules *rules_of(RuleCache *cache, Module *module)
{
    if (cache->last && cache->last->module == module)
        return cache->last;
    uint64_t *slot = map_insert(&cache->modules, (uintptr_t)module);
    if (!*slot) {
        ModuleRules *rules = xcalloc(1, sizeof *rules);
        rules->module = module;
        rules->is_c_library = code_owners_is_c_library(module);
        rules->is_go = go_table_is_go_program(module_file(module));
        rules->bounds.file = module_file(module);
        *slot = (uintptr_t)rules;
    }
    return cache->last = (ModuleRules *)(uintptr_t)*slot;
}

static const Range *find_symbol(ModuleRules *rules, uint64_t file_address)
{
    if (!rules->has_symbols)
        symbol_table_init(&rules->symbols, rules->bounds.file, NULL);
    rules->has_symbols = true;
    return range_table_find(&rules->symbols.sized, file_address);
}

/* From .eh_frame, which is cheap and gives no name, and else from the symbols. */
static bool find_function(ModuleRules *rules, uint64_t file_address, Symbol *function)
{
    Range range;
    if (function_bounds_find(&rules->bounds, file_address, &range)) {
        *function = (Symbol){NULL, range.start, range.end};
        return true;
    }
    const Range *symbol = find_symbol(rules, file_address);
    /* The cold part of a function has a symbol of its own, but is entered with the frame in place. */
    if (!symbol || strstr(symbol_range_name(symbol), ".cold"))
        return false;
    *function = (Symbol){symbol_range_name(symbol), symbol->start, symbol->end};
    return true;
}

/* A call may be a function's last instruction, so a return address counts as the byte before it. */
static uint64_t inside(Site site)
{
    return site.address - site.is_return;
}

/* An assembly function's symbol may end in ".abi0". */
static bool is_go_function(const char *name, const char *wanted)
{
    return name && text_starts_with(name, wanted) && (!name[strlen(wanted)] || name[strlen(wanted)] == '.');
}

/* These leave a goroutine for good: it may be running on another thread by now, or its stack have moved. */
static bool leaves_goroutine(const char *name)
{
    return is_go_function(name, "runtime.mcall") || is_go_function(name, "runtime.morestack");
}

static bool is_go_root(const char *name)
{
    static const char *const roots[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go",
                                        "runtime.clone"};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (is_go_function(name, roots[i]))
            return true;
    return false;
}

static bool is_go_switch(const char *name, unsigned word_size)
{
    return word_size == sizeof(uint64_t) && !arch_link_call_size() &&
           (is_go_function(name, "runtime.systemstack") || is_go_function(name, "runtime.asmcgocall"));
}

/* A signal handler makes it seem that the interrupted instruction called one of these. NULL for any other. */
static const Range *find_go_interruption(ModuleRules *rules, Site site)
{
    const Range *symbol = find_symbol(rules, inside(site));
    const char *name = symbol ? symbol_range_name(symbol) : NULL;
    return is_go_function(name, "runtime.asyncPreempt") || is_go_function(name, "runtime.sigpanic") ? symbol
                                                                                                    : NULL;
}

static RuleKind infer(ModuleRules *rules, const Code *code, Site site, Rule *rule)
{
    uint64_t pc = site.address;
    if (arch_runs_straight_to(code, module_file(site.module)->entry, pc, site.is_return) ||
        arch_is_thread_start(code, pc))
        return RULE_ROOT;
    Symbol symbol = {0};
    bool is_bounded = find_function(rules, inside(site), &symbol);
    if (rule->in_go && (leaves_goroutine(symbol.name) || (site.is_return && is_go_root(symbol.name))))
        return RULE_ROOT;
    AddressRange function = {symbol.start, symbol.end};
    if ((is_bounded && arch_rule_from_entry(code, function, pc, rule->follows_call, &rule->frame)) ||
        arch_rule_from_exit(code, pc, rule->follows_call, &rule->frame))
        return RULE_INFERRED;
    rule->entry_is_guessed =
        !is_bounded && arch_rule_from_likely_entry(code, pc, rule->follows_call, &rule->frame);
    if (rule->entry_is_guessed)
        return RULE_INFERRED;
    rule->frame = arch_frame_pointer_rule(code->word_size);
    return rule->in_go && is_go_switch(symbol.name, code->word_size) ? RULE_GO_SWITCH : RULE_UNKNOWN;
}

/* A greenlet runs on its thread's stack, just beneath the frames that started it, and those are long gone.
 * Its first function has no name in a stripped file, but is the only one there that makes this call. */
static bool starts_greenlet(ModuleRules *rules, Site site)
{
    if (!site.is_return || !code_owners_is_greenlet(site.module))
        return false;
    Imports imports = {.file = module_file(site.module)};
    const char *callee = imports_called_before(&imports, site.address).import;
    bool calls_its_function =
        callee && (!strcmp(callee, "PyObject_Call") || !strcmp(callee, "PyEval_CallObjectWithKeywords"));
    imports_deinit(&imports);
    const Range *symbol = find_symbol(rules, inside(site));
    return calls_its_function || (symbol && strstr(symbol_range_name(symbol), "inner_bootstrap"));
}

static RuleKind kind_in_module(RuleCache *cache, ModuleRules *rules, const Code *code, Site site, Rule *rule)
{
    if (arch_signal_rule(code, site.address, &rule->frame)) {
        rule->is_trampoline = true;
        return RULE_SIGNAL;
    }
    if (site.is_return && !rule->follows_call && arch_is_context_start(code, site.address)) {
        rule->is_trampoline = true;
        return RULE_ROOT;
    }
    if (starts_greenlet(rules, site))
        return RULE_ROOT;
    RowKind row = eh_frame_row(&rules->bounds, inside(site), &rule->frame);
    if (row == ROW_COMPACT && arch_mend_table_rule(&rule->frame))
        return RULE_TABLE; /* and not for libunwind, which would believe the row */
    rule->in_eh_frame = row != ROW_NONE;
    if ((row == ROW_NONE || (row == ROW_EXPRESSION && !arch_libunwind_walks(code->word_size))) &&
        !site.is_return && arch_rule_in_stub(code, site.address, &rule->frame))
        return RULE_INFERRED;
    /* Go's .debug_frame is large, and leaves out the frame pointer, which alone leads across its stacks. */
    rule->in_go = rules->is_go && row == ROW_NONE;
    if (row == ROW_NONE && !rules->is_go)
        row = debug_frame_row(&rules->debug_frame, site.module, cache->search, inside(site), &rule->frame);
    if (row == ROW_COMPACT || row == ROW_ROOT)
        return row == ROW_ROOT ? RULE_ROOT : RULE_TABLE;
    RuleKind inferred = infer(rules, code, site, rule);
    const Range *injected = rule->in_go && inferred != RULE_ROOT ? find_go_interruption(rules, site) : NULL;
    if (injected) {
        arch_mend_go_interruption(code, injected->start, site.address, &rule->frame);
        return RULE_SIGNAL;
    }
    return row == ROW_EXPRESSION && rule->in_eh_frame ? RULE_EXPRESSION : inferred;
}

static void mark_if_plain(Rule *rule)
{
    const FrameRule *frame = &rule->frame;
    if (rule->kind != RULE_TABLE || rule->after_clone || frame->cfa.how != SAVED_AS || frame->cfa_addend)
        return;
    int32_t lowest = 0, highest = INT32_MIN;
    for (size_t i = 0; i <= frame->saved_count; i++) {
        SavedRegister saved = i < frame->saved_count ? frame->saved[i] : frame->return_address;
        if (saved.how != SAVED_AT || saved.base != BASE_CFA || saved.offset >= 0)
            return;
        lowest = saved.offset < lowest ? saved.offset : lowest;
        highest = saved.offset > highest ? saved.offset : highest;
    }
    rule->plain_offset = lowest;
    rule->plain_size = (uint32_t)(highest - lowest) + sizeof(uint64_t);
}

static Rule rule_in_module(RuleCache *cache, ModuleRules *rules, Site site)
{
    Code code = module_code_at(site.module, inside(site));
    Rule rule = {.follows_call = site.is_return && call_before(&code, site.address).kind != CALL_NONE,
                 .in_c_library = rules->is_c_library,
                 .after_clone = !site.is_return && arch_is_clone_return(&code, site.address)};
    rule.kind = (uint8_t)kind_in_module(cache, rules, &code, site, &rule);
    mark_if_plain(&rule);
    return rule;
}

/* Generated code mostly keeps frame pointers. What does not is short, as CPython's trampolines are. */
static Rule rule_in_generated_code(const RuleCache *cache, Site site)
{
    uint8_t bytes[CALL_LOOKBEHIND + 32];
    uint64_t start = site.address - (site.is_return ? CALL_LOOKBEHIND : 0);
    size_t size = memory_read_some(cache->memory, start, bytes, sizeof bytes);
    Code code = {bytes, start, start + size, cache->word_size};
    Rule rule = {.kind = RULE_INFERRED, .follows_call = call_before(&code, site.address).kind != CALL_NONE};
    if ((site.is_return || !arch_rule_in_frame_setup(&code, site.address, &rule.frame)) &&
        !arch_rule_from_exit(&code, site.address, site.is_return, &rule.frame)) {
        rule.kind = RULE_UNKNOWN;
        rule.frame = arch_frame_pointer_rule(code.word_size);
    }
    return rule;
}

static __attribute__((noinline)) const Rule *learn(RuleCache *cache, Site site, Map *map, uint64_t key)
{
    if (!site.module && !map->count)
        cache->generated_since = clock_now();
    Rule rule = site.module ? rule_in_module(cache, rules_of(cache, site.module), site)
                            : rule_in_generated_code(cache, site);
    const Rule *stored = interner_bytes(&cache->distinct, interner_add(&cache->distinct, &rule, sizeof rule));
    *map_insert(map, key) = (uintptr_t)stored;
    cache->site_count += site.module != NULL;
    return stored;
}

const Map *rules_known_in(RuleCache *cache, Module *module)
{
    return &rules_of(cache, module)->rules;
}

const Rule *rules_find(RuleCache *cache, Site site)
{
    Map *map = site.module ? &rules_of(cache, site.module)->rules : &cache->generated;
    uint64_t key = site.module ? site_key(site) : site_key(site) ^ hash_number(cache->process);
    const uint64_t *known = map_find(map, key);
    return known ? (const Rule *)(uintptr_t)*known : learn(cache, site, map, key);
}

bool rules_is_in_eval_loop(RuleCache *cache, Site site)
{
    const Range *symbol = site.module ? find_symbol(rules_of(cache, site.module), inside(site)) : NULL;
    const char *name = symbol ? symbol_range_name(symbol) : "";
    return text_starts_with(name, "_PyEval_EvalFrameDefault") || text_starts_with(name, "_TAIL_CALL_");
}

bool rules_function_at(RuleCache *cache, Site site, AddressRange *function)
{
    Symbol symbol;
    if (!site.module || !find_function(rules_of(cache, site.module), inside(site), &symbol))
        return false;
    *function = (AddressRange){symbol.start, symbol.end};
    return true;
}

uint64_t rules_eh_frame_entry(RuleCache *cache, Site site)
{
    Range function;
    bool found = function_bounds_find(&rules_of(cache, site.module)->bounds, inside(site), &function);
    return found ? function.value : 0;
}

FrameSpan rules_frame_span(RuleCache *cache, Site site)
{
    FrameSpan span = ANY_FRAME_SPAN;
    if (!site.module)
        return span;
    Map *spans = &rules_of(cache, site.module)->spans;
    const uint64_t *known = map_find(spans, site_key(site));
    if (known)
        return (FrameSpan){(uint32_t)*known, (uint32_t)(*known >> 32)};
    AddressRange function;
    Code code = module_code_at(site.module, inside(site));
    if (rules_function_at(cache, site, &function))
        span = arch_frame_span(&code, function, site.address, site.is_return);
    FrameRule exit;
    /* A compiler leaves through the stack pointer only where it knows how far that is from the frame. */
    if (span.least != span.most && arch_rule_from_exit(&code, site.address, site.is_return, &exit) &&
        exit.cfa.base == arch_sp_register(code.word_size)) {
        const FrameRule *frame = &rules_find(cache, site)->frame;
        if (frame->cfa.how == SAVED_AS && frame->cfa.offset >= 0 && exit.cfa.offset >= frame->cfa.offset)
            span.least = span.most = (uint32_t)(exit.cfa.offset - frame->cfa.offset);
    }
    *map_insert(spans, site_key(site)) = (uint64_t)span.most << 32 | span.least;
    return span;
}
