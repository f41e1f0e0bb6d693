#include "private.h"

#include <string.h>

#include "weir/sys.h"

enum { TEMPLATE_MAX_BYTES = 1 << 20, TEMPLATES_MAX = 5000, TEMPLATES_MAX_DEPTH = 12 };

const struct doc *dotted_get(const struct doc *root, const char *path)
{
    AUTO_STRINGS struct strings keys = {0};
    strings_split(&keys, path, ".");
    for (size_t i = 0; i < keys.count; i++)
        root = doc_get(root, keys.items[i]);
    return keys.count ? root : NULL;
}

void dotted_set(struct doc *root, const char *path, struct doc *value)
{
    if (!value && !dotted_get(root, path))
        return;
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        AUTO_FREE char *key = str_copy_n(path, (size_t)(dot - path));
        root = doc_child_object(root, key);
    }
    if (value)
        doc_set(root, path, value);
    else
        doc_remove(root, path);
}

static void add_value(struct buffer *out, const struct doc *value, enum template_quoting quoting)
{
    if (quoting == TEMPLATE_PLAIN && (!value || doc_type(value) == DOC_STRING))
        buffer_add_text(out, doc_as_string(value, ""));
    else if (value)
        doc_write(value, DOC_ONE_LINE, out);
    else
        buffer_add_text(out, "null");
}

char *template_expand(const char *text, const struct doc *values, enum template_quoting quoting)
{
    struct buffer out = {0};
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));
         text = end + 1) {
        AUTO_FREE char *path = str_copy_n(start + 2, (size_t)(end - start - 2));
        buffer_add(&out, text, (size_t)(start - text));
        add_value(&out, dotted_get(values, path), quoting);
    }
    buffer_add_text(&out, text);
    return buffer_take(&out);
}

bool template_is_complete(const char *text, const struct doc *values)
{
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));
         text = end + 1) {
        AUTO_FREE char *path = str_copy_n(start + 2, (size_t)(end - start - 2));
        const struct doc *value = dotted_get(values, path);
        if (!value || str_equal(doc_as_string(value, NULL), ""))
            return false;
    }
    return true;
}

static void list_below(const char *root, const char *path, unsigned depth, struct strings *out)
{
    AUTO_FREE char *folder = path_join(root, path);
    AUTO_STRINGS struct strings names = {0};
    dir_list(AT_FDCWD, folder, &names, &(struct error){0});
    for (size_t i = 0; i < names.count && depth < TEMPLATES_MAX_DEPTH && out->count < TEMPLATES_MAX; i++) {
        AUTO_FREE char *child = *path ? path_join(path, names.items[i]) : str_copy(names.items[i]),
                       *full = path_join(root, child);
        if (path_is_dir(AT_FDCWD, full))
            list_below(root, child, depth + 1, out);
        else
            strings_add(out, child);
    }
}

void template_list(const char *folder, struct strings *out)
{
    list_below(folder, "", 0, out);
}

char *template_load(const struct profile *profile, const char *name, const struct doc *values,
                    struct error *err)
{
    AUTO_FREE char *path = path_join(profile->folder, name);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, TEMPLATE_MAX_BYTES, &text, err) < 0)
        return NULL;
    return template_expand(buffer_text(&text), values, TEMPLATE_JSON);
}
