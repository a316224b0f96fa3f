#include "analyzer/attach/places.h"

#include "analyzer/base/array.h"
#include "analyzer/base/words.h"
#include "analyzer/redirect/instructions.h"
#include "analyzer/symbols/ranges.h"

#include <string.h>
#include <sys/syscall.h>

enum { LEAST_STACK_BYTES = 48 << 10 };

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

static void find(struct place *place, const struct target *target, int tid, struct user_regs_struct registers) {
    stubs_unwrap_transfer(target, &registers);
    struct remote_start start = {tid, registers.rip, registers.rsp, (long)registers.orig_rax >= 0, .fp = registers.rbp};
    *place = (struct place){.frames = g_array_new(FALSE, FALSE, sizeof(struct remote_frame))};
    place->is_whole = remote_unwind(target->remote, &start, place->frames);
    while (owner_at(place, target, place->in_glibc) == OWNER_GLIBC)
        place->in_glibc++;
    place->call = place->in_glibc ? name_call(place, target) : "";
}

void place_of_stopped(struct place *place, const struct target *target, const struct tracee *tracee) {
    find(place, target, tracee->tid, tracee->registers);
}

void place_of_sleeper(struct place *place, const struct target *target, int tid, const struct remote_call *call) {
    find(place, target, tid,
         (struct user_regs_struct){.rip = call->pc, .rsp = call->sp, .orig_rax = (uint64_t)call->number});
}

void place_deinit(struct place *place) {
    g_clear_pointer(&place->frames, g_array_unref);
}

bool place_holds_up_loading(const struct place *place, const struct target *target) {
    for (unsigned i = 0; i < place->frames->len; i++) {
        enum code_owner owner = owner_at(place, target, i);
        const char *name = owner == OWNER_GLIBC ? remote_function_at(target->remote, address_of(place, i)) : NULL;
        if (owner == OWNER_LOADER || (name && strstr(name, "dl_iterate_phdr")) ||
            ranges_find(target->allocator, address_of(place, i), NULL))
            return true;
    }
    return false;
}

/* A walk ends in glibc at the frame of a signal. */
bool place_is_in_handler(const struct place *place, const struct target *target) {
    return !place->is_whole && owner_at(place, target, place->frames->len - 1) != OWNER_HOST;
}

bool place_is_in_library(const struct place *place, const struct target *target, const struct tracee *tracee) {
    if (tracee_is_asleep(tracee) && place->in_glibc)
        return false;
    return owner_at(place, target, place->in_glibc) == OWNER_LIBPROF;
}

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, 0, 0);
}

static bool is_safe_in_glibc(const struct place *place, const struct tracee *tracee, bool is_lenient) {
    if (!*place->call || matches(LOCKING_CALLS, place->call))
        return false;
    if (!tracee_is_asleep(tracee))
        return is_lenient && !matches("join", place->call);
    return tracee->registers.orig_rax != SYS_futex || matches(WAITING_CALLS, place->call);
}

/* A fiber's stack, or a signal handler's, may be of any size. */
static bool has_room(const struct target *target, const struct user_regs_struct *registers) {
    struct area area = target_area_at(target, registers->rsp);
    return area.is_main_stack || (registers->fs_base > registers->rsp && registers->fs_base < area.end &&
                                  registers->rsp - area.start > LEAST_STACK_BYTES);
}

bool place_is_safe(const struct place *place, const struct target *target, const struct tracee *tracee,
                   bool is_lenient) {
    bool is_known = place->is_whole || (is_lenient && !place_is_in_handler(place, target));
    return is_known && has_room(target, &tracee->registers) && !place_holds_up_loading(place, target) &&
           !place_is_in_library(place, target, tracee) &&
           (!place->in_glibc || is_safe_in_glibc(place, tracee, is_lenient));
}
