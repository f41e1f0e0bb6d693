/* A project remembers the whole command. Its flags may waive permissions, so other projects get only the
 * name. */
#include "weir/agent.h"

#include "weir/sys.h"
#include "weir/sys/versioned.h"

#define LAST_AGENT_FILE "last-agent.json"

enum { LAST_AGENT_VERSION = 1 };

struct last_agent {
    char *agent;
    struct strings command;
};

SHAPE(last_agent, REQUIRED(agent), OPTIONAL(command))

static struct last_agent load(const char *folder)
{
    AUTO_FREE char *path = path_join(folder, LAST_AGENT_FILE);
    AUTO_DOC struct doc *record = versioned_load(path, RECORD_FORMAT(LAST_AGENT_VERSION), &(struct error){0});
    struct last_agent last = {0};
    if (record)
        DECODE(last_agent, record, &last, &(struct error){0});
    return last;
}

static void save(const char *folder, struct last_agent last)
{
    AUTO_FREE char *path = path_join(folder, LAST_AGENT_FILE);
    AUTO_DOC struct doc *record = ENCODE(last_agent, &last);
    versioned_save(path, RECORD_FORMAT(LAST_AGENT_VERSION), record, DURABLE_ACROSS_KILL, &(struct error){0});
}

void last_agent_save(const char *project_state, const char *agent, const struct strings *command)
{
    AUTO_FREE char *state = path_state(), *name = str_copy(agent);
    save(project_state, (struct last_agent){name, *command});
    save(state, (struct last_agent){name});
}

void last_agent_load(const char *project_state, char **agent, struct strings *command)
{
    AUTO_FREE char *state = path_state();
    struct last_agent last = project_state ? load(project_state) : (struct last_agent){0};
    if (!last.agent)
        last = load(state);
    *agent = last.agent;
    *command = last.command;
}
