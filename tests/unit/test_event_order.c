/* Whatever the order of births, samples, exits and sends, the collector counts every sample once. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "query/query.h"
#include "record/collector.h"
#include "sample/identity.h"
#include "sample/journal_writer.h"
#include "sample/lifecycle.h"
#include "sample/trace_builder.h"

enum { SEEDS = 300, STEPS = 300, PROCESSES = 3, MOST_THREADS = 4 };

typedef struct {
    SamplerContext context;
    WatchedProcess *processes[PROCESSES];
    uint64_t random, samples;
    pid_t last_tid;
} World;

static uint64_t pick(World *world, uint64_t count)
{
    return hash_next_random(&world->random) % count;
}

static void tick(World *world, WatchedProcess *process)
{
    process->ticks++;
    VECTOR_FOR_EACH (thread, &process->threads)
        world->samples += (*thread)->entry.has_stack;
}

static void wait_for_any(World *world, WatchedThread *thread)
{
    const ThreadList *threads = &thread->process->threads;
    const WatchedThread *holder = threads->items[pick(world, threads->count)];
    write_stack(thread, STATE_WAITING, GIL_UNRELATED, "futex");
    write_object(thread, &(TraceObject){.kind = OBJECT_LOCK, .label = "lock", .address = 8});
    BlameLink link = {thread_has_present_stack(holder) ? holder->entry.key : 0, LINK_BLOCKED_BY};
    write_blame(thread, &(Blame){.links = &link, .count = 1}, 1);
}

static void act_on_thread(World *world, WatchedThread *thread)
{
    switch (pick(world, 7)) {
    case 0:
        write_stack(thread, STATE_WAITING, GIL_UNRELATED, "futex");
        break;
    case 1: /* as a copy that arrives late does */
        write_running_samples(thread, GIL_UNRELATED, 2, thread->process->ticks);
        world->samples += 2;
        break;
    case 2:
        write_no_stack(thread);
        break;
    case 3:
        if (thread->entry.has_stack)
            write_woken(thread, pick(world, 5));
        break;
    case 5:
        wait_for_any(world, thread);
        break;
    case 4:
        write_kernel_name(thread, pick(world, 2) ? "worker" : "helper");
        break;
    default:
        thread->gone = true;
    }
}

static void drop(WatchedProcess **process)
{
    write_process_gone(*process);
    watched_process_destroy(*process);
    *process = NULL;
}

static void act_on_process(World *world, WatchedProcess **place)
{
    WatchedProcess *process = *place;
    switch (pick(world, 12)) {
    case 0:
        if (process->threads.count < MOST_THREADS)
            watched_process_add_thread(process, ++world->last_tid);
        break;
    case 1:
        watched_process_drop_dead_threads(process);
        break;
    case 2: /* noticed in mid-tick, and dropped only later */
        process->gone = true;
        break;
    case 3:
        if (process->gone && !pick(world, 3))
            drop(place);
        break;
    case 4: /* an exec */
        process->name[0] = '?';
        identity_read_anew(process);
        break;
    case 5:
        write_process_so_far(process);
        journal_send(world->context.journal);
        break;
    case 6:
    case 7:
        tick(world, process);
        break;
    default:
        if (process->threads.count)
            act_on_thread(world, process->threads.items[pick(world, process->threads.count)]);
    }
}

static void play(World *world)
{
    trace_set_unknown(&world->context);
    for (int step = 0; step < STEPS; step++) {
        WatchedProcess **place = &world->processes[pick(world, PROCESSES)];
        if (*place)
            act_on_process(world, place);
        else
            *place = watched_process_create_recorded(&world->context, getpid(), "server", (MappingSource){0});
    }
    for (size_t i = 0; i < PROCESSES; i++)
        if (world->processes[i])
            drop(&world->processes[i]);
    VECTOR_FREE(&world->context.trace);
}

static void every_sample_is_counted_once(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Journal journal;
        journal_init(&journal);
        World world = {.context = {.options = &(RecorderOptions){0}, .journal = &journal}, .random = seed};
        play(&world);
        journal_send(&journal);
        journal_close(&journal);

        Profile *profile = profile_create();
        timeline_mark(&profile->timeline, MILLISECOND, 0, 0, 0);
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        collector_run(&journal, profile, &lock, &(RecorderOptions){0});
        Query *query = query_create(profile, NULL);
        query_update(query, &(Selection){0});
        assert_int_equal(query->total.count, world.samples);
        query_destroy(query);
        profile_destroy(profile);
        journal_deinit(&journal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_sample_is_counted_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
