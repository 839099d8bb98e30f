"""Collecting and reporting, beside Debian's perf and the floor."""
import os
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from bench import MB, PATIENCE, SOURCE, Bench, Daemon, busy, bytes_in, cpu_time, memory, output_of, timed

FLOOR = SOURCE.parent / "shared/floor.c"


class Recording(NamedTuple):
    path: Path
    each_ns: float
    peak_bytes: int
    stored_bytes: int


def perf_record(bench: Bench, rate: int, *options: str) -> Recording:
    """Neither its start nor its end is counted."""
    path, (command, commands), (answers, answer) = bench.directory / "perf.data", os.pipe(), os.pipe()
    path.unlink(missing_ok=True)
    perf = subprocess.Popen(["perf", "--buildid-dir", bench.directory / "perf-cache", "record", "-a", "-e", "cpu-clock", "-c", str(10**9 // rate),
                             "-o", path, "-D", "-1", f"--control=fd:{command},{answer}", *options], pass_fds=[command, answer],
                            stderr=subprocess.PIPE, text=True)
    times = []
    for word, pause in [(b"enable\n", bench.seconds), (b"disable\n", 0)]:
        os.write(commands, word)
        os.read(answers, 99)
        times.append(cpu_time(perf.pid))
        time.sleep(pause)
    peak = memory("VmHWM", perf.pid)
    perf.send_signal(signal.SIGINT)
    samples = int(re.search(r"\((\d+) samples\)", perf.communicate()[1])[1])
    for fd in [command, commands, answers, answer]:
        os.close(fd)
    return Recording(path, (times[1] - times[0]) / samples, peak, path.stat().st_size)


def our_record(bench: Bench, rate: int, *settings: str) -> Recording:
    """The first span meets most images for the first time. Any span may meet one more, so warm is the median of three. The last is kept."""
    each = []
    with Daemon(bench.fresh("session"), f"--frequency={rate}", "--window=1d", *settings) as daemon:
        start = cpu_time(*daemon.pids)
        for span in range(4):
            used = daemon.work_for(bench.seconds)
            sealed = len(list((daemon.session / "opscope/samples/current").iterdir()))
            event = daemon.report()["events"][0]
            each.append(used / (event["stored"] + sum(event["set_aside"].values())))
            if span < 3:
                time.sleep(1)  # for the images of that report's own processes
                daemon.control(f"--save=span{span}")
    windows = sorted((daemon.session / "opscope/samples/current").iterdir())
    for late in windows[sealed:]:
        late.unlink()
    bench.say("samples", f"{event['stored']:9} stored, lost: {event['lost_by_cause']}")
    bench.say("CPU of the start, once", f"{start / 1e6:9.4g} ms")
    bench.say("CPU a sample, first run", f"{each[0]:9.4g} ns")
    bench.say("CPU a sample, each later span", " ".join(f"{value:9.4g} ns" for value in each[1:]))
    bench.say("kept images", f"{bytes_in(daemon.session / 'opscope/images') / MB:9.4g} MB")
    return Recording(daemon.session, statistics.median(each[1:]), daemon.peak_bytes, bytes_in(daemon.session / "opscope/samples/current"))


def beside_the_floor(bench: Bench, mode: str, ours: Recording) -> None:
    if not FLOOR.exists():
        bench.say("CPU a sample, warm", "the floor is skipped: ../shared/floor.c is absent")
        return
    output_of("cc", "-O2", FLOOR, "-o", bench.directory / "floor")
    bench.compare("CPU a sample, warm", ours.each_ns, float(output_of(bench.directory / "floor", mode, 100000, bench.seconds)), "ns", "floor", 4)


def compare_reports(bench: Bench, what: str, ours: Recording, arguments: list[str], perf: Recording, options: list[str], most: float,
                    memory_most: float = 0) -> float:
    command = ["opreport", f"--session-dir={ours.path}", *arguments]
    first, warm = timed(*command, runs=1), timed(*command)
    theirs = timed("perf", "--buildid-dir", bench.directory / "perf-cache", "report", "--stdio", "-i", perf.path, *options,
                   runs=1 if "srcline" in options else 3)
    bench.say(f"{what}, first run", f"{first.seconds:9.4g} s")
    bench.compare(what, warm.seconds, theirs.seconds, "s", "perf" if theirs.seconds < PATIENCE else "perf unfinished after", most)
    bench.compare(f"{what}, memory", warm.peak_bytes / MB, theirs.peak_bytes / MB, "MB", "perf", memory_most)
    return warm.seconds


def flat(bench: Bench) -> None:
    """No stacks, at 10 kHz a CPU"""
    with busy():
        ours, perf = our_record(bench, 10000), perf_record(bench, 10000)
        beside_the_floor(bench, "flat", ours)
    bench.compare("CPU a sample, warm", ours.each_ns, perf.each_ns, "ns", "perf")
    bench.compare("peak memory", ours.peak_bytes / MB, perf.peak_bytes / MB, "MB", "perf", 1)
    bench.compare("sample data", ours.stored_bytes / MB, perf.stored_bytes / MB, "MB", "perf", 1 / 50)
    compare_reports(bench, "symbol report", ours, ["-l"], perf, [], 1 / 10)
    by_line = compare_reports(bench, "report by line", ours, ["--by=line"], perf, ["-s", "srcline"], 1 / 100)

    places = {(row["image"], point["vma"]) for row in Daemon(ours.path).report("-d")["rows"] for point in row["details"]
              if point["vma"] and os.path.isfile(row["image"]) and not row["image"].startswith("/proc")}
    (bench.directory / "addresses").write_text("".join(f"{image} {address}\n" for image, address in sorted(places)))
    theirs = timed("llvm-symbolizer", "--no-inlines", stdin=bench.directory / "addresses")
    bench.compare(f"report by line, {len(places)} addresses", by_line, theirs.seconds, "s", "llvm-symbolizer", 1)


def fp(bench: Bench) -> None:
    """Stacks by frame pointers, at 10 kHz a CPU"""
    with busy():
        beside_the_floor(bench, "fp", our_record(bench, 10000, "--callgraph=fp"))


def dwarf(bench: Bench) -> None:
    """Stacks by unwind tables, at 1 kHz a CPU"""
    with busy():
        ours, perf = our_record(bench, 1000, "--callgraph=dwarf"), perf_record(bench, 1000, "--call-graph=dwarf")
    bench.compare("CPU a sample, warm", ours.each_ns / 1000, perf.each_ns / 1000, "us", "perf", 1 / 3)
    bench.say("peak memory", f"{ours.peak_bytes / MB:9.4g} MB", "at most 64 MB", ours.peak_bytes <= 64 * MB)
    bench.compare("sample data", ours.stored_bytes / MB, perf.stored_bytes / MB, "MB", "perf", 1 / 200)
    compare_reports(bench, "call-graph report", ours, ["-c"], perf, ["--no-inline"], 1 / 20, 1 / 5)


def cpus(bench: Bench) -> None:
    """The records of 256 CPUs at 997 Hz with stacks to unwind, by replay"""
    with busy():
        perf = perf_record(bench, 1000, "--call-graph=dwarf")
    seconds, session = 10, bench.fresh("session")
    used = float(output_of("replay-cpus", f"--session-dir={session}", "--max-memory=8G", perf.path, 256, 997, seconds))
    event = Daemon(session).report()["events"][0]
    if event["incidents"].get("stack cut", 0) > event["stored"] / 2:
        raise SystemExit("most stacks were not unwound, so the time would mean nothing")
    bench.say("samples", f"{event['stored']:9} stored, {event['incidents'].get('stack cut', 0)} with a cut stack")
    bench.say("CPU", f"{100 * used / seconds:9.1f} % of one", "one thread keeps up", used < seconds)
