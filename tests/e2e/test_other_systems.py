"""The library needs nothing of the target but glibc 2.28. scripts/test-on and scripts/test-archive try real systems."""
import importlib
import re

import pytest

from harness import LIBRARY, Box, allocated, program, tool

# In glibc 2.28 these are in libpthread or libdl, under an older version.
MOVED_INTO_LIBC = {"dladdr", "dladdr1", "dlopen", "dlsym", "dlvsym", "pthread_attr_getstacksize", "pthread_key_create",
                   "pthread_condattr_setpshared", "pthread_getcpuclockid", "pthread_setspecific"}
LATER_WRAPPERS = {"_Fork", "epoll_pwait2", "execveat", "pidfd_spawn", "pidfd_spawnp", "pthread_clockjoin_np",
                  "pthread_cond_clockwait", "pthread_mutex_clocklock", "pthread_rwlock_clockrdlock",
                  "pthread_rwlock_clockwrlock", "sem_clockwait"}

WITHOUT_FIND_OBJECT = {
    "heap": "each_function_is_recorded_once_under_its_own_name",
    "stacks": "stack_goes_on_through_a_signal_handler deep_stack_is_whole",
    "locks": "locks_are_named_by_symbol_or_by_origin",
    "leaks": "what_is_lost the_report_names_the_function",
    "loading": """plugins_come_and_go_while_threads_allocate two_plugins_at_one_address_keep_their_own_names
        forty_plugins_with_thread_locals c_host_with_a_cpp_plugin_that_unwinds""",
}

for module, names in WITHOUT_FIND_OBJECT.items():
    for name in names.split():
        globals()[f"test_{name}"] = getattr(importlib.import_module(f"test_{module}"), f"test_{name}")


class OldLoaderBox(Box):
    def start_profiled(self, *command, preload=(LIBRARY,), **options):
        return super().start_profiled(*command, preload=(preload[0], program("libold_loader.so"), *preload[1:]),
                                      **options)


@pytest.fixture
def box(tmp_path):
    box = OldLoaderBox(tmp_path)
    yield box
    box.close()


def symbols(box, which):
    lines = box.run(tool("nm"), "--dynamic", f"--{which}-only", "--format=just-symbols", LIBRARY).stdout.split()
    return [line.partition("@")[::2] for line in lines]


def test_every_function_that_it_calls_is_in_glibc_2_28(box):
    newer = {name for name, version in symbols(box, "undefined")
             if (minor := re.match(r"GLIBC_2\.(\d+)", version)) and int(minor[1]) > 28}
    assert newer <= MOVED_INTO_LIBC


def test_a_wrapper_with_no_real_function_cannot_be_found_by_name(box):
    assert {name for name, version in symbols(box, "defined") if re.match(r"GLIBC_2\.3\d", version)} == LATER_WRAPPERS
    assert not {name for name, version in symbols(box, "defined") if not version or version[0] == "@"} & LATER_WRAPPERS


def test_code_that_names_no_version_keeps_its_kind_of_condition(box):
    box.run(tool("gcc"), "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-o", "bare.so", input="""
        #include <pthread.h>
        int use(void) {
            static pthread_mutex_t mutex; pthread_cond_t condition; struct timespec past = {0};
            pthread_cond_init(&condition, 0); pthread_mutex_lock(&mutex);
            pthread_cond_timedwait(&condition, &mutex, &past);
            return pthread_cond_signal(&condition) || pthread_cond_destroy(&condition); }""")
    box.run(tool("gcc"), "-xc", "-", "-xnone", box.path / "bare.so", "-o", "host",
            input="int use(void); int main(void) { return use(); }")
    assert box.compare(box.path / "host").process["ending"] == {"kind": "exit", "status": 0}


def test_it_loads_no_libunwind_and_uses_none_that_the_host_has(box):
    needed = re.findall(r"NEEDED +(\S+)", box.run(tool("objdump"), "--private-headers", LIBRARY).stdout)
    assert {name for name in needed if not name.startswith("ld-linux")} == {"libc.so.6", "libgcc_s.so.1"}
    assert not [name for name, _ in symbols(box, "undefined") + symbols(box, "defined") if re.match("_U[^n]", name)]


def test_it_calls_none_of_the_host_s_replacements_for_libc(box):
    """They are in the executable, as a sanitizer's may be."""
    replaced = "".join(f"void {name}(void) {{ if (in_main) __builtin_trap(); }}"
                       for name in ("memchr", "memmove", "strrchr", "strspn", "clock_gettime", "sigprocmask"))
    box.run(tool("gcc"), "-g", "-w", "-fno-builtin", "-rdynamic", "-xc", "-", "-o", "host", input=f"""
        void *malloc(unsigned long); int usleep(unsigned); static int in_main; {replaced}
        int main(void) {{ in_main = 1; return !malloc(55) || usleep(1000); }}""")
    assert allocated(box.compare(box.path / "host"), "main") == (1, 55, 55)
