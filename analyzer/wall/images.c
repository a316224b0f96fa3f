#include "analyzer/wall/images.h"

#include "analyzer/symbols/elf_file.h"

#include <glib.h>
#include <string.h>
#include <sys/uio.h>

enum { HEAD_BYTES = 4096, COMPARED_BYTES = 1024 /* the build id is in those */, MAX_IMAGE_BYTES = 1 << 30 };

bool images_read(int tid, uint64_t address, void *bytes, size_t size) {
    return process_vm_readv(tid, &(struct iovec){bytes, size}, 1, &(struct iovec){(void *)address, size}, 1, 0) ==
           (ssize_t)size;
}

static Elf *open_if_same(const char *path, const void *head) {
    struct stat status;
    int error = 0;
    size_t size = 0;
    Elf *elf = elf_file_open(path, &status, &error);
    const char *bytes = elf_rawfile(elf, &size);
    if (bytes && memcmp(bytes, head, MIN(size, COMPARED_BYTES)) == 0)
        return elf;
    elf_end(elf);
    return NULL;
}

/* The loader has added the bias to some of the addresses. */
static void unrelocate(char *bytes, size_t size, uint64_t bias) {
    for (Elf64_Dyn *entry = (void *)bytes; (char *)(entry + 1) <= bytes + size; entry++)
        entry->d_un.d_val -= entry->d_un.d_val >= bias ? bias : 0;
}

static Elf *piece_together(int tid, uint64_t start, const Elf64_Ehdr *head, void **buffer) {
    if (head->e_phoff != sizeof(*head) || head->e_phnum > (HEAD_BYTES - sizeof(*head)) / sizeof(Elf64_Phdr))
        return NULL;
    const Elf64_Phdr *segments = (const void *)(head + 1), *end = segments + head->e_phnum;
    uint64_t size = HEAD_BYTES, bias = start;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
        if (segment->p_offset > MAX_IMAGE_BYTES || segment->p_filesz > MAX_IMAGE_BYTES)
            return NULL;
        size = MAX(size, segment->p_offset + segment->p_filesz);
        bias = segment->p_type == PT_LOAD && !segment->p_offset ? start - segment->p_vaddr : bias;
    }
    char *bytes = *buffer = g_malloc0(size);
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            images_read(tid, bias + segment->p_vaddr, bytes + segment->p_offset, segment->p_filesz);
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_DYNAMIC && segment->p_offset % sizeof(uint64_t) == 0)
            unrelocate(bytes + segment->p_offset, segment->p_filesz, bias);
    Elf64_Ehdr *copy = memcpy(bytes, head, sizeof(*head));
    copy->e_shoff = copy->e_shnum = copy->e_shstrndx = 0;
    elf_version(EV_CURRENT);
    return elf_memory(bytes, size);
}

Elf *images_open(int tid, const char *path, uint64_t start, void **buffer) {
    Elf64_Ehdr head[HEAD_BYTES / sizeof(Elf64_Ehdr)];
    if (!images_read(tid, start, head, sizeof(head)) || memcmp(head->e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    g_autofree char *in_its_root = g_strdup_printf("/proc/%d/root%s", tid, path);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", tid);
    return open_if_same(in_its_root, head) ?: open_if_same(path, head) ?: open_if_same(program, head) ?:
           piece_together(tid, start, head, buffer);
}
