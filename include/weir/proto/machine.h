/* What passes between this machine and one that hosts a session for it. Whatever the far one says is checked
 * here as a reader's words are. The requests themselves are rows of the service's, the supervisor's and the
 * writer's tables. */
#ifndef WEIR_PROTO_MACHINE_H
#define WEIR_PROTO_MACHINE_H

#include "weir/proto/status.h"

/* The link */

struct link_joining {
    bool patient;          /* it waits for as long as the machine takes to come back */
    bool retries;          /* a machine that was just found unreachable is tried again at once */
    const char *ssh_agent; /* the socket of the caller's, which may be newer than the link's */
};

struct link_order {
    const char *machine;
    const char *session;  /* the id of the one whose pod it leads to; or NULL */
    const char *key_file; /* where the far key is pinned */
    uint64_t memory;      /* for a pod; 0 for no limit */
};

struct greeting {
    struct hello hello;
    char *home; /* of its sessions, inside */
    char *key;  /* that signs its logs, as PEM */
};

/* Work */

/* A repository's refs and settings, as the files of a git folder have them. */
struct repository_state {
    char *refs; /* a line for each: its id, its name, and the ref that it stands for, if any */
    struct work_id head;
    char *config, *included_config, *general_config;
    char *excludes, *attributes, *shallow;
    char *absent; /* the paths that a sparse checkout leaves out, one to a line */
};

/* A session's files and HEAD. */
struct work_position {
    struct work_id tree, head;
};

/* What a far session is to become. Three packs come with it: the history, the agent's set-up, and the files.
 */
struct shipment {
    struct repository_state repository;
    char *branch;
    struct strings hide, copied;
    struct work_position from; /* where it must stand now; unset for anywhere */
    struct work_position to;
    struct work_id base, base_head, user_head;
    struct work_id copies, setup; /* trees: the ignored files that `copy` names, and the home */
    int64_t last_checkpoint;
    char *what;       /* for the checkpoint, such as "sync" */
    char *token;      /* later fetches repeat it, once the files have moved */
    bool keeps_files; /* its own are newer, if it has any */
};

struct mirror_state {
    char *root;
    struct work_ids tips;   /* commits whose history it has */
    struct work_ids setups; /* trees */
    struct work_ids held;   /* commits and trees of the session's */
    bool has_record, has_files;
};

struct far_checkpoint {
    int64_t n, time;
    struct work_position position;
    char *why;
    bool of_commit;
};

/* A pack comes with it. */
struct far_work {
    struct work_position position;
    struct named_id *kept;
    size_t kept_count;
    struct far_checkpoint *checkpoints;
    size_t checkpoint_count;
    struct strings omissions;
    char *token;
    uint64_t pack_bytes;
};

struct fetch_wish {
    struct work_ids held; /* what the pack may leave out */
    int64_t since, last_checkpoint;
    bool as_saved; /* no snapshot is taken */
};

struct work_fetch {
    struct work_place place;
    struct fetch_wish wish;
};

struct work_receipt {
    struct work_place place;
    struct shipment shipment;
    bool starts; /* it is kept for the supervisor that follows */
};

struct work_dispatch {
    struct work_place place;
    const char *home;   /* the folder with the agent's set-up, or NULL */
    const char *source; /* the id of the session whose conversation it takes over, or NULL */
    const char *policy;
};

/* Sessions */

struct lent_gate {
    char *name;
    struct strings hosts, allow;
    char *placeholder, *header;
    bool other_credentials, plain;
    enum secret_form form;
    char *service, *repository, *git_path;
    uint16_t host_port;
    char *secret; /* NULL leaves the one that it has */
};

struct lent_gates {
    struct lent_gate *items;
    size_t count;
    struct strings lendable; /* any other is closed */
};

/* "npm" also lists npm-2, the gate of a second registry. */
bool lent_gate_is_listed(const struct strings *lendable, const char *name);

struct lent_file {
    char *path;
    char *base64;
};

/* What a supervisor needs in place of a user, to run a session for another machine. */
struct hosting {
    char *id;
    char *project, *directory; /* inside, as on that machine */
    char *profile, *profile_text;
    bool resumes; /* a fork's agent goes on with the conversation */
    struct strings variables;
    struct strings uses; /* what [session] forbid could rule out */
    struct lent_file *files;
    size_t file_count;
    struct lent_gates gates;
};

/* An answer that the other machine has saved in its files, or taken out again, comes with the policy. */
struct policy_change {
    const char *policy;
    struct answer *answer;
    const char *taken_back;
};

/* clang-format off */
#define LINK_REQUESTS(TELL, CALL) \
    TELL(link_open, "open", link_order, "Comes first, from whoever started it, with the listening socket.") \
    CALL(link_join, "join", link_joining, greeting, "Replies once the machine is reached.") \
    TELL(link_connect, "connect", nothing, "Brings a socket, for one request to the far service.")

#define LINK_REPORTS(TELL, CALL) \
    TELL(link_says_progress, "progress", sentence, "What a join waits for.")
/* clang-format on */

DECLARE_PROTOCOL(link_requests, LINK_REQUESTS)
DECLARE_PROTOCOL(link_reports, LINK_REPORTS)

shape_getter shipment_shape, mirror_state_shape, far_work_shape, fetch_wish_shape, hosting_shape,
    lent_gates_shape, lent_gate_shape, secret_form_shape, named_id_shape;

#endif
