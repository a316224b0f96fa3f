/* What a child with memory of its own does first. */
#pragma once

/* Its recording starts at its first wrapped call. */
void child_enter(void);

/* The same, and starts it now. */
void child_start(void);
