#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "tui/figure.h"
#include "tui/list.h"
#include "tui/time_axis.h"
#include "tui/transcript.h"

/* The text of a subsection of the live view's section, for the caller to free. */
static char *manual_on(const char *manual, const char *title)
{
    char *heading = xasprintf("\n.SS %s\n", title);
    const char *section = strstr(manual, "\n.SH THE LIVE VIEW\n");
    const char *start = section ? strstr(section, heading) : NULL;
    free(heading);
    const char *end = start ? strstr(start + 1, "\n.S") : NULL;
    return xstrndup(start ? start : "", end ? (size_t)(end - start) : SIZE_MAX);
}

static void assert_documented(const char *text, const char *title, uint32_t key)
{
    KeyName name = keys_name(key);
    int plain = (int)strcspn(name.text, "-");
    char *bold =
        xasprintf("\\fB%.*s%s%s\\fR", plain, name.text, name.text[plain] ? "\\" : "", name.text + plain);
    if (!strstr(text, bold))
        fail_msg("man/pmp.1 lacks %s under \"%s\"", bold, title);
    free(bold);
}

static void every_key_is_in_the_manual(void **state)
{
    (void)state;
    int fd = file_open_regular(-1, "man/pmp.1");
    char *manual = file_read_all(fd, 1 << 20, NULL);
    assert_non_null(manual);
    close(fd);
    for (size_t i = 0; keys_group(i); i++) {
        const KeyGroup *group = keys_group(i);
        char *text = manual_on(manual, group->title);
        for (const Binding *binding = group->bindings; binding < group->bindings + group->count; binding++)
            for (size_t k = 0; k < KEYS_PER_BINDING && binding->keys[k]; k++)
                assert_documented(text, group->title, binding->keys[k]);
        free(text);
    }
    free(manual);
}

static void no_key_hides_another_action(void **state)
{
    (void)state;
    for (size_t i = 0; keys_group(i); i++) {
        const KeyGroup *group = keys_group(i);
        for (int view = 0; view < VIEW_COUNT; view++) {
            if (group->scope < VIEW_COUNT && group->scope != view)
                continue;
            for (const Binding *binding = group->bindings; binding < group->bindings + group->count;
                 binding++)
                for (size_t k = 0; k < KEYS_PER_BINDING && binding->keys[k]; k++)
                    assert_int_equal(keys_action(view, binding->keys[k]), binding->action);
        }
    }
}

static void figures_never_round_to_none_or_all(void **state)
{
    (void)state;
    assert_string_equal(figure_share(0, 0).text, "0.0%");
    assert_string_equal(figure_share(1, 100000).text, "<0.1%");
    assert_string_equal(figure_share(99999, 100000).text, ">99.9%");
    assert_string_equal(figure_share(7, 7).text, "100.0%");
    assert_string_equal(figure_threads(0.001).text, "<.01");
    assert_string_equal(figure_threads(0.25).text, "0.25");
    assert_string_equal(figure_threads(0.999).text, "1.0");
    assert_string_equal(figure_threads(99.99).text, "100");
    assert_string_equal(figure_threads(20000).text, "20k");
    assert_string_equal(figure_count(999).text, "999");
    assert_string_equal(figure_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(figure_duration(1500 * MILLISECOND).text, "1.5 s");
    assert_string_equal(figure_duration(245 * SECOND).text, "4m05s");
    assert_string_equal(figure_duration(3725 * SECOND).text, "1h02m");
}

static void times_have_the_digits_that_tell_them_apart(void **state)
{
    (void)state;
    assert_string_equal(figure_moment(12 * SECOND, 2 * SECOND).text, "12 s");
    assert_string_equal(figure_moment(1250 * MILLISECOND, 50 * MILLISECOND).text, "1.25 s");
    assert_string_equal(figure_moment(59999 * MILLISECOND, 100 * MILLISECOND).text, "1m00.0s");
    assert_string_equal(figure_moment(300 * SECOND, 60 * SECOND).text, "5m");
    assert_string_equal(figure_moment(3725 * SECOND, SECOND).text, "1h02m05s");
    assert_string_equal(figure_length(2500 * MICROSECOND).text, "2.5 ms");
    assert_string_equal(figure_length(SECOND - 1).text, "1 s");
    assert_string_equal(figure_range((TimeSpan){SECOND, 1350 * MILLISECOND}).text,
                        "1.00 s to 1.35 s (350 ms)");
}

static void the_cursor_stays_on_the_screen_and_in_the_time(void **state)
{
    (void)state;
    uint64_t seed = 1;
    TimeAxis axis = {.finest = MILLISECOND};
    for (int turn = 0; turn < 100000; turn++) {
        uint64_t choice = hash_next_random(&seed), amount = hash_next_random(&seed);
        if (turn % 100 == 0) {
            axis.extent.start = choice & 8 ? 0 : (int64_t)(amount % (100 * SECOND));
            axis.extent.end = axis.extent.start + 1 + (LONGEST_TIMELINE >> (1 + choice % 60));
            axis.columns.count = 2 + (int)(amount % 300);
            axis.grows = choice & 16;
            axis_settle(&axis);
        }
        int64_t time =
            axis.extent.start + (int64_t)(amount % (uint64_t)(axis.extent.end - axis.extent.start));
        if (choice % 5 == 0)
            axis_go_to(&axis, time);
        else if (choice % 5 == 1)
            axis_pan(&axis, ((int)(amount % 3) - 1) * axis.columns.count / 4);
        else if (choice % 5 == 2)
            axis_show(&axis, (TimeSpan){time, axis.extent.end});
        else
            axis_zoom(&axis, choice % 5 == 3);
        assert_in_range(axis.cursor, axis.extent.start, axis.extent.end - 1);
        assert_in_range(axis_column_of(&axis, axis.cursor), 0, axis.columns.count - 1);
        if (!axis.zoom)
            assert_true(!axis_column_of(&axis, axis.extent.start) &&
                        axis_column_of(&axis, axis.extent.end - 1) < axis.columns.count);
    }
}

static uint64_t refill(List *list, const char *keys)
{
    list_clear(list);
    for (size_t i = 0; keys[i]; i++)
        list_add(list, (uint64_t)keys[i], i);
    list_settle(list);
    return list_selected(list) ? list_selected(list)->key : 0;
}

static void a_selection_follows_its_item_once_chosen(void **state)
{
    (void)state;
    List list = {0};
    assert_int_equal(refill(&list, "abc"), 'a');
    assert_int_equal(refill(&list, "bac"), 'b');
    list_act(&list, ACTION_DOWN);
    assert_int_equal(refill(&list, "cba"), 'a');
    assert_int_equal(refill(&list, "cb"), 'c');
    assert_int_equal(refill(&list, ""), 0);
    list_act(&list, ACTION_LAST);
    assert_int_equal(refill(&list, "bac"), 'a');
    list_deinit(&list);
}

static void feed(Transcript *transcript, int fd, const char *text)
{
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    transcript_read(transcript, fd);
}

static void output_reads_the_same_however_it_arrives(void **state)
{
    (void)state;
    static const char output[] = "\033[1;31mréd\033(B\033[m\r\n\033]0;title\aa\tb\n1%\r99%\n\xff\x01\nopen";
    static const char *const expected[] = {"réd", "a       b", "99%", "\\xff\\x01", "open"};
    for (size_t cut = 0; cut < sizeof output; cut++) {
        Transcript transcript = {0};
        int fd = memfd_create("output", 0);
        char *start = xstrndup(output, cut);
        feed(&transcript, fd, start);
        feed(&transcript, fd, output + cut);
        assert_int_equal(transcript.lines.count, COUNT_OF(expected));
        for (size_t i = 0; i < COUNT_OF(expected); i++)
            assert_string_equal(transcript.lines.items[i], expected[i]);
        free(start);
        transcript_deinit(&transcript);
        close(fd);
    }
}

static void endless_output_takes_bounded_memory(void **state)
{
    (void)state;
    Transcript transcript = {0};
    int fd = memfd_create("output", 0);
    char *block = xcalloc(TRANSCRIPT_BYTES / 4 + 1, 1);
    for (const char *filler = "\nx"; *filler; filler++) {
        memset(block, *filler, *filler == '\n' ? TRANSCRIPT_LINES : TRANSCRIPT_BYTES / 4);
        for (int i = 0; i < 8; i++)
            feed(&transcript, fd, block);
        assert_in_range(transcript.lines.count, 1, TRANSCRIPT_LINES);
    }
    feed(&transcript, fd, "\nlast\n");
    assert_in_range(transcript.lines.count, 1, TRANSCRIPT_BYTES / (TRANSCRIPT_LINE_SIZE - 4) + 2);
    assert_string_equal(transcript.lines.items[transcript.lines.count - 1], "last");
    free(block);
    transcript_deinit(&transcript);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_is_in_the_manual),
        cmocka_unit_test(no_key_hides_another_action),
        cmocka_unit_test(figures_never_round_to_none_or_all),
        cmocka_unit_test(times_have_the_digits_that_tell_them_apart),
        cmocka_unit_test(the_cursor_stays_on_the_screen_and_in_the_time),
        cmocka_unit_test(a_selection_follows_its_item_once_chosen),
        cmocka_unit_test(output_reads_the_same_however_it_arrives),
        cmocka_unit_test(endless_output_takes_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
