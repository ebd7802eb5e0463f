#include "cli/empty_result.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/messages.h"
#include "query/query.h"

static bool explain_no_ticks(const Session *session, const RunFacts *run, Error *error)
{
    if (session->options->recording.paused && !run->duration) {
        error_set(error, "nothing was sampled: sampling was paused throughout");
        return error_advise(error, "With --paused, it runs from SIGUSR1 to SIGUSR2.");
    }
    if (session->options->recording.paused || recorder_state(session->recorder) != RECORDER_TARGET_GONE)
        return error_set(error, "nothing was sampled: sampling ended before the first tick");
    if (!session->launch)
        return error_set(error, "nothing was sampled: the target exited before the first tick");
    error_set(error, "nothing was sampled: %s exited before the first tick", session->options->command[0]);
    return error_advise(error, "Raise --freq, or have the command repeat its work.");
}

static bool explain_no_samples(const Session *session, const RunFacts *run, Error *error)
{
    const RecorderOptions *recording = &session->options->recording;
    if (!session->recorder)
        return error_set(error, "the profile has no samples");
    if (!run->ticks)
        return explain_no_ticks(session, run, error);
    if (recording->everyone && recording->only_running) {
        error_set(error,
                  "nothing was sampled: no process that pmp may read was seen running in %" PRIu64 " tick%s",
                  run->ticks, plural(run->ticks));
        return error_advise(error, "--state=all samples the waiting ones too.");
    }
    if (recording->everyone)
        return error_set(error, "nothing was sampled: there is no other process that pmp may read");
    if (recorder_state(session->recorder) == RECORDER_TARGET_GONE)
        return error_set(error, "nothing was sampled: the target exited before any of its threads was read");
    return error_set(error, "nothing was sampled: no thread could be read in %" PRIu64 " tick%s", run->ticks,
                     plural(run->ticks));
}

/* Only for exports: a text report says itself that nothing was selected. */
static void explain_empty_selection(const Destinations *destinations, const Profile *profile)
{
    if (!destinations_filter_only_exports(destinations))
        return;
    Query *query = query_create(profile, NULL);
    query_update(query, &destinations->report.selection);
    if ((query->offered || query_is_of_tasks(query)) && !query->total.count)
        message_remark("%s", query_why_empty(query));
    query_destroy(query);
}

/* Whether a tick falls in a brief command is chance, and a script that wraps one relies on its status. */
static bool command_was_too_brief(const Session *session, const RunFacts *run)
{
    return session->launch && run->ticks <= 1 && recorder_state(session->recorder) == RECORDER_TARGET_GONE;
}

static bool check(const Session *session, const Profile *profile, Error *error)
{
    if (!profile_was_sampled(profile)) {
        if (profile->calls.count)
            return true;
        explain_no_samples(session, &profile->run, error);
        if (!command_was_too_brief(session, &profile->run))
            return false;
        message_error(error);
        return true;
    }
    explain_empty_selection(&session->destinations, profile);
    return true;
}

bool empty_result_check(const Session *session, Error *error)
{
    if (destinations_all_closed(&session->destinations))
        return true;
    if (!session->recorder)
        return check(session, session->destinations.report.profile, error);
    bool sampled = check(session, recorder_lock(session->recorder), error);
    recorder_unlock(session->recorder);
    return sampled;
}
