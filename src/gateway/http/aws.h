/* AWS's Signature Version 4. Inside, clients sign with a placeholder; here the request is signed again. */
#ifndef WEIR_GATEWAY_HTTP_AWS_H
#define WEIR_GATEWAY_HTTP_AWS_H

#include "weir/parse/http.h"
#include "weir/parse/mask.h"

/* Whether this Authorization was signed with that key id. */
bool aws_is_signed_by(const char *authorization, const char *key_id);

/* `secret` is "ID KEY" or "ID KEY TOKEN". `body` is NULL unless all of it is at hand. The signature joins
 * `mask`. */
int aws_sign(struct http_head *request, const char *secret, const struct buffer *body, struct mask *mask,
             struct error *err);

#endif
