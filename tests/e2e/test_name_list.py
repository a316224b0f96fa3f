"""One list of names serves every command, a user can extend it, and stored baselines outlast its growth."""
import json

import pytest
from checking import SAMPLES, as_windows_saves_it, check, refusal, save_baseline, write_json
from harness import ROOT, program

pytestmark = pytest.mark.quick

NAMES = ("--names", SAMPLES / "names.txt")
# Saved when `check` took abseil, boost, TBB and Rust's library for sites.
STORED = SAMPLES / "baseline-2-libraries.json"
ALLOCATED, LEAK_SITES = "alloc-bytes of through_libraries", "new leak sites of through_libraries"


@pytest.fixture(scope="module")
def profiles(module_box):
    return {fault: module_box.profile(program("through_libraries"), fault, EVENTS="+leaks").output
            for fault in ("none", "table", "tasks", "config", "cache", "leak")}


@pytest.fixture(params=[1, 2], ids="version {}".format)
def stored(box, request):
    baseline = json.loads(STORED.read_text()) | {"version": request.param}
    figures = baseline["programs"]["through_libraries"]
    del figures["peak-rss-bytes"]  # the machine's
    if request.param == 1:
        del figures["peak-total-bytes"]
    return "--baseline", write_json(box, "stored.json", baseline)


def names(box, text):
    (box.path / "names.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return "--names", "names.txt"


def growth(verdict, name=ALLOCATED):
    return [(culprit["function"], culprit["old"], culprit["new"]) for culprit in verdict.named(name)["culprits"]]


def is_migrated(verdict):
    return any("fewer functions were wrappers" in warning for warning in verdict["warnings"])


@pytest.mark.parametrize("options, pool_site", [((), "pool_get"), (NAMES, "lose_from_pool")])
def test_every_command_has_the_same_sites(box, profiles, options, pool_site):
    leaks = {"lose_node": 64, "lose_in_callback": 48, "lose_string": 32, pool_site: 16}
    report = box.report(profiles["none"], *options)
    assert {site["function"]: site["value"] for site in report["sites"]["leak-bytes"]} == leaks
    assert check(box, "--max=leak-bytes=0", *options, profiles["none"], status=1).culprits("leak-bytes") == list(leaks)
    saved = save_baseline(box, *options, profiles["none"])["programs"]["through_libraries"]
    assert saved["leak-bytes"]["functions"] == leaks
    changes = json.loads(box.analyzer("diff", "--json", *options, profiles["none"], profiles["table"]).stdout)
    assert [(row["function"], row["difference"]) for row in changes["functions"]["alloc-bytes"]] == [
        ("load_table", 60000)]


@pytest.mark.parametrize("options", [(), NAMES])
def test_an_unchanged_program_passes_its_old_baseline(box, profiles, stored, options):
    verdict = check(box, *stored, *options, profiles["none"])
    assert verdict.named(LEAK_SITES)["actual"] == 0 and not is_migrated(verdict)


@pytest.mark.parametrize("fault, culprit, migrated", [("table", ("absl::resize", 210000, 270000), True),
                                                      ("tasks", ("tbb::allocate", 100100, 150100), True),
                                                      ("config", ("parse_config", 5000, 50000), False),
                                                      ("cache", ("fill_cache", 0, 90000), False)])
def test_growth_past_an_old_baseline_names_what_grew(box, profiles, stored, fault, culprit, migrated):
    verdict = check(box, *stored, profiles[fault], status=1)
    # What the C library allocates for a thread depends on its version.
    assert [row for row in growth(verdict) if row[0] != "main"] == [culprit]
    assert is_migrated(verdict) == migrated


def test_a_new_leak_through_a_known_library_function_is_new(box, profiles, stored):
    (culprit,) = check(box, *stored, profiles["leak"], status=1).named(LEAK_SITES)["culprits"]
    assert (culprit["function"], culprit["caller"], culprit["new"]) == ("boost::make_node", "lose_another", 8)


def test_a_renamed_program_is_known_by_its_old_sites(box, profiles, stored):
    baseline = json.loads((box.path / stored[1]).read_text())
    figures = baseline["programs"]["former"] = baseline["programs"].pop("through_libraries")
    figures["alloc-count"]["functions"] = {"absl::resize": 2}
    verdict = check(box, "--baseline", write_json(box, "renamed.json", baseline), profiles["none"])
    assert "through_libraries was compared with the baseline's former." in verdict["warnings"]


def test_a_user_may_extend_the_list_after_saving(box, profiles):
    save_baseline(box, profiles["none"])
    options = ("--baseline", "memory.json", "--tolerance=0", "--tolerance=peak-rss-bytes=1GiB",
               *names(box, "wrapper: ^(pool_get|lose_node|parse_config)$"))
    check(box, *options, profiles["none"])
    assert growth(check(box, *options, profiles["config"], status=1)) == [("parse_config", 5000, 50000)]
    assert check(box, *options, profiles["leak"], status=1).culprits(LEAK_SITES) == ["lose_another"]


@pytest.mark.parametrize("stored_bytes", [100, 400])
def test_a_wrapper_that_was_a_site_for_want_of_another_takes_no_other_stack(box, profiles, stored_bytes):
    baseline = save_baseline(box, profiles["none"])
    functions = baseline["programs"]["through_libraries"]["alloc-bytes"]["functions"]
    assert functions["tbb::allocate"] == 100
    functions["tbb::allocate"] = stored_bytes  # as with more workers
    verdict = check(box, "--baseline", write_json(box, "memory.json", baseline), profiles["tasks"], status=1)
    assert growth(verdict) == [("run_tasks", 100000, 150000)] and not is_migrated(verdict)


@pytest.mark.parametrize("text", ["wrapper: ^pool_get$ # ours", "\n  wrapper :pool_g\t\r# ours\r",
                                  "wrapper: ^(o)\\1$\nwrapper: ^p(o)\\1l_get"])
def test_a_line_may_be_typed_loosely(box, profiles, text):
    assert "lose_from_pool" in check(box, "--max=leak-bytes=0", *names(box, text), profiles["none"],
                                     status=1).culprits("leak-bytes")


def test_the_installed_list_and_a_windows_file_read_as_a_user_s(box, profiles):
    copy = as_windows_saves_it(box, NAMES[1])
    assert box.report(profiles["none"], "--names", ROOT / "analyzer/names/names.txt", "--names", copy) == box.report(
        profiles["none"], *NAMES)


@pytest.mark.parametrize("text, message", [
    ("#\n\nwraper: f", "line 3: unknown kind of name 'wraper'; did you mean 'wrapper'?"),
    ("pool::get", "line 1: 'pool::get' does not start with a kind"),
    ("lock: # later", "line 1: no pattern follows 'lock:'"),
    ("wrapper: f\r\nwrapper: get(", "line 2: Error while compiling regular expression"),
    ("wrapper: get|", "line 1: 'get|' matches the empty name"),
    ("wrapper: größe".encode("latin-1"), "line 1: it is not UTF-8 text"),
    ("#" * 65537, "it is larger than the limit of 64.0 KiB"),
], ids=range(7))
def test_a_bad_file_is_refused_before_the_command_runs(box, text, message):
    assert f"names.txt: {message}" in refusal(box, "--max=leak-bytes=0", *names(box, text), "--", "touch", "ran")
    assert not (box.path / "ran").exists()
