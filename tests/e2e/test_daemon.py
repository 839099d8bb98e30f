"""opctl's actions, and the daemon's life."""
import os
import re
import signal
import subprocess
from pathlib import Path

from harness import ENVIRONMENT, TOOLS, DaemonCase


class Actions(DaemonCase):
    def test_status_says_what_runs_and_exits_3_when_nothing_does(self):
        self.assertIn("not running", self.tool("opctl", "--status", status=3).stdout)
        self.assertFalse(self.session.exists())
        self.start()
        self.run_command(self.named("a", "alpha"), "0.3")
        status = self.tool("opctl", "--status").stdout
        for line in ["Event: cpu-clock at 4000 Hz", r"Samples: [1-9]\d{2,} stored, 0 lost", r"CPU used: \d", "Memory used: [1-9]",
                     r"Disk used: \d"]:
            self.assertRegex(status, line)
        pids = self.daemon_pids()
        self.tool("opctl", "--shutdown")
        for pid in pids:
            self.assertFalse(Path(f"/proc/{pid}/exe").exists())
        self.tool("opctl", "--status", status=3)
        self.assertIn("no daemon", self.tool("opctl", "--stop").stderr)

    def test_a_report_needs_no_dump_and_a_dump_changes_no_count(self):
        program = self.named("a", "alpha")
        self.start()
        self.run_command(program, "0.3")
        self.tool("opctl", "--status")
        live = self.symbols(program)["alpha"]
        self.assert_spun(live, 0.3)
        self.assertEqual(self.windows(), [])
        self.tool("opctl", "--dump")
        self.assertEqual(len(self.windows()), 1)
        self.assertEqual(self.symbols(program)["alpha"], live)
        self.tool("opctl", "--stop")
        self.assertEqual(self.symbols(program)["alpha"], live)

    def test_a_start_adds_to_the_session_and_rates_merge_by_weight(self):
        program = self.named("a", "alpha")
        self.record(program, "0.5")
        self.record(self.named("b", "beta"), "0.5", settings=["--frequency=1000"])
        rows = {row["symbol"]: row for row in self.report("-l", "-i", "alpha,beta")["rows"]}
        self.assertGreater(rows["alpha"]["samples"][0], 2.5 * rows["beta"]["samples"][0])
        self.assertAlmostEqual(rows["alpha"]["percent"][0], 50, delta=12)
        self.assertIn("at several rates", self.tool("opreport").stdout)
        self.assertEqual(list(self.symbols("count:1000000", "-i", "alpha,beta")), ["beta"])

    def test_sealed_windows_never_change_and_readers_see_each_sample_once(self):
        program = self.build("loads.c", "loads")
        self.start("--event=page-faults:1:0:0:1", "--window=100ms", "--buffer-size=8M")
        seen = {}
        for turn in range(1, 5):
            self.run_command(program, "faults", "1000")
            self.assertEqual(self.symbols(program)["touch_page"], 1000 * turn)
            for window in self.windows():
                self.assertEqual(seen.setdefault(window, window.read_bytes()), window.read_bytes())
        self.assertGreater(len(seen), 4)
        databases = [item for window in self.report("--databases", "-x", program)["windows"] for item in window["databases"]]
        self.assertEqual({item["image"] for item in databases}, {str(program)})
        self.assertEqual(sum(item["samples"] for item in databases), sum(self.symbols("-x", program).values()))

    def test_save_and_reset_work_with_and_without_the_daemon(self):
        programs = {name: self.named(name, name) for name in ["one", "two", "three", "four"]}
        self.start()
        self.run_command(programs["one"], "0.2")
        self.tool("opctl", "--save=first")
        self.run_command(programs["two"], "0.2")
        self.run_command(programs["three"], "0.2")
        self.tool("opctl", "--reset")
        self.run_command(programs["three"], "0.2")
        self.refused("opctl", "--save=first", saying="already a session 'first'")
        self.tool("opctl", "--stop")
        self.tool("opctl", "--save=second")
        self.record(programs["four"], "0.2")
        kept = set((self.session / "opscope/images").iterdir())
        self.tool("opctl", "--reset")
        self.assertLess(set((self.session / "opscope/images").iterdir()), kept)

        for program in programs.values():
            program.unlink()
        only = ("-i", ",".join(programs))
        self.assertEqual(list(self.symbols("session:first", *only)), ["one"])
        self.assert_spun(self.symbols("session:second", *only)["three"], 0.2)
        self.assertEqual(set(self.symbols("session:first,second", *only)), {"one", "three"})
        self.assertEqual(list(self.symbols("session:*", "session-exclude:first", *only)), ["three"])
        self.refused("opreport", saying="nothing has been recorded.*session:first, session:second")
        self.refused("opreport", "session:third", saying="no session 'third'.*session:first")
        self.refused("opctl", "--save=third", saying="nothing to save")

    def test_oprofiles_files_in_the_session_directory_are_left_alone(self):
        theirs = self.session / "samples/current/file"
        theirs.parent.mkdir(parents=True)
        theirs.write_text("theirs")
        self.record("true")
        self.tool("opctl", "--reset")
        self.assertEqual(theirs.read_text(), "theirs")
        self.assertEqual(sorted(path.name for path in self.session.iterdir()), ["opscope", "samples"])

    def test_readers_prefer_the_local_session_directory_and_say_so(self):
        self.session = self.dir / "oprofile_data"
        self.record(self.named("a", "alpha"), "0.1")
        done = self.run_command("opreport", "-l")
        self.assertIn("alpha", done.stdout)
        self.assertIn("using the session directory ./oprofile_data", done.stderr)

    def test_a_long_session_path_works(self):
        self.session = self.dir / ("deep/" * 40) / "with space"
        program = self.named("a", "alpha")
        self.start()
        self.run_command(program, "0.2")
        self.assert_spun(self.symbols(program)["alpha"], 0.2)


class Life(DaemonCase):
    def test_of_many_starts_at_once_one_wins(self):
        command = [TOOLS["opctl"], "--start", "--config=/dev/null", f"--session-dir={self.session}"]
        starts = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT) for _ in range(5)]
        messages = [start.communicate()[1] for start in starts]
        self.assertEqual(sorted(start.returncode for start in starts), [0, 1, 1, 1, 1])
        self.assertEqual(sum("already running" in message for message in messages), 4)

    def test_kill_9_costs_only_the_open_window_and_leaves_a_true_status(self):
        program = self.named("a", "alpha")
        self.start()
        self.run_command(program, "0.2")
        self.tool("opctl", "--dump")
        sealed = self.symbols(program)["alpha"]
        self.run_command(program, "0.1")
        os.kill(self.daemon_pids()[1], signal.SIGKILL)
        self.wait_until(lambda: self.tool("opctl", "--status", status=None).returncode == 3, "the daemon to go")
        self.assertEqual(self.symbols(program)["alpha"], sealed)
        self.record(program, "0.2")
        self.assert_spun(self.symbols(program)["alpha"] - sealed, 0.2)

    def test_only_the_start_is_urgent_for_the_whole_session(self):
        self.need("strace")
        ours = Path("/proc/self/autogroup")
        if not ours.exists() or os.nice(0):
            self.skipTest("it needs CONFIG_SCHED_AUTOGROUP, and nice 0")
        before = ours.read_text()
        self.start(prefix=["strace", "-f", "--detach-on=execve", "-y", "-e", "write", "-o", "trace"], env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.assertEqual(re.findall(r'autogroup>, "(.*)"', (self.dir / "trace").read_text()), ["-10", "0"])
        self.assertRegex(Path(f"/proc/{self.daemon_pids()[0]}/autogroup").read_text(), "nice 0$")
        self.assertEqual(ours.read_text(), before)

    def test_the_daemon_ends_when_its_store_is_removed(self):
        self.start()
        broker = self.daemon_pids()[0]
        self.run_command("rm", "-rf", self.session, status=None)
        self.wait_until(lambda: not Path(f"/proc/{broker}/exe").exists(), "the daemon to go")

    def test_the_worker_seals_when_the_broker_is_killed(self):
        program = self.named("a", "alpha")
        self.start()
        self.run_command(program, "0.3")
        self.symbols(program)
        os.kill(self.daemon_pids()[0], signal.SIGKILL)
        self.wait_until(self.windows, "the window")
        self.assert_spun(self.symbols(program)["alpha"], 0.3)

    def test_opscoped_runs_in_the_foreground_and_seals_on_sigterm(self):
        program = self.named("a", "alpha")
        daemon = self.spawn("opscoped", f"--session-dir={self.session}", "--config=/dev/null", stderr=subprocess.PIPE)
        self.assertIn("started", daemon.stderr.readline())
        self.run_command(program, "0.4")
        daemon.terminate()
        self.assertEqual(daemon.wait(60), 0, daemon.stderr.read())
        self.assert_spun(self.symbols(program)["alpha"], 0.4, rate=997)

    def test_the_worker_has_no_capabilities_and_the_session_is_private(self):
        self.start()
        self.tool("opctl", "--dump")
        for thread in Path(f"/proc/{self.daemon_pids()[1]}/task").iterdir():
            status = (thread / "status").read_text()
            self.assertEqual(set(re.findall(r"Cap\w+:\t(\w+)", status)), {"0" * 16})
            self.assertIn("NoNewPrivs:\t1", status)
        for path in [self.session / "opscope", *self.session.glob("opscope/**/*")]:
            self.assertEqual(path.stat().st_mode & 0o077, 0, path)
        opreport, as_nobody = self.as_nobody("opreport")
        self.refused(opreport, saying="permission denied.*private: run as", **as_nobody)
