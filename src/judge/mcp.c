/* A server might read a key in another case, or the other of two. So it gets a message that is built anew. */
#include <string.h>

#include "judge.h"

enum { NAME_MAX_BYTES = 128 };

static void copy_keys(struct doc *to, const struct doc *from, const char *const *keys)
{
    for (; *keys; keys++)
        if (doc_get(from, *keys))
            doc_set(to, *keys, doc_copy(doc_get(from, *keys)));
}

static bool is_name(const char *text)
{
    return text && *text && strlen(text) <= NAME_MAX_BYTES && !text[strspn(text, ALPHANUMERIC "_./-")];
}

static bool is_routine(const char *method, bool has_id)
{
    static const char *const methods[] = {"initialize", "ping", "server/discover", "tools/list"};
    static const char *const notifications[] = {"notifications/initialized", "notifications/cancelled",
                                                "notifications/progress", "notifications/roots/list_changed"};
    for (size_t i = 0; i < ARRAY_LENGTH(methods); i++)
        if (str_equal(method, has_id ? methods[i] : notifications[i]))
            return true;
    return false;
}

int mcp_read(struct bytes line, struct mcp_message *out, struct error *err)
{
    AUTO_DOC struct doc *given = doc_parse(line, err);
    *out = (struct mcp_message){doc_object()};
    if (doc_type(given) != DOC_OBJECT)
        return error_set(err, "weir passes one JSON object on each line, and no batch");
    doc_set_string(out->rebuilt, "jsonrpc", "2.0");
    copy_keys(out->rebuilt, given, (const char *[]){"id", "method", NULL});
    out->method = doc_string(out->rebuilt, "method", NULL);
    if (!doc_get(given, "method")) {
        copy_keys(out->rebuilt, given, (const char *[]){"result", "error", NULL});
        out->is_routine = true;
        return 0;
    }
    if (!is_name(out->method))
        return error_set(err, "that is no method's name");
    out->is_routine = is_routine(out->method, doc_get(given, "id"));
    if (!str_equal(out->method, "tools/call")) {
        copy_keys(out->rebuilt, given, (const char *[]){"params", NULL});
        return 0;
    }
    struct doc *parameters = doc_child_object(out->rebuilt, "params");
    copy_keys(parameters, doc_get(given, "params"),
              (const char *[]){"name", "arguments", "_meta", "inputResponses", "requestState", NULL});
    out->tool = doc_string(parameters, "name", NULL);
    return is_name(out->tool) ? 0 : error_set(err, "that is no tool's name");
}
