/* A process that waits for its child. It prints the name of what it waits on.
 *
 *   peers KIND FOLDER
 *
 *   pipe|pair|unix|tcp|tcp6   ask waits for each answer, which the child gives from slow_answer
 *   flock|posix|ofd           ask waits for a lock on a file, which the child holds in slow_answer
 *   range                     as posix; and an earlier child, in other_range, locks other bytes
 *   child                     ask waits for the child, which is in slow_answer, to exit
 *   crossed                   each holds the flock that the other wants
 *   full                      it waits for the exit of a child that has filled their pipe
 *   prefork                   it waits for the exit of a child that waits for its orders
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { UNSUPPORTED = 77 };

static const char *mode, *folder;
static char name[108], bulk[1 << 20];
static volatile long sink;

static bool is(const char *wanted)
{
    return !strcmp(mode, wanted);
}

static void announce(void)
{
    puts(name);
    fflush(stdout);
}

static bool is_child(void)
{
    bool is_new = !fork();
    alarm(120);
    return is_new;
}

static KEEP void slow_answer(bool for_ever)
{
    do
        usleep(100000);
    while (for_ever);
    sink++;
}

static KEEP void other_range(void)
{
    for (;; sink++)
        pause();
}

static void lock_file(const char *file, off_t start)
{
    snprintf(name, sizeof name, "%s/%s", folder, file);
    int fd = open(name, O_RDWR | O_CREAT, 0600);
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = 10};
    if (is("flock") || is("crossed") ? flock(fd, LOCK_EX)
                                     : fcntl(fd, is("ofd") ? F_OFD_SETLKW : F_SETLKW, &range))
        exit(2);
}

static KEEP void ask(int to, int from)
{
    char byte = 0;
    announce();
    if (is("child") || is("full") || is("prefork"))
        wait(NULL);
    else if (to < 0)
        lock_file("a", 105);
    while (to >= 0 && write(to, &byte, 1) == 1 && read(from, &byte, 1) == 1)
        continue;
    sink++;
}

static void connect_ends(int ends[2])
{
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    snprintf(local.sun_path, sizeof local.sun_path, "%s/socket", folder);
    struct sockaddr *address = is("unix") ? (void *)&local : is("tcp") ? (void *)&four : (void *)&six;
    socklen_t size = is("unix") ? sizeof local : is("tcp") ? sizeof four : sizeof six;
    int listener = socket(address->sa_family, SOCK_STREAM, 0);
    ends[0] = socket(address->sa_family, SOCK_STREAM, 0);
    if (bind(listener, address, size) || listen(listener, 1) || getsockname(listener, address, &size) ||
        connect(ends[0], address, size))
        exit(UNSUPPORTED);
    ends[1] = accept(listener, NULL, NULL);
    if (is("unix"))
        strcpy(name, local.sun_path);
    else
        sprintf(name, is("tcp") ? "127.0.0.1:%d" : "[::1]:%d",
                ntohs(is("tcp") ? four.sin_port : six.sin6_port));
}

static void converse(void)
{
    int questions[2], answers[2];
    strcpy(name, is("pair") ? "socket pair" : "pipe");
    if (is("pipe") || is("full") || is("prefork")) {
        if (pipe(questions) || pipe(answers))
            exit(2);
    } else {
        if (!is("pair"))
            connect_ends(answers);
        else if (socketpair(AF_UNIX, SOCK_STREAM, 0, answers))
            exit(2);
        questions[0] = dup(answers[1]);
        questions[1] = dup(answers[0]);
    }
    bool answering = is_child();
    close(questions[answering]);
    close(answers[!answering]);
    if (!answering)
        ask(questions[1], answers[0]);
    if (is("full"))
        sink += write(answers[1], bulk, sizeof bulk);
    while (read(questions[0], bulk, 1) == 1) {
        slow_answer(false);
        sink += write(answers[1], bulk, 1);
    }
}

static void contend_for_file(void)
{
    int held[2];
    if (pipe(held))
        exit(2);
    if (is("crossed"))
        lock_file("b", 0);
    for (off_t start = is("range") ? 0 : 100; start <= 100; start += 100) {
        if (!is_child()) {
            sink += read(held[0], bulk, 1);
            continue;
        }
        close(held[1] + 1); /* its parent's locked file, if there is one */
        lock_file("a", start);
        sink += write(held[1], bulk, 1);
        if (is("crossed"))
            lock_file("b", 0);
        start ? slow_answer(true) : other_range();
    }
    snprintf(name, sizeof name, "%s/a", folder);
    ask(-1, -1);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    mode = argv[1];
    folder = argv[2];
    strcpy(name, "child peers");
    if (is("child"))
        is_child() ? slow_answer(true) : ask(-1, -1);
    else if (is("flock") || is("posix") || is("ofd") || is("range") || is("crossed"))
        contend_for_file();
    else
        converse();
    return 0;
}
