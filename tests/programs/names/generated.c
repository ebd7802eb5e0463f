/* Runs code of its own making, and names it in a perf map: "first_name", then after SIGUSR1 "second_name". */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CODE_SIZE = 64 };

static char second_line[64];
static FILE *map;

static __attribute__((noinline)) void spin(void)
{
    for (volatile int count = 0;; count = !count)
        continue;
}

static void rename_code(int number)
{
    (void)number;
    if (write(fileno(map), second_line, strlen(second_line)) < 0)
        _exit(1);
}

int main(void)
{
    void *code =
        mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    map = fopen(path, "w");
    if (code == MAP_FAILED || !map)
        return 1;
    memcpy(code, spin, CODE_SIZE);
    __builtin___clear_cache(code, (char *)code + CODE_SIZE);
    fprintf(map, "%p %x first_name\n", code, CODE_SIZE);
    fflush(map);
    snprintf(second_line, sizeof second_line, "%p %x second_name\n", code, CODE_SIZE);
    signal(SIGUSR1, rename_code);
    alarm(120);
    puts("ready");
    fflush(stdout);
    ((void (*)(void))code)();
}
