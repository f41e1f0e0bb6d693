/* Init under the name `sudo`. It takes the real one's usual options, never asks for a password, and keeps the
 * environment. Being static, it reads the account files itself. */
#include <errno.h>
#include <getopt.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../rootfs/rootfs.h"
#include "init.h"
#include "weir/sys.h"

enum { MAX_GROUPS = 256 };

struct wish {
    const char *user, *group;
    bool keeps_home, login, shell, background;
    bool only_asks; /* such as -v */
};

struct account {
    struct passwd entry; /* its texts last until the file is read again */
    gid_t groups[MAX_GROUPS];
    size_t group_count;
};

static int read_options(int argc, char **argv, struct wish *wish, struct error *err)
{
    static const struct option names[] = {{"user", required_argument, NULL, 'u'},
                                          {"group", required_argument, NULL, 'g'},
                                          {"preserve-env", optional_argument, NULL, 'E'},
                                          {"login", no_argument, NULL, 'i'},
                                          {"shell", no_argument, NULL, 's'},
                                          {"set-home", no_argument, NULL, 'H'},
                                          {"non-interactive", no_argument, NULL, 'n'},
                                          {"stdin", no_argument, NULL, 'S'},
                                          {"validate", no_argument, NULL, 'v'},
                                          {"background", no_argument, NULL, 'b'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "+u:g:p:EHisbnSAPkKvlV", names, NULL)) != -1;) {
        if (option == '?')
            return error_set(err,
                             "this sudo takes -u USER, -g GROUP, -E, -H, -i, -s, -b, -n, -S, -k, -l and -v");
        wish->user = option == 'u' ? optarg : wish->user;
        wish->group = option == 'g' ? optarg : wish->group;
        wish->keeps_home = option == 'E' ? !optarg : option != 'H' && wish->keeps_home;
        wish->login |= option == 'i';
        wish->shell |= option == 's';
        wish->background |= option == 'b';
        wish->only_asks |= strchr("vlV", option) || (strchr("kK", option) && optind == argc);
    }
    return optind < argc || wish->login || wish->shell || wish->only_asks
               ? 0
               : error_set(err, "give sudo a command");
}

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* `wanted` is a name, or '#' and a number. */
static bool is_named(const char *wanted, const char *name, unsigned id)
{
    AUTO_FREE char *number = str_format("#%u", id);
    return str_equal(wanted, name) || str_equal(wanted, number);
}

static int find_groups(const char *wanted, struct account *account, struct error *err)
{
    AUTO(close_file) FILE *file = fopen("/etc/group", "re");
    account->groups[account->group_count++] = account->entry.pw_gid;
    for (const struct group *group; file && (group = fgetgrent(file));) {
        if (wanted && is_named(wanted, group->gr_name, group->gr_gid)) {
            account->entry.pw_gid = group->gr_gid;
            wanted = NULL;
        }
        for (char **member = group->gr_mem; *member && account->group_count < MAX_GROUPS; member++)
            if (str_equal(*member, account->entry.pw_name))
                account->groups[account->group_count++] = group->gr_gid;
    }
    return wanted ? error_set(err, "sudo: unknown group %s", wanted) : 0;
}

static int find_account(const struct wish *wish, struct account *out, struct error *err)
{
    AUTO(close_file) FILE *file = fopen("/etc/passwd", "re");
    for (const struct passwd *entry; file && (entry = fgetpwent(file));) {
        if (is_named(wish->user, entry->pw_name, entry->pw_uid)) {
            out->entry = *entry;
            return find_groups(wish->group, out, err);
        }
    }
    return error_set(err, "sudo: unknown user %s", wish->user);
}

static void set_variables(const struct wish *wish, const struct passwd *account)
{
    AUTO_FREE char *uid = str_format("%u", getuid()), *gid = str_format("%u", getgid());
    AUTO_FREE char *path =
        str_format(SANDBOX_PROGRAMS ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:%s",
                   getenv("PATH") ?: "/bin");
    setenv("SUDO_USER", getenv("USER") ?: "", 1);
    setenv("SUDO_UID", uid, 1);
    setenv("SUDO_GID", gid, 1);
    setenv("USER", account->pw_name, 1);
    setenv("LOGNAME", account->pw_name, 1);
    setenv("PATH", path, 1);
    if (!wish->keeps_home || wish->login)
        setenv("HOME", account->pw_dir, 1);
    unsetenv("NPM_CONFIG_PREFIX"); /* which would put root's files into the user's home */
}

static int run(const struct wish *wish, const struct passwd *account, char **words, struct error *err)
{
    for (; *words && strchr(*words, '=') && **words != '/'; words++)
        putenv(*words);
    AUTO_STRINGS struct strings argv = {0}, command = {0};
    strings_add_all(wish->login || wish->shell ? &command : &argv, words);
    if (wish->login || wish->shell)
        strings_add(&argv, wish->login ? account->pw_shell : getenv("SHELL") ?: "/bin/sh");
    if (wish->login)
        strings_add(&argv, "-l");
    if (wish->login && chdir(account->pw_dir) < 0)
        say("sudo: cannot enter %s", account->pw_dir);
    if (command.count) {
        strings_add(&argv, "-c");
        strings_take(&argv, strings_quoted(&command));
    }
    if (!argv.count)
        return error_set(err, "give sudo a command");
    if (wish->background && fork() > 0)
        _exit(0);
    execvp(argv.items[0], argv.items);
    return errno == ENOENT ? error_set(err, "sudo: %s: command not found", argv.items[0])
                           : error_errno(err, "sudo: %s", argv.items[0]);
}

int sudo_main(int argc, char **argv, struct error *err)
{
    if (!path_exists(AT_FDCWD, ROOTFS_SUDO_MARK) && !str_equal(argv[0], SANDBOX_AS_ROOT)) {
        if (path_exists(AT_FDCWD, ROOTFS_INIT))
            kill(1, INIT_WANTS_SUDO);
        return error_set(
            err,
            "this session has no sudo. The user has been alerted, and can give it with `weir resume %s "
            "--sudo`, "
            "which restarts the session; tell them why you need it. Or install into ~/.local or the project",
            getenv("WEIR_SESSION") ?: "NAME");
    }
    struct wish wish = {.user = "root"};
    struct account account = {0};
    if (read_options(argc, argv, &wish, err) < 0 || find_account(&wish, &account, err) < 0)
        return -1;
    if (wish.only_asks)
        return puts("This session's sudo runs any command, with no password.") < 0;
    const struct passwd *entry = &account.entry;
    set_variables(&wish, entry);
    bool stays = entry->pw_uid && entry->pw_uid == geteuid() && entry->pw_gid == getegid();
    if (!stays && sandbox_become(entry->pw_uid, entry->pw_gid, account.groups, account.group_count, err) < 0)
        return -1;
    return run(&wish, entry, argv + optind, err);
}
