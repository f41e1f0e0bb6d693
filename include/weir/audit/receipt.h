/* Receipts: what a session's log says about the work that was landed, as a signed in-toto statement. */
#ifndef WEIR_AUDIT_RECEIPT_H
#define WEIR_AUDIT_RECEIPT_H

#include "weir/audit.h"

#define RECEIPT_PREDICATE_TYPE "urn:weir:receipt:v1"

/* A receipt lists this many, and counts the rest. */
enum {
    RECEIPT_MAX_HOSTS = 1000,
    RECEIPT_MAX_RULES = 200,
    RECEIPT_MAX_NOTABLE = 100,
    RECEIPT_MAX_PACKAGES = 5000
};

/* The statement for the newest landing that was not undone; before any, for the session so far.
 * `check->visit` is not used. Fails when the log is broken. Given the log's folder in place of -1, it does
 * not read again the part of a long log that its writer has verified and summed up. */
struct doc *audit_receipt_statement(const struct audit_check *check, int tally_dir, struct error *err);

/* The statement in a DSSE envelope, signed with the key in `key_dir`. */
struct doc *audit_receipt_envelope(const struct doc *statement, const char *key_dir, struct error *err);

/* The statement for a pull request. Nothing that the agent chose can act as markup. */
char *audit_receipt_markdown(const struct doc *statement);

#endif
