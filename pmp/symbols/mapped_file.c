#include "symbols/mapped_file.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

/* The signal handler walks these without a lock, so they are reused and never freed. */
struct MappedFile {
    _Atomic(uint8_t *) start; /* NULL while unused */
    _Atomic size_t size;
    MappedFile *next, *next_unused;
};

static _Atomic(MappedFile *) all_files;
static MappedFile *unused_files;
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction previous_action;
static size_t page_size;

/* Whole pages, and one more to hold the final zero. */
static size_t reserved_size(size_t size)
{
    return (size + 2 * page_size - 1) & ~(page_size - 1);
}

static bool replace_with_zeros(uintptr_t address)
{
    for (MappedFile *file = all_files; file; file = file->next) {
        uint8_t *start = file->start;
        size_t size = file->size, offset = (address - (uintptr_t)start) & ~(page_size - 1);
        if (start && offset < size && start == file->start)
            return mmap(start + offset, size - offset, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                        0) != MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    bool is_fault = info->si_code > 0;
    if (!is_fault || !replace_with_zeros((uintptr_t)info->si_addr)) {
        sigaction(number, &previous_action, NULL);
        if (!is_fault) /* a fault repeats by itself */
            raise(number);
    }
    errno = saved_errno;
}

static void install_handler(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &previous_action);
}

static MappedFile *remember(uint8_t *start, size_t size)
{
    pthread_mutex_lock(&files_lock);
    MappedFile *file = unused_files;
    if (file) {
        unused_files = file->next_unused;
    } else {
        file = xcalloc(1, sizeof *file);
        file->next = all_files;
        all_files = file;
    }
    file->size = size;
    file->start = start;
    pthread_mutex_unlock(&files_lock);
    return file;
}

MappedFile *mapped_file_create(int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);

    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_size <= 0)
        return NULL;
    size_t size = (size_t)status.st_size;
    uint8_t *start = mmap(NULL, reserved_size(size), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(start, reserved_size(size));
        return NULL;
    }
    return remember(start, size);
}

void mapped_file_destroy(MappedFile *file)
{
    if (!file)
        return;
    pthread_mutex_lock(&files_lock);
    munmap(atomic_exchange(&file->start, NULL), reserved_size(file->size));
    file->next_unused = unused_files;
    unused_files = file;
    pthread_mutex_unlock(&files_lock);
}

const uint8_t *mapped_file_bytes(const MappedFile *file, size_t *size)
{
    *size = file->size;
    return file->start;
}

/* Unlike stat, this asks nothing of the file system, which may hang. */
bool mapped_file_is_deleted(const MappedFile *file)
{
    char link[64], name[PATH_MAX];
    uintptr_t start = (uintptr_t)file->start;
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, start,
             start + reserved_size(file->size) - page_size);
    ssize_t length = readlink(link, name, sizeof name - 1);
    name[length > 0 ? length : 0] = '\0';
    return text_ends_with(name, " (deleted)");
}
