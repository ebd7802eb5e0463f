/* Finds and reads a source file. Its path comes from the target or a saved profile, so it is not trusted. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "profile/lines.h"

enum { LARGEST_SOURCE_MIB = 32, MOST_LINES = 2000000, LONGEST_LINE = 400, TAB_STOP = 8 };

static int open_under(const char *const *dirs, size_t dir_count, const char *tail, char **path)
{
    for (size_t i = 0; i < dir_count; i++) {
        char *candidate = xasprintf("%s/%s", dirs[i], tail);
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
static int open_source(const char *file, const char *const *dirs, size_t dir_count, char **path)
{
    *path = xstrdup(file);
    const char *tail = file + strspn(file, "/");
    int fd = open_under(dirs, dir_count, tail, path);
    if (fd < 0)
        fd = file_open_regular(-1, file);
    int cause = errno;
    while (fd < 0 && (tail = strchr(tail, '/')))
        fd = open_under(dirs, dir_count, ++tail, path);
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

bool source_read(const char *file, const char *const *dirs, size_t dir_count, Source *source, Error *why)
{
    *source = (Source){0};
    if (!*file || *file == '<')
        return error_set(why, "the code was not read from a file");
    int fd = open_source(file, dirs, dir_count, &source->path);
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
