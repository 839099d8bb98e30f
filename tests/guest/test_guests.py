"""The collector under real AArch64, POWER and e500 kernels. Each guest boots once, and its sessions are read here."""
import os
import re
import shutil
import tempfile
from pathlib import Path

from boards import BoardChecks
from guest import Guest, cross_built, fetched
from harness import Case
from waits import PROBES, WaitChecks, truth_in

ONLINE = "/sys/devices/system/cpu/cpu1/online"


def recording(name, settings, program="board 1.5"):
    return {f"start {name}": f"opctl --session-dir=/out/{name} --start {settings}", f"run {name}": program,
            f"memory {name}": "memory", f"stop {name}": f"opctl --session-dir=/out/{name} --stop"}


class Booted(BoardChecks):
    flags, more_jobs = [], {}

    @classmethod
    def prepare(cls, guest):
        pass

    @classmethod
    def setUpClass(cls):
        cls.home = Path(tempfile.mkdtemp(prefix="opscope-guest-"))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        guest = Guest(cls.home, cls.architecture)
        guest.compile("board.c", "board", *cls.flags)
        guest.compile("signals.c", "signals")
        guest.compile("waits.c", "waits", "-DSLOWER=4")  # an emulated CPU takes 0.2 ms for a probe's hit
        cls.prepare(guest)
        cls.where = [f"--root={guest.root}"]
        cls.jobs = guest.run(cls.emulator(), cls.console, {
            "type": "ophelp --get-cpu-type",
            **recording("dwarf", f"--event={cls.event} --callgraph"),
            **recording("fp", "--event=cpu-clock --callgraph=fp --frequency=499"),
            "ptrace": "operf -d /out/ptrace --sampler=ptrace --callgraph board 8",  # an emulated CPU may yield only 50 samples a second
            "job": "& board 3",
            "attach": "operf -d /out/attach --sampler=ptrace --pid=JOB",
            "job's end": "wait",
            "signals": "operf -d /tmp/signals --sampler=ptrace signals 100",
            **cls.more_jobs})
        if os.environ.get("OPSCOPE_KEEP_GUESTS"):
            shutil.copytree(cls.home, Path(os.environ["OPSCOPE_KEEP_GUESTS"]) / cls.architecture)

    def use(self, name, *jobs):
        for job in jobs or [f"start {name}", f"run {name}", f"stop {name}"]:
            self.assertEqual(self.jobs[job].status, 0, self.jobs[job].output)
        self.session = self.home / "out" / name

    def test_the_cpu_is_detected(self):
        self.assertEqual(self.jobs["type"].output.strip(), self.cpu_type)

    def test_symbols_and_the_kernels_names(self):
        self.use("dwarf")
        self.assert_split("board")
        event = self.report(*self.where)["events"][0]
        self.assertEqual(event["name"], self.event)
        self.assertLess(event["lost"], event["stored"] / 2)  # while an emulated CPU reads the first unwind tables
        kernel = self.symbols("lib-image:kernel")
        self.assertGreater(len(kernel), 3)
        self.assertNotIn("(no symbols)", kernel)

    def test_lines(self):
        self.use("dwarf")
        self.assert_lines("board")

    def test_instructions(self):
        self.use("dwarf")
        self.assert_instructions(self.objdump, self.home / "root/bin/board", "board")

    def test_call_paths_by_unwind_tables(self):
        self.use("dwarf")
        self.assert_paths("board")

    def test_call_paths_by_the_kernels_chain(self):
        self.use("fp")
        self.assert_paths("board", whole=False)

    def test_ptrace_samples_a_command(self):
        self.use("ptrace", "ptrace")
        self.assert_split()
        self.assert_paths()

    def test_ptrace_samples_a_running_process(self):
        self.use("attach", "attach", "job's end")
        weights = self.weights()
        self.assertGreater(weights["leaf_b"], 0.6 * weights.total())

    def test_ptrace_passes_signals_through(self):
        self.assertEqual(self.jobs["signals"].status, 42, self.jobs["signals"].output)


class Probed(WaitChecks):
    probe_jobs = {"calls": f"operf -d /out/calls {' '.join(PROBES)} waits calls 5", "locks": "operf -d /out/locks --locks waits locks 10",
                  "blocked": "operf -d /out/blocked --off-cpu waits blocked 1"}

    def test_calls(self):
        self.use("calls", "calls")
        self.assert_calls(self.jobs["calls"].output, rounds=5)

    def test_locks(self):
        self.use("locks", "locks")
        self.assert_locks(self.jobs["locks"].output, rounds=10)

    def test_blocked_time(self):
        self.use("blocked", "blocked")
        self.assert_time(self.blocked_in()["reading"], truth_in(self.jobs["blocked"].output)["reading"][1])


class AArch64(Booted, Probed, Case):
    architecture, console, cpu_type, event = "aarch64", "ttyAMA0", "arm/armv8-ca57", "CPU_CYCLES"
    objdump = ["aarch64-linux-gnu-objdump"]
    more_jobs = {**Probed.probe_jobs, **recording("narrow", "--event=armv8_pmuv3/cpu_cycles/ --callgraph", "narrow 2.5"),
                 "narrow ptrace": "operf -d /out/narrow-ptrace --sampler=ptrace --callgraph narrow 8",
                 "moved": "operf -d /out/moved --probe=moved:returns --probe=moved:jumps --buffer-size=8M moved 4000",
                 "offline at first": f"> {ONLINE} 0",
                 "start hotplug": "opctl --session-dir=/out/hotplug --start --event=cpu-clock --separate=cpu",
                 "online": f"> {ONLINE} 1", "moment": "@0 board 0.5", "run hotplug": "@1 first 0.5",
                 "offline": f"> {ONLINE} 0", "back at once": f"> {ONLINE} 1", "while": "@0 board 2.5", "run again": "@1 second 0.5",
                 "stop hotplug": "opctl --session-dir=/out/hotplug --stop",
                 "misspelt": "opctl --session-dir=/tmp/misspelt --start --event=L1D_CACHE_REFIL"}

    @classmethod
    def prepare(cls, guest):
        guest.compile("board.c", "narrow", "-static", compiler="arm-linux-gnueabihf-gcc")
        guest.compile("moved.c", "moved")
        for name in ["first", "second"]:
            shutil.copy(guest.root / "bin/board", guest.root / "bin" / name)

    @staticmethod
    def emulator():
        return "qemu-system-aarch64 -M virt -cpu cortex-a57 -smp 2 -m 512".split()

    def test_a_32_bit_program_by_an_event_from_sysfs_and_by_ptrace(self):
        for name, jobs in [("narrow", []), ("narrow-ptrace", ["narrow ptrace"])]:
            self.use(name, *jobs)
            self.assert_split("narrow")
            self.assert_paths("narrow", whole=False)
            self.assert_instructions(["arm-linux-gnueabihf-objdump"], self.home / "root/bin/narrow", "narrow")

    def test_a_thread_that_changes_its_cpu_within_a_hit_is_counted_once(self):
        self.use("moved", "moved")
        self.assertEqual({name: (row["calls"], row["timed"]) for name, row in self.rows("--calls", "symbol").items()},
                         {"returns": (4000, 4000), "jumps": (4000, 0)})

    def test_a_cpu_is_sampled_when_it_first_comes_online_and_when_it_returns(self):
        self.use("hotplug", "offline at first", "start hotplug", "online", "run hotplug", "offline", "back at once", "run again", "stop hotplug")
        for name in ["first", "second"]:
            self.assert_spun(sum(self.symbols(*self.where, "cpu:1", name).values()), 0.5, rate=997)
        self.assertEqual(self.report("-m", "cpu")["events"][0]["incidents"]["a CPU came online"], 2)

    def test_a_misspelt_event_gets_a_suggestion_from_the_table(self):
        self.assertEqual(self.jobs["misspelt"].status, 2)
        self.assertIn("Did you mean L1D_CACHE_REFILL?", self.jobs["misspelt"].output)


class Power(Booted, Probed, Case):
    architecture, console, cpu_type, event = "powerpc64le", "hvc0", "ppc64/power9", "PM_CYC"
    objdump = ["powerpc64le-linux-gnu-objdump"]
    more_jobs = {**Probed.probe_jobs, **recording("instructions", "--event=PM_INST_CMPL:1000000", "board 1")}
    machine = "-M pseries,x-vof=on -cpu power9 -m 1G -vga none".split()

    @classmethod
    def emulator(cls):
        newer = fetched("qemu")
        return [newer / "usr/bin/qemu-system-ppc64", "-L", newer / "usr/share/qemu", *cls.machine]

    def test_an_event_with_a_count(self):
        self.use("instructions")
        symbols = self.symbols(*self.where, "board")
        self.assertGreater(symbols["leaf_a"] + symbols["leaf_b"], 0.9 * sum(symbols.values()))

    def test_a_pmu_that_never_interrupts(self):
        if " 7." not in self.run_command("qemu-system-ppc64", "--version").stdout:
            self.skipTest("it needs QEMU 7's PMU")
        jobs = Guest(self.dir, self.architecture).run(["qemu-system-ppc64", *self.machine], self.console, {
            "named": "opctl --start --event=PM_RUN_CYC", "default": "opctl --start", "stop": "opctl --stop"})
        self.assertRegex(jobs["named"].output, "cannot sample PM_RUN_CYC: .* never interrupts")
        self.assertRegex(jobs["default"].output, "using the timer; .* never interrupts")
        self.assertEqual([job.status for job in jobs.values()], [1, 0, 0])


class E500(Booted, Case):
    """QEMU has no such PMU, and opening it would oops the kernel: that the guest finishes shows that nothing does."""
    architecture, console, cpu_type, event = "powerpc", "ttyS0", "ppc/e500v2", "cpu-clock"
    flags = ["-no-pie", "-fno-pie", "-DWITH_SPE"]
    objdump = ["powerpc-linux-gnu-objdump", "-Me500x2"]

    @staticmethod
    def emulator():
        return "qemu-system-ppc -M mpc8544ds,dt-compatible=fsl,,qemu-e500 -cpu e500v2 -m 64".split()

    def test_spe_is_not_taken_for_altivec(self):
        self.use("dwarf")
        self.assertIn("evaddw", self.assert_instructions(self.objdump, self.home / "root/bin/board", "board"))

    def test_the_daemon_stays_under_8_mb_of_the_64(self):
        peaks = [int(size) for size in re.findall(r"(\d+) kB", self.jobs["memory dwarf"].output)]
        print(f"peak memory of the daemon's processes: {peaks} KiB")
        self.assertEqual(len(peaks), 2)
        self.assertLess(sum(peaks) * 1024, 8_000_000)


class CrossBuilds(Case):
    def check(self, architecture, machine):
        programs = sorted((cross_built(architecture) / "bin").iterdir())
        for program in programs:
            header = self.run_command("readelf", "-hl", program).stdout
            self.assertRegex(header, f"Machine: +{machine}")
            self.assertNotIn("INTERP", header)
        return programs[0].parent

    def test_arc(self):
        self.check("arc", "ARCv2")

    def test_big_endian_ppc64_which_finds_no_perf_events_under_user_mode_emulation(self):
        programs = self.check("powerpc64", "PowerPC64")
        self.assertIn("PM_RUN_CYC", self.run_command("qemu-ppc64", programs / "ophelp", "-c", "ppc64/power8", env={"OPROFILE_EVENTS_DIR": ""}).stdout)
        refusal = self.run_command("qemu-ppc64", programs / "opctl", "--start", f"--session-dir={self.session}", status=1).stderr
        self.assertIn("this kernel has no perf events", refusal)
