#include "analyzer/tree/members.h"
#include "tests/unit/unit.h"

#define MIB (INT64_C(1) << 20)

/* It was walked at 13 MiB, 3 of them in files, and has gained 1,000 MiB and an arena of 128. */
static struct member grown(void) {
    return (struct member){
        .now = {.rss_bytes = 1141 * MIB, .anonymous_bytes = 1138 * MIB},
        .ledger = {.anonymous_bytes = 1138 * MIB, .arena_bytes = 128 * MIB},
        .walk = {.time_ns = 2,
                 .pages = {11 * MIB, .own_bytes = 10 * MIB, .shared_bytes = 3 * MIB, .anonymous_bytes = 10 * MIB},
                 .file_bytes = 3 * MIB,
                 .tree_file_bytes = 3 * MIB}};
}

/* -1 if it must be walked. */
static int64_t pss_beside(struct member member, struct member other) {
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    g_ptr_array_add(members, &member);
    g_ptr_array_add(members, &other);
    struct pages pages;
    int64_t doubt_bytes, file_bytes = member_file_bytes(&member) + member_file_bytes(&other);
    return estimate_pages(&member, members, file_bytes, &pages, &doubt_bytes) ? pages.pss_bytes : -1;
}

TEST(new_anonymous_pages_need_no_walk) {
    assert_int_equal(pss_beside(grown(), (struct member){.now.rss_bytes = 500 * MIB}), 1011 * MIB);
}

TEST(a_fork_of_much_memory_needs_a_walk) {
    assert_int_equal(pss_beside(grown(), (struct member){.first_ns = 3, .inherited_bytes = 5 * MIB}), 1011 * MIB);
    assert_int_equal(pss_beside(grown(), (struct member){.first_ns = 3, .inherited_bytes = 500 * MIB}), -1);
    struct member sharing = grown();
    sharing.walk.pages.shared_anonymous_bytes = 100 * MIB;
    assert_int_equal(pss_beside(sharing, (struct member){0}), -1);
}

TEST(new_pages_of_files_need_a_walk_unless_they_are_the_ledger_s) {
    struct member member = grown();
    member.now.rss_bytes += 100 * MIB;
    assert_int_equal(pss_beside(member, (struct member){0}), -1);
    member.ledger.file_bytes = 100 * MIB;
    assert_int_equal(pss_beside(member, (struct member){0}), 1011 * MIB);
    member.ledger.file_bytes = 0;
    member.walk.file_bytes = member.walk.tree_file_bytes = 103 * MIB;
    assert_int_equal(pss_beside(member, (struct member){.now.rss_bytes = 100 * MIB}), -1);
}

TEST(the_arena_grows_with_the_heap_until_it_is_long_uncounted) {
    struct member member = grown();
    member.now.rss_bytes += 1138 * MIB / 8;
    member.now.anonymous_bytes += 1138 * MIB / 8;
    assert_in_range(pss_beside(member, (struct member){0}), 1137 * MIB, 1138 * MIB);
    member.ledger.anonymous_bytes = 500 * MIB;
    assert_int_equal(pss_beside(member, (struct member){0}), -1);
    member.ledger.anonymous_bytes = 0;
    assert_int_equal(pss_beside(member, (struct member){0}), -1);
}

UNIT_MAIN(UNIT(new_anonymous_pages_need_no_walk), UNIT(a_fork_of_much_memory_needs_a_walk),
          UNIT(new_pages_of_files_need_a_walk_unless_they_are_the_ledger_s),
          UNIT(the_arena_grows_with_the_heap_until_it_is_long_uncounted))
