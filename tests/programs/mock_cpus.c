/* Preloaded into pmp, this stands in for a kernel that lets it watch whole CPUs. It says that pmp is in the
 * first PID namespace, and turns each event for a CPU into one for the process $MOCK_CPUS_PID and its new
 * descendants on that CPU. Without that variable it refuses such events. None reaches the kernel. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In case pmp ever goes round the function below. */
__attribute__((constructor)) static void forbid_real_ones(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, -1U, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        _exit(77);
}

int stat(const char *path, struct stat *status)
{
    int result = fstatat(AT_FDCWD, path, status, 0);
    if (!strcmp(path, "/proc/self/ns/pid"))
        status->st_ino = 0xeffffffc;
    return result;
}

long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    struct perf_event_attr attributes;
    if (number == SYS_perf_event_open && (pid_t)words[1] == -1) {
        const char *pid = getenv("MOCK_CPUS_PID");
        if (!pid) {
            errno = EACCES;
            return -1;
        }
        attributes = *(struct perf_event_attr *)words[0];
        attributes.inherit = 1;
        words[0] = (long)&attributes;
        words[1] = strtol(pid, NULL, 10);
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
