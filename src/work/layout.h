/* Where things are kept, on the host and inside. */
#ifndef WEIR_WORK_LAYOUT_H
#define WEIR_WORK_LAYOUT_H

#include "weir/work.h"

enum { WORK_FORMAT_VERSION = 2, WORK_MAX_RECORD_BYTES = 64 << 20 };

/* In a session's folder. %zu counts its repositories: the project's is 0, and its submodules follow. */
#define WORK_FOLDER "work"
#define WORK_STATE_FILE "work/state.json"
#define WORK_PREVIOUS_FILE "work/previous.json" /* the state before the last save */
#define WORK_UNREADY_FILE "work/unready.json"   /* the state, while the files are being made or removed */
#define WORK_JOURNAL_FILE "work/journal.json"
#define WORK_REVIEW_FILE "work/review.json"
#define WORK_REVIEW_LOCK_FILE "work/review.lock"
#define WORK_TREE_FOLDER "work/tree"        /* the agent's */
#define WORK_GIT_FOLDER "work/git-%zu"      /* the agent's */
#define WORK_GIT_LINK "work/git-%zu.link"   /* bound over .git */
#define WORK_GIVEN_FILE "work/git-%zu.refs" /* the refs that it was given, as packed-refs */
#define WORK_CACHE_FOLDER "work/cache"      /* all that the reader can write */
#define WORK_STAMPS_FILE "work/cache/stamps"
#define WORK_OTHER_IDS_FILE "other-ids" /* empty; the session has had subordinate ids */
#define WORK_LOCK_FILE "work.lock"
#define WORK_FAR_LOCK_FILE "far.lock" /* held while its machine is asked, in place of the others */

/* An object store: in a session's WORK_FOLDER, or a project's WORK_UNDO_FOLDER. */
#define STORE_FLUSHED "objects"
#define STORE_INCOMING "incoming" /* new loose objects, which a power cut may leave empty */

/* In a project's folder. */
#define WORK_UNDO_FOLDER "undo"        /* what taking back the last land needs, once its session has gone */
#define WORK_SPARE_FOLDER "spare"      /* the first; the others end in .1, .2 and so on */
#define WORK_SPARE_RECORD "spare.json" /* in it, once it is whole */
#define WORK_CHECKOUT_JOURNAL_FILE "journal.json"
#define WORK_CHECKOUT_STAMPS_FILE "checkout.stamps"
#define WORK_TRASH_FOLDER "trash"
#define WORK_SETUPS_FOLDER \
    "setups" /* a mirror's: the objects of agents' set-ups, which no session can read */

/* The number of a repository inside is its workspace's times this, plus its own. */
enum { INSIDE_NUMBERS = 1000 };

/* Inside. git-lfs looks for objects beside those that git borrows. */
#define INSIDE_GIT_FOLDER "/run/weir-git/%zu"
#define INSIDE_ORIGIN_FOLDER "/run/weir-git/origin-%zu"

/* A file's new content has this name until it is complete. */
#define WORK_DRAFT_NAME ".weir-draft.tmp"

/* JSON with a version, which is the newest unless the record names one. Loading fails with ENOENT when there
 * is none. */
struct doc *work_record_load(const char *folder, const char *name, struct error *err);
int work_record_save(const char *folder, const char *name, struct doc *record, enum durability durability,
                     struct error *err);

/* The place of a work_request(), borrowed from it. */
struct work_place work_place_read(const struct doc *request);

#endif
