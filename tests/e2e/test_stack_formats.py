"""Call graphs, folded stacks, flame graphs, pprof files and differences, of profiles with known stacks."""
import collections
import csv
import io
import math
import os
import re
from pathlib import Path
from xml.etree import ElementTree

from harness import BUILD, Case
from test_report import NASTY, shown

PPROF_SOURCE = Path("/usr/share/gocode/src/github.com/google/pprof")
STACKS = {"main via_libc spinner leaf": 600, "main via_libc spinner": 50, "main descend descend descend leaf": 300, "cut spinner leaf": 50}


class KnownStacks(Case):
    def write_stacks(self, stacks, program=None, event=("cycles", 1000, "Cycles")):
        program = program or self.build("paths.c", "paths", "-O0")
        functions, offset = self.functions(program), self.file_offset(program)
        records = [("event", *event), ("image", program, program), ("context", program, "", "", "")]
        for stack, count in stacks.items():
            *callers, leaf = stack.split()
            records += [("cut",) if name == "cut" else ("call", offset(functions[name][0])) for name in callers]
            records.append(("stack", offset(functions[leaf][0]), count))
        self.write_session(*records)

    def frames(self, *arguments):
        """Each frame's tooltip, with its box."""
        picture = ElementTree.fromstring(self.tool("opreport", "--format=svg", *arguments).stdout)
        return [(group[0].text, group[1].attrib) for group in picture.findall("{*}g")]

    def pprof(self, *arguments):
        self.need("go")
        if not PPROF_SOURCE.exists():
            self.skipTest("golang-github-google-pprof-dev is not installed")
        if not (BUILD / "tests/pprof").exists():
            self.run_command("go", "build", "-o", BUILD / "tests/pprof", "github.com/google/pprof",
                             env={"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOCACHE": str(self.dir / "go"), "GOFLAGS": "", "CGO_ENABLED": "0"})
        self.tool("opreport", "-o", "profile.pb.gz")
        return self.run_command(BUILD / "tests/pprof", *arguments, "profile.pb.gz").stdout


class Formats(KnownStacks):
    def test_folded(self):
        self.write_stacks(STACKS)
        self.assertEqual(sorted(self.tool("opreport", "--format=folded").stdout.splitlines()),
                         sorted(f"paths;{stack.replace(' ', ';').replace('cut', '[truncated]')} {count}" for stack, count in STACKS.items()))
        self.assertEqual(self.tool("opreport", "--format=folded", "-i", "via_libc", "-e", "leaf").stdout, "paths;main;via_libc;spinner 50\n")

    def test_the_call_graph_has_self_and_inclusive_figures(self):
        self.write_stacks(STACKS)
        rows = {row["symbol"]: row for row in self.report("-c")["rows"]}
        self.assertEqual({name: (row["self"]["samples"][0], row["inclusive"]["samples"][0]) for name, row in rows.items()},
                         {"leaf": (950, 950), "spinner": (50, 700), "main": (0, 950), "via_libc": (0, 650), "descend": (0, 300)})
        self.assertEqual([(arc["symbol"], arc["samples"][0]) for arc in rows["spinner"]["callers"]], [("via_libc", 650), ("[truncated]", 50)])
        self.assertEqual({arc["symbol"]: arc["samples"][0] for arc in rows["descend"]["callees"]}, {"descend": 300, "leaf": 300})
        self.assertEqual([row["symbol"] for row in self.report("-c", "-t", "68")["rows"]], ["leaf", "spinner", "main"])

    def test_the_call_graph_is_laid_out_as_oprofiles(self):
        expected = self.need_shared("oprofile/expected/callgraph.txt").read_text().split("\n", 3)[3]
        self.run_command("tar", "xf", self.need_shared("oprofile/archives.tar.gz"))
        files = {name: self.dir / "arcs/opt/demo" / name for name in ["demo", "libprimes.so"]}

        def at(file, function):
            return [("image", f"/opt/demo/{file}", files[file]), self.file_offset(files[file])(self.functions(files[file])[function][0])]

        records = [("event", "CPU_CLK_UNHALTED", 1000000, ""), ("context", "/opt/demo/demo", "", "", "")]
        for file, function, count in [("libprimes.so", "divides", 2777), ("libprimes.so", "is_prime", 392), ("demo", "hash_range", 1184), ("demo", "count_primes", 2)]:
            (image, offset), (caller_image, caller) = at(file, function), at("demo", "count_primes")
            called = {"divides": 2777, "is_prime": 384}.get(function, 0)
            records += [caller_image, ("call", caller), image, ("stack", offset, called), ("stack", offset, count - called)]
        self.write_session(*records)
        ours = self.tool("opreport", "-c", "--root=arcs").stdout
        self.assertEqual(ours[ours.index("samples  %"):], expected)

    def test_samples_without_stacks_are_no_false_roots(self):
        program = self.build("paths.c", "paths", "-O0")
        self.write_samples(program, [self.functions(program)["leaf"][0]])
        self.refused("opreport", "-c", saying="no call stacks.*--callgraph")
        self.assertEqual(self.tool("opreport", "--format=folded").stdout, "paths;leaf 1\n")
        self.write_stacks({"main leaf": 5}, program)
        self.assertEqual(self.tool("opreport", "--format=folded").stdout, "paths;[truncated];leaf 1\npaths;main;leaf 5\n")

    def test_a_flame_graphs_frames_are_as_wide_as_their_samples_and_hang_from_their_callers(self):
        self.write_stacks(STACKS)
        frames = self.frames()
        whole = float(frames[0][1]["width"])
        self.assertEqual(collections.Counter((title.split()[0].rstrip(":"), round(1000 * float(box["width"]) / whole)) for title, box in frames),
                         {("paths", 1000): 1, ("main", 950): 1, ("via_libc", 650): 1, ("spinner", 650): 1, ("leaf", 600): 1, ("descend", 300): 3,
                          ("leaf", 300): 1, ("[truncated]", 50): 1, ("spinner", 50): 1, ("leaf", 50): 1})
        boxes = [(float(box["x"]), float(box["x"]) + float(box["width"]), int(box["y"])) for _, box in frames]
        for left, right, top in boxes[1:]:
            self.assertTrue(any(above[0] - 0.1 <= left and right <= above[1] + 0.1 and 0 < top - above[2] < 20 for above in boxes))

    def test_the_real_pprof_reads_our_totals(self):
        self.write_stacks(STACKS)
        ours = {row["symbol"]: (row["self"]["samples"][0], row["inclusive"]["samples"][0]) for row in self.report("-c")["rows"]}
        top = self.pprof("-top", "-sample_index=samples", "-nodefraction=0")
        self.assertIn("of 1000 total", top)
        self.assertEqual({name: (int(flat), int(total)) for flat, total, name in re.findall(r"^ *(\d+) +\S+ +\S+ +(\d+) +\S+  (\w+)$", top, re.MULTILINE)}, ours)
        self.assertIn("of 1000000 total", self.pprof("-top"))
        self.write_stacks({"main tiny": 7}, event=("page-faults", 1, "Faults"))
        self.assertRegex(self.pprof("-top", "-sample_index=page-faults"), r"of 7 total[^$]* tiny\n")

    def test_any_name_stays_text(self):
        original = self.build("paths.c", "paths", "-O0")
        for name in NASTY:
            self.run_command("objcopy", f"--redefine-sym=leaf={name}", original, self.dir / name)
            start = self.file_offset(original)(self.functions(original)["leaf"][0])
            self.write_session(("event", "cycles", 1000, "Cycles"), ("image", self.dir / name, self.dir / name), ("context", self.dir / name, "", "", ""),
                               ("call", start), ("stack", start, 1))
        folded = self.tool("opreport", "--format=folded").stdout.splitlines()
        self.assertEqual({tuple(line.removesuffix(" 1").split(";")) for line in folded}, {(shown(name).replace(";", "\\x3b"),) * 3 for name in NASTY})
        titles = [title for title, _ in self.frames()]
        graph, traces = self.tool("opreport", "-c").stdout, self.pprof("-raw")
        self.assertTrue(graph.replace("\n", "").isprintable())
        for name in map(shown, NASTY):
            self.assertIn(f"{name} in {name}: 1 samples, 9.09%", titles)
            self.assertIn(f" {name} [self]\n", graph)
            self.assertIn(f" {name} ", traces)


class Differences(KnownStacks):
    def setUp(self):
        super().setUp()
        self.write_stacks({"main leaf": 5000, "main tiny": 4000, "main spinner": 990, "main descend": 10}, self.build("paths.c", "v1/old", "-O0"))
        os.rename(self.session / "opscope/samples/current", self.session / "opscope/samples/before")
        self.write_stacks({"main leaf": 2520, "main tiny": 1000, "main big_frame": 1473, "main descend": 7}, self.build("paths.c", "v2/new", "-O1", "-no-pie"))
        self.sides = ["{", "session:before", "}", "{}"]

    def test_rows_are_matched_by_name_and_noise_is_marked(self):
        self.assertEqual([line.split() for line in self.tool("opreport", "-l", "-n", *self.sides).stdout.splitlines()],
                         [["2520", "50.4000", "+0.8000~", "new", "leaf"], ["1473", "29.4600", "+++", "new", "big_frame"],
                          ["1000", "20.0000", "-50.0000", "new", "tiny"], ["7", "0.1400", "+40.0000~", "new", "descend"], ["0", "0", "---", "old", "spinner"]])
        rows = {row["symbol"]: row for row in self.report("-l", "-t", "5", *self.sides)["rows"]}
        self.assertEqual({name: (row["baseline"]["samples"], row["diff_percent"], row["within_noise"]) for name, row in rows.items()},
                         {"leaf": ([5000], [0.8], [True]), "tiny": ([4000], [-50.0], [False]), "big_frame": ([0], [None], [False]), "spinner": ([990], [-100.0], [False])})
        sheet = next(csv.DictReader(io.StringIO(self.tool("opreport", "-l", "--format=csv", *self.sides).stdout)))
        self.assertEqual((sheet["baseline_samples"], sheet["within_noise"]), ("5000", "yes"))

    def test_the_line_between_noise_and_change_is_that_of_the_binomial_test(self):
        program = self.dir / "v1/old"
        for count, noise in [(530, True), (560, False)]:
            self.session = self.dir / f"session{count}"
            self.write_stacks({"leaf": 500, "tiny": 500}, program)
            os.rename(self.session / "opscope/samples/current", self.session / "opscope/samples/before")
            self.write_stacks({"leaf": count, "tiny": 1000 - count}, program)
            chance = sum(math.comb(1000, k) * math.comb(1000, 500 + count - k) for k in range(count, 1001) if k <= 500 + count) / math.comb(2000, 500 + count)
            self.assertEqual(2 * chance > 0.05, noise)
            self.assertEqual(self.report("-l", *self.sides)["rows"][0]["within_noise"], [noise])

    def test_the_flame_graph_shows_what_grew_shrank_and_went(self):
        hues = {title.split()[0]: (re.match(r"hsl\((\d+),(\d+)", box["fill"]).groups()) for title, box in self.frames(*self.sides)}
        self.assertEqual([hues[name] for name in ["big_frame", "tiny", "spinner", "leaf"]], [("5", "85"), ("212", "85"), ("212", "85"), ("0", "0")])
        self.assertIn("new;main;tiny 4000 1000\n", self.tool("opreport", "--format=folded", *self.sides).stdout)

    def test_what_cannot_be_compared_is_refused(self):
        for arguments, message in [("-l { session:before }", "two groups"), ("-l { } { session:before }", "first group is empty"),
                                   ("{ session:before } { }", "a difference needs rows of symbols"), ("-d { a } { b }", "no --details"),
                                   ("-c { a } { b }", "--format=svg"), ("-c -d", "call stacks go with none")]:
            self.refused("opreport", *arguments.split(), status=2, saying=message)
        self.write_stacks({"leaf": 1}, event=("branches", 1, ""))
        self.refused("opreport", "-l", *self.sides, saying="different columns.*event:NAME")
        self.tool("opreport", "-l", "event:cycles", *self.sides)
