/* A command's output as lines of plain text. All zeros is an empty transcript. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

enum { TRANSCRIPT_LINES = 50000, TRANSCRIPT_BYTES = 2 << 20, TRANSCRIPT_LINE_SIZE = 1000 };

typedef enum { IN_TEXT, IN_ESCAPE, IN_CONTROL_SEQUENCE, IN_CONTROL_STRING } TranscriptMode;

typedef struct {
    VECTOR(char *) lines; /* printable; the latest, within those limits, with the unfinished one last */
    uint64_t dropped;     /* lines before those */
    bool skipped;         /* some output was passed over unread, so `dropped` falls short */

    size_t size; /* of the finished lines */
    off_t offset;
    char pending[TRANSCRIPT_LINE_SIZE + 1];
    size_t pending_size;
    bool shows_pending, returned;
    TranscriptMode mode;
} Transcript;

/* Takes in what the file has gained, without moving its position. Escape sequences are dropped, a carriage
 * return starts its line again, and a very long line is broken. */
void transcript_read(Transcript *transcript, int fd);
void transcript_deinit(Transcript *transcript);
