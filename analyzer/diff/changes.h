/* Amounts by name, before and after: the rows of `diff`, and the culprits of `check`. */
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/view/view.h"

enum side { OLD, NEW, SIDES };

struct change {
    const char *name; /* interned */
    int64_t values[SIDES];
    bool old_is_bound;               /* the old amount is not known, but was no more than this */
    const struct location *location; /* the line with the largest amount, new if there is one; or NULL */
    int64_t location_value;
    UT_hash_handle hh;
};

static inline int64_t change_difference(const struct change *change) {
    return change->values[NEW] - change->values[OLD];
}

/* "+1.50 MiB", "-12", "0 B". */
struct quantity change_text(enum unit unit, int64_t difference);

/* "+12.5%", "new", "gone"; empty when nothing changed. */
struct quantity change_share(int64_t old_value, int64_t new_value);

/* "parse (reader.c:31)". Interned. */
const char *change_place(const struct change *change);

/* {"function", "file", "line", "old", "new", "difference"} */
json_t *change_to_json(const struct change *change);

/* All zero is an empty one. */
struct changes {
    struct change *by_name;
};

void changes_deinit(struct changes *changes);
typedef struct changes Changes;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Changes, changes_deinit)

/* Finds an entry, or adds one of zeros. */
struct change *changes_entry(struct changes *changes, const char *name);

typedef const char *changes_namer(const void *data, struct view *view, const struct location *location);

/* Adds each sample to its site. With no `namer`, sites get their lasting names. Add the old side first. */
void changes_add(struct changes *changes, enum side side, struct view *view, const GArray *samples,
                 changes_namer *namer, const void *data);

/* Empties the table into an array of the entries that differ, from most grown to most shrunk. */
GPtrArray *changes_rank(struct changes *changes);
