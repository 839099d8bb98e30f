"""opannotate, against objdump and addr2line."""
import collections
import os
import re
import shutil

from harness import PROGRAMS, Case, DaemonCase, line_of

MARGIN = re.compile(r"^ *(?:(\d+) +\S+ )?:(.*)$", re.MULTILINE)


class Annotate(Case):
    def instructions(self, binary, function, objdump="objdump"):
        listing = self.run_command(objdump, "--no-show-raw-insn", f"--disassemble={function}", binary).stdout
        return {int(address, 16): text.strip() for address, text in re.findall(r"^ *(\w+):\t(.*)$", listing, re.MULTILINE)}

    def sample_every_instruction(self, binary, function):
        addresses = list(self.instructions(binary, function))
        self.write_samples(binary, addresses)
        return addresses

    def test_instructions_are_objdumps_and_lines_are_addr2lines(self):
        program = self.build("split.c", "split")
        addresses = self.sample_every_instruction(program, "work")
        row = self.report("-s", "-a", tool="opannotate")["rows"][0]
        # objdump also names data, and guesses at it.
        self.assertEqual({int(item["vma"], 16): item["text"].split("#")[0].strip() for item in row["instructions"]},
                         {address: text.split("#")[0].strip() for address, text in self.instructions(program, "work").items()})
        places = self.run_command("addr2line", "-e", program, *map(hex, addresses)).stdout
        self.assertEqual({f"{item['file']}:{item['line']}": item["samples"][0] for item in row["lines"]},
                         collections.Counter(line.split()[0] for line in places.splitlines()))

    def test_a_sample_inside_an_instruction_counts_for_it(self):
        program = self.build("split.c", "split")
        start, size = self.functions(program)["heavy"]
        self.write_samples(program, range(start, start + size))
        addresses = [*self.instructions(program, "heavy"), start + size]
        self.assertEqual([item["samples"][0] for item in self.report("-a", tool="opannotate")["rows"][0]["instructions"]],
                         [after - before for before, after in zip(addresses, addresses[1:])])

    def test_context_keeps_every_sample_and_few_lines(self):
        program = self.build("split.c", "split")
        self.write_samples(program, [list(self.instructions(program, "work"))[12]])
        for mode in ["-s", "-a"]:
            whole, near = [MARGIN.findall(self.tool("opannotate", mode, *more).stdout) for more in [(), ("--context=1",)]]
            hot = next(index for index, (count, _) in enumerate(whole) if count)
            at = near.index(whole[hot])
            self.assertEqual(near[at - 1:at + 2], whole[hot - 1:hot + 2])
            self.assertLess(len(near), len(whole) / 2)

    def test_output_dir_mirrors_the_sources_and_never_overwrites_them(self):
        source = self.dir / "src/named.c"
        source.parent.mkdir()
        source.write_bytes(b"\xef\xbb\xbf" + (PROGRAMS / "named.c").read_bytes().replace(b"\n", b"\r\n"))
        self.sample_every_instruction(self.build(source, "a"), "spin")
        self.tool("opannotate", "-s", "-o", "out")
        copy = self.dir.joinpath("out", *source.parts[1:]).read_text()
        self.assertEqual([re.sub(r" /\* \w+ total.*", "", text) for _, text in MARGIN.findall(copy)], (PROGRAMS / "named.c").read_text().splitlines())
        original = source.read_bytes()
        self.refused("opannotate", "-s", "-o", "/", saying="overwrite the source itself")
        self.assertEqual(source.read_bytes(), original)

    def test_a_relative_source_is_found_beside_the_binary_and_not_overwritten(self):
        shutil.copy(PROGRAMS / "named.c", self.dir)
        self.run_command("gcc", "-g", f"-ffile-prefix-map={self.dir}=.", f"-I{PROGRAMS}", "named.c", "-o", "a")
        self.sample_every_instruction(self.dir / "a", "spin")
        self.assertIn("HOT LINE", self.tool("opannotate", "-s", cwd="/").stdout)
        self.refused("opannotate", "-s", "--output-file=named.c", saying="the source itself")

    def test_file_filters(self):
        self.sample_every_instruction(self.build("split.c", "split"), "work")

        def files(*arguments):
            return [os.path.basename(path) for path in re.findall('for file : "(.*)"', self.tool("opannotate", "-s", *arguments).stdout)]

        self.assertEqual(sorted(files()), ["spin.h", "split.c"])
        self.assertEqual(files("--include-file=*.h"), ["spin.h"])
        self.assertEqual(files("--exclude-file=spin.h"), ["split.c"])

    def test_moved_sources_are_found_by_remapping_and_two_of_one_name_stay_apart(self):
        for part in ["left", "right"]:
            (self.dir / "old" / part).mkdir(parents=True)
            (self.dir / "old" / part / "work.c").write_text(f"int {part}(int n)\n{{\n\treturn n * 3; /* in {part} */\n}}\n")
        (self.dir / "objects").mkdir()
        self.run_command("gcc", "-g", "-shared", "../old/left/work.c", "../old/right/work.c", "-o", "../lib.so", cwd=self.dir / "objects")
        for part in ["left", "right"]:
            self.sample_every_instruction(self.dir / "lib.so", part)
        (self.dir / "old").rename(self.dir / "new")

        def found(*arguments):
            files = self.report("-s", *arguments, tool="opannotate")["files"]
            return {file["file"].split("/")[-2]: file["found_at"] and file["found_at"].split("/")[-2] for file in files}

        lost = self.tool("opannotate", "-s")
        self.assertIn("--source-map", lost.stderr)
        self.assertEqual(sum(int(count or 0) for count, _ in MARGIN.findall(lost.stdout)), sum(self.symbols().values()))
        for arguments in [[f"--source-map={self.dir}/old=new"], ["-d", "new", "-b", f"{self.dir}/old"], ["-d", "new"]]:
            self.assertEqual(found(*arguments), {"left": "left", "right": "right"})
        self.assertEqual(found(f"--source-map={self.dir}/ol=ne"), {"left": None, "right": None})
        (self.dir / "flat").mkdir()
        shutil.copy(self.dir / "new/left/work.c", self.dir / "flat")
        self.assertEqual(found("-d", "flat"), {"left": None, "right": None})

        self.assertNotIn("newer", self.tool("opannotate", "-s", "-d", "new").stderr)
        (self.dir / "new/left/work.c").write_text("/* edited */\n")
        edited = self.tool("opannotate", "-s", "-d", "new")
        self.assertRegex(edited.stderr, "left/work.c is newer than")
        self.assertNotIn("right/work.c", edited.stderr)
        self.assertIn("past the end of the file", edited.stdout)

    def test_source_without_debug_information_is_an_error_with_the_fix(self):
        self.sample_every_instruction(self.named("a", "alpha", "-g0"), "alpha")
        self.refused("opannotate", "-s", saying="none of the selected samples has a source line.*Build with -g")


class Live(DaemonCase):
    def test_lines_and_instructions_add_up_to_every_symbol_of_the_machine(self):
        self.record("/usr/bin/python3", "-c", "import json, os\nfor i in range(40000): json.dumps(os.stat('/'))")
        symbols = self.symbols()
        rows = self.report("-s", "-a", tool="opannotate")["rows"]
        self.assertGreater(len(rows), 50)
        for row in rows:
            self.assertEqual(sum(line["samples"][0] for line in row["lines"]), row["samples"][0])
            self.assertEqual(sum(item["samples"][0] for item in row["instructions"]), row["samples"][0])
        for mode in [["-s"], ["-a"], ["-s", "-a"], ["-a", "--context=0"]]:
            margins = MARGIN.findall(self.tool("opannotate", *mode).stdout)
            self.assertEqual(sum(int(count or 0) for count, _ in margins), sum(symbols.values()), mode)

    def test_inlined_functions_get_rows_and_context(self):
        program = self.build("inlined.c", "inlined")
        self.record(program, "0.3")
        total = self.symbols("-x", program)["outer"]
        top = self.report("--inline", "-x", program)["rows"][0]
        self.assertEqual((top["symbol"], top["inlined"]), ("innermost", True))
        self.assertGreater(top["samples"][0], total / 2)
        self.assertEqual(sum(self.symbols("--inline", "-x", program, "-i", "outer,middle,innermost").values()), total)
        self.assertIn("innermost (inlined)", self.tool("opreport", "--inline", program).stdout)

        hot, inner, middle = [line_of("inlined.c", mark) for mark in ["HOT LINE", "CALLS INNERMOST", "CALLS MIDDLE"]]
        self.assertIn(f"inlined.c:{hot} in innermost, inlined at inlined.c:{inner} in middle, inlined at inlined.c:{middle} */",
                      self.tool("opannotate", "-a", "--inline", program).stdout)
        self.assertRegex(self.tool("opannotate", "-s", "--inline", program).stdout,
                         rf"CALLS INNERMOST \*/ /\* innermost inlined: +{top['samples'][0]} ")
