/* The little that weir reads of an OCI layout: index, then manifest, then configuration. */
#include "image_private.h"

#include <string.h>
#include <sys/utsname.h>

static struct doc *read_json(const char *layout, const char *relative, struct error *err)
{
    AUTO_FREE char *path = path_join(layout, relative);
    AUTO_BUFFER struct buffer text = {0};
    return file_read(AT_FDCWD, path, IMAGE_JSON_MAX_BYTES, &text, err) < 0
               ? NULL
               : doc_parse(buffer_bytes(&text), err);
}

static struct doc *read_blob(const char *layout, const struct doc *descriptor, struct error *err)
{
    const char *hex = digest_hex(doc_string(descriptor, "digest", NULL));
    if (!hex) {
        error_format_set(err, "a part of it has no SHA-256 digest");
        return NULL;
    }
    AUTO_FREE char *relative = path_join("blobs/sha256", hex);
    return read_json(layout, relative, err);
}

static int check_platform(const struct doc *configuration, struct error *err)
{
    static const char *const oci_names[][2] = {{"x86_64", "amd64"}, {"aarch64", "arm64"}};
    struct utsname system = {0};
    uname(&system);
    const char *ours = system.machine;
    for (size_t i = 0; i < ARRAY_LENGTH(oci_names); i++)
        if (str_equal(ours, oci_names[i][0]))
            ours = oci_names[i][1];
    const char *os = doc_string(configuration, "os", "linux");
    const char *architecture = doc_string(configuration, "architecture", ours);
    if (!str_equal(os, "linux") || !str_equal(architecture, ours))
        return error_set(err, "it is for %s/%s, and this machine is linux/%s", os, architecture, ours);
    return 0;
}

static struct doc *read_manifest(const char *layout, struct error *err)
{
    AUTO_DOC struct doc *index = read_json(layout, "index.json", err);
    return index ? read_blob(layout, doc_at(doc_get(index, "manifests"), 0), err) : NULL;
}

bool layout_has_zstd(const char *layout)
{
    AUTO_DOC struct doc *manifest = read_manifest(layout, &(struct error){0});
    const struct doc *layers = doc_get(manifest, "layers");
    for (size_t i = 0; i < doc_length(layers); i++)
        if (str_ends_with(doc_string(doc_at(layers, i), "mediaType", ""), "zstd"))
            return true;
    return false;
}

int layout_read_variables(const char *layout, struct strings *out, struct error *err)
{
    AUTO_DOC struct doc *manifest = read_manifest(layout, err);
    AUTO_DOC struct doc *configuration =
        manifest ? read_blob(layout, doc_get(manifest, "config"), err) : NULL;
    if (!configuration || check_platform(configuration, err) < 0)
        return -1;
    AUTO_STRINGS struct strings given = {0};
    doc_strings(doc_get(configuration, "config"), "Env", &given);
    for (size_t i = 0; i < given.count; i++)
        if (*given.items[i] != '=' && strchr(given.items[i], '='))
            strings_add(out, given.items[i]);
    return 0;
}
