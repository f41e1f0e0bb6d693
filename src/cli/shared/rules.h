/* What the commands on rules share. */
#ifndef WEIR_CLI_SHARED_RULES_H
#define WEIR_CLI_SHARED_RULES_H

#include "command.h"

/* The session that --session names, if any. */
struct about flagged_session(const struct arguments *arguments);
/* `reply` gets the policy_report, which is also returned; or NULL. */
const struct policy_report *load_policy(struct about about, bool with_sessions, struct message *reply,
                                        struct error *err);

/* A number is never a host. */
bool is_question_id(const char *word);

void warn_if_preset(const char *rule, enum verdict verdict);

/* `weir allow` and `weir deny`. */
int rule_command_run(const struct arguments *arguments, enum verdict verdict, struct error *err);

/* `weir trust`. */
int trust_run(const struct arguments *arguments, struct error *err);

/* Reads --for DURATION, which leaves `seconds` alone when absent. Returns false after a usage error. */
bool duration_flag(const struct arguments *arguments, int64_t *seconds);

/* "[hosts] example.com = allow", to be freed. */
char *setting_text(const struct setting *setting);

void say_notices(const struct policy_report *report);

#endif
