/* The kernel walks a mapping in one piece, and a call that would change the mapping waits: 12 ms for a GiB. But new
 * anonymous pages are a process's own, so its last walk and its counters can stand in for another walk. */
#include "analyzer/tree/members.h"

#include <stdlib.h>

enum {
    WHOLE_PER_DOUBT = 20,
    HEAP_PER_SHADOW = 8,
    ARENA_PER_UNCOUNTED = 16, /* see resident_read */
};

/* Those that were shared at the walk may have been copied or left to it since, and a new fork may share the rest. */
static int64_t anonymous_doubt_bytes(const struct member *member, const GPtrArray *members) {
    int64_t bytes = member->walk.pages.shared_anonymous_bytes;
    POINTERS_EACH (const struct member, members, other)
        bytes += other->first_ns >= member->walk.time_ns ? other->inherited_bytes : 0;
    return bytes;
}

/* Its share of a file changes as the others map that file or end. */
static int64_t file_doubt_bytes(const struct member *member, int64_t tree_file_bytes) {
    int64_t gained_bytes = member_file_bytes(member) - member->walk.file_bytes;
    int64_t others_bytes = labs(tree_file_bytes - member->walk.tree_file_bytes - gained_bytes);
    return labs(gained_bytes) + MIN(others_bytes, member->walk.file_bytes);
}

/* The library counts its arena only now and then. Since then it has grown with the heap, or with the ledger. */
static int64_t estimate_arena_bytes(const struct member *member, int64_t *doubt_bytes) {
    int64_t counted_bytes = member->ledger.arena_bytes;
    int64_t late_bytes = MAX(member->now.anonymous_bytes - member->ledger.anonymous_bytes, 0);
    int64_t added_bytes =
        (int64_t)((double)counted_bytes / (double)member->ledger.anonymous_bytes * (double)late_bytes);
    int64_t most_bytes = MAX(added_bytes, late_bytes / HEAP_PER_SHADOW) + member->ledger.file_bytes;
    *doubt_bytes = MIN(most_bytes, late_bytes) + counted_bytes / ARENA_PER_UNCOUNTED;
    return counted_bytes + added_bytes;
}

bool estimate_pages(const struct member *member, const GPtrArray *members, int64_t tree_file_bytes, struct pages *pages,
                    int64_t *doubt_bytes) {
    if (!member->walk.time_ns || member->ledger.anonymous_bytes <= member->ledger.arena_bytes ||
        member->now.rss_bytes <= QUICK_WALK_BYTES)
        return false;
    struct pages grown = member->walk.pages;
    int64_t bytes, arena_bytes = estimate_arena_bytes(member, &bytes);
    int64_t grown_bytes = member->now.anonymous_bytes - arena_bytes - grown.anonymous_bytes;
    grown.anonymous_bytes += grown_bytes;
    grown.pss_bytes += grown_bytes;
    grown.own_bytes += grown_bytes;
    grown.profiler_bytes = MAX(member->now.rss_bytes - grown.own_bytes - grown.shared_bytes, 0);
    bytes += anonymous_doubt_bytes(member, members) + file_doubt_bytes(member, tree_file_bytes);
    if (bytes >= grown.own_bytes / WHOLE_PER_DOUBT)
        return false;
    *pages = grown;
    *doubt_bytes = bytes;
    return true;
}
