#pragma once

#include <glib.h>

/* A new array that holds the bytes as a gzip file. */
GByteArray *gzip_compress(const void *bytes, size_t size);
