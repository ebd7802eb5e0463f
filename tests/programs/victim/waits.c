/* Blocking calls. No handler is installed, so EINTR is never due. */
#include "victim.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Some timeouts are kept in kernel ticks, and may end one tick early. */
enum { TIMEOUT = 60 * MS, TIMER_GRAIN = 20 * MS };

static const struct timespec timeout = {0, TIMEOUT * 1000L};
static int wait_fd;

static long times_blocked(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static bool timed_out(void)
{
    return errno == EAGAIN || errno == ETIMEDOUT || errno == ETIME;
}

/* Repeats a call that should block for TIMEOUT, or else until the run is over. */
static KEEP void repeat_wait(long (*call)(void), bool timed)
{
    while (running()) {
        long blocked = times_blocked(), start = now();
        if (call() < 0 && !timed_out())
            count_failure();
        else if (!shared->done && (!timed || now() - start < TIMEOUT - TIMER_GRAIN))
            shared->early++;
        blocked = times_blocked() - blocked;
        shared->wakeups += blocked > 1 ? blocked - 1 : 0;
        shared->operations++;
    }
}

static int epoll_on(int fd)
{
    int poller = MUST(epoll_create1(0));
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}));
    return poller;
}

static long call_epoll(void)
{
    return epoll_wait(wait_fd, &(struct epoll_event){0}, 1, -1);
}

static long call_timed_epoll(void)
{
    return epoll_wait(wait_fd, &(struct epoll_event){0}, 1, TIMEOUT / MS);
}

static long call_sigtimedwait(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    return sigtimedwait(&set, NULL, &timeout);
}

static long call_semop(void)
{
    /* glibc's semop() calls semtimedop. */
    return syscall(SYS_semop, semaphore, &(struct sembuf){.sem_op = -1}, 1);
}

static long call_semtimedop(void)
{
    return semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, &timeout);
}

static long call_recv(void)
{
    return recv(wait_fd, &(char){0}, 1, 0);
}

static long call_uring(void)
{
    struct io_uring_getevents_arg argument = {.ts = (uintptr_t)&timeout};
    return syscall(SYS_io_uring_enter, wait_fd, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                   &argument, sizeof argument);
}

static long call_nanosleep(void)
{
    return nanosleep(&timeout, NULL);
}

static long call_poll(void)
{
    return poll(NULL, 0, TIMEOUT / MS);
}

static long call_futex(void)
{
    return syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &timeout);
}

static void wait_epoll(void)
{
    wait_fd = epoll_on(end_fd);
    repeat_wait(call_epoll, false);
}

static void wait_timed_epoll(void)
{
    wait_fd = epoll_on(end_fd);
    repeat_wait(call_timed_epoll, true);
}

static void wait_sigtimedwait(void)
{
    repeat_wait(call_sigtimedwait, true);
}

static void wait_semop(void)
{
    repeat_wait(call_semop, false);
}

static void wait_semtimedop(void)
{
    repeat_wait(call_semtimedop, true);
}

static void wait_recv(void)
{
    int pair[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    wait_fd = pair[0];
    MUST(setsockopt(wait_fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, TIMEOUT}, sizeof(struct timeval)));
    repeat_wait(call_recv, true);
}

static void wait_uring(void)
{
    struct io_uring_params parameters = {0};
    wait_fd = syscall(SYS_io_uring_setup, 4, &parameters);
    if (wait_fd < 0 || !(parameters.features & IORING_FEAT_EXT_ARG))
        _exit(EXIT_UNSUPPORTED);
    repeat_wait(call_uring, true);
}

static void wait_nanosleep(void)
{
    repeat_wait(call_nanosleep, true);
}

static void wait_poll(void)
{
    repeat_wait(call_poll, true);
}

static void wait_futex(void)
{
    repeat_wait(call_futex, true);
}

static int balls[2];

static void *player(void *is_second)
{
    int mine = balls[is_second != NULL], theirs = balls[is_second == NULL], poller = epoll_on(mine);
    while (running()) {
        if (epoll_wait(poller, &(struct epoll_event){0}, 1, -1) < 0) {
            count_failure();
            continue;
        }
        eventfd_read(mine, &(eventfd_t){0});
        eventfd_write(theirs, 1);
        shared->operations++;
    }
    eventfd_write(theirs, 1);
    return NULL;
}

/* Two threads wake each other nonstop, so a stop often meets one entering epoll_wait. */
static void play_ping_pong(void)
{
    balls[0] = MUST(eventfd(1, 0));
    balls[1] = MUST(eventfd(0, 0));
    spawn(player, balls);
    player(NULL);
}

const Mode wait_modes[] = {
    {.name = "epoll", .run = wait_epoll},
    {.name = "epoll-timeout", .run = wait_timed_epoll},
    {.name = "sigtimedwait", .run = wait_sigtimedwait},
    {.name = "semop", .run = wait_semop},
    {.name = "semtimedop", .run = wait_semtimedop},
    {.name = "recv-timeout", .run = wait_recv},
    {.name = "uring", .run = wait_uring},
    {.name = "nanosleep", .run = wait_nanosleep},
    {.name = "poll", .run = wait_poll},
    {.name = "futex", .run = wait_futex},
    {.name = "ping-pong", .run = play_ping_pong},
    {0},
};
