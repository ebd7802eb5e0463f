#include "symbols/perf_map.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/interner.h"
#include "symbols/shared_root.h"

enum {
    BLOCK_BITS = 14,
    MAX_CODE_SIZE = 16 << 20,
    MAX_ENTRIES_SEARCHED = 1 << 16,
    MAX_MEMORY = 64 << 20,
    MAX_BACKLOG = 256 << 20, /* of a longer file, only the end is read */
    MAX_ENTRIES_PER_REFRESH = 1 << 23,
    BUFFER_SIZE = 1 << 16,
};

/* A piece of code is listed once for each block of addresses that it touches. */
typedef struct {
    uint64_t start;
    uint32_t size, name;
    uint32_t older; /* in the same block: 1 + its place in `entries`, or 0 */
} Entry;

struct PerfMap {
    char path[32];
    PerfMapWriter writer;
    ino_t inode;
    off_t offset;     /* of the first byte not yet taken */
    bool in_mid_line; /* of one that is being skipped */
    size_t entries_left;
    VECTOR(Entry) entries;
    Map newest_by_block;
    Interner names;
};

PerfMap *perf_map_create(PerfMapWriter writer)
{
    PerfMap *map = xmalloc(sizeof *map);
    writer.root = shared_root_acquire(writer.root);
    *map = (PerfMap){.writer = writer};
    snprintf(map->path, sizeof map->path, "/tmp/perf-%d.map", (int)writer.inner_pid);
    return map;
}

static void forget_entries(PerfMap *map)
{
    VECTOR_FREE(&map->entries);
    map_deinit(&map->newest_by_block);
    interner_deinit(&map->names);
}

void perf_map_destroy(PerfMap *map)
{
    forget_entries(map);
    shared_root_release(map->writer.root);
    free(map);
}

static size_t memory_used(const PerfMap *map)
{
    return map->entries.capacity * sizeof(Entry) + map->newest_by_block.capacity * sizeof(MapSlot) +
           interner_memory(&map->names);
}

static bool read_number(char **text, uint64_t *number)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks > 0;
}

static void add_line(PerfMap *map, char *line)
{
    uint64_t start = 0, size = 0;
    if (!read_number(&line, &start) || !read_number(&line, &size) || !*line || !size ||
        size > MAX_CODE_SIZE || start + size < start)
        return;
    if (memory_used(map) > MAX_MEMORY) /* the newest lines matter most */
        forget_entries(map);
    uint32_t name = interner_add(&map->names, line, strlen(line));
    for (uint64_t block = start >> BLOCK_BITS; block <= (start + size - 1) >> BLOCK_BITS && map->entries_left;
         block++) {
        uint64_t *newest = map_insert(&map->newest_by_block, block);
        VECTOR_PUSH(&map->entries, (Entry){start, (uint32_t)size, name, (uint32_t)*newest});
        *newest = map->entries.count;
        map->entries_left--;
    }
}

/* Returns the bytes taken. A last line without its newline is still being written. */
static size_t add_lines(PerfMap *map, char *text, size_t size)
{
    char *line = text;
    for (char *end; map->entries_left && (end = memchr(line, '\n', size - (size_t)(line - text)));
         line = end + 1) {
        *end = '\0';
        if (!map->in_mid_line)
            add_line(map, line);
        map->in_mid_line = false;
    }
    if (line > text || size < BUFFER_SIZE)
        return (size_t)(line - text);
    map->in_mid_line = true;
    return size;
}

static void read_new_lines(PerfMap *map, int fd, const struct stat *status)
{
    if (status->st_ino != map->inode || status->st_size < map->offset) {
        forget_entries(map);
        map->inode = status->st_ino;
        map->offset = 0;
        map->in_mid_line = false;
    }
    if (status->st_size - map->offset > MAX_BACKLOG) {
        forget_entries(map);
        map->offset = status->st_size - MAX_BACKLOG;
        map->in_mid_line = true;
    }
    char buffer[BUFFER_SIZE];
    map->entries_left = MAX_ENTRIES_PER_REFRESH;
    for (size_t taken = 1; taken && map->entries_left && map->offset < status->st_size;
         map->offset += (off_t)taken) {
        ssize_t got = pread(fd, buffer, sizeof buffer, map->offset);
        taken = got > 0 ? add_lines(map, buffer, (size_t)got) : 0;
    }
}

void perf_map_refresh(PerfMap *map)
{
    int fd = file_open_regular(map->writer.root, map->path);
    if (fd < 0)
        return;
    struct stat status;
    if (!fstat(fd, &status) && (status.st_uid == map->writer.owner || status.st_uid == 0) &&
        status.st_mtime >= map->writer.start)
        read_new_lines(map, fd, &status);
    close(fd);
}

const char *perf_map_find(const PerfMap *map, uint64_t address)
{
    const uint64_t *newest = map_find(&map->newest_by_block, address >> BLOCK_BITS);
    size_t next = newest ? *newest : 0;
    for (size_t i = 0; next && i < MAX_ENTRIES_SEARCHED; i++) {
        const Entry *entry = &map->entries.items[next - 1];
        if (address - entry->start < entry->size)
            return interner_bytes(&map->names, entry->name);
        next = entry->older;
    }
    return NULL;
}
