#include "weir/verify/doctor.h"

#include "container.h"
#include "weir/sandbox/microvm.h"
#include "weir/sys.h"
#include "weir/sys/ids.h"

#include <stdlib.h>
#include <unistd.h>

struct examination {
    const char *project;
    char *scratch; /* a folder in the state folder, so on the file system that sessions use */
    bool container_works;
    struct sandbox_limits limits;
    char *text; /* of a finding that had to be put together */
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

static const char *examine_configuration(struct examination *examination, struct error *err)
{
    AUTO_CONFIG struct config *config = config_load(examination->project, err);
    return found_if(config, "valid");
}

static const char *examine_git(UNUSED struct examination *examination, struct error *err)
{
    return found_if(has_program("git", err), "installed");
}

static bool container_runs(struct examination *examination, enum runtime_kind runtime,
                           const struct sandbox_plan *plan, struct sandbox_limits *limits, struct error *err)
{
    AUTO_FREE char *project = path_join(examination->scratch, "project");
    struct keeper_opening options = {
        .runtime = runtime, .folder = examination->scratch, .project = project, .on_image = plan->image_root};
    return container_try(&options, plan, limits, err) == 0;
}

static const char *examine_container(struct examination *examination, struct error *err)
{
    struct sandbox_plan plan = {.memory_bytes = 1 << 30, .processes = 1024};
    examination->container_works =
        container_runs(examination, RUNTIME_BUBBLEWRAP, &plan, &examination->limits, err);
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
        container_runs(examination, RUNTIME_BUBBLEWRAP, &(struct sandbox_plan){.image_root = empty}, &limits,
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
                    "apt and the like need --sudo\n"
                    "the host's toolchains, locales and /etc are absent");
}

static const char *examine_gvisor(struct examination *examination, struct error *err)
{
    struct sandbox_limits limits;
    examination->text =
        str_format("--runtime gvisor works. Under it:\n%s", runtime_of(RUNTIME_GVISOR)->differences);
    return found_if(container_runs(examination, RUNTIME_GVISOR, &(struct sandbox_plan){0}, &limits, err),
                    examination->text);
}

static void note_if_missing(char *found, const struct error *err, struct strings *missing)
{
    if (!found)
        strings_add(missing, err->message);
    free(found);
}

/* It boots nothing, since that would fetch a kernel. */
static const char *examine_microvm(struct examination *examination, struct error *err)
{
    AUTO_STRINGS struct strings missing = {0};
    AUTO_CONFIG struct config *config = config_load(examination->project, err);
    if (microvm_check_kvm(err) < 0)
        strings_addf(&missing, "KVM is not usable: %s", err->message);
    if (config && config_emulates(config, RUNTIME_MICROVM))
        strings_add(&missing, "[microvm] accelerator asks for emulation, which is no hardware boundary");
    if (config && microvm_choose_sizes(config, &(struct vm_settings){0}, err) < 0)
        strings_add(&missing, err->message);
    if (microvm_count_descriptors(&(uint64_t){0}, err) < 0)
        strings_add(&missing, err->message);
    note_if_missing(microvm_find_qemu(err), err, &missing);
    note_if_missing(microvm_find_virtiofsd(err), err, &missing);
    note_if_missing(microvm_find("depmod", "kmod", err), err, &missing);
    note_if_missing(microvm_find("xz", "xz-utils", err), err, &missing);
    note_if_missing(microvm_find("mke2fs", "e2fsprogs", err), err, &missing);
    AUTO_FREE char *all = strings_join(&missing, "\n");
    error_format_set(err, "%s", all);
    free(examination->text);
    examination->text =
        str_format("KVM is usable; `weir verify --runtime microvm` tries it. In a microVM:\n%s",
                   runtime_of(RUNTIME_MICROVM)->differences);
    return found_if(!missing.count, examination->text);
}

static int do_nothing(UNUSED const void *subject, UNUSED struct error *err)
{
    return 0;
}

static const char *examine_ids(UNUSED struct examination *examination, struct error *err)
{
    if (ids_check(err) == 0 && ids_run(do_nothing, NULL, err) == 0)
        return "has your subordinate ids, so packages can have accounts of their own";
    error_format_wrap(err, "root is the only further account, and neither Docker nor a built image works");
    return NULL;
}

static const char *examine_docker(UNUSED struct examination *examination, struct error *err)
{
    AUTO_STRINGS struct strings programs = {0};
    return found_if(sandbox_docker_programs(&programs, err) == 0 && ids_check(err) == 0,
                    "installed; `weir verify --docker` tries it");
}

static const char *examine_builds(UNUSED struct examination *examination, struct error *err)
{
    return found_if(has_program("buildah", err) && has_program("crun", err) && ids_check(err) == 0,
                    "buildah and crun are installed");
}

static const struct subject {
    const char *name;
    examine *run;
    bool required;
    bool needs_container;
} subjects[] = {
    {"folders", examine_folders, .required = true},
    {"configuration", examine_configuration, .required = true},
    {"git", examine_git, .required = true},
    {"container", examine_container, .required = true},
    {"Landlock", examine_landlock},
    {"overlays", examine_overlays, .needs_container = true},
    {"limits", examine_limits, .needs_container = true},
    {"images", examine_images},
    {"sudo", examine_ids},
    {"Docker", examine_docker},
    {"Dockerfiles", examine_builds},
    {"gVisor", examine_gvisor, .needs_container = true},
    {"microVM", examine_microvm},
};

static struct finding look_at(const struct subject *subject, struct examination *examination,
                              struct error *err)
{
    if (subject->needs_container && !examination->container_works)
        return (struct finding){subject->name, FINDING_UNTRIED, "needs the container"};
    const char *found = subject->run(examination, err);
    return (struct finding){subject->name,
                            found               ? FINDING_OK
                            : subject->required ? FINDING_FAILED
                                                : FINDING_ABSENT,
                            found ?: err->message};
}

int doctor_examine(const char *project, void (*report)(void *owner, const struct finding *finding),
                   void *owner, struct error *err)
{
    AUTO_FREE char *state = path_state(), *scratch = str_format("%s/doctor-%d", state, getpid());
    struct examination examination = {project, scratch};
    bool healthy = true;
    for (size_t i = 0; i < ARRAY_LENGTH(subjects); i++) {
        const struct finding finding = look_at(&subjects[i], &examination, err);
        healthy &= finding.result != FINDING_FAILED;
        report(owner, &finding);
    }
    free(examination.text);
    return ids_remove_tree(AT_FDCWD, scratch, err) < 0 && healthy ? -1 : 0;
}
