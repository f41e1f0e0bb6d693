/* Bringing a file of this machine's to the program: it is copied in, and its path inside is pasted. Only a
 * key of the user's reads a file or the clipboard. */
#include "terminal.h"

#include <event2/event.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CLIPBOARD_PATIENCE_SECONDS = 5 };

static void paste_path(struct view *view, struct message *reply, const struct error *failure)
{
    const struct terminal_tab *tab = (struct terminal_tab *)view;
    const char *path = reply ? BODY(reply, service_put_reply)->text : NULL;
    if (failure) {
        ui_fail(view->ui, "The file was not copied in", failure->message);
    } else if (tab->viewer && tab->live && !tab->lost) {
        terminal_paste(tab->viewer, bytes_of(path));
        ui_say(view->ui, ROLE_GOOD, "copied in as %s", path);
    }
}

/* The name loses whatever would need quoting, so that every program reads the path in the same way. */
static void copy_in(struct terminal_tab *tab, int fd, const char *name)
{
    static const struct view_call putting = {"copying a file in", paste_path};
    AUTO_FREE char *plain = str_copy(name);
    for (char *at = plain; *(at += strspn(at, ALPHANUMERIC "._-"));)
        *at = '-';
    view_call(&tab->view, &putting,
              with_fd(MESSAGE(service_put, about_session(tab->view.session), .name = plain), &fd));
}

/* A pasted path */

static char *from_url(const char *url)
{
    struct buffer path = {0};
    for (const char *at = url; *at; at++) {
        bool escaped = *at == '%' && strspn(at + 1, "0123456789abcdefABCDEF") >= 2;
        buffer_add_char(&path, (char)(escaped ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at));
        at += escaped ? 2 : 0;
    }
    return buffer_take(&path);
}

static char *without_quoting(const char *text)
{
    struct buffer path = {0};
    char quote = 0;
    for (const char *at = text; *at; at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"')
            quote = (char)(quote ? 0 : *at);
        else
            buffer_add_char(&path, *(at += *at == '\\' && quote != '\'' && at[1]));
    }
    return buffer_take(&path);
}

/* Terminals drop a file as it is, quoted, with backslashes, or as a URL. Returns NULL for any other text. */
static char *named_file(struct bytes pasted, struct stat *status)
{
    if (pasted.length > PATH_MAX)
        return NULL;
    AUTO_FREE char *copy = str_copy_n((const char *)pasted.data, pasted.length), *home = path_home();
    AUTO_STRINGS struct strings readings = {0};
    const char *text = str_trim(copy), *url = str_after(text, "file://");
    strings_add(&readings, text);
    strings_take(&readings, url ? from_url(url + strcspn(url, "/")) : without_quoting(text));
    for (size_t i = 0; i < readings.count; i++) {
        const char *in_home = str_after(readings.items[i], "~/");
        AUTO_FREE char *path = in_home ? path_join(home, in_home) : str_copy(readings.items[i]);
        if (path[0] == '/' && stat(path, status) == 0 && S_ISREG(status->st_mode))
            return TAKE(path);
    }
    return NULL;
}

static void answer_offer(struct view *view, char key)
{
    struct terminal_tab *tab = (struct terminal_tab *)view;
    AUTO_FD int fd = key == 'y' ? open(tab->pasted_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct error err;
    if (fd >= 0) {
        copy_in(tab, fd, path_base(tab->pasted_path));
    } else if (key == 'y') {
        error_format_errno(&err, "%s", tab->pasted_path);
        ui_fail(view->ui, "The file was not copied in", err.message);
    } else if (tab->viewer) {
        terminal_paste(tab->viewer, bytes_of(tab->pasted));
    }
}

bool files_offer(struct terminal_tab *tab, struct bytes pasted)
{
    struct stat status;
    bool shares_files = tab->view.session->mode == MODE_TRUSTED && !client_is_remote();
    AUTO_FREE char *path = shares_files ? NULL : named_file(pasted, &status);
    if (!path)
        return false;
    AUTO_FREE char *text = str_format("%s is a file of this machine, of %s. The agent could read a copy, and "
                                      "send it to any host that it may reach.",
                                      path, size_label((uint64_t)status.st_size).text);
    free(tab->pasted);
    tab->pasted = str_copy_n((const char *)pasted.data, pasted.length);
    str_replace(&tab->pasted_path, path);
    view_choose(&tab->view, "Copy this file into the session?", text, "yp",
                (const char *const[]){"copy it in", "paste only the text"}, answer_offer);
    return true;
}

/* The clipboard's image */

struct clipboard_read {
    struct process tool;
    struct event *ended;
    int image;
};

static void clipboard_free(struct clipboard_read *reading)
{
    if (!reading)
        return;
    if (reading->ended)
        event_free(reading->ended);
    process_finish(&reading->tool, 0);
    fd_close(&reading->image);
    free(reading);
}

static void on_tool_ended(UNUSED evutil_socket_t fd, short what, void *owner)
{
    static const char signature[] = "\x89PNG";
    struct terminal_tab *tab = owner;
    struct clipboard_read *reading = TAKE(tab->clipboard);
    char start[sizeof signature] = {0};
    if (what & EV_TIMEOUT)
        ui_say(tab->view.ui, ROLE_WARNING, "the clipboard did not answer");
    else if (pread(reading->image, start, strlen(signature), 0) < 0 || !str_equal(start, signature) ||
             lseek(reading->image, 0, SEEK_SET) < 0)
        ui_say(tab->view.ui, ROLE_WARNING, "there is no image on the clipboard");
    else
        copy_in(tab, reading->image, "clipboard.png");
    clipboard_free(reading);
}

static int read_clipboard(struct terminal_tab *tab, struct error *err)
{
    bool wayland = getenv("WAYLAND_DISPLAY");
    char *const *argv =
        wayland ? (char *const[]){"wl-paste", "--type", "image/png", NULL}
                : (char *const[]){"xclip", "-selection", "clipboard", "-target", "image/png", "-out", NULL};
    if (!wayland && !getenv("DISPLAY"))
        return error_set(err, "there is no desktop here, as over ssh; `weir cp` takes a file in");
    AUTO_FREE char *program = path_find_program(argv[0], NULL);
    if (!program)
        return error_set(err, "reading the clipboard needs the package %s",
                         wayland ? "wl-clipboard" : "xclip");
    struct clipboard_read *reading = tab->clipboard = NEW(struct clipboard_read);
    AUTO_FD int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if ((reading->image = fd_in_memory("clipboard", bytes_of(""), err)) < 0 ||
        process_spawn(&(struct spawn){program, argv,
                                      .fds = (struct fd_move[]){{reading->image, STDOUT_FILENO},
                                                                {nowhere, STDERR_FILENO}},
                                      2},
                      &reading->tool, err) < 0)
        return -1;
    reading->ended = event_new(ui_events(tab->view.ui), reading->tool.pidfd, EV_READ, on_tool_ended, tab);
    event_add(reading->ended, &(struct timeval){CLIPBOARD_PATIENCE_SECONDS, 0});
    return 0;
}

void files_paste_image(struct terminal_tab *tab)
{
    struct error err;
    if (tab->clipboard || read_clipboard(tab, &err) == 0)
        return;
    clipboard_free(TAKE(tab->clipboard));
    ui_say(tab->view.ui, ROLE_WARNING, "%s", err.message);
}

void files_release(struct terminal_tab *tab)
{
    clipboard_free(TAKE(tab->clipboard));
    free(tab->pasted);
    free(tab->pasted_path);
}
