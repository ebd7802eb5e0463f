#include "cli/pieces.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/text.h"
#include "cli/file_names.h"
#include "cli/messages.h"

void piece_deinit(Piece *piece)
{
    VECTOR_FOR_EACH (file, &piece->files) {
        output_close(file->output);
        free(file->path);
    }
    VECTOR_FREE(&piece->files);
    *piece = (Piece){0};
}

char *piece_names(const Piece *piece)
{
    char *names = NULL;
    VECTOR_FOR_EACH (file, &piece->files) {
        if (file->failed)
            continue;
        char *longer = xasprintf("%s%s%s", names ? names : "", names ? ", " : "", file->path);
        free(names);
        names = longer;
    }
    return names ? names : xstrdup("");
}

static bool is_taken(const char *path)
{
    return !lstat(path, &(struct stat){0});
}

/* A name that lacks %n gets the number before the ending that tells its format, if it must. */
static char *name_file(const char *pattern, NameValues values)
{
    char *path = file_name_expand(pattern, values);
    if (file_name_has_number(pattern) || !is_taken(path))
        return path;
    const char *dot = strchr(path, '\0');
    for (const char *next = text_base_name(path); (next = strchr(next + 1, '.'));)
        dot = format_for_path(next) == format_for_path(path) ? next : dot;
    char *numbered = xasprintf("%.*s.%" PRIu64 "%s", (int)(dot - path), path, values.number, dot);
    free(path);
    return numbered;
}

/* Passes over the numbers of an earlier run's files. Returns the one that it took. */
static uint64_t name_files(const PieceWriter *writer, Piece *piece, int64_t start_time)
{
    for (uint64_t number = writer->last_number + 1;; number++) {
        bool is_free = true;
        piece_deinit(piece);
        VECTOR_FOR_EACH (destination, &writer->destinations->all) {
            if (!destination->takes_pieces)
                continue;
            char *path =
                name_file(destination->pattern, (NameValues){writer->destinations->pid, number, start_time});
            is_free &= !is_taken(path);
            VECTOR_PUSH(&piece->files, (Destination){.path = path, .format = destination->format});
        }
        if (is_free)
            return number;
    }
}

static void render(const PieceWriter *writer, Destination *file, const Profile *excerpt, Error *error)
{
    Report report = writer->destinations->report;
    report.profile = excerpt;
    report.baseline = file->format->compares ? report.baseline : NULL;
    if (!file->output)
        file->output = output_open(file->path, file->format, error);
    recorder_lock(writer->recorder);
    file->failed = !file->output || !output_render(file->output, &report, NULL, error);
    recorder_unlock(writer->recorder);
}

bool pieces_write(PieceWriter *writer, Piece *piece, Profile *excerpt)
{
    excerpt->run.recording = hash_number((uint64_t)excerpt->run.start_time + (uint64_t)getpid()) | 1;
    profile_move_start(excerpt, timeline_extent(&excerpt->timeline).start);
    uint64_t number = piece->exists ? 0 : name_files(writer, piece, excerpt->run.start_time), size = 0;
    size_t written = 0;
    VECTOR_FOR_EACH (file, &piece->files) {
        Error error;
        struct stat status;
        render(writer, file, excerpt, &error);
        file->failed = file->failed || output_deliver(file->output, &error) != DELIVERED;
        if (file->failed && !writer->is_failing)
            message_error(&error);
        written += !file->failed;
        size += stat(file->path, &status) ? 0 : (uint64_t)status.st_size;
    }
    recorder_lock(writer->recorder); /* it shares the recording's strings */
    profile_destroy(excerpt);
    recorder_unlock(writer->recorder);
    writer->is_failing = written < piece->files.count;
    writer->last_number = number && written ? number : writer->last_number;
    piece->exists |= written > 0;
    piece->size = size;
    return written;
}
