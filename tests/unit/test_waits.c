/* Judging waits: which file locks conflict, which function is the user's, and what is idle. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/alloc.h"
#include "query/idle.h"
#include "wait/file_lock.h"

#define LIBC "@/lib/libc.so.6"
#define STANDARD "@/usr/lib/python3.11/"

static void test_file_locks_conflict_by_kind_mode_and_range(void **state)
{
    (void)state;
    const char *info = "pos:\t0\nlock:\t1: FLOCK  ADVISORY  READ 8 fe:00:5 0 EOF\n"
                       "lock:\t2: POSIX  ADVISORY  WRITE 8 fe:00:5 10 19\nlock:\t3: OFDLCK ADVISORY  READ -1 "
                       "fe:00:5 50 EOF\n";
    assert_true(file_lock_conflicts(info, &(FileLock){true, true, 0, UINT64_MAX, 0, 0}));
    assert_false(file_lock_conflicts(info, &(FileLock){true, false, 0, UINT64_MAX, 0, 0}));
    assert_true(file_lock_conflicts(info, &(FileLock){false, false, 19, 30, 0, 0}));
    assert_false(file_lock_conflicts(info, &(FileLock){false, false, 20, 99, 0, 0}));
    assert_true(file_lock_conflicts(info, &(FileLock){false, true, 20, 50, 0, 0}));
    assert_false(file_lock_conflicts(info, &(FileLock){false, true, 0, 9, 0, 0}));
    assert_false(file_lock_conflicts(info, &(FileLock){false, true, 16, 15, 0, 0}));
    assert_false(file_lock_conflicts("lock:\t1: POSIX", &(FileLock){false, true, 0, 9, 0, 0}));
}

/* Frames from the leaf, between spaces: NAME for the program's, or NAME@MODULE, or NAME@FILE.py. */
static StackId stack_of(Profile *profile, const char *text)
{
    FrameId frames[16];
    size_t depth = 0;
    char *copy = xstrdup(text), *rest = copy;
    for (char *place; (place = strsep(&rest, " "));) {
        Function function = {.name = profile_add_string(profile, strsep(&place, "@"))};
        function.language = place && strstr(place, ".py") ? LANGUAGE_PYTHON : LANGUAGE_NATIVE;
        *(function.language ? &function.file : &function.module) =
            profile_add_string(profile, place ? place : "/srv/app");
        frames[depth++] = profile_add_frame(
            profile, &(Frame){.function = profile_add_function(profile, &function), .readings = READING_ALL});
    }
    free(copy);
    return profile_add_stack(profile, frames, depth);
}

static const struct {
    const char *stack, *call;
    ObjectKind kind;
    WaitClass class;
    const char *own;
} waits[] = {
    {"pthread_cond_wait" LIBC " await_work", "futex", OBJECT_CONDITION, WAIT_IDLE, "await_work"},
    {"pthread_mutex_lock" LIBC " await_work", "futex", OBJECT_LOCK, WAIT_LOCK, "await_work"},
    {"epoll_wait" LIBC " aeMain main", "epoll_wait", OBJECT_EVENTS, WAIT_IDLE, "aeMain"},
    {"pthread_cond_wait" LIBC " std::condition_variable::wait<std::unique_lock<std::mutex>> Pool::run",
     "futex", OBJECT_CONDITION, WAIT_IDLE, "Pool::run"},
    {"epoll_wait" LIBC " WaitLatch ProcSleep app+0x10 LockAcquire app+0x20 RunQuery main", "epoll_wait",
     OBJECT_EVENTS, WAIT_LOCK, "LockAcquire"},
    {"pthread_cond_wait" LIBC " lock_wait_timeout_thread", "futex", OBJECT_CONDITION, WAIT_IDLE,
     "lock_wait_timeout_thread"},
    {"pthread_cond_wait" LIBC " cond_wait queue_push handle serve", "futex", OBJECT_CONDITION, WAIT_OTHER,
     "queue_push"},
    {"usleep" LIBC " janitor", "clock_nanosleep", OBJECT_TIME, WAIT_IDLE, "janitor"},
    {"usleep" LIBC " back_off handle serve", "clock_nanosleep", OBJECT_TIME, WAIT_OTHER, "back_off"},
    {"recv" LIBC " PQgetResult@/usr/lib/libpq.so.5 fetch_user main", "recvfrom", OBJECT_PEER, WAIT_OTHER,
     "fetch_user"},
    {"recv" LIBC " read_request serve", "recvfrom", OBJECT_CLIENT, WAIT_IDLE, "read_request"},
    {"write" LIBC " main", "write pipe", OBJECT_PIPE, WAIT_OTHER, "main"},
    {"sem_wait" LIBC " PyThread_acquire_lock@/usr/bin/python3.11 Condition.wait" STANDARD
     "threading.py Queue.get" STANDARD "queue.py work@/srv/a.py",
     "futex", OBJECT_CONDITION, WAIT_IDLE, "work"},
    {"sem_wait" LIBC " Condition.wait" STANDARD "threading.py Future.result" STANDARD
     "_base.py view@/srv/a.py",
     "futex", OBJECT_CONDITION, WAIT_OTHER, "view"},
    {"poll" LIBC " serve_forever" STANDARD "socketserver.py <module>@/srv/a.py", "poll", OBJECT_EVENTS,
     WAIT_IDLE, "serve_forever"},
};

static void test_each_wait_has_its_class_and_its_own_function(void **state)
{
    (void)state;
    Profile *profile = profile_create();
    profile_add_thread(profile, profile_add_process(profile, 1, "", ""), 1, "");
    TraitCache traits = {0};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        SampleKey key = {.stack = stack_of(profile, waits[i].stack),
                         .wait = profile_add_string(profile, waits[i].call),
                         .state = STATE_WAITING,
                         .object_kind = waits[i].kind};
        size_t depth = 0;
        const FrameId *frames = profile_stack(profile, key.stack, &depth);
        size_t own = origin_find_own(&traits, profile, frames, depth, true);
        assert_true(own < depth);
        assert_string_equal(
            profile_string(profile,
                           profile_function(profile, profile_frame(profile, frames[own])->function)->name),
            waits[i].own);
        if (idle_classify(&traits, profile, &key) != waits[i].class)
            fail_msg("%s is misjudged", waits[i].stack);
        key.holds_up = 1;
        assert_int_not_equal(idle_classify(&traits, profile, &key), WAIT_IDLE);
    }
    VECTOR_FREE(&traits);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_file_locks_conflict_by_kind_mode_and_range),
                                       cmocka_unit_test(test_each_wait_has_its_class_and_its_own_function)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
