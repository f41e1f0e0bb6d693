/* Talking with the user at the terminal: confirmations, notices, progress, and the way to the dashboard. */
#include "command.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

enum { PROGRESS_DELAY_MS = 500 };

struct console {
    int64_t opened;
    struct process painter; /* a child that waits out the delay, then paints */
    bool has_progress;
};

bool can_ask(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

char ask_letter(const char *question, const char *const *words)
{
    AUTO_FREE char *safe = text_escape(question);
    fflush(stdout);
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed ahead answers nothing */
    fprintf(stderr, "weir: %s ", safe);
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    if (getline(&line, &capacity, stdin) < 0) {
        fputc('\n', stderr);
        return 0;
    }
    str_lower(line);
    for (const char *answer = str_trim(line); *words; words++)
        if (str_equal(answer, *words) || (answer[0] == **words && !answer[1]))
            return **words;
    return 0;
}

int confirm(const struct arguments *arguments, const char *question, struct error *err)
{
    if (flag_given(arguments, "yes"))
        return 0;
    if (!can_ask())
        return error_set(
            err, "this needs a confirmation, and there is no terminal to ask on; add --yes to give it");
    AUTO_FREE char *asked = str_format("%s [y/N]", question);
    return ask_letter(asked, (const char *[]){"yes", NULL})
               ? 0
               : error_set(err, "not confirmed; nothing was changed");
}

/* Line wrap is off while it is written, so that one erase takes it away. */
static void paint_progress(const char *text)
{
    AUTO_FREE char *safe = text_escape(text);
    dprintf(STDERR_FILENO, "\r\033[K\033[?7lweir: %s\033[?7h\r", safe);
}

static void console_clear(struct console *console)
{
    if (console->painter.pid > 0) {
        process_signal(&console->painter, SIGKILL);
        process_finish(&console->painter, -1);
    }
    if (isatty(STDERR_FILENO) && !clock_ms_until(console->opened + PROGRESS_DELAY_MS) &&
        console->has_progress)
        dprintf(STDERR_FILENO, "\r\033[K");
    console->has_progress = false;
}

/* The caller is about to block, so early progress is left with a child. */
static void show_progress(struct console *console, const char *text)
{
    console->has_progress = true;
    int delay = clock_ms_until(console->opened + PROGRESS_DELAY_MS);
    if (delay == 0) {
        paint_progress(text);
        return;
    }
    console->painter = (struct process){fork(), -1};
    if (console->painter.pid != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fd_close_from(STDERR_FILENO + 1);
    poll(NULL, 0, delay);
    paint_progress(text);
    _exit(0);
}

static void show_output(struct bytes lines)
{
    AUTO_BUFFER struct buffer safe = {0};
    text_escape_lines(&safe, lines);
    fputs(buffer_text(&safe), stdout);
    fflush(stdout);
}

/* The calls of one command may each find the same, as a land's preview and the land itself do. */
static void say_unless_just_said(const char *text)
{
    static char *last;
    if (!str_equal(text, last))
        say("%s", text);
    str_replace(&last, text);
}

static void hear(void *owner, const struct message *report)
{
    struct console *console = owner;
    console_clear(console);
    if (report->kind == &service_says_notice)
        say_unless_just_said(BODY(report, service_says_notice)->text);
    else if (report->kind == &service_says_output)
        show_output(buffer_bytes(&report->payload));
    else if (report->kind == &service_says_progress && isatty(STDERR_FILENO) &&
             !str_equal(getenv("TERM"), "dumb"))
        show_progress(console, BODY(report, service_says_progress)->text);
}

int call_at_console(int interrupt, struct outgoing request, struct message *reply, struct error *err)
{
    struct console console = {.opened = clock_steady_ms()};
    int result = client_call_until(interrupt, request, &(struct interim){&service_reports, hear, &console},
                                   reply, err);
    console_clear(&console);
    return result;
}

int call_and_say(struct outgoing request, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(request, NULL, &reply, err) < 0)
        return -1;
    say("%s", ((const struct confirmation *)reply.content)->done);
    return EXIT_DONE;
}

int hold_signals(struct error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return fd < 0 ? error_errno(err, "waiting for signals") : fd;
}

int spawn_weir(const struct strings *arguments, const char *directory, struct process *out, struct error *err)
{
    static const struct fd_move streams[] = {{STDIN_FILENO, STDIN_FILENO}, {STDOUT_FILENO, STDOUT_FILENO}};
    AUTO_STRINGS struct strings argv = {0};
    strings_take(&argv, program_path());
    strings_add_all(&argv, arguments->items);
    return process_spawn(
        &(struct spawn){
            .argv = argv.items, .directory = directory, .fds = streams, .fd_count = ARRAY_LENGTH(streams)},
        out, err);
}

int dashboard_exec(const char *session_id, struct error *err)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(err, "the dashboard needs a terminal; in a script use `weir ls`, `weir pending` and "
                              "`weir exec` (see `weir help`)");
    AUTO_FREE char *program = helper_path("dashboard");
    fflush(stdout);
    execl(program, program, session_id ? "--attach" : NULL, session_id, NULL);
    return error_errno(err, "cannot run %s", program);
}
