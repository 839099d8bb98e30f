"""Checks of calls, locks and blocked time against what tests/programs/waits.c measured of itself."""
import collections
import re

from harness import line_of

PROBES = [f"--probe=waits:{name}" for name in ["outer", "inner", "recurse", "jump_out", "tiny"]]


def truth_in(output):
    return {name: (int(count), int(time)) for name, count, time in re.findall(r"^(\w+) (\d+) (\d+)$", output, re.MULTILINE)}


class WaitChecks:
    where = []

    def rows(self, report, key, *arguments):
        return {row[key]: row for row in self.report(report, *self.where, *arguments)["rows"]}

    def assert_time(self, ours, truth):
        self.assertAlmostEqual(ours / truth, 1, delta=0.05)

    def assert_calls(self, output, *arguments, rounds=20):
        truth, rows = truth_in(output), self.rows("--calls", "symbol", *arguments)
        self.assertEqual({name: (row["calls"], row["timed"]) for name, row in rows.items()}, {
            "outer": (4 * rounds,) * 2, "inner": (8 * rounds,) * 2, "recurse": (16 * rounds,) * 2, "jump_out": (rounds, 0), "tiny": (1, 1)})
        for name in ["outer", "inner", "recurse"]:
            self.assert_time(rows[name]["total_ns"], truth[name][1])
        self.assertEqual(rows["outer"]["self_ns"], rows["outer"]["total_ns"] - rows["inner"]["total_ns"])
        self.assertEqual(rows["recurse"]["self_ns"], rows["recurse"]["total_ns"])
        return rows

    def assert_locks(self, output, *arguments, rounds=20):
        truth, rows = truth_in(output), self.rows("--locks", "name", *arguments)
        busy = rows["busy_lock"]
        self.assertEqual([busy[key] for key in ["kind", "attempted", "failed", "acquired", "released"]], ["mutex", 3 * rounds, 0, 3 * rounds, 3 * rounds])
        self.assertGreater(busy["contended"], rounds)
        self.assert_time(busy["wait_ns"], truth["wait"][1])
        self.assert_time(busy["hold_ns"], truth["hold"][1])
        self.assertEqual([thread["acquired"] for thread in busy["threads"]], [rounds] * 3)
        self.assertEqual([(site["symbol"], site["line"]) for site in busy["sites"]], [("contend", line_of("waits.c", "SITE"))])
        return truth, rows

    def blocked_in(self, *arguments):
        times = collections.Counter()
        for line in self.tool("opreport", "--format=folded", "event:off-cpu", *self.where, *arguments).stdout.splitlines():
            stack, _, microseconds = line.rpartition(" ")
            times.update(dict.fromkeys(stack.split(";"), 1000 * int(microseconds)))
        return times
