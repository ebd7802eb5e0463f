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
    Hit first; /* its ticks are those of the whole incident */
    Piece piece;
    int64_t noticed_at, save_due;
    bool is_passed_over, is_told, has_failed;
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
    Incident open; /* `noticed_at` is 0 if there is none */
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
    incidents->watch = trigger_watch_create(recorder_lock(writer->recorder), options->triggers.items,
                                            options->triggers.count, &options->selection);
    recorder_unlock(writer->recorder);
    return incidents;
}

static uint64_t tick_before(const TickClock *clock, uint64_t tick, int64_t time)
{
    return clock_tick_at(clock, clock_time_of(clock, (TickSpan){tick, tick}).start - time);
}

static void tell(const Incidents *incidents, const Incident *incident, TimeSpan time, int64_t start_time,
                 bool is_over)
{
    const Trigger *trigger = &incidents->options->triggers.items[incident->first.trigger];
    time_t seconds = (time_t)((start_time + time.start) / SECOND);
    char when[32] = "", length[64] = "";
    struct tm parts;
    if (localtime_r(&seconds, &parts))
        strftime(when, sizeof when, "%F %T", &parts);
    if (trigger->kind < ON_EXIT)
        snprintf(length, sizeof length, ", for %.2f s%s", (double)(time.end - time.start) / SECOND,
                 is_over ? "" : " so far");
    char *names = piece_names(&incident->piece);
    message_remark("%s: %s: %s%s; wrote %s", when, trigger->text, incident->first.what, length, names);
    free(names);
}

static void save(Incidents *incidents, Incident *incident, bool is_over)
{
    Profile *profile = recorder_lock(incidents->writer->recorder);
    const TickClock *clock = profile->timeline.clocks.items;
    TickSpan ticks = incident->first.ticks;
    TimeSpan time = clock_time_of(clock, ticks);
    int64_t start_time = profile->run.start_time;
    Window window = timeline_window_of_ticks(
        &profile->timeline, (TickSpan){tick_before(clock, ticks.from, incidents->options->keep),
                                       ticks.to + incidents->quiet_ticks});
    Profile *excerpt = excerpt_of_window(profile, &window);
    window_deinit(&window);
    recorder_unlock(incidents->writer->recorder);
    incidents->writer->is_failing = incident->has_failed;
    incidents->bytes -= incident->piece.size;
    if (pieces_write(incidents->writer, &incident->piece, excerpt) && !incident->is_told) {
        tell(incidents, incident, time, start_time, is_over);
        incident->is_told = true;
        incidents->saved++;
    }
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

static void close_incident(Incidents *incidents, bool is_over)
{
    Incident *incident = &incidents->open;
    if (!incident->noticed_at)
        return;
    if (!incident->is_passed_over)
        save(incidents, incident, is_over);
    incidents->passed_over += incident->is_passed_over;
    incidents->lost += incident->has_failed;
    incidents->past[incidents->count++ % REMEMBERED] = incident->first.ticks;
    piece_deinit(&incident->piece);
    *incident = (Incident){0};
}

/* Where one trigger is past its limit, another can still have the incident saved. */
static void add_hit(Incidents *incidents, const Hit *hit)
{
    Incident *incident = &incidents->open;
    TickSpan *ticks = &incident->first.ticks;
    if (hit->ticks.from > ticks->to + incidents->quiet_ticks)
        close_incident(incidents, true);
    if (!incident->noticed_at) {
        *incident = (Incident){*hit, .noticed_at = clock_now(), .save_due = clock_now() + FIRST_SAVE,
                               .is_passed_over = !take_allowance(incidents, hit->trigger)};
        return;
    }
    if (incident->is_passed_over && take_allowance(incidents, hit->trigger)) {
        incident->first = *hit;
        incident->is_passed_over = false;
    }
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
    int64_t longest = 0;
    VECTOR_FOR_EACH (trigger, &options->triggers)
        longest = trigger->length > longest ? trigger->length : longest;
    uint64_t lately =
        tick_before(timeline->clocks.items, incidents->tick, options->keep + longest + LATEST_HIT);
    uint64_t open = incident->noticed_at && !incident->is_passed_over
                        ? tick_before(timeline->clocks.items, incident->first.ticks.from, options->keep)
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
    if (end > incident->first.ticks.to + incidents->quiet_ticks)
        close_incident(incidents, true);
    else if (incident->noticed_at && !incident->is_passed_over && !is_last &&
             clock_now() >= incident->save_due)
        save(incidents, incident, false);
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
    if (open->noticed_at && !open->is_passed_over) { /* its file reaches to this tick */
        save(incidents, open, false);
        return;
    }
    Incident incident = {hit, .noticed_at = clock_now()};
    if (incidents->tick && has_room(incidents))
        save(incidents, &incident, true);
    incidents->lost += incident.has_failed;
    piece_deinit(&incident.piece);
}

bool incidents_finish(Incidents *incidents)
{
    close_incident(incidents, incidents->open.first.ticks.to < incidents->tick);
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
