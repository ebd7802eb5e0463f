/* Waits that never change, so that every figure is known. Prints "ready". 4 threads idle in await_work.
 *
 *   standoff held    auditor sleeps in slow_audit with ledger_lock, which 3 clerks want in post_entry;
 *                    mailer sleeps in slow_mail with outbox_lock, which sender wants in send_letter
 *   standoff cycle   two threads each hold the lock that the other wants
 *   standoff idle    no more than that
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER, outbox_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locks_taken;
static volatile long sink;

KEEP static void *await_work(void *unused)
{
    static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&queue_lock);
    while (!pthread_cond_wait(&arrived, &queue_lock))
        ;
    return unused;
}

static void take(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    pthread_barrier_wait(&locks_taken);
}

KEEP static void slow_audit(void)
{
    sink += sleep(3000);
}

KEEP static void slow_mail(void)
{
    sink += sleep(4000);
}

KEEP static void *audit(void *unused)
{
    take(&ledger_lock);
    slow_audit();
    return unused;
}

KEEP static void *mail(void *unused)
{
    take(&outbox_lock);
    slow_mail();
    return unused;
}

KEEP static void *post_entry(void *unused)
{
    pthread_mutex_lock(&ledger_lock);
    return unused;
}

KEEP static void *send_letter(void *unused)
{
    pthread_mutex_lock(&outbox_lock);
    return unused;
}

KEEP static void *cross(void *first)
{
    take(first);
    pthread_mutex_lock(first == &ledger_lock ? &outbox_lock : &ledger_lock);
    return NULL;
}

static void start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    pthread_setname_np(thread, name);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "held";
    pthread_barrier_init(&locks_taken, NULL, 3);
    for (int i = 0; i < 3; i++)
        start("pool", await_work, NULL);
    if (!strcmp(mode, "held")) {
        start("auditor", audit, NULL);
        start("mailer", mail, NULL);
        pthread_barrier_wait(&locks_taken);
        for (int i = 0; i < 3; i++)
            start("clerk", post_entry, NULL);
        start("sender", send_letter, NULL);
    } else if (!strcmp(mode, "cycle")) {
        start("left", cross, &ledger_lock);
        start("right", cross, &outbox_lock);
        pthread_barrier_wait(&locks_taken);
    }
    puts("ready");
    fflush(stdout);
    return await_work(NULL) != NULL;
}
