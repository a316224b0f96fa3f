#include "analyzer/commands/commands.h"

const struct command commands[] = {
    {"report", "Print a report; the word may be left out", command_report},
    {"run", "Profile a command and print a summary", command_run},
    {"save", "Merge profiles into one that needs no binaries", command_save},
    {"top", "Watch a running process", command_top},
    {0},
};
