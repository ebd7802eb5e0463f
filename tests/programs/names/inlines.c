/* Sleeps in main > outer > middle > inner, the last two inlined. Tests find the lines by their marks. */
#include <stdio.h>
#include <unistd.h>

#define INLINE inline __attribute__((always_inline))

static volatile int sink;

static INLINE void inner(void)
{
    sleep(120); /* IN inner */
    sink++;
}

static INLINE void middle(void)
{
    inner(); /* IN middle */
    sink++;
}

static __attribute__((noinline)) void outer(void)
{
    middle(); /* IN outer */
    sink++;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    outer(); /* IN main */
    return sink;
}
