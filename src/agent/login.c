#include "private.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "weir/sys.h"
#include "weir/sys/versioned.h"

enum {
    LOGIN_VERSION = 1,
    RENEW_EARLY_MS = 5 * 60 * 1000,
    FIRST_PAUSE_SECONDS = 30,
    LONGEST_PAUSE_SECONDS = 15 * 60,
};

/* The folder is the format's version: the files in it are the agents' own. */
char *login_path(const char *profile)
{
    AUTO_FREE char *state = path_state();
    return str_format("%s/logins/v%d/%s.json", state, LOGIN_VERSION, profile);
}

static char *beside_login(const char *profile, const char *ending)
{
    AUTO_FREE char *path = login_path(profile);
    return str_format("%s.%s", path, ending);
}

char *login_renewal_folder(const char *profile)
{
    return beside_login(profile, "renewal");
}

bool login_exists(const struct profile *profile)
{
    AUTO_FREE char *path = login_path(profile->name);
    return profile->login.file && path_exists(AT_FDCWD, path);
}

bool login_is_inside(const struct profile *profile)
{
    AUTO_FREE char *mark = beside_login(profile->name, "inside");
    return !profile->login.gate_hosts.count || path_exists(AT_FDCWD, mark);
}

bool login_can_renew(const struct profile *profile)
{
    return profile->login.renew.count || profile->login.token_url;
}

static int remove_beside(const char *profile, const char *ending, struct error *err)
{
    AUTO_FREE char *path = beside_login(profile, ending);
    return tree_remove(AT_FDCWD, path, err);
}

static int lock_login(const char *profile, struct error *err)
{
    AUTO_FREE char *path = login_path(profile);
    AUTO_FREE char *folder = path_parent(path), *lock = str_format("%s.lock", path);
    return dir_make(AT_FDCWD, folder, 0700, err) < 0 ? -1 : file_lock(AT_FDCWD, lock, true, err);
}

const char *login_text(const struct doc *login, const char *path)
{
    const char *text = path ? doc_as_string(dotted_get(login, path), "") : "";
    return *text ? text : NULL;
}

/* A parser's message quotes the text, so it is not passed on. */
static struct doc *parse_login(const struct profile *profile, struct bytes file, struct error *err)
{
    AUTO_DOC struct doc *login = doc_parse(file, err);
    bool usable = doc_next_key(login, NULL) &&
                  (!profile->login.gate_hosts.count || login_text(login, profile->login.access));
    if (usable)
        return TAKE(login);
    error_format_set(err, "%s's login holds no credential that weir can use; run `weir login %s`",
                     profile->name, profile->name);
    return NULL;
}

static struct doc *load_login(const struct profile *profile, struct error *err)
{
    AUTO_FREE char *path = login_path(profile->name);
    AUTO_BUFFER struct buffer file = {0};
    if (file_read(AT_FDCWD, path, LOGIN_MAX_BYTES, &file, err) < 0)
        return NULL;
    return parse_login(profile, buffer_bytes(&file), err);
}

static int write_login(const char *profile, struct bytes file, struct error *err)
{
    AUTO_FREE char *path = login_path(profile);
    return file_replace(AT_FDCWD, path, file, 0600, DURABLE_ACROSS_POWER_LOSS, err) < 0 ||
                   remove_beside(profile, "pause", err) < 0
               ? -1
               : remove_beside(profile, "renewal", err);
}

int login_save(const struct profile *profile, struct bytes file, bool inside, struct error *err)
{
    AUTO_DOC struct doc *login = parse_login(profile, file, err);
    AUTO_FD int lock = login ? lock_login(profile->name, err) : -1;
    AUTO_FREE char *mark = beside_login(profile->name, "inside");
    if (lock < 0 || tree_remove(AT_FDCWD, mark, err) < 0 || write_login(profile->name, file, err) < 0)
        return -1;
    return inside ? file_replace(AT_FDCWD, mark, bytes_of(""), 0600, DURABLE_ACROSS_POWER_LOSS, err) : 0;
}

int login_forget(const char *profile, struct error *err)
{
    AUTO_FREE char *path = login_path(profile);
    AUTO_FD int lock = lock_login(profile, err);
    if (lock < 0 || remove_beside(profile, "renewal", err) < 0)
        return -1;
    if (unlink(path) == 0)
        return 1;
    return errno == ENOENT ? 0 : error_errno(err, "removing %s", path);
}

/* Agents read their account from an identity token, which its signature would make a credential. */
static void remove_signatures(struct doc *object)
{
    AUTO_DOC struct doc *before = doc_copy(object);
    for (const char *key = NULL; (key = doc_next_key(before, key));) {
        const char *text = doc_string(before, key, ""), *dot = strrchr(text, '.');
        if (doc_type(doc_get(before, key)) == DOC_OBJECT) {
            remove_signatures(doc_child_object(object, key));
        } else if (dot && str_starts_with(text, "eyJ")) {
            AUTO_FREE char *stripped = str_format("%.*s.unsigned", (int)(dot - text), text);
            doc_set_string(object, key, stripped);
        }
    }
}

struct doc *login_public_part(const struct profile *profile, struct error *err)
{
    struct doc *login = load_login(profile, err);
    if (login) {
        dotted_set(login, profile->login.access ?: "", NULL);
        dotted_set(login, profile->login.refresh ?: "", NULL);
        remove_signatures(login);
    }
    return login;
}

int64_t login_jwt_expiry(const char *token)
{
    AUTO_BUFFER struct buffer payload = {0};
    struct error ignored;
    const char *dot = strchr(token, '.');
    base64_read(dot ? dot + 1 : "", &payload);
    AUTO_DOC struct doc *claims = doc_parse(bytes_of(buffer_text(&payload)), &ignored);
    int64_t seconds = doc_int(claims, "exp", 0);
    return seconds > 0 && seconds < INT64_MAX / 1000 ? seconds * 1000 : 0;
}

/* When the access token expires, or 0 if that is unknown. */
static int64_t expiry_of(const struct profile *profile, const struct doc *login)
{
    return profile->login.expires ? doc_as_int(dotted_get(login, profile->login.expires), 0)
                                  : login_jwt_expiry(login_text(login, profile->login.access) ?: "");
}

static int64_t renewal_time(const struct profile *profile, const struct doc *login)
{
    int64_t expiry = expiry_of(profile, login);
    return expiry > RENEW_EARLY_MS ? expiry - RENEW_EARLY_MS : expiry > 0;
}

/* After a failed renewal, nobody tries again until this file's time. */
struct pause {
    int64_t until, seconds;
    bool dead;
    char *why;
};

SHAPE(pause, REQUIRED(until), REQUIRED(seconds), REQUIRED(dead), REQUIRED(why))

static void pause_release(struct pause *pause)
{
    RELEASE(pause, pause);
}

static void load_pause(const char *profile, struct pause *out)
{
    struct error ignored;
    AUTO_FREE char *path = beside_login(profile, "pause");
    AUTO_DOC struct doc *stored = versioned_load(path, RECORD_FORMAT(LOGIN_VERSION), &ignored);
    if (stored)
        DECODE(pause, stored, out, &ignored);
}

static void lengthen_pause(const char *profile, struct pause *pause, const struct error *why)
{
    AUTO_FREE char *path = beside_login(profile, "pause");
    pause->seconds = pause->seconds > LONGEST_PAUSE_SECONDS / 2 ? LONGEST_PAUSE_SECONDS
                     : pause->seconds > 0                       ? pause->seconds * 2
                                                                : FIRST_PAUSE_SECONDS;
    pause->until = clock_unix_ms() + pause->seconds * 1000;
    pause->dead = why->code == EKEYREVOKED;
    str_replace(&pause->why, why->message);
    AUTO_DOC struct doc *stored = ENCODE(pause, pause);
    versioned_save(path, RECORD_FORMAT(LOGIN_VERSION), stored, DURABLE_ACROSS_KILL, &(struct error){0});
}

/* Takes over `renewed`. */
static int keep_renewed(const struct profile *profile, struct doc **login, struct doc *renewed,
                        struct error *err)
{
    AUTO_BUFFER struct buffer file = {0};
    doc_free(*login);
    doc_write(*login = renewed, DOC_ONE_LINE, &file);
    return write_login(profile->name, buffer_bytes(&file), err);
}

/* A token that could not be renewed serves for as long as it is good. */
static int serve_old_token(const struct profile *profile, const struct doc *login, const struct pause *pause,
                           bool rejected, struct secret *out, struct error *err)
{
    int64_t expiry = expiry_of(profile, login);
    if (!rejected && expiry > clock_unix_ms()) {
        out->expires = pause->until < expiry && !pause->dead ? pause->until : expiry;
        return 0;
    }
    if (pause->dead)
        return error_set(err, "%s's login is dead (%s); run `weir login %s`", profile->name, pause->why,
                         profile->name);
    return error_set(err,
                     "%s's login has run out, and could not be renewed (%s); weir tries again in %s, and "
                     "`weir login %s` replaces it",
                     profile->name, pause->why,
                     duration_label((pause->until - clock_unix_ms()) / 1000 + 1).text, profile->name);
}

int login_token(const struct profile *profile, const char *rejected, const char *directory,
                struct secret *out, struct error *err)
{
    AUTO_FD int lock = lock_login(profile->name, err);
    AUTO_DOC struct doc *login = lock < 0 ? NULL : load_login(profile, err);
    /* A renewal that was killed may have spent the stored refresh token. */
    struct doc *renewed = login ? renewal_result(profile, login) : NULL;
    if (!login || (renewed && keep_renewed(profile, &login, renewed, err) < 0))
        return -1;
    const char *token = login_text(login, profile->login.access);
    if (!token)
        return error_coded(err, ENOKEY, "%s's login has no token that weir could renew", profile->name);
    int64_t due = renewal_time(profile, login);
    bool is_rejected = str_equal(rejected, token);
    if (login_can_renew(profile) && (is_rejected || (due && due <= clock_unix_ms()))) {
        AUTO(pause_release) struct pause pause = {0};
        load_pause(profile->name, &pause);
        bool may_try = pause.until <= clock_unix_ms() && !pause.dead;
        renewed = !may_try                     ? NULL
                  : profile->login.renew.count ? renew_by_agent(profile, login, directory, err)
                                               : renew_at_endpoint(profile, login, err);
        if (may_try && !renewed)
            lengthen_pause(profile->name, &pause, err);
        out->value = renewed ? NULL : str_copy(token);
        if (!renewed)
            return serve_old_token(profile, login, &pause, is_rejected, out, err);
        if (keep_renewed(profile, &login, renewed, err) < 0)
            return -1;
    }
    out->value = str_copy(login_text(login, profile->login.access));
    out->expires = renewal_time(profile, login);
    return 0;
}

char *login_copy(const struct profile *profile, struct error *err)
{
    AUTO_DOC struct doc *login = load_login(profile, err),
                        *public = login ? login_public_part(profile, err) : NULL;
    AUTO_FREE char *template = path_join(profile->folder, "login.json");
    if (!public)
        return NULL;
    if (profile->login.gate_hosts.count && path_exists(AT_FDCWD, template)) {
        doc_set_string(public, "placeholder", login_text(login, profile->login.access));
        return template_load(profile, "login.json", public, err);
    }
    if (login_can_renew(profile) && login_text(login, profile->login.refresh))
        dotted_set(login, profile->login.refresh, doc_of_string("kept-outside-by-weir"));
    struct buffer text = {0};
    doc_write(login, DOC_ONE_LINE, &text);
    return buffer_take(&text);
}
