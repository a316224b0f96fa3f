/* Checks a profile's JSON and turns it into the model. */
#pragma once

#include "analyzer/base/rights.h"
#include "analyzer/profile/profile.h"

/* Whether the document claims to be a profile. */
bool reader_is_profile(const json_t *document);

/* Adds the document's processes to the profile, and keeps no part of the document. Errors start with `file`.
 * `owner` is who may have written it. */
bool reader_add_document(struct profile *profile, json_t *document, const char *file, const struct rights *owner,
                         GError **error);
