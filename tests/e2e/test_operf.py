"""operf: one command, some processes or the machine, in the foreground."""
import os
import re
import pty
import shutil
import signal
import subprocess
from pathlib import Path

from boards import BoardChecks
from harness import ENVIRONMENT, NOBODY, TOOLS, DaemonCase


class Operf(BoardChecks, DaemonCase):
    def running(self, *arguments):
        operf = self.spawn("operf", f"--session-dir={self.session}", "--frequency=4000", *arguments, stderr=subprocess.PIPE)
        self.assertTrue(any("profiler running" in line for line in operf.stderr))
        return operf

    def test_a_command_and_its_children_and_nothing_else(self):
        self.spawn(self.named("other", "in_other"), "30")
        self.run_command("operf", "--frequency=4000", "-g", "sh", "-c", f"{self.build('board.c', 'board')} 0.4; true")
        self.session = self.dir / "oprofile_data"
        self.assertIn("leaf_b", self.run_command("opreport", "-l").stdout)
        self.assertNotIn("in_other", self.symbols())
        self.assert_spun(sum(self.symbols("board").values()), 0.4)
        self.assert_paths()

    def test_without_root_it_samples_user_code_and_says_so(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
            self.skipTest("it needs kernel.perf_event_paranoid at 2")
        (operf, as_nobody), program = self.as_nobody("operf"), self.build("board.c", "board")
        shutil.copy(TOOLS["opscoped"], self.dir)
        self.session.mkdir()
        os.chown(self.session, NOBODY, NOBODY)
        for sampler, note in [("perf", "only user code is sampled.*perf_event_paranoid"), ("ptrace", "by ptrace")]:
            self.assertRegex(self.tool(operf, f"--sampler={sampler}", "--callgraph", program, "0.5", **as_nobody).stderr, note)
            self.assert_paths()
            self.assertEqual(self.report()["events"][0]["lost"], 0)
        self.refused(operf, "--system-wide", saying="perf_event_paranoid is 2.*Run as root", **as_nobody)

    def test_the_run_before_is_previous_unless_it_appends(self):
        programs = {name: self.named(name, name) for name in ["first", "second", "third", "fourth"]}
        for name, options in [("first", []), ("second", []), ("third", []), ("fourth", ["--append"])]:
            self.tool("operf", *options, programs[name], "0.1")
        self.refused("operf", "./absent", status=127, saying="cannot run ./absent")
        self.refused("operf", "first", status=127, saying="write ./first")
        self.refused("operf", "-e", "cycels", programs["first"], status=2, saying="Did you mean cycles")
        self.assertEqual(set(programs) & set(self.symbols()), {"third", "fourth"})
        self.assertEqual(set(programs) & set(self.symbols("session:previous")), {"second"})

    def test_the_command_gets_its_own_words_input_and_environment_and_gives_its_status(self):
        script = 'cat; echo "$@"; env | grep -v ^_= | sort; umask; ulimit -Sn; nice; pwd; ls /proc/$$/fd; grep "^Sig[BI]" /proc/self/status; exit 7'
        command = ["sh", "-c", script, "sh", "--callgraph", "-g", "--help"]
        options = {"input": "typed\n", "status": 7, "prefix": ["prlimit", "--nofile=100:"]}
        self.assertEqual(self.tool("operf", "-t", "-e", "cpu-clock", "--callgraph", *command, **options).stdout, self.run_command(*command, **options).stdout)
        self.tool("operf", "sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)

    def test_ctrl_c_ends_it_with_the_samples_saved(self):
        program = self.named("a", "alpha")
        pid, terminal = pty.fork()
        if not pid:
            os.execve(TOOLS["operf"], ["operf", "-d", self.session, program, "60"], ENVIRONMENT)
        self.addCleanup(os.close, terminal)
        self.wait_until(lambda: "alpha" in self.tool("opreport", "-l", status=None).stdout, "samples")
        os.write(terminal, b"\x03")
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 128 + signal.SIGINT)
        self.tool("opctl", "--status", status=3)
        self.assertIn("alpha", self.symbols())

    def test_pid_takes_the_threads_that_are_there_and_ends_with_them(self):
        process = self.spawn(self.build("split.c", "split"), "1", "3")
        self.wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 3, "threads")
        self.tool("operf", "--separate-thread", "--pid", str(process.pid))
        self.assertEqual(len(self.report("-l", "-i", "heavy")["columns"]), 3)

    def test_system_wide_ends_at_a_signal(self):
        operf = self.running("-s", "-c")
        self.run_command(self.named("a", "alpha"), "0.2")
        operf.send_signal(signal.SIGINT)
        self.finish(operf)
        self.assert_spun(self.symbols("-m", "cpu", self.dir / "a")["alpha"], 0.2)

    def test_its_daemon_does_not_outlive_it(self):
        self.running("--system-wide").kill()
        self.wait_until(lambda: self.tool("opctl", "--status", status=None).returncode == 3, "the daemon's end")

    def test_it_runs_beside_the_daemon_but_not_in_its_directory(self):
        with self.recording():
            self.refused("operf", "touch", "ran", saying="already running")
            self.run_command("operf", self.named("a", "alpha"), "0.1")
        self.assertFalse((self.dir / "ran").exists())
        self.assertIn("alpha", self.run_command("opreport", "-l").stdout)

    def test_it_ends_with_each_events_total(self):
        said = self.tool("operf", "-e", "cpu-clock,page-faults", self.named("a", "alpha"), "0.1").stderr
        self.assertEqual(re.findall(r"samples of (\S+): (\d+) stored", said), [(event["name"], str(event["stored"])) for event in self.report()["events"]])

    def test_it_needs_exactly_one_target(self):
        for words in [[], ["-s", "true"], ["-p", "1", "true"]]:
            self.refused("operf", *words, status=2, saying="exactly one")

    def test_letters_may_be_bundled(self):
        program = self.build("board.c", "board")
        for words in [["-tg"], ["-gt"], ["-te", "cpu-clock", "--callgraph"]]:
            self.assertIn("call graphs by", self.tool("operf", *words, program, "0.05").stderr)

    def test_each_of_oprofiles_flags_in_both_spellings(self):
        self.need("taskset")
        cpu, program = min(os.sched_getaffinity(0)), self.named("a", "alpha")
        for words in [["-a", "-c", "-t", "-l", "-V", "debug,record", "-k", "none", "-e", "cpu-clock:250000,page-faults:1"],
                      ["--append", "--separate-cpu", "--separate-thread", "--lazy-conversion", "--verbose=all", "--vmlinux=none", "--events", "cpu-clock:250000,page-faults:1"]]:
            done = self.tool("operf", *words, "taskset", "-c", str(cpu), "sh", "-c", f"echo $$; exec {program} 0.1")
            self.assertRegex(done.stderr, "--lazy-conversion has no effect.*\n.*--verbose has no effect")
            self.assert_spun(self.symbols("event:cpu-clock", f"cpu:{cpu}", f"tid:{done.stdout.strip()}")["alpha"], 0.1)
            self.assertTrue(self.symbols("event:page-faults", "-m", "all"))
        self.assert_spun(self.symbols("event:cpu-clock", "-m", "all")["alpha"], 0.2)
        self.refused("operf", "-k", "/etc/passwd", "true", saying="--vmlinux.*not an ELF file")
        for flag, text in [("-h", "Example:"), ("-u", "[-a|--append]"), ("--usage", "[-a|--append]"), ("-v", "(opscope)")]:
            self.assertIn(text, self.run_command("operf", flag).stdout)

    def test_a_mistake_runs_nothing_and_keeps_the_session(self):
        self.tool("operf", self.named("a", "alpha"), "0.1")
        self.refused("operf", "--verbose", "./a", "touch", "ran", status=2, saying="--verbose: './a'")
        self.refused("operf", "--events=", "touch", "ran", status=2, saying="needs a value")
        self.refused("operf", self.dir, status=126, saying="is a directory")
        self.assertFalse((self.dir / "ran").exists())
        self.assertIn("alpha", self.symbols())
