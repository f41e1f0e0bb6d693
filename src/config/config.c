#include "layer.h"

#include "weir/sys.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define KEPT_HEADER "; kept by weir, version "
#define KEPT_FOR ", for the .git "

enum { KEPT_VERSION = 1, INCLUDED_MAX = 200, INCLUDED_NOTICES_MAX = 5 };

char *config_path(enum origin origin, const char *project)
{
    if (origin == ORIGIN_ADMIN)
        return str_copy(CONFIG_ADMIN_PATH);
    if (origin == ORIGIN_PROJECT)
        return path_join(project, CONFIG_PROJECT_FILE);
    AUTO_FREE char *folder = path_config();
    return path_join(folder, "config.ini");
}

/* The checkout's own path, mirrored: unlike a hash of it, no other checkout can be made to share it. */
char *config_kept_path(const char *project, const char *name)
{
    AUTO_FREE char *state = path_state();
    return str_format("%s/trust%s/%s", state, project, name);
}

/* The device is left out, since its number can change with a boot. */
char *config_repository_identity(const char *project)
{
    AUTO_FREE char *path = path_join(project, ".git");
    struct statx status;
    if (statx(AT_FDCWD, path_exists(AT_FDCWD, path) ? path : project, 0, STATX_INO | STATX_BTIME, &status) <
        0)
        return NULL;
    struct statx_timestamp born =
        status.stx_mask & STATX_BTIME ? status.stx_btime : (struct statx_timestamp){0};
    return str_format("%" PRIu64 " %" PRId64 ".%09" PRIu32, (uint64_t)status.stx_ino, (int64_t)born.tv_sec,
                      born.tv_nsec);
}

/* A file of release 0.1 names no repository, and belongs to the one that is there when it is first read. */
static void bind_to_repository(const char *project, const char *path, const struct buffer *text)
{
    struct error ignored;
    AUTO_FREE char *state = path_state(), *lock_path = path_join(state, "trust.lock");
    AUTO_FD int lock = file_lock(AT_FDCWD, lock_path, false, &ignored);
    AUTO_BUFFER struct buffer now = {0};
    if (lock >= 0 && file_read(AT_FDCWD, path, text->length, &now, &ignored) == 0 &&
        bytes_equal(buffer_bytes(&now), buffer_bytes(text)))
        config_kept_write(project, path, scan_next_line(text->data), &ignored);
}

int config_kept_read(const char *project, const char *path, struct buffer *out, struct error *err)
{
    /* UTF-16 may grow by half as it is decoded. */
    if (file_read(AT_FDCWD, path, 2 * (size_t)INI_MAX_BYTES, out, err) < 0)
        return err->code == ENOENT || err->code == ENOTDIR ? 0 : -1;
    const char *version = str_after(buffer_text(out), KEPT_HEADER);
    if (!version || strlen(out->data) != out->length)
        return error_set(err, "%s is damaged; delete it", path);
    if (strtol(version, NULL, 10) != KEPT_VERSION)
        return error_set(err, "%s was written by a newer weir; upgrade weir, or delete the file", path);
    AUTO_FREE char *header = str_copy_n(version, strcspn(version, "\n")),
                   *identity = config_repository_identity(project);
    const char *kept_for = strstr(header, KEPT_FOR);
    if (identity && !kept_for)
        bind_to_repository(project, path, out);
    buffer_drop(out, (size_t)(scan_next_line(out->data) - out->data));
    return identity && kept_for && !str_equal(kept_for + strlen(KEPT_FOR), identity) ? KEPT_FOR_ANOTHER
                                                                                     : KEPT_FOR_THIS;
}

int config_kept_write(const char *project, const char *path, const char *text, struct error *err)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *identity = config_repository_identity(project);
    AUTO_FREE char *content =
        str_format(KEPT_HEADER "%d%s%s\n%s", KEPT_VERSION, identity ? KEPT_FOR : "", identity ?: "", text);
    if (dir_make(AT_FDCWD, folder, 0700, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, path, bytes_of(content), 0600, DURABLE_ACROSS_POWER_LOSS, err);
}

void config_kept_follow(const char *old_project, const char *project)
{
    static const char *const names[] = {CONFIG_PROJECT_FILE, MODE_FILE};
    struct error ignored;
    AUTO_FD int lock = config_lock(&ignored);
    for (size_t i = 0; lock >= 0 && i < ARRAY_LENGTH(names); i++) {
        AUTO_FREE char *from = config_kept_path(old_project, names[i]),
                       *to = config_kept_path(project, names[i]), *folder = path_parent(to);
        if (path_exists(AT_FDCWD, from) && dir_make(AT_FDCWD, folder, 0700, &ignored) == 0)
            rename(from, to);
    }
}

int config_lock(struct error *err)
{
    AUTO_FREE char *state = path_state(), *path = path_join(state, "trust.lock");
    return dir_make(AT_FDCWD, state, 0700, err) < 0 ? -1 : file_lock(AT_FDCWD, path, true, err);
}

/* Other tools read these patterns too. They stand below the project's own text, and so are trusted with it.
 */
static void add_included(const char *project, struct buffer *text, struct strings *notices)
{
    AUTO_FREE char *path = path_join(project, CONFIG_INCLUDE_FILE), *link = path_read_link(AT_FDCWD, path);
    AUTO_BUFFER struct buffer content = {0};
    AUTO_STRINGS struct strings lines = {0}, patterns = {0};
    enum encoding encoding;
    struct error err;
    if (link || scan_read(path, &content, &encoding, &err) < 0)
        strings_add(notices, CONFIG_INCLUDE_FILE " is ignored: it is no plain text file");
    else
        strings_split(&lines, buffer_text(&content), "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = str_trim(lines.items[i]);
        AUTO_FREE char *shown = text_escape(line), *pattern = config_check_item("files", "copy", line, &err);
        if (!*line || *line == '#')
            continue;
        if (pattern && str_equal(shown, line) && !strpbrk(line, "\"\\ ") && patterns.count < INCLUDED_MAX)
            strings_addf(&patterns, "\"%s\"", pattern);
        else if (notices->count < INCLUDED_NOTICES_MAX)
            strings_addf(
                notices,
                CONFIG_INCLUDE_FILE
                ": '%.200s' is ignored: weir takes %d patterns, with no negation, blank, quote or escape",
                shown, INCLUDED_MAX);
    }
    AUTO_FREE char *list = strings_join(&patterns, ", ");
    if (patterns.count)
        buffer_addf(text, "\n\n[files]\nworktreeinclude = %s,\n", list);
}

static int read_text(const struct layer *layer, const char *project, struct buffer *text,
                     struct strings *notices, struct error *err)
{
    enum encoding encoding;
    int found = scan_read(layer->path, text, &encoding, err);
    if (found >= 0 && layer->origin == ORIGIN_PROJECT)
        add_included(project, text, notices);
    return found;
}

static int read_layer(struct config *config, struct layer *layer, enum origin origin, struct error *err)
{
    const char *project = config->sources->project;
    *layer = (struct layer){.origin = origin, .path = config_path(origin, project)};
    return read_text(layer, project, &layer->text, &config->notices, err);
}

static int read_copy(struct config_sources *sources, struct error *err)
{
    struct layer *layer = &sources->layers[LAYER_COPY];
    *layer = (struct layer){.origin = ORIGIN_PROJECT,
                            .path = config_kept_path(sources->project, CONFIG_PROJECT_FILE)};
    int found = config_kept_read(sources->project, layer->path, &layer->text, err);
    sources->copy_is_foreign = found == KEPT_FOR_ANOTHER;
    return found;
}

static int parse_copy(struct config_sources *sources, struct error *err)
{
    struct layer *copy = &sources->layers[LAYER_COPY], *project = &sources->layers[LAYER_PROJECT];
    sources->all_trusted =
        !sources->copy_is_foreign && str_equal(buffer_text(&copy->text), buffer_text(&project->text));
    if (sources->all_trusted)
        return 0;
    if (layer_parse(copy, err) < 0)
        return error_wrap(err, "the trusted copy is not valid (delete it, and run `weir trust` again)");
    /* The header is line 1 of the copy. */
    for (size_t i = 0; i < copy->count; i++)
        copy->facts[i].setting.line++;
    layer_index(copy);
    layer_index(project);
    return 0;
}

int config_interpret(struct config *config, struct error *err)
{
    struct layer *layers = config->sources->layers;
    if (layer_parse(&layers[LAYER_ADMIN], err) < 0 || layer_parse(&layers[LAYER_USER], err) < 0 ||
        lent_parse(config, err) < 0 || layer_parse(&layers[LAYER_PROJECT], err) < 0 ||
        parse_copy(config->sources, err) < 0)
        return -1;
    layer_index(&layers[LAYER_ADMIN]);
    return config_merge(config, err);
}

struct config *config_new(const char *project)
{
    struct config *config = NEW(struct config);
    config->policy = policy_new();
    config->sources = NEW(struct config_sources);
    config->sources->project = str_copy(project);
    layer_add_defaults(&config->sources->layers[LAYER_DEFAULTS]);
    return config;
}

struct config *config_load(const char *project, struct error *err)
{
    return config_load_with(project, NULL, err);
}

const char *config_project_text(const struct config *config)
{
    return buffer_text(&config->sources->layers[LAYER_PROJECT].text);
}

struct config *config_load_with(const char *project, const char *project_text, struct error *err)
{
    AUTO_CONFIG struct config *config = config_new(project);
    struct layer *layers = config->sources->layers;
    if (read_layer(config, &layers[LAYER_ADMIN], ORIGIN_ADMIN, err) < 0 ||
        read_layer(config, &layers[LAYER_USER], ORIGIN_USER, err) < 0)
        return NULL;
    if (project && (read_layer(config, &layers[LAYER_PROJECT], ORIGIN_PROJECT, err) < 0 ||
                    read_copy(config->sources, err) < 0))
        return NULL;
    struct layer *lent = &layers[LAYER_LENT];
    if ((lent->path = lent_path(project)) && read_text(lent, project, &lent->text, &config->notices, err) < 0)
        return NULL;
    if (project_text) {
        buffer_truncate(&layers[LAYER_PROJECT].text, 0);
        buffer_add_text(&layers[LAYER_PROJECT].text, project_text);
    }
    return config_interpret(config, err) < 0 ? NULL : TAKE(config);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    config_release_values(config);
    policy_free(config->policy);
    free(config->in_force.items);
    free(config->untrusted.items);
    free(config->lifted.items);
    free(config->limiting.items);
    strings_release(&config->notices);
    strings_release(&config->ignored);
    for (size_t i = 0; i < LAYER_COUNT; i++)
        layer_release(&config->sources->layers[i]);
    free(config->sources->project);
    free(config->sources);
    free(config);
}

void config_release(struct config **config)
{
    config_free(*config);
    *config = NULL;
}

/* By content: two writes within one tick of the kernel's clock leave a file's times the same. */
bool config_is_stale(const struct config *config)
{
    for (size_t i = 0; i < LAYER_COUNT; i++) {
        const struct layer *layer = &config->sources->layers[i];
        if (!layer->path)
            continue;
        AUTO_BUFFER struct buffer now = {0};
        AUTO_STRINGS struct strings notices = {0};
        struct error err;
        int found = i == LAYER_COPY ? config_kept_read(config->sources->project, layer->path, &now, &err)
                                    : read_text(layer, config->sources->project, &now, &notices, &err);
        if (found < 0 ||
            (i == LAYER_COPY && (found == KEPT_FOR_ANOTHER) != config->sources->copy_is_foreign) ||
            !str_equal(buffer_text(&now), buffer_text(&layer->text)))
            return true;
    }
    return false;
}

void config_paths(const char *project, struct strings *out)
{
    strings_take(out, config_path(ORIGIN_ADMIN, project));
    strings_take(out, config_path(ORIGIN_USER, project));
    if (project) {
        strings_take(out, config_path(ORIGIN_PROJECT, project));
        strings_take(out, config_kept_path(project, CONFIG_PROJECT_FILE));
    }
    char *lent = lent_path(project);
    if (lent)
        strings_take(out, lent);
}

int config_trust(const struct config *config, struct error *err)
{
    const struct layer *layers = config->sources->layers;
    if (!config->sources->project)
        return error_set(err, "there is no project to trust; run this inside a repository");
    AUTO_FD int lock = config_lock(err);
    if (lock < 0)
        return -1;
    return config_kept_write(config->sources->project, layers[LAYER_COPY].path,
                             buffer_text(&layers[LAYER_PROJECT].text), err);
}
