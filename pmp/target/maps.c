#include "target/maps.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "target/proc.h"

/* Reads a number and the `separator` after it. A failure leaves *next NULL, which later calls keep. */
static uint64_t take_number(char **next, int base, char separator)
{
    if (!*next)
        return 0;
    char *end = NULL;
    uint64_t number = strtoull(*next, &end, base);
    *next = end > *next && *end == separator ? end + 1 : NULL;
    return number;
}

static void drop_deletion_mark(char *path)
{
    static const char deleted[] = " (deleted)";
    if (text_ends_with(path, deleted))
        path[strlen(path) - strlen(deleted)] = '\0';
}

/* The kernel escapes a newline, and nothing else. */
static const char *clean_path(char *path)
{
    static const char newline[] = "\\012";
    drop_deletion_mark(path);
    char *out = path;
    for (const char *in = path; *in; out++) {
        bool escaped = *in == '\\' && text_starts_with(in, newline);
        *out = (char)(escaped ? '\n' : *in);
        in += escaped ? strlen(newline) : 1;
    }
    *out = '\0';
    return path;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static bool parse_line(char *next, Mapping *mapping, bool *executable)
{
    enum { PERMISSIONS = sizeof "rwxp" };
    mapping->start = take_number(&next, 16, '-');
    mapping->end = take_number(&next, 16, ' ');
    if (!next || strnlen(next, PERMISSIONS) < PERMISSIONS)
        return false;
    *executable = next[2] == 'x';
    next += PERMISSIONS;
    mapping->file_offset = take_number(&next, 16, ' ');
    unsigned major = (unsigned)take_number(&next, 16, ':'), minor = (unsigned)take_number(&next, 16, ' ');
    mapping->device = makedev(major, minor);
    mapping->inode = take_number(&next, 10, ' ');
    if (!next || mapping->start >= mapping->end)
        return false;
    mapping->path = *executable ? clean_path(next + strspn(next, " ")) : "";
    return true;
}

void maps_parse(char *text, MappingList *mappings)
{
    Mapping header = {0};
    uint64_t covered = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        Mapping mapping = {0};
        bool executable = false;
        if (!parse_line(line, &mapping, &executable) || mapping.start < covered)
            continue;
        covered = mapping.end;
        if (mapping.inode && !mapping.file_offset)
            header = mapping;
        if (mapping.inode == header.inode && mapping.device == header.device)
            mapping.header_address = header.start;
        if (executable)
            VECTOR_PUSH(mappings, mapping);
    }
}

/* A name may have had those four characters itself. The link's text is not escaped. */
static void restore_backslashes(pid_t tid, Mapping *mapping)
{
    char link[64], name[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
    ssize_t length = readlink(link, name, sizeof name - 1);
    if (length <= 0)
        return;
    name[length] = '\0';
    drop_deletion_mark(name);
    char *cleaned = xstrdup(name);
    if (!strcmp(clean_path(cleaned), mapping->path)) /* so it fits where its escaped form lay */
        memcpy((char *)mapping->path, name, strlen(name) + 1);
    free(cleaned);
}

Maps maps_read(pid_t tid)
{
    Maps maps = {0};
    maps.text = proc_read(&maps.text_size, "/proc/%d/maps", tid);
    maps_parse(maps.text, &maps.mappings);
    VECTOR_FOR_EACH (mapping, &maps.mappings)
        if (strchr(mapping->path, '\n'))
            restore_backslashes(tid, mapping);
    return maps;
}

void maps_deinit(Maps *maps)
{
    VECTOR_FREE(&maps->mappings);
    free(maps->text);
}
