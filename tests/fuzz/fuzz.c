#include "tests/fuzz/fuzz.h"

#include "analyzer/commands/report.h"
#include "analyzer/cut/cut.h"
#include "analyzer/render/saved.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static char *folder, *last_path;

static void on_trap(int number G_GNUC_UNUSED) {
    abort();
}

/* GLib's fatal messages end in SIGTRAP, for which libFuzzer would not save the input. */
__attribute__((constructor)) static void catch_traps(void) {
    signal(SIGTRAP, on_trap);
}

static void remove_folder(void) {
    unlink(last_path);
    rmdir(folder);
}

const char *fuzz_write_file(const char *name, const void *data, size_t size) {
    if (folder) {
        unlink(last_path);
    } else {
        folder = g_dir_make_tmp("libprof-fuzz-XXXXXX", NULL);
        atexit(remove_folder);
    }
    g_free(last_path);
    last_path = g_build_filename(folder, name, NULL);
    g_assert_true(g_file_set_contents_full(last_path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return last_path;
}

struct profile *fuzz_read_profile(const void *text, size_t size, const char *path) {
    g_unsetenv("DEBUGINFOD_URLS");
    g_autoptr(Profile) profile = input_create(&(struct input_options){.keep_sources = true});
    g_autoptr(GError) error = NULL;
    FILE *stream = fmemopen((void *)text, size, "r");
    bool accepted = input_read_stream(profile, stream, path, &error);
    fclose(stream);
    if (!accepted) {
        g_assert_true(g_str_has_prefix(error->message, path));
        return NULL;
    }
    input_finish(profile);
    return g_steal_pointer(&profile);
}

void fuzz_check_printable(const char *what, const char *text, size_t size) {
    if (!g_utf8_validate_len(text, size, NULL))
        g_error("%s is not UTF-8", what);
    for (const unsigned char *at = (const unsigned char *)text, *end = at + size; at < end; at++)
        if ((*at < ' ' && *at != '\n' && *at != '\t') || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0))
            g_error("%s has a control character: %.40s", what, at);
}

static void render(struct view *view, const struct format *format) {
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    report_render(view, format, out, NULL);
    fclose(out);
    if (!(format->flags & FORMAT_BINARY))
        fuzz_check_printable(format->name, text, size);
}

void fuzz_report(struct profile *profile, unsigned choice) {
    int flags = (int)(choice / (METRICS + 1));
    const struct view_options options = {
        .metric = choice % (METRICS + 1) < METRICS ? &metrics[choice % (METRICS + 1)] : NULL,
        .per_thread = flags & 1,
        .lines = flags >> 1 & 1,
        .full_names = flags >> 2 & 1,
        .reverse = flags >> 3 & 1,
        .histogram = flags % DISTRIBUTIONS,
        .inputs = "profile.json",
    };
    int64_t third_ns = ((const struct process *)profile->processes->pdata[0])->to_ns / 3;
    g_autoptr(Profile) stretch = NULL;
    if (choice % 3 == 0 && !(stretch = cut_to_stretch(profile, third_ns, 2 * third_ns, NULL)))
        return;
    g_autoptr(View) view = view_create(stretch ?: profile, &options);
    for (const struct format *format = formats; format->name; format++)
        render(view, format);
}

void fuzz_save(struct profile *profile) {
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    saved_write(profile, out);
    fclose(out);
    g_autoptr(Profile) again = fuzz_read_profile(text, size, "saved.json");
    g_assert_nonnull(again);
}
