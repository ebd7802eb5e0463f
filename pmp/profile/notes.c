/* The notes of a profile, and the bound on their number. */
#include "profile/profile.h"
#include "profile/tables.h"

enum { MOST_OF_A_KIND = 100 };

static uint64_t key_of(Note note)
{
    return (uint64_t)note.kind << 32 | note.text;
}

static bool has_room(const ProfileTables *tables, NoteKind kind)
{
    return kind == NOTE_HARM || tables->notes_of_kind[kind] < MOST_OF_A_KIND;
}

static void list_note(Profile *profile, Note note)
{
    map_insert(&profile->tables->listed_notes, key_of(note));
    profile->tables->notes_of_kind[note.kind]++;
    VECTOR_PUSH(&profile->notes, note);
    Note *last = &profile->notes.items[profile->notes.count - 1];
    if (profile->notes.count > 1 && last[-1].kind == NOTE_LEFT_OUT) {
        last[0] = last[-1];
        last[-1] = note;
    }
}

StringId profile_add_typed_note(Profile *profile, NoteKind kind, const char *text)
{
    ProfileTables *tables = profile->tables;
    profile->note_kinds |= 1U << kind;
    Note note = {kind, strings_find(&tables->store->strings, text)};
    if (map_find(&tables->listed_notes, key_of(note)))
        return note.text;
    bool fits = has_room(tables, kind);
    if (!fits && tables->notes_of_kind[NOTE_LEFT_OUT])
        return 0;
    if (!fits)
        note.kind = NOTE_LEFT_OUT;
    note.text = strings_add(&tables->store->strings, fits ? text : "further notes were left out");
    profile->note_kinds |= 1U << note.kind;
    list_note(profile, note);
    return fits ? note.text : 0;
}

StringId profile_add_note(Profile *profile, const char *text)
{
    return profile_add_typed_note(profile, NOTE_REMARK, text);
}

void profile_withdraw_note(Profile *profile, StringId text)
{
    uint64_t key = key_of((Note){NOTE_REMARK, text});
    if (!text || !map_find(&profile->tables->listed_notes, key))
        return;
    map_remove(&profile->tables->listed_notes, key);
    profile->tables->notes_of_kind[NOTE_REMARK]--;
    size_t kept = 0;
    VECTOR_FOR_EACH (note, &profile->notes)
        if (key_of(*note) != key)
            profile->notes.items[kept++] = *note;
    profile->notes.count = kept;
}

uint64_t note_gist(const Profile *profile, const Note *note)
{
    const char *text = profile_string(profile, note->text);
    size_t digits = strspn(text, "0123456789");
    return digits && text[digits] == '%' && !note_is_warning(note) ? hash_text(text + digits) | 1 : 0;
}
