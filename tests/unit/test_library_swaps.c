/* This process is the target, so each swap falls exactly where the test puts it. The libraries are two that
 * glibc keeps for old programs, and that are alike in size. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "skipping.h"
#include "unwind/space.h"
#include "unwind/unload_counter.h"

#define FIRST "libanl.so.1"
#define OTHER "libutil.so.1"

static ModuleCache *cache;
static AddressSpace *space;
static void *library;

static int create_cache(void **state)
{
    (void)state;
    cache = module_cache_create();
    return 0;
}

static int destroy_all(void **state)
{
    (void)state;
    if (library)
        dlclose(library);
    space_destroy(space);
    module_cache_destroy(cache);
    library = space = NULL;
    return 0;
}

static int note_last_code(struct dl_phdr_info *info, size_t size, void *address)
{
    (void)size;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD && info->dlpi_phdr[i].p_flags & PF_X)
            *(uint64_t *)address = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
    return 0;
}

/* Unloads the last library, and returns the address of this one's code. */
static uint64_t load(const char *name)
{
    if (library)
        dlclose(library);
    library = NULL;
    if (dlopen(name, RTLD_NOW | RTLD_NOLOAD) || !(library = dlopen(name, RTLD_NOW)))
        skip_because("%s is missing, or cannot be unloaded", name);
    uint64_t address = 0;
    dl_iterate_phdr(note_last_code, &address);
    return address;
}

static void watch(void)
{
    space = space_create(cache, getpid(), getpid());
}

static void before_captures(void)
{
    space_prepare(space, getpid());
}

static void after_captures(void)
{
    space_check(space, getpid());
}

static const char *module_at(uint64_t address)
{
    CodeRange range;
    bool found = space_locate(space, address, ADDRESS_OF_MOVING, &range) && range.loaded.module;
    return found ? text_base_name(module_path(range.loaded.module)) : "unknown";
}

static const char *in_a_quiet_tick(uint64_t address)
{
    before_captures();
    after_captures();
    return module_at(address);
}

static void a_library_that_only_comes_is_known_at_once(void **state)
{
    (void)state;
    load(OTHER);
    load(FIRST); /* so that the count does not start at 0 */
    watch();
    before_captures();
    void *first = library;
    library = NULL;
    uint64_t address = load(OTHER);
    after_captures();
    assert_true(text_starts_with(module_at(address), "libutil"));
    dlclose(first);
}

static void a_swap_before_the_first_sight_is_unknown(void **state)
{
    (void)state;
    watch();
    before_captures();
    load(FIRST);
    uint64_t address = load(OTHER);
    after_captures();
    assert_string_equal(module_at(address), "unknown");
    assert_true(text_starts_with(in_a_quiet_tick(address), "libutil"));
}

static void a_swap_there_and_back_is_unknown(void **state)
{
    (void)state;
    /* Opening a module maps its file, which would move the place where the next library is loaded. */
    watch();
    in_a_quiet_tick(load(FIRST));
    space_destroy(space);

    uint64_t address = load(FIRST);
    watch();
    assert_true(text_starts_with(in_a_quiet_tick(address), "libanl"));
    before_captures();
    load(OTHER);
    if (load(FIRST) != address)
        skip_because("the loader did not reuse the address");
    after_captures();
    assert_string_equal(module_at(address), "unknown");
    assert_true(text_starts_with(module_at((uintptr_t)dlsym(RTLD_DEFAULT, "getppid")), "libc"));

    /* From now on, a swap between ticks costs no sample. */
    load(OTHER);
    if (load(FIRST) == address)
        assert_true(text_starts_with(in_a_quiet_tick(address), "libanl"));
}

static void doubt_ends_even_if_no_tick_is_prepared(void **state)
{
    (void)state;
    watch();
    load(FIRST);
    uint64_t address = load(OTHER);
    after_captures();
    assert_string_equal(module_at(address), "unknown");
    usleep(300000);
    after_captures();
    assert_true(text_starts_with(module_at(address), "libutil"));
}

static void a_load_during_the_marking_hides_no_unload(void **state)
{
    (void)state;
    UnloadCounter counter = {.loads_before = 4, .present = 4, .loads_after = 5};
    unload_counter_mark(&counter, getpid());
    counter.loads_before = 5; /* and that library has gone again */
    assert_true(unload_counter_may_have_moved(&counter));
}

/* A library of one page, with no build id. */
static char *map_twin(void **where)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
    } image = {{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                .e_phoff = sizeof(Elf64_Ehdr),
                .e_phnum = 1},
               {PT_LOAD, PF_R | PF_X, .p_filesz = sizeof image}};
    char *path = xstrdup("/tmp/pmp-twin-XXXXXX");
    int fd = mkstemp(path);
    assert_int_equal(write(fd, &image, sizeof image), sizeof image);
    *where = mmap(*where, sizeof image, PROT_READ | PROT_EXEC, MAP_PRIVATE | (*where ? MAP_FIXED : 0), fd, 0);
    close(fd);
    if (*where == MAP_FAILED) {
        unlink(path);
        skip_because("%s is on a noexec mount", path);
    }
    return path;
}

static void a_twin_that_comes_after_the_listing_keeps_its_own_name(void **state)
{
    (void)state;
    void *where = NULL;
    char *listed = map_twin(&where);
    watch();
    char *present = map_twin(&where);
    in_a_quiet_tick((uintptr_t)where);
    const char *name = in_a_quiet_tick((uintptr_t)where);
    bool is_true = !strcmp(name, text_base_name(present)) || !strcmp(name, "unknown");
    munmap(where, 1);
    unlink(listed);
    unlink(present);
    free(listed);
    free(present);
    assert_true(is_true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_library_that_only_comes_is_known_at_once, create_cache,
                                        destroy_all),
        cmocka_unit_test_setup_teardown(a_swap_before_the_first_sight_is_unknown, create_cache, destroy_all),
        cmocka_unit_test_setup_teardown(a_swap_there_and_back_is_unknown, create_cache, destroy_all),
        cmocka_unit_test_setup_teardown(a_twin_that_comes_after_the_listing_keeps_its_own_name, create_cache,
                                        destroy_all),
        cmocka_unit_test_setup_teardown(doubt_ends_even_if_no_tick_is_prepared, create_cache, destroy_all),
        cmocka_unit_test(a_load_during_the_marking_hides_no_unload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
