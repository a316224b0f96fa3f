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

static bool bind(const struct import *import, void *context) {
    bool *writable = context;
    /* dlvsym passes over a definition that does not have just that version. */
    const char *version = ELF64_ST_TYPE(import->symbol->st_info) == STT_FUNC ? glibc_version_of(import->index) : NULL;
    void *own = version ? dlvsym(RTLD_NEXT, import->name, version) : NULL;
    if (own && own != *import->slot && (*writable = *writable || protect_relro(PROT_READ | PROT_WRITE)))
        STORE(*import->slot, own);
    return false;
}

void imports_bind_to_glibc(void) {
    bool writable = false;
    dynamic_visit_imports(_DYNAMIC, (uintptr_t)self_start, true, bind, &writable);
    if (writable)
        protect_relro(PROT_READ);
}
