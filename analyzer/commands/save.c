#include "analyzer/base/destination.h"
#include "analyzer/base/error.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/report.h"
#include "analyzer/render/saved.h"

static bool write_profile(void *profile, FILE *out, GError **error G_GNUC_UNUSED) {
    saved_write(profile, out);
    return true;
}

bool report_save_each(const char *const *paths, const struct names_options *names, GError **error) {
    g_autoptr(Profile) profile = input_create(&(struct input_options){*names, .keep_sources = true});
    for (; *paths; paths++) {
        g_autoptr(FILE) stream = document_open(*paths, error);
        if (!stream || !input_read_stream(profile, stream, *paths, error) ||
            !destination_rewrite(*paths, stream, write_profile, profile, error))
            return false;
        g_ptr_array_unref(input_take_processes(profile));
    }
    return true;
}

int command_save(int argc, char **argv, GError **error) {
    static const struct usage usage = {
        .synopsis = "save [OPTIONS] -o FILE PROFILE...\n       analyzer save [OPTIONS] -o FILE --pid PID",
        .summary = "Merges profiles into one and names its frames, so that it reads the same on any\n"
                   "machine and after the program has been rebuilt.",
        .examples = "Examples:\n"
                    "  analyzer save -o nightly.json profiles/\n"
                    "  analyzer save -o noon.json --pid 4242",
        .groups = OPTIONS_OUTPUT | OPTIONS_INPUT | OPTIONS_SCAN,
    };
    g_auto(Options) options = {.input.keep_sources = true};
    if (!options_parse(&options, &usage, argc, argv, error))
        return STATUS_ERROR;
    if (!options.output) {
        error_set(error, "save needs -o FILE; -o - is standard output");
        return STATUS_ERROR;
    }
    g_autoptr(Profile) profile = NULL;
    g_autoptr(View) view = options_open_view(&options, (const char *const *)options.arguments, &profile, error);
    if (!view || !destination_write(options.output, false, write_profile, profile, error))
        return STATUS_ERROR;
    report_warn(view, NULL);
    return STATUS_DONE;
}
