#include "preload/memory/suballocation.h"

#include "common/sys.h"
#include "preload/memory/mappings.h"
#include "preload/memory/owners.h"
#include "preload/memory/shadow.h"
#include "preload/state/host.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    LEAST_BYTES = 256 << 10,
    LEAST_UNKNOWN_BYTES = 1 << 20, /* of private memory beyond the heap; any process has some */
    MOST_REGIONS = 8192,
    MOST_CODE_RANGES = 1024,
    MOST_REGION_BYTES = 1 << 30, /* the rest of a larger one is left out */
    MOST_READS = 2048,
    MOST_BATCHES = 16384,
    BATCH_PAGES = 4096,
    WINDOW_BYTES = 4096,
    WINDOW_WORDS = WINDOW_BYTES / 8,
    END_WINDOWS = 4,             /* read at each end of a long run, and as many in between */
    WHOLE_BYTES = 512 << 10,     /* a shorter run of globals is read whole */
    NEIGHBOUR_BYTES = 64 << 10,  /* at each end of a static array, other globals may share its run */
    LEAST_ARRAY_BYTES = 2 << 20, /* a shorter run may be a large program's many globals, which point to each other */
    HUGE_PAGE_BYTES = 2 << 20,
    MOST_BLOCK_BYTES = 1 << 20,
    MANY = 16,
};

struct region {
    struct piece piece;
    struct range written; /* from its first such page to its last */
    uint64_t written_bytes;
    uintptr_t hits[MANY];           /* different addresses in it that are pointed to, or that an offset leads to */
    uint8_t hit_count, inner_count; /* the latter leaves out those that may be the start of a buffer */
    bool is_source, is_candidate, has_sign;
};

struct look {
    long memory_fd;
    uintptr_t page_bytes;
    unsigned reads, batches;
    size_t count, code_count, open_count;
    struct region *open[MANY]; /* large candidates with room left, which an offset could be for */
    struct range code[MOST_CODE_RANGES];
    unsigned char pages[BATCH_PAGES];
    uintptr_t window[WINDOW_WORDS], probe[WINDOW_WORDS];
    struct region regions[MOST_REGIONS];
};

static bool read_at(struct look *look, uintptr_t address, void *buffer, size_t size) {
    return look->reads++ < MOST_READS && SYS(pread64, look->memory_fd, buffer, size, address) == (long)size;
}

static bool is_zero_at(struct look *look, uintptr_t address) {
    bool is_zero = read_at(look, address, look->probe, sizeof(look->probe));
    for (size_t i = 0; i < WINDOW_WORDS && is_zero; i++)
        is_zero = !look->probe[i];
    return is_zero;
}

typedef void run_visitor(struct look *look, struct range run, void *context);

/* A run is pages in a row that are in RAM. */
static void visit_runs(struct look *look, struct range range, run_visitor *visit, void *context) {
    struct range run = {range.start, range.start};
    range.end = MIN(range.end, range.start + MOST_REGION_BYTES);
    for (uintptr_t at = range.start; at < range.end && look->batches++ < MOST_BATCHES;) {
        size_t count = MIN((range.end - at) / look->page_bytes, (size_t)BATCH_PAGES);
        if (SYS(mincore, at, count * look->page_bytes, look->pages) != 0)
            break;
        for (size_t i = 0; i < count; i++, at += look->page_bytes) {
            if (!(look->pages[i] & 1))
                continue;
            if (run.end != at && run.start < run.end)
                visit(look, run, context);
            run = (struct range){run.end == at ? run.start : at, at + look->page_bytes};
        }
    }
    if (run.start < run.end)
        visit(look, run, context);
}

static bool is_global(const struct region *region) {
    return region->piece.owner == OWNER_DATA || region->piece.owner == OWNER_BSS;
}

static struct region *add_region(struct look *look, struct piece piece, bool is_candidate) {
    if (look->count == MOST_REGIONS || piece.range.start == piece.range.end)
        return NULL;
    struct region *region = &look->regions[look->count++];
    *region = (struct region){piece, .is_source = true, .is_candidate = is_candidate};
    return region;
}

/* Each long run of the bss is taken for an array, which reaches up to the next run. */
static void divide_bss(struct look *look, struct range run, void *context) {
    struct region **last = context;
    bool is_long = run.end - run.start >= LEAST_BYTES;
    if (!*last || !(is_long || (*last)->is_candidate) || look->count == MOST_REGIONS)
        return;
    struct piece rest = (*last)->piece;
    if (run.start > rest.range.start) {
        (*last)->piece.range.end = rest.range.start = run.start;
        *last = add_region(look, rest, false);
    }
    (*last)->is_candidate = is_long;
}

static void add_piece(const struct piece *piece, void *context) {
    struct look *look = context;
    struct piece *last = look->count ? &look->regions[look->count - 1].piece : NULL;
    if (piece->owner == OWNER_CODE) {
        if (look->code_count < MOST_CODE_RANGES)
            look->code[look->code_count++] = piece->range;
    } else if (last && piece->caller && last->caller == piece->caller && last->range.end == piece->range.start) {
        last->range.end = piece->range.end;
    } else {
        bool is_candidate = piece->owner >= OWNER_MAPPING && piece->owner <= OWNER_UNKNOWN;
        struct region *region = add_region(look, *piece, is_candidate);
        /* A recorded allocator's own tables would look like another. */
        bool is_allocators = host.has_linked_allocator || range_contains(&host.allocator, piece->range.start);
        if (piece->owner == OWNER_BSS && !is_allocators && piece->range.end - piece->range.start >= LEAST_BYTES)
            visit_runs(look, piece->range, divide_bss, &region);
    }
}

static void add_written(struct look *look, struct range run, void *context) {
    (void)look;
    struct region *region = context;
    region->written = (struct range){region->written_bytes ? region->written.start : run.start, run.end};
    region->written_bytes += run.end - run.start;
}

static uintptr_t middle_of(const struct region *region) {
    return region->written.start + (region->written.end - region->written.start) / 2 / WINDOW_BYTES * WINDOW_BYTES;
}

static bool may_point_to_code(struct look *look, uintptr_t address) {
    if (!read_at(look, address, look->window, WINDOW_BYTES))
        return true;
    for (const uintptr_t *word = look->window; word < look->window + WINDOW_WORDS; word++)
        for (size_t i = 0; i < look->code_count && *word >= look->code[i].start; i++)
            if (*word < look->code[i].end)
                return true;
    return false;
}

/* A stack is filled from its top, and has return addresses there. Thread-local variables may lie above them, and other
 * globals above a static one. */
static bool is_stack(struct look *look, const struct region *region) {
    if (is_global(region))
        return !arena_count_resident_bytes(
                   (struct range){region->written.start - look->page_bytes, region->written.start}) &&
               (may_point_to_code(look, middle_of(region)) ||
                may_point_to_code(look, region->written.end - 2UL * NEIGHBOUR_BYTES));
    if (region->written.start == region->piece.range.start && !region->piece.follows_guard)
        return false;
    for (size_t count = 1; count <= MIN(region->written_bytes / WINDOW_BYTES, (uint64_t)END_WINDOWS); count++)
        if (may_point_to_code(look, region->written.end - count * WINDOW_BYTES))
            return true;
    return false;
}

/* A huge page is in RAM as a whole once any of it has been written. */
static void trim_huge_page(struct look *look, struct region *region) {
    uintptr_t *end = &region->written.end;
    if (*end % HUGE_PAGE_BYTES || region->written_bytes < HUGE_PAGE_BYTES || !is_zero_at(look, *end - WINDOW_BYTES))
        return;
    for (uintptr_t step = HUGE_PAGE_BYTES / 2; step >= WINDOW_BYTES; step /= 2)
        *end -= is_zero_at(look, *end - step) ? step : 0;
}

/* Returns whether it is still a candidate. */
static bool measure(struct look *look, struct region *region) {
    enum owner owner = region->piece.owner;
    visit_runs(look, region->piece.range, add_written, region);
    bool is_small = region->written_bytes < (owner == OWNER_UNKNOWN || owner == OWNER_RAW_BREAK ? LEAST_BYTES : 1);
    /* A recorded allocator may get its memory from the program. */
    if (process.foreign_allocator &&
        (process.sparse || shadow_words(region->written.start, process.granule_shift, false)))
        return false;
    bool is_of_stack = owner != OWNER_BREAK && owner != OWNER_RAW_BREAK && is_stack(look, region);
    region->is_source = is_global(region) || !is_of_stack;
    if (is_small || is_of_stack)
        return false;
    region->has_sign = owner == OWNER_BREAK || owner == OWNER_RAW_BREAK;
    trim_huge_page(look, region);
    if (region->written_bytes >= LEAST_BYTES && region->written.end + 2 * look->page_bytes <= region->piece.range.end &&
        look->open_count < MANY)
        look->open[look->open_count++] = region;
    return true;
}

static struct region *region_at(struct look *look, uintptr_t address) {
    struct region *region = look->regions;
    if (address < region->piece.range.start || address >= region[look->count - 1].piece.range.end)
        return NULL;
    for (size_t count = look->count; count > 1; count -= count / 2)
        region += region[count / 2].piece.range.start <= address ? count / 2 : 0;
    return range_contains(&region->piece.range, address) ? region : NULL;
}

/* False where it may be the start of a buffer, or a global beside an array. */
static bool is_inner(const struct region *region, uintptr_t address) {
    const struct span *span = region->piece.caller ? mappings_from(address) : NULL;
    if (is_global(region))
        return region->written_bytes >= LEAST_ARRAY_BYTES && address >= region->written.start + NEIGHBOUR_BYTES &&
               address + NEIGHBOUR_BYTES < region->written.end;
    return address >= (span ? span->range.start : region->piece.range.start) + WINDOW_BYTES;
}

static bool is_near_end(const struct look *look, const struct region *region, uintptr_t address) {
    return address + look->page_bytes >= region->written.end && address <= region->written.end + MOST_BLOCK_BYTES;
}

static void add_hit(struct look *look, struct region *region, uintptr_t address) {
    for (size_t i = 0; i < region->hit_count; i++)
        if (region->hits[i] == address)
            return;
    bool is_deep = is_inner(region, address);
    if (!is_deep && !is_near_end(look, region, address) && (is_global(region) || region->hit_count >= MANY / 4))
        return;
    region->hits[MIN(region->hit_count, MANY - 1)] = address;
    region->hit_count += region->hit_count < MANY;
    region->inner_count += is_deep;
    region->has_sign |= region->inner_count >= MANY;
}

/* A round number is more likely a buffer's length. Where in its first pages a static array starts is not known. */
static void try_offset(struct look *look, uintptr_t offset) {
    for (size_t i = 0; i < look->open_count && offset >= LEAST_BYTES && offset % NEIGHBOUR_BYTES; i++) {
        struct region *region = look->open[i];
        const struct span *span = region->piece.caller ? mappings_from(region->written.end - 1) : NULL;
        uintptr_t length = region->written.end - (span ? span->range.start : region->written.start);
        region->has_sign |= offset + 4 * look->page_bytes >= length && offset <= length + 2 * look->page_bytes;
    }
}

static void read_run(struct look *look, struct range run, void *context) {
    const struct region *source = context;
    size_t count = (run.end - run.start) / WINDOW_BYTES;
    bool is_whole = is_global(source) && run.end - run.start <= WHOLE_BYTES;
    for (size_t i = 0; i < count && look->reads < MOST_READS / 2;) {
        uintptr_t address = run.start + i * WINDOW_BYTES;
        bool has_offsets = is_global(source) ? !source->is_candidate || !is_inner(source, address)
                                             : address == source->piece.range.start;
        bool is_read = read_at(look, address, look->window, WINDOW_BYTES);
        for (const uintptr_t *word = look->window; is_read && word < look->window + WINDOW_WORDS; word++) {
            struct region *region = *word % 8 ? NULL : region_at(look, *word);
            if (region && region->is_candidate && !region->has_sign)
                add_hit(look, region, *word);
            else if (!region && has_offsets && *word % 8 == 0 && *word < MOST_REGION_BYTES)
                try_offset(look, *word);
        }
        i = is_whole || i + 1 < END_WINDOWS || i + END_WINDOWS >= count
                ? i + 1
                : MIN(i + count / END_WINDOWS, count - END_WINDOWS);
    }
}

static bool is_link(struct look *look, const struct region *region, uintptr_t address) {
    uintptr_t words[2] = {0};
    if (address >= region->written.end || (is_global(region) && !is_inner(region, address)))
        return false;
    read_at(look, address, words, sizeof(words));
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const struct region *next = words[i] % 8 ? NULL : region_at(look, words[i]);
        if (next == region ? is_inner(region, address) || is_inner(region, words[i])
                           : next && region->piece.caller && next->piece.caller == region->piece.caller)
            return true;
    }
    return false;
}

/* The free part may have a header of its own. */
static bool is_cursor(struct look *look, const struct region *region, uintptr_t address) {
    enum { HEADER_BYTES = 64 };
    bool is_last = is_near_end(look, region, address);
    return (is_global(region) ? is_last : is_inner(region, address)) &&
           address + HEADER_BYTES + WINDOW_BYTES <= region->piece.range.end &&
           is_zero_at(look, address + HEADER_BYTES) && (is_last || !is_zero_at(look, address - WINDOW_BYTES));
}

/* The low bits of a header may be flags, and its other half a tag. 0 if it is no size. */
static size_t size_in(uintptr_t word) {
    return (uint32_t)word > 1 && (uint32_t)word <= MOST_BLOCK_BYTES ? (uint32_t)word : 0;
}

struct layout {
    uint8_t unit, alignment, header_bytes; /* an alignment of 0 drops the flags */
};

/* In an array of small numbers every word would pass for a header, so a block's first words must not. */
static bool has_chain(struct look *look, const struct region *region, uintptr_t at, struct layout layout) {
    enum { LEAST_STEP_BYTES = 48, HEADER_WORDS = 4, READ_WORDS = 32 };
    for (unsigned steps = 0; steps < MANY; steps++) {
        if (at >= region->written.end || !read_at(look, at, look->probe, READ_WORDS * sizeof(at)))
            return false;
        size_t size = size_in(*look->probe) * layout.unit;
        size_t step = (layout.alignment ? ROUND_UP(size, layout.alignment) : size / 8 * 8) + layout.header_bytes;
        if (!size || step < LEAST_STEP_BYTES)
            return false;
        for (size_t i = HEADER_WORDS; i + 1 < MIN(step / sizeof(at), (size_t)READ_WORDS); i++)
            if (size_in(look->probe[i]))
                return false;
        at += step;
    }
    return true;
}

static bool has_headers(struct look *look, const struct region *region, uintptr_t address) {
    enum { MOST_TRIES = 3 };
    static const struct layout layouts[] = {{1, 0, 0},  {1, 0, 8},   {1, 0, 16},  {1, 8, 8}, {1, 8, 16}, {1, 8, 24},
                                            {1, 8, 32}, {1, 16, 16}, {1, 16, 32}, {8, 8, 0}, {16, 8, 0}};
    if (!read_at(look, address, look->window, WINDOW_BYTES))
        return false;
    for (size_t i = 0, tries = 0; i < WINDOW_WORDS && tries < MOST_TRIES; i++) {
        tries += size_in(look->window[i]) != 0;
        for (size_t k = 0; size_in(look->window[i]) && k < COUNT_OF(layouts); k++)
            if (has_chain(look, region, address + i * sizeof(address), layouts[k]))
                return true;
    }
    return false;
}

static void find_sign(struct look *look, struct region *region) {
    for (size_t i = 0; i < region->hit_count && !region->has_sign; i++)
        region->has_sign = is_link(look, region, region->hits[i]) || is_cursor(look, region, region->hits[i]);
    if (!region->has_sign && region->written_bytes >= NEIGHBOUR_BYTES)
        region->has_sign =
            has_headers(look, region, middle_of(region)) || has_headers(look, region, region->written.start);
}

#define REGIONS_EACH(look, each)                                                                                       \
    for (struct region * (each) = (look)->regions; (each) < (look)->regions + (look)->count; (each)++)

static void record(struct look *look) {
    struct ledger_usage *usage = &ledger.header->usage;
    struct map rows = {0}; /* by caller: one of its rows, if a mapping of its has a sign */
    uint64_t raw_bytes = 0;
    bool has_raw_sign = false;
    REGIONS_EACH (look, region) {
        const struct span *span =
            region->has_sign && region->piece.caller ? mappings_from(region->piece.range.start) : NULL;
        if (span && span->row)
            map_put(&rows, region->piece.caller, ledger_at(span->row));
    }
    REGIONS_EACH (look, region) {
        uint64_t bytes = region->is_candidate ? region->written_bytes : 0;
        struct mappings_row *row = region->piece.caller ? map_get(&rows, region->piece.caller) : NULL;
        if (row)
            row->suballocated_bytes += bytes;
        if (region->piece.owner == OWNER_BSS && region->has_sign)
            usage->suballocated_static_bytes += bytes;
        if (region->piece.owner == OWNER_UNKNOWN || region->piece.owner == OWNER_RAW_BREAK) {
            raw_bytes += bytes;
            has_raw_sign |= region->has_sign;
        }
    }
    usage->suballocated_raw_bytes = has_raw_sign ? raw_bytes : 0;
}

/* An allocator's state is most likely in globals, and else in its own memory. */
static void look_for_signs(struct look *look) {
    bool has_candidate = false;
    REGIONS_EACH (look, region)
        has_candidate |= region->is_candidate = region->is_candidate && measure(look, region);
    if (!has_candidate)
        return;
    look->reads = 0;
    for (int turn = 0; turn < 3; turn++)
        REGIONS_EACH (look, region)
            if (region->is_source && look->reads < MOST_READS / 2 &&
                turn == (is_global(region)      ? 0
                         : region->is_candidate ? 1
                                                : 2))
                visit_runs(look, region->piece.range, read_run, region);
    REGIONS_EACH (look, region)
        if (region->is_candidate)
            find_sign(look, region);
    record(look);
}

/* Most short commands have nothing that large. Go's heap is collected, and its mappings have no stacks. */
static bool is_worth_it(void) {
    const struct ledger_header *header = ledger.header;
    const struct ledger_resident *resident = &header->resident;
    uint64_t known_bytes = resident->shared_bytes + resident->arena_bytes + (uint64_t)MAX(header->peak.live_bytes, 0);
    return header->settings.events & EVENT_HEAP && !host.own_malloc && !host.go_entry &&
           (header->mapped_bytes >= LEAST_BYTES ||
            host.largest_segment.end - host.largest_segment.start >= LEAST_BYTES ||
            resident->bytes >= known_bytes + LEAST_UNKNOWN_BYTES);
}

void suballocation_look(void) {
    static WIPED struct look *look;
    if (look || !is_worth_it() || !(look = arena_allocate(sizeof(*look))))
        return;
    look->page_bytes = getauxval(AT_PAGESZ);
    look->memory_fd = SYS(openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    if (look->memory_fd < 0)
        return;
    owners_visit(add_piece, look);
    look_for_signs(look);
    SYS(close, look->memory_fd);
}
