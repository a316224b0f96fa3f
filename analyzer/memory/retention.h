/* What keeps blocks alive, grouped by root and by the sites on the way. */
#pragma once

#include "analyzer/view/view.h"

enum root_kind { ROOT_GLOBAL, ROOT_THREAD, ROOT_MAPPING, ROOT_UNKNOWN };

struct retention {
    const struct process *process;
    const char *root; /* "sessions", "thread worker, in serve". Interned. */
    enum root_kind root_kind;
    GPtrArray *path; /* names of functions from the root on; the last allocated these blocks */
    int32_t stack;   /* of the outermost step that has many blocks: it adds the entries, where others only hold them */
    int64_t count, bytes;
};

/* A new array of struct retention pointers, the largest first. */
GPtrArray *retention_rank(struct view *view);

/* "212 MiB allocated in parse_row is kept by the global sessions, through blocks from table_grow and session_new" */
char *retention_describe(const struct retention *retention);
