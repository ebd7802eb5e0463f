#include "count/load_stopper.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/priority.h"
#include "target/proc.h"
#include "target/program.h"
#include "target/tracee.h"

#define STOP_LIMIT (200 * MILLISECOND)
#define HOLD_LIMIT (2 * SECOND)

enum { SEIZE_PAUSE_US = 20, WATCH_PERIOD_MS = 10 };

typedef struct {
    pid_t tid, profiler;
    int from_exec;
} Request;

typedef struct {
    bool done;
    StoppedLoader loader;
} Answer;

static bool seize_in_turn(const Request *request)
{
    /* The tracer may have it for a moment. */
    int64_t deadline = clock_now() + STOP_LIMIT / 10;
    while (!(request->from_exec ? tracee_seize_for_exec(request->tid) : tracee_seize(request->tid)))
        if (errno != EPERM || clock_now() > deadline || usleep(SEIZE_PAUSE_US))
            return false;
    return true;
}

static bool await_stop(pid_t tid, int64_t patience, TraceeStop *how)
{
    int64_t deadline = clock_now() + patience;
    TraceeState state = TRACEE_PENDING;
    while ((state = tracee_poll(tid, how)) == TRACEE_PENDING && clock_now() < deadline)
        tracee_await_event(deadline - clock_now());
    return state == TRACEE_STOPPED;
}

/* glibc's loader sets up the main thread between mapping the libraries and running any of them. */
static bool libraries_are_mapped(pid_t pid, unsigned word_size)
{
    char *call = proc_read(NULL, "/proc/%d/syscall", pid);
    const char *name = call ? arch_syscall_name(strtol(call, NULL, 10), word_size) : NULL;
    bool mapped = !call || (name && !strcmp(name, "set_tid_address"));
    free(call);
    return mapped;
}

static bool run_until_loaded(pid_t pid, TraceeStop *how, StoppedLoader *loader)
{
    while (await_stop(pid, HOLD_LIMIT, how) && !how->after_exec)
        if (how->job_control || !tracee_go_on(pid, how, false))
            return false;
    if (!how->after_exec || !tracee_inspect(pid, how, &loader->registers, &loader->call))
        return false;
    Program program;
    bool loading = program_read(pid, &program) && program.loader_base;
    for (; loading; loading = !libraries_are_mapped(pid, program.word_size))
        if (how->job_control || !tracee_go_on(pid, how, true) || !await_stop(pid, HOLD_LIMIT, how))
            return false;
    return true;
}

static bool stop(const Request *request, int answers, TraceeStop *how, StoppedLoader *loader)
{
    pid_t tid = request->tid;
    if (request->from_exec)
        return write(answers, &(Answer){.done = true}, sizeof(Answer)) > 0 &&
               run_until_loaded(tid, how, loader);
    return tracee_interrupt(tid) && await_stop(tid, STOP_LIMIT, how) &&
           tracee_inspect(tid, how, &loader->registers, &loader->call);
}

static bool is_stopped(pid_t pid)
{
    char state = proc_state(pid);
    return state == 'T' || state == 't';
}

/* False if pmp has died or been stopped. */
static bool await_release(int requests, pid_t profiler)
{
    while (poll(&(struct pollfd){.fd = requests, .events = POLLIN}, 1, WATCH_PERIOD_MS) == 0)
        if (is_stopped(profiler))
            return false;
    return read(requests, &(uint8_t){0}, 1) == 1;
}

/* False if the thread may still be held. */
static bool hold(const Request *request, int requests, int answers)
{
    TraceeStop how = {0};
    Answer answer = {0};
    if (!seize_in_turn(request))
        return write(answers, &answer, sizeof answer) > 0;
    answer.done = stop(request, answers, &how, &answer.loader);
    if (!answer.done)
        return !proc_state(request->tid) && write(answers, &answer, sizeof answer) > 0;
    return write(answers, &answer, sizeof answer) > 0 && await_release(requests, request->profiler) &&
           tracee_release(request->tid, &how) && write(answers, &answer, sizeof answer) > 0;
}

/* Whenever something goes wrong it exits, which releases the thread. */
static void serve(void *unused, int requests, int answers)
{
    (void)unused;
    child_go_independent("pmp-load-stop", requests, answers);
    priority_run_through();
    timer_t kill_timer;
    bool working = child_timer_create(SIGKILL, &kill_timer);
    for (Request request; working && read(requests, &request, sizeof request) == sizeof request;) {
        child_timer_set(kill_timer, HOLD_LIMIT);
        working = hold(&request, requests, answers);
        child_timer_set(kill_timer, 0);
    }
}

void load_stopper_prepare(LoadStopper *stopper)
{
    if (!stopper->child.pid)
        child_start_above_command(&stopper->child, serve, NULL);
}

static bool ask(LoadStopper *stopper, const void *request, size_t size, StoppedLoader *loader)
{
    Answer answer;
    if (child_send(&stopper->child, request, size) &&
        child_receive(&stopper->child, &answer, sizeof answer)) {
        *loader = answer.loader;
        return answer.done;
    }
    child_end(&stopper->child, false);
    load_stopper_prepare(stopper);
    return false;
}

bool load_stopper_hold(LoadStopper *stopper, pid_t tid, StoppedLoader *loader)
{
    if (!stopper->child.pid)
        return false;
    cpu_set_t here;
    if (!sched_getaffinity(0, sizeof here, &here))
        sched_setaffinity(stopper->child.pid, sizeof here, &here);
    return ask(stopper, &(Request){tid, getpid(), false}, sizeof(Request), loader);
}

bool load_stopper_expect_exec(LoadStopper *stopper, pid_t pid)
{
    return stopper->child.pid &&
           ask(stopper, &(Request){pid, getpid(), true}, sizeof(Request), &(StoppedLoader){0});
}

bool load_stopper_hold_when_loaded(LoadStopper *stopper)
{
    return ask(stopper, "", 0, &(StoppedLoader){0});
}

bool load_stopper_release(LoadStopper *stopper)
{
    return ask(stopper, "", 1, &(StoppedLoader){0});
}

void load_stopper_deinit(LoadStopper *stopper)
{
    child_end(&stopper->child, true);
}
