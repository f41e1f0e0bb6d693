/* Subcommands. Each commands/NAME.c defines `const struct command cmd_NAME`; dispatch, option parsing, help,
 * the manual page and the shell completions all read those. */
#ifndef WEIR_CLI_SHARED_COMMAND_H
#define WEIR_CLI_SHARED_COMMAND_H

#include "weir/client.h"
#include "weir/sys.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_REFUSED = 1,
    EXIT_USAGE = 2,

    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* The headings of `weir help`, in order. A hidden command is for weir's own scripts. */
enum command_group {
    GROUP_SESSIONS,
    GROUP_NETWORK,
    GROUP_WORK,
    GROUP_PROJECT,
    GROUP_EVIDENCE,
    GROUP_SETUP,
    GROUP_HIDDEN
};

struct flag {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* its name in help, such as "RULE"; NULL for a switch. "a|b" lists the only choices */
    const char *help;
};

/* What follows the operands. */
enum tail {
    TAIL_NONE,
    TAIL_AFTER_DASHES, /* `-- PATH...` */
    TAIL_COMMAND,      /* a command, after `--` or from the first word past the operands */
};

struct given_flag {
    const struct flag *flag;
    const char *value;
};

struct arguments {
    const struct command *command;
    struct strings operands;
    struct strings tail;
    struct given_flag *flags;
    size_t flag_count;
};

struct command {
    const char *name;
    enum command_group group;
    int rank;             /* its place in the group */
    bool basic;           /* a newcomer needs it, so it is in the short help */
    const char *operands; /* for help, such as "NAME [-- PATH...]"; a leading NAME completes as a session */
    const char *summary;  /* one short line, in lower case */
    const char *details;  /* optional: a paragraph or two for `weir help NAME`, wrapped when shown */
    const struct flag *flags; /* optional; up to one with no name */
    size_t least_operands, most_operands;
    enum tail tail;
    bool exits_like_env; /* every failure of weir's own, wrong usage too, is EXIT_WEIR_FAILED */

    /* Returns an exit status, or -1 with `err`, which is printed and means EXIT_REFUSED. */
    int (*run)(const struct arguments *arguments, struct error *err);
};

/* The table, in the order of `weir help`; NULL past its end. */
const struct command *command_at(size_t index);
const struct command *command_find(const char *name, struct error *err);

/* `argv` starts with the command's name. Returns 1 when help was asked for. */
int arguments_parse(const struct command *command, int argc, char **argv, struct arguments *out,
                    struct error *err);
void arguments_release(struct arguments *arguments);

char *command_usage(const struct command *command); /* weir NAME [OPTIONS] OPERANDS */
const char *command_group_title(enum command_group group);

void help_print_command(const struct command *command);

bool flag_given(const struct arguments *arguments, const char *name);
const char *flag_value(const struct arguments *arguments, const char *name); /* the last one, or NULL */
void flag_values(const struct arguments *arguments, const char *name, struct strings *out);
const char *operand(const struct arguments *arguments, size_t index); /* or NULL */

/* The operands from `first` on as one text, or for "-" the standard input. It may not be blank. */
char *text_argument(const struct arguments *arguments, size_t first, size_t limit, struct error *err);

/* Prints the problem and the command's usage, and returns EXIT_USAGE. */
int usage_error(const struct arguments *arguments, const char *format, ...) PRINTF_LIKE(2, 3);

/* The session that the first operand names: as a request's subject, or looked up. */
struct about operand_session(const struct arguments *arguments);
int find_session(const char *name, struct session_status *out, struct error *err);
/* The current project's listed sessions; with `all`, or outside a project, every project's. */
int list_sessions(struct list_request request, struct session_list *out, struct error *err);

void session_status_release(struct session_status *session);
void session_list_release(struct session_list *list);
#define AUTO_SESSION AUTO(session_status_release)
#define AUTO_SESSION_LIST AUTO(session_list_release)

/* Output. All of it escapes what it prints. */

enum tone { TONE_PLAIN, TONE_STRONG, TONE_FAINT, TONE_GOOD, TONE_WARNING, TONE_BAD, TONE_ACCENT };

/* pager.c: on a terminal, what is printed between these goes through the user's git pager. */
void pager_open(void);
void pager_close(void);
bool output_is_terminal(void); /* directly, or through that */

bool output_has_colour(void); /* standard output is a terminal, and NO_COLOR is not set */
void print_toned(enum tone tone, const char *format, ...) PRINTF_LIKE(2, 3); /* newlines and tabs pass */
void print_json(struct json_list *list);                                     /* and releases it */

/* Aligned columns. Zeroed is empty. */
struct table {
    struct table_cell *cells;
    size_t count;
    size_t columns;
};

void table_headings(struct table *table, ...) __attribute__((sentinel));
void table_add(struct table *table, enum tone tone, const char *format, ...)
    PRINTF_LIKE(3, 4);                 /* next cell */
void table_print(struct table *table); /* and releases it */

/* Asks on the terminal unless --yes was given. Fails on a no, and without a terminal names the flag. */
int confirm(const struct arguments *arguments, const char *question, struct error *err);

bool can_ask(void); /* whether there is a terminal to ask on */
/* `question` ends with its choices. Returns the first letter of the one of `words` that was typed, whole or
 * as that letter; or 0. */
char ask_letter(const char *question, const char *const *words);

/* As client_call_until(). It prints notices, and on a terminal shows progress after half a second. */
int call_at_console(int interrupt, struct outgoing request, struct message *reply, struct error *err);

/* For a request whose reply is a confirmation. Returns EXIT_DONE or -1. */
int call_and_say(struct outgoing request, struct error *err);

/* Holds back the signals that would skip a clean-up, and returns a descriptor that is readable when one has
 * come. */
int hold_signals(struct error *err);
/* Starts this program with the terminal, in another folder. */
int spawn_weir(const struct strings *arguments, const char *directory, struct process *out,
               struct error *err);

/* Replaces this process with the dashboard, zoomed on a session unless `session_id` is NULL. */
int dashboard_exec(const char *session_id, struct error *err);

#endif
