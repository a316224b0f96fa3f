/* Writes a profile's `tree`, as docs/format.md describes it. */
#include "analyzer/base/error.h"
#include "analyzer/base/json.h"
#include "analyzer/document/edit.h"
#include "analyzer/input/siblings.h"
#include "analyzer/profile/tree.h"
#include "analyzer/tree/members.h"

static json_t *describe_member(const struct member *member) {
    const struct pages *last = &member->look.pages, *largest = &member->largest.pages;
    const struct tree_member row = {
        .pid = member->now.inner_pid,
        .first_unix_ns = member->first_ns,
        .last_unix_ns = member->last_ns,
        .faults = member->now.faults,
        .rss_bytes = member->now.rss_bytes,
        .peak_rss_bytes = member->now.peak_bytes,
        .inherited_bytes = member->inherited_bytes,
        .most_bytes = member_most_bytes(member),
        .look_unix_ns = member->look.time_ns,
        .look_shared_bytes = last->shared_bytes,
        .look_file_pss_bytes = last->file_pss_bytes,
        .look_profiler_bytes = last->profiler_bytes,
        .unix_ns = member->largest.time_ns,
        .pss_bytes = largest->pss_bytes,
        .own_bytes = largest->own_bytes,
        .shared_bytes = largest->shared_bytes,
    };
    json_t *values = json_array();
#define ADD_VALUE(name) json_array_append_new(values, json_integer(row.name));
    TREE_MEMBER_COLUMNS(ADD_VALUE)
    return values;
}

static json_t *describe(const struct tree *tree, unsigned profile_count) {
    json_t *steps = json_array(), *columns = json_array(), *rows = json_array();
    ARRAY_EACH (const struct step, tree->steps, step)
        json_array_append_new(steps, json_pack("[II]", (json_int_t)step->end_ns, (json_int_t)step->most_bytes));
#define ADD_COLUMN(name) json_array_append_new(columns, json_string(#name));
    TREE_MEMBER_COLUMNS(ADD_COLUMN)
    POINTERS_EACH (const struct member, tree->all, member)
        json_array_append_new(rows, describe_member(member));
    return json_pack("{si sI sI sI sI sI so s{so so}}", "profiles", (int)profile_count, "looks",
                     (json_int_t)tree->looks, "pss_bytes", (json_int_t)tree->peak_bytes, "unix_ns",
                     (json_int_t)tree->peak_ns, "outside_bytes", (json_int_t)tree->outside_bytes, "last_shared_bytes",
                     (json_int_t)tree->shared_bytes, "steps", steps, "members", "columns", columns, "rows", rows);
}

/* That of the first process is the one that users name. */
static const char *choose_profile(const struct tree *tree, char *const *paths) {
    for (char *const *path = paths; *path; path++) {
        int64_t pid = 0;
        g_free(siblings_run_of(*path, &pid));
        if (pid == tree->first_pid)
            return *path;
    }
    return *paths;
}

void tree_store(const struct tree *tree, char *const *paths) {
    if (!*paths || tree->takes_no_looks)
        return;
    g_autoptr(json_t) value = describe(tree, g_strv_length((char **)paths));
    g_autoptr(GError) error = NULL;
    if (!edit_add_key(choose_profile(tree, paths), "tree", value, &error))
        error_print("peak-pss-bytes is lost: %s", error->message);
}
