/* A session's own conversations, and its copy of what the agent remembers of the project.
 *
 * The conversations lie in the session's folder, so that they outlast its home. The memory is one more
 * workspace, whose checkout is the folder that the agent uses outside: so it is reviewed and landed as all
 * work is, and only then reaches another session. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../container/container.h"
#include "state.h"
#include "weir/work/workspaces.h"

enum { HISTORY_TAIL_BYTES = 1 << 20, COPY_TIMEOUT_MS = 10 * 60 * 1000, COPY_OUTPUT_MAX_BYTES = 1 << 20 };

#define HISTORY_FILE "agent-history"

int agent_mount_folder(struct session *session, const char *source, const char *path, struct error *err)
{
    AUTO_FREE char *target = agent_inside(path);
    if (dir_make(AT_FDCWD, source, 0700, err) < 0)
        return -1;
    container_mount(session, SANDBOX_WRITABLE, source, target);
    return 0;
}

int conversations_add_memory(struct session *session, struct error *err)
{
    const struct setup *setup = &session->agent->setup;
    AUTO_FREE char *path = setup_memory(setup->profile, session->record.project.root);
    AUTO_FREE char *folder = path ? setup_source(setup->profile, path) : NULL;
    AUTO_PROJECT struct project project = {0};
    if (!folder || session->record.memory)
        return 0;
    if (dir_make(AT_FDCWD, folder, 0700, err) < 0 || project_find_or_adopt(folder, &project, err) < 0 ||
        project_create(&project, err) < 0)
        return -1;
    for (size_t i = 0; i < setup->workspaces.count; i++)
        if (path_below(project.root, setup->workspaces.items[i]))
            return error_set(err, "%s lies in a workspace", project.root);
    session->record.memory = str_copy(project.state);
    return 0;
}

static bool asks_for_earlier_conversation(const struct session *session)
{
    const struct profile *profile = &session->agent->profile;
    AUTO_STRINGS struct strings words = {0};
    profile_command_words(&session->command, &words);
    for (size_t i = 1; i < words.count; i++) {
        *strchrnul(words.items[i], '=') = '\0';
        if (strings_contain(&profile->resume.earlier, words.items[i]))
            return true;
    }
    return false;
}

/* Release 0.1 kept one folder for all of a project's sessions. It stays as it is, and whoever would have
 * found a conversation there gets a copy. */
static int copy_released(struct session *session, const char *name, const char *own, struct error *err)
{
    AUTO_FREE char *released =
                       conversations_folder(session->record.project.state, &session->agent->profile, name),
                   *draft = str_format("%s.new", own), *parent = path_parent(own);
    if (path_exists(AT_FDCWD, own) || !path_is_dir(AT_FDCWD, released) ||
        !(session->resumed || asks_for_earlier_conversation(session)))
        return 0;
    AUTO_OUTPUT struct process_output output = {0};
    const struct spawn copy = {.argv = (char *[]){"cp", "-RP", "--preserve=timestamps", "--reflink=auto",
                                                  "--", released, draft, NULL},
                               .directory = "/"};
    if (dir_make(AT_FDCWD, parent, 0700, err) < 0 || tree_remove(AT_FDCWD, draft, err) < 0 ||
        process_run(&copy, bytes_of(""), COPY_OUTPUT_MAX_BYTES, COPY_TIMEOUT_MS, &output, err) < 0)
        return -1;
    if (output.status != 0)
        session_tell(session, "not all of the earlier conversations were copied: %s",
                     buffer_text(&output.errors));
    return rename(draft, own) < 0 ? error_errno(err, "copying %s", released) : 0;
}

static char *last_conversation(int history, const char *key)
{
    AUTO_FREE uint8_t *tail = mem_zeroed(HISTORY_TAIL_BYTES, 1);
    off_t size = lseek(history, 0, SEEK_END);
    ssize_t length =
        pread(history, tail, HISTORY_TAIL_BYTES, size > HISTORY_TAIL_BYTES ? size - HISTORY_TAIL_BYTES : 0);
    return length > 0 ? profile_conversation_id((struct bytes){tail, (size_t)length}, key) : NULL;
}

static int resume_conversation(struct session *session, struct error *err)
{
    const struct profile *profile = &session->agent->profile;
    AUTO_FREE char *id = NULL;
    if (profile->resume.history) {
        AUTO_FREE char *source = path_join(session->record.dir, HISTORY_FILE);
        AUTO_FREE char *target = agent_inside(profile->resume.history);
        AUTO_FD int history = file_open_beneath(session->dir, HISTORY_FILE, O_RDONLY | O_CREAT, 0600);
        if (history < 0)
            return error_errno(err, "opening %s", source);
        container_mount(session, SANDBOX_WRITABLE, source, target);
        id = last_conversation(history, profile->resume.id_key);
    }
    struct strings command = {0};
    if (session->resumed && !session->command_given &&
        profile_resume_command(profile, &session->command, id, &command)) {
        strings_release(&session->command);
        session->command = command;
    }
    return 0;
}

int conversations_prepare(struct session *session, struct error *err)
{
    const struct profile *profile = &session->agent->profile;
    for (size_t i = 0; i < profile->conversations.count; i++) {
        AUTO_FREE char *own =
            conversations_folder(session->record.dir, profile, profile->conversations.items[i]);
        if (copy_released(session, profile->conversations.items[i], own, err) < 0 ||
            agent_mount_folder(session, own, profile->conversations.items[i], err) < 0)
            return -1;
    }
    AUTO_WORKSPACES struct workspaces workspaces;
    workspaces_of(&session->record, &workspaces);
    AUTO_FREE char *memory = setup_memory(profile, session->record.project.root),
                   *target = memory ? agent_inside(memory) : NULL;
    AUTO_FREE char *files = work_tree_path(workspaces.places[workspaces.count - 1].session_dir);
    if (memory && session->record.memory)
        container_mount(session, SANDBOX_WRITABLE, files, target);
    return resume_conversation(session, err);
}
