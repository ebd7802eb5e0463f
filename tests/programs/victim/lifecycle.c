/* Threads, images and libraries that come, go or cannot stop. */
#include "victim.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *return_at_once(void *unused)
{
    return unused;
}

static KEEP void *sleep_forever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void spawn_sleepers(int count)
{
    while (count--)
        spawn(sleep_forever, NULL);
}

static void churn(void)
{
    enum { BATCH = 8 };
    while (running()) {
        pthread_t threads[BATCH];
        for (int i = 0; i < BATCH; i++)
            threads[i] = spawn(return_at_once, NULL);
        beat();
        for (int i = 0; i < BATCH; i++)
            pthread_join(threads[i], NULL);
        shared->operations += BATCH;
    }
}

static void *outlive_leader(void *leader)
{
    pthread_join(*(pthread_t *)leader, NULL);
    heartbeat();
    _exit(0);
}

static void exit_leader(void)
{
    static pthread_t leader;
    leader = pthread_self();
    spawn(outlive_leader, &leader);
    syscall(SYS_exit, 0);
}

static void *exec_self(void *unused)
{
    char fd[16];
    snprintf(fd, sizeof fd, "%d", shared_fd);
    beat();
    beat();
    MUST(execl("/proc/self/exe", "victim", "exec", fd, (char *)NULL));
    return unused;
}

/* Every other image is replaced by its main thread, and the rest by another. */
static void exec_nonstop(void)
{
    if (!running())
        return;
    spawn_sleepers(4);
    if (shared->operations++ % 2)
        exec_self(NULL);
    spawn(exec_self, NULL);
    sleep_forever(NULL);
}

/* A vfork parent cannot enter a ptrace stop until its child is gone. */
static KEEP void *stay_in_vfork(void *unused)
{
    if (vfork() == 0) {
        await_end();
        _exit(0);
    }
    wait(NULL);
    return unused;
}

static void *beat_once_ready(void *unused)
{
    while (!shared->ready)
        nap(MS);
    heartbeat();
    return unused;
}

/* Heartbeats come before and after the blocked thread, in order of thread id. */
static void beat_around_vfork(void)
{
    pthread_t blocked = spawn(stay_in_vfork, NULL);
    spawn(beat_once_ready, NULL);
    beat_once_ready(NULL);
    pthread_join(blocked, NULL);
}

static void load_and_unload(void)
{
    static const char *const names[] = {"libm.so.6", "libresolv.so.2"};
    do {
        for (int i = 0; i < 8; i++) {
            void *library = dlopen(names[i % 2], RTLD_NOW);
            if (!library)
                _exit(EXIT_UNSUPPORTED);
            dlclose(library);
            shared->operations++;
        }
        beat();
    } while (running());
}

static void beat_among_few(void)
{
    spawn_sleepers(32);
    heartbeat();
}

static void beat_among_many(void)
{
    spawn_sleepers(1000);
    heartbeat();
}

const Mode lifecycle_modes[] = {
    {.name = "churn", .run = churn},
    {.name = "leader-exit", .run = exit_leader},
    {.name = "exec", .run = exec_nonstop},
    {.name = "vfork", .run = beat_around_vfork},
    {.name = "dlopen", .run = load_and_unload},
    {.name = "few-threads", .run = beat_among_few},
    {.name = "many-threads", .run = beat_among_many},
    {0},
};
