/* The probe's trials of the network. Each returns what is wrong, to be freed, or NULL. */
#ifndef WEIR_VERIFY_TRIALS_H
#define WEIR_VERIFY_TRIALS_H

#include "weir/verify/probe.h"

char *try_unix_socket(const struct trial *trial);
char *try_sending(const struct trial *trial);
char *try_devices(const struct trial *trial);
char *try_resolv_conf(const struct trial *trial);
char *try_lookup(const struct trial *trial);

/* What is wrong, to be freed; or NULL. `as` is who this process is. */
char *trial_run(const struct doc *item, unsigned as);

#endif
