#include "record/recorder.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"
#include "count/call_counter.h"
#include "record/collector.h"
#include "record/ticker.h"

#define PROFILE_MEMORY_LIMIT ((size_t)256 << 20)

struct Recorder {
    RecorderOptions options;
    Profile *profile;
    pthread_mutex_t profile_lock;
    Journal journal;
    Sampler *sampler;
    Controls controls;
    pthread_t tick_thread, naming_thread;
    bool ticking, naming;
    RecorderState final_state;
    _Atomic bool finished;
    int finished_fd;
};

static void *run_ticks(void *argument)
{
    Recorder *recorder = argument;
    bool is_target_gone =
        ticker_run(recorder->sampler, &recorder->journal, &recorder->controls, &recorder->options);
    recorder->final_state = is_target_gone ? RECORDER_TARGET_GONE : RECORDER_REACHED_LIMIT;
    journal_close(&recorder->journal);
    sampler_detach(recorder->sampler);
    return NULL;
}

static void *run_naming(void *argument)
{
    Recorder *recorder = argument;
    collector_run(&recorder->journal, recorder->profile, &recorder->profile_lock, &recorder->options);
    recorder->finished = true;
    eventfd_write(recorder->finished_fd, 1);
    return NULL;
}

static bool start_threads(Recorder *recorder, Error *error)
{
    recorder->naming = thread_start(&recorder->naming_thread, "pmp-name", run_naming, recorder, error);
    recorder->ticking =
        recorder->naming && thread_start(&recorder->tick_thread, "pmp-tick", run_ticks, recorder, error);
    return recorder->ticking;
}

static Profile *create_profile(const RecorderOptions *options)
{
    Profile *profile = profile_create();
    profile_limit_memory(profile, PROFILE_MEMORY_LIMIT);
    struct utsname system;
    if (!uname(&system))
        profile->run.host = profile_add_string(profile, system.nodename);
    profile->run.command = profile_add_string(profile, options->command_line);
    profile->run.frequency = options->frequency;
    profile->run.start_time = clock_read(CLOCK_REALTIME);
    profile->run.suspended = 0;
    timeline_mark(&profile->timeline, SECOND / options->frequency, 0, 0, 0);
    profile->timeline.wanted = options->saves_pieces ? 0 : UINT64_MAX;
    return profile;
}

Recorder *recorder_start(const RecorderOptions *options, Error *error)
{
    Recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->options = *options;
    recorder->options.stop = call_counter_choose_stop(options);
    recorder->profile = create_profile(options);
    pthread_mutex_init(&recorder->profile_lock, NULL);
    journal_init(&recorder->journal);
    recorder->controls.paused = recorder->controls.ever_paused = options->paused;
    recorder->finished_fd = eventfd(0, EFD_CLOEXEC);
    if (recorder->finished_fd < 0)
        error_set(error, "cannot start sampling: %s", strerror(errno));
    else
        recorder->sampler = sampler_create(&recorder->options, &recorder->journal, error);
    if (recorder->sampler && start_threads(recorder, error))
        return recorder;
    recorder_destroy(recorder);
    return NULL;
}

void recorder_destroy(Recorder *recorder)
{
    recorder_finish(recorder);
    if (recorder->sampler)
        sampler_destroy(recorder->sampler);
    journal_deinit(&recorder->journal);
    pthread_mutex_destroy(&recorder->profile_lock);
    profile_destroy(recorder->profile);
    if (recorder->finished_fd >= 0)
        close(recorder->finished_fd);
    free(recorder);
}

Profile *recorder_lock(Recorder *recorder)
{
    pthread_mutex_lock(&recorder->profile_lock);
    return recorder->profile;
}

void recorder_unlock(Recorder *recorder)
{
    pthread_mutex_unlock(&recorder->profile_lock);
}

RecorderState recorder_state(const Recorder *recorder)
{
    if (recorder->finished)
        return recorder->final_state;
    return recorder->controls.paused ? RECORDER_PAUSED : RECORDER_SAMPLING;
}

int recorder_finished_fd(const Recorder *recorder)
{
    return recorder->finished_fd;
}

void recorder_set_paused(Recorder *recorder, bool paused)
{
    recorder->controls.paused = paused;
    recorder->controls.ever_paused |= paused;
    wakeup_post(&recorder->controls.changed);
}

void recorder_reset(Recorder *recorder)
{
    if (recorder->finished) {
        profile_reset(recorder_lock(recorder));
        recorder_unlock(recorder);
        return;
    }
    recorder->controls.reset = true;
    wakeup_post(&recorder->controls.changed);
}

bool recorder_samples_tasks(const Recorder *recorder)
{
    return recorder->options.tasks || recorder->controls.tasks;
}

void recorder_add_tasks(Recorder *recorder)
{
    recorder->controls.tasks = true;
}

void recorder_catch_up(Recorder *recorder)
{
    enum { LOOKS = 200, PAUSE_US = 1000 };
    recorder->controls.send = true;
    wakeup_post(&recorder->controls.changed);
    for (int look = 0;
         look < LOOKS && !recorder->finished && (recorder->controls.send || recorder->journal.backlog);
         look++)
        usleep(PAUSE_US);
}

void recorder_finish(Recorder *recorder)
{
    recorder->controls.finish = true;
    wakeup_post(&recorder->controls.changed);
    if (recorder->ticking)
        pthread_join(recorder->tick_thread, NULL);
    journal_close(&recorder->journal);
    if (recorder->naming)
        pthread_join(recorder->naming_thread, NULL);
    recorder->ticking = recorder->naming = false;
}

bool recorder_succeeded(Recorder *recorder, Error *error)
{
    return sampler_succeeded(recorder->sampler, error);
}
