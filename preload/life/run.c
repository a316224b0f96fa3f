#include "preload/life/run.h"

#include "common/writer/output.h"
#include "preload/life/environment.h"
#include "preload/life/settings.h"
#include "preload/sys/clock.h"

#include <string.h>
#include <sys/random.h>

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
    const char *output = settings_variable("LIBPROF_OUTPUT") ?: OUTPUT_DEFAULT_NAME;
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
    environment_prepare(announcement);
}
