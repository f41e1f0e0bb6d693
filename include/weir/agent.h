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

enum login_rank { LOGIN_UNUSED, LOGIN_AFTER_KEY, LOGIN_BEFORE_KEY, LOGIN_BESIDE_KEY };

/* A [provider.NAME] section: one way in which the agent can be pointed at a model's server. Its values are
 * templates; docs/reference/profiles.md says what each means. */
struct provider_rule {
    char *name;
    char *each, *refuse;
    struct strings when, url, key, gates, allow, variables, settings, drop;
    enum login_rank login;
    bool more;
};

/* Paths are relative to the home. A text that is not set is NULL. */
struct profile {
    char *name;
    char *file;
    char *folder; /* its templates; need not exist */

    struct policy *hosts;
    struct strings gates;         /* each is used if its secret exists */
    struct strings variables;     /* NAME=TEMPLATE */
    struct strings settings;      /* copied in */
    struct strings conversations; /* folders that outlast the session's home */
    struct strings moved;         /* PATH=TEMPLATE: where the user keeps that instead */
    struct strings named;         /* variables that name a further file or folder of settings */
    struct strings passed;        /* patterns of the user's variables that come in */
    struct strings local;         /* ignored files of the project that come in */
    struct strings parents;       /* files that it reads in each folder above the project */
    struct strings followed;      /* keys of settings that name files; with a final slash, folders too */
    char *memory;                 /* a template of the folder that it remembers in */
    char *memory_key;             /* the setting that moves it */
    struct strings acp;           /* the command that speaks the Agent Client Protocol */
    char *instructions;           /* the file that gains weir's note */
    bool nested_namespaces;
    char *mcp_file;      /* the JSON file that gains the template mcp.json, for each MCP gate */
    struct strings task; /* the arguments that give it one, as ${task} */
    struct activity_rules activity;

    struct {
        struct strings arguments; /* ${id} is the conversation's */
        /* Flags of the first run. NAME= takes a value, NAME... takes several, and NAME? may take one. */
        struct strings keep, drop;
        struct strings earlier; /* words by which a command asks for an earlier conversation */
        char *history;          /* a file that names the session's conversation, */
        char *id_key;           /* under this JSON key */
    } resume;

    struct {
        struct strings settings; /* files, of which a later one wins */
        char *variables;         /* the setting that holds variables */
        struct strings dotenv, project, flags, reads, ignored;
        char *chosen;
        struct provider_rule *rules;
        size_t rule_count;
    } provider;

    struct {
        struct strings command;
        struct strings variables; /* added while logging in, and once logged in */
        struct strings hosts;     /* allowed while logging in; only pages on these are opened */
        char *file;               /* where the agent keeps the credential */
        char *callback;           /* a fixed port, for an agent that opens no browser */

        /* With these the gateway holds the token. Without, each session gets a copy of `file`. */
        struct strings gate_hosts;
        struct strings gate_allow;        /* requests; with none, the model requests that weir knows */
        char *access, *refresh, *expires; /* dotted paths in `file`; without `expires`, the token is a JWT */
        struct strings renew;             /* the agent's own command that renews the token in `file`, */
        char *token_url, *client_id;      /* or else an OAuth endpoint */
    } login;
};

/* Fails with ENOENT when there is no such profile. */
int profile_load(const char *name, struct profile *out, struct error *err);
int profile_load_file(const char *name, const char *file, struct profile *out,
                      struct error *err); /* it has no templates */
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

/* Where one of the profile's folders of conversations is kept: in a session's folder, or for release 0.1 in a
 * project's. They lie side by side, so that none is in a folder that an agent writes. */
char *conversations_folder(const char *owner, const struct profile *profile, const char *path);

/* The agent that was last used, in a project or in any */

void last_agent_save(const char *project_state, const char *agent, const struct strings *command);
/* Either may be left empty. `project_state` may be NULL. */
void last_agent_load(const char *project_state, char **agent, struct strings *command);

/* Templates */

enum template_quoting { TEMPLATE_PLAIN, TEMPLATE_JSON };

/* Replaces each ${dotted.path} with that member of `values`. A missing one is empty, or null. */
char *template_expand(const char *text, const struct doc *values, enum template_quoting quoting);

bool template_is_complete(const char *text, const struct doc *values); /* none is missing or empty */

/* The member at "a.b.c", or NULL. Setting takes over `value`, and for NULL removes the member. */
const struct doc *dotted_get(const struct doc *root, const char *path);
void dotted_set(struct doc *root, const char *path, struct doc *value);

/* Appends the path of each file below `folder`, relative to it. For weir's own data, and the user's profiles.
 */
void template_list(const char *folder, struct strings *out);

/* Reads the file `name` of the profile's folder, and expands it as JSON. */
char *template_load(const struct profile *profile, const char *name, const struct doc *values,
                    struct error *err);

/* Secrets */

enum {
    SECRET_MAX_BYTES = 16384,
    SECRET_TIMEOUT_MS = 120 * 1000, /* time enough to unlock a keyring */
};

/* Reads `env:NAME`, `file:PATH`, `command:LINE`, `git:URL` (as USER:PASSWORD), `setting:PATH#POINTER`,
 * `npm:PREFIX`, `aws:` or `login:PROFILE`, blocking. `rejected` is a value that the server has refused, or
 * NULL. `directory` is the checkout, where git is asked. */
int secret_read(const char *source, const char *rejected, const char *directory, struct secret *out,
                struct error *err);

/* Whether the source could give a secret, as far as is known without running anything. */
bool secret_exists(const char *source);

/* The secret of a source that is a variable or a file, to be wiped; else NULL. It runs nothing. */
char *secret_at_hand(const char *source);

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
    char *prefix;               /* of its placeholder, or NULL */
    bool other_credentials;
    bool plain;         /* its server speaks HTTP, by the user's choice */
    uint16_t host_port; /* its server is this port of the host's loopback; or 0 */
};

/* Points a gate at the server of a base URL. One that is lent for some requests only is then lent for model
 * requests. `what` names the URL in an error. */
int gate_spec_move(struct gate_spec *spec, const char *url, const char *what, struct error *err);
void gate_spec_add_model_requests(struct gate_spec *spec);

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

/* Appends the secrets of those gates and MCP gates that can be had with secret_at_hand(). */
void gate_secrets_at_hand(const struct config *config, const struct strings *names, struct strings *out);

/* What stands for a gate's secret inside. The same after a resume. */
char *gate_placeholder(const char *session_id, const char *gate, const char *prefix);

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
int login_save(const struct profile *profile, struct bytes file, bool inside, struct error *err);

bool login_exists(const struct profile *profile);
bool login_is_inside(const struct profile *profile); /* sessions get the token itself */
bool login_can_renew(const struct profile *profile);

/* The file for a session that gets the token itself. A refresh token that the profile names stays out, since
 * its first use would log every other session out. */
char *login_copy(const struct profile *profile, struct error *err);

/* Where the agent's program finds the file while it renews it. */
char *login_renewal_folder(const char *profile);
#define RENEWAL_AGENT_SUFFIX "+renew"

/* Returns 1, or 0 if there was none. */
int login_forget(const char *profile, struct error *err);

/* The stored file with every token made worthless, for the profile's login.json template. */
struct doc *login_public_part(const struct profile *profile, struct error *err);

/* The access token, renewed first if it is about to expire or equals `rejected`. Renewals take turns, so a
 * single-use refresh token is used once however many sessions ask. */
int login_token(const struct profile *profile, const char *rejected, const char *directory,
                struct secret *out, struct error *err);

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
