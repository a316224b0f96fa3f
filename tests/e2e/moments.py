"""What the tests of times share."""
import json
import socket

from harness import ROOT, program, tool, wait_until

MOMENTS = program("moments")
IMPORTER = """
import {analyzeTrace} from "@paulirish/trace_engine/analyze-trace.mjs";
const {data} = (await analyzeTrace(process.env.TRACE)).parsedTrace;
const threads = [...data.Renderer.processes.values()].flatMap((each) => [...each.threads.values()]);
const tracks = threads.map((thread) => ({name: thread.name, slices: thread.entries.map((entry) =>
    ({...entry, depth: data.Renderer.entryToNode.get(entry)?.depth ?? null}))}));
console.log(JSON.stringify({tracks, arrows: data.Flows.flows}));
"""


def moments(run):
    """The times that the program printed, from the start of its profile."""
    start_ns = run.processes[0]["start_monotonic_ns"]
    return {what: int(time) - start_ns for what, time in map(str.split, run.stdout.splitlines())}


def import_trace(box, profile, *options):
    """The trace as Chrome's developer tools read it. They give no depth to a slice that does not nest."""
    box.analyzer("--trace", "-o", "trace.json", *options, profile)
    run = box.run(tool("node"), "--input-type=module", "-e", IMPORTER, cwd=ROOT, env={"TRACE": box.path / "trace.json"})
    trace = json.loads(run.stdout)
    loose = [each for track in trace["tracks"] for each in track["slices"] if each["depth"] is None]
    assert not loose, loose
    return trace


def start_redis(box, start, *launcher):
    """Returns the job and a client's options."""
    job = start(*launcher, tool("redis-server"), "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                "--enable-debug-command", "yes")

    def is_up():
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(box.path / "redis.sock")) == 0

    wait_until(is_up, "redis to listen")
    return job, ("-s", "redis.sock")
