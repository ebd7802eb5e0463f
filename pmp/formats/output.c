#include "formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

enum { MOST_LINKS = 40, USUAL_COLUMNS = 80 };

struct Output {
    const Format *format;
    char *name;   /* for messages */
    char *target; /* the file to replace, symlinks followed; NULL for a stream */
    int fd;       /* of a stream, or -1 */
    VECTOR(char) rendered;
};

static bool fail(const Output *output, int cause, Error *error)
{
    return error_set(error, "cannot write %s: %s", output->name, strerror(cause));
}

/* `name` in the directory that `path` is in, for the caller to free. */
static char *beside(const char *path, const char *name)
{
    return xasprintf("%.*s%s", *name == '/' ? 0 : (int)(text_base_name(path) - path), path, name);
}

static bool is_in_proc(const char *path)
{
    char *directory = beside(path, ".");
    struct statfs system;
    bool found = !statfs(directory, &system) && system.f_type == PROC_SUPER_MAGIC;
    free(directory);
    return found;
}

/* Stops at a link in /proc, which stands for an open file rather than a path. The end need not exist. */
static char *follow_links(const char *path)
{
    char *current = xstrdup(path), link[PATH_MAX];
    for (int i = 0; i < MOST_LINKS && !is_in_proc(current); i++) {
        ssize_t length = readlink(current, link, sizeof link - 1);
        if (length < 0)
            break;
        link[length] = '\0';
        char *next = beside(current, link);
        free(current);
        current = next;
    }
    return current;
}

static bool is_open_on(int fd, const struct stat *file)
{
    struct stat status;
    return !fstat(fd, &status) && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static int duplicate_for_writing(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    errno = EBADF;
    return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* /dev/stdout and /dev/fd/N share the descriptor and its position: reopening a file would write over what
 * others put there, and a socket cannot be reopened at all. A FIFO waits for its reader, as in the shell. */
static int open_stream(const char *path, const struct stat *file)
{
    char *end = NULL;
    long number = strtol(text_base_name(path), &end, 10);
    if (is_in_proc(path) && !*end && number >= 0 && number <= INT_MAX && is_open_on((int)number, file))
        return duplicate_for_writing((int)number);
    return open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
}

/* For the caller to free. */
static char *temporary_name(const char *target)
{
    char name[32];
    snprintf(name, sizeof name, ".pmp-%016llx",
             (unsigned long long)hash_number((uint64_t)clock_now() ^ (uint64_t)getpid() << 40));
    return beside(target, name);
}

/* A new file beside `target`. Where the file system allows, it has no name yet, so that a kill leaves nothing
 * behind; `*path` is NULL then. */
static int create_temporary(const char *target, mode_t mode, char **path)
{
    char *directory = beside(target, ".");
    int fd = access("/proc/self/fd", X_OK) ? -1 : open(directory, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    free(directory);
    *path = fd < 0 ? temporary_name(target) : NULL;
    return fd < 0 ? open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) : fd;
}

static bool check_replaceable(const Output *output, bool exists, Error *error)
{
    if (exists && faccessat(AT_FDCWD, output->target, W_OK, AT_EACCESS))
        return fail(output, errno, error);
    char *path = NULL;
    int fd = create_temporary(output->target, 0600, &path), cause = errno;
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && path)
        unlink(path);
    free(path);
    if (fd >= 0)
        return true;
    fail(output, cause, error);
    if (cause == ENOENT)
        return error_advise(error, "Create its directory first.");
    return exists &&
           error_advise(error, "The file is replaced as a whole, so its directory must be writable too.");
}

static bool open_path(Output *output, const char *path, Error *error)
{
    struct stat status;
    bool exists = !stat(path, &status);
    if (!exists && (errno != ENOENT || !*text_base_name(path)))
        return fail(output, errno, error);
    char *target = follow_links(path);
    if (!exists || (S_ISREG(status.st_mode) && !is_in_proc(target))) {
        output->target = target;
        return check_replaceable(output, exists, error);
    }
    output->fd = open_stream(target, &status);
    int cause = errno;
    free(target);
    return output->fd >= 0 || fail(output, cause, error);
}

Output *output_open(const char *path, const Format *format, Error *error)
{
    bool standard = !path || !strcmp(path, "-");
    Output *output = xmalloc(sizeof *output);
    *output =
        (Output){.format = format, .name = text_printable(standard ? "standard output" : path), .fd = -1};
    if (standard)
        output->fd = duplicate_for_writing(STDOUT_FILENO);
    bool opened = standard ? output->fd >= 0 || fail(output, errno, error) : open_path(output, path, error);
    if (opened && format->binary && output->fd >= 0 && isatty(output->fd)) {
        error_set(error, "cannot write %s to a terminal: it is binary", format->name);
        opened = error_advise(error, "Name a file with -o, or redirect the output.");
    }
    if (opened)
        return output;
    output_close(output);
    return NULL;
}

void output_close(Output *output)
{
    if (!output)
        return;
    if (output->fd >= 0)
        close(output->fd);
    VECTOR_FREE(&output->rendered);
    free(output->name);
    free(output->target);
    free(output);
}

bool output_shares(const Output *output, int fd)
{
    struct stat status;
    if (fstat(output->fd, &status))
        return false;
    /* /dev/tty is another file for the same terminal. */
    return is_open_on(fd, &status) || (tcgetsid(fd) >= 0 && tcgetsid(fd) == tcgetsid(output->fd));
}

bool output_is_replaceable(const Output *output)
{
    return output->target;
}

/* Unlike open_memstream, this grows by realloc, which moves a large block without copying it. */
static ssize_t append_rendered(void *cookie, const char *bytes, size_t size)
{
    Output *output = cookie;
    VECTOR_RESERVE(&output->rendered, output->rendered.count + size + 1);
    memcpy(output->rendered.items + output->rendered.count, bytes, size);
    output->rendered.count += size;
    return (ssize_t)size;
}

/* A serial line does not know its size. */
static size_t terminal_columns(int fd)
{
    struct winsize size;
    if (fd < 0 || !isatty(fd))
        return 0;
    return !ioctl(fd, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

bool output_render(Output *output, const Report *report, ReportProgress *progress, Error *error)
{
    output->rendered.count = 0;
    FILE *out = fopencookie(output, "w", (cookie_io_functions_t){.write = append_rendered});
    if (!out)
        return fail(output, errno, error);
    Report fitted = *report;
    fitted.columns = terminal_columns(output->fd);
    /* A file keeps only the last write, so it always gets the whole report. */
    bool written = progress && !output->target
                       ? format_write_interim(output->format, &fitted, progress, out, error)
                       : output->format->write(&fitted, out, error);
    fclose(out);
    return written;
}

/* These return 0, or the errno of the failure. */
static int write_rendered(const Output *output, int fd)
{
    for (size_t done = 0; done < output->rendered.count;) {
        ssize_t written = write(fd, output->rendered.items + done, output->rendered.count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int write_to_disk(const Output *output, int fd)
{
    int cause = fd < 0 ? errno : write_rendered(output, fd);
    return !cause && fdatasync(fd) && errno != EINVAL ? errno : cause;
}

static int close_after(int fd, int cause)
{
    return fd >= 0 && close(fd) && !cause ? errno : cause;
}

/* A link cannot replace a file, so where there is one this takes a temporary name, and sets `*path`. */
static int give_name(const Output *output, int fd, char **path)
{
    DescriptorLink link = file_link_of(fd);
    if (!linkat(AT_FDCWD, link.path, AT_FDCWD, output->target, AT_SYMLINK_FOLLOW))
        return 0;
    *path = temporary_name(output->target);
    return linkat(AT_FDCWD, link.path, AT_FDCWD, *path, AT_SYMLINK_FOLLOW) ? errno : 0;
}

/* A file that cannot be given back to its owner or group must not open up to ours. */
static void copy_access(int fd, const struct stat *old)
{
    bool same_group = !fchown(fd, old->st_uid, old->st_gid) || !fchown(fd, (uid_t)-1, old->st_gid);
    fchmod(fd, old->st_mode & (same_group ? 0777 : 0707));
}

static int replace_file(const Output *output)
{
    struct stat old;
    bool exists = !stat(output->target, &old);
    char *path = NULL;
    int fd = create_temporary(output->target, exists ? 0600 : 0666, &path);
    if (fd >= 0 && exists)
        copy_access(fd, &old);
    int cause = write_to_disk(output, fd);
    cause = close_after(fd, cause || path ? cause : give_name(output, fd, &path));
    bool complete = !cause;
    if (complete && path && rename(path, output->target))
        cause = errno;
    if (cause && fd >= 0 && path)
        unlink(path);
    free(path);
    /* A mount point, or another's file in a sticky directory, can be written but not replaced. */
    if (!complete || !exists || (cause != EBUSY && cause != EPERM))
        return cause;
    fd = open(output->target, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW);
    return close_after(fd, write_to_disk(output, fd));
}

Delivery output_deliver(Output *output, Error *error)
{
    int cause = output->target ? replace_file(output) : write_rendered(output, output->fd);
    VECTOR_FREE(&output->rendered);
    if (!cause)
        return DELIVERED;
    fail(output, cause, error);
    return cause == EPIPE || cause == ECONNRESET ? DELIVERY_PIPE_CLOSED : DELIVERY_FAILED;
}
