#include "analyzer/ledger/snapshot.h"

#include "analyzer/base/memory.h"
#include "common/sys.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

const char snapshot_too_large[] = "its ledger is larger than the memory that is left for it";

static struct snapshot_allowance *allowed;

void snapshot_set_allowance(struct snapshot_allowance *allowance) {
    allowed = allowance;
}

struct snapshot *snapshot_create(const struct ledger_file *file, const char **cause) {
    if ((*cause = file->refusal))
        return NULL;
    /* A running process may have grown since its file was opened. */
    struct ledger_header header = {0};
    ssize_t length = pread(file->fd, &header, sizeof(header), 0);
    size_t size =
        CLAMP((size_t)header.cells * LEDGER_CELL_BYTES, sizeof(header), (size_t)LEDGER_MAX_CHUNKS * LEDGER_CHUNK_BYTES);
    if (allowed && size > allowed->left_bytes) {
        allowed->was_short = true;
        *cause = snapshot_too_large;
        return NULL;
    }
    if (allowed)
        allowed->left_bytes -= size;
    void *bytes = aligned_alloc(LEDGER_CELL_BYTES, size);
    if (!bytes)
        memory_exhausted();
    struct snapshot *snapshot = g_new0(struct snapshot, 1);
    snapshot->bytes = bytes;
    snapshot->size = size;
    struct stat status = {0};
    fstat(file->fd, &status);
    snapshot->rights = rights_of_user(status.st_uid);
    memcpy(bytes, &header, sizeof(header));
    if (length == sizeof(header)) {
        ssize_t rest = pread(file->fd, (char *)bytes + length, size - sizeof(header), length);
        length = rest < 0 ? rest : length + rest;
    }
    *cause = length < 0 ? g_strerror(errno) : ledger_view_init(&snapshot->view, bytes, (size_t)length);
    if (!*cause)
        return snapshot;
    snapshot_destroy(snapshot);
    return NULL;
}

void snapshot_destroy(struct snapshot *snapshot) {
    free(snapshot->bytes);
    g_free(snapshot);
}

static uint64_t read_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

uint64_t snapshot_now_ns(void) {
    return read_clock_ns(CLOCK_MONOTONIC);
}

uint64_t snapshot_own_cpu_ns(void) {
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}
