/* Threads and locks, with their histograms. */
#include "analyzer/base/words.h"
#include "analyzer/input/fields.h"

enum { MAX_THREADS = 1000000, MAX_LOCKS = 1000000, MAX_BUCKETS = 1000, MAX_HELD = 1000, MAX_NESTED = 64 };

/* The length of a list whose entries take far more memory than their text. */
static size_t limited_size(struct reader *reader, const json_t *list, const char *what, size_t limit) {
    if (json_array_size(list) > limit)
        field_fail(reader, "there are more %s than the limit of %zu", what, limit);
    return reader->failed ? 0 : json_array_size(list);
}

static void read_histogram(struct reader *reader, json_t *value, const char *name, struct histogram *histogram) {
    json_t *object = field_typed(reader, value, name, JSON_OBJECT);
    json_t *buckets = field_typed(reader, KEY(object, "buckets"), JSON_ARRAY);
    size_t count = limited_size(reader, buckets, "buckets", MAX_BUCKETS);
    histogram->sum = field_amount(reader, KEY(object, "sum"));
    histogram->max = field_amount(reader, KEY(object, "max"));
    histogram->buckets = g_new(struct bucket, count);
    int64_t previous_high = -1;
    for (size_t i = 0; i < count; i++) {
        json_t *pair = json_array_get(buckets, i);
        struct bucket bucket = {field_amount(reader, json_array_get(pair, 0), "a bucket's start"),
                                field_amount(reader, json_array_get(pair, 1), "a bucket's count")};
        if (json_array_size(pair) < 2 || bucket.low <= previous_high)
            field_fail(reader, "the buckets of %s are not [low, count] in ascending order", name);
        previous_high = histogram_bucket_high(bucket.low);
        /* A running process may have been read between a bucket's update and the count's. */
        histogram->count = quantity_add(histogram->count, bucket.count);
        if (bucket.count)
            histogram->buckets[histogram->bucket_count++] = bucket;
    }
}

void read_locks(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    json_t *list = field_enter(reader, source, "locks", JSON_ARRAY);
    process->locks = g_new0(struct lock, limited_size(reader, list, "locks", MAX_LOCKS));
    FIELDS_EACH (reader, list, item) {
        field_typed(reader, item, "the lock", JSON_OBJECT);
        struct lock *lock = &process->locks[process->lock_count++];
        lock->kind = field_kind(reader, KEY(item, "kind"));
        lock->origin = words_intern(field_string(reader, KEY(item, "origin")));
        lock->frame = field_index(reader, KEY(item, "frame"), process->frame_count - 1);
        lock->stack = field_stack(reader, KEY(item, "stack"));
        lock->instances = field_amount(reader, KEY(item, "instances"));
        lock->acquired = field_amount(reader, KEY(item, "acquired"));
        read_histogram(reader, KEY(item, "wait"), &lock->wait);
        read_histogram(reader, KEY(item, "hold"), &lock->hold);
    }
}

static void read_waiting(struct reader *reader, json_t *item, struct thread *thread) {
    json_t *waiting = field_typed(reader, KEY(item, "waiting"), JSON_OBJECT);
    thread->waiting.kind = waiting ? field_kind(reader, KEY(waiting, "kind")) : KIND_RUNNING;
    thread->waiting.stack = field_stack(reader, KEY(waiting, "stack"));
    thread->waiting.lock = field_index(reader, KEY(waiting, "lock"), reader->process->lock_count);
    thread->waiting.since_ns = field_amount(reader, KEY(waiting, "since_ns"));
    int64_t since_ns = field_integer(reader, KEY(waiting, "kept_since_ns"), thread->waiting.since_ns);
    int64_t kept_ns = field_integer(reader, KEY(waiting, "kept_ns"), INT64_MAX);
    thread->waiting.kept_since_ns = CLAMP(since_ns, 0, reader->process->to_ns);
    thread->waiting.kept_ns = CLAMP(kept_ns, 0, reader->process->to_ns - thread->waiting.kept_since_ns);
    thread->waiting.address = field_integer(reader, KEY(waiting, "address"), 0);
    thread->waiting.owner_tid = field_integer(reader, KEY(waiting, "owner_tid"), 0);
    thread->waiting.channel = field_channel(reader, KEY(waiting, "channel"));
    thread->waiting.timed = json_is_true(json_object_get(waiting, "timed"));
}

static void read_holds(struct reader *reader, json_t *item, struct thread *thread) {
    json_t *holds = field_typed(reader, KEY(item, "holds"), JSON_ARRAY);
    thread->hold_count = limited_size(reader, holds, "held locks", MAX_HELD);
    thread->holds = g_new(struct held_lock, thread->hold_count);
    for (size_t i = 0; i < thread->hold_count; i++) {
        json_t *held = field_typed(reader, json_array_get(holds, i), "a held lock", JSON_OBJECT);
        thread->holds[i] = (struct held_lock){
            field_index(reader, KEY(held, "lock"), reader->process->lock_count),
            field_index(reader, KEY(held, "stack"), (size_t)reader->process->unknown_stack),
            field_integer(reader, KEY(held, "address"), 0), json_is_true(json_object_get(held, "shared"))};
    }
}

static void read_thread(struct reader *reader, json_t *item, struct thread *thread) {
    const char *name = field_string(reader, KEY(item, "name"));
    thread->process = reader->process;
    thread->exact_name = words_intern_exact(name);
    thread->name = words_intern(*name ? name : "[unnamed]");
    thread->tid = field_amount(reader, KEY(item, "tid"));
    thread->count = field_amount(reader, KEY(item, "count")) ?: 1;
    thread->start_ns = field_amount(reader, KEY(item, "start_ns"));
    thread->lifetime_ns = field_amount(reader, KEY(item, "lifetime_ns"));
    thread->cpu_ns = field_integer(reader, KEY(item, "cpu_ns"), -1);
    thread->runqueue_ns = field_integer(reader, KEY(item, "runqueue_ns"), -1);
    thread->dropped_slices = field_amount(reader, KEY(item, "dropped_slices"));
    thread->cpus = field_amount(reader, KEY(item, "cpus"));
    thread->routine = field_index(reader, KEY(item, "routine"), reader->process->frame_count - 1);
    thread->ended = json_is_true(json_object_get(item, "ended"));
    read_waiting(reader, item, thread);
    read_holds(reader, item, thread);
    json_t *histograms = field_typed(reader, KEY(item, "histograms"), JSON_OBJECT);
    for (int kind = 0; kind < DISTRIBUTIONS; kind++)
        read_histogram(reader, KEY(histograms, distributions[kind].name), &thread->histograms[kind]);
}

void read_threads(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    const char *nobody = words_intern_exact("[no thread]");
    process->nobody = (struct thread){.process = process, .name = nobody, .exact_name = nobody, .routine = NONE};
    json_t *list = field_enter(reader, source, "threads", JSON_ARRAY);
    process->threads = g_new0(struct thread, limited_size(reader, list, "threads", MAX_THREADS));
    FIELDS_EACH (reader, list, item)
        read_thread(reader, field_typed(reader, item, "the thread", JSON_OBJECT),
                    &process->threads[process->thread_count++]);
}

static struct nested read_nested(struct reader *reader, json_t *values) {
    return (struct nested){
        field_amount(reader, json_array_get(values, 0), "the lock's serial"),
        field_index(reader, json_array_get(values, 1), "lock", reader->process->lock_count),
        field_stack(reader, json_array_get(values, 2), "stack"),
        field_amount(reader, json_array_get(values, 3), "shared") != 0,
    };
}

void read_lock_orders(struct reader *reader, json_t *source) {
    json_t *list = field_enter(reader, source, "lock_orders", JSON_ARRAY);
    FIELDS_EACH (reader, list, item) {
        if (json_array_size(item) < 3 || json_array_size(item) > MAX_NESTED + 1) {
            field_fail(reader, "a nest is a thread and 2 to %d locks", MAX_NESTED);
            break;
        }
        struct nest nest = {field_index(reader, json_array_get(item, 0), "thread", reader->process->thread_count),
                            g_array_sized_new(FALSE, FALSE, sizeof(struct nested), json_array_size(item) - 1)};
        for (size_t i = 1; i < json_array_size(item); i++) {
            struct nested lock =
                read_nested(reader, field_typed(reader, json_array_get(item, i), "a lock", JSON_ARRAY));
            g_array_append_val(nest.locks, lock);
        }
        g_array_append_val(reader->process->nests, nest);
    }
}
