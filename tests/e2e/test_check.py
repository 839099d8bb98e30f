"""opctl --check."""
import re
from pathlib import Path

from harness import DaemonCase


class Check(DaemonCase):
    def findings(self, *binaries, tool="opctl", **options):
        text = self.run_command(tool, "--check", *binaries, **options).stdout
        return {topic: f"{verdict} {finding}" for verdict, topic, finding in re.findall(r"^  (\S+) +([^:]+): (.*)$", text, re.MULTILINE)}

    def test_the_kernel(self):
        found = self.findings(env=self.fake_kernel("pmu"))
        rate = Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text().strip()
        self.assertRegex(found["perf events"], "^ok")
        self.assertRegex(found["PMU"], "^ok")
        self.assertRegex(found["user stacks"], "^ok")
        self.assertIn(f"up to {rate} Hz", found["sample rate"])
        self.assertEqual(found["uprobes"].startswith("ok"), Path("/sys/bus/event_source/devices/uprobe").exists())
        self.assertRegex(self.findings(env=self.fake_kernel("no-pmu"))["PMU"], "^warn .*no PMU")

    def test_a_lowered_sample_rate_holds_the_default_and_refuses_a_given_one(self):
        (self.dir / "limit").write_text("250\n")
        slow = self.machine_with({"/proc/sys/kernel/perf_event_max_sample_rate": self.dir / "limit"})
        program = self.named("busy", "spin")
        self.refused("operf", "--frequency=997", program, "1", prefix=slow, saying="at 997 Hz: kernel.perf_event_max_sample_rate is 250")
        self.assertRegex(self.tool("operf", program, "1", prefix=slow).stderr, "below the default, since kernel.perf_event_max_sample_rate is 250")
        self.assertIn(" at 250 Hz", self.tool("opreport").stdout)
        self.assert_spun(self.symbols(program)["spin"], 1, rate=250)

    def test_no_perf_events_is_not_no_permission(self):
        self.assertRegex(self.findings(env=self.fake_kernel("enosys"), status=1)["perf events"], "^FAIL .*this kernel has no perf events$")
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
            opctl, as_nobody = self.as_nobody("opctl")
            self.assertRegex(self.findings(tool=opctl, status=1, **as_nobody)["perf events"], "^FAIL .*permission denied.*perf_event_paranoid")

    def test_symbols_debug_file_and_unwind_tables(self):
        program = self.named("a", "alpha")
        self.assertEqual([self.findings(program)[topic][:2] for topic in ["symbols", "debug file", "unwind tables"]], ["ok"] * 3)
        self.run_command("objcopy", "--only-keep-debug", program, "aside")
        self.run_command("objcopy", "--strip-all", "-R", ".eh_frame", "-R", ".eh_frame_hdr", program)
        self.assertEqual([self.findings(program)[topic][:4] for topic in ["symbols", "debug file", "unwind tables"]], ["warn"] * 3)
        (self.dir / "aside").rename(self.dir / "a.debug")
        self.assertEqual(self.findings(program)["debug file"], f"ok {self.dir}/a.debug")

    def test_sdt_probes_are_those_that_readelf_lists(self):
        notes = self.run_command("readelf", "-n", "/usr/bin/python3").stdout
        probes = list(dict.fromkeys(re.findall(r"Provider: (\w+)\n +Name: (\w+)", notes)))
        if not probes:
            self.skipTest("this python3 has no SDT probes")
        self.assertRegex(self.findings("/usr/bin/python3")["SDT probes"], rf"^ok {len(probes)} \({':'.join(probes[0])}")
        self.assertEqual(self.findings(self.named("a", "alpha"))["SDT probes"], "- none")

    def test_instrumentation_in_native_and_foreign_binaries(self):
        self.need_x86()
        for compiler, flags, architecture, hook in [
            ("gcc", "-pg", "x86-64, 64-bit, little", "mcount"), ("gcc", "-pg -s", "x86-64", "mcount"), ("gcc", "-pg -static", "x86-64", "_?mcount"),
            ("gcc", "-pg -mfentry", "x86-64", "__fentry__"), ("gcc", "-pg -mfentry -static", "x86-64", r"\w+"),
            ("aarch64-linux-gnu-gcc", "-pg", "AArch64", "_mcount"), ("powerpc-linux-gnu-gcc", "-pg", "PowerPC, 32-bit, big", "_mcount"),
            ("powerpc64-linux-gnu-gcc", "-pg", "POWER, 64-bit, big", "_mcount"),
        ]:
            with self.subTest(f"{compiler} {flags}"):
                found = self.findings(self.named("a", "alpha", *flags.split(), compiler=compiler))
                self.assertIn(architecture, found["architecture"])
                self.assertRegex(found["-pg instrumentation"], f"yes, it calls {hook}$")
                plain = self.named("a", "alpha", *set(flags.split()) - {"-pg", "-mfentry"}, compiler=compiler)
                self.assertEqual(self.findings(plain)["-pg instrumentation"], "- none")
        libc = self.run_command("gcc", "-print-file-name=libc.so.6").stdout.strip()
        self.assertEqual(self.findings(libc)["-pg instrumentation"], "- none")

    def test_a_file_that_cannot_be_profiled_fails_the_check(self):
        (self.dir / "cut").write_bytes(self.named("a", "alpha").read_bytes()[:100])
        self.build("named.c", "object.o", "-c")
        for name in ["absent", "/etc/passwd", "/dev/null", ".", "cut", "object.o"]:
            self.assertIn("FAIL", self.run_command("opctl", "--check", "a", name, status=1).stdout)
