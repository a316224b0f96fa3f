/* The rows that have changed, so that neither the timeline nor the history passes over the whole ledger.
 *
 * The fast path compares a heap site's stamp with the ledger's anyway, for the peak. The stamp also has a round, and a
 * site joins the list at its first change in a round. Emptying the list begins the next round. The list is short, and
 * the thread that finds it full empties it, so that work is bounded.
 *
 * A thread may be stopped between the comparison and its change. That change is then taken in with the site's next. */
#pragma once

#include "preload/sys/ledger.h"

void changes_init(void);

/* The site has changed. A hook may call this. */
void changes_add(const struct ledger_site *site);

/* Brings the levels and the watched rows up to date. Needs the slow-path lock. */
void changes_take_in(void);

/* Comes before a row's first use. False if there is no memory. */
bool changes_make_room(uint32_t ref);

/* The watched rows are those that may have gained since the history last read them. Rows of times have no stamp, and
 * stay watched from the start. A hook or a signal handler may call this. */
void changes_watch(uint32_t ref);
void changes_unwatch(uint32_t ref);

/* The first watched row from `ref` on, or 0. */
uint32_t changes_next_watched(uint32_t ref);
