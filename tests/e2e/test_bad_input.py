"""Bad input gets its cause, its fix and a non-zero status, and loses nothing."""
import os
import random
import resource
import shutil
from pathlib import Path

from harness import NOBODY, Case, DaemonCase


class Usage(Case):
    def test_mistakes_on_the_command_line_exit_2_and_leave_nothing(self):
        for tool, arguments, message in [
            ("opctl", "--start --event=cycels", "unknown event 'cycels'. Did you mean cycles"),
            ("opctl", "--event=cpu-clock;touch$IFS/tmp/x", "unknown event"),
            ("opctl", "--start --event=cpu-clock:5", "at least 10000"),
            ("opctl", "--start --event=cycles:100000:7", "no unit mask '7'"),
            ("opctl", "--start --event=cycles:::0:0", "neither kernel nor user"),
            ("opctl", "--start --event=cycles --event=CYCLES", "given twice"),
            ("opctl", "--start --frequency=0", "from 1 to 100000"),
            ("opctl", "--start --separate=threads", "not one of: none, thread"),
            ("opctl", "--start --window=soon", "not a duration"),
            ("opctl", "--start --cpu=0-2000000000", "more than 65536 numbers"),
            ("opctl", "--start --stop", "one action"),
            ("opctl", "--stop --frequency=5", "goes with --start"),
            ("opctl", "--strat", "Did you mean --start"),
            ("opctl", "--save=../x", "cannot name a session"),
            ("opctl", "--unset=colour", "unknown setting"),
            ("opctl", "", "give an action"),
            ("opreport", "-g", "needs rows of symbols. Add --symbols"),
            ("opreport", "-l -%", "global already"),
            ("opreport", "-t 1,5", "not a percentage"),
            ("opreport", "--sort=size", "not one of: sample"),
            ("opreport", "--format=pdf", "not one of: text, json, csv"),
            ("opreport", "sesion:x", "Did you mean session:"),
            ("opreport", "tid:x", "not a whole number"),
            ("opreport", "a a", "given twice"),
            ("opannotate", "", "--source"),
            ("opannotate", "-a -o dir", "source alone"),
            ("opannotate", "-s -b /x", "needs --search-dirs"),
            ("opannotate", "-s --source-map=x", "FROM=TO"),
            ("oparchive", "", "-o DIR"),
        ]:
            with self.subTest(f"{tool} {arguments}"):
                self.assertEqual(self.refused(tool, *arguments.split(), status=2, saying=message).stdout, "")
        self.assertEqual(list(self.dir.iterdir()), [])


class Damage(Case):
    def setUp(self):
        super().setUp()
        program = self.named("a", "alpha")
        for count in [3, 5]:
            self.write_samples(program, [self.functions(program)["alpha"][0] + i for i in range(count)])
        self.victim = self.windows()[0]
        self.whole = self.victim.read_bytes()

    def assert_skipped(self, content, message):
        self.victim.write_bytes(content)
        done = self.refused("opreport", "-l", saying=f"skipped {self.victim}: .*({message})")
        self.assertRegex(done.stdout, r"Warning: incomplete[^$]*\n5 +100.000 +alpha")
        self.assertEqual(self.victim.read_bytes(), content)

    def test_a_truncated_window_is_named_and_the_rest_reported(self):
        for length in [0, 7, 31, 32, len(self.whole) // 2, len(self.whole) - 1]:
            self.assert_skipped(self.whole[:length], "truncated.*Restore it from a copy, or remove it")

    def test_a_flipped_bit_is_found_wherever_it_is(self):
        chance = random.Random(1)
        for at in chance.sample(range(len(self.whole)), 40):
            self.assert_skipped(self.whole[:at] + bytes([self.whole[at] ^ 1 << chance.randrange(8)]) + self.whole[at + 1:],
                                "damaged|newer opscope")

    def test_a_newer_format_is_refused_by_name(self):
        self.assert_skipped(self.whole[:8] + b"\x02" + self.whole[9:], r"format 2\.1.*newer opscope")

    def test_every_reader_says_so(self):
        self.victim.write_bytes(self.whole[:50])
        self.assertIn("alpha", self.refused("opannotate", "-a", saying="truncated").stdout)
        self.assertIn("Left out: skipped", self.refused("oparchive", "-o", "rest", saying="truncated").stdout)
        self.assertEqual(self.symbols("archive:rest"), {"alpha": 5})
        self.windows()[1].unlink()
        self.refused("opreport", saying="no window of samples could be read")

    def test_nothing_recorded_and_nothing_matching_differ(self):
        self.refused("opreport", "emacs", saying=r"no samples match.*Recorded: events cycles \(count 1000\); images a\.")
        self.refused("opreport", "-l", "-i", "omega", saying="no sampled symbol passes")
        self.refused("opreport", "-o", "/dev/full", saying="cannot write /dev/full: no space left")
        self.refused("opreport", "-o", "absent/report", saying="cannot write absent/report")
        shutil.rmtree(self.session)
        self.refused("opreport", saying="nothing has been recorded.*opctl --start")


class Starting(DaemonCase):
    def test_without_privilege_it_names_the_setting_and_the_fix(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
            self.skipTest("this machine lets anyone sample")
        opctl, as_nobody = self.as_nobody("opctl")
        self.refused(opctl, "--start", saying=r"permission denied \(kernel.perf_event_paranoid is \d\). Run as root",
                     env={"OPROFILE_EVENTS_DIR": ""}, **as_nobody)
        self.refused(opctl, "--frequency=5", saying="permission denied.*--session-dir", env={"OPROFILE_EVENTS_DIR": ""}, **as_nobody)
        self.assertFalse(self.session.exists())

    def test_a_kernel_without_perf_events_is_not_called_a_matter_of_privilege(self):
        done = self.refused("opctl", "--start", env=self.fake_kernel("enosys"), saying="no perf events.*CONFIG_PERF_EVENTS")
        self.assertNotIn("root", done.stderr)

    def test_what_is_not_on_this_machine_is_refused(self):
        self.refused("opctl", "--start", "--pid=2147483647", saying="no process 2147483647")
        self.refused("opctl", "--start", "--cpu=60000", saying="CPU 60000 is not online")
        self.refused("opctl", "--start", "--vmlinux=absent", saying="no such file.*--no-vmlinux")
        self.refused("opctl", "--start", "--vmlinux=/etc/passwd", saying="not an ELF file")

    def test_links_and_strangers_in_the_session_directory_are_refused(self):
        outside = self.dir / "outside"
        outside.mkdir()
        for planted in ["opscope", "opscope/samples", "opscope/images", "opscope/samples/current", "opscope/lock", "opscope/log",
                        "opscope/settings"]:
            link = self.session / planted
            link.parent.mkdir(mode=0o700, parents=True)
            link.symlink_to(outside / "file" if link.name in ["lock", "log", "settings"] else outside)
            self.refused("opctl", "--start", saying=f"{planted}.*link")
            self.assertEqual(list(outside.iterdir()), [])
            shutil.rmtree(self.session)
        (self.session / "opscope").mkdir(parents=True)
        os.chown(self.session / "opscope", NOBODY, NOBODY)
        self.refused("opctl", "--start", saying=f"belongs to user {NOBODY}")

    def test_a_read_only_or_impossible_directory_is_refused(self):
        self.record("true")
        windows = self.windows()
        read_only = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', self.session]
        self.refused("opctl", "--start", prefix=read_only, saying="read-only file system.*--session-dir")
        self.refused("opctl", "--reset", prefix=read_only, saying="read-only file system")
        self.assertEqual(self.windows(), windows)
        self.session = Path("/proc/version/below")
        self.refused("opctl", "--start", saying="cannot use /proc/version/below.*--session-dir")
        self.session = self.dir / "session"

    def test_a_full_disk_loses_nothing(self):
        program, disk = self.named("a", "alpha"), self.dir / "disk"
        disk.mkdir()
        holder = self.spawn_waiting("unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=16m none "$0" && echo ready && read x', disk)
        self.session = Path(f"/proc/{holder.pid}/root{disk}/session")
        inside = {"prefix": ["nsenter", "--mount", f"--target={holder.pid}"]}
        self.addCleanup(self.end_daemon)
        self.run_command("opctl", "--start", f"--session-dir={disk}/session", "--event=cpu-clock", "--frequency=4000", **inside)
        self.tool("opctl", "--dump")
        filler = self.session.parent / "filler"
        # A binary that the daemon is copying just then gives its room back when the copy fails.
        sizes = []
        while len(sizes) < 2 or sizes[-1] != sizes[-2]:
            self.run_command("dd", "if=/dev/zero", f"of={filler}", "bs=4096", "oflag=append", "conv=notrunc", status=1)
            sizes.append(filler.stat().st_size)
            self.tool("opctl", "--status")  # answered after the copies

        self.run_command(program, "0.3")
        self.refused("opctl", "--dump", saying="no space left.*holds the samples")
        self.refused("opctl", "--stop", saying="no space left.*make room")
        self.assertIn("no space left", self.tool("opctl", "--status").stdout)
        held = self.symbols(program)["alpha"]
        self.assert_spun(held, 0.3)
        filler.unlink()
        self.tool("opctl", "--stop")
        program.unlink()
        self.assertEqual(self.symbols(program)["alpha"], held)

    def test_many_binaries_under_a_low_descriptor_limit(self):
        if os.cpu_count() > 8:
            self.skipTest("so many CPUs need more than 64 descriptors")
        program = self.named("a", "alpha")
        copies = [shutil.copy(program, self.dir / f"copy{i}") for i in range(300)]
        few = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))}
        with self.recording(**few):
            for copy in copies:
                self.run_command(copy, "0.004")
        rows = self.report("-l", "-x", "copy*")["rows"]
        self.assertGreater(len([row for row in rows if row["symbol"] == "alpha"]), 290)
        self.assertIn("raise ulimit", self.tool("opreport", "-l", "copy*", **few).stderr)
