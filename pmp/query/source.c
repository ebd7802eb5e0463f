/* Finds and reads a source file. Its path comes from the target or a saved profile, so it is not trusted. */
#include "query/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum { LARGEST_SOURCE_MIB = 32, MOST_LINES = 2000000, LONGEST_LINE = 400, TAB_STOP = 8 };

static bool shares_with_us(pid_t pid, const char *entry)
{
    char their_path[64], our_path[64];
    snprintf(their_path, sizeof their_path, "/proc/%d/%s", pid, entry);
    snprintf(our_path, sizeof our_path, "/proc/self/%s", entry);
    struct stat theirs, ours;
    return !stat(their_path, &theirs) && !stat(our_path, &ours) && theirs.st_dev == ours.st_dev &&
           theirs.st_ino == ours.st_ino;
}

void source_search_add_root(SourceSearch *search, pid_t pid)
{
    if (shares_with_us(pid, "ns/mnt") && shares_with_us(pid, "root"))
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root", pid);
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0)
        VECTOR_PUSH(&search->roots, root);
}

void source_search_deinit(SourceSearch *search)
{
    VECTOR_FOR_EACH (root, &search->roots)
        close(*root);
    VECTOR_FREE(&search->roots);
}

static int open_under(const SourceSearch *search, const char *tail, char **path)
{
    for (size_t i = 0; i < search->dir_count; i++) {
        char *candidate = xasprintf("%s/%s", search->dirs[i], tail);
        int fd = file_open_regular(-1, candidate);
        if (fd >= 0) {
            free(*path);
            *path = candidate;
            return fd;
        }
        free(candidate);
    }
    return -1;
}

/* The longest match wins, or any __init__.py under a source directory would pass for every other. */
static int open_source(const char *file, const SourceSearch *search, Source *source)
{
    source->path = xstrdup(file);
    const char *tail = file + strspn(file, "/");
    int fd = open_under(search, tail, &source->path);
    for (size_t i = 0; fd < 0 && i < search->roots.count; i++)
        fd = file_open_regular(search->roots.items[i], file);
    if (fd < 0) {
        fd = file_open_regular(-1, file);
        source->outside_target = fd >= 0 && search->roots.count;
    }
    int cause = errno;
    while (fd < 0 && (tail = strchr(tail, '/')))
        fd = open_under(search, ++tail, &source->path);
    errno = cause;
    return fd;
}

static char *clean_line(const char *text, size_t length)
{
    while (length && strchr(" \t\r\f", text[length - 1]))
        length--;
    char line[LONGEST_LINE + TAB_STOP + sizeof "..."];
    size_t used = 0, next = 0;
    for (; next < length && used < LONGEST_LINE; next++) {
        size_t spaces = text[next] == '\t' ? TAB_STOP - used % TAB_STOP : 0;
        memset(line + used, ' ', spaces);
        used += spaces;
        if (!spaces)
            line[used++] = text[next];
    }
    if (next < length) {
        for (; used && (text[next] & 0xc0) == 0x80; next--) /* back to the start of a character */
            used--;
        memcpy(line + used, "...", 3);
        used += 3;
    }
    line[used] = '\0';
    return text_printable(line);
}

static void split_lines(const char *text, Source *source)
{
    if (text_starts_with(text, "\xef\xbb\xbf"))
        text += 3;
    while (*text && source->lines.count < MOST_LINES) {
        size_t length = strcspn(text, "\n");
        VECTOR_PUSH(&source->lines, clean_line(text, length));
        text += length + (text[length] == '\n');
    }
}

/* NULL if it was read. */
static const char *read_text(int fd, Source *source)
{
    struct stat status;
    if (!fstat(fd, &status))
        source->modified = status.st_mtime;
    size_t size = 0;
    char *text = file_read_all(fd, (size_t)LARGEST_SOURCE_MIB << 20, &size);
    if (!text)
        return strerror(errno);
    bool is_text = strlen(text) == size;
    if (is_text)
        split_lines(text, source);
    free(text);
    return is_text ? NULL : "Not a text file";
}

bool source_read(const char *file, const SourceSearch *search, Source *source, Error *why)
{
    *source = (Source){0};
    if (!*file || *file == '<')
        return error_set(why, "the code was not read from a file");
    int fd = open_source(file, search, source);
    const char *failure = NULL;
    if (fd < 0) {
        failure = errno == EINVAL ? "Not a regular file" : strerror(errno);
    } else {
        failure = read_text(fd, source);
        close(fd);
    }
    if (!failure)
        return true;
    error_set(why, "cannot read %s: %s", file, failure);
    source_deinit(source);
    return error_advise(why, "Name the directory that has %s with --source-dir.", text_base_name(file));
}

void source_deinit(Source *source)
{
    VECTOR_FOR_EACH (line, &source->lines)
        free(*line);
    VECTOR_FREE(&source->lines);
    free(source->path);
    source->path = NULL;
}

const char *source_doubt(const Source *source, const RunFacts *run, uint32_t last_line)
{
    if (last_line > source->lines.count)
        return "too short to be the file that ran";
    if (source->outside_target)
        return "from outside the target's container, and may differ";
    if (run->start_time && source->modified > run->start_time / SECOND + run->duration / SECOND + 2)
        return "newer than the profile";
    return NULL;
}
