#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "entry.h"

enum { LIST_MAX_SHOWN = 6 };

/* {KEY} is a field, and {KEY:FORM} one in a certain form. [TEXT] is left out unless its first field is
 * there, and not empty, false or 0. A field that a sentence does not name follows it as KEY=VALUE. */
static const struct sentence {
    const char *event;
    const char *pattern;
} sentences[] = {
    {"log", "log begun[ with key {key:short}]{name:hide}{version:hide}{weir:hide}"},
    {"seal", "log sealed"},
    {"recovered", "log found unsealed, and continued"},
    {"start", "started[ again{resumed:hide}:][ {command:words}][ ({mode})][ on {runtime}][, on the machine "
              "{machine}]{machine_key:hide}"
              "{image:hide}{session:hide}{project:hide}"},
    {"image", "image {image}[ ({digest:short})]"},
    {"system", "given[ sudo{sudo:hide}][ Docker{docker:hide}][, with subordinate ids{other_ids:hide}][, "
               "packages {packages:words}][, devices {devices:words}]{layers:hide}"},
    {"package", "{decision:past} {ecosystem} package {name} {version}[: {reason}]"},
    {"tokens", "tokens: {input} in, {output} out[, {cached} cached]"},
    {"call", "{decision:past} {gate}: {action} by {by}"},
    {"setup", "set-up: {command:words}"},
    {"exit", "ended with status {status}"},
    {"exec", "ran {command:words}"},
    {"send", "was sent a follow-up of {bytes} bytes"},
    {"copy", "copied {direction} {path}, of {bytes} bytes"},
    {"stop", "asked to stop"},
    {"rename", "renamed from {from} to {to}"},
    {"failure", "failed: {reason}"},
    {"verify", "sandbox checked[: {checks} trials hold]"},
    {"policy",
     "policy: [unrestricted{unrestricted:hide}, ]{rules:or_none}[; hold {ask:duration}]{settings:hide}"},
    {"question", "question[ {id}]: {host}[:{port}][ {method}][ {path}][ at {address}][, from {command}]"},
    {"answer", "answer[ to {id}]: {decision} {rule}[ ({scope})][, by {by}]{host:hide}{port:hide}"},
    {"revoke", "revoked {rule}{id:hide}"},
    {"open", "opened to all public hosts[, to read,{read:hide}] for {seconds:duration}[: {why}]"},
    {"open_end", "no longer open to all public hosts"},
    {"mode", "mode set to {mode}[ for {seconds:duration}][: {why}]"},
    {"trust", "trusted .weir.ini"},
    {"lookup",
     "looked up {host}[ ({type})][, outside too{forwarded:hide}][: {reason}]{decision:hide}{by:hide}"},
    {"connect",
     "{decision:past} {host}:{port}[ at {address}][ through {via}][ by {by}][ ({rule})][: {reason}]"
     "[, from {command}]{question:hide}{quiet:hide}"},
    {"unreachable", "could not reach {host}:{port}[: {reason}]{via:hide}"},
    {"close", "closed {host}:{port}, {sent:size} out, {received:size} in{via:hide}"},
    {"request", "{decision:past} {method} {host}{path}[ {ref}][ ({size:size})][ by {by}][ ({rule})]"
                "[, gate {gate}][: {reason}][, from {command}]{port:hide}{question:hide}{quiet:hide}"},
    {"overflow", "refused connections past the limit of {limit}: {refused}"},
    {"upload", "{sent:size} sent to {host} so far"},
    {"publish", "[no longer {removed:hide}]publishing port {port} on localhost:{host_port}"},
    {"host_port", "[no longer {removed:hide}]forwarding port {port} to the host's localhost:{host_port}"},
    {"network", "network {state}[: {reason}]"},
    {"gate", "gate {gate}[ for {hosts}]"},
    {"checkpoint", "checkpoint {n}[ ({commit:short})][, files changed: {files}]{missing:hide}{tracked:hide}"},
    {"land",
     "landed[ on {branch}][, commits: {commits:count}][, files: {files}][, tree {tree:short}]{head:hide}"},
    {"sync", "synced[ to {commit:short}]"},
    {"rewind", "rewound to checkpoint {n}"},
    {"undo", "took the last landing[ on {branch}] back"},
    {"check", "the check ended with status {status}: {command}{id:hide}"},
    {"pushed", "pushed {branch} to {remote}"},
    {"fork", "began as a copy of {from}"},
    {"traffic", "still connected to {host}:{port}, {sent:size} out, {received:size} in{via:hide}"},
    {"discard", "discarded changes[, files: {files}]"},
    {"freeze", "frozen[: {reason}]{by:hide}"},
    {"thaw", "thawed[ by {by}]"},
    {"limits", "limits[, memory {memory:size}][ by {memory_by}][, {processes} processes][ by {processes_by}]"
               "[, time {time_limit:duration}]"},
    {"time_limit", "reached its time limit"},
    {"tripwire", "tripwire {wire}[: {reason}][ ({action})]"},
};

static void add_scalar(struct buffer *out, const struct doc *value)
{
    if (doc_type(value) == DOC_STRING)
        buffer_add_text(out, doc_as_string(value, ""));
    else if (value)
        doc_write(value, DOC_ONE_LINE, out);
    else
        buffer_add_char(out, '?');
}

static void add_value(struct buffer *out, const struct doc *value, const char *separator)
{
    if (doc_type(value) != DOC_ARRAY) {
        add_scalar(out, value);
        return;
    }
    for (size_t i = 0; i < doc_length(value) && i <= LIST_MAX_SHOWN; i++) {
        buffer_add_text(out, i ? separator : "");
        if (i < LIST_MAX_SHOWN)
            add_scalar(out, doc_at(value, i));
        else
            buffer_add_text(out, "...");
    }
}

static const char *past_tense(const char *decision)
{
    if (str_equal(decision, "allow"))
        return "allowed";
    if (str_equal(decision, "deny"))
        return "denied";
    return str_equal(decision, "ask") ? "held" : decision;
}

static void add_field(struct buffer *out, const struct doc *value, const char *form)
{
    const char *text = doc_as_string(value, NULL);
    int64_t number = doc_as_int(value, -1);
    if (str_equal(form, "count"))
        buffer_addf(out, "%zu", doc_length(value));
    else if (str_equal(form, "or_none") && doc_length(value) == 0)
        buffer_add_text(out, "no rules");
    else if (str_equal(form, "size") && number >= 0)
        buffer_add_text(out, size_label((uint64_t)number).text);
    else if (str_equal(form, "duration") && number >= 0)
        buffer_add_text(out, duration_label(number).text);
    else if (str_equal(form, "short") && text)
        buffer_addf(out, "%.*s", strchr(text, ':') ? 19 : 12, text);
    else if (str_equal(form, "past") && text)
        buffer_add_text(out, past_tense(text));
    else if (!str_equal(form, "hide"))
        add_value(out, value, str_equal(form, "words") ? " " : ", ");
}

static const struct doc *field_at(const struct doc *entry, const char *brace)
{
    AUTO_FREE char *key = str_copy_n(brace + 1, strcspn(brace + 1, ":}"));
    return doc_get(entry, key);
}

static bool is_worth_saying(const struct doc *value)
{
    if (doc_type(value) == DOC_ARRAY)
        return doc_length(value) > 0;
    if (doc_type(value) != DOC_BOOL)
        return value != NULL && doc_as_int(value, 1) != 0 && !str_equal(doc_as_string(value, NULL), "");
    AUTO_BUFFER struct buffer text = {0};
    add_scalar(&text, value);
    return str_equal(buffer_text(&text), "true");
}

static void add_sentence(struct buffer *out, const char *pattern, const struct doc *entry)
{
    for (const char *at = pattern; *at; at++) {
        if (*at == '[' && !is_worth_saying(field_at(entry, strchr(at, '{')))) {
            at = strchr(at, ']');
        } else if (*at == '{') {
            const char *colon = strpbrk(at, ":}");
            AUTO_FREE char *form = *colon == ':' ? str_copy_n(colon + 1, strcspn(colon + 1, "}")) : NULL;
            add_field(out, field_at(entry, at), form);
            at = strchr(at, '}');
        } else if (*at != '[' && *at != ']') {
            buffer_add_char(out, *at);
        }
    }
}

static bool names_field(const char *pattern, const char *key)
{
    for (const char *at = strchr(pattern, '{'); at; at = strchr(at + 1, '{'))
        if (strcspn(at + 1, ":}") == strlen(key) && str_starts_with(at + 1, key))
            return true;
    return false;
}

char *audit_describe(const struct doc *entry)
{
    const char *pattern = "{event}";
    for (size_t i = 0; i < ARRAY_LENGTH(sentences); i++)
        if (entry_is(entry, sentences[i].event))
            pattern = sentences[i].pattern;

    AUTO_BUFFER struct buffer text = {0};
    add_sentence(&text, pattern, entry);
    for (const char *key = doc_next_key(entry, NULL); key; key = doc_next_key(entry, key)) {
        if (entry_key_is_reserved(key) || str_equal(key, AUDIT_FAR_KEY) || names_field(pattern, key) ||
            !is_worth_saying(doc_get(entry, key)))
            continue;
        buffer_addf(&text, " %s=", key);
        add_value(&text, doc_get(entry, key), ",");
    }
    return text_escape(buffer_text(&text));
}
