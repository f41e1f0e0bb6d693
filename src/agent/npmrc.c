/* The registries that the user is logged in to. npm will not print a credential, so its file is read. A
 * project's own .npmrc never is. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "private.h"
#include "weir/base/base64.h"
#include "weir/sys.h"

enum { NPMRC_MAX_BYTES = 1 << 20 };

/* As KEY=VALUE, with variables not yet replaced. */
static int read_npmrc(struct strings *settings, struct error *err)
{
    AUTO_FREE char *home = path_home(), *usual = path_join(home, ".npmrc");
    const char *path = getenv("NPM_CONFIG_USERCONFIG") ?: getenv("npm_config_userconfig") ?: usual;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings lines = {0};
    if (path_exists(AT_FDCWD, path) && file_read(AT_FDCWD, path, NPMRC_MAX_BYTES, &text, err) < 0)
        return -1;
    strings_split(&lines, str_after(buffer_text(&text), "\xef\xbb\xbf") ?: buffer_text(&text), "\r\n");
    if (secret_exists("env:NPM_TOKEN"))
        strings_add(settings, "//registry.npmjs.org/:_authToken=${NPM_TOKEN}");
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i], *key = str_trim(strsep(&value, "="));
        if (!value || strchr(";#", *key))
            continue;
        value = str_trim(value);
        bool quoted = *value == '"' || *value == '\'';
        value[quoted + strcspn(value + quoted, quoted ? "\"'" : ";#")] = '\0';
        strings_set_variable(settings, key, str_trim(value + quoted));
    }
    return 0;
}

static char *setting_of(const struct strings *settings, const char *prefix, const char *name)
{
    AUTO_FREE char *key = str_format("%s%s", prefix, name);
    const char *text = strings_variable(settings, key);
    AUTO_DOC struct doc *values = doc_object();
    for (char **variable = environ; text && *variable; variable++) {
        AUTO_FREE char *known = str_copy_n(*variable, strcspn(*variable, "="));
        doc_set_string(values, known, getenv(known));
    }
    return text ? template_expand(text, values, TEMPLATE_PLAIN) : NULL;
}

char *npm_credential(const char *prefix, struct error *err)
{
    AUTO_STRINGS struct strings settings = {0};
    if (read_npmrc(&settings, err) < 0)
        return NULL;
    char *token = setting_of(&settings, prefix, ":_authToken") ?: setting_of(&settings, prefix, ":_auth");
    AUTO_FREE char *user = setting_of(&settings, prefix, ":username"),
                   *password = setting_of(&settings, prefix, ":_password");
    if (token || !user || !password)
        return token ?: str_copy("");
    AUTO_BUFFER struct buffer pair = {0}, encoded = {0};
    buffer_addf(&pair, "%s:", user);
    base64_read(password, &pair);
    base64_encode(buffer_bytes(&pair), &encoded);
    return buffer_take(&encoded);
}

static void add_registry(struct npm_logins *out, const char *key, const char *value)
{
    const char *colon = strrchr(key, ':'), *variable = str_after(value, "${");
    bool is_token = str_equal(colon, ":_authToken");
    if (!str_starts_with(key, "//") ||
        !(is_token || str_equal(colon, ":_auth") || str_equal(colon, ":_password")))
        return;
    AUTO_FREE char *prefix = str_copy_n(key, (size_t)(colon - key));
    for (size_t i = 0; i < out->count; i++)
        if (str_equal(out->items[i].prefix, prefix))
            return;
    *ARRAY_PUSH(out->items, out->count) =
        (struct npm_login){TAKE(prefix), is_token ? "_authToken" : "_auth",
                           is_token && variable && str_equal(strchr(variable, '}'), "}")
                               ? str_copy_n(variable, strlen(variable) - 1)
                               : NULL};
}

int npm_logins_read(struct npm_logins *out, struct error *err)
{
    AUTO_STRINGS struct strings settings = {0};
    if (read_npmrc(&settings, err) < 0)
        return -1;
    for (size_t i = 0; i < settings.count; i++) {
        AUTO_FREE char *key = str_copy_n(settings.items[i], strcspn(settings.items[i], "="));
        AUTO_FREE char *url = str_equal(key, "registry") || str_ends_with(key, ":registry")
                                  ? setting_of(&settings, key, "")
                                  : NULL;
        if (url && !strchr(url, '@'))
            strings_addf(&out->registries, "%s=%s", key, url);
        add_registry(out, key, strings_variable(&settings, key));
    }
    return out->count ? 0 : error_set(err, "~/.npmrc has no login; run `npm login`, or set NPM_TOKEN");
}

void npm_logins_release(struct npm_logins *logins)
{
    for (size_t i = 0; i < logins->count; i++) {
        free(logins->items[i].prefix);
        free(logins->items[i].variable);
    }
    free(logins->items);
    strings_release(&logins->registries);
}
