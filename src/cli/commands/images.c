#include <errno.h>

#include "../command.h"
#include "weir/image.h"

enum { SHORT_DIGEST_LENGTH = 19 };

static const struct flag flags[] = {
    {"json", 0, NULL, "list them for scripts"},
    {"dry-run", 0, NULL, "with prune: only say what would go"},
    {0},
};

static void add_users(const struct records *sessions, const char *digest, struct strings *out)
{
    for (size_t i = 0; i < sessions->count; i++)
        if (str_equal(sessions->items[i].image_digest, digest))
            strings_add(out, sessions->items[i].name);
}

static void print_as_json(const struct cached_images *images, const struct records *sessions)
{
    AUTO_DOC struct doc *list = doc_array();
    for (size_t i = 0; i < images->count; i++) {
        const struct image *image = &images->items[i].image;
        AUTO_STRINGS struct strings users = {0};
        add_users(sessions, image->digest, &users);
        struct doc *row = doc_append_object(list);
        doc_set_string(row, "digest", image->digest);
        doc_set_strings(row, "references", &images->items[i].references);
        doc_set_int(row, "size", (int64_t)image->size);
        doc_set_string(row, "pulled", time_label(image->pulled).text);
        doc_set_strings(row, "sessions", &users);
    }
    print_json(list);
}

static void print_as_table(const struct cached_images *images, const struct records *sessions)
{
    struct table table = {0};
    table_headings(&table, "IMAGE", "DIGEST", "SIZE", "AGE", "SESSIONS", NULL);
    for (size_t i = 0; i < images->count; i++) {
        const struct image *image = &images->items[i].image;
        AUTO_STRINGS struct strings users = {0};
        add_users(sessions, image->digest, &users);
        AUTO_FREE char *references = strings_join(&images->items[i].references, ", ");
        AUTO_FREE char *names = strings_join(&users, ", ");
        table_add(&table, TONE_STRONG, "%s", *references ? references : "(superseded)");
        table_add(&table, TONE_PLAIN, "%.*s", SHORT_DIGEST_LENGTH, image->digest);
        table_add(&table, TONE_PLAIN, "%s", size_label(image->size).text);
        table_add(&table, TONE_PLAIN, "%s", duration_label((clock_unix_ms() - image->pulled) / 1000).text);
        table_add(&table, TONE_PLAIN, "%s", names);
    }
    table_print(&table);
}

static int prune(const struct cached_images *images, const struct records *sessions, bool dry_run,
                 struct error *err)
{
    size_t removed = 0;
    for (size_t i = 0; i < images->count; i++) {
        const struct image *image = &images->items[i].image;
        AUTO_STRINGS struct strings users = {0};
        add_users(sessions, image->digest, &users);
        if (users.count)
            continue;
        if (!dry_run && image_remove(image->digest, err) < 0) {
            if (err->code == EBUSY || err->code == ENOENT)
                continue;
            return -1;
        }
        print_toned(TONE_PLAIN, "%s %s (%s)\n", dry_run ? "would remove" : "removed", image->digest,
                    size_label(image->size).text);
        removed++;
    }
    if (removed == 0)
        say("no image is unused");
    return dry_run ? EXIT_DONE : images_sweep(err);
}

static bool show_progress(void *console, const char *text)
{
    listener_tell(&((struct console *)console)->listener, NEWS_PROGRESS, text);
    return true;
}

static int pull(const char *reference, struct error *err)
{
    struct console console;
    console_open(&console);
    AUTO_IMAGE struct image image = IMAGE_NONE;
    int result =
        image_get(&(struct image_request){reference, ".", true, show_progress, &console}, &image, err);
    console_clear(&console);
    if (result == 0)
        print_toned(TONE_PLAIN, "%s\n", image.digest);
    return result;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *verb = operand(arguments, 0);
    if (str_equal(verb, "pull") && operand(arguments, 1))
        return pull(operand(arguments, 1), err);
    if (verb && (!str_equal(verb, "prune") || operand(arguments, 1)))
        return usage_error(arguments, "give nothing, `pull REF` or `prune`");

    AUTO(cached_images_release) struct cached_images images = {0};
    AUTO_RECORDS struct records sessions = {0};
    if (images_list(&images, err) < 0)
        return -1;
    records_list(NULL, RECORDS_LISTED, &sessions, NULL);
    if (verb)
        return prune(&images, &sessions, flag_given(arguments, "dry-run"), err);
    if (flag_given(arguments, "json"))
        print_as_json(&images, &sessions);
    else if (images.count)
        print_as_table(&images, &sessions);
    else
        say("no image is cached; `weir run --image REF` pulls one");
    return EXIT_DONE;
}

const struct command cmd_images = {
    .name = "images",
    .group = GROUP_SETUP,
    .rank = 50,
    .operands = "[pull REF | prune]",
    .summary = "list, refresh or prune the cached images",
    .details =
        "A cached tag is used as it is, with no network; `pull` asks its registry again. `prune` removes "
        "the images that no listed session uses.",
    .flags = flags,
    .most_operands = 2,
    .run = run,
};
