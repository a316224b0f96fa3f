/* Single slow waits, and time outside wrapped calls. */
#include "analyzer/wording/phrases.h"

const char *wording_of_cause(struct view *view, const struct slice *slice, const struct cause *cause) {
    if (!cause->thread)
        return NULL;
    bool is_lock = kind_is_lock(slice->kind);
    g_autofree char *action =
        cause->kind != KIND_RUNNING
            ? g_strconcat(is_lock ? "held it and " : "", kinds[cause->kind].past, " in", NULL)
            : g_strdup(is_lock ? "held it and ran up to the unlock in" : "had yet to wake it from");
    g_autofree char *text = g_strdup_printf("thread %s %s %s", view_role_label(view, cause->thread), action,
                                            phrase_place(view, cause->thread->process, cause->stack));
    return words_intern_exact(text);
}

void say_spike(const struct sentence *sentence, const struct spike_finding *spike) {
    const struct slice *slice = spike->wait.slice;
    SAY(sentence, "At %s, %s waited %s %s %s, where a wait usually takes %s", MOMENT_TEXT(slices_start_ns(slice)),
        phrase_place(sentence->view, slice->thread->process, slice->stack), TIME_TEXT(slice->duration_ns),
        spike->lock ? "for" : "in", spike->lock ?: slices_call(slice), TIME_TEXT(spike->wait.usual_ns));
    const char *cause = wording_of_cause(sentence->view, slice, &spike->wait.cause);
    if (cause)
        SAY(sentence, "; %s of it while %s", SHARE_TEXT(spike->wait.cause.time_ns, slice->duration_ns), cause);
}

void say_unexplained(const struct sentence *sentence, const struct unexplained_finding *unexplained) {
    const struct site_share *top = &unexplained->top;
    SAY(sentence, "Thread %s was off the CPU for %s outside any call that libprof sees",
        view_role_label(sentence->view, unexplained->thread), TIME_TEXT(unexplained->time_ns));
    if (top->site)
        SAY(sentence, "; %s of it in %s, in %s", SHARE_TEXT(top->value, top->total), unexplained->call ?: "the kernel",
            view_place(sentence->view, top->site));
    if (top->caller)
        SAY(sentence, ", under %s", view_place(sentence->view, top->caller));
    if (unexplained->needs_wall_event)
        SAY(sentence, ", as in a page fault or a raw system call; analyzer run --for latency -- COMMAND shows where");
}

void say_cpu(const struct sentence *sentence, const struct cpu_finding *cpu) {
    SAY(sentence, "Threads ran on a CPU for %s", TIME_TEXT(cpu->cpu_ns));
    phrase_top_site(sentence, &cpu->top, "of it in");
}
