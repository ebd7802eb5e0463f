/* A small pretend server for `make demo`: workers that compute and then queue for one lock, and an idle
 * listener. Prints its pid once the threads run, and ends when its parent does.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { WORKERS = 4, ROWS = 20000, CHECKSUM_PASSES = 150, FLUSH_MICROSECONDS = 6000 };

static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile uint32_t journal;

static KEEP void parse_request(uint32_t *rows, unsigned *seed)
{
    for (int i = 0; i < ROWS; i++)
        rows[i] = rand_r(seed);
}

static int compare_rows(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static KEEP uint32_t find_median(uint32_t *rows)
{
    qsort(rows, ROWS, sizeof *rows, compare_rows);
    return rows[ROWS / 2];
}

static KEEP uint32_t checksum(const uint32_t *rows, uint32_t sum)
{
    for (int i = 0; i < CHECKSUM_PASSES * ROWS; i++)
        sum = sum * 31 + rows[i % ROWS];
    return sum;
}

static KEEP void flush_journal(uint32_t entry)
{
    usleep(FLUSH_MICROSECONDS);
    journal += entry;
}

/* The bottleneck: the lock is held across the slow flush. */
static KEEP void commit(uint32_t entry)
{
    pthread_mutex_lock(&journal_lock);
    flush_journal(entry);
    pthread_mutex_unlock(&journal_lock);
}

static void *worker(void *unused)
{
    uint32_t rows[ROWS];
    unsigned seed = (unsigned)pthread_self();
    pthread_setname_np(pthread_self(), "worker");
    for (;;) {
        parse_request(rows, &seed);
        commit(checksum(rows, find_median(rows)));
    }
    return unused;
}

static KEEP void wait_for_clients(void)
{
    for (;;)
        poll(NULL, 0, -1);
}

int main(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Under Yama, lets the parent's other children attach. */
    prctl(PR_SET_PTRACER, getppid());
    for (int i = 0; i < WORKERS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, worker, NULL);
    }
    printf("%d\n", getpid());
    fflush(stdout);
    wait_for_clients();
}
