#include <unistd.h>

#include "../command.h"
#include "weir/sandbox.h"

struct examination {
    char *scratch; /* a folder in the state folder, so on the file system that sessions use */
    bool container_works;
    struct sandbox_limits limits;
};

/* Returns what it found, with a further line for each limit of it, or NULL with the cause and the remedy. */
typedef const char *examine(struct examination *examination, struct error *err);

static const char *found_if(bool condition, const char *finding)
{
    return condition ? finding : NULL;
}

static bool has_program(const char *name, struct error *err)
{
    AUTO_FREE char *path = path_find_program(name, NULL);
    if (!path)
        error_format_set(err, "%s is not on PATH; as root, run: apt install %s", name, name);
    return path != NULL;
}

static const char *examine_folders(struct examination *examination, struct error *err)
{
    AUTO_FREE char *runtime = path_runtime();
    AUTO_FD int sockets = dir_open_private(runtime, err);
    if (sockets >= 0 && dir_make(AT_FDCWD, examination->scratch, 0700, err) == 0)
        return "the state and runtime folders can be written";
    error_format_wrap(err, "mend this, or point XDG_STATE_HOME and XDG_RUNTIME_DIR elsewhere");
    return NULL;
}

static const char *examine_configuration(UNUSED struct examination *examination, struct error *err)
{
    AUTO_PROJECT struct project project = {0};
    project_find(NULL, &project, err);
    AUTO_CONFIG struct config *config = config_load(project.root, err);
    return found_if(config, "valid");
}

static const char *examine_git(UNUSED struct examination *examination, struct error *err)
{
    return found_if(has_program("git", err), "installed");
}

static bool container_runs(struct examination *examination, enum sandbox_runtime runtime,
                           const struct sandbox_plan *plan, struct sandbox_limits *limits, struct error *err)
{
    AUTO_FREE char *project = path_join(examination->scratch, "project");
    struct sandbox_options options = {
        .runtime = runtime, .folder = examination->scratch, .project = project, .on_image = plan->image_root};
    return sandbox_try(&options, plan, limits, err) == 0;
}

static const char *examine_container(struct examination *examination, struct error *err)
{
    struct sandbox_plan plan = {.memory_bytes = 1 << 30, .processes = 1024};
    examination->container_works =
        container_runs(examination, SANDBOX_BUBBLEWRAP, &plan, &examination->limits, err);
    return found_if(examination->container_works, "namespaces, firewall, bubblewrap and seccomp work");
}

static const char *examine_landlock(UNUSED struct examination *examination, struct error *err)
{
    error_format_set(err,
                     "weir's helpers have only seccomp, and [commands] allow cannot work; boot Linux 5.19 "
                     "or later with landlock in its lsm= list");
    return found_if(confine_landlock_version() >= 2, "confines weir's helpers, and keeps [commands] allow");
}

static const char *examine_overlays(struct examination *examination, struct error *err)
{
    AUTO_FREE char *empty = path_join(examination->scratch, "image");
    struct sandbox_limits limits;
    if (dir_make(AT_FDCWD, empty, 0700, err) == 0 &&
        container_runs(examination, SANDBOX_BUBBLEWRAP, &(struct sandbox_plan){.image_root = empty}, &limits,
                       err))
        return "toolchains and images take each session's changes";
    error_format_wrap(err, "toolchains are read-only inside");
    return NULL;
}

static const char *examine_limits(struct examination *examination, struct error *err)
{
    error_format_set(err, "no cgroup v2 for this user, so [limits] memory holds for each process and not for "
                          "their sum; run weir under `systemd-run --user --scope`");
    return found_if(examination->limits.memory == SANDBOX_BY_CGROUP, "kept by cgroup v2");
}

static const char *examine_images(UNUSED struct examination *examination, struct error *err)
{
    return found_if(has_program("skopeo", err) && has_program("umoci", err),
                    "skopeo and umoci are installed. On an image:\n"
                    "you are not root, so apt and the like fail\n"
                    "the host's toolchains, locales and /etc are absent");
}

static const char *examine_gvisor(struct examination *examination, struct error *err)
{
    struct sandbox_limits limits;
    return found_if(container_runs(examination, SANDBOX_GVISOR, &(struct sandbox_plan){0}, &limits, err),
                    "--runtime gvisor works. Under it:\n"
                    "a question cannot name the command that asks\n"
                    "[limits] memory and processes need a cgroup\n"
                    "user namespaces cannot be forbidden\n"
                    "file watchers miss what sync and rewind change\n"
                    "the host's sockets in [files] read do not connect\n"
                    "on Debian 12: no /dev/tty, ss or extended attributes");
}

static const struct check {
    const char *name;
    examine *run;
    bool required;
    bool needs_container;
} checks[] = {
    {"folders", examine_folders, .required = true},
    {"configuration", examine_configuration, .required = true},
    {"git", examine_git, .required = true},
    {"container", examine_container, .required = true},
    {"Landlock", examine_landlock},
    {"overlays", examine_overlays, .needs_container = true},
    {"limits", examine_limits, .needs_container = true},
    {"images", examine_images},
    {"gVisor", examine_gvisor, .needs_container = true},
};

/* Returns false when something that weir needs is missing. */
static bool report(const struct check *check, struct examination *examination)
{
    struct error err;
    if (check->needs_container && !examination->container_works) {
        print_toned(TONE_FAINT, "%-8s %-14s needs the container\n", "untried", check->name);
        return true;
    }
    const char *finding = check->run(examination, &err);
    if (finding)
        print_toned(TONE_GOOD, "%-8s ", "ok");
    else
        print_toned(check->required ? TONE_BAD : TONE_WARNING, "%-8s ",
                    check->required ? "FAILED" : "absent");
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, finding ? finding : err.message, "\n");
    print_toned(TONE_PLAIN, "%-14s %s\n", check->name, lines.count ? lines.items[0] : "");
    for (size_t i = 1; i < lines.count; i++)
        print_toned(TONE_FAINT, "%23s - %s\n", "", lines.items[i]);
    return finding || !check->required;
}

static int run(UNUSED const struct arguments *arguments, struct error *err)
{
    AUTO_FREE char *state = path_state();
    AUTO_FREE char *scratch = str_format("%s/doctor-%d", state, getpid());
    struct examination examination = {.scratch = scratch};
    bool healthy = true;
    for (size_t i = 0; i < ARRAY_LENGTH(checks); i++)
        healthy &= report(&checks[i], &examination);
    if (tree_remove(AT_FDCWD, scratch, err) < 0 && healthy)
        return -1;
    print_toned(TONE_STRONG, "\n%s\n",
                healthy ? "weir can run sessions here."
                        : "weir cannot run sessions here until what FAILED is mended.");
    return healthy ? EXIT_DONE : EXIT_REFUSED;
}

const struct command cmd_doctor = {
    .name = "doctor",
    .group = GROUP_SETUP,
    .rank = 10,
    .summary = "check that this machine has what weir needs",
    .details =
        "Starts real containers, and gives the remedy for each thing that does not work. What is marked "
        "absent is optional, and does not change the exit status.",
    .run = run,
};
