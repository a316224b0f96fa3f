#include "common/ledger_view.h"

#include <string.h>

enum { HEADER_CELLS = sizeof(struct ledger_header) / LEDGER_CELL_BYTES };

const char *ledger_view_refusal(const void *bytes, size_t size) {
    const struct ledger_header *header = bytes;
    if (size < sizeof(*header) || memcmp(header->magic, LEDGER_MAGIC, sizeof(header->magic)) != 0)
        return "it is not a ledger, or its header is cut off";
    if (header->layout != ledger_layout)
        return "it was written by another version of libprof; use that version's analyzer";
    return NULL;
}

const char *ledger_view_init(struct ledger_view *view, void *bytes, size_t size) {
    const char *refusal = ledger_view_refusal(bytes, size);
    if (refusal)
        return refusal;
    view->header = bytes;
    view->index = NULL;
    size_t cells = size / LEDGER_CELL_BYTES;
    const size_t limits[] = {view->header->cells, view->header->file_cells ?: cells,
                             (size_t)LEDGER_MAX_CHUNKS * LEDGER_CHUNK_CELLS};
    for (size_t i = 0; i < sizeof(limits) / sizeof(limits[0]); i++)
        cells = limits[i] < cells ? limits[i] : cells;
    view->cells = (uint32_t)cells;
    view->missing_cells = view->header->cells - view->cells;
    for (size_t i = 0; i * LEDGER_CHUNK_CELLS < cells; i++)
        view->chunks[i] = (char *)bytes + i * LEDGER_CHUNK_BYTES;
    return NULL;
}

static struct ledger_record *record_at(const struct ledger_view *view, uint32_t ref) {
    return (void *)(view->chunks[ref / LEDGER_CHUNK_CELLS] + (size_t)(ref % LEDGER_CHUNK_CELLS) * LEDGER_CELL_BYTES);
}

void *ledger_view_at(const struct ledger_view *view, uint32_t ref, enum record_kind kind, size_t size) {
    if (ref < HEADER_CELLS || ref >= view->cells)
        return NULL;
    struct ledger_record *record = record_at(view, ref);
    uint32_t cells = record->cells;
    if (record->kind != kind || (size_t)cells * LEDGER_CELL_BYTES < size || ref + cells > view->cells ||
        ref % LEDGER_CHUNK_CELLS + cells > LEDGER_CHUNK_CELLS)
        return NULL;
    return record;
}

static uint32_t skip(uint32_t ref, const struct ledger_record *head) {
    /* A branch, not an addition, for the usual size: the next load then need not wait for this one. */
    if (__builtin_expect_with_probability(head->cells > 1, 0, 0.99))
        ref += head->cells - 1U;
    return ref + 1;
}

void ledger_view_index(struct ledger_view *view, struct ledger_index *index) {
    memset(index, 0, sizeof(*index));
    for (uint32_t ref = HEADER_CELLS; ref < view->cells; ref = skip(ref, record_at(view, ref))) {
        uint8_t kind = record_at(view, ref)->kind;
        if (kind < RECORD_KINDS) {
            index->first[kind] = index->first[kind] ?: ref;
            index->end[kind] = ref + 1;
        }
    }
    view->index = index;
}

void *ledger_view_next(const struct ledger_view *view, uint32_t *cursor, enum record_kind kind, size_t size) {
    uint32_t end = view->index ? view->index->end[kind] : view->cells;
    for (uint32_t ref = *cursor ?: view->index ? view->index->first[kind] : HEADER_CELLS; ref < end;) {
        const struct ledger_record *head = record_at(view, ref);
        void *record = head->kind == kind ? ledger_view_at(view, ref, kind, size) : NULL;
        ref = skip(ref, head);
        if (record) {
            *cursor = ref;
            return record;
        }
    }
    return NULL;
}

struct ledger_bytes ledger_view_text(const struct ledger_view *view, uint32_t ref) {
    const struct ledger_text *text = ledger_view_at(view, ref, RECORD_TEXT, sizeof(*text));
    if (!text || offsetof(struct ledger_text, bytes) + text->length > (size_t)text->head.cells * LEDGER_CELL_BYTES)
        return (struct ledger_bytes){"", 0};
    return (struct ledger_bytes){text->bytes, text->length};
}
