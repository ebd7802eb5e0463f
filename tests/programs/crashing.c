/* A second thread goes through worker > parse > store while main waits in await_worker, and there:
 *
 *   crashing segv|abort|overflow   dies
 *   crashing handled               takes a thousand faults that a handler recovers from, and exits with 7
 *   crashing reraise               dies through a handler that prints "handler ran"
 *   crashing huge                  dies with 10 GB of untouched memory
 *   crashing write|writev|epoll    makes that call under a rain of ignored signals, and prints its result
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { SIZE = 4 << 20 };

static const char *mode = "";
static int *volatile nowhere = (int *)8;
static volatile int sink;
static sigjmp_buf recovery;
static unsigned char bytes[SIZE];
static int ends[2];
static pthread_t worker_thread;

static void handle(int number)
{
    if (!strcmp(mode, "handled"))
        siglongjmp(recovery, 1);
    sink = (int)write(STDOUT_FILENO, "handler ran\n", 12);
    signal(number, SIG_DFL);
    raise(number);
}

static KEEP void descend(void)
{
    volatile char room[4096];
    room[0] = 1;
    if (nowhere)
        descend();
    sink += room[0];
}

/* It also checks what is written, slowly enough for many signals to find the writer asleep. */
static void *rain(void *unused)
{
    static unsigned char chunk[1 << 16];
    for (size_t seen = 0;; usleep(1000)) {
        pthread_kill(worker_thread, SIGWINCH);
        ssize_t size = strcmp(mode, "epoll") && seen < SIZE ? read(ends[0], chunk, sizeof chunk) : 0;
        if (size < 0 || memcmp(chunk, bytes + seen, (size_t)size) != 0)
            _exit(3);
        seen += (size_t)size;
    }
    return unused;
}

static long call_in_rain(void)
{
    pthread_t thread;
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (unsigned char)(i % 251);
    worker_thread = pthread_self();
    if (pipe(ends) || pthread_create(&thread, NULL, rain, NULL))
        return -2;
    if (!strcmp(mode, "epoll"))
        return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 200);
    struct iovec parts[] = {
        {bytes, 1000}, {bytes + 1000, SIZE / 2 - 1000}, {NULL, 0}, {bytes + SIZE / 2, SIZE / 2}};
    return strcmp(mode, "write") ? writev(ends[1], parts, 4) : write(ends[1], bytes, SIZE);
}

static KEEP void store(void)
{
    if (strstr("writev epoll", mode)) {
        printf("result %ld\n", call_in_rain());
        exit(0);
    }
    if (!strcmp(mode, "abort"))
        abort();
    if (!strcmp(mode, "overflow"))
        descend();
    sigsetjmp(recovery, 1);
    if (sink++ == 1000)
        exit(7);
    *nowhere = 1;
}

static KEEP void parse(void)
{
    usleep(400000);
    store();
    sink++;
}

static KEEP void *worker(void *unused)
{
    parse();
    sink++;
    return unused;
}

static KEEP void await_worker(pthread_t thread)
{
    pthread_join(thread, NULL);
    sink++;
}

int main(int argc, char **argv)
{
    mode = argc > 1 ? argv[1] : "segv";
    if (!strcmp(mode, "handled") || !strcmp(mode, "reraise"))
        signal(SIGSEGV, handle);
    if (!strcmp(mode, "huge")) {
        char *memory = mmap(NULL, 10UL << 30, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        *memory = 1;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    await_worker(thread);
    return 0;
}
