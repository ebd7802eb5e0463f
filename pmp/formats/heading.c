#include "formats/heading.h"

KnownProcesses known_processes(const Profile *profile)
{
    KnownProcesses known = {.one_name = true};
    VECTOR_FOR_EACH (process, &profile->processes) {
        if (!process->serial || (!process->name && !process->pid))
            continue;
        if (!known.first) {
            known.first = process;
            known.name = process->name ? profile_string(profile, process->name) : "process";
        }
        known.count++;
        known.with_pid |= process->pid != 0;
        known.without_pid |= !process->pid;
        known.one_name &= process->name == known.first->name;
    }
    return known;
}
