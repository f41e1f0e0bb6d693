/* Requests get new ids on their way, which are numbers. weir's own questions have ids that are texts, so the
 * agent can neither ask in weir's name nor see the answer. */
#include "weir/parse/acp.h"

#include <stdlib.h>

#include "acp_shapes.h"
#include "weir/parse/jsonc.h"

enum { METHOD_NOT_FOUND = -32601, INVALID_PARAMS = -32602, INTERNAL_ERROR = -32603 };

struct acp {
    struct doc *listing;
    struct acp_shapes shapes;
    struct doc
        *open[2]; /* the requests that each side has yet to answer: by new id, the old one and the method */
    size_t open_count[2];
    int64_t last_id;
    char *conversation; /* the editor's latest session id */
    struct strings asked;
    struct acp_output output;
};

struct acp *acp_new(const char *listing, const struct strings *workspaces, struct error *err)
{
    struct doc *parsed = jsonc_parse(bytes_of(listing), err);
    if (!parsed)
        return NULL;
    struct acp *acp = NEW(struct acp);
    *acp = (struct acp){parsed, {doc_get(parsed, "shapes")}, {doc_object(), doc_object()}};
    strings_copy(&acp->shapes.workspaces, workspaces);
    return acp;
}

void acp_free(struct acp *acp)
{
    if (!acp)
        return;
    for (enum acp_side side = ACP_EDITOR; side <= ACP_AGENT; side++) {
        doc_free(acp->open[side]);
        buffer_release(&acp->output.to[side]);
    }
    struct strings *lists[] = {&acp->shapes.workspaces, &acp->asked, &acp->output.notices,
                               &acp->output.allowed, &acp->output.denied};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        strings_release(lists[i]);
    doc_free(acp->listing);
    free(acp->conversation);
    free(acp);
}

struct acp_output *acp_output(struct acp *acp)
{
    return &acp->output;
}

/* Takes over `id`, which may be NULL, and `body`. */
static void send_to(struct acp *acp, enum acp_side side, struct doc *id, const char *method, const char *key,
                    struct doc *body)
{
    AUTO_DOC struct doc *message = doc_object();
    doc_set_string(message, "jsonrpc", "2.0");
    if (id)
        doc_set(message, "id", id);
    if (method)
        doc_set_string(message, "method", method);
    doc_set(message, key, body);
    doc_write(message, DOC_ONE_LINE, &acp->output.to[side]);
    buffer_add_char(&acp->output.to[side], '\n');
}

static void send_error(struct acp *acp, enum acp_side side, const struct doc *id, int64_t code,
                       const char *text)
{
    struct doc *error = doc_object();
    doc_set_int(error, "code", code);
    doc_set(error, "message", acp_text(text));
    send_to(acp, side, doc_copy(id), NULL, "error", error);
}

static const struct doc *entry_for(const struct acp *acp, enum acp_side to, const char *method)
{
    return doc_get(doc_get(acp->listing, to == ACP_AGENT ? "to_agent" : "to_editor"), method);
}

static void note_editors_call(struct acp *acp, const struct doc *given, const struct doc *passed)
{
    if (doc_length(doc_get(given, "mcpServers")))
        strings_add(&acp->output.notices,
                    "the editor's MCP servers stay outside; an [mcp.NAME] gate and --mcp NAME bring one in");
    if (doc_string(passed, "sessionId", NULL))
        str_replace(&acp->conversation, doc_string(passed, "sessionId", NULL));
    if (doc_length(doc_get(given, "prompt")) > doc_length(doc_get(passed, "prompt")))
        acp_tell(acp, "a link to a file outside the project was left out; `weir cp` brings a file in");
}

static void take_call(struct acp *acp, enum acp_side from, const char *method, const struct doc *message)
{
    enum acp_side to = !from;
    const struct doc *entry = entry_for(acp, to, method), *id = doc_get(message, "id");
    bool is_known = entry && !id == !doc_get(entry, "result") && acp->open_count[to] < ACP_MAX_OPEN_REQUESTS;
    struct doc *params =
        is_known ? acp_rebuild(&acp->shapes, doc_get(entry, "params"), doc_get(message, "params")) : NULL;
    if (!params && id)
        send_error(acp, from, id, is_known ? INVALID_PARAMS : METHOD_NOT_FOUND,
                   is_known ? "weir: it is malformed, or names a path outside the session's workspaces"
                            : "weir does not pass this method on");
    if (!params)
        return;
    if (from == ACP_EDITOR)
        note_editors_call(acp, doc_get(message, "params"), params);
    if (id) {
        AUTO_FREE char *key = str_format("%lld", (long long)++acp->last_id);
        doc_set(doc_child_object(acp->open[to], key), "id", doc_copy(id));
        doc_set_string(doc_child_object(acp->open[to], key), "method", method);
        acp->open_count[to]++;
    }
    send_to(acp, to, id ? doc_of_int(acp->last_id) : NULL, method, "params", params);
}

static void take_reply(struct acp *acp, enum acp_side from, const struct doc *message)
{
    AUTO_FREE char *key = str_format("%lld", (long long)doc_int(message, "id", 0));
    const struct doc *request = doc_get(acp->open[from], key), *id = doc_get(request, "id"),
                     *error = doc_get(message, "error");
    if (!request)
        return;
    const struct doc *shape = doc_get(entry_for(acp, from, doc_string(request, "method", "")), "result");
    struct doc *result = error ? NULL : acp_rebuild(&acp->shapes, shape, doc_get(message, "result"));
    if (result)
        send_to(acp, !from, doc_copy(id), NULL, "result", result);
    else
        send_error(acp, !from, id, doc_int(error, "code", INTERNAL_ERROR),
                   doc_string(error, "message", "weir: the reply is malformed"));
    doc_remove(acp->open[from], key);
    acp->open_count[from]--;
}

static bool forget_question(struct acp *acp, const char *question_id)
{
    for (size_t i = 0; i < acp->asked.count; i++) {
        if (str_equal(acp->asked.items[i], question_id)) {
            strings_remove(&acp->asked, i);
            return true;
        }
    }
    return false;
}

static void take_answer(struct acp *acp, const char *question_id, const struct doc *outcome)
{
    const char *choice = doc_string(outcome, "optionId", NULL);
    if (forget_question(acp, question_id) && str_equal(doc_string(outcome, "outcome", NULL), "selected"))
        strings_add(str_equal(choice, "allow_once") ? &acp->output.allowed : &acp->output.denied,
                    question_id);
}

void acp_take_line(struct acp *acp, enum acp_side from, struct bytes line)
{
    AUTO_DOC struct doc *message = doc_parse(line, &(struct error){0});
    const char *method = doc_string(message, "method", NULL),
               *question_id = str_after(doc_string(message, "id", ""), ACP_QUESTION_PREFIX);
    if (method)
        take_call(acp, from, method, message);
    else if (from == ACP_EDITOR && question_id)
        take_answer(acp, question_id, doc_get(doc_get(message, "result"), "outcome"));
    else if (doc_type(message) == DOC_OBJECT)
        take_reply(acp, from, message);
    else if (line.length)
        strings_add_once(&acp->output.notices,
                         from == ACP_AGENT ? "the agent has printed a line that is no message of the protocol"
                                           : "the editor has sent a line that is no message of the protocol");
}

bool acp_ask(struct acp *acp, const char *question_id, const char *text)
{
    static const char *const options[][2] = {{"allow_once", "Allow once"}, {"reject_once", "Deny once"}};
    if (!acp->conversation)
        return false;
    AUTO_FREE char *id = str_format(ACP_QUESTION_PREFIX "%s", question_id),
                   *title = str_format("weir: allow %s?", text);
    struct doc *params = doc_object(), *call = doc_child_object(params, "toolCall");
    doc_set_string(params, "sessionId", acp->conversation);
    doc_set_string(call, "toolCallId", id);
    doc_set_string(call, "kind", "fetch");
    doc_set(call, "title", acp_text(title));
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++) {
        struct doc *option = doc_append_object(doc_child_array(params, "options"));
        doc_set_string(option, "optionId", options[i][0]);
        doc_set_string(option, "kind", options[i][0]);
        doc_set_string(option, "name", options[i][1]);
    }
    strings_add(&acp->asked, question_id);
    send_to(acp, ACP_EDITOR, doc_of_string(id), "session/request_permission", "params", params);
    return true;
}

bool acp_tell(struct acp *acp, const char *text)
{
    if (!acp->conversation)
        return false;
    AUTO_FREE char *paragraph = str_format("\n\nweir: %s\n\n", text);
    struct doc *params = doc_object(), *update = doc_child_object(params, "update"),
               *content = doc_child_object(update, "content");
    doc_set_string(params, "sessionId", acp->conversation);
    doc_set_string(update, "sessionUpdate", "agent_message_chunk");
    doc_set_string(content, "type", "text");
    doc_set(content, "text", acp_text(paragraph));
    send_to(acp, ACP_EDITOR, NULL, "session/update", "params", params);
    return true;
}

void acp_withdraw(struct acp *acp, const char *question_id)
{
    if (!forget_question(acp, question_id))
        return;
    AUTO_FREE char *id = str_format(ACP_QUESTION_PREFIX "%s", question_id);
    struct doc *params = doc_object();
    doc_set_string(params, "requestId", id);
    send_to(acp, ACP_EDITOR, NULL, "$/cancel_request", "params", params);
}
