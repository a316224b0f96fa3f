/* Checked access to the JSON of one process, for the reader's files.
 * The first fault is kept and every later call returns a harmless value, so callers test `failed` only in loops. */
#pragma once

#include "analyzer/profile/build.h"
#include "analyzer/profile/profile.h"

struct reader {
    struct profile *profile;
    struct process *process;
    const char *part; /* the key being read, for messages */
    size_t index;     /* within it, or SIZE_MAX */
    bool failed;
    GError **error;
};

void field_fail(struct reader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Starts on a key of the process, and returns its value: of that type, or NULL. */
json_t *field_enter(struct reader *reader, const json_t *process, const char *key, json_type type);

/* `index` runs over a list until its end or the first fault. */
#define FIELDS_EACH(reader, list, item)                                                                                \
    for (json_t * (item) = ((reader)->index = 0, NULL);                                                                \
         !(reader)->failed && ((item) = json_array_get(list, (reader)->index)); (reader)->index++)

/* These check a value, which is NULL when it is absent. `name` is for the message. */
json_t *field_typed(struct reader *reader, json_t *value, const char *name, json_type type);
int64_t field_integer(struct reader *reader, json_t *value, const char *name, int64_t absent);
int64_t field_amount(struct reader *reader, json_t *value, const char *name); /* not negative; 0 when absent */
int64_t field_bytes(struct reader *reader, json_t *value, const char *name);  /* and cut to 2^50, so as to add up */
int32_t field_index(struct reader *reader, json_t *value, const char *name, size_t count); /* or NONE */
const char *field_string(struct reader *reader, json_t *value, const char *name);          /* exact; "" when absent */
int32_t field_channel(struct reader *reader, json_t *value, const char *name);             /* or 0 */
int32_t field_kind(struct reader *reader, json_t *value, const char *name);
int32_t field_stack(struct reader *reader, json_t *value, const char *name); /* never NONE */

/* The `value, name` pair for a key of an object. */
#define KEY(object, key) json_object_get(object, key), key

/* Checks the shape of a table and returns its rows. `positions` gets the place of each of the NULL-terminated
 * `columns`, or SIZE_MAX, which json_array_get answers with NULL. The first `required` must be there. */
json_t *field_table(struct reader *reader, json_t *table, const char *const *columns, size_t required,
                    size_t *positions);

/* The parts of a process, in the order in which they must be read. */
void read_frames(struct reader *reader, json_t *source);
void read_saved_names(struct reader *reader, json_t *source);
void read_locks(struct reader *reader, json_t *source);
void read_threads(struct reader *reader, json_t *source);
void read_lock_orders(struct reader *reader, json_t *source);
void read_tables(struct reader *reader, json_t *source);
void read_timeline(struct reader *reader, json_t *source);
void read_censuses(struct reader *reader, json_t *source);
void read_pages(struct reader *reader, json_t *source);
void read_retainers(struct reader *reader, json_t *source);
void read_tree(struct reader *reader, json_t *source);
void read_counters(struct reader *reader, json_t *source);
void read_slices(struct reader *reader, json_t *source);
void read_history(struct reader *reader, json_t *source);
