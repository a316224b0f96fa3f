/* The commands. A new one is a row of the table in commands.c, a line here and a file. */
#pragma once

#include <glib.h>

enum { STATUS_DONE = 0, STATUS_LIMIT_BROKEN = 1, STATUS_ERROR = 2 };

/* argv[0] is the command's name. Returns the exit status; `main` prints the error, if one is set. */
typedef int command_main(int argc, char **argv, GError **error);

struct command {
    const char *name, *help;
    command_main *main;
};

/* Ends in a row of zeros. With no command's name, the arguments are command_report's. */
extern const struct command commands[];

command_main command_attach;
command_main command_check;
command_main command_diff;
command_main command_report;
command_main command_run;
command_main command_save;
command_main command_serve;
command_main command_top;
