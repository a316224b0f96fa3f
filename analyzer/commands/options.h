/* The options that commands share. */
#pragma once

#include "analyzer/input/input.h"
#include "analyzer/render/formats.h"

enum option_group {
    OPTIONS_OUTPUT = 1,   /* -o */
    OPTIONS_INPUT = 2,    /* --pid, --process, --ignore-process, --sysroot, --debug-dir */
    OPTIONS_VIEW = 4,     /* --metric, --thread, --focus, --top, --suppressions ... */
    OPTIONS_FORMATS = 8,  /* a flag for each row of formats[] */
    OPTIONS_STRETCH = 16, /* --from, --to */
    OPTIONS_WATCH = 32,   /* --duration, which is a setting where a command is run */
    OPTIONS_SCAN = 64,    /* --scan */
};

struct usage {
    const char *synopsis; /* after "analyzer ": "save -o FILE PROFILE..." */
    const char *summary, *examples;
    unsigned groups;
    const GOptionEntry *entries; /* the command's own, or NULL. Take strings as G_OPTION_ARG_FILENAME: any bytes. */
    const char *unlisted; /* options of its groups that do nothing for it, between spaces; --help leaves them out */
    bool takes_command;   /* what follows "--" goes to options.command */
};

/* All zero is the default. */
struct options {
    char *output;
    struct input_options input;
    gboolean scan; /* --pid is scanned for leaks and retention first */
    struct view_options view;
    char **suppressions;         /* files; NULL-terminated, or NULL */
    GArray *leak_rules;          /* their entries, as struct suppression; or NULL */
    char **name_files;           /* NULL-terminated, or NULL */
    const struct format *format; /* NULL when the user chose none */
    char **arguments;            /* the rest; NULL-terminated, never NULL after parsing */
    char **command;              /* NULL without "--" */
};

/* Answers --help itself, and exits. */
bool options_parse(struct options *options, const struct usage *usage, int argc, char **argv, GError **error);
void options_deinit(struct options *options);
typedef struct options Options;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_deinit)

/* Loads the profiles at the NULL-terminated `paths` and sees them through the options.
 * The view is valid as long as `*profile` and the options; destroy it first. */
struct view *options_open_view(const struct options *options, const char *const *paths, struct profile **profile,
                               GError **error);

/* For a command whose one argument is a pid. 0 on failure. */
int options_take_pid(const struct options *options, const char *command, GError **error);
