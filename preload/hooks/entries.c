#include "preload/hooks/entries.h"

#include "preload/calls/allocate.h"
#include "preload/counters/pools.h"
#include "preload/hooks/bulk_frees.h"

#include <string.h>

/* A compiler that has seen a function's body may keep values across a call of it in any register that it leaves alone,
 * and need not align the stack for it. These two pass all scratch registers, and four arguments on the stack. */
struct saved {
    long arguments[PLAN_ARGUMENTS], result, others[3], vectors[32];
};

HIDDEN void entries_enter_saving(void);
HIDDEN long entries_call_saving(struct saved *saved, any_function *function, const long *stack_arguments);

__asm__(".pushsection .text\n"
        ".macro entries_move direction, base\n"
        "    .set at, 0\n"
        "    .irp name, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n"
        "    .ifc \\direction, in\n mov at(\\base), %\\name\n .else\n mov %\\name, at(\\base)\n .endif\n"
        "    .set at, at + 8\n"
        "    .endr\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    .ifc \\direction, in\n movaps 80 + 16 * \\number(\\base), %xmm\\number\n"
        "    .else\n movaps %xmm\\number, 80 + 16 * \\number(\\base)\n .endif\n"
        "    .endr\n"
        ".endm\n"
        ".type entries_enter_saving, @function\n"
        "entries_enter_saving:\n"
        "    .cfi_startproc\n"
        "    .cfi_def_cfa %rbp, 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    endbr64\n"
        "    and $-16, %rsp\n"
        "    sub $336, %rsp\n"
        "    entries_move out, %rsp\n"
        "    mov %rsp, %rdi\n"
        "    mov %rbp, %rsi\n"
        "    call entries_serve_saving\n"
        "    entries_move in, %rsp\n"
        "    .irp at, 0, 8, 16, 24, 32, 40, 48, 56, 64\n movq $0, \\at(%rsp)\n .endr\n" /* a copy could hide a leak */
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size entries_enter_saving, . - entries_enter_saving\n"
        ".type entries_call_saving, @function\n"
        "entries_call_saving:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    push %rbx\n"
        "    .cfi_offset %rbx, -24\n"
        "    push %rsi\n"
        "    .irp at, 24, 16, 8, 0\n pushq \\at(%rdx)\n .endr\n"
        "    mov %rdi, %rbx\n"
        "    entries_move in, %rbx\n"
        "    call *-16(%rbp)\n"
        "    entries_move out, %rbx\n"
        "    mov -8(%rbp), %rbx\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size entries_call_saving, . - entries_call_saving\n"
        ".popsection\n");

struct call {
    const struct patch *patch;
    const struct caller *caller;
    const long *arguments;
    struct saved *saved; /* or NULL */
};

INLINE long forward(struct call call) {
    typedef long plain_function(long, long, long, long, long);
    const long *a = call.arguments;
    if (call.saved)
        return entries_call_saving(call.saved, patch_original(call.patch), (const long *)call.caller->sp);
    return ((plain_function *)(void *)patch_original(call.patch))(a[0], a[1], a[2], a[3], a[4]);
}

INLINE size_t argument(struct call call, uint8_t number, size_t otherwise) {
    return number ? (size_t)call.arguments[number - 1] : otherwise;
}

/* What a call asks for. It is read first, since the call may change the saved arguments. */
struct asked {
    void *old, **out;
    size_t size;
};

INLINE struct asked read_asked(struct call call, struct plan_shape shape) {
    struct asked asked = {(void *)argument(call, shape.block, 0), (void **)argument(call, shape.out, 0),
                          allocation_product(argument(call, shape.count, 1), argument(call, shape.size, 0))};
    if (shape.form == FORM_THROUGH && asked.out)
        asked.old = *asked.out;
    return asked;
}

INLINE void *find_block(struct call call, struct asked *asked, struct plan_shape shape, long result) {
    if (shape.form == FORM_IN_PLACE)
        return (size_t)result >= asked->size ? asked->old : NULL;
    void *block = !shape.out ? (void *)result : (int)result || !asked->out ? NULL : *asked->out;
    if (block && shape.form == FORM_PAIR && call.saved)
        asked->size = (size_t)call.saved->arguments[2]; /* rdx */
    else if (block && shape.form >= FORM_TEXT)
        asked->size = strlen(block) + 1;
    return block;
}

static void leave_flag(bool *const *flag) {
    if (UNLIKELY(*flag))
        **flag = false;
}

/* With `*flag` set. Only an exception clears it here. */
INLINE long forward_inside(struct call call, bool *flag) {
    __attribute__((cleanup(leave_flag))) bool *to_clear = flag;
    *flag = true;
    long result = forward(call);
    to_clear = NULL;
    return result;
}

/* The shadow has no word for an odd address. */
INLINE long serve_heap(struct call call, struct plan_shape shape) {
    struct asked asked = read_asked(call, shape);
    bool is_odd = call.saved && (uintptr_t)asked.old % 2;
    if (plan_frees(shape)) {
        if (asked.old && !is_odd && !alloc_sampler_ignores(asked.old))
            release_note(asked.old, range_contains(&host.loader, call.caller->return_address));
        return forward(call);
    }
    if (shape.form == FORM_TEXT_OR_GIVEN && asked.old)
        return forward(call);
    bool is_fast = allocation_takes_fast_path();
    if (UNLIKELY(!is_fast) && (local.in_allocator || slow_path_holds_lock()))
        return forward(call);
    struct allocation allocation = allocation_begin(is_fast);
    struct taken taken = allocation_take(&allocation, is_odd ? NULL : asked.old);
    void *block = NULL;
    ATTEMPT_SCOPE(call.caller, asked.size);
    long result = forward_inside(call, &local.in_allocator);
    attempt.size = 0;
    if (UNLIKELY(!(block = find_block(call, &asked, shape, result))) && asked.size) {
        allocation_put_back(&allocation, taken);
        if (shape.form == FORM_IN_PLACE || (shape.out && (int)result == EINVAL)) /* neither is for lack of memory */
            asked.size = 0;
    }
    if (call.saved && (uintptr_t)block % 2) {
        if (PEEK(process.recording))
            ledger_lose(LOST_HEAP);
        block = NULL;
        asked.size = 0;
    }
    allocation_end(allocation, call.caller, block, asked.size);
    return result;
}

static void remove_from_pool(const void *block) {
    GATE_SCOPE(GATE_ALWAYS);
    if (thread && block)
        pools_remove(thread, (uintptr_t)block);
}

/* A block's record goes before the call, since another thread may get the address at once. */
static long serve_pool(struct call call, struct plan_shape shape) {
    struct asked asked = read_asked(call, shape);
    if (local.in_pool)
        return forward(call);
    remove_from_pool(asked.old);
    long result = forward_inside(call, &local.in_pool);
    local.in_pool = false;
    const void *block = plan_frees(shape) ? NULL : find_block(call, &asked, shape, result);
    GATE_SCOPE(GATE_COUNTERS);
    if (thread && block)
        pools_add(thread, call.caller, (uintptr_t)block, asked.size);
    return result;
}

static long serve_tripwire(struct call call) {
    if (!local.in_allocator && !slow_path_holds_lock() && PEEK(process.events) & EVENT_HEAP)
        ledger_lose(LOST_INLINED);
    return forward(call);
}

/* jemalloc may refuse, and its blocks are then live but no longer on record. */
static void serve_bulk_free(struct call call) {
    bool has_counted = !slow_path_holds_lock() && bulk_frees_note(call.patch, call.arguments);
    if ((int)forward(call) != 0 && has_counted && call.patch->plan.role != ROLE_DESTROY_HEAP)
        ledger_lose(LOST_HEAP);
}

/* `frame` is the stub's record, with the patch below it. */
static __attribute__((used, nonnull)) LEAVES_NO_COPY void entries_serve_saving(struct saved *saved,
                                                                               const uintptr_t *frame) {
    const struct patch *patch = (const struct patch *)frame[-1];
    const struct caller caller = {frame[1], (uintptr_t)&frame[2], frame, patch->label};
    struct call call = {patch, &caller, saved->arguments, saved};
    if (patch->plan.role == ROLE_TRIPWIRE)
        serve_tripwire(call);
    else if (patch->plan.role == ROLE_POOL)
        serve_pool(call, patch->plan.shape);
    else if (patch->plan.role == ROLE_HEAP)
        serve_heap(call, patch->plan.shape);
    else
        serve_bulk_free(call);
}

#define WRAPPER(name, result)                                                                                          \
    static LEAVES_NO_COPY long name(long a, long b, long c, long d, long e, const struct patch *patch) {               \
        struct call call = {patch, CALLER(patch->label), (const long[]){a, b, c, d, e}, NULL};                         \
        return result;                                                                                                 \
    }

WRAPPER(wrap_malloc, serve_heap(call, (struct plan_shape){.size = 1}))
WRAPPER(wrap_any, serve_heap(call, patch->plan.shape))

/* As in the exported free, the real call is a jump. */
static long wrap_free(long a, long b, long c, long d, long e, const struct patch *patch) {
    if (a && !alloc_sampler_ignores((void *)a))
        release_note((void *)a, range_contains(&host.loader, (uintptr_t)__builtin_return_address(0)));
    return patch_original(patch)(a, b, c, d, e, 0);
}

static bool is_array_label(const char *name) {
    size_t at = 0;
    while (name[at] && name[at] == heap_array_label[at])
        at++;
    return name[at] == heap_array_label[at];
}

void entries_set_up(struct patch *patch) {
    struct plan_shape shape = patch->plan.shape;
    bool is_simple = !(shape.count | shape.out | shape.form);
    patch->label = is_array_label(patch->plan.name) ? heap_array_label : patch->plan.name;
    if (patch->plan.saves_registers)
        patch->wrapper = entries_enter_saving;
    else if (is_simple && shape.size + shape.block == 1)
        patch->wrapper = shape.size ? wrap_malloc : wrap_free;
    else
        patch->wrapper = wrap_any;
}
