"""ocount, against a program with a known number of page faults, perf stat and the clock."""
import csv
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from harness import ENVIRONMENT, DaemonCase

PAGES = 5000
START_UP = 400  # the most faults that a small program takes by itself


def rows(text):
    return [row for row in csv.reader(text.splitlines()) if row[0] != "timestamp"]


class Ocount(DaemonCase):
    def setUp(self):
        super().setUp()
        self.faults = self.build("faults.c", "faults")
        self.cpus = sorted(os.sched_getaffinity(0))

    def brief(self, *arguments, **options):
        return rows(self.run_command("ocount", "-b", *arguments, **options).stdout)

    def assert_faults(self, count, expected, slack=START_UP):
        self.assertTrue(expected <= int(count) <= expected + slack, f"{count} faults for {expected}")

    def counting(self, *arguments, **options):
        ocount = self.spawn("ocount", "--brief-format", "--events=page-faults", *arguments, stderr=subprocess.PIPE, **options)
        self.assertTrue(any("counting; Ctrl-C" in line for line in ocount.stderr))
        return ocount

    def shared(self, shares, kernel=None):
        return {**self.fake_kernel(kernel or "pmu", "shared_pmu"), "FAKE_SHARES": shares}

    def test_a_command_and_its_children_by_mode(self):
        found = self.brief("-e", "page-faults,page-faults:0:0:1", "--event=page-faults:0x0:1:0", "sh", "-c", f"for i in 1 2; do ./faults {PAGES} 1500; done")
        self.assertEqual([(row[0], row[2]) for row in found], [(name, "100.00") for name in ["page-faults", "page-faults:0:0:1", "page-faults:0x0:1:0"]])
        for row, expected in zip(found, [2 * PAGES + 3000, 2 * PAGES, 3000]):
            self.assert_faults(row[1], expected)

    def test_it_agrees_with_perf_stat(self):
        self.need("perf")
        theirs = self.run_command("perf", "stat", "-x,", "-e", "page-faults", self.faults, str(PAGES), "0").stderr
        self.assertAlmostEqual(int(self.brief("-e", "page-faults", self.faults, str(PAGES), "0")[0][1]), int(theirs.split(",")[0]), delta=25)

    def test_the_long_layout_and_the_output_file(self):
        done = self.run_command("ocount", "--output-file=counts", "-e", "page-faults,task-clock", self.faults, str(PAGES), "0")
        self.assertEqual(done.stdout + done.stderr, "")
        self.assertRegex((self.dir / "counts").read_text(), r"^\nEvents were actively counted for [\d.]+ (nano)?seconds\.\n"
                         rf"Event counts \(actual\) for {re.escape(str(self.faults))}:\n\tEvent {{15}}Count {{20}}% time counted\n"
                         r"\tpage-faults {9}5,\d{3} {20}100\.00\n\ttask-clock {10}[\d, ]{25}100\.00\n$")
        self.assertIn("cannot write absent/counts", self.run_command("ocount", "-f", "absent/counts", "touch", "ran", status=1).stderr)
        self.assertFalse((self.dir / "ran").exists())
        self.assertIn("no space", self.run_command("ocount", "-f", "/dev/full", "true", status=1).stderr)
        self.run_command("ocount", "-f", "/dev/full", "-s", "-i", "100", status=1)

    def test_the_command_gets_its_own_words_input_and_environment_and_gives_its_status(self):
        script = 'cat; echo "$@"; env | grep -v ^_= | sort; umask; ulimit -Sn; pwd; ls /proc/$$/fd; grep "^Sig[BI]" /proc/self/status; exit 7'
        command = ["sh", "-c", script, "sh", "-b", "--help"]
        options = {"input": "typed\n", "status": 7, "prefix": ["prlimit", "--nofile=100:"]}
        self.assertEqual(self.run_command("ocount", "-f", "counts", *command, **options).stdout, self.run_command(*command, **options).stdout)
        self.assertEqual(len(self.brief("sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)), 1)
        self.run_command("ocount", "./absent", status=127)

    def test_processes_with_their_children_and_by_thread(self):
        process = self.spawn_waiting(self.faults, str(PAGES), "0", "wait")
        second, = {int(tid) for tid in os.listdir(f"/proc/{process.pid}/task")} - {process.pid}
        runs = [self.counting(*options) for options in [["-p", f"{process.pid},{process.pid}"], [f"--process-list={process.pid}", "--separate-thread"],
                                                        ["-r", str(process.pid)], [f"--thread-list={second},{process.pid}", "-t"]]]
        self.finish(process)
        whole, by_thread, first, both = [rows(self.finish(ocount)) for ocount in runs]
        self.assert_faults(whole[0][1], 7 * PAGES)
        self.assert_faults(first[0][1], PAGES)
        for found, expected in [(by_thread, {process.pid: 5, second: 2}), (both, {process.pid: 1, second: 2})]:
            self.assertEqual([int(row[0]) for row in found], sorted(expected))
            for row in found:
                self.assert_faults(row[2], expected[int(row[0])] * PAGES)

    def test_cpus_until_a_signal(self):
        last = self.cpus[-1]
        runs = [self.counting(*options) for options in [["--system-wide"], ["-s", "--separate-cpu"], [f"--cpu-list={last}", "-c"]]]
        self.run_command("taskset", "-c", str(last), self.faults, str(10 * PAGES), "0")
        for ocount in runs:
            ocount.send_signal(signal.SIGINT)
        whole, by_cpu, one = [rows(self.finish(ocount)) for ocount in runs]
        self.assertEqual((len(whole), len(by_cpu), [row[0] for row in one]), (1, os.cpu_count(), [str(last)]))
        for count in [whole[0][1], next(row[2] for row in by_cpu if row[0] == str(last)), one[0][2]]:
            self.assertGreaterEqual(int(count), 10 * PAGES)

    def test_the_timer_of_each_cpu_adds_up_to_the_time_that_passed(self):
        for options, cpus in [(["-s"], os.cpu_count()), (["-C", str(self.cpus[0])], 1)]:
            start = time.monotonic()
            found = self.brief(*options, "-e", "cpu-clock", "-i", "200:2")
            self.assertEqual(len(found), 2)
            self.assertTrue(0.3 <= sum(int(row[1]) for row in found) / 1e9 / cpus <= time.monotonic() - start, found)

    def test_intervals_reset_the_counts_and_add_up(self):
        start = time.time()
        text = self.run_command("ocount", "-b", "-e", "page-faults", "--time-interval=100", "sh", "-c", f"./faults {PAGES} 0; sleep 1; ./faults {PAGES} 0").stdout
        stamps = [float(stamp) for stamp in re.findall(r"^timestamp,(\d+\.\d)$", text, re.MULTILINE)]
        counts = [int(row[1]) for row in rows(text)]
        self.assertEqual(len(stamps), len(counts))
        self.assertTrue(start - 0.1 <= stamps[0] < stamps[-1] <= time.time(), stamps)
        self.assertIn(0, counts)
        self.assert_faults(sum(counts), 2 * PAGES, slack=2 * START_UP)

    def test_the_last_interval_ends_the_command(self):
        done = self.run_command("ocount", "-i", "130:3", "sleep", "1000")
        self.assertEqual(len(re.findall(r"^Current time \(seconds since epoch\): \d+\.\d\nEvent counts", done.stdout, re.MULTILINE)), 3)
        self.assertRegex(done.stderr, "(?s)rounded to 100 ms.*the command was ended")
        self.assertRegex(self.run_command("ocount", "-sbi", "1s:1").stdout, r"^timestamp,\d+\n")

    def test_shared_counters_are_scaled_each_by_its_own_share(self):
        command = ["-e", "page-faults,minor-faults,page-faults:0:0:1", self.faults, str(PAGES), "0"]
        found = self.brief(*command, env=self.shared("25 100 0"))
        self.assertEqual([row[2] for row in found], ["25.00", "100.00", "0.00"])
        self.assert_faults(found[0][1], PAGES)
        self.assert_faults(found[1][1], PAGES)
        done = self.run_command("ocount", "--verbose", *command, env=self.shared("25 100 0"))
        self.assertRegex(done.stdout, r"(?s)\(scaled\).* 25\.00\n.* 0 +Event not counted\n")
        self.assertRegex(done.stderr, r"page-faults \(type 1, config 0x2\) on thread \d+: read 1[23]\d\d in")

        process = self.spawn_waiting(self.faults, str(PAGES), "0", "wait")
        ocount = self.counting("-p", str(process.pid), env={**ENVIRONMENT, **self.shared("10 50")})
        self.finish(process)
        self.assert_faults(rows(self.finish(ocount))[0][1], 7 * PAGES - 12)

    def test_each_kind_of_core_counts_its_part_and_a_packages_pmu_counts_once(self):
        if os.cpu_count() < 2:
            self.skipTest("it needs two CPUs")
        pmus = self.fake_pmus({"cpu_core/type": 4, "cpu_core/cpus": 0, "cpu_atom/type": 8, "cpu_atom/cpus": f"1-{os.cpu_count() - 1}",
                               "package/type": 9, "package/cpumask": 1, "package/format/event": "config:0-7", "package/format/edge": "config:8"})
        env = {**self.shared("30 70"), "FAKE_LOG": str(self.dir / "log")}
        (_, count, percent), = self.brief("-e", "cycles", self.named("a", "alpha"), "0.2", prefix=pmus, env=env)
        self.assertEqual((self.dir / "log").read_text().splitlines(), [f"-1 0 {4 << 32} 0", f"-1 0 {8 << 32} 0"])
        self.assertEqual(percent, "100.00")
        self.assertGreater(int(count), 0.19e9)
        found = self.brief("-sc", "-i", "100:1", "-e", "package/event=1,edge/", prefix=pmus, env=self.fake_kernel("pmu"))
        self.assertEqual([row[:2] for row in found], [["1", "package/event=1,edge/"]])

    def test_the_default_is_cycles_or_else_the_timer_and_a_named_event_is_not_replaced(self):
        self.assertEqual(self.brief("true", env=self.fake_kernel("pmu"))[0][0], "cycles")
        done = self.run_command("ocount", "-b", "true", env=self.fake_kernel("no-pmu"))
        self.assertRegex(done.stderr + done.stdout, "using the timer.*\ncpu-clock,")
        for kernel, options, message in [("no-pmu", ["-e", "cycles"], "cannot count cycles.*no PMU"), ("enosys", [], "no perf events")]:
            self.assertRegex(self.run_command("ocount", *options, "touch", "ran", status=1, env=self.fake_kernel(kernel)).stderr, message)
        self.assertFalse((self.dir / "ran").exists())

    def test_more_events_than_counters_are_left_to_take_turns(self):
        found = self.brief("--cpu-type=ppc64/power9", "-e", "PM_1PLUS_PPC_CMPL,PM_ANY_THRD_RUN_CYC", "true", env=self.fake_kernel("pmu"))
        self.assertEqual([row[0] for row in found], ["PM_1PLUS_PPC_CMPL", "PM_ANY_THRD_RUN_CYC"])

    def test_without_root_it_counts_user_code_and_says_so(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
            self.skipTest("it needs kernel.perf_event_paranoid at 2")
        ocount, as_nobody = self.as_nobody("ocount")
        done = self.run_command(ocount, "-b", "-e", "page-faults", self.faults, str(PAGES), "3000", **as_nobody)
        self.assertRegex(done.stderr, "only user code is counted.*perf_event_paranoid is 2")
        self.assert_faults(rows(done.stdout)[0][1], PAGES)
        for words in [["-s"], ["-p", str(os.getpid())], ["-e", "page-faults:0:1:0", "true"]]:
            self.assertRegex(self.run_command(ocount, *words, status=1, **as_nobody).stderr, "permission denied.*Run as root")

    def test_mistakes_are_named(self):
        for words, status, message in [("", 2, "exactly one"), ("-s true", 2, "exactly one"), ("-p 1 -r 1", 2, "exactly one"),
                                       ("-c true", 2, "--separate-cpu goes with"), ("-t -s", 2, "--separate-thread goes with"),
                                       ("-e page-fault true", 2, "Did you mean page-faults"), ("-e , true", 2, "needs an event"),
                                       ("-e cycles:100000:0:1:1 true", 2, "has no COUNT"), ("-e cycles:100000 true", 2, "no unit mask"),
                                       ("-p x", 2, "--process-list"), ("-p 2147483647", 1, "no process"), ("-r 0", 1, "no thread"),
                                       ("-C 60000", 1, "not online"), *[(f"-i {text} true", 2, "--time-interval") for text in ["0", "x", "0.5", "100:0", "100:", ":3"]]]:
            self.assertIn(message, self.run_command("ocount", *words.split(), status=status).stderr)
        for flag, text in [("-h", "Example:"), ("-u", "[-b|--brief-format]"), ("--usage", "[-b|--brief-format]"), ("-v", "(opscope)")]:
            self.assertIn(text, self.run_command("ocount", flag).stdout)
