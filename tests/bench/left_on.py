"""What it costs to leave the daemon on, and whether it holds out."""
import os
import signal
import statistics
import subprocess
import time
from pathlib import Path

from bench import CPUS, MB, PYTHON, Bench, Daemon, busy, bytes_in, cpu_time, memory, output_of, storm, timed

ALWAYS_ON = ["--frequency=97", "--callgraph"]


def rounds_a_second(workers: list[subprocess.Popen], seconds: float) -> float:
    def rounds() -> tuple[int, float]:
        for worker in workers:
            worker.send_signal(signal.SIGUSR1)
        return sum(int(worker.stdout.readline()) for worker in workers), time.perf_counter()
    before, start = rounds()
    time.sleep(seconds)
    after, end = rounds()
    return (after - before) / (end - start)


def always(bench: Bench) -> None:
    """Always on: 97 Hz with call graphs, for one window of a minute"""
    with Daemon(bench.fresh("session"), *ALWAYS_ON, "--window=1d") as daemon:
        with busy(CPUS):
            daemon.work_for(bench.seconds)
            share = daemon.work_for(5 * bench.seconds) / (5e7 * bench.seconds * CPUS)
        bench.say("the daemon, on a busy machine", f"{share:9.3f} % of all CPUs", "under 0.1%", share < 0.1)
        bench.say("the daemon, on an idle one", f"{daemon.work_for(5 * bench.seconds) / (5e7 * bench.seconds * CPUS):9.3f} % of all CPUs")
    slowdowns = []
    with busy(CPUS) as workers:
        for _ in range(20):
            before = rounds_a_second(workers, bench.seconds / 24)
            with daemon:
                time.sleep(0.5)
                during = rounds_a_second(workers, bench.seconds / 12)
            slowdowns.append(100 - 200 * during / (before + rounds_a_second(workers, bench.seconds / 24)))
    bench.say("the workload's whole slowdown", f"{statistics.mean(slowdowns):9.2f} % +- {statistics.stdev(slowdowns) / len(slowdowns) ** 0.5:.2f} (standard error of 20)")


def control(bench: Bench) -> None:
    """Starting and stopping, in a new session directory: the median of 9"""
    for what, count in [("idle", 0), ("busy", CPUS)]:
        runs = []
        with busy(count):
            for _ in range(9):
                with Daemon(bench.fresh("session")) as daemon:
                    time.sleep(0.5)
                runs.append((daemon.start_seconds, daemon.stop_seconds))
        for action, seconds in zip(["--start", "--stop"], map(statistics.median, zip(*runs))):
            bench.say(f"{action}, all CPUs {what}", f"{seconds:9.3f} s", "within 0.2 s", seconds <= 0.2)


def losses(bench: Bench) -> None:
    """No sample is lost"""
    for what, load, settings in [("20 kHz a CPU, flat", lambda: busy(CPUS), ["--frequency=20000"]), ("a fork and exec storm, flat", storm, []),
                                 ("the same with call graphs", storm, ["--callgraph"])]:
        with load(), Daemon(bench.fresh("session"), *settings) as daemon:
            forks = processes_so_far()
            used = daemon.work_for(bench.seconds)
            forks = processes_so_far() - forks
        report = daemon.report("--by=image")
        event, unknown = report["events"][0], sum(row["samples"][0] for row in report["rows"] if row["image"] == "[unknown]")
        overflowed = event["lost"] - event["lost_by_cause"].get("missed by the kernel", 0)
        bench.say(what, f"{overflowed:9} of {event['stored']} lost, {event['lost'] - overflowed} missed by the kernel, {unknown} without an image; {forks / bench.seconds:.0f} forks a second; "
                  f"{used / (1e7 * bench.seconds):.1f}% of a CPU", "none lost", not overflowed and not report["warnings"])


def processes_so_far() -> int:
    with open("/proc/stat") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith("processes"))


def month(bench: Bench) -> None:
    """30 days by replay, in windows of a minute, within 160 MiB, which forces early roll-ups"""
    session, start = bench.fresh("session"), 1767225600
    script = f"clock {start}\n" + "run 1440 1000\nmemory\n" * 30
    sizes = list(map(int, output_of("replay-history", f"--session-dir={session}", "--callgraph=fp", "--max-size=160M", os.path.realpath(PYTHON), input=script).split()))
    used = bytes_in(session)
    report = Daemon(session).report()
    bench.say("disk", f"{used / 2**20:9.1f} MiB for {report['seconds'] / 86400:.1f} days", "under --max-size", used <= 160 << 20)
    bench.say("memory after 3, 15 and 30 days", f"{sizes[2]:9} KiB, {sizes[14]} KiB, {sizes[29]} KiB", "flat", sizes[29] < 1.1 * sizes[14])
    for what, length in [("hour", 3600), ("day", 86400)]:
        slowest = max(timed("opreport", f"--session-dir={session}", "-l", f"since:@{begin}", f"until:@{begin + length}", runs=1).seconds
                      for day in range(1, 31) for begin in [start + day * 86400 - length])
        bench.say(f"the slowest report of one {what}, of 30", f"{slowest:9.3f} s", "under 1 s", slowest < 1)


def soak(bench: Bench) -> None:
    """20 minutes of forks and execs, of programs that keep changing, with call graphs and windows of 10 s"""
    program, looks = bench.directory / "changing", []
    original = Path("/bin/true").read_bytes()
    with storm(), Daemon(bench.fresh("session"), "--callgraph", "--window=10s", "--resolution=10s:2m,1m:1h", "--max-size=64M") as daemon:
        forks = processes_so_far()
        for _ in range(20):
            end, seen = time.monotonic() + 5 * bench.seconds, []
            while time.monotonic() < end:
                program.unlink(missing_ok=True)
                program.write_bytes(original + os.urandom(8))
                program.chmod(0o755)
                for _ in range(50):
                    output_of(program)
                seen.append((memory("VmRSS", *daemon.pids), sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in daemon.pids)))
            looks.append([statistics.median(column) for column in zip(*seen)])
        used = cpu_time(*daemon.pids)
    event = daemon.report()["events"][0]
    bench.say("processes", f"{processes_so_far() - forks:9}; {event['stored']} samples, lost: {event['lost_by_cause']}; {used / 1e9:.0f} s of CPU")
    for what, column, scale in [("MB of memory", 0, MB), ("descriptors", 1, 1)]:
        early, late = (max(look[column] for look in part) for part in [looks[3:10], looks[13:]])
        bench.say(f"{what}, every third minute", " ".join(f"{look[column] / scale:.0f}" for look in looks[1::3]), "flat", late <= 1.1 * early)
