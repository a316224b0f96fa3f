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
    bool is_in_several; /* processes */
};

/* An array of struct retention pointers, the largest first. It belongs to the view. */
const GPtrArray *retention_rank(struct view *view);
