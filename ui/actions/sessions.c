/* Stopping and freezing sessions, and their ports. */
#include <stdlib.h>
#include <string.h>

#include "actions.h"

static bool is_running(const struct ui *ui)
{
    return ui_selected(ui) && ui_selected(ui)->running;
}

static bool is_stopped(const struct ui *ui)
{
    return ui_selected(ui) && !ui_selected(ui)->running;
}

/* Stopping, renaming and removing */

static int accept_stop(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class stopping = {"stopping"};
    const struct row *row = dialog_subject(ui, dialog, err);
    if (!row)
        return -1;
    task_start(ui, &stopping, row, MESSAGE(service_stop, row->session.project, row->session.id), NULL);
    return 0;
}

static void stop(struct ui *ui)
{
    struct dialog *dialog = ask_about(
        ui, ROLE_WARNING, "Stop", "Its processes end. Its work is kept, and it can be resumed.", accept_stop);
    dialog_add_choice(dialog, 'y', "stop it");
    ui_push_dialog(ui, dialog);
}

static int accept_name(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class renaming = {"renaming"};
    const char *name = dialog_value(dialog, 0);
    const struct row *row = session_check_name(name, err) < 0 ? NULL : dialog_subject(ui, dialog, err);
    if (!row)
        return -1;
    task_start(ui, &renaming, row, MESSAGE(service_rename, about_session(&row->session), name),
               str_format("%s is now %s", row->session.name, name));
    return 0;
}

static void rename_session(struct ui *ui)
{
    struct dialog *dialog = ask_about(ui, ROLE_FOCUS, "Rename", "", accept_name);
    dialog_add_field(dialog, "Name", NULL, ui_selected(ui)->session.name);
    ui_push_dialog(ui, dialog);
}

static int accept_removal(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class removing = {"removing"};
    const struct row *row = dialog_subject(ui, dialog, err);
    if (!row)
        return -1;
    task_start(
        ui, &removing, row, MESSAGE(service_remove, about_session(&row->session), dialog->chosen == 'X'),
        str_format("removed %s; `weir log %s` still has its log", row->session.name, row->session.name));
    return 0;
}

static void remove_session(struct ui *ui)
{
    const struct work_saved *work = &ui_selected(ui)->work;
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
    if (ui_selected(ui)->state == ROW_FROZEN) {
        ui_say(ui, ROLE_WARNING, "it is frozen; %s thaws it", ui_key_for(ui, "thaw"));
        return;
    }
    ui->tab = TAB_SHELL;
    ui_focus(ui, FOCUS_VIEW);
}

/* Freezing */

static bool is_frozen(const struct ui *ui)
{
    return ui_selected(ui) && ui_selected(ui)->state == ROW_FROZEN;
}

static bool can_freeze(const struct ui *ui)
{
    return is_running(ui) && !is_frozen(ui);
}

static void freeze(struct ui *ui)
{
    static const struct task_class freezing = {"freezing"};
    const struct row *row = ui_selected(ui);
    task_start(ui, &freezing, row, MESSAGE(service_freeze, row->session.project, row->session.id),
               str_format("%s is frozen", row->session.name));
}

static int accept_thaw(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class thawing = {"thawing"};
    const struct row *row = dialog_subject(ui, dialog, err);
    if (!row)
        return -1;
    task_start(ui, &thawing, row, MESSAGE(service_thaw, row->session.project, row->session.id),
               str_format("%s is running again", row->session.name));
    return 0;
}

static void thaw(struct ui *ui)
{
    const char *reason = ui_selected(ui)->session.live.freeze.frozen_because;
    AUTO_FREE char *text =
        str_format("%s%s%sIts processes go on, and its network comes back.",
                   reason ? "Why it is frozen: " : "", reason ? reason : "", reason ? "\n\n" : "");
    struct dialog *dialog = ask_about(ui, ROLE_WARNING, "Thaw", text, accept_thaw);
    dialog_add_choice(dialog, 'y', "thaw it");
    ui_push_dialog(ui, dialog);
}

static void report_panic(struct task *task, struct message *reply)
{
    const struct reached *reached = BODY(reply, service_freeze_reply);
    size_t count = reached->names.count;
    if (reached->problem)
        ui_fail(task->ui, "Freezing every session failed", reached->problem);
    else
        task->said = str_format("froze %zu session%s; thaw one here, or all with `weir thaw --all`", count,
                                plural((int64_t)count));
}

void panic(struct ui *ui)
{
    static const struct task_class panicking = {"freezing every session", report_panic};
    task_start(ui, &panicking, NULL, MESSAGE(service_freeze), NULL);
}

/* Ports */

static void report_port(struct task *task, struct message *reply)
{
    const struct forward *forward = BODY(reply, service_forward_reply);
    if (BODY(&task->request, service_forward)->remove)
        task->said = str_format("port %u of %s is no longer forwarded", forward->ports.inside, task->name);
    else if (forward->kind == GATEWAY_PUBLISHED)
        task->said = str_format("port %u of %s is at http://localhost:%u", forward->ports.inside, task->name,
                                forward->ports.host);
    else
        task->said = str_format("in %s, localhost:%u now reaches this machine's port %u", task->name,
                                forward->ports.inside, forward->ports.host);
}

static int accept_port(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class forwarding = {"forwarding a port of", report_port};
    struct session_forward request = *BODY(&dialog->request, service_forward);
    const struct row *row = port_pair_parse(dialog_value(dialog, 0), &request.forward.ports, err) < 0
                                ? NULL
                                : dialog_subject(ui, dialog, err);
    if (!row)
        return -1;
    const struct network_status *network = &row->session.live.network;
    for (size_t i = 0; request.remove && i < network->forward_count; i++)
        if (network->forwards[i].ports.inside == request.forward.ports.inside)
            request.forward = network->forwards[i];
    request.about = about_session(&row->session);
    task_start(ui, &forwarding, row, MESSAGE_OF(service_forward, &request), NULL);
    return 0;
}

static void ask_for_port(struct ui *ui, const char *verb, const char *text, struct session_forward request,
                         uint16_t proposed)
{
    AUTO_FREE char *port = proposed ? str_format("%u", proposed) : NULL;
    struct dialog *dialog = ask_about(ui, ROLE_FOCUS, verb, text, accept_port);
    dialog_add_field(dialog, "Port", "[HOSTPORT:]PORT", port);
    message_copy(MESSAGE_OF(service_forward, &request), &dialog->request);
    ui_push_dialog(ui, dialog);
}

static bool can_publish(const struct ui *ui)
{
    return is_running(ui) && ui_selected(ui)->session.mode == MODE_SANDBOXED;
}

static void publish_port(struct ui *ui)
{
    ask_for_port(ui, "Publish a port of", "A server inside becomes reachable on this machine's loopback.",
                 (struct session_forward){.forward.kind = GATEWAY_PUBLISHED},
                 ui_selected(ui)->session.live.network.servers[0]);
}

static void lend_port(struct ui *ui)
{
    ask_for_port(ui, "Open a port of this machine to",
                 "The agent can then do all that the service there lets a local client do.",
                 (struct session_forward){.forward.kind = GATEWAY_HOST_PORT}, 0);
}

static bool has_forwards(const struct ui *ui)
{
    return can_publish(ui) && ui_selected(ui)->session.live.network.forward_count;
}

static void close_port(struct ui *ui)
{
    ask_for_port(ui, "Stop forwarding a port of", "Its connections are closed.",
                 (struct session_forward){.forward.kind = GATEWAY_PUBLISHED, .remove = true},
                 ui_selected(ui)->session.live.network.forwards[0].ports.inside);
}

static bool offers_login(const struct ui *ui)
{
    return ui_selected(ui) && ui_selected(ui)->session.live.agent.login_url;
}

static void copy_login_url(struct ui *ui)
{
    ui_copy(ui, bytes_of(ui_selected(ui)->session.live.agent.login_url));
    ui_say(ui, ROLE_GOOD, "the login's address is on your clipboard");
}

bool ui_has_project(const struct ui *ui)
{
    return ui->project.root != NULL;
}

const struct action session_actions[] = {
    {"new", "n", "new", "start a session", new_session},
    {"resume", "r", "resume", "resume a stopped session", resume_session, is_stopped},
    {"thaw", "t", "thaw", "let a frozen session go on", thaw, is_frozen},
    {"stop", "s", "stop", "stop the session; its work is kept", stop, is_running},
    {"remove", "x", "remove", "remove the session", remove_session, ui_has_session},
    {"freeze", "f", "freeze", "cut its network and pause it", freeze, can_freeze},
    {"mode", "m", "mode", "switch the project: sandboxed or trusted", switch_mode, ui_has_project},
    {"shell", "e", "shell", "open a shell inside", shell, is_running},
    {"publish", "b", NULL, "publish one of its ports on this machine", publish_port, can_publish},
    {"host_port", "H", NULL, "let it reach a port of this machine", lend_port, can_publish},
    {"close_port", "B", NULL, "stop forwarding a port", close_port, has_forwards},
    {"copy_login", "L", NULL, "copy the address of an agent's login", copy_login_url, offers_login},
    {"rename", "R", NULL, "rename the session", rename_session, ui_has_session},
    {0},
};
