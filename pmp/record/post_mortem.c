#include "record/post_mortem.h"

#include <libgen.h>

#include "base/alloc.h"
#include "core/core.h"
#include "core/unpack.h"
#include "record/collector.h"
#include "record/sampler.h"
#include "sample/still_tick.h"

typedef struct {
    RecorderOptions options;
    Journal journal;
    Sampler *sampler;
} PostMortem;

static SamplerContext *begin(PostMortem *self, const RecorderOptions *options)
{
    self->options = (RecorderOptions){.frequency = 1,
                                      .unwind = options->unwind,
                                      .search = options->search,
                                      .tasks = options->tasks,
                                      .locals = options->locals,
                                      .wants_lines = options->wants_lines};
    journal_init(&self->journal);
    self->sampler = sampler_create_unattached(&self->options, &self->journal);
    return &self->sampler->context;
}

/* One instant has no rate and no timeline. */
static Profile *take(PostMortem *self, const Still *still, AddressSpace *space)
{
    still_tick_take(&self->sampler->context, still, space);
    journal_add(&self->journal, EVENT_RUN, 0)->run = (RunCounts){.ticks = 1};
    journal_send(&self->journal);
    journal_close(&self->journal);
    Profile *profile = profile_create();
    timeline_mark(&profile->timeline, SECOND, 0, 0, 0);
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    collector_run(&self->journal, profile, &lock, &self->options);
    timeline_deinit(&profile->timeline);
    profile->run.suspended = -1;
    return profile;
}

static void end(PostMortem *self)
{
    sampler_destroy(self->sampler);
    journal_deinit(&self->journal);
}

Profile *post_mortem_of_core(FILE *file, const char *name, const RecorderOptions *options, Error *error)
{
    PostMortem self;
    SamplerContext *context = begin(&self, options);
    struct stat status = {0};
    fstat(fileno(file), &status);
    char *path = xstrdup(name);
    CoreSearch search = {options->sysroot, file == stdin ? NULL : dirname(path), &options->search,
                         S_ISREG(status.st_mode) ? status.st_mtime : 0};
    Error cause = {0};
    int fd = core_unpack(file, &cause);
    Core *core = fd < 0 ? NULL : core_open(fd, &search, context->modules, &self.journal, &cause);
    Profile *profile = NULL;
    if (core) {
        profile = take(&self, core_still(core), core_create_space(core));
        profile->run.start_time = search.dumped_at * SECOND;
        core_close(core);
    } else {
        error_set(error, "cannot load %s: %s", name, cause.message);
        error_advise(error, "%s", cause.advice);
    }
    free(path);
    end(&self);
    return profile;
}

Profile *post_mortem_of_crash(const Still *still, const RecorderOptions *options)
{
    PostMortem self;
    SamplerContext *context = begin(&self, options);
    pid_t tid = still->threads.items[0].tid;
    AddressSpace *space = space_create(context->modules, still->pid, tid);
    space_check(space, tid);
    Profile *profile = take(&self, still, space);
    end(&self);
    return profile;
}
