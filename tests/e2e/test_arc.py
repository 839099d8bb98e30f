"""ARC code without unwind tables, checked against the tables that the compiler would have given; and unknown machines."""
import collections
import re
import struct

from harness import Case, line_of

GCC = "arc-linux-gnu-gcc"


class ReadingAhead(Case):
    def compare(self, binary, section):
        """At every instruction that the tables cover: whether our rule is theirs, is another, or is missing."""
        listing = self.run_command("arc-linux-gnu-objdump", "-d", "--no-show-raw-insn", binary).stdout
        code = [(int(address, 16), name) for address, name in re.findall(r"^ +(\w+):\t(\S+)", listing, re.MULTILINE)]
        tables = self.run_command("arc-linux-gnu-readelf", "--debug-dump=frames-interp", binary).stdout.split(f"of the {section} section")[1]
        truth, switches = {}, [int(address, 16) for address in re.findall(r"^ +(\w+):\tj\S*\t\[r", listing, re.MULTILINE)]
        for start, end, body in re.findall(r"FDE cie=\w+ pc=(\w+)\.\.(\w+)\n((?:.+\n)*)", tables.split("Contents of")[0]):
            # A switch's table follows its jump, and is no code.
            last = min([address + 2 for address in switches if int(start, 16) <= address] + [int(end, 16)])
            heads, *rows = [line.split() for line in re.sub(r" \(\w+\)", "", body).splitlines()] or [["LOC", "CFA"], [start, "r28+0"]]
            for row, following in zip(rows, [row[0] for row in rows[1:]] + [end]):
                link = dict(zip(heads, row)).get("ra", "u")
                # gcc 12 has the sign wrong for enter_s, and loses count in the epilogue of a function that uses fp.
                if "r27+" not in body or row[1].startswith("r27"):
                    truth.update(dict.fromkeys(range(int(row[0], 16), min(int(following, 16), last), 2), (row[1], link.replace("u", "r31").replace("c+", "c-"))))
        asked = [(address, before) for (_, before), (address, name) in zip(code, code[1:]) if address in truth and not name.startswith("nop")]
        offset = self.file_offset(binary)
        rules = self.run_command("arc-rules", binary, input="".join(
            f"{offset(address) - bool(re.match('[bj]l(_s)?$', before))} {'delay' * ('.d' in before)}\n" for address, before in asked)).stdout
        verdicts = collections.defaultdict(list)
        for (address, _), (cfa, link) in zip(asked, map(str.split, rules.splitlines()), strict=True):
            true_cfa, true_link = truth[address]
            # Both registers may lead to the CFA, and once blink is loaded again it is in both places.
            agrees = (cfa == true_cfa or cfa[:3] != true_cfa[:3]) and (link == true_link or link == "r31")
            verdicts["missing" if cfa == "unknown" else "same" if agrees else "other"].append((hex(address), cfa, link, true_cfa, true_link))
        return verdicts

    def test_rules_equal_the_compilers(self):
        for flags in ["-O0", "-O2", "-Os", "-O2 -fno-omit-frame-pointer", "-Os -mcode-density-frame", "-O2 -fPIC", "-O2 -mcpu=arc700"]:
            verdicts = collections.defaultdict(list)
            for source in ["board.c", "lives.c", "signals.c", "loads.c", "waits.c"]:
                binary = self.build(source, "program", *flags.split(), "-nostdlib", "-shared", "-fPIC", *["-lgcc"] * ("-Os" in flags), compiler=GCC)
                for verdict, found in self.compare(binary, ".debug_frame").items():
                    verdicts[verdict] += [(source, *item) for item in found]
            with self.subTest(flags):
                self.assertEqual(verdicts["other"], [])
                self.assertGreater(len(verdicts["same"]), 5 * len(verdicts["missing"]) + 500)

    def test_rules_equal_those_of_the_c_library(self):
        self.need(GCC)
        verdicts = self.compare(self.run_command(GCC, "-print-file-name=libc.so.6").stdout.strip(), ".eh_frame")
        self.assertEqual(verdicts["other"], [])
        self.assertGreater(len(verdicts["same"]), 5 * len(verdicts["missing"]) + 10000)


class UnknownMachines(Case):
    def test_arcv3_and_a_machine_that_nobody_knows_get_symbols_and_lines(self):
        for machine, compiler in [(255, GCC), (253, "aarch64-linux-gnu-gcc"), (0x7777, "powerpc-linux-gnu-gcc")]:
            self.session, program = self.dir / str(machine), self.build("board.c", f"board-{machine}", compiler=compiler)
            start, size = self.functions(program)["leaf_a"]
            addresses = range(start, start + size, 4)
            lines = self.run_command(compiler.replace("gcc", "addr2line"), "-e", program, *map(hex, addresses)).stdout
            image = bytearray(program.read_bytes())
            struct.pack_into("<H" if image[5] == 1 else ">H", image, 18, machine)
            program.write_bytes(image)
            self.write_samples(program, addresses)
            self.assertEqual(self.symbols(), {"leaf_a": len(addresses)})
            ours = self.count_by(lambda row: row["line"], "--by=line")
            self.assertEqual(ours, collections.Counter(map(int, re.findall(r":(\d+)", lines))))
            self.assertIn(line_of("board.c", "LINE A"), ours)
            self.assertIn(f"no disassembler for ELF machine {machine}", self.tool("opannotate", "-a").stderr)
