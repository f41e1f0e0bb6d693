/* What a model request would have its provider reach. config/services/model.ini has the keys. */
#include <string.h>

#include "judge.h"

struct search {
    struct ini service;
    struct strings skipped, urls, servers; /* keys */
    struct judgement *out;
};

static void search_release(struct search *search)
{
    ini_clear(&search->service);
    strings_release(&search->skipped);
    strings_release(&search->urls);
    strings_release(&search->servers);
}

static void note(struct strings *list, const char *text)
{
    enum { URL_MAX_BYTES = 2048 };
    AUTO_FREE char *start =
        text && !str_starts_with(text, "data:") ? str_format("%.*s", URL_MAX_BYTES, text) : NULL;
    if (start && list->count <= JUDGE_MAX_NAMED)
        strings_add_once(list, start);
}

/* Results of earlier turns have URLs too, but under a key "url" of some other type, and nothing reads those
 * again. */
static void look_through(struct search *search, const struct doc *value, bool among_servers)
{
    const char *type = doc_string(value, "type", "");
    for (size_t i = 0; i < doc_length(value); i++)
        look_through(search, doc_at(value, i), among_servers);
    if (among_servers || str_equal(type, "url"))
        note(among_servers ? &search->out->servers : &search->out->urls, doc_string(value, "url", NULL));
    for (const char *key = doc_next_key(value, NULL); key; key = doc_next_key(value, key)) {
        const struct doc *member = doc_get(value, key);
        if (strings_contain(&search->skipped, key) ||
            (str_equal(key, "input") && str_ends_with(type, "tool_use")))
            continue;
        if (strings_contain(&search->urls, key))
            note(&search->out->urls, doc_as_string(member, doc_string(member, "url", NULL)));
        if (strings_contain(&search->servers, key))
            note(&search->out->servers, doc_as_string(member, NULL));
        look_through(search, member, among_servers || strings_contain(&search->servers, key));
    }
}

static void note_tool(struct search *search, const struct doc *tool, const char *name)
{
    const struct doc *domains =
        doc_get(tool, "allowed_domains") ?: doc_get(doc_get(tool, "filters"), "allowed_domains");
    bool offline =
        doc_type(doc_get(tool, "external_web_access")) == DOC_BOOL && !doc_bool(tool, "external_web_access");
    if (!service_lists(&search->service, "tools", "hosted", name) || offline || doc_get(tool, "server_url"))
        return;
    for (size_t i = 0; i < doc_length(domains); i++) {
        AUTO_FREE char *url = str_format("https://%s", doc_as_string(doc_at(domains, i), ""));
        note(&search->out->urls, url);
    }
    if (!doc_length(domains))
        note(&search->out->hosted_tools, name);
}

/* A tool is named by its type, or for Gemini by a key. So are the options that stand for one. */
static void look_at_tools(struct search *search, const struct doc *request)
{
    const struct doc *tools = doc_get(request, "tools"), *batch = doc_get(request, "requests");
    for (size_t i = 0; i < doc_length(tools) + 1; i++) {
        const struct doc *tool = i < doc_length(tools)           ? doc_at(tools, i)
                                 : doc_type(tools) == DOC_OBJECT ? tools
                                                                 : NULL;
        note_tool(search, tool, doc_string(tool, "type", ""));
        for (const char *key = doc_next_key(tool, NULL); key; key = doc_next_key(tool, key))
            note_tool(search, doc_get(tool, key), key);
    }
    for (const char *key = doc_next_key(request, NULL); key; key = doc_next_key(request, key)) {
        note_tool(search, doc_get(request, key), key);
        if (str_equal(key, "params") || str_equal(key, "request"))
            look_at_tools(search, doc_get(request, key));
    }
    for (size_t i = 0; i < doc_length(batch); i++)
        look_at_tools(search, doc_at(batch, i));
}

int judge_model(struct hearing *hearing, struct error *err)
{
    struct judgement *out = hearing->out;
    AUTO(search_release) struct search search = {.out = out};
    AUTO_DOC struct doc *body = doc_parse_loosely(hearing->body, err);
    if (!body)
        return error_set(err, "it is not JSON");
    if (service_load("model", &search.service, err) < 0)
        return -1;
    ini_split(ini_get(&search.service, "keys", "skipped"), &search.skipped);
    ini_split(ini_get(&search.service, "keys", "urls"), &search.urls);
    ini_split(ini_get(&search.service, "keys", "servers"), &search.servers);
    look_through(&search, body, false);
    look_at_tools(&search, body);
    if (out->urls.count > JUDGE_MAX_NAMED || out->servers.count > JUDGE_MAX_NAMED ||
        out->hosted_tools.count > JUDGE_MAX_NAMED)
        return error_set(err, "it names more than %d URLs", JUDGE_MAX_NAMED);
    out->passes = true;
    return 0;
}
