/* What a request may need besides its own allowance: a package that is old enough, room under the token
 * limit, and leave for what a model's provider would reach. Each is a question of its own, so that one answer
 * serves all the requests that raise it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "state.h"
#include "weir/agent.h"
#include "weir/parse/package.h"

#define AUTO_PACKAGE AUTO(package_release)

void examination_release(struct examination *examination)
{
    if (examination->errand)
        errand_cancel(examination->errand);
    if (examination->ask)
        network_cancel_ask(examination->ask);
    for (size_t i = 0; i < examination->doubt_count; i++) {
        free(examination->doubts[i].detail);
        free(examination->doubts[i].method);
        free(examination->doubts[i].path);
    }
    free(examination->doubts);
    free(examination->push);
    strings_release(&examination->age_sources);
    RELEASE(judgement, &examination->judgement);
    *examination = (struct examination){0};
}

static void add_doubt(struct connection *connection, struct doubt doubt)
{
    struct examination *examination = &connection->examination;
    if (doubt.detail)
        doubt.target = connection->target;
    *ARRAY_PUSH(examination->doubts, examination->doubt_count) = doubt;
}

/* Packages */

bool packages_guard(struct session *session, const struct target *target)
{
    AUTO_STRINGS struct strings hosts = {0};
    if (session->config->packages.min_age || session->config->packages.deny.count)
        known_list(session->network, "registries", "hosts", &hosts);
    return strings_contain(&hosts, target->host.text);
}

static bool downloads(const struct connection *connection, struct package *out)
{
    return !str_equal(connection->method, "HEAD") && connection->examination.kind != KIND_NPM_PUBLISH &&
           package_of_path(connection->path, out);
}

static void record(const struct connection *connection, enum verdict verdict, const char *reason)
{
    AUTO_PACKAGE struct package package = {0};
    if (downloads(connection, &package))
        session_log(connection->session, MESSAGE(event_package, ecosystem_name(package.ecosystem),
                                                 package.name, package.version, verdict, reason));
}

void package_record(const struct connection *connection)
{
    record(connection, VERDICT_ALLOW, NULL);
}

bool package_is_refused(struct connection *connection)
{
    const struct strings *denied = &connection->session->config->packages.deny;
    AUTO_PACKAGE struct package package = {0};
    size_t i = denied->count && downloads(connection, &package) ? 0 : denied->count;
    while (i < denied->count && !package_is(&package, denied->items[i]))
        i++;
    if (i == denied->count)
        return false;
    AUTO_FREE char *why =
        str_format("[packages] deny lists %s. Only the developer can change that", denied->items[i]);
    record(connection, VERDICT_DENY, "[packages] deny lists it");
    connection_refuse_for(connection, RULED_BY_RULE, why);
    return true;
}

/* Where Cargo's index keeps a crate. */
static char *index_path(const char *crate)
{
    size_t length = strlen(crate);
    char *path = length < 3    ? str_format("%zu/%s", length, crate)
                 : length == 3 ? str_format("3/%c/%s", *crate, crate)
                               : str_format("%.2s/%.2s/%s", crate, crate + 2, crate);
    str_lower(path);
    return path;
}

static void list_age_sources(struct connection *connection, const struct package *package)
{
    struct network *network = connection->session->network;
    AUTO_STRINGS struct strings templates = {0}, parts = {0};
    known_list(network, "ages", connection->target.host.text, &templates);
    if (!templates.count)
        known_list(network, "ages", ecosystem_name(package->ecosystem), &templates);
    strings_split(&parts, package->name, "/");
    AUTO_FREE char *name = strings_join(&parts, "%2F"), *index = index_path(package->name);
    AUTO_DOC struct doc *values = doc_object();
    doc_set_string(values, "root", package->root);
    doc_set_string(values, "name", name);
    doc_set_string(values, "version", package->version);
    doc_set_string(values, "index", index);
    for (size_t i = 0; i < templates.count; i++)
        strings_take(&connection->examination.age_sources,
                     template_expand(templates.items[i], values, TEMPLATE_PLAIN));
    connection->examination.seeks_age = true;
}

/* The sentence gives a date and not an age, so that a later try is the same question. */
static void note_age(struct connection *connection, int64_t released)
{
    AUTO_PACKAGE struct package package = {0};
    int64_t least = (int64_t)connection->session->config->packages.min_age;
    connection->examination.seeks_age = false;
    if ((released > 0 && clock_unix_ms() / 1000 - released >= least) || !downloads(connection, &package))
        return;
    AUTO_FREE char *age = released > 0
                              ? str_format("which is younger than %s (released %.16s UTC)",
                                           duration_label(least).text, time_label(released * 1000).text)
                              : str_copy("whose age cannot be learnt");
    add_doubt(connection,
              (struct doubt){.detail = str_format("download %s@%s from %s, %s", package.name, package.version,
                                                  ecosystem_name(package.ecosystem), age)});
}

static void on_age(struct connection *connection, struct judgement *judgement)
{
    if (judgement && judgement->released > 0 && judgement->released < INT64_MAX / 1000)
        note_age(connection, judgement->released);
    connection->examination.resume(connection);
}

static bool seek_age(struct connection *connection)
{
    struct examination *examination = &connection->examination;
    AUTO_PACKAGE struct package package = {0};
    while (examination->age_sources.count && !examination->errand && downloads(connection, &package)) {
        const struct judge_request request = {KIND_RELEASE_TIME, true, .subject = package.version};
        examination->errand = judge_fetch(connection, &request, examination->age_sources.items[0], on_age);
        strings_remove(&examination->age_sources, 0);
        package_release(&package);
    }
    if (!examination->errand)
        note_age(connection, 0);
    return examination->errand;
}

/* Model requests */

static void doubt_urls(struct connection *connection, const struct strings *urls, const char *method)
{
    for (size_t i = 0; i < urls->count; i++) {
        struct doubt doubt = {0};
        if (url_split(urls->items[i], &doubt.target, &doubt.path))
            doubt.method = str_copy(method);
        else
            doubt.detail = str_format("have the provider reach %.300s", urls->items[i]);
        add_doubt(connection, doubt);
    }
}

/* An answer for the session serves until the next multiple of the limit. */
static void doubt_tokens(struct connection *connection)
{
    const struct tokens *tokens = &connection->session->network->tokens;
    uint64_t limit = connection->session->config->limits.tokens, used = tokens->input + tokens->output;
    if (limit && used >= limit)
        add_doubt(connection, (struct doubt){.detail = str_format("use more than %s tokens",
                                                                  count_label(used - used % limit).text)});
}

static void list_doubts(struct connection *connection)
{
    struct examination *examination = &connection->examination;
    const struct judgement *judgement = &examination->judgement;
    AUTO_PACKAGE struct package package = {0};
    examination->doubts_listed = true;
    if (connection->session->config->packages.min_age && downloads(connection, &package))
        list_age_sources(connection, &package);
    if (examination->is_model)
        doubt_tokens(connection);
    if (judgement->consent)
        add_doubt(connection, (struct doubt){.detail = str_copy(judgement->consent)});
    for (size_t i = 0; i < judgement->hosted_tools.count; i++)
        add_doubt(connection,
                  (struct doubt){.detail = str_format("let the provider's %.60s tool reach any host",
                                                      judgement->hosted_tools.items[i])});
    doubt_urls(connection, &judgement->urls, "GET");
    doubt_urls(connection, &judgement->servers, "POST");
}

/* Asking */

/* A host is put to the policy as a connection is: first the host, and then the request. */
static struct query query_of(struct session *session, const struct doubt *doubt)
{
    struct query query = {doubt->target, .admitted = doubt->detail != NULL};
    if (!doubt->detail && rules_decide(session, &query).verdict == VERDICT_ALLOW) {
        query.method = doubt->method;
        query.path = doubt->path;
        query.reads = str_equal(doubt->method, "GET");
    }
    return query;
}

static void on_answer(void *owner, const char *why)
{
    struct connection *connection = owner;
    struct examination *examination = &connection->examination;
    examination->ask = NULL;
    if (connection->ended)
        return;
    if (why) {
        record(connection, VERDICT_DENY, "it is too young, or its age is unknown");
        connection_refuse_for(connection, RULED_BY_WEIR, why);
        return;
    }
    /* An answer about the host may have allowed only reading it. */
    struct doubt *doubt = &examination->doubts[examination->doubts_settled];
    const struct query query = query_of(connection->session, doubt);
    if (!doubt->asks_of_host || !query.method)
        examination->doubts_settled++;
    examination->resume(connection);
}

bool doubts_wait(struct connection *connection, void (*resume)(struct connection *connection))
{
    struct examination *examination = &connection->examination;
    struct session *session = connection->session;
    examination->resume = resume;
    if (!examination->doubts_listed)
        list_doubts(connection);
    if (examination->seeks_age && seek_age(connection))
        return true;
    if (examination->doubts_settled == examination->doubt_count)
        return false;
    struct doubt *doubt = &examination->doubts[examination->doubts_settled];
    const struct asking asking = {.query = query_of(session, doubt),
                                  doubt->detail,
                                  doubt->detail ? connection->command : "the provider, for a model request",
                                  .size = -1};
    doubt->asks_of_host = !doubt->detail && !asking.query.method;
    examination->ask = network_ask(session, connection->gate ?: connection->target.host.text, &asking,
                                   on_answer, connection);
    gateway_send(session, MESSAGE(order_held, connection->id));
    return true;
}
