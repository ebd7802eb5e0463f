#include "tui/transcript.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum { TAB_STOP = 8, LONGEST_CHARACTER = 4, ESCAPE = 0x1b };

static void push_pending(Transcript *transcript)
{
    transcript->pending[transcript->pending_size] = '\0';
    VECTOR_PUSH(&transcript->lines, text_printable(transcript->pending));
}

static void end_line(Transcript *transcript)
{
    push_pending(transcript);
    transcript->pending_size = 0;
    transcript->size += strlen(transcript->lines.items[transcript->lines.count - 1]);
}

static void drop_oldest(Transcript *transcript)
{
    char **lines = transcript->lines.items;
    size_t excess = 0;
    for (; transcript->lines.count - excess > TRANSCRIPT_LINES || transcript->size > TRANSCRIPT_BYTES;
         excess++) {
        transcript->size -= strlen(lines[excess]);
        free(lines[excess]);
    }
    transcript->lines.count -= excess;
    transcript->dropped += excess;
    if (excess)
        memmove(lines, lines + excess, transcript->lines.count * sizeof *lines);
}

static void append(Transcript *transcript, char byte)
{
    bool starts_character = (byte & 0xc0) != 0x80;
    if (transcript->returned)
        transcript->pending_size = 0;
    transcript->returned = false;
    if (transcript->pending_size + (starts_character ? LONGEST_CHARACTER : 1) > TRANSCRIPT_LINE_SIZE)
        end_line(transcript);
    transcript->pending[transcript->pending_size++] = byte;
}

static TranscriptMode mode_after(TranscriptMode mode, char byte)
{
    if (byte == ESCAPE)
        return IN_ESCAPE;
    if (mode == IN_ESCAPE && byte == '[')
        return IN_CONTROL_SEQUENCE;
    if (mode == IN_ESCAPE && byte == ']')
        return IN_CONTROL_STRING;
    if (mode == IN_ESCAPE)
        return byte >= ' ' && byte < '0' ? mode : IN_TEXT;
    if (mode == IN_CONTROL_SEQUENCE)
        return byte >= ' ' && byte < '@' ? mode : IN_TEXT;
    return byte == '\a' ? IN_TEXT : mode;
}

static void take_byte(Transcript *transcript, char byte)
{
    if (byte == '\n') {
        transcript->mode = IN_TEXT;
        end_line(transcript);
    } else if (transcript->mode != IN_TEXT || byte == ESCAPE) {
        transcript->mode = mode_after(transcript->mode, byte);
    } else if (byte == '\r') {
        transcript->returned = true;
    } else if (byte == '\t') {
        do
            append(transcript, ' ');
        while (transcript->pending_size % TAB_STOP);
    } else if (byte && byte != '\a') {
        append(transcript, byte);
    }
}

void transcript_read(Transcript *transcript, int fd)
{
    struct stat file;
    if (fstat(fd, &file) || file.st_size <= transcript->offset)
        return;
    if (transcript->shows_pending)
        free(transcript->lines.items[--transcript->lines.count]);
    if (file.st_size - transcript->offset > TRANSCRIPT_BYTES) {
        transcript_deinit(transcript);
        *transcript = (Transcript){.offset = file.st_size - TRANSCRIPT_BYTES, .skipped = true};
    }
    char bytes[16384];
    ssize_t size = 0;
    while (transcript->offset < file.st_size &&
           (size = pread(fd, bytes, sizeof bytes, transcript->offset)) > 0) {
        for (ssize_t i = 0; i < size; i++)
            take_byte(transcript, bytes[i]);
        transcript->offset += size;
        drop_oldest(transcript);
    }
    transcript->shows_pending = transcript->pending_size > 0;
    if (transcript->shows_pending)
        push_pending(transcript);
}

void transcript_deinit(Transcript *transcript)
{
    VECTOR_FOR_EACH (line, &transcript->lines)
        free(*line);
    VECTOR_FREE(&transcript->lines);
}
