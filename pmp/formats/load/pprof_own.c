#include "formats/load/pprof_own.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/common/words.h"
#include "formats/load/pprof_timeline.h"

typedef struct {
    PprofReader *common;
    PprofFile *file;
    Profile *profile;
    VECTOR(FunctionId) symbols;
    VECTOR(FrameId) frames;
    VECTOR(uint64_t) latest; /* by thread, as the file has it */
    VECTOR(SampleId) samples;
} Reader;

static uint64_t checked_count(Reader *reader, uint64_t count)
{
    if (count > INPUT_MAX_SAMPLES)
        pprof_file_fail(reader->file, "a count is over the limit of 2^53");
    return count;
}

static void read_run(Reader *reader, const Pprof__Run *run)
{
    RunFacts *facts = &reader->profile->run;
    facts->host = pprof_file_string(reader->file, run->host);
    facts->command = pprof_file_string(reader->file, run->command);
    facts->recording = run->recording;
    facts->frequency = run->frequency;
    if (run->frequency != 0 &&
        !(run->frequency >= PPROF_MIN_FREQUENCY && run->frequency <= PPROF_MAX_FREQUENCY))
        pprof_file_fail(reader->file, "%g Hz is no possible sampling rate", run->frequency);
    facts->suspended = run->suspended_nanos < 0 ? -1 : run->suspended_nanos;
    if (facts->suspended > LONGEST_TIMELINE)
        pprof_file_fail(reader->file, "the time suspended is over the limit of 100 years");
    facts->ticks = checked_count(reader, run->ticks);
    facts->missed_ticks = checked_count(reader, run->missed_ticks);
    facts->skipped_ticks = checked_count(reader, run->skipped_ticks);
    facts->lost_records = checked_count(reader, run->lost_records);
}

static void read_symbol(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Symbol *symbol = message;
    Function function = {
        .name = pprof_file_string(reader->file, symbol->name),
        .raw_name = pprof_file_string(reader->file, symbol->raw_name),
        .module = pprof_file_string(reader->file, symbol->module),
        .file = pprof_file_string(reader->file, symbol->file),
        .first_line = symbol->first_line,
        .language =
            word_index(language_words, pprof_file_text(reader->file, symbol->language), LANGUAGE_NATIVE),
    };
    VECTOR_PUSH(&reader->symbols, profile_add_function(reader->profile, &function));
}

static void read_frame(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Frame *saved = message;
    if (!pprof_file_has(reader->file, "symbol", saved->symbol, reader->symbols.count))
        return;
    Frame frame = {
        .function = reader->symbols.items[saved->symbol],
        .file = pprof_file_string(reader->file, saved->file),
        .line = saved->line,
        .readings = saved->readings & READING_ALL,
        .inlined = saved->inlined != 0,
    };
    VECTOR_PUSH(&reader->frames, profile_add_frame(reader->profile, &frame));
}

static void read_location(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Location *location = message;
    size_t start = reader->common->location_frames.count;
    for (size_t i = 0; i < location->n_frame; i++)
        if (pprof_file_has(reader->file, "frame", location->frame[i], reader->frames.count))
            VECTOR_PUSH(&reader->common->location_frames, reader->frames.items[location->frame[i]]);
    pprof_define_location(reader->common, location->id, start);
}

static void read_process(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Process *saved = message;
    ProcessId id =
        profile_add_process(reader->profile, saved->pid, pprof_file_text(reader->file, saved->name),
                            pprof_file_text(reader->file, saved->command));
    Process *process = &reader->profile->processes.items[id];
    process->birth = saved->birth;
    process->ticks = checked_count(reader, saved->ticks);
    process->gil = (GilFacts){
        .kind = word_index(gil_kind_words, pprof_file_text(reader->file, saved->gil), GIL_UNREADABLE),
        .ticks = checked_count(reader, saved->gil_ticks),
        .held_ticks = checked_count(reader, saved->gil_held_ticks),
        .counts_handovers = saved->counts_handovers != 0,
        .handovers = saved->handovers,
    };
    process->cpus = (CpuFacts){saved->allowed_cpus,
                               isfinite(saved->cpu_quota) ? saved->cpu_quota : 0,
                               checked_count(reader, saved->quota_periods),
                               checked_count(reader, saved->throttled_periods),
                               saved->cpu_time,
                               saved->cpu_idle_time};
}

static void read_thread(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Thread *saved = message;
    if (!pprof_file_has(reader->file, "process", saved->process, reader->profile->processes.count))
        return;
    ThreadId id = profile_add_thread(reader->profile, (ProcessId)saved->process, saved->tid,
                                     pprof_file_text(reader->file, saved->name));
    reader->profile->threads.items[id].exited = saved->exited != 0;
    reader->profile->threads.items[id].is_task = saved->is_task != 0;
    reader->profile->threads.items[id].holder = saved->holder;
    reader->profile->threads.items[id].fault =
        (Fault){saved->signal, saved->has_fault_address, saved->fault_address};
    VECTOR_PUSH(&reader->latest, saved->latest_sample);
}

static void read_calls(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Calls *saved = message;
    if (pprof_file_has(reader->file, "symbol", saved->symbol, reader->symbols.count))
        VECTOR_PUSH(&reader->profile->calls,
                    (CallCount){reader->symbols.items[saved->symbol], checked_count(reader, saved->calls)});
}

/* All but its stack. */
static SampleKey key_of(Reader *reader, const Pprof__Sample *sample)
{
    SampleLabels labels = pprof_sample_labels(reader->common, sample);
    return (SampleKey){
        .thread = (ThreadId)sample->thread,
        .wait = labels.wait,
        .state = labels.state,
        .gil = labels.gil,
        .object = labels.object,
        .blame = sample->n_blame ? 1 + pprof_add_stack(reader->common, sample->blame, sample->n_blame) : 0,
        .object_kind = (uint8_t)word_index(object_kind_words,
                                           pprof_file_text(reader->file, sample->object_kind), OBJECT_NONE),
        .cpu = (uint8_t)labels.cpu,
        .holds_up = sample->holds_up != 0,
        .deadlock = (uint8_t)word_index(deadlock_role_words, pprof_file_text(reader->file, sample->deadlock),
                                        DEADLOCK_NONE)};
}

static void read_sample(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Sample *sample = message;
    if (!pprof_file_has(reader->file, "thread", sample->thread, reader->profile->threads.count))
        return;
    SampleKey key = key_of(reader, sample);
    uint64_t count = pprof_sample_value(reader->common, sample, 0);
    pprof_add_sample(reader->common, sample, key, count ? count : checked_count(reader, sample->aside));
    VECTOR_PUSH(&reader->samples, reader->profile->threads.items[key.thread].latest);
}

static void read_stall(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Stall *saved = message;
    if (!saved->sample || !timeline_exists(&reader->profile->timeline) ||
        saved->duration_nanos > LONGEST_TIMELINE || saved->start_nanos < -LONGEST_TIMELINE ||
        saved->start_nanos > LONGEST_TIMELINE - (int64_t)saved->duration_nanos)
        pprof_file_fail(reader->file, "a stall lacks its stack or its timeline, or has an impossible time");
    if (reader->file->failed || !saved->sample ||
        !pprof_file_has(reader->file, "thread", saved->sample->thread, reader->profile->threads.count) ||
        (saved->symbol && !pprof_file_has(reader->file, "symbol", saved->symbol - 1, reader->symbols.count)))
        return;
    Stall stall = {{saved->start_nanos, saved->start_nanos + (int64_t)saved->duration_nanos},
                   key_of(reader, saved->sample),
                   saved->symbol ? reader->symbols.items[saved->symbol - 1] : NO_ID,
                   saved->tid,
                   saved->partial != 0};
    stall.key.stack =
        pprof_add_stack(reader->common, saved->sample->location_id, saved->sample->n_location_id);
    profile_add_stall(reader->profile, &stall);
}

static void read_deadlocked(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Deadlocked *saved = message;
    VECTOR_PUSH(&reader->profile->deadlocked,
                (DeadlockMember){saved->length, saved->pid, saved->tid,
                                 pprof_file_string(reader->file, saved->name),
                                 pprof_file_string(reader->file, saved->object),
                                 pprof_add_stack(reader->common, saved->location_id, saved->n_location_id)});
}

static void check_deadlocks(Reader *reader)
{
    const DeadlockMember *members = reader->profile->deadlocked.items;
    size_t count = reader->profile->deadlocked.count;
    for (size_t i = 0; i < count && !reader->file->failed; i += members[i].length)
        if (!members[i].length || members[i].length > count - i)
            pprof_file_fail(reader->file, "a cycle of waiting threads lacks some of them");
}

static void restore_latest(Reader *reader)
{
    for (ThreadId thread = 0; thread < reader->latest.count && !reader->file->failed; thread++) {
        uint64_t position = reader->latest.items[thread];
        SampleId id =
            position && position <= reader->samples.count ? reader->samples.items[position - 1] : NO_ID;
        if (position && (id == NO_ID || profile_sample(reader->profile, id, NULL)->thread != thread))
            pprof_file_fail(reader->file, "the latest sample of thread %u is not one of its samples", thread);
        reader->profile->threads.items[thread].latest = id;
    }
}

/* Files of the first release have no kinds for their notes, so the start of the text decides; the first
 * match wins. */
static const struct {
    const char *start;
    NoteKind kind;
} untyped_notes[] = {
    {"Call counts may be too low or too high", NOTE_CALLS_INEXACT},
    {"Call counts may be too low", NOTE_CALLS_MISSED},
    {"Counting distorts this profile", NOTE_INACCURACY},
    {"The kernel held back samples", NOTE_INACCURACY},
    {"With --all, which thread holds a GIL", NOTE_INACCURACY},
    {"Some processes are left out", NOTE_INACCURACY},
    {"not all merged profiles say their rate", NOTE_INACCURACY},
    {"further notes were left out", NOTE_LEFT_OUT},
};

static NoteKind kind_of_untyped(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(untyped_notes); i++)
        if (text_starts_with(text, untyped_notes[i].start))
            return untyped_notes[i].kind;
    return NOTE_REMARK;
}

/* Call it once the counts of calls are in the profile. */
static void read_notes(PprofFile *file, const Pprof__Run *run)
{
    Profile *profile = file->profile;
    if (run->n_note_kind && run->n_note_kind != run->n_note) {
        pprof_file_fail(file, "the notes and their kinds differ in number");
        return;
    }
    for (size_t i = 0; i < run->n_note; i++) {
        const char *text = pprof_file_text(file, run->note[i]);
        NoteKind kind = kind_of_untyped(text);
        if (run->n_note_kind)
            kind = word_index(note_kind_words, pprof_file_text(file, run->note_kind[i]), NOTE_REMARK);
        profile_add_typed_note(profile, kind, text);
    }
    /* The first release kept the first 100 notes of any kind, and its doubts about counts came last. */
    if (!run->n_note_kind && profile->calls.count && profile_has_note(profile, NOTE_LEFT_OUT))
        profile_add_typed_note(profile, NOTE_CALLS_INEXACT,
                               "Call counts may be too low or too high: the file lacks the notes on them.");
}

void pprof_read_own(PprofReader *common)
{
    PprofFile *file = &common->file;
    Reader reader = {.common = common, .file = file, .profile = file->profile};
    if (file->header->run)
        read_run(&reader, file->header->run);
    else
        pprof_file_fail(file, "the run's facts are missing");
    pprof_file_visit(file, "symbol", read_symbol, &reader);
    pprof_file_visit(file, "frame", read_frame, &reader);
    pprof_file_visit(file, "location", read_location, &reader);
    pprof_file_visit(file, "process", read_process, &reader);
    pprof_file_visit(file, "thread", read_thread, &reader);
    pprof_file_visit(file, "calls", read_calls, &reader);
    if (file->header->run)
        read_notes(file, file->header->run);
    pprof_file_visit(file, "sample", read_sample, &reader);
    restore_latest(&reader);
    pprof_read_timeline(file, reader.samples.items, reader.samples.count);
    pprof_file_visit(file, "stall", read_stall, &reader);
    pprof_file_visit(file, "deadlocked", read_deadlocked, &reader);
    check_deadlocks(&reader);
    VECTOR_FREE(&reader.symbols);
    VECTOR_FREE(&reader.frames);
    VECTOR_FREE(&reader.latest);
    VECTOR_FREE(&reader.samples);
}
