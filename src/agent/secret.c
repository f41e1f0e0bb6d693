#include "private.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weir/parse/http.h"
#include "weir/parse/settings.h"
#include "weir/sys.h"
#include "weir/sys/git.h"

enum { OUTPUT_MAX_BYTES = 1 << 20 };

void secret_wipe(char **text)
{
    if (*text)
        explicit_bzero(*text, strlen(*text));
    str_replace(text, NULL);
}

void secret_release(struct secret *secret)
{
    secret_wipe(&secret->value);
    free(secret->user);
    *secret = (struct secret){0};
}

/* Only the first line counts: `pass` prints notes below the password. */
static int take_first_line(const char *text, struct secret *out, struct error *err)
{
    AUTO(secret_wipe) char *line = str_copy_n(text, strcspn(text, "\r\n"));
    const char *value = str_trim(line);
    if (!value[0])
        return error_set(err, "it is empty");
    if (strlen(value) > SECRET_MAX_BYTES)
        return error_set(err, "it is longer than %d bytes", SECRET_MAX_BYTES);
    for (const char *at = value; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            return error_set(err, "it holds a control character, which no header can carry");
    out->value = str_copy(value);
    return 0;
}

/* The file behind a source, or NULL. */
static char *file_of(const char *source)
{
    const char *profile = str_after(source, "login:"), *setting = str_after(source, "setting:");
    AUTO_FREE char *settings_file = setting ? str_copy_n(setting, strcspn(setting, "#")) : NULL;
    const char *path = settings_file ?: str_after(source, "file:");
    if (profile)
        return login_path(profile);
    if (!path || path[0] == '/')
        return str_copy(path);
    AUTO_FREE char *home = path_home();
    return path_join(home, str_after(path, "~/") ?: path);
}

static int read_file(const char *source, struct secret *out, struct error *err)
{
    AUTO_FREE char *path = file_of(source);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, OUTPUT_MAX_BYTES, &text, err) < 0)
        return -1;
    return take_first_line(buffer_text(&text), out, err);
}

/* A header's value may start with its scheme, which is no part of the secret. */
static int read_setting(const char *source, struct secret *out, struct error *err)
{
    enum { SETTINGS_FILE_MAX_BYTES = 64 << 20 };
    AUTO_FREE char *path = file_of(source);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, SETTINGS_FILE_MAX_BYTES, &text, err) < 0)
        return -1;
    AUTO_DOC struct doc *settings = settings_parse(settings_format_of(path), buffer_bytes(&text), err);
    const char *pointer = str_after(strchrnul(source, '#'), "#") ?: "",
               *value = doc_as_string(pointer_follow(settings, pointer), NULL);
    if (!value)
        return settings ? error_set(err, "%s has no text at #%s", path, pointer)
                        : error_wrap(err, "%s", path);
    return take_first_line(str_after(value, "Bearer ") ?: value, out, err);
}

/* What it printed is not quoted in an error, which goes to logs. */
int secret_run(const char *line, struct buffer *out, struct error *err)
{
    AUTO_FREE char *home = path_home();
    AUTO_STRINGS struct strings argv = {0};
    AUTO_OUTPUT struct process_output output = {0};
    STRINGS_ADD(&argv, "/bin/sh", "-c", line);
    struct spawn spawn = {.argv = argv.items, .directory = home};
    if (process_run(&spawn, bytes_of(""), OUTPUT_MAX_BYTES, SECRET_TIMEOUT_MS, &output, err) < 0)
        return -1;
    if (output.status != 0)
        return error_set(err, "its command exited with status %d; run it by hand to see why", output.status);
    buffer_add(out, buffer_text(&output.out), output.out.length);
    return 0;
}

static int read_command(const char *line, struct secret *out, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};
    return secret_run(line, &output, err) < 0 ? -1 : take_first_line(buffer_text(&output), out, err);
}

static int read_npm(const char *prefix, struct secret *out, struct error *err)
{
    AUTO(secret_wipe) char *credential = npm_credential(prefix, err);
    return credential ? take_first_line(credential, out, err) : -1;
}

/* A URL's user name with no password may be a token. */
static char *lone_user_of(const char *url)
{
    const char *authority = str_after(url, "https://") ?: "";
    size_t length = strcspn(authority, ":@/");
    return authority[length] == '@' ? http_unescape(authority, length) : NULL;
}

static int read_git(const char *url, const char *directory, struct secret *out, struct error *err)
{
    AUTO_STRINGS struct strings answer = {0};
    AUTO_BUFFER struct buffer output = {0};
    AUTO(secret_wipe) char *question = str_format("url=%s\n\n", url);
    const struct git_run run = {directory, GIT_ARGUMENTS("credential", "fill"), bytes_of(question),
                                .variables = (char *[]){"GIT_TERMINAL_PROMPT=0", NULL}, SECRET_TIMEOUT_MS};
    if (git_run(&run, &output, err) < 0 && err->code != ECHILD)
        return -1;

    strings_split(&answer, buffer_text(&output), "\n");
    const char *password = strings_variable(&answer, "password");
    AUTO(secret_wipe)
    char *user = password ? str_copy(strings_variable(&answer, "username") ?: "") : lone_user_of(url);
    if (!user)
        return error_set(err, "git's credential helpers have none; see `git help credentials`");
    AUTO(secret_wipe) char *pair = str_format("%s:%s", user, password ?: "");
    return take_first_line(pair, out, err);
}

static int read_login(const char *name, const char *rejected, const char *directory, struct secret *out,
                      struct error *err)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_SECRET struct secret token = {0};
    if (profile_load(name, &profile, err) < 0 || login_token(&profile, rejected, directory, &token, err) < 0)
        return -1;
    out->expires = token.expires;
    return take_first_line(token.value, out, err);
}

int secret_read(const char *source, const char *rejected, const char *directory, struct secret *out,
                struct error *err)
{
    const char *rest = source + strcspn(source, ":") + (strchr(source, ':') != NULL);
    *out = (struct secret){0};
    if (str_starts_with(source, "env:"))
        return getenv(rest) ? take_first_line(getenv(rest) ?: "", out, err)
                            : error_set(err, "%s is not set", rest);
    if (str_starts_with(source, "file:"))
        return read_file(source, out, err);
    if (str_starts_with(source, "setting:"))
        return read_setting(source, out, err);
    if (str_starts_with(source, "command:"))
        return read_command(rest, out, err);
    if (str_starts_with(source, "git:"))
        return read_git(rest, directory, out, err);
    if (str_starts_with(source, "npm:"))
        return read_npm(rest, out, err);
    if (str_equal(source, "aws:"))
        return secret_of_aws(out, err);
    if (str_starts_with(source, "login:"))
        return read_login(rest, rejected, directory, out, err);
    return error_set(err, "its source is not env:NAME, file:PATH or command:LINE");
}

char *secret_at_hand(const char *source)
{
    AUTO_SECRET struct secret secret = {0};
    if (source && (str_starts_with(source, "env:") || str_starts_with(source, "file:") ||
                   str_starts_with(source, "setting:")))
        secret_read(source, NULL, NULL, &secret, &(struct error){0});
    return TAKE(secret.value);
}

uint64_t secret_stamp(const char *source)
{
    AUTO_FREE char *path = file_of(source);
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return 0;
    const uint64_t facts[] = {status.st_ino, (uint64_t)status.st_size, (uint64_t)status.st_ctim.tv_sec,
                              (uint64_t)status.st_ctim.tv_nsec};
    return bytes_hash((struct bytes){(const uint8_t *)facts, sizeof(facts)}) | 1;
}

bool secret_exists(const char *source)
{
    const char *variable = str_after(source, "env:");
    if (variable)
        return !str_equal(getenv(variable) ?: "", "");
    AUTO_FREE char *path = file_of(source);
    return !path || path_exists(AT_FDCWD, path);
}

void secret_forbid_core_dumps(void)
{
    /* The core size limit is 1 byte, because the kernel ignores a limit of 0 when dumps are piped to a
     * program. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_CORE, &limit) == 0 && limit.rlim_max > 0)
        limit.rlim_cur = 1;
    setrlimit(RLIMIT_CORE, &limit);
}

void search_path_without(const char *project, struct strings *folders)
{
    AUTO_FREE char *home = path_home();
    strings_split(folders, getenv("PATH") ?: "", ":");
    for (size_t i = folders->count; i-- > 0;) {
        AUTO_FREE char *real = realpath(folders->items[i], NULL);
        if (folders->items[i][0] != '/' ||
            (!path_below(home, project) && path_below(real ?: folders->items[i], project)))
            strings_remove(folders, i);
    }
}

void secret_leave_project(const char *project)
{
    AUTO_STRINGS struct strings folders = {0};
    search_path_without(project, &folders);
    AUTO_FREE char *path = strings_join(&folders, ":");
    setenv("PATH", *path ? path : "/usr/bin:/bin", 1);
}
