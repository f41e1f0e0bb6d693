#include "refs.h"

#include <stdlib.h>
#include <string.h>

#include "scan.h"

enum { MAX_LOGGED = 100, MAX_REF_DEPTH = 16 };

/* Takes the next line off `rest`. NULL at the end. */
static char *take_line(struct bytes *rest)
{
    if (!rest->length)
        return NULL;
    const uint8_t *end = memchr(rest->data, '\n', rest->length);
    size_t length = end ? (size_t)(end - rest->data) : rest->length;
    char *line = str_copy_n((const char *)rest->data, length);
    *rest = bytes_from(*rest, length + 1);
    return line;
}

static bool is_ref_name(const char *name)
{
    int valid = 0;
    return str_starts_with(name, "refs/") && strlen(name) <= REF_NAME_MAX_BYTES &&
           git_reference_name_is_valid(&valid, name) == 0 && valid;
}

void refs_parse_packed(struct bytes text, const char *prefix, struct tips *out)
{
    for (char *line; out->count < WORK_MAX_REFS && (line = take_line(&text)); free(line)) {
        git_oid id = oid_parse(line);
        if (oid_is_set(id) && line[WORK_ID_DIGITS] == ' ' &&
            str_starts_with(line + WORK_ID_DIGITS + 1, prefix) && is_ref_name(line + WORK_ID_DIGITS + 1))
            tips_add(out, line + WORK_ID_DIGITS + 1, id);
    }
}

void refs_parse_log(struct bytes text, size_t most, struct tips *out)
{
    size_t start = text.length;
    for (size_t lines = 0; start > 0; start--)
        if (text.data[start - 1] == '\n' && start < text.length && ++lines == most)
            break;
    text = bytes_from(text, start);
    for (char *line; (line = take_line(&text)); free(line)) {
        git_oid id = strlen(line) > WORK_ID_DIGITS ? oid_parse(line + WORK_ID_DIGITS + 1) : NO_OID;
        const char *tab = strchr(line, '\t');
        AUTO_FREE char *message = tab ? str_copy_n(tab + 1, strnlen(tab + 1, REF_NAME_MAX_BYTES)) : NULL;
        if (oid_is_set(id))
            tips_add(out, message ? message : "", id);
    }
}

static int compare_tips(const void *a, const void *b)
{
    return strcmp(((const struct tip *)a)->name, ((const struct tip *)b)->name);
}

void tips_sort(struct tips *tips)
{
    if (tips->count)
        qsort(tips->items, tips->count, sizeof *tips->items, compare_tips);
}

git_oid tips_search(const struct tips *sorted, const char *name)
{
    const struct tip key = {.name = (char *)name};
    const struct tip *found =
        sorted->count ? bsearch(&key, sorted->items, sorted->count, sizeof key, compare_tips) : NULL;
    return found ? found->id : NO_OID;
}

int refs_load_given(const char *session_dir, size_t origin, struct tips *out, struct error *err)
{
    AUTO_FREE char *path = str_format("%s/" WORK_GIVEN_FILE, session_dir, origin);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, REFS_MAX_BYTES, &text, err) < 0)
        return -1;
    refs_parse_packed(buffer_bytes(&text), "refs/", out);
    tips_sort(out);
    return 0;
}

/* Empty for a file that is missing, odd or too large. */
static struct buffer text_of(int git_dir, const char *path, size_t limit)
{
    struct buffer text = {0};
    struct error ignored;
    if (beneath_read(git_dir, path, limit, &text, &ignored) < 0)
        buffer_release(&text);
    return text;
}

static void load_loose(int git_dir, const char *path, size_t depth, struct tips *out)
{
    AUTO_FD int folder = file_open_beneath(git_dir, path, O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    if (folder < 0) {
        AUTO_BUFFER struct buffer text = text_of(git_dir, path, REF_NAME_MAX_BYTES);
        git_oid id = oid_parse(buffer_text(&text));
        if (oid_is_set(id) && is_ref_name(path))
            tips_add(out, path, id);
    } else if (depth < MAX_REF_DEPTH && dir_list(folder, ".", &names, &ignored) == 0) {
        for (size_t i = 0; i < names.count && out->count < WORK_MAX_REFS; i++) {
            AUTO_FREE char *child = path_join(path, names.items[i]);
            load_loose(git_dir, child, depth + 1, out);
        }
    }
}

/* Loose ones are read first, because git packs a ref before it removes the loose file. */
static void load_refs(int git_dir, const char *folder, struct tips *out)
{
    AUTO_TIPS struct tips loose = {0};
    AUTO_TIPS struct tips packed = {0};
    AUTO_FREE char *prefix = str_format("%s/", folder);
    load_loose(git_dir, folder, 0, &loose);
    tips_sort(&loose);
    AUTO_BUFFER struct buffer text = text_of(git_dir, "packed-refs", REFS_MAX_BYTES);
    refs_parse_packed(buffer_bytes(&text), prefix, &packed);
    for (size_t i = 0; i < loose.count; i++)
        tips_add(out, loose.items[i].name, loose.items[i].id);
    for (size_t i = 0; i < packed.count; i++)
        if (!oid_is_set(tips_search(&loose, packed.items[i].name)))
            tips_add(out, packed.items[i].name, packed.items[i].id);
    tips_sort(out);
}

static void load_log(int git_dir, const char *path, struct tips *out)
{
    AUTO_BUFFER struct buffer text = text_of(git_dir, path, REFS_MAX_BYTES);
    refs_parse_log(buffer_bytes(&text), MAX_LOGGED, out);
}

void agent_refs_load(int git_dir, const struct tips *given, struct agent_refs *out)
{
    AUTO_TIPS struct tips branches = {0};
    AUTO_TIPS struct tips tags = {0};
    load_refs(git_dir, "refs/heads", &branches);
    load_refs(git_dir, "refs/tags", &tags);
    for (size_t i = 0; i < tags.count; i++)
        if (!oid_same(tags.items[i].id, tips_search(given, tags.items[i].name)))
            tips_add(&out->tags, tags.items[i].name, tags.items[i].id);
    AUTO_BUFFER struct buffer head = text_of(git_dir, "HEAD", REF_NAME_MAX_BYTES);
    const char *target = head.length ? str_after(str_trim(head.data), "ref: ") : NULL;
    if (target && is_ref_name(target))
        out->head_ref = str_copy(target);
    out->head = target ? tips_search(&branches, target) : oid_parse(buffer_text(&head));
    for (size_t i = 0; i < branches.count; i++)
        if (!oid_same(branches.items[i].id, tips_search(given, branches.items[i].name)))
            tips_add(&out->own, branches.items[i].name, branches.items[i].id);

    AUTO_TIPS struct tips stashes = {0};
    load_log(git_dir, "logs/refs/stash", &stashes);
    for (size_t i = 0; i < stashes.count; i++) {
        AUTO_FREE char *name = str_format("stash@{%zu}", stashes.count - 1 - i);
        tips_add(&out->own, name, stashes.items[i].id);
    }
    AUTO_TIPS struct tips logged = {0};
    load_log(git_dir, "logs/HEAD", &logged);
    for (size_t i = 0; i < logged.count; i++)
        if (str_starts_with(logged.items[i].name, "commit"))
            tips_add(&out->made, logged.items[i].name, logged.items[i].id);
}

void agent_refs_release(struct agent_refs *refs)
{
    free(refs->head_ref);
    tips_release(&refs->own);
    tips_release(&refs->made);
    tips_release(&refs->tags);
    *refs = (struct agent_refs){0};
}
