/* From a reference to an unpacked image. All the work is done in a draft folder. */
#include "image_private.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum { LOCK_RETRY_MS = 200 };

struct pull {
    const struct image_request *request;
    const struct reference *reference;
    char *draft;
    char *digest;
};

static int check_tools(struct error *err)
{
    static const char *const tools[] = {"skopeo", "umoci"};
    for (size_t i = 0; i < ARRAY_LENGTH(tools); i++) {
        AUTO_FREE char *path = path_find_program(tools[i], NULL);
        if (!path)
            return error_set(err, "%s is not installed; on Debian and Ubuntu: sudo apt install skopeo umoci",
                             tools[i]);
    }
    return 0;
}

static int take_digest(struct pull *pull, struct buffer *text, struct error *err)
{
    AUTO_FREE char *line = buffer_take(text);
    pull->digest = str_copy(str_trim(line));
    return digest_hex(pull->digest) ? 0 : error_set(err, "skopeo gave no SHA-256 digest for it");
}

/* The registry's own digest, which is the one that people can look up and pin. */
static int ask_registry(struct pull *pull, struct error *err)
{
    AUTO_BUFFER struct buffer answer = {0};
    const struct tool_run run = {
        .request = pull->request,
        .doing = "looking up",
        .draft = pull->draft,
        .out = &answer,
        .argv = (char *[]){"skopeo", "inspect", "--no-tags", "--format={{.Digest}}", pull->reference->source,
                           NULL},
    };
    return tool_run(&run, err) < 0 ? -1 : take_digest(pull, &answer, err);
}

static int download(struct pull *pull, struct error *err)
{
    const struct reference *reference = pull->reference;
    AUTO_FREE char *source =
        pull->digest ? str_format("%s@%s", reference->repository, pull->digest) : str_copy(reference->source);
    AUTO_FREE char *target = str_format("oci:%s/layout:image", pull->draft);
    AUTO_FREE char *digest_file = path_join(pull->draft, "digest");
    const struct tool_run run = {
        .request = pull->request,
        .doing = "pulling",
        .draft = pull->draft,
        .shows_size = true,
        .argv = (char *[]){"skopeo", "--tmpdir", pull->draft, "copy", "--quiet", "--remove-signatures",
                           "--digestfile", digest_file, source, target, NULL},
    };
    if (tool_run(&run, err) < 0)
        return -1;
    if (pull->digest)
        return 0;
    AUTO_BUFFER struct buffer text = {0};
    return file_read(AT_FDCWD, digest_file, IMAGE_JSON_MAX_BYTES, &text, err) < 0
               ? -1
               : take_digest(pull, &text, err);
}

/* umoci cannot read zstd, and skopeo decompresses only into a plain folder. */
static int decompress(const struct pull *pull, const char *layout, struct error *err)
{
    AUTO_FREE char *packed = str_format("oci:%s:image", layout),
                   *plain = str_format("dir:%s/plain", pull->draft);
    struct tool_run run = {
        pull->request, "decompressing", pull->draft, true,
        .argv = (char *[]){"skopeo", "copy", "--quiet", "--dest-decompress", packed, plain, NULL}};
    if (tool_run(&run, err) < 0 || tree_remove(AT_FDCWD, layout, err) < 0)
        return -1;
    run.argv =
        (char *[]){"skopeo", "copy", "--quiet", "--dest-oci-accept-uncompressed-layers", plain, packed, NULL};
    return tool_run(&run, err);
}

/* umoci keeps links and `..` inside the root. It reads a stranger's archives all the same, so it runs where
 * it can see nothing of the user's, and write only the new image. */
static int unpack(const struct pull *pull, const char *layout, const char *folder, struct error *err)
{
    AUTO_FREE char *umoci = path_find_program("umoci", NULL);
    AUTO_STRINGS struct strings argv = {0};
    STRINGS_ADD(&argv, "bwrap", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session",
                "--clearenv", "--proc", "/proc", "--dev", "/dev", "--ro-bind", "/usr", "/usr",
                "--ro-bind-try", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64", "--ro-bind", umoci,
                "/umoci", "--bind", layout, "/layout", "--bind", folder, "/image");
    STRINGS_ADD(&argv, "/umoci", "raw", "unpack", "--rootless", "--image", "/layout:image", "/image/rootfs");
    const struct tool_run run = {
        .request = pull->request, .doing = "unpacking", .draft = pull->draft, .argv = argv.items};
    if (dir_make(AT_FDCWD, folder, 0700, err) < 0 || tool_run(&run, err) < 0)
        return error_wrap(err, "unpacking");
    return 0;
}

static int fetch(struct pull *pull, struct image *out, struct error *err)
{
    if (pull->reference->repository && ask_registry(pull, err) < 0)
        return -1;
    if (pull->digest && image_open(pull->digest, out, err) == 0)
        return 0;
    if (download(pull, err) < 0)
        return -1;
    if (image_open(pull->digest, out, err) == 0)
        return 0;

    AUTO_FREE char *layout = path_join(pull->draft, "layout");
    AUTO_FREE char *folder = path_join(pull->draft, "image");
    AUTO_STRINGS struct strings variables = {0};
    if (layout_read_variables(layout, &variables, err) < 0 ||
        (layout_has_zstd(layout) && decompress(pull, layout, err) < 0) ||
        unpack(pull, layout, folder, err) < 0 || cache_publish(folder, pull->digest, &variables, err) < 0)
        return -1;
    return image_open(pull->digest, out, err);
}

static int pull_into_cache(const struct image_request *request, const struct reference *reference,
                           struct image *out, struct error *err)
{
    AUTO_FREE char *draft = cache_path("drafts", reference->key);
    if (check_tools(err) < 0 || tree_remove(AT_FDCWD, draft, err) < 0 ||
        dir_make(AT_FDCWD, draft, 0700, err) < 0)
        return -1;
    struct pull pull = {request, reference, draft};
    int result = fetch(&pull, out, err);
    free(pull.digest);
    struct error left_for_the_next;
    tree_remove(AT_FDCWD, draft, &left_for_the_next);
    return result < 0 ? -1 : cache_remember(reference, out->digest, err);
}

static bool open_cached(const struct image_request *request, const struct reference *reference,
                        struct image *out)
{
    struct error absent;
    AUTO_FREE char *digest = request->refresh ? NULL : cache_recall(reference);
    return digest && image_open(digest, out, &absent) == 0;
}

int pull_wait_for_turn(const struct image_request *request, const struct reference *reference,
                       struct error *err)
{
    AUTO_FREE char *text = str_format("waiting for another session to fetch %s", request->reference);
    int lock;
    while ((lock = cache_lock_draft(reference->key, false, err)) < 0 && err->code == EAGAIN &&
           tool_progress(request, text, err) == 0)
        poll(NULL, 0, LOCK_RETRY_MS);
    return lock;
}

static int get(const struct image_request *request, struct image *out, struct error *err)
{
    if (digest_hex(request->reference))
        return image_open(request->reference, out, err);
    AUTO(reference_release) struct reference reference = {0};
    if (reference_parse(request, &reference, err) < 0)
        return -1;
    if (open_cached(request, &reference, out))
        return 0;
    AUTO_FD int lock = pull_wait_for_turn(request, &reference, err);
    if (lock < 0)
        return -1;
    return open_cached(request, &reference, out) ? 0 : pull_into_cache(request, &reference, out, err);
}

int image_get(const struct image_request *request, struct image *out, struct error *err)
{
    return get(request, out, err) < 0 ? error_wrap(err, "the image %.200s", request->reference) : 0;
}
