#include "cli/flight_recorder.h"

#include <unistd.h>

#include "base/alloc.h"
#include "cli/incidents.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "profile/excerpt.h"

#define POLL_PERIOD (500 * MILLISECOND)

struct FlightRecorder {
    const Session *session;
    PieceWriter writer;
    Incidents *incidents; /* or, for rotation: */
    Seam seam;
    int64_t rotation_due;
    bool has_lost;
    PidList living; /* of the targets that were named */
};

FlightRecorder *flight_recorder_create(const Session *session)
{
    FlightRecorder *flight = xcalloc(1, sizeof *flight);
    flight->session = session;
    flight->writer = (PieceWriter){.destinations = &session->destinations, .recorder = session->recorder};
    flight->rotation_due = clock_now() + session->options->rotation;
    if (session->options->triggers.count)
        flight->incidents = incidents_create(session->options, &flight->writer);
    VECTOR_FOR_EACH (pid, &session->pids)
        VECTOR_PUSH(&flight->living, *pid);
    if (session->launch)
        VECTOR_PUSH(&flight->living, launch_pid(session->launch));
    return flight;
}

/* The samples of a piece that cannot be written stay for the next. */
static bool rotate(FlightRecorder *flight, bool is_last)
{
    Recorder *recorder = flight->session->recorder;
    Profile *profile = recorder_lock(recorder);
    Seam next = seam_make(profile);
    Profile *excerpt = excerpt_since_seam(profile, &flight->seam, is_last ? UINT64_MAX : next.tick);
    bool is_empty = !profile_was_sampled(excerpt);
    if (is_empty)
        profile_destroy(excerpt);
    else
        profile->timeline.next_wanted = next.tick;
    recorder_unlock(recorder);
    Piece piece = {0};
    bool is_written = !is_empty && pieces_write(&flight->writer, &piece, excerpt);
    flight->has_lost |= is_written && flight->writer.is_failing;
    piece_deinit(&piece);
    seam_deinit(is_written ? &flight->seam : &next);
    if (is_written) {
        flight->seam = next;
        recorder_lock(recorder)->timeline.wanted = next.tick;
        recorder_unlock(recorder);
    }
    return is_written || is_empty;
}

static void notice_exits(FlightRecorder *flight)
{
    const Session *session = flight->session;
    bool are_all_gone = recorder_state(session->recorder) == RECORDER_TARGET_GONE;
    size_t kept = 0, count = flight->living.count;
    pid_t gone = 0;
    VECTOR_FOR_EACH (pid, &flight->living) {
        if (are_all_gone || (session->launch ? launch_has_exited(session->launch) : proc_has_vanished(*pid)))
            gone = *pid;
        else
            flight->living.items[kept++] = *pid;
    }
    flight->living.count = kept;
    char what[64];
    snprintf(what, sizeof what, "process %d exited", gone);
    if (kept < count)
        incidents_raise(flight->incidents, ON_EXIT, what);
}

static void look_for_incidents(FlightRecorder *flight, bool is_last)
{
    incidents_poll(flight->incidents, is_last);
    if (signals_take_incident())
        incidents_raise(flight->incidents, ON_SIGNAL, "pmp got a signal");
    if (options_have_trigger(flight->session->options, ON_EXIT))
        notice_exits(flight);
}

int64_t flight_recorder_poll(FlightRecorder *flight)
{
    int64_t now = clock_now(), period = flight->session->options->rotation;
    if (flight->incidents) {
        look_for_incidents(flight, false);
        return clock_now() + POLL_PERIOD;
    }
    if (now >= flight->rotation_due) {
        recorder_catch_up(flight->session->recorder);
        rotate(flight, false);
        flight->rotation_due += ((clock_now() - flight->rotation_due) / period + 1) * period;
    }
    return flight->rotation_due;
}

bool flight_recorder_finish(FlightRecorder *flight)
{
    flight->writer.is_failing = false; /* a last failure is worth saying again */
    if (flight->incidents)
        look_for_incidents(flight, true);
    bool is_saved =
        flight->incidents ? incidents_finish(flight->incidents) : rotate(flight, true) && !flight->has_lost;
    seam_deinit(&flight->seam);
    VECTOR_FREE(&flight->living);
    free(flight);
    return is_saved;
}
