"""Reads the figures out of each of the analyzer's outputs.

A reader returns a dict from a quantity, such as ("total", "blocked") or ("lock", NAME, "p99"), to its value: a number,
a Range if the output rounds it, or None if the output says that it is not known.
"""
import gzip
import json
import re
from collections import Counter, namedtuple
from pathlib import Path
from xml.etree import ElementTree

from harness import Folded, tool

UNITS = {"": 1, "B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
FIGURE = r"(?:\?|[\d,.]+(?: (?:[KMG]iB|B|[num]?s)\b)?)"
LOCK_KEYS = {"waited": "wait_ns", "acquired": "acquired", "contended": "contended", "mean": "mean_wait_ns",
             "p50": "p50_wait_ns", "p95": "p95_wait_ns", "p99": "p99_wait_ns", "max": "max_wait_ns"}
PPROF_TYPES = {"alloc_objects": "alloc-count", "alloc_space": "alloc-bytes", "inuse_objects": "live-count",
               "inuse_space": "live-bytes", "peak_space": "peak-bytes", "leak_objects": "leak-count",
               "leak_space": "leak-bytes", "temp_objects": "temp-count", "mapped_space": "mapped-bytes",
               "contentions": "lock-wait-count", "delay": "lock-wait", "pool_alloc_space": "pool-alloc-bytes",
               "pool_inuse_space": "pool-live-bytes", "retained_space": "retained-bytes"}

LONGEST_LIST = 40

Range = namedtuple("Range", "low high")


def agrees(value, exact):
    return exact is not None and (value.low <= exact <= value.high if isinstance(value, Range) else value == exact)


def parse(text):
    """The values that are printed as this text."""
    if text in ("?", "–"):
        return None
    number, _, unit = text.replace(",", "").partition(" ")
    half = UNITS[unit] * 10 ** -len(number.partition(".")[2]) / 2
    return Range(float(number) * UNITS[unit] - half - 0.01, float(number) * UNITS[unit] + half + 0.01)


def unique(pairs):
    """Two locks, or two images' threads, may have one name. Those cannot be told apart, and are left out."""
    pairs = list(pairs)
    counts = Counter(key for key, _ in pairs)
    return {key: value for key, value in pairs if counts[key] == 1}


def resolution(text):
    found = re.search(rf"resolution of ({FIGURE}) for what adds up and of ({FIGURE}) for the levels", text)
    return {("resolution",): found and found.groups()}


def of_json(report, process=None):
    """With a process's id, only what the report has of that one."""
    totals = next(each for each in report["processes"] if each["id"] == process) if process else report
    figures = {("total", metric): value for metric, value in totals["totals"].items()}
    threads = [thread for thread in report["threads"] if not process or thread["pid"] == totals["pid"]]
    figures |= unique((("thread", f"{thread['role']}/{thread['tid']}", name), value) for thread in threads
                      for name, value in {**thread, **thread["totals"],
                                          "stalled": thread["blocked_ns"] - thread["idle_ns"]}.items())
    if process:
        return figures
    figures |= unique((("lock", lock["name"], name), lock[key]) for lock in report["locks"]
                      for name, key in LOCK_KEYS.items())
    for memory in report["memory"][:1]:
        (own,) = [each["totals"] for each in report["processes"] if each["id"] == memory["id"]]
        figures |= {("largest", metric): value for metric, value in own.items()}
    idle_ns = sum(site["value"] for site in report["idle"])
    if len(report["idle"]) < LONGEST_LIST:
        figures[("idle",)] = idle_ns
    tables = {**report["sites"], "idle": report["idle"], "stalls": report["stalls"]}
    figures |= unique((("site", table, site["place"], site.get("kind")), site["value"])
                      for table, sites in tables.items() for site in sites)
    return figures | resolution(" ".join(report["warnings"]))


def section(text, title):
    found = re.search(rf"^{title}(?:  .*)?\n((?:.+\n)+)", text, re.M)
    return found[1] if found else ""


def table_rows(text, title):
    return [re.split(r"  +", line.strip()) for line in section(text, title).splitlines()[1:]]


def spelt_out(name, names):
    """The text shortens a long name in its middle."""
    start, _, end = name.partition("...")
    found = [each for each in names if each.startswith(start) and each.endswith(end)]
    return name if name in names or not found else found[0] if len(found) == 1 else None


def of_text(text, report):
    """The report gives it only names."""
    totals = section(text, "Totals")
    patterns = {"peak-bytes": "heap peak +(F)", "alloc-bytes": "allocated +(F)", "alloc-count": "in (F) allocation",
                "temp-count": "(F) temporary", "live-bytes": "not freed +(F)", "live-count": "not freed +F +in (F)",
                "leak-bytes": "leaked +(F)", "leak-count": "leaked +F +in (F)", "mapped-bytes": "mapped +(F)",
                "blocked": "blocked +(F)", "lock-wait": "lock waits +(F)", "lock-wait-count": "in (F) wait",
                "cpu": "on a CPU +(F)"}
    figures = {("total", metric): parse(found[1]) for metric, pattern in patterns.items()
               if (found := re.search(pattern.replace("F", FIGURE), totals))}
    if (found := re.search(rf"of which ({FIGURE}) idle", totals)) and len(report["idle"]) < LONGEST_LIST:
        figures[("idle",)] = parse(found[1])
    peaks = [("peak-rss-bytes", "^  resident .* up to (F)"), ("peak-rss-bytes", "^Resident memory at its peak  (F)"),
             ("peak-total-bytes", "^Heap and mappings at their joint peak  (F)")]
    for metric, pattern in peaks:
        if found := re.search(pattern.replace("F", FIGURE), text, re.M):
            assert figures.setdefault(("largest", metric), parse(found[1])) == parse(found[1])
    locks = [lock["name"] for lock in report["locks"]]
    threads = [f"{thread['role']}/{thread['tid']}" for thread in report["threads"]]
    figures |= unique((("lock", lock, name), parse(cell)) for row in table_rows(text, "Locks")
                      if len(row) == len(LOCK_KEYS) + 1 and (lock := spelt_out(row[-1], locks))
                      for name, cell in zip(LOCK_KEYS, row))
    columns = ["lifetime_ns", "cpu_ns", "runqueue_ns", "stalled", "idle_ns", "unexplained_ns", "alloc-bytes"]
    figures |= unique((("thread", thread, name), parse(cell)) for row in table_rows(text, "Threads")
                      if "/" in row[0] and threads.count(thread := spelt_out(row[0], threads)) == 1
                      for name, cell in zip(columns, row[1:]))
    return figures | resolution(text)


def of_check(verdict):
    return {("total", check["metric"]): check["actual"] for check in verdict["checks"]}


def of_diff(diff, side):
    return {("total", metric): values[side] for metric, values in diff["totals"].items()}


def of_export(format, metric, is_time, run):
    """The total of one metric. Standard error says when there is none to give."""
    text = run.stdout
    if re.search("no data for the metric .*(not known|not measured|record it)", run.stderr):
        total = None
    elif format == "folded":
        lines = Folded.parse(text)
        total = lines.total()
        if is_time:  # each line is rounded to microseconds, and one that comes to none is left out
            total = Range((total - len(lines)) * 1000, (total + len(lines) + 100) * 1000)
    elif format == "speedscope":
        total = sum(sum(profile["weights"]) for profile in json.loads(text)["profiles"])
    elif format == "callgrind":
        total = int(re.search(r"^summary: (\d+)$", text, re.M)[1])
    else:
        total = parse(re.search(rf'class="heading".*, ({FIGURE})</text>', text)[1])
    return {("total", metric): total}


def read_varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def protobuf_fields(data):
    at = 0
    while at < len(data):
        key, at = read_varint(data, at)
        value, at = read_varint(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        yield key >> 3, value


def pprof_totals(packed):
    """By sample type."""
    fields = list(protobuf_fields(gzip.decompress(packed)))
    strings = [value.decode() for number, value in fields if number == 6]
    totals = {strings[dict(protobuf_fields(value))[1]]: 0 for number, value in fields if number == 1}
    for values in (dict(protobuf_fields(sample))[2] for number, sample in fields if number == 2):
        at = 0
        for name in totals:
            value, at = read_varint(values, at)
            totals[name] += value
    return totals


def of_pprof(packed):
    return {("total", PPROF_TYPES.get(name, name.replace("_", "-"))): total
            for name, total in pprof_totals(packed).items()}


class Page:
    """Shows pages under node, one at a time, as elements of XML."""

    def __init__(self, box):
        self.job = box.start(tool("node"), Path(__file__).with_name("page_runner.js"))

    def ask(self, **request):
        self.job.stdin.write(json.dumps(request).encode() + b"\n")
        self.job.stdin.flush()
        answer = json.loads(self.job.stdout.readline())
        assert "error" not in answer, answer["error"]
        return ElementTree.fromstring(answer["page"])

    def open(self, path):
        return self.ask(path=str(path))

    def show(self, unfold=False, **state):
        return self.ask(state=state, unfold=unfold)


def text_of(element):
    return "".join(element.itertext())


def choices(shown, picker):
    return [option.get("value") for option in shown.findall(f".//select[@id='{picker}']/option")]


def page_tiles(shown):
    return {("total", tile.get("id").removeprefix("total-")): parse(tile.find("b").text)
            for tile in shown.findall(".//a[@class='tile']")}


def page_memory(shown):
    return {("largest", "peak-rss-bytes"): parse(re.match(FIGURE, card.find("h3").text)[0])
            for card in shown.findall(".//section[h3]") if card.find("h2").text.endswith("at its peak")}


def page_sites(shown):
    """A row names its kind of wait first among its facts."""
    for sites in shown.findall(".//div[@data-sites]"):
        table = sites.get("data-sites")
        for name, value, facts, *_ in sites.findall("details/summary"):
            kind = text_of(facts).split(" · ")[0] if table in ("stalls", "idle") else None
            if not name.text.startswith("[") and not (kind or "").startswith("thread "):
                yield ("site", table, name.text, kind), parse(value.text)


def page_locks(shown):
    names = {"mean wait": "mean", "longest wait": "max"}
    for card in shown.findall(".//section[dl]"):
        for title, value in card.findall("dl/div"):
            name = names.get(text_of(title), text_of(title))
            if name in LOCK_KEYS:
                yield ("lock", card.find("h2/code").text, name), parse(value.text.split(" (")[0])


def page_threads(shown):
    for role, tid, lifetime, bar, cpu, blocked, wait, allocated in shown.findall(".//tbody/tr"):
        cells = {"lifetime_ns": lifetime.text, "cpu_ns": cpu.text, "blocked": blocked.text, "lock-wait": wait.text,
                 "alloc-bytes": allocated.text}
        for name, label in (("idle_ns", "idle"), ("lock_ns", "blocked on a lock")):
            found = re.search(rf"{label} ({FIGURE})", bar[0].get("aria-label"))
            cells[name] = found[1] if found else "0"
        for name, cell in cells.items():
            yield ("thread", f"{text_of(role)}/{tid.text}", name), parse(cell)


def of_page(page, state):
    overview, locks, threads = (page.show(view=view, **state) for view in ("overview", "locks", "threads"))
    return (page_tiles(overview) | unique(page_sites(overview)) | unique(page_sites(threads))
            | unique(page_locks(locks)) | unique(page_threads(threads)) | resolution(text_of(overview)))
