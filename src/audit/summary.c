#include "summary.h"

#include <stdlib.h>

#include "entry.h"
#include "weir/sys.h"

static const char *const directions[] = {"sent", "received"};

static void copy_fields(struct doc *to, const struct doc *from, const char *const *keys)
{
    for (; *keys; keys++)
        if (doc_get(from, *keys))
            doc_set(to, *keys, doc_copy(doc_get(from, *keys)));
}

#define COPY_FIELDS(to, from, ...) copy_fields(to, from, (const char *const[]){__VA_ARGS__, NULL})

static void count(struct doc *object, const char *key, int64_t amount)
{
    int64_t sum;
    if (amount < 0 || __builtin_add_overflow(doc_int(object, key, 0), amount, &sum))
        return;
    doc_set_int(object, key, sum);
}

static void add_once(struct doc *object, const char *key, const char *text)
{
    struct doc *list = doc_child_array(object, key);
    for (size_t i = 0; i < doc_length(list); i++)
        if (str_equal(doc_as_string(doc_at(list, i), NULL), text))
            return;
    if (text)
        doc_append(list, doc_of_string(text));
}

static char *host_key(const struct doc *entry)
{
    return str_format("%s:%lld", doc_string(entry, "host", ""), (long long)doc_int(entry, "port", 0));
}

static bool is_inbound(const struct doc *entry)
{
    return str_equal(doc_string(entry, "via", NULL), "publish");
}

static void take_start(struct summary *summary, const struct doc *entry)
{
    struct doc *session = doc_child_object(summary->predicate, "session");
    doc_set_string(session, "name", doc_string(entry, "session", NULL));
    doc_set_string(session, "project", path_base(doc_string(entry, "project", "")));
    if (summary->run)
        doc_append(doc_child_array(session, "runs"), summary->run);
    summary->run = doc_object();
    COPY_FIELDS(summary->run, entry, "time", "command", "mode", "runtime", "image", "machine", "machine_key");
}

static void take_image(struct summary *summary, const struct doc *entry)
{
    if (summary->run)
        COPY_FIELDS(summary->run, entry, "image", "digest");
}

static void take_system(struct summary *summary, const struct doc *entry)
{
    if (summary->run)
        COPY_FIELDS(summary->run, entry, "sudo", "docker", "packages", "devices");
}

static void take_rename(struct summary *summary, const struct doc *entry)
{
    doc_set_string(doc_child_object(summary->predicate, "session"), "name", doc_string(entry, "to", NULL));
}

static void take_policy(struct summary *summary, const struct doc *entry)
{
    const struct doc *rules = doc_get(entry, "rules");
    struct doc *policy = doc_child_object(summary->predicate, "policy");
    count(policy, "versions", 1);
    doc_set_int(policy, "entry", doc_int(entry, "seq", 0));
    doc_set_string(policy, "sha256", doc_string(doc_get(summary->predicate, "log"), "head", NULL));
    doc_set_int(policy, "rule_count", (int64_t)doc_length(rules));
    struct doc *listed = doc_array();
    for (size_t i = 0; i < doc_length(rules) && i < RECEIPT_MAX_RULES; i++)
        doc_append(listed, doc_copy(doc_at(rules, i)));
    doc_set(policy, "rules", listed);
}

/* Refused names are only counted: the agent chose them, and a receipt gets published. */
static void take_request(struct summary *summary, const struct doc *entry)
{
    if (str_equal(doc_string(entry, "decision", NULL), "deny"))
        count(summary->predicate, "refused", 1);
}

static void take_connect(struct summary *summary, const struct doc *entry)
{
    take_request(summary, entry);
    if (!str_equal(doc_string(entry, "decision", NULL), "allow") || is_inbound(entry))
        return;

    AUTO_FREE char *key = host_key(entry);
    if (!doc_get(summary->hosts, key)) {
        if (summary->host_count == RECEIPT_MAX_HOSTS) {
            count(summary->predicate, "unlisted_connections", 1);
            return;
        }
        summary->host_count++;
        COPY_FIELDS(doc_child_object(summary->hosts, key), entry, "host", "port");
    }
    struct doc *host = doc_child_object(summary->hosts, key);
    add_once(host, "by", doc_string(entry, "by", NULL));
    count(host, "connections", 1);
    count(host, "sent", 0);
    count(host, "received", 0);
}

static void take_close(struct summary *summary, const struct doc *entry)
{
    AUTO_FREE char *key = host_key(entry);
    if (!doc_get(summary->hosts, key) || is_inbound(entry))
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(directions); i++) {
        struct doc *open = doc_child_object(summary->open, key);
        int64_t bytes = doc_int(entry, directions[i], 0), known = doc_int(open, directions[i], 0);
        count(doc_child_object(summary->hosts, key), directions[i], bytes);
        doc_set_int(open, directions[i], bytes >= 0 && known > bytes ? known - bytes : 0);
    }
}

static void take_traffic(struct summary *summary, const struct doc *entry)
{
    AUTO_FREE char *key = host_key(entry);
    if (doc_get(summary->hosts, key))
        COPY_FIELDS(doc_child_object(summary->open, key), entry, "sent", "received");
}

static void take_gate(struct summary *summary, const struct doc *entry)
{
    add_once(summary->predicate, "gates", doc_string(entry, "gate", NULL));
}

static void take_package(struct summary *summary, const struct doc *entry)
{
    AUTO_FREE char *key = str_format("%s:%s@%s", doc_string(entry, "ecosystem", ""),
                                     doc_string(entry, "name", ""), doc_string(entry, "version", ""));
    if (!str_equal(doc_string(entry, "decision", NULL), "allow") || doc_get(summary->packages, key))
        return;
    if (summary->package_count++ < RECEIPT_MAX_PACKAGES)
        COPY_FIELDS(doc_child_object(summary->packages, key), entry, "ecosystem", "name", "version");
    else
        count(summary->predicate, "unlisted_packages", 1);
}

static void take_tokens(struct summary *summary, const struct doc *entry)
{
    static const char *const parts[] = {"input", "output", "cached"};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        count(doc_child_object(summary->predicate, "tokens"), parts[i], doc_int(entry, parts[i], 0));
}

/* What a reviewer would want to be told. Reasons stay out, because they may quote the agent. */
static void take_notable(struct summary *summary, const struct doc *entry)
{
    struct doc *list = doc_child_array(summary->predicate, "notable");
    if (doc_length(list) < RECEIPT_MAX_NOTABLE)
        COPY_FIELDS(doc_append_object(list), entry, "seq", "time", "event", "wire", "action", "seconds",
                    "why", "read", "port", "host_port", "removed");
    else
        count(summary->predicate, "unlisted_notable", 1);
}

static void take_recovered(struct summary *summary, UNUSED const struct doc *entry)
{
    summary->gap = true;
}

static void take_checkpoint(struct summary *summary, const struct doc *entry)
{
    doc_free(summary->checkpoint);
    summary->checkpoint = doc_copy(entry);
}

static void add_subject(struct doc *subjects, const char *name, const char *algorithm, const char *digest)
{
    if (!digest || !*digest)
        return;
    struct doc *subject = doc_append_object(subjects);
    doc_set_string(subject, "name", name);
    doc_set_string(doc_child_object(subject, "digest"), algorithm, digest);
}

/* `landing` is the log entry of the land that the receipt is for, or NULL. */
static struct doc *statement_of(const struct summary *summary, const struct doc *landing)
{
    struct doc *statement = doc_object();
    doc_set_string(statement, "_type", "https://in-toto.io/Statement/v1");
    struct doc *subjects = doc_child_array(statement, "subject");
    const struct doc *commits = doc_get(landing, "commits");
    add_subject(subjects, "tree", "gitTree", doc_string(landing, "tree", NULL));
    for (size_t i = 0; i < doc_length(commits); i++)
        add_subject(subjects, "commit", "gitCommit", doc_as_string(doc_at(commits, i), NULL));
    if (!landing)
        add_subject(subjects, "checkpoint", "gitCommit", doc_string(summary->checkpoint, "commit", NULL));
    if (doc_length(subjects) == 0)
        add_subject(subjects, "log", "sha256", doc_string(doc_get(summary->predicate, "log"), "head", NULL));
    doc_set_string(statement, "predicateType", RECEIPT_PREDICATE_TYPE);

    struct doc *predicate = doc_child_object(statement, "predicate");
    doc_merge(predicate, summary->predicate);
    if (summary->run)
        doc_append(doc_child_array(doc_child_object(predicate, "session"), "runs"), doc_copy(summary->run));
    doc_set_bool(doc_child_object(predicate, "log"), "complete", !summary->gap);
    struct doc *hosts = doc_child_array(predicate, "hosts");
    for (const char *key = doc_next_key(summary->hosts, NULL); key; key = doc_next_key(summary->hosts, key)) {
        struct doc *host = doc_copy(doc_get(summary->hosts, key));
        for (size_t i = 0; i < ARRAY_LENGTH(directions); i++)
            count(host, directions[i], doc_int(doc_get(summary->open, key), directions[i], 0));
        doc_append(hosts, host);
    }
    for (const char *key = NULL; (key = doc_next_key(summary->packages, key));)
        doc_append(doc_child_array(predicate, "packages"), doc_copy(doc_get(summary->packages, key)));
    if (landing)
        COPY_FIELDS(doc_child_object(predicate, "landing"), landing, "time", "head", "branch", "files");
    return statement;
}

static void take_land(struct summary *summary, const struct doc *entry)
{
    struct doc *statement = statement_of(summary, entry);
    *ARRAY_PUSH(summary->landings, summary->landing_count) = statement;
}

static void take_undo(struct summary *summary, const struct doc *entry)
{
    for (size_t i = summary->landing_count; i-- > 0;) {
        const struct doc *landing = doc_get(doc_get(summary->landings[i], "predicate"), "landing");
        if (landing && str_equal(doc_string(landing, "branch", ""), doc_string(entry, "branch", ""))) {
            doc_release(&summary->landings[i]);
            return;
        }
    }
}

void summary_take(void *context, const struct doc *entry, const struct audit_digest *digest)
{
    static const struct {
        const char *event;
        void (*take)(struct summary *summary, const struct doc *entry);
    } readers[] = {
        {"connect", take_connect},     {"close", take_close},     {"request", take_request},
        {"start", take_start},         {"rename", take_rename},   {"policy", take_policy},
        {"gate", take_gate},           {"open", take_notable},    {"tripwire", take_notable},
        {"host_port", take_notable},   {"publish", take_notable}, {"checkpoint", take_checkpoint},
        {"recovered", take_recovered}, {"land", take_land},       {"image", take_image},
        {"system", take_system},       {"undo", take_undo},       {"package", take_package},
        {"tokens", take_tokens},       {"traffic", take_traffic},
    };
    struct summary *summary = context;
    struct doc *log = doc_child_object(summary->predicate, "log");
    doc_set_int(log, "entries", doc_int(entry, "seq", 0));
    doc_set_string(log, "head", digest->hex);
    for (size_t i = 0; i < ARRAY_LENGTH(readers); i++)
        if (entry_is(entry, readers[i].event))
            readers[i].take(summary, entry);
}

void summary_release(struct summary *summary)
{
    doc_free(summary->predicate);
    doc_free(summary->run);
    doc_free(summary->hosts);
    doc_free(summary->open);
    doc_free(summary->packages);
    doc_free(summary->checkpoint);
    for (size_t i = 0; i < summary->landing_count; i++)
        doc_free(summary->landings[i]);
    free(summary->landings);
}

struct summary summary_new(const struct audit_public_key *key)
{
    struct summary summary = {
        .predicate = doc_object(), .hosts = doc_object(), .open = doc_object(), .packages = doc_object()};
    doc_child_object(summary.predicate, "session");
    doc_set_string(doc_child_object(summary.predicate, "log"), "key", audit_key_id(key).hex);
    doc_set_int(summary.predicate, "refused", 0);
    return summary;
}

struct doc *summary_statement(const struct summary *summary)
{
    for (size_t i = summary->landing_count; i-- > 0;)
        if (summary->landings[i])
            return doc_copy(summary->landings[i]);
    return statement_of(summary, NULL);
}

struct doc *summary_encode(const struct summary *summary)
{
    struct doc *out = doc_object();
    doc_set(out, "predicate", doc_copy(summary->predicate));
    doc_set(out, "run", doc_copy(summary->run));
    doc_set(out, "hosts", doc_copy(summary->hosts));
    doc_set(out, "open", doc_copy(summary->open));
    doc_set_int(out, "host_count", (int64_t)summary->host_count);
    doc_set(out, "packages", doc_copy(summary->packages));
    doc_set_int(out, "package_count", (int64_t)summary->package_count);
    doc_set(out, "checkpoint", doc_copy(summary->checkpoint));
    doc_set_bool(out, "gap", summary->gap);
    for (size_t i = 0; i < summary->landing_count; i++)
        if (summary->landings[i])
            doc_append(doc_child_array(out, "landings"), doc_copy(summary->landings[i]));
    return out;
}

struct summary summary_decode(const struct doc *encoded)
{
    struct summary summary = {
        .predicate = doc_copy(doc_get(encoded, "predicate")),
        .run = doc_copy(doc_get(encoded, "run")),
        .hosts = doc_copy(doc_get(encoded, "hosts")),
        .open = doc_copy(doc_get(encoded, "open")),
        .host_count = (size_t)doc_int(encoded, "host_count", 0),
        .packages = doc_copy(doc_get(encoded, "packages")),
        .package_count = (size_t)doc_int(encoded, "package_count", 0),
        .checkpoint = doc_copy(doc_get(encoded, "checkpoint")),
        .gap = doc_bool(encoded, "gap"),
    };
    const struct doc *landings = doc_get(encoded, "landings");
    for (size_t i = 0; i < doc_length(landings); i++)
        *ARRAY_PUSH(summary.landings, summary.landing_count) = doc_copy(doc_at(landings, i));
    return summary;
}
