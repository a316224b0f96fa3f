#include "preload/sys/imports.h"

#include "common/sys.h"
#include "preload/sys/dynamic.h"
#include "preload/sys/self.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static const void *own_table(long tag) {
    return dynamic_table(_DYNAMIC, (uintptr_t)self_start, tag);
}

/* The version that an import asks for, if it is one of glibc's. */
static const char *glibc_version_of(size_t symbol) {
    ElfW(Half) index = ((const ElfW(Half) *)own_table(DT_VERSYM))[symbol];
    const char *file = own_table(DT_VERNEED);
    for (size_t files = dynamic_value(_DYNAMIC, DT_VERNEEDNUM); files > 0; files--) {
        const ElfW(Verneed) *need = (const void *)file;
        const char *at = file + need->vn_aux;
        for (unsigned count = need->vn_cnt; count > 0; count--) {
            const ElfW(Vernaux) *version = (const void *)at;
            const char *name = (const char *)own_table(DT_STRTAB) + version->vna_name;
            if (version->vna_other == index)
                return name[0] == 'G' && name[1] == 'L' ? name : NULL;
            at += version->vna_next;
        }
        file += need->vn_next;
    }
    return NULL;
}

/* Of the pages that the loader made read-only once it had filled them in. */
static bool protect_relro(int protection) {
    const ElfW(Ehdr) *head = (const void *)self_start;
    const ElfW(Phdr) *segments = (const void *)(self_start + head->e_phoff);
    uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
    for (const ElfW(Phdr) *segment = segments; segment < segments + head->e_phnum; segment++) {
        uintptr_t start = segment->p_vaddr & page_mask;
        uintptr_t end = (segment->p_vaddr + segment->p_memsz) & page_mask;
        if (segment->p_type == PT_GNU_RELRO)
            return SYS(mprotect, self_start + start, end - start, protection) == 0;
    }
    return true;
}

static void bind(const ElfW(Rela) * relocations, size_t size, bool *writable) {
    const ElfW(Sym) *symbols = own_table(DT_SYMTAB);
    for (size_t i = 0; i < size / sizeof(*relocations); i++) {
        size_t index = ELF64_R_SYM(relocations[i].r_info);
        const ElfW(Sym) *symbol = &symbols[index];
        if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
            continue;
        /* dlvsym passes over a definition that does not have just that version. */
        const char *version = glibc_version_of(index);
        void *own = version ? dlvsym(RTLD_NEXT, (const char *)own_table(DT_STRTAB) + symbol->st_name, version) : NULL;
        void **slot = (void **)(self_start + relocations[i].r_offset);
        if (own && own != *slot && (*writable = *writable || protect_relro(PROT_READ | PROT_WRITE)))
            STORE(*slot, own);
    }
}

void imports_bind_to_glibc(void) {
    bool writable = false;
    bind(own_table(DT_RELA), dynamic_value(_DYNAMIC, DT_RELASZ), &writable);
    bind(own_table(DT_JMPREL), dynamic_value(_DYNAMIC, DT_PLTRELSZ), &writable);
    if (writable)
        protect_relro(PROT_READ);
}
