#include "shared/command.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Otherwise the first file that weir opens would be taken for a standard stream. */
static void fill_closed_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    fd_close(&fd);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct error err = {0};
    AUTO(arguments_release) struct arguments arguments = {0};
    int parsed = arguments_parse(command, argc, argv, &arguments, &err);
    if (parsed < 0)
        return usage_error(&arguments, "%s", err.message);
    if (parsed > 0) {
        help_print_command(command);
        return EXIT_DONE;
    }
    int status = command->run(&arguments, &err);
    if (status >= 0)
        return status;
    say("%s", err.message);
    return command->exits_like_env ? EXIT_WEIR_FAILED : EXIT_REFUSED;
}

static int dispatch(int argc, char **argv)
{
    struct error err;
    if (argc < 2) {
        dashboard_exec(NULL, &err);
        say("%s", err.message);
        return EXIT_REFUSED;
    }
    if (str_equal(argv[1], "--version") || str_equal(argv[1], "-V")) {
        puts("weir " WEIR_VERSION);
        return EXIT_DONE;
    }
    bool wants_help = str_equal(argv[1], "--help") || str_equal(argv[1], "-h");
    const struct command *command = command_find(wants_help ? "help" : argv[1], &err);
    if (command)
        return run_command(command, argc - 1, argv + 1);
    say("%s", err.message);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write the output: %s", strerror(errno));
    return status == EXIT_DONE ? EXIT_REFUSED : status;
}
