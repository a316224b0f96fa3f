#include "analyzer/commands/format_flags.h"

#include "analyzer/base/error.h"

void format_flags_add(struct format_flags *flags, const char *name, const char *help) {
    g_assert(flags->count < FORMAT_FLAGS_MAX);
    flags->entries[flags->count] =
        (GOptionEntry){.long_name = name, .arg_data = &flags->given[flags->count], .description = help};
    flags->count++;
}

int format_flags_chosen(const struct format_flags *flags, GError **error) {
    int chosen = -1;
    for (int i = 0; i < flags->count; i++) {
        if (flags->given[i] && chosen >= 0) {
            error_set(error, "--%s and --%s are both formats; choose one", flags->entries[chosen].long_name,
                      flags->entries[i].long_name);
            return -1;
        }
        chosen = flags->given[i] ? i : chosen;
    }
    return MAX(chosen, 0);
}
