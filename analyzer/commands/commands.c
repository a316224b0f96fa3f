#include "analyzer/commands/commands.h"

const struct command commands[] = {
    {"report", "Print a report; the word may be left out", command_report},
    {"save", "Merge profiles into one that needs no binaries", command_save},
    {0},
};
