#include "preload/leaks/graph.h"

#include "preload/state/state.h"
#include "preload/unwind/stacks.h"

/* A flood gives its color to every block that it meets with a lower one. */
enum color { UNSEEN, SURVEYED, REPORTED, REACHABLE };

enum { WORD_BYTES = sizeof(uintptr_t), CHUNK_FLAGS = 7 };

typedef uintptr_t __attribute__((may_alias)) any_word;

static void enqueue(struct graph *graph, struct node *node) {
    node->color = graph->color ?: REACHABLE;
    node->link = graph->pending;
    graph->pending = (uint32_t)(node - graph->nodes.all) + 1;
}

/* An empty block has its start. An empty array from new[] is known by the address after its count, which is padded to
 * the alignment of its elements. */
static bool points_to(const struct graph *graph, const struct node *node, uintptr_t pointer) {
    uintptr_t offset = pointer - node->address;
    if (offset != node->size || offset == 0)
        return offset < node->size || offset == 0;
    bool is_array =
        stacks_at(((const struct ledger_record *)ledger_at(node->site))->stack)->frame == graph->array_frame;
    return (offset <= 2 * (size_t)WORD_BYTES || (is_array && !((offset | node->address) & (offset - 1)))) &&
           offset % WORD_BYTES == 0 && node->plain && ((const any_word *)pointer)[-1] == 0;
}

/* glibc points to a free chunk by its header, whose first word is the last of the block before. */
static bool is_next_chunk(const struct node *node, uintptr_t pointer) {
    return pointer % 16 == 0 && pointer > node->address && node->address + node->size - pointer <= WORD_BYTES;
}

/* jemalloc caches its page map by addresses that are rounded down to 1 GiB, and leaves copies of them on stacks. */
static bool is_cache_key(const struct node *node, uintptr_t pointer) {
    return pointer % (1 << 30) == 0 && pointer != node->address && process.foreign_allocator;
}

/* `address` is where the pointer lies, or 0. */
INLINE void take(struct graph *graph, struct node *node, uintptr_t address) {
    if (!graph->retention) {
        enqueue(graph, node);
        return;
    }
    node->color = REACHABLE;
    retention_add_edge(graph->retention, &graph->nodes, node, address);
}

INLINE void follow(struct graph *graph, uintptr_t pointer, uintptr_t address, bool from_arena) {
    if (!graph->color)
        lost_mappings_reach(&graph->mappings, pointer, address);
    uint32_t count = range_contains(&graph->nodes.span, pointer) ? nodes_count_up_to(&graph->nodes, pointer) : 0;
    if (!count)
        return;
    struct node *node = &graph->nodes.all[count - 1];
    uint32_t color = graph->retention ? REACHABLE + 1 : graph->color ?: REACHABLE;
    if (graph->cycles && node->color != REACHABLE && points_to(graph, node, pointer) && !is_cache_key(node, pointer))
        cycles_add_edge(graph->cycles, count - 1);
    if (node->color < color && points_to(graph, node, pointer) && !(from_arena && is_next_chunk(node, pointer)) &&
        !is_cache_key(node, pointer))
        take(graph, node, address);
    /* Other allocators put the next block just where an empty array is known by. */
    if (process.foreign_allocator && pointer == node->address && count > 1 && node[-1].color < color &&
        points_to(graph, &node[-1], pointer))
        take(graph, &node[-1], address);
}

static void follow_words(struct graph *graph, struct range range, bool from_arena) {
    for (uintptr_t at = ROUND_UP(range.start, WORD_BYTES); at + WORD_BYTES <= range.end; at += WORD_BYTES)
        follow(graph, *(const any_word *)at, at, from_arena);
}

static void follow_readable(struct graph *graph, struct range range, bool from_arena) {
    for (struct range piece; (piece = space_next_piece(&graph->space, &range)).end;)
        follow_words(graph, piece, from_arena);
}

void graph_reach(struct graph *graph, uintptr_t pointer) {
    follow(graph, pointer, 0, false);
}

void graph_reach_from_words(struct graph *graph, const void *words, size_t size) {
    follow_words(graph, (struct range){(uintptr_t)words, (uintptr_t)words + size}, false);
}

void graph_reach_from(struct graph *graph, struct range range, bool holds_arena) {
    const struct nodes *nodes = &graph->nodes;
    uint32_t below = nodes_count_up_to(nodes, range.start);
    for (uint32_t at = below - (below > 0); at < nodes->count && nodes->all[at].address < range.end; at++) {
        const struct node *node = &nodes->all[at];
        follow_readable(graph, (struct range){range.start, node->address}, holds_arena);
        range.start = MAX(range.start, node->address + node->size);
    }
    follow_readable(graph, range, holds_arena);
}

void graph_reach_from_all(struct graph *graph, struct range range) {
    follow_readable(graph, range, false);
}

/* The end of what malloc_usable_size would allow, or more. The allocator cannot be asked: its locks may be held.
 * A mapped chunk has its last word only from glibc 2.43 on. */
static uintptr_t usable_end(const struct graph *graph, const struct node *node) {
    uintptr_t end = node->address + node->size + node->size / 4 + 32;
    const any_word *header = (const any_word *)node->address - 1;
    if (!process.foreign_allocator && (node->plain || arena_is_readable((uintptr_t)header)))
        end = (uintptr_t)header + (*header & ~(uintptr_t)CHUNK_FLAGS);
    return node + 1 < graph->nodes.all + graph->nodes.count ? MIN(end, node[1].address) : end;
}

/* Takes the next pending block and follows its pointers; NULL when there is none. */
static struct node *advance(struct graph *graph) {
    struct node *node = graph->retention ? retention_next(graph->retention, &graph->nodes)
                        : graph->pending ? &graph->nodes.all[graph->pending - 1]
                                         : NULL;
    if (!node)
        return NULL;
    graph->pending = graph->retention ? 0 : node->link;
    if (graph->cycles)
        graph->cycles->source = (uint32_t)(node - graph->nodes.all);
    uintptr_t end = node->address + node->size;
    struct range range = {node->address, graph->uses_slack ? MAX(usable_end(graph, node), end) : end};
    if (node->plain && ((range.end - 1) ^ (end - 1)) < graph->space.page_bytes)
        follow_words(graph, range, false);
    else
        follow_readable(graph, range, false);
    return node;
}

void graph_flood(struct graph *graph) {
    while (advance(graph))
        continue;
}

bool graph_has_unreached(const struct graph *graph) {
    for (const struct node *node = graph->nodes.all; node < graph->nodes.all + graph->nodes.count; node++)
        if (node->color == UNSEEN)
            return true;
    return false;
}

/* A block's link is free once its pointers have been followed. */
static void flood_into_list(struct graph *graph, struct node *root) {
    enqueue(graph, root);
    struct node *last = advance(graph);
    for (struct node *node; (node = advance(graph)); last = node)
        last->link = (uint32_t)(node - graph->nodes.all) + 1;
    last->link = 0;
}

/* A flood from each unseen block in turn finds the leaders. An earlier leader cannot reach a later one, so when the
 * floods are repeated from the last leader to the first, those that are still left have nothing pointing to them. */
void graph_find_lost(struct graph *graph, graph_report *report, void *context) {
    struct node *first = graph->nodes.all;
    struct node *end = first + graph->nodes.count;
    graph_flood(graph);
    graph->retention = NULL;
    graph->color = SURVEYED;
    uint64_t lost_words = 0;
    for (struct node *node = first; node < end; node++) {
        lost_words += node->color == REACHABLE ? 0 : node->size / WORD_BYTES;
        if (node->color != UNSEEN)
            continue;
        node->leader = true;
        enqueue(graph, node);
        graph_flood(graph);
    }
    struct cycles cycles;
    graph->cycles = lost_words && cycles_init(&cycles, &graph->nodes, lost_words) ? &cycles : NULL;
    graph->color = REPORTED;
    for (struct node *root = end; root-- > first;) {
        if (!root->leader || root->color != SURVEYED)
            continue;
        flood_into_list(graph, root);
        if (graph->cycles)
            cycles_mark(&cycles, &graph->nodes, root);
        report(graph, root, context);
    }
    graph->cycles = NULL;
}
