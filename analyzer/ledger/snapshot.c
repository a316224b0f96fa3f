#include "analyzer/ledger/snapshot.h"

#include "common/sys.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct snapshot *snapshot_create(const struct ledger_file *file, const char **cause) {
    if ((*cause = file->refusal))
        return NULL;
    /* A running process may have grown since its header was read, so leave room to read all that the copy's says. */
    size_t cells = (size_t)file->header.cells + (file->live ? LEDGER_CHUNK_CELLS : 0);
    size_t size =
        CLAMP(cells * LEDGER_CELL_BYTES, sizeof(file->header), (size_t)LEDGER_MAX_CHUNKS * LEDGER_CHUNK_BYTES);
    void *bytes = aligned_alloc(LEDGER_CELL_BYTES, size);
    if (!bytes) {
        *cause = g_strerror(errno);
        return NULL;
    }
    struct snapshot *snapshot = g_new0(struct snapshot, 1);
    snapshot->bytes = bytes;
    ssize_t length = pread(file->fd, bytes, size, 0);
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

uint64_t snapshot_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}
