/* The bodies that git and package managers send, and what registries say of a release. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "judge.h"

enum { FETCH_MAX_BYTES = 8 << 20, AUDIT_MAX_BYTES = 4 << 20, LINE_MAX_BYTES = 300, LENGTH_DIGITS = 4 };

static bool is_fetch_line(struct bytes line)
{
    static const char *const starts[] = {"want ",
                                         "have ",
                                         "shallow ",
                                         "deepen",
                                         "done",
                                         "filter ",
                                         "command=fetch",
                                         "command=ls-refs",
                                         "command=bundle-uri",
                                         "agent=",
                                         "object-format=",
                                         "ref-prefix ",
                                         "peel",
                                         "symrefs",
                                         "unborn",
                                         "thin-pack",
                                         "ofs-delta",
                                         "no-progress",
                                         "include-tag",
                                         "want-ref ",
                                         "sideband-all",
                                         "wait-for-done",
                                         "session-id=",
                                         "packfile-uris "};
    AUTO_FREE char *text = str_copy_n((const char *)line.data, line.length);
    for (size_t i = 0; i < ARRAY_LENGTH(starts) && line.length <= LINE_MAX_BYTES; i++)
        if (str_starts_with(text, starts[i]))
            return true;
    return false;
}

int judge_git_fetch(struct hearing *hearing, struct error *err)
{
    if (hearing->body.length > FETCH_MAX_BYTES)
        return error_set(err, "it is too large for a fetch");
    for (struct bytes rest = hearing->body; rest.length;) {
        AUTO_FREE char *digits =
            str_copy_n((const char *)rest.data, rest.length < LENGTH_DIGITS ? rest.length : LENGTH_DIGITS);
        size_t length = strtoul(digits, NULL, 16);
        /* Lengths below 3 are marks. */
        if (strspn(digits, "0123456789abcdef") != LENGTH_DIGITS || length > rest.length ||
            (length > 2 &&
             (length < LENGTH_DIGITS ||
              !is_fetch_line((struct bytes){rest.data + LENGTH_DIGITS, length - LENGTH_DIGITS}))))
            return error_set(err, "it is not a fetch of git's");
        rest = bytes_from(rest, length > 2 ? length : LENGTH_DIGITS);
    }
    hearing->out->passes = true;
    return 0;
}

/* Whether all its texts are names, versions and hashes. */
static bool is_plain(const struct doc *value)
{
    const char *text = doc_as_string(value, "");
    bool plain = strlen(text) <= LINE_MAX_BYTES && !text[strspn(text, ALPHANUMERIC "@/._+-=^~<>|*:# ")];
    for (size_t i = 0; plain && i < doc_length(value); i++)
        plain = is_plain(doc_at(value, i));
    for (const char *key = doc_next_key(value, NULL); plain && key; key = doc_next_key(value, key))
        plain = strlen(key) <= LINE_MAX_BYTES && is_plain(doc_get(value, key));
    return plain;
}

static struct doc *parse_plain(const struct hearing *hearing, struct error *err)
{
    AUTO_DOC struct doc *body =
        hearing->body.length <= AUDIT_MAX_BYTES ? doc_parse(hearing->body, err) : NULL;
    if (doc_type(body) == DOC_OBJECT && is_plain(body))
        return TAKE(body);
    error_format_set(err, "it is not a list of names and versions");
    return NULL;
}

int judge_npm_audit(struct hearing *hearing, struct error *err)
{
    AUTO_DOC struct doc *body = parse_plain(hearing, err);
    hearing->out->passes = body;
    return body ? 0 : -1;
}

int judge_lfs_batch(struct hearing *hearing, struct error *err)
{
    AUTO_DOC struct doc *body = parse_plain(hearing, err);
    size_t count = doc_length(doc_get(body, "objects"));
    hearing->out->passes = str_equal(doc_string(body, "operation", NULL), "download");
    if (body && !hearing->out->passes)
        hearing->out->action = str_format("upload %zu LFS object%s", count, plural((int64_t)count));
    return body ? 0 : -1;
}

int judge_npm_publish(struct hearing *hearing, struct error *err)
{
    AUTO_DOC struct doc *body = doc_parse_loosely(hearing->body, err);
    const struct doc *versions = doc_get(body, "versions");
    const char *version = doc_next_key(versions, NULL);
    /* The server goes by the path. */
    const char *last = strrchr(hearing->head.target, '/');
    AUTO_FREE char *name = last ? http_unescape(last + 1, strcspn(last + 1, "?")) : NULL;
    if (!version || !name || !str_equal(name, doc_string(body, "name", NULL)))
        return 0;
    hearing->out->action = doc_get(body, "_attachments") && !doc_next_key(versions, version)
                               ? str_format("publish %.214s@%.64s to npm", name, version)
                               : str_format("change the versions of %.214s on npm", name);
    return 0;
}

static char *form_field(struct bytes body, const char *name)
{
    AUTO_FREE char *start = str_format("; name=\"%s\"\r\n\r\n", name);
    const char *found = memmem(body.data, body.length, start, strlen(start));
    return found ? str_copy_n(found + strlen(start), strspn(found + strlen(start), ALPHANUMERIC "._+!-"))
                 : NULL;
}

int judge_pypi_publish(struct hearing *hearing, UNUSED struct error *err)
{
    AUTO_FREE char *name = form_field(hearing->body, "name"), *version = form_field(hearing->body, "version");
    if (name && version)
        hearing->out->action = str_format("publish %.200s@%.64s to PyPI", name, version);
    return 0;
}

/* Its length, in four bytes from the lowest, comes before the JSON. */
int judge_crate_publish(struct hearing *hearing, struct error *err)
{
    struct bytes json = bytes_from(hearing->body, sizeof(uint32_t));
    size_t length = 0;
    for (size_t i = sizeof(uint32_t); json.length && i-- > 0;)
        length = length << 8 | hearing->body.data[i];
    AUTO_DOC struct doc *crate =
        length && length <= json.length ? doc_parse((struct bytes){json.data, length}, err) : NULL;
    if (crate)
        hearing->out->action = str_format("publish %.200s@%.64s to crates.io", doc_string(crate, "name", ""),
                                          doc_string(crate, "vers", ""));
    return 0;
}

static int64_t seconds_of(const char *text)
{
    struct tm parts = {0};
    return text && strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) : 0;
}

/* npm's document; crates.io's API or a line of its index; or PyPI's, where a file may join a release later.
 */
static int64_t released_in(const struct doc *doc, const char *version)
{
    const struct doc *files = doc_get(doc, "urls");
    int64_t latest = seconds_of(doc_string(doc_get(doc, "time"), version, NULL)
                                    ?: doc_string(doc_get(doc, "version"), "created_at", NULL));
    if (str_equal(doc_string(doc, "vers", NULL), version))
        latest = seconds_of(doc_string(doc, "pubtime", NULL));
    for (size_t i = 0; i < doc_length(files); i++) {
        int64_t uploaded = seconds_of(doc_string(doc_at(files, i), "upload_time_iso_8601",
                                                 doc_string(doc_at(files, i), "upload_time", NULL)));
        latest = uploaded > latest ? uploaded : latest;
    }
    return latest;
}

int judge_release_time(struct hearing *hearing, struct error *err)
{
    const char *version = hearing->request->subject ?: "";
    AUTO_STRINGS struct strings lines = {0};
    AUTO_DOC struct doc *whole =
        hearing->head.status / 100 == 2 ? doc_parse_loosely(hearing->body, err) : NULL;
    hearing->out->released = released_in(whole, version);
    if (!whole && hearing->head.status / 100 == 2)
        strings_split(&lines, (const char *)hearing->body.data, "\n");
    for (size_t i = 0; i < lines.count && !hearing->out->released; i++) {
        AUTO_DOC struct doc *line = doc_parse_loosely(bytes_of(lines.items[i]), err);
        hearing->out->released = released_in(line, version);
    }
    return 0;
}
