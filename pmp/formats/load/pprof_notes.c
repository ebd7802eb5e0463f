/* Reading the notes of pmp's own files. Those of the first release have texts and no kinds. */
#include "base/alloc.h"
#include "base/text.h"
#include "formats/load/pprof_reader.h"
#include "formats/words.h"

/* How that release's notes start. The first match decides. */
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

void pprof_read_notes(PprofFile *file, const Pprof__Run *run)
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
    /* That release kept the first 100 notes of any kind, and its doubts about counts came last. */
    if (!run->n_note_kind && profile->calls.count && profile_has_note(profile, NOTE_LEFT_OUT))
        profile_add_typed_note(profile, NOTE_CALLS_INEXACT,
                               "Call counts may be too low or too high: the file lacks the notes on them.");
}
