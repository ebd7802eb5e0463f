#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/version.h"
#include "cli/messages.h"
#include "cli/session.h"

/* If a standard stream is closed, the next file that we open would take its place. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int print_about(Action action)
{
    if (action == ACTION_HELP)
        message_help(stdout);
    else
        puts("pmp " PMP_VERSION);
    if (fflush(stdout) == 0)
        return EXIT_SUCCESS;
    message_remark("cannot write to standard output: %s", strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    reserve_standard_streams();
    Options options;
    Error error;
    int status = EXIT_USAGE;
    if (!options_parse(argc, argv, &options, &error)) {
        if (!error.advice[0])
            error_advise(&error, "See pmp --help.");
        message_error(&error);
    } else if (options.action == ACTION_HELP || options.action == ACTION_VERSION) {
        status = print_about(options.action);
    } else {
        status = session_run(&options);
    }
    options_deinit(&options);
    return status;
}
