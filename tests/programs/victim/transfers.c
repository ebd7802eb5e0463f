/* Large transfers, which come back short only if interrupted. */
#include "victim.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static char bulk[4 << 20], chunk[16 << 10];
static int peer_fd;

static void *drain(void *unused)
{
    while (read(peer_fd, chunk, sizeof chunk))
        continue;
    return unused;
}

/* These two leave the transfer asleep, and partly done, for the whole run. */
static void *drain_at_end(void *unused)
{
    await_end();
    return drain(unused);
}

static void *feed_at_end(void *unused)
{
    while (write(peer_fd, chunk, sizeof chunk))
        await_end();
    return unused;
}

static ssize_t write_bulk(int fd)
{
    return write(fd, bulk, sizeof bulk);
}

static ssize_t read_bulk(int fd)
{
    return read(fd, bulk, sizeof bulk);
}

static ssize_t receive_bulk(int fd)
{
    return recv(fd, bulk, sizeof bulk, MSG_WAITALL);
}

static KEEP void repeat_transfer(ssize_t (*call)(int), int fd)
{
    while (running()) {
        ssize_t size = call(fd);
        if (size < 0)
            count_failure();
        else if (size != sizeof bulk)
            shared->short_transfers++;
        shared->operations++;
    }
}

static void transfer_with_peer(bool over_pipe, ssize_t (*call)(int), void *(*peer)(void *))
{
    int pair[2];
    MUST(over_pipe ? pipe(pair) : socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    peer_fd = pair[0];
    spawn(peer, NULL);
    repeat_transfer(call, pair[1]);
}

static void write_full_pipe(void)
{
    transfer_with_peer(true, write_bulk, drain_at_end);
}

static void write_full_socket(void)
{
    transfer_with_peer(false, write_bulk, drain_at_end);
}

static void receive_all(void)
{
    transfer_with_peer(false, receive_bulk, feed_at_end);
}

/* In these two the thread is mostly running in the kernel. */
static void write_fast_pipe(void)
{
    transfer_with_peer(true, write_bulk, drain);
}

static void read_zeros(void)
{
    repeat_transfer(read_bulk, MUST(open("/dev/zero", O_RDONLY)));
}

const Mode transfer_modes[] = {
    {.name = "pipe-write", .run = write_full_pipe}, {.name = "socket-write", .run = write_full_socket},
    {.name = "waitall", .run = receive_all},        {.name = "pipe-fast", .run = write_fast_pipe},
    {.name = "zero-read", .run = read_zeros},       {0},
};
