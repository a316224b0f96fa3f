#include "tests/fuzz/fuzz.h"

#include "analyzer/document/document.h"
#include "common/writer/ledger_json.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void report(const struct ledger_view *view, unsigned choice) {
    view->header->end_ns = view->header->end_ns ?: ledger_json_last_seen_ns(view);
    int fd = memfd_create("profile", 0);
    g_assert_cmpint(ledger_json_write(view, fd), ==, 0);
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    close(fd);
    const char *text = g_mapped_file_get_contents(file);
    /* Its numbers may make no sense, but it is always JSON, and the same by either way. */
    g_autoptr(json_t) parsed = json_loadb(text, g_mapped_file_get_length(file), 0, NULL);
    g_autoptr(Document) document = document_of_ledger(view);
    g_assert_true(json_equal(parsed, document->root));
    g_autoptr(Profile) profile = fuzz_read_profile(text, g_mapped_file_get_length(file), "recovered.json");
    if (profile)
        fuzz_report(profile, choice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree void *copy = NULL;
    g_assert_cmpint(posix_memalign(&copy, LEDGER_CELL_BYTES, size), ==, 0);
    memcpy(copy, data, size);
    struct ledger_view view = {0};
    if (!ledger_view_init(&view, copy, size))
        report(&view, (unsigned)size);
    return 0;
}
