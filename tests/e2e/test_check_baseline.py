"""`analyzer check` against a baseline."""
import json
import re
import shutil

import pytest
from checking import GROWING, SAMPLES, as_windows_saves_it, check, line_of, refusal, save_baseline, write_json
from harness import SOURCES

pytestmark = pytest.mark.quick

BASELINE = ("--baseline", "memory.json")
KERNEL_S = ("peak-rss-bytes", "peak-pss-bytes")
EXACT = (*BASELINE, "--tolerance", "0")


def rebuilt(box, *flags, old="", new="", compiler="gcc", name="growing"):
    """growing, from another folder and with its lines moved."""
    source = box.path / "elsewhere.c"
    source.write_text("\n" * 50 + (SOURCES / "growing.c").read_text().replace(old, new))
    return box.compile(source, *flags, compiler=compiler, name=name)


def test_twenty_runs_of_an_unchanged_program_pass_at_zero_tolerance(box):
    save_baseline(box, "--", GROWING, "leak")
    before = (box.path / "memory.json").stat()
    for _ in range(20):
        verdict = check(box, *EXACT, "--", GROWING, "leak")
        assert [entry["difference"] for entry in verdict["checks"] if entry["metric"] not in KERNEL_S] == [0] * 6
    after = (box.path / "memory.json").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_real_program_passes_at_zero_tolerance(box):
    command = ("sqlite3", ":memory:", "create table t as select value from generate_series(1, 20000)")
    save_baseline(box, "--", *command)
    assert (box.path / "memory.json").stat().st_size < 5000
    for _ in range(3):
        check(box, *EXACT, "--", *command)


def test_a_baseline_whose_threads_overlapped_judges_a_run_whose_threads_did_not(box):
    baseline = save_baseline(box, "--", GROWING)
    baseline["programs"]["growing"]["peak-bytes"]["error"] = 100_000
    write_json(box, "memory.json", baseline)
    assert check(box, *BASELINE, "--", GROWING).named("peak-bytes of growing")["limit"] == 1_020_000 + 200_000


def test_a_seeded_leak_fails_and_names_the_function(box):
    save_baseline(box, "--", GROWING)
    verdict = check(box, *BASELINE, "--", GROWING, "leak", status=1)
    assert verdict.failed == ["leak-bytes of growing", "new leak sites of growing"]
    (culprit,) = verdict.named("new leak sites of growing")["culprits"]
    assert (culprit["function"], culprit["caller"], culprit["new"]) == ("lose_blocks", "handle_request", 640)
    assert culprit["file"].endswith("growing.c") and "calloc(1, LOST_BYTES)" in \
        (SOURCES / "growing.c").read_text().splitlines()[culprit["line"] - 1]


def test_a_tenth_more_peak_fails_and_names_the_function(box):
    save_baseline(box, "--", GROWING)
    text = box.analyzer("check", *BASELINE, "--", GROWING, "index", status=1).stdout
    assert re.search(r"peak-bytes of growing\n  limit 1,071,000, actual 1,120,000, difference \+49,000 bytes.*\n.*\n"
                     rf"  19\.5 KiB +117 KiB +\+97\.7 KiB  build_index \(growing\.c:{line_of('malloc(bytes)')}\)", text)
    assert "load_rows" not in text


def test_a_new_leak_site_fails_whatever_the_tolerance(box):
    save_baseline(box, "--", GROWING, "leak")
    loose = (*BASELINE, "--tolerance", "1000%", "--")
    verdict = check(box, *loose, GROWING, "leak", "retry", status=1)
    assert verdict.failed == ["new leak sites of growing"]
    assert [row["caller"] for row in verdict.named("new leak sites of growing")["culprits"]] == ["handle_retry"]
    # Fewer bytes than before, but from another function.
    assert set(check(box, *loose, GROWING, "tree", status=1).culprits("new leak sites of growing")) == {
        "lose_tree", "make_leaf"}
    line = "        keep(calloc(1, LOST_BYTES));\n"
    second_line = rebuilt(box, old=line, new=line + "    keep(malloc(8));\n")
    verdict = check(box, *loose, second_line, "leak", status=1)
    assert [row["new"] for row in verdict.named("new leak sites of growing")["culprits"]] == [640, 8]


@pytest.mark.parametrize("compiler, flags", [("gcc", "-O0"), ("clang", "-O2"), ("gcc", "-O2 -no-pie -g0")])
def test_a_rebuild_gives_the_same_file(box, compiler, flags):
    first = rebuilt(box, *flags.split(), compiler=compiler)
    box.analyzer("check", "--save-baseline", "memory.json", "--", first, "leak")
    saved, stored = (json.loads(path.read_text())["programs"]
                     for path in (box.path / "memory.json", SAMPLES / "baseline-2.json"))
    resident = [programs["growing"].pop("peak-rss-bytes")["high"] for programs in (saved, stored)]
    assert saved["growing"].pop("peak-pss-bytes")["low"] <= resident[0]
    assert saved == stored and resident[0] == pytest.approx(resident[1], abs=1 << 20)


def test_a_known_leak_stays_known_when_a_tail_call_hides_its_caller(box):
    save_baseline(box, "--", GROWING, "leak")
    optimised = rebuilt(box, "-O2", "-foptimize-sibling-calls")
    check(box, *EXACT, "--", optimised, "leak")
    baseline = save_baseline(box, "--", optimised, "leak")
    assert list(baseline["programs"]["growing"]["leak-sites"]) == ["lose_blocks < main"]


def test_unnamed_frames_match_by_module(box):
    saved = save_baseline(box, "--", rebuilt(box, "-O0", "-s"), "leak")
    assert list(saved["programs"]["growing"]["leak-sites"]) == ["[growing]"]
    stripped = rebuilt(box, "-O2", "-s")
    check(box, *EXACT, "--", stripped, "leak")
    assert check(box, *BASELINE, "--", stripped, "index", status=1).culprits("peak-bytes of growing") == ["[growing]"]


def test_the_sample_baseline_still_reads_in_any_dress(box):
    profile = box.profile(GROWING, "leak", "index", EVENTS="+leaks").output
    verdict = check(box, "--baseline", SAMPLES / "baseline-1.json", profile, status=1)
    assert verdict.failed == ["peak-bytes of growing", "alloc-bytes of growing"]
    assert check(box, "--baseline", as_windows_saves_it(box, SAMPLES / "baseline-1.json"), profile, status=1) == verdict


def test_a_saved_profile_serves_as_a_baseline_without_its_binary(box):
    old = rebuilt(box, "-O0", name="growing.old")
    box.analyzer("save", "-o", "memory.json", box.profile(old, "leak", EVENTS="+leaks").output)
    old.unlink()
    assert check(box, *EXACT, "--", GROWING, "leak")["warnings"] == [
        "growing was compared with the baseline's growing.old."]
    (culprit,) = check(box, *BASELINE, "--", GROWING, "chatty", status=1).named("alloc-count of growing")["culprits"]
    assert (culprit["function"], culprit["old"], culprit["new"]) == ("format_message", 200, 400)


def test_a_small_programs_growth_does_not_hide_behind_a_large_one(box):
    rebuilt(box, old="ROW_BYTES = 1000", new="ROW_BYTES = 50000", name="large")
    script = ("--ignore-process", "^sh$", "--", "sh", "-c", f"./large; {GROWING} $0; true")
    assert list(save_baseline(box, *script, "plain")["programs"]) == ["growing", "large"]
    failed = check(box, *BASELINE, *script, "index", status=1).failed
    assert failed == ["peak-bytes of growing", "alloc-bytes of growing", "peak-total-bytes of growing"]


@pytest.mark.parametrize("tolerances, limits", [
    ([], (1_071_000, 1_092_000, 1261)),
    (["10%"], (1_122_000, 1_144_000, 1321)),
    (["0.5 %"], (1_025_100, 1_045_200, 1207)),
    (["100kB"], (1_120_000, 1_140_000, 1201 + 100_000 // (1_040_000 // 1201))),
    (["alloc-count=7", "peak-bytes=1KiB", "0%"], (1_021_024, 1_040_000, 1208)),
    (["alloc-bytes=100%"], (1_071_000, 2_080_000, 1261)),
])
def test_tolerances(box, tolerances, limits):
    profile = box.profile(GROWING).output
    verdict = check(box, "--baseline", profile, *(f"--tolerance={text}" for text in tolerances), profile)
    assert tuple(entry["limit"] for entry in verdict["checks"][:3]) == limits


def test_several_runs_give_a_range(box):
    for word in ("quiet", "chatty", "plain"):
        box.profile(GROWING, word, OUTPUT="runs/")
    saved = save_baseline(box, "runs")
    count = saved["programs"]["growing"]["alloc-count"]
    assert (saved["runs"], count["low"], count["high"], count["functions"]["format_message"]) == (3, 1001, 1401, 400)
    # Named one by one, each run is judged apart.
    verdict = check(box, *EXACT, *(box.path / "runs").iterdir())
    entry = verdict.named("alloc-count of growing")
    assert (entry["baseline"], entry["actual"]) == ({"low": 1001, "high": 1401}, 1401)
    assert not any("added together" in warning for warning in verdict["warnings"])
    assert "peak-bytes of growing" in check(box, *EXACT, "--", GROWING, "index", status=1).failed


def test_runs_repeats_the_command(box):
    script = f"if [ -e ran ]; then exec {GROWING} chatty; fi; : >ran; exec {GROWING}"
    saved = save_baseline(box, "--runs", "3", "--process", "^growing$", "--", "sh", "-c", script)
    count = saved["programs"]["growing"]["alloc-count"]
    assert (saved["runs"], count["low"], count["high"]) == (3, 1201, 1401)


def test_a_function_too_small_for_the_file_is_still_blamed(box):
    names = [f"f{index}" for index in range(40)]
    source = box.path / "many.c"
    source.write_text("#include <stdlib.h>\n" +
                      "".join(f"void {name}(int n) {{ free(malloc(n)); }}\n" for name in names) +
                      "int main(int argc, char **argv) {" +
                      "".join(f"{name}({100 + size});" for size, name in enumerate(names)) +
                      "if (argc > 1) f0(9000); }")
    many = box.compile(source)
    figure = save_baseline(box, "--", many)["programs"]["many"]["alloc-bytes"]
    assert (len(figure["functions"]), figure["others"]) == (20, 119)
    (culprit,) = check(box, *BASELINE, "--", many, "more", status=1).named("alloc-bytes of many")["culprits"]
    assert (culprit["function"], culprit["old"], culprit["old_is_bound"]) == ("f0", 119, True)


def test_nothing_else_changes_a_baseline_or_a_profile(box):
    (profile,) = box.profile(GROWING).files
    save_baseline(box, profile)
    before = [(box.path / "memory.json").read_bytes(), profile.read_bytes()]
    check(box, *BASELINE, "--", GROWING, "index", status=1)
    assert "overwrite" in refusal(box, *BASELINE, "-o", "memory.json", profile)
    assert "no baseline was saved" in refusal(box, "--save-baseline", "memory.json", "--", GROWING, "fail")
    assert "is a profile" in refusal(box, "--save-baseline", profile, shutil.copy(profile, box.path / "copy.json"))
    assert [(box.path / "memory.json").read_bytes(), profile.read_bytes()] == before


@pytest.mark.parametrize("old, new, message", [
    ('"peak-bytes"', '"peak_bytes"', "growing: unknown key 'peak_bytes'; did you mean 'peak-bytes'?"),
    ('"high": 1211', '"hihg": 1211', "alloc-count: unknown key 'hihg'; did you mean 'high'?"),
    ('"high": 1211', '"high": 12', '"low" is above "high"'),
    ('"lines": 1', '"lines": "1"', '"lines" must be a whole number'),
    ('"version": 1', '"version": 4', "upgrade"),
    ('  "programs"', '<<<<<<< HEAD\n  "programs"', "line 3"),
])
def test_a_damaged_baseline_is_refused(box, old, new, message):
    (box.path / "memory.json").write_text((SAMPLES / "baseline-1.json").read_text().replace(old, new))
    error = refusal(box, *BASELINE, "--", GROWING)
    assert "memory.json: " in error and message in error


def test_a_baseline_that_lacks_a_figure_is_refused(box):
    baseline = json.loads((SAMPLES / "baseline-1.json").read_text())
    del baseline["programs"]["growing"]["peak-bytes"]
    assert "peak-bytes: it is missing" in refusal(box, "--baseline", write_json(box, "b.json", baseline), "--", GROWING)
