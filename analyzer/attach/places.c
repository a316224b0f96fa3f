#include "analyzer/attach/places.h"

#include "analyzer/base/array.h"
#include "analyzer/base/words.h"
#include "analyzer/redirect/instructions.h"
#include "analyzer/symbols/ranges.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { LEAST_STACK_BYTES = 48 << 10, MOST_HANDLERS = 16 };

/* glibc's functions that take a lock which dlopen needs, and those whose futex is the program's own. */
#define LOCKING_CALLS "alloc|free|^mall|fork|exit|^dl|locale|spawn|_create|_detach|_getattr|^set.*id$"
#define WAITING_CALLS "^(pthread|sem|cnd|mtx|thrd)_|^syscall$|lockfile"

static uint64_t address_of(const struct place *place, unsigned index) {
    return index < place->frames->len ? g_array_index(place->frames, struct remote_frame, index).address : 0;
}

static enum code_owner owner_at(const struct place *place, const struct target *target, unsigned index) {
    return target_area_at(target, address_of(place, index)).owner;
}

/* The import that the instruction of `size` bytes before this address calls, directly or by a stub. */
static const char *find_import(const struct remote_module *module, uint64_t return_address, uint64_t size) {
    g_autoptr(GArray) calls = instructions_find_exits(module->elf, return_address - module->bias - size, 1);
    const struct exit *call = calls->len ? &g_array_index(calls, struct exit, 0) : NULL;
    if (!call || !call->is_call || *call->import)
        return call && call->is_call ? call->import : NULL;
    g_autoptr(GArray) jumps = instructions_find_exits(module->elf, call->address, 0);
    return jumps->len == 1 ? g_array_index(jumps, struct exit, 0).import : NULL;
}

/* A function that has jumped on has left no frame, but its caller's instruction still names it. */
static const char *name_call(const struct place *place, const struct target *target) {
    enum { DIRECT_BYTES = 5, INDIRECT_BYTES = 6 };
    const char *name = remote_function_at(target->remote, address_of(place, place->in_glibc - 1));
    unsigned caller = place->in_glibc;
    while (owner_at(place, target, caller) == OWNER_LIBPROF)
        caller++;
    struct remote_module module = remote_module_at(target->remote, address_of(place, caller));
    uint64_t after = address_of(place, caller) + 1;
    if (!name && module.elf)
        name = find_import(&module, after, DIRECT_BYTES) ?: find_import(&module, after, INDIRECT_BYTES);
    if (!name)
        return "";
    name += strspn(name, "_");
    name += g_str_has_prefix(name, "libc_") ? strlen("libc_") : 0;
    g_autofree char *plain = g_strndup(name, strcspn(name, "@"));
    return words_intern_exact(plain);
}

static bool has_code(const struct target *target, uint64_t address, const char *code, size_t size) {
    char there[16];
    return target_read(target, address, there, size) && !memcmp(there, code, size);
}

/* A walk ends at the code that returns from a signal, with the signal's context on top of the stack. */
static bool read_signal_context(const struct place *place, const struct target *target, greg_t *saved) {
    static const char code[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* mov $SYS_rt_sigreturn, %rax; syscall */
    const size_t size = sizeof(code) - 1;
    const struct remote_frame *last = &g_array_index(place->frames, struct remote_frame, place->frames->len - 1);
    uint64_t pc = place->frames->len > 1 ? last->address + 1 : place->pc;
    return (has_code(target, pc, code, size) || has_code(target, pc + CALL_BYTES - size, code, size)) &&
           target_read(target, last->sp + offsetof(ucontext_t, uc_mcontext), saved, sizeof(gregset_t));
}

/* `place` comes with `is_asleep` and `number`. */
static void find(struct place *place, const struct target *target, struct remote_start start) {
    for (unsigned handlers = 0;; handlers++, place = place->interrupted) {
        gregset_t saved;
        place->pc = start.pc;
        place->frames = g_array_new(FALSE, FALSE, sizeof(struct remote_frame));
        place->is_whole = remote_unwind(target->remote, &start, place->frames);
        while (owner_at(place, target, place->in_glibc) == OWNER_GLIBC)
            place->in_glibc++;
        place->call = place->in_glibc ? name_call(place, target) : "";
        if (place->is_whole || handlers == MOST_HANDLERS || !read_signal_context(place, target, saved))
            return;
        start = (struct remote_start){start.tid, (uint64_t)saved[REG_RIP], (uint64_t)saved[REG_RSP],
                                      saved[REG_RIP] == saved[REG_RCX], .fp = (uint64_t)saved[REG_RBP]};
        bool restarts = saved[REG_RIP] + CALL_BYTES == saved[REG_RCX];
        place->interrupted = g_new(struct place, 1);
        *place->interrupted = (struct place){.is_asleep = restarts || (start.after_call && saved[REG_RAX] == -EINTR),
                                             .number = restarts ? saved[REG_RAX] : -1};
    }
}

void place_of_stopped(struct place *place, const struct target *target, const struct tracee *tracee) {
    const struct user_regs_struct *own = &tracee->own.registers;
    *place = (struct place){.is_asleep = tracee_is_asleep(tracee), .number = (long)own->orig_rax};
    find(place, target, (struct remote_start){tracee->tid, own->rip, own->rsp, own->rip == own->rcx, .fp = own->rbp});
}

void place_of_sleeper(struct place *place, const struct target *target, int tid, const struct remote_call *call) {
    *place = (struct place){.is_asleep = true, .number = call->number};
    find(place, target, (struct remote_start){tid, call->pc, call->sp, .after_call = call->number >= 0});
}

void place_deinit(struct place *place) {
    g_clear_pointer(&place->frames, g_array_unref);
    for (struct place *outer; (outer = place->interrupted); g_free(outer)) {
        place->interrupted = outer->interrupted;
        g_array_unref(outer->frames);
    }
}

/* Whether the test holds for the place, or for one that a signal has interrupted. */
static bool holds_anywhere(const struct place *place, const struct target *target,
                           bool (*test)(const struct place *, const struct target *)) {
    while (place && !test(place, target))
        place = place->interrupted;
    return place;
}

static bool is_in_loader_or_allocator(const struct place *place, const struct target *target) {
    for (unsigned i = 0; i < place->frames->len; i++) {
        enum code_owner owner = owner_at(place, target, i);
        const char *name = owner == OWNER_GLIBC ? remote_function_at(target->remote, address_of(place, i)) : NULL;
        if (owner == OWNER_LOADER || (name && strstr(name, "dl_iterate_phdr")) ||
            ranges_find(target->allocator, address_of(place, i), NULL))
            return true;
    }
    return false;
}

/* An allocator's own thread waits on a condition, with no lock. */
bool place_holds_up_loading(const struct place *place, const struct target *target) {
    return holds_anywhere(place->is_asleep && strstr(place->call, "cond_") ? place->interrupted : place, target,
                          is_in_loader_or_allocator);
}

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, 0, 0);
}

static bool is_in_locking_call(const struct place *place, const struct target *target G_GNUC_UNUSED) {
    return *place->call && matches(LOCKING_CALLS, place->call);
}

bool place_holds_up_glibc(const struct place *place) {
    return holds_anywhere(place, NULL, is_in_locking_call);
}

static bool is_in_library(const struct place *place, const struct target *target) {
    return !(place->is_asleep && place->in_glibc) && owner_at(place, target, place->in_glibc) == OWNER_LIBPROF;
}

bool place_is_in_library(const struct place *place, const struct target *target) {
    return holds_anywhere(place, target, is_in_library);
}

/* A function that is not known, or a wait that is not the program's own, may hold any of glibc's locks. */
static bool is_deep_in_glibc(const struct place *place, const struct target *target G_GNUC_UNUSED) {
    if (!place->in_glibc || !*place->call)
        return place->in_glibc;
    if (!place->is_asleep)
        return matches("join", place->call);
    return place->number == SYS_futex && !matches(WAITING_CALLS, place->call);
}

static bool is_doubtful(const struct place *place, const struct target *target G_GNUC_UNUSED) {
    return (!place->is_whole && !place->interrupted) || (place->in_glibc && !place->is_asleep);
}

/* A fiber's stack, or an alternate one for signals, may be of any size. */
static bool has_room(const struct target *target, const struct user_regs_struct *registers) {
    struct area area = target_area_at(target, registers->rsp);
    return area.is_main_stack || (registers->fs_base > registers->rsp && registers->fs_base < area.end &&
                                  registers->rsp - area.start > LEAST_STACK_BYTES);
}

const char *place_find_objection(const struct place *place, const struct target *target, const struct tracee *tracee,
                                 enum errand errand) {
    if (!has_room(target, &tracee->registers))
        return "on a small stack, or one of unknown size";
    if (place_is_in_library(place, target))
        return "in libprof's own code";
    if (errand == ERRAND_LIBRARY)
        return NULL;
    if (holds_anywhere(place, target, is_in_loader_or_allocator))
        return "in the loader or the allocator";
    if (place_holds_up_glibc(place) || holds_anywhere(place, target, is_deep_in_glibc))
        return "in a function of glibc that may hold a lock";
    return errand == ERRAND_GLIBC && holds_anywhere(place, target, is_doubtful) ? "busy" : NULL;
}
