#!/usr/bin/env python3
"""Runs the unit and end-to-end tests, and ends with "N passed, N failed".

A word selects the tests whose names hold it; not:WORD leaves them out.
"""
import argparse
import collections
import os
import re
import subprocess
import sys
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent


def is_selected(name: str, words: list[str]) -> bool:
    wanted = [word for word in words if not word.startswith("not:")]
    unwanted = [word[4:] for word in words if word.startswith("not:")]
    return (not wanted or any(word in name for word in wanted)) and not any(word in name for word in unwanted)


def run_unit_tests(build: Path, tally: collections.Counter) -> None:
    done = subprocess.run([build / "tests/unit-tests"], env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    outcomes = re.findall(r"^(ok|not ok) \d+ - (.*)$", done.stdout, re.MULTILINE)
    for outcome, name in outcomes:
        tally["passed" if outcome == "ok" else "failed"] += 1
        print(f"{'ok  ' if outcome == 'ok' else 'FAIL'} unit.{name}")
    if done.returncode or not outcomes:
        print(done.stdout)
        if all(outcome == "ok" for outcome, _ in outcomes):
            tally["failed"] += 1
            print(f"FAIL unit: the program ended with status {done.returncode}")


class Result(unittest.TestResult):
    def __init__(self, tally: collections.Counter) -> None:
        super().__init__()
        self.tally = tally
        self.seen = (0, 0, 0)
        self.started = 0.0

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.report_news(None)
        self.started = time.monotonic()

    def stopTest(self, test: unittest.TestCase) -> None:
        self.report_news(test)

    def report_news(self, test: unittest.TestCase | None) -> None:
        """Without a test, reports what a class's set-up or tear-down left."""
        problems = self.failures[self.seen[0]:] + self.errors[self.seen[1]:]
        skips = self.skipped[self.seen[2]:]
        self.seen = (len(self.failures), len(self.errors), len(self.skipped))
        for culprit, trace in problems:
            print(f"FAIL {culprit.id()}\n{trace}")
        for skipped, reason in skips:
            print(f"skip {skipped.id()}: {reason}")
        if problems or skips:
            self.tally["failed" if problems else "skipped"] += 1
        elif test:
            self.tally["passed"] += 1
            print(f"ok   {test.id()} ({time.monotonic() - self.started:.1f} s)")


def flatten(suite: unittest.TestSuite) -> list[unittest.TestCase]:
    return [test for item in suite for test in (flatten(item) if isinstance(item, unittest.TestSuite) else [item])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--guests", action="store_true", help="run the tests in QEMU instead")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    build = arguments.build_dir.resolve()
    os.environ["OPSCOPE_BUILD_DIR"] = str(build)
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    tally: collections.Counter = collections.Counter()

    sys.path.append(str(HERE / "e2e"))
    if not arguments.guests and is_selected("unit.", arguments.words):
        run_unit_tests(build, tally)
    tests = flatten(unittest.defaultTestLoader.discover(str(HERE / ("guest" if arguments.guests else "e2e"))))
    result = Result(tally)
    unittest.TestSuite(test for test in tests if is_selected(test.id(), arguments.words)).run(result)
    result.report_news(None)
    skipped = f", {tally['skipped']} skipped" if tally["skipped"] else ""
    print(f"{tally['passed']} passed, {tally['failed']} failed{skipped}")
    return 1 if tally["failed"] or not tally else 0


if __name__ == "__main__":
    sys.exit(main())
