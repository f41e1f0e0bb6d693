/* The handler of each request, by its file. */
#ifndef WEIR_SERVICE_HANDLERS_H
#define WEIR_SERVICE_HANDLERS_H

#include "call.h"

/* find.c */
service_handler serve_find, serve_list;
/* sessions.c */
service_handler serve_start, serve_exec, serve_stop, serve_rename, serve_freeze;
/* terminal.c */
service_handler serve_view, serve_shell, serve_screen, serve_seen, serve_send;

/* files.c */
service_handler serve_put, serve_files, serve_get;
/* project.c */
service_handler serve_project, serve_mode;
/* init/proposal.c */
service_handler serve_init;
/* questions.c */
service_handler serve_answer, serve_take_back, serve_dismiss, serve_open, serve_network, serve_forward;
/* rules.c */
service_handler serve_policy, serve_add_rule, serve_revoke, serve_trust;
/* review.c */
service_handler serve_work, serve_changes, serve_patch, serve_drift;
/* remarks.c */
service_handler serve_looked, serve_remark, serve_send_remarks;
/* fork.c, check.c */
service_handler serve_fork, serve_check;
/* push.c */
service_handler serve_push;
/* work.c */
service_handler serve_preview, serve_land, serve_sync, serve_discard, serve_rewind, serve_undo, serve_remove,
    serve_gc;
/* log.c */
service_handler serve_log, serve_log_path;
/* evidence.c */
service_handler serve_check_log, serve_key, serve_receipt;
/* images.c */
service_handler serve_images, serve_pull, serve_prune;
/* verify.c */
service_handler serve_doctor, serve_verify;
/* login.c */
service_handler serve_names, serve_login, serve_keep_login, serve_forget_login;

/* agents.c */
service_handler serve_agents;
/* scratch.c */
service_handler serve_demo, serve_scrap;

/* watch.c: the request with which a watch begins, where that has been read already */
void watch_hear(struct service_watch *watch, const struct message *request);

/* machines.c, hosting.c */
service_handler serve_machines, serve_far_put, serve_far_get, serve_far_files, serve_greet, serve_mirror,
    serve_ship, serve_fetch, serve_saved_screen, serve_clear;
void host_socket(int socket, const struct message *request); /* for host_supervise and host_join */
/* files.c: says which of these could run on this machine, if they were written there. */
int files_flag(const char *destination, struct listed_files *files, struct error *err);

#endif
