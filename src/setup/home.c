/* Writing the session's home: the user's files as gather.c finds them, then the profile's templates. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "private.h"
#include "weir/sys.h"

static int open_parent(int root, const char *path)
{
    AUTO_STRINGS struct strings parts = {0};
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FD int dir = file_open_beneath(root, strchr(path, '/') ? parent : ".", O_RDONLY | O_DIRECTORY, 0);
    if (dir >= 0)
        return fd_take(&dir);
    strings_split(&parts, parent, "/");
    dir = file_open_beneath(root, ".", O_RDONLY | O_DIRECTORY, 0);
    for (size_t i = 0; dir >= 0 && i < parts.count; i++) {
        AUTO_FD int above = fd_take(&dir);
        mkdirat(above, parts.items[i], 0700);
        dir = file_open_beneath(above, parts.items[i], O_RDONLY | O_DIRECTORY, 0);
    }
    return fd_take(&dir);
}

int setup_write_file(int root, const char *path, struct bytes content, mode_t mode, struct error *err)
{
    AUTO_FD int dir = open_parent(root, path);
    AUTO_FD int file =
        dir < 0 ? -1 : file_open_beneath(dir, path_base(path), O_WRONLY | O_CREAT | O_EXCL, mode);
    return file < 0 || fd_write_all(file, content) < 0
               ? error_errno(err, "it was not put in the session's home")
               : 0;
}

int setup_replace_file(int root, const char *path, struct bytes content, struct error *err)
{
    AUTO_FD int dir = open_parent(root, path);
    return dir < 0 ? error_errno(err, "~/%s", path)
                   : file_replace(dir, path_base(path), content, 0600, DURABLE_ACROSS_KILL, err);
}

static bool is_outdated(int home, const char *path, const char *source)
{
    struct stat users, copy;
    AUTO_FD int file = file_open_beneath(home, path, O_RDONLY, 0);
    return file >= 0 && fstat(file, &copy) == 0 && stat(source, &users) == 0 &&
           (users.st_ctim.tv_sec != copy.st_mtim.tv_sec ? users.st_ctim.tv_sec > copy.st_mtim.tv_sec
                                                        : users.st_ctim.tv_nsec > copy.st_mtim.tv_nsec);
}

static int put_outside_home(struct furnishing *furnishing, const char *target, struct bytes content,
                            struct error *err)
{
    if (furnishing->outer_count == SETUP_MAX_OUTSIDE_HOME)
        return error_set(err, "at most %d files are brought to places outside the home",
                         SETUP_MAX_OUTSIDE_HOME);
    struct outer_file *file = &furnishing->outer[furnishing->outer_count++];
    file->path = str_copy(target);
    buffer_add(&file->content, content.data, content.length);
    return 0;
}

void home_put(struct setup *setup, struct furnishing *furnishing, const char *source, const char *target,
              struct bytes content)
{
    struct error err;
    const char *path = path_below(target, setup->home);
    if (furnishing->home < 0)
        return;
    int result = !path ? put_outside_home(furnishing, target, content, &err)
                 : source && strings_contain(&setup->settings_files, target) &&
                         is_outdated(furnishing->home, path, source)
                     ? setup_replace_file(furnishing->home, path, content, &err)
                     : setup_write_file(furnishing->home, path, content,
                                        source && access(source, X_OK) == 0 ? 0700 : 0600, &err);
    AUTO_FREE char *shown = result < 0 && err.code != EEXIST ? shown_path(target) : NULL;
    if (shown)
        setup_leave(setup, shown, err.message, NULL);
}

/* Templates */

static char *load_template(const struct setup *setup, const char *kind, const char *path)
{
    AUTO_DOC struct doc *values =
        setup_values(setup->home, setup->workspaces.count ? setup->workspaces.items[0] : NULL);
    AUTO_FREE char *name = path_join(kind, path);
    return template_load(setup->profile, name, values, &(struct error){0});
}

static struct doc *parse_template(const struct setup *setup, const char *kind, const char *path,
                                  enum settings_format format)
{
    AUTO_FREE char *text = path ? load_template(setup, kind, path) : NULL;
    return text ? settings_parse(format, bytes_of(text), &(struct error){0}) : NULL;
}

void settings_overlay(struct doc *object, const struct doc *over)
{
    for (const char *key = NULL; (key = doc_next_key(over, key));) {
        const struct doc *value = doc_get(over, key);
        if (doc_type(value) == DOC_OBJECT)
            settings_overlay(doc_child_object(object, key), value);
        else
            doc_set(object, key, doc_copy(value));
    }
}

/* `parts` has the shape of `whole`, with true for each member to keep. */
static struct doc *picked(const struct doc *whole, const struct doc *parts)
{
    struct doc *out = doc_type(parts) == DOC_OBJECT ? doc_object() : doc_copy(whole);
    for (const char *key = NULL; (key = doc_next_key(parts, key));)
        if (doc_get(whole, key))
            doc_set(out, key, picked(doc_get(whole, key), doc_get(parts, key)));
    return out;
}

/* Settings name files in the user's folder by its own path or variable, and inside it has the usual path. */
static struct doc *relocated(const struct setup *setup, const struct doc *settings)
{
    AUTO(stand_ins_release) struct stand_ins moves = {0};
    for (size_t i = 0; i < setup->profile->moved.count; i++) {
        AUTO_FREE char *item = str_copy(setup->profile->moved.items[i]);
        char *template = item;
        const char *path = str_after(strsep(&template, "="), "~/") ?: "";
        AUTO_FREE char *source = setup_source(setup->profile, path), *target = path_join(setup->home, path);
        AUTO_FREE char *from = str_format("%s/", source), *to = str_format("%s/", target);
        AUTO_FREE char *bare = str_ends_with(template, "}")
                                   ? str_format("$%.*s", (int)strlen(template) - 3, template + 2)
                                   : NULL;
        if (str_equal(source, target))
            continue;
        stand_ins_add(&moves, from, to);
        stand_ins_add(&moves, template, target);
        stand_ins_add(&moves, bare, target);
    }
    AUTO_BUFFER struct buffer text = {0};
    if (!moves.texts.count)
        return doc_copy(settings);
    doc_write(settings, DOC_ONE_LINE, &text);
    AUTO_FREE char *moved = stand_ins_apply(&moves, buffer_text(&text));
    return doc_parse(bytes_of(moved), &(struct error){0}) ?: doc_copy(settings);
}

struct doc *home_adapt_settings(struct setup *setup, const char *source, const char *target,
                                const struct doc *users)
{
    const char *path = path_below(target, setup->home);
    AUTO_DOC struct doc *parts = parse_template(setup, "parts", path, SETTINGS_JSON),
                        *chosen = picked(users, parts);
    AUTO_DOC struct doc *ours = parse_template(setup, "home", path, settings_format_of(target));
    struct doc *settings = relocated(setup, chosen);
    if (doc_type(settings) != DOC_OBJECT)
        return settings;
    for (size_t i = 0; strings_contain(&setup->settings_files, target) && i < setup->dropped.count; i++)
        dotted_set(settings, setup->dropped.items[i], NULL);
    servers_sift(setup, settings, source);
    settings_overlay(settings, ours);
    return settings;
}

static void add_templates(struct setup *setup, struct furnishing *furnishing)
{
    AUTO_FREE char *folder = path_join(setup->profile->folder, "home");
    AUTO_STRINGS struct strings files = {0};
    template_list(folder, &files);
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *text = load_template(setup, "home", files.items[i]),
                       *target = path_join(setup->home, files.items[i]);
        if (text)
            home_put(setup, furnishing, NULL, target, bytes_of(text));
        else
            setup_leave(setup, files.items[i], "the profile's template cannot be read", NULL);
    }
}

static int register_mcp_gates(const struct setup *setup, int home, struct error *err)
{
    const char *path = setup->profile->mcp_file;
    AUTO_FD int file = file_open_beneath(home, path, O_RDONLY, 0);
    AUTO_BUFFER struct buffer text = {0};
    if (file >= 0 && fd_read_all(file, SETUP_MAX_FILE_BYTES, &text, err) < 0)
        return -1;
    AUTO_DOC struct doc *settings = settings_parse(SETTINGS_JSON, buffer_bytes(&text), err);
    if (doc_type(settings) != DOC_OBJECT)
        return error_set(err, "~/%s is not a JSON object", path);
    for (size_t i = 0; i < setup->mcp_gates.count; i++) {
        AUTO_DOC struct doc *values = doc_object();
        doc_set_string(values, "name", setup->mcp_gates.items[i]);
        AUTO_FREE char *template = template_load(setup->profile, "mcp.json", values, err);
        AUTO_DOC struct doc *entry = template ? doc_parse(bytes_of(template), err) : NULL;
        if (!entry)
            return -1;
        /* The user's own entry of that name gives way whole. */
        for (const char *key = NULL; (key = doc_next_key(entry, key));)
            doc_merge(doc_child_object(settings, key), doc_get(entry, key));
    }
    buffer_release(&text);
    doc_write(settings, DOC_INDENTED, &text);
    return setup_replace_file(home, path, buffer_bytes(&text), err);
}

void setup_furnish(struct setup *setup, struct furnishing *furnishing)
{
    struct error err;
    const struct profile *profile = setup->profile;
    AUTO_FREE char *instructions = path_join(setup->home, profile->instructions ?: "");
    gather_files(setup, furnishing);
    if (furnishing->home < 0)
        return;
    add_templates(setup, furnishing);
    if (profile->instructions)
        home_put(setup, furnishing, NULL, instructions, bytes_of(furnishing->note));
    if (setup->mcp_gates.count && profile->mcp_file && register_mcp_gates(setup, furnishing->home, &err) < 0)
        setup_leave(setup, "the MCP gates", err.message, NULL);
}

void furnishing_release(struct furnishing *furnishing)
{
    for (size_t i = 0; i < furnishing->outer_count; i++) {
        free(furnishing->outer[i].path);
        buffer_release(&furnishing->outer[i].content);
    }
    fd_close(&furnishing->home);
}
