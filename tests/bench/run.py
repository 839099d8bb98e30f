"""Runs the benchmark's parts, and prints each figure beside its goal. A missed goal is no failure."""
import argparse
import os
import platform
import re
import signal
import tempfile
from pathlib import Path

import beside_perf
import growth
import left_on
from bench import CPUS, Bench, output_of

PARTS = [beside_perf.flat, beside_perf.fp, beside_perf.dwarf, beside_perf.cpus, left_on.always, left_on.control, left_on.losses,
         growth.growth, left_on.month, left_on.soak]


def main() -> None:
    names = [part.__name__ for part in PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=12, help="of each recording; the longer parts scale with it")
    parser.add_argument("parts", nargs="*", default=names[:-1], help=f"{', '.join(names)} (default: all but the soak)")
    arguments = parser.parse_args()
    if os.geteuid() or set(arguments.parts) - set(names):
        parser.error("it needs root" if os.geteuid() else f"the parts are: {', '.join(names)}")
    folders = [arguments.build_dir.resolve() / folder for folder in ["daemon", "pp", "tests", "tests/bench"]]
    os.environ["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    os.environ.pop("DEBUGINFOD_URLS", None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workloads end too

    model = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1] or platform.machine()
    print(f"{CPUS} CPUs ({model}), Linux {platform.release()}, {output_of('perf', '--version').strip()}")
    with tempfile.TemporaryDirectory(prefix="opscope-bench-") as directory:
        bench = Bench(Path(directory), arguments.seconds)
        for part in PARTS:
            if part.__name__ in arguments.parts:
                print(f"{part.__name__}: {part.__doc__}", flush=True)
                part(bench)
    print(f"Goals missed: {bench.missed}")


main()
