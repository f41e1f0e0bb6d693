/* Which of a request's headers may leave, where they could carry an account or data. */
#ifndef WEIR_GATEWAY_HTTP_HEADERS_H
#define WEIR_GATEWAY_HTTP_HEADERS_H

#include "weir/parse/http.h"

/* `jar` holds the latest cookies that one server has set. */
void headers_note_cookies(const struct http_head *response, struct strings *jar);
void headers_keep_own_cookies(struct http_head *request, const struct strings *jar);

void headers_keep_for_reading(struct http_head *request, const struct strings *jar);

#endif
