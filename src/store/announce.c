#include "weir/store.h"

#include "weir/sys.h"

char *store_bell_path(void)
{
    AUTO_FREE char *state = path_state();
    return path_join(state, "changed");
}

void store_announce(void)
{
    /* Watchers are woken when this file is closed. Without a state folder there are no watchers. */
    AUTO_FREE char *path = store_bell_path();
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    fd_close(&fd);
}
