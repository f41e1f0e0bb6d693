#include "reader.h"
#include "weir/sys/ids.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static int confine(const struct reader *reader, struct error *err)
{
    AUTO_STRINGS struct strings readable = {0};
    strings_take(&readable, path_join(reader->session_dir, WORK_FOLDER));
    strings_take(&readable, data_path("config"));
    if (reader->other_dir)
        strings_take(&readable, path_join(reader->other_dir, WORK_FOLDER));
    strings_add(&readable, reader->root);
    strings_add_all(&readable, reader->state.borrowed.items);
    strings_take(&readable, reader_users_objects(reader));
    for (size_t i = 1; i < reader->state.origin_count; i++)
        strings_take(&readable, path_join(reader->state.origins[i].git_dir, "objects"));
    AUTO_FREE char *cache = path_join(reader->session_dir, WORK_CACHE_FOLDER);
    const struct confinement confinement = {
        .abilities = CONFINE_READ_FILES | CONFINE_WRITE_FILES | CONFINE_WATCH_FILES | CONFINE_THREADS,
        .readable = (const char *const *)readable.items,
        .writable = (const char *[]){cache, NULL},
    };
    return confine_self(&confinement, err);
}

/* Should the user have lost their subordinate ids, what cannot be read is named like any such file. */
static int reach_other_ids(const char *session_dir, struct error *err)
{
    AUTO_FREE char *mark = path_join(session_dir, WORK_OTHER_IDS_FILE);
    return path_exists(AT_FDCWD, mark) && ids_check(err) == 0 ? ids_enter(0, err) : 0;
}

static int set_up(struct reader *reader, struct work_place place, struct error *err)
{
    if (work_state_load(place.session_dir, &reader->state, err) < 0)
        return err->code == ENOENT ? error_set(err, "'%s' has no files any more", place.name) : -1;
    AUTO_FREE char *word = random_word(10);
    reader->checkout = str_copy(place.checkout);
    reader->session_dir = str_copy(place.session_dir);
    reader->root = reader->state.in_place ? str_copy(place.checkout) : work_tree_path(place.session_dir);
    reader->scratch = str_format("%s/" WORK_CACHE_FOLDER "/objects-%s", place.session_dir, word);
    return reach_other_ids(place.session_dir, err) < 0 || confine(reader, err) < 0
               ? -1
               : reader_refresh(reader, err);
}

static int serve(struct reader *reader, struct error *err)
{
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        if (message_receive(HELPER_FD, &reader_orders, -1, &message, err) < 0)
            return err->code == EPIPE ? 0 : -1;
        if (!reader->session_dir)
            reader->other_dir = str_copy(doc_string(message.body, "other", NULL));
        if (!reader->session_dir && set_up(reader, work_place_read(message.body), err) < 0)
            return -1;
        if (message.kind == &reader_watch)
            return reader_watch_files(reader, HELPER_FD, err);
        if (reader_answer(reader, HELPER_FD, &message, err) < 0)
            return -1;
    }
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    objects_start();
    /* A cached object would seem to exist after the scratch folder has been emptied. */
    git_libgit2_opts(GIT_OPT_ENABLE_CACHING, 0);
    for (int level = GIT_CONFIG_LEVEL_SYSTEM; level <= GIT_CONFIG_LEVEL_GLOBAL; level++)
        git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, level, "");

    struct reader reader = {0};
    struct error err;
    int result = serve(&reader, &err);
    if (result < 0)
        message_send(HELPER_FD, FAILURE(&err), &err);
    if (reader.scratch)
        tree_remove(AT_FDCWD, reader.scratch, &err);
    git_repository_free(reader.repo);
    stamped_release(&reader.files);
    work_state_release(&reader.state);
    free(reader.session_dir);
    free(reader.other_dir);
    free(reader.root);
    free(reader.checkout);
    git_index_free(reader.index);
    strings_release(&reader.foreign);
    free(reader.scratch);
    return result < 0;
}
