"""The ptrace sampler, asked for and chosen."""
import contextlib
import os
import signal
from pathlib import Path

from boards import BoardChecks
from harness import DaemonCase


class Ptrace(BoardChecks, DaemonCase):
    def trace(self, *command, **options):
        return self.tool("operf", "--sampler=ptrace", "--callgraph", *command, **options)

    def seconds_in(self, symbols):
        return self.weights("-i", symbols).total() / 1e9

    @staticmethod
    def tracer_of(process):
        return int(Path(f"/proc/{process.pid}/status").read_text().split("TracerPid:")[1].split()[0])

    def test_a_command_gets_shares_lines_and_paths_for_its_cpu_time(self):
        self.assertIn("sampling by ptrace", self.trace(self.build("board.c", "board"), "1").stderr)
        self.assert_split()
        self.assert_paths()
        self.assert_spun(self.weights().total() / 1e9, 1, rate=1)

    def test_threads_that_share_a_cpu_count_for_their_own_time_and_sleepers_not_at_all(self):
        self.trace("sh", "-c", f"sleep 0.3; taskset -c {min(os.sched_getaffinity(0))} {self.build('split.c', 'split')} 0.3 4")
        self.assert_spun(self.seconds_in("light,heavy"), 1.2, rate=1)
        # An interrupt that is slow to reach another CPU finds the thread at its next look at the clock.
        self.assertGreater(self.seconds_in("light,heavy,clock_gettime"), 0.95 * self.weights().total() / 1e9)

    def trace_on_one_cpu(self, frequency, seconds, prefix=()):
        """Four threads that spin for that long in all. Under the batch policy, a process that wakes never preempts another."""
        self.trace(f"--frequency={frequency}", self.build("split.c", "split"), str(seconds / 4), "4", start_new_session=True,
                   prefix=["taskset", "-c", str(min(os.sched_getaffinity(0))), "chrt", "--batch", "0", *prefix])

    def test_threads_count_in_full_and_where_they_run_if_the_tracer_shares_their_only_cpu(self):
        if self.run_command("chrt", "--fifo", "1", "true", status=None).returncode:
            self.skipTest("real-time priority is not allowed here")
        # At the lower rate, the threads take the CPU from each other between two ticks.
        for frequency, seconds in [(997, 0.6), (97, 2)]:
            self.trace_on_one_cpu(frequency, seconds)
            spun = self.seconds_in("light,heavy")
            self.assert_spun(spun, seconds, rate=1)
            self.assertGreater(spun, 0.8 * self.weights().total() / 1e9)

    def test_a_tracer_that_may_not_preempt_counts_in_full_and_tells_of_its_late_ticks(self):
        self.trace_on_one_cpu(997, 0.6, prefix=["prlimit", "--rtprio=0", "setpriv", "--bounding-set=-sys_nice"])
        self.assert_spun(self.weights().total() / 1e9, 0.6, rate=1)
        self.assertRegex(self.tool("opreport").stdout, r"late tick \d+ times")

    def test_a_library_that_takes_anothers_place_gets_its_own_samples(self):
        self.trace(self.build("loader.c", "loader"), "0.2", self.library("liba.so", "in_a"), self.library("libb.so", "in_b"))
        for name in ["in_a", "in_b"]:
            self.assert_spun(self.seconds_in(name), 0.2, rate=1)

    def test_signals_and_job_control_are_unharmed(self):
        self.assertEqual(self.trace("--frequency=4000", self.build("signals.c", "signals"), "2000", status=42).stdout, "unharmed\n")
        self.assertGreater(self.symbols()["busy"], 0)

    def test_it_is_chosen_where_perf_events_or_user_stacks_are_missing(self):
        program = self.build("board.c", "board")
        for kernel, reason in [("enosys", "has no perf events"), ("arc", "cannot carry user stacks")]:
            self.assertRegex(self.tool("operf", "-g", program, "0.4", env=self.fake_kernel(kernel)).stderr, f"by ptrace, since .*{reason}")
            self.assert_paths()
            self.assertIn("by ptrace", self.tool("opreport").stdout)
        self.assertNotIn("ptrace", self.tool("operf", program, "0.01", env=self.fake_kernel("arc")).stderr)
        self.assertNotIn("by ptrace, since", self.tool("operf", "-g", "-e", "page-faults", program, "0.01", env=self.fake_kernel("arc")).stderr)
        self.refused("operf", "--sampler=perf", program, env=self.fake_kernel("enosys"), saying="no perf events")

    def test_the_daemon_follows_a_pid_and_lets_go_at_its_stop(self):
        process = self.spawn_waiting(self.named("a", "alpha"), "0.3", "wait")
        other = self.spawn_waiting(self.named("b", "beta"), "0.1", "wait")
        with self.recording(f"--pid={process.pid},{other.pid}", "--frequency=997", env=self.fake_kernel("enosys")):
            self.finish(process)
            self.assertNotEqual(self.tracer_of(other), 0)
        self.assertEqual(self.tracer_of(other), 0)
        self.finish(other)
        self.assert_spun(self.seconds_in("alpha"), 0.3, rate=1)

    def test_a_process_outlives_a_killed_daemon(self):
        process = self.spawn(self.named("a", "alpha"), "1")
        self.start(f"--pid={process.pid}", "--sampler=ptrace")
        for pid in [*self.daemon_pids(), self.tracer_of(process)]:
            with contextlib.suppress(ProcessLookupError):  # one may take the next along
                os.kill(pid, signal.SIGKILL)
        self.finish(process)

    def test_refusals(self):
        self.refused("opctl", "--start", "--sampler=ptrace", status=2, saying="cannot sample the whole machine.*--pid")
        self.refused("operf", "--sampler=ptrace", "-e", "page-faults", "true", status=2, saying="one event")
        traced = self.spawn("strace", "-o", "/dev/null", "sh", "-c", "echo $$; read line")
        self.refused("operf", "--sampler=ptrace", "--pid", traced.stdout.readline().strip(), saying="cannot trace process .*debugger")
