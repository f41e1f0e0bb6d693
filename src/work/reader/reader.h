/* The confined helper that reads what the agent wrote.
 *
 * Requests are work_request()s, all for one session. Where one has a descriptor, that is its output.
 *
 *   refs                     -> origins: [{head, head_ref, own, made}]
 *   pack {origin, tips}      the commits that the user's repository lacks   -> objects
 *   snapshot {head, full}    the objects that it lacks                      -> objects, tree, warnings,
 * counts changes {from, to}                        -> files hunks {from, to, path, old_path, most}    ->
 * hunks, cut patch {from, to} watch                    from now on sends "settled" when there is something to
 * save, and "saved" with the summary when the state has changed; "serve" hands it a writer's socket */
#ifndef WEIR_WORK_READER_READER_H
#define WEIR_WORK_READER_READER_H

#include "../changes.h"
#include "../scan.h"

struct reader {
    struct scan scan; /* first, so that its callbacks find the reader */
    char *session_dir;
    char *root;    /* the files */
    char *scratch; /* new objects wait here to be packed */
    struct work_state state;
    git_repository *repo; /* the user's objects and the scratch folder's, and nothing else of it */
    struct stamped files;
    bool files_loaded;
    git_oid scanned_base, scanned_head, reported_tree;
    struct file_watch *watch; /* or NULL */
};

struct reader_request {
    const struct doc *body;
    int output; /* or -1 */
    struct doc *reply;
};

typedef int reader_handler(struct reader *reader, struct reader_request *request, struct error *err);

reader_handler reader_refs, reader_pack, reader_snapshot, reader_changes, reader_hunks, reader_patch;

/* Answers one request. */
int reader_answer(struct reader *reader, int socket, struct message *message, struct error *err);

/* Brings reader->files up to date, reading only the stale folders where that is enough. */
int reader_scan(struct reader *reader, git_oid head, struct error *err);

int reader_write_pack(git_packbuilder *pack, struct reader_request *request, struct error *err);

/* Runs until the supervisor closes the socket. */
int reader_watch(struct reader *reader, int supervisor, struct error *err);

/* Marks the folders in which something has happened. */
void reader_take_events(struct reader *reader);

#endif
