"""Turns libunwind's shared library into assembly, so that libprof.so has a private copy linked in.

usage: embed_libunwind.py OUTPUT CANDIDATE...; the first candidate that exists is read.

Distributions build the static library without -fPIC, or not at all. The shared one's image is laid out here in two
sections, which library.ld keeps adjacent, and each of its relocations becomes one for the linker. Its imports are
bound as ANSWERS says, so it reaches nothing of the host's, whichever version it is.
"""
import re
import struct
import sys
from pathlib import Path
from typing import Iterator, NamedTuple

# The first pattern that matches an import names what it is bound to: libc's own, or a function of stand_ins.c.
ANSWERS = {
    r"(__)?(mem|st[rp](?!error|n?dup))\w+|__stack_chk_\w+|__errno_location|getpagesize|sysconf|abort": r"\g<0>",
    r"malloc|calloc|syscall": r"libunwind_\g<0>",
    r"mmap(64)?": "libunwind_mmap",
    r"free|munmap|getenv|sig\w+|pthread_sigmask|pthread_mutex_\w+": "libunwind_ignore",
    r".*": "libunwind_refuse",
}

PT_LOAD, PF_W = 1, 2
SHT_RELA, SHT_DYNSYM, SHT_RELR = 4, 11, 19
WORD_BYTES = 8
# Types of relocation, for x86-64 and then aarch64. Thread-locals serve only caches that rules.c turns off.
RELATIVE = {8, 1027}
ADDRESS = {1, 6, 7, 257, 1025, 1026}
THREAD_LOCAL = {0, 16, 17, 18, 36, 1028, 1029, 1030, 1031}


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_bytes: int
    memory_bytes: int
    alignment: int


class Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class Symbol(NamedTuple):
    name: str
    is_defined: bool
    address: int


class Library:
    def __init__(self, data: bytes):
        self.data = data
        segments_at, sections_at, segment_count, section_count = struct.unpack_from("<QQ8xH2xH", data, 32)
        segments = (Segment(*struct.unpack_from("<II6Q", data, segments_at + 56 * i)) for i in range(segment_count))
        self.loads = [segment for segment in segments if segment.type == PT_LOAD]
        self.sections = [Section(*struct.unpack_from("<II4QI", data, sections_at + 64 * i))
                         for i in range(section_count)]
        self.image = bytearray(max(load.address + load.memory_bytes for load in self.loads))
        for load in self.loads:
            self.image[load.address:load.address + load.file_bytes] = data[load.offset:load.offset + load.file_bytes]
        (table,) = [section for section in self.sections if section.type == SHT_DYNSYM]
        names = data[self.sections[table.link].offset:]
        self.symbols = [Symbol(names[name:names.index(0, name)].decode(), home != 0, address)
                        for name, home, address in self.entries(SHT_DYNSYM, "<I2xHQ8x")]

    def entries(self, section_type: int, layout: str) -> Iterator[tuple[int, ...]]:
        for section in self.sections:
            if section.type == section_type:
                yield from struct.iter_unpack(layout, self.data[section.offset:section.offset + section.size])

    def packed_relocations(self) -> Iterator[int]:
        """An even entry is an address, and an odd one a bitmap of the 63 words that follow."""
        at = 0
        for (entry,) in self.entries(SHT_RELR, "<Q"):
            if entry % 2:
                yield from (at + WORD_BYTES * bit for bit in range(63) if entry >> (bit + 1) & 1)
                at += 63 * WORD_BYTES
            else:
                yield entry
                at = entry + WORD_BYTES

    def relocations(self) -> dict[int, str]:
        """The assembler's expression for each word that the loader would fill in."""
        words = {at: f".Limage + {struct.unpack_from('<Q', self.image, at)[0]}" for at in self.packed_relocations()}
        for at, kind, index, addend in self.entries(SHT_RELA, "<QIIq"):
            symbol = self.symbols[index]
            if kind in RELATIVE or (kind in ADDRESS and symbol.is_defined):
                words[at] = f".Limage + {symbol.address + addend}"
            elif kind in ADDRESS:
                words[at] = f"{answer(symbol.name)} + {addend}"
            elif kind not in THREAD_LOCAL:
                sys.exit(f"embed_libunwind.py: libunwind has a relocation of the unknown type {kind}")
        return words


def answer(name: str) -> str:
    return next(match.expand(target) for pattern, target in ANSWERS.items() if (match := re.fullmatch(pattern, name)))


def spell(image: bytearray, start: int, end: int) -> Iterator[str]:
    for at in range(start, end, 64):
        yield ".byte " + ",".join(map(str, image[at:min(at + 64, end)]))


def assemble(library: Library) -> Iterator[str]:
    page_bytes = max(load.alignment for load in library.loads)
    at = min(load.address for load in library.loads if load.flags & PF_W) // page_bytes * page_bytes
    yield f'.section .libunwind.text, "ax", %progbits\n.balign {page_bytes}\n.Limage:'
    yield from spell(library.image, 0, at)
    yield f'.section .libunwind.data, "aw", %progbits\n.balign {page_bytes}'
    for address, expression in sorted(library.relocations().items()):
        yield from spell(library.image, at, address)
        yield f".quad {expression}"
        at = address + WORD_BYTES
    yield from spell(library.image, at, len(library.image))
    for name, is_defined, address in library.symbols:
        if is_defined and name.startswith("_U"):
            yield f".globl {name}\n.hidden {name}\n.set {name}, .Limage + {address}"
    yield '.section .note.GNU-stack, "", %progbits\n'


def main() -> None:
    output, *candidates = map(Path, sys.argv[1:])
    found = [path for path in candidates if path.is_file()]
    if not found:
        sys.exit(f"embed_libunwind.py: none of these exists: {' '.join(sys.argv[2:])}")
    output.write_text("\n".join(assemble(Library(found[0].read_bytes()))))
    Path(f"{output}.d").write_text(f"{output}: {found[0]}\n")


if __name__ == "__main__":
    main()
