/* Attributes that the whole library uses. */
#pragma once

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))

/* For a function that hands out a block. A copy of the address in a scratch register would soon be on the stack, and
 * could hide a leak. */
#if __has_attribute(zero_call_used_regs)
#define LEAVES_NO_COPY __attribute__((noinline, zero_call_used_regs("all-gpr")))
#else
#define LEAVES_NO_COPY OUT_OF_LINE
#endif

/* For a function, and its return statement, whose last call must be a jump at any level of optimisation. */
#if defined(__clang__) && __has_attribute(musttail)
#define MAKES_TAIL_CALL
#define TAIL_CALL __attribute__((musttail))
#else
#define MAKES_TAIL_CALL __attribute__((optimize("O2", "optimize-sibling-calls")))
#define TAIL_CALL
#endif

/* Static TLS comes out of every thread's stack, so keep these few and small. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* A variable that is zero again in a forked child; see library.ld. */
#define WIPED __attribute__((section(".bss.wiped")))

/* For a table of many pages. Without those between them the other variables share a few, and each page costs a fault.
 */
#define WIPED_LARGE __attribute__((section(".bss.wiped_large")))

/* Orders this thread's stores as its own signal handlers, and a reader after its death, see them. */
#define BARRIER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define PEEK(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define ADD(variable, amount) __atomic_add_fetch(&(variable), amount, __ATOMIC_SEQ_CST)
#define SWAP_IF(variable, expected, value)                                                                             \
    __atomic_compare_exchange_n(&(variable), &(expected), value, false, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)

#define RAISE_TO(variable, value)                                                                                      \
    for (__typeof__(variable) seen = PEEK(variable); seen < (value) && !SWAP_IF(variable, seen, value);)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))

/* 2^64 divided by the golden ratio: multiplying by it spreads a key over the top bits. */
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL
