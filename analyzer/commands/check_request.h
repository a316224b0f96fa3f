/* What `analyzer check` was asked to do. */
#pragma once

#include "analyzer/check/formats.h"
#include "analyzer/commands/options.h"
#include "analyzer/launch/settings.h"

/* All zero is the start. */
struct check_request {
    struct options options;
    struct launch_settings settings;
    const struct check_format *format;
    GArray *limits; /* from --max */
    struct tolerances tolerances;
    char **budgets; /* NULL-terminated, or NULL */
    char *baseline, *save_baseline;
    char *test; /* as typed; or NULL */
    struct test_name {
        const char *test;    /* with %c filled in; or NULL */
        const char *command; /* what %c stands for; empty without a command */
    } name, exact_name;      /* the second keeps a hash in the program's name, as a stored baseline may */
    int runs;
    gboolean partial, by_command;
};

/* Fails for bad usage, and for an output that would replace an input. */
bool check_request_parse(struct check_request *request, int argc, char **argv, GError **error);
void check_request_deinit(struct check_request *request);
typedef struct check_request CheckRequest;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CheckRequest, check_request_deinit)
