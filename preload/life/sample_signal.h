/* The handler of the real-time signal that glibc keeps for cancellation, which no program can block, wait for or take
 * over. It brings CPU samples, and its other uses are passed on to glibc. */
#pragma once

/* Does nothing unless the cpu event is on. Again after anything that may have made glibc install its own. */
void sample_signal_install(void);
