#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/interner.h"
#include "base/text.h"

#include <cmocka.h>

static void map_agrees_with_an_array(void **state)
{
    (void)state;
    enum { KEYS = 500, STEPS = 50000 };
    uint64_t model[KEYS] = {0};
    Map map = {0};
    for (uint64_t step = 1; step <= STEPS; step++) {
        uint64_t random = hash_number(hash_number(step)), key = random % KEYS;
        const uint64_t *found = map_find(&map, key);
        assert_int_equal(found ? *found : 0, model[key]);
        model[key] = random >> 40 & 1 ? step : 0;
        if (model[key])
            *map_insert(&map, key) = step;
        else
            map_remove(&map, key);
    }
    size_t present = 0;
    for (size_t key = 0; key < KEYS; key++)
        present += model[key] != 0;
    assert_int_equal(map.count, present);
    map_deinit(&map);
}

static void interned_bytes_keep_their_id_and_place(void **state)
{
    (void)state;
    Interner interner = {0};
    const char *first = interner_add_string(&interner, "first");
    for (int round = 0; round < 2; round++)
        for (uint64_t number = 0; number < 5000; number++)
            assert_int_equal(interner_add(&interner, &number, sizeof number), number + 1);
    assert_ptr_equal(interner_add_string(&interner, "first"), first);
    assert_string_equal(first, "first");
    uint32_t id = 0;
    assert_false(interner_find(&interner, "firs", 4, &id));
    assert_int_equal(interner_size(&interner, interner_add(&interner, NULL, 0)), 0);
    interner_deinit(&interner);
}

static void cursor_gives_zeros_past_the_end(void **state)
{
    (void)state;
    Cursor cursor = cursor_over("\xfe\xff\xe5\x8e\x26\x80", 6);
    assert_int_equal(cursor_signed(&cursor, 2), -2);
    assert_int_equal(cursor_varint(&cursor), 624485);
    assert_false(cursor.overrun);
    assert_int_equal(cursor_unsigned(&cursor, 2), 0);
    assert_true(cursor.overrun);
    assert_null(cursor_take(&cursor, 1));
}

static void printable_text_has_no_controls(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"plain; <b>", "plain; <b>"},
        {"gr\xc3\xbc\xc3\x9f \xe6\x97\xa5", "gr\xc3\xbc\xc3\x9f \xe6\x97\xa5"},
        {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},          /* the one-character CSI */
        {"\xc0\x80", "\\xc0\\x80"},          /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
        {"cut \xe6\x97", "cut \\xe6\\x97"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *once = text_printable(cases[i][0]), *twice = text_printable(once);
        assert_string_equal(once, cases[i][1]);
        assert_string_equal(twice, once);
        free(once);
        free(twice);
    }
}

static void distance_counts_edits(void **state)
{
    (void)state;
    assert_int_equal(text_distance("kitten", "sitting"), 3);
    assert_int_equal(text_distance("", "abc"), 3);
    assert_int_equal(text_distance("freq", "freq"), 0);
}

static void only_regular_files_inside_the_root_are_opened(void **state)
{
    (void)state;
    char folder[] = "/tmp/pmp-test-XXXXXX";
    int root = open(mkdtemp(folder), O_RDONLY | O_DIRECTORY);
    int plain = openat(root, "plain", O_CREAT | O_WRONLY, 0600);
    assert_int_equal(write(plain, "12345", 5), 5);
    close(plain);
    assert_int_equal(mkfifoat(root, "fifo", 0600), 0);
    assert_int_equal(symlinkat("/etc/passwd", root, "escape"), 0);

    assert_int_equal(file_open_regular(root, "/fifo"), -1);
    assert_int_equal(file_open_regular(root, "/escape"), -1);
    assert_int_equal(file_open_regular(root, "../../etc/passwd"), -1);
    assert_int_equal(file_open_regular(-1, "/dev/zero"), -1);
    assert_int_equal(file_open_regular(-1, "/proc/self/status"), -1);

    int fd = file_open_regular(root, "/plain");
    assert_null(file_read_all(fd, 4, NULL));
    assert_int_equal(errno, EFBIG);
    lseek(fd, 0, SEEK_SET);
    char *text = file_read_all(fd, 5, NULL);
    assert_string_equal(text, "12345");
    free(text);
    close(fd);
    unlinkat(root, "plain", 0);
    unlinkat(root, "fifo", 0);
    unlinkat(root, "escape", 0);
    close(root);
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(interned_bytes_keep_their_id_and_place),
        cmocka_unit_test(cursor_gives_zeros_past_the_end),
        cmocka_unit_test(printable_text_has_no_controls),
        cmocka_unit_test(distance_counts_edits),
        cmocka_unit_test(only_regular_files_inside_the_root_are_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
