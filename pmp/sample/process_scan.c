#include "sample/process_scan.h"

#include <unistd.h>

#include "target/access.h"
#include "target/stand_in.h"

/* NSpid has our id in each namespace from that of /proc down to our own. */
static bool proc_is_of_our_namespace(void)
{
    char *status = proc_read(NULL, "/proc/self/status");
    const char *ids = proc_field(status, "NSpid");
    bool ours = status && (!ids || ids[strspn(ids, "0123456789")] == '\n');
    free(status);
    return ours;
}

bool process_scan_check(SamplerContext *context, Error *error)
{
    if (!proc_is_of_our_namespace()) {
        error_set(error, "cannot sample every process: /proc is not mounted for pmp's PID namespace");
        return error_advise(error, "Mount it there, as unshare --mount-proc does.");
    }
    /* Perf events need less than ptrace does. */
    if (!context->samples_only_cpus &&
        !stand_in_check(STAND_IN_STRANGER, "this user's other processes", "--all ...", error))
        return false;
    journal_note(context->journal, geteuid()
                                       ? "This user's processes only, and not pmp itself; root sees all."
                                       : "pmp's own time is left out.");
    return true;
}

static bool is_part_of_pmp(pid_t pid)
{
    return pid == getpid() || (pid_t)proc_status_number(pid, "PPid", 10) == getpid();
}

static bool join(Family *family, pid_t pid)
{
    Error ignored;
    return map_find(&family->pids, (uint64_t)pid) ||
           (!is_part_of_pmp(pid) && access_check(pid, false, &pid, &ignored) && family_add(family, pid));
}

void process_scan_join(ProcessScan *everyone, Family *family)
{
    long newest_id = proc_newest_id();
    if (newest_id && newest_id == everyone->newest_id)
        return;
    everyone->newest_id = newest_id;
    proc_list_processes(&everyone->listed);
    Map refused = {0};
    VECTOR_FOR_EACH (pid, &everyone->listed)
        if (map_find(&everyone->refused, (uint64_t)*pid) || !join(family, *pid))
            map_insert(&refused, (uint64_t)*pid);
    map_deinit(&everyone->refused);
    everyone->refused = refused;
}

void process_scan_deinit(ProcessScan *everyone)
{
    VECTOR_FREE(&everyone->listed);
    map_deinit(&everyone->refused);
}
