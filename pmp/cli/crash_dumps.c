#include "cli/crash_dumps.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "cli/messages.h"
#include "crash/watcher.h"
#include "record/post_mortem.h"
#include "sample/identity.h"
#include "target/child.h"

struct CrashDumps {
    const Options *options;
    Child watcher;
    pthread_t listener;
    bool is_listening;
    Still still;
};

static void add_thread(Still *still, const News *news)
{
    if (!still->threads.count)
        *still =
            (Still){(pid_t)proc_status_number(news->tid, "Tgid", 10), .memory = memory_of_thread(news->tid)};
    StillThread *thread = still_add_thread(still, news->tid, news->regset.words, news->regset.size);
    char *name = proc_name(news->tid);
    if (thread) {
        thread->fault = news->fault;
        thread->thread_pointer |= news->tls;
        thread->inner_tid = proc_inner_id(news->tid);
        snprintf(thread->name, sizeof thread->name, "%s", name ? name : "");
    }
    free(name);
}

/* In one write, as other processes may be printing. */
static void print_dump(const Profile *profile, const Selection *chosen)
{
    Report report = {profile, .selection = {.frames = chosen->frames, .raw = chosen->raw, .lines = true}};
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return;
    format_named("dump")->write(&report, out, &(Error){0});
    if (!fclose(out))
        fwrite(text, 1, size, stderr);
    free(text);
}

static void print_crash(CrashDumps *dumps, pid_t tid)
{
    Still *still = &dumps->still;
    still->name = proc_name(still->pid);
    still->command = identity_read_command(tid);
    RecorderOptions options = dumps->options->recording;
    options.wants_lines = true;
    options.locals = dumps->options->locals;
    Profile *profile = still->name && still->threads.count ? post_mortem_of_crash(still, &options) : NULL;
    if (profile)
        print_dump(profile, &dumps->options->selection);
    profile_destroy(profile);
    still_deinit(still);
    *still = (Still){0};
    child_send(&dumps->watcher, "", 1);
}

static void *listen_to_watcher(void *argument)
{
    CrashDumps *dumps = argument;
    for (News news; read(dumps->watcher.answers, &news, sizeof news) == sizeof news;) {
        if (news.kind == NEWS_THREAD)
            add_thread(&dumps->still, &news);
        else if (news.kind == NEWS_CRASH)
            print_crash(dumps, news.tid);
        else if (news.kind == NEWS_LEAK_CHECKER)
            message_remark(
                "process %d is not watched for crashes: its sanitizer must trace it, and reports them itself",
                news.tid);
        else if (news.kind == NEWS_LOST_PRIVILEGE)
            message_remark("process %d runs without its setuid privilege, since --on-crash traces it",
                           news.tid);
        else if (news.kind == NEWS_CUT_TRANSFER)
            message_remark(
                "an ignored signal may have cut a transfer of thread %d short, since --on-crash traces it",
                news.tid);
    }
    return NULL;
}

static bool would_lose_privilege(const char *command)
{
    const char *search = getenv("PATH");
    if (strchr(command, '/') || !search)
        return watcher_would_deny_privilege(command);
    char *folders = xstrdup(search);
    bool is_found = false, loses = false;
    for (char *rest = folders, *folder; !is_found && (folder = strsep(&rest, ":"));) {
        char *path = xasprintf("%s/%s", *folder ? folder : ".", command);
        is_found = !access(path, X_OK);
        loses = is_found && watcher_would_deny_privilege(path);
        free(path);
    }
    free(folders);
    return loses;
}

static bool start(void *context, pid_t pid, Error *error)
{
    CrashDumps *dumps = context;
    const char *command = dumps->options->command[0];
    if (would_lose_privilege(command)) {
        error_set(error, "cannot watch %s for crashes: it would lose its setuid privilege", command);
        return error_advise(error, "Run pmp as root.");
    }
    WatcherOrders orders = {pid, dumps->options->children == CHOICE_YES};
    News news = {.error = ECHILD};
    if (!child_start(&dumps->watcher, watcher_serve, &orders) ||
        !child_receive(&dumps->watcher, &news, sizeof news) || news.error)
        return error_set(error, "cannot watch %s for crashes: ptrace: %s", command, strerror(news.error));
    return dumps->is_listening = thread_start(&dumps->listener, "pmp-crash", listen_to_watcher, dumps, error);
}

CrashDumps *crash_dumps_create(const Options *options, Launch *launch)
{
    CrashDumps *dumps = xcalloc(1, sizeof *dumps);
    dumps->options = options;
    launch_set_preparation(launch, start, dumps);
    return dumps;
}

void crash_dumps_destroy(CrashDumps *dumps)
{
    if (!dumps)
        return;
    if (dumps->is_listening) {
        kill(dumps->watcher.pid, SIGTERM);
        pthread_join(dumps->listener, NULL);
    }
    child_end(&dumps->watcher, false);
    still_deinit(&dumps->still);
    free(dumps);
}
