#include "spares.h"

#include "layout.h"
#include "weir/sys.h"
#include "weir/work.h"

char *spare_path(const char *project_dir, size_t number)
{
    return number ? str_format("%s/" WORK_SPARE_FOLDER ".%zu", project_dir, number)
                  : path_join(project_dir, WORK_SPARE_FOLDER);
}

char *boot_id(void)
{
    AUTO_FD int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    struct buffer text = {0};
    if (fd >= 0)
        fd_read_all(fd, sizeof(struct label) * 2, &text, &(struct error){0});
    return buffer_take(&text);
}

bool spare_is_whole(const char *spare)
{
    AUTO_FREE char *record = path_join(spare, WORK_SPARE_RECORD);
    return path_exists(AT_FDCWD, record);
}

int spare_lock(const char *spare, bool wait, struct error *err)
{
    AUTO_FREE char *path = str_format("%s.lock", spare);
    return file_lock(AT_FDCWD, path, wait, err);
}

/* The record goes first, so that a kill leaves nothing that could be taken for a whole spare. */
int spare_remove(const char *spare, struct error *err)
{
    AUTO_FREE char *record = path_join(spare, WORK_SPARE_RECORD);
    AUTO_FD int lock = spare_lock(spare, true, err);
    return lock < 0 || tree_remove(AT_FDCWD, record, err) < 0 ? -1 : tree_remove(AT_FDCWD, spare, err);
}

uint64_t work_spares_size(const char *project_dir)
{
    uint64_t size = 0;
    for (size_t i = 0; i < WORK_MAX_SPARES; i++) {
        AUTO_FREE char *spare = spare_path(project_dir, i);
        size += path_exists(AT_FDCWD, spare) ? tree_disk_use(AT_FDCWD, spare) : 0;
    }
    return size;
}

int work_spares_remove(const char *project_dir, struct error *err)
{
    for (size_t i = 0; i < WORK_MAX_SPARES; i++) {
        AUTO_FREE char *spare = spare_path(project_dir, i);
        if (path_exists(AT_FDCWD, spare) && spare_remove(spare, err) < 0)
            return -1;
    }
    return 0;
}
