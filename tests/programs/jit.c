/* A small JIT. Each case announces its code by one route. Each call from it allocates a size of its own.
 * Its structs are written out from each interface's specification, apart from the product's own. */
#include "cases.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

/* Keeps a frame pointer, and calls its first argument. */
#ifdef __x86_64__
static const unsigned char stub[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
enum { CALL_START = 4, CALL_END = 6 };
/* The same with no frame pointer, as CPython 3.12 makes it. */
static const unsigned char bare_stub[] = {0x48, 0x83, 0xec, 0x08, 0xff, 0xd7, 0x48, 0x83, 0xc4, 0x08, 0xc3};
#else
static const uint32_t stub[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
enum { CALL_START = 8, CALL_END = 12 };
#define bare_stub stub
#endif

enum { SLOT_BYTES = 64, PAGE_BYTES = 4096 };

#define SOURCE "/app/script.toy"

/* The lines of a function are `line` less one, `line` for the call, and `line` plus one. */
static void (*announce)(const char *name, char *code, unsigned line);
static char *page;
static size_t next_size;

FRAME void from_jit(void) {
    free(keep(malloc(next_size)));
}

static char *emit(size_t slot) {
    page = page ?: mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    char *code = memcpy(page + slot * SLOT_BYTES, stub, sizeof(stub));
    __builtin___clear_cache(code, code + sizeof(stub));
    return code;
}

FRAME void enter(char *code, size_t size) {
    next_size = size;
    ((void (*)(void (*)(void)))code)(from_jit);
}

static char *compile(const char *name, size_t slot, unsigned line) {
    char *code = emit(slot);
    announce(name, code, line);
    return code;
}

static void play(void) {
    enter(compile("first", 0, 10), 1001);
    enter(compile("julia_solve_1234", 1, 20), 1002);
    enter(emit(2), 1003);
    compile("never_run", 3, 30);
    enter(compile("replacement", 3, 40), 1004);
    enter(compile("before", 4, 50), 1005);
    enter(compile("after", 4, 60), 1006);
}

FRAME void frameless(void) {
    char *code = memcpy(emit(0), bare_stub, sizeof(bare_stub));
    __builtin___clear_cache(code, code + sizeof(bare_stub));
    enter(code, 1001);
}

static int out;

static void to_map(const char *name, char *code, unsigned line) {
    (void)line;
    dprintf(out, "%lx %zx %s\n", (unsigned long)code, sizeof(stub), name);
}

FRAME void perf_map(void) {
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    CHECK((out = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600)) >= 0);
    announce = to_map;
    play();
}

static void write_record(uint32_t kind, const void *body, size_t size, const char *name) {
    size_t name_size = name ? strlen(name) + 1 : 0;
    size_t code_size = name ? sizeof(stub) : 0;
    struct {
        uint32_t kind, size;
        int64_t time;
    } head = {kind, (uint32_t)(sizeof(head) + size + name_size + code_size), clock_ns(CLOCK_MONOTONIC)};
    struct iovec parts[] = {
        {&head, sizeof(head)}, {(void *)body, size}, {(void *)name, name_size}, {(void *)stub, code_size}};
    CHECK(writev(out, parts, COUNT(parts)) == head.size);
}

static uint64_t code_index;

static void to_dump(const char *name, char *code, unsigned line) {
    uint64_t at = (uintptr_t)code;
    struct {
        uint64_t address, count;
        struct {
            uint64_t address;
            uint32_t line, column;
            char file[16];
        } entries[3];
    } lines = {
        at, 3, {{at, line - 1, 0, SOURCE}, {at + CALL_START, line, 0, SOURCE}, {at + CALL_END, line + 1, 0, SOURCE}}};
    write_record(2, &lines, sizeof(lines), NULL);
    uint64_t load[] = {0, at, at, sizeof(stub), ++code_index};
    write_record(0, load, sizeof(load), name);
}

FRAME void jitdump(void) {
    char path[64];
    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    CHECK((out = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600)) >= 0);
    uint32_t header[10] = {0x4A695444, 1, sizeof(header), 0, 0, (uint32_t)getpid()};
    CHECK(write(out, header, sizeof(header)) == sizeof(header));
    CHECK(mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, out, 0) != MAP_FAILED);
    announce = to_dump;
    play();
    char *old = compile("mover", 5, 70);
    char *new = emit(6);
    uint64_t move[] = {0, (uintptr_t) new, (uintptr_t)old, (uintptr_t) new, sizeof(stub), code_index};
    write_record(1, move, sizeof(move), NULL);
    enter(new, 1007);
    enter(old, 1008);
}

static void *find(void *library, const char *name) {
    void *function = library ? dlsym(library, name) : NULL;
    CHECK(function != NULL);
    return function;
}

static unsigned (*notify)(unsigned event, void *data);
static unsigned method_id;

static void to_vtune(const char *name, char *code, unsigned line) {
    unsigned lines[][2] = {{CALL_START, line - 1}, {CALL_END, line}, {sizeof(stub), line + 1}};
    struct {
        unsigned id;
        const char *name, *address;
        unsigned size, line_count;
        void *lines;
        unsigned class_id;
        const char *class_name, *file;
    } first = {++method_id, name, code, sizeof(stub), 3, lines, 0, NULL, SOURCE};
    struct {
        unsigned id;
        const char *name, *address;
        unsigned size, line_count;
        void *lines;
        const char *class_name, *file, *module;
    } second = {method_id, name, code, sizeof(stub), 3, lines, NULL, SOURCE, "toy"};
    CHECK(method_id % 2 ? notify(13, &first) : notify(21, &second));
}

FRAME void vtune(void) {
    void *collector = dlopen(getenv("INTEL_JIT_PROFILER64") ?: "none", RTLD_LAZY);
    notify = find(collector, "NotifyEvent");
    CHECK(((unsigned (*)(void))find(collector, "Initialize"))() == 1);
    announce = to_vtune;
    play();
    char *code = compile("outer", 5, 70);
    unsigned lines[][2] = {{CALL_END - CALL_START, 80}};
    struct {
        unsigned id, parent_id;
        const char *name, *address;
        unsigned size, line_count;
        void *lines;
        const char *class_name, *file;
    } inlined = {method_id + 1, method_id, "inlined", code + CALL_START, CALL_END - CALL_START, 1, lines, NULL, SOURCE};
    CHECK(notify(16, &inlined));
    method_id++;
    enter(code, 1007);
    code = compile("unloaded", 6, 90);
    CHECK(notify(14, &method_id));
    enter(code, 1008);
    CHECK(notify(2, NULL));
}

static void *opagent, *agent;

static void to_oprofile(const char *name, char *code, unsigned line) {
    int (*write_code)(void *, const char *, uint64_t, const void *, unsigned) = find(opagent, "op_write_native_code");
    int (*write_lines)(void *, const void *, size_t, const void *) = find(opagent, "op_write_debug_line_info");
    struct {
        const char *address;
        unsigned line;
        const char *file;
    } lines[] = {{code + 1, line - 1, SOURCE}, {code + CALL_START, line, SOURCE}, {code + CALL_END, line + 1, SOURCE}};
    CHECK(write_code(agent, name, (uintptr_t)code, code, sizeof(stub)) == 0);
    CHECK(write_lines(agent, code, COUNT(lines), lines) == 0);
}

FRAME void oprofile(void) {
    opagent = dlopen("libopagent.so.1", RTLD_LAZY);
    CHECK(opagent && dlvsym(opagent, "op_open_agent", "OPAGENT_1.0"));
    CHECK((agent = ((void *(*)(void))find(opagent, "op_open_agent"))()) != NULL);
    announce = to_oprofile;
    play();
    char *code = compile("unloaded", 6, 90);
    CHECK(((int (*)(void *, uint64_t))find(opagent, "op_unload_native_code"))(agent, (uintptr_t)code) == 0);
    enter(code, 1008);
    CHECK(((int (*)(void *))find(opagent, "op_close_agent"))(agent) == 0);
}

MAIN(CASE(frameless), CASE(perf_map), CASE(jitdump), CASE(vtune), CASE(oprofile))
