/* Private to this folder: the sentence being written, and the phrases that several kinds of finding share. */
#pragma once

#include "analyzer/base/words.h"
#include "analyzer/wording/wording.h"

#include <inttypes.h>

struct sentence {
    struct view *view;
    const struct finding *finding;
    GString *text;
};

#define SAY(sentence, ...) g_string_append_printf((sentence)->text, __VA_ARGS__)

/* One function for each member of a finding's union: say_deadlock, say_hang and so on. */
#define DECLARE_SAY(id, name, member)                                                                                  \
    void say_##member(const struct sentence *sentence, const struct member##_finding *found);
FINDING_KINDS(DECLARE_SAY)

static inline const char *phrase_place(struct view *view, const struct process *process, int32_t stack) {
    return view_place(view, view_site(view, process, stack));
}

/* " in redis-server (pid 12)", if the profile has several processes. The finding must be about one. */
void phrase_process(const struct sentence *sentence);

/* "; 97% of it in parse (parse.c:12)", where `link` is "of it in". */
void phrase_top_site(const struct sentence *sentence, const struct site_share *top, const char *link);

/* "q_lock, held by " or "the end of ": what comes before the name of the thread that is waited for. */
void phrase_awaited(const struct sentence *sentence, const char *lock, bool awaits_exit);
