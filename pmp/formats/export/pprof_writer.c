/* Saving a profile: the run's facts, threads and samples. */
#include "formats/export/pprof_writer.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/version.h"
#include "formats/common/words.h"
#include "formats/export/exports.h"

enum {
    LABEL_PROCESS,
    LABEL_PID,
    LABEL_THREAD,
    LABEL_TID,
    LABEL_STATE,
    LABEL_WAIT,
    LABEL_GIL,
    LABEL_OBJECT,
    LABEL_CPU,
    LABEL_COUNT
};

/* What every sample needs. */
typedef struct {
    int64_t keys[LABEL_COUNT], states[STATE_COUNT], roles[GIL_ROLE_COUNT];
    double nanoseconds; /* of one sample; 0 if unknown */
    bool shows_tasks;
    uint64_t *threads; /* by ThreadId: its number in the file */
} SampleContext;

static Pprof__ValueType value_type(PprofWriter *writer, const char *type, const char *unit)
{
    Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;
    value.type = pprof_sink_string(&writer->sink, type);
    value.unit = pprof_sink_string(&writer->sink, unit);
    return value;
}

static int version_of(const Profile *profile)
{
    return profile_has_tasks(profile) ? PPROF_VERSION_WITH_TASKS : PPROF_VERSION_OF_THREADS;
}

static void write_header(PprofWriter *writer, double nanoseconds)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.version = (uint64_t)version_of(writer->profile);
    /* First, so that a reader meets it before anything it may not know. */
    pprof_sink_put(&writer->sink, &part);

    const RunFacts *run = &writer->profile->run;
    Pprof__ValueType samples = value_type(writer, "samples", "count");
    Pprof__ValueType wall = value_type(writer, "wall", "nanoseconds");
    part.version = 0;
    part.sample_type = (Pprof__ValueType *[]){&samples, &wall};
    part.n_sample_type = nanoseconds > 0 ? 2 : 1;
    part.period_type = nanoseconds > 0 ? &wall : &samples;
    part.period = nanoseconds > 0 ? llround(SECOND / run->frequency) : 1;
    part.time_nanos = run->start_time;
    part.duration_nanos = run->duration;
    pprof_sink_put(&writer->sink, &part);
}

/* Takes `text`. */
static void write_comment(PprofWriter *writer, char *text)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_comment = 1;
    part.comment = &(int64_t){pprof_sink_string(&writer->sink, text)};
    pprof_sink_put(&writer->sink, &part);
    free(text);
}

/* The facts once more, for people who use other tools. pprof's page hides comments that start with '#'. */
static void write_comments(PprofWriter *writer)
{
    const Profile *profile = writer->profile;
    const RunFacts *run = &profile->run;
    write_comment(writer, xasprintf("#pmp %s, format version %d", PMP_VERSION, version_of(profile)));
    if (run->host)
        write_comment(writer, xasprintf("host: %s", profile_string(profile, run->host)));
    if (run->command)
        write_comment(writer, xasprintf("command: %s", profile_string(profile, run->command)));
    if (run->ticks)
        write_comment(writer, xasprintf("%" PRIu64 " ticks at %g Hz, %" PRIu64 " missed", run->ticks,
                                        run->frequency, run->missed_ticks));
    if (run->suspended >= 0 && run->duration > 0)
        write_comment(writer, xasprintf("suspended %.2f%% of the time",
                                        100 * (double)run->suspended / (double)run->duration));
    VECTOR_FOR_EACH (note, &profile->notes)
        write_comment(writer, xasprintf("#%s", profile_string(profile, note->text)));
}

static void write_run(PprofWriter *writer)
{
    const Profile *profile = writer->profile;
    Pprof__Run run = PPROF__RUN__INIT;
    run.host = pprof_write_string(writer, profile->run.host);
    run.command = pprof_write_string(writer, profile->run.command);
    run.frequency = profile->run.frequency;
    run.suspended_nanos = profile->run.suspended;
    run.recording = profile->run.recording;
    run.ticks = profile->run.ticks;
    run.missed_ticks = profile->run.missed_ticks;
    run.skipped_ticks = profile->run.skipped_ticks;
    run.lost_records = profile->run.lost_records;
    run.note = xcalloc(profile->notes.count, sizeof *run.note);
    run.note_kind = xcalloc(profile->notes.count, sizeof *run.note_kind);
    VECTOR_FOR_EACH (note, &profile->notes) {
        run.note[run.n_note++] = pprof_write_string(writer, note->text);
        run.note_kind[run.n_note_kind++] = pprof_sink_string(&writer->sink, note_kind_words[note->kind]);
    }
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.run = &run;
    pprof_sink_put(&writer->sink, &part);
    free(run.note);
    free(run.note_kind);
}

static void write_process(PprofWriter *writer, const Process *process)
{
    Pprof__Process saved = PPROF__PROCESS__INIT;
    saved.pid = process->pid;
    saved.birth = process->birth;
    saved.name = pprof_write_string(writer, process->name);
    saved.command = pprof_write_string(writer, process->command);
    saved.ticks = process->ticks;
    saved.gil = pprof_sink_string(&writer->sink, gil_kind_words[process->gil.kind]);
    saved.gil_ticks = process->gil.ticks;
    saved.gil_held_ticks = process->gil.held_ticks;
    saved.counts_handovers = process->gil.counts_handovers;
    saved.handovers = process->gil.handovers;
    saved.allowed_cpus = process->cpus.allowed;
    saved.cpu_quota = process->cpus.quota;
    saved.quota_periods = process->cpus.periods;
    saved.throttled_periods = process->cpus.throttled;
    saved.cpu_time = process->cpus.time;
    saved.cpu_idle_time = process->cpus.idle_time;
    PPROF_SINK_ADD(&writer->sink, process, &saved);
    if (!writer->mappings.count) /* pprof takes the first mapping for the program's name */
        pprof_write_mapping(writer, process->name);
}

/* The number in the file of each process, for the caller to free. Vacant slots are left out. */
static uint64_t *write_processes(PprofWriter *writer)
{
    const Profile *profile = writer->profile;
    uint64_t *numbers = xcalloc(profile->processes.count, sizeof *numbers), written = 0;
    for (ProcessId id = 0; id < profile->processes.count; id++)
        if (profile->processes.items[id].serial) {
            write_process(writer, &profile->processes.items[id]);
            numbers[id] = written++;
        }
    return numbers;
}

static void write_threads(PprofWriter *writer, const uint64_t *processes, const uint64_t *latest)
{
    for (ThreadId id = 0; id < writer->profile->threads.count; id++) {
        const Thread *thread = &writer->profile->threads.items[id];
        if (!thread->serial)
            continue;
        Pprof__Thread saved = PPROF__THREAD__INIT;
        saved.process = processes[thread->process];
        saved.tid = thread->tid;
        saved.name = pprof_write_string(writer, thread->name);
        saved.latest_sample = latest[id];
        saved.exited = thread->exited;
        saved.holder = thread->holder;
        saved.signal = thread->fault.signal;
        saved.has_fault_address = thread->fault.has_address;
        saved.fault_address = thread->fault.address;
        saved.is_task = thread->is_task;
        PPROF_SINK_ADD(&writer->sink, thread, &saved);
    }
}

/* The first word of each list is for what is left out. */
static int64_t write_word(PprofWriter *writer, const char *const *words, unsigned index)
{
    return index ? pprof_sink_string(&writer->sink, words[index]) : 0;
}

static void write_stacks(PprofWriter *writer, const SampleKey *key, Pprof__Sample *sample)
{
    writer->stack.count = 0;
    if (key->blame)
        pprof_write_stack(writer, key->blame - 1, false);
    sample->n_blame = writer->stack.count;
    if (key->blame && writer->selection->blame)
        pprof_write_stack(writer, key->blame - 1, true);
    pprof_write_stack(writer, key->stack, false);
    sample->blame = writer->stack.items;
    sample->location_id = writer->stack.items + sample->n_blame;
    sample->n_location_id = writer->stack.count - sample->n_blame;
}

/* A message, and what it points to until the next stack is written. */
typedef struct {
    Pprof__Sample message;
    Pprof__Label labels[LABEL_COUNT], *pointers[LABEL_COUNT];
} SavedSample;

static void describe_sample(PprofWriter *writer, const SampleContext *context, const SampleKey *key,
                            SavedSample *saved)
{
    const Thread *thread = &writer->profile->threads.items[key->thread];
    const Process *process = &writer->profile->processes.items[thread->process];
    const int64_t values[LABEL_COUNT] = {
        [LABEL_PROCESS] = pprof_write_string(writer, process->name),
        [LABEL_PID] = process->pid,
        [LABEL_THREAD] = pprof_write_string(writer, thread->name),
        [LABEL_TID] = thread->tid,
        [LABEL_STATE] = context->states[key->state],
        [LABEL_WAIT] = pprof_write_string(writer, key->wait),
        [LABEL_GIL] = context->roles[key->gil],
        [LABEL_OBJECT] = pprof_write_string(writer, key->object),
        [LABEL_CPU] = write_word(writer, cpu_use_words, key->cpu),
    };
    Pprof__Label *labels = saved->labels;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.label = saved->pointers;
    for (int i = 0; i < LABEL_COUNT; i++) {
        labels[i] = (Pprof__Label)PPROF__LABEL__INIT;
        labels[i].key = context->keys[i];
        *(i == LABEL_PID || i == LABEL_TID ? &labels[i].num : &labels[i].str) = values[i];
        if (values[i])
            sample.label[sample.n_label++] = &labels[i];
    }
    write_stacks(writer, key, &sample);
    sample.object_kind = write_word(writer, object_kind_words, key->object_kind);
    sample.holds_up = key->holds_up;
    sample.deadlock = write_word(writer, deadlock_role_words, key->deadlock);
    sample.thread = context->threads[key->thread];
    saved->message = sample;
}

static void write_sample(PprofWriter *writer, const SampleContext *context, const SampleKey *key,
                         uint64_t count)
{
    SavedSample saved;
    describe_sample(writer, context, key, &saved);
    if (profile_is_of_task(writer->profile, key) != context->shows_tasks) {
        saved.message.aside = count;
        count = 0;
    }
    saved.message.value =
        (int64_t[]){(int64_t)count, llround(fmin((double)count * context->nanoseconds, 0x1p62))};
    saved.message.n_value = context->nanoseconds > 0 ? 2 : 1;
    PPROF_SINK_ADD(&writer->sink, sample, &saved.message);
}

static void write_stalls(PprofWriter *writer, const SampleContext *context)
{
    VECTOR_FOR_EACH (stall, &writer->profile->stalls) {
        Pprof__Stall saved = PPROF__STALL__INIT;
        SavedSample sample;
        describe_sample(writer, context, &stall->key, &sample);
        saved.start_nanos = stall->time.start;
        saved.duration_nanos = (uint64_t)(stall->time.end - stall->time.start);
        saved.sample = &sample.message;
        saved.symbol = stall->function == NO_ID ? 0 : 1 + pprof_write_symbol(writer, stall->function);
        saved.tid = stall->tid;
        saved.partial = stall->partial;
        PPROF_SINK_ADD(&writer->sink, stall, &saved);
    }
}

static SampleContext prepare_samples(PprofWriter *writer, double nanoseconds)
{
    static const char *const keys[LABEL_COUNT] = {"process", "pid", "thread", "tid", "state",
                                                  "wait",    "gil", "object", "cpu"};
    const Profile *profile = writer->profile;
    SampleContext context = {.nanoseconds = nanoseconds,
                             .shows_tasks = writer->selection->tasks && profile_has_tasks(profile)};
    for (int i = 0; i < LABEL_COUNT; i++)
        context.keys[i] = pprof_sink_string(&writer->sink, keys[i]);
    for (int state = 0; state < STATE_UNKNOWN; state++)
        context.states[state] = pprof_sink_string(&writer->sink, state_words[state]);
    for (int role = GIL_HELD; role < GIL_ROLE_COUNT; role++)
        context.roles[role] = pprof_sink_string(&writer->sink, gil_role_words[role]);
    context.threads = xcalloc(profile->threads.count, sizeof *context.threads);
    for (uint64_t id = 0, written = 0; id < profile->threads.count; id++)
        if (profile->threads.items[id].serial)
            context.threads[id] = written++;
    return context;
}

/* And their timeline. Returns the `latest_sample` of each thread, for the caller to free. */
static uint64_t *write_samples(PprofWriter *writer, double nanoseconds)
{
    const Profile *profile = writer->profile;
    SampleContext context = prepare_samples(writer, nanoseconds);
    bool is_weighted = false; /* a run's count can then round to 0 */
    VECTOR_FOR_EACH (clock, &profile->timeline.clocks)
        is_weighted |= clock->weight != 1;
    uint64_t *latest = xcalloc(profile->threads.count, sizeof *latest), written = 0;
    uint32_t *numbers = xcalloc(profile_sample_count(profile), sizeof *numbers);
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        const SampleKey *key = profile_sample(profile, id, &count);
        bool is_latest = profile->threads.items[key->thread].latest == id;
        if (!count && !is_latest && !is_weighted)
            continue;
        write_sample(writer, &context, key, count);
        numbers[id] = (uint32_t)written++;
        if (is_latest)
            latest[key->thread] = written;
    }
    pprof_write_timeline(writer, context.threads, numbers);
    write_stalls(writer, &context);
    free(numbers);
    free(context.threads);
    return latest;
}

static void write_calls(PprofWriter *writer)
{
    VECTOR_FOR_EACH (call, &writer->profile->calls) {
        Pprof__Calls saved = PPROF__CALLS__INIT;
        saved.symbol = pprof_write_symbol(writer, call->function);
        saved.calls = call->calls;
        PPROF_SINK_ADD(&writer->sink, calls, &saved);
    }
}

static void write_deadlocks(PprofWriter *writer)
{
    VECTOR_FOR_EACH (member, &writer->profile->deadlocked) {
        Pprof__Deadlocked saved = PPROF__DEADLOCKED__INIT;
        saved.length = member->length;
        saved.pid = member->pid;
        saved.tid = member->tid;
        saved.name = pprof_write_string(writer, member->name);
        saved.object = pprof_write_string(writer, member->object);
        writer->stack.count = 0;
        pprof_write_stack(writer, member->stack, false);
        saved.location_id = writer->stack.items;
        saved.n_location_id = writer->stack.count;
        PPROF_SINK_ADD(&writer->sink, deadlocked, &saved);
    }
}

bool write_pprof(const Report *report, FILE *out, Error *error)
{
    const Profile *profile = report->profile;
    PprofWriter writer = {.profile = profile, .selection = &report->selection};
    if (!pprof_sink_open(&writer.sink, out, error))
        return false;
    writer.strings = xcalloc(profile_string_count(profile), sizeof *writer.strings);
    writer.symbols = xcalloc(profile_function_count(profile), sizeof *writer.symbols);
    writer.frames = xcalloc(profile_frame_count(profile), sizeof *writer.frames);
    writer.lone_locations = xcalloc(profile_frame_count(profile), sizeof *writer.lone_locations);

    namesakes_update(&writer.namesakes, profile);
    double nanoseconds = profile_sample_seconds(profile) * SECOND;
    write_header(&writer, nanoseconds);
    write_run(&writer);
    write_comments(&writer);
    uint64_t *processes = write_processes(&writer), *latest = write_samples(&writer, nanoseconds);
    write_threads(&writer, processes, latest);
    write_calls(&writer);
    write_deadlocks(&writer);
    pprof_sink_close(&writer.sink);

    free(processes);
    free(latest);
    free(writer.strings);
    free(writer.symbols);
    free(writer.frames);
    free(writer.lone_locations);
    map_deinit(&writer.mappings);
    namesakes_deinit(&writer.namesakes);
    map_deinit(&writer.functions);
    interner_deinit(&writer.runs);
    VECTOR_FREE(&writer.run);
    VECTOR_FREE(&writer.stack);
    return true;
}
