/* Where reports go. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/output.h"
#include "sketch.h"

#define FOLDED "main;work 3\n"

static char folder[64];
static Profile *profile;
static Error error;

static int enter_folder(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    profile = sketch_create();
    sketch_run(profile, 0, "main;work", 3);
    snprintf(folder, sizeof folder, "/tmp/pmp-output-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int leave_folder(void **state)
{
    (void)state;
    profile_destroy(profile);
    glob_t litter;
    int found = glob(".pmp-*", 0, NULL, &litter) == 0;
    globfree(&litter);
    return chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) || found;
}

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static const char *drain(int fd)
{
    static char text[4096];
    ssize_t size = read(fd, text, sizeof text - 1);
    text[size < 0 ? 0 : size] = '\0';
    close(fd);
    return text;
}

static const char *contents(const char *path)
{
    return drain(open(path, O_RDONLY | O_CLOEXEC));
}

static Output *opened(const char *path)
{
    Output *output = output_open(path, format_named("folded"), &error);
    assert_non_null(output);
    return output;
}

static Output *opened_fd(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    return opened(path);
}

static Delivery finish(Output *output)
{
    assert_true(output_render(output, &(Report){.profile = profile}, NULL, &error));
    Delivery delivery = output_deliver(output, &error);
    output_close(output);
    return delivery;
}

static void opening_changes_no_file(void **state)
{
    (void)state;
    put("old", "earlier");
    output_close(opened("old"));
    output_close(opened("new"));
    assert_string_equal(contents("old"), "earlier");
    assert_int_equal(access("new", F_OK), -1);
}

static void check_refused(const char *path, const char *message)
{
    assert_null(output_open(path, format_named("folded"), &error));
    assert_string_equal(error.message, message);
}

static void bad_paths_are_refused_at_once(void **state)
{
    (void)state;
    put("file", "");
    assert_int_equal(symlink("loop", "loop"), 0);
    check_refused("none/x", "cannot write none/x: No such file or directory");
    check_refused("none/", "cannot write none/: No such file or directory");
    check_refused("file/x", "cannot write file/x: Not a directory");
    check_refused(".", "cannot write .: Is a directory");
    check_refused("loop", "cannot write loop: Too many levels of symbolic links");
    if (geteuid() && !chmod("file", 0444))
        check_refused("file", "cannot write file: Permission denied");
}

static void replacing_keeps_the_mode_and_follows_links(void **state)
{
    (void)state;
    assert_int_equal(mkdir("sub", 0700), 0);
    put("sub/real", "earlier");
    assert_int_equal(chmod("sub/real", 0640) || symlink("real", "sub/link") || symlink("sub/link", "out") ||
                         symlink("sub/made", "dangling"),
                     0);
    int reader = open("out", O_RDONLY | O_CLOEXEC);
    assert_int_equal(finish(opened("out")), DELIVERED);
    assert_string_equal(drain(reader), "earlier");
    assert_string_equal(contents("sub/real"), FOLDED);
    struct stat status;
    assert_true(!stat("out", &status) && (status.st_mode & 0777) == 0640);
    assert_true(!lstat("out", &status) && S_ISLNK(status.st_mode));

    mode_t mask = umask(022);
    assert_int_equal(finish(opened("dangling")), DELIVERED);
    umask(mask);
    assert_true(!stat("sub/made", &status) && (status.st_mode & 0777) == 0644);
}

static void a_failed_write_leaves_the_earlier_file(void **state)
{
    (void)state;
    put("out", "earlier");
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, limit.rlim_max});
    Delivery delivery = finish(opened("out"));
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(delivery, DELIVERY_FAILED);
    assert_string_equal(error.message, "cannot write out: File too large");
    assert_string_equal(contents("out"), "earlier");
}

static void a_descriptor_is_written_where_it_stands(void **state)
{
    (void)state;
    int fd = open("log", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(write(fd, "<", 1), 1);
    Output *output = opened_fd(fd);
    assert_false(output_is_replaceable(output));
    assert_int_equal(finish(output), DELIVERED);
    assert_int_equal(write(fd, ">", 1), 1);
    close(fd);
    assert_string_equal(contents("log"), "<" FOLDED ">");
}

static void a_fifo_is_written_in_place(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("fifo", 0600), 0);
    int reader = open("fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    assert_int_equal(finish(opened("fifo")), DELIVERED);
    assert_string_equal(drain(reader), FOLDED);
}

static void a_closed_pipe_is_not_a_full_disk(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    Output *output = opened_fd(ends[1]);
    close(ends[0]);
    close(ends[1]);
    assert_int_equal(finish(output), DELIVERY_PIPE_CLOSED);
    assert_int_equal(finish(opened("/dev/full")), DELIVERY_FAILED);
    assert_string_equal(error.message, "cannot write /dev/full: No space left on device");
}

static void an_interim_report_to_a_file_is_whole(void **state)
{
    (void)state;
    profile->processes.items[0].gil = (GilFacts){.kind = GIL_PRESENT, .ticks = 100, .held_ticks = 30};
    Output *output = output_open("gil", format_named("gil"), &error);
    ReportProgress *progress = &(ReportProgress){0};
    assert_true(output_render(output, &(Report){.profile = profile}, progress, &error));
    assert_int_equal(output_deliver(output, &error), DELIVERED);
    assert_string_equal(contents("gil"), sketch_render("gil", &(Report){.profile = profile}));
    output_close(output);
}

static void file_names_imply_formats(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"a.txt", "stacks"},    {"a.b.folded", "folded"},
                                           {"a.json", "json"},     {"a.speedscope.json", "speedscope"},
                                           {"a.pb.gz", "pprof"},   {"x/callgrind.out.7", "callgrind"},
                                           {"A.SVG", "flamegraph"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(format_for_path(cases[i][0])->name, cases[i][1]);
    assert_null(format_for_path("a.svg/out"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(opening_changes_no_file, enter_folder, leave_folder),
        cmocka_unit_test_setup_teardown(bad_paths_are_refused_at_once, enter_folder, leave_folder),
        cmocka_unit_test_setup_teardown(replacing_keeps_the_mode_and_follows_links, enter_folder,
                                        leave_folder),
        cmocka_unit_test_setup_teardown(a_failed_write_leaves_the_earlier_file, enter_folder, leave_folder),
        cmocka_unit_test_setup_teardown(a_descriptor_is_written_where_it_stands, enter_folder, leave_folder),
        cmocka_unit_test_setup_teardown(a_fifo_is_written_in_place, enter_folder, leave_folder),
        cmocka_unit_test_setup_teardown(a_closed_pipe_is_not_a_full_disk, enter_folder, leave_folder),
        cmocka_unit_test_setup_teardown(an_interim_report_to_a_file_is_whole, enter_folder, leave_folder),
        cmocka_unit_test_setup_teardown(file_names_imply_formats, enter_folder, leave_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
