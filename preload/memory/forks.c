#include "preload/memory/forks.h"

#include "common/sys.h"
#include "preload/memory/pages.h"
#include "preload/sys/map.h"

#include <errno.h>
#include <sys/mman.h>

enum { LEAST_BYTES = 4 << 20 };

_Static_assert((int)WINDOW_PAGES == LEDGER_PAGES_PER_RECORD, "a window has one record");

extern void *libc_break __asm__("__curbrk");

/* Not wiped, since they pass to the child. Each count lies in a page that parent and children share. */
struct heritage forks_heritage;
static struct heritage bequest;
static int64_t *own_heirs, *parents_heirs;

static WIPED struct {
    struct map records; /* by window, plus one */
    bool has_left;      /* the parent's heirs */
} forks;

/* Not in a hole that the program has just made, and may map over. */
static void start_counting(void) {
    long page = arena_map_apart(sizeof(*own_heirs), MAP_SHARED | MAP_ANONYMOUS, -1);
    int64_t *expected = NULL;
    if (page >= 0 && !SWAP_IF(own_heirs, expected, (int64_t *)page))
        SYS(munmap, page, sizeof(*own_heirs));
}

bool forks_note_fork(void) {
    const struct ledger_header *header = ledger.header;
    uint64_t heap_bytes = (uint64_t)MAX(PEEK(header->peak.live_bytes), 0);
    uint64_t held_bytes = heap_bytes + heap_bytes / 4 + (uint64_t)PEEK(header->mapped_bytes);
    bequest.heap_bytes = forks_heritage.heap_bytes + heap_bytes;
    bequest.most_bytes = MAX(forks_heritage.most_bytes + held_bytes, ledger_private_rss_bytes(&header->resident));
    if (bequest.most_bytes >= LEAST_BYTES && !LOAD(own_heirs))
        start_counting();
    int64_t *heirs = LOAD(own_heirs);
    if (heirs)
        ADD(*heirs, 1);
    return heirs;
}

void forks_begin_child(void) {
    forks_heritage = bequest;
    forks_heritage.break_end = (uintptr_t)libc_break;
    if (parents_heirs)
        SYS(munmap, parents_heirs, sizeof(*parents_heirs));
    parents_heirs = own_heirs;
    own_heirs = NULL;
}

void forks_note_idle_exec(void) {
    if (parents_heirs && !forks.has_left)
        ADD(*parents_heirs, -1);
    forks.has_left = true;
}

bool forks_has_parent(void) {
    return parents_heirs && SYS(tgkill, ledger.header->ppid, ledger.header->ppid, 0) != -ESRCH;
}

int64_t forks_count_heirs(void) {
    const int64_t *heirs = LOAD(own_heirs);
    return heirs ? PEEK(*heirs) : 0;
}

uint32_t *forks_page_notes(uintptr_t address, unsigned page_shift) {
    uint64_t key = address / WINDOW_BYTES + 1;
    struct ledger_pages *record = map_get(&forks.records, key);
    if (!record) {
        uint32_t ref = LEDGER_ADD(RECORD_PAGES, struct ledger_pages);
        if (!ref || !map_put(&forks.records, key, record = ledger_at(ref)))
            return NULL;
        record->address = address - address % WINDOW_BYTES;
        record->page_bytes = UINT32_C(1) << page_shift;
    }
    return &record->notes[address % WINDOW_BYTES >> page_shift];
}
