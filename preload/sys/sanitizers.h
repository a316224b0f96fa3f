/* What the library calls of a sanitizer's runtime. Each is NULL in a program that has none. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdint.h>

#define SANITIZER_FUNCTION extern EXPORT __attribute__((weak))

SANITIZER_FUNCTION void sanitizer_ignore_leak(const void *block) __asm__("__lsan_ignore_object");
SANITIZER_FUNCTION void sanitizer_print_stack(void) __asm__("__sanitizer_print_stack_trace"); /* they all have it */
SANITIZER_FUNCTION void sanitizer_enter_function(uintptr_t return_address) __asm__("__tsan_func_entry");
SANITIZER_FUNCTION void sanitizer_leave_function(void) __asm__("__tsan_func_exit");
