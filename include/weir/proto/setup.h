/* What becomes of the user's set-up of one agent in a session. No text holds a secret. */
#ifndef WEIR_PROTO_SETUP_H
#define WEIR_PROTO_SETUP_H

#include "weir/proto/shape.h"

/* A part that stays outside. */
struct left_part {
    char *what, *why;
    char *remedy; /* or NULL; it may have several lines */
};

struct setup_report {
    char *agent;
    struct strings brought;   /* files, folders, variables and MCP servers */
    struct strings providers; /* each as "HOST, with CREDENTIAL" */
    char *problem;            /* why a session would not start; or NULL */
    struct left_part *left;
    size_t left_count;
};

struct setup_reports {
    struct setup_report *items;
    size_t count;
};

shape_getter setup_report_shape, setup_reports_shape;

#endif
