#include "sample/identity.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "sample/journal_writer.h"
#include "target/proc.h"
#include "target/program.h"

/* A worker takes its title just after it is forked and may not live long, so the period grows with age. */
#define FIRST_PERIOD (50 * MILLISECOND)
#define USUAL_PERIOD SECOND

/* The ration: one reading in each gap, and so many at once. */
#define READING_GAP (2 * MILLISECOND)
enum { LONGEST_BURST = 32 };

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

static uint64_t read_birth(pid_t pid)
{
    enum { START_FIELD = 22 };
    static uint64_t scope;
    if (!scope)
        scope = read_scope();
    uint64_t start = proc_stat_number(pid, START_FIELD);
    return start ? hash_number(scope + start) | 1 : 0;
}

/* 0 during an exec, or if the thread is gone. */
static uint64_t read_program(pid_t tid)
{
    Program program;
    program_read(tid, &program); /* the addresses will do, and need no access to its memory */
    return program.random_address ? hash_number(program.random_address + hash_number(program.entry)) | 1 : 0;
}

static void title_start(WatchedProcess *process)
{
    int64_t now = process->context->now;
    process->identity = (ProcessIdentity){process->identity.birth, read_program(process->live_tid), now, now};
}

static void write_title(WatchedProcess *process)
{
    Journal *journal = process->context->journal;
    Event *event = journal_add(journal, EVENT_PROCESS_TITLE, process->entry.key);
    event->process.name = journal_copy_text(journal, process->name);
    event->process.command = journal_copy_text(journal, process->command);
}

static bool replace(char **text, const char *present)
{
    if (!strcmp(*text, present))
        return false;
    free(*text);
    *text = xstrdup(present);
    return true;
}

void identity_set_name(WatchedProcess *process, const char *name)
{
    if (replace(&process->name, name))
        write_title(process);
}

static bool is_due(const ProcessIdentity *title, size_t crowd, int64_t now)
{
    int64_t period = title->read_at - title->since + FIRST_PERIOD;
    if (period > USUAL_PERIOD)
        period = USUAL_PERIOD;
    /* Half the ration is spare, so the last in the list gets its turn too. */
    return now - title->read_at >= period && now - title->read_at >= 2 * READING_GAP * (int64_t)crowd;
}

static bool take_ration(SamplerContext *context)
{
    int64_t earliest = context->now - LONGEST_BURST * READING_GAP;
    if (context->titles_paid_to >= context->now)
        return false;
    context->titles_paid_to =
        (context->titles_paid_to > earliest ? context->titles_paid_to : earliest) + READING_GAP;
    return true;
}

void identity_refresh(WatchedProcess *process, size_t crowd)
{
    ProcessIdentity *title = &process->identity;
    if (process->gone || !is_due(title, crowd, process->context->now) || !take_ration(process->context))
        return;
    title->read_at = process->context->now;
    char *name = proc_name(process->pid), *command = identity_read_command(process->live_tid);
    /* Read last: after an exec that has yet to be noticed, the title is not of the samples so far. */
    uint64_t program = read_program(process->live_tid);
    if (!title->program) {
        title->program = program;
    } else if (name && program == title->program) {
        bool renamed = replace(&process->name, name);
        if (replace(&process->command, command) || renamed)
            write_title(process);
    }
    free(name);
    free(command);
}

void identity_introduce(WatchedProcess *process, const char *name, const char *command, bool knows_name)
{
    process->identity.birth = read_birth(process->pid);
    title_start(process);
    char *present_name = proc_name(process->pid), *present_command = identity_read_command(process->live_tid);
    /* Under another name, it has gone on to another program's command line. */
    bool is_present = present_name && (!knows_name || !strcmp(present_name, name));
    process->name = xstrdup(is_present ? present_name : name);
    process->command = xstrdup(is_present && *present_command ? present_command : command);
    free(present_name);
    free(present_command);
    write_new_process(process);
}

void identity_read_anew(WatchedProcess *process)
{
    title_start(process);
    char *name = proc_name(process->pid), *command = identity_read_command(process->live_tid);
    bool same = (!name || (!strcmp(name, process->name) && !strcmp(command, process->command)));
    if (same) {
        free(name);
        free(command);
        return;
    }
    write_process_gone(process);
    free(process->name);
    free(process->command);
    process->name = name ? name : xstrdup("");
    process->command = command;
    process->entry.has_jit_source = false;
    write_new_process(process);
}
