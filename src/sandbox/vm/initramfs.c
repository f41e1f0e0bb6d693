/* The guest's first files: init, which is static, and the modules that lead to the rest. */
#include <sys/stat.h>

#include "vm.h"

enum { MEMBER_MAX_BYTES = 64 << 20, CPIO_ALIGNMENT = 4 };

static void align(struct buffer *archive)
{
    while (archive->length % CPIO_ALIGNMENT)
        buffer_add_char(archive, '\0');
}

/* In cpio's "newc" format. Of its thirteen numbers, only the mode, the links and the two sizes matter. */
static void add_member(struct buffer *archive, const char *name, struct bytes content)
{
    size_t name_size = bytes_of(name).length + 1;
    buffer_addf(archive, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x", 0, S_IFREG | 0755, 0, 1, 0,
                content.length, 0, name_size, 0);
    buffer_add(archive, name, name_size);
    align(archive);
    buffer_add(archive, content.data, content.length);
    align(archive);
}

static int add_file(struct buffer *archive, const char *name, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer content = {0};
    if (file_read(AT_FDCWD, path, MEMBER_MAX_BYTES, &content, err) < 0)
        return -1;
    add_member(archive, name, buffer_bytes(&content));
    return 0;
}

int initramfs_write(const char *kernel, const char *path, struct error *err)
{
    AUTO_FREE char *init = helper_path("init"), *folder = path_join(kernel, "boot");
    AUTO_BUFFER struct buffer archive = {0};
    AUTO_STRINGS struct strings modules = {0};
    if (add_file(&archive, path_base(GUEST_BOOT), init, err) < 0 ||
        dir_list(AT_FDCWD, folder, &modules, err) < 0)
        return -1;
    for (size_t i = 0; i < modules.count; i++) {
        AUTO_FREE char *module = path_join(folder, modules.items[i]);
        if (add_file(&archive, modules.items[i], module, err) < 0)
            return -1;
    }
    add_member(&archive, "TRAILER!!!", bytes_of(""));
    return file_replace(AT_FDCWD, path, buffer_bytes(&archive), 0644, DURABLE_ACROSS_KILL, err);
}
