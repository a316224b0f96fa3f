"""Other builds of the project, which tests make on demand under BUILD/variants and keep for the next run."""
import fcntl
import os
import shutil

from harness import BUILD, ROOT, tool

VARIANTS = BUILD / "variants"
BUILD_TIMEOUT_S = 1200


def compiler(name):
    return f"ccache {name}" if shutil.which("ccache") else name


def build(box, name, options, targets, env=None):
    """Builds the targets, with warnings as errors, and returns the build folder."""
    folder = VARIANTS / name
    VARIANTS.mkdir(exist_ok=True)
    with open(VARIANTS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "build.ninja").exists():
            step(box, tool("meson"), "setup", "-Dtests=true", *options, folder, ROOT, env=env)
        step(box, tool("ninja"), "-C", folder, *targets)
    return folder


def step(box, *command, **options):
    """Runs a build tool, which prints its errors on stdout."""
    run = box.run(*command, status=None, timeout=BUILD_TIMEOUT_S, **options)
    assert run.status == 0, f"{command} failed:\n{run.stdout[-4000:]}\n{run.stderr[-4000:]}"
    return run


def sanitized(box, *targets):
    """Built by clang. The analyzer runs under ASan and UBSan, and the first report ends it."""
    options = ["-Dfuzzers=true", "-Doptimization=1", "-Db_sanitize=address,undefined", "-Db_lundef=false",
               "-Dc_args=-fno-sanitize-recover=all -gline-tables-only"]
    return build(box, "sanitized", options, targets, env={"CC": compiler("clang"), "CXX": "clang++"})


def aarch64(box):
    """Everything, built by the cross gcc."""
    sysroot = VARIANTS / "sysroot-aarch64"
    # apt may need a proxy that the environment names.
    step(box, ROOT / "scripts/sysroot-aarch64", sysroot, env=os.environ)
    return build(box, "aarch64", ["--cross-file", sysroot / "cross.ini"], [])
