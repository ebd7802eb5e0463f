/* Every thread as it was last seen. */
#include "base/alloc.h"
#include "base/hash.h"
#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "formats/report/thread_groups.h"

enum { MANY_REPEATS = 8, LIST_WIDTH = 72 };

static void write_process(const Profile *profile, const Process *process, FILE *out)
{
    StringId title = process->command ? process->command : process->name;
    if (!process->pid && !title)
        return;
    fputs("\nProcess", out);
    if (process->pid)
        fprintf(out, " %d", process->pid);
    fprintf(out, "%s%s\n", title ? ": " : "", profile_string(profile, title));
}

static void write_state(const Profile *profile, const Thread *thread, FILE *out)
{
    static const char *const states[STATE_COUNT] = {"running", "waiting", "waiting uninterruptibly (disk)",
                                                    "state unknown"};
    static const char *const roles[GIL_ROLE_COUNT] = {"", ", holds the GIL", ", wants the GIL"};
    const SampleKey *key = profile_sample(profile, thread->latest, NULL);
    fprintf(out, ": %s%s%s%s\n",
            thread->is_task && key->cpu == CPU_QUEUED ? "ready to run" : states[key->state],
            key->wait ? " in " : "", profile_string(profile, key->wait), roles[key->gil]);
}

/* The frames that are shown are some of the thread's, in order. `next` is the first local not yet passed. */
static void write_locals(const Page *page, const Thread *thread, const Item *item, uint32_t *next)
{
    const Profile *profile = page->report->profile;
    const Local *locals = profile->locals.items + thread->first_local;
    uint32_t at = *next;
    while (at < thread->local_count &&
           (strcmp(profile_string(profile, locals[at].function), item->name) != 0 ||
            strcmp(profile_string(profile, locals[at].file), item->function_file) != 0))
        at++;
    for (uint32_t first = at; at < thread->local_count && locals[at].frame == locals[first].frame;
         *next = ++at)
        if (locals[at].text)
            fprintf(page->out, "#       %s\n", profile_string(profile, locals[at].text));
}

static void write_frames(const Page *page, ThreadId id)
{
    const Thread *thread = &page->report->profile->threads.items[id];
    ItemIds stack = {0};
    uint32_t next_local = 0;
    threads_latest_stack(page->query, id, &stack);
    VECTOR_FOR_EACH (entry, &stack) {
        const Item *item = &page->query->items.items[*entry];
        fprintf(page->out, "    %s\n", item->label);
        if (thread->local_count && item->language == LANGUAGE_PYTHON)
            write_locals(page, thread, item, &next_local);
    }
    VECTOR_FREE(&stack);
}

/* "lock, blocked by thread 7", for the caller to free; NULL if there is nothing worth saying. */
static char *describe_object(const Profile *profile, const Thread *thread)
{
    const SampleKey *key = profile_sample(profile, thread->latest, NULL);
    ObjectKind kind = key->object_kind;
    const char *object = profile_string(profile, key->object);
    if (!thread->holder)
        return *object && (kind == OBJECT_LOCK || kind == OBJECT_PEER || kind == OBJECT_CLIENT ||
                           kind == OBJECT_CHILD)
                   ? xstrdup(object)
                   : NULL;
    if (thread->is_task)
        return xasprintf("task %d", thread->holder);
    size_t depth = 0;
    const FrameId *frames = key->blame ? profile_stack(profile, key->blame - 1, &depth) : NULL;
    bool is_inferred = depth && profile_link_of(profile, frames[depth - 1]) == LINK_WOKEN_BY;
    return xasprintf("%s, %s by thread %d", object, is_inferred ? "woken" : "blocked", thread->holder);
}

static void write_thread(const Page *page, const ThreadRow *row)
{
    const Profile *profile = page->report->profile;
    const Thread *thread = &row->thread;
    fputs(thread->is_task ? "\nTask" : "\nThread", page->out);
    if (thread->tid)
        fprintf(page->out, " %d", thread->tid);
    if (thread->name)
        fprintf(page->out, " \"%s\"", profile_string(profile, thread->name));
    write_state(profile, thread, page->out);
    write_frames(page, row->id);
    char *object = describe_object(profile, thread);
    if (object)
        fprintf(page->out, "#   waits on %s\n", object);
    free(object);
}

/* Every id is spelled out, so that a search for a holder finds its group. A name stands before a run of ids.
 */
static void write_members(const Profile *profile, const ThreadGroup *group, FILE *out)
{
    StringId name = NO_ID;
    size_t column = 0;
    VECTOR_FOR_EACH (row, &group->rows) {
        const Thread *thread = &(*row)->thread;
        const char *text = profile_string(profile, thread->name);
        if (column + (thread->name != name ? text_width(text) : 0) >= LIST_WIDTH && column) {
            fputc('\n', out);
            column = 0;
        }
        if (!column || thread->name != name)
            column += (size_t)fprintf(out, "%s \"%s\"", column ? "," : "#  ", text);
        name = thread->name;
        if (thread->tid)
            column += (size_t)fprintf(out, " %d", thread->tid);
    }
    fputc('\n', out);
}

typedef struct {
    char *object;
    VECTOR(int32_t) tids;
} Waiters;

/* Threads with one stack can wait on different things, and then each line says which of them it is about. */
static void write_objects(const Profile *profile, const ThreadGroup *group, FILE *out)
{
    VECTOR(Waiters) all = {0};
    Map places = {0};
    VECTOR_FOR_EACH (row, &group->rows) {
        char *object = describe_object(profile, &(*row)->thread);
        if (!object)
            continue;
        uint64_t *place = map_insert(&places, hash_text(object));
        if (*place && all.count) {
            free(object);
        } else {
            VECTOR_PUSH(&all, (Waiters){.object = object});
            *place = all.count;
        }
        VECTOR_PUSH(&all.items[*place - 1].tids, (*row)->thread.tid);
    }
    VECTOR_FOR_EACH (waiters, &all) {
        fprintf(out, "#   waits on %s", waiters->object);
        if (waiters->tids.count < group->rows.count) {
            fprintf(out, " (for %s%s", track_noun(group->rows.items[0]->thread.is_task),
                    plural(waiters->tids.count));
            VECTOR_FOR_EACH (tid, &waiters->tids)
                fprintf(out, " %d", *tid);
            fputc(')', out);
        }
        fputc('\n', out);
        free(waiters->object);
        VECTOR_FREE(&waiters->tids);
    }
    map_deinit(&places);
    VECTOR_FREE(&all);
}

static void write_group(const Page *page, const ThreadGroup *group)
{
    const Profile *profile = page->report->profile;
    const ThreadRow *first = group->rows.items[0];
    fprintf(page->out, "\n%zu %ss", group->rows.count, track_noun(first->thread.is_task));
    write_state(profile, &first->thread, page->out);
    write_members(profile, group, page->out);
    write_frames(page, first->id);
    write_objects(profile, group, page->out);
}

/* The heading of a group that spans processes. */
static void write_processes(const ThreadGroup *group, FILE *out)
{
    fputs("\nProcesses", out);
    for (size_t i = 0; i < group->rows.count; i++)
        if (!i || group->rows.items[i]->thread.process != group->rows.items[i - 1]->thread.process)
            fprintf(out, " %d", group->rows.items[i]->process.pid);
    fputc('\n', out);
}

static void enter_process(const Page *page, const ThreadRow *row, ProcessId *present)
{
    if (row->thread.process != *present)
        write_process(page->report->profile, &row->process, page->out);
    *present = row->thread.process;
}

static void write_grouped(const Page *page, const ThreadGroups *groups)
{
    ProcessId process = NO_ID;
    VECTOR_FOR_EACH (group, groups) {
        if (group->spans_processes)
            continue;
        enter_process(page, group->rows.items[0], &process);
        if (group->rows.count == 1)
            write_thread(page, group->rows.items[0]);
        else
            write_group(page, group);
    }
    VECTOR_FOR_EACH (group, groups) {
        if (group->spans_processes) {
            write_processes(group, page->out);
            write_group(page, group);
        }
    }
}

static void write_each(const Page *page, const ThreadRows *rows, size_t distinct)
{
    ProcessId process = NO_ID;
    VECTOR_FOR_EACH (row, rows) {
        enter_process(page, row, &process);
        write_thread(page, row);
    }
    if (rows->count - distinct >= MANY_REPEATS)
        fprintf(page->out, "# %zu of these %zu stacks are repeats; --group prints each once\n",
                rows->count - distinct, rows->count);
}

/* A process that called exec is shown in its last program only. */
static void drop_earlier_programs(const Profile *profile, ThreadRows *rows)
{
    ProcessId *last = census_last_entries(profile);
    bool *is_listed = xcalloc(profile->processes.count, sizeof *is_listed);
    VECTOR_FOR_EACH (row, rows)
        is_listed[row->thread.process] = true;
    size_t kept = 0;
    VECTOR_FOR_EACH (row, rows) {
        ProcessId process = row->thread.process;
        if (!row->thread.exited || last[process] == process || !is_listed[last[process]])
            rows->items[kept++] = *row;
    }
    rows->count = kept;
    free(is_listed);
    free(last);
}

static void put_faults_first(ThreadRows *rows)
{
    for (size_t i = 0, first = 0; i < rows->count; i++) {
        ThreadRow row = rows->items[i];
        first = row.thread.process == rows->items[first].thread.process ? first : i;
        if (!row.thread.fault.signal)
            continue;
        memmove(rows->items + first + 1, rows->items + first, (i - first) * sizeof row);
        rows->items[first] = row;
    }
}

static bool has_last_stacks(const Query *query, bool alive)
{
    VECTOR_FOR_EACH (thread, &query->profile->threads)
        if (thread->is_task == query_is_of_tasks(query) && thread->latest != NO_ID &&
            (!thread->exited || !alive))
            return true;
    return false;
}

static void write_threads_last_seen(const Page *page)
{
    const Profile *profile = page->report->profile;
    if (!has_last_stacks(page->query, false)) {
        fputs("# This profile does not say where each thread was last; try --format=stacks\n", page->out);
        return;
    }
    bool some_alive = has_last_stacks(page->query, true);
    if (!some_alive)
        fputs(query_words(page->query, "# Every thread has exited; these are their last stacks\n"),
              page->out);
    ThreadRows rows = {0};
    ItemIds stack = {0};
    threads_list(page->query, &rows);
    drop_earlier_programs(profile, &rows);
    size_t exited = 0, unselected = 0, shown = 0;
    VECTOR_FOR_EACH (row, &rows) {
        if (row->thread.exited && some_alive)
            exited++;
        else if (!threads_latest_stack(page->query, row->id, &stack))
            unselected++;
        else
            rows.items[shown++] = *row;
    }
    rows.count = shown;
    put_faults_first(&rows);
    ThreadGroups groups = thread_groups_find(page->query, &rows);
    if (page->report->group)
        write_grouped(page, &groups);
    else
        write_each(page, &rows, groups.count);
    thread_groups_deinit(&groups);
    if (exited)
        fprintf(page->out, "# Not shown: %zu %s%s that exited\n", exited, query_words(page->query, "thread"),
                plural(exited));
    if (unselected)
        fprintf(page->out, "# Not shown: %zu %s%s whose last stack is not selected\n", unselected,
                query_words(page->query, "thread"), plural(unselected));
    VECTOR_FREE(&stack);
    VECTOR_FREE(&rows);
}

bool write_dump(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Report alone = *report;
    alone.baseline = NULL;
    return page_write_with_findings(&alone, out, write_threads_last_seen);
}
