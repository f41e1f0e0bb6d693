#include "weir/parse/package.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "weir/parse/http.h"

enum { TEXT_MAX_BYTES = 256 };

const char *ecosystem_name(enum ecosystem ecosystem)
{
    static const char *const names[] = {"npm", "pypi", "crates"};
    return names[ecosystem];
}

static char *without_suffix(const char *text, const char *suffix)
{
    return str_ends_with(text, suffix) ? str_copy_n(text, strlen(text) - strlen(suffix)) : NULL;
}

static char *root_of(const struct strings *parts, size_t count)
{
    struct buffer root = {0};
    for (size_t i = 0; i < count; i++)
        buffer_addf(&root, "/%s", parts->items[i]);
    return buffer_take(&root);
}

/* [@SCOPE/]NAME/-/[@SCOPE/]NAME-VERSION.tgz */
static bool read_npm(const struct strings *parts, struct package *out)
{
    size_t file = parts->count - 1, dash = file - 1 - (parts->items[file - 1][0] == '@');
    AUTO_FREE char *stem = without_suffix(parts->items[file], ".tgz");
    if (!stem || dash < 1 || !str_equal(parts->items[dash], "-"))
        return false;
    const char *name = parts->items[dash - 1], *rest = str_after(stem, name);
    bool scoped = dash > 1 && parts->items[dash - 2][0] == '@';
    *out = (struct package){
        ECOSYSTEM_NPM, str_format("%s%s%s", scoped ? parts->items[dash - 2] : "", scoped ? "/" : "", name),
        str_copy(rest && *rest == '-' ? rest + 1 : stem), root_of(parts, dash - 1 - scoped)};
    return true;
}

/* packages/.../NAME-VERSION-TAGS.whl, or NAME-VERSION.tar.gz */
static bool read_pypi(const struct strings *parts, struct package *out)
{
    const char *file = parts->items[parts->count - 1];
    AUTO_FREE char *wheel = without_suffix(file, ".whl") ?: without_suffix(file, ".egg");
    AUTO_FREE char *source = without_suffix(file, ".tar.gz") ?: without_suffix(file, ".zip") ?: without_suffix(file, ".tar.bz2");
    size_t start = 0;
    while (start < parts->count && !str_equal(parts->items[start], "packages"))
        start++;
    const char *stem = wheel ?: source, *dash = wheel    ? strchr(wheel, '-')
                                                : source ? strrchr(source, '-')
                                                         : NULL;
    if (!dash || start == parts->count || !isdigit((unsigned char)dash[1]))
        return false;
    *out = (struct package){ECOSYSTEM_PYPI, str_copy_n(stem, (size_t)(dash - stem)),
                            str_copy_n(dash + 1, strcspn(dash + 1, "-")), root_of(parts, start)};
    str_lower(out->name);
    for (char *at = out->name; (at = strpbrk(at, "_."));)
        *at = '-';
    return true;
}

/* crates/NAME/VERSION/download, or crates/NAME/NAME-VERSION.crate */
static bool read_crate(const struct strings *parts, struct package *out)
{
    size_t last = parts->count - 1;
    AUTO_FREE char *stem = without_suffix(parts->items[last], ".crate");
    size_t name = stem ? last - 1 : last - 2;
    if ((!stem && !str_equal(parts->items[last], "download")) || name < 1 ||
        !str_equal(parts->items[name - 1], "crates"))
        return false;
    const char *rest = stem ? str_after(stem, parts->items[name]) : NULL;
    *out = (struct package){ECOSYSTEM_CRATES, str_copy(parts->items[name]),
                            str_copy(!stem           ? parts->items[last - 1]
                                     : rest && *rest ? rest + 1
                                                     : stem),
                            root_of(parts, name - 1)};
    return true;
}

static void make_plain(char *text)
{
    for (char *at = text; *(at += strspn(at, ALPHANUMERIC "@/._+!-"));)
        *at = '_';
    text[strnlen(text, TEXT_MAX_BYTES)] = '\0';
}

bool package_of_path(const char *path, struct package *out)
{
    AUTO_FREE char *plain = http_unescape(path, strlen(path));
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, plain, "/");
    if (parts.count < 3 || !(read_npm(&parts, out) || read_crate(&parts, out) || read_pypi(&parts, out)))
        return false;
    make_plain(out->name);
    make_plain(out->version);
    return true;
}

void package_release(struct package *package)
{
    free(package->name);
    free(package->version);
    free(package->root);
    *package = (struct package){0};
}

static int folded(enum ecosystem ecosystem, char character)
{
    bool joins = character == '_' || (character == '.' && ecosystem == ECOSYSTEM_PYPI);
    return joins && ecosystem != ECOSYSTEM_NPM ? '-' : tolower((unsigned char)character);
}

/* To PyPI, 1.0 and 1.0.0 are one version. */
static size_t version_length(enum ecosystem ecosystem, const char *version)
{
    size_t length = strlen(version);
    while (ecosystem == ECOSYSTEM_PYPI && length > 2 && memcmp(version + length - 2, ".0", 2) == 0)
        length -= 2;
    return length;
}

bool package_is(const struct package *package, const char *spelling)
{
    const char *rest = str_after(spelling, ecosystem_name(package->ecosystem));
    if (!rest || *rest++ != ':')
        return false;
    for (const char *name = package->name; *name; name++, rest++)
        if (folded(package->ecosystem, *name) != folded(package->ecosystem, *rest))
            return false;
    size_t length = version_length(package->ecosystem, package->version);
    return !*rest || (*rest == '@' && version_length(package->ecosystem, rest + 1) == length &&
                      memcmp(rest + 1, package->version, length) == 0);
}
