/* The collector that Intel's JIT profiling API loads from INTEL_JIT_PROFILER64. It is apart from libprof.so because
 * a preloaded library must not export a name as common as Initialize. */
#include "preload/jit/dump.h"

#include <stdbool.h>

enum {
    EVENT_SHUTDOWN = 2,
    EVENT_LOAD = 13,
    EVENT_UNLOAD = 14,
    EVENT_UPDATE = 15,
    EVENT_INLINE_LOAD = 16,
    EVENT_LOAD_V2 = 21,
    EVENT_LOAD_V3 = 22,
};

enum { SAMPLING_ON = 1 };

/* An entry gives the line of the code that ends at its offset. */
struct line_entry {
    unsigned end_offset, line;
};

/* iJIT_Method_Inline_Load; and iJIT_Method_Load_V2 and _V3, which have padding for a parent and more at the end. */
struct method {
    unsigned id, parent_id;
    const char *name;
    const void *address;
    unsigned size, line_count;
    const struct line_entry *lines;
    const char *class_name, *file;
};

/* iJIT_Method_Load */
struct first_method {
    unsigned id;
    const char *name;
    const void *address;
    unsigned size, line_count;
    const struct line_entry *lines;
    unsigned class_id;
    const char *class_name, *file;
};

EXPORTED unsigned Initialize(void);
EXPORTED unsigned NotifyEvent(unsigned event, void *data);

static struct dump_line line_at(const void *table, size_t index) {
    const struct method *method = table;
    uint64_t offset = index ? method->lines[index - 1].end_offset : 0;
    return (struct dump_line){(uintptr_t)method->address + offset, method->lines[index].line, method->file};
}

static bool load(enum jitdump_kind kind, const struct method *method) {
    uint64_t address = (uintptr_t)method->address;
    if (!address || !method->size || !method->name)
        return false;
    return dump_lines(JITDUMP_LINES, address, method, method->lines ? method->line_count : 0, line_at) == 0 &&
           dump_code(kind, method->name, address, method->size, method->id) == 0;
}

unsigned Initialize(void) {
    return SAMPLING_ON;
}

unsigned NotifyEvent(unsigned event, void *data) {
    const struct first_method *first = data;
    if (!data)
        return event == EVENT_SHUTDOWN;
    switch (event) {
    case EVENT_LOAD:
        return load(JITDUMP_LOAD, &(struct method){first->id, 0, first->name, first->address, first->size,
                                                   first->line_count, first->lines, first->class_name, first->file});
    case EVENT_LOAD_V2:
    case EVENT_LOAD_V3:
        return load(JITDUMP_LOAD, data);
    case EVENT_INLINE_LOAD:
        return load(JITDUMP_LOAD_INLINED, data);
    case EVENT_UNLOAD: /* LLVM passes the id alone */
        return dump_code(JITDUMP_UNLOAD, "", 0, 0, *(const unsigned *)data) == 0;
    default:
        return event == EVENT_UPDATE || event == EVENT_SHUTDOWN; /* patched code keeps its name */
    }
}
