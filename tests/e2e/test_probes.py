"""--probe and opreport --calls, on programs that count and time themselves."""
import csv
import io
import os
import re
import shutil
import signal
import subprocess

from harness import DaemonCase
from waits import PROBES, WaitChecks


class ProbeCase(WaitChecks, DaemonCase):
    def setUp(self):
        super().setUp()
        if not os.path.exists("/sys/bus/event_source/devices/uprobe"):
            self.skipTest("the kernel has no uprobes")

    def operf(self, *arguments, **options):
        return self.tool("operf", "--event=cpu-clock", *arguments, **options)

    def counts(self, *arguments):
        return {name: row["calls"] for name, row in self.rows("--calls", "symbol", *arguments).items()}

    def held_back(self, program, *arguments):
        """A process that has mapped its files, and goes on when it is finished."""
        process = self.spawn(program, *arguments, "wait")
        self.wait_until(lambda: "pipe" in open(f"/proc/{process.pid}/wchan").read(), "the program to read")
        return process


class Calls(ProbeCase):
    def test_counts_are_exact_and_times_are_the_programs_own(self):
        for compiler, flags in [("gcc", []), ("gcc", ["-O0", "-static"]), ("clang", ["-fcf-protection"])]:
            with self.subTest(compiler=compiler, flags=flags):
                output = self.operf(*PROBES, self.build("waits.c", "waits", *flags, compiler=compiler), "calls", "10").stdout
                inner = self.assert_calls(output, rounds=10)["inner"]
                # Half of its calls sleep for 3 ms, and the others for 9.
                self.assertTrue(3e6 < inner["min_ns"] <= inner["p50_ns"] <= inner["p99_ns"] <= inner["max_ns"], inner)
                self.assertGreater(inner["p99_ns"], 8.8e6)
                self.assertEqual(inner["mean_ns"], inner["total_ns"] // 80)

    def test_a_file_that_replaces_the_probed_one_makes_the_figures_incomplete(self):
        program = self.build("waits.c", "waits")
        with self.recording(f"--image={program}", f"--probe={program}:tiny"):
            self.run_command(program, "storm", "10")
            self.assertTrue(self.report("--calls")["probes"]["complete"])
            self.run_command("sh", "-c", f"cp {program} new && mv new {program}")
            self.run_command(program, "storm", "100")
        self.assertEqual((self.counts(), self.report("--calls")["probes"]["complete"]), ({"tiny": 10}, False))
        self.assertIn(f"another {program} than the probed one has run", self.tool("opreport", "--calls").stdout)

    def test_the_tree_the_formats_the_filters_and_an_archive(self):
        program = self.build("waits.c", "waits")
        output = self.operf(*PROBES, "--window=100ms", "--separate=thread", "--callgraph", program, "calls", "10").stdout
        self.assertGreater(len(self.windows()), 3)
        rows, report = self.assert_calls(output, rounds=10), self.report("--calls")
        tree = [(row["depth"], row["symbol"], row["calls"]) for row in report["tree"]]
        self.assertEqual(tree[tree.index((0, "outer", 40)) + 1], (1, "inner", 80))
        self.assertEqual(sorted(row[1] for row in tree if not row[0]), ["jump_out", "outer", "recurse", "tiny"])
        self.assertEqual(report["probes"]["hits"], 2 * (40 + 80 + 160 + 1) + 10)
        self.assertTrue(report["probes"]["complete"])
        text = self.tool("opreport", "--calls").stdout
        self.assertRegex(text, r"Probes: 572 hits at about [\d.]+[nu]s each cost [\d.]+[um]s")
        self.assertRegex(text, r"\n +80 +80 .*s    inner \(waits\)\n")
        sheet = {row["symbol"]: row for row in csv.DictReader(io.StringIO(self.tool("opreport", "--calls", "--format=csv").stdout))}
        self.assertEqual((int(sheet["outer"]["total_ns"]), sheet["jump_out"]["p99_ns"]), (rows["outer"]["total_ns"], ""))
        self.assertEqual(self.counts("-i", "*er"), {"outer": 40, "inner": 80})
        self.assertEqual(set(self.counts("-t", "5")), {"outer", "inner", "recurse"})
        self.assertIn("main;make_calls;outer;inner 20\n", self.tool("opreport", "--format=folded", "event:calls").stdout)
        self.tool("oparchive", "--names-only", "-o", "calls.tar.zst")
        program.unlink()
        self.assertEqual(self.rows("--calls", "symbol", "archive:calls.tar.zst"), rows)

    def test_an_exception_passes_and_spoils_no_later_time(self):
        self.need("g++")
        self.assertEqual(self.operf("--probe=throws:shop::*", self.build("throws.cc", "throws", compiler="g++")).stdout, "20 400\n")
        rows = self.rows("--calls", "symbol")
        self.assertEqual({name: (row["calls"], row["timed"]) for name, row in rows.items()}, {"shop::sell(int)": (40, 20), "shop::check(int)": (40, 20)})
        # A return that was taken for a thrown call's would have the 50 ms after the catch in it.
        self.assertLess(rows["shop::sell(int)"]["p50_ns"], 45e6)

    def test_versions_ifuncs_debug_files_tail_calls_and_sdt_probes(self):
        if not os.path.exists("/usr/include/x86_64-linux-gnu/sys/sdt.h"):
            self.skipTest("systemtap-sdt-dev is not installed")
        (self.dir / "versions").write_text("OLD { global: work; chosen; local: *; }; NEW { global: work; } OLD;")
        library = self.build("entries.c", "libentries.so", "-shared", "-fPIC", "-DLIBRARY", "-Wl,--version-script=versions")
        program = self.build("entries.c", "entries", "-L.", "-lentries", "-Wl,-rpath,$ORIGIN")
        self.run_command("objcopy", "--only-keep-debug", program, "entries.debug")
        self.run_command("objcopy", "--strip-all", "--add-gnu-debuglink=entries.debug", program)
        self.run_command("strip", library)
        self.operf(*[f"--probe={probe}" for probe in ["libentries:work", "libentries.so:work@OLD", f"{library}:chosen", "entries:hid*",
                                                      "./entries:nap", "entries:sdt:shop:order", "libc:wcscpy"]], program)
        self.assertEqual(self.counts(), {"work": 3, "work@OLD": 5, "chosen": 7, "hidden": 11, "nap": 13, "sdt:shop:order": 20, "wcscpy": 17})
        self.assertGreater(self.rows("--calls", "symbol")["nap"]["min_ns"], 5e6)

    def test_only_the_scope_counts_and_the_others_are_told_of(self):
        program = self.build("waits.c", "waits")
        ours, other = self.held_back(program, "storm", "300"), self.held_back(program, "storm", "200")
        with self.recording("--probe=waits:tiny", f"--pid={ours.pid}"):
            self.finish(other)
            self.finish(ours)
        self.assertEqual(self.counts(), {"tiny": 300})
        self.assertEqual(self.report("--calls")["probes"]["hits_outside"], 400)
        self.assertIn("400 more cost processes outside the scope", self.tool("opreport", "--calls").stdout)

    def test_programs_that_start_later_are_caught_from_their_first_call(self):
        program = self.build("waits.c", "waits")
        with self.recording(*PROBES, f"--image={program}"):
            output = self.run_command(program, "calls", "10").stdout
        self.assert_calls(output, rounds=10)

    def test_the_daemon_never_records_itself(self):
        with self.recording("--probe=libc:fsync", "--probe=libc:sync", "--image=libc.so.6", "--window=100ms"):
            self.wait_until(lambda: len(self.windows()) > 1, "windows")
            self.run_command("sync", self.dir)
            worker = self.daemon_pids()[1]
            daemon = os.readlink(f"/proc/{worker}/exe")
        apps = [row["app"] for row in self.report("--calls")["rows"]]
        self.assertIn(os.path.realpath(shutil.which("sync")), apps)
        self.assertNotIn(daemon, apps)

    def test_lost_hits_mark_the_figures_as_incomplete(self):
        program = self.build("waits.c", "waits")
        with self.recording("--probe=waits:tiny", f"--image={program}", "--buffer-size=16K"):
            worker = self.daemon_pids()[1]
            os.kill(worker, signal.SIGSTOP)
            self.run_command(program, "storm", "5000")
            os.kill(worker, signal.SIGCONT)
        report = self.report("--calls")
        self.assertFalse(report["probes"]["complete"])
        self.assertLess(report["rows"][0]["calls"], 5000)
        self.assertIn("incomplete", self.tool("opreport", "--calls").stdout)
        self.assertIn("incomplete", self.tool("opreport", "--calls", "--format=csv").stderr)

    def test_no_probe_is_left_after_a_stop_or_kill_9(self):
        program = self.build("waits.c", "waits", "-no-pie")
        process, (address, size) = self.held_back(program, "storm", "10"), self.functions(program)["tiny"]

        def code():
            with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
                return os.pread(memory.fileno(), size, address)
        original = code()
        for end in [lambda: self.tool("opctl", "--stop"), lambda: os.kill(self.daemon_pids()[1], signal.SIGKILL)]:
            self.start("--probe=waits:tiny", f"--pid={process.pid}")
            self.assertNotEqual(code(), original)
            end()
            self.wait_until(lambda: code() == original, "the probes to go")
        self.finish(process)

    def test_a_go_program_is_refused(self):
        self.need("go")
        (self.dir / "main.go").write_text("package main\n\nfunc main() {}\n")
        self.run_command("go", "build", "-o", "gopher", "main.go", env={"GOCACHE": str(self.dir / "cache"), "GO111MODULE": "off"})
        self.refused("operf", "--probe=gopher:main.main", "./gopher", saying="it is a Go program")

    def test_refusals_name_their_cause(self):
        program = self.build("waits.c", "waits")
        self.refused("opctl", "--start", "--probe=waits:tiny", status=2, saying="--pid, --cgroup")
        self.refused("opctl", "--start", "--locks", status=2, saying="--pid, --cgroup")
        self.refused("operf", "--probe=tiny", program, status=2, saying="IMAGE:FUNCTION")
        self.refused("operf", "--probe=waits:recurs", program, saying="Did you mean recurse")
        self.refused("operf", "--probe=nothing:f", program, saying="no program or library in the scope is called nothing")
        self.refused("operf", "--probe=libc:*", program, saying="at most 256 functions")
        operf, nobody = self.as_nobody("operf")
        self.as_nobody("opscoped")
        self.assertIn("root", self.run_command(operf, "--probe=waits:tiny", program, status=None, **nobody).stderr)
        self.operf(program, "storm", "100000000")
        self.refused("opreport", "--calls", saying="no calls of probed functions.*\n?.*Record with --probe")
        self.refused("opreport", "--calls", "-l", status=2, saying="reports of their own")


class Instructions(DaemonCase):
    def test_returns_and_jumps_are_where_objdump_has_them(self):
        for name, prefix, returns in [("x86_64", "x86_64-linux-gnu-", "(repz |bnd )?ret"), ("aarch64", "aarch64-linux-gnu-", "ret(a[ab])?"),
                                      ("ppc64le", "powerpc64le-linux-gnu-", r"b(\w\w|dn?z)?lr[+-]?")]:
            self.need(f"{prefix}gcc")
            library = self.run_command(f"{prefix}gcc", "-print-file-name=libc.so.6").stdout.strip()
            listing = subprocess.run([f"{prefix}objdump", "-dz", "-j.text", "--no-show-raw-insn", library], capture_output=True, text=True).stdout
            theirs = {int(address, 16): text for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.MULTILINE)}
            lines = map(str.split, self.run_command("instruction-flow", name, library).stdout.splitlines())
            # The unwind table of x86's signal trampoline begins a byte before its code.
            ours = {int(address, 16): kind for function, address, kind in lines if int(function, 16) in theirs}
            with self.subTest(prefix):
                self.assertGreater(len(ours), 0.9 * len(theirs))
                self.assertEqual(sorted(ours.keys() - theirs.keys())[:9], [])
                self.assertEqual([(hex(address), theirs[address]) for address, kind in ours.items()
                                  if (kind == "returns") != bool(re.match(rf"({returns})(\s|$)", theirs[address]))][:9], [])
