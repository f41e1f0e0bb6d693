/* A machine that is a Kubernetes namespace: each session has a volume, and a pod while it runs. All goes
 * through the user's kubectl, and so with their login. */
#include "transport.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OUTPUT_MAX_BYTES = 4 << 20,
    KUBECTL_TIMEOUT_MS = 3 * 60 * 1000,
    POD_PATIENCE_MS = 15 * 60 * 1000,
    FIRST_LOOK_MS = 200,
    SLOWEST_LOOK_MS = 2000,
};

#define ARGUMENTS(...) ((char *const[]){__VA_ARGS__, NULL})

static void kubectl_command(const struct machine_config *machine, char *const *arguments, struct strings *out)
{
    const char *slash = strrchr(machine->kubernetes, '/');
    strings_add(out, "kubectl");
    strings_addf(out, "--context=%.*s", (int)(slash - machine->kubernetes), machine->kubernetes);
    strings_addf(out, "--namespace=%s", slash + 1);
    strings_add_all(out, arguments);
}

/* `input` and `printed` may be NULL. */
static int kubectl(const struct machine_config *machine, char *const *arguments, const struct doc *input,
                   struct buffer *printed, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_OUTPUT struct process_output output = {0};
    AUTO_FREE char *program = path_find_program("kubectl", NULL);
    if (!program)
        return error_set(err, "kubectl is not installed");
    kubectl_command(machine, arguments, &argv);
    if (input)
        doc_write(input, DOC_ONE_LINE, &text);
    if (process_run(&(struct spawn){program, argv.items}, buffer_bytes(&text), OUTPUT_MAX_BYTES,
                    KUBECTL_TIMEOUT_MS, &output, err) < 0)
        return -1;
    if (printed)
        buffer_add(printed, buffer_text(&output.out), output.out.length);
    buffer_add_text(&output.errors, "\n");
    return output.status ? error_set(err, "kubectl %s: %s", arguments[0], str_trim(output.errors.data)) : 0;
}

/* `*out` is NULL if there is none. */
static int get(const struct machine_config *machine, char *kind, char *name, struct doc **out,
               struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    doc_release(out);
    if (kubectl(machine, ARGUMENTS("get", kind, name, "--output=json", "--ignore-not-found"), NULL, &text,
                err) < 0)
        return -1;
    return !text.length || (*out = doc_parse_loosely(buffer_bytes(&text), err)) ? 0 : -1;
}

static int remove_objects(const struct machine_config *machine, char *kinds, char *name, bool waits,
                          struct error *err)
{
    return kubectl(machine,
                   ARGUMENTS("delete", kinds, name, "--ignore-not-found", "--timeout=2m",
                             waits ? "--wait=true" : "--wait=false"),
                   NULL, NULL, err);
}

/* A new volume will have a new key. */
static int create(const struct machine_config *machine, const struct link_order *order, char *name,
                  struct error *err)
{
    AUTO_DOC struct doc *pod = pod_spec(machine, order, err),
                        *volume = pod_volume_spec(machine, order->session), *found = NULL;
    if (!pod || get(machine, "pvc", name, &found, err) < 0)
        return -1;
    bool is_going = doc_get(doc_get(found, "metadata"), "deletionTimestamp");
    if (is_going && remove_objects(machine, "pvc", name, true, err) < 0)
        return -1;
    if ((!found || is_going) &&
        (tree_remove(AT_FDCWD, order->key_file, err) < 0 ||
         kubectl(machine, ARGUMENTS("create", "--filename=-"), volume, NULL, err) < 0))
        return -1;
    return kubectl(machine, ARGUMENTS("create", "--filename=-"), pod, NULL, err);
}

static int await_pod(const struct machine_config *machine, const struct link_order *order, char *name,
                     struct error *err)
{
    int64_t deadline = clock_steady_ms() + POD_PATIENCE_MS;
    AUTO_FREE char *said = NULL;
    bool created = false;
    for (int pause = FIRST_LOOK_MS;; pause = pause < SLOWEST_LOOK_MS ? pause + pause / 4 : pause) {
        AUTO_DOC struct doc *pod = NULL;
        AUTO_FREE char *why = NULL;
        if (get(machine, "pod", name, &pod, err) < 0)
            return -1;
        enum pod_stage stage = pod_stage_of(pod, &why);
        if (stage == POD_RUNS)
            return 0;
        if ((created && stage != POD_WAITS) || !clock_ms_until(deadline))
            return error_set(err, "%s", why);
        if (stage != POD_WAITS) {
            created = true;
            if ((pod && remove_objects(machine, "pod", name, true, err) < 0) ||
                create(machine, order, name, err) < 0)
                return -1;
        } else if (!str_equal(why, said)) {
            fprintf(stderr, "%s\n", why);
            str_replace(&said, why);
        }
        poll(NULL, 0, pause);
    }
}

void pod_become(const struct machine_config *machine, const struct link_order *order, struct error *err)
{
    AUTO_FREE char *name = pod_name(order->session);
    AUTO_STRINGS struct strings argv = {0};
    if (await_pod(machine, order, name, err) < 0)
        return;
    kubectl_command(machine,
                    ARGUMENTS("exec", "--stdin", name, "--container=weir", "--", machine->weir ?: "weir",
                              "serve", "--stdio"),
                    &argv);
    execvp(argv.items[0], argv.items);
    error_format_errno(err, "cannot run kubectl");
}

int machine_remove_pod(const struct machine_place *place, enum pod_removal removal, bool waits,
                       struct error *err)
{
    AUTO_CONFIG struct config *config = config_load(NULL, err);
    const struct machine_config *machine = config ? config_machine(config, place->machine, err) : NULL;
    AUTO_FREE char *name = pod_name(place->id);
    if (!machine)
        return -1;
    if (!machine->kubernetes)
        return 0;
    link_forget(machine, place);
    return remove_objects(machine, removal == POD_ALONE ? "pod" : "pod,pvc", name, waits, err);
}

int machine_try_cluster(const struct machine_config *machine, struct error *err)
{
    static char *const needs[][3] = {
        {"create", "pods"}, {"create", "pods", "--subresource=exec"}, {"create", "persistentvolumeclaims"}};
    AUTO_DOC struct doc *pod = pod_spec(machine, &(struct link_order){.session = "trial"}, err);
    for (size_t i = 0; pod && i < ARRAY_LENGTH(needs); i++) {
        AUTO_BUFFER struct buffer answer = {0};
        if (kubectl(
                machine,
                ARGUMENTS("auth", "can-i", needs[i][0], needs[i][1], "--request-timeout=20s", needs[i][2]),
                NULL, &answer, err) < 0)
            return !str_starts_with(buffer_text(&answer), "no")
                       ? -1
                       : error_set(err,
                                   "you may not create %s%s there; kubernetes/rbac.yaml in weir's "
                                   "documentation has the role",
                                   needs[i][1], needs[i][2] ? "/exec" : "");
    }
    return pod ? kubectl(machine, ARGUMENTS("create", "--filename=-", "--dry-run=server"), pod, NULL, err)
               : -1;
}
