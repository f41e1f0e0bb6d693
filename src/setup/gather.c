/* Finding the files of a set-up: those that the profile lists, and those that these name in turn.
 *
 * The user has put a listed path there, and each entry directly in it, so those may be links to anywhere that
 * is not private. What lies deeper, as in a skill, may be a stranger's. A link there must stay within that
 * entry, or lead to a file of the same path in a dotfile manager's tree. */
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "private.h"
#include "weir/config/ini.h"
#include "weir/sys.h"

enum { USERS_DEPTH = 1, IMPORTS_MAX_DEPTH = 5, PACKAGE_MAX_LEVELS = 3, SCRIPT_MAX_BYTES = 1 << 20 };

struct gathering {
    struct setup *setup;
    struct furnishing *furnishing;
    char *home;             /* the user's */
    struct strings private; /* real paths */
    struct doc *seen;       /* for each path inside, whether it was brought */
    size_t files_left, bytes_left;
};

struct entry {
    const char *source, *target;
    const char *tree;   /* the real path within which a link must stay; NULL for the user's own entries */
    const char *listed; /* the folder, inside, that holds the listed path */
    unsigned depth;
    unsigned imports; /* how many more levels of them are followed */
};

static void leave(const struct gathering *gathering, const char *path, const char *why, bool can_be_shared)
{
    AUTO_FREE char *shown = shown_path(path),
                   *remedy = str_format("[files] read = %s shows it to sessions as it is", shown);
    setup_leave(gathering->setup, shown, why, can_be_shared ? remedy : NULL);
}

static bool has_ending(const char *name, const char *endings)
{
    AUTO_STRINGS struct strings list = {0};
    strings_split(&list, endings, " ");
    return matches_any(&list, name);
}

static bool is_private(const struct gathering *gathering, const char *real)
{
    for (size_t i = 0; i < gathering->private.count; i++)
        if (path_below(real, gathering->private.items[i]) || path_below(gathering->private.items[i], real))
            return true;
    for (size_t i = 0; i < gathering->setup->workspaces.count; i++)
        if (path_below(gathering->setup->workspaces.items[i], real))
            return true;
    return false;
}

static bool is_shared(const struct gathering *gathering, const char *path)
{
    for (size_t i = 0; i < gathering->setup->shared.count; i++)
        if (path_below(path, gathering->setup->shared.items[i]))
            return true;
    return is_in_workspace(gathering->setup, path);
}

static void bring(struct gathering *gathering, struct entry entry);

static void bring_whole(struct gathering *gathering, const char *source, const char *target, unsigned depth,
                        unsigned imports)
{
    AUTO_FREE char *listed = path_parent(target), *shown = shown_path(source);
    if (!path_exists(AT_FDCWD, source) || doc_get(gathering->seen, target))
        return;
    bring(gathering, (struct entry){source, target, NULL, listed, depth, imports});
    if (doc_bool(gathering->seen, target))
        strings_add_once(&gathering->setup->report.brought, shown);
}

/* References */

/* How many folders up the whole of a script's package begins, or its folder in the agent's own. */
static unsigned package_levels(const struct gathering *gathering, const char *script)
{
    AUTO_FREE char *folder = path_parent(script),
                   *agents = setup_source(gathering->setup->profile,
                                          gathering->setup->profile->instructions ?: ".");
    AUTO_FREE char *agents_folder = path_parent(agents);
    const char *below = path_below(folder, agents_folder);
    for (unsigned levels = 1; levels <= PACKAGE_MAX_LEVELS && !is_private(gathering, folder); levels++) {
        AUTO_FD int dir = dir_open(AT_FDCWD, folder, &(struct error){0});
        if (path_exists(dir, "package.json") || path_exists(dir, "pyproject.toml") ||
            (below && *below && !str_equal(agents_folder, gathering->home)))
            return levels;
        AUTO_FREE char *parent = path_parent(folder);
        str_replace(&folder, parent);
    }
    return 0;
}

static void go_up(char **path)
{
    AUTO_FREE char *child = *path;
    *path = path_parent(child);
}

static bool is_a_script(const char *real)
{
    return !path_is_dir(AT_FDCWD, real) &&
           (access(real, X_OK) == 0 ||
            has_ending(real, "*.sh *.bash *.zsh *.py *.js *.mjs *.cjs *.ts *.rb *.pl"));
}

/* The scripts beside a script whose names it holds, as for one that it sources. */
static void bring_neighbours(struct gathering *gathering, const char *source, const char *target)
{
    AUTO_FREE char *folder = path_parent(source), *inside = path_parent(target);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings names = {0};
    file_read(AT_FDCWD, source, SCRIPT_MAX_BYTES, &text, &(struct error){0});
    dir_list(AT_FDCWD, folder, &names, &(struct error){0});
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *named = str_format("/%s", names.items[i]), *from = path_join(folder, names.items[i]),
                       *to = path_join(inside, names.items[i]);
        if (strstr(buffer_text(&text), named) && is_a_script(from))
            bring_whole(gathering, from, to, USERS_DEPTH, 0);
    }
}

/* A .txt file that a command names is as likely to be a token or a diary. */
static bool is_a_text(const struct gathering *gathering, const char *source)
{
    const struct profile *profile = gathering->setup->profile;
    AUTO_FREE char *instructions = setup_source(profile, profile->instructions ?: "."),
                   *agents_folder = path_parent(instructions);
    return has_ending(source, "*.md *.mdc *.toml") ||
           (has_ending(source, "*.txt") && path_below(source, agents_folder) &&
            !path_below(gathering->home, agents_folder));
}

enum reference_kind { NAMES_FILE, NAMES_TEXT, NAMES_FOLDER, NAMES_IMPORT };

/* A command can name a key or a database as well as a script, so only scripts and texts are taken. */
static void follow_to(struct gathering *gathering, const char *given_source, const char *given_target,
                      enum reference_kind kind, unsigned imports)
{
    AUTO_FREE char *source = str_copy(given_source), *target = str_copy(given_target),
                   *real = realpath(source, NULL);
    if (!real || is_shared(gathering, target) || doc_get(gathering->seen, target) || str_equal(real, "/"))
        return;
    bool is_folder = path_is_dir(AT_FDCWD, real),
         is_text = is_a_text(gathering, source) || (kind == NAMES_TEXT && str_ends_with(source, ".txt")),
         is_script = is_a_script(real);
    if (is_private(gathering, real))
        leave(gathering, source, "your set-up names it, but it is private", false);
    else if (is_folder ? kind != NAMES_FOLDER
                       : kind != NAMES_IMPORT && kind != NAMES_FOLDER && !is_script && !is_text)
        leave(gathering, source, "your set-up names it, but it is neither a script nor a text", true);
    else if (!path_below(target, gathering->setup->home) && (is_folder || is_script))
        leave(gathering, source, "your set-up names it, but it lies outside your home", true);
    else {
        for (unsigned levels = is_script ? package_levels(gathering, source) : 0; levels > 0; levels--) {
            go_up(&source);
            go_up(&target);
        }
        bring_whole(gathering, source, target, USERS_DEPTH, imports);
        if (is_script && !path_is_dir(AT_FDCWD, source))
            bring_neighbours(gathering, source, target);
    }
}

static void follow(struct gathering *gathering, const struct entry *from, const struct strings *paths,
                   enum reference_kind kind)
{
    AUTO_FREE char *real = realpath(from->source, NULL), *folder = path_parent(from->source),
                   *real_folder = path_parent(real ?: from->source), *inside = path_parent(from->target);
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i], *in_home = path_below(path, gathering->home);
        AUTO_FREE char *joined = *path == '/' ? str_copy(path) : path_join(inside, path),
                       *target = path_tidy(joined);
        AUTO_FREE char *source = *path != '/' ? path_join(folder, path)
                                 : in_home    ? setup_source(gathering->setup->profile, in_home)
                                              : str_copy(path);
        AUTO_FREE char *other = *path == '/' ? str_copy(path) : path_join(real_folder, path),
                       *tidy = path_tidy(source);
        glob_t found = {0};
        if (*path == '/' && strchr(path, '*') && glob(path, 0, NULL, &found) == 0)
            for (size_t each = 0; each < found.gl_pathc; each++)
                follow_to(gathering, found.gl_pathv[each], found.gl_pathv[each], kind, 0);
        globfree(&found);
        /* A bare word, or ".", in a command means something in the project. */
        if (*path == '/' || kind == NAMES_IMPORT ||
            (strchr(path_base(path), '.') && !path_is_dir(AT_FDCWD, source)))
            follow_to(gathering, path_exists(AT_FDCWD, tidy) ? tidy : other, target, kind,
                      kind == NAMES_IMPORT ? from->imports - 1 : 0);
    }
}

/* Files */

/* The user's main settings are always parsed, for their MCP servers and the files that they name. */
static int adapt_settings(struct gathering *gathering, const struct entry *entry, struct buffer *text,
                          struct error *err)
{
    enum settings_format format = settings_format_of(entry->target);
    AUTO(references_release) struct references named = {0};
    AUTO_DOC struct doc *users = settings_parse(format, buffer_bytes(text), err);
    if (!users)
        return -1;
    AUTO_DOC struct doc *settings =
        home_adapt_settings(gathering->setup, entry->source, entry->target, users);
    if (!doc_equal(users, settings)) {
        buffer_truncate(text, 0);
        settings_write(format, settings, text);
    }
    references_in_settings(&gathering->setup->profile->followed, settings, &named);
    follow(gathering, entry, &named.folders, NAMES_FOLDER);
    follow(gathering, entry, &named.texts, NAMES_TEXT);
    follow(gathering, entry, &named.files, NAMES_FILE);
    return 0;
}

static void bring_file(struct gathering *gathering, const struct entry *entry)
{
    struct setup *setup = gathering->setup;
    AUTO_BUFFER struct buffer text = {0}, copy = {0};
    AUTO_STRINGS struct strings taken = {0}, imports = {0};
    struct error err;
    bool is_main = settings_format_of(entry->target) &&
                   (!entry->depth || strings_contain(&setup->settings_files, entry->target));
    if (file_read(AT_FDCWD, entry->source, SETUP_MAX_FILE_BYTES, &text, &err) < 0 ||
        (is_main && adapt_settings(gathering, entry, &text, &err) < 0) ||
        setup_clean_file(entry->target, buffer_bytes(&text), &setup->stand_ins, &copy, &taken, &err) < 0) {
        leave(gathering, entry->source, err.message, false);
        doc_set_bool(gathering->seen, entry->target, false);
        return;
    }
    gathering->bytes_left -= text.length < gathering->bytes_left ? text.length : gathering->bytes_left;
    if (taken.count) {
        AUTO_FREE char *shown = shown_path(entry->source), *list = strings_join(&taken, ", "),
                       *what = str_format("%.300s in %s", list, shown);
        setup_leave(setup, what, "secrets stay outside",
                    "a [gate] lends a secret to requests; see `weir help agents`");
    }
    if (setup->profile->instructions &&
        str_equal(path_below(entry->target, setup->home), setup->profile->instructions))
        buffer_addf(&copy, "\n%s", gathering->furnishing->note);
    home_put(setup, gathering->furnishing, entry->source, entry->target, buffer_bytes(&copy));
    if (entry->imports && has_ending(entry->target, "*.md"))
        references_in_instructions(buffer_text(&text), &imports);
    follow(gathering, entry, &imports, NAMES_IMPORT);
}

static void bring_folder(struct gathering *gathering, const struct entry *entry, const char *real)
{
    AUTO_STRINGS struct strings names = {0};
    struct error err;
    if (dir_list(AT_FDCWD, entry->source, &names, &err) < 0)
        leave(gathering, entry->source, err.message, false);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *source = path_join(entry->source, name), *target = path_join(entry->target, name);
        /* An agent installs the packages of its own folder again. */
        if (str_equal(name, ".git") || (!entry->depth && str_equal(name, "node_modules")))
            continue;
        if (has_ending(name, ".env .env.* *.env *~ *.bak *.bak.* *.backup* *.orig *.old *.save *.swp") &&
            !has_ending(name, "*.example *.sample"))
            leave(gathering, source, "backups and .env files often hold secrets", false);
        else
            bring(gathering,
                  (struct entry){source, target,
                                 entry->tree
                                     ?: entry->depth ? real
                                                     : NULL,
                                 entry->listed, entry->depth + 1, entry->depth ? 0 : entry->imports});
    }
}

static const char *link_problem(const struct gathering *gathering, const struct entry *entry,
                                const char *real)
{
    AUTO_FREE char *link = path_read_link(AT_FDCWD, entry->source),
                   *same_path = str_format("/%s", path_below(entry->target, entry->listed));
    if (link && is_private(gathering, real))
        return "it is a link to a private place";
    return link && entry->tree && !path_below(real, entry->tree) && !str_ends_with(real, same_path)
               ? "it is a link that leaves its folder"
               : NULL;
}

static void bring(struct gathering *gathering, struct entry entry)
{
    const struct profile *profile = gathering->setup->profile;
    AUTO_FREE char *real = realpath(entry.source, NULL);
    struct stat status;
    if (!real || stat(real, &status) < 0 || doc_get(gathering->seen, entry.target) ||
        (profile->login.file &&
         str_equal(path_below(entry.target, gathering->setup->home), profile->login.file)))
        return;
    const char *problem = link_problem(gathering, &entry, real);
    doc_set_bool(gathering->seen, entry.target, !problem);
    if (problem) {
        leave(gathering, entry.source, problem, false);
    } else if (!gathering->files_left || !gathering->bytes_left || entry.depth > SETUP_MAX_DEPTH) {
        AUTO_FREE char *listed = shown_path(entry.listed), *what = str_format("a part of %s", listed),
                       *why = str_format("a set-up may have %d files and %s, %d folders deep",
                                         SETUP_MAX_FILES, size_label(SETUP_MAX_BYTES).text, SETUP_MAX_DEPTH);
        setup_leave(gathering->setup, what, why, NULL);
    } else {
        gathering->files_left--;
        if (S_ISDIR(status.st_mode))
            bring_folder(gathering, &entry, real);
        else if (S_ISREG(status.st_mode))
            bring_file(gathering, &entry);
    }
}

/* What the profile lists */

static void bring_listed(struct gathering *gathering, const char *path)
{
    const struct setup *setup = gathering->setup;
    AUTO_FREE char *pattern = setup_source(setup->profile, path), *folder = path_parent(path);
    glob_t found;
    if (glob(pattern, GLOB_NOCHECK | GLOB_NOESCAPE, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FREE char *matched = path_join(folder, path_base(found.gl_pathv[i])),
                       *target = path_join(setup->home, strchr(path, '*') ? matched : path);
        bring_whole(gathering, found.gl_pathv[i], target, 0, IMPORTS_MAX_DEPTH);
    }
    globfree(&found);
}

/* Inside, such a variable names the copy. */
static void bring_named(struct gathering *gathering, const char *variable)
{
    struct setup *setup = gathering->setup;
    AUTO_STRINGS struct strings sources = {0}, targets = {0};
    strings_split(&sources, getenv(variable) ?: "", ",");
    for (size_t i = 0; i < sources.count; i++) {
        AUTO_FREE char *real = *sources.items[i] == '/' ? realpath(sources.items[i], NULL) : NULL;
        if (!real || is_in_workspace(setup, real)) {
            strings_add(&targets, sources.items[i]);
            continue;
        }
        strings_addf(&targets, "%s/.weir-setup/%s/%zu/%s", setup->home, variable, i, path_base(real));
        if (is_private(gathering, real))
            leave(gathering, real, "your set-up names it, but it is private", false);
        else
            bring_whole(gathering, real, targets.items[i], 0, IMPORTS_MAX_DEPTH);
    }
    AUTO_FREE char *value = strings_join(&targets, ",");
    if (targets.count)
        strings_set_variable(&setup->variables, variable, value);
}

/* The project's files are the repository's word, so what they import is only named. */
static void report_imports(struct gathering *gathering, const char *file)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings imports = {0};
    AUTO_FREE char *folder = path_parent(file);
    file_read(AT_FDCWD, file, SETUP_MAX_FILE_BYTES, &text, &(struct error){0});
    references_in_instructions(buffer_text(&text), &imports);
    for (size_t i = 0; i < imports.count; i++) {
        AUTO_FREE char *joined = *imports.items[i] == '/' ? str_copy(imports.items[i])
                                                          : path_join(folder, imports.items[i]),
                       *path = path_tidy(joined);
        AUTO_FREE char *why =
            str_format("the project's %s imports it, and weir follows nothing of the project's on the host",
                       path_base(file));
        if (path_exists(AT_FDCWD, path) && !is_shared(gathering, path) && !doc_get(gathering->seen, path))
            leave(gathering, path, why, !is_private(gathering, path));
    }
}

static void bring_parents(struct gathering *gathering, const char *project)
{
    const struct strings *names = &gathering->setup->profile->parents;
    for (AUTO_FREE char *folder = str_copy(project); !str_equal(folder, "/");) {
        go_up(&folder);
        for (size_t i = 0; i < names->count; i++) {
            AUTO_FREE char *joined = path_join(folder, names->items[i]), *path = path_tidy(joined);
            struct stat status;
            /* Anyone can write in a folder such as /tmp. */
            if (lstat(path, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0) &&
                !is_shared(gathering, path))
                bring_whole(gathering, path, path, USERS_DEPTH, IMPORTS_MAX_DEPTH);
        }
    }
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *path = path_join(project, names->items[i]);
        report_imports(gathering, path);
    }
}

static void list_private_places(struct gathering *gathering)
{
    AUTO_FREE char *file = data_path("config/private.ini");
    AUTO_INI struct ini ini = {0};
    AUTO_STRINGS struct strings names = {0}, paths = {0};
    ini_load(file, &ini, &(struct error){0});
    for (size_t i = 0; i < ini.count; i++)
        ini_split(ini.entries[i].value, &names);
    for (size_t i = 0; i < names.count; i++) {
        strings_take(&paths, path_join(gathering->home, names.items[i]));
        strings_take(&paths, setup_source(gathering->setup->profile, names.items[i]));
    }
    char *(*const finders[])(void) = {path_state, path_config, path_cache, path_runtime};
    for (size_t i = 0; i < ARRAY_LENGTH(finders); i++)
        strings_take(&paths, finders[i]());
    STRINGS_ADD(&paths, "/proc", "/run", ini.count ? "/sys" : "/");
    for (size_t i = 0; i < paths.count; i++)
        strings_take(&gathering->private, realpath(paths.items[i], NULL) ?: str_copy(paths.items[i]));
}

void gather_files(struct setup *setup, struct furnishing *furnishing)
{
    const struct profile *profile = setup->profile;
    struct gathering gathering = {setup,           furnishing,     users_home(), .seen = doc_object(),
                                  SETUP_MAX_FILES, SETUP_MAX_BYTES};
    list_private_places(&gathering);
    for (size_t i = 0; i < setup->settings_files.count; i++) {
        const char *target = setup->settings_files.items[i], *path = path_below(target, setup->home);
        if (path)
            bring_listed(&gathering, path);
        else if (str_starts_with(target, "/etc/"))
            bring_whole(&gathering, target, target, 0, 0);
    }
    if (profile->instructions)
        bring_listed(&gathering, profile->instructions);
    for (size_t i = 0; i < profile->settings.count; i++)
        bring_listed(&gathering, profile->settings.items[i]);
    for (size_t i = 0; i < profile->named.count; i++)
        bring_named(&gathering, profile->named.items[i]);
    if (setup->workspaces.count)
        bring_parents(&gathering, setup->workspaces.items[0]);
    free(gathering.home);
    strings_release(&gathering.private);
    doc_free(gathering.seen);
}
