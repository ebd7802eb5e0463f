/* Reading /proc/PID/maps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/sysmacros.h>

#include "target/maps.h"

static void keeps_executable_mappings_with_their_headers(void **state)
{
    (void)state;
    char text[] = "1000-2000 r--p 00000000 fe:01 77      /bin/server\n"
                  "2000-5000 r-xp 00001000 fe:01 77      /bin/server\n"
                  "6000-7000 r-xp 00003000 fe:01 78      /lib/headless.so\n"
                  "8000-9000 rwxp 00000000 00:00 0 \n"
                  "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0   [vsyscall]\n";
    MappingList mappings = {0};
    maps_parse(text, &mappings);
    assert_int_equal(mappings.count, 4);
    Mapping expected = {0x2000, 0x5000, 0x1000, makedev(0xfe, 1), 77, 0x1000, mappings.items[0].path, 0};
    assert_memory_equal(&mappings.items[0], &expected, sizeof expected);
    assert_string_equal(mappings.items[0].path, "/bin/server");
    assert_int_equal(mappings.items[1].header_address, 0);
    assert_string_equal(mappings.items[2].path, "");
    assert_int_equal(mappings.items[3].start, 0xffffffffff600000);
    VECTOR_FREE(&mappings);
}

static void restores_odd_paths(void **state)
{
    (void)state;
    char text[] = "1000-2000 r-xp 00000000 08:01 5   /my dir/a\\012b\\c \xff (deleted)";
    MappingList mappings = {0};
    maps_parse(text, &mappings);
    assert_int_equal(mappings.count, 1);
    assert_string_equal(mappings.items[0].path, "/my dir/a\nb\\c \xff");
    VECTOR_FREE(&mappings);
}

/* The kernel lists in pieces, so a process that is changing its mappings can get overlapping lines. */
static void skips_overlaps_and_nonsense(void **state)
{
    (void)state;
    char text[] = "1000-3000 r-xp 00000000 08:01 5 /a\n"
                  "2000-4000 r-xp 00000000 08:01 6 /overlap\n"
                  "6000-5000 r-xp 00000000 08:01 7 /backwards\n"
                  "7000-8000 r-\n"
                  "words\n"
                  "9000-a000 r-xp 00000000 08:01 8 /b\n";
    MappingList mappings = {0};
    maps_parse(text, &mappings);
    assert_int_equal(mappings.count, 2);
    assert_string_equal(mappings.items[1].path, "/b");
    VECTOR_FREE(&mappings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_executable_mappings_with_their_headers),
        cmocka_unit_test(restores_odd_paths),
        cmocka_unit_test(skips_overlaps_and_nonsense),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
