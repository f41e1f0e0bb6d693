#include "../shared/clearing.h"

enum { SHORT_DIGEST_LENGTH = 19 };

static const struct flag flags[] = {
    {"json", 0, NULL, "print the list as JSON"},
    {"dry-run", 0, NULL, "with prune: only say what would go"},
    {0},
};

/* A row of --json. */
struct image_row {
    const char *digest;
    struct strings references;
    uint64_t size;
    const char *pulled;
    struct strings sessions;
};

SHAPE(image_row, REQUIRED(digest), REQUIRED(references), REQUIRED(size), REQUIRED(pulled), REQUIRED(sessions))

static void print_as_json(const struct image_list *images)
{
    struct json_list rows = {0};
    for (size_t i = 0; i < images->count; i++) {
        const struct image_status *image = &images->items[i];
        const struct label pulled = time_label(image->pulled);
        JSON_ADD(
            &rows, image_row,
            &(struct image_row){image->digest, image->references, image->size, pulled.text, image->sessions});
    }
    print_json(&rows);
}

static void print_as_table(const struct image_list *images)
{
    struct table table = {0};
    table_headings(&table, "IMAGE", "DIGEST", "SIZE", "AGE", "SESSIONS", NULL);
    for (size_t i = 0; i < images->count; i++) {
        const struct image_status *image = &images->items[i];
        AUTO_FREE char *references = strings_join(&image->references, ", ");
        AUTO_FREE char *names = strings_join(&image->sessions, ", ");
        table_add(&table, TONE_STRONG, "%s", *references ? references : "(superseded)");
        table_add(&table, TONE_PLAIN, "%.*s", SHORT_DIGEST_LENGTH, image->digest);
        table_add(&table, TONE_PLAIN, "%s", size_label(image->size).text);
        table_add(&table, TONE_PLAIN, "%s", duration_label((clock_unix_ms() - image->pulled) / 1000).text);
        table_add(&table, TONE_PLAIN, "%s", names);
    }
    table_print(&table);
}

static int pull(const char *reference, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (call_at_console(-1, MESSAGE(service_pull, .text = reference), &reply, err) < 0)
        return -1;
    print_toned(TONE_PLAIN, "%s\n", BODY(&reply, service_pull_reply)->text);
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *verb = operand(arguments, 0);
    if (str_equal(verb, "pull") && operand(arguments, 1))
        return pull(operand(arguments, 1), err);
    if (verb && (!str_equal(verb, "prune") || operand(arguments, 1)))
        return usage_error(arguments, "give nothing, `pull REF` or `prune`");

    if (verb)
        return clear_away(&service_prune, &(struct clearing_request){.dry = flag_given(arguments, "dry-run")},
                          "no image is unused", err);
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_images), NULL, &reply, err) < 0)
        return -1;
    const struct image_list *images = reply.content;
    if (flag_given(arguments, "json"))
        print_as_json(images);
    else if (images->count)
        print_as_table(images);
    else
        say("no image is cached; `weir run --image REF` pulls one");
    return EXIT_DONE;
}

const struct command cmd_images = {
    .name = "images",
    .group = GROUP_SETUP,
    .rank = 50,
    .operands = "[pull REF | prune]",
    .summary = "list, refresh or prune the cached images and layers",
    .details =
        "A cached tag is used as it is, with no network; `pull` asks its registry again. `prune` removes "
        "what no listed session uses: pulled and built images, package layers and Docker's shared images.",
    .flags = flags,
    .most_operands = 2,
    .run = run,
};
