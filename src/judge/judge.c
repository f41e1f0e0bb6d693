#include "judge.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "weir/audit.h"
#include "weir/sys.h"

static body_judge *const judges[KIND_NODE_ID + 1] = {
    [KIND_GIT_FETCH] = judge_git_fetch,
    [KIND_LFS_BATCH] = judge_lfs_batch,
    [KIND_NPM_AUDIT] = judge_npm_audit,
    [KIND_NPM_PUBLISH] = judge_npm_publish,
    [KIND_PYPI_PUBLISH] = judge_pypi_publish,
    [KIND_CRATE_PUBLISH] = judge_crate_publish,
    [KIND_MODEL] = judge_model,
    [KIND_GRAPHQL] = judge_graphql,
    [KIND_AWS] = judge_aws,
    [KIND_RELEASE_TIME] = judge_release_time,
    [KIND_NODE_ID] = judge_node_id,
};

int service_load(const char *name, struct ini *out, struct error *err)
{
    AUTO_FREE char *file = str_format("config/services/%s.ini", name), *path = data_path(file);
    return ini_load(path, out, err);
}

bool service_lists(const struct ini *service, const char *section, const char *key, const char *text)
{
    AUTO_STRINGS struct strings patterns = {0};
    ini_split(ini_get(service, section, key), &patterns);
    for (size_t i = 0; i < patterns.count; i++)
        if (fnmatch(patterns.items[i], text, 0) == 0)
            return true;
    return false;
}

static char *preview_of(struct bytes body)
{
    struct buffer text = {0};
    for (size_t i = 0; i < body.length && i < JUDGE_PREVIEW_BYTES; i++)
        buffer_add_char(&text, (char)(body.data[i] ?: '.'));
    if (body.length > JUDGE_PREVIEW_BYTES)
        buffer_add_text(&text, "…");
    return text.data;
}

/* A server might read the other of two, or take the bytes for other characters. */
static int check_description(const struct http_head *head, struct error *err)
{
    size_t types = 0, codings = 0;
    for (size_t i = 0; i < head->header_count; i++) {
        types += http_names_alike(head->headers[i].name, "Content-Type");
        codings += http_names_alike(head->headers[i].name, "Content-Encoding");
    }
    const char *charset = strcasestr(http_header(head, "Content-Type") ?: "", "charset=");
    if (types > 1 || codings > 1 || (charset && strcasecmp(charset, "charset=utf-8") != 0))
        return error_set(err, "its headers describe it in an unusual way");
    return 0;
}

static int hear(struct hearing *hearing, struct bytes message, struct error *err)
{
    const struct judge_request *request = hearing->request;
    AUTO_BUFFER struct buffer decoded = {0};
    enum parse parse = request->kind >= KIND_RELEASE_TIME
                           ? http_response_parse(message, "GET", &hearing->head, err)
                           : http_request_parse(message, &hearing->head, err);
    if (parse != PARSE_DONE)
        return error_set(err, "its head cannot be read");
    struct bytes body = bytes_from(message, hearing->head.wire_length);
    int result = body_decode(http_header(&hearing->head, "Content-Encoding"), body, &decoded, err);
    hearing->body = buffer_bytes(&decoded);
    hearing->out->preview = preview_of(hearing->body);
    hearing->out->digest = body.length ? str_copy(audit_digest_of(body).hex) : NULL;
    if (!judges[request->kind])
        return 0;
    /* Only S3 is judged by its head alone, and an upload's name stands at its start. */
    bool needs_whole = request->kind != KIND_AWS && request->kind != KIND_PYPI_PUBLISH &&
                       request->kind != KIND_CRATE_PUBLISH;
    if (needs_whole && !request->whole)
        return error_set(err, "it is too large");
    if (request->kind != KIND_AWS && (result < 0 || check_description(&hearing->head, err) < 0))
        return -1;
    return judges[request->kind](hearing, err);
}

void judge_message(const struct judge_request *request, struct bytes message, struct judgement *out)
{
    struct hearing hearing = {request, .out = out};
    struct error err;
    if (hear(&hearing, message, &err) < 0) {
        AUTO_FREE char *action = str_format("a request that cannot be judged, since %.200s", err.message);
        str_replace(&out->action, action);
        out->passes = false;
    }
    http_head_release(&hearing.head);
}
