/* Apart from sleeps.c, so that a test can play the kernel. */
#include "common/sys.h"
#include "preload/sys/clock.h"
#include "preload/sys/private_fds.h"
#include "preload/time/sleeps.h"

#include <sys/resource.h>

struct usage sleeps_read_usage(bool current) {
    struct rusage usage = {0};
    if (current)
        clock_read_ns(CLOCK_THREAD_CPUTIME_ID); /* brings the kernel's figure up to date */
    if (UNLIKELY(SYS(getrusage, RUSAGE_THREAD, &usage) < 0))
        return (struct usage){clock_read_ns(CLOCK_THREAD_CPUTIME_ID), SWITCHES_UNKNOWN, SWITCHES_UNKNOWN};
    uint64_t cpu_ns = (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND_NS +
                      (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
    return (struct usage){cpu_ns, usage.ru_nvcsw - private_fds_switches(), usage.ru_nivcsw};
}
