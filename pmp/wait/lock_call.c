#include "wait/lock_call.h"

#include "base/alloc.h"
#include "base/text.h"
#include "symbols/code_owner.h"
#include "symbols/imports.h"

/* From the system call up to the public function. */
enum { MOST_LIBRARY_FRAMES = 6 };

static const struct {
    const char *name;
    LockFunction function;
} functions[] = {
    {"pthread_mutex_lock", IN_MUTEX_LOCK},
    {"pthread_mutex_timedlock", IN_MUTEX_LOCK},
    {"pthread_mutex_clocklock", IN_MUTEX_LOCK},
    {"mtx_lock", IN_MUTEX_LOCK},
    {"mtx_timedlock", IN_MUTEX_LOCK},
    {"pthread_rwlock_rdlock", IN_READ_LOCK},
    {"pthread_rwlock_timedrdlock", IN_READ_LOCK},
    {"pthread_rwlock_clockrdlock", IN_READ_LOCK},
    {"pthread_rwlock_wrlock", IN_WRITE_LOCK},
    {"pthread_rwlock_timedwrlock", IN_WRITE_LOCK},
    {"pthread_rwlock_clockwrlock", IN_WRITE_LOCK},
    {"pthread_cond_wait", IN_CONDITION_WAIT},
    {"pthread_cond_timedwait", IN_CONDITION_WAIT},
    {"pthread_cond_clockwait", IN_CONDITION_WAIT},
    {"cnd_wait", IN_CONDITION_WAIT},
    {"cnd_timedwait", IN_CONDITION_WAIT},
    {"sem_wait", IN_SEMAPHORE_WAIT},
    {"sem_timedwait", IN_SEMAPHORE_WAIT},
    {"sem_clockwait", IN_SEMAPHORE_WAIT},
    {"pthread_barrier_wait", IN_BARRIER_WAIT},
    {"pthread_join", IN_JOIN},
    {"pthread_timedjoin_np", IN_JOIN},
    {"pthread_clockjoin_np", IN_JOIN},
    {"thrd_join", IN_JOIN},
    {"__lll_lock_wait_private", IN_PLAIN_LOCK},
};

typedef struct {
    uint64_t start, size;
    LockFunction function;
} KnownFunction;

typedef struct {
    bool is_c_library, is_surveyed;
    LibcKind libc;
    VECTOR(KnownFunction) known;
    Imports imports;
    Map callees; /* from a return address to 1 + a LockFunction */
} ModuleCalls;

static LockFunction function_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (*name == *functions[i].name && !strcmp(name, functions[i].name))
            return functions[i].function;
    bool is_rust = text_starts_with(name, "_ZN3std") || text_starts_with(name, "_R");
    return is_rust && strstr(name, "5Mutex14lock_contended") ? IN_PLAIN_LOCK : IN_UNKNOWN;
}

static void survey_symbols(ModuleCalls *module, ElfSymbols symbols)
{
    for (size_t i = 0; i < symbols.count; i++) {
        ElfSymbol symbol = elf_symbols_get(&symbols, i);
        if (symbol.section == SHN_UNDEF || symbol.type != STT_FUNC)
            continue;
        LockFunction function = function_named(symbol.name);
        if (function)
            VECTOR_PUSH(&module->known, (KnownFunction){symbol.address, symbol.size, function});
        /* One of each for a shared library, and one for a static program. */
        if (!strcmp(symbol.name, "__pthread_get_minstack") || !strcmp(symbol.name, "__lll_lock_wait_private"))
            module->libc = LIBC_GNU;
        else if (!strcmp(symbol.name, "__dls3") || !strcmp(symbol.name, "__init_tp"))
            module->libc = LIBC_MUSL;
    }
}

static ModuleCalls *calls_of(LockCalls *calls, const Module *module)
{
    uint64_t *slot = map_insert(&calls->modules, (uintptr_t)module);
    if (!*slot) {
        ModuleCalls *fresh = xcalloc(1, sizeof *fresh);
        fresh->is_c_library = code_owners_is_c_library(module);
        fresh->imports.file = module_file(module);
        *slot = (uintptr_t)fresh;
    }
    return map_find_pointer(&calls->modules, (uintptr_t)module);
}

static LockFunction function_at(ModuleCalls *module, uint64_t address)
{
    if (!module->is_surveyed) {
        module->is_surveyed = true;
        survey_symbols(module, elf_symbols_dynamic(module->imports.file));
        survey_symbols(module, elf_symbols_full(module->imports.file));
    }
    VECTOR_FOR_EACH (known, &module->known)
        if (address - known->start < known->size)
            return known->function;
    return IN_UNKNOWN;
}

/* Many public functions end by jumping to a private one, so that only the call shows which was asked for. */
static LockFunction function_called(ModuleCalls *module, uint64_t return_address)
{
    uint64_t *known = map_insert(&module->callees, return_address);
    if (*known)
        return (LockFunction)(*known - 1);
    Callee callee = imports_called_before(&module->imports, return_address);
    LockFunction function = callee.import ? function_named(callee.import) : IN_UNKNOWN;
    if (callee.address && module->libc)
        function = function_at(module, callee.address);
    *known = function + 1;
    return function;
}

LockCall lock_call_find(LockCalls *calls, const NativeStack *stack)
{
    LockCall call = {IN_UNKNOWN, LIBC_UNKNOWN};
    for (size_t i = 0; i < stack->count && i < MOST_LIBRARY_FRAMES && !call.function; i++) {
        const NativeFrame *frame = &stack->frames[i];
        if (!frame->module || (i && !frame->is_return)) /* the rest is what a signal interrupted */
            break;
        ModuleCalls *module = calls_of(calls, frame->module);
        if (i)
            call.function = function_called(module, frame->address);
        if (!module->is_c_library && i && frame->module != stack->frames[i - 1].module) {
            /* The program's own lock, whose layout is no C library's. */
            if (!call.function && function_at(module, frame->address - 1) == IN_PLAIN_LOCK)
                call.function = IN_PLAIN_LOCK;
            break;
        }
        if (!call.function)
            call.function = function_at(module, frame->address - frame->is_return);
        call.libc = module->libc ? module->libc : call.libc;
    }
    return call;
}

static void destroy(ModuleCalls *module)
{
    if (!module)
        return;
    VECTOR_FREE(&module->known);
    imports_deinit(&module->imports);
    map_deinit(&module->callees);
    free(module);
}

void lock_calls_forget_module(LockCalls *calls, const Module *module)
{
    destroy(map_find_pointer(&calls->modules, (uintptr_t)module));
    map_remove(&calls->modules, (uintptr_t)module);
}

void lock_calls_deinit(LockCalls *calls)
{
    for (size_t i = 0; i < calls->modules.capacity; i++)
        if (calls->modules.slots[i].used)
            destroy(map_find_pointer(&calls->modules, calls->modules.slots[i].key));
    map_deinit(&calls->modules);
}
