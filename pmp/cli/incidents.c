#include "cli/incidents.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/messages.h"
#include "profile/excerpt.h"

/* An incident is over when no trigger has held for this long. Its file has that time too. */
#define QUIET_TIME SECOND

/* One that lasts is saved after this long, and again whenever it has lasted twice as long. */
#define FIRST_SAVE (3 * SECOND)
#define LONGEST_UNSAVED (600 * SECOND)

/* Each trigger may save this many in a row, and earns one more in that time. */
#define TIME_TO_EARN_ONE (600 * SECOND)
enum { MOST_IN_A_ROW = 10, MOST_SAVED = 1000, FEWEST_QUIET_TICKS = 3, REMEMBERED = 64 };
#define MOST_BYTES (UINT64_C(1) << 30)

typedef struct {
    Hit first;
    TickSpan ticks;
    Piece piece;
    int64_t noticed_at, save_due;
    bool is_passed_over, is_told, is_coarse, has_failed;
} Incident;

typedef struct {
    int64_t earned_at; /* when it will have earned back all that it has saved */
    bool is_told;
} Allowance;

struct Incidents {
    const Options *options;
    PieceWriter *writer;
    TriggerWatch *watch;
    Hits hits;
    uint64_t tick, quiet_ticks;
    int64_t longest_stall; /* that a trigger waits for */
    Incident open;         /* `noticed_at` is 0 if there is none */
    TickSpan past[REMEMBERED];
    Allowance *allowances; /* by trigger */
    uint64_t count, saved, passed_over, lost, bytes;
    bool is_limit_told;
};

Incidents *incidents_create(const Options *options, PieceWriter *writer)
{
    Incidents *incidents = xcalloc(1, sizeof *incidents);
    incidents->options = options;
    incidents->writer = writer;
    incidents->allowances = xcalloc(options->triggers.count, sizeof *incidents->allowances);
    incidents->quiet_ticks =
        (uint64_t)fmax(options->recording.frequency * QUIET_TIME / SECOND, FEWEST_QUIET_TICKS);
    VECTOR_FOR_EACH (trigger, &options->triggers)
        if (trigger->length > incidents->longest_stall)
            incidents->longest_stall = trigger->length;
    incidents->watch = trigger_watch_create(recorder_lock(writer->recorder), options->triggers.items,
                                            options->triggers.count, &options->selection);
    recorder_unlock(writer->recorder);
    return incidents;
}

static uint64_t tick_before(const TickClock *clock, uint64_t tick, int64_t time)
{
    return clock_tick_at(clock, clock_start_of(clock, tick) - time);
}

/* For the caller to free. */
static char *describe(const Incidents *incidents, const Profile *profile, const Hit *hit, TickSpan whole)
{
    const Trigger *trigger = &incidents->options->triggers.items[hit->trigger];
    const TickClock *clock = profile->timeline.clocks.items;
    TimeSpan own = clock_time_of(clock, hit->ticks), all = clock_time_of(clock, whole);
    time_t seconds = (time_t)((profile->run.start_time + own.start) / SECOND);
    char when[32] = "", length[48] = "", more[64] = "";
    struct tm parts;
    if (localtime_r(&seconds, &parts))
        strftime(when, sizeof when, "%F %T", &parts);
    if (trigger->kind < ON_EXIT)
        snprintf(length, sizeof length, ", for %.2f s%s", (double)(own.end - own.start) / SECOND,
                 hit->ticks.to >= incidents->tick ? " so far" : "");
    if (whole.to - whole.from > hit->ticks.to - hit->ticks.from + FEWEST_QUIET_TICKS)
        snprintf(more, sizeof more, ", in an incident of %.2f s%s", (double)(all.end - all.start) / SECOND,
                 whole.to + incidents->quiet_ticks >= incidents->tick ? " or more" : "");
    return xasprintf("%s: %s: %s%s%s", when, trigger->text, hit->what, length, more);
}

/* `news` is said even if the incident has been. */
static void save(Incidents *incidents, Incident *incident, const Hit *news)
{
    Profile *profile = recorder_lock(incidents->writer->recorder);
    const TickClock *clock = profile->timeline.clocks.items;
    TickSpan ticks = {tick_before(clock, incident->ticks.from, incidents->options->keep),
                      incident->ticks.to + incidents->quiet_ticks};
    if (ticks.from < clock_fine_from(clock) && !incident->is_coarse) { /* so as not to lose how it began */
        piece_deinit(&incident->piece);
        incident->is_coarse = true;
        incident->is_told = false;
    }
    Window window = timeline_window_of_ticks(&profile->timeline, ticks);
    Profile *excerpt = excerpt_of_window(profile, &window);
    char *words = describe(incidents, profile, news ? news : &incident->first, incident->ticks);
    window_deinit(&window);
    recorder_unlock(incidents->writer->recorder);
    incidents->writer->is_failing = incident->has_failed;
    incidents->bytes -= incident->piece.size;
    if (pieces_write(incidents->writer, &incident->piece, excerpt) && (news || !incident->is_told)) {
        char *names = piece_names(&incident->piece);
        message_remark("%s; wrote %s", words, names);
        free(names);
        incidents->saved += !incident->is_told;
        incident->is_told = true;
    }
    free(words);
    incidents->bytes += incident->piece.size;
    incident->has_failed = incidents->writer->is_failing;
    int64_t now = clock_now(), age = now - incident->noticed_at;
    incident->save_due = now + (age < FIRST_SAVE        ? FIRST_SAVE
                                : age < LONGEST_UNSAVED ? age
                                                        : LONGEST_UNSAVED);
}

static bool has_room(Incidents *incidents)
{
    if (incidents->saved < MOST_SAVED && incidents->bytes < MOST_BYTES)
        return true;
    if (!incidents->is_limit_told)
        message_remark("the limit of %d incidents or 1 GiB is reached, so no more are saved", MOST_SAVED);
    incidents->is_limit_told = true;
    return false;
}

static bool take_allowance(Incidents *incidents, size_t index)
{
    const Trigger *trigger = &incidents->options->triggers.items[index];
    Allowance *allowance = &incidents->allowances[index];
    int64_t now = clock_now(), from = allowance->earned_at > now ? allowance->earned_at : now;
    if (!has_room(incidents))
        return false;
    if (trigger->kind >= ON_EXIT || from - now <= (MOST_IN_A_ROW - 1) * TIME_TO_EARN_ONE) {
        allowance->earned_at = from + TIME_TO_EARN_ONE;
        return true;
    }
    if (!allowance->is_told)
        message_remark("%s fires too often: its limit is %d incidents in a row, then one in 10 minutes",
                       trigger->text, MOST_IN_A_ROW);
    allowance->is_told = true;
    return false;
}

static void close_incident(Incidents *incidents)
{
    Incident *incident = &incidents->open;
    if (!incident->noticed_at)
        return;
    if (!incident->is_passed_over)
        save(incidents, incident, NULL);
    incidents->passed_over += incident->is_passed_over;
    incidents->lost += incident->has_failed;
    incidents->past[incidents->count++ % REMEMBERED] = incident->ticks;
    piece_deinit(&incident->piece);
    *incident = (Incident){0};
}

/* Where one trigger is past its limit, another can still have the incident saved. */
static void add_hit(Incidents *incidents, const Hit *hit)
{
    Incident *incident = &incidents->open;
    TickSpan *ticks = &incident->ticks;
    if (hit->ticks.from > ticks->to + incidents->quiet_ticks)
        close_incident(incidents);
    if (!incident->noticed_at) {
        *incident =
            (Incident){*hit, hit->ticks, .noticed_at = clock_now(), .save_due = clock_now() + FIRST_SAVE,
                       .is_passed_over = !take_allowance(incidents, hit->trigger)};
        return;
    }
    if (incident->is_passed_over && take_allowance(incidents, hit->trigger)) {
        incident->first = *hit;
        *ticks = hit->ticks;
        incident->is_passed_over = false;
    }
    TickSpan *own = &incident->first.ticks;
    if (hit->trigger == incident->first.trigger && hit->ticks.from < own->to && hit->ticks.to > own->to &&
        hit->subject == incident->first.subject)
        own->to = hit->ticks.to;
    ticks->from = hit->ticks.from < ticks->from ? hit->ticks.from : ticks->from;
    ticks->to = hit->ticks.to > ticks->to ? hit->ticks.to : ticks->to;
}

static bool is_dealt_with(const Incidents *incidents, TickSpan ticks)
{
    for (size_t i = 0; i < REMEMBERED && i < incidents->count; i++)
        if (ticks.to > incidents->past[i].from && ticks.to <= incidents->past[i].to + incidents->quiet_ticks)
            return true;
    return false;
}

/* So that they are not coarsened. */
static void want_history(const Incidents *incidents, Timeline *timeline)
{
    const Options *options = incidents->options;
    const Incident *incident = &incidents->open;
    uint64_t lately = tick_before(timeline->clocks.items, incidents->tick,
                                  options->keep + incidents->longest_stall + LATEST_HIT);
    uint64_t open = incident->noticed_at && !incident->is_passed_over
                        ? tick_before(timeline->clocks.items, incident->ticks.from, options->keep)
                        : lately;
    timeline->wanted = open < lately ? open : lately;
}

void incidents_poll(Incidents *incidents, bool is_last)
{
    Profile *profile = recorder_lock(incidents->writer->recorder);
    uint64_t end = profile->timeline.clocks.items[0].end;
    incidents->hits.count = 0;
    if (end > incidents->tick || is_last)
        trigger_watch_poll(incidents->watch, &incidents->hits);
    incidents->tick = end;
    want_history(incidents, &profile->timeline);
    recorder_unlock(incidents->writer->recorder);
    VECTOR_FOR_EACH (hit, &incidents->hits)
        if (!is_dealt_with(incidents, hit->ticks))
            add_hit(incidents, hit);
    Incident *incident = &incidents->open;
    /* A stall that began in the quiet time is known only once it has lasted. */
    uint64_t quiet_at = incident->ticks.to + incidents->quiet_ticks;
    uint64_t delay =
        (uint64_t)(incidents->options->recording.frequency * (double)incidents->longest_stall / SECOND);
    if (end > quiet_at + delay)
        close_incident(incidents);
    else if (incident->noticed_at && !incident->is_passed_over && !is_last &&
             clock_now() >= incident->save_due)
        save(incidents, incident, NULL);
}

void incidents_raise(Incidents *incidents, TriggerKind kind, const char *what)
{
    recorder_catch_up(incidents->writer->recorder);
    incidents_poll(incidents, false);
    Hit hit = {.ticks = {incidents->tick ? incidents->tick - 1 : 0, incidents->tick}};
    while (incidents->options->triggers.items[hit.trigger].kind != kind)
        hit.trigger++;
    snprintf(hit.what, sizeof hit.what, "%s", what);
    Incident *open = &incidents->open;
    if (open->noticed_at && !open->is_passed_over &&
        hit.ticks.to <= open->ticks.to + incidents->quiet_ticks) {
        open->ticks.to = hit.ticks.to > open->ticks.to ? hit.ticks.to : open->ticks.to;
        if (!open->is_told)
            save(incidents, open, NULL);
        save(incidents, open, &hit);
        return;
    }
    Incident incident = {hit, hit.ticks, .noticed_at = clock_now()};
    if (incidents->tick && has_room(incidents))
        save(incidents, &incident, NULL);
    incidents->lost += incident.has_failed;
    piece_deinit(&incident.piece);
}

bool incidents_finish(Incidents *incidents)
{
    close_incident(incidents);
    if (incidents->passed_over)
        message_remark("%" PRIu64 " incident%s past the limit, and not saved", incidents->passed_over,
                       incidents->passed_over == 1 ? " was" : "s were");
    bool is_whole = !incidents->lost;
    trigger_watch_destroy(incidents->watch);
    VECTOR_FREE(&incidents->hits);
    free(incidents->allowances);
    free(incidents);
    return is_whole;
}
