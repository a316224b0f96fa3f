"""Programs from Debian behave the same under libprof, and leave sensible profiles."""
import re

import pytest

from harness import CHECK_LIBRARY, PYTHON, WORKLOADS, assert_sound, stacks_checked, tool

PYTHON_ENV = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}
ROWS_SQL = (WORKLOADS / "rows.sql").read_text()


def programs(run):
    return [process["program"] for process in run.processes]


@pytest.mark.slow
@pytest.mark.parametrize("command, options, least, function", [
    # Some releases link SQLite into its shell and strip both. Python always has the shared library.
    (["sqlite3", ":memory:"], {"input": ROWS_SQL}, 2000000, "__libc_start_call_main"),
    ([PYTHON, "-c", "import sqlite3, sys; sqlite3.connect(':memory:').executescript(sys.stdin.read())"],
     {"input": ROWS_SQL}, 2000000, "sqlite3_step"),
    ([PYTHON, WORKLOADS / "objects.py"], {"env": PYTHON_ENV}, 10000000, "<module>"),
    (["clang++", "-fsyntax-only", WORKLOADS / "headers.cpp"], {}, 100000, "clang::ParseAST"),
], ids=["sqlite3", "libsqlite3", "python3", "clang++"])
def test_workload(box, command, options, least, function):
    run = box.compare(*command, **options)
    assert_sound(run)
    assert run.folded("alloc-count").total("__libc_start_main", function) > least * 0.9


# The checking build unwinds twice, once slowly, so these are the same workloads with fewer rows.
@pytest.mark.parametrize("command, options", [
    (["sqlite3", ":memory:"], {"input": ROWS_SQL.replace("300000", "40000")}),
    ([PYTHON, "-c", (WORKLOADS / "objects.py").read_text().replace("20000", "200")], {"env": PYTHON_ENV}),
    (["clang++", "-fsyntax-only", WORKLOADS / "headers.cpp"], {}),
], ids=["sqlite3", "python3", "clang++"])
def test_workload_s_stacks_agree_with_libunwind(box, command, options):
    assert stacks_checked(box.profile(*command, preload=[CHECK_LIBRARY], **options)) > 100000


@pytest.mark.slow
def test_sqlite_s_allocations_equal_memcheck_s(box):
    command, script = (tool("sqlite3"), ":memory:"), ROWS_SQL.replace("300000", "10000")
    summary = box.run(tool("valgrind"), "--run-libc-freeres=no", "--undef-value-errors=no", *command, input=script)
    found = re.search(r"at exit: (\d+) bytes in (\d+) blocks.*usage: (\d+) allocs \d+ frees (\d+) bytes",
                      summary.stderr.replace(",", ""), re.DOTALL)
    process = box.profile(*command, input=script).process
    ours = [process.total("heap", column) for column in ("live_bytes", "live_count", "alloc_count", "alloc_bytes")]
    assert ours == [int(figure) for figure in found.groups()]


def test_python_with_threads_and_subprocesses(box):
    run = box.compare(PYTHON, "-c", """if True:
        import concurrent.futures as futures, multiprocessing, subprocess
        def echo(number):
            return subprocess.check_output(["echo", str(number)])
        with futures.ThreadPoolExecutor(4) as threads:
            print(list(threads.map(echo, range(8))))
        with futures.ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as processes:
            print(list(processes.map(abs, range(-5, 5))))
    """)
    assert_sound(run)
    assert (programs(run).count("echo"), programs(run).count("python3")) == (8, 3)
    assert len(run.processes[0]["threads"]) > 2


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_shell_pipelines(box, shell):
    run = box.compare(tool(shell), input="""
        exec 3>three 4<three
        seq 1000 | sort -rn | while read -r n; do echo $((n * 2)); done | tail -n 2
        echo "$(echo inner | tr a-z A-Z)" >&3; read -r line <&4; echo "$line"
        yes | head -n 1
        (exit 7); echo $?
        sleep 0.01 & wait
    """)
    assert run.stdout == "4\n2\nINNER\ny\n7\n"
    assert {shell, "seq", "sort", "tail", "tr", "yes", "head", "sleep"} == set(programs(run))
    assert_sound(run)


def test_git(box):
    date = "2020-01-01T00:00:00Z"
    run = box.compare("sh", "-ec", """
        rm -rf first second; git init -q -b main first; cd first
        git config user.name test; git config user.email test@example.invalid
        for n in 1 2 3; do seq ${n}000 > file; git add file; git commit -qm $n; done
        git gc -q; git clone -q --no-local . ../second; git -C ../second log --stat; git grep -c 99
    """, env={"HOME": box.path, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date})
    assert programs(run).count("git") > 15
    assert_sound(run)


def test_parallel_make_over_gcc(box):
    (box.path / "one.c").write_text("int one(void) { return 1; }\n")
    (box.path / "main.c").write_text('#include <stdio.h>\nint one(void);\nint main(void) { printf("%d", one()); }\n')
    (box.path / "Makefile").write_text("CC = gcc\nall: main\n\t./main\n\tcksum main\nmain: main.o one.o\n")
    run = box.compare(tool("make"), "-j2", "--always-make", "--silent")
    names = [name.rpartition("-linux-gnu-")[2] for name in programs(run)]
    assert [names.count(name) for name in ("make", "cc1", "as", "ld", "main")] == [1, 2, 2, 1, 1]
    assert len({process["run"] for process in run.processes}) == 1
    assert_sound(run)


@pytest.mark.parametrize("events", [None, "+cpu"])
def test_node(box, events):
    run = box.compare(tool("node"), "-e", """
        const {Worker} = require("worker_threads");
        let total = 0;
        for (let i = 0; i < 20000; i++) total += Buffer.allocUnsafeSlow(1000).length;
        new Worker("require('worker_threads').parentPort.postMessage(6 * 7)", {eval: true}).on("message", answer =>
            setTimeout(() => console.log(total, answer, require("child_process").execSync("echo hi") + ""), 50));
    """, EVENTS=events)
    node = run.processes[0]
    assert run.stdout.startswith("20000000 42 hi")
    assert node.total("heap", "alloc_bytes") > 20000000
    assert {"poll", "condition"} <= {row["kind"] for row in node.rows("waits")}
    assert_sound(run)


@pytest.mark.slow
@pytest.mark.parametrize("events", [None, "+cpu"])
def test_java(box, events):
    (box.path / "Main.java").write_text("""
        public class Main {
            static String text;
            public static void main(String[] arguments) throws Exception {
                Thread thread = new Thread(() -> java.nio.ByteBuffer.allocateDirect(50_000_000), "direct");
                thread.start();
                thread.join();
                try { text.length(); } catch (NullPointerException caught) { System.out.println("caught"); }
                System.gc();
            }
        }""")
    run = box.compare(tool("java"), "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "Main.java", EVENTS=events)
    assert run.stdout == "caught\n"
    assert run.folded("alloc-bytes").total("direct") >= 50000000
    assert_sound(run)


@pytest.mark.slow
def test_rocksdb_s_writers_wait_for_each_other_and_rank_above_its_sleeping_pool(box):
    # With adaptive yields, writers on a busy machine never get as far as sleeping.
    run = box.profile(tool("db_bench"), "--benchmarks=fillrandom,readwhilewriting", "--threads=12", "--num=5000",
                      "--db=db", "--enable_write_thread_adaptive_yield=false")
    assert run.stdout.count("micros/op") == 2
    assert_sound(run)
    options = ("--top", 100, "--not-wrapper", "WriteThread")
    report = run.report(*options)
    stalls, idle = ([site for site in report[key] if site["kind"] == "condition"] for key in ("stalls", "idle"))
    stall, *_ = [site for site in stalls if "WriteThread" in site["function"]]
    assert "WriteThread" in stall["waker"]["function"]
    assert any("BGThread" in site["function"] for site in idle)
    assert not any("BGThread" in site["function"] for site in stalls)
    text = box.analyzer(*options, run.output).stdout
    assert text.index(f"{stall['function']} in pthread_cond_wait") < text.rindex("BGThread in pthread_cond_wait")
