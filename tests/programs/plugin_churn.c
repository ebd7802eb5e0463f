/* Copies, loads, uses, unloads and deletes libraries, and waits until the kernel has freed every copy.
 *
 *   plugin_churn FIRST.so OTHER.so FOLDER COUNT AT_ONCE [hinder]
 *
 * It does so twice, with AT_ONCE of the COUNT copies loaded at a time, and fails if any stays pinned. Built
 * with -s -DWORK=NAME it is such a library. The true stacks are run_first > work_first > first-N.so+OFFSET,
 * and the same with "other". With `hinder` it first keeps readers out of its memory for a while.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#ifdef WORK
static __attribute__((noinline)) void unnamed(clock_t length)
{
    for (clock_t end = clock() + length; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

void WORK(clock_t length);

void WORK(clock_t length)
{
    unnamed(length);
    __asm__ volatile("");
}
#else
enum { MOST_AT_ONCE = 500, PATIENCE_MILLISECONDS = 25000 };

/* A library is named only if it outlasts two ticks, and on a crowded machine those can be far apart. */
#define SHORTEST_LIFE (CLOCKS_PER_SEC / 300)
#define ROUND_LENGTH (CLOCKS_PER_SEC * 6 / 10)

typedef struct {
    char path[4096];
    void *handle;
} Plugin;

static void check(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(2);
    }
}

static __attribute__((noinline)) void run_first(void *handle, clock_t length)
{
    ((void (*)(clock_t))dlsym(handle, "work_first"))(length);
    __asm__ volatile("");
}

static __attribute__((noinline)) void run_other(void *handle, clock_t length)
{
    ((void (*)(clock_t))dlsym(handle, "work_other"))(length);
    __asm__ volatile("");
}

static void load_copy(Plugin *plugin, const char *original, int deletions)
{
    int from = open(original, O_RDONLY), to = open(plugin->path, O_WRONLY | O_CREAT | O_EXCL, 0700);
    ssize_t sent = 0;
    while ((sent = sendfile(to, from, NULL, 1 << 30)) > 0) /* --stop=running can cut it short */
        continue;
    check(!sent && !close(from) && !close(to), plugin->path);
    check(inotify_add_watch(deletions, plugin->path, IN_DELETE_SELF) >= 0, "inotify_add_watch");
    check((plugin->handle = dlopen(plugin->path, RTLD_NOW)) != NULL, "dlopen");
}

/* The event comes when the last user of a deleted file lets go. */
static void await_freeing(int deletions, int pinned)
{
    struct inotify_event event;
    while (pinned && poll(&(struct pollfd){deletions, POLLIN, 0}, 1, PATIENCE_MILLISECONDS))
        pinned -= read(deletions, &event, sizeof event) > 0 && event.mask & IN_DELETE_SELF;
    if (pinned) {
        fprintf(stderr, "%d deleted files are still pinned\n", pinned);
        exit(1);
    }
}

static void hinder(void)
{
    enum { SIZE = 512 << 20 };
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED, "mmap");
    madvise(memory, SIZE, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < SIZE; i += 4096)
        memory[i] = 1;
    for (int i = 0; i < 20; i++)
        check(!mprotect(memory, SIZE, i % 2 ? PROT_READ | PROT_WRITE : PROT_READ), "mprotect");
    munmap(memory, SIZE);
}

int main(int argc, char **argv)
{
    static Plugin plugins[MOST_AT_ONCE];
    if (argc < 6)
        return 2;
    if (argc > 6)
        hinder();
    int count = atoi(argv[4]), at_once = atoi(argv[5]), deletions = inotify_init1(IN_NONBLOCK), number = 0;
    clock_t length = ROUND_LENGTH / count > SHORTEST_LIFE ? ROUND_LENGTH / count : SHORTEST_LIFE;
    check(deletions >= 0, "inotify_init");
    for (int round = 0; round < 2; round++) {
        for (int done = 0; done < count; done += at_once) {
            for (Plugin *plugin = plugins; plugin < plugins + at_once; plugin++) {
                int is_other = rand() % 2;
                snprintf(plugin->path, sizeof plugin->path, "%s/%s-%d.so", argv[3],
                         is_other ? "other" : "first", number++);
                load_copy(plugin, argv[1 + is_other], deletions);
                (is_other ? run_other : run_first)(plugin->handle, length);
            }
            for (Plugin *plugin = plugins; plugin < plugins + at_once; plugin++)
                check(!dlclose(plugin->handle) && !unlink(plugin->path), plugin->path);
        }
        await_freeing(deletions, count);
    }
    return 0;
}
#endif
