"""Each wrapper has the shape, the versions and the effect of the function that it stands for."""
import json
import re
from collections import defaultdict
from pathlib import Path

import pytest

from harness import LIBRARY, ROOT, SOURCES, Box, allocated, program, tool
from test_attach import begin

HEADERS = """dlfcn fcntl malloc mqueue netdb poll pthread sched semaphore setjmp signal spawn stdio stdlib threads time
    unistd sys/epoll sys/eventfd sys/file sys/mman sys/msg sys/prctl sys/select sys/sem sys/sendfile sys/shm sys/socket
    sys/uio sys/wait""".split()
# For the names that no header declares, or not in every release.
DECLARED_AS = {r"__libc_(\w+)": r"\1", "__longjmp_chk": "longjmp", "bsd_signal": "signal",
               r"pidfd_spawn(p?)": r"posix_spawn\1", "free_sized": "void (void *, size_t)",
               "free_aligned_sized": "void (void *, size_t, size_t)"}
# How many arguments a variadic function reads at most. One that is not here needs a variadic wrapper.
MOST_ARGUMENTS = {"open": 3, "open64": 3, "openat": 4, "openat64": 4, "fcntl": 3, "fcntl64": 3, "prctl": 5, "mremap": 5,
                  "syscall": 7, "clone": 7}
# Each case of every_call/, and the program that has it.
CASES = {case: program(f"every_call_{path.stem}") for path in sorted(SOURCES.glob("every_call/*.c"))
         for case in re.findall(r"CASE\((\w+)\)", path.read_text())}
# A list of arguments cannot be passed on, so execl's family reaches execv's. sigaltstack goes to the kernel, since it
# swaps the library's own stack under a lock that no other library's code may run under.
SERVED_OTHERWISE = {"execl", "execlp", "execle", "sigaltstack"}
SETTINGS = {"default": {}, "all": {"EVENTS": "+cpu,+leaks,+lock-order,+alloc-latency"},
            "sampled": {"EVENTS": "heap", "SAMPLE_BYTES": "1k"}}


def symbols(box, library):
    """{name: {version: address}} of the functions that it exports. The default version starts with @."""
    found = defaultdict(dict)
    for line in box.run(tool("nm"), "--dynamic", "--defined-only", library).stdout.splitlines():
        address, kind, symbol = line.split()
        name, _, version = symbol.partition("@")
        if kind in "TWi":
            found[name][version] = int(address, 16)
    return dict(found)


def shapes(box, module, places):
    (box.path / "names.json").write_text(json.dumps(places))
    box.run(tool("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x",
            Path(__file__).with_name("prototypes.py"), module)
    return json.loads((box.path / "shapes.json").read_text())


def declaration(box, name):
    """An operator's mangled name holds its parameters."""
    if name.startswith("_Z"):
        operator, parameters = box.run(tool("c++filt"), name).stdout.split("(")
        return f"{'void *' if 'new' in operator else 'void'} ({', '.join(['size_t'] * len(parameters.split(',')))})"
    return next((found.expand(other) for pattern, other in DECLARED_AS.items()
                 if (found := re.fullmatch(pattern, name))), name)


def real_shapes(box, names):
    source = [f"#include <{header}.h>" for header in HEADERS]
    source += [f"__typeof__({declaration(box, name)}) *pointer_to_{name};" for name in names]
    box.run(tool("gcc"), "-g", "-O", "-w", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2", "-shared",
            "-xc", "-", "-o", "real.so", input="\n".join(source))
    return shapes(box, "real.so", {name: f"*pointer_to_{name}" for name in names})


def holds(ours, real):
    return isinstance(real, int) and isinstance(ours, int) and ours >= real


def misfits(box, library):
    """The wrappers that would lose a part of an argument or of the result."""
    exported = symbols(box, library)
    exported = {name: versions for name, versions in exported.items() if not name.startswith(("__asan_", "__lsan_"))}
    real = real_shapes(box, exported)
    # The exported names of printf's family are jumps to wrap_NAME.
    places = {f"{name}@{version}": f"wrap_{name}" if re.fullmatch(r"(__)?[df]?printf(_chk)?", name) else address
              for name in exported for version, address in exported[name].items()}
    found = set()
    for symbol, (our_result, ours, we_are_variadic) in shapes(box, library, places).items():
        name = symbol.partition("@")[0]
        result, parameters, is_variadic = real[name]
        if is_variadic and name in MOST_ARGUMENTS:
            parameters, is_variadic = parameters + [8] * (MOST_ARGUMENTS[name] - len(parameters)), False
        if (len(ours) < len(parameters) or is_variadic != we_are_variadic or not holds(our_result, result)
                or not all(map(holds, ours, parameters))):
            found.add(name)
    return found


def test_each_wrapper_fits_glibc_s_prototype(box):
    assert misfits(box, LIBRARY) == set()


def test_a_wrapper_that_does_not_fit_is_found(box):
    wrong = {"getnameinfo", "__recvfrom_chk", "difftime", "strtod", "ldiv", "fscanf"}
    source = '#include "preload/hooks/wrapper.h"\n' + "".join(
        f"ANY_WRAPPER({name}) {{ return ANY_REAL({name})(ANY_ARGUMENTS); }}\n" for name in [*wrong, "recvfrom"])
    box.run(tool("gcc"), "-g", "-O", "-D_GNU_SOURCE", f"-I{ROOT}", "-shared", "-fPIC", "-xc", "-", "-o", "wrong.so",
            input=source)
    assert misfits(box, "wrong.so") == wrong


def several_versions(box, library=LIBRARY, compiler="gcc"):
    """{name: versions} of the wrapped functions that have other code under another version."""
    libc = box.run(tool(compiler), "-print-file-name=libc.so.6").stdout.strip()
    wrapped = symbols(box, library)
    return {name: set(versions) for name, versions in symbols(box, libc).items()
            if name in wrapped and len(set(versions.values())) > 1}


def assert_versions_are_glibc_s(box, library, compiler):
    """A wrapper without a version would take the calls of all, and one that is not exported is passed by."""
    wrapped = symbols(box, library)
    found = several_versions(box, library, compiler)
    assert "quick_exit" in found
    for name, versions in found.items():
        ours = wrapped[name]
        assert ours.keys() <= versions | {version.lstrip("@") for version in versions}, name
        assert len(set(ours.values())) == len(ours), name
        assert f" {name}(" in re.sub(r"\W(?=\w+\()", " ", (SOURCES / "versions.c").read_text()), name


def test_a_function_with_several_versions_has_a_wrapper_for_each_or_none(box):
    assert_versions_are_glibc_s(box, LIBRARY, "gcc")


@pytest.fixture(params=["current", "oldest", "none"])
def versioned(request, box):
    """The program, bound to these versions, and how it ends by itself."""
    if request.param == "current":
        built = program("versions")
    elif request.param == "oldest":
        lines = [f".symver {name}, {name}@{version};" for name, versions in several_versions(box).items()
                 for version in versions if not version.startswith("@")]
        built = box.compile("versions.c", f'-DVERSIONS="{"".join(lines)}"')
    else:
        # Linked against a library without versions, which is empty when the program runs.
        stubs = "".join(f"void {name}(void) {{}}" for name in several_versions(box))
        stub = (tool("gcc"), "-w", "-shared", "-xc", "-", "-o", box.path / "stubs.so")
        box.run(*stub, input=stubs)
        built = box.compile("versions.c", box.path / "stubs.so")
        box.run(*stub, input="")
    alone = box.run(built, "all", status=7)
    if request.param != "none":
        assert ("a thread-local was destroyed" in alone.stdout) == (request.param == "oldest")
    return built, alone


def test_a_call_reaches_the_version_that_it_was_linked_to(box, versioned):
    built, alone = versioned
    run = box.profile(built, "all", status=7)
    assert (run.stdout, run.stderr) == (alone.stdout, "")
    assert run.processes[0]["ending"] == {"kind": "exit", "status": 7}


def test_and_so_it_does_after_an_attach(box, versioned):
    built, alone = versioned
    host = box.start(built, "all")
    before = "".join(f"{line}\n" for line in iter(host.read_line, "ready"))
    job = begin(box, host.pid)
    assert f"{before}ready\n{host.finish(7).stdout}" == alone.stdout
    assert job.finish().processes[0]["ending"] == {"kind": "exit", "status": 7}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """What each case prints without libprof."""
    return {case: Box(tmp_path_factory.mktemp(case)).run(CASES[case], case) for case in CASES}


@pytest.mark.parametrize("case, settings", [
    pytest.param(case, settings, id=f"{case}-{name}") for case in CASES for name, settings in SETTINGS.items()
    if case != "all_files" or not settings])
def test_a_call_has_the_same_result_outputs_and_errno(box, alone, case, settings):
    run = box.profile(CASES[case], case, **settings)
    assert (run.stdout, run.stderr) == (alone[case].stdout, alone[case].stderr)


def test_each_wrapper_is_called_and_reaches_the_next_definition(box):
    """A library behind libprof notes each call, and passes it on to glibc or the C++ runtime."""
    real = {name for library in ("libc.so.6", "libstdc++.so.6")
            for name in symbols(box, box.run(tool("g++"), f"-print-file-name={library}").stdout.strip())}
    names = symbols(box, LIBRARY).keys() & real
    (box.path / "called").mkdir()
    notes = box.compile("notes_calls.c", "-shared", "-fPIC", f'-DFOLDER="{box.path}/called/"',
                        "-DNAMES=" + " ".join(f"NOTES({name})" for name in names))
    for case in CASES:
        box.profile(CASES[case], case, preload=(LIBRARY, notes))
    box.profile(program("operators"), "each_delete", preload=(LIBRARY, notes))
    assert names - {path.name for path in (box.path / "called").iterdir()} == SERVED_OTHERWISE


def from_text(box, name, text, *flags):
    (box.path / f"{name}.c").write_text(text)
    return box.compile(box.path / f"{name}.c", "-w", *flags)


def test_a_program_s_own_execve_may_be_built_on_syscall(box):
    built = from_text(box, "host", """
        #include <sys/syscall.h>
        #include <unistd.h>
        int execve(const char *path, char *const words[], char *const variables[]) {
            return syscall(SYS_execve, path, words, variables); }
        int main(void) { return execve("/bin/echo", (char *[]){"echo", "hello", NULL}, environ); }""", "-rdynamic")
    assert [process["ending"]["kind"] for process in box.compare(built).processes] == ["exec", "exit"]


def test_reallocarray_goes_to_a_program_s_own_realloc(box):
    built = from_text(box, "host", """
        #include <stdlib.h>
        int main(void) { return !reallocarray(malloc(8), 100, 100); }""", "-l:libjemalloc_pic.a", "-lm")
    assert box.compare(built).process["own_malloc"]


def test_sized_frees_reach_an_allocator_that_has_them(box):
    library = from_text(box, "sized", """
        #include <stdio.h>
        #include <stdlib.h>
        void free_sized(void *block, size_t size) { printf("%zu\\n", size); free(block); }
        void free_aligned_sized(void *block, size_t alignment, size_t size) {
            printf("%zu %zu\\n", alignment, size); free(block); }""", "-shared", "-fPIC")
    run = box.profile(program("heap"), "sized_frees", preload=(LIBRARY, library))
    assert (run.stdout, allocated(run, "sized_frees")) == ("40\n64 128\n", (2, 168, 0))


def test_the_next_library_s_execv_may_call_execve(box):
    library = from_text(box, "next", """
        #include <unistd.h>
        int execv(const char *path, char *const words[]) {
            write(1, "seen\\n", 5); return execve(path, words, environ); }""", "-shared", "-fPIC")
    static = from_text(box, "static", "int main(void) { return 0; }", "-static")
    built = from_text(box, "host", """
        #include <unistd.h>
        int main(int count, char **words) { execv("/etc/passwd", words); return execv(words[1], words + 1); }""")
    process = box.compare(built, static, preload=(LIBRARY, library)).process
    assert (process["ending"]["kind"], [entry["count"] for entry in process["unprofiled"]]) == ("exec", [1])


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_recording_goes_on_after_an_allocator_s_operator_throws(box, allocator):
    run = box.profile(program("operators"), "out_of_memory", preload=(LIBRARY, allocator))
    assert (run.stdout, allocated(run, "after_failure")) == ("handler\ncaught\n", (1, 77, 77))
