/* Computes and makes one large transfer, in turn, until SIGTERM. Then prints how many came back short, and
 * how many it made. Undisturbed, only those of "nonblocking", "stream" and "tail" are short.
 *
 *   transfers pipe|writev|socket|sendmsg|waitall|zero|urandom|getrandom|nonblocking|stream
 *   transfers sendfile|copy|tail      from file to file; tail asks for more than there is
 */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { SIZE = 4 << 20, STEPS = 4000000 };

static char bulk[SIZE];
static const char *kind;
static volatile sig_atomic_t finished;
static volatile unsigned long sink;

static bool is(const char *name)
{
    return !strcmp(kind, name);
}

static KEEP void compute(void)
{
    for (unsigned long i = 0; i < STEPS; i++)
        sink += i;
}

static bool copies_files(void)
{
    return is("sendfile") || is("copy") || is("tail");
}

static bool copy_file(int from)
{
    static int to;
    to = to ? to : memfd_create("copy", 0);
    lseek(to, 0, SEEK_SET);
    lseek(from, is("tail") ? SIZE - 100 : 0, SEEK_SET);
    return (is("copy") ? copy_file_range(from, &(off64_t){0}, to, NULL, SIZE, 0)
                       : sendfile(to, from, NULL, SIZE)) == SIZE;
}

static int make_file(void)
{
    int fd = memfd_create("original", 0);
    return write(fd, bulk, SIZE) == SIZE ? fd : -1;
}

static KEEP bool transfer(int fd)
{
    if (copies_files())
        return copy_file(fd);
    struct iovec halves[] = {{bulk, SIZE / 2}, {bulk, SIZE / 2}};
    ssize_t moved = is("writev")      ? writev(fd, halves, 2)
                    : is("sendmsg")   ? sendmsg(fd, &(struct msghdr){.msg_iov = halves, .msg_iovlen = 2}, 0)
                    : is("waitall")   ? recv(fd, bulk, SIZE, MSG_WAITALL)
                    : is("getrandom") ? getrandom(bulk, SIZE, 0)
                    : is("pipe") || is("socket") || is("nonblocking") ? write(fd, bulk, SIZE)
                                                                      : read(fd, bulk, SIZE);
    return moved == SIZE;
}

static int connect_to_peer(void)
{
    int ends[2];
    if (is("pipe") || is("writev") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        _exit(2);
    if (!fork()) {
        close(ends[1]);
        while ((is("waitall") || is("stream") ? write(ends[0], bulk, SIZE) : read(ends[0], bulk, SIZE)) > 0)
            continue;
        _exit(0);
    }
    if (is("nonblocking"))
        fcntl(ends[1], F_SETFL, O_NONBLOCK);
    return ends[1];
}

static void finish(int signal)
{
    finished = signal;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    kind = argv[1];
    int fd = is("zero")       ? open("/dev/zero", O_RDONLY)
             : is("urandom")  ? open("/dev/urandom", O_RDONLY)
             : copies_files() ? make_file()
                              : connect_to_peer();
    signal(SIGTERM, finish);
    puts("ready");
    fflush(stdout);
    long cut = 0, made = 0;
    for (; !finished; made++) {
        if (!is("nonblocking") && !is("stream") && !is("tail"))
            compute();
        cut += !transfer(fd) && !finished;
    }
    printf("%ld %ld\n", cut, made);
    return 0;
}
