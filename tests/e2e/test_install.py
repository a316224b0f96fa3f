"""Each way to install works from the files that git tracks, and leaves a profiler that an ordinary user can run."""
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, Folded, example, tool
from private_root import PrivateRoot
from variants import compiler, step

pytestmark = pytest.mark.slow

VERSION = re.search(r"^  version: '(.*)'", (ROOT / "meson.build").read_text(), re.M)[1]

COUNTED = """
#include <prof.h>
int main(void) {
    for (int i = 0; i < 7; i++)
        PROF_COUNT("laps");
}
"""


@pytest.fixture(scope="module")
def repository(module_box):
    """The working tree as one commit, so that changes are tested before they are committed."""
    path = module_box.path / "libprof.git"
    git = [tool("git"), "-c", "user.name=test", "-c", "user.email=", f"--git-dir={path}"]
    step(module_box, *git, "init", "--bare")
    step(module_box, *git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    step(module_box, *git, f"--work-tree={ROOT}", "commit", "--message=Test", cwd=ROOT)
    return path


def clone(box, repository):
    step(box, tool("git"), "clone", repository.as_uri(), "libprof")
    return box.path / "libprof"


def build_clean(box, source, cc, *options):
    """Builds as a user would, except that a warning is an error."""
    step(box, tool("meson"), "setup", "--werror", *options, "build", cwd=source, env={"CC": compiler(cc)})
    step(box, tool("ninja"), "-C", source / "build")
    return source / "build"


def folders_for(box, build):
    """The folders that `meson install` will write to."""
    stage = box.path / "stage"
    step(box, "meson", "install", "-C", build, "--destdir", stage)
    return ["/" / path.relative_to(stage) for path in stage.rglob("*") if path.is_dir()] + ["/var/cache/ldconfig"]


def check_main_job(root, preload, setup=""):
    """Everything that is installed is used, by a user who cannot reach the checkout."""
    def run(script, **options):
        return root.as_user(f"{setup}\n{script}", **options).stdout

    root.as_root("cp", example("leaky"), example("blocky"), root.home)
    assert run("id -u") != "0\n"
    assert run("analyzer --version") == f"analyzer (libprof) {VERSION}\n"

    run(f"LD_PRELOAD={preload} ./leaky 1000")
    live = Folded.parse(run("analyzer --folded --metric live-bytes prof.leaky.*.json"))
    assert live.total("main", "open_session") == 100 * 256

    run("analyzer run --jit-agents -o blocky.json -- ./blocky 1")
    assert json.loads(run("analyzer --json blocky.json"))["locks"][0]["name"] == "q_lock"
    assert "q_lock" in run("analyzer --html blocky.json")
    ours, theirs = run("LD_PRELOAD=libm.so.6 analyzer run -o env.json -- printenv LD_PRELOAD").split("\n")[0].split(":")
    assert (Path(ours).name, theirs) == ("libprof.so", "libm.so.6")

    assert "--save-baseline" in run("man analyzer") and "LIBPROF_EVENTS" in run("man 7 libprof")
    completion = "$(dirname $(command -v analyzer))/../share/bash-completion/completions/analyzer"
    assert "_analyzer" in run(f"source {completion}; complete -p analyzer")

    assert "q_lock" in run("analyzer --names $(dirname $(command -v analyzer))/../share/libprof/names.txt blocky.json")

    assert run("pkg-config --modversion libprof") == f"{VERSION}\n"
    run("cc -DPROF_ENABLE $(pkg-config --cflags --libs libprof) -xc - -o counted", input=COUNTED)
    run("LD_PRELOAD=$(pkg-config --variable=preload libprof) ./counted")
    counters = json.loads(run("analyzer --json prof.counted.*.json"))["counters"]
    assert [(row["name"], row["calls"]) for row in counters] == [("laps", 7)]


def test_archive_built_by_gcc_into_the_default_prefix(box, repository):
    checkout = clone(box, repository)
    step(box, tool("meson"), "setup", "build", cwd=checkout)
    step(box, "meson", "dist", "-C", checkout / "build", "--no-tests", "--formats=gztar")
    step(box, "tar", "-xf", checkout / f"build/meson-dist/libprof-{VERSION}.tar.gz")
    shutil.rmtree(checkout)
    source = box.path / f"libprof-{VERSION}"
    build = build_clean(box, source, "gcc")
    root = PrivateRoot(box, folders_for(box, build))
    root.as_root("meson", "install", "-C", build)
    source.rename(box.path / "away")
    check_main_job(root, "libprof.so")

    (box.path / "away").rename(source)
    root.as_root("ninja", "-C", build, "uninstall")
    assert root.as_root("find", box.path / "layers/usr", "-type", "f,l").stdout == ""


def test_clone_built_by_clang_into_a_prefix_that_then_moves(box, repository):
    source = clone(box, repository)
    build = build_clean(box, source, "clang", "--prefix=/mnt/first")
    root = PrivateRoot(box, ["/var/cache/ldconfig"])
    root.as_root("meson", "install", "-C", build)
    shutil.rmtree(source)
    check_main_job(root, "/mnt/first/lib/libprof.so",
                   "export PATH=/mnt/first/bin:$PATH PKG_CONFIG_PATH=/mnt/first/lib/pkgconfig")

    root.as_root("mv", "/mnt/first", "/mnt/my tools")
    root.as_user("'my tools/bin/analyzer' run -o moved.json -- ./leaky 1000")
    live = Folded.parse(root.as_user("'my tools/bin/analyzer' --folded --metric live-bytes moved.json").stdout)
    assert live.total("open_session") == 100 * 256


def test_debian_package(box, repository):
    source = clone(box, repository)
    # The package lists let a command on PATH stand for a package, which dpkg's check of build dependencies does not.
    step(box, tool("dpkg-buildpackage"), "--build=binary", "--no-sign", "--no-check-builddeps", cwd=source,
         env={"DEB_CFLAGS_APPEND": "-Werror"})
    shutil.rmtree(source)
    (package,) = box.path.glob(f"libprof_{VERSION}_*.deb")
    folders = re.findall(r"^d.* \.(/.+)$", box.run("dpkg-deb", "--contents", package).stdout, re.M)

    # A database with this machine's packages but none of their scripts, so that dpkg checks the dependencies.
    database = box.path / "dpkg"
    (database / "info").mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", database)
    shutil.copy("/var/lib/dpkg/info/format", database / "info")
    root = PrivateRoot(box, folders)
    root.as_root("dpkg", f"--admindir={database}", "--log=/dev/null", "--path-include=*", "--install", package,
                 env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    check_main_job(root, "libprof.so")


def test_package_builds_from_the_same_packages_as_the_scripts():
    listed = set(re.findall(r"^[a-z]\S+", (ROOT / "scripts/packages-build.txt").read_text(), re.M))
    declared = set(re.findall(r"^ ([a-z]\S*[^\s,]).*,$", (ROOT / "debian/control").read_text().split("\n\n")[0], re.M))
    assert listed - {"gcc", "ninja-build"} == declared - {"debhelper-compat"}
