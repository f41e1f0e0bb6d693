#include "state.h"

#include <stdlib.h>

struct made made_from(const struct session *session, const char *name, const char *ingredients)
{
    AUTO_FREE char *text =
        str_format("%s\n%s\n%s", session ? session->record.project.state : "", name, ingredients);
    return (struct made){str_copy(name), audit_digest_of(bytes_of(text))};
}

void made_release(struct made *made)
{
    free(TAKE(made->name));
}

struct image_recipe recipe_of(const struct made *made)
{
    return (struct image_recipe){made->name, made->stamp.hex};
}

/* A pull runs other programs and waits for them, so the loop is turned from here. */
static bool on_progress(void *owner, const char *text)
{
    struct session *session = owner;
    session_progress(session, text);
    event_base_loop(session->loop, EVLOOP_NONBLOCK);
    return session->phase == PHASE_ENDING || !session->over;
}

struct image_request request_for(struct session *session, const char *reference)
{
    const struct record *record = &session->record;
    return (struct image_request){reference, record->options.image ? record->directory : record->project.root,
                                  .progress = on_progress, session};
}

const struct image *system_hold(struct session *session, struct image image)
{
    struct image *held = ARRAY_PUSH(session->system->held, session->system->held_count);
    *held = image;
    return held;
}

static int add_devices(struct session *session, struct error *err)
{
    AUTO_STRINGS struct strings paths = {0};
    strings_add_all(&paths, session->config->session.devices.items);
    strings_add_all(&paths, session->record.options.devices.items);
    if (paths.count && !(session->runtime->can & CAN_DEVICES))
        return error_set(err, "no device can be let in under %s", session->runtime->name);
    for (size_t i = 0; i < paths.count; i++)
        if (sandbox_plan_device(container_plan(session), paths.items[i], err) < 0)
            return -1;
    return 0;
}

static int log_system(struct session *session, struct error *err)
{
    const struct system_event event = {
        session->powers.sudo,       session->powers.docker,           session->other_ids,
        *session_packages(session), container_plan(session)->devices, session->record.layers};
    bool plain = !event.sudo && !event.docker && !event.packages.count && !event.devices.count;
    return plain || session_log(session, MESSAGE_OF(event_system, &event)) == 0
               ? 0
               : error_set(err, "cannot write the audit log");
}

static void choose_builders_command(struct session *session)
{
    const struct build_order *order = &session->record.options.build;
    strings_release(&session->command);
    if (order->kind == BUILD_PACKAGES)
        strings_add(&session->command, SANDBOX_AS_ROOT);
    STRINGS_ADD(&session->command, "sh",
                order->kind == BUILD_PACKAGES ? SANDBOX_SCRIPTS "/install-packages"
                                              : SANDBOX_SCRIPTS "/pull-images");
    strings_add_all(&session->command, order->items.items);
}

int system_prepare(struct session *session, struct error *err)
{
    session->system = NEW(struct system);
    enum build_kind builds = session->record.options.build.kind;
    if (kernel_prepare(session, err) < 0)
        return -1;
    if (session_builds_nothing(session))
        return 0;
    if (builds == BUILD_IMAGE)
        return image_prepare_builder(session, err);
    if (builds)
        choose_builders_command(session);
    if (!builds && add_devices(session, err) < 0)
        return -1;
    if (image_prepare(session, err) < 0)
        return -1;
    if (!(session->runtime->can & CAN_BOOT))
        pulls_prepare(session);
    return layers_prepare(session, err) < 0 ? -1 : log_system(session, err);
}

void system_finish(struct session *session, int status)
{
    struct error err;
    enum build_kind builds = session->record.options.build.kind;
    if (!session->system || !session->command_started || session_builds_nothing(session))
        return;
    if (!builds && session->powers.docker && !(session->runtime->can & CAN_BOOT))
        pulls_note(session);
    if (!builds || status != 0 || session->failure || session->stopping)
        return;
    if ((builds == BUILD_IMAGE ? image_keep_built : layers_keep_built)(session, &err) < 0)
        session_fail(session, &err);
    else
        strings_add(&session->record.layers, session->system->result.stamp.hex);
}

void system_release(struct session *session)
{
    AUTO_FREE struct system *system = TAKE(session->system);
    if (!system)
        return;
    if (system->pulled.count)
        builder_leave_running(session, &(struct build_order){BUILD_PULLS, system->pulled});
    for (size_t i = 0; i < system->held_count; i++)
        image_release(&system->held[i]);
    free(system->held);
    made_release(&system->result);
    strings_release(&system->shared);
    strings_release(&system->pulled);
}
