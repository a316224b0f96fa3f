#include "preload/life/run.h"

#include "common/files.h"
#include "preload/life/settings.h"
#include "preload/record/host.h"
#include "preload/sys/arena.h"
#include "preload/sys/clock.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define RUN_VARIABLE "LIBPROF_RUN"
#define DEFAULT_NAME "prof.%n.%p.json"

enum { ID_DIGITS = LEDGER_ID_BYTES - 1 };

/* The variable is the id, these numbers and the first folder, with colons between. */
enum field { FIRST_PID, START_NS, QUIET, OUTPUT_HASH, SETTINGS_HASH, FIELDS };

struct run run;

static char announcement[PATH_MAX + 256];

void run_make_id(char id[LEDGER_ID_BYTES]) {
    uint64_t bits[2] = {clock_read_ns(CLOCK_REALTIME), (uint64_t)SYS(getpid) * HASH_MULTIPLIER};
    SYS(getrandom, bits, sizeof(bits), GRND_NONBLOCK);
    struct text text = text_over(id, LEDGER_ID_BYTES);
    text_add_hex(&text, bits, sizeof(bits));
}

/* Returns the folder, or NULL if the fields are not all there. */
static const char *read_fields(const char *cursor, uint64_t fields[FIELDS]) {
    for (unsigned i = 0; i < FIELDS; i++) {
        if (*cursor++ != ':')
            return NULL;
        fields[i] = text_read_number(&cursor, 10);
    }
    return *cursor == ':' ? cursor + 1 : NULL;
}

static void write_announcement(const uint64_t fields[FIELDS], const char *folder) {
    struct text text = TEXT_OVER(announcement);
    text_add(&text, RUN_VARIABLE "=");
    text_add(&text, run.id);
    for (unsigned i = 0; i < FIELDS; i++) {
        text_add(&text, ":");
        text_add_number(&text, fields[i]);
    }
    text_add(&text, ":");
    text_add(&text, folder);
}

/* In a pattern, a % of the folder's own is doubled. A deleted folder has no name: the path then stays relative. */
static void add_absolute(struct text *text, const char *folder, const char *path, bool pattern) {
    for (; *path != '/' && *folder; folder++) {
        text_add_bytes(text, "%%", *folder == '%' && pattern);
        text_add_bytes(text, folder, 1);
    }
    if (text->length && !text_ends_with(text->bytes, "/"))
        text_add(text, "/");
    text_add(text, path + (strncmp(path, "./", 2) ? 0 : 2));
}

static void resolve_paths(const char *folder) {
    const char *output = settings_variable("LIBPROF_OUTPUT") ?: DEFAULT_NAME;
    const char *ledger_folder = settings_variable("LIBPROF_LEDGER_DIR");
    struct text text = TEXT_OVER(run.output);
    add_absolute(&text, folder, output, true);
    text = TEXT_OVER(run.ledger_folder);
    if (ledger_folder)
        add_absolute(&text, folder, ledger_folder, false);
}

void run_join(int pid, uint64_t now_ns) {
    const char *value = settings_variable(RUN_VARIABLE) ?: "";
    bool has_id = strspn(value, "0123456789abcdef") == ID_DIGITS;
    uint64_t output_hash = settings_hash_text(0, settings_variable("LIBPROF_OUTPUT")) >> 32;
    uint64_t fields[FIELDS] = {0};
    const char *folder = has_id ? read_fields(value + ID_DIGITS, fields) : NULL;
    char here[PATH_MAX] = {0};

    /* A process that was told to write elsewhere is the first of another run. */
    const bool founding = run.founded_here = !folder || fields[OUTPUT_HASH] != output_hash;
    run.quiet = founding ? has_id && !value[ID_DIGITS] : fields[QUIET];
    if (founding && !run.quiet)
        run_make_id(run.id);
    else
        memcpy(run.id, value, ID_DIGITS);
    if (founding) {
        SYS(getcwd, here, sizeof(here));
        folder = here;
        fields[FIRST_PID] = (uint64_t)pid;
        fields[START_NS] = now_ns;
    }
    run.first_pid = (int)fields[FIRST_PID];
    run.start_ns = fields[START_NS];

    uint64_t hash = settings_hash() >> 32;
    bool news = founding || fields[SETTINGS_HASH] != hash;
    settings_read(news);
    resolve_paths(folder);
    if (news)
        write_announcement((uint64_t[]){fields[FIRST_PID], fields[START_NS], run.quiet, output_hash, hash}, folder);
}

void run_announce(void) {
    size_t count = 0;
    for (; *announcement && environ && environ[count]; count++) {
        if (!strncmp(environ[count], RUN_VARIABLE "=", sizeof(RUN_VARIABLE))) {
            environ[count] = announcement;
            return;
        }
    }
    if (!*announcement || !environ)
        return;
    /* Some runtimes look for the auxiliary vector behind the environment, so that is copied too. */
    extern void *stack_end __asm__("__libc_stack_end");
    const uintptr_t *vector = (const uintptr_t *)(environ + count + 1);
    size_t words = 0;
    while ((void *)environ > stack_end && vector[words] != AT_NULL)
        words += 2;
    char **entries = arena_map((count + 2 + words + 2) * sizeof(char *));
    if (!entries)
        return;
    memcpy(entries, environ, count * sizeof(char *));
    entries[count] = announcement;
    memcpy(entries + count + 2, vector, words * sizeof(*vector));
    host.environment = (struct range){(uintptr_t)entries, (uintptr_t)(entries + count + 1)};
    environ = entries;
}

static void add_name(struct text *path, const char *name) {
    enum { MAX_NAME_BYTES = 100 };
    for (size_t i = 0; name[i] && i < MAX_NAME_BYTES; i++)
        text_add_bytes(path, name[i] == '/' || (unsigned char)name[i] < ' ' ? "_" : &name[i], 1);
}

static unsigned expand(struct text *path, const char *pattern, const char *program, int pid, const char *host_name) {
    unsigned naming = 0;
    for (; *pattern; pattern++) {
        int letter = pattern[0] == '%' && pattern[1] && strchr("nph%", pattern[1]) ? *++pattern : '\0';
        if (letter == 'p') {
            text_add_number(path, (uint64_t)pid);
            naming = NAMING_HAS_PID;
        } else if (letter == 'n' || letter == 'h') {
            add_name(path, letter == 'n' ? program : host_name);
        } else {
            text_add_bytes(path, pattern, 1);
        }
    }
    return naming;
}

unsigned run_name_output(struct text *path, const char *program, int pid, const char *host_name) {
    unsigned naming = expand(path, run.output, program, pid, host_name);
    struct stat status = {0};
    if (text_ends_with(path->bytes, "/") ||
        (SYS(newfstatat, AT_FDCWD, path->bytes, &status, 0) == 0 && S_ISDIR(status.st_mode))) {
        text_add(path, text_ends_with(path->bytes, "/") ? "" : "/");
        naming = expand(path, DEFAULT_NAME, program, pid, host_name);
    }
    if (run.founded_here || strchr(run.output, '%'))
        files_make_folders(path->bytes, 0777); /* now, so that the analyzer can be pointed there after a kill */
    return naming | (pid == run.first_pid ? NAMING_FIRST_PROCESS : 0);
}
