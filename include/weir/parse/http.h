/* HTTP/1 heads and body framing. What is passed on is written anew from what was parsed here, so the
 * next reader cannot see a different message. */
#ifndef WEIR_PARSE_HTTP_H
#define WEIR_PARSE_HTTP_H

#include "weir/policy.h"

enum {
    HTTP_HEAD_MAX_BYTES = 64 << 10,
    HTTP_HEADERS_MAX = 512,
    HTTP_CHUNK_OVERHEAD_MAX_BYTES = 16 << 10, /* a chunk's extensions, or the trailers */
};

enum http_framing { HTTP_FRAMED_BY_LENGTH, HTTP_FRAMED_IN_CHUNKS, HTTP_FRAMED_BY_CLOSE };

struct http_header {
    char *name;
    char *value;
};

/* Zeroed is empty. */
struct http_head {
    char *method; /* of a request */
    char *target;
    unsigned status; /* of a response */
    char *reason;
    unsigned minor_version;
    struct http_header *headers;
    size_t header_count;
    enum http_framing framing;
    uint64_t body_length; /* HTTP_FRAMED_BY_LENGTH */
    size_t wire_length;   /* how much of the input it took */
};

void http_head_release(struct http_head *head);

#define AUTO_HEAD AUTO(http_head_release)

/* `out` is filled in only with PARSE_DONE, and `err` only with PARSE_BAD. Framing that two readers
 * could take differently is bad. `method` is that of the request which is being answered. */
enum parse http_request_parse(struct bytes received, struct http_head *out, struct error *err);
enum parse http_response_parse(struct bytes received, const char *method, struct http_head *out,
                               struct error *err);

void http_head_write(const struct http_head *head, struct buffer *out);

/* A whole response whose body is one line of text, and that ends its connection. */
void http_write_refusal(unsigned status, const char *sentence, struct buffer *out);

/* Names are compared without case. Getting gives the first; setting replaces all, and NULL removes them. */
const char *http_header(const struct http_head *head, const char *name);
void http_header_set(struct http_head *head, const char *name, const char *value);
void http_header_add(struct http_head *head, struct bytes name, struct bytes value); /* beside any others */

/* Whether a server could take two header names for one: many read '_' as '-'. */
bool http_names_alike(const char *a, const char *b);

bool http_is_token_byte(uint8_t byte);

/* Part of a URL with its %XX escapes undone, to be freed. */
char *http_unescape(const char *text, size_t length);

/* Whether every Host header, and the target if it is a whole URL, names `host`. */
bool http_request_is_for(const struct http_head *request, const struct host *host);

/* For a request that is for the target's host: makes Host name its port too, and adds a missing one. Else a
 * server that holds several sites could choose another. `usual_port` is the scheme's. */
void http_request_pin_host(struct http_head *request, const struct target *target, uint16_t usual_port);

/* The target without the scheme and authority that it may have. It borrows from the request. */
const char *http_request_path(const struct http_head *request);

/* Where a reader is within a body. */
struct http_body {
    enum http_framing framing;
    uint64_t left; /* of the body, or of the chunk */
    enum {
        HTTP_CHUNK_START,
        HTTP_CHUNK_SIZE,
        HTTP_CHUNK_EXTENSION,
        HTTP_CHUNK_DATA,
        HTTP_CHUNK_DATA_END,
        HTTP_CHUNK_TRAILER_START,
        HTTP_CHUNK_TRAILER,
        HTTP_CHUNK_FINISHED,
    } place;
    bool after_return;
    size_t overhead;
    struct buffer *trailers; /* optional: gains their lines */
};

struct http_body http_body_start(const struct http_head *head);

/* Advances `input` over framing and at most one run of content, and points `content` at that run, which
 * may be empty. PARSE_DONE means that the body ends after it. Chunk extensions are dropped. */
enum parse http_body_next(struct http_body *body, struct bytes *input, struct bytes *content);

/* Each appends in the given framing. */
void http_body_write(enum http_framing framing, struct bytes content, struct buffer *out);
void http_body_write_end(enum http_framing framing, struct buffer *out);

/* The value of a header for Basic authentication, to be freed. */
char *http_basic_credentials(const char *user_and_password);

#endif
