#include "analyzer/base/array.h"
#include "analyzer/base/proc.h"
#include "analyzer/base/words.h"
#include "analyzer/ledger/scan.h"
#include "analyzer/ledger/snapshot.h"
#include "analyzer/wall/samples.h"
#include "common/sys.h"
#include "common/task.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TIME_PER_COST = 60,
    HEAD_START_NS = 1000000000,
    ROUNDS_PER_SEARCH = 8,
    FIRST_PERIOD_NS = 20000000,
    EAGER_NS = 2000000,
    LINE_BYTES = 256
};

struct followed_thread {
    uint32_t ref, index, python_stack;
    char schedule[64];      /* the kernel's figures at the last sample: while they stay, it has not run */
    struct stretch stretch; /* its `sleeps` are NULL unless it was asleep then */
};

struct image {
    int pid;
    int fd; /* of its ledger; -1 once it has ended */
    bool is_listed, is_ours;
    uint64_t start_ns, sampled_ns; /* on its own clock */
    int64_t clock_offset_ns;
    uint32_t last_thread;
    GArray *threads;
    struct remote *remote;
    struct samples samples;
};

struct sampler {
    char *folder, *run_id;
    GHashTable *images; /* by id */
    GPtrArray *running;
    int64_t period_ns, rounds;
    uint64_t start_ns, due_ns, paid_ns;
    struct rlimit old_files;
};

static void destroy_sleeps(void *data) {
    g_array_unref(((struct sleeps *)data)->frames);
    g_free(data);
}

static void end_stretch(struct samples *samples, struct stretch *stretch) {
    struct stretch *least = samples->stretches;
    for (struct stretch *other = least; stretch->sleeps && other < samples->stretches + SAMPLES_STRETCHES; other++)
        least = other->end_ns - other->start_ns < least->end_ns - least->start_ns ? other : least;
    if (stretch->sleeps && stretch->end_ns - stretch->start_ns > least->end_ns - least->start_ns)
        *least = *stretch;
    stretch->sleeps = NULL;
}

static void end_image(struct image *image) {
    ARRAY_EACH (struct followed_thread, image->threads, thread)
        end_stretch(&image->samples, &thread->stretch);
    g_array_set_size(image->threads, 0);
    g_clear_pointer(&image->remote, remote_destroy);
    if (image->fd >= 0)
        close(image->fd);
    image->fd = -1;
    image->last_thread = 0;
    image->sampled_ns = 0;
}

static void destroy_image(void *data) {
    struct image *image = data;
    end_image(image);
    g_array_unref(image->threads);
    g_hash_table_unref(image->samples.sleeps);
    g_free(image);
}

struct sampler *sampler_create(const char *folder, const char *run_id, int64_t hertz) {
    struct sampler *sampler = g_new(struct sampler, 1);
    *sampler = (struct sampler){g_strdup(folder),
                                g_strdup(run_id),
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_image),
                                g_ptr_array_new(),
                                (int64_t)SECOND_NS / hertz,
                                .start_ns = snapshot_now_ns()};
    /* Each process takes a descriptor, and one for each module that is walked. */
    getrlimit(RLIMIT_NOFILE, &sampler->old_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){sampler->old_files.rlim_max, sampler->old_files.rlim_max});
    return sampler;
}

void sampler_destroy(struct sampler *sampler) {
    setrlimit(RLIMIT_NOFILE, &sampler->old_files);
    g_free(sampler->folder);
    g_free(sampler->run_id);
    g_hash_table_unref(sampler->images);
    g_ptr_array_unref(sampler->running);
    g_free(sampler);
}

const struct samples *sampler_samples_of(const struct sampler *sampler, const char *id) {
    struct image *image = g_hash_table_lookup(sampler->images, id);
    if (image)
        end_image(image);
    return image ? &image->samples : NULL;
}

static void follow_if_of_run(const struct scanned_ledger *ledger, void *context) {
    struct sampler *sampler = context;
    const struct ledger_header *header = &ledger->file.header;
    if (!scan_is_live_in_run(ledger, sampler->run_id))
        return;
    g_autofree char *id = g_strndup(header->id, LEDGER_ID_BYTES - 1);
    struct image *image = g_hash_table_lookup(sampler->images, id);
    if (!image) {
        image = g_new(struct image, 1);
        *image = (struct image){header->pid,
                                -1,
                                .is_ours = proc_maps_file(header->pid, ledger->name),
                                .start_ns = header->start_ns,
                                .clock_offset_ns = proc_clock_offset_ns(header->pid),
                                .threads = g_array_new(FALSE, TRUE, sizeof(struct followed_thread)),
                                .samples = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_sleeps),
                                            .period_ns = FIRST_PERIOD_NS}};
        g_hash_table_insert(sampler->images, g_steal_pointer(&id), image);
    }
    /* A ledger comes back after an exec that failed. */
    if (image->is_ours && image->fd < 0 && (image->fd = fcntl(ledger->file.fd, F_DUPFD_CLOEXEC, 0)) >= 0)
        g_ptr_array_add(sampler->running, image);
    image->is_listed = true;
}

static void search(struct sampler *sampler) {
    scan_folder(sampler->folder, follow_if_of_run, sampler);
    for (unsigned i = sampler->running->len; i-- > 0;) {
        struct image *image = sampler->running->pdata[i];
        if (!image->is_listed)
            end_image(g_ptr_array_remove_index_fast(sampler->running, i));
        image->is_listed = false;
    }
}

static bool read_record(const struct image *image, uint32_t ref, void *record, size_t size) {
    return pread(image->fd, record, size, (off_t)ref * LEDGER_CELL_BYTES) == (ssize_t)size;
}

/* The list leads from the newest entry to ever older ones. */
static void follow_new_threads(struct image *image, uint32_t last_thread) {
    struct ledger_thread entry;
    for (uint32_t ref = last_thread; ref > image->last_thread && image->threads->len < LEDGER_MAX_THREADS &&
                                     read_record(image, ref, &entry, sizeof(entry));
         ref = entry.previous < ref ? entry.previous : 0)
        g_array_append_vals(image->threads, &(struct followed_thread){ref, .index = entry.head.thread}, 1);
    image->last_thread = MAX(image->last_thread, last_thread);
}

/* 0 if the thread has ended, or is in a wait that the library times itself. */
static int tid_to_sample(const struct image *image, struct followed_thread *thread) {
    struct ledger_thread entry = {0};
    bool is_read = read_record(image, thread->ref, &entry, offsetof(struct ledger_thread, held));
    thread->python_stack = entry.python_stack;
    return is_read && !entry.end_ns && entry.wait.kind == WAIT_NONE ? MAX(entry.tid, 0) : 0;
}

static struct sleeps *find_sleeps(struct samples *samples, const struct sleeps *like) {
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%u %u %s", like->thread, like->python_stack, like->call);
    ARRAY_EACH (const struct remote_frame, like->frames, frame)
        g_string_append_printf(key, " %p %" PRIx64, (const void *)frame->path, frame->offset);
    struct sleeps *sleeps = g_hash_table_lookup(samples->sleeps, key->str);
    if (!sleeps) {
        sleeps = g_memdup2(like, sizeof(*like));
        g_array_ref(sleeps->frames);
        g_hash_table_insert(samples->sleeps, g_strdup(key->str), sleeps);
    }
    return sleeps;
}

static bool is_stopped(int pid, int tid) {
    char line[LINE_BYTES];
    const char *end = task_read_file(pid, tid, "/stat", line, sizeof(line)) > 0 ? strrchr(line, ')') : NULL;
    return end && end[1] && g_ascii_toupper(end[2]) == 'T';
}

/* Returns whether the innermost was one. */
static bool drop_own_frames(GArray *frames) {
    bool is_own = false;
    for (unsigned i = frames->len; i-- > 0;) {
        is_own =
            g_str_has_prefix(words_base_name(g_array_index(frames, struct remote_frame, i).path ?: ""), "libprof.so");
        if (is_own)
            g_array_remove_index(frames, i);
    }
    return is_own;
}

static struct sleeps *look_at(struct image *image, struct followed_thread *thread, int tid) {
    struct remote_call seen, again;
    if (!remote_read_call(image->pid, tid, &seen))
        return NULL;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct remote_frame));
    struct remote_start start = {tid, seen.pc, seen.sp, .after_call = seen.number >= 0};
    const char *call =
        seen.number < 0 && is_stopped(image->pid, tid) ? words_intern_exact("stopped") : remote_call_name(seen.number);
    image->remote = image->remote ?: remote_create();
    bool is_whole = remote_unwind(image->remote, &start, frames);
    start.may_be_torn = !remote_read_call(image->pid, tid, &again) || memcmp(&seen, &again, sizeof(seen)) != 0;
    if (start.may_be_torn)
        is_whole = remote_unwind(image->remote, &start, g_array_set_size(frames, 0));
    if (drop_own_frames(frames))
        call = words_intern_exact("[libprof]");
    return tid_to_sample(image, thread)
               ? find_sleeps(&image->samples,
                             &(struct sleeps){thread->index, call, frames, .is_cut = !is_whole, thread->python_stack})
               : NULL;
}

static void widen_periods(struct samples *samples) {
    GHashTableIter at;
    g_hash_table_iter_init(&at, samples->sleeps);
    for (void *value; g_hash_table_iter_next(&at, NULL, &value);) {
        int64_t *times_ns = ((struct sleeps *)value)->by_period_ns;
        for (size_t i = 0; i < SAMPLES_PERIODS; i++)
            times_ns[i] = i < SAMPLES_PERIODS / 2 ? times_ns[2 * i] + times_ns[2 * i + 1] : 0;
    }
    samples->period_ns *= 2;
}

static void sample_thread(struct image *image, struct followed_thread *thread, int64_t since_ns, int64_t now_ns) {
    char schedule[sizeof(thread->schedule)] = "";
    int tid = tid_to_sample(image, thread);
    if (tid)
        task_read_file(image->pid, tid, "/schedstat", schedule, sizeof(schedule));
    struct sleeps *sleeps = (struct sleeps *)thread->stretch.sleeps;
    if (!sleeps || !*schedule || strcmp(schedule, thread->schedule) != 0) {
        end_stretch(&image->samples, &thread->stretch);
        sleeps = tid ? look_at(image, thread, tid) : NULL;
        thread->stretch = (struct stretch){sleeps, now_ns, now_ns};
        memcpy(thread->schedule, schedule, sizeof(schedule));
    }
    if (!sleeps)
        return;
    thread->stretch.end_ns = now_ns;
    sleeps->samples++;
    sleeps->off_cpu_ns += now_ns - since_ns;
    sleeps->by_period_ns[now_ns / image->samples.period_ns] += now_ns - since_ns;
}

static void sample_image(struct image *image, uint64_t period_ns) {
    struct ledger_header header;
    uint64_t now_ns = snapshot_now_ns() + (uint64_t)image->clock_offset_ns;
    if (!read_record(image, 0, &header, sizeof(header)) || header.written || now_ns < image->start_ns)
        return;
    uint64_t since_ns = MAX(image->sampled_ns ?: now_ns - period_ns, image->start_ns);
    image->sampled_ns = now_ns;
    if (header.paused_since_ns || ledger_clamp_to_window(&header, now_ns) != now_ns)
        return;
    follow_new_threads(image, header.last_thread);
    while ((int64_t)(now_ns - image->start_ns) / SAMPLES_PERIODS >= image->samples.period_ns)
        widen_periods(&image->samples);
    ARRAY_EACH (struct followed_thread, image->threads, thread)
        sample_thread(image, thread, (int64_t)(since_ns - image->start_ns), (int64_t)(now_ns - image->start_ns));
}

int64_t sampler_tick(struct sampler *sampler) {
    uint64_t now_ns = snapshot_now_ns();
    if (now_ns < sampler->due_ns)
        return (int64_t)(sampler->due_ns - now_ns);
    uint64_t cpu_ns = snapshot_own_cpu_ns();
    if (sampler->rounds++ % ROUNDS_PER_SEARCH == 0 || now_ns < sampler->start_ns + 10 * (uint64_t)FIRST_PERIOD_NS)
        search(sampler);
    for (unsigned i = 0; i < sampler->running->len; i++)
        sample_image(sampler->running->pdata[i], (uint64_t)sampler->period_ns);
    sampler->paid_ns = MAX(sampler->paid_ns, now_ns - MIN(now_ns, (uint64_t)HEAD_START_NS)) +
                       (snapshot_own_cpu_ns() - cpu_ns) * TIME_PER_COST;
    /* An uneven pace cannot fall into step with the program's. */
    int64_t step_ns = g_hash_table_size(sampler->images) || now_ns > sampler->start_ns + SECOND_NS
                          ? (int64_t)((double)sampler->period_ns * g_random_double_range(0.75, 1.25))
                          : EAGER_NS;
    sampler->due_ns = MAX(now_ns + (uint64_t)step_ns, sampler->paid_ns);
    return MAX((int64_t)(sampler->due_ns - snapshot_now_ns()), 0);
}
