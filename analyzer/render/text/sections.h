/* The sections of the text report. Each prints nothing when it has nothing to say. */
#pragma once

#include "analyzer/render/text/printer.h"
#include "analyzer/view/view.h"

void text_title(struct view *view, const struct printer *printer);
void text_totals(struct view *view, const struct printer *printer);
void text_processes(struct view *view, const struct printer *printer);
void text_threads(struct view *view, const struct printer *printer);
void text_waiting_threads(struct view *view, const struct printer *printer);
void text_slowest_waits(struct view *view, const struct printer *printer);
void text_last_waits(struct view *view, const struct printer *printer);
void text_locks(struct view *view, const struct printer *printer);
void text_memory(struct view *view, const struct printer *printer);
void text_leak_cycles(struct view *view, const struct printer *printer);
void text_retainers(struct view *view, const struct printer *printer);
void text_counters(struct view *view, const struct printer *printer);
void text_sites(struct view *view, const struct printer *printer, const struct metric *metric);
