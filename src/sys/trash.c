#include "weir/sys.h"
#include "weir/sys/ids.h"

#include <stdio.h>
#include <stdlib.h>

int trash_put(const char *trash, const char *path, struct error *err)
{
    if (!path_exists(AT_FDCWD, path))
        return 0;
    AUTO_FREE char *word = random_word(10);
    AUTO_FREE char *place = path_join(trash, word);
    if (dir_make(AT_FDCWD, trash, 0700, err) == 0 && rename(path, place) == 0)
        return 0;
    return ids_remove_tree(AT_FDCWD, path, err);
}

void trash_empty(const char *trash)
{
    struct error ignored;
    AUTO_FD int folder = dir_open(AT_FDCWD, trash, &ignored);
    AUTO_FREE char *lock_path = str_format("%s.lock", trash);
    AUTO_FD int lock = folder < 0 ? -1 : file_lock(AT_FDCWD, lock_path, true, &ignored);
    AUTO_STRINGS struct strings names = {0};
    if (lock >= 0)
        dir_list(folder, ".", &names, &ignored);
    for (size_t i = 0; i < names.count; i++)
        ids_remove_tree(folder, names.items[i], &ignored);
}
