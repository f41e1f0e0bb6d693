/* Starting, stopping and freezing sessions, and switching a project's mode. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "ui.h"
#include "weir/base/base64.h"
#include "weir/client/freeze.h"

struct dialog *ask_about(struct ui *ui, enum role role, const char *verb, const char *text,
                         int (*accepted)(struct ui *ui, const struct dialog *dialog, struct error *err))
{
    const struct row *row = ui_selected(ui);
    AUTO_FREE char *title = str_format("%s %s", verb, row->record.name);
    struct dialog *dialog = dialog_new(role, title, "%s", text);
    dialog->subject = str_copy(row->record.id);
    dialog->accepted = accepted;
    return dialog;
}

int start_for_subject(struct ui *ui, const struct dialog *dialog, const struct task_class *class,
                      struct doc *arguments, struct error *err)
{
    const struct row *row = roster_find(&ui->roster, dialog->subject);
    if (!row) {
        doc_free(arguments);
        return error_set(err, "that session is no longer there");
    }
    task_start(ui, class, row, arguments);
    return 0;
}

static bool is_running(const struct ui *ui)
{
    return ui_selected(ui) && ui_selected(ui)->running;
}

static bool is_stopped(const struct ui *ui)
{
    return ui_selected(ui) && !ui_selected(ui)->running;
}

/* ---- Starting ---- */

static int launch(const struct task *task, struct start *start, const struct listener *listener,
                  struct doc *result, struct error *err)
{
    const struct places *places = &task->ui->places;
    AUTO_RECORD struct record record = {0};
    start->rows = MAX(places->main.rows - 2, 0);
    start->columns = MAX(places->main.cols - 2, 0);
    AUTO_FD int socket = client_start(start, listener, &record, err);
    if (socket < 0)
        return -1;
    doc_set_string(result, "id", record.id);
    return 0;
}

static void await_session(const struct task *task, const struct doc *result)
{
    str_replace(&task->ui->awaited, doc_string(result, "id", NULL));
}

static int start_new(const struct task *task, const struct listener *listener, struct doc *result,
                     struct error *err)
{
    AUTO(run_options_release) struct run_options options = RUN_OPTIONS_EMPTY;
    doc_strings(task->arguments, "command", &options.command);
    struct start start = {.options = &options,
                          .name = doc_string(task->arguments, "name", NULL),
                          .directory = doc_string(task->arguments, "directory", NULL)};
    return launch(task, &start, listener, result, err);
}

/* Plain words are run as they are, so that the agent's profile is found by its name. */
static void command_words(const char *line, struct strings *words)
{
    if (strpbrk(line, "\"'\\$`;&|<>()*?~#{}[") || memchr(line, '=', strcspn(line, " ")))
        STRINGS_ADD(words, "sh", "-c", line);
    else
        strings_split(words, line, " ");
}

static char *expand_home(const char *path)
{
    AUTO_FREE char *home = path_home();
    const char *rest = str_equal(path, "~") ? "" : str_after(path, "~/");
    return rest ? path_join(home, rest) : str_copy(path);
}

static int accept_new(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class starting = {"starting a session", start_new, await_session};
    const char *name = dialog_value(dialog, 1);
    AUTO_FREE char *directory = expand_home(dialog_value(dialog, 2));
    if (*name && record_check_name(name, err) < 0)
        return -1;
    if (*directory && !path_is_dir(AT_FDCWD, directory))
        return error_set(err, "there is no folder '%s'", directory);

    AUTO_STRINGS struct strings words = {0};
    command_words(dialog_value(dialog, 0), &words);
    struct doc *arguments = doc_object();
    doc_set_strings(arguments, "command", &words);
    doc_set_string(arguments, "name", *name ? name : NULL);
    doc_set_string(arguments, "directory", *directory ? directory : NULL);
    task_start(ui, &starting, NULL, arguments);
    return 0;
}

static void new_session(struct ui *ui)
{
    ui_reload_project(ui);
    const struct config *config = ui->current.config;
    bool trusted = ui->current.mode.mode == MODE_TRUSTED;
    struct dialog *dialog =
        dialog_new(trusted ? ROLE_DANGER : ROLE_FOCUS, "New session", "%s",
                   trusted ? "This project is in trusted mode: the command runs with no sandbox." : "");
    dialog_add_field(dialog, "Command", config && config->session.command ? "the project's" : "your shell",
                     NULL);
    dialog_add_field(dialog, "Name", "one is made up", NULL);
    dialog_add_field(dialog, "Folder", "the current one", ui->current.project.root);
    dialog->accepted = accept_new;
    ui_push_dialog(ui, dialog);
}

static int start_again(const struct task *task, const struct listener *listener, struct doc *result,
                       struct error *err)
{
    return launch(task, &(struct start){.resume = &task->session}, listener, result, err);
}

static void resume(struct ui *ui)
{
    static const struct task_class resuming = {"resuming", start_again, await_session};
    task_start(ui, &resuming, ui_selected(ui), NULL);
}

/* ---- Stopping, renaming and removing ---- */

static int stop_now(const struct task *task, UNUSED const struct listener *listener,
                    UNUSED struct doc *result, struct error *err)
{
    AUTO(ending_release) struct ending ending = {0};
    return client_stop(&task->session, &ending, err);
}

static int accept_stop(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class stopping = {"stopping", stop_now};
    return start_for_subject(ui, dialog, &stopping, NULL, err);
}

static void stop(struct ui *ui)
{
    struct dialog *dialog = ask_about(
        ui, ROLE_WARNING, "Stop", "Its processes end. Its work is kept, and it can be resumed.", accept_stop);
    dialog_add_choice(dialog, 'y', "stop it");
    ui_push_dialog(ui, dialog);
}

static int rename_now(const struct task *task, UNUSED const struct listener *listener, struct doc *result,
                      struct error *err)
{
    const char *name = doc_as_string(task->arguments, "");
    job_says(result, "%s is now %s", task->session.name, name);
    return client_rename(&task->session, name, err);
}

static int accept_name(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class renaming = {"renaming", rename_now};
    if (record_check_name(dialog_value(dialog, 0), err) < 0)
        return -1;
    return start_for_subject(ui, dialog, &renaming, doc_of_string(dialog_value(dialog, 0)), err);
}

static void rename_session(struct ui *ui)
{
    struct dialog *dialog = ask_about(ui, ROLE_FOCUS, "Rename", "", accept_name);
    dialog_add_field(dialog, "Name", NULL, ui_selected(ui)->record.name);
    ui_push_dialog(ui, dialog);
}

static int remove_now(const struct task *task, UNUSED const struct listener *listener, struct doc *result,
                      struct error *err)
{
    job_says(result, "removed %s; `weir log %s` still has its log", task->session.name, task->session.name);
    return work_remove(&task->session, doc_as_int(task->arguments, 0) == 'X', err);
}

static int accept_removal(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class removing = {"removing", remove_now};
    return start_for_subject(ui, dialog, &removing, doc_of_int(dialog->chosen), err);
}

static void remove_session(struct ui *ui)
{
    const struct work_stored *work = &ui_selected(ui)->work;
    bool loses = (work->summary.unlanded || work->summary.set_aside) && !work->in_place;
    struct dialog *dialog = ask_about(ui, loses ? ROLE_DANGER : ROLE_WARNING, "Remove",
                                      loses ? "It has work that has not landed, which would be lost for good."
                                            : "It has no work left to land. Its files go, and its log stays.",
                                      accept_removal);
    dialog_add_choice(dialog, loses ? 'X' : 'y', loses ? "remove it, and discard the work" : "remove it");
    ui_push_dialog(ui, dialog);
}

static void shell(struct ui *ui)
{
    struct error err;
    if (ui_selected(ui)->standing == STANDING_FROZEN)
        ui_say(ui, ROLE_WARNING, "it is frozen; %s thaws it", ui_key_for(ui, "thaw"));
    else if (ui_open_shell(ui, &ui_selected(ui)->record, &err) < 0)
        ui_fail(ui, "The shell did not start", err.message);
}

/* ---- Freezing ---- */

static bool is_frozen(const struct ui *ui)
{
    return ui_selected(ui) && ui_selected(ui)->standing == STANDING_FROZEN;
}

static bool can_freeze(const struct ui *ui)
{
    return is_running(ui) && !is_frozen(ui);
}

static int change_freeze(const struct task *task, UNUSED const struct listener *listener, struct doc *result,
                         struct error *err)
{
    enum freeze_change change = (enum freeze_change)doc_as_int(task->arguments, FREEZE);
    job_says(result, "%s is %s", task->session.name, change == FREEZE ? "frozen" : "running again");
    return freeze_session(&task->session, change, err);
}

static void freeze(struct ui *ui)
{
    static const struct task_class freezing = {"freezing", change_freeze};
    task_start(ui, &freezing, ui_selected(ui), doc_of_int(FREEZE));
}

static int accept_thaw(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class thawing = {"thawing", change_freeze};
    return start_for_subject(ui, dialog, &thawing, doc_of_int(THAW), err);
}

static void thaw(struct ui *ui)
{
    const char *reason = freeze_reason(&ui_selected(ui)->record);
    AUTO_FREE char *text =
        str_format("%s%s%sIts processes go on, and its network comes back.",
                   reason ? "Why it is frozen: " : "", reason ? reason : "", reason ? "\n\n" : "");
    struct dialog *dialog = ask_about(ui, ROLE_WARNING, "Thaw", text, accept_thaw);
    dialog_add_choice(dialog, 'y', "thaw it");
    ui_push_dialog(ui, dialog);
}

static int freeze_everything(UNUSED const struct task *task, UNUSED const struct listener *listener,
                             struct doc *result, struct error *err)
{
    AUTO_STRINGS struct strings done = {0};
    if (freeze_all(FREEZE, &done, err) < 0)
        return -1;
    return job_says(result, "froze %zu session%s; thaw one here, or all with `weir thaw --all`", done.count,
                    done.count == 1 ? "" : "s");
}

void panic(struct ui *ui)
{
    static const struct task_class panicking = {"freezing every session", freeze_everything};
    task_start(ui, &panicking, NULL, NULL);
}

/* ---- Ports ---- */

static int forward_now(const struct task *task, UNUSED const struct listener *listener, struct doc *result,
                       struct error *err)
{
    struct forward forward = {.kind = GATEWAY_PUBLISHED};
    if (port_pair_parse(doc_as_string(task->arguments, ""), &forward.ports, err) < 0 ||
        client_forward(&task->session, &forward, err) < 0)
        return -1;
    return job_says(result, "port %u of %s is at http://localhost:%u", forward.ports.inside,
                    task->session.name, forward.ports.host);
}

static int accept_port(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class publishing = {"publishing a port of", forward_now};
    struct port_pair ports;
    if (port_pair_parse(dialog_value(dialog, 0), &ports, err) < 0)
        return -1;
    return start_for_subject(ui, dialog, &publishing, doc_of_string(dialog_value(dialog, 0)), err);
}

static bool can_publish(const struct ui *ui)
{
    return is_running(ui) && ui_selected(ui)->record.mode == MODE_SANDBOXED;
}

static void publish_port(struct ui *ui)
{
    const struct network_status *network = &ui_selected(ui)->network;
    AUTO_FREE char *noticed = network->server_count ? str_format("%u", network->servers[0]) : NULL;
    struct dialog *dialog =
        ask_about(ui, ROLE_FOCUS, "Publish a port of",
                  "A server inside becomes reachable on this machine's loopback.", accept_port);
    dialog_add_field(dialog, "Port", "[HOSTPORT:]PORT", noticed);
    ui_push_dialog(ui, dialog);
}

static bool offers_login(const struct ui *ui)
{
    return ui_selected(ui) && row_login_url(ui_selected(ui));
}

static void copy_login_url(struct ui *ui)
{
    AUTO_BUFFER struct buffer text = {0};
    base64_encode(bytes_of(row_login_url(ui_selected(ui))), &text);
    AUTO_FREE char *sequence = str_format("\033]52;c;%s\a", buffer_text(&text));
    screen_emit(sequence, strlen(sequence));
    ui_say(ui, ROLE_GOOD, "the login's address is on your clipboard");
}

static bool has_project(const struct ui *ui)
{
    return ui->current.project.root != NULL;
}

const struct action session_actions[] = {
    {"new", "n", "new", "start a session", new_session},
    {"resume", "r", "resume", "resume a stopped session", resume, is_stopped},
    {"thaw", "t", "thaw", "let a frozen session go on", thaw, is_frozen},
    {"stop", "s", "stop", "stop the session; its work is kept", stop, is_running},
    {"remove", "x", "remove", "remove the session", remove_session, ui_has_session},
    {"freeze", "f", "freeze", "cut its network and pause it", freeze, can_freeze},
    {"mode", "m", "mode", "switch the project: sandboxed or trusted", switch_mode, has_project},
    {"shell", "e", "shell", "open a shell inside", shell, is_running},
    {"publish", "b", NULL, "publish one of its ports on this machine", publish_port, can_publish},
    {"copy_login", "L", NULL, "copy the address of an agent's login", copy_login_url, offers_login},
    {"rename", "R", NULL, "rename the session", rename_session, ui_has_session},
    {0},
};
