#include "weir/parse/recipe.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool devcontainer_needs_editor(const char *text)
{
    return strstr(text, "${local") || strstr(text, "${container") || strstr(text, "${env:") ||
           strstr(text, "${devcontainer") || strstr(text, "${templateOption");
}

static void take_arguments(const struct doc *build, struct recipe *out)
{
    const struct doc *arguments = doc_get(build, "args");
    for (const char *name = doc_next_key(arguments, NULL); name; name = doc_next_key(arguments, name)) {
        const char *value = doc_string(arguments, name, NULL);
        if (value && !devcontainer_needs_editor(value))
            strings_addf(&out->arguments, "--build-arg=%s=%s", name, value);
        else
            strings_addf(&out->left_out, "build.args.%s", name);
    }
    if (doc_string(build, "target", NULL))
        strings_addf(&out->arguments, "--target=%s", doc_string(build, "target", ""));
}

int recipe_of_devcontainer(const struct doc *devcontainer, struct recipe *out, struct error *err)
{
    const struct doc *build = doc_get(devcontainer, "build"), *features = doc_get(devcontainer, "features");
    const char *image = doc_string(devcontainer, "image", NULL);
    const char *dockerfile = doc_string(build, "dockerfile", doc_string(devcontainer, "dockerFile", NULL));
    for (const char *name = doc_next_key(features, NULL); name; name = doc_next_key(features, name))
        strings_addf(&out->left_out, "the feature %s", name);
    if (dockerfile) {
        out->dockerfile = str_copy(dockerfile);
        out->context = str_copy(doc_string(build, "context", doc_string(devcontainer, "context", ".")));
        take_arguments(build, out);
    } else if (image && *image && !image[strspn(image, ALPHANUMERIC "._-/:@")]) {
        out->image = str_copy(image);
    } else {
        return error_set(err, doc_get(devcontainer, "dockerComposeFile")
                                  ? "its image comes from a compose file"
                                  : "it names neither an image nor a Dockerfile");
    }
    if (dockerfile && (devcontainer_needs_editor(dockerfile) || devcontainer_needs_editor(out->context)))
        return error_set(err, "only an editor can fill in the path of its Dockerfile or context");
    return 0;
}

void recipe_release(struct recipe *recipe)
{
    free(recipe->image);
    free(recipe->dockerfile);
    free(recipe->context);
    strings_release(&recipe->arguments);
    strings_release(&recipe->left_out);
}

static void add_sources(const char *instruction, struct strings *out)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, instruction, " \t");
    if (!words.count || strstr(instruction, "from="))
        return;
    if (strcasecmp(words.items[0], "COPY") != 0 && strcasecmp(words.items[0], "ADD") != 0)
        return;
    if (strpbrk(instruction, "\"'$\\`")) {
        strings_add_once(out, ".");
        return;
    }
    for (size_t i = 1; i + 1 < words.count; i++)
        if (!str_starts_with(words.items[i], "--") && !strstr(words.items[i], "://"))
            strings_add_once(out, words.items[i]);
}

/* A mount is of the context unless it says otherwise. */
static bool mounts_context(const char *text)
{
    for (const char *at = text; (at = strstr(at, "--mount=")); at++) {
        AUTO_FREE char *mount = str_copy_n(at, strcspn(at, " \t\n"));
        if (!strstr(mount, "from=") && (strstr(mount, "type=bind") || !strstr(mount, "type=")))
            return true;
    }
    return false;
}

void dockerfile_sources(const char *text, struct strings *out)
{
    AUTO_STRINGS struct strings lines = {0};
    AUTO_BUFFER struct buffer instruction = {0};
    strings_split(&lines, text, "\r\n");
    if (mounts_context(text) || strcasestr(text, "escape=") || strcasestr(text, "ONBUILD"))
        strings_add_once(out, ".");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = str_trim(lines.items[i]);
        bool goes_on = str_ends_with(line, "\\");
        if (*line == '#' || !*line)
            continue;
        buffer_addf(&instruction, "%.*s ", (int)(strlen(line) - goes_on), line);
        if (goes_on)
            continue;
        add_sources(instruction.data, out);
        buffer_truncate(&instruction, 0);
    }
}

/* An image's first part is a host only if it looks like one. */
static void add_registry(const char *image, struct strings *out)
{
    AUTO_FREE char *first = str_copy_n(image, strcspn(image, "/"));
    bool is_host = strchr(image, '/') && strchr(first, '.') && !str_equal(first, "docker.io");
    strings_add_once(out, is_host ? first : "registry-1.docker.io");
}

void dockerfile_hosts(const char *text, struct strings *out)
{
    AUTO_STRINGS struct strings words = {0}, stages = {0};
    strings_split(&words, text, " \t\r\n;&");
    strings_add(&stages, "scratch");
    for (size_t i = 0; i + 1 < words.count; i++) {
        const char *word = words.items[i], *next = words.items[i + 1];
        if (str_starts_with(next, "--platform") && i + 2 < words.count)
            next = words.items[i + 2];
        if (strcasecmp(word, "AS") == 0)
            strings_add(&stages, next);
        else if (str_equal(word, "FROM") && !strings_contain(&stages, next))
            add_registry(next, out);
        else if (str_equal(word, "apt-get") || str_equal(word, "apt"))
            strings_add_once(out, strcasestr(text, "ubuntu") ? "archive.ubuntu.com" : "deb.debian.org");
        else if (str_equal(word, "apk"))
            strings_add_once(out, "dl-cdn.alpinelinux.org");
    }
}
