/* A forge's GraphQL. Every operation of every document counts, whichever the server would choose. A query
 * passes if it starts at the project's repository and stays there; the service's file says which fields do.
 */
#include <string.h>
#include <strings.h>

#include "judge.h"
#include "weir/parse/graphql.h"

enum { MAX_VISITS = 20000, MAX_BATCH = 100, MAX_NAMED = 8 };

/* Where a field stands: at the root, within the repository, or at something that it only refers to. */
enum place { AT_ROOT, WITHIN, OUTSIDE, IN_SCHEMA };

struct walk {
    struct ini service;
    const char *repository;
    const struct graphql_node *document;
    const struct doc *variables;
    bool mutates;
    size_t visits, depth;
    struct strings mutations;
    char *stray;        /* the first field that leaves the repository */
    struct strings ids; /* of the repository that each mutation names; "" for none */
};

static void walk_release(struct walk *walk)
{
    ini_clear(&walk->service);
    strings_release(&walk->mutations);
    strings_release(&walk->ids);
    str_replace(&walk->stray, NULL);
}

static const char *argument(const struct walk *walk, const struct graphql_node *field, const char *name)
{
    const char *value = strings_variable(&field->arguments, name) ?: "";
    return *value == '"' ? value + 1 : *value == '$' ? doc_string(walk->variables, value + 1, NULL) : NULL;
}

/* Only a search that is held to the repository, with nothing that could widen it again. */
static bool searches_repository(const struct walk *walk, const char *query)
{
    AUTO_STRINGS struct strings words = {0};
    bool held = false;
    strings_split(&words, query, " \t\r\n");
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *named = str_after(word, "repo:");
        if (named && strcasecmp(named, walk->repository) == 0 && !strchr(query, '"'))
            held = true;
        else if (service_lists(&walk->service, "search", "widening", word) || strcasestr(word, "repo:"))
            return false;
    }
    return held;
}

/* The file gives the arguments that make up the repository's name, as in `repository = owner, name`. */
static char *repository_named(const struct walk *walk, const struct graphql_node *field)
{
    AUTO_STRINGS struct strings names = {0}, values = {0};
    ini_split(ini_get(&walk->service, "roots", field->name), &names);
    for (size_t i = 0; i < names.count; i++)
        strings_add(&values, argument(walk, field, names.items[i]) ?: "");
    return names.count ? strings_join(&values, "/") : NULL;
}

static char *stray_name(const struct walk *walk, const struct graphql_node *field, enum place place)
{
    AUTO_FREE char *named = place == AT_ROOT ? repository_named(walk, field) : NULL;
    return named ? str_format("%s %s", field->name, named) : str_copy(field->name);
}

static bool starts_at_repository(const struct walk *walk, const struct graphql_node *field)
{
    AUTO_FREE char *named = repository_named(walk, field);
    if (!walk->repository || !named)
        return false;
    return str_equal(field->name, "search") ? searches_repository(walk, named)
                                            : strcasecmp(named, walk->repository) == 0;
}

static void note_mutation(struct walk *walk, const struct graphql_node *field)
{
    const char *input = strings_variable(&field->arguments, "input") ?: "";
    const struct doc *given = *input == '$' ? doc_get(walk->variables, input + 1) : NULL;
    strings_add(&walk->mutations, field->name);
    strings_add_once(&walk->ids, doc_string(given, "repositoryId", doc_string(given, "projectPath", "")));
}

static void visit(struct walk *walk, const struct graphql_node *parent, enum place place);

static void visit_field(struct walk *walk, const struct graphql_node *field, enum place place)
{
    const struct ini *service = &walk->service;
    if (place == AT_ROOT && walk->mutates)
        note_mutation(walk, field);
    else if (place == IN_SCHEMA || (place == AT_ROOT && str_starts_with(field->name, "__")))
        visit(walk, field, IN_SCHEMA);
    else if (place == AT_ROOT ? starts_at_repository(walk, field)
                              : !field->count || service_lists(service, "fields", "lists", field->name))
        visit(walk, field, place == AT_ROOT ? WITHIN : place);
    else if (service_lists(service, "fields", place == AT_ROOT ? "harmless" : "references", field->name))
        visit(walk, field, OUTSIDE);
    else if (place == WITHIN && service_lists(service, "fields", "within", field->name))
        visit(walk, field, WITHIN);
    else if (!walk->stray)
        walk->stray = stray_name(walk, field, place);
}

static void visit_fragments(struct walk *walk, const char *name, enum place place)
{
    for (size_t i = 0; i < walk->document->count && walk->visits++ < MAX_VISITS; i++)
        if (walk->document->children[i].kind == GRAPHQL_FRAGMENT &&
            str_equal(walk->document->children[i].name, name))
            visit(walk, &walk->document->children[i], place);
}

static void visit(struct walk *walk, const struct graphql_node *parent, enum place place)
{
    if (walk->depth++ == 2 * (size_t)GRAPHQL_MAX_DEPTH)
        walk->visits = MAX_VISITS;
    for (size_t i = 0; i < parent->count && walk->visits++ < MAX_VISITS; i++) {
        const struct graphql_node *node = &parent->children[i];
        if (node->kind == GRAPHQL_FIELD)
            visit_field(walk, node, place);
        else if (node->kind == GRAPHQL_SPREAD)
            visit_fragments(walk, node->name, place);
        else
            visit(walk, node, place);
    }
    walk->depth--;
}

static int walk_request(struct walk *walk, const struct doc *request, struct error *err)
{
    AUTO(graphql_release) struct graphql_node document = {0};
    for (const char *key = doc_next_key(request, NULL); key; key = doc_next_key(request, key))
        if (!str_equal(key, "query") && !str_equal(key, "variables") && !str_equal(key, "operationName"))
            return error_set(err, "it has the unknown key '%.40s'", key);
    if (graphql_parse(doc_string(request, "query", ""), &document, err) < 0)
        return -1;
    walk->document = &document;
    walk->variables = doc_get(request, "variables");
    for (size_t i = 0; i < document.count; i++) {
        walk->mutates = !str_equal(document.children[i].name, "query");
        if (document.children[i].kind == GRAPHQL_OPERATION)
            visit(walk, &document.children[i], AT_ROOT);
    }
    walk->document = NULL;
    return walk->visits < MAX_VISITS ? 0 : error_set(err, "it has too many fields");
}

static void conclude(struct walk *walk, struct judgement *out)
{
    if (walk->mutations.count > MAX_NAMED)
        out->action = str_format("%zu mutations, from %.60s on (%.8s)", walk->mutations.count,
                                 walk->mutations.items[0], out->digest);
    else if (walk->mutations.count)
        out->action = strings_join(&walk->mutations, ", ");
    if (walk->ids.count == 1 && *walk->ids.items[0] && !walk->stray)
        out->id = str_format("%.200s", walk->ids.items[0]);
    AUTO_FREE char *both = walk->stray
                               ? str_format("%s%sa query of %.60s, beyond the project's repository",
                                            out->action ?: "", out->action ? ", and " : "", walk->stray)
                               : NULL;
    if (both)
        str_replace(&out->action, both);
    out->passes = !out->action;
}

/* Parameters in the URL, or a form, could give the server another query. */
int judge_graphql(struct hearing *hearing, struct error *err)
{
    AUTO(walk_release) struct walk walk = {.repository = hearing->request->subject};
    if (strchr(hearing->head.target, '?') ||
        !str_starts_with(http_header(&hearing->head, "Content-Type") ?: "", "application/json"))
        return error_set(err, "it is not plain JSON in a body");
    AUTO_DOC struct doc *body = doc_parse(hearing->body, err);
    if (!body || service_load(hearing->request->service ?: "", &walk.service, err) < 0)
        return -1;
    size_t count = doc_length(body);
    if (count > MAX_BATCH)
        return error_set(err, "its batch is too long");
    for (size_t i = 0; i < (count ?: 1); i++)
        if (walk_request(&walk, count ? doc_at(body, i) : body, err) < 0)
            return -1;
    conclude(&walk, hearing->out);
    return 0;
}

int judge_node_id(struct hearing *hearing, struct error *err)
{
    AUTO_DOC struct doc *repository = doc_parse_loosely(hearing->body, err);
    hearing->out->id = str_copy(doc_string(repository, "node_id", NULL));
    return 0;
}
