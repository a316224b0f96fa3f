/* What is wrong with memory, and what it was spent on. */
#include "analyzer/wording/phrases.h"

enum { MOST_STEPS = 6 };

void say_out_of_memory(const struct sentence *sentence, const struct out_of_memory_finding *failure) {
    const struct process *process = sentence->finding->process;
    const struct location *path[MOST_STEPS];
    size_t count = view_site_path(sentence->view, process, failure->stack, path, MOST_STEPS);
    SAY(sentence, "Out of memory");
    phrase_process(sentence);
    SAY(sentence, ": %s asked for %s, and %s failed", view_place(sentence->view, path[0]),
        failure->bytes < FAILURE_MOST_BYTES ? BYTES_TEXT(failure->bytes)
                                            : "an impossible size, probably negative or overflowed",
        process_wrapped_call(process, failure->stack) ?: "the call");
    if (failure->count > 1)
        SAY(sentence, " (the last of %s failures there)", COUNT_TEXT(failure->count));
    if (failure->held_bytes)
        SAY(sentence, "; the process held %s%s then", process->settings.sample_bytes ? "about " : "",
            BYTES_TEXT(failure->held_bytes));
    for (size_t i = 1; i < count; i++)
        SAY(sentence, "%s%s", i == 1 ? ". Called from " : " < ", view_place(sentence->view, path[i]));
}

const char *wording_of_leak_cycle(struct view *view, const struct named_cycle *cycle) {
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    for (unsigned i = 0; i < cycle->site_count; i++)
        g_ptr_array_add(places, i < FINDING_CYCLE ? (void *)view_place(view, cycle->sites[i]) : "");
    g_autofree char *list = words_list(places, FINDING_CYCLE - 1);
    g_autofree char *text =
        g_strdup_printf("%s is lost with %s cycle%s of blocks that point to each other, allocated in %s",
                        BYTES_TEXT(cycle->bytes), COUNT_TEXT(cycle->count), words_plural(cycle->count), list);
    return words_intern_exact(text);
}

void say_leak(const struct sentence *sentence, const struct leak_finding *leak) {
    bool is_all_direct = leak->direct_bytes >= leak->bytes;
    SAY(sentence, "%s leaked in %s block%s", BYTES_TEXT(leak->bytes), COUNT_TEXT(leak->blocks),
        words_plural(leak->blocks));
    if (!is_all_direct)
        SAY(sentence, ", %s of it directly", BYTES_TEXT(leak->direct_bytes));
    if (leak->cycle.bytes < leak->bytes)
        phrase_top_site(sentence, &leak->top,
                        is_all_direct ? "of it was allocated in" : "of it hangs on lost blocks from");
    if (leak->cycle.count)
        SAY(sentence, "; %s; if they count references, make one of those weak",
            wording_of_leak_cycle(sentence->view, &leak->cycle));
}

void say_lost_mapping(const struct sentence *sentence, const struct lost_mapping_finding *lost_mapping) {
    SAY(sentence, "Nothing points to %s in %s mapping%s, which leak-bytes does not count and mapped-bytes does",
        BYTES_TEXT(lost_mapping->bytes), COUNT_TEXT(lost_mapping->count), words_plural(lost_mapping->count));
    for (unsigned i = 0; i < MIN(lost_mapping->site_count, FINDING_SITES); i++)
        phrase_top_site(sentence, &lost_mapping->sites[i], i ? "in" : "of it was mapped in");
}

void say_growth(const struct sentence *sentence, const struct growth_finding *growth) {
    SAY(sentence, "What %s %s", view_place(sentence->view, growth->site), growth->is_mapped ? "mapped" : "allocated");
    phrase_process(sentence);
    SAY(sentence, " grew steadily, by %s/s, to %s, and had not levelled off", BYTES_TEXT(growth->bytes_per_second),
        BYTES_TEXT(growth->bytes));
    if (growth->needs_leaks_event)
        SAY(sentence, "; analyzer run --for memory -- COMMAND says what keeps it");
}

void say_fragmentation(const struct sentence *sentence, const struct fragmentation_finding *fragmentation) {
    const struct site_share *pinning = &fragmentation->pinning;
    SAY(sentence, "%s of the %s in RAM", BYTES_TEXT(fragmentation->free_bytes),
        BYTES_TEXT(fragmentation->resident_bytes));
    phrase_process(sentence);
    SAY(sentence, " at %s was free but resident", MOMENT_TEXT(fragmentation->time_ns));
    if (fragmentation->needs_scan)
        SAY(sentence, "; `analyzer --pid PID --scan` at such a time says what pins it and what would return it");
    if (pinning->site)
        SAY(sentence,
            "; %s is pinned by live blocks on the same pages, %s of that by %s from %s: allocate what lives long apart "
            "from the rest, or move it",
            BYTES_TEXT(fragmentation->pinned_bytes), SHARE_TEXT(pinning->value, pinning->total),
            BYTES_TEXT(fragmentation->pinning_bytes), view_place(sentence->view, pinning->site));
    if (fragmentation->whole_page_bytes)
        SAY(sentence,
            fragmentation->is_glibc ? "; malloc_trim(0) would return about %s"
                                    : "; up to %s is whole pages, which the allocator could purge or release",
            BYTES_TEXT(fragmentation->whole_page_bytes));
    if (fragmentation->other_arena_bytes)
        SAY(sentence,
            "; %s arenas each keep their own, and with MALLOC_ARENA_MAX=1 threads that take turns would reuse up to %s",
            COUNT_TEXT(fragmentation->arenas), BYTES_TEXT(fragmentation->other_arena_bytes));
    if (fragmentation->arena_top_bytes)
        SAY(sentence, "; %s is at the top of threads' arenas, which MALLOC_TRIM_THRESHOLD_=131072 would return",
            BYTES_TEXT(fragmentation->arena_top_bytes));
}

void say_copy_on_write(const struct sentence *sentence, const struct copy_on_write_finding *copy_on_write) {
    SAY(sentence, "Copy-on-write cost %s, as ", BYTES_TEXT(copy_on_write->bytes));
    if (copy_on_write->children)
        SAY(sentence, "%s ", COUNT_TEXT(copy_on_write->children));
    SAY(sentence, "forked %s wrote to inherited pages", copy_on_write->children == 1 ? "child" : "children");
    phrase_top_site(sentence, &copy_on_write->top, "of it was allocated before the fork in");
}

const char *wording_of_retention(const struct retention *retention) {
    unsigned steps = retention->path->len - 1;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s allocated in %s is kept by %s%s", BYTES_TEXT(retention->bytes),
                    (const char *)retention->path->pdata[steps],
                    retention->root_kind == ROOT_GLOBAL ? "the global " : "", retention->root);
    g_autoptr(GPtrArray) through = g_ptr_array_copy(retention->path, NULL, NULL);
    g_ptr_array_set_size(through, (int)steps);
    g_autofree char *list = steps ? words_list(through, MOST_STEPS) : NULL;
    if (list)
        g_string_append_printf(text, ", through blocks from %s", list);
    return words_intern_exact(text->str);
}

void say_retention(const struct sentence *sentence, const struct retention_finding *retention) {
    SAY(sentence, "%s", wording_of_retention(retention->path));
}

void say_regrowth(const struct sentence *sentence, const struct regrowth_finding *regrowth) {
    SAY(sentence,
        "%s grew buffers by %s small reallocs of %s on average, which copied %s; doubling the size would take a few",
        view_place(sentence->view, regrowth->site), COUNT_TEXT(regrowth->reallocs),
        BYTES_TEXT(regrowth->mean_added_bytes), BYTES_TEXT(regrowth->copied_bytes));
}

void say_mapped(const struct sentence *sentence, const struct mapped_finding *mapped) {
    SAY(sentence, "Resident memory peaked at %s", BYTES_TEXT(mapped->resident_bytes));
    phrase_process(sentence);
    if (mapped->top.site)
        phrase_top_site(sentence, &mapped->top,
                        mapped->part == PART_HEAP ? "of it was allocated in" : "of it was mapped in");
}

void say_peak(const struct sentence *sentence, const struct peak_finding *peak) {
    SAY(sentence, "The %sheap peaked at %s", sentence->view->profile->processes->len > 1 ? "largest " : "",
        BYTES_TEXT(peak->bytes));
    if (peak->is_partly_resident)
        SAY(sentence, ", but %s was in RAM", BYTES_TEXT(peak->top.total));
    phrase_top_site(sentence, &peak->top,
                    peak->is_partly_resident ? "of that was allocated in" : "of it was allocated in");
}

void say_large_site(const struct sentence *sentence, const struct large_site_finding *large_site) {
    const struct site_share *share = &large_site->share;
    SAY(sentence, "%s had %s in RAM at the peak, %s of all", view_place(sentence->view, share->site),
        BYTES_TEXT(large_site->bytes), SHARE_TEXT(share->value, share->total));
    phrase_process(sentence);
}

void say_churn(const struct sentence *sentence, const struct churn_finding *churn) {
    SAY(sentence, "%s of the %s allocations were freed again at once", SHARE_TEXT(churn->temporary, churn->allocations),
        COUNT_TEXT(churn->allocations));
    phrase_top_site(sentence, &churn->top, "of those came from");
}
