#include "analyzer/symbols/packed.h"

#include "analyzer/symbols/elf_file.h"

#include <glib.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum { COMPRESSED_BY_ZSTD = 2, MOST_GROWTH = 1000, CHUNK_BYTES = 1 << 16, SECTION_ALIGNMENT = 64 };

/* Closes the descriptor. */
static Elf *open_written(int fd, bool is_whole) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    struct stat status;
    Elf *elf = is_whole ? elf_file_open(path, &status, &(int){0}) : NULL;
    close(fd);
    return elf;
}

static bool write_at(int fd, const void *bytes, size_t size, size_t offset) {
    for (ssize_t done = 0; size > 0; size -= (size_t)done, offset += (size_t)done, bytes = (const char *)bytes + done)
        if ((done = pwrite(fd, bytes, size, (off_t)offset)) <= 0)
            return false;
    return true;
}

Elf *packed_open_mini_debug_info(Elf *elf) {
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(elf, ".gnu_debugdata", &header);
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = data ? lzma_stream_decoder(&stream, UINT32_MAX, 0) : LZMA_DATA_ERROR;
    if (status != LZMA_OK)
        return NULL;
    int fd = memfd_create("symbols", MFD_CLOEXEC);
    stream.next_in = data->d_buf;
    stream.avail_in = data->d_size;
    for (uint8_t chunk[CHUNK_BYTES]; status == LZMA_OK && stream.total_out / MOST_GROWTH <= data->d_size;) {
        size_t offset = stream.total_out;
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        status = lzma_code(&stream, LZMA_FINISH);
        status = write_at(fd, chunk, stream.total_out - offset, offset) ? status : LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return open_written(fd, status == LZMA_STREAM_END);
}

/* Puts it at `*end`, and points the section's header there. */
static bool expand_section(Elf_Scn *section, GElf_Shdr header, const GElf_Chdr *packing, int fd, size_t header_at,
                           size_t *end) {
    const Elf_Data *data = elf_rawdata(section, NULL);
    g_autofree void *plain =
        data && packing->ch_size / MOST_GROWTH <= data->d_size ? g_try_malloc(packing->ch_size) : NULL;
    header.sh_offset = (*end + SECTION_ALIGNMENT - 1) / SECTION_ALIGNMENT * SECTION_ALIGNMENT;
    header.sh_size = packing->ch_size;
    header.sh_addralign = packing->ch_addralign;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    *end = header.sh_offset + header.sh_size;
    return plain &&
           ZSTD_decompress(plain, header.sh_size, (const char *)data->d_buf + sizeof(*packing),
                           data->d_size - sizeof(*packing)) == header.sh_size &&
           write_at(fd, plain, header.sh_size, header.sh_offset) && write_at(fd, &header, sizeof(header), header_at);
}

Elf *packed_expand_zstd(Elf *elf) {
    const Elf64_Ehdr *head = elf64_getehdr(elf);
    size_t end = 0;
    const char *file = elf_rawfile(elf, &end);
    int fd = -1;
    bool is_whole = true;
    for (Elf_Scn *section = NULL; head && is_whole && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr packing;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
            !gelf_getchdr(section, &packing) || packing.ch_type != COMPRESSED_BY_ZSTD)
            continue;
        if (fd < 0)
            is_whole = write_at(fd = memfd_create("dwarf", MFD_CLOEXEC), file, end, 0);
        is_whole = is_whole && expand_section(section, header, &packing, fd,
                                              head->e_shoff + elf_ndxscn(section) * sizeof(header), &end);
    }
    return fd < 0 ? NULL : open_written(fd, is_whole);
}
