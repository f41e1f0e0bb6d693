/* The user's git pager. It is a program on the host, so it only ever gets escaped text. */
#include "command.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "weir/sys/git.h"

static struct process pager;
static int terminal = -1; /* standard output, while that is the pager's */

bool output_is_terminal(void)
{
    return terminal >= 0 || isatty(STDOUT_FILENO);
}

static char *ask_git(const char *const *arguments)
{
    AUTO_BUFFER struct buffer output = {0};
    git_run(&(struct git_run){NULL, arguments, .as_configured = true}, &output, &(struct error){0});
    return output.length ? str_copy(str_trim(output.data)) : NULL;
}

/* pager.diff is a switch or a command. NULL for no pager. */
static char *pager_command(void)
{
    AUTO_FREE char *own = ask_git(GIT_ARGUMENTS("config", "--type=bool-or-str", "--get", "pager.diff"));
    if (own && !str_equal(own, "true") && (str_equal(own, "false") || !getenv("GIT_PAGER")))
        return str_equal(own, "false") ? NULL : TAKE(own);
    AUTO_FREE char *usual = ask_git(GIT_ARGUMENTS("var", "GIT_PAGER"));
    return !usual || !*usual || str_equal(usual, "cat") ? NULL : TAKE(usual);
}

void pager_open(void)
{
    AUTO_FREE char *command = isatty(STDOUT_FILENO) ? pager_command() : NULL;
    int ends[2];
    if (!command || pipe2(ends, O_CLOEXEC) < 0)
        return;
    AUTO_FD int theirs = ends[0], ours = ends[1];
    /* If the pager is not installed, the text is still shown. */
    AUTO_FREE char *line = str_format("%s\n[ $? != 127 ] || cat", command);
    setenv("LESS", "FRX", 0);
    setenv("LV", "-c", 0);
    const struct fd_move moves[] = {{theirs, STDIN_FILENO}, {STDOUT_FILENO, STDOUT_FILENO}};
    const struct spawn spawn = {
        .argv = (char *[]){"sh", "-c", line, NULL}, .fds = moves, .fd_count = ARRAY_LENGTH(moves)};
    if (process_spawn(&spawn, &pager, &(struct error){0}) < 0)
        return;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN); /* it is the pager's */
    terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(ours, STDOUT_FILENO);
}

void pager_close(void)
{
    fflush(stdout);
    if (terminal < 0)
        return;
    clearerr(stdout);
    dup2(terminal, STDOUT_FILENO);
    fd_close(&terminal);
    process_finish(&pager, -1);
    signal(SIGINT, SIG_DFL);
}
