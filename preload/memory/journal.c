#include "preload/memory/journal.h"

#include "common/files.h"
#include "common/journal_code.h"
#include "common/private_fds.h"
#include "common/sys.h"
#include "common/text.h"
#include "preload/sys/ledger.h"
#include "preload/sys/ring.h"
#include "preload/sys/slow_path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

enum { MOST_FILE_BYTES = 1 << 30 };

static char kept_folder[PATH_MAX];

static WIPED struct journal {
    struct ring ring;
    struct journal_coder coder;
    uint16_t codes[2 * RING_SLOTS * JOURNAL_MOST_CODES_PER_CHANGE];
    size_t code_count, file_bytes;
    bool has_ended;
    char path[PATH_MAX];
} * journal;

void journal_set_folder(const char *folder) {
    struct text text = TEXT_OVER(kept_folder);
    text_add(&text, folder ?: "");
}

void journal_init(void) {
    journal = kept_folder[0] ? arena_allocate(sizeof(*journal)) : NULL;
    if (!journal)
        return;
    struct text path = TEXT_OVER(journal->path);
    text_add(&path, kept_folder);
    text_add(&path, "/");
    text_add(&path, ledger.header->id);
    process.has_journal = !path.cut;
}

static long append(void *unused) {
    (void)unused;
    long fd = SYS(openat, AT_FDCWD, journal->path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return fd;
    int error = files_write_all((int)fd, (const char *)journal->codes, journal->code_count * sizeof(*journal->codes));
    slow_path_drop_signal_of(error);
    SYS(close, fd);
    return error;
}

static void write_codes(void) {
    journal->file_bytes += journal->code_count * sizeof(*journal->codes);
    if (journal->code_count && !journal->has_ended)
        journal->has_ended = journal->file_bytes > MOST_FILE_BYTES || private_fds_insist(append, NULL) != 0;
    journal->code_count = 0;
}

static void empty_ring(void *is_last) {
    for (unsigned left = ring_count(&journal->ring); left > 0; left--) {
        union journal_change change = {.word = ring_take(&journal->ring)};
        journal->code_count = journal_encode(&journal->coder, change, journal->codes, journal->code_count);
    }
    if (is_last || journal->code_count > COUNT_OF(journal->codes) / 2)
        write_codes();
}

void journal_add_slowly(const struct ledger_record *row, int64_t bytes) {
    union journal_change change = {.word = 0};
    change.is_release = bytes < 0;
    change.is_mapped = row->kind == RECORD_MAPPINGS;
    change.stack = row->stack;
    change.thread = row->thread;
    for (uint64_t rest = (uint64_t)labs(bytes); rest; rest >>= JOURNAL_DIGIT_BITS, change.power++) {
        change.digit = rest % (1 << JOURNAL_DIGIT_BITS);
        while (change.digit && !ring_add(&journal->ring, change.word))
            slow_path_run(empty_ring, NULL);
    }
}

void journal_flush(void) {
    if (process.has_journal)
        slow_path_run(empty_ring, journal);
}
