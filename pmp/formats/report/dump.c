/* Every thread as it was last seen. */
#include "formats/report/page.h"
#include "formats/report/reports.h"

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

static void write_thread(const Profile *profile, const Thread *thread, FILE *out)
{
    static const char *const states[STATE_COUNT] = {"running", "waiting", "waiting uninterruptibly (disk)",
                                                    "state unknown"};
    static const char *const roles[GIL_ROLE_COUNT] = {"", ", holds the GIL", ", wants the GIL"};
    const SampleKey *key = profile_sample(profile, thread->latest, NULL);
    fputs("\nThread", out);
    if (thread->tid)
        fprintf(out, " %d", thread->tid);
    if (thread->name)
        fprintf(out, " \"%s\"", profile_string(profile, thread->name));
    fprintf(out, ": %s%s%s%s\n", states[key->state], key->wait ? " in " : "",
            profile_string(profile, key->wait), roles[key->gil]);
}

static void write_object(const Profile *profile, const Thread *thread, FILE *out)
{
    const SampleKey *key = profile_sample(profile, thread->latest, NULL);
    ObjectKind kind = key->object_kind;
    if (!thread->holder && kind != OBJECT_LOCK && kind != OBJECT_PEER && kind != OBJECT_CLIENT &&
        kind != OBJECT_CHILD)
        return;
    size_t depth = 0;
    const FrameId *frames = key->blame ? profile_stack(profile, key->blame - 1, &depth) : NULL;
    fprintf(out, "#   waits on %s", profile_string(profile, key->object));
    if (thread->holder)
        fprintf(out, ", %s by thread %d",
                depth && profile_link_of(profile, frames[depth - 1]) == LINK_WOKEN_BY ? "woken" : "blocked",
                thread->holder);
    fputc('\n', out);
}

static bool has_last_stacks(const Profile *profile, bool alive)
{
    VECTOR_FOR_EACH (thread, &profile->threads)
        if (thread->latest != NO_ID && (!thread->exited || !alive))
            return true;
    return false;
}

static void write_threads_last_seen(const Page *page)
{
    const Profile *profile = page->report->profile;
    if (!has_last_stacks(profile, false)) {
        fputs("# This profile does not say where each thread was last; try --format=stacks\n", page->out);
        return;
    }
    bool some_alive = has_last_stacks(profile, true);
    if (!some_alive)
        fputs("# Every thread has exited; these are their last stacks\n", page->out);
    ThreadRows rows = {0};
    ItemIds stack = {0};
    threads_list(page->query, &rows);
    ProcessId process = NO_ID;
    size_t exited = 0, unselected = 0;
    VECTOR_FOR_EACH (row, &rows) {
        if (row->thread.exited && some_alive) {
            exited++;
        } else if (!threads_latest_stack(page->query, row->id, &stack)) {
            unselected++;
        } else {
            if (row->thread.process != process)
                write_process(profile, &row->process, page->out);
            process = row->thread.process;
            write_thread(profile, &row->thread, page->out);
            VECTOR_FOR_EACH (item, &stack)
                fprintf(page->out, "    %s\n", page->query->items.items[*item].label);
            write_object(profile, &row->thread, page->out);
        }
    }
    if (exited)
        fprintf(page->out, "# Not shown: %zu thread%s that exited\n", exited, plural(exited));
    if (unselected)
        fprintf(page->out, "# Not shown: %zu thread%s whose last stack is not selected\n", unselected,
                plural(unselected));
    VECTOR_FREE(&stack);
    VECTOR_FREE(&rows);
}

bool write_dump(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Report alone = *report;
    alone.baseline = NULL;
    return page_write_with_findings(&alone, out, write_threads_last_seen);
}
