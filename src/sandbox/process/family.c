#include "family.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "weir/sys.h"

enum { PROC_FILE_MAX_BYTES = 64 << 20, END_POLL_US = 500, END_MAX_MS = 30000 };

void pids_release(struct pids *pids)
{
    free(pids->items);
    *pids = (struct pids){0};
}

static void read_task_file(pid_t thread, const char *name, struct buffer *out)
{
    AUTO_FREE char *path = str_format("/proc/%d/task/%d/%s", thread, thread, name);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct error gone;
    if (fd >= 0)
        fd_read_all(fd, PROC_FILE_MAX_BYTES, out, &gone);
}

void family_threads(pid_t process, struct pids *out)
{
    AUTO_FREE char *path = str_format("/proc/%d/task", process);
    DIR *tasks = opendir(path);
    if (!tasks)
        return;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        if (entry->d_name[0] != '.')
            *ARRAY_PUSH(out->items, out->count) = (pid_t)strtol(entry->d_name, NULL, 10);
    closedir(tasks);
}

static void add_children(pid_t process, struct pids *out)
{
    AUTO_PIDS struct pids threads = {0};
    family_threads(process, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        AUTO_BUFFER struct buffer children = {0};
        read_task_file(threads.items[i], "children", &children);
        char *rest = children.data;
        for (long child; rest && (child = strtol(rest, &rest, 10)) > 0;)
            *ARRAY_PUSH(out->items, out->count) = (pid_t)child;
    }
}

void family_descendants(pid_t process, struct pids *out)
{
    size_t next = out->count;
    add_children(process, out);
    for (; next < out->count; next++)
        add_children(out->items[next], out);
}

char family_state(pid_t thread)
{
    AUTO_BUFFER struct buffer stat = {0};
    read_task_file(thread, "stat", &stat);
    const char *name_end = strrchr(buffer_text(&stat), ')');
    if (!name_end || !name_end[1])
        return 'X';
    return name_end[2];
}

/* Returns how many took the signal. */
static size_t signal_descendants(int signal)
{
    AUTO_PIDS struct pids all = {0};
    family_descendants(getpid(), &all);
    size_t reached = 0;
    for (size_t i = 0; i < all.count; i++)
        reached += kill(all.items[i], signal) == 0;
    return reached;
}

void family_signal(int signal)
{
    signal_descendants(signal);
}

void family_end(void)
{
    int64_t deadline = clock_steady_ms() + END_MAX_MS;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (;;) {
        pid_t reaped = waitpid(-1, NULL, WNOHANG | __WALL);
        if (reaped > 0)
            continue;
        if (reaped < 0 || signal_descendants(SIGKILL) == 0 || clock_steady_ms() > deadline)
            return;
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = END_POLL_US * 1000L});
    }
}
