#include "symbols/shared_root.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    struct statx status;
    if (statx(directory, path, AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status))
        return false;
    *identity = (Identity){(uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor, status.stx_ino,
                           status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : 0};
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
