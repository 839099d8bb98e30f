#!/usr/bin/env python3
"""Runs each fuzz target from its seeds, and ends with "N passed, N failed".

Without --seconds, each makes a fixed number of mutations from a fixed seed. An input that fails is kept in
fuzz-failures/ beside the fuzzer.
"""
import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
import seeds  # noqa: E402

RUNS = 3000
SLOW_RUNS = {"perf_data": 600, "event_spec": 400, "settings": 1500}


def fuzz(fuzzer: Path, target: str, scratch: Path, seconds: int, files: list[Path]) -> subprocess.CompletedProcess:
    def run(*arguments: object, **variables: str) -> subprocess.CompletedProcess:
        environment = {**os.environ, "FUZZ_TARGET": target, "OPROFILE_EVENTS_DIR": "events", "HOME": str(scratch), **variables}
        return subprocess.run([fuzzer, "-timeout=20", "-close_fd_mask=2", f"-artifact_prefix={failures}/{target}-", *map(str, arguments)],
                              cwd=scratch, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")

    failures, corpus = fuzzer.parent / "fuzz-failures", scratch / "corpus" / target
    failures.mkdir(exist_ok=True)
    if files:
        return run(*files)
    corpus.mkdir(parents=True)
    for number, seed in enumerate(getattr(seeds, target)()):
        (corpus / f"seed-{number}").write_bytes(seed)
    done = run(*sorted(corpus.iterdir()), FUZZ_SEEDS="1")
    # Learning from comparisons would let random addresses into a seeded run.
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-use_cmp=0", f"-runs={SLOW_RUNS.get(target, RUNS)}"]
    return done if done.returncode else run(*length, "-reload=0", "-print_funcs=0", corpus)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fuzzer", type=Path, required=True)
    parser.add_argument("--seconds", type=int, default=0, help="for each target, from a random seed")
    parser.add_argument("--input", type=Path, action="append", default=[], help="only run this file again")
    parser.add_argument("words", nargs="*", help="select the targets whose names hold one")
    arguments = parser.parse_args()
    fuzzer = arguments.fuzzer.resolve()
    targets = subprocess.run([fuzzer], capture_output=True, text=True, check=True).stdout.split()
    passed = failed = 0

    # In memory if possible, since an import syncs its files.
    with tempfile.TemporaryDirectory(prefix="opscope-fuzz-", dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        seeds.prepare(Path(scratch))
        for target in sorted(targets):
            if arguments.words and not any(word in target for word in arguments.words):
                continue
            started = time.monotonic()
            done = fuzz(fuzzer, target, Path(scratch), arguments.seconds, [path.resolve() for path in arguments.input])
            figures = re.search(r"^#(\d+)\s+DONE +cov: (\d+)", done.stdout, re.MULTILINE)
            if done.returncode:
                failed += 1
                print(f"FAIL fuzz.{target}", *[line for line in done.stdout.splitlines() if not re.match(r"#\d+\t|INFO", line)], sep="\n", flush=True)
            else:
                passed += 1
                reach = f"{figures[1]} inputs, {figures[2]} edges, " if figures else ""
                print(f"ok   fuzz.{target} ({reach}{time.monotonic() - started:.1f} s)", flush=True)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
