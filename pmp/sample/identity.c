#include "sample/identity.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "target/proc.h"
#include "target/program.h"

enum { LONGEST_COMMAND = 4096 };

char *identity_read_command(pid_t tid)
{
    size_t size = 0;
    char *words = proc_read(&size, "/proc/%d/cmdline", tid);
    while (size && !words[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        if (!words[i])
            words[i] = ' ';
    char *command = xstrndup(words ? words : "", LONGEST_COMMAND);
    free(words);
    return command;
}

/* Ids and start times hold for one boot, and one PID namespace. */
static uint64_t read_scope(void)
{
    char *boot = proc_read(NULL, "/proc/sys/kernel/random/boot_id");
    struct stat pids;
    uint64_t scope = hash_text(boot ? boot : "") + (stat("/proc/self/ns/pid", &pids) ? 0 : pids.st_ino);
    free(boot);
    return hash_number(scope) | 1;
}

uint64_t identity_read_birth(pid_t pid)
{
    enum { START_FIELD = 22 };
    static uint64_t scope;
    if (!scope)
        scope = read_scope();
    uint64_t start = proc_stat_number(pid, START_FIELD);
    return start ? hash_number(scope + start) | 1 : 0;
}

uint64_t identity_read_program(pid_t tid)
{
    Program program;
    program_read(tid, &program); /* the addresses will do, and need no access to its memory */
    return program.random_address ? hash_number(program.random_address + hash_number(program.entry)) | 1 : 0;
}
