/* What the library calls of a sanitizer's runtime. Each is NULL in a program that has none. */
#pragma once

#include "preload/sys/compiler.h"

#define SANITIZER_FUNCTION extern EXPORT __attribute__((weak))

SANITIZER_FUNCTION void sanitizer_ignore_leak(const void *block) __asm__("__lsan_ignore_object");
