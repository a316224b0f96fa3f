#include "analyzer/wall/remote.h"

#include "analyzer/base/words.h"
#include "analyzer/symbols/elf_file.h"
#include "analyzer/wall/images.h"
#include "common/task.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
enum { FP = 6, SP = 7, CAN_FIND_FP = true };
#else
enum { FP = 29, SP = 31, CAN_FIND_FP = false };
#endif

enum { PAGE_BYTES = 4096, MAX_FRAMES = 1024, MAX_SEARCHED_BYTES = 1 << 16, REPORT_US = 1000000 };

struct remote {
    int tid; /* through which the process is read, since its first thread may have ended */
    Dwfl *modules;
    GPtrArray *buffers; /* of modules that have no file */
    int64_t reported_us;
    uint64_t page_address; /* of the copy; 0 if there is none */
    unsigned char page[PAGE_BYTES];
};

struct cursor {
    uint64_t pc, sp;
    uint64_t fp; /* 0 until a frame is met that saved it */
};

/* Names come later, so nothing is fetched for a walk. */
static int find_no_debug_file(Dwfl_Module *module G_GNUC_UNUSED, void **data G_GNUC_UNUSED,
                              const char *name G_GNUC_UNUSED, Dwarf_Addr base G_GNUC_UNUSED,
                              const char *file G_GNUC_UNUSED, const char *link G_GNUC_UNUSED,
                              GElf_Word checksum G_GNUC_UNUSED, char **found G_GNUC_UNUSED) {
    return -1;
}

static int find_elf(Dwfl_Module *module G_GNUC_UNUSED, void **data, const char *name, Dwarf_Addr base,
                    char **file G_GNUC_UNUSED, Elf **elf) {
    struct remote *remote = *data;
    void *buffer = NULL;
    *elf = remote ? images_open(remote->tid, name, base, &buffer) : NULL;
    if (buffer)
        g_ptr_array_add(remote->buffers, buffer);
    return -1;
}

struct remote *remote_create(void) {
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf, .find_debuginfo = find_no_debug_file};
    struct remote *remote = g_new0(struct remote, 1);
    remote->modules = dwfl_begin(&callbacks);
    remote->buffers = g_ptr_array_new_with_free_func(g_free);
    return remote;
}

void remote_destroy(struct remote *remote) {
    dwfl_end(remote->modules);
    g_ptr_array_unref(remote->buffers);
    g_free(remote);
}

static int own_module(Dwfl_Module *module G_GNUC_UNUSED, void **data, const char *name G_GNUC_UNUSED,
                      Dwarf_Addr start G_GNUC_UNUSED, void *remote) {
    *data = remote;
    return DWARF_CB_OK;
}

static void report_modules(struct remote *remote) {
    dwfl_report_begin(remote->modules);
    dwfl_linux_proc_report(remote->modules, remote->tid);
    dwfl_report_end(remote->modules, NULL, NULL);
    dwfl_getmodules(remote->modules, own_module, remote, 0);
    remote->reported_us = g_get_monotonic_time();
}

/* dwfl_addrmodule may answer with the module before a gap. */
static Dwfl_Module *module_at(const struct remote *remote, uint64_t address) {
    Dwfl_Module *module = dwfl_addrmodule(remote->modules, address);
    Dwarf_Addr start = 0, end = 0;
    dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    return address >= start && address < end ? module : NULL;
}

static bool read_bytes(const struct remote *remote, uint64_t address, void *bytes, size_t size) {
    return images_read(remote->tid, address, bytes, size);
}

static bool read_word(struct remote *remote, uint64_t address, uint64_t *word) {
    uint64_t page = address / PAGE_BYTES * PAGE_BYTES;
    if (page != remote->page_address)
        remote->page_address = read_bytes(remote, page, remote->page, PAGE_BYTES) ? page : 0;
    if (!remote->page_address || address % sizeof(*word))
        return false;
    memcpy(word, remote->page + (address - page), sizeof(*word));
    return true;
}

/* The caller frees it. Go keeps its tables only in .debug_frame. */
static Dwarf_Frame *find_rule(Dwfl_Module *module, uint64_t address) {
    Dwarf_Addr bias = 0;
    Dwarf_Frame *rule = NULL;
    Dwarf_CFI *table = dwfl_module_eh_cfi(module, &bias);
    if (table && dwarf_cfi_addrframe(table, address - bias, &rule) == 0)
        return rule;
    table = dwfl_module_dwarf_cfi(module, &bias);
    return table && dwarf_cfi_addrframe(table, address - bias, &rule) == 0 ? rule : NULL;
}

enum saving { SAVED, UNCHANGED, UNDEFINED, ELSEWHERE, NEEDS_FP };

static enum saving read_saved(struct remote *remote, Dwarf_Frame *rule, int number, uint64_t cfa, uint64_t *value) {
    Dwarf_Op room[3], *operations = NULL;
    size_t count = 0;
    if (dwarf_frame_register(rule, number, room, &operations, &count) != 0)
        return ELSEWHERE;
    if (!count)
        return operations ? UNDEFINED : UNCHANGED;
    bool is_at_cfa = operations[0].atom == DW_OP_call_frame_cfa &&
                     (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst));
    return is_at_cfa && read_word(remote, cfa + (count == 2 ? operations[1].number : 0), value) ? SAVED : ELSEWHERE;
}

/* Where a stub of the linkage table leads; any other address as it is. */
static uint64_t follow_stub(const struct remote *remote, uint64_t address) {
    unsigned char code[12];
    const unsigned char *jump = read_bytes(remote, address, code, sizeof(code)) ? memmem(code, 8, "\xff\x25", 2) : NULL;
    int32_t distance = 0;
    uint64_t target = address;
    if (!jump)
        return address;
    memcpy(&distance, jump + 2, sizeof(distance));
    read_bytes(remote, address + (uint64_t)(jump + 6 - code + distance), &target, sizeof(target));
    return target;
}

/* Whether the x86-64 instruction before `address` is a call that may have entered the function at `pc`. */
static bool may_return_from(const struct remote *remote, uint64_t address, uint64_t pc) {
    enum { DIRECT_CALL = 0xe8, INDIRECT = 0xff, CALL_FIELD = 0x10 };
    unsigned char code[8];
    if (!module_at(remote, address) || !read_bytes(remote, address - sizeof(code), code, sizeof(code)))
        return false;
    if (code[3] != DIRECT_CALL) {
        for (size_t at = 1; at < sizeof(code) - 1; at++)
            if (code[at] == INDIRECT && (code[at + 1] & 0x38) == CALL_FIELD)
                return true;
        return false;
    }
    int32_t distance;
    memcpy(&distance, code + 4, sizeof(distance));
    uint64_t target = follow_stub(remote, address + (uint64_t)(int64_t)distance);
    Dwfl_Module *module = module_at(remote, pc);
    if (module_at(remote, target) != module)
        return false;
    const char *name = dwfl_module_addrname(module, pc);
    return name ? name == dwfl_module_addrname(module, target) : target <= pc;
}

/* ELSEWHERE if the caller cannot be found, and UNDEFINED if there is none. */
static enum saving step(struct remote *remote, Dwarf_Frame *rule, struct cursor *cursor) {
    Dwarf_Op *cfa_rule = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(rule, &cfa_rule, &count) != 0 || count != 1 || cfa_rule->atom != DW_OP_bregx)
        return ELSEWHERE;
    if (cfa_rule->number == FP && !cursor->fp)
        return NEEDS_FP;
    uint64_t base = cfa_rule->number == SP ? cursor->sp : cfa_rule->number == FP ? cursor->fp : 0;
    uint64_t cfa = base + cfa_rule->number2;
    enum saving saving =
        base ? read_saved(remote, rule, dwarf_frame_info(rule, NULL, NULL, NULL), cfa, &cursor->pc) : ELSEWHERE;
    if (read_saved(remote, rule, FP, cfa, &cursor->fp) == ELSEWHERE)
        cursor->fp = 0;
    cursor->sp = cfa;
    return saving == SAVED && !cursor->pc ? ELSEWHERE : saving;
}

static void add_frame(Dwfl_Module *module, uint64_t address, uint64_t sp, GArray *frames) {
    Dwarf_Addr bias = 0;
    Elf *elf = module ? dwfl_module_getelf(module, &bias) : NULL;
    struct remote_frame frame = {.offset = address, .address = address, .sp = sp};
    if (elf) {
        const unsigned char *bytes = NULL;
        int length = dwfl_module_build_id(module, &bytes, &(GElf_Addr){0});
        g_autofree char *build_id = elf_file_hex(bytes, (size_t)MAX(length, 0));
        frame.path = words_intern_exact(dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
        frame.build_id = words_intern_exact(build_id);
        frame.offset -= bias;
    }
    g_array_append_val(frames, frame);
}

static enum saving step_at(struct remote *remote, uint64_t address, struct cursor *cursor) {
    Dwfl_Module *module = module_at(remote, address);
    Dwarf_Frame *rule = module ? find_rule(module, address) : NULL;
    enum saving saving = rule ? step(remote, rule, cursor) : ELSEWHERE;
    free(rule);
    return saving;
}

static bool reaches_outermost(struct remote *remote, uint64_t address, struct cursor cursor) {
    enum saving saving = SAVED;
    for (unsigned count = 0; saving == SAVED && count < MAX_FRAMES; count++, address = cursor.pc - 1)
        saving = step_at(remote, address, &cursor);
    return saving == UNDEFINED;
}

/* What the prologue of the function at this address takes off the stack pointer; 0 if that is not known. */
static uint64_t locals_bytes(const struct remote *remote, uint64_t address) {
    unsigned char code[32];
    GElf_Off offset = 0;
    GElf_Sym symbol;
    if (!dwfl_module_addrinfo(module_at(remote, address), address, &offset, &symbol, NULL, NULL, NULL) ||
        !read_bytes(remote, address - offset, code, sizeof(code)))
        return 0;
    for (size_t at = 0; at + 7 <= MIN(sizeof(code), offset); at++) {
        int32_t bytes = code[at + 3] < 0x80 ? code[at + 3] : 0;
        if (code[at] != 0x48 || (code[at + 1] != 0x83 && code[at + 1] != 0x81) ||
            code[at + 2] != 0xec) /* sub $N,%rsp */
            continue;
        if (code[at + 1] == 0x81)
            memcpy(&bytes, code + at + 3, sizeof(bytes));
        return (uint64_t)MAX(bytes, 0);
    }
    return 0;
}

/* No frame so far has saved the frame pointer, so this searches for the function's own frame record. Its locals may
 * hold dead ones, so the return address must follow a call of that function, and the walk from there must reach the
 * thread's start. */
static bool find_fp(struct remote *remote, uint64_t address, struct cursor *cursor) {
    uint64_t caller = 0;
    /* The search would pass over a caller in a module that is not known yet, and take a frame further out. */
    if (g_get_monotonic_time() > remote->reported_us + REPORT_US / 20)
        report_modules(remote);
    for (cursor->fp = (cursor->sp + locals_bytes(remote, address) + 15) / 16 * 16;
         CAN_FIND_FP && cursor->fp < cursor->sp + MAX_SEARCHED_BYTES && read_word(remote, cursor->fp + 8, &caller);
         cursor->fp += 16)
        if (may_return_from(remote, caller, address) && reaches_outermost(remote, address, *cursor))
            return true;
    return false;
}

bool remote_unwind(struct remote *remote, const struct remote_start *start, GArray *frames) {
    struct cursor cursor = {start->pc, start->sp, start->fp};
    uint64_t address = start->pc - start->after_call;
    enum saving saving = SAVED;
    bool is_fresh = false;
    remote->tid = start->tid;
    remote->page_address = 0;
    for (unsigned count = 0; saving == SAVED && count < MAX_FRAMES; count++, address = cursor.pc - 1) {
        if (!is_fresh && (!module_at(remote, address) || g_get_monotonic_time() > remote->reported_us + REPORT_US)) {
            report_modules(remote);
            is_fresh = true;
        }
        if (module_at(remote, address) || !count)
            add_frame(module_at(remote, address), address, cursor.sp, frames);
        saving = step_at(remote, address, &cursor);
        if (saving == NEEDS_FP && find_fp(remote, address, &cursor))
            saving = step_at(remote, address, &cursor);
        if (saving == SAVED && start->may_be_torn && !(CAN_FIND_FP && may_return_from(remote, cursor.pc, address)))
            saving = ELSEWHERE;
    }
    return saving == UNDEFINED;
}

struct remote_module remote_module_at(struct remote *remote, uint64_t address) {
    Dwfl_Module *module = module_at(remote, address);
    struct remote_module found = {0};
    if (module && (found.elf = dwfl_module_getelf(module, &found.bias)))
        found.path = dwfl_module_info(module, NULL, &found.start, &found.end, NULL, NULL, NULL, NULL);
    return found;
}

const char *remote_function_at(struct remote *remote, uint64_t address) {
    return dwfl_module_addrname(module_at(remote, address), address);
}

void remote_refresh(struct remote *remote, int tid) {
    remote->tid = tid;
    report_modules(remote);
}

bool remote_read_call(int pid, int tid, struct remote_call *call) {
    char line[256], *cursor = line;
    uint64_t words[G_N_ELEMENTS(call->arguments) + 2];
    size_t count = 0;
    *call = (struct remote_call){0};
    if (task_read_file(pid, tid, "/syscall", line, sizeof(line)) <= 0)
        return false;
    call->number = strtol(line, &cursor, 10);
    while (*cursor == ' ' && count < G_N_ELEMENTS(words))
        words[count++] = g_ascii_strtoull(cursor, &cursor, 16);
    if (count < 2)
        return false;
    memcpy(call->arguments, words, (count - 2) * sizeof(*words));
    call->sp = words[count - 2];
    return (call->pc = words[count - 1]);
}
