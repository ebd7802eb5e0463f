/* The readers of CPython's memory, on structures made by hand in this process: broken ones above all. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <unistd.h>

#include "runtime/python/claims.h"
#include "runtime/python/code_cache.h"
#include "runtime/python/code_shape.h"
#include "runtime/python/dict.h"
#include "runtime/python/line_table.h"
#include "runtime/python/placement.h"
#include "runtime/python/states.h"
#include "runtime/python/text_objects.h"

enum { THREAD_ID = 77, OBJECT_SIZE = 320, OBJECT_COUNT = MAX_RUNTIME_FRAMES + 200 };

static _Alignas(8) uint8_t objects[OBJECT_COUNT][OBJECT_SIZE];
static size_t object_count;
static Layout layout;
static Heap heap;
static CodeCache cache;
static uint8_t *code_type;
static Walk walk;

static uint8_t *new_object(void)
{
    return memset(objects[object_count++], 0, OBJECT_SIZE);
}

static void put(uint8_t *object, size_t offset, uint64_t value)
{
    memcpy(object + offset, &value, sizeof value);
}

static void link_to(uint8_t *object, size_t offset, const void *target)
{
    put(object, offset, (uintptr_t)target);
}

static int set_up(void **state)
{
    (void)state;
    object_count = 0;
    layout_init(&layout, PYTHON(3, 9), NULL);
    heap = (Heap){&layout, memory_of_thread(getpid())};
    cache = (CodeCache){.names = python_names_create()};
    code_type = new_object();
    link_to(code_type, layout.type.name, "code");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    code_cache_clear(&cache);
    python_names_destroy(cache.names);
    return 0;
}

static uint8_t *set_string(uint8_t *string, const void *characters, size_t length, unsigned width)
{
    memset(string, 0, OBJECT_SIZE);
    put(string, layout.unicode.length, length);
    put(string, layout.unicode.state, (width | 8) << layout.unicode.kind_bit);
    memcpy(string + layout.unicode.compact_data, characters, length * width);
    return string;
}

static uint8_t *new_code(const uint8_t *name)
{
    uint8_t *code = new_object();
    put(code, 0, 1);
    link_to(code, layout.object.type, code_type);
    link_to(code, layout.code.name, name);
    link_to(code, layout.code.file, set_string(new_object(), "a.py", 4, 1));
    link_to(code, layout.code.line_table, new_object());
    put(code, layout.code.first_line, 7);
    return code;
}

static uint8_t *new_frame(const uint8_t *code, const uint8_t *previous)
{
    uint8_t *frame = new_object();
    link_to(frame, layout.frame.code, code);
    link_to(frame, layout.frame.previous, previous);
    return frame;
}

static WalkPlan plan_for(const uint8_t *frame)
{
    uint8_t *state = new_object();
    put(state, layout.thread.thread_id, THREAD_ID);
    link_to(state, layout.thread.frame, frame);
    return (WalkPlan){.layout = layout, .thread_ids = {THREAD_ID, 1}, .states = {1, {(uintptr_t)state}}};
}

static const char *decode_leaf(bool moved_on)
{
    static DecodedFrame decoded[MAX_RUNTIME_FRAMES];
    code_cache_begin_tick(&cache);
    code_cache_decode(&cache, &heap, walk.frames, walk.count, moved_on, decoded);
    return decoded[0].function->name;
}

static void a_cycle_or_a_wild_link_gives_no_frames(void **state)
{
    (void)state;
    uint8_t *root = new_frame(NULL, NULL), *middle = new_frame(NULL, root);
    WalkPlan plan = plan_for(new_frame(NULL, new_frame(NULL, middle)));
    walk_thread(heap.memory, &plan, &walk);
    assert_int_equal(walk.count, 4);
    const uint64_t links[] = {(uintptr_t)root, (uintptr_t)middle, 8, UINT64_MAX - 3};
    for (size_t i = 0; i < 4; i++) {
        put(root, layout.frame.previous, links[i]);
        walk_thread(heap.memory, &plan, &walk);
        assert_true(walk.torn);
        assert_int_equal(walk.count, 0);
    }
}

static void a_long_chain_keeps_its_ends_and_is_one_range(void **state)
{
    (void)state;
    uint8_t *frame = NULL;
    for (size_t i = 0; i < MAX_RUNTIME_FRAMES + 1; i++)
        frame = new_frame(NULL, frame);
    WalkPlan plan = plan_for(frame);
    walk_thread(heap.memory, &plan, &walk);
    assert_false(walk.truncated);
    assert_in_range(walk.gap, 1, walk.count - 1);
    assert_in_range(walk.count, MAX_RUNTIME_FRAMES / 2, MAX_RUNTIME_FRAMES);
    spans_compact(&walk.reads);
    assert_int_equal(walk.reads.count, 1);
}

static void stale_hints_do_not_change_the_result(void **state)
{
    (void)state;
    uint8_t *root = new_frame(NULL, NULL);
    WalkPlan plan = plan_for(new_frame(NULL, root));
    plan.predicted = (SpanList){3, {{(uintptr_t)root, 30}, {4096, 64}, {(uintptr_t)objects, UINT64_MAX}}};
    walk_thread(heap.memory, &plan, &walk);
    assert_int_equal(walk.count, 2);
    assert_int_equal(walk.frames[1].address, (uintptr_t)root);
}

static void another_threads_state_is_not_taken(void **state)
{
    (void)state;
    WalkPlan plan = plan_for(new_frame(NULL, NULL));
    plan.thread_ids.address++;
    walk_thread(heap.memory, &plan, &walk);
    assert_int_equal(walk.count + walk.states.count, 0);
}

static void circular_lists_of_states_end(void **state)
{
    (void)state;
    uint8_t *interpreter = new_object(), *thread = new_object(), *descriptor = new_object();
    link_to(interpreter, layout.interpreter.next, interpreter);
    link_to(interpreter, layout.interpreter.threads, thread);
    link_to(thread, layout.thread.next, thread);
    link_to(thread, layout.thread.thread_id, descriptor);
    link_to(descriptor, 0, descriptor); /* as musl lays it out */
    put(descriptor, 40, 0x1122334455667788);
    put(descriptor, 48, 5);
    put(descriptor, 56, 2);
    States states = {0};
    states_list_interpreters(&states, &heap, (uintptr_t)interpreter);
    states_scan(&states, &heap);
    assert_int_equal(states.entries.count, 1);
    assert_int_equal(states_match_thread_id(&states, &heap, 5), (uintptr_t)descriptor);
    assert_int_equal(states_match_thread_id(&states, &heap, 2), 0);
    states_deinit(&states);
}

/* Every pointer stays the same here, as when an allocator hands the same blocks out again. */
static void reused_code_is_noticed(void **state)
{
    (void)state;
    uint8_t *name = set_string(new_object(), "nil", 3, 1);
    WalkPlan plan = plan_for(new_frame(new_code(name), NULL));
    walk_thread(heap.memory, &plan, &walk);
    set_string(name, "one", 3, 1); /* new to the cache, and replaced after the walk */
    assert_string_equal(decode_leaf(true), python_unknown_function.name);
    plan.trust = (CodeTrust){0};
    code_trust_add(&plan.trust, walk.frames[0].code);
    walk_thread(heap.memory, &plan, &walk);
    assert_string_equal(decode_leaf(true), "one");
    set_string(name, "two", 3, 1);
    assert_string_equal(decode_leaf(false), "two");
    set_string(name, "twos", 4, 1);
    assert_string_equal(decode_leaf(true), python_unknown_function.name);

    plan.trust = cache.trust;
    set_string(name, "three", 5, 1);
    walk_thread(heap.memory, &plan, &walk);
    assert_string_equal(decode_leaf(true), "three");
    set_string(name, "four", 4, 1); /* after the walk */
    assert_string_equal(decode_leaf(true), "three");
}

static void what_is_no_live_code_is_unknown(void **state)
{
    (void)state;
    uint8_t *name = set_string(new_object(), "one", 3, 1);
    uint8_t *codes[] = {new_code(name), new_code(name), new_code(NULL), NULL};
    put(codes[0], 0, 0x7f0012345670); /* freed */
    link_to(codes[1], layout.object.type, name);
    for (size_t i = 0; i < 4; i++) {
        WalkPlan plan = plan_for(new_frame(codes[i], NULL));
        walk_thread(heap.memory, &plan, &walk);
        assert_string_equal(decode_leaf(false), python_unknown_function.name);
    }
}

static const char *text_of(const uint8_t *string, size_t room)
{
    static char text[64];
    ContentHash proof;
    return string_read(&heap, (uintptr_t)string, text, room, &proof) ? text : "(refused)";
}

static void strings_of_each_width_become_utf8(void **state)
{
    (void)state;
    uint8_t *string = new_object();
    assert_string_equal(text_of(set_string(string, "caf\xe9", 4, 1), 64), "café");
    assert_string_equal(text_of(set_string(string, (uint16_t[]){0x51fd, 0xdcff}, 2, 2), 64), "函\xff");
    assert_string_equal(text_of(set_string(string, (uint32_t[]){0x1f40d, 0x1f40d}, 2, 4), 64), "🐍🐍");
    assert_string_equal(text_of(string, 8), "🐍");
    assert_string_equal(text_of(set_string(string, (uint32_t[]){0x110000}, 1, 4), 64), "(refused)");
    assert_string_equal(text_of(set_string(string, "abc", 1, 3), 64), "(refused)");
    put(set_string(string, "abc", 3, 1), layout.unicode.length, UINT64_MAX);
    assert_string_equal(text_of(string, 64), "(refused)");
}

static void a_huge_dictionary_is_refused(void **state)
{
    (void)state;
    uint8_t *dict = new_object(), *type = new_object(), *keys = new_object();
    put(type, layout.type.flags, 1 << 29);
    link_to(dict, layout.object.type, type);
    link_to(dict, layout.dict.keys, keys);
    put(keys, 8, 8);
    memset(keys + 48, 1, 24);
    DictItems items = {0};
    for (uint64_t count = 1; count; count <<= 21) {
        put(keys, 32, count);
        dict_read(&heap, (uintptr_t)dict, &items);
        assert_int_equal(items.count, count == 1);
    }
    VECTOR_FREE(&items);
}

/* `lines` has the line at each even offset, and ends with -1. The first line is 10. */
static void assert_lines(uint32_t version, const char *bytes, size_t size, const int *lines)
{
    LineTable table = {0};
    line_table_decode(&table, version, 10, (const uint8_t *)bytes, size);
    for (uint32_t i = 0; lines[i] >= 0; i++)
        assert_int_equal(line_table_find(&table, 2 * i), lines[i]);
    VECTOR_FREE(&table);
}

static void line_tables_of_each_format(void **state)
{
    (void)state;
    assert_lines(PYTHON(2, 7), "\0\1\4\xff\0\1", 6, (int[]){11, 11, 267, -1});
    assert_lines(PYTHON(3, 6), "\0\1\4\xfe\2\1", 6, (int[]){11, 11, 9, 10, -1});
    assert_lines(PYTHON(3, 10), "\2\1\2\x80\0\x7f\4\xff", 8, (int[]){11, 0, 137, 137, -1});
    assert_lines(PYTHON(3, 11), "\x80\0\xe1\1\2\xf8\xe8\x48\3\xf0\7\0\1\1", 14,
                 (int[]){10, 12, 12, 0, 112, 109, -1});
}

/* A stack is a letter for each frame, leaf first: E the eval loop, C its nameless cold part, and . others. */
static void assert_placed(const char *frames, UnwindEnd end, const char *expected)
{
    static NativeStack native;
    native = (NativeStack){.count = strlen(frames), .end = end};
    for (uint64_t i = 0, sp = 0; i < native.count; sp += frames[i++] == '.' ? 16 : 160)
        native.frames[i] = (NativeFrame){.address = frames[i] == 'E' ? 101 : 1, .sp = sp, .is_return = i};
    Binary binary = {.version = PYTHON(3, 9), .eval = {100, 10}};
    uint32_t indexes[8];
    walk = (Walk){.count = strlen(expected)};
    placer_place(&(Placer){.binary = &binary}, &walk, &native, indexes);
    for (size_t i = 0; i < walk.count; i++)
        assert_int_equal(indexes[i], expected[i] - '0');
}

static void heap_frames_pair_off_with_eval_loops(void **state)
{
    (void)state;
    assert_placed(".E.E..", UNWIND_AT_ROOT, "13");
    assert_placed("E.E.E.", UNWIND_AT_ROOT, "24");  /* in the prologue */
    assert_placed("E.E.E.E.", UNWIND_AT_ROOT, "0"); /* a greenlet */
    assert_placed(".C.E.C.", UNWIND_AT_ROOT, "135");
    assert_placed(".E.E.", UNWIND_OUT_OF_COPY, "1355");
}

static void handlers_lead_outwards_and_a_circle_ends(void **state)
{
    (void)state;
    /* A `try` at 4 within a `with`, whose handler is at 70 and has its own; and at 20 one that handles
     * itself. */
    const uint8_t table[] = {0x84, 2,  10, 1 << 1, 0x8a, 2, 0x41, 6,          1 << 1 | 1, 0x94,
                             1,    20, 0,  0xc1,   6,    2, 30,   3 << 1 | 1, 0xff};
    CodeShape shape = {0};
    uint32_t depths[4];
    code_shape_decode_handlers(&shape, table, sizeof table);
    assert_int_equal(shape.handlers.items[1].target, 70);
    assert_int_equal(code_shape_cleanup_depths(&shape, 5, depths, 4), 1);
    assert_int_equal(depths[0], 1);
    assert_int_equal(code_shape_cleanup_depths(&shape, 6, depths, 4), 0);
    assert_int_equal(code_shape_cleanup_depths(&shape, 20, depths, 4), 0);
    VECTOR_FREE(&shape.handlers);
}

static void only_a_sole_and_current_claim_counts(void **state)
{
    (void)state;
    enum { LOCK = 0x1000 };
    Claims claims = {0};
    VECTOR_PUSH(&claims.all, (Claim){LOCK, .tid = 1, .last_tick = 5});
    VECTOR_PUSH(&claims.all, (Claim){LOCK, .tid = 2, .last_tick = 5});
    assert_int_equal(claims_find(&claims, LOCK, 5), 0);
    claims_forget_thread(&claims, 2);
    assert_int_equal(claims_find(&claims, LOCK, 5), 1);
    assert_int_equal(claims_find(&claims, LOCK, 6), 0);
    claims_note_stack(&claims, 1, true);
    Map changed = claims_take_changed(&claims);
    assert_int_equal(changed.count, 1);
    assert_int_equal(claims_find(&claims, LOCK, 5), 0);
    map_deinit(&changed);
    claims_deinit(&claims);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_cycle_or_a_wild_link_gives_no_frames), TEST(a_long_chain_keeps_its_ends_and_is_one_range),
        TEST(stale_hints_do_not_change_the_result),   TEST(another_threads_state_is_not_taken),
        TEST(circular_lists_of_states_end),           TEST(reused_code_is_noticed),
        TEST(what_is_no_live_code_is_unknown),        TEST(strings_of_each_width_become_utf8),
        TEST(a_huge_dictionary_is_refused),           TEST(line_tables_of_each_format),
        TEST(heap_frames_pair_off_with_eval_loops),   TEST(handlers_lead_outwards_and_a_circle_ends),
        TEST(only_a_sole_and_current_claim_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
