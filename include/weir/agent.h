/* What real agents need from weir: profiles, credentials that stay outside, and trust in the session's CA. */
#ifndef WEIR_AGENT_H
#define WEIR_AGENT_H

#include "weir/base/doc.h"
#include "weir/config.h"
#include "weir/proto/gateway.h"
#include "weir/proto/secret.h"
#include "weir/proto/terminal.h"

/* Profiles: NAME.ini and the folder NAME/, in the user's agents/ folder or else in weir's */

/* `--agent none` chooses no profile. */
#define PROFILE_NONE "none"

/* Paths are relative to the home. A text that is not set is NULL. */
struct profile {
    char *name;
    char *file;
    char *folder; /* its templates; need not exist */

    struct policy *hosts;
    struct strings gates;         /* each is used if its secret exists */
    struct strings variables;     /* NAME=TEMPLATE */
    struct strings settings;      /* copied in */
    struct strings conversations; /* folders that the project's sessions share */
    char *instructions;           /* the file that gains weir's note */
    bool nested_namespaces;
    char *mcp_file;      /* the JSON file that gains the template mcp.json, for each MCP gate */
    struct strings task; /* the arguments that give it one, as ${task} */
    struct activity_rules activity;

    struct {
        struct strings arguments; /* ${id} is the conversation's */
        struct strings keep;      /* flags of the first run; NAME= takes a value */
        char *history;            /* a file that names the session's conversation, */
        char *id_key;             /* under this JSON key */
    } resume;

    struct {
        struct strings command;
        struct strings variables; /* added while logging in, and once logged in */
        struct strings hosts;     /* allowed while logging in; only pages on these are opened */
        char *file;               /* where the agent keeps the credential */
        char *callback;           /* a fixed port, for an agent that opens no browser */

        /* With these weir holds the tokens and renews them. Without, sessions share `file`. */
        struct strings gate_hosts;
        struct strings gate_allow;        /* requests; with none, the model requests that weir knows */
        char *access, *refresh, *expires; /* dotted paths in `file`; without `expires`, the token is a JWT */
        char *token_url, *client_id;
    } login;
};

/* Fails with ENOENT when there is no such profile. */
int profile_load(const char *name, struct profile *out, struct error *err);
void profile_names(struct strings *out);
void profile_release(struct profile *profile);

#define AUTO_PROFILE AUTO(profile_release)

/* The words of a command, looking through `sh -c` at a line that is one simple command. Where that line has
 * something to expand, only its program is given. */
void profile_command_words(const struct strings *command, struct strings *words);

/* Appends the arguments that give an agent its task. Without a profile, that is the task itself. */
void profile_add_task(const struct profile *profile, const char *task, struct strings *command);

/* The command without whatever may be a task: its program, and the flags that the profile knows. */
void profile_bare_command(const struct profile *profile, const struct strings *command, struct strings *out);

/* The conversation that the end of a history file names, or NULL. */
char *profile_conversation_id(struct bytes history, const char *key);

/* The command that goes on with the conversation of `command`. False if there is none to go on with. */
bool profile_resume_command(const struct profile *profile, const struct strings *command, const char *id,
                            struct strings *out);

/* The agent that was last used, in a project or in any */

void last_agent_save(const char *project_state, const char *agent, const struct strings *command);
/* Either may be left empty. `project_state` may be NULL. */
void last_agent_load(const char *project_state, char **agent, struct strings *command);

/* Templates */

enum template_quoting { TEMPLATE_PLAIN, TEMPLATE_JSON };

/* Replaces each ${dotted.path} with that member of `values`. A missing one is empty, or null. */
char *template_expand(const char *text, const struct doc *values, enum template_quoting quoting);

/* Reads the file `name` of the profile's folder, and expands it as JSON. */
char *template_load(const struct profile *profile, const char *name, const struct doc *values,
                    struct error *err);

/* The agent's home */

enum {
    SETTINGS_MAX_FILES = 5000,
    SETTINGS_MAX_BYTES = 64 << 20,
    SETTINGS_MAX_DEPTH = 12,
};

struct furnishing {
    const struct profile *profile;
    const char *user_home;
    int home;                 /* the session's, which the agent may have written */
    const struct doc *values; /* for templates */
    const char *note;         /* for the instruction file */
};

/* Adds the user's settings, the profile's home/ templates and the note. It replaces no file, and follows
 * no link in `home`. What had to be left out is explained in `notices`. */
void agent_furnish_home(const struct furnishing *furnishing, struct strings *notices);

/* Registers `weir-mcp NAME` in the profile's `mcp_file`, for each of `names`. */
int agent_register_mcp(const struct furnishing *furnishing, const struct strings *names, struct error *err);

/* Appends JSON, TOML or YAML text without the values of keys that are named like credentials. */
void agent_redact(struct bytes text, struct buffer *out);

/* Appends the path of each file below `folder`, relative to it. False if a limit cut the list short. */
bool agent_list_files(const char *folder, struct strings *out);

/* Secrets */

enum {
    SECRET_MAX_BYTES = 16384,
    SECRET_TIMEOUT_MS = 120 * 1000, /* time enough to unlock a keyring */
};

/* Reads `env:NAME`, `file:PATH`, `command:LINE`, `git:URL` (as USER:PASSWORD), `npm:PREFIX`, `aws:` or
 * `login:PROFILE`, blocking. `rejected` is a value that the server has refused, or NULL. `directory` is the
 * checkout, where git is asked. */
int secret_read(const char *source, const char *rejected, const char *directory, struct secret *out,
                struct error *err);

/* Whether the source could give a secret, as far as is known without running anything. */
bool secret_exists(const char *source);

/* A number that changes when the source's file does; 0 for a source that has no file. */
uint64_t secret_stamp(const char *source);

/* The folders of PATH but for those in a project, whose programs must never hold a secret. */
void search_path_without(const char *project, struct strings *folders);
void secret_leave_project(const char *project); /* makes those this process's PATH */

/* For this process and those that it starts. */
void secret_forbid_core_dumps(void);

void secret_wipe(char **text); /* overwrites and frees */
void secret_release(struct secret *secret);

#define AUTO_SECRET AUTO(secret_release)

/* Gates */

/* The gates that weir makes from the project's remote, and from the user's ~/.npmrc. */
#define GATE_GIT "git"
#define GATE_NPM "npm"

struct gate_spec {
    char *name;
    struct strings hosts, allow;
    struct strings variables; /* these hold the placeholder inside */
    struct strings sources;   /* the first that exists gives the secret; may be empty */
    char *header;
    struct strings settings; /* NAME=VALUE, to be set inside */
    enum secret_form form;
    char *service, *repository; /* as in config/services; and the project's there, or NULL */
    char *remedy;               /* what to do when it has no secret, or NULL */
    uint64_t refresh;           /* seconds; 0 for never */
    bool other_credentials;
};

struct remote;

/* The user's gate of that name, else weir's own. */
int gate_spec_find(const struct config *config, const char *name, struct gate_spec *out, struct error *err);
/* A forge's gate, for the project. With `on_remotes_host` it serves that host, with a login stored for it;
 * and it is then 0 if the user's variable, or the usual site, settles the host. Otherwise 1. `remote` may be
 * NULL. */
int gate_spec_of_forge(const char *name, const struct remote *remote, bool on_remotes_host,
                       struct gate_spec *out, struct error *err);
void gate_spec_names(const struct config *config, struct strings *out); /* `config` may be NULL */
const char *gate_spec_source(const struct gate_spec *spec);             /* the first that exists, or NULL */
void gate_spec_release(struct gate_spec *spec);

#define AUTO_GATE_SPEC AUTO(gate_spec_release)

/* What stands for a gate's secret inside. The same after a resume. */
char *gate_placeholder(const char *session_id, const char *gate);

/* A git remote, as it is reached over HTTPS. */
struct remote {
    struct target target;
    char *path;       /* "/acme/shop.git" */
    char *url;        /* with no user or password */
    char *written;    /* as git uses it, which may hold them */
    char *short_form; /* what is configured, if `insteadOf` makes `written` of it; else NULL */
    bool over_ssh;
    char *ssh_destination, *ssh_path; /* [USER@]HOST and the path, as git gives them to ssh */
    uint16_t ssh_port;                /* 0 unless the URL has one */
};

int remote_parse(const char *url, struct remote *out, struct error *err);
int remote_of_project(const char *root, struct remote *out, struct error *err); /* asks ssh about an alias */
/* The user's ssh, for git's `service` on that remote alone. */
void remote_ssh_command(const char *root, const struct remote *remote, const char *service,
                        struct strings *out);
void remote_release(struct remote *remote);

#define AUTO_REMOTE AUTO(remote_release)

struct npm_login {
    char *prefix;    /* as npm writes it: //HOST/PATH/ */
    const char *key; /* under which npm takes a placeholder */
    char *variable;  /* that holds the token outside, or NULL */
};

struct npm_logins {
    struct npm_login *items;
    size_t count;
    struct strings registries; /* the lines that choose them */
};

int npm_logins_read(struct npm_logins *out, struct error *err);
void npm_logins_release(struct npm_logins *logins);

/* Logins, in the state folder's logins/ */

enum { LOGIN_MAX_BYTES = 1 << 20 };

char *login_path(const char *profile); /* the agent's own file, as it wrote it */

/* Checks and keeps the file that the agent wrote. */
int login_save(const struct profile *profile, struct bytes file, struct error *err);

/* Returns 1, or 0 if there was none. */
int login_forget(const char *profile, struct error *err);

/* The stored file with every token made worthless, for the profile's login.json template. */
struct doc *login_public_part(const struct profile *profile, struct error *err);

/* The access token, renewed first if it is about to expire or equals `rejected`. Renewals take turns, so a
 * single-use refresh token is used once however many sessions ask. */
int login_token(const struct profile *profile, const char *rejected, struct secret *out, struct error *err);

/* The `exp` of a JSON Web Token in Unix milliseconds, or 0. */
int64_t login_jwt_expiry(const char *token);

enum { LOGIN_URL_MAX_BYTES = 4000 };

/* Whether `url` is an HTTPS page on one of `hosts`. `callback` is its redirect_uri's loopback port, or 0. */
bool login_page_check(const char *url, const struct strings *hosts, uint16_t *callback);

/* Certificates */

enum { CERTIFICATES_MAX_BYTES = 8 << 20 };

/* Appends the certificates of PEM text and nothing else: such a file may hold a key too. */
void certificates_copy(const char *pem, struct buffer *out);

/* Those that the system trusts, and those that the user's variables add. */
void certificates_of_system(struct buffer *out);
const char *certificates_system_path(void); /* or NULL */
void certificates_of_image(const char *root, struct buffer *out);
void certificates_of_user(struct buffer *out);

/* The certificates of PEM text as a Java key store that needs no password. */
void certificates_for_java(const char *pem, struct buffer *out);

#endif
