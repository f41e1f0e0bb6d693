#include "proposal.h"

#include "weir/parse/jsonc.h"
#include "weir/parse/recipe.h"
#include "weir/sys.h"
#include "weir/sys/ids.h"

#include <stdlib.h>
#include <string.h>

enum { DEVCONTAINER_MAX_ITEMS = 256 };

static char *shell_line(const struct doc *command)
{
    if (doc_type(command) != DOC_ARRAY)
        return str_copy(doc_as_string(command, NULL));
    AUTO_STRINGS struct strings words = {0};
    for (size_t i = 0; i < doc_length(command); i++) {
        if (doc_type(doc_at(command, i)) != DOC_STRING)
            return NULL;
        strings_add(&words, doc_as_string(doc_at(command, i), ""));
    }
    return strings_quoted(&words);
}

/* An object's commands would run side by side; here they run one after the other. */
static char *setup_line(const struct doc *command)
{
    if (doc_type(command) != DOC_OBJECT)
        return shell_line(command);
    AUTO_STRINGS struct strings parts = {0};
    for (const char *key = doc_next_key(command, NULL); key; key = doc_next_key(command, key)) {
        AUTO_FREE char *line = shell_line(doc_get(command, key));
        if (!line)
            return NULL;
        strings_addf(&parts, "( %s )", line);
    }
    return strings_join(&parts, " && ");
}

static bool take_text(char **field, const char *key, const char *text)
{
    *field = text && *text && !devcontainer_needs_editor(text) ? proposal_spell(key, text) : NULL;
    return *field != NULL;
}

static void take_variables(struct proposal *proposal, const struct doc *variables, struct strings *left_out)
{
    for (const char *name = doc_next_key(variables, NULL); name; name = doc_next_key(variables, name)) {
        const char *value = doc_string(variables, name, NULL);
        AUTO_FREE char *same_outside = str_format("${localEnv:%s}", name);
        bool by_name = str_equal(value, same_outside);
        if (!value || (!by_name && devcontainer_needs_editor(value)) ||
            proposal->env.count >= DEVCONTAINER_MAX_ITEMS ||
            !proposal_add_variable(proposal, name, by_name ? NULL : value))
            strings_addf(left_out, "containerEnv.%s", name);
    }
}

static void take_ports(struct proposal *proposal, const struct doc *ports, struct strings *left_out)
{
    for (size_t i = 0; i < doc_length(ports); i++) {
        const char *text = doc_as_string(doc_at(ports, i), NULL);
        int64_t port = doc_as_int(doc_at(ports, i), 0);
        if (text && !number_parse(str_after(text, "localhost:") ?: text, 1, UINT16_MAX, &port))
            port = 0;
        AUTO_FREE char *number = str_format("%lld", (long long)port);
        if (port >= 1 && port <= UINT16_MAX && proposal->publish.count < DEVCONTAINER_MAX_ITEMS)
            strings_add_once(&proposal->publish, number);
        else
            strings_addf(left_out, "forwardPorts %s", text ? text : number);
    }
}

/* In the order in which they run. postStartCommand and postAttachCommand run at each start, which no key
 * does. */
static const char *const setup_keys[] = {"onCreateCommand", "updateContentCommand", "postCreateCommand"};

static bool mentions(const char *line, const char *word)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, line, " \t\n;&|()'\"");
    return strings_contain(&words, word);
}

/* Set-up often is a script of the project's, whose commands cannot be seen from here. So it gets sudo if it
 * may want it. */
static bool take_setup(struct proposal *proposal, const struct doc *file)
{
    AUTO_STRINGS struct strings parts = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(setup_keys); i++) {
        AUTO_FREE char *line = setup_line(doc_get(file, setup_keys[i]));
        if (!line && doc_get(file, setup_keys[i]))
            return false;
        if (line && *line)
            strings_add(&parts, line);
    }
    AUTO_FREE char *joined = strings_join(&parts, " ) && ( "),
                   *line = str_format(parts.count > 1 ? "( %s )" : "%s", joined);
    /* With no other user named, a devcontainer's commands run as root. */
    const char *user = doc_string(file, "remoteUser", doc_string(file, "containerUser", NULL));
    bool needs_root = !mentions(line, "sudo") && (mentions(line, "apt-get") || mentions(line, "apt") ||
                                                  mentions(line, "apk") || str_equal(user, "root"));
    AUTO_STRINGS struct strings as_root = {0};
    STRINGS_ADD(&as_root, "sudo", "sh", "-c", line);
    AUTO_FREE char *wrapped = strings_quoted(&as_root);
    if (mentions(line, "docker") || mentions(line, "docker-compose"))
        return false;
    if (parts.count && !take_text(&proposal->setup, "setup", needs_root ? wrapped : line))
        return false;
    proposal->sudo = parts.count && (needs_root || mentions(line, "sudo") || strstr(line, ".sh"));
    return true;
}

static bool is_taken_whole(const char *key)
{
    static const char *const keys[] = {"name",    "$schema",  "image",        "build",       "dockerFile",
                                       "context", "features", "containerEnv", "forwardPorts"};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (str_equal(key, keys[i]))
            return true;
    return false;
}

static bool is_setup_key(const char *key)
{
    return str_equal(key, setup_keys[0]) || str_equal(key, setup_keys[1]) || str_equal(key, setup_keys[2]);
}

/* Returns why the container that it describes cannot be had whole, or NULL. */
static const char *take_image(struct proposal *proposal, const struct doc *file, const char *path,
                              struct strings *left_out, struct error *err)
{
    AUTO(recipe_release) struct recipe recipe = {0};
    AUTO_FREE char *built = str_format("devcontainer:%s", path);
    if (recipe_of_devcontainer(file, &recipe, err) < 0)
        return err->message;
    strings_add_all(left_out, recipe.left_out.items);
    if (recipe.dockerfile && proposal->cannot_build) {
        strings_add(left_out, "its Dockerfile");
        return proposal->cannot_build;
    }
    if (!take_text(&proposal->image, "image", recipe.image ?: built))
        return "its image cannot be named";
    AUTO_FREE char *folder = path_parent(path);
    if (recipe.dockerfile)
        proposal->dockerfile = path_join(folder, recipe.dockerfile);
    return recipe.left_out.count ? "it may need what is left out" : NULL;
}

int proposal_read_devcontainer(struct proposal *proposal, const char *path, struct bytes text,
                               struct error *err)
{
    AUTO_DOC struct doc *file = jsonc_parse(text, err);
    AUTO_STRINGS struct strings left_out = {0};
    if (!file)
        return -1;
    const char *lack = take_image(proposal, file, path, &left_out, err);
    bool has_setup = false;
    for (size_t i = 0; i < ARRAY_LENGTH(setup_keys); i++)
        has_setup |= doc_get(file, setup_keys[i]) != NULL;
    bool set_up = !lack && take_setup(proposal, file);
    if (lack && (has_setup || !proposal->image))
        strings_addf(&proposal->notes, "devcontainer.json's %s not used, since %s",
                     proposal->image ? "set-up is" : "image, variables and set-up are", lack);
    if (proposal->image)
        take_variables(proposal, doc_get(file, "containerEnv"), &left_out);
    take_ports(proposal, doc_get(file, "forwardPorts"), &left_out);
    for (const char *key = doc_next_key(file, NULL); key; key = doc_next_key(file, key))
        if (!is_taken_whole(key) && !(set_up && is_setup_key(key)))
            strings_add(&left_out, key);
    AUTO_FREE char *list = strings_join(&left_out, ", "), *safe = text_escape(list);
    if (left_out.count)
        strings_addf(&proposal->notes, "left out of devcontainer.json: %.2000s", safe);
    return 0;
}

static char *find_file(const char *root)
{
    AUTO_FREE char *folder = path_join(root, ".devcontainer");
    AUTO_STRINGS struct strings paths = {0}, below = {0};
    struct error ignored;
    strings_take(&paths, path_join(folder, "devcontainer.json"));
    strings_take(&paths, path_join(root, ".devcontainer.json"));
    dir_list(AT_FDCWD, folder, &below, &ignored);
    for (size_t i = 0; i < below.count; i++)
        strings_addf(&paths, "%s/%s/devcontainer.json", folder, below.items[i]);
    for (size_t i = 0; i < paths.count; i++)
        if (path_exists(AT_FDCWD, paths.items[i]))
            return str_copy(paths.items[i]);
    return NULL;
}

void proposal_add_devcontainer(struct proposal *proposal, const char *root)
{
    AUTO_FREE char *path = find_file(root);
    AUTO_BUFFER struct buffer text = {0};
    struct error err, obstacle;
    AUTO_FREE char *buildah = path ? path_find_program("buildah", NULL) : NULL,
                   *crun = path ? path_find_program("crun", NULL) : NULL;
    proposal->cannot_build = !buildah || !crun          ? "buildah or crun is not installed"
                             : ids_check(&obstacle) < 0 ? obstacle.message
                                                        : NULL;
    if (path && (file_read(AT_FDCWD, path, RECIPE_MAX_BYTES, &text, &err) < 0 ||
                 proposal_read_devcontainer(proposal, path_below(path, root), buffer_bytes(&text), &err) < 0))
        strings_addf(&proposal->notes, "nothing was taken from %s: %s", path, err.message);
    proposal->cannot_build = NULL;
}
