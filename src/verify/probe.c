/* The probe makes its trials as the user, and starts itself again for those of root and of a container. */
#include <unistd.h>

#include "trials.h"
#include "weir/sandbox.h"
#include "weir/sys.h"

/* The container has an empty image, and every folder of the session that could hold something of the host's.
 */
static const char in_container[] =
    "head -c 1024 /dev/zero | docker import - weir-probe >/dev/null && exec docker run --rm --interactive "
    "--volume /.weir:/.weir --volume /run:/run --volume /tmp:/tmp --volume \"$HOME:$HOME\" --volume "
    "\"$PWD:$PWD\" "
    "weir-probe " PROBE_PATH " container";

static bool is_for(const struct doc *trial, unsigned as)
{
    return (doc_int(trial, "as", 0) ?: AS_USER) & as;
}

static bool any_is_for(const struct doc *request, unsigned as)
{
    for (size_t i = 0; i < doc_length(request); i++)
        if (is_for(doc_at(request, i), as))
            return true;
    return false;
}

static int ask_other(const struct doc *request, char *const *argv, struct strings *out, struct error *err)
{
    AUTO_BUFFER struct buffer input = {0};
    AUTO_OUTPUT struct process_output output = {0};
    doc_write(request, DOC_ONE_LINE, &input);
    if (process_run(&(struct spawn){.argv = argv}, buffer_bytes(&input), PROBE_MAX_BYTES,
                    PROBE_DOCKER_TIMEOUT_MS, &output, err) < 0)
        return -1;
    if (output.status != 0)
        return error_set(err, "the probe could not run: %.500s", buffer_text(&output.errors));
    return probe_findings(request, buffer_bytes(&output.out), out, err);
}

static void add_findings(const struct doc *request, unsigned as, const char *who, char *const *argv,
                         struct strings *findings)
{
    struct error err;
    AUTO_STRINGS struct strings theirs = {0};
    if (!any_is_for(request, as))
        return;
    bool asked = ask_other(request, argv, &theirs, &err) == 0;
    for (size_t i = 0; i < findings->count; i++) {
        const char *problem = asked ? theirs.items[i] : err.message;
        AUTO_FREE char *text = str_format("%s, %s", who, problem);
        if (*problem && !*findings->items[i] && is_for(doc_at(request, i), as))
            str_replace(&findings->items[i], text);
    }
}

struct doc *probe_run(const struct doc *request, unsigned as)
{
    AUTO_STRINGS struct strings findings = {0};
    for (size_t i = 0; i < doc_length(request); i++) {
        AUTO_FREE char *problem = is_for(doc_at(request, i), as) ? trial_run(doc_at(request, i), as) : NULL;
        strings_add(&findings, problem ?: "");
    }
    if (as == AS_USER) {
        add_findings(request, AS_ROOT, "as root", (char *[]){SANDBOX_AS_ROOT, PROBE_PATH, "root", NULL},
                     &findings);
        add_findings(request, AS_CONTAINER, "in a container",
                     (char *[]){"sh", "-c", (char *)in_container, NULL}, &findings);
    }
    struct doc *list = doc_array();
    for (size_t i = 0; i < findings.count; i++)
        doc_append(list, doc_of_string(findings.items[i]));
    return list;
}
