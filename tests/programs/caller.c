/* Calls counted() a known number of times: once for each line of its input, which says how.
 *
 *   here N        in this thread
 *   threads N     in each of four new threads
 *   fork N        in a new process
 *   vfork N       in a new process that shares this one's memory
 *   away N PATH   as below, but a thread loads the library and exits before the calls
 *   load N PATH   as library_counted(), at once after loading that library, which is then unloaded
 *   stay 0 PATH   not at all, but loads that library for good
 *
 * Built with -DLIBRARY it is that library.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile long sink;

#ifdef LIBRARY

#define FUNCTION(name, step)                                                                                 \
    void name(void);                                                                                         \
    KEEP void name(void)                                                                                     \
    {                                                                                                        \
        sink += (step);                                                                                      \
    }

FUNCTION(library_counted, 1)
FUNCTION(library_b, 2)
FUNCTION(library_c, 3)
FUNCTION(library_d, 4)
FUNCTION(library_e, 5)

#else

enum { THREADS = 4 };

static long times;

static KEEP void counted(void)
{
    sink++;
}

static void *call(void *unused)
{
    for (long i = 0; i < times; i++)
        counted();
    return unused;
}

static void call_in_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, call, NULL))
            exit(3);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void call_in_child(void)
{
    if (fork() == 0) {
        call(NULL);
        _exit(0);
    }
    if (wait(NULL) < 0)
        exit(3);
}

static int call_and_exit(void *unused)
{
    return call(unused) != NULL;
}

static void call_in_shared_memory(void)
{
    static _Alignas(16) char stack[1 << 16];
    if (clone(call_and_exit, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL) < 0 ||
        wait(NULL) < 0)
        exit(3);
}

static void *load(void *path)
{
    return dlopen(path, RTLD_NOW);
}

static void *load_in_thread(void *path)
{
    pthread_t thread;
    void *library = NULL;
    if (!pthread_create(&thread, NULL, load, path))
        pthread_join(thread, &library);
    return library;
}

static void call_in_library(void *library)
{
    void (*function)(void) = library ? (void (*)(void))dlsym(library, "library_counted") : NULL;
    if (!function)
        exit(3);
    for (long i = 0; i < times; i++)
        function();
    dlclose(library);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (char line[4096]; fgets(line, sizeof line, stdin); puts("done")) {
        char *rest = NULL;
        line[strcspn(line, "\n")] = '\0';
        times = strtol(line + strcspn(line, " "), &rest, 10);
        if (line[0] == 'h')
            call(NULL);
        else if (line[0] == 't')
            call_in_threads();
        else if (line[0] == 'f')
            call_in_child();
        else if (line[0] == 's')
            load(rest + 1);
        else if (line[0] == 'v')
            call_in_shared_memory();
        else
            call_in_library(line[0] == 'a' ? load_in_thread(rest + 1) : load(rest + 1));
    }
    return 0;
}

#endif
