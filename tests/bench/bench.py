"""What the benchmark's parts share: workloads, collectors, clocks, and the table."""
import contextlib
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator, NamedTuple

SOURCE = Path(__file__).resolve().parents[2]
PYTHON = "/usr/bin/python3"
CPUS = len(os.sched_getaffinity(0))
MB = 1e6
PATIENCE = 40  # seconds


class Run(NamedTuple):
    seconds: float
    peak_bytes: int


def output_of(*command: object, **options) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", **options)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def timed(*command: object, runs: int = 5, stdin: Path = Path(os.devnull)) -> Run:
    """The median time by the clock, cut off at PATIENCE. GNU time gives the memory, since a child of ours would inherit our peak."""
    times = []
    for _ in range(runs):
        with open(stdin) as given:
            start = time.perf_counter()
            done = subprocess.run(["/usr/bin/time", "-f", "%M", "timeout", "--kill-after=1", str(PATIENCE), *map(str, command)], stdin=given, stdout=subprocess.DEVNULL,
                                  stderr=subprocess.PIPE, text=True, errors="replace",
                                  restore_signals=False)  # SIGPIPE ends perf if addr2line cannot open a file
        times.append(time.perf_counter() - start)
        if done.returncode and times[-1] < PATIENCE:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return Run(statistics.median(times), 1024 * int(done.stderr.split()[-1]))


def cpu_time(*pids: int) -> int:
    """Nanoseconds, of all threads."""
    return sum(int(path.read_text().split()[0]) for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def memory(field: str, *pids: int) -> int:
    return sum(1024 * int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) for pid in pids)


def bytes_in(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


@contextlib.contextmanager
def running(command: list[object], count: int = 1) -> Iterator[list[subprocess.Popen]]:
    """Each says "ready" first."""
    processes = [subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, start_new_session=True) for _ in range(count)]
    try:
        for process in processes:
            process.stdout.readline()
        yield processes
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def busy(count: int = 2) -> contextlib.AbstractContextManager:
    return running([PYTHON, SOURCE / "tests/bench/workload.py"], count)


def storm() -> contextlib.AbstractContextManager:
    return running(["sh", "-c", "echo ready; while :; do /bin/true; /bin/echo >/dev/null; done"], CPUS)


class Daemon:
    def __init__(self, session: Path, *settings: str):
        self.session, self.settings = session, settings

    def control(self, *arguments: str) -> str:
        return output_of("opctl", f"--session-dir={self.session}", *arguments)

    def clocked(self, *arguments: str) -> float:
        start = time.perf_counter()
        self.control(*arguments)
        return time.perf_counter() - start

    def __enter__(self) -> "Daemon":
        self.start_seconds = self.clocked("--start", "--config=/dev/null", "--event=cpu-clock", *self.settings)
        broker = int(re.search(r"pid (\d+)", self.control("--status"))[1])
        self.pids = [broker, *map(int, output_of("pgrep", "-P", broker).split())]
        return self

    def __exit__(self, *_: object) -> None:
        self.peak_bytes = memory("VmHWM", *self.pids)
        self.stop_seconds = self.clocked("--stop")

    def work_for(self, seconds: float) -> int:
        """Its CPU time for sampling so long and sealing the samples."""
        before = cpu_time(*self.pids)
        time.sleep(seconds)
        self.control("--dump")
        return cpu_time(*self.pids) - before

    def report(self, *arguments: str) -> dict:
        return json.loads(output_of("opreport", f"--session-dir={self.session}", "--format=json", *arguments))


class Bench:
    def __init__(self, directory: Path, seconds: float):
        self.directory, self.seconds, self.missed = directory, seconds, 0

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.directory / name, ignore_errors=True)
        return self.directory / name

    def say(self, what: str, figures: str, goal: str = "", met: bool = True) -> None:
        self.missed += not met
        print(f"  {what:<40}{figures}{f'  [goal: {goal}: ' + ('met]' if met else 'MISSED]') if goal else ''}", flush=True)

    def compare(self, what: str, ours: float, theirs: float, unit: str, whose: str, most: float = 0) -> None:
        """`most` is the goal for ours over theirs."""
        def ratio(value: float) -> str:
            return f"{value:.2f} x" if value >= 0.5 else f"1/{1 / value:.1f}".removesuffix(".0")
        self.say(what, f"{ours:9.4g} {unit:<3} {whose} {theirs:.4g} {unit}: {ratio(ours / theirs)}", most and f"at most {ratio(most)}",
                 not most or ours <= most * theirs)
