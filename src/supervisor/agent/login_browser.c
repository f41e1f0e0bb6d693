#include "agent.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../container/container.h"
#include "../network/network.h"

#define INSIDE "/run/weir-browser"

enum { MAX_PAGES = 5 };

static const char opener[] = "#!/bin/sh\nprintf '%s\\n' \"$1\" >" INSIDE "/pages\n";

struct login_browser {
    struct session *session;
    const struct profile *profile;
    int pages; /* a FIFO */
    struct event *readable;
    struct buffer line;
    char *url;
    unsigned opened;
    uint16_t published;
    char *next_url; /* that waits for its callback to be published */
    bool publishing;
};

/* The browser is left to itself: it must outlive the session. */
static void open_on_host(struct session *session, const char *url)
{
    const char *chosen = getenv("BROWSER");
    if (!chosen && !getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY"))
        return;
    AUTO_STRINGS struct strings argv = {0};
    STRINGS_ADD(&argv, "/bin/sh", "-c", "\"$0\" \"$1\" >/dev/null 2>&1 &", chosen ?: "xdg-open", url);
    struct spawn spawn = {.argv = argv.items, .directory = "/", .new_session = true, .outlives_parent = true};
    struct process process;
    struct error ignored; /* the user has been given the URL */
    if (process_spawn(&spawn, &process, &ignored) == 0)
        session_reap(session, &process);
}

static void show_page(struct login_browser *browser)
{
    if (browser->publishing || !browser->next_url)
        return;
    free(browser->url);
    browser->url = TAKE(browser->next_url);
    session_changed(browser->session);
    session_tell(browser->session, "log in at %s", browser->url);
    open_on_host(browser->session, browser->url);
}

static void on_published(struct session *session, void *owner, const struct forward *forward,
                         const struct error *failure)
{
    struct login_browser *browser = owner;
    if (failure)
        session_tell(session, "the login's callback cannot reach the agent: %s", failure->message);
    else if (forward->ports.host != forward->ports.inside)
        session_tell(session, "the login needs port %u, which is in use; free it and log in again",
                     forward->ports.inside);
    browser->publishing = false;
    show_page(browser);
}

static void publish_callback(struct login_browser *browser, uint16_t port)
{
    if (!port || port == browser->published)
        return;
    browser->published = port;
    browser->publishing = true;
    network_forward(browser->session, (struct forward){GATEWAY_PUBLISHED, {port, port}}, on_published,
                    browser);
}

static void offer(struct login_browser *browser, const char *url)
{
    uint16_t callback;
    if (++browser->opened == MAX_PAGES)
        event_del(browser->readable);
    if (!login_page_check(url, &browser->profile->login.hosts, &callback)) {
        session_tell(browser->session, "not opening a page that is not on one of %s's login hosts",
                     browser->profile->name);
        return;
    }
    publish_callback(browser, callback);
    str_replace(&browser->next_url, url);
    show_page(browser);
}

static void on_readable(evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct login_browser *browser = owner;
    char text[LOGIN_URL_MAX_BYTES];
    ssize_t length = read(fd, text, sizeof(text));
    for (ssize_t i = 0; i < length && browser->opened < MAX_PAGES; i++) {
        if (text[i] == '\n') {
            AUTO_FREE char *url = buffer_take(&browser->line);
            offer(browser, url);
        } else if (browser->line.length <= LOGIN_URL_MAX_BYTES) {
            buffer_add_char(&browser->line, text[i]);
        }
    }
}

struct login_browser *login_browser_open(struct session *session, const struct profile *profile,
                                         struct error *err)
{
    if (dir_make(session->dir, "browser", 0700, err) < 0 ||
        file_replace(session->dir, "browser/open", bytes_of(opener), 0700, DURABLE_ACROSS_KILL, err) < 0)
        return NULL;
    mkfifoat(session->dir, "browser/pages", 0600);
    int pages = openat(session->dir, "browser/pages", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (pages < 0) {
        error_format_errno(err, "making the login's pipe");
        return NULL;
    }
    AUTO_FREE char *folder = path_join(session->record.dir, "browser");
    container_mount(session, SANDBOX_READ_ONLY, folder, INSIDE);
    container_setenv(session, "BROWSER", INSIDE "/open");

    struct login_browser *browser = NEW(struct login_browser);
    *browser = (struct login_browser){.session = session, .profile = profile, .pages = pages};
    browser->readable = event_new(session->loop, pages, EV_READ | EV_PERSIST, on_readable, browser);
    return browser;
}

void login_browser_start(struct login_browser *browser)
{
    int64_t port;
    if (browser->profile->login.callback &&
        number_parse(browser->profile->login.callback, 1, UINT16_MAX, &port))
        publish_callback(browser, (uint16_t)port);
    event_add(browser->readable, NULL);
}

const char *login_browser_url(const struct login_browser *browser)
{
    return browser->url;
}

void login_browser_close(struct login_browser *browser)
{
    if (!browser)
        return;
    event_free(browser->readable);
    fd_close(&browser->pages);
    buffer_release(&browser->line);
    free(browser->url);
    free(browser->next_url);
    free(browser);
}
