/* The asking side of the helpers' protocol. */
#include "weir/work.h"

#include <errno.h>

enum { EXIT_WAIT_MS = 10 * 1000, READER_GRACE_SECONDS = 5 };

int work_call_open(enum work_helper helper, struct work_call *out, struct error *err)
{
    *out = (struct work_call){.helper = helper};
    out->socket = helper == WORK_READER ? helper_spawn("reader", HELPER_BARE_ENVIRONMENT, &out->process, err)
                                        : helper_spawn("writer", HELPER_USER_ENVIRONMENT, &out->process, err);
    return out->socket < 0 ? -1 : 0;
}

void work_call_close(struct work_call *call)
{
    fd_close(&call->socket);
    process_finish(&call->process, EXIT_WAIT_MS);
}

int work_ask(const struct work_call *call, struct outgoing request, const struct interim *interim,
             struct message *reply, struct error *err)
{
    bool reader = call->helper == WORK_READER;
    int timeout_ms = reader ? (WORK_READER_SECONDS + READER_GRACE_SECONDS) * 1000 : -1;
    if (message_call(call->socket, request, interim, timeout_ms, reply, err) == 0)
        return 0;
    if (reply->type)
        return -1;
    return error_set(err, "weir's %s helper ended before it was done; nothing is lost, so try again",
                     reader ? "reader" : "writer");
}

int work_ask_once(enum work_helper helper, struct outgoing request, const struct interim *interim,
                  struct message *reply, struct error *err)
{
    AUTO_WORK_CALL struct work_call call = WORK_NO_CALL;
    return work_call_open(helper, &call, err) < 0 ? -1 : work_ask(&call, request, interim, reply, err);
}

struct work_rules work_rules_of(const struct config *config, const struct run_options *options)
{
    struct work_rules rules = {.store_limit = config->limits.checkpoints};
    strings_add_all(&rules.hide, config->files.hide.items);
    rules.bare = options->build.kind != BUILD_NONE;
    if (rules.bare)
        return rules;
    rules.hooks = config->session.hooks;
    for (size_t i = 0; i < config->files.caches.count; i++)
        if (!str_starts_with(config->files.caches.items[i], "~/"))
            strings_add(&rules.caches, config->files.caches.items[i]);
    strings_add_all(&rules.copy, config->files.copy.items);
    strings_add_all(&rules.copy, config->files.worktreeinclude.items);
    strings_add_all(&rules.copy, options->copy.items);
    if (strings_contain(&config->session.forbid, "copy")) {
        strings_release(&rules.copy);
        strings_release(&rules.caches);
    }
    return rules;
}
