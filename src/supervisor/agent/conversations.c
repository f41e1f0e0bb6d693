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
#include "weir/sys/git.h"
#include "weir/sys/versioned.h"
#include "weir/work/workspaces.h"

enum { HISTORY_TAIL_BYTES = 1 << 20, COPY_TIMEOUT_MS = 10 * 60 * 1000, COPY_OUTPUT_MAX_BYTES = 1 << 20 };

#define PROVIDER_FILE "provider.json"

int agent_mount_folder(struct session *session, const char *source, const char *path, struct error *err)
{
    AUTO_FREE char *target = agent_inside(path);
    if (dir_make(AT_FDCWD, source, 0700, err) < 0)
        return -1;
    container_mount(session, SANDBOX_WRITABLE, source, target);
    return 0;
}

/* An agent keeps one memory for all of a repository's worktrees, under the main one's name. */
static char *main_checkout(const char *root)
{
    AUTO_FREE char *own = path_join(root, ".git");
    AUTO_BUFFER struct buffer common = {0};
    const struct git_run ask = {root,
                                GIT_ARGUMENTS("rev-parse", "--path-format=absolute", "--git-common-dir")};
    if (!path_exists(AT_FDCWD, own) || path_is_dir(AT_FDCWD, own) ||
        git_run(&ask, &common, &(struct error){0}) < 0 || !str_ends_with(buffer_text(&common), "/.git\n"))
        return str_copy(root);
    return path_parent(common.data);
}

int conversations_add_memory(struct session *session, struct error *err)
{
    const struct setup *setup = &session->agent->setup;
    AUTO_FREE char *checkout = setup->profile->memory ? main_checkout(session->record.project.root) : NULL;
    AUTO_FREE char *path = setup_memory(setup->profile, checkout);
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

int conversations_check_provider(struct session *session, struct error *err)
{
    const struct setup *setup = &session->agent->setup;
    AUTO_FREE char *path = path_join(session->record.dir, PROVIDER_FILE);
    AUTO_DOC struct doc *saved = session->resumed ? versioned_load(path, RECORD_FORMAT(1), err) : NULL,
                        *record = doc_object();
    AUTO_STRINGS struct strings earlier = {0}, hosts = {0};
    doc_strings(saved, "hosts", &earlier);
    for (size_t i = 0; i < setup->gate_count; i++)
        strings_add_all(&hosts, setup->gates[i].hosts.items);
    bool same = !earlier.count;
    for (size_t i = 0; i < earlier.count; i++)
        same |= strings_contain(&hosts, earlier.items[i]);
    if (!hosts.count)
        return 0;
    if (!same)
        return error_set(err,
                         "%s has talked with %s, and its conversation would now go to %s; resume it with "
                         "that provider's variables set, or move it on purpose with `weir fork %s`",
                         session->record.name, earlier.items[0], hosts.items[0], session->record.name);
    doc_set_strings(record, "hosts", &hosts);
    return versioned_save(path, RECORD_FORMAT(1), record, DURABLE_ACROSS_KILL, err);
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
        AUTO_FREE char *source = path_join(session->record.dir, SESSION_HISTORY_FILE);
        AUTO_FREE char *target = agent_inside(profile->resume.history);
        AUTO_FD int history = file_open_beneath(session->dir, SESSION_HISTORY_FILE, O_RDONLY | O_CREAT, 0600);
        if (history < 0)
            return error_errno(err, "opening %s", source);
        container_mount(session, SANDBOX_WRITABLE, source, target);
        id = last_conversation(history, profile->resume.id_key);
    }
    struct strings command = {0};
    if ((session->resumed || session->fork.resumes) && !session->command_given &&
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
