#include "target/tracer.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/child.h"
#include "target/hold.h"
#include "target/priority.h"
#include "target/thread_copy.h"

#define SEIZE_LIMIT (20 * MILLISECOND)
#define KILL_LIMIT (150 * MILLISECOND)     /* beyond the request's patience */
#define FAREWELL_LIMIT (100 * MILLISECOND) /* for stragglers, once pmp has gone */
#define LIMIT_PER_THREAD (200 * MICROSECOND)

typedef struct {
    Holder holder;
    int requests, answers, child_events;
    timer_t seize_timer, kill_timer;
    bool answer_due, closed;
} Tracer;

static sigjmp_buf stuck_in_seize;
static volatile sig_atomic_t seizing;

static void on_seize_timer(int signal)
{
    (void)signal;
    if (seizing)
        siglongjmp(stuck_in_seize, 1);
}

static void answer(Tracer *tracer, uint8_t byte)
{
    tracer->answer_due = false;
    tracer->closed |= write(tracer->answers, &byte, 1) != 1;
}

/* Stragglers stop when they please, and must be let go at once. */
static void tend_stragglers(Tracer *tracer, int64_t deadline)
{
    Holder *holder = &tracer->holder;
    for (;;) {
        if (!holder->stragglers.count)
            return;
        child_timer_set(tracer->kill_timer, KILL_LIMIT);
        hold_release_stragglers(holder);
        child_timer_set(tracer->kill_timer, 0);
        if (!holder->stragglers.count || holder->lost_track || clock_now() > deadline)
            return;
        struct pollfd watched[] = {{tracer->child_events, POLLIN, 0},
                                   {tracer->closed ? -1 : tracer->requests, POLLIN, 0}};
        struct signalfd_siginfo event;
        if (poll(watched, COUNT_OF(watched), FAREWELL_LIMIT / MILLISECOND) < 0 || watched[1].revents)
            return;
        if (watched[0].revents && read(tracer->child_events, &event, sizeof event) < 0)
            return;
    }
}

static void serve_request(Tracer *tracer)
{
    Holder *holder = &tracer->holder;
    int64_t allowance = (int64_t)holder->request->count * LIMIT_PER_THREAD;
    tracer->answer_due = true;
    child_timer_set(tracer->kill_timer, holder->request->patience + KILL_LIMIT + allowance);

    /* An exec waits for us to reap the threads that it killed, while our next seize waits for the exec. */
    bool can_deadlock = holder->request->count + holder->stragglers.count > 1;
    if (can_deadlock)
        child_timer_set(tracer->seize_timer, SEIZE_LIMIT + allowance / 10);
    seizing = can_deadlock;
    hold_seize(holder);
    seizing = false;
    if (can_deadlock)
        child_timer_set(tracer->seize_timer, 0);

    hold_capture(holder);
    if (!holder->lost_track) {
        child_timer_set(tracer->kill_timer, 0);
        answer(tracer, 0);
    }
}

/* A straggler that stopped meanwhile would be kept waiting. */
static void rehearse(Tracer *tracer)
{
    const StopRequest *request = tracer->holder.request;
    for (size_t i = 0; i < request->count && !tracer->holder.stragglers.count; i++)
        if (request->slots[i].outcome == STOP_CAPTURED)
            thread_copy_rehearse(&request->slots[i]);
    answer(tracer, 0);
}

static void *trace(void *argument)
{
    Tracer *tracer = argument;
    if (sigsetjmp(stuck_in_seize, 1))
        return NULL;
    priority_run_through();
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    for (uint8_t byte; !tracer->closed && !tracer->holder.lost_track;) {
        if (read(tracer->requests, &byte, 1) != 1)
            tracer->closed = errno != EINTR;
        else if (byte == ASK_REHEARSAL)
            rehearse(tracer);
        else
            serve_request(tracer);
        tend_stragglers(tracer, tracer->closed ? clock_now() + FAREWELL_LIMIT : INT64_MAX);
    }
    return NULL;
}

static bool set_up(Tracer *tracer)
{
    child_go_independent("pmp-tracer", tracer->requests, tracer->answers);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_seize_timer}, NULL);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    tracer->child_events = signalfd(-1, &signals, SFD_NONBLOCK);
    return tracer->child_events >= 0 && child_timer_create(SIGALRM, &tracer->seize_timer) &&
           child_timer_create(SIGKILL, &tracer->kill_timer) && tracee_calls_allowed();
}

void tracer_main(StopRequest *request, int requests, int answers)
{
    Tracer tracer = {.holder.request = request, .requests = requests, .answers = answers};
    bool ready = set_up(&tracer);
    answer(&tracer, ready ? 0 : (uint8_t)errno);
    tracer.holder.threads = xcalloc(request->capacity, sizeof *tracer.holder.threads);
    for (pthread_t thread; ready && !tracer.closed && !pthread_create(&thread, NULL, trace, &tracer);) {
        pthread_join(thread, NULL);
        seizing = false;
        tracer.holder.stragglers.count = 0;
        tracer.holder.lost_track = false;
        stop_request_settle_late(request);
        child_timer_set(tracer.kill_timer, 0);
        if (tracer.answer_due)
            answer(&tracer, 0);
    }
    free(tracer.holder.threads);
}
