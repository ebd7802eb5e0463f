/* Perf maps and the kernel's symbol list. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "symbols/kernel_symbols.h"
#include "symbols/perf_map.h"

static char *path;
static PerfMap *map;

static int create_map(void **state)
{
    (void)state;
    path = xasprintf("/tmp/perf-%d.map", getpid());
    map = perf_map_create((PerfMapWriter){-1, getpid(), getuid(), 0});
    return 0;
}

static int remove_map(void **state)
{
    (void)state;
    perf_map_destroy(map);
    unlink(path);
    free(path);
    return 0;
}

static void write_map(const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    perf_map_refresh(map);
}

static void map_grows_and_newer_lines_win(void **state)
{
    (void)state;
    write_map("w", "1000 100 old code\n0x7ff0 0x20 across blocks\n1080 10 ha");
    assert_string_equal(perf_map_find(map, 0x1080), "old code");
    assert_string_equal(perf_map_find(map, 0x800f), "across blocks");
    assert_null(perf_map_find(map, 0x1100));
    write_map("a", "lf written\n");
    assert_string_equal(perf_map_find(map, 0x1080), "half written");
    write_map("w", "2000 1 anew\n");
    assert_null(perf_map_find(map, 0x1080));
    assert_string_equal(perf_map_find(map, 0x2000), "anew");
}

static void bad_lines_are_passed_over(void **state)
{
    (void)state;
    char *text = xasprintf("junk\n1000\n1000 10\n-1 10 x\n0 ffffffffffff all\nffffffffffffffff 10 "
                           "wraps\n1000 10 %0200000d\n2000 10 good\n",
                           0);
    write_map("w", text);
    free(text);
    assert_null(perf_map_find(map, 0x1000));
    assert_null(perf_map_find(map, UINT64_MAX));
    assert_string_equal(perf_map_find(map, 0x2000), "good");
}

static void another_users_map_is_ignored(void **state)
{
    (void)state;
    write_map("w", "1000 10 planted\n");
    if (!getuid())
        assert_int_equal(chown(path, 1, 1), 0);
    PerfMap *other = perf_map_create((PerfMapWriter){-1, getpid(), getuid() + 2, 0});
    perf_map_refresh(other);
    assert_null(perf_map_find(other, 0x1000));
    perf_map_destroy(other);
}

static void kernel_functions_end_at_the_next_symbol(void **state)
{
    (void)state;
    char list[] = "0000000000000000 T hidden\n"
                  "ffffffff81000000 T _stext\nffffffff81000000 T first\nffffffff81000000 T alias\n"
                  "ffffffffc0000000 t in_module\t[disk]\n"
                  "ffffffff81000100 t second\nffffffff81000200 T _etext\nffffffff81000300 D data\n";
    FILE *file = fmemopen(list, strlen(list), "r");
    KernelSymbols symbols = {0};
    kernel_symbols_read(&symbols, file);
    fclose(file);
    assert_string_equal(kernel_symbols_find(&symbols, 0xffffffff810000ff), "first");
    assert_string_equal(kernel_symbols_find(&symbols, 0xffffffff81000100), "second");
    assert_string_equal(kernel_symbols_find(&symbols, 0xffffffffc0000010), "in_module");
    assert_null(kernel_symbols_find(&symbols, 0xffffffff81000200));
    assert_null(kernel_symbols_find(&symbols, 0xffffffff81000300));
    assert_null(kernel_symbols_find(&symbols, 0xffffffffd0000000));
    assert_null(kernel_symbols_find(&symbols, 1));
    kernel_symbols_deinit(&symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(map_grows_and_newer_lines_win, create_map, remove_map),
        cmocka_unit_test_setup_teardown(bad_lines_are_passed_over, create_map, remove_map),
        cmocka_unit_test_setup_teardown(another_users_map_is_ignored, create_map, remove_map),
        cmocka_unit_test(kernel_functions_end_at_the_next_symbol),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
