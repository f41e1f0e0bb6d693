/* The image that a session runs on. It is the same one for the session's whole life, resumes included,
 * because the session's writable layer lies on top of it. */
#include "state.h"

/* A pull runs other programs and waits for them, so the loop is turned from here. */
static bool on_progress(void *owner, const char *text)
{
    struct session *session = owner;
    session_progress(session, text);
    event_base_loop(session->loop, EVLOOP_NONBLOCK);
    return !session->over;
}

static int obtain(struct session *session, struct image *out, struct error *err)
{
    const struct record *record = &session->record;
    if (record->image_digest && image_open(record->image_digest, out, err) == 0)
        return 0;
    const struct image_request request = {
        .reference = record->image,
        .directory = record->options.image ? record->directory : record->project.root,
        .progress = on_progress,
        .owner = session,
    };
    if (image_get(&request, out, err) < 0)
        return -1;
    if (record->image_digest && !str_equal(record->image_digest, out->digest))
        session_tell(session, "%s ran on %s, which is no longer cached; it goes on with today's %s",
                     record->name, record->image_digest, record->image);
    return 0;
}

int container_use_image(struct session *session, struct error *err)
{
    struct container *container = session->container;
    struct image *image = &container->image;
    if (!session->record.image)
        return 0;
    if (obtain(session, image, err) < 0)
        return -1;
    str_replace(&session->record.image_digest, image->digest);
    str_replace(&container->plan.image_root, image->root);
    strings_copy(&container->plan.image_variables, &image->variables);
    if (session_log(session, MESSAGE(event_image, session->record.image, image->digest)) < 0)
        return error_set(err, "cannot write the audit log");
    return 0;
}
