/* The first bytes that a client sends: which protocol they are, and which server a TLS hello names. */
#ifndef WEIR_PARSE_SNIFF_H
#define WEIR_PARSE_SNIFF_H

#include "weir/policy.h"

enum { SNIFF_MAX_BYTES = 64 << 10 };

enum sniffed {
    SNIFF_SILENT,     /* too little to tell */
    SNIFF_MAYBE_HTTP, /* an unfinished first line: it names no host yet, so it may be passed on */
    SNIFF_HTTP,
    SNIFF_HTTP2, /* in the clear */
    SNIFF_TLS,
    SNIFF_OTHER,
};

/* On a web port, whatever a lenient server might take for TLS counts as TLS. Elsewhere only the usual
 * form does, because a binary protocol may begin with any length. */
enum sniffed sniff_classify(struct bytes received, bool web_port);

/* Reads a hello that may span records. `out` is left empty when it names no server. */
enum parse sniff_server_name(struct bytes received, struct host *out);

enum tls_alert { TLS_ALERT_ACCESS_DENIED = 49, TLS_ALERT_INTERNAL_ERROR = 80 };

/* Appends a fatal alert, as the answer to a hello. */
void sniff_add_alert(struct buffer *out, enum tls_alert alert);

#endif
