"""How the time grows with ten times as much of each thing."""
import re
import time
from pathlib import Path

from bench import Bench, Daemon, cpu_time, output_of, running, timed

USUAL = {"samples": 10, "images": 20, "symbols": 5000, "windows": 20}
ADDRESSES = 2000


def library(bench: Bench, symbols: int) -> tuple[Path, list[int]]:
    """And the file offsets of its functions."""
    path = bench.directory / f"lib{symbols}.so"
    output_of("cc", "-shared", "-nostdlib", "-x", "assembler", "-", "-o", path, input="".join(
        f".type f{i},%function\nf{i}: .zero 16\n.size f{i},16\n" for i in range(symbols)))
    start = int(re.search(r"\.text +PROGBITS +\w+ (\w+)", output_of("readelf", "-SW", path))[1], 16)
    return path, list(range(start, start + 16 * symbols, 16))


def report_time(bench: Bench, samples: int, images: int, symbols: int, windows: int) -> float:
    """Each window has so many samples at each of the same addresses in each image."""
    session, (path, offsets) = bench.fresh("session"), library(bench, symbols)
    counts = "".join(f"sample\0{offset}\0{samples}\0" for offset in offsets[::symbols // ADDRESSES][:ADDRESSES])
    for image in range(images):
        path.with_name(f"image{image}.so").write_bytes(path.read_bytes())
    window = "event\0cycles\0001000\0Cycles\0" + "".join(
        f"image\0{copy}\0{copy}\0context\0/app\0\0\0\0{counts}" for copy in [path.with_name(f"image{image}.so") for image in range(images)])
    output_of("write-session", session, input="seal\0".join([window] * windows))
    return timed("opreport", f"--session-dir={session}", "-l", runs=3).seconds


def daemon_times(bench: Bench, processes: int) -> tuple[float, float]:
    with running(["sh", "-c", f"for i in $(seq {processes}); do sleep 600 & done; sleep 3; echo ready; wait"]), Daemon(bench.fresh("session")) as daemon:
        before = cpu_time(*daemon.pids)
        time.sleep(bench.seconds / 2)
        return daemon.start_seconds, (cpu_time(*daemon.pids) - before) / 1e9


def growth(bench: Bench) -> None:
    """Ten times as much"""
    usual = report_time(bench, **USUAL)
    for what, count in USUAL.items():
        bench.compare(f"a report, {what}", report_time(bench, **{**USUAL, what: 10 * count}), usual, "s", "before", 1.2 if what == "samples" else 10)
    for what, many, few in zip(["--start", "the daemon's CPU"], daemon_times(bench, 3000), daemon_times(bench, 300)):
        bench.compare(f"{what}, 3,000 processes", many, few, "s", "with 300", 10)
