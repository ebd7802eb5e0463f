#include "wait/open_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "target/wait_reason.h"

#define SHORTEST_LIFE (100 * MILLISECOND) /* of a listing */

enum { MOST_LISTED = 1 << 17 };

/* 0 if it is closed. */
static uint64_t hash_link(int directory, const char *path)
{
    char link[DESCRIPTOR_LINK_SIZE];
    ssize_t length = readlinkat(directory, path, link, sizeof link - 1);
    return length > 0 ? hash_bytes(link, (size_t)length) : 0;
}

static void list_process(OpenFiles *files, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (struct dirent *entry; files->all.count < MOST_LISTED && (entry = readdir(directory));) {
        uint64_t link = hash_link(dirfd(directory), entry->d_name);
        if (link)
            VECTOR_PUSH(&files->all, (OpenFile){link, pid, (int)strtol(entry->d_name, NULL, 10)});
    }
    closedir(directory);
}

static int compare_files(const void *left_file, const void *right_file)
{
    const OpenFile *left = left_file, *right = right_file;
    if (left->link != right->link)
        return left->link < right->link ? -1 : 1;
    return (left->pid > right->pid) - (left->pid < right->pid);
}

bool open_files_list(OpenFiles *files, const PidList *pids)
{
    int64_t start = clock_now();
    if (!budget_allows(&files->budget) || (files->listed_at && start - files->listed_at < SHORTEST_LIFE))
        return false;
    files->all.count = 0;
    VECTOR_FOR_EACH (pid, pids)
        list_process(files, *pid);
    if (files->all.count)
        qsort(files->all.items, files->all.count, sizeof *files->all.items, compare_files);
    files->listed_at = start;
    budget_charge(&files->budget, start);
    return true;
}

size_t open_files_find(const OpenFiles *files, uint64_t link, const OpenFile **first)
{
    size_t start = 0, end = files->all.count;
    while (start < end) {
        size_t middle = start + (end - start) / 2;
        if (files->all.items[middle].link < link)
            start = middle + 1;
        else
            end = middle;
    }
    while (end < files->all.count && files->all.items[end].link == link)
        end++;
    *first = end > start ? &files->all.items[start] : NULL;
    return end - start;
}

/* The link's own permissions show how the file was opened. */
bool open_file_is_there(const OpenFile *file, unsigned access)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", file->pid, file->fd);
    struct stat link;
    return hash_link(AT_FDCWD, path) == file->link &&
           (!access || (!lstat(path, &link) && link.st_mode & access));
}

void open_files_deinit(OpenFiles *files)
{
    VECTOR_FREE(&files->all);
}
