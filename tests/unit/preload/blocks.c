/* The shadow's records. No block is real: the shadow never touches the addresses that it is given. */
#include "preload/memory/blocks.h"

#include "tests/unit/unit.h"

enum { LAST_REF = LEDGER_MAX_CHUNKS * LEDGER_CHUNK_CELLS - 1 };

static const size_t sizes[] = {0, 1, 253, 254, 255, 256, 4095, 4096, 1 << 24, (1 << 24) + 254, (UINT64_C(5) << 32) + 7};

/* Far apart, and each at the last granule of a leaf, where a long record runs over. */
static uintptr_t fresh_address(void) {
    static uintptr_t count;
    process.granule_shift = SHADOW_FINEST_SHIFT;
    return (++count << 36) - 16;
}

static void add(uintptr_t address, size_t size, uint32_t site) {
    assert_true(blocks_add((struct block){address, size, site}));
}

TEST(a_record_is_taken_whole_and_once) {
    for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
        uintptr_t address = fresh_address();
        assert_int_equal(blocks_take(address).site, 0);
        add(address, sizes[i], LAST_REF);
        struct block block = blocks_take(address);
        assert_int_equal(block.site, LAST_REF);
        assert_int_equal(block.size, sizes[i]);
        assert_int_equal(blocks_take(address).site, 0);
    }
}

TEST(blocks_eight_bytes_apart_keep_their_own_records) {
    uintptr_t address = fresh_address();
    for (uint32_t i = 0; i < 8; i++)
        add(address + i * sizeof(void *), 8, i + 1);
    for (uint32_t i = 0; i < 8; i++)
        assert_int_equal(blocks_take(address + i * sizeof(void *)).site, i + 1);
}

TEST(the_rest_of_a_long_record_never_passes_for_a_block) {
    uintptr_t address = fresh_address() - 4096;
    add(address, 4000, 9);
    blocks_take(address);
    assert_int_equal(blocks_take(address + 16).site, 0);
    assert_int_equal(blocks_take(address + 32).site, 0);
}

TEST(a_block_is_found_from_inside_while_it_lives) {
    for (size_t i = 1; i < sizeof(sizes) / sizeof(*sizes); i++) {
        uintptr_t address = fresh_address() - 8192;
        add(address, sizes[i], 7);
        assert_int_equal(blocks_find_around(address + sizes[i] / 2).address, address);
        assert_int_equal(blocks_find_around(address + sizes[i] - 1).address, address);
        assert_int_equal(blocks_find_around(address + sizes[i]).site, 0);
        assert_int_equal(blocks_find_around(address - 1).site, 0);
        blocks_take(address);
        assert_int_equal(blocks_find_around(address + sizes[i] / 2).site, 0);
    }
}

TEST(a_small_block_is_found_across_the_edge_of_a_leaf) {
    uintptr_t address = fresh_address();
    add(address, 200, 7);
    assert_int_equal(blocks_find_around(address + 100).address, address);
}

TEST(small_and_big_blocks_share_a_page_and_follow_each_other_at_one_address) {
    uintptr_t page = fresh_address() - 8192 + 16;
    add(page, 5000, 1);
    assert_int_equal(blocks_take(page).site, 1);
    add(page, 24, 2);
    add(page + 32, 5000, 3);
    assert_int_equal(blocks_find_around(page + 8).site, 2);
    assert_int_equal(blocks_find_around(page + 32).site, 3);
    assert_int_equal(blocks_take(page).site, 2);
    assert_int_equal(blocks_take(page + 32).size, 5000);
}

TEST(a_new_block_takes_the_place_of_those_whose_free_was_not_seen) {
    uintptr_t page = fresh_address() - 8192 + 16;
    add(page, 24, 1);
    add(page + 64, 5000, 2);
    assert_int_equal(blocks_take_overlaid(page + 32, 16).site, 0);
    assert_int_equal(blocks_take_overlaid(page, 8192).site, 1);
    assert_int_equal(blocks_take_overlaid(page, 8192).address, page + 64);
    assert_int_equal(blocks_take_overlaid(page, 8192).site, 0);
}

TEST(the_fast_path_declines_a_leaf_that_is_not_at_home) {
    uintptr_t first = fresh_address() + (1 << 30), second = first + ((uintptr_t)SHADOW_LEAVES << SHADOW_LEAF_BITS);
    add(first, 24, 1);
    add(second, 24, 2);
    assert_false(blocks_try_add((struct block){second - 64, 24, 3}));
    assert_int_equal(blocks_take_in(shadow_words_at_home(second), second).site, 0);
    assert_int_equal(blocks_take(second).site, 2);
    assert_int_equal(blocks_take_in(shadow_words_at_home(first), first).site, 1);
}

TEST(the_fast_path_overwrites_no_record_of_a_foreign_allocator) {
    uintptr_t page = fresh_address() + (1U << 31) + 16;
    add(page, 24, 1);
    add(page + 64, 5000, 2);
    process.foreign_allocator = true;
    assert_false(blocks_try_add((struct block){page, 16, 3}));
    assert_false(blocks_try_add((struct block){page + 64, 16, 3}));
    assert_false(blocks_try_add((struct block){page + 8192, BLOCK_BIG_BYTES, 3}));
    assert_true(blocks_try_add((struct block){page + 32, 16, 3}));
    process.foreign_allocator = false;
    assert_int_equal(blocks_take(page).site, 1);
    assert_int_equal(blocks_take(page + 32).site, 3);
}

UNIT_MAIN(UNIT(the_fast_path_declines_a_leaf_that_is_not_at_home),
          UNIT(the_fast_path_overwrites_no_record_of_a_foreign_allocator),
          UNIT(small_and_big_blocks_share_a_page_and_follow_each_other_at_one_address),
          UNIT(a_new_block_takes_the_place_of_those_whose_free_was_not_seen), UNIT(a_record_is_taken_whole_and_once),
          UNIT(blocks_eight_bytes_apart_keep_their_own_records),
          UNIT(the_rest_of_a_long_record_never_passes_for_a_block), UNIT(a_block_is_found_from_inside_while_it_lives),
          UNIT(a_small_block_is_found_across_the_edge_of_a_leaf))
