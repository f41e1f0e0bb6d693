#include "weir/sys.h"

#include <unistd.h>

static void add_harmless_variables(struct strings *out)
{
    static const char *const prefixes[] = {
        "LANG=", "LC_", "TZ=", "ASAN_OPTIONS=", "UBSAN_OPTIONS=", "LSAN_OPTIONS="};
    strings_add(out, "PATH=/usr/local/bin:/usr/bin:/bin");
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
            if (str_starts_with(*entry, prefixes[i]))
                strings_add(out, *entry);
}

int helper_spawn_on(int socket, const char *name, enum helper_environment environment, struct process *out,
                    struct error *err)
{
    AUTO_STRINGS struct strings variables = {0};
    if (environment == HELPER_BARE_ENVIRONMENT)
        add_harmless_variables(&variables);
    AUTO_FREE char *program = helper_path(name);
    const struct spawn spawn = {
        .argv = (char *[]){program, NULL},
        .environment = variables.items,
        .fds = &(struct fd_move){socket, HELPER_FD},
        .fd_count = 1,
    };
    return process_spawn(&spawn, out, err) < 0 ? error_wrap(err, "starting weir's %s helper", name) : 0;
}

int helper_spawn(const char *name, enum helper_environment environment, struct process *out,
                 struct error *err)
{
    int fds[2];
    if (socket_pair(fds, err) < 0)
        return -1;
    AUTO_FD int ours = fds[0];
    AUTO_FD int theirs = fds[1];
    return helper_spawn_on(theirs, name, environment, out, err) < 0 ? -1 : fd_take(&ours);
}
