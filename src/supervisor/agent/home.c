/* The agent's home: the user's set-up, and a login whose token is inside. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../container/container.h"
#include "open_gates.h"
#include "secret_source.h"
#include "state.h"

enum { NOTE_MAX_BYTES = 64 << 10, SAID_MAX_BYTES = 1 << 20 };

/* In the session's folder, while its home has a copy of the login. */
#define LOGIN_MARK "login-copied"

/* Each part is named once for a project. */
static void tell_of_left_parts(struct session *session, const struct setup_report *report)
{
    struct error ignored;
    AUTO_FREE char *path = str_format("%s/named-%s", session->record.project.state, report->agent);
    AUTO_BUFFER struct buffer before = {0}, now = {0};
    AUTO_STRINGS struct strings fresh = {0};
    const struct left_part *first = NULL;
    if (report->left_count)
        file_read(AT_FDCWD, path, SAID_MAX_BYTES, &before, &ignored);
    for (size_t i = 0; i < report->left_count; i++) {
        AUTO_FREE char *mark = str_format("%016" PRIx64 "\n", bytes_hash(bytes_of(report->left[i].what)));
        buffer_add_text(&now, mark);
        if (strstr(buffer_text(&before), mark))
            continue;
        first = first ?: &report->left[i];
        strings_add(&fresh, report->left[i].what);
    }
    if (!first)
        return;
    strings_remove(&fresh, 0);
    AUTO_FREE char *others = strings_join(&fresh, ", ");
    session_tell(session, "%s goes without %s (%s)%s%.300s; `weir agents %s` says more", report->agent,
                 first->what, first->why, *others ? ", and without " : "", others, report->agent);
    file_replace(AT_FDCWD, path, buffer_bytes(&now), 0600, DURABLE_ACROSS_KILL, &ignored);
}

static int copy_login(struct session *session, struct error *err)
{
    const struct profile *profile = &session->agent->profile;
    AUTO(secret_wipe) char *text = login_copy(profile, err);
    AUTO_FD int home = text ? dir_open(session->dir, "home", err) : -1;
    return home < 0 ? -1 : setup_replace_file(home, profile->login.file, bytes_of(text), err);
}

static void on_renewed(struct session *session)
{
    struct error err;
    if (copy_login(session, &err) < 0)
        session_tell(session, "the renewed login did not reach the session: %s", err.message);
}

static int keep_login_inside(struct session *session, struct error *err)
{
    struct agent *agent = session->agent;
    AUTO_FREE char *source = str_format("login:%s", agent->profile.name);
    AUTO_SECRET struct secret token = {0};
    bool renews = login_can_renew(&agent->profile);
    if (renews && secret_await(session, source, "renewing the login", &token, err) < 0 &&
        (renews = err->code != ENOKEY))
        session_tell(session, "%s", err->message);
    if (renews) {
        agent->token = secret_source_new(session, NULL, source, 0);
        secret_source_keep_fresh(agent->token, &token, on_renewed);
    }
    return file_replace(session->dir, LOGIN_MARK, bytes_of(""), 0600, DURABLE_ACROSS_KILL, err) < 0
               ? -1
               : copy_login(session, err);
}

static void remove_earlier_copy(const struct session *session, int home)
{
    const char *file = session->agent->profile.login.file;
    AUTO_FREE char *parent = file && unlinkat(session->dir, LOGIN_MARK, 0) == 0 ? path_parent(file) : NULL;
    AUTO_FD int folder = parent ? file_open_beneath(home, parent, O_RDONLY | O_DIRECTORY, 0) : -1;
    if (folder >= 0)
        unlinkat(folder, path_base(file), 0);
}

int home_furnish(struct session *session, struct error *err)
{
    struct setup *setup = &session->agent->setup;
    AUTO_FREE char *note_path = data_path("config/agents/note.md");
    AUTO_BUFFER struct buffer note = {0};
    if (file_read(AT_FDCWD, note_path, NOTE_MAX_BYTES, &note, err) < 0 ||
        dir_make(session->dir, "home", 0700, err) < 0)
        return -1;
    AUTO(furnishing_release)
    struct furnishing furnishing = {dir_open(session->dir, "home", err), buffer_text(&note)};
    if (furnishing.home < 0)
        return -1;
    setup->config = session->config;
    gates_add_stand_ins(session, &setup->stand_ins);
    setup_furnish(setup, &furnishing);
    setup_report_released_memory(setup, session->record.project.state);
    for (size_t i = 0; i < furnishing.outer_count; i++)
        container_file(session, furnishing.outer[i].path, buffer_bytes(&furnishing.outer[i].content));
    strings_add_all(&container_plan(session)->variables, setup->variables.items);
    tell_of_left_parts(session, &setup->report);
    remove_earlier_copy(session, furnishing.home);
    return setup->uses_login && login_is_inside(setup->profile) ? keep_login_inside(session, err) : 0;
}
