/* Runs a command in which one system call fails with EPERM, as under a container's seccomp filter.
 *
 *   forbid [--kill] ptrace|process_vm_readv|perf_event_open|bpf|openat2 COMMAND...
 *
 * With --kill the call ends its caller, as under systemd's filters.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int kills = argc > 1 && !strcmp(argv[1], "--kill");
    argv += kills;
    if (argc - kills < 3)
        return 2;
    unsigned number = !strcmp(argv[1], "ptrace")            ? SYS_ptrace
                      : !strcmp(argv[1], "perf_event_open") ? SYS_perf_event_open
                      : !strcmp(argv[1], "bpf")             ? SYS_bpf
                      : !strcmp(argv[1], "openat2")         ? SYS_openat2
                                                            : SYS_process_vm_readv;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, kills ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        return 77;
    execv(argv[2], argv + 2);
    return 127;
}
