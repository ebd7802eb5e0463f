/* A silent watch stands in for system calls, so all that those would show must break its silence. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "skipping.h"
#include "target/switch_watch.h"

typedef enum { STARTING, READY, FORK, RENAME, EXIT } Order;

typedef struct {
    _Atomic Order *order;
    pid_t child;
    SwitchWatch watch;
} Scene;

/* It spins, so that with a CPU of its own it is never switched out. */
static _Noreturn void obey(_Atomic Order *order)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (*order = READY;;) {
        Order given = *order;
        if (given == EXIT || (given == FORK && fork() == 0))
            _exit(0);
        if (given == RENAME) /* which is what an exec is known by */
            prctl(PR_SET_NAME, "renamed");
        if (given != READY)
            *order = READY;
    }
}

static void await_ready(const Scene *scene)
{
    while (*scene->order != READY)
        usleep(1000);
}

static int start(void **state)
{
    static Scene scene;
    scene.order = mmap(NULL, sizeof *scene.order, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    scene.child = fork();
    if (!scene.child)
        obey(scene.order);
    await_ready(&scene);
    switch_watch_start(&scene.watch, scene.child, false, false);
    *state = &scene;
    return 0;
}

static int end(void **state)
{
    Scene *scene = *state;
    switch_watch_stop(&scene->watch);
    kill(scene->child, SIGKILL);
    waitpid(scene->child, NULL, 0);
    return munmap((void *)scene->order, sizeof *scene->order);
}

static Scene *watched_scene(void **state)
{
    Scene *scene = *state;
    if (!scene->watch.control)
        skip_because("needs perf events");
    return scene;
}

static int64_t mark(Scene *scene)
{
    switch_watch_mark(&scene->watch);
    usleep(1);
    return clock_now();
}

static void test_forks_and_new_names_break_the_silence(void **state)
{
    Scene *scene = watched_scene(state);
    for (Order order = FORK; order <= RENAME; order++) {
        int64_t before = mark(scene);
        *scene->order = order;
        await_ready(scene);
        assert_false(switch_watch_is_silent_since(&scene->watch, before));
        mark(scene);
        assert_false(switch_watch_is_silent_since(&scene->watch, before));
    }
}

static void test_a_thread_that_has_exited_is_never_silent(void **state)
{
    Scene *scene = watched_scene(state);
    *scene->order = EXIT;
    waitid(P_PID, (id_t)scene->child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    assert_false(switch_watch_is_silent_since(&scene->watch, mark(scene)));
}

static void test_a_stopped_thread_falls_silent(void **state)
{
    enum { MOST_TRIES = 10000 };
    Scene *scene = watched_scene(state);
    kill(scene->child, SIGSTOP);
    waitid(P_PID, (id_t)scene->child, &(siginfo_t){0}, WSTOPPED);
    int tries = 0;
    while (tries++ < MOST_TRIES && !switch_watch_is_silent_since(&scene->watch, mark(scene)))
        usleep(1000);
    assert_true(tries < MOST_TRIES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_forks_and_new_names_break_the_silence, start, end),
        cmocka_unit_test_setup_teardown(test_a_thread_that_has_exited_is_never_silent, start, end),
        cmocka_unit_test_setup_teardown(test_a_stopped_thread_falls_silent, start, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
