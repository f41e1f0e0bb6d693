/* A session's pod and volume, as Kubernetes is given them, and what it says of that pod. */
#include "transport.h"

#include <inttypes.h>
#include <stdlib.h>

#include "weir/parse/settings.h"

#define DEFAULT_DISK_BYTES ((uint64_t)20 << 30)

enum { TEMPLATE_MAX_BYTES = 1 << 20 };

/* It has no privilege: weir's own namespaces need only a user namespace around them, and a whole /proc. */
static const char usual_pod[] = "apiVersion: v1\n"
                                "kind: Pod\n"
                                "spec:\n"
                                "  hostUsers: false\n"
                                "  enableServiceLinks: false\n"
                                "  securityContext:\n"
                                "    {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, "
                                "fsGroupChangePolicy: OnRootMismatch}\n"
                                "  containers:\n"
                                "  - securityContext:\n"
                                "      procMount: Unmasked\n"
                                "      seccompProfile: {type: Unconfined}\n"
                                "      appArmorProfile: {type: Unconfined}\n"
                                "      capabilities: {drop: [ALL]}\n";

#define POD_HOME "/home/weir"

char *pod_name(const char *session)
{
    return str_format("weir-%s", session);
}

static void name_object(struct doc *object, const char *session)
{
    AUTO_FREE char *name = pod_name(session);
    struct doc *metadata = doc_child_object(object, "metadata"),
               *labels = doc_child_object(metadata, "labels");
    doc_set_string(metadata, "name", name);
    doc_set_string(labels, "app.kubernetes.io/name", "weir");
    doc_set_string(labels, "app.kubernetes.io/managed-by", "weir");
    doc_set_string(labels, "app.kubernetes.io/instance", session);
}

static void set_bytes(struct doc *resources, const char *bound, const char *what, uint64_t bytes)
{
    AUTO_FREE char *text = str_format("%" PRIu64, bytes);
    doc_set_string(doc_child_object(resources, bound), what, text);
}

/* Objects merge by key, a null removes one, and anything else replaces it. */
static void lay_over(struct doc *object, const struct doc *template)
{
    for (const char *key = NULL; (key = doc_next_key(template, key));) {
        const struct doc *value = doc_get(template, key);
        if (!value)
            doc_remove(object, key);
        else if (doc_type(value) == DOC_OBJECT)
            lay_over(doc_child_object(object, key), value);
        else
            doc_set(object, key, doc_copy(value));
    }
}

static struct doc *load_template(const char *written, struct error *err)
{
    AUTO_FREE char *home = path_home(),
                   *path = *written == '~' ? path_join(home, written + 2) : str_copy(written);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, TEMPLATE_MAX_BYTES, &text, err) < 0)
        return NULL;
    AUTO_DOC struct doc *template = settings_parse(SETTINGS_YAML, buffer_bytes(&text), err);
    if (!template)
        error_format_wrap(err, "%s", path);
    else if (!str_equal(doc_string(template, "kind", "Pod"), "Pod") || doc_type(template) != DOC_OBJECT)
        error_format_set(err, "%s does not describe a Pod", path);
    else
        return TAKE(template);
    return NULL;
}

/* What no template can change. */
static void complete_container(struct doc *container, const struct machine_config *machine, uint64_t memory)
{
    AUTO_STRINGS struct strings command = {0};
    STRINGS_ADD(&command, machine->weir ?: "weir", "serve", "--wait");
    doc_set_string(container, "name", "weir");
    doc_set_string(container, "image", machine->image);
    doc_set_strings(container, "command", &command);
    doc_remove(container, "args");
    struct doc *home = doc_append_object(doc_child_array(container, "env")),
               *mount = doc_append_object(doc_child_array(container, "volumeMounts"));
    doc_set_string(home, "name", "HOME");
    doc_set_string(home, "value", POD_HOME);
    doc_set_string(mount, "name", "weir-home");
    doc_set_string(mount, "mountPath", POD_HOME);
    if (!memory)
        return;
    set_bytes(doc_child_object(container, "resources"), "requests", "memory", memory);
    set_bytes(doc_child_object(container, "resources"), "limits", "memory", memory);
}

struct doc *pod_spec(const struct machine_config *machine, const struct link_order *order, struct error *err)
{
    AUTO_DOC struct doc *pod = settings_parse(SETTINGS_YAML, bytes_of(usual_pod), err),
                        *template = machine->template ? load_template(machine->template, err) : doc_object();
    if (!pod || !template)
        return NULL;
    const struct doc *given = doc_get(doc_get(template, "spec"), "containers");
    struct doc *containers = doc_array(),
               *own = doc_copy(doc_at(doc_get(doc_get(pod, "spec"), "containers"), 0));
    lay_over(own, doc_at(given, 0));
    complete_container(own, machine, order->memory);
    doc_append(containers, own);
    for (size_t i = 1; i < doc_length(given); i++)
        doc_append(containers, doc_copy(doc_at(given, i)));

    lay_over(pod, template);
    name_object(pod, order->session);
    AUTO_FREE char *name = pod_name(order->session);
    struct doc *spec = doc_child_object(pod, "spec"),
               *volume = doc_append_object(doc_child_array(spec, "volumes"));
    doc_set(spec, "containers", containers);
    doc_set_string(spec, "restartPolicy", "Never");
    doc_set_bool(spec, "automountServiceAccountToken", false);
    doc_set_string(volume, "name", "weir-home");
    doc_set_string(doc_child_object(volume, "persistentVolumeClaim"), "claimName", name);
    return TAKE(pod);
}

struct doc *pod_volume_spec(const struct machine_config *machine, const char *session)
{
    struct doc *claim = doc_object();
    doc_set_string(claim, "apiVersion", "v1");
    doc_set_string(claim, "kind", "PersistentVolumeClaim");
    name_object(claim, session);
    struct doc *spec = doc_child_object(claim, "spec");
    doc_append(doc_child_array(spec, "accessModes"), doc_of_string("ReadWriteOnce"));
    set_bytes(doc_child_object(spec, "resources"), "requests", "storage",
              machine->disk ?: DEFAULT_DISK_BYTES);
    return claim;
}

static const struct doc *find_by(const struct doc *list, const char *key, const char *value)
{
    for (size_t i = 0; i < doc_length(list); i++)
        if (str_equal(doc_string(doc_at(list, i), key, NULL), value))
            return doc_at(list, i);
    return NULL;
}

static char *reason_of(const char *start, const struct doc *state)
{
    const char *message = doc_string(state, "message", NULL);
    return str_format("%s (%s)%s%s", start, doc_string(state, "reason", "no reason given"),
                      message ? ": " : "", message ?: "");
}

enum pod_stage pod_stage_of(const struct doc *pod, char **why)
{
    const struct doc *status = doc_get(pod, "status"),
                     *state = doc_get(find_by(doc_get(status, "containerStatuses"), "name", "weir"), "state"),
                     *waiting = doc_get(state, "waiting"),
                     *scheduled = find_by(doc_get(status, "conditions"), "type", "PodScheduled");
    const char *reason = doc_string(waiting, "reason", ""), *phase = doc_string(status, "phase", "");
    bool image_fails = str_starts_with(reason, "ErrImage") || str_equal(reason, "ImagePullBackOff") ||
                       str_equal(reason, "InvalidImageName");
    if (!pod || doc_get(doc_get(pod, "metadata"), "deletionTimestamp")) {
        *why = str_copy(pod ? "its last pod is still ending" : "its pod was deleted");
        return pod ? POD_WAITS : POD_ABSENT;
    }
    if (doc_get(state, "terminated") || str_equal(phase, "Failed") || str_equal(phase, "Succeeded")) {
        *why = reason_of("its pod has ended", doc_get(state, "terminated") ?: status);
        return POD_IS_OVER;
    }
    if (image_fails || str_ends_with(reason, "Error")) {
        *why = reason_of(image_fails ? "its image cannot be pulled" : "its pod cannot start", waiting);
        return POD_CANNOT_START;
    }
    *why = str_equal(doc_string(scheduled, "status", NULL), "False")
               ? reason_of("its pod is pending", scheduled)
           : waiting ? reason_of("its pod is starting; `kubectl describe pod` says more", waiting)
                     : str_copy("its pod is starting");
    return doc_get(state, "running") ? POD_RUNS : POD_WAITS;
}
