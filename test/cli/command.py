"""Tests of the shmcoll command, in the build folder. ../mpi/driver.py says how to choose cases."""
import csv
import os
import pathlib
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import xml.etree.ElementTree
from collections.abc import Callable

TOP = pathlib.Path(__file__).resolve().parents[2]
sys.path.insert(0, str(TOP / "test" / "mpi"))
from driver import Failure, Job, Skip, execute, run_cases

BUILD = pathlib.Path.cwd()
SHMCOLL = BUILD / "shmcoll"
LIBRARY = BUILD / ".libs" / "libshmcoll-mpi.so"
SETTINGS = {f"SHMCOLL_{name}" for name in
            re.findall(r"^[A-Z]+\((\w+),", (TOP / "src/config/settings.def").read_text(), re.M)}
OPERATIONS = re.findall(r"^OPERATION\(\w+, +(\w+),", (TOP / "src/coll/ops.def").read_text(), re.M)
SETTINGS |= {f"SHMCOLL_{name.upper()}_ALGORITHM" for name in OPERATIONS}
BRIEF = ["--ops=allreduce", "--sizes=8", "--rounds=1"]
HOSTILE = ["two words", "", "$HOME", "`id`", "; false", "%s%n", "*", "--help", "'\"\\"]

CASES: dict[str, Callable[[], object]] = {}


def case(function: Callable[[pathlib.Path], None]) -> None:
    """Each case gets an empty folder."""
    def in_folder() -> None:
        with tempfile.TemporaryDirectory() as folder:
            function(pathlib.Path(folder))
    CASES[function.__name__.replace("_", " ")] = in_folder


def shmcoll(*arguments: object, status: int = 0, says: str = "", **variables: object) -> Job:
    """Runs the command with those variables; it must end with `status`, and `says` on stderr."""
    job = execute(["env", *(f"{name}={value}" for name, value in variables.items()),
                   str(SHMCOLL), *map(str, arguments)])
    job.require(job.status == status, f"the status is {job.status}, not {status}")
    job.require(says in job.stderr, f"stderr does not say {says!r}")
    return job


def launcher() -> list[str]:
    if not os.environ.get("MPIEXEC"):
        raise Skip("MPIEXEC names no launcher")
    return shlex.split(os.environ["MPIEXEC"])


def script(path: pathlib.Path, text: str) -> pathlib.Path:
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def require_output(job: Job, lines: list[str]) -> None:
    job.require(job.stdout.splitlines() == lines, f"the output should be {lines}")


# ---- The command itself ----

@case
def help_and_version(_: pathlib.Path) -> None:
    version = shmcoll("--version")
    version.require(re.fullmatch(r"shmcoll \d+\.\d+\.\d+\n", version.stdout), "no version")
    overview = shmcoll("--help")
    names = re.findall(r"^  (\w+)  +[A-Z]", overview.stdout, re.M)
    overview.require({"run", "info", "bench"} <= set(names), "a command is not listed")
    for name in names:
        job = shmcoll(name, "--help")
        job.require(job.stdout.startswith(f"usage: shmcoll {name}"), "no usage line")


@case
def mistakes_are_named(_: pathlib.Path) -> None:
    for line, says in {"": "usage:", "rum": '"rum" is not', "run": "no command", "%s%n": "%s%n",
                       "run --repot true": "--repot", "info extra": '"extra"',
                       "bench -n 1": "from 2 to", "bench -n 2x": '"2x"', "bench --rounds=": '""',
                       "bench --rounds 99999999999999999999": "--rounds", "bench --csv": "--csv",
                       "bench --sizes 12": "multiple of 8", "bench --sizes 8,,16": "--sizes",
                       "bench --sizes 2G": "1GiB", "bench --ops bcast,gatherw": '"gatherw"',
                       "bench --memory heap": '"heap"',
                       "bench --mode fast": '"fast"', "bench --csv - --plot -": "different",
                       "bench -n 2 mpiexec": "launcher"}.items():
        require_output(shmcoll(*line.split(), status=2, says=says), [])


@case
def lost_output_is_an_error(_: pathlib.Path) -> None:
    job = execute(["sh", "-c", '"$0" info >/dev/full', str(SHMCOLL)])
    job.require(job.status == 1 and "No space left" in job.stderr, "the failure was not reported")


# ---- run ----

@case
def run_takes_a_job_to_shared_memory(_: pathlib.Path) -> None:
    command = [*launcher(), "-n", 2, BUILD / "test/perf/colltime", "stream", "allreduce", 8]
    job = shmcoll("run", "--report", *command)
    job.require(re.search(r"^shmcoll: allreduce shm=[1-9]", job.stderr, re.M), "no call took it")
    job.require(re.fullmatch(r"allreduce 8 \d+ \d+\n", job.stdout), "colltime's line is wrong")
    job = shmcoll("run", *command)
    job.require(not job.messages(), "without --report the library should be silent")
    job = shmcoll("run", "--heap", "sh", "-c", 'echo "$SHMCOLL_HEAP $LD_PRELOAD"')
    job.require(job.stdout == f"1 {LIBRARY}:{LIBRARY.with_name('libshmcoll-heap.so')}\n",
                "--heap should set the variable and add the library")


@case
def run_leaves_arguments_alone(_: pathlib.Path) -> None:
    for start in ["run"], ["run", "--"]:
        require_output(shmcoll(*start, "printf", r"%s\n", *HOSTILE), HOSTILE)


@case
def run_keeps_other_preloads(_: pathlib.Path) -> None:
    for before, after in {"": f"{LIBRARY}",
                          "libm.so.6 libc.so.6": f"{LIBRARY}:libm.so.6:libc.so.6",
                          f"libm.so.6:{LIBRARY}": f"{LIBRARY}:libm.so.6",
                          "/none/libasan.so.8": f"/none/libasan.so.8:{LIBRARY}"}.items():
        require_output(shmcoll("run", "printenv", "LD_PRELOAD", LD_PRELOAD=before), [after])
    shmcoll("run", "env", "LD_PRELOAD=libm.so.6", "true", says="sets LD_PRELOAD itself")


@case
def run_gives_the_exit_status(folder: pathlib.Path) -> None:
    shmcoll("run", "sh", "-c", "exit 42", status=42)
    shmcoll("run", folder / "absent", status=127, says="absent")
    shmcoll("run", folder, status=126, says="Permission denied")


def require_sigterm_reaches(arguments: list[str], folder: pathlib.Path, status: int) -> None:
    """A program that is started with `arguments` before it must get the command's SIGTERM."""
    pipe = folder / "pipe"
    os.mkfifo(pipe)
    waiter = script(folder / "waiter", f"""exec >{pipe}; trap 'echo stopped; exit 7' TERM
                                           echo ready; for _ in $(seq 300); do sleep 0.1; done""")
    # Open for writing too, so that neither side waits for the other.
    with open(os.open(pipe, os.O_RDWR)) as said, \
            subprocess.Popen([SHMCOLL, *arguments, waiter], stderr=subprocess.DEVNULL) as command:
        def next_line() -> str:
            return said.readline() if select.select([said], [], [], 30)[0] else ""
        started = next_line()
        command.terminate()
        outcome = (started, next_line(), command.wait())
    if outcome != ("ready\n", "stopped\n", status):
        raise Failure(f"the program and the command gave {outcome}")


@case
def run_passes_on_signals(folder: pathlib.Path) -> None:
    require_sigterm_reaches(["run"], folder, 7)


@case
def run_reaches_ranks_started_through_ssh(folder: pathlib.Path) -> None:
    if "HYDRA" not in execute([*launcher(), "--version"]).stdout:
        raise Skip("the launcher is not MPICH's")
    # Like the real one it drops the environment, but it stays on this machine.
    ssh = script(folder / "ssh", f"""while [ "${{1#-}}" != "$1" ]; do shift; done; shift
                                     touch {folder}/used; exec env -i PATH="$PATH" sh -c "$*" """)
    job = shmcoll("run", "--report", *launcher(), "-launcher", "ssh", "-launcher-exec", ssh,
                  "-localhost", "127.0.0.1", "-hosts", "127.0.0.2", "-n", 1,
                  "printenv", "LD_PRELOAD", "SHMCOLL_REPORT")
    job.require((folder / "used").exists(), "the launcher did not use ssh")
    require_output(job, [str(LIBRARY), "1"])


@case
def run_tells_open_mpi_what_to_pass(folder: pathlib.Path) -> None:
    script(folder / "mpirun", 'echo "$*"; echo "$OMPI_MCA_mca_base_env_list"')
    mpiexec = folder / "mpiexec"
    mpiexec.symlink_to("mpirun")
    require_output(shmcoll("run", mpiexec, "a"), ["a", ""])

    script(folder / "ompi_info", "")
    exports = "-x LD_PRELOAD -x SHMCOLL_WAIT"
    require_output(shmcoll("run", "mpiexec", "a", ":", "b", SHMCOLL_WAIT="spin",
                           PATH=f"{folder}:{os.environ['PATH']}"),
                   [f"{exports} a : {exports} b", ""])
    require_output(shmcoll("run", mpiexec, "a", MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE=64,
                           OMPI_MCA_mca_base_env_list="MINE"),
                   ["a", "MINE;LD_PRELOAD;MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE"])
    require_output(shmcoll("run", "printenv", "PMIX_MCA_pmdl_ompi_include_envars",
                           MPIR_CVAR_SHMCOLL_WAIT="spin", MPIR_CVAR_NOT_OURS=1),
                   ["OMPI_*,OPAL_*,LD_PRELOAD,MPIR_CVAR_SHMCOLL_WAIT"])


@case
def run_extends_a_list_from_open_mpi_s_parameter_files(folder: pathlib.Path) -> None:
    """Open MPI refuses -x beside a list, wherever that was set."""
    script(folder / "orterun", 'echo "$*"; echo "$OMPI_MCA_mca_base_env_list"')
    row = "echo mca:mca:base:param:mca_base_env_list"
    script(folder / "ompi_info",
           f"""{row}':value:"MINE=a:b"'; {row}:source:file; {row}_delimiter:value:+""")
    require_output(shmcoll("run", folder / "orterun", "a"), ["a", "MINE=a:b+LD_PRELOAD"])


@case
def run_refuses_a_path_that_cannot_be_preloaded(folder: pathlib.Path) -> None:
    tree = folder / "two words"
    (tree / ".libs").mkdir(parents=True)
    shutil.copy(LIBRARY, tree / ".libs")
    job = execute([shutil.copy(SHMCOLL, tree), "run", "true"])
    job.require(job.status == 1 and "a space or a colon" in job.stderr, "it was not refused")


# ---- info ----

@case
def info_shows_each_setting_and_its_origin(_: pathlib.Path) -> None:
    job = shmcoll("info", SHMCOLL_CPU="baseline", MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE=1024,
                  SHMCOLL_WAIT="fast", says='SHMCOLL_WAIT="fast" is not valid')
    rows = {name: rest.split()
            for name, rest in re.findall(r"^(SHMCOLL_\w+)(.*)", job.stdout, re.M)}
    job.require(set(rows) == SETTINGS, "the settings are not those of the table")
    for name, row in {"SHMCOLL_CPU": ["baseline", "SHMCOLL_CPU"],
                      "SHMCOLL_LIMIT": ["1MiB", "MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE"],
                      "SHMCOLL_WAIT": ["auto", "default"]}.items():
        job.require(rows[name] == row, f"{name} should show {row}")
    for line in (f"Library: +{re.escape(str(LIBRARY))}$", "Back ends: +(mpich|openmpi|standard) ",
                 "CPU path: +baseline", r"/dev/shm: +(\d+ MiB free|no limit)"):
        job.require(re.search(f"^{line}", job.stdout, re.M), f"no line matches {line}")


def site_rows(folder: pathlib.Path, text: bytes, **variables: object) -> tuple[Job, dict[str, str]]:
    """The settings that are not the default, each as its value and the last part of its origin."""
    (folder / "site").write_bytes(text)
    job = shmcoll("info", SHMCOLL_CONFIG=folder / "site", status=0, says="", **variables)
    rows = re.findall(r"^SHMCOLL_(\w+) +(.*?) +(?:/\S*/)?(\S+)$", job.stdout, re.M)
    return job, {name: f"{value} {origin}" for name, value, origin in rows
                 if origin != "default" and name != "CONFIG"}


@case
def a_site_file_ranks_below_the_environment(folder: pathlib.Path) -> None:
    job, rows = site_rows(folder, b"SHMCOLL_WAIT=spin\nSHMCOLL_LIMIT=1M\nSHMCOLL_WARM_UP=3\n"
                                  b"SHMCOLL_WARM_UP=4\nSHMCOLL_CPU=baseline\n",
                          SHMCOLL_WAIT="yield", MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE=2048,
                          SHMCOLL_CPU="fast")
    job.require(rows == {"WAIT": "yield SHMCOLL_WAIT", "WARM_UP": "4 site:4", "CPU": "baseline site:5",
                         "LIMIT": "2MiB MPIR_CVAR_COLL_SHM_LIMIT_PER_NODE"}, f"they are {rows}")


@case
def a_site_file_as_people_type_it(folder: pathlib.Path) -> None:
    job, rows = site_rows(folder, b"\xef\xbb\xbf# caf\xe9\r\n\r\n export SHMCOLL_WAIT = 'Spin' # a\r\n"
                                  b"\tlimit=8 MiB#b\rshmcoll_report_file=\"/a b#$HOME\"")
    job.require(rows == {"WAIT": "spin site:3", "LIMIT": "8MiB site:4",
                         "REPORT_FILE": "/a b#$HOME site:5"} and not job.stderr, f"they are {rows}")


@case
def bad_lines_of_a_site_file_are_named(folder: pathlib.Path) -> None:
    bad = {"SHMCOLL_LIMT=1": "SHMCOLL_LIMT", "SHMCOLL_WAIT=%s%n": "%s%n", "SHMCOLL_WAIT spin": "NAME=",
           "=1": "NAME=", 'SHMCOLL_WAIT="spin': "quote", "SHMCOLL_CONFIG=/x": "environment"}
    job, rows = site_rows(folder, "\n".join([*bad, "SHMCOLL_WARM_UP=2"]).encode())
    job.require(rows == {"WARM_UP": "2 site:7"} and len(job.messages()) == len(bad), f"they are {rows}")
    for number, (message, word) in enumerate(zip(job.messages(), bad.values()), 1):
        job.require(f"line {number}: " in message and word in message, f"line {number} lacks {word}")


@case
def what_is_no_site_file_is_refused(folder: pathlib.Path) -> None:
    for text, says in {"SHMCOLL_WAIT=spin".encode("utf-16"): "UTF-16", b"x\n" * 99: "89 more",
                       b"SHMCOLL_WAIT=spin\n" * 4000: "longer than 64KiB"}.items():
        job, rows = site_rows(folder, text)
        job.require(not rows and says in job.stderr, f"it should say {says}")
    os.mkfifo(folder / "pipe")
    for name, says in {"absent": "No such file", "pipe": "not a regular", "": "not a regular"}.items():
        shmcoll("info", SHMCOLL_CONFIG=folder / name, says=says)


@case
def a_module_s_variables_draw_no_warning(_: pathlib.Path) -> None:
    job = shmcoll("info", SHMCOLL_ROOT="/a", SHMCOLL_HOME="/a", SHMCOLL_DIR="/a", SHMCOLL_VERSION=1,
                  SHMCOLL_CONFIG="/dev/null")
    job.require(not job.stderr, "it should be silent")


# ---- bench ----

def bench(*arguments: object, **variables: object) -> list[dict[str, str]]:
    launcher()
    job = shmcoll("bench", "--csv=-", *arguments, status=0, says="timing", **variables)
    return list(csv.DictReader(job.stdout.splitlines()))


def require_rows(rows: list[dict[str, str]], columns: str, wanted: list[str]) -> None:
    got = [" ".join(row[column] for column in columns.split()) for row in rows]
    if got != wanted:
        raise Failure(f"the {columns} are {got}, not {wanted}")


def canned_job(folder: pathlib.Path, *lines: str) -> pathlib.Path:
    """A launcher that starts nothing and prints these lines."""
    return script(folder / "canned", shlex.join(["printf", r"%s\n", *lines]))


ONE_POINT = ("job 2 single Some MPI", "round 300 100 50", "shmcoll: allreduce shm=9 host=0")


@case
def bench_times_both_sides(_: pathlib.Path) -> None:
    rows = bench("-n2", "--ops=bcast,barrier,bcast", "--sizes=4K,8", "--rounds=1", "--mode=single")
    require_rows(rows, "operation bytes ranks mode path",
                 [f"{point} 2 single shm" for point in ("barrier 0", "bcast 8", "bcast 4096")])


@case
def bench_times_every_operation_that_it_lists(_: pathlib.Path) -> None:
    """The job checks each result. With three ranks a scan differs from an exscan and a sum."""
    names = shmcoll("bench", "--help").stdout.partition("Operations:")[2].split(" and ")[0].split()
    names += [f"i{name}" for name in names]
    if not {"alltoall", "reduce_scatter", "ibcast", "iallreduce"} <= set(names):
        raise Failure(f"a documented operation is not among {names}")
    rows = bench("-n3", f"--ops={','.join(names)}", "--sizes=24", "--rounds=1", "--mode=stream")
    require_rows(rows, "operation", names)
    blocking = [row for row in rows if not row["operation"].startswith("i")]
    require_rows(blocking, "path", len(OPERATIONS) * ["shm"])


@case
def bench_times_cycles_in_shared_buffers(_: pathlib.Path) -> None:
    rows = bench("-n2", "--ops=bcast,alltoallv", "--sizes=256K", "--rounds=1", "--mode=cycle",
                 "--memory=alloc_mem")
    require_rows(rows, "operation mode path", ["bcast cycle shm", "alltoallv cycle shm"])


@case
def the_tools_take_the_same_names(_: pathlib.Path) -> None:
    for name in OPERATIONS + [f"i{name}" for name in OPERATIONS]:
        shmcoll("explain", "--ranks=2", name, 8)
        for tool in "bench", "tune":
            shmcoll(tool, f"--ops={name}", "false", status=1, says="false failed")


@case
def bench_keeps_the_library_out_of_the_hosts_side(_: pathlib.Path) -> None:
    # One measurement in this mode makes at most 2020 calls and at least 31.
    program = next((BUILD / "src" / "tools" / "cli").glob("bench-*"))
    job = shmcoll("run", "--report", *launcher(), "-n", 2, program, "single", 1, "malloc",
                  "reduce", 8)
    calls = re.findall(r"^shmcoll: reduce shm=(\d+) host=(\d+)", job.stderr, re.M)
    job.require(calls and 31 <= sum(map(int, calls[0])) <= 2020, "it saw both sides' calls")


@case
def bench_says_what_the_host_ran(_: pathlib.Path) -> None:
    rows = bench(*BRIEF, *launcher(), "-n", 2, SHMCOLL_ALLREDUCE_ALGORITHM="host")
    require_rows(rows, "operation path", ["allreduce host"])


@case
def bench_refuses_a_job_without_the_library(_: pathlib.Path) -> None:
    shmcoll("bench", *BRIEF, *launcher(), "-n", 2, "env", "-u", "LD_PRELOAD", status=1,
            says="not active")
    shmcoll("bench", *BRIEF, *launcher(), "-n", 1, status=1, says="one rank")


@case
def bench_shows_the_median_round(folder: pathlib.Path) -> None:
    job = canned_job(folder, "job 2 single Some MPI", "round 900 100 10", "a warning",
                     "round 100 100 20", "round 2000 500 30",
                     "shmcoll: allreduce shm=0 host=7 (x 7)")
    table = shmcoll("bench", *BRIEF, "--rounds=3", "--csv", folder / "out", job, says="a warning")
    table.require(re.search(r"^allreduce +8 +2000 +500 +4.00x \*$", table.stdout, re.M),
                  "the row is wrong")
    table.require("host=7 (x 7)" in table.stdout, "the reason is missing")
    require_rows(list(csv.DictReader((folder / "out").read_text().splitlines())),
                 "host_ns shmcoll_ns speedup hop_ns", ["2000.0 500.0 4.000 30.0"])


@case
def bench_draws_a_plot(folder: pathlib.Path) -> None:
    if not shutil.which("gnuplot"):
        raise Skip("gnuplot is not installed")
    job = canned_job(folder, "job 2 single It's `odd` <MPI>", *ONE_POINT[1:])
    done = shmcoll("bench", *BRIEF, "--plot", folder / "it's `a`.svg", job)
    text = " ".join(xml.etree.ElementTree.parse(folder / "it's `a`.svg").getroot().itertext())
    done.require(all(word in text for word in ("allreduce", "3.0×", "odd")), "the plot lacks text")


@case
def bench_keeps_old_files_when_it_fails(folder: pathlib.Path) -> None:
    old = folder / "old"
    old.write_text("precious")
    shmcoll("bench", "--csv", old, "false", status=1, says="false failed with status 1")
    shmcoll("bench", "--csv", old, "true", status=1, says="without the job's figures")
    shmcoll("bench", "--csv", old, folder / "absent", status=1, says="cannot run")
    shmcoll("bench", "--csv", old, "--abi=other", "true", status=1, says="bench-other")
    shmcoll("bench", "--csv", folder, "false", status=1, says="Is a directory")
    shmcoll("bench", "--plot", folder / "a" / "b", "false", status=1, says="No such file")
    job = shmcoll("bench", *BRIEF, "--plot", old, canned_job(folder, *ONE_POINT), PATH=folder,
                  status=1, says="gnuplot cannot be run")
    job.require("3.00x" in job.stdout, "the table should not need gnuplot")
    job.require(old.read_text() == "precious", "the older file was overwritten")


@case
def bench_takes_its_job_with_it(folder: pathlib.Path) -> None:
    require_sigterm_reaches(["bench"], folder, -signal.SIGTERM)


if __name__ == "__main__":
    run_cases(CASES)
