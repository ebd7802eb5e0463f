#include "record/ticker.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/schedule.h"
#include "target/priority.h"

#define WATCHED_SEND_PERIOD (200 * MILLISECOND)
#define UNWATCHED_SEND_PERIOD SECOND
#define LONGEST_SLEEP (100 * MILLISECOND) /* so that an exit is noticed at any rate */

enum {
    FULL_BATCH = 512 << 10,
    LARGEST_BACKLOG = 256 << 20, /* of unnamed stacks; past it, ticks are missed */
};

typedef struct {
    Sampler *sampler;
    Source *source;
    Journal *journal;
    Controls *controls;
    const RecorderOptions *options;
    Schedule schedule;
    bool sampling;
    RunCounts unsent;
    int64_t started_at, timed_to, sent_at;
    uint64_t next_slot; /* the one after the last tick's, */
    bool is_in_step;    /* if this schedule has had a tick */
    uint64_t ticks;     /* towards the limits, */
    int64_t duration;   /* which a reset does not move */
} Ticker;

static void account_time(Ticker *ticker, int64_t now)
{
    if (ticker->sampling) {
        ticker->unsent.duration += now - ticker->timed_to;
        ticker->duration += now - ticker->timed_to;
    }
    ticker->timed_to = now;
}

static void account_lapse(Ticker *ticker, int64_t now)
{
    Lapse lapse = schedule_catch_up(&ticker->schedule, now);
    ticker->unsent.missed_ticks += lapse.missed;
    ticker->unsent.skipped_ticks += lapse.skipped;
}

static void send(Ticker *ticker)
{
    sampler_flush(ticker->sampler);
    if (ticker->options->counted_count && ticker->controls->ever_paused)
        journal_typed_note(ticker->journal, NOTE_CALLS_INEXACT,
                           "Call counts may be too low or too high: counting starts and pauses a moment "
                           "after it is told to.");
    journal_add(ticker->journal, EVENT_RUN, 0)->run = ticker->unsent;
    ticker->unsent = (RunCounts){0};
    journal_send(ticker->journal);
    ticker->sent_at = clock_now();
}

static void send_if_due(Ticker *ticker, int64_t now)
{
    int64_t period = ticker->options->watched ? WATCHED_SEND_PERIOD : UNWATCHED_SEND_PERIOD;
    /* The first tick goes at once, so that debug files load while we sample. */
    bool first = ticker->ticks && ticker->ticks == ticker->unsent.ticks;
    if (first || now - ticker->sent_at >= period || journal_unsent_size(ticker->journal) >= FULL_BATCH)
        send(ticker);
}

static void obey_controls(Ticker *ticker, int64_t now)
{
    if (ticker->controls->send) {
        send(ticker);
        ticker->controls->send = false;
    }
    if (atomic_exchange(&ticker->controls->reset, false)) {
        send(ticker);
        journal_add(ticker->journal, EVENT_RESET, 0);
        ticker->sampler->context.samples_tasks |= ticker->controls->tasks;
        if (ticker->source->forget_stacks)
            ticker->source->forget_stacks(ticker->source);
        send(ticker);
    }
    bool sampling = !ticker->controls->paused;
    if (sampling == ticker->sampling)
        return;
    ticker->sampling = sampling;
    sampler_set_sampling(ticker->sampler, sampling);
    if (!sampling) {
        send(ticker);
        return;
    }
    ticker->is_in_step = false;
    schedule_start(&ticker->schedule, ticker->options->frequency, now, (uint64_t)now ^ (uint64_t)getpid());
    /* A region or command shorter than a period must be sampled with a chance in proportion to its length. */
    if (ticker->options->paused || ticker->options->launch || ticker->ticks)
        schedule_delay_first(&ticker->schedule);
}

static bool has_room(const Ticker *ticker)
{
    return ticker->journal->backlog < LARGEST_BACKLOG;
}

/* Of the ticks that were just taken, the last is in the schedule's present slot. */
static void note_time(Ticker *ticker, uint64_t ticks)
{
    const Schedule *schedule = &ticker->schedule;
    uint64_t slot = schedule->slot + 1 > ticks ? schedule->slot + 1 - ticks : 0;
    if (!ticker->is_in_step || slot > ticker->next_slot)
        journal_add(ticker->journal, EVENT_TICK_TIME, 0)->tick_time = (TickMark){
            ticker->ticks, schedule->origin + (int64_t)((double)slot * schedule->period) - ticker->started_at,
            slot - (ticker->is_in_step ? ticker->next_slot : 0)};
    ticker->is_in_step = true;
    ticker->next_slot = schedule->slot + 1;
}

/* Returns for how long the target hindered the tick. */
static int64_t take_tick(Ticker *ticker)
{
    int64_t hindered = 0;
    uint64_t ticks = ticker->source->tick(ticker->source, &ticker->unsent, &hindered);
    uint64_t most = ticker->options->max_ticks;
    uint64_t repeats = schedule_pass_over(&ticker->schedule, hindered, clock_now());
    if (most && repeats > most - ticker->ticks - 1)
        repeats = most - ticker->ticks - 1;
    if (repeats)
        ticker->source->repeat_tick(ticker->source, repeats);
    note_time(ticker, ticks + repeats);
    ticker->unsent.ticks += ticks + repeats;
    ticker->ticks += ticks + repeats;
    return hindered;
}

/* The first tick reads every sleeper, which among thousands takes many periods. That is setting up, and the
 * time that is sampled starts after it. */
static void start_clock_afresh(Ticker *ticker, int64_t now)
{
    account_time(ticker, ticker->timed_to + (int64_t)ticker->schedule.period);
    ticker->timed_to = now;
    ticker->is_in_step = false;
    schedule_start(&ticker->schedule, ticker->options->frequency, now, ticker->schedule.random);
    schedule_delay_first(&ticker->schedule);
}

static void tick(Ticker *ticker, int64_t start, bool samples)
{
    account_lapse(ticker, start);
    int64_t held_before = ticker->unsent.suspended, hindered = 0;
    if (samples)
        hindered = take_tick(ticker);
    else
        ticker->unsent.missed_ticks++;
    int64_t end = clock_now();
    if (samples && ticker->ticks == 1 && (double)(end - start) > ticker->schedule.period) {
        start_clock_afresh(ticker, end);
        return;
    }
    account_time(ticker, end);
    schedule_advance(&ticker->schedule, end, end - start - hindered, ticker->unsent.suspended - held_before);
}

static bool has_all_ticks(const Ticker *ticker)
{
    return ticker->options->max_ticks && ticker->ticks >= ticker->options->max_ticks;
}

static bool reached_limit(const Ticker *ticker)
{
    const RecorderOptions *options = ticker->options;
    return ticker->controls->finish || has_all_ticks(ticker) ||
           (options->duration && ticker->duration >= options->duration);
}

static void sleep_until_needed(Ticker *ticker)
{
    int64_t until = ticker->timed_to + LONGEST_SLEEP;
    if (ticker->sampling) {
        int64_t due = schedule_due(&ticker->schedule), left = ticker->options->duration - ticker->duration;
        until = due < until ? due : until;
        if (ticker->options->duration && ticker->timed_to + left < until)
            until = ticker->timed_to + left;
    }
    if (ticker->source->linger)
        ticker->source->linger(ticker->source, until);
    wakeup_wait(&ticker->controls->changed, until);
}

bool ticker_run(Sampler *sampler, Journal *journal, Controls *controls, const RecorderOptions *options)
{
    priority_wake_on_time();
    Ticker ticker = {.sampler = sampler,
                     .source = sampler->source,
                     .journal = journal,
                     .controls = controls,
                     .options = options,
                     .sent_at = clock_now()};
    ticker.started_at = ticker.sent_at;
    journal_add(journal, EVENT_START, 0)->start_time = clock_read(CLOCK_REALTIME);
    bool is_target_gone = false;
    for (;; sleep_until_needed(&ticker)) {
        int64_t now = clock_now();
        account_time(&ticker, now);
        obey_controls(&ticker, now);
        if (reached_limit(&ticker))
            break;
        bool is_due = ticker.sampling && now >= schedule_due(&ticker.schedule);
        bool samples = is_due && has_room(&ticker);
        sampler->context.now = clock_now();
        if (!ticker.source->survey(ticker.source, samples)) {
            is_target_gone = true;
            break;
        }
        if (is_due)
            tick(&ticker, now, samples);
        if (reached_limit(&ticker))
            break;
        send_if_due(&ticker, ticker.timed_to);
    }
    if (ticker.sampling && !has_all_ticks(&ticker))
        account_lapse(&ticker, ticker.timed_to);
    sampler_finish(sampler, ticker.duration);
    if (options->paused && !ticker.duration)
        journal_note(journal, "No region was sampled: with --paused, sampling runs from SIGUSR1 to SIGUSR2.");
    send(&ticker);
    return is_target_gone;
}
