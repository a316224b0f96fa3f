#include "analyzer/attach/resume.h"

#include "analyzer/attach/stubs.h"
#include "analyzer/ledger/snapshot.h"
#include "common/sys.h"

#include <string.h>
#include <sys/syscall.h>

enum { FRAME_BYTES = sizeof(struct stubs_frame) + STUBS_RED_ZONE_BYTES, MILLISECOND_NS = 1000000 };

struct remote_call resume_call_of(const struct user_regs_struct *registers) {
    return (struct remote_call){
        (long)registers->orig_rax,
        {registers->rdi, registers->rsi, registers->rdx, registers->r10, registers->r8, registers->r9},
        registers->rsp,
        registers->rip};
}

static void put_call(struct user_regs_struct *registers, const struct remote_call *call) {
    unsigned long long *const fields[] = {&registers->rdi, &registers->rsi, &registers->rdx,
                                          &registers->r10, &registers->r8,  &registers->r9};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        *fields[i] = call->arguments[i];
    registers->orig_rax = (uint64_t)call->number;
    registers->rsp = call->sp;
    registers->rip = registers->rcx = call->pc;
}

/* If it is one of the stub's calls, changes it to the program's. */
static bool unwrap(const struct target *target, struct remote_call *call, struct stubs_frame *frame) {
    if (!(stubs_are_at(target, call->pc, stubs_polled) || stubs_are_at(target, call->pc, stubs_called)) ||
        !target_read(target, call->sp, frame, sizeof(*frame)))
        return false;
    *call = (struct remote_call){(long)frame->number, .sp = call->sp + FRAME_BYTES, .pc = frame->pc};
    memcpy(call->arguments, frame->arguments, sizeof(call->arguments));
    return true;
}

void resume_unwrap_call(const struct target *target, struct remote_call *call) {
    unwrap(target, call, &(struct stubs_frame){0});
}

struct resumed resume_unwrap(const struct target *target, struct user_regs_struct registers) {
    struct remote_call call = resume_call_of(&registers);
    struct stubs_frame frame;
    if (call.number < 0)
        return (struct resumed){registers, 0};
    /* The kernel has stepped back to make the call again, and the thread has not got there yet. */
    if (registers.rip + CALL_BYTES == registers.rcx) {
        call.number = (long)registers.rax;
        call.pc = registers.rip = registers.rcx;
        registers.rax = (uint64_t)calls_restart_of(&call);
    }
    /* The kernel restarts some calls not even after a stop. */
    if (registers.rip == registers.rcx && calls_is_interrupted(&call, (long)registers.rax))
        registers.rax = (uint64_t)RESTART_UNLESS_HANDLED;
    long result = (long)registers.rax;
    bool is_asleep = result >= RESTART_WITH_TIME_LEFT && result <= RESTART_BY_HANDLER_S_FLAG;
    bool has_got_on = result > 0 && stubs_are_at(target, call.pc, stubs_called);
    if (!(is_asleep || has_got_on) || !unwrap(target, &call, &frame))
        return (struct resumed){registers, 0};
    put_call(&registers, &call);
    registers.rax = (uint64_t)(frame.done + (has_got_on ? result : 0) ?: RESTART_UNLESS_HANDLED);
    return (struct resumed){registers, has_got_on ? 0 : frame.deadline_ns};
}

bool resume_plan(const struct target *target, int tid, const struct resumed *resumed, struct rest *rest) {
    const struct user_regs_struct *registers = &resumed->registers;
    struct remote_call call = resume_call_of(registers);
    long result = (long)registers->rax;
    *rest = (struct rest){{.pc = call.pc, .done = MAX(result, 0), .number = (uint64_t)call.number},
                          .address = call.sp - FRAME_BYTES};
    memcpy(rest->frame.arguments, call.arguments, sizeof(call.arguments));
    return call.number >= 0 && registers->rip == registers->rcx && (result > 0 || result == RESTART_UNLESS_HANDLED) &&
           stubs_address(target, stubs_start) && calls_plan_rest(target, tid, &call, rest);
}

struct user_regs_struct resume_wrap(const struct target *target, int tid, const struct resumed *resumed,
                                    struct rest *rest) {
    struct stubs_frame *frame = &rest->frame;
    struct user_regs_struct registers = resumed->registers;
    uint64_t now_ns = snapshot_now_ns(), left_ns = MAX(resumed->deadline_ns, now_ns) - now_ns;
    frame->deadline_ns = resumed->deadline_ns;
    frame->timeout = (struct timespec){(time_t)(left_ns / SECOND_NS), (long)(left_ns % SECOND_NS)};
    if (rest->milliseconds_at)
        frame->calls->arguments[rest->milliseconds_at] =
            MIN((left_ns + MILLISECOND_NS - 1) / MILLISECOND_NS, (uint64_t)INT32_MAX);
    target_grow_stack(tid, rest->address);
    if (!target_write(target, rest->address, frame, sizeof(*frame)))
        return registers;
    struct remote_call call = {SYS_ppoll,
                               {rest->address + offsetof(struct stubs_frame, descriptor), 1,
                                rest->timeout_ns ? rest->address + offsetof(struct stubs_frame, timeout) : 0},
                               rest->address,
                               stubs_address(target, frame->descriptor.events ? stubs_polled : stubs_called)};
    if (!frame->descriptor.events) {
        call.number = (long)frame->calls->number;
        memcpy(call.arguments, frame->calls->arguments, sizeof(call.arguments));
    }
    put_call(&registers, &call);
    registers.rax = (uint64_t)RESTART_UNLESS_HANDLED;
    return registers;
}
