/* The start of the ledger, which describes the process. */
#pragma once

#include "include/ledger/record.h"

#define LEDGER_MAGIC "libprof ledger\n"

enum { LEDGER_ID_BYTES = 33 };

/* CPU samples come by this signal, which glibc keeps for itself. */
enum { LEDGER_SAMPLE_SIGNAL = 32 };

struct ledger_settings {
    uint64_t events; /* enum ledger_event */
    uint64_t sample_bytes, cpu_hz, min_wait_ns, max_wait_ns, delay_ns, duration_ns, depth;
    uint64_t question; /* enum question */
};

/* How the profile's file is to be named; see common/writer/output.h. */
enum ledger_naming {
    NAMING_HAS_PID = 1,
    NAMING_FIRST_PROCESS = 2,
};

/* Read at every free and written rarely; see preload/heap/peak.h. */
struct ledger_peak {
    uint64_t stamp;      /* the peak, above a round; see preload/state/changes.h */
    int64_t raise_bytes; /* at most the peak plus the slack */
    int64_t live_bytes, slack_bytes, allowance_bytes, error_bytes, active_threads;
};

enum { LEDGER_ROUND_BITS = 17 };

static inline uint64_t ledger_stamp(int64_t peak_bytes, uint32_t round) {
    return (uint64_t)peak_bytes << LEDGER_ROUND_BITS | round;
}

static inline int64_t ledger_stamp_peak_bytes(uint64_t stamp) {
    return (int64_t)(stamp >> LEDGER_ROUND_BITS);
}

static inline uint32_t ledger_stamp_round(uint64_t stamp) {
    return stamp % (1 << LEDGER_ROUND_BITS);
}

/* All zeros when not known. The ledger is part of `shared_bytes`, and that and the arena are parts of `bytes`. */
struct ledger_resident {
    uint64_t bytes, shared_bytes, ledger_bytes, arena_bytes;
    uint64_t code_bytes;        /* of files that are in memory for libprof's sake: itself, and unwind tables */
    uint64_t memory_file_bytes; /* the part of `shared_bytes` that is on no disk */
    uint64_t peak_bytes;        /* the most that `bytes` has been */
};

/* The peak less our part of now. Ours only grows, so this is too low by what it has grown since the peak. */
static inline uint64_t ledger_own_peak_bytes(const struct ledger_resident *resident) {
    uint64_t ours = resident->ledger_bytes + resident->arena_bytes + resident->code_bytes;
    return resident->peak_bytes > ours ? resident->peak_bytes - ours : 0;
}

/* Less files, shared memory and libprof's tables. */
static inline uint64_t ledger_private_rss_bytes(const struct ledger_resident *resident) {
    uint64_t others = resident->shared_bytes + resident->arena_bytes;
    return resident->bytes > others ? resident->bytes - others : 0;
}

struct ledger_usage {
#define LEDGER_USAGE_FIELD(name) uint64_t name;
    SCHEMA_USAGE(LEDGER_USAGE_FIELD)
};

struct ledger_quota {
    SCHEMA_QUOTA(LEDGER_USAGE_FIELD)
};

/* All zeros if the process has no CPython. */
struct ledger_python {
    uint32_t module;  /* as in struct ledger_frame */
    uint32_t version; /* as PY_VERSION_HEX; 0 before 3.10 */
    uint32_t is_known;
};

struct ledger_header {
    char magic[16];
    uint32_t layout;
    uint32_t cells;      /* in use, this header included */
    uint32_t file_cells; /* when not zero, the cells from here on did not fit in the file */
    uint32_t written;    /* the profile is out, so the ledger is litter */
    uint32_t ending;     /* enum ledger_ending */
    int32_t ending_code; /* the status or the signal */
    int32_t pid, ppid;
    uint32_t naming, own_malloc;
    uint32_t attached;         /* to a process that was running already */
    uint32_t linked_allocator; /* an allocator is reached by its entry points, and is not glibc's */
    uint32_t leak_scan;        /* enum ledger_scan */
    uint32_t leak_scan_wide;
    uint64_t scan_ns, scan_pause_ns; /* of the last scan while it ran; the first is 0 if there was none */
    int32_t scan_pid;                /* its copy of the process, until that has been waited for */
    uint32_t scan_is_apart;          /* that copy has closed the process's descriptors; a futex */
    uint32_t program, command, host, arch, allocator, output; /* refs of texts */
    char id[LEDGER_ID_BYTES], run[LEDGER_ID_BYTES], forked_from[LEDGER_ID_BYTES];
    uint64_t start_unix_ns, start_ns, end_ns;
    uint64_t window_start_ns, window_end_ns; /* waits count only between these */
    uint64_t paused_ns, paused_since_ns;     /* earlier pauses; the start of this one, or 0 */
    struct ledger_settings settings;
    uint64_t lost[LOSSES];
    uint32_t last_thread; /* ref of the newest entry */
    int64_t mapped_bytes;
    int64_t joint_peak_bytes; /* of heap and mappings */
    uint64_t peak_rss_bytes;  /* less libprof's own */
    struct ledger_python python;
    struct ledger_usage usage;
    struct ledger_quota quota;
    struct ledger_resident resident; /* as last read */
    uint64_t resident_ns;            /* equal to end_ns if that was for the end */
    uint64_t fault_bytes;            /* of all page faults, when a child last noted the pages that it wrote */
    uint64_t exit_ns;                /* when the program had ended, if a scan for leaks followed; else 0 */

    _Alignas(LEDGER_CELL_BYTES) uint32_t stack_count;
    uint32_t frame_count;
    uint64_t seen_ns; /* a recent sign of life, which dates a process that was killed */

    _Alignas(LEDGER_CELL_BYTES) struct ledger_peak peak;
};

struct ledger_unprofiled {
    struct ledger_record head;
    uint32_t program; /* ref of a text */
    uint32_t cause;   /* enum unprofiled_cause */
    uint64_t count;
};

/* An allocator's entry point that a plan names. */
struct ledger_entry_point {
    struct ledger_record head;
    uint32_t name; /* ref of a text */
    uint8_t is_pool;
    uint8_t status; /* enum entry_status */
};

static inline bool ledger_has_window(const struct ledger_header *header) {
    return header->settings.delay_ns || header->settings.duration_ns || header->attached;
}

static inline uint64_t ledger_clamp_to_window(const struct ledger_header *header, uint64_t time_ns) {
    if (time_ns < header->window_start_ns)
        return header->window_start_ns;
    return time_ns < header->window_end_ns ? time_ns : header->window_end_ns;
}

static inline bool ledger_filters_waits(const struct ledger_header *header) {
    return header->settings.min_wait_ns || header->settings.max_wait_ns;
}

/* How much of a wait the settings keep. */
static inline uint64_t ledger_wait_kept_ns(const struct ledger_header *header, uint64_t since_ns, uint64_t until_ns) {
    uint64_t wait_ns = until_ns - since_ns;
    const struct ledger_settings *settings = &header->settings;
    if (until_ns < since_ns || wait_ns < settings->min_wait_ns ||
        (settings->max_wait_ns && wait_ns > settings->max_wait_ns))
        return 0;
    return ledger_clamp_to_window(header, until_ns) - ledger_clamp_to_window(header, since_ns);
}
