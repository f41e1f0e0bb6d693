/* Credentials on a gate's hosts: finding the placeholder, putting the secret in, refusing any other. */
#ifndef WEIR_GATEWAY_HTTP_GATE_H
#define WEIR_GATEWAY_HTTP_GATE_H

#include "weir/base/doc.h"
#include "weir/parse/http.h"
#include "weir/parse/mask.h"
#include "weir/proto/gateway.h"

/* A list. */
struct gate {
    char *name;
    char *placeholder; /* or NULL */
    char *header;      /* or NULL */
    bool other_credentials, plain;
    enum secret_form form;
    char *secret;        /* or NULL */
    char *former_secret; /* still masked after a refresh */
    struct gate *next;
};

void gates_add(struct gate **gates, const struct gate_setup *setup); /* or changes the one of that name */
void gates_set_secret(struct gate *gates, const char *name, const char *secret);
void gates_free(struct gate *gates);

/* `names` are the gates of the request's host. Sets `*used` to the gate whose placeholder the request carries
 * in an authentication header, or to NULL. Fails when it carries another credential, and those may not pass.
 */
int gates_examine(const struct gate *gates, const struct strings *names, struct http_head *request,
                  const struct gate **used, struct error *err);

bool gates_are_strict(const struct gate *gates, const struct strings *names); /* others may not pass */

/* A signed URL is none: servers send downloads on with those. */
bool request_has_credential(const struct http_head *request);

/* Replaces the placeholder, and adds each form in which the secret now travels to `mask`. */
void gate_put_secret(const struct gate *gate, struct http_head *request, struct mask *mask);

/* Adds the secrets of the named gates. */
void gates_mask(const struct gate *gates, const struct strings *names, struct mask *mask);

#endif
