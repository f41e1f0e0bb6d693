#include "landing.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "outcome.h"

enum { MAX_NAMED_COMMITS = 50 };

/* As git takes it: from the current folder if that is in the project, else from the project's root. A path in
 * another workspace stays whole. */
static char *path_in_project(const char *root, const char *typed)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *full =
        typed[0] == '/' ? str_copy(typed) : path_join(here && path_below(here, root) ? here : root, typed);
    AUTO_FREE char *plain = path_tidy(full);
    return str_copy(path_below(plain, root) ?: plain);
}

void tail_paths(const struct arguments *arguments, const char *root, struct strings *out)
{
    for (size_t i = 0; i < arguments->tail.count; i++)
        strings_take(out, path_in_project(root, arguments->tail.items[i]));
}

/* Past the limit, only the marked ones are named. */
void say_commits(const char *name, const struct work_arrival *arrival)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t count = arrival->commit_count, unnamed = 0;
    bool beyond = false;
    if (!count && !arrival->flagged.count)
        return;
    buffer_addf(&text, "%zu commit%s would land%s%s", count, plural((int64_t)count),
                arrival->branch ? " on " : "", arrival->branch ?: "");
    for (size_t i = 0; i < count; i++) {
        const struct work_commit *commit = &arrival->commits[i];
        AUTO_FREE char *line = work_commit_line(commit);
        beyond |= commit->beyond;
        if (i < MAX_NAMED_COMMITS || commit->beyond)
            buffer_addf(&text, "\n  %c %s", commit->beyond ? '!' : ' ', line);
        else
            unnamed++;
    }
    if (unnamed)
        buffer_addf(&text, "\n    and %zu more", unnamed);
    if (beyond)
        buffer_addf(&text, "\n  ! holds lines that the diff lacks; `weir diff %s --commits` shows them",
                    name);
    say("%s", buffer_text(&text));
    for (size_t i = 0; i < arrival->flagged.count; i++) {
        AUTO_FREE char *path = text_escape(arrival->flagged.items[i].path),
                       *why = text_escape(arrival->flagged.items[i].flag);
        say("read %s with care: %s", path, why);
    }
}

bool has_changed_since_shown(const struct work_arrival *arrival)
{
    return *arrival->looked.hex && !str_equal(arrival->looked.hex, arrival->id.hex) &&
           (arrival->counts.files || arrival->commit_count);
}

int land_arrival(const struct arguments *arguments, struct session_transfer request,
                 const struct work_arrival *arrival, struct error *err)
{
    request.shown = arrival->versions;
    request.unchecked = flag_given(arguments, "no-check");
    request.options.yes = flag_given(arguments, "yes");
    for (;;) {
        int status = work_command(MESSAGE_OF(service_land, &request), &request.options.confirmed, err);
        if (status < 0 || !*request.options.confirmed.hex)
            return status;
        if (confirm(arguments, "Have you read them, and shall they land?", err) < 0)
            return -1;
    }
}
