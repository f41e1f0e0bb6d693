#include <inttypes.h>

#include "weir/audit/receipt.h"

/* In a code span only a backtick means anything, and in a table also a bar. */
static void add_code(struct buffer *out, const char *text)
{
    AUTO_FREE char *safe = text_escape(text && *text ? text : "?");
    buffer_add_char(out, '`');
    for (const char *at = safe; *at; at++) {
        if (*at == '`' || *at == '|')
            buffer_addf(out, "\\x%02x", (unsigned)*at);
        else
            buffer_add_char(out, *at);
    }
    buffer_add_char(out, '`');
}

static void add_code_after(struct buffer *out, const char *lead, const char *text)
{
    if (!text)
        return;
    buffer_add_text(out, lead);
    add_code(out, text);
}

static void add_list(struct buffer *out, const struct doc *object, const char *key, const char *separator)
{
    AUTO_STRINGS struct strings items = {0};
    doc_strings(object, key, &items);
    AUTO_FREE char *text = strings_join(&items, separator);
    add_code(out, text);
}

static void add_subjects(struct buffer *out, const struct doc *subjects)
{
    for (size_t i = 0; i < doc_length(subjects); i++) {
        const struct doc *digest = doc_get(doc_at(subjects, i), "digest");
        const char *row = "| Landed tree | ";
        const char *name = doc_string(doc_at(subjects, i), "name", "");
        if (str_equal(name, "log"))
            continue;
        if (!str_equal(name, "tree"))
            row = str_equal(name, "commit") ? "| Landed commit | " : "| Newest checkpoint | ";
        add_code_after(out, row, doc_string(digest, doc_next_key(digest, NULL), ""));
        buffer_add_text(out, " |\n");
    }
}

/* Returns whether any run was trusted. */
static bool add_runs(struct buffer *out, const struct doc *runs)
{
    bool trusted = false;
    for (size_t i = 0; i < doc_length(runs); i++) {
        const struct doc *run = doc_at(runs, i);
        buffer_add_text(out, "| Run | ");
        add_list(out, run, "command", " ");
        add_code_after(out, " at ", doc_string(run, "time", NULL));
        add_code_after(out, ", as reported by the machine ", doc_string(run, "machine", NULL));
        add_code_after(out, ", mode ", doc_string(run, "mode", NULL));
        add_code_after(out, ", runtime ", doc_string(run, "runtime", NULL));
        add_code_after(out, ", image ", doc_string(run, "image", NULL));
        add_code_after(out, " ", doc_string(run, "digest", NULL));
        buffer_addf(out, "%s%s", doc_bool(run, "sudo") ? ", with sudo" : "",
                    doc_bool(run, "docker") ? ", with Docker" : "");
        buffer_add_text(out, " |\n");
        trusted |= str_equal(doc_string(run, "mode", NULL), "trusted");
    }
    return trusted;
}

static void add_evidence(struct buffer *out, const struct doc *predicate)
{
    const struct doc *policy = doc_get(predicate, "policy");
    const struct doc *log = doc_get(predicate, "log");
    if (policy) {
        buffer_addf(out, "| Policy | rules: %" PRId64, doc_int(policy, "rule_count", 0));
        add_code_after(out, ", SHA-256 ", doc_string(policy, "sha256", NULL));
        buffer_add_text(out, " |\n");
    }
    if (doc_get(predicate, "gates")) {
        buffer_add_text(out, "| Gates | ");
        add_list(out, predicate, "gates", ", ");
        buffer_add_text(out, " |\n");
    }
    const struct doc *tokens = doc_get(predicate, "tokens");
    if (tokens)
        buffer_addf(out, "| Tokens | %" PRId64 " in, %" PRId64 " out, %" PRId64 " cached |\n",
                    doc_int(tokens, "input", 0), doc_int(tokens, "output", 0), doc_int(tokens, "cached", 0));
    buffer_addf(out, "| Refused | %" PRId64 " |\n", doc_int(predicate, "refused", 0));
    buffer_addf(out, "| Log | %" PRId64 " entries%s", doc_int(log, "entries", 0),
                doc_bool(log, "complete") ? "" : ", **with an unsealed stretch**");
    add_code_after(out, ", head ", doc_string(log, "head", NULL));
    add_code_after(out, " |\n| Key | ", doc_string(log, "key", ""));
    buffer_add_text(out, " |\n");
}

static void add_hosts(struct buffer *out, const struct doc *predicate)
{
    const struct doc *hosts = doc_get(predicate, "hosts");
    buffer_add_text(
        out, "\n| Host reached | Allowed by | Connections | Sent | Received |\n|---|---|--:|--:|--:|\n");
    for (size_t i = 0; i < doc_length(hosts); i++) {
        const struct doc *host = doc_at(hosts, i);
        AUTO_FREE char *name =
            str_format("%s:%" PRId64, doc_string(host, "host", ""), doc_int(host, "port", 0));
        add_code_after(out, "| ", name);
        buffer_add_text(out, " | ");
        add_list(out, host, "by", ", ");
        buffer_addf(out, " | %" PRId64 " | %s | %s |\n", doc_int(host, "connections", 0),
                    size_label((uint64_t)doc_int(host, "sent", 0)).text,
                    size_label((uint64_t)doc_int(host, "received", 0)).text);
    }
    if (doc_get(predicate, "unlisted_connections"))
        buffer_addf(out, "| others | | %" PRId64 " | | |\n", doc_int(predicate, "unlisted_connections", 0));
}

static void add_packages(struct buffer *out, const struct doc *predicate)
{
    const struct doc *packages = doc_get(predicate, "packages");
    int64_t count = (int64_t)doc_length(packages), unlisted = doc_int(predicate, "unlisted_packages", 0);
    if (!count)
        return;
    buffer_addf(out, "\n<details><summary>%" PRId64 " package%s downloaded</summary>\n\n", count + unlisted,
                plural(count));
    for (size_t i = 0; i < doc_length(packages); i++) {
        const struct doc *package = doc_at(packages, i);
        AUTO_FREE char *name =
            str_format("%s:%s@%s", doc_string(package, "ecosystem", ""), doc_string(package, "name", ""),
                       doc_string(package, "version", ""));
        add_code_after(out, i ? ", " : "", name);
    }
    buffer_addf(out, "%s\n\n</details>\n", unlisted ? ", and more" : "");
}

static void add_notable(struct buffer *out, const struct doc *predicate)
{
    const struct doc *events = doc_get(predicate, "notable");
    for (size_t i = 0; i < doc_length(events); i++) {
        AUTO_FREE char *sentence = audit_describe(doc_at(events, i));
        add_code_after(out, i ? "- " : "\n- ", doc_string(doc_at(events, i), "time", ""));
        add_code_after(out, " ", sentence);
        buffer_add_char(out, '\n');
    }
    if (doc_get(predicate, "unlisted_notable"))
        buffer_addf(out, "- and %" PRId64 " more\n", doc_int(predicate, "unlisted_notable", 0));
}

char *audit_receipt_markdown(const struct doc *statement)
{
    const struct doc *predicate = doc_get(statement, "predicate");
    const struct doc *session = doc_get(predicate, "session");
    AUTO_BUFFER struct buffer out = {0};
    add_code_after(&out, "### weir receipt for ", doc_string(session, "name", ""));
    buffer_add_text(&out, "\n\n| | |\n|---|---|\n");
    bool trusted = add_runs(&out, doc_get(session, "runs"));
    add_subjects(&out, doc_get(statement, "subject"));
    add_evidence(&out, predicate);

    if (doc_length(doc_get(predicate, "hosts")) > 0)
        add_hosts(&out, predicate);
    else if (!trusted)
        buffer_add_text(&out, "\nNo host was reached.\n");
    if (trusted)
        buffer_add_text(&out, "\n**In trusted mode the network was neither restricted nor recorded.**\n");
    add_packages(&out, predicate);
    add_notable(&out, predicate);
    if (!doc_get(predicate, "landing"))
        buffer_add_text(&out, "\nNothing has been landed.\n");
    return buffer_take(&out);
}
