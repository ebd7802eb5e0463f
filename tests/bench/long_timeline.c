/* The timeline's worst case, made up tick by tick: busy event loops whose stack changes on every tick, beside
 * idle threads. Prints the CPU microseconds that the timeline and the search for stalls take for each tick,
 * the peak megabytes, and the number of coarse buckets; then saves the profile.
 *
 *   long_timeline TICKS BUSY IDLE FILE
 */
#include <stdio.h>
#include <sys/resource.h>

#include "../unit/sketch.h"
#include "base/hash.h"
#include "record/collector.h"
#include "stall/watch.h"

enum { STACKS = 2000, DEPTH = 30, TICKS_OF_A_BATCH = 100, BATCHES_OF_A_SEARCH = 3, HOME_ONE_IN = 20 };

static StackId random_stack(Profile *profile, uint64_t *random)
{
    char text[DEPTH * 16] = "main;serve", *end = text + strlen(text);
    for (int depth = 2; depth < DEPTH; depth++)
        end += snprintf(end, 16, ";f%d_%d", depth, depth % 4 ? 0 : (int)(hash_next_random(random) % 3));
    return sketch_stack(profile, text);
}

static void add(Profile *profile, const SampleKey *key, uint64_t tick, uint64_t count)
{
    if (timeline_exists(&profile->timeline))
        profile_add_run(profile, key, tick, count);
    else
        profile_add_samples(profile, key, count);
}

/* Returns the CPU time. */
static int64_t record(Profile *profile, uint64_t ticks, ThreadId busy, ThreadId idle)
{
    uint64_t random = 1;
    StackId stacks[STACKS];
    for (int i = 0; i < STACKS; i++)
        stacks[i] = random_stack(profile, &random);
    SampleKey home = {.stack = sketch_stack(profile, "main;serve;epoll_wait@/lib/libc.so.6"),
                      .wait = profile_add_string(profile, "epoll_wait"),
                      .state = STATE_WAITING,
                      .object_kind = OBJECT_EVENTS};
    while (profile->threads.count < busy + idle)
        profile_add_thread(profile, 0, 100 + (int32_t)profile->threads.count, "worker");
    StallWatch *watch = timeline_exists(&profile->timeline) ? stall_watch_create(profile, 0) : NULL;
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t tick = 0; tick < ticks; tick++) {
        for (home.thread = 0; home.thread < busy; home.thread++) {
            SampleKey work = {.stack = stacks[hash_next_random(&random) % STACKS], .thread = home.thread};
            add(profile, hash_next_random(&random) % HOME_ONE_IN ? &work : &home, tick, 1);
        }
        if ((tick + 1) % TICKS_OF_A_BATCH)
            continue;
        for (; home.thread < busy + idle; home.thread++)
            add(profile, &home, tick + 1 - TICKS_OF_A_BATCH, TICKS_OF_A_BATCH);
        if (!watch)
            continue;
        profile->timeline.clocks.items[0].end = profile->run.ticks = tick + 1;
        profile->run.duration += SECOND;
        if (profile->run.ticks / TICKS_OF_A_BATCH % BATCHES_OF_A_SEARCH == 0)
            stall_watch_update(watch);
        timeline_bound(&profile->timeline, LARGEST_TIMELINE, LARGEST_TIMELINE);
    }
    if (watch)
        stall_watch_destroy(watch);
    return clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    uint64_t ticks = strtoull(argv[1], NULL, 10);
    ThreadId busy = (ThreadId)strtoul(argv[2], NULL, 10), idle = (ThreadId)strtoul(argv[3], NULL, 10);
    Profile *profile = sketch_create();
    int64_t without = record(profile, ticks, busy, idle);
    profile_destroy(profile);
    profile = sketch_create();
    sketch_start_clock(profile);
    profile->timeline.wanted = UINT64_MAX;
    int64_t with = record(profile, ticks, busy, idle);

    Error error;
    FILE *file = fopen(argv[4], "we");
    bool is_saved = file && format_named("pprof")->write(&(Report){.profile = profile}, file, &error);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %f %zu\n", (double)(with - without) / MICROSECOND / (double)ticks,
           (double)usage.ru_maxrss / 1024, profile->timeline.clocks.items[0].buckets);
    profile_destroy(profile);
    return file && !fclose(file) && is_saved ? 0 : 1;
}
