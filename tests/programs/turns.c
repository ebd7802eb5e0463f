/* A loop with turns of half a millisecond, which misbehaves on demand. Prints "ready", and after each line of
 * input when its work began and ended, in seconds since 1970. A line is a letter and milliseconds:
 *
 *   c 300    computes in rebuild()
 *   s 300    sleeps in flush()
 *   l 300    waits for a lock, which another thread holds in compact()
 *   q 300    holds the lock in hog(), while four other threads queue for it
 *   d 0      has two other threads deadlock
 */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, pair[2];
static pthread_barrier_t both_hold;
static sem_t taken;
static long span;
static volatile long sink;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static KEEP void spin(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        sink++;
}

static KEEP void handle(void)
{
    spin(0.0005);
    sink++;
}

static KEEP void rebuild(void)
{
    spin((double)span / 1000);
    sink++;
}

static KEEP void flush(void)
{
    usleep((useconds_t)span * 1000);
    sink++;
}

static void spawn(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument))
        exit(2);
    pthread_detach(thread);
}

static KEEP void *compact(void *unused)
{
    pthread_mutex_lock(&table_lock);
    sem_post(&taken);
    usleep((useconds_t)span * 1000);
    pthread_mutex_unlock(&table_lock);
    return unused;
}

static KEEP void *look_up(void *unused)
{
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
    return unused;
}

static KEEP void hog(void)
{
    pthread_mutex_lock(&table_lock);
    for (int i = 0; i < 4; i++)
        spawn(look_up, NULL);
    usleep((useconds_t)span * 1000);
    pthread_mutex_unlock(&table_lock);
}

static KEEP void *cross(void *first)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(first == pair ? pair + 1 : pair);
    return NULL;
}

static KEEP void obey(const char *line)
{
    span = strtol(line + 1, NULL, 10);
    if (*line == 'l') {
        spawn(compact, NULL);
        sem_wait(&taken);
    }
    double start = now();
    if (*line == 'c')
        rebuild();
    else if (*line == 's')
        flush();
    else if (*line == 'l')
        look_up(NULL);
    else if (*line == 'q')
        hog();
    for (int i = 0; *line == 'd' && i < 2; i++)
        spawn(cross, pair + i);
    printf("%f %f\n", start, now());
}

static KEEP void serve(void)
{
    char line[32];
    for (;;) {
        if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 4) <= 0)
            handle();
        else if (fgets(line, sizeof line, stdin))
            obey(line);
        else
            return;
    }
}

int main(void)
{
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    sem_init(&taken, 0, 0);
    pthread_barrier_init(&both_hold, NULL, 2);
    puts("ready");
    serve();
    return 0;
}
