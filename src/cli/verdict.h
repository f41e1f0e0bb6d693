/* What the commands on rules share. */
#ifndef WEIR_CLI_VERDICT_H
#define WEIR_CLI_VERDICT_H

#include "command.h"

/* What a command on rules is about: the session that --session names and its project, else the current one.
 */
struct place {
    struct project found;
    struct record named;
    const struct project *project; /* NULL outside any */
    const struct record *session;  /* NULL without --session */
};

int place_find(const struct arguments *arguments, struct place *out, struct error *err);
void place_release(struct place *place);

#define AUTO_PLACE AUTO(place_release)

/* A number is never a host. */
bool is_question_id(const char *word);

void warn_if_preset(const char *rule, enum verdict verdict);

/* `weir allow` and `weir deny`. */
int verdict_run(const struct arguments *arguments, enum verdict verdict, struct error *err);

/* `weir trust`. */
int trust_run(const struct arguments *arguments, struct error *err);

/* Reads --for DURATION, which leaves `seconds` alone when absent. Returns false after a usage error. */
bool duration_flag(const struct arguments *arguments, int64_t *seconds);

/* "[hosts] example.com = allow", to be freed. */
char *setting_text(const struct setting *setting);

void say_notices(const struct config *config);

#endif
