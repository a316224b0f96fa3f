/* The constructor, for a program that has made no wrapped call yet, and for what a wrapper must not do. */
#include "preload/leaks/own_suppressions.h"
#include "preload/life/child.h"
#include "preload/life/environment.h"
#include "preload/life/fatal.h"
#include "preload/life/finish.h"
#include "preload/life/gate.h"
#include "preload/life/go_exit.h"
#include "preload/life/image.h"
#include "preload/life/lsan.h"
#include "preload/life/relay.h"
#include "preload/life/run.h"
#include "preload/life/threads.h"
#include "preload/sys/sanitizers.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"

#include <stdlib.h>
#include <string.h>

/* gcc's AddressSanitizer refuses to start after another library, though it works as the allocator behind ours. */
EXPORT const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void) {
    return "verify_asan_link_order=0";
}

/* LeakSanitizer's check comes later and deeper, and would take an address that a wrapper left on the stack for a root.
 */
static OUT_OF_LINE void clear_stack(void) {
    char below[16 << 10];
    explicit_bzero(below, sizeof(below));
}

__attribute__((destructor)) static void end(void) {
    if (sanitizer_ignore_leak)
        clear_stack();
}

__attribute__((constructor)) static void start(void) {
    if (self_is_late)
        return;
    if (!image_start()) {
        environment_prepare("");
        return;
    }
    { GATE_SCOPE(GATE_ALWAYS); }
    if (lsan_is_wanted())
        own_suppressions_read();
    run_announce();
    relay_cover_all();
    fatal_cover_all();
    go_exit_redirect();
    on_exit(finish_in_exit, NULL); /* before the loader's own handler, so it runs after every destructor */
    pthread_atfork(threads_note_fork, NULL, child_start);
}
