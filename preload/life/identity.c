#include "preload/life/identity.h"

#include "preload/life/output_name.h"
#include "preload/life/run.h"
#include "preload/life/settings.h"
#include "preload/state/host.h"
#include "preload/state/state.h"
#include "preload/sys/clock.h"
#include "preload/sys/cpu.h"
#include "preload/sys/ledger.h"
#include "preload/sys/self.h"

#include <string.h>
#include <sys/utsname.h>

/* What a forked child inherits. */
static struct {
    char id[LEDGER_ID_BYTES];
    char program[NAME_MAX + 1];
    char command[LEDGER_MAX_TEXT];
    size_t command_length;
} lineage;

void identity_init(const struct attach_start *request) {
    const char *path = request ? request->program : host.arguments[0] ?: "";
    struct text program = TEXT_OVER(lineage.program);
    text_add(&program, strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    struct text command = TEXT_OVER(lineage.command);
    for (char *const *argument = host.arguments; !request && *argument; argument++)
        text_add_bytes(&command, *argument, strlen(*argument) + 1);
    if (request)
        text_add_bytes(&command, request->command, request->command_bytes);
    lineage.command_length = command.length;
    memset(lineage.id, 0, sizeof(lineage.id));
}

const char *identity_program(void) {
    return lineage.program;
}

static void describe(struct ledger_header *header) {
    struct utsname system = {0};
    char output[PATH_MAX];
    struct text path = TEXT_OVER(output);
    SYS(uname, &system);
    header->naming = output_name_add(&path, lineage.program, process.pid, system.nodename);
    header->output = ledger_add_string(output);
    header->program = ledger_add_string(lineage.program);
    header->command = ledger_add_text(lineage.command, lineage.command_length);
    header->host = ledger_add_string(system.nodename);
    header->arch = ledger_add_string(CPU_NAME);
    header->allocator = ledger_add_string(host.allocator_path);
    header->own_malloc = host.own_malloc;
    header->attached = self_is_late;
    header->linked_allocator = host.has_linked_allocator;
    header->pid = process.pid;
    header->ppid = (int)SYS(getppid);
    memcpy(header->run, run.id, sizeof(run.id));
}

static void set_times(struct ledger_header *header) {
    const struct ledger_settings *recording = &settings.recording;
    header->settings = *recording;
    header->start_unix_ns = clock_read_ns(CLOCK_REALTIME);
    header->start_ns = header->seen_ns = clock_now_ns();
    header->window_start_ns = recording->delay_ns ? run.start_ns + recording->delay_ns : 0;
    if (!recording->duration_ns ||
        __builtin_add_overflow(run.start_ns + recording->delay_ns, recording->duration_ns, &header->window_end_ns))
        header->window_end_ns = UINT64_MAX;
}

void identity_describe(struct ledger_header *header, const char id[LEDGER_ID_BYTES]) {
    memcpy(header->forked_from, lineage.id, LEDGER_ID_BYTES);
    memcpy(header->id, id, LEDGER_ID_BYTES);
    memcpy(lineage.id, id, LEDGER_ID_BYTES);
    set_times(header);
    describe(header);
    header->layout = ledger_layout;
    BARRIER();
    memcpy(header->magic, LEDGER_MAGIC, sizeof(header->magic));
}
