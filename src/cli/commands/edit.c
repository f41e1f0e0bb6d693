#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../shared/command.h"
#include "../shared/launch.h"
#include "../shared/ssh.h"

/* No flag stands for this answer, so that a script cannot give it by habit. */
static int confirm_editor(const struct arguments *arguments, const char *editor, struct error *err)
{
    AUTO_CONFIG struct config *config = config_load(NULL, err);
    AUTO_FREE char *question = str_format("The agent can take over %s's remote side, and through that run "
                                          "code on this machine, outside the sandbox. Open it?",
                                          editor);
    if (!config || config->editor.trusted)
        return config ? 0 : -1;
    if (!isatty(STDIN_FILENO))
        return error_set(err,
                         "%s's remote side could run code on this machine; confirm that on a terminal, or "
                         "set [editor] trusted = yes in your config.ini",
                         editor);
    return confirm(arguments, question, err);
}

/* An editor starts ssh in any folder, so the host is named by the session's id. */
static int open_desktop_editor(const struct arguments *arguments, const char *editor,
                               const struct session_status *session, struct error *err)
{
    AUTO_FREE char *host = str_format("%s" SSH_SUFFIX, session->id),
                   *program = path_find_program(editor, NULL);
    AUTO_STRINGS struct strings argv = {0};
    AUTO_BUFFER struct buffer url = {0};
    if (!program)
        return error_set(err, "%s is not on your PATH", editor);
    if (ssh_check(host, err) < 0 || confirm_editor(arguments, editor, err) < 0)
        return -1;
    buffer_addf(&url, str_equal(editor, "zed") ? "ssh://%s" : "vscode-remote://ssh-remote+%s", host);
    for (const char *at = session->mode == MODE_TRUSTED && session->worktree ? session->worktree
                                                                             : session->project;
         *at; at++)
        buffer_addf(&url, strchr(ALPHANUMERIC "/-_.", *at) ? "%c" : "%%%02X", (uint8_t)*at);
    strings_add(&argv, program);
    if (!str_equal(editor, "zed"))
        strings_add(&argv, "--folder-uri");
    strings_add(&argv, buffer_text(&url));
    execv(program, argv.items);
    return error_errno(err, "cannot run %s", program);
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session_status session = {0};
    AUTO_STRINGS struct strings command = {0};
    const char *editor = flag_value(arguments, "editor"), *visual = getenv("VISUAL"),
               *plain = getenv("EDITOR");
    if (find_session(operand(arguments, 0), &session, err) < 0)
        return -1;
    if (session.state == STATE_STOPPED)
        return error_set(err, "%s is not running; `weir resume %s -- bash` starts it without its agent",
                         session.name, session.name);
    if (editor)
        return open_desktop_editor(arguments, editor, &session, err);
    AUTO_FREE char *line = str_format(
        "%s \"$@\"; s=$?; [ $s != 127 ] || echo 'weir: that editor is not installed inside; set EDITOR, or "
        "[session] packages' >&2; exit $s",
        visual && *visual ? visual
        : plain && *plain ? plain
                          : "vi");
    STRINGS_ADD(&command, "sh", "-c", line, "weir edit");
    strings_add_all(&command, arguments->tail.count ? arguments->tail.items : (char *[]){".", NULL});
    return launch_inside(&(struct session_exec){about_session(&session), {command}}, err);
}

const struct command cmd_edit = {
    .name = "edit",
    .group = GROUP_SESSIONS,
    .rank = 42,
    .operands = "NAME [-- PATH...]",
    .summary = "open your editor in a running session",
    .details =
        "Runs $VISUAL or $EDITOR inside, where its plugins and the project's settings are confined too.\n\n"
        "With --editor, a desktop editor connects over ssh; `weir ssh-config` sets that up. Such an editor "
        "trusts its remote side, so the agent could run code on this machine through it. weir asks first.",
    .flags = (const struct flag[]){{"editor", 0, "code|cursor|zed", "open that editor on the host, over ssh"},
                                   {0}},
    .least_operands = 1,
    .most_operands = 1,
    .tail = TAIL_AFTER_DASHES,
    .run = run,
};
