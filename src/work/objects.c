#include "objects.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#ifdef WEIR_SANITIZED
/* libgit2 1.5 leaks a match block for each configuration key that fails one of its own patterns. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libpcre2-8.so\n";
}

const char *__lsan_default_options(void);
const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
#endif

/* Some builds of libgit2 parse every system certificate as they start, which takes longer than all else that
 * a helper does, and go on without them if they cannot be read. No helper uses its TLS. */
static void start_without_files(void)
{
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
    int started = git_libgit2_init();
    setrlimit(RLIMIT_NOFILE, &usual);
    if (started < 0) {
        git_libgit2_shutdown();
        git_libgit2_init();
    }
}

void objects_start(void)
{
    start_without_files();
    /* A partial clone's trees name blobs that are not there. */
    git_libgit2_opts(GIT_OPT_ENABLE_STRICT_OBJECT_CREATION, 0);
    compat_allow_extensions();
}

void error_format_git(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *doing = str_vformat(format, arguments);
    va_end(arguments);
    const git_error *last = git_error_last();
    error_format_set(err, "%s: %s", doing, last ? last->message : "unknown error");
}

bool oid_is_set(git_oid id)
{
    return !oid_same(id, NO_OID);
}

bool oid_same(git_oid a, git_oid b)
{
    return memcmp(a.id, b.id, WORK_ID_BYTES) == 0;
}

struct work_id oid_text(git_oid id)
{
    struct work_id text = {0};
    if (oid_is_set(id))
        git_oid_fmt(text.hex, &id);
    return text;
}

git_oid oid_parse(const char *text)
{
    git_oid id = NO_OID;
    for (size_t i = 0; i < WORK_ID_DIGITS; i++) {
        char digit = text[i];
        if ((digit < '0' || digit > '9') && (digit < 'a' || digit > 'f'))
            return NO_OID;
        id.id[i / 2] = (uint8_t)(id.id[i / 2] << 4 | (digit >= 'a' ? digit - 'a' + 10 : digit - '0'));
    }
    return id;
}

git_oid oid_of_bytes(const uint8_t bytes[WORK_ID_BYTES])
{
    git_oid id = NO_OID;
    memcpy(id.id, bytes, WORK_ID_BYTES);
    return id;
}

git_oid oid_read(const struct doc *object, const char *key)
{
    return oid_parse(doc_string(object, key, ""));
}

void oid_write(struct doc *object, const char *key, git_oid id)
{
    doc_set_string(object, key, oid_text(id).hex);
}

bool oids_contain(const struct oids *list, git_oid id)
{
    for (size_t i = 0; i < list->count; i++)
        if (oid_same(list->items[i], id))
            return true;
    return false;
}

void oids_add(struct oids *list, git_oid id)
{
    if (oid_is_set(id) && !oids_contain(list, id))
        *ARRAY_PUSH(list->items, list->count) = id;
}

void oids_read(const struct doc *object, const char *key, struct oids *out)
{
    const struct doc *array = doc_get(object, key);
    for (size_t i = 0; i < doc_length(array); i++)
        oids_add(out, oid_parse(doc_as_string(doc_at(array, i), "")));
}

void oids_write(struct doc *object, const char *key, const struct oids *list)
{
    struct doc *array = doc_child_array(object, key);
    for (size_t i = 0; i < list->count; i++)
        doc_append(array, doc_of_string(oid_text(list->items[i]).hex));
}

void oids_release(struct oids *list)
{
    free(list->items);
    *list = (struct oids){0};
}

static const void *data_of(struct bytes content)
{
    return content.length ? content.data : (const uint8_t *)"";
}

bool object_exists(git_repository *repo, git_oid id)
{
    AUTO_GIT(odb) *odb = NULL;
    return git_repository_odb(&odb, repo) == 0 && git_odb_exists(odb, &id) == 1;
}

int object_store(git_repository *repo, git_object_t type, struct bytes content, git_oid *out,
                 struct error *err)
{
    AUTO_GIT(odb) *odb = NULL;
    if (git_repository_odb(&odb, repo) < 0 || git_odb_hash(out, data_of(content), content.length, type) < 0 ||
        (git_odb_exists(odb, out) != 1 &&
         git_odb_write(out, odb, data_of(content), content.length, type) < 0))
        return error_git(err, "cannot store an object");
    return 0;
}

git_oid blob_id_of(struct bytes content)
{
    git_oid id;
    return git_odb_hash(&id, data_of(content), content.length, GIT_OBJECT_BLOB) == 0 ? id : NO_OID;
}

int blob_load(git_repository *repo, git_oid id, git_blob **out, struct error *err)
{
    return git_blob_lookup(out, repo, &id) < 0 ? error_git(err, "cannot read a file's stored content") : 0;
}

struct bytes blob_bytes(const git_blob *blob)
{
    return blob ? (struct bytes){git_blob_rawcontent(blob), git_blob_rawsize(blob)} : bytes_of("");
}

int tree_load(git_repository *repo, git_oid id, git_tree **out, struct error *err)
{
    *out = NULL;
    return oid_is_set(id) && git_tree_lookup(out, repo, &id) < 0 ? error_git(err, "cannot read a tree") : 0;
}

int commit_tree_id(git_repository *repo, git_oid commit, git_oid *out, struct error *err)
{
    if (!oid_is_set(commit))
        return object_store(repo, GIT_OBJECT_TREE, bytes_of(""), out, err);
    AUTO_GIT(commit) *object = NULL;
    if (git_commit_lookup(&object, repo, &commit) < 0)
        return error_git(err, "cannot read a commit");
    *out = *git_commit_tree_id(object);
    return 0;
}

struct work_ids oids_text(const struct oids *list)
{
    struct work_ids ids = {0};
    for (size_t i = 0; i < list->count; i++)
        *ARRAY_PUSH(ids.items, ids.count) = oid_text(list->items[i]);
    return ids;
}

git_oid commit_first_parent(const git_commit *commit)
{
    return git_commit_parentcount(commit) ? *git_commit_parent_id(commit, 0) : NO_OID;
}
