"""OProfile's sessions and archives, written here as it wrote them, open directly."""
import gzip
import os
import re
import shutil
import struct
import time

import oprofile
from harness import NOBODY, TOOLS, Case, DaemonCase
from test_serve import Serving

BUILT = 1400000000
KALLSYMS = ("ffffffff81000000 T _text\nffffffff81001000 T _stext\nffffffff81001000 T first\nffffffff81001200 t second\n"
            "ffffffff81001400 T _etext\nffffffffc0000000 t other\t[module]\n")


class Inherited:
    """A program whose function alpha has 70 samples, and run 30."""

    def prepare(self, *flags, **options):
        self.program = self.named("bin/program", "alpha", *flags, **options)
        os.utime(self.program, (BUILT, BUILT))
        offset = self.file_offset(self.program)
        self.at = {name: offset(address) for name, (address, _) in self.functions(self.program).items()}
        return self.put_program()

    def put_program(self, **options):
        return self.put(self.program, self.program, [(self.at["alpha"], 60), (self.at["alpha"] + 4, 10), (self.at["run"] + 4, 30)],
                        mtime=BUILT, **options)

    def put(self, app, image, nodes, callee=None, leaf=oprofile.LEAF, session="current", **fields):
        path = self.session / "samples" / session / oprofile.path(app, image, callee, leaf)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(oprofile.sample_file(nodes, **fields))
        return path

    def put_arcs(self, *arcs):
        self.put(self.program, self.program, [((self.at[caller] + 8) << 32 | self.at[callee], count) for caller, callee, count in arcs],
                 callee=self.program, mtime=BUILT)

    def theirs(self):
        return {path: (path.stat().st_mtime_ns, path.stat().st_mode, path.is_file() and path.read_bytes())
                for path in self.session.rglob("*") if "opscope" not in path.relative_to(self.session).parts}

    def put_others(self):
        self.put_program(session="previous")
        (self.session / "abi").write_text(oprofile.abi("1.4 x86-64"))
        (self.session / "lock").write_text("1\n")
        (self.session / "samples/operf.log").write_text("a log\n")


class Reading(Inherited, Case):
    def setUp(self):
        super().setUp()
        self.file = self.prepare()

    def test_every_version_byte_order_and_word_size(self):
        for layout in oprofile.LAYOUTS:
            with self.subTest(layout):
                self.put_program(layout=layout)
                self.put(self.program, self.program, [((self.at["run"] + 8) << 32 | 0x1234, 5)], callee="{root}/no-vmlinux", layout=layout,
                         mtime=BUILT, callee_kernel=True)
                done = self.tool("opreport", "-c")
                self.assertRegex(done.stdout, r"speed 800.5 MHz(.|\n)*\n70 +70.0000 +program +alpha\n(.|\n)*\n  5 .* no-vmlinux ")
                # A wrong mtime or flag would leave a warning.
                self.assertEqual(done.stderr, f"opreport: reading OProfile's samples in {self.session}/samples/current\n")

    def test_a_big_endian_boards_program(self):
        self.prepare("-no-pie", compiler="powerpc-linux-gnu-gcc")
        self.put_program(layout="0.9.9 powerpc", cpu=36)
        self.assertEqual(self.symbols(), {"alpha": 70, "run": 30})
        self.assertRegex(self.tool("opannotate", "-a", "-i", "alpha").stdout, r"CPU: ppc/e500 (.|\n)*elf32-powerpc(.|\n)* 60 85.7143 :1000")

    def test_repeated_keys_add_up_and_key_zero_counts(self):
        self.put(self.program, self.program, [(self.at["alpha"], 2**32 - 1), (0, 3), (self.at["alpha"], 5)], mtime=BUILT)
        self.assertEqual(self.symbols(), {"alpha": 2**32 + 4, "(no symbols)": 3})

    def test_every_report_and_format(self):
        self.put_arcs(("run", "alpha", 70))
        for arguments in ["-l", "-d", "-c", "-lg", "--inline", "--by=line", "-X", "-cX", "-l --format=csv", "-c --format=json", "--format=folded",
                          "--format=svg", "--format=html", "-l { session:current } { }", "-l since:1h"]:
            self.assertIn("alpha", self.tool("opreport", *arguments.split()).stdout, arguments)
        for arguments in ["", "--by=app", "--by=image", "--databases"]:
            self.assertRegex(self.tool("opreport", *arguments.split()).stdout, r"\b100 .*program")
        for arguments in ["--by=time", "--by=host"]:
            self.assertEqual([row["samples"] for row in self.report(arguments)["rows"]], [[100]])
        self.tool("opreport", "-o", "out.pb.gz")
        self.assertIn(b"alpha", gzip.decompress((self.dir / "out.pb.gz").read_bytes()))
        self.assertRegex(self.tool("opannotate", "-s").stdout, r"alpha total: +70 ")

    def test_another_build_is_never_named_silently(self):
        shutil.copy2(self.program, self.dir / "kept")
        self.named("bin/program", "omega")
        for tool, *arguments in [("opreport", "-l"), ("opreport", "--format=folded"), ("opreport", "-X"), ("opannotate", "-a")]:
            done = self.tool(tool, *arguments)
            self.assertNotRegex(done.stdout, "omega|alpha")
            self.assertRegex(done.stderr, "program has no names: .* another build.* 2014-05-13T16:53:20Z.*--ignore-mtime")
        self.assertRegex(self.tool("opreport", "--why").stdout, "100 of 100 samples.*\n  Cause: .*another build")
        self.refused("opgprof", saying="another build")
        self.assertNotIn("warning", self.tool("opreport").stderr)

        self.tool("oparchive", "--ignore-mtime", "-o", "doubtful")
        for arguments in [["--ignore-mtime"], ["archive:doubtful"]]:
            done = self.tool("opreport", "-l", *arguments)
            self.assertIn("omega", done.stdout)
            self.assertRegex(done.stderr, "warning: .*program is named from .*another build")

        (self.dir / "old/deep/down").mkdir(parents=True)
        (self.dir / "kept").rename(self.dir / "old/deep/down/program")
        self.assertEqual(self.symbols("-p", "old"), {"alpha": 70, "run": 30})

    def test_a_file_without_a_recorded_time_is_named_with_a_warning(self):
        self.put(self.program, self.program, [(self.at["alpha"], 1)])
        self.assertRegex(self.tool("opreport", "-l").stderr, "is named from .*recorded no time")

    def test_archives_as_directories_and_tar_files_read_no_file_of_this_machine(self):
        shutil.copytree(self.session, self.dir / "archive/var/lib/oprofile")
        self.assertEqual(self.symbols("archive:archive"), {"(no symbols)": 100})
        shutil.copytree(self.program.parent, f"{self.dir}/archive{self.program.parent}")
        shutil.copytree(self.program.parent, f"{self.dir}/early{self.program.parent}")
        shutil.copytree(self.session, f"{self.dir}/early{self.session}")
        self.run_command("tar", "cjf", "archive.tar.bz2", "archive")
        self.program.unlink()
        for arguments in [["archive:archive"], ["archive:archive.tar.bz2"], ["archive:early"], ["--root=archive"], ["archive:session", "-R", "archive"]]:
            self.assertEqual(self.symbols(*arguments), {"alpha": 70, "run": 30}, arguments)
        self.assertIn("archive:PATH", self.run_command("opreport", "--session-dir=archive", status=1).stderr)

    def test_arcs_make_a_call_graph_and_no_paths(self):
        self.put_arcs(("run", "alpha", 70), ("main", "run", 100), ("run", "run", 9))
        self.tool("oparchive", "-o", "again.tar")
        for place in [[], ["archive:again.tar"]]:
            rows = {row["symbol"]: row for row in self.report("-c", *place)["rows"]}
            self.assertEqual({name: (row["inclusive"]["samples"], {call["symbol"]: call["samples"][0] for call in row["callees"]})
                              for name, row in rows.items()},
                             {"alpha": ([70], {}), "run": ([100], {"alpha": 70, "run": 9}), "main": ([100], {"run": 100})})
            done = self.tool("opreport", "--format=folded", *place)
            self.assertRegex(done.stdout, r"^program;alpha 70\nprogram;run(;cpu_seconds)? 30\n$")  # which may be inlined there
            self.assertIn("no stacks", done.stderr)
        self.assertEqual([row["symbol"] for row in self.report("-c", "-i", "main")["rows"]], ["main"])

    def test_a_return_address_behind_its_function_is_still_that_functions(self):
        end = self.at["run"] + self.functions(self.program)["run"][1]
        self.put(self.program, self.program, [(end << 32 | self.at["alpha"], 70), ((self.at["main"] + 8) << 32 | end, 70)], callee=self.program,
                 mtime=BUILT)
        self.assertEqual({row["symbol"]: [call["symbol"] for call in row["callers"]] for row in self.report("-c")["rows"]},
                         {"alpha": ["run"], "run": ["main"], "main": []})

    def compile(self, name, assembly, *flags):
        self.need_x86()
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        self.run_command("gcc", "-xassembler", "-", "-nostdlib", "-o", name, *flags, input=assembly)
        os.utime(self.dir / name, (BUILT, BUILT))
        return self.dir / name

    def test_vmlinux_counts_from_its_text_section(self):
        (self.dir / "script").write_text("SECTIONS { . = 0xffffffff81000000; .head.text : { *(.head.text) } .text : { *(.text) } }")
        vmlinux = self.compile("boot/vmlinux-3", '.section .head.text,"ax"\n_text: .skip 64,0x90\n.text\nfirst: .skip 16,0x90\n'
                               "second: .skip 16,0x90\n_etext:\n", "-static", "-Wl,-Tscript,--build-id=none,-e0")
        self.put(vmlinux, vmlinux, [(0, 3), (17, 4)], kernel=True, mtime=BUILT)
        self.tool("oparchive", "-o", "again.tar", "kernel")
        for selection in ["kernel", "archive:again.tar"]:
            self.assertEqual([(row["symbol"], row["vma"], row["samples"]) for row in self.report("-l", selection)["rows"]],
                             [("second", "0xffffffff81000050", [4]), ("first", "0xffffffff81000040", [3])])
        self.assertIn("4 57.1429 :ffffffff81000051:\tnop", self.tool("opannotate", "-a", "kernel").stdout)

    def test_a_module_is_found_below_the_image_path(self):
        module = self.compile("modules/kernel/fs/my-fs.ko", '.section .init.text,"ax"\n.globl start\nstart: .skip 64\n'
                              ".text\nfirst: .skip 16\nsecond: .skip 16\n", "-c")
        self.put(self.program, "{kern}/my_fs", [(0, 3), (17, 4), (40, 1)], kernel=True)
        self.put(self.program, self.program, [(self.at["run"] << 32 | 17, 4)], callee="{root}/my_fs", mtime=BUILT, callee_kernel=True)
        self.assertRegex(self.tool("opreport", "-l").stderr, "my_fs has no names.*modules with --image-path")
        self.assertEqual(self.symbols("-p", "modules", "my_fs"), {"first": 3, "second": 4, "(no symbols)": 1})
        self.assertRegex(self.tool("opreport", "-c", "-p", "modules").stdout, r"  4 .* run\n4 .* second\n")
        self.assertIn("may be another build", self.tool("opreport", "-l", "-p", "modules").stderr)
        shutil.copy(module, self.dir / "modules")
        self.assertEqual(self.symbols("-p", "modules", "my_fs"), {"(no symbols)": 8})

    def test_kallsyms_count_from_stext_and_are_not_another_boots(self):
        self.put(self.program, "/proc/kallsyms", [(0, 3), (0x210, 4), (0x400, 1)], kernel=True, mtime=BUILT)
        self.assertEqual(self.symbols("kernel"), {"(no symbols)": 8})
        self.assertIn("not of this boot", self.tool("opreport", "-l").stderr)
        (self.dir / "copy").mkdir()
        (self.dir / "copy/kallsyms").write_text(KALLSYMS)
        self.assertEqual(self.symbols("kernel", "-p", "copy"), {"first": 3, "second": 4, "(no symbols)": 1})
        (self.dir / "copy/kallsyms").write_text(re.sub("(?m)^\\w+", "0" * 16, KALLSYMS))
        self.assertIn("kptr_restrict", self.tool("opreport", "-l", "-p", "copy").stderr)

    def test_the_running_kernel_names_this_boots_samples(self):
        with open("/proc/kallsyms") as table:
            at = {line.split()[2]: int(line.split()[0], 16) for line in table if line.endswith((" _stext\n", " vfs_read\n"))}
        if not at.get("_stext"):
            self.skipTest("the kernel's addresses are hidden")
        self.put(self.program, "/proc/kallsyms", [(at["vfs_read"] - at["_stext"] + 8, 3)], kernel=True, mtime=int(time.time()) - 1)
        self.assertEqual(self.symbols("kernel"), {"vfs_read": 3})

    def test_no_vmlinux_and_anonymous_code(self):
        self.put("{kern}/no-vmlinux", "{kern}/no-vmlinux", [(0xffffffff81000000, 5)], kernel=True)
        self.put(self.program, "{anon:[vdso]}/7.0x7000.0x7fff", [(4, 2)])
        self.put(self.program, "{anon:anon}/8.0x10000.0x1ffff", [(4, 1)])
        jitted = self.put(self.program, "{anon:anon}/7.0x10000.0x1ffff", [(0x100, 3), (0x111, 4), (0x120, 6)])
        self.compile("jit.o", ".text\n.globl first, second\nfirst: .skip 16\nsecond: .skip 16\n", "-c")
        self.run_command("objcopy", "--change-section-address=.text=0x10100", "jit.o", jitted.parents[1] / "7.jo")
        self.assertEqual(self.count_by(lambda row: (row["image"], row["symbol"]), "-l", "-e", "alpha,run"),
                         {("/no-vmlinux", "(no symbols)"): 5, ("[vdso] (tgid:7 range:0x7000-0x7fff)", "(no symbols)"): 2,
                          ("anon (tgid:8 range:0x10000-0x1ffff)", "(no symbols)"): 1, ("7.jo", "first"): 3, ("7.jo", "second"): 4,
                          ("7.jo", "(no symbols)"): 6})
        self.assertIn("had no vmlinux", self.tool("opreport", "--why").stdout)

    def test_losses_and_throttling_reach_the_header(self):
        for name, content in {"total_samples": "112", "lost_no_mapping": "5", "cpu0/sample_lost_overflow": "3\n", "cpu1/sample_lost_overflow": "4\n",
                              "lost_bt_no_mapping": "9", "throttled/CYCLES": "", "lost_kernel": "many"}.items():
            path = self.session / "samples/current/stats" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        self.assertEqual(self.report()["events"][0]["lost_by_cause"], {"overflow": 7, "no mapping": 5})
        self.assertRegex(self.tool("opreport").stdout, "Warning: 9 calls were lost.*\nWarning: .*lost_kernel cannot.*\nWarning: .*throttled CYCLES")

    def test_the_timer(self):
        self.file.unlink()
        self.put_program(leaf="TIMER.0.0.all.all.all")
        self.assertRegex(self.tool("opreport").stdout, r"\nProfiling through timer interrupt\n.*\n +TIMER:0\|(.|\n)* 100 100.000 program")
        self.assertIn("<timersetup ", self.tool("opreport", "-X").stdout)

    def test_a_damaged_file_is_named_and_the_rest_reported(self):
        whole = self.file.read_bytes()
        bad = self.put(self.program, "/lib/other.so", [])
        for content, saying in [(b"", "empty"), (whole[:50], "damaged"), (whole[:-1], "damaged"), (whole + b"x", "damaged"), (b"text", "no sample file"),
                                (whole[:4] + b"\x10" + whole[5:], "version 0x10.*0x11 to 0x13"), (whole[:76] + bytes(4) + whole[80:], "more slots"),
                                (whole[:76] + b"\x81" + whole[77:], "more slots")]:
            bad.write_bytes(content)
            self.assertIn("alpha", self.refused("opreport", "-l", saying=f"skipped .*other.so/CYCLES.*{saying}(.|\n)*incomplete").stdout)
        bad.write_bytes(whole[:72] + struct.pack("<2I", 1 << 31, 1 << 30))
        os.truncate(bad, 104 + (20 << 31))
        self.refused("opreport", saying="2147483648 slots, and the limit is 16777216")
        bad.write_bytes(whole[:72] + struct.pack("<2I", 1 << 24, 1 << 24))
        os.truncate(bad, 104 + (20 << 24))
        self.refused("opreport", saying="16777218 entries, and the limit is 16777216")
        bad.unlink()
        for make, saying in [(os.mkfifo, "FIFO"), (lambda path: path.symlink_to(self.file), "symbolic link")]:
            make(bad)
            self.refused("opreport", saying=saying)
            bad.unlink()
        bad.with_name("CYCLES.x").write_bytes(whole)
        self.refused("opreport", saying="CYCLES.x: its path is not")
        self.file.unlink()
        self.refused("opreport", saying="no window of samples could be read")

    def test_what_may_not_be_read_is_said(self):
        tool, options = (shutil.copy(TOOLS["opreport"], self.dir), {"user": NOBODY}) if os.geteuid() == 0 else ("opreport", {})
        self.dir.chmod(0o755)
        for path in [self.file, self.file.parent, self.session / "samples/current", self.session / "samples"]:
            path.chmod(0)
            self.addCleanup(path.chmod, 0o700)
            self.refused(tool, saying="samples.*[Pp]ermission denied", **options)

    def test_our_data_comes_first_and_the_choice_is_said(self):
        self.put_others()
        before = self.theirs()
        self.session = self.session.rename(self.dir / "oprofile_data")
        self.assertIn("OProfile's samples in ./oprofile_data/samples/current", self.run_command("opreport").stderr)
        self.session = self.session.rename(self.dir / "session")
        self.write_samples(self.program, [self.functions(self.program)["main"][0]])
        self.assertEqual(self.symbols(), {"main": 1})
        self.assertRegex(self.tool("opreport").stderr, "reading opscope's session 'current'.*--oprofile-data")
        self.assertEqual(self.symbols("--oprofile-data"), {"alpha": 70, "run": 30})
        self.assertEqual(self.symbols("session:previous"), {"alpha": 70, "run": 30})
        self.refused("opreport", "session:absent", saying="Saved: session:previous")
        self.refused("oparchive", "-o", self.session / "samples/new", saying="onto its own source")
        self.assertEqual(self.theirs(), before)
        shutil.rmtree(self.session / "samples")
        self.refused("opreport", "--oprofile-data", saying="no samples of OProfile's")

    def test_retention_and_operf_leave_its_files_alone(self):
        self.put_others()
        before = self.theirs()
        self.tool("replay-history", "--config=/dev/null", "--max-age=10m", self.program, input="clock 1772323200\nrun 60 5\n")
        self.assertLess(len(self.windows()), 15)
        for _ in range(3):
            self.tool("operf", "--event=cpu-clock", self.program, "0.02")
        self.assertTrue(self.windows("previous"))
        self.assertEqual(self.theirs(), before)


class BesideTheDaemon(Inherited, DaemonCase):
    def test_recording_saving_and_resetting_leave_its_files_alone(self):
        self.prepare()
        self.put_others()
        before = self.theirs()
        with self.recording(f"--image={self.program}"):
            self.run_command(self.program, "0.1")
            self.assertEqual(self.report()["events"][0]["name"], "cpu-clock")
            self.tool("opctl", "--save=previous")
            self.tool("opctl", "--reset")
        self.tool("opctl", "--reset")
        self.assertEqual(self.theirs(), before)
        self.assertEqual(self.symbols(), {"alpha": 70, "run": 30})


class Served(Inherited, Serving):
    def test_the_page_shows_its_session(self):
        self.prepare()
        os.utime(self.put_program(), (BUILT, BUILT))
        self.serve()
        self.assertIn('"label":"alpha"', self.get("/"))
