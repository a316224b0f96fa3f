#pragma once

#include "analyzer/profile/build.h"

/* Makes TABLE_HOLDERS: the blame, with "[unknown holder]" for the waiting that it does not cover. */
void holders_derive(struct process *process);
