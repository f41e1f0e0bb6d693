/* Reads lines through iniparser, whose values are the ones that weir uses.
 *
 * Most lines go to it as the file has them. A line that it would refuse or cut is respelled first:
 *
 *     ask = 30  ; seconds              goes as it is
 *     setup = echo "a ; b"             goes as  7;0 = "echo %22a ; b%22"
 *
 * That is entry 7, piece 0, since a long value takes several lines. No real key has a semicolon. */
#ifndef WEIR_CONFIG_PARSER_H
#define WEIR_CONFIG_PARSER_H

#include "weir/config/ini.h"

/* Gives each entry its final value. Until then it has the value as written, with its quotes. `lines` has one
 * item for each entry: its line, or "" when it is not a single line of the form `key = ...`. */
int parser_read_values(struct ini *ini, const struct strings *lines, struct error *err);

#endif
