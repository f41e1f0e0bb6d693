/* URLs in tools' settings, and the secrets that people put into them. */
#ifndef WEIR_PARSE_URL_SECRETS_H
#define WEIR_PARSE_URL_SECRETS_H

#include "weir/base.h"

const char *url_find(const char *text); /* the first http or https one, or NULL */
const char *url_after_credentials(const char *authority);
bool url_path_may_hold_token(const char *path);

/* The text with each URL's credentials taken out, and any path that may hold a token. */
char *urls_without_secrets(const char *text);

#endif
