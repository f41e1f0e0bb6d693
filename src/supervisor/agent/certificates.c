/* Makes programs inside trust the session's CA: by variables, and where one reads none, through its own
 * store. */
#include "agent.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../container/container.h"
#include "../network/network.h"

/* These lie beside the refusals, in a folder that can be written from here while the session runs. */
#define BUNDLE "/run/weir/bundle.pem"
#define EXTRA "/run/weir/extra.pem"
#define JAVA_STORE "/run/weir/java.jks"
#define WGETRC "/run/weir/wgetrc"

/* Each replaces a program's whole list of authorities. */
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "PIP_CERT",
    "NIX_SSL_CERT_FILE",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
    "HEX_CACERTS_PATH",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};

static char *on_host(const struct session *session, const char *file)
{
    return str_format("%s/network/%s", session->record.dir, path_base(file));
}

static int write_file(const struct session *session, const char *file, const struct buffer *content,
                      struct error *err)
{
    AUTO_FREE char *path = on_host(session, file);
    return file_replace(AT_FDCWD, path, buffer_bytes(content), 0644, DURABLE_ACROSS_KILL, err);
}

static int write_bundles(const struct session *session, const char *authority, struct buffer *bundle,
                         struct error *err)
{
    AUTO_BUFFER struct buffer extra = {0};
    certificates_of_user(&extra);
    certificates_copy(authority, &extra);
    certificates_of_system(bundle);
    if (container_plan(session)->image_root)
        certificates_of_image(container_plan(session)->image_root, bundle);
    buffer_add_text(bundle, buffer_text(&extra));
    return write_file(session, BUNDLE, bundle, err) < 0 ? -1 : write_file(session, EXTRA, &extra, err);
}

/* Appends the stores of the Java installations that the session will find, by their real paths inside. */
static void find_java_stores(const struct sandbox_plan *plan, struct strings *out)
{
    AUTO_STRINGS struct strings homes = {0};
    AUTO_FREE char *found = plan->image_root ? NULL : path_find_program("java", NULL),
                   *java = found ? realpath(found, NULL) : NULL;
    const char *named =
        plan->image_root ? strings_variable(&plan->image_variables, "JAVA_HOME") : getenv("JAVA_HOME");
    if (java)
        strings_addf(&homes, "%.*s", (int)(strlen(java) - strlen("/bin/java")), java);
    if (named)
        strings_add(&homes, named);
    AUTO_FD int root = open(plan->image_root ?: "/", O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < homes.count; i++) {
        AUTO_FREE char *store = path_join(homes.items[i], "lib/security/cacerts"),
                       *real = plan->image_root ? NULL : realpath(store, NULL);
        AUTO_FD int file = file_open_beneath(root, (real ?: store) + 1, O_RDONLY, 0);
        if (file >= 0)
            strings_add_once(out, real ?: store);
    }
}

/* Java announces JAVA_TOOL_OPTIONS at each start, so that serves only where its store cannot be replaced: apt
 * would fail to write one that is. */
static int trust_in_java(struct session *session, const struct buffer *bundle, struct error *err)
{
    AUTO_BUFFER struct buffer store = {0};
    AUTO_STRINGS struct strings stores = {0};
    AUTO_FREE char *source = on_host(session, JAVA_STORE);
    certificates_for_java(buffer_text(bundle), &store);
    if (!session->powers.sudo)
        find_java_stores(container_plan(session), &stores);
    for (size_t i = 0; i < stores.count; i++)
        container_mount(session, SANDBOX_READ_ONLY, source, stores.items[i]);
    AUTO_FREE char *options = str_format("-Djavax.net.ssl.trustStore=" JAVA_STORE " %s",
                                         agent_users_variable(session, "JAVA_TOOL_OPTIONS") ?: "");
    if (!stores.count)
        container_setenv(session, "JAVA_TOOL_OPTIONS", options);
    return write_file(session, JAVA_STORE, &store, err);
}

static void trust_in_browsers(struct session *session, const char *authority)
{
    static const char *const chromiums[] = {"/etc/chromium", "/etc/opt/chrome",
                                            "/etc/opt/chrome_for_testing"};
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, authority, "\n");
    strings_remove(&lines, lines.count - 1);
    strings_remove(&lines, 0);
    AUTO_FREE char *encoded = strings_join(&lines, ""),
                   *policy = str_format("{\"CACertificates\": [\"%s\"]}\n", encoded);
    for (size_t i = 0; i < ARRAY_LENGTH(chromiums); i++) {
        AUTO_FREE char *path = path_join(chromiums[i], "policies/managed/weir.json");
        container_file(session, path, bytes_of(policy));
    }
}

/* Debian's wget reads no variable for its authorities. */
static int trust_in_wget(struct session *session, struct error *err)
{
    enum { WGETRC_MAX_BYTES = 1 << 20 };
    AUTO_BUFFER struct buffer settings = {0};
    file_read(AT_FDCWD, "/etc/wgetrc", WGETRC_MAX_BYTES, &settings, err);
    buffer_add_text(&settings, "\nca_certificate = " BUNDLE "\n");
    container_setenv(session, "SYSTEM_WGETRC", WGETRC);
    return write_file(session, WGETRC, &settings, err);
}

static void on_authority(struct session *session, const char *authority)
{
    struct error err;
    AUTO_BUFFER struct buffer bundle = {0};
    if (write_bundles(session, authority, &bundle, &err) < 0)
        session_tell(session, "programs inside cannot be given the session's CA: %s", err.message);
}

/* Until the first packet, the bundle is a link to the system's. */
static int prepare_for_later(struct session *session, const char *system_bundle, struct error *err)
{
    AUTO_FREE char *bundle = on_host(session, BUNDLE);
    unlink(bundle);
    if (symlink(system_bundle, bundle) < 0)
        return error_errno(err, "making %s", bundle);
    network_authority_later(session, on_authority);
    return write_file(session, EXTRA, &(struct buffer){0}, err);
}

int certificates_prepare(struct session *session, bool at_once, struct error *err)
{
    AUTO_BUFFER struct buffer bundle = {0}, users = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(bundle_variables); i++)
        container_setenv(session, bundle_variables[i], BUNDLE);
    container_setenv(session, "NODE_EXTRA_CA_CERTS", EXTRA);
    certificates_of_user(&users);
    if (trust_in_wget(session, err) < 0)
        return -1;
    if (!at_once && !users.length && !container_plan(session)->image_root && certificates_system_path())
        return prepare_for_later(session, certificates_system_path(), err);

    AUTO_FREE char *authority = network_authority(session, err);
    if (!authority || write_bundles(session, authority, &bundle, err) < 0)
        return -1;
    trust_in_browsers(session, authority);
    return trust_in_java(session, &bundle, err);
}

void certificates_remove(const struct session *session)
{
    static const char *const files[] = {BUNDLE, EXTRA, JAVA_STORE, WGETRC};
    for (size_t i = 0; i < ARRAY_LENGTH(files) && session->network; i++) {
        AUTO_FREE char *path = on_host(session, files[i]);
        unlink(path);
    }
}
