/* libunwind sees each module at an address of pmp's choosing, beyond any that a process can have. Its cache
 * of rows thus holds for every process, and its reads of the tables come from the file. */
#include "unwind/libunwind_step.h"

#include <libunwind-ptrace.h>

#include "base/alloc.h"
#include "base/hash.h"

/* Exported for libunwind-ptrace, but declared in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                               void *);

enum { MODULE_BITS = 40, MOST_MODULES = 1 << 20, READS_PER_STEP = 1 << 20 };
#define FIRST_MODULE (UINT64_C(1) << 62)
#define MODULE_MASK ((UINT64_C(1) << MODULE_BITS) - 1)

#define SEARCH_TABLE (MODULE_MASK - 15) /* past the end of any file */

struct Libunwind {
    RuleCache *rules;
    unw_addr_space_t space; /* NULL until the first step */
    Map bases;              /* Module *: where libunwind sees it */
    uint64_t bases_given;   /* none twice, since libunwind remembers what was there */

    /* The step in progress. */
    const Stepper *stepper;
    const Registers *registers;
    Site site;
    uint64_t base;
    size_t reads_left; /* an expression can loop */
    StepResult failure;
};

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int wants_rows,
                          void *context)
{
    const Libunwind *libunwind = context;
    uint64_t entry = rules_eh_frame_entry(libunwind->rules, libunwind->site);
    if (!entry)
        return -UNW_EINVAL;
    /* A search table with one pair, which reads as zeros: it leads to the entry at `segbase`. That serves
     * static programs too, which have no table of their own. */
    unw_dyn_info_t table = {.start_ip = ip,
                            .end_ip = ip + 1,
                            .format = UNW_INFO_FORMAT_IP_OFFSET,
                            .u.rti = {.segbase = libunwind->base + entry,
                                      .table_len = 1,
                                      .table_data = libunwind->base + SEARCH_TABLE}};
    /* Any other error would make libunwind guess. */
    return search_unwind_table(space, ip, &table, info, wants_rows, context) < 0 ? -UNW_EINVAL : 0;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int writes,
                      void *context)
{
    (void)space;
    Libunwind *libunwind = context;
    if (writes || !libunwind->reads_left)
        return -UNW_EINVAL;
    libunwind->reads_left--;
    if ((address & ~MODULE_MASK) == libunwind->base) {
        Cursor bytes = elf_file_at(module_file(libunwind->site.module), address & MODULE_MASK);
        *value =
            bytes.left ? cursor_unsigned(&bytes, bytes.left < sizeof *value ? bytes.left : sizeof *value) : 0;
        return 0;
    }
    if (stack_reader_read(libunwind->stepper->reader, address, value))
        return 0;
    libunwind->failure = STEP_NO_MEMORY;
    return -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int writes,
                      void *context)
{
    (void)space;
    Libunwind *libunwind = context;
    bool is_pc = (unsigned)number == arch_libunwind_pc_register();
    if (writes || (!is_pc && (unsigned)number >= REGISTER_COUNT))
        return -UNW_EBADREG;
    if (is_pc) {
        *value = libunwind->base + libunwind->site.address - libunwind->site.is_return;
    } else if (registers_have(libunwind->registers, (unsigned)number)) {
        *value = libunwind->registers->value[number];
    } else {
        libunwind->failure = STEP_NO_REGISTER;
        return -UNW_EBADREG;
    }
    return 0;
}

Libunwind *libunwind_create(RuleCache *rules)
{
    Libunwind *libunwind = xcalloc(1, sizeof *libunwind);
    libunwind->rules = rules;
    return libunwind;
}

static void forget_all(Libunwind *libunwind)
{
    if (libunwind->space)
        unw_destroy_addr_space(libunwind->space);
    libunwind->space = NULL;
    map_deinit(&libunwind->bases);
    libunwind->bases_given = 0;
}

void libunwind_destroy(Libunwind *libunwind)
{
    forget_all(libunwind);
    free(libunwind);
}

void libunwind_forget_module(Libunwind *libunwind, const Module *module)
{
    map_remove(&libunwind->bases, (uintptr_t)module);
}

/* Of libunwind-ptrace's accessors, only those that leave the target alone will do: it runs by now. */
static bool open_space(Libunwind *libunwind)
{
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .put_unwind_info = _UPT_put_unwind_info,
                                 .get_dyn_info_list_addr = _UPT_get_dyn_info_list_addr,
                                 .access_mem = access_mem,
                                 .access_reg = access_reg};
    libunwind->space = unw_create_addr_space(&accessors, 0);
    if (libunwind->space)
        unw_set_caching_policy(libunwind->space, UNW_CACHE_GLOBAL);
    return libunwind->space;
}

static StepResult read_caller(Libunwind *libunwind, unw_cursor_t *cursor, Registers *caller)
{
    const Stepper *stepper = libunwind->stepper;
    *caller = (Registers){.word_size = libunwind->registers->word_size};
    unw_get_reg(cursor, UNW_REG_IP, &caller->pc);
    caller->pc = arch_unsigned_address(caller->pc);
    for (uint32_t left = stepper->preserved | 1U << stepper->sp; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        unw_word_t value = 0;
        libunwind->failure = STEP_FAILED;
        if (!unw_get_reg(cursor, (unw_regnum_t)number, &value))
            registers_set(caller, number, value);
        else if (libunwind->failure == STEP_NO_MEMORY)
            return STEP_FAILED;
    }
    return registers_have(caller, stepper->sp) ? STEP_DONE : STEP_FAILED;
}

StepResult libunwind_step(Libunwind *libunwind, const Stepper *stepper, Site site, const Registers *callee,
                          Registers *caller)
{
    if (libunwind->bases_given == MOST_MODULES)
        forget_all(libunwind);
    if (!arch_libunwind_walks(callee->word_size) || module_word_size(site.module) != callee->word_size ||
        site.address > MODULE_MASK || (!libunwind->space && !open_space(libunwind)))
        return STEP_FAILED;
    uint64_t *base = map_insert(&libunwind->bases, (uintptr_t)site.module);
    if (!*base)
        *base = FIRST_MODULE + (++libunwind->bases_given << MODULE_BITS);
    libunwind->base = *base;
    libunwind->stepper = stepper;
    libunwind->registers = callee;
    libunwind->site = site;
    libunwind->reads_left = READS_PER_STEP;
    libunwind->failure = STEP_FAILED;

    unw_cursor_t cursor;
    if (unw_init_remote(&cursor, libunwind->space, libunwind) < 0 || unw_step(&cursor) < 0)
        return libunwind->failure;
    return read_caller(libunwind, &cursor, caller);
}
