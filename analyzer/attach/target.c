#include "analyzer/attach/target.h"

#include "analyzer/base/array.h"
#include "analyzer/base/proc.h"
#include "analyzer/redirect/functions.h"
#include "analyzer/symbols/ranges.h"
#include "analyzer/wall/images.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

void target_init(struct target *target, int pid) {
    *target = (struct target){pid,
                              pid,
                              remote_create(),
                              g_array_new(FALSE, FALSE, sizeof(struct area)),
                              .allocator = ranges_create(),
                              .glibc = g_hash_table_new(g_str_hash, g_str_equal),
                              .lock_fd = -1,
                              .overdue = g_array_new(FALSE, FALSE, sizeof(int))};
}

void target_deinit(struct target *target) {
    remote_destroy(target->remote);
    g_array_unref(target->areas);
    g_array_unref(target->allocator);
    g_hash_table_destroy(target->glibc);
    g_array_unref(target->overdue);
    close(target->lock_fd);
}

static enum code_owner owner_of(Elf *elf) {
    static const char *const parts[] = {"libc.so.", "libpthread.so.", "libdl.so.", "librt.so.", "linux-vdso."};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (functions_are_of(elf, parts[i]))
            return OWNER_GLIBC;
    return functions_are_of(elf, "ld-linux")     ? OWNER_LOADER
           : functions_are_of(elf, "libprof.so") ? OWNER_LIBPROF
                                                 : OWNER_HOST;
}

static void add_area(struct target *target, const struct proc_mapping *mapping) {
    struct area area = {mapping->start, mapping->end, .is_code = mapping->permissions[2] == 'x',
                        .is_main_stack = g_str_equal(mapping->path, "[stack]")};
    struct remote_module module =
        area.is_code ? remote_module_at(target->remote, area.start) : (struct remote_module){0};
    area.owner = module.elf ? owner_of(module.elf) : OWNER_HOST;
    if (area.owner == OWNER_LIBPROF)
        target->serve = module.bias + elf64_getehdr(module.elf)->e_entry;
    g_array_append_val(target->areas, area);
}

static uint64_t read_start_value(const struct target *target, int tid, uint64_t type) {
    size_t size = 0;
    g_autofree Elf64_auxv_t *vector = (void *)proc_read(target->pid, tid, "auxv", &size);
    for (size_t i = 0; i < size / sizeof(*vector); i++)
        if (vector[i].a_type == type)
            return vector[i].a_un.a_val;
    return 0;
}

bool target_is_same_image(const struct target *target, int tid) {
    uint64_t stamp[G_N_ELEMENTS(target->stamp)];
    return images_read(tid, target->stamp_address, stamp, sizeof(stamp)) &&
           !memcmp(stamp, target->stamp, sizeof(stamp));
}

/* The stamp is read before the mappings and compared after them, so that all are of one program. */
static bool refresh_through(struct target *target, int tid) {
    if (!target->stamp_address) {
        uint64_t address = read_start_value(target, tid, AT_RANDOM);
        target->stamp_address = images_read(tid, address, target->stamp, sizeof(target->stamp)) ? address : 0;
        target->program_entry = read_start_value(target, tid, AT_ENTRY);
    }
    g_autoptr(GArray) maps = proc_read_maps(target->pid, tid);
    if (!maps || !maps->len)
        return false;
    g_array_set_size(target->areas, 0);
    target->serve = 0;
    remote_refresh(target->remote, target->tid = tid);
    ARRAY_EACH (const struct proc_mapping, maps, mapping)
        add_area(target, mapping);
    return target_is_same_image(target, tid);
}

bool target_refresh(struct target *target) {
    g_autoptr(GArray) tids = proc_list_threads(target->pid);
    ARRAY_EACH (const int, tids, tid)
        if (refresh_through(target, *tid))
            return true;
    target->has_changed = true;
    return false;
}

static int compare_with_area(const void *address, const void *element) {
    const struct area *area = element;
    return *(const uint64_t *)address < area->start ? -1 : *(const uint64_t *)address >= area->end;
}

struct area target_area_at(const struct target *target, uint64_t address) {
    const struct area *area = target->areas->len ? bsearch(&address, target->areas->data, target->areas->len,
                                                           sizeof(*area), compare_with_area)
                                                 : NULL;
    return area ? *area : (struct area){0};
}

GArray *target_list_modules(const struct target *target) {
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct remote_module));
    const Elf *last = NULL;
    ARRAY_EACH (const struct area, target->areas, area) {
        struct remote_module module =
            area->is_code ? remote_module_at(target->remote, area->start) : (struct remote_module){0};
        if (module.elf && module.elf != last)
            g_array_append_val(modules, module);
        last = module.elf ?: last;
    }
    return modules;
}

/* A copy that dlmopen has loaded lies below the first. */
uint64_t target_find_in_glibc(const struct target *target, const char *name) {
    uint64_t address = GPOINTER_TO_SIZE(g_hash_table_lookup(target->glibc, name));
    if (address)
        return address;
    g_autoptr(GArray) modules = target_list_modules(target);
    ARRAY_EACH (const struct remote_module, modules, module) {
        g_autoptr(GArray) functions = owner_of(module->elf) == OWNER_GLIBC ? functions_list(module->elf) : NULL;
        for (unsigned i = 0; functions && i < functions->len; i++) {
            const struct elf_function *function = &g_array_index(functions, struct elf_function, i);
            if (g_str_has_prefix(function->name, name) && strcspn(function->name, "@") == strlen(name))
                address = module->bias + function->address;
        }
    }
    g_hash_table_insert(target->glibc, (char *)name, GSIZE_TO_POINTER(address));
    return address;
}

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size) {
    return images_read(target->tid, address, bytes, size);
}

bool target_write(const struct target *target, uint64_t address, const void *bytes, size_t size) {
    return process_vm_writev(target->tid, &(struct iovec){(void *)bytes, size}, 1,
                             &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

void target_grow_stack(int tid, uint64_t lowest) {
    ptrace(PTRACE_PEEKDATA, tid, lowest, NULL);
}
