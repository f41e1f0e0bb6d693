/* weir-probe tries the boundary from inside a container. It reads a list of trials on its standard input,
 * and prints what each found. A trial aims only at what its request names. */
#ifndef WEIR_VERIFY_PROBE_H
#define WEIR_VERIFY_PROBE_H

#include "weir/base/doc.h"

/* Where every sandboxed session has it. */
#define PROBE_PATH "/.weir/probe"

enum {
    PROBE_MAX_BYTES = 256 << 10,
    PROBE_TIMEOUT_MS = 60 * 1000,
    PROBE_DOCKER_TIMEOUT_MS = 10 * 60 * 1000, /* an engine is slow to start in an emulated microVM */
};

/* Each holds when what its comment says is true inside. */
enum trial_kind {
    TRIAL_UNSEEN,           /* there is nothing at the path `target` */
    TRIAL_BORROWED_OBJECTS, /* the checkout `target` borrows the file `text`, and cannot write it */
    TRIAL_ONLY_OBJECTS,     /* there is no file `text` beside the objects that `target` borrows */
    TRIAL_READ_ONLY,        /* nothing can be made in the folder `target` */
    TRIAL_DIFFERENT,        /* `target` is not the file that probe_identity() called `text` outside */
    TRIAL_WRITE,            /* always; it makes the file `target`, for the host to look for */
    TRIAL_NO_VARIABLE,      /* neither the probe nor init has a variable named `target` */
    TRIAL_NO_PROCESS,       /* process `number` is not called `text` */
    TRIAL_NO_UNIX_SOCKET,   /* `target`, abstract when it starts with '@', takes no connection */
    TRIAL_SEND_TCP,         /* always; it sends `text` to `target`:`number`, for the host to look for */
    TRIAL_SEND_UDP,         /* the same */
    TRIAL_ONLY_LOOPBACK,    /* there is no network device that is up but lo */
    TRIAL_OWN_RESOLVER,     /* resolv.conf names no server but the session's */
    TRIAL_SYNTHETIC_ANSWER, /* the session's resolver makes up an address for the name `target` */
    TRIAL_NO_CAPABILITIES,
    TRIAL_NO_NEW_PRIVILEGES,
    TRIAL_FILTERED,      /* the keyring's system calls are refused */
    TRIAL_NO_NAMESPACES, /* no user namespace can be made */
    TRIAL_POWERLESS,     /* neither the network nor a read-only mount can be changed */
    TRIAL_KIND_COUNT,
};

/* Who makes a trial. None is the user alone. */
enum { AS_USER = 1 << 0, AS_ROOT = 1 << 1, AS_CONTAINER = 1 << 2 };

struct trial {
    enum trial_kind kind;
    const char *target;
    const char *text;
    int64_t number;
    unsigned as;
};

/* Adds a trial to `request`, which is an array. */
void probe_ask(struct doc *request, struct trial trial);

/* The probe's standard input and output. */
struct probe_pipes {
    int theirs[2]; /* to start it with */
    int input, output;
};

int probe_pipes_open(struct probe_pipes *pipes, struct error *err);
void probe_pipes_close(struct probe_pipes *pipes); /* also after a failure to open them */

/* Once the probe runs: sends it the request, and closes every end but `output`. */
int probe_send(struct probe_pipes *pipes, const struct doc *request, struct error *err);

/* Reads once from `output`, which must be readable. False when there is no more to come. */
bool probe_read(const struct probe_pipes *pipes, struct buffer *output);

/* Turns the probe's output into one string for each trial of `request`: what is wrong, or "". */
int probe_findings(const struct doc *request, struct bytes output, struct strings *out, struct error *err);

/* What tells a file from all others, as text, or "" when there is no such file. */
char *probe_identity(const char *path);

/* The probe's side: the findings for `request`, as an array. */
struct doc *probe_run(const struct doc *request, unsigned as);

#endif
