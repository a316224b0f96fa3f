/* What the library calls of a sanitizer's runtime. Each is NULL in a program that has none. */
#pragma once

#include "preload/sys/compiler.h"

#include <stddef.h>
#include <stdint.h>

#define SANITIZER_FUNCTION extern EXPORT __attribute__((weak))

SANITIZER_FUNCTION void sanitizer_ignore_leak(const void *block) __asm__("__lsan_ignore_object");
SANITIZER_FUNCTION void sanitizer_print_stack(void) __asm__("__sanitizer_print_stack_trace"); /* they all have it */
SANITIZER_FUNCTION void sanitizer_disable_leaks(void) __asm__("__lsan_disable");
SANITIZER_FUNCTION void sanitizer_enable_leaks(void) __asm__("__lsan_enable");
SANITIZER_FUNCTION void sanitizer_add_root(const void *start, size_t size) __asm__("__lsan_register_root_region");
SANITIZER_FUNCTION void sanitizer_remove_root(const void *start, size_t size) __asm__("__lsan_unregister_root_region");
SANITIZER_FUNCTION void sanitizer_check_leaks(void) __asm__("__lsan_do_leak_check");
SANITIZER_FUNCTION int sanitizer_count_leaks(void) __asm__("__lsan_do_recoverable_leak_check");
SANITIZER_FUNCTION void sanitizer_enter_function(uintptr_t return_address) __asm__("__tsan_func_entry");
SANITIZER_FUNCTION void sanitizer_leave_function(void) __asm__("__tsan_func_exit");
