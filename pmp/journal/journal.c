#include "journal/journal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

static void batch_destroy(Batch *batch)
{
    VECTOR_FREE(&batch->events);
    arena_deinit(&batch->arena);
    free(batch);
}

void journal_init(Journal *journal)
{
    *journal = (Journal){.open = xcalloc(1, sizeof *journal->open)};
    pthread_mutex_init(&journal->lock, NULL);
    pthread_cond_init(&journal->arrived, NULL);
}

void journal_deinit(Journal *journal)
{
    journal_close(journal);
    for (Batch *batch; (batch = journal_receive(journal));)
        batch_destroy(batch);
    batch_destroy(journal->open);
    pthread_cond_destroy(&journal->arrived);
    pthread_mutex_destroy(&journal->lock);
}

Event *journal_add(Journal *journal, EventKind kind, uint64_t key)
{
    Batch *batch = journal->open;
    VECTOR_PUSH(&batch->events, (Event){.kind = kind, .key = key});
    return &batch->events.items[batch->events.count - 1];
}

void *journal_copy(Journal *journal, const void *bytes, size_t size)
{
    return memcpy(arena_allocate(&journal->open->arena, size), bytes, size);
}

const char *journal_copy_text(Journal *journal, const char *text)
{
    return *text ? journal_copy(journal, text, strlen(text) + 1) : "";
}

__attribute__((format(printf, 4, 0))) static void add_note(Journal *journal, NoteKind kind, bool *noted,
                                                           const char *format, va_list arguments)
{
    if (*noted)
        return;
    *noted = true;
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    Event *event = journal_add(journal, EVENT_NOTE, 0);
    event->note.kind = kind;
    event->note.text = journal_copy_text(journal, text);
}

void journal_note(Journal *journal, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_note(journal, NOTE_REMARK, &(bool){false}, format, arguments);
    va_end(arguments);
}

void journal_note_once(Journal *journal, bool *noted, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_note(journal, NOTE_REMARK, noted, format, arguments);
    va_end(arguments);
}

void journal_typed_note(Journal *journal, NoteKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_note(journal, kind, &(bool){false}, format, arguments);
    va_end(arguments);
}

void journal_typed_note_once(Journal *journal, NoteKind kind, bool *noted, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_note(journal, kind, noted, format, arguments);
    va_end(arguments);
}

static size_t batch_size(const Batch *batch)
{
    return batch->arena.total_size + batch->events.capacity * sizeof(Event);
}

size_t journal_unsent_size(const Journal *journal)
{
    return batch_size(journal->open);
}

void journal_send(Journal *journal)
{
    Batch *batch = journal->open;
    journal->open = xcalloc(1, sizeof *journal->open);
    journal->backlog += batch_size(batch);
    pthread_mutex_lock(&journal->lock);
    *(journal->first ? &journal->last->next : &journal->first) = batch;
    journal->last = batch;
    pthread_mutex_unlock(&journal->lock);
    pthread_cond_signal(&journal->arrived);
}

void journal_close(Journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    journal->closed = true;
    pthread_mutex_unlock(&journal->lock);
    pthread_cond_signal(&journal->arrived);
}

Batch *journal_receive(Journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    while (!journal->first && !journal->closed)
        pthread_cond_wait(&journal->arrived, &journal->lock);
    Batch *batch = journal->first;
    if (batch)
        journal->first = batch->next;
    pthread_mutex_unlock(&journal->lock);
    return batch;
}

void journal_finish_batch(Journal *journal, Batch *batch)
{
    journal->backlog -= batch_size(batch);
    batch_destroy(batch);
}
