#include "record/sampler.h"

#include <unistd.h>

#include "base/alloc.h"
#include "sample/family_source.h"
#include "sample/runtimes.h"
#include "sample/system/whole_system.h"
#include "sample/trace_builder.h"
#include "target/access.h"
#include "target/descriptors.h"

static bool start_counting(Sampler *sampler, Family *family, Error *error)
{
    const RecorderOptions *options = sampler->context.options;
    if (!options->counted_count)
        return true;
    sampler->counter = call_counter_create(options, error);
    sampler->counting = !options->paused;
    if (!sampler->counter)
        return false;
    if (options->launch)
        return call_counter_start_command(sampler->counter, options->launch, error);
    if (options->children)
        family_find_children(family);
    family_introduce_children(family);
    VECTOR_FOR_EACH (member, &family->members)
        if (!call_counter_add(sampler->counter, (*member)->pid, error))
            return false;
    return call_counter_check(sampler->counter, error);
}

static bool add_targets(Sampler *sampler, Family *family, Error *error)
{
    const RecorderOptions *options = sampler->context.options;
    for (size_t i = 0; i < options->pid_count; i++) {
        pid_t pid = 0;
        if (options->pids[i] == getpid())
            return error_set(error, "cannot sample %d: that is pmp itself", options->pids[i]);
        if (!access_check(options->pids[i], options->stop != STOP_NEVER, &pid, error))
            return false;
        if (pid != options->pids[i])
            journal_note(sampler->context.journal,
                         "%d is a thread of process %d; --thread=%d shows it alone.", options->pids[i], pid,
                         options->pids[i]);
        if (!family_add(family, pid))
            return error_set(error, "cannot sample %d: it has just exited", pid);
    }
    return start_counting(sampler, family, error);
}

static bool start_command(Sampler *sampler, Family *family, Launch *launch, Error *error)
{
    if (!launch_meet(launch, error) ||
        !access_check_as(launch_pid(launch), launch_name(launch), "-- COMMAND",
                         stop_mode_pauses_for_samples(sampler->context.options->stop), error) ||
        !(sampler->context.options->counted_count ? start_counting(sampler, family, error)
                                                  : launch_release(launch, error)))
        return false;
    family_add(family, launch_pid(launch));
    if (sampler->context.options->children)
        family_set_adopter(family, launch_waiter_pid(launch));
    return true;
}

static bool attach(Sampler *sampler, Error *error)
{
    SamplerContext *context = &sampler->context;
    const RecorderOptions *options = context->options;
    context->samples_only_cpus = options->everyone && options->only_running && options->max_ticks != 1 &&
                                 !stop_mode_pauses_for_samples(options->stop);
    if (options->everyone && !process_scan_check(context, error))
        return false;
    if (context->samples_only_cpus) {
        descriptors_claim();
        sampler->source = whole_system_create(context, error);
        return sampler->source;
    }
    FamilySource *source = family_source_create(context, error);
    if (!source)
        return false;
    sampler->source = &source->source;
    descriptors_claim(); /* only now, as a launched command would inherit the raised limit */
    return options->launch ? start_command(sampler, &source->family, options->launch, error)
                           : add_targets(sampler, &source->family, error);
}

Sampler *sampler_create_unattached(const RecorderOptions *options, Journal *journal)
{
    Sampler *sampler = xcalloc(1, sizeof *sampler);
    SamplerContext *context = &sampler->context;
    context->options = options;
    context->journal = journal;
    context->samples_tasks = options->tasks;
    context->modules = module_cache_create();
    context->unwinder = unwinder_create(options->unwind, &options->search);
    context->wait_decoder =
        wait_decoder_create(options->pid_count > 1 || options->children || options->everyone);
    runtimes_init(context);
    context->now = clock_now();
    return sampler;
}

Sampler *sampler_create(const RecorderOptions *options, Journal *journal, Error *error)
{
    Sampler *sampler = sampler_create_unattached(options, journal);
    if (!attach(sampler, error)) {
        sampler_destroy(sampler);
        return NULL;
    }
    return sampler;
}

void sampler_detach(Sampler *sampler)
{
    if (sampler->source)
        sampler->source->destroy(sampler->source);
    sampler->source = NULL;
}

void sampler_destroy(Sampler *sampler)
{
    sampler_detach(sampler);
    SamplerContext *context = &sampler->context;
    call_counter_destroy(sampler->counter);
    unwinder_destroy(context->unwinder);
    wait_decoder_destroy(context->wait_decoder);
    runtimes_deinit(context);
    module_cache_destroy(context->modules);
    interner_deinit(&context->kernel_names);
    VECTOR_FREE(&context->trace);
    free(sampler);
}

void sampler_set_sampling(Sampler *sampler, bool sampling)
{
    if (sampler->counter)
        call_counter_write(sampler->counter, sampler->context.journal, sampler->counting,
                           sampling == sampler->counting);
    sampler->counting = sampling;
    sampler->source->set_sampling(sampler->source, sampling);
}

void sampler_flush(Sampler *sampler)
{
    if (sampler->counter)
        call_counter_write(sampler->counter, sampler->context.journal, sampler->counting, true);
    sampler->source->flush(sampler->source);
    trace_release_modules(&sampler->context);
}

void sampler_finish(Sampler *sampler, int64_t duration)
{
    if (sampler->counter)
        call_counter_finish(sampler->counter, sampler->context.journal, sampler->counting, duration);
    sampler_set_sampling(sampler, false);
    if (sampler->source->finish)
        sampler->source->finish(sampler->source);
}

bool sampler_succeeded(Sampler *sampler, Error *error)
{
    return !sampler->counter || call_counter_check(sampler->counter, error);
}
