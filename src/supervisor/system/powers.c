/* Whether a session has sudo and Docker, and whether it may. */
#include "state.h"
#include "weir/sys/ids.h"

static int check_allowed(const struct session *session, const char *what, struct error *err)
{
    const struct setting *line = session->config->forbids_nested;
    if (line)
        return error_set(err,
                         "%s needs a further user namespace, which %s:%u forbids (nested_namespaces = no)",
                         what, line->file, line->line);
    if (!(session->runtime->can & CAN_ROOT))
        return error_set(err, "%s does not work under %s", what, session->runtime->name);
    return 0;
}

static int check_tools(const struct session *session, struct error *err)
{
    AUTO_STRINGS struct strings programs = {0};
    const struct record *record = &session->record;
    if ((session->powers.sudo || session_packages(session)->count) && !record->image &&
        !path_exists(AT_FDCWD, "/usr/bin/apt-get"))
        return error_set(err, "sudo and packages can change the host's system only where that has apt; add "
                              "an image, as in --image debian:12");
    return session->powers.docker && sandbox_docker_programs(&programs, err) < 0 ? error_wrap(err, "Docker")
                                                                                 : 0;
}

int system_choose_powers(struct session *session, struct error *err)
{
    const struct run_options *options = &session->record.options;
    const struct config *config = session->config;
    enum build_kind builds = options->build.kind;
    if (!session_is_isolated(session))
        return 0;
    session->powers = builds ? (struct powers){builds == BUILD_PACKAGES, builds == BUILD_PULLS}
                             : (struct powers){options->powers.sudo || config->session.sudo,
                                               options->powers.docker || config->session.docker};
    if (check_tools(session, err) < 0)
        return -1;
    if (!session_has_root(session))
        return 0;

    const char *what = builds == BUILD_IMAGE      ? "building an image"
                       : builds == BUILD_PACKAGES ? "installing packages"
                       : session->powers.docker   ? "Docker"
                                                  : "sudo";
    if (check_allowed(session, what, err) < 0)
        return -1;
    session->other_ids = ids_check(err) == 0;
    if (!session->other_ids && (session->powers.docker || builds == BUILD_IMAGE))
        return error_wrap(err, "%s needs subordinate ids", what);
    if (!session->other_ids && !builds)
        session_tell(session,
                     "sudo has one id only, so packages that need an account of their own may fail: %s",
                     err->message);
    return 0;
}
