"""The real gprof reads what opgprof writes."""
import os
import re

from harness import Case
from test_oprofile_data import BUILT, Inherited


class Gprof(Inherited, Case):
    def flat(self, binary=None, file="gmon.out", gprof="gprof"):
        self.need(gprof)
        listing = self.run_command(gprof, "-b", "-p", binary or self.program, file).stdout
        rows = re.findall(r"^ *[\d.]+ +[\d.]+ +([\d.]+) .* (\S+)$", listing, re.MULTILINE)
        return {name: round(float(samples)) for samples, name in rows if float(samples)}

    def calls(self, gprof="gprof"):
        listing = self.run_command(gprof, "-b", "-q", self.program, "gmon.out").stdout
        return {(caller, callee): int(count) for count, caller, callee in re.findall(r" (\d+)/\d+ +(\S+) \[\d+\]\n\[\d+\].* (\S+) \[", listing)}

    def test_histogram_and_arcs_in_each_byte_order_and_word_size(self):
        for prefix in ["", "powerpc-linux-gnu-", "aarch64-linux-gnu-"]:
            with self.subTest(prefix):
                self.prepare(compiler=f"{prefix}gcc")
                self.put_arcs(("run", "alpha", 70), ("main", "run", 100))
                self.assertIn("100 samples and 2 arcs", self.tool("opgprof").stderr)
                self.assertEqual(self.flat(gprof=f"{prefix}gprof"), {"alpha": 70, "run": 30})
                self.assertEqual(self.calls(f"{prefix}gprof"), {("run", "alpha"): 70, ("main", "run"): 100})

    def test_arcs_come_from_whole_stacks(self):
        self.prepare()
        main, run, alpha = (self.at[name] + 4 for name in ["main", "run", "alpha"])
        self.write_session(("event", "cycles", 1000, "Cycles"), ("image", self.program, self.program), ("context", self.program, "", "", ""),
                           ("call", main), ("call", run), ("stack", alpha, 5), ("call", main), ("stack", run, 2))
        self.tool("opgprof", self.program)
        self.assertEqual(self.flat(), {"alpha": 5, "run": 2})
        self.assertEqual(self.calls(), {("run", "alpha"): 5, ("main", "run"): 7})

    def test_counts_above_a_bins_limit_and_functions_at_odd_addresses(self):
        self.need_x86()
        source = "".join(f".globl {name}\n.type {name},@function\n{name}: .skip {size},0x90\n.size {name},{size}\n"
                         for name, size in [("_start", 5), ("odd", 4000), ("far", 8)])
        self.program = self.dir / "packed"
        self.run_command("gcc", "-xassembler", "-", "-nostdlib", "-static", "-o", self.program, input=source)
        os.utime(self.program, (BUILT, BUILT))
        start = self.file_offset(self.program)(self.functions(self.program)["_start"][0])
        self.put(self.program, self.program, [(start + 4, 3), (start + 5, 200000), (start + 7, 1), (start + 4006, 65535)], mtime=BUILT)
        self.tool("opgprof")
        self.assertEqual(self.flat(), {"_start": 3, "odd": 200001, "far": 65535})
        self.put(self.program, self.program, [(start, 2**31)], mtime=BUILT)
        self.refused("opgprof", saying="gprof's limit")

    def test_output_threshold_and_stubs(self):
        self.need_x86()
        self.prepare()
        stub = int(re.search(r"(\w+) <strtod@plt>:", self.run_command("objdump", "-d", self.program).stdout)[1], 16)
        self.put(self.program, self.program, [(self.file_offset(self.program)(stub), 4)], mtime=BUILT, leaf="CYCLES.100000.0.1.1.0")
        self.assertRegex(self.tool("opgprof", "--output-filename=all.out").stderr, "left out 4 samples(.|\n)*gprof -p .*program all.out")
        self.assertEqual(self.flat(file="all.out"), {"alpha": 70, "run": 30})
        for flags in [["-t", "40"], ["--threshold=40"]]:
            self.tool("opgprof", "-o", "hot.out", *flags)
            self.assertEqual(self.flat(file="hot.out"), {"alpha": 70})
        self.refused("opgprof", "-t", "90", saying="passes the threshold")
        self.assertFalse((self.dir / "gmon.out").exists())

    def test_one_binary_and_one_event(self):
        self.prepare()
        library = self.library("libbeta.so", "beta")
        os.utime(library, (BUILT, BUILT))
        self.put(self.program, library, [(self.file_offset(library)(self.functions(library)["beta"][0]), 8)], mtime=BUILT)
        self.tool("opgprof", "libbeta.so")
        self.assertEqual(self.flat(library), {"beta": 8})
        self.put("/bin/other", "/bin/other", [(0, 1)])
        self.refused("opgprof", saying="one binary, and 2 are selected: .*/bin/other")
        self.put_program(leaf="MISSES.500.0.all.all.all")
        self.refused("opgprof", "program", saying="one event.*event:CYCLES")
        self.refused("opgprof", "{", "program", "}", "{", "}", status=2, saying="only opreport compares")
        self.tool("opgprof", "program", "event:MISSES")
        self.assertEqual(self.flat(), {"alpha": 70, "run": 30})
