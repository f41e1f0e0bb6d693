/* Clearing away what has landed. */
#include "writer.h"

#include <errno.h>

static int remove_spares(const struct service_call *call, const struct project *project, bool dry,
                         struct error *err)
{
    AUTO_FREE char *trash = work_trash_path(project->state);
    if (!dry)
        trash_empty(trash);
    uint64_t size = work_spares_size(project->state);
    if (!size)
        return 0;
    if (!dry && work_spares_remove(project->state, err) < 0)
        return -1;
    AUTO_FREE char *what = str_format("the spare checkouts of %s", project_name(project));
    call_say(call, MESSAGE(service_says_cleared, what, size));
    return 0;
}

/* Spares most sessions the full check, which takes two helpers each. One that was killed may have work that
 * its saved state lacks, or lack some that it has. */
static void survey_project(const struct record *first, const struct record *end, struct strings *unlanded)
{
    AUTO_STRINGS struct strings dirs = {0};
    AUTO_MESSAGE struct message reply = {0};
    AUTO_WORKSPACES struct workspaces workspaces;
    workspaces_of(first, &workspaces);
    for (const struct record *each = first; each != end; each++)
        if (each->exit >= 0 && str_equal(each->project.state, first->project.state))
            strings_add(&dirs, each->dir);
    if (writer_ask(NULL, NULL, MESSAGE(writer_survey, workspaces.places[0], dirs), -1, &reply,
                   &(struct error){0}) == 0)
        strings_add_all(unlanded, BODY(&reply, writer_survey_reply)->unlanded.items);
}

static void survey(const struct records *records, struct strings *unlanded)
{
    AUTO_STRINGS struct strings surveyed = {0};
    for (size_t i = 0; i < records->count; i++) {
        if (!strings_contain(&surveyed, records->items[i].project.state))
            survey_project(&records->items[i], records->items + records->count, unlanded);
        strings_add_once(&surveyed, records->items[i].project.state);
    }
    strings_sort(unlanded);
}

int serve_gc(struct service_call *call, struct error *err)
{
    const struct clearing_request *request = REQUEST(call, service_gc);
    const struct project *only = request->all ? NULL : call->project;
    AUTO_RECORDS struct records records = {0};
    AUTO_STRINGS struct strings problems = {0}, unlanded = {0};
    records_list(only, RECORDS_LISTED, &records, &problems);
    for (size_t i = 0; i < problems.count; i++)
        call_notice(call, problems.items[i]);
    survey(&records, &unlanded);
    for (size_t i = 0; i < records.count; i++) {
        const struct record *record = &records.items[i];
        if (record_is_running(record) || record_is_away(record))
            continue;
        struct cleared cleared = {record->name, record_disk_use(record)};
        cleared.unlanded = strings_search(&unlanded, record->dir);
        if (!cleared.unlanded && (request->dry ? session_check_landed(call, record, err)
                                               : remove_session(call, record, false, err)) < 0) {
            cleared.unlanded = err->code == ENOTEMPTY;
            cleared.problem = cleared.unlanded ? NULL : err->message;
        }
        call_say(call, MESSAGE_OF(service_says_cleared, &cleared));
    }
    if (only)
        return remove_spares(call, only, request->dry, err);
    AUTO_PROJECTS struct projects all = {0};
    projects_list(&all, NULL);
    for (size_t i = 0; i < all.count; i++)
        if (remove_spares(call, &all.items[i], request->dry, err) < 0)
            return -1;
    return 0;
}
