/* AWS's credentials and region, asked of its own command, which knows profiles, SSO and roles. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "private.h"

enum { RENEW_EARLY_MS = 60 * 1000 };

static char *configured(const char *key)
{
    AUTO_FREE char *line = str_format("aws configure get %s", key);
    AUTO_BUFFER struct buffer output = {0};
    return secret_run(line, &output, &(struct error){0}) == 0 && output.length
               ? str_copy(str_trim(output.data))
               : NULL;
}

static void put_together(const char *id, const char *key, const char *token, struct secret *out)
{
    if (id && key && *id && *key)
        out->value = str_format("%s %s %s", id, key, token ?: "");
}

static void ask_for_export(struct secret *out)
{
    struct error err;
    struct tm parts = {0};
    AUTO_BUFFER struct buffer output = {0};
    AUTO_DOC struct doc *given =
        secret_run("aws configure export-credentials --format process", &output, &err) == 0
            ? doc_parse(buffer_bytes(&output), &err)
            : NULL;
    put_together(doc_string(given, "AccessKeyId", NULL), doc_string(given, "SecretAccessKey", NULL),
                 doc_string(given, "SessionToken", NULL), out);
    if (strptime(doc_string(given, "Expiration", ""), "%Y-%m-%dT%H:%M:%S%z", &parts)) {
        long offset = parts.tm_gmtoff;
        out->expires = (timegm(&parts) - offset) * 1000 - RENEW_EARLY_MS;
    }
}

/* Version 1 of the command cannot export, and knows only stored keys. */
int secret_of_aws(struct secret *out, struct error *err)
{
    put_together(getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"), getenv("AWS_SESSION_TOKEN"),
                 out);
    if (!out->value)
        ask_for_export(out);
    if (!out->value) {
        AUTO(secret_wipe)
        char *id = configured("aws_access_key_id"), *key = id ? configured("aws_secret_access_key") : NULL,
             *token = key ? configured("aws_session_token") : NULL;
        put_together(id, key, token, out);
    }
    if (!out->value)
        return error_set(
            err, "`aws configure export-credentials` gives no credentials, and AWS_ACCESS_KEY_ID is not set");
    out->user = str_copy(getenv("AWS_REGION") ?: getenv("AWS_DEFAULT_REGION")) ?: configured("region");
    return 0;
}
