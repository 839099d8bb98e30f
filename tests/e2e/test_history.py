"""Roll-up and retention: days on a replayed machine, faults at every step, and the real daemon for seconds."""
import os
import re
import shutil
import time

from harness import SOURCE, Case, DaemonCase

MARCH = 1772323200  # 2026-03-01T00:00Z


class Stored:
    def disk_used(self):
        return sum(max(path.stat().st_size, 512 * path.stat().st_blocks)
                   for folder in ["samples/current", "images"] for path in (self.session / "opscope" / folder).iterdir())

    def kept(self, suffix):
        return sorted((self.session / "opscope/images").glob(f"*.{suffix}"))

    def total(self, *arguments, **options):
        return self.report(*arguments, **options)["events"][0]["samples"]

    def span(self, *arguments):
        return re.search(r"from (\S+) to (\S+)", self.tool("opreport", *arguments).stdout).groups()


class Replayed(Stored, Case):
    def replay(self, script, *settings, program=None):
        self.program = program or self.named("program", "alpha")
        return self.tool("replay-history", "--config=/dev/null", *settings, self.program, input=script.replace("; ", "\n") + "\n").stderr

    def test_old_windows_are_rolled_up_and_no_figure_changes(self):
        reports = []
        for name, resolution in [("plain", "none"), ("rolled", "1m:30m,10m:2h,1h:1d")]:
            self.session = self.dir / name
            self.replay(f"clock {MARCH}; run 300 20", f"--resolution={resolution}", "--callgraph")
            reports.append([self.report("-d"), self.tool("opreport", "--format=folded").stdout])
        self.assertEqual(reports[0], reports[1])
        # Hours until 03:00, tens of minutes until 04:30, and minutes from there.
        self.assertEqual(len(self.windows()), 3 + 9 + 30)

    def test_max_age_drops_the_oldest_and_logs_it(self):
        log = self.replay(f"clock {MARCH}; run 100 10", "--max-age=1h", "--resolution=none")
        self.assertEqual((self.total(), self.span()), (610, ("2026-03-01T00:39:00Z", "2026-03-01T01:40:00Z")))
        self.assertIn("to stay within --max-age, dropped the samples from 2026-03-01T00:38:00Z to 2026-03-01T00:39:00Z", log)

    def test_short_of_space_copies_go_first_then_detail_and_only_then_samples(self):
        program, settings = self.build("named.c", "program", "-DNAME=alpha", "-static"), ["--max-size=2M", "--callgraph", "--keep-images=full"]
        self.replay(f"clock {MARCH}; run 20 200", *settings, program=program)
        self.assertEqual((len(self.kept("full")), len(self.windows())), (1, 20))
        log = self.replay(f"clock {MARCH + 3600}; run 400 200", *settings, program=program)
        self.assertEqual((len(self.kept("full")), len(self.kept("part")), self.total()), (0, 1, 420 * 200))
        self.assertLess(len(self.windows()), 400)
        self.assertNotIn("dropped", log)
        self.assertIn("evicted the whole copies", log)
        self.assertIn("to stay within --max-size, dropped", self.replay(f"clock {MARCH + 36000}; run 300 3000", *settings, program=program))
        self.assertTrue(1 << 20 < self.disk_used() <= 2 << 20, self.disk_used())
        self.assertEqual(self.span()[1], "2026-03-01T15:00:00Z")
        program.unlink()
        self.assertNotIn("(no symbols)", self.symbols().most_common(1)[0])

    def test_clock_steps_suspend_and_booting_in_1970_lose_nothing(self):
        self.replay(f"run 15 10; clock {MARCH}; run 30 10; clock {MARCH + 400 * 86400}; run 30 10; clock {MARCH + 3600}; run 30 10; sleep 7200; "
                    f"run 30 10; boot; run 30 10; clock {MARCH + 86400}; run 30 10", "--max-age=1d", "--resolution=1m:5m,10m:1h,1h:1d")
        self.assertEqual(self.total(), 1950)
        self.assertLess(len(self.windows()), 30)
        self.assertEqual(self.span()[0][:4], "2026", "what came before the clock was set is dated by what followed")

    def test_a_saved_session_and_its_images_are_never_touched(self):
        self.replay(f"clock {MARCH}; run 3 10")
        self.tool("opctl", "--save=kept")
        self.program.unlink()
        self.replay(f"clock {MARCH}; run 3 10", program=self.named("gone", "beta"))
        self.assertEqual(len(self.kept("full")), 2)
        self.replay(f"clock {MARCH + 3600}; run 30 10", "--max-age=10m", "--max-size=256K", program=self.named("other", "gamma"))
        self.assertEqual(len(self.kept("full")), 2, "the image of the dropped windows has gone with them")
        self.assertEqual(self.total("session:kept"), 30)
        self.assertIn("alpha", self.symbols("session:kept"))

    def test_archives_from_before_and_after_a_roll_up_count_once(self):
        settings = ["--resolution=1m:10m,10m:1h,1h:1d"]
        self.replay(f"clock {MARCH}; run 25 10", *settings)
        self.tool("oparchive", "-o", "before")
        self.replay(f"clock {MARCH + 1500}; run 120 10", *settings)
        self.tool("oparchive", "-o", "after.tar.gz")
        self.assertEqual(self.total("archive:before", "archive:after.tar.gz"), 1450)

    def test_a_damaged_window_is_left_and_the_rest_rolled_up(self):
        settings = ["--resolution=1m:10m,10m:1d"]
        self.replay(f"clock {MARCH}; run 10 10", *settings)
        victim = self.windows()[4]
        victim.write_bytes(victim.read_bytes()[:20] + b"\xff" + victim.read_bytes()[21:])
        self.assertRegex(self.replay(f"clock {MARCH + 600}; run 30 10", *settings), f"cannot roll up {victim.name}: it is damaged")
        self.assertIn(victim, self.windows())
        self.assertLess(len(self.windows()), 20)
        self.assertEqual(self.total(status=1), 390)

    def test_the_default_limits_spare_what_format_1_0_stored(self):
        shutil.copytree(SOURCE / "tests/sessions/1.0/session", self.session)
        before = self.report("-l", "event:cpu-clock", "image-exclude:program")["rows"]
        self.replay("run 2 1; sleep 4000000; run 2 1")
        self.assertEqual(self.total("program", "event:cpu-clock", f"count:{10**9 // 97}"), 2)
        self.assertEqual(self.report("-l", "event:cpu-clock", "image-exclude:program")["rows"], before)

    def test_bad_limits(self):
        for setting, saying in [("--max-age=30", "needs a unit"), ("--max-size=10", "not between"), ("--resolution=1m", "GRAIN:AGE"),
                                ("--resolution=1m:2d,90s:3d", "multiple"), ("--resolution=1m:2d,10m:1d", "kept longer"), ("--group=nobody-has-it", "no group")]:
            self.refused("opctl", setting, status=2, saying=saying)


class Faults(Case):
    def test_every_sealed_sample_is_there_once_whichever_call_fails(self):
        # At least: five windows and their roll-ups, with a few sections and two syncs each.
        for kind, calls in [("write", 30), ("sync", 14), ("rename", 7), ("remove", 6), ("allocation", 500)]:
            times, drops = map(int, re.fullmatch(r"(\d+) times, (\d+) drops: exact\n", self.run_command("history", "store", kind).stdout).groups())
            self.assertGreater(times, calls, kind)
            self.assertGreater(drops, 0)

    def test_and_after_kill_9_at_200_seeded_moments(self):
        self.assertRegex(self.run_command("history", "store", "kill").stdout, r"^200 times, [1-9]\d* drops: exact")


class Live(Stored, DaemonCase):
    def test_reports_count_each_sample_once_while_windows_are_rolled_up(self):
        program = self.named("a", "alpha")
        with self.recording("--window=100ms", "--resolution=100ms:200ms,400ms:600ms,800ms:1h"):
            self.run_command(program, "0.5")
            counts, end = set(), time.monotonic() + 2
            while time.monotonic() < end:
                counts.add(self.symbols(program)["alpha"])
        self.assertEqual(counts, {self.symbols(program)["alpha"]})
        self.assertLess(len(self.windows()), 20)

    def test_images_get_half_of_max_size_and_status_shows_the_limits(self):
        programs = [self.build("named.c", f"p{number}", f"-DNAME=in_{number}", "-static") for number in range(8)]
        with self.recording("--max-size=4M", "--keep-images=full", "--max-age=36h", f"--image={self.dir}/p*", "--event=cpu-clock:::0"):
            for program in programs:
                self.run_command(program, "0.05")
            self.assertIn("Size limit: 4.0 MiB\nAge limit: 1.5 days\n", self.tool("opctl", "--status").stdout)
        self.assertLessEqual(sum(path.stat().st_size for path in self.kept("full") + self.kept("part")), 2 << 20)
        self.assertIn(len(self.kept("full")), range(1, 8))
        for program in programs:
            program.unlink()
        self.assertLessEqual({f"in_{number}" for number in range(8)}, set(self.symbols()))

    def test_on_a_full_disk_the_open_window_stops_growing_and_the_loss_is_counted(self):
        (self.dir / "disk").mkdir()
        holder = self.spawn_waiting("unshare", "--mount", "sh", "-c", "mount -t tmpfs -o size=16m none disk && echo ready && read x")
        self.session = self.dir / f"/proc/{holder.pid}/root{self.dir}/disk/session"
        self.addCleanup(self.end_daemon)
        self.run_command("opctl", "--start", f"--session-dir={self.dir}/disk/session", "--event=cpu-clock", "--frequency=10000", "--max-memory=1M",
                         "--separate=thread", "--window=100ms", prefix=["nsenter", "--mount", f"--target={holder.pid}"])
        self.run_command("dd", "if=/dev/zero", f"of={self.session}/filler", "bs=4096", status=1)
        self.wait_until(lambda: self.run_command("sh", "-c", "for i in $(seq 100); do /bin/true; done") and "disk full" in self.tool("opctl", "--status").stdout, "a loss")
        os.unlink(self.session / "filler")
        self.tool("opctl", "--dump")
        self.run_command(self.named("a", "alpha"), "0.1")
        self.tool("opctl", "--stop")
        self.assertGreater(self.report("-m", "all")["events"][0]["lost_by_cause"]["disk full"], 0)
        self.assertIn("alpha", self.symbols("-m", "all"))
