/* The confined helper that reads what the agent wrote. All its requests are for one session. */
#ifndef WEIR_WORK_READER_READER_H
#define WEIR_WORK_READER_READER_H

#include "../changes.h"
#include "../scan.h"

struct reader {
    struct scan scan; /* first, so that its callbacks find the reader */
    char *session_dir;
    char *other_dir; /* of a session to compare with, or NULL */
    char *checkout;
    char *root;    /* the files */
    char *scratch; /* new objects wait here to be packed */
    struct work_state state;
    git_repository *repo; /* the user's objects and the scratch folder's, and nothing else of it */
    struct stamped files;
    bool files_loaded;
    git_oid tree;                  /* of the last scan */
    uint64_t scanned_rules;        /* a hash of what it left out */
    struct timespec packs_changed; /* the time of the store's folder of packs, when `repo` was opened */
    git_index *index;              /* the agent's, or NULL */
    struct stamp index_stamp;
    bool index_is_read;     /* in this scan */
    struct strings foreign; /* the folders of the submodules that the agent has made */
    git_oid scanned_base, scanned_head, reported_tree;
    struct file_watch *watch; /* or NULL */
};

/* Each fills in its reply, which starts zeroed and is released by the caller. `output` is the descriptor that
 * came with the call. */
int reader_list_refs(struct reader *reader, struct refs_report *out, struct error *err);
int reader_pack_commits(struct reader *reader, const struct pack_request *request, int output,
                        struct pack_report *out, struct error *err);
int reader_take_snapshot(struct reader *reader, const struct snapshot_request *request, int output,
                         struct snapshot_report *out, struct error *err);
int reader_list_changes(const struct reader *reader, const struct work_comparison *request,
                        struct work_listing *out, struct error *err);
int reader_list_hunks(const struct reader *reader, const struct work_comparison *request,
                      struct work_diff *out, struct error *err);
int reader_write_patch(const struct reader *reader, const struct work_comparison *request, int output,
                       struct error *err);

/* Loads the state, and opens the objects anew if the store has been compacted. */
int reader_refresh(struct reader *reader, struct error *err);
char *reader_users_objects(const struct reader *reader);

/* What the agent's own git says of its files (agent_git.c). The first two are callbacks of the scan. */
bool reader_is_staged(struct scan *scan, const char *path);
bool reader_is_foreign(struct scan *scan, int parent, const char *path);
/* Puts back what belongs to a submodule that is no longer where it was, as git would leave it. */
int reader_spare_submodules(struct reader *reader, int root, struct error *err);
void reader_name_staged(struct reader *reader, struct strings *omissions); /* and its notes */
void reader_name_submodules(struct reader *reader, struct strings *omissions);

/* Answers one request. */
int reader_answer(struct reader *reader, int socket, struct message *message, struct error *err);

/* Brings reader->files up to date, reading only the stale folders where that is enough. */
int reader_scan(struct reader *reader, git_oid head, struct error *err);

int reader_write_pack(git_packbuilder *pack, int output, struct pack_report *out, struct error *err);

/* Runs until the supervisor closes the socket. */
int reader_watch_files(struct reader *reader, int supervisor, struct error *err);

/* Marks the folders in which something has happened. */
void reader_take_events(struct reader *reader);

#endif
