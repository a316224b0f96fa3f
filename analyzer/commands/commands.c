#include "analyzer/commands/commands.h"

const struct command commands[] = {
    {"report", "Print a report; the word may be left out", command_report},
    {"run", "Profile a command and print a summary", command_run},
    {"attach", "Profile a process that is running already", command_attach},
    {"save", "Merge profiles into one that needs no binaries", command_save},
    {"diff", "Show what grew and shrank between two profiles", command_diff},
    {"check", "Fail when memory breaks a limit or grows past a baseline", command_check},
    {"top", "Watch a running process", command_top},
    {"serve", "Serve pprof and Prometheus endpoints for running processes", command_serve},
    {0},
};
