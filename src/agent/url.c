/* The two kinds of URL that gates and logins meet: a git remote and a login page. */
#include "weir/agent.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "weir/sys.h"
#include "weir/sys/git.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { GIT_OUTPUT_MAX_BYTES = 1 << 20, GIT_TIMEOUT_MS = 30 * 1000, HTTPS_PORT = 443 };

static bool consists_of(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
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
        out->target.port = HTTPS_PORT;
    char place[PATTERN_TEXT_SIZE];
    target_format(&out->target, place);
    if (out->target.port == HTTPS_PORT)
        *strrchr(place, ':') = '\0';
    out->path = str_format("/%.*s", (int)length, path);
    out->url = str_format("https://%s%s", place, out->path);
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

int remote_of_project(const char *root, struct remote *out, struct error *err)
{
    AUTO_STRINGS struct strings names = {0}, urls = {0};
    if (ask_git(root, GIT_ARGUMENTS("remote"), &names, err) < 0)
        return -1;
    const char *name = names.count == 1 ? names.items[0] : "origin";
    if (ask_git(root, GIT_ARGUMENTS("remote", "get-url", "--", name), &urls, err) < 0)
        return -1;
    if (!urls.count)
        return error_set(err, "the project has no remote named origin; add one with `git remote add`");
    return remote_parse(urls.items[0], out, err);
}

void remote_release(struct remote *remote)
{
    free(remote->path);
    free(remote->url);
    secret_wipe(&remote->written);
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
