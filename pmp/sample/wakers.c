#include "sample/wakers.h"

#define OBJECT_REMEMBERED (2 * SECOND)

enum { SOLE_RUNS_OF_A_WAKER = 3 };

static WakerGuess *find_guess(WatchedProcess *process, uint64_t object)
{
    for (WakerGuess *guess = process->wakers.guesses; guess < process->wakers.guesses + MOST_GUESSES; guess++)
        if (guess->object == object)
            return guess;
    return NULL;
}

/* A lock may take a condition's place. NULL if there is no room. */
static WakerGuess *guess_for(WatchedProcess *process, uint64_t object, bool is_lock)
{
    WakerGuess *guesses = process->wakers.guesses, *spare = NULL, *known = find_guess(process, object);
    if (known)
        return known;
    for (WakerGuess *guess = guesses; guess < guesses + MOST_GUESSES; guess++)
        if ((process->context->now - guess->woke_at > OBJECT_REMEMBERED || is_lock > guess->is_lock) &&
            (!spare || guess->woke_at < spare->woke_at))
            spare = guess;
    if (spare)
        *spare = (WakerGuess){.object = object, .is_lock = is_lock};
    return spare;
}

/* A timeout or another process may end a wait on a condition, and then none of these threads has. */
static uint64_t followed_object(const WatchedThread *thread)
{
    const Wait *wait = &thread->wait.on;
    bool is_followed = wait->kind == OBJECT_LOCK || (!wait->has_timeout && !wait->is_shared);
    return thread_is_waiting(thread) && wait->is_inferable && is_followed ? wait->identity : 0;
}

static void note_wake(WatchedThread *thread, bool sleeps_again)
{
    const ThreadWakes *wakes = &thread->wakes;
    int64_t now = thread->process->context->now;
    WakerGuess *guess = guess_for(thread->process, wakes->object, wakes->is_lock);
    if (!guess)
        return;
    bool is_first = guess->woke_at != now;
    if (is_first || wakes->since >= guess->last_since) {
        bool is_in_doubt =
            sleeps_again || wakes->has_timeout || (!is_first && wakes->since == guess->last_since);
        guess->last_woken = is_in_doubt ? 0 : thread->probe.tid;
        guess->last_since = wakes->since;
    }
    guess->woke_at = now;
}

static void follow_thread(WatchedThread *thread)
{
    ThreadWakes *wakes = &thread->wakes;
    uint64_t object = followed_object(thread);
    if (wakes->is_asleep && (object != wakes->object || thread->wait.since != wakes->since))
        note_wake(thread, object == wakes->object);
    wakes->is_asleep = object;
    if (object)
        *wakes = (ThreadWakes){object, thread->wait.since, true, thread->wait.on.kind == OBJECT_LOCK,
                               thread->wait.on.has_timeout};
}

static bool sleeps_on(const WatchedThread *thread, const WakerGuess *guess)
{
    return thread->wakes.is_asleep && thread->wakes.object == guess->object;
}

static bool has_run_since(const WatchedThread *thread, int64_t tick)
{
    return thread->activity.moved_at >= tick || thread->seen.is_queued;
}

/* One that has slept through shows that every release since has woken somebody. */
static bool has_lasting_sleeper(const WatchedProcess *process, const WakerGuess *guess)
{
    VECTOR_FOR_EACH (thread, &process->waits.listed)
        if (sleeps_on(*thread, guess) && (*thread)->wakes.since < process->context->now)
            return true;
    return false;
}

static pid_t guess_holder(const WatchedProcess *process, const WakerGuess *guess)
{
    int64_t now = process->context->now;
    const WatchedThread *before = map_find_pointer(&process->tids, (uint64_t)guess->thread);
    if (before && !sleeps_on(before, guess) && !has_run_since(before, now) && !guess->last_woken)
        return guess->thread; /* it was a signal that woke the sleeper */
    if (guess->last_woken && has_lasting_sleeper(process, guess))
        return guess->last_woken;
    size_t runners = 0, users = 0;
    pid_t runner = 0, user = 0;
    VECTOR_FOR_EACH (entry, &process->active) {
        const WatchedThread *thread = *entry;
        if (sleeps_on(thread, guess) || !has_run_since(thread, now))
            continue;
        runners++;
        runner = thread->probe.tid;
        if (thread->wakes.object == guess->object || thread == before) {
            users++;
            user = runner;
        }
    }
    return runners == 1 ? runner : users == 1 ? user : 0;
}

/* A sleeper may be seen to wake a tick after its waker is seen to run. */
static void guess_waker(const WatchedProcess *process, WakerGuess *guess)
{
    size_t runners = 0;
    pid_t runner = 0;
    bool has_run = false;
    VECTOR_FOR_EACH (entry, &process->active) {
        const WatchedThread *thread = *entry;
        if (thread->wakes.object == guess->object || !has_run_since(thread, process->wakers.last_tick))
            continue;
        runners++;
        runner = thread->probe.tid;
        has_run |= runner == guess->thread;
    }
    if (!has_run && runners) {
        guess->thread = runners == 1 ? runner : 0;
        guess->sole_runs = 0;
    }
    guess->sole_runs += runners == 1;
}

bool wakers_follow(WatchedProcess *process)
{
    int64_t now = process->context->now;
    bool has_news = false;
    if (process->context->options->stop == STOP_ALL || process->threads.count < 2) /* pmp wakes them all */
        return false;
    VECTOR_FOR_EACH (thread, &process->active)
        follow_thread(*thread);
    for (WakerGuess *guess = process->wakers.guesses; guess < process->wakers.guesses + MOST_GUESSES;
         guess++) {
        if (guess->woke_at != now)
            continue;
        unsigned before = guess->sole_runs;
        if (guess->is_lock)
            guess->thread = guess_holder(process, guess);
        else
            guess_waker(process, guess);
        has_news |= before < SOLE_RUNS_OF_A_WAKER && guess->sole_runs == SOLE_RUNS_OF_A_WAKER;
    }
    /* While nobody sleeps on a lock, it changes hands unseen. */
    for (WakerGuess *guess = process->wakers.guesses; guess < process->wakers.guesses + MOST_GUESSES; guess++)
        if (guess->is_lock && guess->thread && guess->woke_at != now && !has_lasting_sleeper(process, guess))
            guess->thread = 0;
    process->wakers.last_tick = now;
    return has_news;
}

void wakers_note_recorded(const WatchedThread *waiter)
{
    WakerGuess *guess = find_guess(waiter->process, waiter->wait.on.identity);
    if (guess)
        guess->is_recorded = true;
}

WatchedThread *wakers_find(const WatchedThread *waiter)
{
    uint64_t object = followed_object(waiter);
    const WakerGuess *guess = object ? find_guess(waiter->process, object) : NULL;
    if (!guess || guess->is_recorded || (!guess->is_lock && guess->sole_runs < SOLE_RUNS_OF_A_WAKER))
        return NULL;
    WatchedThread *thread = map_find_pointer(&waiter->process->tids, (uint64_t)guess->thread);
    return thread && !sleeps_on(thread, guess) ? thread : NULL;
}
