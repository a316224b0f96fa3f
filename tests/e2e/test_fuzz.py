"""A short seeded run of each target in tests/fuzz. LIBPROF_FUZZ_SECONDS makes it a long one with a new seed."""
import json
import lzma
import os
import re
import signal
import struct

import pytest
import variants
from corpus import unpack
from harness import ROOT, example, tool, wait_until

pytestmark = pytest.mark.slow

SECONDS = int(os.environ.get("LIBPROF_FUZZ_SECONDS", 0))
EVENTS = "+leaks,wall,alloc-latency"


def without_binaries(path, **changes):
    """A profile whose modules are nowhere, so that the time goes into our readers rather than libdw's."""
    profile = json.loads(path.read_text())
    for process in profile["processes"]:
        process.update(changes)
        for module in process["modules"]:
            module.update(path="/gone" + module["path"], build_id=module["build_id"][::-1])
    return json.dumps(profile, separators=(",", ":")).encode()


def profile_seeds(box):
    """Stored profiles, so that each short run starts alike. A long run adds today's."""
    yield without_binaries(ROOT / "tests/samples/profile-1-raw.json", profiler_code_bytes=4096,
                           ending={"kind": "exit", "status": 0, "time_ns": 1000})
    yield without_binaries(ROOT / "tests/samples/times-1.json")
    for name in ("memory_lost_owner", "idle_server", "deadlock_processes", "xz_threads"):
        yield without_binaries(unpack(name, box.path))
    if SECONDS:
        yield from live_profiles(box)


def live_profiles(box):
    stopped = start_blocky(box).stop()
    for index, run in enumerate((stopped, box.profile(example("leaky"), EVENTS=EVENTS))):
        box.analyzer("save", "-o", f"saved-{index}.json", run.output)
        yield without_binaries(run.files[0])
        yield without_binaries(box.path / f"saved-{index}.json")


def start_blocky(box):
    job = box.start_profiled(example("blocky"), 60, EVENTS=EVENTS)
    wait_until(lambda: '"hand-off"' in box.analyzer("save", "-o", "-", "--pid", job.pid, status=None).stdout, "a wait")
    return job


def ledger_seeds(box):
    start_blocky(box).stop(signal.SIGKILL)
    (path,) = box.ledgers.rglob("*.ledger")
    with open(path, "rb") as file:
        (cells,) = struct.unpack_from("I", file.read(24), 20)
        file.seek(0)
        ledger = file.read(cells * 64)
    # As in without_binaries.
    ledger = re.sub(rb"/(lib|usr|examples)", lambda match: match[0].upper(), ledger)
    for module in json.loads(box.analyzer("save", "-o", "-", box.ledgers).stdout)["processes"][0]["modules"]:
        ledger = ledger.replace(bytes.fromhex(module["build_id"]), bytes.fromhex(module["build_id"])[::-1])
    yield ledger


JIT_NAMES = ["JS:*get size /app/list.js:12:9", "Script:~ file:///app/a.js:1:1", "Builtin:ArrayPush", "julia_solve_12",
             "py::Parser.feed:/app/parser.py", "int app.Cache.put(java.lang.String, int)", "Lapp/Cache;put(I)I",
             "_ZN2ns5TableIiE4growEm.cold", "_RNvCs1234_5crate4main"]


def perf_map_seeds(_):
    yield from (f"1000 40 {name}\n".encode() for name in JIT_NAMES)
    yield b"0x1000 0x40 first\r\n1020 40 second\n1020 10 third\nffffffffffffffff 10 last\n"


def jitdump_seeds(_):
    def record(kind, time_ns, body):
        return struct.pack("IIQ", kind, 16 + len(body), time_ns) + body

    def load(kind, time_ns, address, size, name):
        return record(kind, time_ns, struct.pack("IIQQQQ", 1, 1, address, address, size, 7) + name.encode() + b"\0")

    header = struct.pack("6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 1, 0)
    lines = struct.pack("QQ", 0x1000, 2) + b"".join(struct.pack("QII", 0x1000 + i, i, 0) + b"a.js\0" for i in (0, 9))
    ours = 0x4C500000
    yield header + record(2, 1, lines) + load(0, 2, 0x1000, 0x40, JIT_NAMES[0]) + load(0, 700, 0x1020, 0x40, "rival")
    yield header + load(0, 2, 0x1000, 0x40, "moved") + record(1, 9, struct.pack("II5Q", 1, 1, 0, 0x1000, 0x2000, 64, 7))
    yield (header + load(0, 2, 0x1000, 0x40, "outer") + load(ours, 3, 0x1000, 8, "inlined") +
           record(ours + 1, 4, lines) + load(ours + 2, 800, 0x1000, 0, ""))


def binary_seeds(box):
    def changed(*options):
        box.run(tool("objcopy"), *options, binary, "changed")
        return (box.path / "changed").read_bytes()

    binary = box.compile("unwound.c", "-O2", "-ffunction-sections", "-fno-ipa-icf", "-Wl,--icf=all", "-fuse-ld=lld",
                         f"-ffile-prefix-map={box.path}=.")
    yield changed("--redefine-sym=make_large=je_malloc", "--redefine-sym=main=je_free")
    yield changed("--compress-debug-sections=zstd")
    (box.path / "symbols.xz").write_bytes(lzma.compress(changed("--only-keep-debug", "--strip-debug"),
                                                        check=lzma.CHECK_NONE))
    yield changed("--strip-all", "--add-section", ".gnu_debugdata=symbols.xz")


def line_seeds(_):
    return [b"localhost:6060", b"[::1]:80", b"127.0.0.1", b"Bearer token", b"Basic dXNlcjp0b2tlbg==",
            b"get(struct pool *pool, size_t size), put(pool, block); many(count, size, out)"]


def samples(pattern):
    return lambda _: [path.read_bytes() for path in sorted((ROOT / "tests/samples").glob(pattern))]


# The seeds, and the executions of a short run.
TARGETS = {
    "profile": (profile_seeds, 600),
    "ledger": (ledger_seeds, 300),
    "perf_map": (perf_map_seeds, 1500),
    "jitdump": (jitdump_seeds, 1500),
    "binary": (binary_seeds, 1000),
    "line": (line_seeds, 3000),
    "budget": (samples("budget-*.json"), 1000),
    "baseline": (samples("baseline-*.json"), 1000),
    "suppressions": (samples("*.supp"), 1000),
}


@pytest.mark.parametrize("target", TARGETS)
def test_reader_survives(box, target):
    make_seeds, runs = TARGETS[target]
    folder = variants.sanitized(box, f"tests/fuzz/{target}")
    seeds = box.path / "seeds"
    seeds.mkdir()
    for index, seed in enumerate(make_seeds(box)):
        (seeds / str(index)).write_bytes(seed)
    # A long run adds to what the last one found.
    corpus = folder / "corpus" / target if SECONDS else seeds
    corpus.mkdir(parents=True, exist_ok=True)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else [f"-runs={runs}", "-seed=1"]
    run = box.run(folder / "tests/fuzz" / target, *length, "-timeout=60", "-close_fd_mask=2", "-print_final_stats=1",
                  f"-artifact_prefix={folder}/{target}-", corpus, seeds, timeout=SECONDS + 600,
                  env={"G_DEBUG": "fatal-criticals", "G_SLICE": "always-malloc", "TMPDIR": box.path})
    executions = int(re.search(r"number_of_executed_units: (\d+)", run.stderr)[1])
    print(re.search(r"^Done .*", run.stderr, re.M)[0])
    assert executions >= runs
