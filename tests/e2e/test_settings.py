"""What each setting records, where settings come from, and which event is chosen."""
import os
import re
import signal
import time
from pathlib import Path

from harness import DaemonCase


class Selection(DaemonCase):
    def two_cpus(self):
        cpus = sorted(os.sched_getaffinity(0))
        if len(cpus) < 2:
            self.skipTest("it needs two CPUs")
        return cpus

    def test_every_cpu_is_sampled_and_separate_cpu_keeps_them_apart(self):
        cpus, program = self.two_cpus()[:8], self.named("a", "alpha")
        with self.recording("--separate=cpu"):
            for cpu in cpus:
                self.run_command("taskset", "-c", str(cpu), program, "0.2")
        report = self.report("-l", "-i", "alpha")
        counts = {column["cpu"]: count for column, count in zip(report["columns"], report["rows"][0]["samples"])}
        for cpu in cpus:
            self.assert_spun(counts[cpu], 0.2)
            self.assertEqual(self.symbols(f"cpu:{cpu}")["alpha"], counts[cpu])
        self.assertIn(f"Samples on CPU {cpus[1]}\n", self.tool("opreport").stdout)
        self.assertEqual(self.report("-l", "-i", "alpha", "-m", "cpu")["rows"][0]["samples"], [sum(counts.values())])

    def test_cpu_records_only_that_cpu_even_of_programs_that_start_elsewhere(self):
        first, second = self.two_cpus()[:2]
        alpha, beta = self.named("a", "alpha"), self.named("b", "beta")
        with self.recording(f"--cpu={second}"):
            self.run_command("taskset", "-c", str(first), alpha, "0.2")
            moved = self.spawn_waiting("taskset", "-c", str(first), beta, "0.2", "wait")
            os.sched_setaffinity(moved.pid, [second])
            self.finish(moved)
        symbols = self.symbols()
        self.assertNotIn("alpha", symbols)
        self.assert_spun(symbols["beta"], 0.2)

    def test_separate_thread_gives_each_thread_a_column(self):
        program = self.build("split.c", "split")
        with self.recording("--separate=thread,lib"):
            process = self.spawn(program, "0.3", "3")
            self.finish(process)
        report = self.report("-l", f"tgid:{process.pid}", "-i", "light,heavy")
        self.assertEqual(len(report["columns"]), 3)
        self.assertIn(process.pid, [column["tid"] for column in report["columns"]])
        for column in report["columns"]:
            self.assert_spun(column["samples"], 0.3)
        self.assertEqual(len(self.report("-l", "-m", "tid", f"tgid:{process.pid}")["columns"]), 1)
        self.refused("opreport", saying="both tgid and tid.*--merge=tid")
        self.refused("opreport", "cpu:0", saying="cpu:, which was not recorded.*--separate=cpu")

    def test_pid_records_an_older_process_and_its_children_and_nothing_else(self):
        child, other = self.named("child", "in_child"), self.named("other", "in_other")
        parent = self.spawn_waiting(self.build("lives.c", "lives"), "storm", "2", child, "0.15")
        with self.recording(f"--pid={parent.pid}"):
            self.finish(parent)
            self.run_command(other, "0.2")
        self.assert_spun(self.symbols()["in_child"], 0.3)
        report = self.report()
        self.assertLessEqual({row["app"] for row in report["rows"]}, {str(child), str(self.dir / "lives")})
        self.assertGreater(report["events"][0]["set_aside"]["outside --pid"], 300)

    def test_image_records_a_program_or_a_library_wherever_it_runs(self):
        wanted, other = self.named("wanted, too", "in_wanted"), self.named("other", "in_other")
        library, loader = self.library("libpicked.so", "in_library"), self.build("loader.c", "loader")
        with self.recording(r"--image=./wanted\, too,libpick*"):
            for command in [(wanted, "0.2"), (other, "0.2"), (loader, "0.2", library)]:
                self.run_command(*command)
        symbols = self.symbols()
        self.assert_spun(symbols["in_wanted"], 0.2)
        self.assert_spun(symbols["in_library"], 0.2)
        self.assertEqual({row["image"] for row in self.report()["rows"] if row["app"] != str(wanted)}, {str(library)})

    def test_the_idle_loop_is_one_figure_unless_idle_is_given(self):
        with self.recording():
            time.sleep(0.5)
        quiet = self.report()["events"][0]
        if not quiet["set_aside"].get("idle") and quiet["stored"] > 1500 * os.cpu_count():
            self.skipTest("the machine is never idle")
        self.assertRegex(self.tool("opreport").stdout, f"{quiet['stored']} stored, 0 lost, {quiet['set_aside']['idle']} idle")
        before = self.symbols("comm:swapper", status=None) if "swapper" in self.tool("opreport", "comm:?", status=1).stderr else {}
        self.tool("opctl", "--reset")
        with self.recording("--idle"):
            time.sleep(0.5)
        self.assertEqual(self.report()["events"][0]["set_aside"], {})
        name, count = self.symbols("comm:swapper").most_common(1)[0]
        self.assertLess(before.get(name, 0), count / 10)

    def test_keep_images_decides_what_outlives_a_binary(self):
        outcomes = {}
        for keep in ["none", "names", "auto", "full"]:
            self.session = self.dir / keep
            program = self.named("a", "alpha")
            self.record(program, "0.2", settings=[f"--keep-images={keep}"])
            program.unlink()
            row = self.report("-l", "-g", "-x", program)["rows"][0]
            outcomes[keep] = (row["symbol"], bool(row["line"]))
        self.assertEqual(outcomes, {"none": ("(no symbols)", False), "names": ("alpha", False), "auto": ("alpha", False),
                                    "full": ("alpha", True)})


class Events(DaemonCase):
    def test_two_events_each_count_as_they_do_alone(self):
        program = self.build("loads.c", "loads")
        self.record(program, "faults", "20000", settings=["--event=cpu-clock", "--event=Page_Faults:1::0", "--buffer-size=4M"])
        report = self.report("-l", "-t", "20", program)
        self.assertEqual([event["name"] for event in report["events"]], ["cpu-clock", "page-faults"])
        rows = {row["symbol"]: row["samples"] for row in report["rows"]}
        self.assertEqual(rows["touch_page"][1], 20000)
        self.assertEqual(rows["burn"][1], 0)
        self.assert_spun(rows["burn"][0], 0.3)
        self.assertEqual(self.symbols("event:page-faults", program)["touch_page"], 20000)

    def test_kernel_and_user_fields_choose_the_mode(self):
        with self.recording("--event=cpu-clock:::1:0,cpu-clock:::0:1"):
            self.run_command(self.build("loads.c", "loads"), "faults", "50000")
        for row in self.report("loads")["rows"]:
            self.assertEqual(row["samples"][row["image"] == "/proc/kallsyms"], 0, row)
        self.assertGreater(min(event["samples"] for event in self.report("loads")["events"]), 20)
        self.assertEqual({row["image"] for row in self.report("loads", "event:cpu-clock:kernel")["rows"]}, {"/proc/kallsyms"})

    def test_every_sample_is_stored_or_counted_as_lost(self):
        faults, program = 200000, self.build("loads.c", "loads")
        self.start("--event=page-faults:1:0:0:1", "--buffer-size=64K")
        worker = self.daemon_pids()[1]

        def faults_on_machine():
            return int(re.search(r"pgfault (\d+)", Path("/proc/vmstat").read_text())[1])

        self.tool("opctl", "--reset")
        before = faults_on_machine()
        os.kill(worker, signal.SIGSTOP)
        try:
            self.run_command(program, "faults", str(faults))
        finally:
            os.kill(worker, signal.SIGCONT)
        self.tool("opctl", "--stop")
        others = faults_on_machine() - before - faults

        event = self.report()["events"][0]
        self.assertGreater(event["lost_by_cause"]["buffer overflow"], faults * 0.9)
        self.assertLessEqual(faults, self.symbols()["touch_page"] + event["lost"])
        self.assertLessEqual(event["stored"] + event["lost"], faults + others + 5000)
        self.assertEqual(sum(self.symbols().values()), event["stored"])
        account = f"{event['stored']} stored, {event['lost']} lost ({event['lost']} buffer overflow)"
        self.assertIn(account, self.tool("opreport").stdout)
        self.assertIn(account, self.tool("opannotate", "-a", program).stdout)
        self.assertIn(account, self.tool("opreport", "--format=csv").stderr)

    def default_event(self, kernel):
        program = self.named("a", "alpha")
        greeting = self.tool("opctl", "--start", "--config=/dev/null", env=self.fake_kernel(kernel)).stderr
        self.run_command(program, "0.4")
        self.tool("opctl", "--stop")
        self.assert_spun(self.symbols(program)["alpha"], 0.4, rate=997)
        return greeting, self.report()["events"][0]["name"]

    def test_the_default_is_cycles_where_the_pmu_samples(self):
        greeting, event = self.default_event("pmu")
        self.assertEqual(event, "cycles")
        self.assertIn("sampling cycles at 997 Hz", greeting)

    def test_without_a_pmu_the_default_is_the_timer_and_a_named_event_fails(self):
        greeting, event = self.default_event("no-pmu")
        self.assertEqual(event, "cpu-clock")
        self.assertRegex(greeting, "using the timer.*no PMU")
        self.refused("opctl", "--start", "--event=branches", env=self.fake_kernel("no-pmu"), saying="branches.*no PMU.*--event=cpu-clock")
        self.tool("opctl", "--status", status=3)

    def test_a_pmu_that_never_interrupts_is_found_out(self):
        greeting, event = self.default_event("silent")
        self.assertEqual(event, "cpu-clock")
        self.assertIn("never interrupts", greeting)
        self.refused("opctl", "--start", "--event=cycles", env=self.fake_kernel("silent"), saying="never interrupts")

    def test_a_kernel_without_newer_perf_features_is_profiled_with_a_warning(self):
        self.assertIn("before Linux 4.1", self.default_event("old")[0])


class Saved(DaemonCase):
    def settings_in_use(self, *arguments):
        self.tool("opctl", "--start", *arguments)
        settings = re.search("Settings: (.*)", self.tool("opctl", "--status").stdout)[1]
        self.tool("opctl", "--stop")
        return settings

    def test_config_then_saved_then_command_line(self):
        config = self.dir / "opscope.conf"
        config.write_text("event = cpu-clock\nfrequency = 101\nwindow = 5s\nseparate = cpu\n")
        self.tool("opctl", "--frequency=202", "--window=7s", "--idle")
        self.tool("opctl", "--status", status=3)
        self.assertEqual(self.settings_in_use(f"--config={config}", "--window=9s"),
                         "--event=cpu-clock --frequency=202 --separate=cpu --idle=yes --window=9s")
        self.assertEqual(self.report("-m", "cpu")["events"][0]["frequency"], 202)
        self.tool("opctl", "--unset=frequency,idle")
        self.assertEqual(self.settings_in_use(f"--config={config}"), "--event=cpu-clock --frequency=101 --separate=cpu --window=7s")
        self.refused("opctl", "--pid=1", status=2, saying="never saved")

    def test_a_config_reads_alike_however_it_was_typed(self):
        config = self.dir / "opscope.conf"
        for text in ["frequency=101\nidle=yes\n", "\ufefffrequency = 101\r\n\r\n# note\r\nidle = yes", "\tFREQUENCY\t101 # slow\nIdle\n",
                     "--frequency=101\r--idle\r", "frequency\xa0=\xa0101\nidle\n", 'frequency: "101"\nidle = \'yes\'\n']:
            with self.subTest(text):
                config.write_bytes(text.encode())
                self.assertIn("Settings: --frequency=101 --idle=yes\n", self.tool("opctl", "--status", f"--config={config}", status=3).stdout)

    def test_a_bad_config_is_refused_with_file_line_and_cause(self):
        config = self.dir / "opscope.conf"
        for content, message in [(b"\n\nfrequncy = 5\n", "opscope.conf:3: unknown setting 'frequncy'. Did you mean frequency"),
                                 (b"# a\nfrequency = 1,5\n", "opscope.conf:2: frequency: '1,5' is not a whole number"),
                                 (b"pid = 1\n", "opscope.conf:1: a PID"), ("idle".encode("utf-16"), "UTF-16.*Save it as UTF-8")]:
            config.write_bytes(content)
            self.refused("opctl", "--start", f"--config={config}", saying=message)
        self.refused("opctl", "--start", "--config=absent", saying="cannot read absent: no such file")
