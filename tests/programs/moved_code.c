/* Replaces the mapping of its own code by an anonymous copy, as programs do that want huge pages, and spins
 * in main > outer > spin. With an argument it moves only the page that those two are in. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

extern char __executable_start[], __etext[];

__attribute__((noinline, aligned(4096))) static void spin(void)
{
    for (volatile unsigned turns = 1; turns; turns |= 1) {
    }
}

__attribute__((noinline)) static void outer(void)
{
    spin();
    puts("");
}

int main(int argc, char **argv)
{
    (void)argv;
    char *start = argc > 1 ? (char *)spin : __executable_start;
    size_t size = argc > 1 ? 4096 : (size_t)(__etext - start + 4095) & ~(size_t)4095;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, start, size);
    mprotect(copy, size, PROT_READ | PROT_EXEC);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
        return 1;
    puts("ready");
    fflush(stdout);
    outer();
    return 0;
}
