/* A profile's parsed JSON. Its millions of small values live in a few large blocks, since a malloc and a free
 * for each cost as much as the parsing. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdio.h>

struct document {
    json_t *root; /* must not be changed or outlive the document: copy what is to be kept */
    GPtrArray *blocks;
};

/* The error starts with `name`, and tells an empty, foreign or cut-off file from bad JSON. */
struct document *document_parse(FILE *stream, const char *name, GError **error);
void document_destroy(struct document *document);
typedef struct document Document;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_destroy)
