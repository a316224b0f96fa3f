#include "preload/sys/ledger.h"

#include "common/ledger_folder.h"
#include "common/private_fds.h"
#include "common/sys.h"
#include "preload/sys/arena.h"
#include "preload/sys/log.h"
#include "preload/sys/slow_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { FIRST_STEP_BYTES = 32 << 10, MAX_STEP_BYTES = 256 << 10 };

/* Not wiped: a child needs the chunks to unmap them. */
struct ledger_view ledger;

static WIPED struct {
    size_t file_bytes;  /* the sparse size; 0 once the ledger goes on in anonymous memory */
    size_t ready_bytes; /* mapped, and sure not to raise SIGBUS */
    char path[PATH_MAX], exec_path[PATH_MAX];
} store;

/* A plain store to a page that the file system cannot back raises SIGBUS; a system call fails instead. */
static bool populate(char *start, size_t size) {
    long error = SYS(madvise, start, size, MADV_POPULATE_WRITE);
    if (error != -EINVAL)
        return !error;
    for (size_t at = 0; at < size; at += 4096) { /* before Linux 5.14 */
        if (SYS(getcpu, start + at) < 0)
            return false;
        *(unsigned *)(start + at) = 0;
    }
    return true;
}

static void warn_no_file(int error) {
    static bool warned; /* for forked children too */
    if (!warned)
        LOG("cannot keep a ledger at ", store.path, ": ", log_cause(error),
            "; the profile is lost if the process is killed");
    warned = true;
}

static void leave_file(int error) {
    warn_no_file(error);
    if (ledger.header)
        ledger.header->file_cells = (uint32_t)(store.ready_bytes / LEDGER_CELL_BYTES);
    else
        ledger_remove();
    store.file_bytes = 0;
}

/* With an old size of 0, mremap maps the same file again, so no descriptor and no permission is needed. */
static char *map_file_after(char *chunk) {
    size_t page_bytes = getauxval(AT_PAGESZ);
    if (arena_extend((uintptr_t)chunk + LEDGER_CHUNK_BYTES, LEDGER_CHUNK_BYTES))
        return chunk + LEDGER_CHUNK_BYTES;
    long address =
        SYS(mremap, chunk + LEDGER_CHUNK_BYTES - page_bytes, 0, page_bytes + LEDGER_CHUNK_BYTES, MREMAP_MAYMOVE);
    if (address < 0)
        return NULL;
    SYS(munmap, address, page_bytes);
    return (char *)address + page_bytes;
}

static char *map_memory_after(char *chunk) {
    bool is_in_memory = chunk && store.ready_bytes > (size_t)ledger.header->file_cells * LEDGER_CELL_BYTES;
    if (is_in_memory && arena_extend((uintptr_t)chunk + LEDGER_CHUNK_BYTES, LEDGER_CHUNK_BYTES))
        return chunk + LEDGER_CHUNK_BYTES;
    long address = arena_map_apart(LEDGER_CHUNK_BYTES, ARENA_MAP_FLAGS, -1);
    return address < 0 ? NULL : (char *)address;
}

static bool extend(void) {
    size_t index = store.ready_bytes / LEDGER_CHUNK_BYTES;
    size_t offset = store.ready_bytes % LEDGER_CHUNK_BYTES;
    size_t step = MIN(MAX(store.ready_bytes / 4, (size_t)FIRST_STEP_BYTES), (size_t)MAX_STEP_BYTES);
    step = MIN(ROUND_UP(step, getauxval(AT_PAGESZ)), LEDGER_CHUNK_BYTES - offset);
    if (index == LEDGER_MAX_CHUNKS)
        return false;
    if (store.file_bytes && store.ready_bytes + step > store.file_bytes)
        leave_file(-EFBIG);
    char **chunk = &ledger.chunks[index];
    if (store.file_bytes) {
        *chunk = *chunk ?: map_file_after(chunk[-1]);
        if (*chunk && populate(*chunk + offset, step)) {
            store.ready_bytes += step;
            return true;
        }
        leave_file(*chunk ? -ENOSPC : -ENOMEM);
    }
    if (!*chunk)
        *chunk = map_memory_after(index ? chunk[-1] : NULL);
    else if (SYS(mmap, *chunk + offset, LEDGER_CHUNK_BYTES - offset, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1) < 0)
        return false;
    if (*chunk)
        store.ready_bytes += LEDGER_CHUNK_BYTES - offset;
    return *chunk;
}

static int map_new_file(int folder_fd, const char *name) {
    struct rlimit limit = {0};
    SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    size_t size = MIN((size_t)LEDGER_MAX_CHUNKS * LEDGER_CHUNK_BYTES, limit.rlim_cur);
    if (size < FIRST_STEP_BYTES)
        return -EFBIG;
    long fd = SYS(openat, folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return (int)fd;
    SYS(flock, fd, LOCK_EX);
    long result = SYS(ftruncate, fd, size) ?: arena_map_apart(LEDGER_CHUNK_BYTES, MAP_SHARED, (int)fd);
    SYS(close, fd);
    if (result < 0)
        return (int)result;
    SYS(madvise, result, LEDGER_CHUNK_BYTES, MADV_DONTDUMP); /* a core dump would fill its holes */
    ledger.chunks[0] = (char *)result;
    store.file_bytes = size;
    return 0;
}

struct creation {
    const char *folder;
    size_t name_at; /* in the two paths */
};

static long create_in_folder(void *argument) {
    const struct creation *creation = argument;
    int folder_fd = ledger_folder_open(creation->folder, true);
    if (folder_fd < 0)
        return folder_fd;
    SYS(unlinkat, folder_fd, store.exec_path + creation->name_at, 0);
    int error = map_new_file(folder_fd, store.path + creation->name_at);
    SYS(close, folder_fd);
    return error;
}

static int create_file(const char *folder, int pid, const char *id) {
    struct text path = TEXT_OVER(store.path);
    ledger_folder_path(&path, folder);
    size_t name_at = path.length;
    text_add_number(&path, (uint64_t)pid);
    struct text exec_path = TEXT_OVER(store.exec_path);
    text_add(&exec_path, store.path);
    text_add(&exec_path, LEDGER_EXEC_SUFFIX);
    text_add(&path, "-");
    text_add(&path, id);
    text_add(&path, LEDGER_SUFFIX);
    return path.cut ? -ENAMETOOLONG : (int)private_fds_insist(create_in_folder, &(struct creation){folder, name_at});
}

bool ledger_create(const char *folder, int pid, const char *id) {
    int error = create_file(folder, pid, id);
    if (error)
        leave_file(error);
    if (!extend())
        return false;
    ledger.header = ledger_at(0);
    ledger.header->cells = sizeof(struct ledger_header) / LEDGER_CELL_BYTES;
    return true;
}

void ledger_forget(void) {
    for (size_t i = 0; i < LEDGER_MAX_CHUNKS && ledger.chunks[i]; i++) {
        SYS(munmap, ledger.chunks[i], LEDGER_CHUNK_BYTES);
        ledger.chunks[i] = NULL;
    }
    ledger.header = NULL;
    ledger.cells = 0;
}

bool ledger_is_in_file(void) {
    return store.file_bytes;
}

size_t ledger_file_bytes(void) {
    return store.file_bytes ? store.ready_bytes : (size_t)ledger.header->file_cells * LEDGER_CELL_BYTES;
}

size_t ledger_private_bytes(void) {
    size_t used_bytes = (size_t)ledger.header->cells * LEDGER_CELL_BYTES;
    return used_bytes - MIN(used_bytes, ledger_file_bytes());
}

void ledger_remove(void) {
    SYS(unlinkat, AT_FDCWD, store.path, 0);
}

void ledger_rename_for_exec(bool execing) {
    SYS(renameat2, AT_FDCWD, execing ? store.path : store.exec_path, AT_FDCWD, execing ? store.exec_path : store.path,
        0);
}

const struct ledger_view *ledger_view(void) {
    uint32_t cells = LOAD(ledger.header->cells);
    RAISE_TO(ledger.cells, cells); /* other threads may be reading it */
    return &ledger;
}

static uint32_t add(uint32_t count, struct ledger_record head) {
    SLOW_PATH_SCOPE();
    uint32_t ref = ROUND_UP(ledger.header->cells, head.kind == RECORD_NONE ? count : 1);
    if (ref % LEDGER_CHUNK_CELLS + count > LEDGER_CHUNK_CELLS)
        ref = ROUND_UP(ref, LEDGER_CHUNK_CELLS);
    while (store.ready_bytes < (size_t)(ref + count) * LEDGER_CELL_BYTES)
        if (!extend())
            return 0;
    *(struct ledger_record *)ledger_at(ref) = head;
    STORE(ledger.header->cells, ref + count);
    return ref;
}

uint32_t ledger_add_cells(uint32_t count) {
    return add(count, (struct ledger_record){0});
}

uint32_t ledger_add(struct ledger_record head, size_t size) {
    head.cells = (uint8_t)(ROUND_UP(size, LEDGER_CELL_BYTES) / LEDGER_CELL_BYTES);
    return add(head.cells, head);
}

uint32_t ledger_add_text(const char *bytes, size_t length) {
    length = MIN(length, (size_t)LEDGER_MAX_TEXT);
    uint32_t ref = ledger_add((struct ledger_record){.kind = RECORD_TEXT}, sizeof(struct ledger_text) + length + 1);
    if (ref) {
        struct ledger_text *text = ledger_at(ref);
        memcpy(text->bytes, bytes, length);
        STORE(text->length, (uint32_t)length);
    }
    return ref;
}

uint32_t ledger_add_string(const char *string) {
    return ledger_add_text(string, strlen(string));
}
