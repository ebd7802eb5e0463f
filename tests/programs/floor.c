/* The least that any ptrace sampler can cost a running thread: interrupt it, fetch its registers and 8 KiB of
 * stack, let it go. Nothing is unwound.
 *
 *   floor FREQ TICKS TID
 */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>

#if defined(__x86_64__)
#define STACK_POINTER rsp
#else
#define STACK_POINTER sp
#endif

int main(int argc, char **argv)
{
    static char stack[8192];
    if (argc != 4) {
        fputs("usage: floor FREQ TICKS TID\n", stderr);
        return 2;
    }
    struct timespec period = {0, 999999999L / atoi(argv[1])};
    pid_t tid = atoi(argv[3]);
    if (ptrace(PTRACE_SEIZE, tid, 0, 0)) {
        perror("floor: seize");
        return 1;
    }
    for (int ticks = atoi(argv[2]); ticks > 0; ticks--) {
        struct user_regs_struct registers;
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        if (waitpid(tid, NULL, __WALL) != tid) {
            perror("floor: waitpid");
            return 1;
        }
        ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers});
        struct iovec here = {stack, sizeof stack}, there = {(void *)registers.STACK_POINTER, sizeof stack};
        process_vm_readv(tid, &here, 1, &there, 1, 0);
        ptrace(PTRACE_CONT, tid, 0, 0);
        nanosleep(&period, NULL);
    }
    return 0;
}
