"""opimport: recordings of real ARC, e500 and ppc64 kernels against their truth, and this machine's against perf."""
import collections
import os
import re
import shutil
import struct

from boards import PATHS, BoardChecks
from harness import Case, DaemonCase


def section_of(truth, name):
    return re.search(rf"^== {re.escape(name)}: .*?(?=^== |\Z)", truth.read_text(), re.DOTALL | re.MULTILINE)[0]


class Recordings(BoardChecks, Case):
    def load(self, folder, name="perf.data", *options, **more):
        self.recording = self.need_shared(f"recordings/{folder}")
        self.session = self.dir / folder / name
        return self.tool("opimport", *(options or [f"--root={self.recording}/root", f"--kallsyms={self.recording}/kallsyms"]),
                         self.recording / name, **more)

    def check_counts(self, folder, name):
        self.load(folder, name)
        listed = re.search(r"symbol\):\n(.*?)\nthe kernel's", section_of(self.recording / "truth.txt", name), re.DOTALL)[1]
        truth = {(comm, image, symbol.lstrip(".").replace("__read", "read")): int(count) for count, comm, image, symbol in map(str.split, listed.splitlines())}
        found = collections.Counter()
        for comm in {comm for comm, _, _ in truth}:
            found += self.count_by(lambda row: (comm, row["image"].replace("/proc/kallsyms", "[kernel]"), re.sub(r"^sub_\w+$", "?", row["symbol"])),
                                   "-l", f"comm:{comm}")
        self.assertEqual(dict(found), truth)
        self.assertEqual(self.report()["events"][0]["samples"], sum(truth.values()))

    def check_paths(self):
        stacks = {stack: count for stack, count in self.folded().items() if stack.endswith(tuple(PATHS))}
        symbols = self.symbols()
        self.assertEqual({re.sub(r"^demo;__libc_start_main;sub_\w+;", "", stack): count for stack, count in stacks.items()},
                         {path: symbols[leaf] for leaf, path in PATHS.items()})

    def test_arc_counts(self):
        self.check_counts("arc", "perf.data")
        self.assertEqual({stack for stack in self.folded() if "leaf" in stack}, {"demo;[truncated];leaf_a", "demo;[truncated];leaf_b"})

    def test_arcs_kernel_chains_are_marked_where_they_end_early(self):
        self.check_counts("arc", "perf-kernel.data")
        stacks = self.folded()
        self.assertEqual(stacks["sysloop;[truncated];read;[truncated];ksys_read;vfs_read;read_zero;arc_clear_user_noinline"], 377)
        self.assertEqual(stacks["sysloop;[truncated];read;EV_Trap;ksys_read;vfs_read"], 5)

    def test_powerpc_counts_and_paths_from_chains_and_from_stacks(self):
        for folder in ["e500", "ppc64"]:
            for name in ["perf.data", "perf-dwarf.data"]:
                with self.subTest(folder=folder, name=name):
                    self.check_counts(folder, name)
                    self.check_paths()
                    for frames in [stack.split(";") for stack in self.folded()]:
                        self.assertNotIn("[unknown kernel code]", frames)
                        self.assertFalse([a for a, b in zip(frames, frames[1:]) if a == b], frames)

    def test_lines_and_instructions(self):
        for folder, objdump in [("arc", "arc"), ("e500", "powerpc"), ("ppc64", "powerpc64")]:
            self.load(folder)
            program = self.recording / "root/opt/demo/libdemo.so"
            self.assert_instructions([f"{objdump}-linux-gnu-objdump", *["-Me500x2"] * (folder == "e500")], program)
            rows = self.report("-d", "-g", "-i", "leaf_b")["rows"][0]["details"]
            theirs = self.run_command(f"{objdump}-linux-gnu-addr2line", "-e", program, *[str(row["vma"]) for row in rows]).stdout
            self.assertEqual([row["line"] for row in rows], [int(line) for line in re.findall(r":(\d+)", theirs)])
            self.assertRegex(self.tool("opannotate", "-s", "-i", "leaf_b", f"--search-dirs={self.recording.parent}/src").stdout, r"\d :\t\tSTEP\(x, i\);")

    def test_arcs_ptrace_snapshots_each_have_their_true_path(self):
        recording = self.need_shared("recordings/arc")
        for suffix in ["", "-syscall"]:
            self.session, snapshots = self.dir / f"snapshots{suffix}", b""
            for line in (recording / f"snapshots{suffix}.txt").read_text().splitlines():
                for field in [] if line.startswith("#") else map(bytes.fromhex, line.split()[:3:-1]):
                    snapshots += bytes([len(field) & 127 | 128, len(field) >> 7]) + field
            self.run_command("replay-snapshots", self.session, recording / "root", recording / f"maps{suffix}", input=snapshots.decode(errors="surrogateescape"))
            truth = re.findall(r"^ +(\d+) [0-9a-f]{8} (.*)$", section_of(recording / "truth.txt", f"snapshots{suffix}.txt"), re.MULTILINE)
            for path in {path for _, path in truth}:
                numbers = [number for number, found in truth if found == path]
                (stack, count), = self.folded("tid:" + ",".join(numbers)).items()
                self.assertRegex(stack, rf"^\w+;__start;__libc_start_main;(\[libc.so.6]|sub_\w+);{path}$")
                self.assertEqual(count, len(numbers))

    def test_without_its_files_nothing_is_named_and_it_says_so(self):
        notes = self.load("e500", "perf.data", "--append").stderr
        self.assertRegex(notes, "give --root.*/opt/demo/libdemo.so")
        self.assertIn("--kallsyms=FILE", notes)
        self.assertEqual(self.symbols(), {"(no symbols)": 400})

    def test_another_builds_files_and_another_kernels_names_are_refused(self):
        recording, root = self.need_shared("recordings/e500"), self.dir / "root"
        self.build("board.c", "root/opt/demo/demo", "-no-pie", compiler="powerpc-linux-gnu-gcc")
        shutil.copy(recording / "root/opt/demo/libdemo.so", root / "opt/demo")
        refusal = self.load("e500", "perf.data", f"--kallsyms={recording.parent}/arc/kallsyms", status=1)
        self.assertIn("from another kernel or boot", refusal.stderr)
        self.assertFalse(self.session.exists())
        self.load("e500", "perf.data", f"--root={root}")
        self.assertEqual(self.symbols(), {"leaf_b": 298, "(no symbols)": 102})
        self.assertIn("another build", self.tool("opreport", "--why").stdout)

    def test_a_link_to_an_absolute_path_leads_into_the_root(self):
        root = self.dir / "linked"
        (root / "opt").mkdir(parents=True)
        shutil.copytree(self.need_shared("recordings/e500/root/opt/demo"), root / "opt/demo-1", copy_function=shutil.copyfile)
        (root / "opt/demo-1").chmod(0o755)
        (root / "opt/demo").symlink_to("/opt/demo-1")
        self.load("e500", "perf.data", f"--root={root}", "--keep-images=none")
        self.assertLessEqual(set(PATHS), set(self.symbols(f"--root={root}")))

    def test_kallsyms_copied_from_a_serial_console(self):
        recording = self.need_shared("recordings/arc")
        (self.dir / "names").write_bytes(b"\xef\xbb\xbf# cat /proc/kallsyms\r\n" + (recording / "kallsyms").read_bytes().replace(b"\n", b"\r\n"))
        self.load("arc", "perf-kernel.data", "--kallsyms=names")
        self.assertEqual(self.symbols()["arc_clear_user_noinline"], 377)

    def test_a_second_import_must_be_asked_for(self):
        self.load("arc")
        self.assertIn("--append", self.load("arc", status=1).stderr)
        self.load("arc", "perf.data", "--append")
        self.assertEqual(self.report()["events"][0]["samples"], 802)

    def test_a_damaged_file_is_refused_and_leaves_nothing(self):
        data = self.need_shared("recordings/e500/perf.data").read_bytes()
        start, = struct.unpack_from(">Q", data, 40)
        for content, saying in [(b"", "empty"), (b"ls -l\n" * 50, "not a perf recording"), (b"PERFFILE" + data[8:], "before Linux 3.4"),
                                (data[:60], "cut short"), (data[:len(data) // 2], "cut short"), (data[:-9], "cut short"),
                                (data[:48] + bytes(8) + data[56:], "did not finish"), (data[:16] + bytes(8) + data[24:], "events is damaged"),
                                (data[:start + 6] + bytes(2) + data[start + 8:], f"record at byte {start} is damaged")]:
            (self.dir / "bad").write_bytes(content)
            self.refused("opimport", "bad", saying=f"cannot import bad: .*{saying}")
        self.assertFalse(self.session.exists())


class ThisMachine(BoardChecks, DaemonCase):
    def setUp(self):
        super().setUp()
        self.need("perf")
        self.home = {"env": {"HOME": str(self.dir)}}
        self.program = self.build("board.c", "board")

    def perf_record(self, *options, seconds="0.3"):
        self.run_command("perf", "record", "-e", "cpu-clock", "-F", "2000", "-o", "perf.data", *options, self.program, seconds, **self.home)

    def test_counts_equal_perfs_own(self):
        # The program alone may never be sampled in the kernel.
        after_kernel_work = ["sh", "-c", 'dd if=/dev/urandom of=/dev/null bs=1M count=16 && exec "$@"', "sh"]
        for number, options in enumerate([[], ["-a", "-g"], ["--buildid-mmap", "-d", "-R"], ["-e", "{page-faults,task-clock}:S", "--sample-cpu"]]):
            self.session = self.dir / str(number)
            self.perf_record(*options, *after_kernel_work)
            self.tool("opimport", "perf.data", **self.home)
            script = self.run_command("perf", "script", "-i", "perf.data", "-G", "-F", "comm,event,ip,sym", **self.home).stdout
            theirs = collections.Counter(re.findall(r"^ *board +cpu-clock\S*: +\w+ (leaf_.)$", script, re.MULTILINE))
            ours = self.symbols("event:cpu-clock", "comm:board")
            self.assertEqual({name: ours[name] for name in PATHS}, theirs)
            self.assertNotIn("(no symbols)", self.symbols("lib-image:kernel"))

    def test_dwarf_stacks_and_perfs_cache_once_the_program_is_rebuilt(self):
        self.perf_record("--call-graph=dwarf")
        self.program.unlink()
        self.named("board", "impostor")
        self.tool("opimport", "perf.data", **self.home)
        self.assert_paths()

    def test_a_program_without_a_build_id_that_was_rebuilt_gets_no_name(self):
        self.build("board.c", "board", "-Wl,--build-id=none")
        self.perf_record()
        self.tool("opimport", "perf.data")
        self.assertIn("leaf_b", self.symbols())
        self.session = self.dir / "later"
        self.named("board", "impostor", "-Wl,--build-id=none")
        self.tool("opimport", "perf.data")
        self.assertEqual(list(self.symbols("-x", "board")), ["(no symbols)"])

    def test_a_counter_that_was_only_read_is_left_out_by_name(self):
        self.run_command("perf", "record", "--no-buildid-cache", "-e", "{cpu-clock,page-faults}:uS", "-o", "group.data", self.named("a", "alpha"), "0.1")
        self.assertIn("page-faults is left out", self.tool("opimport", "group.data").stderr)
        self.assertEqual([event["name"] for event in self.report()["events"]], ["cpu-clock"])
        self.assertGreater(self.symbols()["alpha"], 0)

    def test_other_kinds_of_file_are_refused_by_name(self):
        self.perf_record("-z", "-o", "packed", seconds="0.01")
        self.perf_record("--threads", "-o", "threads", seconds="0.01")
        self.run_command("sh", "-c", "perf record -e cpu-clock -o - true >pipe; perf stat record -e task-clock -o counts true", **self.home)
        for name, saying in [("packed", "compressed"), ("threads", "directory"), ("threads/data", "directory"), ("pipe", "pipe"),
                             ("counts", "perf stat"), ("absent", "no such file")]:
            self.refused("opimport", name, saying=saying)
        os.mkfifo(self.dir / "fifo")
        self.refused("opimport", "fifo", saying="not a regular file")
