/* The MCP servers in the user's settings. One that needs no secret runs inside as it is. One that does is
 * taken out, and offered as a gate. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "private.h"
#include "weir/parse/tokens.h"

struct server {
    const char *name, *pointer, *source;
    const struct doc *entry;
};

static const char *url_of(const struct doc *entry)
{
    return doc_string(entry, "url", doc_string(entry, "httpUrl", NULL));
}

static void note_variable(const struct setup *setup, const char *name, struct strings *out)
{
    static const char *const always[] = {"HOME", "PATH", "USER", "PWD", "SHELL", "LANG", "TERM"};
    bool is_inside = strings_contain(&setup->given, name) || strings_variable(&setup->variables, name);
    for (size_t i = 0; i < ARRAY_LENGTH(always); i++)
        is_inside |= str_equal(name, always[i]);
    if (!is_inside && (getenv(name) || name_is_credential(name, NAME_OF_VARIABLE)))
        strings_add_once(out, name);
}

/* The user's variables that it refers to, and that a session lacks. Codex has keys that hold only names. */
static void find_variables(const struct setup *setup, const struct doc *value, bool is_name,
                           struct strings *out)
{
    const char *text = doc_as_string(value, "");
    if (is_name && *text)
        note_variable(setup, text, out);
    for (; (text = strpbrk(text, "${")); text++) {
        const char *start = str_after(text, "${") ?: str_after(text, "$") ?: str_after(text, "{env:") ?: "";
        AUTO_FREE char *name = str_copy_n(start, strspn(start, ALPHANUMERIC "_"));
        if (*name)
            note_variable(setup, name, out);
    }
    for (size_t i = 0; i < doc_length(value); i++)
        find_variables(setup, doc_at(value, i), is_name, out);
    for (const char *key = NULL; (key = doc_next_key(value, key));)
        find_variables(setup, doc_get(value, key),
                       is_name || str_starts_with(key, "env_") || str_ends_with(key, "_env_var"), out);
}

static char *gate_name(const char *server)
{
    char *name = str_copy(server);
    for (char *at = name; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) || *at == '_' ? tolower((unsigned char)*at) : '-');
    return name;
}

static const struct doc *table_of(const struct doc *entry, const char **key)
{
    const char *const keys[] = {url_of(entry) ? "headers" : "env",
                                url_of(entry) ? "http_headers" : "environment"};
    *key = doc_get(entry, keys[0]) ? keys[0] : keys[1];
    return doc_get(entry, *key);
}

static char *command_line(const struct doc *entry, const char *secret_key)
{
    AUTO_STRINGS struct strings words = {0};
    const char *table_key;
    const struct doc *variables = table_of(entry, &table_key);
    for (const char *key = NULL; (key = doc_next_key(variables, key));)
        if (!str_equal(key, secret_key))
            strings_addf(&words, "%s=%s", key, doc_string(variables, key, ""));
    AUTO_STRINGS struct strings line = {0};
    if (words.count)
        strings_add(&line, "env");
    strings_add_all(&line, words.items);
    if (doc_string(entry, "command", NULL))
        strings_add(&line, doc_string(entry, "command", ""));
    doc_strings(entry, "command", &line);
    doc_strings(entry, "args", &line);
    return strings_quoted(&line);
}

/* The variable or header that carries the secret, which is at `place` or else in the user's `variable`. */
static const char *carrier_of(const struct server *server, const char *place, const char *variable)
{
    const char *table_key;
    const struct doc *table = table_of(server->entry, &table_key);
    AUTO_FREE char *table_place = pointer_to(server->pointer, table_key);
    for (const char *key = NULL; (key = doc_next_key(table, key));) {
        AUTO_FREE char *here = pointer_to(table_place, key);
        if (place ? str_equal(here, place) : strstr(doc_string(table, key, ""), variable) != NULL)
            return key;
    }
    if (place || (!doc_get(server->entry, "env_vars") && !doc_get(server->entry, "bearer_token_env_var")))
        return NULL;
    return url_of(server->entry) ? "Authorization" : variable;
}

/* In weir's own file, ; and # could start a comment. */
static char *as_value(const char *text)
{
    return str_format(strpbrk(text, ";#'") ? "\"%s\"" : "%s", text);
}

static char *offer(const struct server *server, const struct strings *places, const struct strings *variables)
{
    const char *place = places->count ? places->items[0] : NULL, *variable = place ? NULL
                                                                             : variables->count
                                                                                 ? variables->items[0]
                                                                                 : "";
    const char *carrier = places->count + variables->count == 1 ? carrier_of(server, place, variable) : NULL;
    AUTO_FREE char *name = gate_name(server->name), *file = config_path(ORIGIN_USER, NULL),
                   *shown = shown_path(file), *source = shown_path(server->source);
    if (!carrier)
        return str_format(
            "define [mcp.%s] in %s with a command that gives it its secrets, and start with --mcp %s", name,
            shown, name);
    AUTO_FREE char *line =
        url_of(server->entry) ? str_copy(url_of(server->entry)) : command_line(server->entry, carrier);
    AUTO_FREE char *secret =
        place ? str_format("setting:%s#%s", source, place) : str_format("env:%s", variable);
    AUTO_FREE char *line_value = as_value(line), *secret_value = as_value(secret);
    return str_format("add this to %s, and start with --mcp %s\n[mcp.%s]\n%s = %s\n%s = %s\nsecret = %s",
                      shown, name, name, url_of(server->entry) ? "url" : "command", line_value,
                      url_of(server->entry) ? "header" : "env", carrier, secret_value);
}

static void advise(struct setup *setup, const struct server *server, const char *what,
                   const struct strings *variables)
{
    struct target target;
    AUTO_FREE char *path = NULL, *list = strings_join(variables, ", ");
    bool is_local = url_of(server->entry) && url_split(url_of(server->entry), &target, &path) &&
                    (str_equal(target.host.text, "localhost") || str_equal(target.host.text, "127.0.0.1"));
    for (size_t i = 0; is_local && i < setup->config->network.host_ports.count; i++)
        is_local = setup->config->network.host_ports.items[i].inside != target.port;
    AUTO_FREE char *remedy = is_local ? str_format("[network] host_ports = %u", target.port)
                                      : str_format("[session] env = %s", list);
    if (is_local || variables->count)
        setup_leave(setup, what,
                    is_local ? "it listens on this machine" : "it needs variables that a session lacks",
                    remedy);
    else
        strings_add_once(&setup->report.brought, what);
}

static bool may_come_in(struct setup *setup, const struct server *server)
{
    AUTO_STRINGS struct strings places = {0}, variables = {0}, secret_variables = {0};
    AUTO_FREE char *what = str_format("the MCP server %s", server->name), *gate = gate_name(server->name);
    if (strings_contain(&setup->mcp_gates, gate))
        return false;
    AUTO_DOC struct doc *clean = cleaned_value(server->entry, server->pointer, &setup->stand_ins, &places);
    find_variables(setup, server->entry, false, &variables);
    for (size_t i = 0; i < variables.count; i++)
        if (name_is_credential(variables.items[i], NAME_OF_VARIABLE))
            strings_add(&secret_variables, variables.items[i]);
    if (!places.count && !secret_variables.count) {
        advise(setup, server, what, &variables);
        return true;
    }
    AUTO_FREE char *remedy =
        config_mcp(setup->config, gate)
            ? str_format("start with --mcp %s", gate)
            : offer(&(struct server){server->name, server->pointer, server->source, clean}, &places,
                    &secret_variables);
    setup_leave(setup, what, "it needs a secret", remedy);
    return false;
}

static void sift(struct setup *setup, struct doc *object, bool holds_servers, const char *pointer,
                 const char *source)
{
    AUTO_STRINGS struct strings keys = {0};
    for (const char *key = NULL; (key = doc_next_key(object, key));)
        if (doc_type(doc_get(object, key)) == DOC_OBJECT)
            strings_add(&keys, key);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        struct doc *child = doc_child_object(object, key);
        AUTO_FREE char *place = pointer_to(pointer, key);
        if (!holds_servers)
            sift(setup, child,
                 str_equal(key, "mcpServers") || str_equal(key, "mcp_servers") || str_equal(key, "mcp"),
                 place, source);
        else if ((doc_get(child, "command") || url_of(child)) &&
                 !may_come_in(setup, &(struct server){key, place, source, child}))
            doc_remove(object, key);
    }
}

void servers_sift(struct setup *setup, struct doc *settings, const char *source)
{
    sift(setup, settings, false, "", source);
}
