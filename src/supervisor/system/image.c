/* The image that a session runs on. It is the same one for the session's whole life, resumes included,
 * because the session's writable layer lies on top of it. One that is built is made from the session's own
 * files. */
#include "../work/work.h"
#include "state.h"
#include "weir/parse/jsonc.h"
#include "weir/parse/recipe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define GENERATED_DOCKERFILE "/run/weir-build/Dockerfile"
#define ARCHIVE "image.tar" /* in the builder's /tmp */

/* Paths are absolute, as they are inside. */
struct build {
    char *reference;
    struct recipe recipe;
    struct made made;
};

static void build_release(struct build *build)
{
    free(build->reference);
    recipe_release(&build->recipe);
    made_release(&build->made);
}

static const char *path_to_build(const char *reference)
{
    return str_after(reference, "dockerfile:") ?: str_after(reference, "devcontainer:");
}

static int place_in_project(const struct session *session, const char *folder, char **path, struct error *err)
{
    AUTO_FREE char *joined = path_join(**path == '/' ? "" : folder, *path);
    free(*path);
    *path = path_tidy(joined);
    return path_below(*path, session->record.project.root)
               ? 0
               : error_set(err, "%s is outside the project", *path);
}

static int read_project_file(const struct session *session, const char *path, struct buffer *out,
                             struct error *err)
{
    AUTO_FD int tree = dir_open(AT_FDCWD, session->record.worktree, err);
    AUTO_FD int file = file_open_beneath(tree, path_below(path, session->record.project.root), O_RDONLY, 0);
    if (file < 0)
        return errno == ELOOP ? error_set(err, "%s is a link; name the file itself", path)
                              : error_errno(err, "%s, among the files that enter a session", path);
    return fd_read_all(file, RECIPE_MAX_BYTES, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

static int read_recipe(struct session *session, const char *reference, struct build *build, struct error *err)
{
    struct recipe *recipe = &build->recipe;
    AUTO_FREE char *path = str_copy(path_to_build(reference));
    if (place_in_project(session, request_for(session, reference).directory, &path, err) < 0)
        return -1;
    AUTO_FREE char *folder = path_parent(path);
    build->reference = str_format("%.*s:%s", (int)strcspn(reference, ":"), reference, path);
    if (str_starts_with(reference, "dockerfile:")) {
        *recipe = (struct recipe){.dockerfile = TAKE(path), TAKE(folder)};
        return 0;
    }
    AUTO_BUFFER struct buffer text = {0};
    AUTO_DOC struct doc *file =
        read_project_file(session, path, &text, err) < 0 ? NULL : jsonc_parse(buffer_bytes(&text), err);
    if (!file || recipe_of_devcontainer(file, recipe, err) < 0)
        return -1;
    if (recipe->image)
        return 0;
    return place_in_project(session, folder, &recipe->dockerfile, err) < 0
               ? -1
               : place_in_project(session, folder, &recipe->context, err);
}

static int list_ingredients(struct session *session, const struct recipe *recipe, struct strings *out,
                            struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings sources = {0}, patterns = {0};
    if (read_project_file(session, recipe->dockerfile, &text, err) < 0)
        return -1;
    STRINGS_ADD(out, buffer_text(&text), recipe->context);
    strings_add_all(out, recipe->arguments.items);
    STRINGS_ADD(&sources, ".dockerignore", ".containerignore");
    dockerfile_sources(buffer_text(&text), &sources);
    for (size_t i = 0; i < sources.count; i++) {
        AUTO_FREE char *joined = path_join("/", sources.items[i]), *tidy = path_tidy(joined);
        strings_addf(&patterns, "%s%s", path_below(recipe->context, session->record.project.root), tidy);
    }
    return work_fingerprint(session, &patterns, out, err);
}

static int plan_build(struct session *session, const char *reference, struct build *build, struct error *err)
{
    AUTO_STRINGS struct strings ingredients = {0};
    if (work_await(session, err) < 0)
        return -1;
    if (read_recipe(session, reference, build, err) < 0 ||
        (!build->recipe.image && list_ingredients(session, &build->recipe, &ingredients, err) < 0))
        return error_wrap(err, "the image %.200s", reference);
    AUTO_FREE char *text = strings_join(&ingredients, "\n");
    build->made = made_from(session, build->reference, build->recipe.image ?: text);
    return 0;
}

static int obtain_built(struct session *session, struct image *out, struct error *err)
{
    AUTO(build_release) struct build build = {0};
    AUTO_STRINGS struct strings items = {0};
    if (plan_build(session, session->record.image, &build, err) < 0)
        return -1;
    AUTO_FREE char *left_out = strings_join(&build.recipe.left_out, ", ");
    if (*left_out)
        session_tell(session, "left out of devcontainer.json: %.2000s", left_out);
    strings_add(&items, build.reference);
    return builder_get(session, &build.made, &(struct build_order){BUILD_IMAGE, items}, out, err);
}

static int obtain(struct session *session, struct image *out, struct error *err)
{
    const struct record *record = &session->record;
    if (record->image_digest && image_open(record->image_digest, out, err) == 0)
        return 0;
    const struct image_request request = request_for(session, record->image);
    if ((path_to_build(record->image) ? obtain_built(session, out, err) : image_get(&request, out, err)) < 0)
        return -1;
    if (record->image_digest && !str_equal(record->image_digest, out->digest))
        session_tell(session, "%s ran on %s, which is no longer cached; it goes on with today's %s",
                     record->name, record->image_digest, record->image);
    return 0;
}

int image_prepare(struct session *session, struct error *err)
{
    struct sandbox_plan *plan = container_plan(session);
    struct image obtained = IMAGE_NONE;
    if (!session->record.image)
        return 0;
    if (obtain(session, &obtained, err) < 0)
        return -1;
    const struct image *image = system_hold(session, obtained);
    str_replace(&session->record.image_digest, image->digest);
    str_replace(&plan->image_root, image->root);
    strings_copy(&plan->image_variables, &image->variables);
    if (session_log(session, MESSAGE(event_image, session->record.image, image->digest)) < 0)
        return error_set(err, "cannot write the audit log");
    return 0;
}

/* An image that a devcontainer.json only names is built too, so that its pull is under the policy. */
int image_prepare_builder(struct session *session, struct error *err)
{
    static const char *const tools[] = {"buildah", "crun", "skopeo", "umoci"};
    const struct strings *items = &session->record.options.build.items;
    AUTO(build_release) struct build build = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(tools); i++) {
        AUTO_FREE char *program = path_find_program(tools[i], NULL);
        if (!program)
            return error_set(err, "%s is missing; as root, run: apt install buildah crun skopeo umoci",
                             tools[i]);
    }
    if (items->count != 1 || !path_to_build(items->items[0]))
        return error_set(err, "the builder was given no image to build");
    if (plan_build(session, items->items[0], &build, err) < 0)
        return -1;
    const struct recipe *recipe = &build.recipe;
    AUTO_FREE char *from = recipe->image ? str_format("FROM %s\n", recipe->image) : NULL;
    if (from)
        container_file(session, GENERATED_DOCKERFILE, bytes_of(from));
    strings_release(&session->command);
    STRINGS_ADD(&session->command, SANDBOX_AS_ROOT, "sh", SANDBOX_SCRIPTS "/build-image", "/tmp/" ARCHIVE,
                "--file", recipe->dockerfile ?: GENERATED_DOCKERFILE);
    strings_add_all(&session->command, recipe->arguments.items);
    strings_take(&session->command, from ? path_parent(GENERATED_DOCKERFILE) : str_copy(recipe->context));
    session->system->result = (struct made){TAKE(build.made.name), build.made.stamp};
    return 0;
}

int image_keep_built(struct session *session, struct error *err)
{
    AUTO_FREE char *path = path_join(session->record.dir, "tmp/" ARCHIVE),
                   *reference = str_format("oci-archive:%s", path);
    AUTO_FD int archive = file_open_beneath(session->dir, "tmp/" ARCHIVE, O_RDONLY, 0);
    if (archive < 0)
        return error_errno(err, "the build has left no image");
    const struct image_recipe recipe = recipe_of(&session->system->result);
    const struct image_request request = request_for(session, reference);
    return image_keep(&recipe, &request, err);
}
