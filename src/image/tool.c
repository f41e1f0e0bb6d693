/* Running skopeo and umoci: watched, bounded, and explained when they fail. */
#include "image_private.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { WATCH_INTERVAL_MS = 400, OUTPUT_MAX_BYTES = 1 << 20 };

int tool_progress(const struct image_request *request, const char *text, struct error *err)
{
    if (request->progress && !request->progress(request->owner, text))
        return error_coded(err, EINTR, "the pull was interrupted");
    return 0;
}

static int check_on(const struct tool_run *run, int64_t started, struct error *err)
{
    struct statvfs disk;
    if (statvfs(run->draft, &disk) == 0 && (uint64_t)disk.f_bavail * disk.f_frsize < IMAGE_SPARE_DISK_BYTES)
        return error_coded(err, ENOSPC,
                           "the disk of the image cache has less than %s free; `weir images prune` may help",
                           size_label(IMAGE_SPARE_DISK_BYTES).text);
    uint64_t size = run->shows_size ? tree_disk_use(AT_FDCWD, run->draft) : 0;
    if (size > IMAGE_DOWNLOAD_MAX_BYTES)
        return error_coded(err, EFBIG, "it is larger than the limit of %s",
                           size_label(IMAGE_DOWNLOAD_MAX_BYTES).text);
    struct label extent =
        run->shows_size ? size_label(size) : duration_label((clock_steady_ms() - started) / 1000);
    AUTO_FREE char *text = str_format("%s %s (%s)", run->doing, run->request->reference, extent.text);
    return tool_progress(run->request, text, err);
}

static int read_back(int fd, struct buffer *out, struct error *err)
{
    lseek(fd, 0, SEEK_SET);
    return fd_read_all(fd, OUTPUT_MAX_BYTES, out, err);
}

/* The last line says what went wrong; skopeo wraps it as time="..." level=fatal msg="...". */
static int explain(int errors, int status, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings lines = {0};
    read_back(errors, &text, err);
    strings_split(&lines, buffer_text(&text), "\n");
    if (lines.count == 0)
        return error_set(err, "it ended with status %d", status);
    char *last = str_trim(lines.items[lines.count - 1]);
    char *message = strstr(last, "msg=\"");
    if (!message)
        return error_set(err, "%s", last);
    message += strlen("msg=\"");
    char *to = message;
    for (const char *from = message; *from && *from != '"'; from++)
        *to++ = *from == '\\' && (from[1] == '"' || from[1] == '\\') ? *++from : *from;
    return error_set(err, "%.*s", (int)(to - message), message);
}

int tool_run(const struct tool_run *run, struct error *err)
{
    AUTO_FD int out = fd_in_memory("a tool's output", bytes_of(""), err);
    AUTO_FD int errors = fd_in_memory("a tool's errors", bytes_of(""), err);
    const struct fd_move streams[] = {{out, STDOUT_FILENO}, {errors, STDERR_FILENO}};
    const struct spawn spawn = {.argv = run->argv, .fds = streams, .fd_count = ARRAY_LENGTH(streams)};
    struct process process;
    if (out < 0 || errors < 0 || process_spawn(&spawn, &process, err) < 0)
        return -1;

    int64_t started = clock_steady_ms();
    int result;
    while ((result = check_on(run, started, err)) == 0 &&
           fd_wait(process.pidfd, POLLIN, WATCH_INTERVAL_MS) == 0)
        continue;
    int status = process_finish(&process, 0);
    if (result < 0)
        return -1;
    if (status != 0)
        return explain(errors, status, err);
    return run->out ? read_back(out, run->out, err) : 0;
}
