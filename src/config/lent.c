/* The policy that a session on another machine gets: the values that count here, each with its origin. */
#include "layer.h"

#include <stdlib.h>
#include <string.h>

#include "weir/config/ini.h"
#include "weir/sys.h"

#define LENT_FILE ".weir.lent"

enum { LENT_VERSION = 1 };

static bool is_lent(const struct setting *setting)
{
    static const char *const sections[] = {"network",  "hosts",     "resolve",  "limits",
                                           "packages", "tripwires", "commands", "audit"};
    static const char *const of_session[] = {"setup", "forbid", "runtime", "nested_namespaces",
                                             "sudo",  "docker", "packages"};
    bool lent = false;
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++)
        lent |= str_equal(setting->section, sections[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(of_session); i++)
        lent |= str_equal(setting->section, "session") && str_equal(setting->key, of_session[i]);
    return lent && setting->file;
}

static void add_settings(struct doc *list, const struct settings *settings, bool only_limit)
{
    for (const struct setting *each = settings->items; each != settings->items + settings->count; each++) {
        if (!is_lent(each))
            continue;
        struct doc *item = doc_append_object(list);
        doc_set_string(item, "section", each->section);
        doc_set_string(item, "key", each->key);
        doc_set_string(item, "value", each->value);
        doc_set_string(item, "by",
                       each->origin == ORIGIN_ADMIN     ? "admin"
                       : each->origin == ORIGIN_PROJECT ? "project"
                                                        : "user");
        doc_set_string(item, "file", each->file);
        doc_set_int(item, "line", each->line);
        if (only_limit)
            doc_set_bool(item, "only_limits", true);
    }
}

char *config_lend(const struct config *config)
{
    AUTO_DOC struct doc *lent = doc_object();
    struct buffer text = {0};
    doc_set_int(lent, "version", LENT_VERSION);
    doc_set_bool(lent, "commands_restricted", config->commands.restricted);
    add_settings(doc_child_array(lent, "settings"), &config->in_force, false);
    add_settings(doc_child_array(lent, "settings"), &config->limiting, true);
    doc_write(lent, DOC_ONE_LINE, &text);
    return buffer_take(&text);
}

char *lent_path(const char *project)
{
    AUTO_FREE char *mirrors = project && strstr(project, "/mirrors/") ? path_mirrors() : NULL,
                   *real = mirrors ? realpath(mirrors, NULL) : NULL;
    return real && path_below(project, real) ? config_kept_path(project, LENT_FILE) : NULL;
}

int config_keep_lent(const char *mirror, const char *text, struct error *err)
{
    AUTO_FREE char *path = config_kept_path(mirror, LENT_FILE), *folder = path_parent(path);
    AUTO_BUFFER struct buffer old = {0};
    if (file_read(AT_FDCWD, path, INI_MAX_BYTES, &old, err) == 0 && str_equal(buffer_text(&old), text))
        return 0;
    if (dir_make(AT_FDCWD, folder, 0700, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, path, bytes_of(text), 0600, DURABLE_ACROSS_POWER_LOSS, err);
}

static int add_item(struct layer *layer, const struct doc *item, struct error *err)
{
    const char *by = doc_string(item, "by", NULL);
    struct setting setting = {doc_string(item, "section", ""),
                              doc_string(item, "key", ""),
                              doc_string(item, "value", ""),
                              str_equal(by, "admin")     ? ORIGIN_ADMIN
                              : str_equal(by, "project") ? ORIGIN_PROJECT
                                                         : ORIGIN_USER,
                              doc_string(item, "file", ""),
                              (unsigned)doc_int(item, "line", 0)};
    /* The items of one line are known by sharing their key. */
    const struct setting *last = layer->count ? &layer->facts[layer->count - 1].setting : NULL;
    if (last && last->line == setting.line && str_equal(last->file, setting.file) &&
        str_equal(last->key, setting.key))
        setting.key = last->key;
    const struct key *key = key_find(setting.section, setting.key, err);
    if (!key || layer_add_fact(layer, key, setting, err) < 0)
        return error_wrap(err,
                          "%s:%u is more than weir " WEIR_VERSION
                          " on the session's machine knows, so upgrade it there",
                          setting.file, setting.line);
    layer->facts[layer->count - 1].only_limits = doc_bool(item, "only_limits");
    return 0;
}

int lent_parse(struct config *config, struct error *err)
{
    struct layer *layer = &config->sources->layers[LAYER_LENT];
    if (!layer->path)
        return 0;
    if (!(layer->lent = doc_parse(buffer_bytes(&layer->text), err)))
        return error_wrap(err, "%s, the policy of another machine's project", layer->path);
    if (doc_int(layer->lent, "version", 0) != LENT_VERSION)
        return error_set(err, "the policy is of a newer weir; upgrade weir on the session's machine");
    config->commands.restricted = doc_bool(layer->lent, "commands_restricted");
    const struct doc *settings = doc_get(layer->lent, "settings");
    for (size_t i = 0; i < doc_length(settings); i++)
        if (add_item(layer, doc_at(settings, i), err) < 0)
            return -1;
    return 0;
}
