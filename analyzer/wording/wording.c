#include "analyzer/wording/wording.h"

#include "analyzer/wording/phrases.h"

#define SAY_KIND(id, name, member)                                                                                     \
    case FINDING_##id:                                                                                                 \
        say_##member(&sentence, &finding->member);                                                                     \
        break;

const char *wording_of_finding(struct view *view, const struct finding *finding) {
    g_autoptr(GString) text = g_string_new(NULL);
    const struct sentence sentence = {view, finding, text};
    /* NOLINTNEXTLINE(bugprone-branch-clone): a stall and an idle wait have the same fields. */
    switch (finding->kind) { FINDING_KINDS(SAY_KIND) }
    return words_intern_exact(text->str);
}
