/* One YAML document, through libyaml. */
#include <string.h>
#include <yaml.h>

#include "formats.h"

/* Aliases can make a short text into a huge tree. */
enum { MAX_NODES = 200000 };

static struct doc *scalar_of(const yaml_node_t *node)
{
    static const char *const words[][2] = {{"", "null"},     {"~", "null"},     {"true", "true"},
                                           {"yes", "true"},  {"on", "true"},    {"no", "false"},
                                           {"off", "false"}, {"false", "false"}};
    const char *text = (const char *)node->data.scalar.value, *json = text;
    if (node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return doc_of_string(text);
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        json = strcasecmp(text, words[i][0]) == 0 ? words[i][1] : json;
    return doc_parse(bytes_of(json), &(struct error){0}) ?: doc_of_string(text);
}

/* NULL for a tree that is too large, or has a key that is no text. */
static struct doc *value_of(yaml_document_t *document, int id, unsigned depth, size_t *budget)
{
    const yaml_node_t *node = yaml_document_get_node(document, id);
    if (!node || depth > SETTINGS_MAX_NESTING || !*budget)
        return NULL;
    --*budget;
    if (node->type == YAML_SCALAR_NODE)
        return scalar_of(node);
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    AUTO_DOC struct doc *out = is_list ? doc_array() : doc_object();
    for (const int *item = node->data.sequence.items.start; is_list && item < node->data.sequence.items.top;
         item++) {
        struct doc *value = value_of(document, *item, depth + 1, budget);
        if (!value)
            return NULL;
        doc_append(out, value);
    }
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         !is_list && pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(document, pair->key);
        struct doc *value =
            key->type == YAML_SCALAR_NODE ? value_of(document, pair->value, depth + 1, budget) : NULL;
        if (!value)
            return NULL;
        doc_set(out, (const char *)key->data.scalar.value, value);
    }
    return TAKE(out);
}

/* Returns 0 at the end of the text. */
static int next_document(yaml_parser_t *parser, struct doc **out, struct error *err)
{
    yaml_document_t document;
    if (!yaml_parser_load(parser, &document))
        return error_set(err, "invalid YAML at line %zu: %s", parser->problem_mark.line + 1,
                         parser->problem ?: "no memory");
    bool found = yaml_document_get_root_node(&document);
    *out = found ? value_of(&document, 1, 0, &(size_t){MAX_NODES}) : doc_object();
    yaml_document_delete(&document);
    return *out ? found : error_set(err, "it is too large or too deep, or has a key that is not text");
}

struct doc *yaml_read(const char *text, struct error *err)
{
    AUTO_DOC struct doc *first = NULL, *second = NULL;
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    int result = next_document(&parser, &first, err);
    if (result > 0 && (result = next_document(&parser, &second, err)) > 0)
        result = error_set(err, "it holds several YAML documents");
    yaml_parser_delete(&parser);
    return result < 0 ? NULL : TAKE(first);
}
