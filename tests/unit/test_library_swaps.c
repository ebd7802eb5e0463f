/* This process is the target, so each swap falls exactly where the test puts it. The libraries are two that
 * glibc keeps for old programs, and that are alike in size. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "skipping.h"
#include "space/module_cache.h"
#include "space/space.h"
#include "space/unload_counter.h"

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
    space_prepare(space, getpid(), false);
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
    unload_counter_mark(&counter, getpid(), false);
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

typedef struct {
    char *path;
    Mapping mapping;
} Twin;

static Twin create_twin(void *where)
{
    Twin twin = {.path = map_twin(&where)};
    struct stat status;
    long generation = 0;
    int fd = open(twin.path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(fstat(fd, &status), 0);
    ioctl(fd, FS_IOC_GETVERSION, &generation);
    close(fd);
    twin.mapping = (Mapping){.start = (uintptr_t)where,
                             .end = (uintptr_t)where + (size_t)getpagesize(),
                             .device = status.st_dev,
                             .inode = status.st_ino,
                             .path = twin.path,
                             .generation = (uint32_t)generation};
    return twin;
}

static void delete_twin(const Twin *twin)
{
    munmap((void *)twin->mapping.start, 1);
    unlink(twin->path);
}

/* Whether the file system has reused the inode is up to it, so the mapping is made to say so. */
static void a_file_with_a_deleted_ones_inode_is_not_taken_for_it(void **state)
{
    (void)state;
    Twin twin = create_twin(NULL);
    Mapping former = twin.mapping;
    former.path = "/tmp/pmp-twin-former";
    former.generation--;
    bool as_listed = module_cache_open(cache, getpid(), &former, MAPPING_LISTED).module;
    bool as_recorded = module_cache_open(cache, getpid(), &former, MAPPING_RECORDED).module;
    Module *itself = module_cache_open(cache, getpid(), &twin.mapping, MAPPING_RECORDED).module;
    struct statfs system;
    assert_int_equal(statfs(twin.path, &system), 0);
    delete_twin(&twin);
    assert_false(as_listed);
    assert_non_null(itself);
    if (system.f_type == EXT4_SUPER_MAGIC) {
        assert_false(as_recorded);
        assert_string_equal(module_path(itself), twin.path);
    }
    free(twin.path);
    if (system.f_type != EXT4_SUPER_MAGIC)
        skip_because("/tmp is not ext4, which numbers each inode's files");
}

static bool seems_unmapped;

ssize_t read_link(const char *path, char *name, size_t size) __asm__("readlink");

ssize_t read_link(const char *path, char *name, size_t size)
{
    return seems_unmapped && strstr(path, "/map_files/") ? -1 : readlinkat(AT_FDCWD, path, name, size);
}

static void a_successor_that_leaves_as_it_is_opened_keeps_its_own_name(void **state)
{
    (void)state;
    Twin twin = create_twin(NULL);
    Mapping former = twin.mapping;
    former.path = "/tmp/pmp-twin-former";
    seems_unmapped = true;
    bool as_former = module_cache_open(cache, getpid(), &former, MAPPING_LISTED).module;
    seems_unmapped = false;
    Module *itself = module_cache_open(cache, getpid(), &twin.mapping, MAPPING_LISTED).module;
    delete_twin(&twin);
    assert_false(as_former);
    assert_string_equal(module_path(itself), twin.path);
    free(twin.path);
}

/* Returns how many modules went. */
static size_t sweep_for(int seconds)
{
    static int64_t now;
    size_t count = 0;
    for (int i = 0; i < seconds; i++) {
        if (space)
            space_drop_unmapped(space, getpid());
        ModuleList released = module_cache_sweep(cache, now += SECOND, SWEEP_IDLE_TOO);
        VECTOR_FOR_EACH (module, &released)
            module_destroy(*module);
        count += released.count;
        VECTOR_FREE(&released);
    }
    return count;
}

static void open_module_at(uint64_t address)
{
    CodeRange code = {0};
    assert_true(space_locate(space, address, ADDRESS_OF_ASLEEP, &code));
    assert_non_null(code.loaded.module);
}

static void short_lived_processes_share_their_libraries(void **state)
{
    (void)state;
    for (int i = 0; i < 20; i++) {
        space = space_create(cache, getpid(), 0);
        open_module_at((uintptr_t)print_message);
        space_destroy(space);
        space = NULL;
        assert_int_equal(sweep_for(10), 0);
    }
    assert_true(sweep_for(60) > 0);
}

static void a_module_stays_just_while_it_is_mapped(void **state)
{
    (void)state;
    Twin deleted = create_twin(NULL), kept = create_twin(NULL);
    space = space_create(cache, getpid(), 0);
    open_module_at(deleted.mapping.start);
    open_module_at(kept.mapping.start);
    unlink(deleted.path);
    size_t while_mapped = sweep_for(100);
    delete_twin(&deleted);
    munmap((void *)kept.mapping.start, 1);
    size_t at_once = sweep_for(1), soon = sweep_for(1), later = sweep_for(100);
    unlink(kept.path);
    free(deleted.path);
    free(kept.path);
    assert_int_equal(while_mapped, 0);
    assert_int_equal(at_once, 0);
    assert_int_equal(soon, 1);
    assert_int_equal(later, 1);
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
        cmocka_unit_test_setup_teardown(a_file_with_a_deleted_ones_inode_is_not_taken_for_it, create_cache,
                                        destroy_all),
        cmocka_unit_test_setup_teardown(a_successor_that_leaves_as_it_is_opened_keeps_its_own_name,
                                        create_cache, destroy_all),
        cmocka_unit_test_setup_teardown(short_lived_processes_share_their_libraries, create_cache,
                                        destroy_all),
        cmocka_unit_test_setup_teardown(a_module_stays_just_while_it_is_mapped, create_cache, destroy_all),
        cmocka_unit_test(a_load_during_the_marking_hides_no_unload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
