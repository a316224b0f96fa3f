/* Finds a module's file and its debug files. Each is proved to belong to the module, whatever its name. */
#pragma once

#include "analyzer/symbols/symbols.h"

#include <glib.h>
#include <libelf.h>

struct locator {
    char *sysroot;             /* empty for none */
    char **debug_dirs;         /* the user's */
    GHashTable *loose_files;   /* build id -> GPtrArray of paths directly in debug_dirs; made on first use */
    struct debuginfod *server; /* made on first use */
    bool is_offline;
};

void locator_init(struct locator *locator, const struct symbols_options *options);
void locator_deinit(struct locator *locator);

/* Each returns a file for the caller to elf_end, or NULL. */

/* On failure, `problem` is set to a phrase for the caller to free. A program of root's that the process has
 * loaded and may not read names its debug files on root's word, so the identity then gets the analyzer's rights. */
Elf *locate_binary(struct locator *locator, struct symbols_identity *identity, char **problem);

/* A file with DWARF, or else one with a full symbol table. `binary` may be NULL. */
Elf *locate_debug_file(struct locator *locator, const struct symbols_identity *identity, Elf *binary);

/* The file that holds what dwz found several debug files to share. */
Elf *locate_shared_debug_file(struct locator *locator, const struct rights *rights, const char *path,
                              const char *build_id);
