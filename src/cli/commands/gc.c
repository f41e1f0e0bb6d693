#include "../outcome.h"

#include <errno.h>

static int remove_spare(const struct project *project, bool dry, size_t *removed, struct error *err)
{
    AUTO_FREE char *trash = work_trash_path(project->state);
    if (!dry)
        trash_empty(trash);
    uint64_t size = work_spare_size(project->state);
    if (!size)
        return 0;
    if (!dry && work_spare_remove(project->state, err) < 0)
        return -1;
    print_toned(TONE_PLAIN, "%s the spare checkout of %s (%s)\n", dry ? "would remove" : "removed",
                project_name(project), size_label(size).text);
    ++*removed;
    return 0;
}

static int remove_spares(bool everywhere, bool dry, size_t *removed, struct error *err)
{
    AUTO_PROJECT struct project here = {0};
    AUTO_PROJECTS struct projects all = {0};
    if (!everywhere)
        return project_find(NULL, &here, err) < 0 ? -1 : remove_spare(&here, dry, removed, err);
    projects_list(&all, NULL);
    for (size_t i = 0; i < all.count; i++)
        if (remove_spare(&all.items[i], dry, removed, err) < 0)
            return -1;
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    bool dry = flag_given(arguments, "dry-run");
    AUTO_SESSION_VIEWS struct session_views views = {0};
    bool everywhere = sessions_in_scope(flag_given(arguments, "all"), &views);
    int status = EXIT_DONE;
    size_t removed = 0;
    for (size_t i = 0; i < views.count; i++) {
        const struct record *record = &views.items[i].record;
        if (views.items[i].state != STATE_STOPPED)
            continue;
        struct label size = size_label(work_disk_use(record));
        if ((dry ? work_check_landed(record, err) : work_remove(record, false, err)) == 0) {
            print_toned(TONE_PLAIN, "%s %s (%s)\n", dry ? "would remove" : "removed", record->name,
                        size.text);
            removed++;
        } else if (err->code == ENOTEMPTY) {
            say("keeping %s (%s): it has work that has not landed", record->name, size.text);
        } else {
            say("keeping %s: %s", record->name, err->message);
            status = EXIT_REFUSED;
        }
    }
    if (remove_spares(everywhere, dry, &removed, err) < 0)
        return -1;
    if (!removed)
        say("there is no stopped session whose work has landed");
    return status;
}

const struct command cmd_gc = {
    .name = "gc",
    .group = GROUP_WORK,
    .rank = 70,
    .summary = "remove the stopped sessions whose work has landed",
    .details =
        "Their logs stay. It also removes the spare checkout that a big project keeps for its next session.",
    .flags = (const struct flag[]){{"dry-run", 0, NULL, "only say what would be removed"},
                                   {"all", 'a', NULL, "in every project"},
                                   {0}},
    .run = run,
};
