/* One recording of a running process, from the first look at it until its calls are its own again. */
#pragma once

#include "analyzer/attach/attach.h"
#include "analyzer/attach/target.h"
#include "analyzer/ledger/naming.h"
#include "common/ledger_folder.h"

struct session {
    const struct attach_options *options;
    struct target target;
    char *run_id;
    struct output_name output;
    char *folder;              /* of the ledger, as this process reaches it */
    char *ledger_path;         /* the same */
    struct ledger_file ledger; /* open for writing too; `fd` is -1 until then */
    GString *compared;         /* see ATTACH_BIND */
    GArray *watched;           /* see inherited.h */
    bool has_started;
};

void session_init(struct session *session, const struct attach_options *options);
void session_deinit(struct session *session);

/* If it fails and `has_started` is set, session_stop must still follow. */
bool session_start(struct session *session, GError **error);

/* False once the process has ended, or has replaced its program. */
bool session_goes_on(struct session *session);

/* Ends the recording and restores the process's calls. Says on stderr what it could not do. */
void session_stop(struct session *session);
