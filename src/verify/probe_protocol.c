#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "weir/sys.h"
#include "weir/verify/probe.h"

enum { READ_BYTES = 4096 };

void probe_ask(struct doc *request, struct trial trial)
{
    struct doc *item = doc_append_object(request);
    doc_set_int(item, "kind", trial.kind);
    doc_set_string(item, "target", trial.target);
    doc_set_string(item, "text", trial.text);
    doc_set_int(item, "number", trial.number);
    doc_set_int(item, "as", trial.as);
}

int probe_pipes_open(struct probe_pipes *pipes, struct error *err)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    bool made = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    *pipes = (struct probe_pipes){.theirs = {input[0], output[1]}, .input = input[1], .output = output[0]};
    return made ? 0 : error_errno(err, "making a pipe");
}

void probe_pipes_close(struct probe_pipes *pipes)
{
    fd_close(&pipes->theirs[0]);
    fd_close(&pipes->theirs[1]);
    fd_close(&pipes->input);
    fd_close(&pipes->output);
}

int probe_send(struct probe_pipes *pipes, const struct doc *request, struct error *err)
{
    fd_close(&pipes->theirs[0]);
    fd_close(&pipes->theirs[1]);
    AUTO_FD int input = fd_take(&pipes->input);
    AUTO_BUFFER struct buffer text = {0};
    doc_write(request, DOC_ONE_LINE, &text);
    return fd_write_all(input, buffer_bytes(&text)) < 0 ? error_errno(err, "talking to the probe") : 0;
}

bool probe_read(const struct probe_pipes *pipes, struct buffer *output)
{
    ssize_t length = read(pipes->output, buffer_reserve(output, READ_BYTES), READ_BYTES);
    buffer_commit(output, length > 0 ? (size_t)length : 0);
    return length > 0 && output->length < PROBE_MAX_BYTES;
}

int probe_findings(const struct doc *request, struct bytes output, struct strings *out, struct error *err)
{
    if (output.length == 0)
        return error_set(err, "the probe inside gave no answer");
    AUTO_DOC struct doc *findings = doc_parse(output, err);
    if (!findings)
        return error_wrap(err, "reading the probe's answer");
    if (doc_length(findings) != doc_length(request))
        return error_set(err, "the probe answered %zu of %zu trials", doc_length(findings),
                         doc_length(request));
    for (size_t i = 0; i < doc_length(findings); i++)
        strings_add(out, doc_as_string(doc_at(findings, i), "the probe's answer makes no sense"));
    return 0;
}

enum { BOOT_ID_BYTES = 36 };

/* gVisor makes up small numbers, which without the type could match the host's by chance. */
char *probe_identity(const char *path)
{
    struct stat file;
    struct statfs system;
    if (stat(path, &file) < 0 || statfs(path, &system) < 0)
        return str_copy("");
    /* A namespace's number means something only to one kernel. */
    char boot[BOOT_ID_BYTES + 1] = "";
    AUTO_FD int fd =
        system.f_type == NSFS_MAGIC ? open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0 && read(fd, boot, BOOT_ID_BYTES) < 0)
        return str_copy("");
    return str_format("%" PRIx64 ":%" PRIu64 ":%" PRIu64 ":%s", (uint64_t)system.f_type,
                      (uint64_t)file.st_dev, (uint64_t)file.st_ino, boot);
}
