#include "task.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *type;
    task_handler *handle;
} handlers[] = {
    {"open", task_open},     {"checkpoint", task_checkpoint},
    {"finish", task_finish}, {"refresh", task_refresh},
    {"rename", task_rename}, {"behind", task_behind},
    {"remove", task_remove}, {"land", task_land},
    {"undo", task_undo},     {"sync", task_sync},
    {"rewind", task_rewind}, {"discard", task_discard},
};

static struct doc *answer(struct message *message)
{
    AUTO_TASK struct task task = task_new(HELPER_FD, message->body);
    if (message->fd_count)
        task.reader.socket = fd_take(&message->fds[0]);
    struct error err;
    error_format_set(&err, "the writer knows no request '%s'; stop and resume the session", message->type);
    for (size_t i = 0; i < ARRAY_LENGTH(handlers); i++) {
        if (!str_equal(handlers[i].type, message->type))
            continue;
        if (handlers[i].handle(&task, &err) < 0)
            break;
        if (task.state.ready)
            doc_set(task.reply, "summary", work_state_summary(&task.state));
        return TAKE(task.reply);
    }
    return message_of_error(&err);
}

int main(void)
{
    /* Set when weir is run from a git hook, and then about some other repository or index. */
    static const char *const foreign[] = {"GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE",
                                          "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX"};
    for (size_t i = 0; i < ARRAY_LENGTH(foreign); i++)
        unsetenv(foreign[i]);
    signal(SIGPIPE, SIG_IGN);
    objects_start();
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        struct error err;
        if (message_read(HELPER_FD, -1, &message, &err) < 0)
            return 0;
        if (str_equal(message.type, "diagnostics") && message.fd_count == 1) {
            dup2(message.fds[0], STDERR_FILENO);
            continue;
        }
        AUTO_DOC struct doc *reply = answer(&message);
        if (message_write(HELPER_FD, reply, NULL, &err) < 0)
            return 1;
    }
}
