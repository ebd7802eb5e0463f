#include "target/perf_event.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/proc.h"

/* Higher levels come from a patch of Debian's, which in many kernels exempts only CAP_SYS_ADMIN. */
enum { HIGHEST_PARANOIA_FOR_USERS = 2 };
enum { PERFMON_CAPABILITY = 38 }; /* in the headers from Linux 5.8 */

int perf_event_open(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    attributes->size = sizeof *attributes;
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_event_diagnose(const PerfFacts *facts, const char *what, Error *error)
{
    bool denied = facts->cause == EACCES || facts->cause == EPERM;
    if (!facts->in_kernel)
        return error_set(error, "cannot %s: this kernel has no perf events (CONFIG_PERF_EVENTS)", what);
    if (facts->seccomp_filtered && (facts->cause == EPERM || facts->cause == ENOSYS)) {
        error_set(error, "cannot %s: a seccomp filter blocks perf_event_open", what);
        if (facts->paranoia > HIGHEST_PARANOIA_FOR_USERS)
            return error_advise(error, "In a container, allow that call: docker run --cap-add=SYS_ADMIN ...");
        return error_advise(error,
                            "In a container, allow that call: docker run --cap-add=PERFMON ... An older "
                            "Docker needs --cap-add=SYS_ADMIN.");
    }
    if (denied && !facts->has_admin && facts->paranoia > HIGHEST_PARANOIA_FOR_USERS) {
        error_set(error, "cannot %s: kernel.perf_event_paranoid is %d, which denies perf events to users",
                  what, facts->paranoia);
        return error_advise(error, "Run pmp as root, or: sudo sysctl kernel.perf_event_paranoid=2");
    }
    if (denied && !facts->has_admin && !facts->has_perfmon) {
        error_set(error, "cannot %s: perf events are denied (kernel.perf_event_paranoid is %d)", what,
                  facts->paranoia);
        return error_advise(error, "Run pmp as root, or with CAP_PERFMON.");
    }
    if (denied)
        return error_set(error, "cannot %s: a security module or kernel lockdown denies perf events", what);
    error_set(error, "cannot %s: perf_event_open: %s", what, strerror(facts->cause));
    return facts->cause == EMFILE && error_advise(error, "Raise the limit on open files: ulimit -n");
}

static bool is_in_first_user_namespace(void)
{
    char *map = proc_read(NULL, "/proc/self/uid_map");
    bool first = !map || strstr(map, " 4294967295");
    free(map);
    return first;
}

bool perf_event_explain(int cause, const char *what, Error *error)
{
    enum { NO_SETTING = INT_MIN };
    int paranoia = proc_setting("/proc/sys/kernel/perf_event_paranoid", NO_SETTING);
    char *status = proc_read(NULL, "/proc/self/status");
    uint64_t capabilities = is_in_first_user_namespace() ? proc_number(status, "CapEff", 16) : 0;
    PerfFacts facts = {
        .cause = cause,
        .in_kernel = paranoia != NO_SETTING || (cause != ENOSYS && cause != ENODEV),
        .paranoia = paranoia == NO_SETTING ? 0 : paranoia,
        .has_perfmon = capabilities >> PERFMON_CAPABILITY & 1,
        .has_admin = capabilities >> CAP_SYS_ADMIN & 1,
        .seccomp_filtered = proc_number(status, "Seccomp", 10) != 0,
    };
    free(status);
    return perf_event_diagnose(&facts, what, error);
}
