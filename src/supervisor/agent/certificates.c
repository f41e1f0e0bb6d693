#include "agent.h"

#include "../container/container.h"
#include "../network/network.h"

#define BUNDLE "/run/weir-certificates/bundle.pem"
#define EXTRA "/run/weir-certificates/extra.pem"
#define JAVA_STORE "/run/weir-certificates/java.jks"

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

int certificates_prepare(struct session *session, bool opens_tls, struct error *err)
{
    AUTO_BUFFER struct buffer extra = {0}, bundle = {0}, store = {0};
    certificates_of_user(&extra);
    if (opens_tls) {
        AUTO_FREE char *authority = network_authority(session, err);
        if (!authority)
            return -1;
        certificates_copy(authority, &extra);
    }
    if (!extra.length)
        return 0;

    certificates_of_system(&bundle);
    buffer_add_text(&bundle, buffer_text(&extra));
    certificates_for_java(buffer_text(&bundle), &store);
    container_file(session, BUNDLE, buffer_bytes(&bundle));
    container_file(session, EXTRA, buffer_bytes(&extra));
    container_file(session, JAVA_STORE, buffer_bytes(&store));

    for (size_t i = 0; i < ARRAY_LENGTH(bundle_variables); i++)
        container_setenv(session, bundle_variables[i], BUNDLE);
    container_setenv(session, "NODE_EXTRA_CA_CERTS", EXTRA);
    AUTO_FREE char *java = str_format("-Djavax.net.ssl.trustStore=" JAVA_STORE " %s",
                                      agent_users_variable(session, "JAVA_TOOL_OPTIONS") ?: "");
    container_setenv(session, "JAVA_TOOL_OPTIONS", java);
    return 0;
}
