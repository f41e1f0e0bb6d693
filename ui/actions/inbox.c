/* Answering questions and dismissing alerts. A key acts only on what the last frame showed. */
#include "actions.h"

enum { ANSWERS_KEPT = 64 };

static struct inbox_item painted(const struct ui *ui)
{
    return inbox_look_up(ui, ui->inbox.painted);
}

/* Answers */

static void note_answer(struct task *task, struct message *reply)
{
    struct ui *ui = task->ui;
    const struct session_answer *given = BODY(&task->request, service_answer);
    struct strings *answered = &ui->inbox.answered;
    while (answered->count >= 2 * (size_t)ANSWERS_KEPT)
        strings_remove(answered, 0);
    STRINGS_ADD(answered, given->about.session, given->answer.id);
    ui_say(ui, given->answer.verdict == VERDICT_ALLOW ? ROLE_GOOD : ROLE_WARNING, "%s (%s takes it back)",
           BODY(reply, service_answer_reply)->done, ui_keys_now(ui, "take_back").text);
}

static void start_answer(struct ui *ui, const struct inbox_item *item, struct answer answer)
{
    static const struct task_class answering = {"answering", note_answer};
    answer.id = item->question->id;
    task_start(ui, &answering, item->row, MESSAGE(service_answer, about_session(&item->row->session), answer),
               NULL);
}

static bool answers_marked(const struct ui *ui)
{
    return ui->inbox.marked.count > 0;
}

static void answer_marked(struct ui *ui, struct answer answer)
{
    for (size_t i = 0; i < ui->inbox.marked.count; i++) {
        struct inbox_item item = inbox_look_up(ui, ui->inbox.marked.items[i]);
        if (item.question)
            start_answer(ui, &item, answer);
    }
    inbox_unmark(ui);
}

static void give(struct ui *ui, struct answer answer)
{
    struct inbox_item item = painted(ui);
    if (!inbox_take_turn(ui))
        return;
    if (answers_marked(ui))
        answer_marked(ui, answer);
    else if (item.question)
        start_answer(ui, &item, answer);
}

#define ANSWER_ACTION(function, ...)                  \
    static void function(struct ui *ui)               \
    {                                                 \
        give(ui, (struct answer){NULL, __VA_ARGS__}); \
    }
ANSWER_ACTION(allow_for_session, VERDICT_ALLOW, SCOPE_SESSION, REACH_EXACT)
ANSWER_ACTION(allow_once, VERDICT_ALLOW, SCOPE_ONCE, REACH_EXACT)
ANSWER_ACTION(allow_for_project, VERDICT_ALLOW, SCOPE_PROJECT, REACH_EXACT)
ANSWER_ACTION(allow_always, VERDICT_ALLOW, SCOPE_ALWAYS, REACH_EXACT)
ANSWER_ACTION(allow_wildcard, VERDICT_ALLOW, SCOPE_SESSION, REACH_WILDCARD)
ANSWER_ACTION(allow_preset, VERDICT_ALLOW, SCOPE_PROJECT, REACH_PRESET, .read = true)
ANSWER_ACTION(allow_reading, VERDICT_ALLOW, SCOPE_SESSION, REACH_EXACT, .read = true)
ANSWER_ACTION(deny_for_session, VERDICT_DENY, SCOPE_SESSION, REACH_EXACT)
ANSWER_ACTION(deny_always, VERDICT_DENY, SCOPE_ALWAYS, REACH_EXACT)

static bool asks(const struct ui *ui)
{
    return answers_marked(ui) || painted(ui).question;
}

static bool asks_for_a_rule(const struct ui *ui)
{
    const struct question *question = painted(ui).question;
    return answers_marked(ui) || (question && !question->detail);
}

/* A file can list the requests that pass, but not those that do not. */
static bool asks_for_a_host(const struct ui *ui)
{
    const struct question *question = painted(ui).question;
    return answers_marked(ui) || (question && !question->method && !question->detail);
}

static bool offers_reading(const struct ui *ui)
{
    const struct question *question = painted(ui).question;
    return !answers_marked(ui) && question && !question->method && !question->detail && !question->address;
}

static bool offers_wildcard(const struct ui *ui)
{
    const struct question *question = painted(ui).question;
    return !answers_marked(ui) && question && question->wildcard;
}

static bool offers_preset(const struct ui *ui)
{
    const struct question *question = painted(ui).question;
    return !answers_marked(ui) && question && question->preset;
}

/* The other actions */

static bool alerts(const struct ui *ui)
{
    return painted(ui).alert;
}

static void dismiss(struct ui *ui)
{
    static const struct task_class dismissing = {"dismissing an alert of"};
    struct inbox_item item = painted(ui);
    if (item.alert && inbox_take_turn(ui))
        task_start(ui, &dismissing, item.row,
                   MESSAGE(service_dismiss, about_session(&item.row->session), item.alert->kind), NULL);
}

static bool wants_a_power(const struct ui *ui)
{
    const struct alert *alert = painted(ui).alert;
    return alert && (str_equal(alert->kind, "sudo") || str_equal(alert->kind, "docker"));
}

static int accept_grant(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    const struct row *row = dialog_subject(ui, dialog, err);
    if (!row)
        return -1;
    resume_with(ui, row, BODY(&dialog->request, service_start)->powers);
    return 0;
}

static void grant(struct ui *ui)
{
    struct inbox_item item = painted(ui);
    if (!item.alert || !inbox_take_turn(ui))
        return;
    bool docker = str_equal(item.alert->kind, "docker");
    AUTO_FREE char *title = str_format("Give %s %s", item.row->session.name, docker ? "Docker" : "sudo");
    struct dialog *dialog =
        dialog_new(ROLE_WARNING, title,
                   "It gets %s.\n\nIts processes end, and it is resumed with its files and conversation.",
                   docker ? DOCKER_EXPOSES : SUDO_EXPOSES);
    dialog->subject = str_copy(item.row->session.id);
    dialog->accepted = accept_grant;
    message_copy(MESSAGE(service_start, .powers = {!docker, docker}), &dialog->request);
    dialog_add_choice(dialog, 'y', "restart it so");
    ui_push_dialog(ui, dialog);
}

static bool has_answered(const struct ui *ui)
{
    return ui->inbox.answered.count > 0;
}

static void take_back(struct ui *ui)
{
    static const struct task_class taking_back = {"taking back an answer to"};
    struct strings *answered = &ui->inbox.answered;
    const struct row *row = rows_find(&ui->rows, answered->items[answered->count - 2]);
    if (ui->burst)
        return;
    if (row && row->running)
        task_start(
            ui, &taking_back, row,
            MESSAGE(service_take_back, about_session(&row->session), answered->items[answered->count - 1]),
            str_copy("the answer is taken back"));
    else
        ui_say(ui, ROLE_WARNING,
               "that answer's session has ended; `weir revoke` removes a rule that it left");
    strings_remove(answered, answered->count - 1);
    strings_remove(answered, answered->count - 1);
}

static bool can_mark(const struct ui *ui)
{
    return ui->focus == FOCUS_INBOX && painted(ui).question;
}

static void mark(struct ui *ui)
{
    struct inbox_state *inbox = &ui->inbox;
    for (size_t i = 0; i < inbox->marked.count; i++) {
        if (str_equal(inbox->marked.items[i], inbox->painted)) {
            strings_remove(&inbox->marked, i);
            return;
        }
    }
    /* After a move that has not been drawn yet, the painted item is not the one that the user picked. */
    bool picked = inbox->picked && str_equal(inbox->selected, inbox->painted);
    if (!ui->burst && (picked || inbox_armed(ui)))
        strings_add(&inbox->marked, inbox->painted);
}

static void toggle_inbox(struct ui *ui)
{
    ui_focus(ui, ui->focus == FOCUS_INBOX ? FOCUS_SESSIONS : FOCUS_INBOX);
}

const struct action inbox_actions[] = {
    {"allow", "a", "allow", "allow, for this session", allow_for_session, asks},
    {"read", "F", "read", "allow only reading, for this session", allow_reading, offers_reading},
    {"once", "o", "once", "allow this one connection or request", allow_once, asks},
    {"project", "p", "project", "allow, in the project's .weir.ini", allow_for_project, asks_for_a_rule},
    {"always", "A", "always", "allow, in all your projects", allow_always, asks_for_a_rule},
    {"wildcard", "w", "wildcard", "allow the whole domain, for this session", allow_wildcard,
     offers_wildcard},
    {"preset", "P", "preset", "add the host's preset to the project, for reading", allow_preset,
     offers_preset},
    {"deny", "d", "deny", "deny, for this session", deny_for_session, asks},
    {"never", "D", "never", "deny, in all your projects", deny_always, asks_for_a_host},
    {"grant", "a", "allow", "give the session the sudo or Docker that it wants", grant, wants_a_power},
    {"dismiss", "d", "dismiss", "dismiss an alert", dismiss, alerts},
    {"take_back", "u", NULL, "take the last answer back", take_back, has_answered},
    {"inbox", "i", NULL, "list all questions and alerts", toggle_inbox},
    {"mark_request", "space", NULL, "in that list: mark, to answer many at once", mark, can_mark},
    {0},
};
