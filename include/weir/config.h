/* The configuration: the administrator's, the user's and the repository's files, merged. */
#ifndef WEIR_CONFIG_H
#define WEIR_CONFIG_H

#include "weir/base.h"
#include "weir/policy.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONFIG_ADMIN_PATH "/etc/weir/policy.ini"
#define CONFIG_PROJECT_FILE ".weir.ini"
#define CONFIG_INCLUDE_FILE ".worktreeinclude"

/* For whoever is asked to allow them. */
#define SUDO_EXPOSES "root over the session's own files and your subordinate ids; nothing else on the host"
#define DOCKER_EXPOSES \
    "a Docker engine inside, which lets it reach the kernel's mount, firewall and bridge code"

enum mode { MODE_SANDBOXED, MODE_TRUSTED };
/* Those that a user can name come first, from the weakest. The host is what trusted mode runs on. */
enum runtime_kind { RUNTIME_BUBBLEWRAP, RUNTIME_GVISOR, RUNTIME_MICROVM, RUNTIME_HOST };
enum accelerator { ACCELERATOR_KVM, ACCELERATOR_EMULATION };
enum tripwire_action { TRIPWIRE_ALERT, TRIPWIRE_FREEZE };

const char *mode_name(enum mode mode);
int mode_parse(const char *text, enum mode *out, struct error *err);
const char *runtime_kind_name(enum runtime_kind runtime);
const char *runtime_label(enum runtime_kind runtime, bool emulated); /* as it is shown */
int runtime_kind_parse(const char *text, enum runtime_kind *out, struct error *err);

/* [HOSTPORT:]PORT. Without a HOSTPORT the two are equal. */
struct port_pair {
    uint16_t host, inside;
};

struct port_pairs {
    struct port_pair *items;
    size_t count;
};

int port_pair_parse(const char *text, struct port_pair *out, struct error *err);

/* One line of [resolve] gives one of these for each of its addresses. */
struct resolve_entry {
    struct host name;
    struct address address;
};

/* [gate.NAME] has hosts, and either both of `env` and `secret` or neither. [mcp.NAME] has a command or a URL,
 * and its `allow` are patterns of tools. */
struct gate_config {
    char *name;
    bool is_mcp;
    char *command, *url;
    struct strings hosts; /* canonical patterns */
    struct strings allow; /* canonical request patterns */
    char *env;
    char *secret;           /* env:NAME, file:PATH or command:LINE */
    char *header;           /* or NULL for Authorization */
    char *prefix;           /* of its placeholder, or NULL */
    uint64_t refresh;       /* seconds until the secret is read again; 0 for never */
    bool other_credentials; /* requests that carry some other credential may pass */
    const char *file;
    unsigned line;
};

/* [machine.NAME] has either `ssh`, or `kubernetes` and `image`. */
struct machine_config {
    char *name;
    char *ssh, *weir;
    struct strings gates; /* that may be lent to it */
    char *kubernetes;     /* CONTEXT/NAMESPACE */
    char *image, *template;
    uint64_t disk; /* of a session's volume; 0 lets weir choose */
    const char *file;
    unsigned line;
};

/* One value of a file; each item of a list is a setting of its own. */
struct setting {
    const char *section, *key, *value;
    enum origin origin;
    const char *file; /* NULL for a default */
    unsigned line;
};

struct settings {
    struct setting *items;
    size_t count;
};

/* What it lets happen, in a few words for whoever is asked to trust it. To be freed; NULL if it is plain. */
char *setting_meaning(const struct setting *setting);

struct config_sources;

/* A text that is not set is NULL. Sizes are in bytes and times in seconds. */
struct config {
    struct {
        char *command, *setup; /* shell lines */
        char *agent;           /* the profile for a task */
        struct strings forbid; /* flags of `weir run`, and the keys of their names */
        struct strings env;    /* NAME or NAME=VALUE; a later one wins */
        struct strings gates;  /* names; each may be in `gates` below, or a built-in one */
        struct strings mcp;
        char *image;
        enum mode mode; /* the user's default: see project_mode_load() */
        enum runtime_kind runtime;
        bool nested_namespaces, sudo, docker, hooks;
        struct strings packages; /* names */
        struct strings devices;  /* paths below /dev */
    } session;
    struct {
        uint64_t memory, cpus, disk; /* 0: weir chooses */
        char *kernel;                /* a package file; NULL for the distribution's */
        enum accelerator accelerator;
    } microvm;
    struct {
        uint64_t ask;
        bool open; /* whether `weir open` may be used */
        struct strings presets;
        struct port_pairs host_ports, publish;
    } network;
    struct policy *policy; /* [hosts] and the presets; the hosts of gates are not in it */
    struct resolve_entry *resolve;
    size_t resolve_count;
    struct {
        struct strings read;                        /* absolute paths */
        struct strings with;                        /* absolute paths */
        struct strings copy, hide, worktreeinclude; /* gitignore patterns; never negated */
        struct strings caches;                      /* such patterns, or folders that start with ~/ */
    } files;
    struct {
        char *check; /* a shell line */
    } land;
    struct {
        uint64_t memory, processes, time, checkpoints, tokens; /* 0 for no limit */
    } limits;
    struct {
        uint64_t min_age;
        struct strings deny; /* ECOSYSTEM:NAME, or with @VERSION */
    } packages;
    struct {
        enum tripwire_action action;
        uint64_t upload, refused, deleted; /* 0 for off; `deleted` is a percentage */
        bool tor, doh, decoy;
    } tripwires;
    struct {
        bool restricted; /* if so, only `allow` may start, even when that is empty */
        struct strings allow;
    } commands;
    struct gate_config *gates;
    size_t gate_count;
    struct machine_config *machines;
    size_t machine_count;
    struct {
        char *theme; /* never NULL */
        bool mouse;
    } ui;
    struct {
        bool trusted; /* `weir edit --editor` does not ask */
        bool answers; /* the editor of `weir acp` may answer questions */
    } editor;
    struct settings keys; /* [keys], unchecked: the dashboard knows the names */
    struct {
        bool bell, title, desktop;
    } attention;
    struct {
        bool syslog;
        uint64_t max_size;
    } audit;

    /* Lines that no flag or profile may override, or NULL. */
    const struct setting *forbids_trusted, *requires_runtime, *forbids_nested;

    struct settings in_force;  /* everything above, defaults too, with where it came from */
    struct settings untrusted; /* allowances in the repository's file that wait for `weir trust` */
    struct settings lifted;    /* restrictions that left that file, and stay until `weir trust` */
    struct settings limiting;  /* lists of requests that limit their host, and allow nothing */
    struct strings notices;    /* sentences for standard error on what does not count; safe to print */
    struct strings ignored;    /* those of them that no trust would change */
    struct config_sources *sources;
};

/* `project` is the absolute root of the user's checkout, or NULL for no repository's file. An absent file is
 * an empty one; an invalid file is an error. Returns NULL on failure. */
struct config *config_load(const char *project, struct error *err);
/* The same, as if the repository's file held `project_text`; and the text that it did hold. */
struct config *config_load_with(const char *project, const char *project_text, struct error *err);
const char *config_project_text(const struct config *config);
void config_free(struct config *config);
void config_release(struct config **config);
#define AUTO_CONFIG AUTO(config_release)

const struct gate_config *config_gate(const struct config *config, const char *name);
const struct gate_config *config_mcp(const struct config *config, const char *name);
const struct machine_config *config_machine(const struct config *config, const char *name, struct error *err);
/* Whether one of its files has changed since it was read. */
bool config_is_stale(const struct config *config);
/* Appends the files whose change can change the configuration, present or not. */
void config_paths(const char *project, struct strings *out);
/* The administrator's, the user's or the project's file, to be freed. */
char *config_path(enum origin origin, const char *project);

/* What tells this checkout's .git from any other, or else the plain folder; to be freed, or NULL. */
char *config_repository_identity(const char *project);
/* Moves the trusted copy and the mode to a checkout's new path. They count there only for the same .git. */
void config_kept_follow(const char *old_project, const char *project);

/* One item of a list, in canonical spelling and to be freed; NULL if that key does not take it. */
char *config_check_item(const char *section, const char *name, const char *text, struct error *err);

/* Keeps, as the trusted copy, the repository's file exactly as `config` read it. */
int config_trust(const struct config *config, struct error *err);

/* Edits go to the user's file (ORIGIN_USER), or to the repository's and its trusted copy (ORIGIN_PROJECT).
 * They keep the rest of a file as it is, and trust nothing else in it. Keys and values are in canonical
 * spelling. */
struct config_edit {
    enum origin origin;
    const char *project;
    const char *section, *key;
    const char *value;
    bool copy_only; /* leave the repository's file alone */
};

/* Sets a key, or adds an item to a list. A host's line is found however it is spelled. Returns 1, or 0 if
 * the file said so already. */
int config_add(const struct config_edit *edit, struct error *err);
/* Takes the item `value` out of a list, or with NULL the whole key. Returns 1, or 0 if it was not there. */
int config_remove(const struct config_edit *edit, struct error *err);

/* ---- The policy of a session on another machine ---- */

/* What counts here, as text for that machine. It holds no variable, gate or path of this one's. */
char *config_lend(const struct config *config);
/* Makes that text the policy of a mirror. It then stands in for the user's file and the repository's. */
int config_keep_lent(const char *mirror, const char *text, struct error *err);

/* ---- Presets: the hosts of one service, from config/presets ---- */

/* Where `weir init` looks for a mirror of the service. */
struct preset_mirror {
    struct strings variables; /* that name one; the first points the tools inside at it */
    struct strings files;     /* the tools' settings, the strongest first */
    struct strings words;     /* a line of those with one of these names mirrors */
    char *key;                /* starts the line that replaces the service; or NULL */
};

struct preset {
    char *name;
    struct strings files; /* a project that has one of these probably needs it */
    struct preset_mirror mirror;
    struct policy *policy;
};

/* After a name, this makes it the form that allows only reading. */
#define PRESET_READ ":read"

int preset_check_name(const char *name, struct error *err);
int preset_load(const char *name, struct preset *out, struct error *err);
void preset_release(struct preset *preset);
void preset_names(struct strings *out);
/* The name of a preset that allows `target`, to be freed, or NULL. */
char *preset_for(const struct target *target);

/* ---- The project's mode ---- */

struct project_mode {
    enum mode mode;
    int64_t until; /* Unix seconds at which trusted mode ends; 0 for never */
    char *why;     /* or NULL */
};

/* The mode for new sessions: the last switch while it lasts, else the user's default; always sandboxed when a
 * file forbids trusted mode. */
int project_mode_load(const struct config *config, struct project_mode *out, struct error *err);
int project_mode_save(const char *project, const struct project_mode *mode, struct error *err);
void project_mode_clear(struct project_mode *mode);
/* Fail, naming the file and line, when a file rules the choice out. Call them on --mode and --runtime. */
int config_check_mode(const struct config *config, enum mode mode, struct error *err);
enum runtime_kind config_required_runtime(const struct config *config); /* the weakest that may be used */
bool config_emulates(const struct config *config, enum runtime_kind runtime);
int config_check_runtime(const struct config *config, enum runtime_kind runtime, struct error *err);

#endif
