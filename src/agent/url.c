/* The two kinds of URL that gates and logins meet: a git remote and a login page. */
#include "weir/agent.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "weir/sys.h"
#include "weir/sys/git.h"

enum { GIT_OUTPUT_MAX_BYTES = 1 << 20, GIT_TIMEOUT_MS = 30 * 1000, HTTPS_PORT = 443 };

static bool consists_of(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

static void choose_url(struct remote *remote)
{
    char place[PATTERN_TEXT_SIZE];
    target_format(&remote->target, place);
    if (remote->target.port == HTTPS_PORT)
        *strrchr(place, ':') = '\0';
    free(remote->url);
    remote->url = str_format("https://%s%s", place, remote->path);
}

static void note_ssh(const char *authority, const char *path, struct remote *out)
{
    const char *port = strrchr(authority, ':');
    bool has_port = port && !strpbrk(port, "]@");
    out->ssh_destination = str_copy_n(authority, has_port ? (size_t)(port - authority) : strlen(authority));
    out->ssh_port = has_port ? out->target.port : 0;
    out->ssh_path = str_copy(path + (*path == ':' || str_starts_with(path, "/~")));
    out->target.port = HTTPS_PORT;
}

/* No message quotes the URL, which may hold a token. */
int remote_parse(const char *url, struct remote *out, struct error *err)
{
    const char *https = str_after(url, "https://"), *ssh = str_after(url, "ssh://");
    bool scp_form = !strstr(url, "://") && url[strcspn(url, ":/")] == ':';
    *out = (struct remote){.over_ssh = !https};
    if ((!https && !ssh && !scp_form) || strpbrk(url, "\r\n"))
        return error_set(err, "the remote is not an HTTPS or ssh URL");

    const char *start = https ?: ssh ?: url, *end = start + strcspn(start, scp_form ? ":" : "/");
    AUTO(secret_wipe) char *authority = str_copy_n(start, (size_t)(end - start));
    const char *at = strrchr(authority, '@'), *path = end + strspn(end, ":/");
    if (target_parse(at ? at + 1 : authority, &out->target, err) < 0)
        return error_set(err, "the remote's host is not a valid name");
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    if (!length || !consists_of(path, ALPHANUMERIC "/._~%+-"))
        return error_set(err, "the remote's path is empty, or has unusual characters");

    if (out->over_ssh)
        note_ssh(authority, end, out);
    out->path = str_format("/%.*s", (int)length, path);
    choose_url(out);
    out->written = str_copy(url);
    return 0;
}

/* A git that fails has no lines to give. */
static int ask_git(const char *root, const char *const *arguments, struct strings *lines, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};
    if (git_run(&(struct git_run){root, arguments, .timeout_ms = GIT_TIMEOUT_MS}, &output, err) < 0 &&
        err->code != ECHILD)
        return -1;
    strings_split(lines, buffer_text(&output), "\n");
    return 0;
}

static void start_ssh_command(const char *root, const struct remote *remote, struct strings *out)
{
    AUTO_STRINGS struct strings configured = {0};
    if (!getenv("GIT_SSH_COMMAND"))
        ask_git(root, GIT_ARGUMENTS("config", "core.sshCommand"), &configured, &(struct error){0});
    STRINGS_ADD(out, "/bin/sh", "-c");
    strings_addf(out, "%s \"$@\"",
                 getenv("GIT_SSH_COMMAND")
                     ?: configured.count ? configured.items[0]
                                         : "exec \"${GIT_SSH:-ssh}\"");
    STRINGS_ADD(out, "ssh", "-oBatchMode=yes", "-oConnectTimeout=15", "-oForwardAgent=no", "-oForwardX11=no",
                "-oClearAllForwardings=yes", "-oSendEnv=-*", "-oRequestTTY=no");
    if (remote->ssh_port)
        strings_addf(out, "-p%u", remote->ssh_port);
}

void remote_ssh_command(const char *root, const struct remote *remote, const char *service,
                        struct strings *out)
{
    start_ssh_command(root, remote, out);
    STRINGS_ADD(out, "--", remote->ssh_destination);
    strings_addf(out, "%s '%s'", service, remote->ssh_path);
}

/* Only an alias is replaced. A real name may lead ssh to another, as github.com does to ssh.github.com. */
static void follow_alias(const char *root, struct remote *remote)
{
    AUTO_STRINGS struct strings command = {0}, lines = {0};
    AUTO_OUTPUT struct process_output output = {0};
    AUTO_FREE char *home = path_home(), *below = str_format(".%s", remote->target.host.text);
    start_ssh_command(root, remote, &command);
    STRINGS_ADD(&command, "-G", "--", remote->ssh_destination);
    process_run(&(struct spawn){.argv = command.items, .directory = home}, bytes_of(""), GIT_OUTPUT_MAX_BYTES,
                GIT_TIMEOUT_MS, &output, &(struct error){0});
    strings_split(&lines, buffer_text(&output.out), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *name = str_after(lines.items[i], "hostname ");
        struct host host;
        if (name && !str_ends_with(name, below) && host_from_wire(name, strlen(name), &host))
            remote->target.host = host;
    }
    choose_url(remote);
}

int remote_of_project(const char *root, struct remote *out, struct error *err)
{
    AUTO_STRINGS struct strings names = {0}, urls = {0}, configured = {0};
    if (ask_git(root, GIT_ARGUMENTS("remote"), &names, err) < 0)
        return -1;
    const char *name = names.count == 1 ? names.items[0] : "origin";
    if (ask_git(root, GIT_ARGUMENTS("remote", "get-url", "--", name), &urls, err) < 0)
        return -1;
    if (!urls.count)
        return error_set(err, "the project has no remote named origin; add one with `git remote add`");
    if (remote_parse(urls.items[0], out, err) < 0)
        return -1;
    AUTO_FREE char *key = str_format("remote.%s.url", name);
    if (ask_git(root, GIT_ARGUMENTS("config", "--get-all", key), &configured, err) == 0 && configured.count &&
        !str_equal(configured.items[0], out->written) && fnmatch("http*://*@*", configured.items[0], 0) != 0)
        out->short_form = str_copy(configured.items[0]);
    if (out->over_ssh)
        follow_alias(root, out);
    return 0;
}

void remote_release(struct remote *remote)
{
    free(remote->path);
    free(remote->url);
    secret_wipe(&remote->written);
    free(remote->short_form);
    free(remote->ssh_destination);
    free(remote->ssh_path);
    *remote = (struct remote){0};
}

static uint16_t callback_port(const char *url)
{
    static const char *const openings[] = {
        "redirect_uri=http%3A%2F%2Flocalhost%3A",
        "redirect_uri=http%3A%2F%2F127.0.0.1%3A",
        "redirect_uri=http://localhost:",
        "redirect_uri=http://127.0.0.1:",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(openings); i++) {
        const char *found = strcasestr(url, openings[i]);
        unsigned long port = found ? strtoul(found + strlen(openings[i]), NULL, 10) : 0;
        if (port && port <= UINT16_MAX)
            return (uint16_t)port;
    }
    return 0;
}

bool login_page_check(const char *url, const struct strings *hosts, uint16_t *callback)
{
    const char *rest = str_after(url, "https://");
    if (!rest || strlen(url) > LOGIN_URL_MAX_BYTES || !consists_of(url, ALPHANUMERIC "/._~%+-:?&=,@*"))
        return false;
    AUTO_FREE char *host = str_copy_n(rest, strcspn(rest, "/"));
    *callback = callback_port(url);
    return strings_contain(hosts, host);
}
