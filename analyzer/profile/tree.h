/* What the analyzer measured of a run's processes from outside; see tree/tree.h and docs/format.md. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define TREE_MEMBER_COLUMNS(COLUMN)                                                                                    \
    COLUMN(pid)                                                                                                        \
    COLUMN(first_unix_ns)                                                                                              \
    COLUMN(last_unix_ns)                                                                                               \
    COLUMN(faults)                                                                                                     \
    COLUMN(rss_bytes)                                                                                                  \
    COLUMN(peak_rss_bytes)                                                                                             \
    COLUMN(inherited_bytes)                                                                                            \
    COLUMN(most_bytes)                                                                                                 \
    COLUMN(look_unix_ns)                                                                                               \
    COLUMN(look_shared_bytes)                                                                                          \
    COLUMN(look_file_pss_bytes)                                                                                        \
    COLUMN(look_profiler_bytes)                                                                                        \
    COLUMN(unix_ns)                                                                                                    \
    COLUMN(pss_bytes)                                                                                                  \
    COLUMN(own_bytes)                                                                                                  \
    COLUMN(shared_bytes)

/* One process image. No figure but a time is above 2^50. */
struct tree_member {
#define TREE_MEMBER_FIELD(name) int64_t name;
    TREE_MEMBER_COLUMNS(TREE_MEMBER_FIELD)
};

struct tree_step {
    int64_t end_unix_ns, most_bytes;
};

/* As recorded. One process of the run holds it; in the others the lists are NULL. */
struct tree_record {
    int64_t profiles, pss_bytes, unix_ns, outside_bytes, last_shared_bytes;
    GArray *steps, *members;
};

/* Inferred by derive/tree.h. The process that stands for the run has it; in the others it is all zeros. */
struct tree_peak {
    int64_t bytes;       /* peak-pss-bytes */
    int64_t most_bytes;  /* that the true peak can have been, between looks */
    int64_t usual_bytes; /* that another such run may reach: with the processes' peaks together, and no file shared */
    int64_t crude_bytes; /* a bound that depends on no look, and on no order of the processes */
};

/* A process's resident memory when its run was largest during its life. Inferred likewise. */
struct tree_share {
    bool is_known;
    int64_t own_bytes, shared_bytes, pss_bytes;
};
