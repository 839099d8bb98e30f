"""Each of OProfile's flags and profile specifications, for opreport, opannotate, oparchive, opgprof and opimport."""
import os
import re
import shutil
from xml.etree import ElementTree

import oprofile
from harness import PROGRAMS, Case
from test_oprofile_data import BUILT, Inherited


class Profiled(Inherited, Case):
    """Beside the program's own samples, 50 in its library's function beta()."""

    def setUp(self):
        super().setUp()
        self.file = self.prepare()
        self.lib = self.library("lib/libbeta.so", "_Z4betav")
        os.utime(self.lib, (BUILT, BUILT))
        self.beta = self.file_offset(self.lib)(self.functions(self.lib)["_Z4betav"][0])
        self.put(self.program, self.lib, [(self.beta, 50)], mtime=BUILT)

    def separate(self):
        shutil.rmtree(self.session)
        for leaf, count in [("A.1000.0.10.10.0", 1), ("A.1000.0.10.11.0", 2), ("A.1000.0.10.11.1", 4), ("A.1000.0.20.20.1", 8),
                            ("B_GRP7.2000.1.20.20.1", 16), ("B_GRP7.2000.2.20.20.1", 32)]:
            self.put(self.program, self.program, [(self.at["alpha"], count)], leaf=leaf, mtime=BUILT)

    def text(self, *arguments, tool="opreport"):
        return self.tool(tool, *arguments).stdout

    def both(self, short, long, value=None, *more, tool="opreport"):
        """The output, which is the same for both spellings."""
        outputs = {re.sub("Command line:.*|title=.*", "", self.text(*flag, *more, tool=tool))
                   for flag in ([[short, value], [f"{long}={value}"]] if value else [[short], [long]])}
        self.assertEqual(len(outputs), 1)
        return outputs.pop()

    def order(self, text):
        return re.findall(r"^\w.* (alpha|run|beta\(\)|main)$", text, re.MULTILINE)


class Opreport(Profiled):
    def test_rows_and_columns(self):
        self.put_arcs(("run", "alpha", 70))
        for short, long, more, expected in [
                ("-l", "--symbols", [], r"\n70 +46.6667 +program +alpha\n"), ("-d", "--details", [], r"\nvma (.|\n)*\n  \w{8} 60 +85.7143\n"),
                ("-c", "--callgraph", [], r"\n  70 +100.000 +program +run\n70 "), ("-g", "--debug-info", ["-l"], r"named.c:\d+ +program +alpha"),
                ("-w", "--show-address", ["-l"], rf"\n{self.functions(self.program)['alpha'][0]:08x} 70 "),
                ("-a", "--accumulated", ["-l"], r"\n50 +120 +33.3333 +80.0000 "), ("-%", "--global-percent", ["-d"], r"\n  \w{8} 60 +40.0000\n"),
                ("-f", "--long-filenames", [], f"33.3333 {self.lib}\n"), ("-n", "--no-header", ["-l"], r"^70 "),
                ("-x", "--exclude-dependent", ["-l"], r"\n70 +70.0000 +alpha\n"), ("-X", "--xml", [], r"^<\?xml")]:
            self.assertRegex(self.both(short, long, None, *more), expected)

    def test_sorting(self):
        by_address = sorted(["alpha", "run", "beta()"], key=lambda name: self.functions(self.lib if "(" in name else self.program)[name.replace("beta()", "_Z4betav")])
        for key, expected in [("sample", ["alpha", "beta()", "run"]), ("image", ["beta()", "alpha", "run"]), ("app-name,image,symbol", ["beta()", "alpha", "run"]),
                              ("symbol", ["alpha", "beta()", "run"]), ("debug,image", ["beta()", "alpha", "run"]), ("vma", by_address)]:
            self.assertEqual(self.order(self.both("-s", "--sort", key, "-l")), expected, key)
        self.assertEqual(self.order(self.both("-r", "--reverse-sort", None, "-l")), ["run", "beta()", "alpha"])
        self.put_arcs(("main", "run", 9))
        self.assertEqual(self.order(self.text("-c", "-s", "symbol")), ["alpha", "beta()", "main", "run"])
        self.assertEqual(self.order(self.text("-c", "-r", "-s", "symbol")), ["run", "main", "beta()", "alpha"])

    def test_filters_names_and_files(self):
        self.assertEqual(self.order(self.both("-i", "--include-symbols", "run,al*", "-l")), ["alpha", "run"])
        self.assertEqual(self.order(self.both("-e", "--exclude-symbols", "run,alpha", "-l")), ["beta()"])
        self.assertEqual(self.order(self.both("-t", "--threshold", "25", "-l")), ["alpha", "beta()"])
        for style, name in [("none", "_Z4betav"), ("normal", "beta()"), ("smart", "beta()")]:
            self.assertIn(f" {name}\n", self.both("-D", "--demangle", style, "-l"))
        self.assertEqual(self.both("-o", "--output-file", "out.txt", "-l"), "")
        self.assertEqual((self.dir / "out.txt").read_text(), self.text("-l"))

    def test_merging(self):
        self.separate()
        for merged, selection, expected in [("tgid", "event:A", [3, 12]), ("cpu,tid", "event:A", [7, 8]), ("cpu", "tgid:10", [1, 6]),
                                            ("unitmask", "count:2000", [48]), ("all", "cpu:all", [15, 48])]:
            row = self.both("-m", "--merge", merged, "-ln", selection, *["event:A"] * (selection == "tgid:10"))
            self.assertEqual([int(count) for count in row.split()[:-1:2]], expected, merged)

    def test_merging_libraries(self):
        self.put("/bin/other", self.lib, [(self.beta, 7)], mtime=BUILT)
        for word in ["lib", "library"]:
            self.assertRegex(self.text("-l", "-m", word), r"\n57 .* beta\(\)\n")

    def test_specifications_of_images_and_sessions(self):
        self.put("/bin/other", self.lib, [(self.beta, 7)], mtime=BUILT)
        self.put_program(session="before")
        for arguments, expected in [("program", 150), ("bin/program", 150), ("libbeta.so", 57), ("image:prog*", 150), ("image:other,program", 157),
                                    ("image:other image:program", 157), ("lib-image:libb*", 57), ("image:other lib-image:libb*", 7),
                                    ("image-exclude:other", 150), ("session:before", 100), ("session:before,current", 257),
                                    ("session:before,current session-exclude:current", 100)]:
            self.assertEqual(sum(self.symbols(*arguments.split()).values()), expected, arguments)
        self.assertRegex(self.text("-l", "program", "{", "session:before", "}", "{}"), r"\+\+\+ +libbeta.so")
        self.assertRegex(self.text("-l", "program", "{", "session:current", "}", "{", "session:before", "}"), r"--- +libbeta.so")
        self.refused("opreport", "tid:7", saying="not recorded")

    def test_specifications_of_events_and_threads(self):
        self.separate()
        for argument, expected in [("event:A", 15), ("event:B_GRP7", 48), ("event:B", 48), ("event:A,B", 63), ("count:1000", 15), ("unit-mask:0,2", 47),
                                   ("tgid:10", 7), ("tid:10,20", 57), ("cpu:0", 3), ("tid:all", 63)]:
            self.assertEqual(sum(self.symbols("-m", "all", argument).values()), expected, argument)

    def test_what_oprofile_refuses_and_we_do_too(self):
        difference = "{ session:current } { }"
        for arguments in ["-c -d", "-X -a", "-X -%", f"-c {difference}", f"-d {difference}", f"-X {difference}", difference, "-w", "-g", "-a", "-i run",
                          "-e run", "-s vma", "-l -%", "-x -m lib", "program program", "-l { } { program }", "-t 101", "-X --format=json", "-V noise"]:
            self.tool("opreport", *arguments.split(), status=2)

    def test_the_flags_that_all_readers_share(self):
        (self.dir / "moved").mkdir()
        shutil.copytree(self.program.parent, f"{self.dir}/root{self.program.parent}")
        self.program.rename(self.dir / "moved/program")
        for tool, *more in [("opreport", "-l"), ("opannotate", "-a"), ("oparchive", "-l"), ("opgprof",)]:
            self.assertIn("program has no names", self.tool(tool, *more, status=None).stderr)
            for flags in ["-p absent,moved", "--image-path=moved", "-R root", "--root=root"]:
                self.assertNotIn("program has no names", self.tool(tool, *more, *flags.split()).stderr)
            for flags in ["-V all", "--verbose=debug,bfd,level1,sfile,stats,xml"]:
                self.assertIn("--verbose has no effect", self.tool(tool, *more, "-p", "moved", *flags.split()).stderr)
        for tool in ["opreport", "opannotate", "oparchive", "opgprof", "opimport"]:
            self.assertIn("(opscope)", self.both("-v", "--version", tool=tool))
            self.assertIn("Example:", self.both("-?", "--help", tool=tool))
            self.assertIn("[-V|--verbose", self.text("--usage", tool=tool))


class Xml(Profiled):
    def parse(self, *arguments):
        self.root = ElementTree.fromstring(self.text("-X", *arguments))
        self.names = {data.get("id"): data.get("name") for data in self.root.iter("symboldata")}
        return self.root

    def counts(self, element):
        return {count.get("class"): int(count.text) for count in element.findall("count")}

    def listed(self, element, path):
        return {self.names[symbol.get("idref")]: self.counts(symbol)[None] for symbol in element.findall(path)}

    def test_binaries_modules_details_and_bytes(self):
        root = self.parse("-d", "-g", "-t", "25")
        self.assertEqual((self.listed(root, "binary/symbol"), self.listed(root, "binary/module/symbol")), ({"alpha": 70}, {"beta()": 50}))
        address, size = self.functions(self.program)["alpha"]
        self.assertEqual([(int(data.get("vmaoffset"), 16), int(data[0].text)) for data in root.find("detailtable/symboldetails[@id='0']")],
                         [(address, 60), (address + 4, 10)])
        self.assertEqual(bytes.fromhex(root.find("bytestable/bytes[@id='0']").text), self.program.read_bytes()[self.at["alpha"]:][:size])
        self.assertIn("no effect", self.tool("opreport", "-X", "-s", "symbol").stderr)

    def test_threads_cpus_and_events_at_once(self):
        self.separate()
        root = self.parse()
        classes = {item.get("name"): (item.get("cpu"), item.get("mask")) for item in root.iter("class")}
        self.assertEqual({(process.get("pid"), thread.get("tid"), *classes[name]): count for process in root.iter("process")
                          for thread in process.iter("thread") for name, count in self.counts(thread.find("module/symbol")).items()},
                         {("10", "10", "0", "0"): 1, ("10", "11", "0", "0"): 2, ("10", "11", "1", "0"): 4, ("20", "20", "1", "0"): 8,
                          ("20", "20", "1", "1"): 16, ("20", "20", "1", "2"): 32})
        self.assertEqual([sum(self.counts(process).values()) for process in root.iter("process")], [7, 56])
        self.assertEqual(sorted(self.counts(self.parse("-m", "all").find("binary")).values()), [15, 48])

    def test_call_graph(self):
        self.put_arcs(("run", "alpha", 70), ("main", "run", 100))
        run = next(symbol for symbol in self.parse("-c").findall("binary/symbol") if self.names[symbol.get("idref")] == "run")
        self.assertEqual([self.listed(run, path) for path in ["callers/module/symbol", "callees/module/symbol", "callees/module/symbol[@self='true']"]],
                         [{"main": 100}, {"alpha": 70, "run": 30}, {"run": 30}])

    def test_names_stay_text(self):
        name = "]]><x a=\"1\" b='&amp;'>"
        self.put(f"/{name}\x1b\udcff\ufffe", self.lib, [(self.beta, 1)], mtime=BUILT, leaf="<E>.1.0.all.all.all")
        self.run_command("objcopy", f"--redefine-sym=alpha={name}", "-p", self.program)
        root = self.parse("-e", name + "x")
        self.assertIn(name, self.names.values())
        self.assertIn(f"/{name}\\x1b\\xff\\xef\\xbf\\xbe", [binary.get("name") for binary in root.iter("binary")])
        self.assertEqual(root.find("options").get("excludesymbols"), name + "x")
        self.assertIn("<E>", [event.get("eventname") for event in root.iter("eventsetup")])

    def test_our_own_samples(self):
        self.write_session(("fact", "cpu", "Some CPU (r2)"), ("event", "cycles", 1000, "Cycles"), ("image", self.program, self.program),
                           ("context", self.program, "", "", ""), ("sample", self.at["run"], 1))
        self.assertEqual(self.listed(self.parse(), "binary/symbol"), {"run": 1})
        self.assertEqual(self.root.get("processor"), "Some_CPU__r2_")


class Opannotate(Profiled):
    def annotate(self, short, long, value=None, *more):
        return self.both(short, long, value, *more, tool="opannotate")

    def totals(self, text):
        return sorted(re.findall(r"/\* (\S+) total:", text))

    def test_modes_and_filters(self):
        self.assertIn("HOT LINE", self.annotate("-s", "--source"))
        self.assertIn("Disassembly of section .text", self.annotate("-a", "--assembly"))
        for short, long, value, expected in [("-i", "--include-symbols", "run", ["run"]), ("-e", "--exclude-symbols", "run", ["alpha", "beta()"]),
                                             ("-x", "--exclude-dependent", None, ["alpha", "run"]), ("-t", "--threshold", "40", ["alpha"]),
                                             ("-D", "--demangle", "none", ["_Z4betav", "alpha", "run"])]:
            self.assertEqual(self.totals(self.annotate(short, long, value, "-a")), expected)
        self.assertIn("HOT LINE", self.text("-s", "--include-file=named.c", tool="opannotate"))
        for flag in ["--include-file=other.c", "--exclude-file=*.c"]:
            self.assertNotIn("HOT LINE", self.text("-s", flag, tool="opannotate"))
        self.separate()
        self.assertRegex(self.annotate("-m", "--merge", "cpu,tid,tgid,unitmask", "-a"), "alpha total: +15 100.000 +48 100.000")

    def test_directories(self):
        self.annotate("-o", "--output-dir", "out", "-s")
        self.assertIn("alpha total", (self.dir / f"out{PROGRAMS}/named.c").read_text())
        (self.dir / "src/programs").mkdir(parents=True)
        (self.dir / "src/programs/named.c").write_text((PROGRAMS / "named.c").read_text().replace("HOT LINE", "THE COPY"))
        self.assertIn("THE COPY", self.annotate("-d", "--search-dirs", "src", "-s", "-b", PROGRAMS.parent))
        self.assertIn("THE COPY", self.annotate("-b", "--base-dirs", str(PROGRAMS.parent), "-s", "-d", "src"))

    def test_objdump_params(self):
        self.need_x86()
        truth = self.run_command("objdump", "-Mintel", "--no-show-raw-insn", "--disassemble=alpha", self.program).stdout
        expected = re.findall(r"^ +\w+:\t(\w+ +[a-z]\w*,\w+)$", truth, re.MULTILINE)
        self.assertTrue(expected)
        for params in ["-Mintel", "-M intel", "-M,x86-64,intel", "--disassembler-options=intel", "-w -Mintel"]:
            done = self.tool("opannotate", "-a", "-i", "alpha", f"--objdump-params={params}")
            self.assertEqual(re.findall(r":\t(\w+ +[a-z]\w*,\w+)$", done.stdout, re.MULTILINE), expected)
            self.assertEqual("-w has no effect" in done.stderr, "-w" in params)

    def test_refusals(self):
        for arguments in ["", "-s -b /x", "-s --objdump-params=-Mintel", "-a -o out", "-a --include-file=x", "-a --exclude-file=x", "-s { program } { }"]:
            self.tool("opannotate", *arguments.split(), status=2)


class Oparchive(Profiled):
    def test_its_flags(self):
        self.assertIn(f"{self.lib}\n", self.both("-l", "--list-files", tool="oparchive"))
        self.assertNotIn("libbeta", self.both("-x", "--exclude-dependent", None, "-l", tool="oparchive"))
        self.tool("oparchive", "-o", "all")
        self.tool("oparchive", "--output-directory=own", "-x")
        self.program.unlink()
        self.assertEqual(self.symbols("archive:all"), {"alpha": 70, "run": 30, "beta()": 50})
        self.assertEqual(self.symbols("archive:own"), {"alpha": 70, "run": 30})


class Opimport(Case):
    NODES = [(0x1234 << 32 | 5, 7), (0x1000, 2**32 - 1), (0x1080, 1), (0x9000, 2)]

    def write(self, layout):
        (self.dir / "abi").write_text(oprofile.abi(layout))
        (self.dir / "in").write_bytes(oprofile.sample_file(self.NODES, layout, mtime=BUILT, callee_kernel=True))

    def test_each_layout_becomes_this_machines(self):
        self.need_x86()
        for layout in oprofile.LAYOUTS:
            self.write(layout)
            native = f"{layout.split()[0]} x86-64"
            done = self.run_command("opimport", "--abi=abi", "--output=out", "in", status=int(layout == native))
            self.assertEqual("--force" in done.stderr, layout == native)
            self.assertEqual((self.dir / "out").exists(), layout != native)
            self.assertIn("4 entries", self.run_command("opimport", "-a", "abi", "-o", "out", "-f", "-V", "in").stderr)
            self.assertEqual((self.dir / "out").read_bytes(), oprofile.sample_file(self.NODES, native, mtime=BUILT, callee_kernel=True), layout)
            (self.dir / "out").unlink()

    def test_what_it_does_not_convert(self):
        self.write("1.4 powerpc")
        self.run_command("opimport", "--force", "--verbose", "-a", "abi", "-o", "out", "7.jo")
        for arguments in ["-a abi in", "-o out in", "-a abi -o out", "-a abi -o out in in"]:
            self.run_command("opimport", *arguments.split(), status=2)
        self.assertIn("needs no import", self.run_command("opimport", "in", status=1).stderr)
        for content, saying in [(oprofile.abi("1.4 i386"), "another machine's.*big-endian"), ("a b\n", "line 1"), ("", "lacks")]:
            (self.dir / "abi").write_text(content)
            self.assertRegex(self.run_command("opimport", "-a", "abi", "-o", "out", "in", status=1).stderr, saying)
        self.assertFalse((self.dir / "out").exists())
