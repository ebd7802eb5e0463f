#include "symbols/shared_root.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/file_status.h"
#include "base/vector.h"

/* The mount tells apart namespaces that share a root directory but mount different things below it. */
typedef struct {
    uint64_t device, inode, mount;
} Identity;

typedef struct {
    Identity identity;
    int fd;
    size_t users;
} SharedRoot;

static VECTOR(SharedRoot) roots;
static pthread_mutex_t roots_lock = PTHREAD_MUTEX_INITIALIZER;

static bool identify(int directory, const char *path, Identity *identity)
{
    FileStatus status;
    if (!file_status(directory, path, &status))
        return false;
    *identity = (Identity){status.device, status.inode, status.mount};
    return true;
}

static int share(int root, const Identity *identity)
{
    VECTOR_FOR_EACH (shared, &roots) {
        if (!memcmp(&shared->identity, identity, sizeof *identity)) {
            shared->users++;
            return shared->fd;
        }
    }
    int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
    if (fd >= 0)
        VECTOR_PUSH(&roots, (SharedRoot){*identity, fd, 1});
    return fd;
}

int shared_root_acquire(int root)
{
    Identity identity, own;
    if (root < 0 || !identify(root, "", &identity))
        return -1;
    if (identify(AT_FDCWD, "/", &own) && !memcmp(&identity, &own, sizeof own))
        return -1;
    pthread_mutex_lock(&roots_lock);
    int fd = share(root, &identity);
    pthread_mutex_unlock(&roots_lock);
    return fd;
}

void shared_root_release(int shared)
{
    pthread_mutex_lock(&roots_lock);
    VECTOR_FOR_EACH (root, &roots) {
        if (root->fd == shared && !--root->users) {
            close(shared);
            *root = roots.items[--roots.count];
            break;
        }
    }
    if (!roots.count)
        VECTOR_FREE(&roots);
    pthread_mutex_unlock(&roots_lock);
}
