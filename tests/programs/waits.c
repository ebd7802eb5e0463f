/* One named thread in each kind of wait, and one that runs.
 *
 *   waits FIFO
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static int pipe_ends[2], sockets[2], fifo;
static volatile long sink;

static void *read_from(void *fd)
{
    char byte;
    sink += read(*(int *)fd, &byte, 1);
    return NULL;
}

static void *poll_on(void *fd)
{
    sink += poll(&(struct pollfd){.fd = *(int *)fd, .events = POLLIN}, 1, 600 * 1000);
    return NULL;
}

static void *spin(void *unused)
{
    while (sink >= 0)
        sink = 1;
    return unused;
}

static void start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    pthread_setname_np(thread, name);
}

int main(int argc, char **argv)
{
    if (argc != 2 || pipe(pipe_ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
        return 2;
    fifo = open(argv[1], O_RDWR);
    start("on-pipe", read_from, &pipe_ends[0]);
    start("on-socket", read_from, &sockets[0]);
    start("on-path", read_from, &fifo);
    start("polls", poll_on, &pipe_ends[0]);
    start("\033[2J) R\n;", spin, NULL);
    puts("ready");
    fflush(stdout);
    sleep(600);
    return 0;
}
