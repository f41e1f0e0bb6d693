#include "proposal.h"

#include "weir/sys.h"

#include <stdlib.h>
#include <string.h>

enum { DEVCONTAINER_MAX_BYTES = 256 * 1024, DEVCONTAINER_MAX_ITEMS = 256 };

static const char *after_string(const char *quote)
{
    const char *at = quote + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/* Turns comments and trailing commas into blanks, so that the JSON parser's line numbers stay true. */
static void blank_extensions(char *text)
{
    char *comma = NULL;
    for (char *at = text; *at;) {
        size_t comment = 0;
        if (str_starts_with(at, "//"))
            comment = strcspn(at, "\r\n");
        else if (str_starts_with(at, "/*"))
            comment = strstr(at + 2, "*/") ? (size_t)(strstr(at + 2, "*/") + 2 - at) : strlen(at);
        for (size_t i = 0; i < comment; i++)
            at[i] = at[i] == '\n' ? '\n' : ' ';

        if (comma && strchr("]}", *at))
            *comma = ' ';
        if (!strchr(" \t\r\n", *at))
            comma = *at == ',' ? at : NULL;
        at += *at == '"' ? after_string(at) - at : 1;
    }
}

/* The editor fills in ${containerWorkspaceFolder} and ${localEnv:NAME}. Other braces are the shell's own. */
static bool needs_the_editor(const char *text)
{
    return strstr(text, "${local") || strstr(text, "${container") || strstr(text, "${env:") ||
           strstr(text, "${devcontainer") || strstr(text, "${templateOption");
}

static char *shell_line(const struct doc *command)
{
    if (doc_type(command) != DOC_ARRAY)
        return str_copy(doc_as_string(command, NULL));
    AUTO_STRINGS struct strings words = {0};
    for (size_t i = 0; i < doc_length(command); i++) {
        if (doc_type(doc_at(command, i)) != DOC_STRING)
            return NULL;
        strings_add(&words, doc_as_string(doc_at(command, i), ""));
    }
    return strings_quoted(&words);
}

/* An object's commands would run side by side; here they run one after the other. */
static char *setup_line(const struct doc *command)
{
    if (doc_type(command) != DOC_OBJECT)
        return shell_line(command);
    AUTO_STRINGS struct strings parts = {0};
    for (const char *key = doc_next_key(command, NULL); key; key = doc_next_key(command, key)) {
        AUTO_FREE char *line = shell_line(doc_get(command, key));
        if (!line)
            return NULL;
        strings_addf(&parts, "( %s )", line);
    }
    return strings_join(&parts, " && ");
}

static bool take_text(char **field, const char *key, const char *text)
{
    *field = text && *text && !needs_the_editor(text) ? proposal_spell(key, text) : NULL;
    return *field != NULL;
}

static void take_variables(struct proposal *proposal, const struct doc *variables, struct strings *left_out)
{
    for (const char *name = doc_next_key(variables, NULL); name; name = doc_next_key(variables, name)) {
        const char *value = doc_string(variables, name, NULL);
        AUTO_FREE char *same_outside = str_format("${localEnv:%s}", name);
        bool by_name = str_equal(value, same_outside);
        if (!value || (!by_name && needs_the_editor(value)) ||
            proposal->env.count >= DEVCONTAINER_MAX_ITEMS ||
            !proposal_add_variable(proposal, name, by_name ? NULL : value))
            strings_addf(left_out, "containerEnv.%s", name);
    }
}

static void take_ports(struct proposal *proposal, const struct doc *ports, struct strings *left_out)
{
    for (size_t i = 0; i < doc_length(ports); i++) {
        const char *text = doc_as_string(doc_at(ports, i), NULL);
        int64_t port = doc_as_int(doc_at(ports, i), 0);
        if (text && !number_parse(str_after(text, "localhost:") ?: text, 1, UINT16_MAX, &port))
            port = 0;
        AUTO_FREE char *number = str_format("%lld", (long long)port);
        if (port >= 1 && port <= UINT16_MAX && proposal->publish.count < DEVCONTAINER_MAX_ITEMS)
            strings_add_once(&proposal->publish, number);
        else
            strings_addf(left_out, "forwardPorts %s", text ? text : number);
    }
}

static bool take_key(struct proposal *proposal, const char *key, const struct doc *value,
                     struct strings *left_out)
{
    if (str_equal(key, "image"))
        return take_text(&proposal->image, "image", doc_as_string(value, NULL));
    if (str_equal(key, "postCreateCommand")) {
        AUTO_FREE char *line = setup_line(value);
        return take_text(&proposal->setup, "setup", line);
    }
    if (str_equal(key, "containerEnv") && doc_type(value) == DOC_OBJECT)
        take_variables(proposal, value, left_out);
    else if (str_equal(key, "forwardPorts") && doc_type(value) == DOC_ARRAY)
        take_ports(proposal, value, left_out);
    else
        return str_equal(key, "name") || str_equal(key, "$schema");
    return true;
}

int proposal_read_devcontainer(struct proposal *proposal, struct bytes text, struct error *err)
{
    AUTO_FREE char *copy = str_copy_n(text.length ? (const char *)text.data : "", text.length);
    blank_extensions(copy);
    AUTO_DOC struct doc *doc = doc_parse(bytes_of(str_after(copy, "\xef\xbb\xbf") ?: copy), err);
    if (!doc)
        return -1;
    if (doc_type(doc) != DOC_OBJECT)
        return error_set(err, "it is not a JSON object");

    AUTO_STRINGS struct strings left_out = {0};
    for (const char *key = doc_next_key(doc, NULL); key; key = doc_next_key(doc, key))
        if (!take_key(proposal, key, doc_get(doc, key), &left_out))
            strings_add(&left_out, key);
    AUTO_FREE char *list = strings_join(&left_out, ", "), *safe = text_escape(list);
    if (left_out.count)
        strings_addf(&proposal->notes, "left out of devcontainer.json: %.2000s", safe);
    return 0;
}

static char *find_file(const char *root)
{
    AUTO_FREE char *folder = path_join(root, ".devcontainer");
    AUTO_STRINGS struct strings paths = {0}, below = {0};
    struct error ignored;
    strings_take(&paths, path_join(folder, "devcontainer.json"));
    strings_take(&paths, path_join(root, ".devcontainer.json"));
    dir_list(AT_FDCWD, folder, &below, &ignored);
    for (size_t i = 0; i < below.count; i++)
        strings_addf(&paths, "%s/%s/devcontainer.json", folder, below.items[i]);
    for (size_t i = 0; i < paths.count; i++)
        if (path_exists(AT_FDCWD, paths.items[i]))
            return str_copy(paths.items[i]);
    return NULL;
}

void proposal_add_devcontainer(struct proposal *proposal, const char *root)
{
    AUTO_FREE char *path = find_file(root);
    AUTO_BUFFER struct buffer text = {0};
    struct error err;
    if (path && (file_read(AT_FDCWD, path, DEVCONTAINER_MAX_BYTES, &text, &err) < 0 ||
                 proposal_read_devcontainer(proposal, buffer_bytes(&text), &err) < 0))
        strings_addf(&proposal->notes, "nothing was taken from %s: %s", path, err.message);
}
