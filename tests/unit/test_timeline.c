/* The timeline: ranges, pieces, coarsening, saving and merging. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "formats/load/load.h"
#include "profile/excerpt.h"
#include "query/tracks.h"
#include "sketch.h"

#define TICK (10 * MILLISECOND)

enum { KINDS = 12, TICKS = 20000 };

/* The same samples, kept the plain way. */
typedef struct {
    uint8_t counts[TICKS][KINDS];
    uint64_t random;
    uint64_t next[2]; /* each thread's tick */
} Model;

static uint64_t below(Model *model, uint64_t limit)
{
    return hash_next_random(&model->random) % limit;
}

static void add_both(Profile *profile, Model *model, ThreadId thread, uint64_t tick, uint64_t count)
{
    char name[16];
    int kind = (int)below(model, KINDS);
    snprintf(name, sizeof name, "f%02d", kind);
    sketch_add_at(profile, &(SampleKey){.stack = sketch_stack(profile, name), .thread = thread}, tick, count);
    for (uint64_t i = 0; i < count; i++)
        model->counts[tick + i][kind]++;
}

/* Runs of many lengths, with holes, and with samples that come late. */
static void fill_to(Profile *profile, Model *model, uint64_t end)
{
    for (ThreadId thread = 0; thread < 2; thread++)
        for (uint64_t *tick = &model->next[thread], count = 0; *tick < end; *tick += count) {
            count = below(model, 20) ? 1 + below(model, 3) : 1 + below(model, 200);
            count = count < end - *tick ? count : end - *tick;
            if (below(model, 30) || *tick + count == end)
                add_both(profile, model, thread, *tick, count);
            if (!below(model, 30) && *tick > profile->timeline.sealed + 40)
                add_both(profile, model, thread, *tick - 1 - below(model, 40), 1);
        }
}

static const char *expected(const Model *model, uint64_t from, uint64_t to)
{
    static char text[KINDS * 32];
    char *end = text;
    *end = '\0';
    unsigned counts[KINDS] = {0};
    for (uint64_t tick = from; tick < to && tick < TICKS; tick++)
        for (int kind = 0; kind < KINDS; kind++)
            counts[kind] += model->counts[tick][kind];
    for (int row = 0; row < KINDS; row++) {
        int hottest = 0;
        for (int kind = 1; kind < KINDS; kind++)
            hottest = counts[kind] > counts[hottest] ? kind : hottest;
        if (counts[hottest])
            end += snprintf(end, 32, "f%02d %u\n", hottest, counts[hottest]);
        counts[hottest] = 0;
    }
    return text;
}

static Profile *reload(const Profile *profile)
{
    Error error;
    FILE *file = tmpfile();
    assert_true(format_named("pprof")->write(&(Report){.profile = profile}, file, &error));
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    Profile *loaded = load_stream(file, "saved", &error);
    if (!loaded)
        fail_msg("%s", error.message);
    fclose(file);
    return loaded;
}

static Profile *timed_sketch(void)
{
    Profile *profile = sketch_create();
    sketch_start_clock(profile);
    profile->processes.items[0].birth = 7;
    return profile;
}

/* It has the samples of just the ticks that it says that it has, and no fewer ticks than were asked for. */
static void check_range(const Profile *profile, const Model *model, uint64_t from, uint64_t to)
{
    Error error;
    TimeRange range = {(int64_t)from * TICK, (int64_t)to * TICK};
    Profile *part = excerpt_of_range(profile, range, &error);
    assert_non_null(part);
    TimeSpan time = timeline_extent(&part->timeline);
    assert_true(time.start <= range.since && time.end >= range.until);
    if (from >= clock_fine_from(profile->timeline.clocks.items))
        assert_true(time.start == range.since && time.end == range.until);
    assert_int_equal(part->run.ticks, (time.end - time.start) / TICK);
    const char *truth = expected(model, (uint64_t)(time.start / TICK), (uint64_t)(time.end / TICK));
    assert_string_equal(sketch_folded(part, (Selection){0}), truth);
    assert_string_equal(sketch_folded(profile, (Selection){.range = range}), truth);
    Profile *saved = reload(part);
    assert_string_equal(sketch_folded(saved, (Selection){.range = range}), truth);
    profile_destroy(saved);
    profile_destroy(part);
}

static void check_ranges(const Profile *profile, Model *model)
{
    Profile *saved = reload(profile), *frozen = profile_snapshot(profile);
    for (int i = 0; i < 60; i++) {
        uint64_t from = below(model, TICKS), most = i % 2 && from < TICKS - 5 ? 5 : TICKS - from;
        check_range(i % 3 == 0   ? profile
                    : i % 3 == 1 ? saved
                                 : frozen,
                    model, from, from + 1 + below(model, most));
    }
    profile_destroy(saved);
    profile_destroy(frozen);
}

static void a_range_has_just_its_ticks(void **state)
{
    (void)state;
    Profile *profile = timed_sketch();
    Model *model = xcalloc(1, sizeof *model);
    fill_to(profile, model, TICKS);
    check_ranges(profile, model);
    free(model);
    profile_destroy(profile);
}

static void coarsening_bounds_the_size_and_keeps_the_totals(void **state)
{
    (void)state;
    enum { LIMIT = 8000 };
    Profile *profile = timed_sketch();
    Model *model = xcalloc(1, sizeof *model);
    profile->timeline.wanted = UINT64_MAX;
    for (uint64_t end = 100; end <= TICKS; end += 100) {
        fill_to(profile, model, end);
        timeline_bound(&profile->timeline, LIMIT, LIMIT);
        assert_in_range(profile->timeline.run_count * sizeof(Run), 1, LIMIT * 3 / 2);
    }
    const TickClock *clock = profile->timeline.clocks.items;
    assert_in_range(clock->buckets, 2, 256);
    assert_in_range(clock_fine_from(clock), TICKS / 2, TICKS - 500);
    check_range(profile, model, 0, TICKS);
    check_ranges(profile, model);
    free(model);
    profile_destroy(profile);
}

static void pieces_hold_each_sample_once_however_little_memory_there_is(void **state)
{
    (void)state;
    Profile *profile = timed_sketch(), *sum = profile_create();
    Model *model = xcalloc(1, sizeof *model);
    Seam seam = {0};
    for (uint64_t end = 100; end <= TICKS; end += 100) {
        fill_to(profile, model, end);
        timeline_bound(&profile->timeline, 1000, 3000);
        if (end % 4000)
            continue;
        Seam next = seam_make(profile);
        Profile *piece = excerpt_since_seam(profile, &seam, next.tick);
        assert_string_equal(sketch_folded(piece, (Selection){0}), expected(model, seam.tick, end));
        profile_move_start(piece, timeline_extent(&piece->timeline).start);
        Profile *saved = reload(piece);
        profile_merge(sum, saved);
        profile_destroy(saved);
        profile_destroy(piece);
        seam_deinit(&seam);
        seam = next;
        profile->timeline.wanted = seam.tick;
    }
    assert_string_equal(sketch_folded(sum, (Selection){0}), expected(model, 0, TICKS));
    assert_string_equal(sketch_folded(sum, (Selection){.range = {40 * SECOND, 120 * SECOND}}),
                        expected(model, 4000, 12000));
    Query *query = query_create(sum, NULL);
    query_update(query, &(Selection){0});
    Tracks tracks = tracks_list(query);
    assert_int_equal(tracks.count, 2);
    assert_int_equal(tracks.items[0].ids.count, 5);
    tracks_deinit(&tracks);
    query_destroy(query);
    seam_deinit(&seam);
    free(model);
    profile_destroy(sum);
    profile_destroy(profile);
}

static void a_late_sample_goes_in_the_next_piece(void **state)
{
    (void)state;
    Profile *profile = timed_sketch();
    sketch_run(profile, 0, "first", 10);
    Seam seam = seam_make(profile);
    sketch_add_at(profile, &(SampleKey){.stack = sketch_stack(profile, "late"), .thread = 1}, 8, 1);
    sketch_run(profile, 0, "second", 5);
    Profile *piece = excerpt_since_seam(profile, &seam, UINT64_MAX);
    assert_string_equal(sketch_folded(piece, (Selection){0}), "second 5\nlate 1\n");
    profile_destroy(piece);
    seam_deinit(&seam);
    profile_destroy(profile);
}

static void missed_ticks_and_pauses_take_time(void **state)
{
    (void)state;
    Profile *profile = timed_sketch();
    sketch_run(profile, 0, "a", 100);
    timeline_mark(&profile->timeline, TICK, 100, 1100 * MILLISECOND, 10);
    sketch_run(profile, 0, "b", 100);
    timeline_mark(&profile->timeline, TICK, 200, 60 * SECOND, 0);
    sketch_run(profile, 0, "b", 100);
    assert_string_equal(sketch_folded(profile, (Selection){.range = {SECOND / 2, 1200 * MILLISECOND}}),
                        "a 50\nb 10\n");
    assert_string_equal(sketch_folded(profile, (Selection){.range.since = -2 * SECOND}), "b 100\n");
    Error error;
    assert_null(excerpt_of_range(profile, (TimeRange){10 * SECOND, 20 * SECOND}, &error));
    assert_non_null(strstr(error.message, "empty"));
    assert_null(excerpt_of_range(profile, (TimeRange){-SECOND, SECOND}, &error));
    assert_non_null(strstr(error.message, "reversed"));
    Profile *part = excerpt_of_range(profile, (TimeRange){.until = 2 * SECOND}, &error);
    assert_true(part->run.ticks == 190 && part->run.missed_ticks == 10 && part->run.duration == 2 * SECOND);
    profile_destroy(part);

    Run run;
    RunCursor cursor = timeline_runs(&profile->timeline, 0, (TickSpan){150, 250});
    assert_true(run_cursor_next(&cursor, &run) &&
                clock_time_of_run(cursor.clock, run).end == 2100 * MILLISECOND);
    assert_true(run_cursor_next(&cursor, &run) && clock_time_of_run(cursor.clock, run).start == 60 * SECOND);
    assert_false(run_cursor_next(&cursor, &run));
    profile_destroy(profile);
}

static Profile *one_second_at(const char *frames, int64_t second, unsigned rate)
{
    Profile *profile = sketch_create();
    profile->run.frequency = rate;
    sketch_start_clock(profile);
    profile->run.start_time += second * SECOND;
    sketch_run(profile, 0, frames, rate);
    return profile;
}

static void merging_keeps_the_order_in_time(void **state)
{
    (void)state;
    Profile *sum = one_second_at("late", 5, 100), *early = one_second_at("early", 0, 10),
            *beside = one_second_at("beside", 5, 100), *timeless = sketch_create();
    profile_merge(sum, early);
    profile_merge(sum, beside);
    Profile *saved = reload(sum);
    assert_string_equal(sketch_folded(saved, (Selection){.range.until = SECOND / 2}), "early 50\n");
    assert_string_equal(sketch_folded(saved, (Selection){.range.since = 5500 * MILLISECOND}),
                        "beside 50\nlate 50\n");
    sketch_run(timeless, 0, "sometime", 1);
    profile_merge(sum, timeless);
    Error error;
    assert_null(excerpt_of_range(sum, (TimeRange){.until = SECOND}, &error));
    assert_non_null(strstr(error.message, "no timeline"));
    Profile *all[] = {sum, early, beside, timeless, saved};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        profile_destroy(all[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_has_just_its_ticks),
        cmocka_unit_test(coarsening_bounds_the_size_and_keeps_the_totals),
        cmocka_unit_test(pieces_hold_each_sample_once_however_little_memory_there_is),
        cmocka_unit_test(a_late_sample_goes_in_the_next_piece),
        cmocka_unit_test(missed_ticks_and_pauses_take_time),
        cmocka_unit_test(merging_keeps_the_order_in_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
