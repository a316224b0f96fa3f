#include "preload/state/state.h"

THREAD_LOCAL struct local local = {.gate = THREAD_NEW, .epoch = THREAD_NEW};
WIPED _Alignas(64) struct process process;
