"""Call stacks from the real daemon, against the paths that the programs are known to take."""
import collections
import re
import subprocess
from pathlib import Path

from harness import DaemonCase
from test_jit import CONTAINER
from test_main_job import PYTHON_WORK

START = "_start;__libc_start_main(_impl)?;__libc_start_call_main;main"
PATHS = {
    "libc": f"{START};via_libc;(\\w*(qsort|msort)\\w*[.\\w]*;)+compare",
    "signal": f"{START};via_signal;(gsignal|raise);(\\w*pthread_kill\\w*;)+__restore_rt;handler",
    "alloca": f"{START};via_alloca",
    "thread": "_*clone3?;start_thread;in_thread",
    "recursion": f"{START};via_recursion(;descend){{200}}",
    "frames": f"{START};via_frames(;big_frame){{3}}",
    "last_call": f"{START};via_last_call;never_returns",
}


class Stacks(DaemonCase):
    def record_stacks(self, *command, settings=("--callgraph",)):
        self.tool("opctl", "--reset")
        self.record(*command, settings=["--frequency=1500", *settings])

    def stacks(self, *arguments):
        lines = self.tool("opreport", "--format=folded", *arguments).stdout.splitlines()
        return collections.Counter({stack: int(count) for stack, _, count in (line.rpartition(" ") for line in lines)})

    def assert_paths(self, stacks, pattern, least=0.99):
        wrong = collections.Counter({stack: count for stack, count in stacks.items() if not re.fullmatch(pattern, stack)})
        self.assertGreater(sum(stacks.values()), 150)
        self.assertLessEqual(sum(wrong.values()), (1 - least) * sum(stacks.values()), wrong.most_common(3))

    def ending_in(self, function, *arguments):
        return collections.Counter({stack: count for stack, count in self.stacks(*arguments).items() if stack.endswith(f";{function}")})

    def test_known_paths_without_frame_pointers(self):
        for compiler in ["gcc", "clang"]:
            program = self.build("paths.c", "paths", "-fomit-frame-pointer", "-falign-functions=1", compiler=compiler)
            for name, path in PATHS.items():
                with self.subTest(f"{compiler} {name}"):
                    self.record_stacks(program, name)
                    stacks = self.ending_in("leaf", program)
                    self.assert_paths(stacks, f"paths;{path};spinner;leaf")
                    self.assertEqual(sum(stacks.values()), self.symbols(program)["leaf"])

    def test_prologues_epilogues_plt_stubs_and_the_vdso(self):
        self.need("ld.lld")
        for flags in [["-fomit-frame-pointer"], ["-fno-omit-frame-pointer"], ["-fuse-ld=lld"]]:
            with self.subTest(flags):
                program = self.build("paths.c", "paths", *flags)
                self.record_stacks(program, "edges")
                self.assert_paths(self.stacks(program, "image-exclude:kernel"),
                                  f"paths;{START};via_edges;calls_tiny(;tiny(;(\\w+@plt|_*(vdso_)?time|_*clock_gettime(;.*)?))?)?")
                self.assertGreater(sum(self.stacks(program, "lib-image:[vdso]").values()), 20)

    def test_tables_in_debug_frame_serve_too(self):
        program = self.build("paths.c", "paths", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")
        self.assertIn(".debug_frame", self.run_command("readelf", "-S", program).stdout)
        self.record_stacks(program, "frames")
        self.assert_paths(self.ending_in("leaf", program), f"paths;{PATHS['frames']};spinner;leaf")

    def test_without_tables_frame_pointers_serve_even_under_a_leaf_that_has_none(self):
        for level in ["-O0", "-O2"]:
            program = self.build("paths.c", "paths", level, "-g0", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer")
            self.record_stacks(program, "frames")
            self.assert_paths(self.ending_in("leaf", program), f"paths;{PATHS['frames']};spinner;leaf")

    def test_an_ancestors_frame_pointer_makes_no_false_caller(self):
        self.need_x86()
        program = self.build("tableless.c", "tableless", "-fno-omit-frame-pointer")
        self.record_stacks(program, "asm")
        self.assert_paths(self.ending_in("leaf", program), r"tableless;\[truncated\];trampoline;spinner;leaf", least=1)

    def test_tables_beyond_reason_are_refused_by_name(self):
        self.need_x86()
        program = self.build("tableless.c", "tableless", "-DGREEDY")
        self.record_stacks(program, "greedy")
        self.assertIn(f"the unwind tables of {program} were not read", self.tool("opreport").stdout)
        self.assertGreater(sum(self.ending_in("greedy", program).values()), 200)

    def test_stacks_that_are_all_different_are_sealed_early(self):
        self.need_x86()
        program = self.build("tableless.c", "tableless")
        self.record_stacks(program, "random", settings=["--callgraph", "--max-memory=32M", "--frequency=997"])
        self.assertGreater(len(self.windows()), 2)
        self.assertEqual(sum(self.ending_in("leaf", program).values()), self.symbols(program)["leaf"])

    def test_go_has_its_own_roots_and_stack_switches(self):
        self.need("go")
        (self.dir / "main.go").write_text("""package main
            import "time"
            var kept [][]byte
            //go:noinline
            func leaf() (sum int) { for i := 0; i < 100000; i++ { sum = sum*3 + i }; return }
            //go:noinline
            func middle() int { kept = append(kept[:0], make([]byte, 1<<18)); return leaf() + 1 }
            func main() { for end := time.Now().Add(time.Second); time.Now().Before(end); { middle() } }""")
        for flags in ["", "-w"]:
            self.run_command("go", "build", f"-ldflags={flags}", "-o", "program", "main.go", env={"GOCACHE": str(self.dir / "cache"), "CGO_ENABLED": "0"})
            self.record_stacks(self.dir / "program")
            self.assert_paths(self.ending_in("main.leaf", "program"), r"program;runtime\.goexit(\.abi0)?;runtime\.main;main\.main;main\.middle;main\.leaf")
            for stack in self.stacks("program"):
                self.assertRegex(stack, r"^program;(\[truncated\]|runtime\.(goexit|rt0_go|mstart)|_rt0)")
                self.assertNotRegex(stack, r"[^\]];runtime\.(systemstack|mcall|morestack)(\.abi0)?(;|$)")

    def test_the_kernels_chain_is_joined_to_the_users(self):
        program = self.build("paths.c", "paths")
        self.record_stacks(program, "kernel")
        self.assert_paths(self.stacks(program, "lib-image:kernel", "-i", "calls_kernel"), f"paths;{START};via_kernel;calls_kernel;.+", least=1)
        self.assertTrue(any(re.search(r";calls_kernel;_*getppid;\w+;(.*;)?\w*sys_getppid", stack) for stack in self.stacks(program)))

    def test_a_32_bit_process(self):
        self.need_x86()
        program = self.build("narrow.c", "narrow", "-m32", "-nostdlib", "-static", "-fno-pie", "-fomit-frame-pointer")
        self.record_stacks(program, settings=["--callgraph", "--frequency=4000"])
        self.assert_paths(self.stacks("-x", program), "narrow;_start;outer;inner")

    def test_a_cut_stack_is_marked_and_counted(self):
        program = self.build("paths.c", "paths")
        for name, settings, path in [("excess", ["--callgraph"], "(;big_frame){4,5}"), ("recursion", ["--callgraph", "12"], "(;descend){10}"),
                                     ("frames", ["--callgraph=dwarf", "--stack-bytes=4K"], ";big_frame")]:
            with self.subTest(settings):
                self.record_stacks(program, name, settings=settings)
                self.assert_paths(self.ending_in("leaf", program), f"paths;\\[truncated\\]{path};spinner;leaf", least=1)
                cut = sum(count for stack, count in self.stacks().items() if ";[truncated];" in stack)
                self.assertIn(f"stack cut {cut} times", self.tool("opreport").stdout)

    def test_frame_pointers_alone(self):
        program = self.build("paths.c", "paths", "-O0", "-fno-omit-frame-pointer")
        self.record_stacks(program, "alloca", settings=["--callgraph=fp"])
        # The C library keeps no frame pointers, so the chain ends there and must not pass for a whole one.
        self.assert_paths(self.ending_in("leaf", program), r"paths;(\[truncated\]|_start);.*main;via_alloca;spinner;leaf")

    def test_little_memory_steps_down_and_says_so(self):
        self.assertIn("of each stack is copied", self.start("--callgraph", "--buffer-size=256K").stderr)
        self.tool("opctl", "--stop")
        self.assertIn("frame pointers only", self.start("--callgraph", "--max-memory=1M", "--buffer-size=32K").stderr)
        self.tool("opctl", "--stop")
        self.refused("opctl", "--start", "--callgraph=dwarf", "--buffer-size=32K", saying="too small.*--max-memory")

    def test_pythons_stacks_reach_the_start(self):
        self.record_stacks("/usr/bin/python3", "-c", PYTHON_WORK)
        self.assert_paths(self.stacks("comm:python3"), r"python3[.\d]*;_start;.*")

    def test_generated_code_is_walked_by_frame_pointers_and_named(self):
        self.need("node")
        (self.dir / "tmp").mkdir()
        script = """
            function inner(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003; return sum; }
            function outer() { return inner(1e6) + 1; }
            while (process.cpuUsage().user < 1e6) outer();"""
        self.record_stacks(*CONTAINER, "env", "--chdir=/tmp", "node", "--perf-basic-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack",
                           "--eval", script)
        stacks = collections.Counter({stack: count for stack, count in self.stacks("comm:node").items() if re.search("inner [^;]*$", stack)})
        self.assert_paths(stacks, r"node\w*;_start;.*;[^;]*outer [^;]*;[^;]*inner [^;]*", least=0.95)

    def test_recursion_counts_once_and_an_archive_keeps_the_callers(self):
        program = self.build("paths.c", "paths")
        self.record_stacks(program, "recursion")
        rows = {row["symbol"]: row for row in self.report("-c", program)["rows"]}
        below = sum(count for stack, count in self.stacks(program).items() if ";descend;" in stack)
        self.assertEqual(rows["descend"]["inclusive"]["samples"], [below + rows["descend"]["self"]["samples"][0]])
        self.assertEqual({caller["symbol"]: caller["samples"] for caller in rows["descend"]["callers"]}["descend"], rows["descend"]["inclusive"]["samples"])
        before = self.stacks(program)
        self.tool("oparchive", "--names-only", "-o", "out.tar", program)
        self.tool("opctl", "--save=kept")
        self.tool("opctl", "--reset")
        program.unlink()
        self.assertEqual(self.stacks("archive:out.tar"), before)
        self.assertEqual(set(self.ending_in("leaf", "session:kept", program)), {stack for stack in before if stack.endswith(";leaf")})

    def test_no_byte_of_a_stack_is_stored(self):
        self.need("zstd")
        secret = "on-the-stack-" + self.dir.name
        self.record_stacks("env", f"SECRET={secret}", self.build("paths.c", "paths"), "alloca", secret)
        self.assertGreater(sum(self.ending_in("leaf", "paths").values()), 150)
        for path in filter(Path.is_file, self.session.rglob("*")):
            content = path.read_bytes()
            for frame in re.finditer(re.escape(b"\x28\xb5\x2f\xfd"), content):
                content += subprocess.run(["zstd", "-dc"], input=path.read_bytes()[frame.start():], capture_output=True).stdout
            self.assertNotIn(secret.encode(), content, path)
            if path.suffix == ".win":
                self.assertIn(str(self.dir / "paths").encode(), content)

    def test_inlined_functions_are_frames_in_stack_formats(self):
        program = self.build("inlined.c", "inlined")
        self.record_stacks(program, "0.3")
        self.assertRegex(self.stacks(program).most_common(1)[0][0], f"^inlined;{START};outer;middle;innermost$")
        self.assertNotIn("innermost", self.tool("opreport", "-c", program).stdout)
        self.assertIn("innermost (inlined)", self.tool("opreport", "-c", "--inline", program).stdout)
