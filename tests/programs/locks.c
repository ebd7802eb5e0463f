/* Threads that wait for each other, beside four idle ones in next_job.
 *
 *   locks convoy KIND   six clerks queue for one lock
 *   locks slow KIND     the same at an eighth of the pace
 *   locks hot KIND      the same, but each holds the lock for microseconds
 *   locks chain         a convoy, and three auditors queue for audit_lock, whose holder joins the convoy
 *   locks ring N KIND   N threads each hold one lock and want the next; a latecomer waits behind them
 *   locks join          one thread holds ledger_lock and joins another, which wants it
 *   locks owner TID     a thread waits for a mutex that names TID as its owner; 0 is one that has exited
 *   locks producer      three consumers wait on a condition that only slow_producer signals
 *   locks pool          only the idle threads
 *
 * A convoy's holder is in slow_disk for three quarters of the time, and in checksum for the rest. A thread in
 * outside or in loiter holds nothing.
 *
 * KIND is mutex, checked, inherit, robust, shared (between processes), timed, write or read; those two are a
 * rwlock, with waiting readers for the second.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))

enum { MOST_IN_RING = 1000 };

pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER, audit_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t batch_ready = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t *mutex = &ledger_lock, *ring;
static pthread_barrier_t all_hold;
static const char *kind = "mutex";
static long ring_size, unit = 2000;
static volatile long sink;

static bool is(const char *name)
{
    return !strcmp(kind, name);
}

static INLINE void spin(long microseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < microseconds);
}

static KEEP void checksum(void)
{
    spin(unit);
    sink++;
}

static KEEP void slow_disk(void)
{
    usleep(3 * unit);
    sink += 2;
}

static KEEP void outside(void)
{
    if (unit > 100)
        usleep(300);
    else
        spin(2 * unit);
    sink += 3;
}

static INLINE void take(pthread_mutex_t *which)
{
    if (is("timed"))
        pthread_mutex_timedlock(which, &(struct timespec){time(NULL) + 600, 0});
    else
        pthread_mutex_lock(which);
}

static KEEP void post_entry(void)
{
    bool is_rwlock = is("write") || is("read");
    if (is_rwlock)
        pthread_rwlock_wrlock(&index_lock);
    else
        take(mutex);
    checksum();
    if (unit > 100)
        slow_disk();
    if (is_rwlock)
        pthread_rwlock_unlock(&index_lock);
    else
        pthread_mutex_unlock(mutex);
    sink++;
}

static KEEP void look_up(void)
{
    pthread_rwlock_rdlock(&index_lock);
    pthread_rwlock_unlock(&index_lock);
    sink++;
}

static KEEP void *clerk(void *reads)
{
    for (;; outside())
        reads ? look_up() : post_entry();
    return NULL;
}

static KEEP void *auditor(void *unused)
{
    for (;; outside()) {
        pthread_mutex_lock(&audit_lock);
        post_entry();
        pthread_mutex_unlock(&audit_lock);
    }
    return unused;
}

static KEEP void *loiter(void *unused)
{
    for (;;)
        usleep(6000);
    return unused;
}

static KEEP void *next_job(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t job_ready = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (;;)
        pthread_cond_wait(&job_ready, &lock);
    return unused;
}

static KEEP void *ring_member(void *place)
{
    take(&ring[(long)place]);
    pthread_barrier_wait(&all_hold);
    take(&ring[((long)place + 1) % ring_size]);
    return NULL;
}

static KEEP void *latecomer(void *wanted)
{
    pthread_mutex_lock(wanted); /* WANTS */
    return NULL;
}

static pthread_t start(void *(*function)(void *), void *argument, const char *name)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument))
        exit(2);
    pthread_setname_np(thread, name);
    return thread;
}

static KEEP void *joiner(void *unused)
{
    pthread_mutex_lock(&ledger_lock);
    pthread_t other = start(latecomer, &ledger_lock, "joined");
    pthread_barrier_wait(&all_hold);
    pthread_join(other, NULL); /* JOINS */
    return unused;
}

static KEEP void *consumer(void *unused)
{
    pthread_mutex_lock(&audit_lock);
    for (;;)
        pthread_cond_wait(&batch_ready, &audit_lock);
    return unused;
}

static KEEP void *slow_producer(void *unused)
{
    for (;; pthread_cond_signal(&batch_ready))
        slow_disk();
    return unused;
}

static void initialize(pthread_mutex_t *which)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, is("checked") ? PTHREAD_MUTEX_ERRORCHECK : PTHREAD_MUTEX_NORMAL);
    pthread_mutexattr_setprotocol(&attributes, is("inherit") ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    pthread_mutexattr_setrobust(&attributes, is("robust"));
    pthread_mutexattr_setpshared(&attributes, is("shared"));
    pthread_mutex_init(which, &attributes);
}

static void start_convoy(void)
{
    if (is("shared"))
        mutex = mmap(NULL, sizeof *mutex, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    initialize(mutex);
    for (long i = 0; i < 6; i++) {
        if (!is("shared")) {
            start(clerk, is("read") && i ? &index_lock : NULL, "clerk");
        } else if (!fork()) {
            alarm(120);
            clerk(NULL);
        }
    }
    start(loiter, NULL, "loiter");
}

static void start_ring(void)
{
    ring = calloc(MOST_IN_RING, sizeof *ring);
    pthread_barrier_init(&all_hold, NULL, ring_size + 1);
    for (long i = 0; i < ring_size; i++)
        initialize(&ring[i]);
    for (long i = 0; i < ring_size; i++)
        start(ring_member, (void *)i, "ring");
    pthread_barrier_wait(&all_hold);
    start(latecomer, ring, "latecomer");
}

static void wait_for_owner(int owner)
{
    pthread_join(start(latecomer, &ledger_lock, "gone"), NULL);
    if (owner)
        memcpy((char *)&ledger_lock + 8, &owner, sizeof owner);
    start(latecomer, &ledger_lock, "latecomer");
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    kind = argc > 2 ? argv[argc - 1] : kind;
    alarm(120);
    unit = !strcmp(mode, "hot") ? 4 : !strcmp(mode, "slow") ? 8 * unit : unit;
    if (!strcmp(mode, "convoy") || !strcmp(mode, "slow") || !strcmp(mode, "hot") || !strcmp(mode, "chain"))
        start_convoy();
    for (int i = 0; i < 3 && !strcmp(mode, "chain"); i++)
        start(auditor, NULL, "auditor");
    if (!strcmp(mode, "ring") && (ring_size = atol(argv[2])))
        start_ring();
    if (!strcmp(mode, "join")) {
        pthread_barrier_init(&all_hold, NULL, 2);
        start(joiner, NULL, "joiner");
        pthread_barrier_wait(&all_hold);
    }
    if (!strcmp(mode, "owner"))
        wait_for_owner(atoi(argv[2]));
    for (int i = 0; i < 4 && !strcmp(mode, "producer"); i++)
        start(i ? consumer : slow_producer, NULL, "stage");
    for (int i = 0; i < 4; i++)
        start(next_job, NULL, "pool");
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}
