#include "weir/parse/graphql.h"

#include <stdlib.h>
#include <string.h>

#define NAME_BYTES ALPHANUMERIC "_"

struct parser {
    const char *at;
    int depth;
    struct error *err;
};

static int unexpected(const struct parser *parser)
{
    return *parser->at ? error_set(parser->err, "it is not GraphQL at '%.20s'", parser->at)
                       : error_set(parser->err, "it ends too soon");
}

/* Servers differ on whether a lone carriage return ends a comment, so that is refused. */
static char peek(struct parser *parser)
{
    for (;;) {
        parser->at += strspn(parser->at, " \t\r\n,");
        size_t length = strcspn(parser->at, "\r\n");
        if (*parser->at != '#' || (parser->at[length] == '\r' && parser->at[length + 1] != '\n'))
            return *parser->at;
        parser->at += length;
    }
}

static bool take(struct parser *parser, const char *mark)
{
    peek(parser);
    const char *rest = str_after(parser->at, mark);
    parser->at = rest ?: parser->at;
    return rest != NULL;
}

static char *take_name(struct parser *parser)
{
    char first = peek(parser);
    size_t length = first >= '0' && first <= '9' ? 0 : strspn(parser->at, NAME_BYTES);
    parser->at += length;
    return length ? str_copy_n(parser->at - length, length) : NULL;
}

static int skip_name(struct parser *parser)
{
    AUTO_FREE char *name = take_name(parser);
    return name ? 0 : unexpected(parser);
}

/* Servers differ on backslashes in a block string too. */
static int skip_string(struct parser *parser)
{
    if (take(parser, "\"\"\"")) {
        const char *end = strstr(parser->at, "\"\"\"");
        if (!end || memchr(parser->at, '\\', (size_t)(end - parser->at)) || end[3] == '"')
            return unexpected(parser);
        parser->at = end + 3;
        return 0;
    }
    for (parser->at++; *parser->at != '"'; parser->at++) {
        parser->at += *parser->at == '\\';
        if (!*parser->at || strchr("\r\n", *parser->at))
            return unexpected(parser);
    }
    parser->at++;
    return 0;
}

/* One word or string, or a bracket with all that is in it. */
static int skip_value(struct parser *parser)
{
    static const char openings[] = "([{", closings[] = ")]}";
    char first = peek(parser);
    if (first == '"')
        return skip_string(parser);
    const char *bracket = first ? strchr(openings, first) : NULL;
    size_t length = bracket || (first && strchr(":=!@", first)) ? 1 : strspn(parser->at, NAME_BYTES "$+-.");
    if (!length || (bracket && parser->depth++ == GRAPHQL_MAX_DEPTH))
        return unexpected(parser);
    parser->at += length;
    while (bracket && !take(parser, (char[]){closings[bracket - openings], '\0'}))
        if (skip_value(parser) < 0)
            return -1;
    parser->depth -= bracket != NULL;
    return 0;
}

static int read_argument(struct parser *parser, struct strings *arguments)
{
    AUTO_FREE char *name = take_name(parser);
    if (!name || !take(parser, ":"))
        return unexpected(parser);
    peek(parser);
    const char *start = parser->at;
    if (skip_value(parser) < 0)
        return -1;
    AUTO_FREE char *value = str_copy_n(start, (size_t)(parser->at - start) - (*start == '"'));
    bool plain = *value == '$' || (*value == '"' && !strpbrk(value + 1, "\\\""));
    strings_set_variable(arguments, name, plain && !strings_variable(arguments, name) ? value : "?");
    return 0;
}

static int skip_directives(struct parser *parser)
{
    while (take(parser, "@"))
        if (skip_name(parser) < 0 || (peek(parser) == '(' && skip_value(parser) < 0))
            return -1;
    return 0;
}

static int read_selections(struct parser *parser, struct graphql_node *parent);

static int read_fragment_use(struct parser *parser, struct graphql_node *node)
{
    node->name = take_name(parser);
    bool has_type = str_equal(node->name, "on");
    node->kind = node->name && !has_type ? GRAPHQL_SPREAD : GRAPHQL_INLINE_FRAGMENT;
    if ((has_type && skip_name(parser) < 0) || skip_directives(parser) < 0)
        return -1;
    return node->kind == GRAPHQL_SPREAD ? 0 : read_selections(parser, node);
}

static int read_field(struct parser *parser, struct graphql_node *node)
{
    enum { MAX_ARGUMENTS = 100 };
    node->kind = GRAPHQL_FIELD;
    node->name = take_name(parser);
    if (node->name && take(parser, ":")) {
        free(node->name);
        node->name = take_name(parser);
    }
    if (!node->name)
        return unexpected(parser);
    for (bool open = take(parser, "("); open && !take(parser, ")");)
        if (node->arguments.count == MAX_ARGUMENTS ? unexpected(parser) < 0
                                                   : read_argument(parser, &node->arguments) < 0)
            return -1;
    if (skip_directives(parser) < 0)
        return -1;
    return peek(parser) == '{' ? read_selections(parser, node) : 0;
}

static int read_selections(struct parser *parser, struct graphql_node *parent)
{
    if (!take(parser, "{") || parser->depth++ == GRAPHQL_MAX_DEPTH)
        return unexpected(parser);
    do {
        struct graphql_node *node = ARRAY_PUSH(parent->children, parent->count);
        if ((take(parser, "...") ? read_fragment_use : read_field)(parser, node) < 0)
            return -1;
    } while (!take(parser, "}"));
    parser->depth--;
    return 0;
}

static int read_definition(struct parser *parser, struct graphql_node *node)
{
    node->kind = GRAPHQL_OPERATION;
    node->name = peek(parser) == '{' ? str_copy("query") : take_name(parser);
    AUTO_FREE char *name = take_name(parser);
    if (str_equal(node->name, "fragment") && name) {
        AUTO_FREE char *on = take_name(parser);
        node->kind = GRAPHQL_FRAGMENT;
        str_replace(&node->name, name);
        if (!str_equal(on, "on") || skip_name(parser) < 0)
            return unexpected(parser);
    } else if (!str_equal(node->name, "query") && !str_equal(node->name, "mutation") &&
               !str_equal(node->name, "subscription")) {
        return unexpected(parser);
    } else if (peek(parser) == '(' && skip_value(parser) < 0) {
        return -1;
    }
    return skip_directives(parser) < 0 ? -1 : read_selections(parser, node);
}

int graphql_parse(const char *text, struct graphql_node *out, struct error *err)
{
    struct parser parser = {text, .err = err};
    *out = (struct graphql_node){GRAPHQL_DOCUMENT};
    if (strlen(text) > GRAPHQL_MAX_BYTES)
        return error_set(err, "it is longer than %d bytes", GRAPHQL_MAX_BYTES);
    do
        if (read_definition(&parser, ARRAY_PUSH(out->children, out->count)) < 0)
            return -1;
    while (peek(&parser));
    return 0;
}

void graphql_release(struct graphql_node *node)
{
    for (size_t i = 0; i < node->count; i++)
        graphql_release(&node->children[i]);
    free(node->children);
    free(node->name);
    strings_release(&node->arguments);
}
