/* The file in which the agent reads what was refused. A refusal stands, and is in the log, whether or not it
 * can be written here. */
#include <string.h>

#include "../container/container.h"
#include "state.h"

/* Lines are appended, and the older half goes when there are this many: replacing a file is slow. */
enum { REFUSALS_MAX = 100, RESERVED_BYTES = 4096 };

static char *refusals_file(const struct session *session)
{
    return str_format("%s/network/%s", session->record.dir, path_base(SANDBOX_REFUSALS));
}

static int write_all_lines(const struct session *session, struct error *err)
{
    AUTO_FREE char *file = refusals_file(session);
    AUTO_FREE char *text = strings_join(&session->network->refusals, "");
    return file_replace(AT_FDCWD, file, bytes_of(text), 0644, DURABLE_ACROSS_KILL, err);
}

int refusals_prepare(struct session *session, struct error *err)
{
    AUTO_FREE char *file = refusals_file(session);
    AUTO_FREE char *folder = path_parent(file);
    AUTO_FREE char *inside = path_parent(SANDBOX_REFUSALS);
    if (dir_make(AT_FDCWD, folder, 0700, err) < 0 || write_all_lines(session, err) < 0)
        return -1;
    /* So that the agent can still be told that the disk is full. */
    AUTO_FD int fd = open(file, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, RESERVED_BYTES);
    container_mount(session, SANDBOX_READ_ONLY, folder, inside);
    return 0;
}

void refusals_add(struct session *session, const char *sentence)
{
    struct strings *lines = &session->network->refusals;
    AUTO_FREE char *safe = text_escape(sentence);
    AUTO_FREE char *ending = str_format(" %s\n", safe);
    if (lines->count > 0 && str_equal(strchr(lines->items[lines->count - 1], ' '), ending))
        return;
    strings_addf(lines, "%s%s", time_label(clock_unix_ms()).text, ending);

    if (lines->count > REFUSALS_MAX) {
        while (lines->count > REFUSALS_MAX / 2)
            strings_remove(lines, 0);
        struct error ignored;
        write_all_lines(session, &ignored);
        return;
    }
    AUTO_FREE char *file = refusals_file(session);
    AUTO_FD int fd = open(file, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0)
        fd_write_all(fd, bytes_of(lines->items[lines->count - 1]));
}
