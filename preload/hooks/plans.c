/* Under `analyzer run`, gets each module's plan and carries it out before any constructor has run, so that no block
 * comes before it and no thread is in the way.
 *
 * The loader calls this as it relocates the library. The program has not been relocated yet and may have its own
 * memcpy or strlen, so nothing here calls libc. */
#include "common/sys.h"
#include "include/ledger.h"
#include "preload/hooks/entries.h"
#include "preload/sys/self.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_PAUSE_NS = 50000, LAST_PAUSE_NS = 5000000, MOST_TRIES = 12000 /* a minute */ };

extern char *stack_end __asm__("__libc_stack_end");

struct plans {
    const char *run, *path;
    const struct plan_file *file; /* NULL once the analyzer has gone */
    size_t size;
};

/* The rest of `text`, or NULL. */
static const char *after(const volatile char *text, const char *prefix) {
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return *prefix ? NULL : (const char *)text;
}

static const char *find_variable(void) {
    char *const *entry = (char *const *)stack_end + 1; /* after argc */
    while (*entry++)
        continue;
    while (*entry && !after(*entry, PLAN_VARIABLE "="))
        entry++;
    return *entry ? after(*entry, PLAN_VARIABLE "=") : NULL;
}

static void unmap(struct plans *plans) {
    if (plans->file)
        SYS(munmap, plans->file, plans->size);
    plans->file = NULL;
}

/* By now the path may lead to a file of some other process's. */
static void map_anew(struct plans *plans) {
    struct stat status;
    unmap(plans);
    status.st_mode = 0;
    SYS(newfstatat, AT_FDCWD, plans->path, &status, 0);
    if (!S_ISREG(status.st_mode) || (size_t)status.st_size < sizeof(*plans->file))
        return;
    long fd = SYS(openat, AT_FDCWD, plans->path, O_RDONLY | O_CLOEXEC);
    long address = SYS(mmap, NULL, plans->size = (size_t)status.st_size, PROT_READ, MAP_SHARED, fd);
    SYS(close, fd);
    plans->file = address < 0 ? NULL : (const void *)address;
    if (plans->file && (plans->file->layout != ledger_layout || after(plans->run, plans->file->run) != plans->path - 1))
        unmap(plans);
}

static const struct plan *find(const struct plans *plans, const struct plan_key *key) {
    for (size_t at = sizeof(*plans->file); plans->file && at + sizeof(struct plan) <= plans->size;) {
        const struct plan *plan = (const void *)((const char *)plans->file + at);
        at += plan_bytes(plan);
        if (plan->key.inode == key->inode && plan->key.device == key->device && plan->key.size == key->size &&
            plan->key.mtime_ns == key->mtime_ns && at <= plans->size)
            return plan;
    }
    return NULL;
}

/* Returns what `write` does. The pipe is opened for reading too, so that it raises no SIGPIPE; a write that blocked
 * would then never end once the analyzer had gone. */
static long ask(const struct plans *plans, const char *name, struct plan_request *request) {
    size_t length = 0;
    const long most = sizeof(request->path) - 1;
    if (*name != '/')
        length = (size_t)MAX(SYS(getcwd, request->path, most), 1);
    else if (request->is_program)
        length = (size_t)MAX(SYS(readlinkat, AT_FDCWD, name, request->path, most), 0);
    if (*name != '/')
        request->path[length - 1] = '/';
    for (const volatile char *at = name; !request->is_program && *at && length < (size_t)most;)
        request->path[length++] = *at++;
    request->path[length] = '\0';
    long fd = SYS(openat, AT_FDCWD, plans->file->request_path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    long written = SYS(write, fd, request, sizeof(*request));
    SYS(close, fd);
    return written;
}

static const struct plan *fetch(struct plans *plans, const struct link_map *module) {
    static struct plan_request request; /* all of it is sent, and clearing it here would call memset */
    struct stat status = {0};
    const char *name = (request.is_program = !module->l_prev) ? "/proc/self/exe" : module->l_name;
    if (SYS(newfstatat, AT_FDCWD, name, &status, 0) != 0)
        return NULL;
    request.key = (struct plan_key){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                                    (uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec};
    const struct plan *plan = find(plans, &request.key);
    long written = -EAGAIN;
    struct timespec pause = {0, FIRST_PAUSE_NS};
    for (unsigned tries = 0; !plan && plans->file && tries < MOST_TRIES; tries++) {
        written = written == -EAGAIN ? ask(plans, name, &request) : written;
        if (written <= 0 && written != -EAGAIN)
            return NULL;
        SYS(nanosleep, &pause, NULL);
        pause.tv_nsec = MIN(pause.tv_nsec + pause.tv_nsec / 4, (long)LAST_PAUSE_NS);
        map_anew(plans);
        plan = find(plans, &request.key);
    }
    if (!plan)
        unmap(plans);
    return plan;
}

static void carry_out(const char *variable) {
    struct plans plans = {variable, variable, NULL, 0};
    while (*(const volatile char *)plans.path && *plans.path++ != ' ')
        continue;
    map_anew(&plans);
    for (const struct link_map *module = _r_debug.r_map; module && plans.file; module = module->l_next) {
        const struct plan *plan = module->l_addr == (uintptr_t)self_start ? NULL : fetch(&plans, module);
        if (plan)
            patches_prepare(plan, module->l_addr, entries_set_up);
    }
    unmap(&plans);
    patches_apply();
}

static void nothing(void) {}

/* libc knows these only once it has started. */
static __attribute__((used)) void (*resolve(void))(void) {
    self_is_late = environ || (program_invocation_name && *program_invocation_name);
    const char *variable = !self_is_late && stack_end ? find_variable() : NULL;
    if (variable)
        carry_out(variable);
    return nothing;
}

HIDDEN void plans_at_relocation(void) __attribute__((ifunc("resolve")));

/* Only a function that is called is resolved. */
__attribute__((constructor)) static void need_relocation(void) {
    plans_at_relocation();
}
