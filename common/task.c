#include "common/task.h"

#include "common/cpu_limits.h"
#include "common/files.h"
#include "common/sys.h"
#include "common/text.h"

#include <string.h>

enum { PATH_BYTES = 64 };

static const char *path_of(int pid, int tid, const char *name, char bytes[PATH_BYTES]) {
    struct text path = text_over(bytes, PATH_BYTES);
    text_add(&path, "/proc/");
    if (pid)
        text_add_number(&path, (uint64_t)pid);
    else
        text_add(&path, "self");
    text_add(&path, "/task/");
    text_add_number(&path, (uint64_t)tid);
    text_add(&path, name);
    return bytes;
}

long task_read_file(int pid, int tid, const char *name, char *buffer, size_t capacity) {
    char path[PATH_BYTES];
    return files_read(path_of(pid, tid, name, path), buffer, capacity);
}

long task_read_lines(int pid, int tid, const char *name, const char *const *words, char *buffer, size_t capacity) {
    char path[PATH_BYTES];
    return files_read_lines(path_of(pid, tid, name, path), words, buffer, capacity);
}

struct task_times task_read_times(int pid, int tid) {
    char line[80];
    const char *cursor = line;
    bool is_read = task_read_file(pid, tid, "/schedstat", line, sizeof(line)) > 0;
    int64_t cpu_ns = is_read ? (int64_t)text_read_number(&cursor, 10) : -1;
    if (!is_read || *cursor++ != ' ')
        return (struct task_times){-1, -1};
    return (struct task_times){cpu_ns, (int64_t)text_read_number(&cursor, 10)};
}

/* From a line such as "VmRSS:   1234 kB". */
static uint64_t status_bytes(const char *status, const char *key) {
    const char *cursor = strstr(status, key);
    if (!cursor)
        return 0;
    cursor += strcspn(cursor, "0123456789");
    return text_read_number(&cursor, 10) * 1024;
}

void task_read_resident(int pid, struct ledger_resident *resident) {
    static const char *const keys[] = {"\nVmRSS:", "\nVmHWM:", "\nRss", NULL};
    char status[256];
    /* The first thread's file shows nothing once that thread has ended. */
    if (pid)
        task_read_lines(pid, pid, "/status", keys, status, sizeof(status));
    else
        files_read_lines("/proc/thread-self/status", keys, status, sizeof(status));
    resident->bytes = status_bytes(status, "\nVmRSS:");
    resident->peak_bytes = status_bytes(status, "\nVmHWM:");
    resident->memory_file_bytes = status_bytes(status, "\nRssShmem:");
    resident->shared_bytes = status_bytes(status, "\nRssFile:") + resident->memory_file_bytes;
}

static void read_name_and_state(int pid, struct ledger_thread *thread) {
    char line[128]; /* "tid (name) state ..." */
    if (task_read_file(pid, thread->tid, "/stat", line, sizeof(line)) <= 0)
        return;
    const char *name = strchr(line, '(');
    const char *end = strrchr(line, ')');
    if (!name || !end || end < name || !end[1])
        return;
    struct text text = TEXT_OVER(thread->name);
    text_add_bytes(&text, name + 1, (size_t)(end - name - 1));
    /* A thread in any other wait is running only because it has just been woken. */
    if (thread->wait.kind >= WAIT_READ && thread->wait.kind <= WAIT_FILE)
        thread->wait.on_cpu = end[2] == 'R' && !thread->wait.interrupted;
}

void task_refresh_all(const struct ledger_view *view, int pid) {
    LEDGER_EACH (view, RECORD_THREAD, struct ledger_thread, thread) {
        if (thread->end_ns || thread->tid <= 0)
            continue;
        read_name_and_state(pid, thread);
        struct task_times times = task_read_times(pid, thread->tid);
        thread->cpu_ns = times.cpu_ns;
        thread->runqueue_ns = times.runqueue_ns;
        cpu_limits_read_thread(pid, thread);
    }
    cpu_limits_read_quota(view, pid);
}

void task_forget_all(const struct ledger_view *view) {
    LEDGER_EACH (view, RECORD_THREAD, struct ledger_thread, thread) {
        if (thread->end_ns)
            continue;
        thread->cpu_ns = thread->runqueue_ns = -1;
        thread->wait.on_cpu = thread->wait.interrupted = false;
    }
}
