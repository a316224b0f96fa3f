/* What the fuzz targets share. Each target is one file, with libFuzzer's entry point. */
#pragma once

#include "analyzer/view/view.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A file of this name in a private folder, holding the bytes. The path lasts until the next call. */
const char *fuzz_write_file(const char *name, const void *data, size_t size);

/* Reads JSON text as the profile at `path`. NULL if it is refused. */
struct profile *fuzz_read_profile(const void *text, size_t size, const char *path);

/* Writes the profile in every format, and checks what comes out. `choice` picks the metric and the options. */
void fuzz_report(struct profile *profile, unsigned choice);

/* Saves the profile, which must then read again. */
void fuzz_save(struct profile *profile);

/* Aborts unless the text is UTF-8 with nothing in it that a terminal would obey. */
void fuzz_check_printable(const char *what, const char *text, size_t size);
