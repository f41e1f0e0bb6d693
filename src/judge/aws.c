/* Which action a request to AWS is. The service is the one of its host. An action can be named in a header,
 * the query, a form or the path, and all that are named must be listed in config/services/aws.ini. */
#include <string.h>
#include <strings.h>

#include "judge.h"

struct call {
    struct ini file;
    char *service, *bucket, *path;
    bool bucket_in_path;
    struct strings actions;
};

static void call_release(struct call *call)
{
    ini_clear(&call->file);
    char **texts[] = {&call->service, &call->bucket, &call->path};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        str_replace(texts[i], NULL);
    strings_release(&call->actions);
}

/* [BUCKET.]SERVICE[.dualstack][.REGION].amazonaws.com */
static void read_host(const struct http_head *head, struct call *call)
{
    AUTO_FREE char *host = str_copy(http_header(head, "Host") ?: "");
    AUTO_STRINGS struct strings labels = {0};
    str_lower(host);
    strings_split(&labels, host, ".");
    size_t count = labels.count > 2 ? labels.count - 2 : 0;
    count -= count > 1 && service_lists(&call->file, "endpoints", "regions", labels.items[count - 1]);
    count -= count > 1 && str_equal(labels.items[count - 1], "dualstack");
    while (labels.count > count)
        strings_remove(&labels, labels.count - 1);
    if (!count || !str_equal(labels.items[count - 1], "s3")) {
        call->service = strings_join(&labels, ".");
        return;
    }
    call->service = str_copy("s3");
    call->bucket_in_path = count == 1;
    strings_remove(&labels, count - 1);
    call->bucket =
        count > 1 ? strings_join(&labels, ".") : str_copy_n(call->path + 1, strcspn(call->path + 1, "/"));
}

static void read_parameters(const char *text, struct strings *actions)
{
    AUTO_STRINGS struct strings parameters = {0};
    strings_split(&parameters, text, "&;");
    for (size_t i = 0; i < parameters.count && actions->count <= JUDGE_MAX_NAMED; i++) {
        size_t length = strcspn(parameters.items[i], "=");
        const char *value = parameters.items[i] + length + (parameters.items[i][length] == '=');
        AUTO_FREE char *name = http_unescape(parameters.items[i], length),
                       *action = http_unescape(value, strlen(value));
        if (strcasecmp(name, "Action") == 0 || strcasecmp(name, "Operation") == 0)
            strings_add_once(actions, action);
    }
}

static void read_actions(const struct hearing *hearing, struct call *call)
{
    const struct http_head *head = &hearing->head;
    const char *query = strchr(head->target, '?'), *operation = strstr(call->path, "/operation/");
    for (size_t i = 0; i < head->header_count; i++)
        if (http_names_alike(head->headers[i].name, "X-Amz-Target"))
            strings_add_once(&call->actions,
                             (strrchr(head->headers[i].value, '.') ?: head->headers[i].value - 1) + 1);
    read_parameters(query ? query + 1 : "", &call->actions);
    if (str_equal(call->path, "/"))
        read_parameters((const char *)hearing->body.data, &call->actions);
    else if (str_starts_with(call->path, "/service/") && operation)
        strings_add_once(&call->actions, operation + strlen("/operation/"));
    else
        strings_addf(&call->actions, "%s %s", head->method, call->path);
    if (!call->actions.count)
        strings_addf(&call->actions, "%s /", head->method);
}

/* What a write changes besides content: its query's names, such as acl or tagging, and headers that grant. */
static void list_s3_parts(const struct http_head *head, struct strings *out)
{
    static const char *const plain[] = {"x-id", "uploads", "uploadId", "partNumber"};
    AUTO_STRINGS struct strings parameters = {0};
    strings_split(&parameters, strchrnul(head->target, '?'), "?&;");
    for (size_t i = 0; i < parameters.count; i++) {
        AUTO_FREE char *name = http_unescape(parameters.items[i], strcspn(parameters.items[i], "="));
        size_t known = 0;
        while (known < ARRAY_LENGTH(plain) && !str_equal(name, plain[known]))
            known++;
        if (known == ARRAY_LENGTH(plain))
            strings_add_once(out, name);
    }
    for (size_t i = 0; i < head->header_count; i++)
        if (strcasestr(head->headers[i].name, "-acl") || strcasestr(head->headers[i].name, "-grant-"))
            strings_add_once(out, "acl");
    strings_sort(out);
}

static char *s3_action(const struct http_head *head, const struct call *call)
{
    AUTO_STRINGS struct strings parts = {0};
    list_s3_parts(head, &parts);
    AUTO_FREE char *named = strings_join(&parts, ", ");
    const char *key = call->path + 1 + (call->bucket_in_path ? strlen(call->bucket) : 0);
    bool deletes = str_equal(head->method, "DELETE"), of_object = key[strspn(key, "/")];
    if (str_equal(named, "delete"))
        return str_format("delete many objects in the S3 bucket %.100s", call->bucket);
    if (parts.count)
        return str_format("%s the %.200s of %sthe S3 bucket %.100s", deletes ? "delete" : "set", named,
                          of_object ? "an object in " : "", call->bucket);
    return str_format("%s the S3 bucket %.100s",
                      of_object ? (deletes ? "delete in" : "write in") : (deletes ? "delete" : "create"),
                      call->bucket);
}

static void judge_s3(const struct hearing *hearing, const struct call *call)
{
    struct judgement *out = hearing->out;
    const char *method = hearing->head.method, *query = strchr(hearing->head.target, '?');
    AUTO_FREE char *asked = query ? http_unescape(query, strlen(query)) : NULL;
    bool reads = str_equal(method, "GET") || str_equal(method, "HEAD");
    if (asked && strcasestr(asked, "?session"))
        out->refusal = str_copy("s3:CreateSession returns credentials");
    out->passes = reads;
    if (reads && *call->bucket)
        out->consent = str_format("read the S3 bucket %.100s", call->bucket);
    if (!reads)
        out->action = s3_action(&hearing->head, call);
}

int judge_aws(struct hearing *hearing, struct error *err)
{
    struct judgement *out = hearing->out;
    AUTO(call_release)
    struct call call = {.path = str_copy_n(hearing->head.target, strcspn(hearing->head.target, "?"))};
    if (*call.path != '/' || service_load("aws", &call.file, err) < 0)
        return *call.path == '/' ? -1 : error_set(err, "it has no path");
    read_host(&hearing->head, &call);
    if (call.bucket) {
        judge_s3(hearing, &call);
        return 0;
    }
    /* No answer could make up for a call for credentials that went unseen. */
    if (!hearing->request->whole || http_header(&hearing->head, "Content-Encoding") ||
        (str_equal(call.path, "/") && memchr(hearing->body.data, '\0', hearing->body.length))) {
        out->refusal = str_copy("its body is too large, compressed or binary, so its action cannot be told");
        return 0;
    }
    read_actions(hearing, &call);
    out->passes = true;
    for (size_t i = 0; i < call.actions.count; i++) {
        const char *action = call.actions.items[i];
        out->passes &= service_lists(&call.file, "passes", call.service, action);
        if (!out->refusal && (service_lists(&call.file, "credentials", call.service, action) ||
                              service_lists(&call.file, "credentials", "any", action)))
            out->refusal = str_format("%.60s:%.100s returns credentials", call.service, action);
    }
    AUTO_FREE char *all = strings_join(&call.actions, ", ");
    if (!out->passes)
        out->action = str_format("%.60s:%.300s", call.service, all);
    return out->passes && str_equal(call.service, "bedrock-runtime") ? judge_model(hearing, err) : 0;
}
