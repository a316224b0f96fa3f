/* An LD_AUDIT module that records which of libprof's exports are called. It binds each linkage table entry to a stub,
 * which sets one byte of a shared file and jumps on. The byte's offset is the export's index in the symbol table. */
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MARKS_PATH
#define MARKS_PATH "calls"
#endif

#define MAX_SYMBOLS 1024
#define STUB_BYTES 32
#define MAX_PAGE_BYTES 65536
#define QUOTE(text) #text
#define TEXT(macro) QUOTE(macro)

#ifdef __x86_64__
#define STUB "movb $1, marks + symbol(%rip); jmp *targets + 8 * symbol(%rip)\n"
#else
#define STUB                                                                                                           \
    "adrp x16, marks; mov w17, 1; strb w17, [x16, symbol]\n"                                                           \
    "adrp x16, targets + 8 * symbol; ldr x16, [x16, :lo12:targets + 8 * symbol]; br x16\n"
#endif

static __attribute__((used, aligned(MAX_PAGE_BYTES))) char marks[MAX_PAGE_BYTES];
static __attribute__((used)) uintptr_t targets[MAX_SYMBOLS];
extern __attribute__((visibility("hidden"))) const char stubs[MAX_SYMBOLS][STUB_BYTES];

// clang-format off
__asm__(".pushsection .text; .balign " TEXT(STUB_BYTES) "; stubs: .set symbol, 0\n"
        ".rept " TEXT(MAX_SYMBOLS) "\n"
        STUB
        ".balign " TEXT(STUB_BYTES) "; .set symbol, symbol + 1\n"
        ".endr; .popsection");
// clang-format on

unsigned la_version(unsigned version) {
    int file = open(MARKS_PATH, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return version;
    if (ftruncate(file, MAX_SYMBOLS) == 0)
        (void)mmap(marks, MAX_SYMBOLS, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
    close(file);
    return version;
}

// NOLINTBEGIN(readability-non-const-parameter): link.h declares these
unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie) {
    (void)lmid, (void)cookie;
    return strstr(map->l_name, "/libprof.so") ? LA_FLG_BINDTO : LA_FLG_BINDFROM;
}

uintptr_t la_symbind64(Elf64_Sym *sym, unsigned ndx, uintptr_t *refcook, uintptr_t *defcook, unsigned *flags,
                       const char *symname) {
    (void)refcook, (void)defcook, (void)symname;
    /* For dlsym, the loader asks about the symbols of every module. */
    if (*flags & LA_SYMB_DLSYM || ndx >= MAX_SYMBOLS)
        return sym->st_value;
    targets[ndx] = sym->st_value;
    return (uintptr_t)stubs[ndx];
}
// NOLINTEND(readability-non-const-parameter)
