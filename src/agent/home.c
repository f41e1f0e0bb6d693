#include "weir/agent.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weir/parse/jsonc.h"
#include "weir/sys.h"

static const char *const left_behind[] = {".git", "node_modules", ".env"};
static const char *const settings_endings[] = {".json", ".jsonc", ".toml", ".yml", ".yaml"};

static bool is_left_behind(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(left_behind); i++)
        if (str_equal(name, left_behind[i]))
            return true;
    return false;
}

/* Follows links, as dotfile managers make them. `budget` counts folders too, so a loop ends soon. */
static bool list_below(const char *root, const char *path, unsigned depth, size_t *budget,
                       struct strings *out)
{
    AUTO_FREE char *full = path_join(root, path);
    struct stat status;
    if (stat(full, &status) < 0)
        return true;
    if (!*budget || depth > SETTINGS_MAX_DEPTH)
        return false;
    --*budget;
    if (S_ISREG(status.st_mode))
        strings_add(out, path);

    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    bool whole = !S_ISDIR(status.st_mode) || dir_list(AT_FDCWD, full, &names, &ignored) == 0;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path[0] ? path_join(path, names.items[i]) : str_copy(names.items[i]);
        if (!is_left_behind(names.items[i]))
            whole &= list_below(root, child, depth + 1, budget, out);
    }
    return whole;
}

bool agent_list_files(const char *folder, struct strings *out)
{
    size_t budget = SETTINGS_MAX_FILES;
    return list_below(folder, "", 0, &budget, out);
}

static int create_beneath(int home, const char *path, mode_t mode)
{
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, path, "/");
    AUTO_FD int dir = file_open_beneath(home, ".", O_RDONLY | O_DIRECTORY, 0);
    for (size_t i = 0; dir >= 0 && i + 1 < parts.count; i++) {
        AUTO_FD int parent = fd_take(&dir);
        mkdirat(parent, parts.items[i], 0700);
        dir = file_open_beneath(parent, parts.items[i], O_RDONLY | O_DIRECTORY, 0);
    }
    return dir < 0 ? -1 : file_open_beneath(dir, path_base(path), O_WRONLY | O_CREAT | O_EXCL, mode);
}

static void add_file(const struct furnishing *furnishing, const char *path, struct bytes content, mode_t mode,
                     struct strings *notices)
{
    AUTO_FD int file = create_beneath(furnishing->home, path, mode);
    if (file < 0 ? errno != EEXIST : fd_write_all(file, content) < 0)
        strings_addf(notices, "~/%s was not put in the session's home: %s", path, strerror(errno));
}

static bool may_hold_credentials(const char *path)
{
    for (size_t i = 0; i < ARRAY_LENGTH(settings_endings); i++)
        if (str_ends_with(path, settings_endings[i]))
            return true;
    return false;
}

static void overlay(struct doc *object, const struct doc *over)
{
    for (const char *key = NULL; (key = doc_next_key(over, key));) {
        const struct doc *value = doc_get(over, key);
        if (doc_type(value) == DOC_OBJECT)
            overlay(doc_child_object(object, key), value);
        else
            doc_set(object, key, doc_copy(value));
    }
}

/* Where the user and the profile have the same JSON file, the profile's values go on top. */
static void merge_template(const struct furnishing *furnishing, const char *path, struct buffer *settings)
{
    struct error ignored;
    AUTO_FREE char *name = path_join("home", path);
    AUTO_FREE char *text = template_load(furnishing->profile, name, furnishing->values, &ignored);
    AUTO_DOC struct doc *ours = text ? doc_parse(bytes_of(text), &ignored) : NULL;
    AUTO_DOC struct doc *users = ours ? doc_parse(bytes_of(buffer_text(settings)), &ignored) : NULL;
    if (doc_type(users) != DOC_OBJECT)
        return;
    overlay(users, ours);
    buffer_release(settings);
    doc_write(users, DOC_INDENTED, settings);
}

static void copy_setting(const struct furnishing *furnishing, const char *path, size_t *room,
                         struct strings *notices)
{
    AUTO_FREE char *source = path_join(furnishing->user_home, path);
    AUTO_BUFFER struct buffer original = {0}, copy = {0};
    struct error err;
    if (file_read(AT_FDCWD, source, *room, &original, &err) < 0) {
        strings_addf(notices, "~/%s was not copied: %s", path, err.message);
        return;
    }
    *room -= original.length;
    if (may_hold_credentials(path))
        agent_redact(buffer_bytes(&original), &copy);
    else
        buffer_add(&copy, buffer_text(&original), original.length);
    if (str_ends_with(path, ".json"))
        merge_template(furnishing, path, &copy);
    if (str_equal(path, furnishing->profile->instructions))
        buffer_addf(&copy, "\n%s", furnishing->note);
    add_file(furnishing, path, buffer_bytes(&copy), access(source, X_OK) == 0 ? 0700 : 0600, notices);
}

static void copy_settings(const struct furnishing *furnishing, struct strings *notices)
{
    const struct profile *profile = furnishing->profile;
    AUTO_STRINGS struct strings files = {0};
    size_t budget = SETTINGS_MAX_FILES, room = SETTINGS_MAX_BYTES;
    if (profile->instructions)
        list_below(furnishing->user_home, profile->instructions, 0, &budget, &files);
    for (size_t i = 0; i < profile->settings.count; i++)
        if (!list_below(furnishing->user_home, profile->settings.items[i], 0, &budget, &files))
            strings_addf(notices, "only part of ~/%s was copied: the limit is %d files, %d folders deep",
                         profile->settings.items[i], SETTINGS_MAX_FILES, SETTINGS_MAX_DEPTH);
    for (size_t i = 0; i < files.count; i++)
        copy_setting(furnishing, files.items[i], &room, notices);
}

static void add_templates(const struct furnishing *furnishing, struct strings *notices)
{
    AUTO_FREE char *folder = path_join(furnishing->profile->folder, "home");
    AUTO_STRINGS struct strings files = {0};
    agent_list_files(folder, &files);
    for (size_t i = 0; i < files.count; i++) {
        struct error err;
        AUTO_FREE char *name = path_join("home", files.items[i]);
        AUTO_FREE char *text = template_load(furnishing->profile, name, furnishing->values, &err);
        if (text)
            add_file(furnishing, files.items[i], bytes_of(text), 0600, notices);
        else
            strings_add(notices, err.message);
    }
}

void agent_furnish_home(const struct furnishing *furnishing, struct strings *notices)
{
    copy_settings(furnishing, notices);
    add_templates(furnishing, notices);
    if (furnishing->profile->instructions)
        add_file(furnishing, furnishing->profile->instructions, bytes_of(furnishing->note), 0600, notices);
}

int agent_register_mcp(const struct furnishing *furnishing, const struct strings *names, struct error *err)
{
    const char *path = furnishing->profile->mcp_file;
    AUTO_FD int file = file_open_beneath(furnishing->home, path, O_RDWR, 0);
    AUTO_BUFFER struct buffer text = {0};
    if (file < 0 && (file = create_beneath(furnishing->home, path, 0600)) < 0)
        return error_errno(err, "~/%s", path);
    if (lseek(file, 0, SEEK_END) != 0 &&
        (lseek(file, 0, SEEK_SET) < 0 || fd_read_all(file, SETTINGS_MAX_BYTES, &text, err) < 0))
        return error_set(err, "~/%s cannot be read", path);
    AUTO_DOC struct doc *settings = text.length ? jsonc_parse(buffer_bytes(&text), err) : doc_object();
    if (doc_type(settings) != DOC_OBJECT)
        return error_set(err, "~/%s is not a JSON object", path);
    for (size_t i = 0; i < names->count; i++) {
        AUTO_DOC struct doc *values = doc_object();
        doc_set_string(values, "name", names->items[i]);
        AUTO_FREE char *template = template_load(furnishing->profile, "mcp.json", values, err);
        AUTO_DOC struct doc *entry = template ? doc_parse(bytes_of(template), err) : NULL;
        if (!entry)
            return -1;
        /* The user's own entry of that name gives way whole. */
        for (const char *key = NULL; (key = doc_next_key(entry, key));)
            doc_merge(doc_child_object(settings, key), doc_get(entry, key));
    }
    buffer_release(&text);
    doc_write(settings, DOC_INDENTED, &text);
    return ftruncate(file, 0) < 0 || lseek(file, 0, SEEK_SET) < 0 ||
                   fd_write_all(file, buffer_bytes(&text)) < 0
               ? error_errno(err, "~/%s", path)
               : 0;
}
