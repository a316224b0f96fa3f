#include "analyzer/wording/phrases.h"

void phrase_process(const struct sentence *sentence) {
    const struct process *process = sentence->finding->process;
    if (sentence->view->profile->processes->len > 1)
        SAY(sentence, " in %s (pid %" PRId64 ")", process->program, process->pid);
}

void phrase_top_site(const struct sentence *sentence, const struct site_share *top, const char *link) {
    SAY(sentence, "; %s %s %s", SHARE_TEXT(top->value, top->total), link, view_place(sentence->view, top->site));
    if (top->caller)
        SAY(sentence, ", mostly under %s", view_place(sentence->view, top->caller));
}

void phrase_awaited(const struct sentence *sentence, const char *lock, bool awaits_exit) {
    if (lock)
        SAY(sentence, "%s, held by ", lock);
    else if (awaits_exit)
        SAY(sentence, "the end of ");
}
