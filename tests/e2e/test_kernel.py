"""Names in the kernel, the vdso and BPF programs. Modules and reboots are replayed in tests/unit/replay.c."""
import bisect
import re
from pathlib import Path

from harness import DaemonCase

IN_KERNEL = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=2500")


class Kernel(DaemonCase):
    def kallsyms(self):
        table = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
        table = sorted((int(fields[0], 16), fields[2]) for fields in table if fields[1] in "TtWw" and len(fields) == 3)
        if not table[-1][0]:
            self.skipTest("the kernel's addresses are hidden")
        return table, next(address for name in ["_text", "_stext"] for address, found in table if found == name)

    def test_kallsyms_names_the_kernel_and_no_address_of_it_is_stored(self):
        table, base = self.kallsyms()
        self.record(*IN_KERNEL, settings=["--no-vmlinux"])
        rows = self.report("-d", "dd", "lib-image:kernel")["rows"]
        self.assertGreater(sum(row["samples"][0] for row in rows), 200)
        for row in rows:
            for detail in row["details"]:
                start = table[bisect.bisect(table, (base + int(detail["vma"], 16), "~")) - 1][0]
                self.assertIn((start, row["symbol"]), table[bisect.bisect(table, (start,)):bisect.bisect(table, (start + 1,))])
        self.tool("oparchive", "-o", "out", "dd")
        for about in (self.dir / "out/about-this-profile").iterdir():
            self.assertNotIn(f"{base >> 24:x}", about.read_text())

    def make_vmlinux(self, name, build_id):
        """A stand-in with the running kernel's build ID, and one function with lines as long as its text."""
        (self.dir / "kernel.s").write_text('.file 1 "whole_kernel.c"\n.globl _text\n_text:\n.loc 1 42\nnop\n.fill 0x3000000, 1, 0x90\n')
        self.run_command("gcc", "-g", "-nostdlib", "-static", "-Wl,-Ttext=0x10000000,-e,_text", f"-Wl,--build-id=0x{build_id}", "kernel.s", "-o", name)
        return self.dir / name

    def test_a_vmlinux_adds_addresses_and_code_and_another_kernels_is_refused(self):
        self.need_x86()
        self.kallsyms()
        found = re.search(rb"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0(.{20})", Path("/sys/kernel/notes").read_bytes(), re.DOTALL)
        if not found:
            self.skipTest("the kernel has no build ID")
        self.refused("opctl", "--start", f"--vmlinux={self.make_vmlinux('other', '12' * 20)}", saying="not the running kernel.*--no-vmlinux")
        vmlinux = self.make_vmlinux("vmlinux", found[1].hex())
        self.tool("opctl", "--vmlinux=vmlinux")
        self.record(*IN_KERNEL)
        row = self.report("-a", "-t", "5", "dd", "lib-image:vmlinux", tool="opannotate")["rows"][0]
        self.assertEqual((row["image"], row["instructions"][0]["text"]), (str(vmlinux), "nop"))
        self.tool("oparchive", "--names-only", "-o", "names", "dd")
        vmlinux.unlink()
        self.assertEqual(self.report("-l", "archive:names", "-i", row["symbol"])["rows"][0]["vma"], row["vma"])
        without = self.report("-l", "dd", "-i", row["symbol"])["rows"][0]
        self.assertEqual(int(row["vma"], 16), 0x10000000 + int(without["vma"], 16))
        self.tool("opctl", "--no-vmlinux")
        self.assertIn("--vmlinux=none", self.tool("opctl", "--status", status=3).stdout)

    def test_hidden_addresses_get_one_message_that_names_the_setting(self):
        (self.dir / "kallsyms").write_text("0000000000000000 T _text\n0000000000000000 T schedule\n")
        hidden = ["unshare", "--mount", "sh", "-c", 'mount --bind kallsyms /proc/kallsyms && exec "$@"', "sh"]
        self.assertEqual(self.start(prefix=hidden).stderr.count("kptr_restrict"), 1)
        self.run_command(*IN_KERNEL)
        self.tool("opctl", "--dump")
        self.tool("opctl", "--stop")
        self.assertEqual(list(self.symbols("dd", "lib-image:kernel")), ["(no symbols)"])
        self.assertEqual(self.tool("opreport", "-l").stdout.count("kptr_restrict"), 1)
        self.assertIn("addresses are hidden", self.run_command("opctl", "--check", prefix=hidden).stdout)

    def test_the_vdso_is_named_and_kept(self):
        self.need_x86()
        self.record(self.build("loads.c", "loads"), "clock")
        row = self.report("-a", "loads", "lib-image:[vdso]", tool="opannotate")["rows"][0]
        self.assertEqual(row["symbol"], "time")
        self.assertTrue(row["instructions"][0]["text"])

    def test_bpf_programs_older_and_younger_than_the_daemon_are_named_after_they_have_gone(self):
        program, announced = self.build("loads.c", "loads"), Path("/proc/sys/net/core/bpf_jit_kallsyms")
        if not announced.exists() or announced.read_text() != "1\n" or self.run_command(program, "bpf", status=None).returncode == 77:
            self.skipTest("this kernel does not compile and announce BPF programs")
        older = self.spawn_waiting(program, "bpf")
        with self.recording("--separate=thread"):
            younger = self.spawn_waiting(program, "bpf")
            self.finish(older)
            self.finish(younger)
        for process in [older, younger]:
            name, count = self.symbols(f"tid:{process.pid}").most_common(1)[0]
            self.assertRegex(name, "^bpf_prog_[0-9a-f]+_looper$")
            self.assert_spun(count, 0.4)
