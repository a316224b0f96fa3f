/* The wrappers of redirected entry points. */
#pragma once

#include "preload/sys/patches.h"

/* It calls nothing of libc's. */
patch_setter entries_set_up;
