/* Uses this very program as the ELF file. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "skipping.h"
#include "symbols/decompress.h"
#include "symbols/function_list.h"
#include "symbols/symbolizer.h"

static const DebugSearch nowhere;

static char *read_file(const char *path, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *bytes = file_read_all(fd, SIZE_MAX, size);
    assert_non_null(bytes);
    close(fd);
    return bytes;
}

static const char *name_at(Symbolizer *symbolizer, const Module *module, uint64_t address)
{
    const Location *location = symbolizer_locate(symbolizer, module, address, false);
    return location->frames[location->count - 1].name;
}

static void truncation_while_mapped_loses_only_names(void **state)
{
    (void)state;
    size_t size = 0;
    char *bytes = read_file("/proc/self/exe", &size);
    int fd = memfd_create("copy", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes, size), size);
    free(bytes);
    Module *module = module_create_from_file(fd, "copy", -1);
    uint64_t address = 0;
    assert_true(module_find_named(module, "main", &address, NULL));

    assert_int_equal(ftruncate(fd, 0), 0);
    Symbolizer *symbolizer = symbolizer_create(&nowhere, true);
    assert_memory_equal(name_at(symbolizer, module, address), "copy+0x", strlen("copy+0x"));
    symbolizer_destroy(symbolizer);
    module_destroy(module);
    close(fd);
}

static void exports_need_no_section_headers(void **state)
{
    (void)state;
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "_cmocka_run_group_tests"), &library));
    size_t size = 0;
    char *bytes = read_file(library.dli_fname, &size);
    Elf64_Ehdr header;
    memcpy(&header, bytes, sizeof header);
    Module *module = module_create_from_image(bytes, header.e_shoff, "library", -1);
    assert_int_equal(module_file(module)->sections.count, 0);

    uint64_t address = 0;
    assert_true(module_find_named(module, library.dli_sname, &address, NULL));
    assert_int_equal(address, (char *)library.dli_saddr - (char *)library.dli_fbase);
    Symbolizer *symbolizer = symbolizer_create(&nowhere, false);
    assert_string_equal(name_at(symbolizer, module, address + 1), library.dli_sname);
    symbolizer_destroy(symbolizer);
    module_destroy(module);
}

static void linker_stubs_are_named(void **state)
{
    (void)state;
    size_t size = 0;
    char *bytes = read_file("/proc/self/exe", &size);
    Module *module = module_create_from_image(bytes, size, "self", -1);
    const GElf_Shdr *stubs = elf_file_section(module_file(module), ".plt.sec");
    if (!stubs)
        stubs = elf_file_section(module_file(module), ".plt");
    Symbolizer *symbolizer = symbolizer_create(&nowhere, false);
    size_t named = 0;
    for (uint64_t offset = 0; stubs && offset < stubs->sh_size; offset++)
        named += !strcmp(name_at(symbolizer, module, stubs->sh_addr + offset), "ftruncate@plt");
    symbolizer_destroy(symbolizer);
    module_destroy(module);
    if (!stubs)
        skip_because("built with -fno-plt");
    assert_int_equal(named, 16);
}

static void functions_are_listed_once_with_their_offsets(void **state)
{
    (void)state;
    size_t size = 0, found = 0;
    char *bytes = read_file("/proc/self/exe", &size);
    Module *module = module_create_from_image(bytes, size, "self", -1);
    FunctionList list = function_list_read(module, &nowhere);
    VECTOR_FOR_EACH (function, &list.functions) {
        if (!strcmp(function->name, "function_list_read") && !function->is_fragment) {
            assert_memory_equal(module_file(module)->bytes + function->file_offset,
                                (void *)function_list_read, 16);
            found++;
        }
    }
    assert_int_equal(found, 1);
    function_list_deinit(&list);
    module_destroy(module);
}

/* Whether `size` zeros, compressed, come back. */
static bool zlib_expands(size_t size)
{
    uint8_t *zeros = xcalloc(size, 1), *section = xmalloc(size);
    Elf64_Chdr header = {.ch_type = ELFCOMPRESS_ZLIB, .ch_size = size};
    uLongf compressed_size = size - sizeof header;
    assert_int_equal(compress(mempcpy(section, &header, sizeof header), &compressed_size, zeros, size), Z_OK);
    void *expanded = decompress_section(cursor_over(section, sizeof header + compressed_size), 8, &size);
    bool came_back = expanded;
    free(expanded);
    free(section);
    free(zeros);
    return came_back;
}

static bool xz_expands(size_t size)
{
    uint8_t *zeros = xcalloc(size, 1), *stream = xmalloc(size);
    size_t compressed_size = 0;
    assert_int_equal(
        lzma_easy_buffer_encode(0, LZMA_CHECK_NONE, NULL, zeros, size, stream, &compressed_size, size),
        LZMA_OK);
    void *expanded = decompress_xz(cursor_over(stream, compressed_size), &size);
    bool came_back = expanded;
    free(expanded);
    free(stream);
    free(zeros);
    return came_back;
}

static void bombs_are_refused(void **state)
{
    (void)state;
    assert_true(zlib_expands(1 << 20));
    assert_false(zlib_expands(32 << 20));
    assert_true(xz_expands(1 << 20));
    assert_false(xz_expands(32 << 20));
}

static void ranges_agree_with_a_linear_search(void **state)
{
    (void)state;
    enum { SPACE = 100000 };
    unsigned seed = 1;
    RangeTable table = {0};
    for (size_t i = 0; i < 500; i++) {
        uint64_t start = (uint64_t)rand_r(&seed) % SPACE;
        range_table_add(&table, start, start + (uint64_t)rand_r(&seed) % 400, i);
    }
    range_table_sort(&table);
    for (uint64_t address = 0; address < SPACE; address += 7) {
        const Range *expected = NULL;
        VECTOR_FOR_EACH (range, &table)
            if (range->start <= address && address < range->end &&
                (!expected || range->start >= expected->start))
                expected = range;
        assert_ptr_equal(range_table_find(&table, address), expected);
    }
    VECTOR_FREE(&table);
}

int main(void)
{
    /* cmocka takes over SIGBUS during each test, and would keep it from the handler under test. */
    truncation_while_mapped_loses_only_names(NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exports_need_no_section_headers),
        cmocka_unit_test(linker_stubs_are_named),
        cmocka_unit_test(functions_are_listed_once_with_their_offsets),
        cmocka_unit_test(bombs_are_refused),
        cmocka_unit_test(ranges_agree_with_a_linear_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
