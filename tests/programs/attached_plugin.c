/* Loaded while attached.c is being recorded. */
#include "cases.h"

void plugin_work(void);

void plugin_work(void) {
    free(keep(malloc(777)));
    usleep(20000);
}
