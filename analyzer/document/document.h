/* A profile's parsed JSON. */
#pragma once

#include "analyzer/base/arena.h"
#include "analyzer/base/rights.h"
#include "analyzer/base/text_file.h"
#include "common/ledger_view.h"

#include <jansson.h>
#include <stdio.h>

struct document {
    json_t *root; /* must not be changed or outlive the document: copy what is to be kept */
    struct arena arena;
    const struct rights *owner; /* of its file */
};

/* The error starts with `name`, and tells an empty, foreign or cut-off file from bad JSON. */
struct document *document_parse(FILE *stream, const char *name, GError **error);
struct document *document_of_ledger(const struct ledger_view *view);
void document_destroy(struct document *document);
typedef struct document Document;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_destroy)

/* Opens a profile's file. */
FILE *document_open(const char *path, GError **error);
