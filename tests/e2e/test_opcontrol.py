"""opcontrol's old habits, in a mount namespace whose /var/lib is a scratch directory. And OProfile's flags in opctl."""
import os
import re
import shutil

from harness import TOOLS, DaemonCase

OBSOLETE = ["--kernel-range=0xc0000000,0xc1000000", "--buffer-watershed=1024", "--cpu-buffer-size=8192", "--s390hwsampbufsize=512",
            "--xen=/boot/xen-syms", "--active-domains=0,1"]
REPORTED = "opcontrol --reset; opcontrol --vmlinux=FILE; opcontrol --start; ./hello; opcontrol --stop; opreport --symbols; opannotate -a -x hello"


class Opcontrol(DaemonCase):
    def setUp(self):
        super().setUp()
        (self.dir / "lib").mkdir()
        self.session = self.dir / "lib/oprofile"
        self.machine = self.machine_with({"/var/lib": self.dir / "lib"})

    def opcontrol(self, words, **options):
        return self.run_command("opcontrol", *words.split(), prefix=self.machine, **options)

    def settings(self, running=False):
        return re.search("Settings: (.*)", self.opcontrol("--status", status=0 if running else 3).stdout)[1]

    def shell(self, script, **options):
        path = f"{TOOLS['opctl'].parent}:{TOOLS['opreport'].parent}:{os.environ['PATH']}"
        return self.run_command("sh", "-ec", script, prefix=self.machine, env={"PATH": path}, **options)

    def other_kernel(self):
        (self.dir / "kernel.s").write_text(".globl _text, wrong_name\n_text:\nwrong_name:\n.fill 0x100000\n")
        self.run_command("gcc", "-nostdlib", "-static", "-Wl,-e,_text", f"-Wl,--build-id=0x{'12' * 20}", "kernel.s", "-o", "FILE")

    def test_the_reported_sequence_works_as_typed_whatever_the_vmlinux_is(self):
        self.named("hello", "greet")
        for make_file, cause in [(self.other_kernel, "not the running kernel"), (lambda: (self.dir / "FILE").write_text("text"), "not an ELF file")]:
            make_file()
            done = self.shell(REPORTED)
            self.assertRegex(done.stderr, f"warning: --vmlinux: .*{cause}.*names come from kallsyms")
            self.assertRegex(done.stdout, r"(?s)hello +greet\n.*<greet>: /\* greet total: +\d+.*\n +\d+ +[\d.]+ :")
            self.assertNotIn("wrong_name", done.stdout)

    def test_a_program_too_short_for_a_sample_gets_no_other_programs_code(self):
        (self.dir / "hello.c").write_text("int main(void) { return 0; }\n")
        self.run_command("gcc", "hello.c", "-o", "hello")
        self.other_kernel()
        self.spawn(self.named("other", "in_other"), "30")
        self.shell(REPORTED.rpartition(";")[0].replace("./hello", "./hello; sleep 0.1"))
        done = self.shell(REPORTED.rpartition(";")[2], status=None)
        if done.returncode:
            self.assertIn("no samples", done.stderr)
        self.assertEqual(re.findall(r":(\S+): +file format", done.stdout), [] if done.returncode else [str(self.dir / "hello")])

    def test_a_missing_vmlinux_is_an_error_and_one_that_has_gone_stale_stops_no_start(self):
        self.assertIn("no such file", self.opcontrol("--vmlinux=absent", status=1).stderr)
        self.other_kernel()
        self.opcontrol("--no-vmlinux")
        (self.session / "opscope/settings").write_text(f"vmlinux = {self.dir}/FILE\n")
        self.assertIn("not the running kernel", self.opcontrol("--start").stderr)
        self.assertEqual(self.settings(running=True), "--vmlinux=none")

    def test_settings_persist_also_those_of_a_start_that_worked(self):
        self.opcontrol("--init")
        self.opcontrol("--setup --event page-faults:50 -e major-faults:1 --no-vmlinux -c 8 -i all")
        self.opcontrol(f"--start -e cpu-clock:500000 --callgraph 0 --pid={os.getpid()}")
        self.opcontrol("--shutdown")
        expected = "--event=cpu-clock:500000 --callgraph=0 --image=all --vmlinux=none"
        self.assertEqual(self.settings(), expected)
        self.opcontrol("--start -e cycles", status=1, env=self.fake_kernel("no-pmu"))
        self.assertIn("cpu-clock every 500000", self.opcontrol("-s").stderr)
        self.assertIn("already running", self.opcontrol("-s --event=default").stderr)
        self.assertEqual(self.settings(running=True), expected)
        self.opcontrol("--deinit")
        self.opcontrol("--unset=image")
        self.assertEqual(self.settings(), "--event=default --callgraph=0 --vmlinux=none")

    def test_separations_add_up_until_none(self):
        for words, expected in [("-p thread", "thread"), ("--separate=lib,kernel", "thread"), ("--separate cpu", "thread,cpu"),
                                ("-p none,library", "none"), ("-p all", "thread,cpu")]:
            self.opcontrol(words)
            self.assertEqual(self.settings(), f"--separate={expected}")

    def test_the_session_directory_persists_and_takes_the_settings_along(self):
        default, self.session = self.session, self.dir / "elsewhere"
        self.opcontrol("--frequency=4000")
        self.opcontrol("--session-dir elsewhere")
        self.assertIn("4000 Hz", self.opcontrol("--start", cwd="/").stderr)
        self.run_command(self.named("a", "alpha"), "0.1")
        self.assertIn(f"opreport --session-dir={self.session} ", self.opcontrol("-t").stderr)
        self.assertIn("alpha", self.symbols(self.dir / "a"))
        self.assertFalse(list(default.glob("**/*.win")))
        self.opcontrol("--reset --session-dir=third")
        self.assertIn(str(self.session), self.opcontrol("--status", status=3).stdout)
        self.assertIn("Store: /var/lib/oprofile/", self.run_command("opctl", "--status", prefix=self.machine, status=3).stdout)
        self.opcontrol("--start")
        self.assertIn("a daemon still runs", self.opcontrol("--session-dir=third").stderr)
        shutil.rmtree(self.dir / "third")
        self.assertRegex(self.opcontrol("--dump").stderr, "(?s)third, is gone.*no daemon is running in /var/lib/oprofile")

    def test_nothing_is_sampled_between_start_daemon_and_start(self):
        before, during = self.named("a", "before"), self.named("b", "during")
        self.opcontrol("--start-daemon --cpu=60000", status=1)
        self.assertIn("settings: --frequency=4000; ", self.opcontrol("--start-daemon --verbose --frequency=4000").stderr)
        self.run_command(before, "0.1")
        self.assertIn("/opscope/log", self.opcontrol("-V sfile,arcs --start").stderr)
        self.run_command(during, "0.1")
        self.opcontrol("-d")
        self.assertTrue(self.windows())
        self.opcontrol("--save kept")
        self.opcontrol("-h")
        self.opcontrol("--save=kept", status=1)
        self.assertEqual({"before", "during"} & set(self.symbols("session:kept", before, during)), {"during"})
        self.opcontrol("--dump")
        self.opcontrol("--reset")
        self.assertFalse(self.windows())

    def test_flags_without_a_meaning_get_a_note(self):
        for flag in [*OBSOLETE, "--buffer-size=1000000"]:
            self.assertRegex(self.opcontrol(flag.replace("=", " ")).stderr, f"{flag.split('=')[0]}.* has no effect")
        self.assertEqual(self.settings(), "the defaults")
        self.opcontrol("--buffer-size=1M")
        self.assertEqual(self.settings(), "--buffer-size=1M")
        for name, words in [("opctl", []), ("operf", ["true"])]:
            self.assertEqual(self.tool(name, *OBSOLETE, *words).stderr.count("has no effect"), len(OBSOLETE))

    def test_any_user_may_list_events_and_dump(self):
        self.opcontrol("--start")
        opcontrol, _ = self.as_nobody("opcontrol")
        prefix = [*self.machine, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        self.assertIn("\ncpu-clock: (counter", self.run_command(opcontrol, "-l", prefix=prefix).stdout)
        self.assertIn("reports need no --dump", self.run_command(opcontrol, "--dump", prefix=prefix).stderr)
        self.assertIn("Run as root", self.run_command(opcontrol, "--stop", prefix=prefix, status=1).stderr)
        self.assertEqual(self.opcontrol("--list-events").stdout, self.run_command("ophelp").stdout)

    def test_mistakes_are_named(self):
        for words, message in [("", "give an action"), ("--init --start", "one action"), ("--start-daemon --start", "one action"),
                               ("--dump -e cycles", "goes with --start"), ("--setup --stop", "goes with --start"), ("--stop -V", "--verbose goes with"),
                               ("--start --verbose=loud", "--verbose: 'loud'"), ("--start-daemon --pid=1", "never saved")]:
            self.assertIn(message, self.opcontrol(words, status=2).stderr)
        self.assertFalse(self.session.exists())
        self.assertIn("Example:", self.opcontrol("-?").stdout)
        self.assertIn("opcontrol (opscope)", self.opcontrol("-v").stdout)

    def test_opctl_takes_the_old_actions_and_keeps_its_own_ways(self):
        self.tool("opctl", "--init")
        self.tool("opctl", "--setup", "--buffer-size=65536", "-p", "cpu")
        self.tool("opctl", "--start-daemon", "-p", "thread")
        self.start("-V")
        self.refused("opctl", "--start", saying="already running")
        self.tool("opctl", "--deinit")
        self.assertEqual(self.settings(), "--separate=thread --buffer-size=65536")
        self.assertIn("cpu-clock", self.run_command("opctl", "-l").stdout)

    def test_oprofiles_default_event_names_mean_cycles_where_the_table_lacks_them(self):
        env = {**self.fake_kernel("pmu"), "FAKE_LOG": str(self.dir / "log")}
        for name in ["CPU_CLK_UNHALTED", "CPU_CYCLES", "CYCLES", "CPU_CLK"]:
            for tool, words in [("opctl", "--start"), ("opcontrol", "--start"), ("operf", "true"), ("ocount", "true")]:
                spec = f"{name}:0:1:1" if tool == "ocount" else f"{name}:1000000:0:1:1"
                self.run_command(tool, "--cpu-type=arc/hs", "-e", spec, words, prefix=self.machine, env=env)
                self.opcontrol("--stop")
                self.assertEqual({line.split(None, 1)[1] for line in (self.dir / "log").read_text().splitlines()}, {"0 0 0"}, (tool, name))
                (self.dir / "log").unlink()
