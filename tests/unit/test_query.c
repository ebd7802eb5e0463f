/* Selecting, shaping and ranking. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/alloc.h"
#include "query/lines.h"
#include "query/order.h"
#include "query/rank.h"
#include "query/share.h"
#include "query/tree.h"
#include "sketch.h"

#define EXTENSION "/lib/ext.cpython-311-x86_64-linux-gnu.so"
#define FOLDED(profile, ...) sketch_folded(profile, (Selection){__VA_ARGS__})

static Profile *mixed_profile(void)
{
    Profile *profile = sketch_create();
    sketch_run(profile, 0, "-eval;go#/src/a.py:3;work@" EXTENSION "#ext.c:7;sin@/lib/libm-2.31.so", 5);
    sketch_run(profile, 0, "-eval;go#/src/a.py:4", 3);
    sketch_wait(profile, 1, "start;read@/lib/libc.so.6", "read pipe", 2);
    return profile;
}

static void readings_keep_every_sample(void **state)
{
    (void)state;
    Profile *profile = mixed_profile();
    assert_string_equal(FOLDED(profile, 0), "go (a.py);work;sin 5\ngo (a.py) 3\nstart;read 2\n");
    assert_string_equal(FOLDED(profile, .frames = FRAMES_PYTHON), "go (a.py) 8\n[no Python frames] 2\n");
    assert_string_equal(FOLDED(profile, .frames = FRAMES_NATIVE), "eval;work;sin 5\neval 3\nstart;read 2\n");
    assert_string_equal(FOLDED(profile, .raw = true, .depth = 2),
                        "work;sin 5\neval;go (a.py) 3\nstart;read 2\n");
    assert_string_equal(FOLDED(profile, .lines = true),
                        "go (a.py:3);work (ext.c:7);sin 5\ngo (a.py:4) 3\nstart;read 2\n");
    sketch_run(profile, 0, "", 9);
    assert_string_equal(FOLDED(profile, .ignore = "go|read"), "[no frames] 9\n");
    profile_destroy(profile);
}

static void filters_choose_samples(void **state)
{
    (void)state;
    Profile *profile = mixed_profile();
    assert_string_equal(FOLDED(profile, .states = 1U << STATE_WAITING), "start;read 2\n");
    assert_string_equal(FOLDED(profile, .thread = "101"), "start;read 2\n");
    assert_string_equal(FOLDED(profile, .thread = "w*"), "start;read 2\n");
    assert_string_equal(FOLDED(profile, .only_thread = profile->threads.items[1].serial), "start;read 2\n");
    assert_string_equal(FOLDED(profile, .focus = "^go$", .depth = 1), "sin 5\ngo (a.py) 3\n");
    assert_string_equal(FOLDED(profile, .focus = "go (a.py)", .ignore = "sin"), "go (a.py) 3\n");
    assert_string_equal(FOLDED(profile, .focus = "eval"), "");
    assert_string_equal(FOLDED(profile, .gil = GIL_HELD), "");
    Error error;
    assert_false(selection_check(&(Selection){.ignore = "a("}, &error));
    assert_non_null(strstr(error.message, "'a('"));
    profile_destroy(profile);
}

static void modules_go_by_their_usual_names(void **state)
{
    (void)state;
    Profile *profile = mixed_profile();
    const char *names[] = {"ext", "ext.so", "ext*", EXTENSION, "/lib/e*"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(FOLDED(profile, .module = names[i]), "work 5\n");
    assert_string_equal(FOLDED(profile, .module = "libc.so"), "read 2\n");
    assert_string_equal(FOLDED(profile, .module = "a.py"), "go (a.py) 8\n");
    assert_string_equal(FOLDED(profile, .module = "ex"), "");
    profile_destroy(profile);
}

static void splits_add_roots(void **state)
{
    (void)state;
    Profile *profile = mixed_profile();
    assert_string_equal(FOLDED(profile, .splits = BY_PROCESS | BY_THREAD | BY_WAIT, .depth = 1),
                        "app (100);main;[running];sin 5\n"
                        "app (100);main;[running];go (a.py) 3\n"
                        "app (100);worker;[read pipe];read 2\n");
    profile_destroy(profile);
}

static const FunctionRow *row_named(const Query *query, const FunctionRows *rows, const char *label)
{
    VECTOR_FOR_EACH (row, rows)
        if (!strcmp(query->items.items[row->item].label, label))
            return row;
    fail_msg("no row for %s", label);
    abort();
}

static void namesakes_are_one_stack_and_two_functions(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    sketch_run(profile, 0, "main;init@/lib/a.so", 3);
    sketch_run(profile, 0, "main;init@/lib/b.so", 2);
    sketch_run(profile, 0, "main;init@/lib/b.so#other.c", 1);
    assert_string_equal(FOLDED(profile, 0), "main;init 6\n");
    Query *query = query_create(profile, NULL);
    query_update(query, &(Selection){0});
    FunctionRows rows = {0};
    rank_functions(query, ROWS_FUNCTIONS, ORDER_SELF, &rows);
    assert_int_equal(rows.count, 4);
    rank_functions(query, ROWS_MODULES, ORDER_TOTAL, &rows);
    assert_int_equal(row_named(query, &rows, "b.so")->self.count, 3);
    assert_int_equal(row_named(query, &rows, "app")->total, 6);
    rank_functions(query, ROWS_PROCESSES, ORDER_NAME, &rows);
    assert_int_equal(row_named(query, &rows, "app (100)")->total, 6);
    VECTOR_FREE(&rows);
    query_destroy(query);
    profile_destroy(profile);
}

static void recursion_counts_once(void **state)
{
    (void)state;
    Profile *profile = sketch_create();
    sketch_run(profile, 0, "main;f#f.c:5;f#f.c:5;f#f.c:5;f#f.c:2", 4);
    sketch_run(profile, 0, "main;f#f.c:6;g;f#f.c:6;g", 3);
    Query *query = query_create(profile, NULL);
    query_update(query, &(Selection){0});
    FunctionRows rows = {0};
    rank_functions(query, ROWS_FUNCTIONS, ORDER_SELF, &rows);
    const FunctionRow *f = row_named(query, &rows, "f");
    assert_int_equal(f->total, 7);
    assert_int_equal(f->self.count, 4);
    Key key = query->items.items[f->item].key;

    rank_neighbours(query, key, CALLERS, &rows);
    assert_int_equal(row_named(query, &rows, "main")->total, 7);
    assert_int_equal(row_named(query, &rows, "f")->total, 4);
    rank_neighbours(query, key, CALLEES, &rows);
    assert_int_equal(row_named(query, &rows, "g")->total, 3);

    LineRows lines = {0};
    lines_list(query, key, &lines);
    assert_int_equal(lines.count, 3);
    assert_true(lines.items[0].line == 2 && lines.items[0].self == 4);
    assert_true(lines.items[1].line == 5 && lines.items[1].self == 0 && lines.items[1].total == 4);
    assert_int_equal(lines_count_outside(query, key, "f.c"), 0);
    assert_int_equal(lines_count_outside(query, key, "other.c"), 7);

    Tree *tree = tree_create(query, key);
    size_t count = 0;
    TreeNode *top = tree_children(tree, tree_root(tree), &count);
    assert_true(count == 1 && top->total.count == 7 && top->self == 0);
    tree_destroy(tree);
    VECTOR_FREE(&lines);
    VECTOR_FREE(&rows);
    query_destroy(query);
    profile_destroy(profile);
}

static void noise_is_told_from_change(void **state)
{
    (void)state;
    assert_true(share_compare(52, 100, 48, 100).within_noise);
    assert_false(share_compare(5200, 10000, 4800, 10000).within_noise);
    assert_true(share_compare(3, 1000, 0, 1000).within_noise);
    assert_false(share_compare(30, 1000, 0, 1000).within_noise);
    assert_true(share_compare(9, 9, 7, 7).within_noise);
    assert_float_equal(share_margin(5000, 10000), 0.98, 0.01);
    assert_float_equal(share_margin(0, 100), 3.7, 0.01);
}

static uint32_t draw(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % limit;
}

static void ranks_are_sorted_at_any_size(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t count = 1; count < 50000; count *= 5) {
        Ranks ranks = {0};
        for (uint32_t i = 0; i < count; i++)
            VECTOR_PUSH(&ranks, (Rank){(uint64_t)draw(&seed, 3) << draw(&seed, 63), draw(&seed, 2),
                                       draw(&seed, 9999), i});
        order_ranks(&ranks);
        uint64_t rows = ranks.items[0].row;
        for (const Rank *rank = ranks.items + 1; rank < ranks.items + count; rank++) {
            int order = 4 * ORDER_OF(rank[-1].first, rank->first) +
                        2 * ORDER_OF(rank[-1].second, rank->second) + ORDER_OF(rank->tie, rank[-1].tie);
            assert_true(order >= 0);
            rows += rank->row;
        }
        assert_int_equal(rows, (uint64_t)count * (count - 1) / 2);
        VECTOR_FREE(&ranks);
    }
}

static void names_are_sorted_however_long_they_agree(void **state)
{
    (void)state;
    uint64_t seed = 4;
    Profile *profile = sketch_create();
    for (int i = 0; i < 5000; i++) {
        char frame[64];
        int shared = (int)draw(&seed, 32);
        uint32_t number = draw(&seed, 50), module = draw(&seed, 3);
        snprintf(frame, sizeof frame, "%.*s%s%u@/lib/%u.so", shared, "a_namespace_with_a_very_long_name",
                 i % 2 ? "\xc3\xa9" : "", number, module);
        sketch_run(profile, 0, frame, 1);
    }
    Query *query = query_create(profile, NULL);
    query_update(query, &(Selection){0});
    FunctionRows rows = {0};
    rank_functions(query, ROWS_FUNCTIONS, ORDER_NAME, &rows);
    assert_int_equal(rows.count, profile_function_count(profile));
    const Item *items = query->items.items;
    for (size_t i = 1; i < rows.count; i++)
        assert_true(order_compare_items(&items[rows.items[i - 1].item], &items[rows.items[i].item]) < 0);
    VECTOR_FREE(&rows);
    query_destroy(query);
    profile_destroy(profile);
}

static void add_random_sample(Profile *profile, uint64_t seed)
{
    static const char *const frames[] = {"a#a.c:1", "a#a.c:2",  "a@/lib/x.so", "b@/lib/x.so",
                                         "-c",      "p#p.py:1", "p#p.py:2",    "q#p.py:9"};
    char stack[256] = "main", *end = stack + strlen(stack);
    for (uint32_t depth = draw(&seed, 7); depth > 0; depth--)
        end = stpcpy(stpcpy(end, ";"), frames[draw(&seed, COUNT_OF(frames))]);
    ThreadId thread = draw(&seed, 2);
    if (draw(&seed, 2))
        sketch_run(profile, thread, stack, 1 + draw(&seed, 3));
    else
        sketch_wait(profile, thread, stack, draw(&seed, 2) ? "futex" : "poll", 1);
}

static Selection random_selection(uint64_t *seed)
{
    Selection selection = {.states = draw(seed, 3)};
    selection.module = draw(seed, 5) ? NULL : "x.so";
    selection.focus = draw(seed, 4) ? NULL : "^[ap]";
    selection.ignore = draw(seed, 4) ? NULL : "b|:2";
    selection.depth = draw(seed, 4);
    selection.splits = draw(seed, 2) ? 0 : draw(seed, 8);
    selection.frames = draw(seed, 3);
    selection.lines = draw(seed, 2);
    selection.raw = draw(seed, 2);
    return selection;
}

static void check_tree_adds_up(const Query *query)
{
    Tree *tree = tree_create(query, 0);
    VECTOR(TreeNode *) open = {0};
    VECTOR_PUSH(&open, tree_root(tree));
    size_t ends = 0;
    while (open.count) {
        TreeNode *node = open.items[--open.count];
        size_t count = 0;
        TreeNode *children = tree_children(tree, node, &count);
        uint64_t sum = node->self;
        for (size_t i = 0; i < count; i++) {
            sum += children[i].total.count;
            VECTOR_PUSH(&open, &children[i]);
        }
        assert_int_equal(sum, node->total.count);
        assert_int_equal(tree_node_is_leaf(node), count == 0);
        ends += node->self > 0;
    }
    assert_int_equal(tree_root(tree)->total.count, query->total.count);
    assert_int_equal(ends, query->paths.count);
    VECTOR_FREE(&open);
    tree_destroy(tree);
}

static void the_top_stacks_are_the_first_of_all(void **state)
{
    (void)state;
    uint64_t seed = 3;
    Profile *profile = sketch_create();
    for (int i = 0; i < 2000; i++)
        add_random_sample(profile, draw(&seed, 600));
    Query *query = query_create(profile, NULL);
    query_update(query, &(Selection){0});
    StackRows all = {0}, top = {0};
    rank_stacks(query, &all);
    assert_true(all.count > 50);
    for (size_t wanted = 1; wanted < all.count + 3; wanted++) {
        assert_int_equal(rank_top_stacks(query, wanted, &top), all.count);
        assert_int_equal(top.count, wanted < all.count ? wanted : all.count);
        assert_memory_equal(top.items, all.items, top.count * sizeof *top.items);
    }
    VECTOR_FREE(&all);
    VECTOR_FREE(&top);
    query_destroy(query);
    profile_destroy(profile);
}

static void a_kept_query_equals_a_new_one(void **state)
{
    (void)state;
    uint64_t seed = 2;
    Profile *profile = sketch_create();
    Query *kept = query_create(profile, NULL);
    Selection selection = {0};
    StackRows kept_rows = {0}, new_rows = {0};
    for (int round = 0; round < 400; round++) {
        for (int i = 0; i < 3; i++)
            add_random_sample(profile, draw(&seed, 600));
        if (draw(&seed, 2))
            selection = random_selection(&seed);
        if (!draw(&seed, 5))
            profile_rename_thread(profile, 1, draw(&seed, 2) ? "main" : "other");
        Query *fresh = query_create(profile, NULL);
        query_update(fresh, &selection);
        query_update(kept, &selection);
        rank_stacks(fresh, &new_rows);
        rank_stacks(kept, &kept_rows);
        assert_int_equal(kept_rows.count, new_rows.count);
        for (size_t i = 0; i < new_rows.count; i++) {
            assert_int_equal(kept_rows.items[i].label_key, new_rows.items[i].label_key);
            assert_memory_equal(&kept_rows.items[i].tally, &new_rows.items[i].tally, sizeof(Tally));
        }
        check_tree_adds_up(kept);
        query_destroy(fresh);
    }
    VECTOR_FREE(&kept_rows);
    VECTOR_FREE(&new_rows);
    query_destroy(kept);
    profile_destroy(profile);
}

static void no_report_depends_on_the_order_of_samples(void **state)
{
    (void)state;
    static const char *const reports[] = {"stacks", "functions", "callers", "tree",
                                          "lines",  "threads",   "folded"};
    uint64_t seed = 3;
    for (int round = 0; round < 40; round++) {
        Profile *forward = sketch_create(), *backward = sketch_create();
        uint32_t samples = round ? 1 + draw(&seed, 100) : 20000, first = draw(&seed, 1 << 20);
        for (uint32_t i = 0; i < samples; i++) {
            add_random_sample(forward, first + i);
            add_random_sample(backward, first + samples - 1 - i);
        }
        Report report = {.selection = round ? random_selection(&seed) : (Selection){.splits = BY_WAIT},
                         .top = draw(&seed, 6)};
        for (size_t i = 0; i < COUNT_OF(reports); i++) {
            report.profile = forward;
            char *expected = xstrdup(sketch_render(reports[i], &report));
            report.profile = backward;
            assert_string_equal(sketch_render(reports[i], &report), expected);
            free(expected);
        }
        profile_destroy(forward);
        profile_destroy(backward);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readings_keep_every_sample),
        cmocka_unit_test(filters_choose_samples),
        cmocka_unit_test(modules_go_by_their_usual_names),
        cmocka_unit_test(splits_add_roots),
        cmocka_unit_test(namesakes_are_one_stack_and_two_functions),
        cmocka_unit_test(recursion_counts_once),
        cmocka_unit_test(noise_is_told_from_change),
        cmocka_unit_test(ranks_are_sorted_at_any_size),
        cmocka_unit_test(names_are_sorted_however_long_they_agree),
        cmocka_unit_test(the_top_stacks_are_the_first_of_all),
        cmocka_unit_test(a_kept_query_equals_a_new_one),
        cmocka_unit_test(no_report_depends_on_the_order_of_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
