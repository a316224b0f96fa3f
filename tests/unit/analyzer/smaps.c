#include "analyzer/tree/kernel.h"
#include "tests/unit/unit.h"

#define ENTRY(range, name, kib) range " rw-p 00000000 00:00 0 " name "\nRss: " kib " kB\nPss: " kib " kB\nVmFlags: rd\n"

TEST(a_mapping_that_grew_while_it_was_read_counts_once) {
    char text[] =
        ENTRY("a0000-b0000", "[heap]", "64") ENTRY("a0000-c0000", "[heap]", "68") ENTRY("c0000-d0000", "", "8");
    struct pages pages;
    struct file_pages files;
    file_pages_init(&files);
    pages_parse(text, 0, &pages, &files);
    file_pages_deinit(&files);
    assert_int_equal(pages.pss_bytes, (64 + 8) << 10);
}

UNIT_MAIN(UNIT(a_mapping_that_grew_while_it_was_read_counts_once))
