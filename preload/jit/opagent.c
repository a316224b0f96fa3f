/* Stands in for OProfile's libopagent.so.1. */
#include "preload/jit/dump.h"

#include <errno.h>

struct debug_line_info {
    unsigned long address;
    unsigned line;
    const char *file;
};

EXPORTED void *op_open_agent(void);
EXPORTED int op_close_agent(void *agent);
EXPORTED int op_write_native_code(void *agent, const char *name, uint64_t address, const void *code, unsigned size);
EXPORTED int op_write_debug_line_info(void *agent, const void *code, size_t count, const struct debug_line_info *lines);
EXPORTED int op_unload_native_code(void *agent, uint64_t address);
EXPORTED int op_major_version(void);
EXPORTED int op_minor_version(void);

static int finish(int error) {
    if (error)
        errno = -error;
    return error ? -1 : 0;
}

void *op_open_agent(void) {
    static char agent;
    return finish(dump_open()) == 0 ? &agent : NULL;
}

int op_close_agent(void *agent) {
    return finish(agent ? 0 : -EINVAL);
}

int op_write_native_code(void *agent, const char *name, uint64_t address, const void *code, unsigned size) {
    (void)code;
    return finish(agent && name ? dump_code(JITDUMP_LOAD, name, address, size, 0) : -EINVAL);
}

static struct dump_line line_at(const void *table, size_t index) {
    const struct debug_line_info *entry = (const struct debug_line_info *)table + index;
    return (struct dump_line){entry->address, entry->line, entry->file};
}

/* `code` may be a copy, or NULL; the lines' own addresses tell whose they are. */
int op_write_debug_line_info(void *agent, const void *code, size_t count, const struct debug_line_info *lines) {
    (void)code;
    if (!agent || (count && !lines))
        return finish(-EINVAL);
    return finish(count ? dump_lines(JITDUMP_LATE_LINES, lines[0].address, lines, count, line_at) : 0);
}

int op_unload_native_code(void *agent, uint64_t address) {
    if (!agent)
        return finish(-EINVAL);
    return finish(address ? dump_code(JITDUMP_UNLOAD, "", address, 0, 0) : 0);
}

int op_major_version(void) {
    return 1;
}

int op_minor_version(void) {
    return 0;
}
