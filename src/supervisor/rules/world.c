/* What the decider asks of the world, and the policy as the log gets it. */
#include "state.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#define COUNTER_HEADER "1 " /* the version of the file that counts questions */

enum { LOCK_TRIES = 200 };

static struct moment now(UNUSED void *session)
{
    return (struct moment){clock_unix_ms(), clock_steady_ms()};
}

static int log_event(void *session, struct outgoing event)
{
    return session_log(session, event);
}

/* Others hold the lock for microseconds, unless they are stopped, so it is tried and not waited for. */
static int lock_counter(const char *path)
{
    struct error err = {EAGAIN};
    int lock = -1;
    for (int i = 0;
         i < LOCK_TRIES && err.code == EAGAIN && (lock = file_lock(AT_FDCWD, path, false, &err)) < 0; i++)
        sched_yield();
    return lock;
}

/* All of a user's sessions count in one file. Without it, the clock gives a longer id that is just as new. */
static char *new_id(UNUSED void *session)
{
    AUTO_FREE char *state = path_state(), *path = path_join(state, "questions");
    AUTO_FD int lock = lock_counter(path);
    AUTO_FD int fd = lock < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
    char text[32] = {0};
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    const char *count = str_after(str_trim(text), COUNTER_HEADER);
    int64_t last = 0;
    if (length == 0 || (count && number_parse(count, 0, INT64_MAX - 1, &last))) {
        AUTO_FREE char *next = str_format(COUNTER_HEADER "%" PRId64 "\n", last + 1);
        if (pwrite(fd, next, strlen(next), 0) == (ssize_t)strlen(next))
            return str_format("%" PRId64, last + 1);
    }
    uint16_t salt;
    random_fill(&salt, sizeof(salt));
    return str_format("%" PRId64 "%05u", clock_unix_ms(), salt);
}

static char *known_path(const struct session *session, const struct host *host)
{
    return str_format("%s/seen/%s", session->record.project.state, host->text);
}

static bool is_known(void *session, const struct host *host)
{
    AUTO_FREE char *path = known_path(session, host);
    return path_exists(AT_FDCWD, path);
}

static void make_known(void *session, const struct host *host)
{
    AUTO_FREE char *path = known_path(session, host), *folder = path_parent(path);
    struct error ignored;
    AUTO_FD int fd UNUSED = dir_make(AT_FDCWD, folder, 0700, &ignored) < 0
                                ? -1
                                : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static struct config_edit *in_project(struct session *session, struct config_edit *edit)
{
    session->rules->files_edited = true;
    edit->project = session->record.project.root;
    return edit;
}

static int edit_lent(const struct session *session, struct error *err)
{
    return session->rules->saved_elsewhere ? 1 : error_set(err, LENT_POLICY_IS_NOT_OURS);
}

static int add_to_file(void *session, struct config_edit edit, struct error *err)
{
    return session_is_hosted(session) ? edit_lent(session, err) : config_add(in_project(session, &edit), err);
}

static int remove_from_file(void *session, struct config_edit edit, struct error *err)
{
    return session_is_hosted(session) ? edit_lent(session, err)
                                      : config_remove(in_project(session, &edit), err);
}

struct decide_world rules_world(struct session *session)
{
    return (struct decide_world){session,    now,        log_event,   new_id,      is_known,
                                 make_known, preset_for, preset_load, add_to_file, remove_from_file};
}

/* An MCP server or a renewal may reach its own hosts, and nothing that the files allow to agents. */
static const struct policy *policy_of(const struct session *session)
{
    const struct policy *files = session->config->policy;
    if (!session_builds_nothing(session))
        return files;
    struct policy **kept = &session->rules->restrictions;
    policy_free(*kept);
    *kept = policy_new();
    for (size_t i = 0; i < policy_count(files); i++) {
        struct rule rule = *policy_rule(files, i);
        if (rule.verdict == VERDICT_DENY || (rule.limited && rule.origin == ORIGIN_ADMIN))
            policy_add(*kept, &rule);
    }
    return *kept;
}

uint64_t rules_hold_seconds(const struct session *session)
{
    int64_t flag = session->record.options.ask;
    return flag >= 0 ? (uint64_t)flag : session->config->network.ask;
}

struct decide_settings rules_settings(const struct session *session)
{
    return (struct decide_settings){policy_of(session), rules_hold_seconds(session),
                                    session->config->network.open};
}

/* A variable's value and a shell line can hold secrets, and the user's tastes are not policy. */
static void add_settings(const struct config *config, struct strings *out)
{
    static const char *const sections[] = {"network",  "resolve",   "files",   "limits",
                                           "packages", "tripwires", "commands"};

    for (size_t i = 0; i < config->in_force.count; i++) {
        const struct setting *setting = &config->in_force.items[i];
        bool wanted = str_equal(setting->section, "session") && str_equal(setting->key, "env");
        int length = (int)strcspn(setting->value, wanted ? "=" : "");
        for (size_t j = 0; j < ARRAY_LENGTH(sections); j++)
            wanted |= str_equal(setting->section, sections[j]);
        if (wanted)
            strings_addf(out, "%s.%s = %.*s", setting->section, setting->key, length, setting->value);
    }
}

int rules_log_policy(struct session *session)
{
    struct policy_event event = {.unrestricted = !session_is_isolated(session), .ask = -1};
    if (!event.unrestricted) {
        const struct policy *policy = decider_policy(session->decider);
        for (size_t i = 0; i < policy_count(policy); i++)
            strings_take(&event.rules, rule_describe(policy_rule(policy, i)));
        event.ask = (int64_t)rules_hold_seconds(session);
    }
    add_settings(session->config, &event.settings);

    /* The same policy is not logged twice in a row: one edit is reported by each file that it touches, and by
     * its command. */
    struct policy_event *logged = &session->rules->logged;
    int result =
        EQUAL(policy_event, logged, &event) ? 0 : session_log(session, MESSAGE_OF(event_policy, &event));
    RELEASE(policy_event, result < 0 ? &event : logged);
    if (result == 0)
        *logged = event;
    return result;
}
