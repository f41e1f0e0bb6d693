/* Files, processes, sockets and self-confinement. Every descriptor made here is close-on-exec.
 * Where a function takes `dir` and `path`, they mean what they do to openat(). */
#ifndef WEIR_SYS_H
#define WEIR_SYS_H

#include <fcntl.h>
#include <sys/types.h>

#include "weir/base.h"

/* Descriptors */

void fd_close(int *fd); /* sets it to -1, and keeps errno */

#define AUTO_FD AUTO(fd_close)

/* Moves a descriptor out of a variable that would close it. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

int fd_write_all(int fd, struct bytes data); /* waits if need be; -1 and errno on failure */
bool fd_same_file(int a, int b);
int fd_read_all(int fd, size_t limit, struct buffer *out, struct error *err); /* EFBIG past the limit */
/* Copies to the end of `from`, and counts the bytes. Past the limit it fails. */
int fd_copy(int from, int to, uint64_t limit, uint64_t *bytes, struct error *err);
int fd_set_nonblocking(int fd, bool nonblocking);
int fd_wait(int fd, short poll_events,
            int timeout_ms); /* 1 ready, 0 timed out, -1 failed; -1 ms is for ever */
int fd_in_memory(const char *label, struct bytes content, struct error *err); /* a memfd, at its start */
void fd_raise_limit(void);                                                    /* to the hard limit */
void fd_close_from(int first); /* that descriptor and all above */

/* Time and chance */

int64_t clock_unix_ms(void);
int64_t clock_steady_ms(void);               /* never jumps, and counts a suspend */
int clock_ms_until(int64_t steady_deadline); /* 0 once it has passed */
void random_fill(void *out, size_t length);
char *random_word(size_t length); /* lower-case letters and digits, five bits each */

/* Paths */

char *path_join(const char *parent, const char *child);
char *path_tidy(const char *absolute); /* without ".", ".." and doubled slashes; it asks no file system */
char *path_parent(const char *path);
const char *path_base(const char *path);
bool path_exists(int dir, const char *path); /* a dangling link exists */
bool path_is_dir(int dir, const char *path);

/* The part of `path` below `parent` ("" for `parent` itself), or NULL. Compares text only. */
const char *path_below(const char *path, const char *parent);

/* The first executable `name` in `search_path` (NULL: $PATH), or NULL. Skips relative folders. */
char *path_find_program(const char *name, const char *search_path);

char *path_read_link(int dir, const char *path); /* NULL and errno on failure */

/* The user's places. The XDG variables count when absolute. Nothing is created. */
char *path_home(void);
char *path_state(void);   /* $XDG_STATE_HOME/weir */
char *path_config(void);  /* $XDG_CONFIG_HOME/weir */
char *path_cache(void);   /* $XDG_CACHE_HOME/weir */
char *path_mirrors(void); /* $XDG_DATA_HOME/weir/mirrors */
char *path_runtime(void); /* $XDG_RUNTIME_DIR/weir, else /tmp/weir-UID */

/* The installation's places, found from the running executable. */
char *program_path(void);              /* PREFIX/bin/weir */
char *helper_path(const char *name);   /* PREFIX/libexec/weir/weir-NAME */
char *data_path(const char *relative); /* PREFIX/share/weir/RELATIVE, such as "themes/dark.ini" */

/* Files */

/* Appends a regular file to `out`. Refuses anything else without blocking, and a file past `limit`
 * (EFBIG). err->code is ENOENT when there is none. */
int file_read(int dir, const char *path, size_t limit, struct buffer *out, struct error *err);

enum durability {
    DURABLE_ACROSS_KILL, /* atomic only */
    DURABLE_ACROSS_POWER_LOSS,
};

/* Replaces a file, whole or not at all. A link at `path` is replaced, not followed. */
int file_replace(int dir, const char *path, struct bytes content, mode_t mode, enum durability durability,
                 struct error *err);
int file_flush(int dir, const char *path, struct error *err); /* a file or a folder, to the disk */

/* Opens a path that the agent may have written: beneath `dir`, through no link, never blocking on a FIFO.
 * Returns -1 and errno on failure. */
int file_open_beneath(int dir, const char *path, int flags, mode_t mode);

/* Creates the file if need be and locks it, until the returned descriptor and its copies close.
 * Without `wait`, a held lock gives EAGAIN. */
int file_lock(int dir, const char *path, bool wait, struct error *err);
bool file_is_locked(int dir, const char *path); /* takes no lock itself */

int dir_open(int dir, const char *path, struct error *err);              /* readable, so not O_PATH */
int dir_make(int dir, const char *path, mode_t mode, struct error *err); /* with its parents; may exist */

/* Makes and opens a folder, and refuses one that is a link, another user's, or open to others. */
int dir_open_private(const char *path, struct error *err);

/* Appends the names in a folder, sorted. A missing folder is empty. */
int dir_list(int dir, const char *path, struct strings *names, struct error *err);

/* Removes a tree of any depth and permissions, following no link. A missing one is no error. */
int tree_remove(int dir, const char *path, struct error *err);

/* A trash is a folder on the same disk, for trees whose removal nobody should wait for. What cannot be moved
 * there is removed at once. Emptying also takes what a kill has left. */
int trash_put(const char *trash, const char *path, struct error *err);
void trash_empty(const char *trash);

/* What a tree takes on the disk, as far as it can be read. Follows no link. */
uint64_t tree_disk_use(int dir, const char *path);

/* Processes */

/* In the child, descriptor `to` is the parent's `from`. */
struct fd_move {
    int from;
    int to;
};

/* The child gets default signal handling and only the listed descriptors. Unless listed, its standard
 * input and output are /dev/null and its standard error is the parent's. */
struct spawn {
    const char *program; /* a path; NULL looks argv[0] up in $PATH */
    char *const *argv;
    char *const *environment; /* NULL: the parent's */
    const char *directory;    /* NULL: the parent's */
    const struct fd_move *fds;
    size_t fd_count;
    bool new_session;     /* setsid() */
    bool outlives_parent; /* otherwise it is killed when the parent ends */
};

struct process {
    pid_t pid; /* 0 when there is none */
    int pidfd; /* readable once it has ended */
};

int process_spawn(const struct spawn *spawn, struct process *out, struct error *err);

/* Forks. In the child out->pid is 0, signals are handled by default but for SIGPIPE, which is ignored, and
 * the only descriptors are copies of `fds`, numbered from 0; a -1 there is /dev/null. It ends with _exit().
 */
int process_fork(const int *fds, size_t count, struct process *out, struct error *err);

/* Waits for the end, kills the process after `timeout_ms` (-1: never), and releases it. Returns what a
 * shell would: the exit status, or 128 + the signal. Does nothing, and returns 0, when there is none. */
int process_finish(struct process *process, int timeout_ms);

int process_signal(const struct process *process, int signal);
int process_exit_code(int wait_status);
bool process_is_stopped(pid_t pid); /* by a signal */

struct process_output {
    int status;
    struct buffer out;
    struct buffer errors; /* the first 64 KiB */
};

/* Runs a program to its end, feeding it `input` and collecting what it prints. Fails when it cannot
 * start, prints more than `limit` bytes or passes `timeout_ms` (-1: never); a bad status is no failure. */
int process_run(const struct spawn *spawn, struct bytes input, size_t limit, int timeout_ms,
                struct process_output *output, struct error *err);
void process_output_release(struct process_output *output);

#define AUTO_OUTPUT AUTO(process_output_release)

/* Where a helper finds the socket to whoever started it. */
enum { HELPER_FD = 3 };

enum helper_environment {
    HELPER_BARE_ENVIRONMENT, /* only the locale, time zone and sanitizer options: no secrets to leak */
    HELPER_USER_ENVIRONMENT,
};

/* Starts libexec/weir/weir-NAME, which dies with this process, and returns a blocking socket to it. */
int helper_spawn(const char *name, enum helper_environment environment, struct process *out,
                 struct error *err);

/* The same, for a caller that has made the pair of sockets. `socket` is the helper's, and stays open here. */
int helper_spawn_on(int socket, const char *name, enum helper_environment environment, struct process *out,
                    struct error *err);

/* Unix sockets. `dir` may have a path of any length. */

int socket_pair(int fds[2], struct error *err);
int socket_listen_at(int dir, const char *name, struct error *err); /* non-blocking; replaces a stale one */
int socket_connect_at(int dir, const char *name, struct error *err);

/* One sendmsg() or recvmsg() that never blocks, with up to SOCKET_MAX_FDS descriptors beside the bytes. Those
 * that are received are appended to `fds`. Both return what those calls do. */
enum { SOCKET_MAX_FDS = 16 };
ssize_t socket_send(int socket, struct bytes data, const int *fds, size_t fd_count);
ssize_t socket_receive(int socket, void *out, size_t length, int fds[SOCKET_MAX_FDS], size_t *fd_count);

/* The process that listens at the other end, or 0 if it cannot be seen from here. */
pid_t socket_peer(int fd);
/* Fails unless the peer is this user, in this user namespace. */
int socket_check_peer(int fd, struct error *err);

/* Self-confinement, for helpers that parse what the agent wrote. */

/* System calls beyond the basic ones: memory, time, signals, polling, and using open descriptors. */
enum confine_ability {
    CONFINE_READ_FILES = 1 << 0,  /* open, stat and list */
    CONFINE_WRITE_FILES = 1 << 1, /* create, rename, remove, chmod */
    CONFINE_NETWORK = 1 << 2,     /* make IPv4, IPv6 and netlink sockets, bind and connect */
    CONFINE_WATCH_FILES = 1 << 3, /* inotify */
    CONFINE_THREADS = 1 << 4,
};

struct confinement {
    unsigned abilities;          /* of enum confine_ability */
    const char *const *readable; /* files and folders, up to a NULL; missing ones are skipped */
    const char *const *writable;
};

/* Applies Landlock, where the kernel has it, and seccomp, for good, and forbids core dumps. Starting
 * programs, signalling others and making unix sockets are never possible afterwards. */
int confine_self(const struct confinement *confinement, struct error *err);

int confine_landlock_version(void); /* 0 without Landlock */

#endif
