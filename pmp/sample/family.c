#include "sample/family.h"

#include <unistd.h>

#include "sample/exec_watch.h"
#include "sample/journal_writer.h"
#include "sample/lifecycle.h"
#include "sample/task_table.h"

/* Beyond so many active threads, one is asked for its children only after it is seen to have run. */
enum { MOST_ALWAYS_ASKED = 64 };

void family_init(Family *family, SamplerContext *context)
{
    *family =
        (Family){.context = context, .adopter_tasks.fd = -1, .must_scan = !proc_has_thread_file("children")};
    thread_probe_init(&family->adopter, &family->adopter_tasks, 0);
}

void family_deinit(Family *family)
{
    VECTOR_FOR_EACH (member, &family->members)
        watched_process_destroy(*member);
    VECTOR_FREE(&family->members);
    VECTOR_FREE(&family->found);
    VECTOR_FREE(&family->births);
    VECTOR_FREE(&family->waiters);
    open_files_deinit(&family->open_files);
    map_deinit(&family->pids);
    map_deinit(&family->strangers);
    thread_probe_deinit(&family->adopter);
    task_directory_close(&family->adopter_tasks);
}

/* NULL if it is gone. */
static WatchedProcess *add_member(Family *family, pid_t pid)
{
    WatchedProcess *process = watched_process_create(family->context, pid);
    if (process) {
        VECTOR_PUSH(&family->members, process);
        *map_insert(&family->pids, (uint64_t)pid) = (uintptr_t)process;
    }
    return process;
}

bool family_add(Family *family, pid_t pid)
{
    if (map_find(&family->pids, (uint64_t)pid))
        return true;
    WatchedProcess *process = add_member(family, pid);
    if (process)
        watched_process_introduce(process, NULL);
    return process != NULL;
}

void family_set_adopter(Family *family, pid_t pid)
{
    if (task_directory_open(&family->adopter_tasks, pid))
        thread_probe_init(&family->adopter, &family->adopter_tasks, pid);
}

static void add_child(Family *family, pid_t pid, WatchedProcess *parent)
{
    bool is_new = pid != getpid() && !map_find(&family->pids, (uint64_t)pid);
    WatchedProcess *child = is_new ? add_member(family, pid) : NULL;
    if (!child)
        return;
    child->has_deep_stacks = parent && parent->has_deep_stacks;
    VECTOR_PUSH(&family->births, (Birth){child, parent});
}

static void add_children_of(Family *family, ThreadProbe *thread, WatchedProcess *parent)
{
    family->found.count = 0;
    thread_probe_children(thread, &family->found);
    family->context->starved += thread->is_starved;
    VECTOR_FOR_EACH (pid, &family->found)
        add_child(family, *pid, parent);
}

/* Asks each process for its parent, once. Returns whether the family grew: a stranger may then be a child. */
static bool scan_for_children(Family *family)
{
    enum { PARENT_FIELD = 4 };
    size_t members = family->members.count;
    Map strangers = {0};
    proc_list_processes(&family->found);
    VECTOR_FOR_EACH (pid, &family->found) {
        if (map_find(&family->pids, (uint64_t)*pid))
            continue;
        const uint64_t *known = map_find(&family->strangers, (uint64_t)*pid);
        uint64_t parent_id = known ? *known : proc_stat_number(*pid, PARENT_FIELD);
        const uint64_t *parent = map_find(&family->pids, parent_id);
        if (parent || (parent_id && parent_id == (uint64_t)family->adopter.tid))
            add_child(family, *pid, parent ? (WatchedProcess *)(uintptr_t)*parent : NULL);
        else
            *map_insert(&strangers, (uint64_t)*pid) = parent_id;
    }
    map_deinit(&family->strangers);
    family->strangers = strangers;
    return family->members.count > members;
}

void family_introduce_children(Family *family)
{
    VECTOR_FOR_EACH (birth, &family->births) {
        WatchedProcess *parent = birth->parent;
        if (parent && birth->child->is_fork) { /* its mappings must be those of its present program */
            parent->image.is_checked = false;
            exec_watch_check(parent, parent->live_tid);
        }
        watched_process_introduce(birth->child, parent);
        VECTOR_FOR_EACH (thread, &birth->child->threads)
            (*thread)->brevity.is_newborn = family->members.items[0]->ticks;
    }
    family->births.count = 0;
}

void family_find_children(Family *family)
{
    if (family->must_scan) {
        long newest_id = proc_newest_id();
        while ((!newest_id || newest_id != family->newest_id) && scan_for_children(family))
            continue;
        family->newest_id = newest_id;
        return;
    }
    if (family->adopter.tid)
        add_children_of(family, &family->adopter, NULL);
    for (size_t i = 0; i < family->members.count; i++) {
        WatchedProcess *process = family->members.items[i];
        VECTOR_FOR_EACH (entry, &process->threads) {
            WatchedThread *thread = *entry;
            /* The children of a thread that exits go to the first one alive. */
            if (thread->activity.may_have_forked || thread->probe.tid == process->live_tid ||
                (!thread->activity.is_idle && process->active.count <= MOST_ALWAYS_ASKED))
                add_children_of(family, &thread->probe, process);
            thread->activity.may_have_forked = false;
        }
    }
}

void family_list_threads(Family *family)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (member, &family->members) {
        WatchedProcess *process = *member;
        watched_process_list_threads(process);
        if (!process->gone) {
            family->members.items[kept++] = process;
            continue;
        }
        task_tables_clear(process);
        write_process_gone(process);
        map_remove(&family->pids, (uint64_t)process->pid);
        watched_process_destroy(process);
    }
    family->members.count = kept;
}
