#include "analyzer/attach/inherited.h"

#include "analyzer/attach/places.h"
#include "analyzer/base/array.h"
#include "analyzer/base/proc.h"
#include "analyzer/ledger/snapshot.h"
#include "common/task.h"

#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { AWAKE_CPU_NS = 500000, SETTLE_TRIES = 50, SETTLE_US = 200 };

struct watched {
    int tid, inner_tid;
    uint32_t ref;           /* of its entry; 0 until that has been looked for */
    uint64_t sp, pc;        /* of its wait; 0 once that is over */
    uint64_t owner_address; /* of the word that names the lock's holder, or 0 */
    uint64_t seen_ns;
    int64_t cpu_ns; /* when it was last seen to wait, or -1 */
};

/* The first row that matches decides: by glibc's function, or else by the system call. */
static enum wait_kind kind_of(const char *call, long number) {
    static const struct {
        const char *pattern;
        enum wait_kind kind;
    } rows[] = {
        {"(mutex|mtx)_(timed|clock)?lock|flockfile", WAIT_MUTEX},
        {"rwlock", WAIT_RWLOCK},
        {"cond_|cnd_", WAIT_CONDITION},
        {"sem_|semop|semtimedop", WAIT_SEMAPHORE},
        {"barrier_wait", WAIT_BARRIER},
        {"join", WAIT_JOIN},
        {"sleep", WAIT_SLEEP},
        {"getaddrinfo|gethostby", WAIT_RESOLVE},
        {"poll|select|io_getevents|io_uring", WAIT_POLL},
        {"accept", WAIT_ACCEPT},
        {"connect", WAIT_CONNECT},
        {"sigsuspend|sigtimedwait|pause", WAIT_SIGNAL},
        {" wait", WAIT_CHILD},
        {" (flock|fcntl)", WAIT_FILE_LOCK},
        {" (p?read|recv|msgrcv)", WAIT_READ},
        {" (p?write|send|msgsnd)", WAIT_WRITE},
        {" (futex|restart)", WAIT_FUTEX},
    };
    g_autofree char *names = g_strconcat(call, " ", remote_call_name(number), NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if (g_regex_match_simple(rows[i].pattern, names, 0, 0))
            return rows[i].kind;
    return WAIT_FILE;
}

/* Sets the object that the futex is part of, and returns the address of the word that names its owner, or 0. */
static uint64_t find_object(struct attach_wait *wait, uint64_t futex) {
    wait->address = futex;
    if (wait->kind == WAIT_RWLOCK) {
        wait->address -= futex % 8 ? offsetof(pthread_rwlock_t, __data.__writers_futex)
                                   : offsetof(pthread_rwlock_t, __data.__wrphase_futex);
        return wait->address + offsetof(pthread_rwlock_t, __data.__cur_writer);
    }
    if (wait->kind == WAIT_MUTEX && !strstr(wait->call, "file"))
        return futex + offsetof(pthread_mutex_t, __data.__owner);
    return wait->kind == WAIT_JOIN ? futex : 0;
}

static void describe(const struct target *target, const struct remote_call *call, struct attach_wait *wait,
                     struct watched *watched) {
    g_auto(Place) place = {0};
    place_of_sleeper(&place, target, watched->tid, call);
    bool has_name = *place.call && !g_str_equal(place.call, "syscall");
    g_strlcpy(wait->call, has_name ? place.call : remote_call_name(call->number), sizeof(wait->call));
    wait->kind = kind_of(place.call, call->number);
    for (unsigned i = place.in_glibc; i < place.frames->len && wait->depth < ATTACH_DEPTH; i++)
        wait->frames[wait->depth++] = g_array_index(place.frames, struct remote_frame, i).address;
    wait->is_cut = wait->depth == ATTACH_DEPTH || !place.is_whole;
    if (wait->kind <= WAIT_JOIN && (call->number == SYS_futex || call->number == SYS_restart_syscall)) {
        watched->owner_address = find_object(wait, call->arguments[0]);
        wait->timed = call->arguments[3] != 0;
        target_read(target, watched->owner_address, &wait->owner_tid, sizeof(wait->owner_tid));
    }
    watched->sp = call->sp;
    watched->pc = call->pc;
}

/* A thread that has just been let go is on its way back into its call. */
static bool find_call(const struct borrowed *borrowed, int tid, struct remote_call *call) {
    if (tid == borrowed->tracee.tid) {
        *call = resume_call_of(&borrowed->tracee.own.registers);
        return tracee_is_asleep(&borrowed->tracee);
    }
    int pid = borrowed->target->pid;
    int64_t cpu_ns = task_read_times(pid, tid).cpu_ns;
    for (int tries = 0; !tracee_read_call(borrowed->target, tid, call); tries++, g_usleep(SETTLE_US))
        if (tries == SETTLE_TRIES || task_read_times(pid, tid).cpu_ns != cpu_ns)
            return tracee_read_call(borrowed->target, tid, call) && call->number >= 0;
    return call->number >= 0;
}

GArray *inherited_hand_over(struct borrowed *borrowed) {
    const struct target *target = borrowed->target;
    g_autoptr(GArray) tids = proc_list_threads(target->pid);
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(struct attach_wait));
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct watched));
    int64_t offset_ns = proc_clock_offset_ns(target->pid);
    ARRAY_EACH (const int, tids, tid) {
        g_autofree char *status = proc_read(target->pid, *tid, "status", NULL);
        struct attach_wait wait = {.tid = (int)proc_status_number(status, "NSpid", 10) ?: *tid};
        struct watched watched = {*tid, wait.tid, .seen_ns = snapshot_now_ns() + (uint64_t)offset_ns, .cpu_ns = -1};
        struct remote_call call;
        if (strchr("ZX", proc_status_state(status)))
            continue;
        if (find_call(borrowed, *tid, &call))
            describe(target, &call, &wait, &watched);
        g_array_append_val(waits, wait);
        g_array_append_val(all, watched);
    }
    library_request(borrowed, ATTACH_INHERIT, waits->data, sizeof(struct attach_wait), waits->len);
    return all;
}

static bool read_entry(int fd, uint32_t ref, struct ledger_thread *entry) {
    return ref && pread(fd, entry, sizeof(*entry), (off_t)ref * LEDGER_CELL_BYTES) == sizeof(*entry);
}

static void find_entries(GArray *all, int fd) {
    uint32_t ref = 0;
    struct ledger_thread entry;
    if (pread(fd, &ref, sizeof(ref), offsetof(struct ledger_header, last_thread)) != sizeof(ref))
        return;
    for (; read_entry(fd, ref, &entry); ref = entry.previous < ref ? entry.previous : 0)
        ARRAY_EACH (struct watched, all, watched)
            watched->ref = entry.is_inherited && entry.tid == watched->inner_tid ? ref : watched->ref;
}

static bool write_field(int fd, uint32_t ref, size_t offset, const void *value, size_t size) {
    return pwrite(fd, value, size, (off_t)ref * LEDGER_CELL_BYTES + (off_t)offset) == (ssize_t)size;
}

/* A stop or a signal makes a thread run for a moment without ending its wait. */
static bool is_waiting(struct watched *watched, const struct target *target) {
    struct remote_call call;
    int64_t cpu_ns = task_read_times(target->pid, watched->tid).cpu_ns;
    if (cpu_ns >= 0 && cpu_ns == watched->cpu_ns)
        return true;
    bool sleeps = tracee_read_call(target, watched->tid, &call);
    if (sleeps || watched->cpu_ns < 0)
        watched->cpu_ns = cpu_ns;
    return sleeps ? call.sp == watched->sp && call.pc == watched->pc
                  : cpu_ns >= 0 && cpu_ns - watched->cpu_ns < AWAKE_CPU_NS;
}

/* Returns whether the entry is still the analyzer's to look after. */
static bool watch(struct watched *watched, const struct target *target, int fd, int64_t clock_offset_ns) {
    struct ledger_thread entry;
    uint64_t now_ns = snapshot_now_ns() + (uint64_t)clock_offset_ns;
    if (!read_entry(fd, watched->ref, &entry) || !entry.is_inherited)
        return false;
    if (watched->pc && !is_waiting(watched, target)) {
        write_field(fd, watched->ref, offsetof(struct ledger_thread, woke_ns), &watched->seen_ns, sizeof(uint64_t));
        watched->pc = 0;
    }
    int32_t owner = 0;
    if (watched->pc && target_read(target, watched->owner_address, &owner, sizeof(owner)) &&
        owner != entry.wait.owner_tid)
        write_field(fd, watched->ref, offsetof(struct ledger_thread, wait.owner_tid), &owner, sizeof(owner));
    watched->seen_ns = now_ns;
    bool has_ended = !watched->pc && syscall(SYS_tgkill, target->pid, watched->tid, 0) != 0;
    return !has_ended ||
           !write_field(fd, watched->ref, offsetof(struct ledger_thread, end_ns), &now_ns, sizeof(now_ns));
}

void inherited_watch(GArray *watched, const struct target *target, int ledger_fd) {
    if (watched->len && !g_array_index(watched, struct watched, 0).ref)
        find_entries(watched, ledger_fd);
    int64_t offset_ns = watched->len ? proc_clock_offset_ns(target->pid) : 0;
    for (unsigned i = watched->len; i-- > 0;)
        if (!watch(&g_array_index(watched, struct watched, i), target, ledger_fd, offset_ns))
            g_array_remove_index_fast(watched, i);
}
