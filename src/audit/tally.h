/* The tally: a signed summary of a long log up to some line, beside it, so that a land reads only what
 * follows. It is a cache. One that is missing, damaged, of another version or of another log is passed over.
 */
#ifndef WEIR_AUDIT_TALLY_H
#define WEIR_AUDIT_TALLY_H

#include "key.h"
#include "summary.h"

enum { TALLY_EVERY_BYTES = 256 << 10 };

/* Verifies the log and sums it up, from the tally in `dir` on, or with -1 from its start. */
int tally_read(int dir, const struct audit_check *check, struct summary *out, struct audit_report *report,
               struct error *err);

/* Moves the tally on, by so little that the log's writer is not held up. */
void tally_advance(int dir, int log, const struct signing_key *key);

#endif
