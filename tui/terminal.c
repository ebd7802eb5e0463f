#include "tui/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tui/terminal_signals.h"

enum { ESCAPE_DELAY_MS = 20, BACKGROUND_CHECK_MS = 200, MOST_MOUSE_EVENTS = 16 };

static struct {
    SCREEN *screen;
    FILE *in, *out;
    bool ours;
    MEVENT mouse[MOST_MOUSE_EVENTS]; /* yet to be read, earliest last */
    size_t mouse_count;
} terminal;

static const struct {
    int code;
    uint32_t key;
} function_keys[] = {
    {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
    {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
    {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
    {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
    {KEY_BTAB, PRESS_BACK_TAB}, {KEY_BACKSPACE, PRESS_BACKSPACE},
    {KEY_DC, PRESS_DELETE},     {KEY_ENTER, PRESS_ENTER},
    {KEY_F(1), PRESS_F1},
};

/* Over ssh and in multiplexers, TERM often names a near relative of the real terminal. */
static const struct {
    const char *sequence;
    int code;
} common_sequences[] = {
    {"\033[A", KEY_UP},     {"\033[B", KEY_DOWN},   {"\033[C", KEY_RIGHT}, {"\033[D", KEY_LEFT},
    {"\033[H", KEY_HOME},   {"\033OH", KEY_HOME},   {"\033[1~", KEY_HOME}, {"\033[7~", KEY_HOME},
    {"\033[F", KEY_END},    {"\033OF", KEY_END},    {"\033[4~", KEY_END},  {"\033[8~", KEY_END},
    {"\033[5~", KEY_PPAGE}, {"\033[6~", KEY_NPAGE}, {"\033[3~", KEY_DC},   {"\033[Z", KEY_BTAB},
};

/* ssh forwards the names of locales that the server may not have. */
static void adopt_character_set(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    if (setlocale(LC_CTYPE, ""))
        return;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = getenv(variables[i]);
        if (!name || !*name)
            continue;
        if (strcasestr(name, "UTF-8") || strcasestr(name, "UTF8"))
            setlocale(LC_CTYPE, "C.UTF-8");
        return;
    }
}

static FILE *open_stream(int standard_fd, const char *mode)
{
    int fd = isatty(standard_fd) ? fcntl(standard_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                 : open("/dev/tty", O_RDWR | O_CLOEXEC);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, mode);
    if (!stream && fd >= 0)
        close(fd);
    return stream;
}

static void close_streams(void)
{
    if (terminal.in)
        fclose(terminal.in);
    if (terminal.out)
        fclose(terminal.out);
    terminal.in = terminal.out = NULL;
}

static bool open_streams(Error *error)
{
    terminal.in = open_stream(STDIN_FILENO, "r");
    terminal.out = open_stream(STDOUT_FILENO, "w");
    if (terminal.in && terminal.out)
        return true;
    close_streams();
    return error_set(error, "cannot show the live view: there is no terminal");
}

static bool in_foreground(void)
{
    pid_t group = tcgetpgrp(fileno(terminal.out));
    return group <= 0 || group == getpgrp();
}

static bool check_type(Error *why)
{
    const char *type = getenv("TERM");
    int status = 0;
    if (!type || !*type)
        return error_set(why, "cannot show the live view: TERM is not set");
    if (setupterm(type, fileno(terminal.out), &status) != OK)
        return error_set(why, "cannot show the live view: the terminal type in TERM is unknown");
    bool addressable = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return addressable || error_set(why, "cannot show the live view: TERM=%s cannot move its cursor", type);
}

bool terminal_is_usable(Error *why)
{
    adopt_character_set();
    if (!open_streams(why))
        return false;
    bool usable = check_type(why) &&
                  (in_foreground() || error_set(why, "cannot show the live view: pmp is a background job"));
    close_streams();
    if (usable)
        terminal_signals_watch_crashes();
    return usable;
}

/* What endwin would send, for the signal handlers that cannot call it. */
static char *leaving_sequence(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    char *sequence = xstrdup(tigetstr("kmous") ? "\033[?1002l\033[?1006;1000l" : "");
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        const char *part = tigetstr(capabilities[i]);
        if (!part)
            continue;
        const char *padding = strstr(part, "$<");
        char *longer =
            xasprintf("%s%.*s", sequence, padding ? (int)(padding - part) : (int)strlen(part), part);
        free(sequence);
        sequence = longer;
    }
    return sequence;
}

static void adopt_size(void)
{
    struct winsize size;
    if (!ioctl(fileno(terminal.out), TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    terminal_invalidate();
}

/* Curses asks only for presses and releases. A terminal that lacks this mode still reports a drag's end. */
static void report_drags(bool wanted)
{
    if (!has_mouse())
        return;
    if (wanted)
        refresh(); /* or curses would set its own mode after this one */
    fputs(wanted ? "\033[?1002h" : "\033[?1002l", terminal.out);
    fflush(terminal.out);
}

static void configure(void)
{
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    curs_set(0);
    set_escdelay(ESCAPE_DELAY_MS);
    mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | REPORT_MOUSE_POSITION | BUTTON4_PRESSED | BUTTON5_PRESSED,
              NULL);
    mouseinterval(0);
    for (size_t i = 0; i < COUNT_OF(common_sequences); i++)
        if (!key_defined(common_sequences[i].sequence))
            define_key(common_sequences[i].sequence, common_sequences[i].code);
    adopt_size();
}

bool terminal_open(Error *error)
{
    if (!open_streams(error))
        return false;
    /* First, because curses installs handlers of its own where it finds none. */
    if (!terminal_signals_install(fileno(terminal.out), error)) {
        close_streams();
        return false;
    }
    terminal.screen = newterm(NULL, terminal.out, terminal.in);
    if (!terminal.screen) {
        terminal_signals_remove();
        close_streams();
        return error_set(error, "cannot show the live view: curses cannot use this terminal");
    }
    char *sequence = leaving_sequence();
    terminal_signals_set_rescue(sequence);
    free(sequence);
    configure();
    terminal.ours = true;
    terminal_signals_arm_rescue(true);
    report_drags(true);
    return true;
}

static void hand_back(void)
{
    if (!terminal.ours)
        return;
    /* The shell may have taken the terminal already, if it saw another process of the job stop. */
    sigset_t background_write, before;
    sigemptyset(&background_write);
    sigaddset(&background_write, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &background_write, &before);
    report_drags(false);
    endwin();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    terminal_signals_arm_rescue(false);
    terminal.ours = false;
}

static void take_back(void)
{
    if (!in_foreground()) {
        hand_back();
        return;
    }
    terminal_signals_arm_rescue(true);
    reset_prog_mode();
    bool was_ours = terminal.ours;
    terminal.ours = true;
    adopt_size();
    if (!was_ours)
        report_drags(true);
}

void terminal_close(void)
{
    hand_back();
    delscreen(terminal.screen);
    terminal_signals_remove();
    close_streams();
}

bool terminal_is_ours(void)
{
    return terminal.ours;
}

bool terminal_wait(int64_t timeout, int quit_fd, int nudge_fd)
{
    enum { KEYS, SIGNALS, QUIT, NUDGE };
    struct pollfd watched[] = {
        [KEYS] = {.fd = fileno(terminal.in), .events = terminal.ours ? POLLIN : 0},
        [SIGNALS] = {.fd = terminal_signals_fd(), .events = POLLIN},
        [QUIT] = {.fd = quit_fd, .events = POLLIN},
        [NUDGE] = {.fd = nudge_fd, .events = POLLIN},
    };
    int milliseconds = timeout < 0 ? -1 : (int)((timeout + MILLISECOND - 1) / MILLISECOND);
    /* No signal tells a running job of fg. */
    poll(watched, COUNT_OF(watched), terminal.ours ? milliseconds : BACKGROUND_CHECK_MS);
    if ((watched[KEYS].revents & (POLLHUP | POLLERR | POLLNVAL)) || watched[QUIT].revents)
        return false;
    unsigned events = terminal_signals_take();
    if (events & SIGNALLED_STOP) {
        hand_back();
        terminal_signals_stop_process();
    }
    if (events || !terminal.ours)
        take_back();
    return true;
}

static bool read_mouse(Input *input)
{
    static const struct {
        mmask_t mask;
        uint32_t key;
    } kinds[] = {{BUTTON1_PRESSED, PRESS_CLICK},
                 {BUTTON1_RELEASED, PRESS_RELEASE},
                 {BUTTON4_PRESSED, PRESS_WHEEL_UP},
                 {BUTTON5_PRESSED, PRESS_WHEEL_DOWN},
                 {REPORT_MOUSE_POSITION, PRESS_DRAG}};
    while (terminal.mouse_count) {
        const MEVENT *event = &terminal.mouse[--terminal.mouse_count];
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            if (event->bstate & kinds[i].mask) {
                *input = (Input){kinds[i].key, event->y, event->x};
                return true;
            }
    }
    return false;
}

static bool read_function_key(int code, Input *input)
{
    if (code == KEY_MOUSE) {
        /* One key stands for all the events that came together, and curses gives the latest first. */
        while (terminal.mouse_count < MOST_MOUSE_EVENTS &&
               getmouse(&terminal.mouse[terminal.mouse_count]) == OK)
            terminal.mouse_count++;
        return read_mouse(input);
    }
    for (size_t i = 0; i < COUNT_OF(function_keys); i++)
        if (function_keys[i].code == code) {
            *input = (Input){.key = function_keys[i].key};
            return true;
        }
    return false;
}

/* After an Esc: drops the rest of a key that curses does not know, whose bytes would act as keys. */
static bool drop_control_sequence(void)
{
    int byte = getch();
    if (byte != '[') {
        if (byte != ERR)
            ungetch(byte);
        return false;
    }
    do
        byte = getch();
    while (byte >= ' ' && byte < '@');
    return true;
}

bool terminal_read(Input *input)
{
    enum { DELETE_CHARACTER = 0x7f };
    wint_t code = 0;
    int kind = ERR;
    if (!terminal.ours)
        return false;
    if (read_mouse(input))
        return true;
    /* Or else curses would show a half-drawn screen before it reads. */
    wnoutrefresh(stdscr);
    while ((kind = get_wch(&code)) == KEY_CODE_YES ||
           (kind == OK && code == PRESS_ESCAPE && drop_control_sequence()))
        if (kind == KEY_CODE_YES && read_function_key((int)code, input))
            return true;
    if (kind == ERR)
        return false;
    *input = (Input){.key = code};
    if (code == DELETE_CHARACTER || code == '\b')
        input->key = PRESS_BACKSPACE;
    else if (code == '\r')
        input->key = PRESS_ENTER;
    return true;
}

void terminal_flush(void)
{
    refresh();
}

void terminal_invalidate(void)
{
    clearok(curscr, true);
}
