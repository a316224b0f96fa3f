#include "preload/sys/patches.h"

#include "common/sys.h"
#include "preload/sys/arena.h"

#include <sys/mman.h>

enum { PAGE_BYTES = 4096, LEAST_DISTANCE = 1 << 16, MOST_DISTANCE = 1 << 30, JUMP = 0xe9 };

typedef int32_t __attribute__((aligned(1), may_alias)) any_distance;

/* One module's, in a mapping near it. */
struct group {
    struct group *next;
    uintptr_t bias;
    size_t count;
    bool *is_active; /* apart, since the mapping is not writable */
    struct patch patches[];
};

enum { MAX_GROUPS = 256 };

static struct group *groups;
static bool active[MAX_GROUPS];
static size_t group_count;

/* Through volatile, so that the compiler makes no call of memcpy or memcmp. */
static void copy(volatile void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
}

static bool is_equal(const volatile void *one, const void *other, size_t size) {
    while (size && ((const volatile uint8_t *)one)[size - 1] == ((const uint8_t *)other)[size - 1])
        size--;
    return !size;
}

/* Below the module first, since the heap grows above a program. */
static void *map_near(uintptr_t address, size_t size) {
    for (intptr_t direction = -1; direction <= 1; direction += 2) {
        for (intptr_t distance = LEAST_DISTANCE; distance < MOST_DISTANCE; distance += distance / 16) {
            intptr_t wanted = ((intptr_t)address + direction * distance) & -PAGE_BYTES;
            if (wanted < LEAST_DISTANCE)
                break;
            long found = SYS(mmap, wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
            if (found < 0)
                return NULL;
            if ((uintptr_t)(found - (intptr_t)address + MOST_DISTANCE) < 2UL * MOST_DISTANCE)
                return (void *)found;
            SYS(munmap, found, size);
        }
    }
    return NULL;
}

/* It stays executable, since a policy that forbids writing to code might not let it become so again. */
static bool protect(uintptr_t entry, int extra) {
    uintptr_t page = entry / PAGE_BYTES * PAGE_BYTES;
    return SYS(mprotect, page, entry + PLAN_JUMP_BYTES - page, PROT_READ | PROT_EXEC | extra) == 0;
}

static void set_distance(uint8_t *field, const void *target) {
    *(any_distance *)field = (int32_t)((uintptr_t)target - (uintptr_t)(field + sizeof(int32_t)));
}

static void write_stub(struct patch *patch) {
    static const uint8_t plain[] = "\x66\x66\x90\x4c\x8d\x0d....\xff\x25";  /* nop; lea patch, %r9; jmp *wrapper */
    static const uint8_t saving[] = "\x55\x48\x89\xe5\xff\x35....\xff\x25"; /* enter; push self; jmp *wrapper */
    copy(patch->stub, patch->plan.saves_registers ? saving : plain, sizeof(plain) - 1);
    set_distance(patch->stub + 6, patch->plan.saves_registers ? (const void *)&patch->self : patch);
    set_distance(patch->stub + 12, &patch->wrapper);
}

static void fill(struct patch *patch, const struct plan_entry *entry, uintptr_t bias, patch_setter *set_up) {
    copy(&patch->plan, entry, sizeof(*entry));
    patch->entry = bias + entry->address;
    patch->self = patch;
    for (size_t i = 0; i < PLAN_FIXUPS && entry->fixups[i]; i++) {
        any_distance *distance = (any_distance *)(patch->plan.code + entry->fixups[i]);
        *distance = (int32_t)((uintptr_t)(intptr_t)*distance + bias - (uintptr_t)patch->plan.code);
    }
    set_up(patch);
    write_stub(patch);
}

static bool is_made_from(const struct group *group, const struct plan *plan, uintptr_t bias) {
    bool is_same = group->bias == bias && group->count == plan->count;
    for (size_t i = 0; is_same && i < plan->count; i++)
        is_same = is_equal(&group->patches[i].plan, &plan->entries[i], offsetof(struct plan_entry, code));
    return is_same;
}

/* A debugger or another tool may have changed the code already. */
static bool can_patch(const struct plan *plan, uintptr_t bias) {
    for (const struct plan_entry *entry = plan->entries; entry < plan->entries + plan->count; entry++) {
        uintptr_t address = bias + entry->address;
        if (plan_redirects(entry) &&
            !(arena_is_readable(address) && is_equal((const void *)address, entry->replaced, PLAN_JUMP_BYTES) &&
              protect(address, PROT_WRITE) && protect(address, 0)))
            return false;
    }
    return true;
}

void patches_prepare(const struct plan *plan, uintptr_t bias, patch_setter *set_up) {
    bool is_allowed = can_patch(plan, bias);
    for (struct group *group = groups; group && is_allowed; group = group->next)
        if (is_made_from(group, plan, bias) && (*group->is_active = true))
            return;
    size_t size = sizeof(struct group) + plan->count * sizeof(struct patch);
    struct group *group =
        plan->count && group_count < MAX_GROUPS ? map_near(bias + plan->entries->address, size) : NULL;
    if (!group)
        return;
    group->next = groups;
    group->bias = bias;
    group->count = plan->count;
    group->is_active = &active[group_count++];
    for (size_t i = 0; i < plan->count; i++)
        fill(&group->patches[i], &plan->entries[i], bias, set_up);
    if (!is_allowed || SYS(mprotect, group, size, PROT_READ | PROT_EXEC) != 0)
        for (struct patch *patch = group->patches; patch < group->patches + group->count; patch++)
            patch->plan.status = plan_redirects(&patch->plan) ? ENTRY_REFUSED : patch->plan.status;
    *group->is_active = true;
    STORE(groups, group);
}

const struct patch *patches_next(const struct patch *previous) {
    bool is_past = !previous;
    for (const struct group *group = LOAD(groups); group; group = group->next) {
        if (is_past && *group->is_active)
            return group->patches;
        if (!is_past && (uintptr_t)previous - (uintptr_t)group->patches < group->count * sizeof(*previous)) {
            if (previous + 1 < group->patches + group->count)
                return previous + 1;
            is_past = true;
        }
    }
    return NULL;
}

/* The module may have been unloaded, and something else put in its place. */
static void exchange(bool redirect) {
    for (const struct patch *patch = NULL; (patch = patches_next(patch));) {
        uint8_t jump[PLAN_JUMP_BYTES] = {JUMP};
        *(any_distance *)(jump + 1) = (int32_t)((uintptr_t)patch->stub - (patch->entry + PLAN_JUMP_BYTES));
        if (!plan_redirects(&patch->plan) || !arena_is_readable(patch->entry) ||
            !is_equal((const void *)patch->entry, redirect ? patch->plan.replaced : jump, PLAN_JUMP_BYTES) ||
            !protect(patch->entry, PROT_WRITE))
            continue;
        copy((void *)patch->entry, redirect ? jump : patch->plan.replaced, PLAN_JUMP_BYTES);
        protect(patch->entry, 0);
    }
}

void patches_apply(void) {
    exchange(true);
}

void patches_undo(void) {
    exchange(false);
    for (const struct group *group = groups; group; group = group->next)
        *group->is_active = false;
}

bool patches_overwrite(uintptr_t pc) {
    for (const struct patch *patch = NULL; (patch = patches_next(patch));)
        if (plan_redirects(&patch->plan) && pc > patch->entry && pc < patch->entry + PLAN_JUMP_BYTES)
            return true;
    return false;
}

const struct patch *patches_at(const void *function) {
    for (const struct patch *patch = NULL; (patch = patches_next(patch));)
        if (plan_redirects(&patch->plan) && patch->entry == (uintptr_t)function)
            return patch;
    return NULL;
}

bool patches_is_source(uintptr_t address) {
    for (const struct patch *patch = NULL; (patch = patches_next(patch));)
        if (patch->plan.role == ROLE_SOURCE && address - patch->entry <= patch->plan.size)
            return true;
    return false;
}
