"""Runs the tests' programs and the library as built for aarch64, under qemu-user."""
from pathlib import Path

import variants
from harness import ANALYZER, BUILD, Box, tool

SYSROOT = variants.VARIANTS / "sysroot-aarch64"
CROSS_BUILD = variants.VARIANTS / "aarch64"


def crossed(word):
    """The aarch64 twin of a file of the native build."""
    path = Path(str(word))
    native = path.is_relative_to(BUILD) and not path.is_relative_to(variants.VARIANTS)
    return CROSS_BUILD / path.relative_to(BUILD) if native else word


class EmulatedBox(Box):
    """Swaps each built program and library for its twin. The analyzer stays native, and gets --sysroot."""

    # qemu's own way to sign pointers is many times faster than the real cipher.
    cpu = "max,pauth-impdef=on"

    def start(self, program, *arguments, env=None, **options):
        env = dict(env or {})
        if program == ANALYZER:
            return super().start(program, *arguments, "--sysroot", SYSROOT, env=env, **options)
        if not is_aarch64(crossed(program)):
            return super().start(program, *arguments, env=env, **options)
        preload = ":".join(str(crossed(library)) for library in (env.pop("LD_PRELOAD", "") or "").split(":"))
        return super().start(tool("qemu-aarch64"), "-cpu", self.cpu, "-L", SYSROOT, "-E", f"LD_PRELOAD={preload}",
                             crossed(program), *map(crossed, arguments), env=env, **options)

    def compile(self, source, *flags, compiler="gcc", name=None):
        if compiler == "clang":
            flags += ("--target=aarch64-linux-gnu",)
        else:
            compiler = f"aarch64-linux-gnu-{compiler}"
        return super().compile(source, *flags, compiler=compiler, name=name)


def is_aarch64(program):
    with open(tool(str(program)), "rb") as file:
        return file.read(20)[18:] == b"\xb7\0"
