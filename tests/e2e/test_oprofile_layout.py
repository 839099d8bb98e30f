"""Given the samples of OProfile's own archives, we print what OProfile 1.4 printed."""
import re
import struct
import tarfile

from harness import Case

SAMPLE_FILE = re.compile(r"\{root\}(.*)/\{dep\}/\{root\}(.*)/(\w+)\.(\d+)\.0\.(\w+)\.(\w+)\.(\w+)$")
HEADER_SIZE, DESCRIPTOR_SIZE = 72, 32


class Layout(Case):
    def setUp(self):
        super().setUp()
        self.expected = self.need_shared("oprofile/expected")
        with tarfile.open(self.need_shared("oprofile/archives.tar.gz")) as archives:
            archives.extractall(self.dir)

    def load(self, name, keep_plt):
        records = [("fact", "cpu", "AMD64 generic"), ("fact", "mhz", "1996.25")]
        for path in sorted(path for path in (self.dir / name).rglob("CPU_CLK*")):
            app, image, event, period, *ids = SAMPLE_FILE.search(str(path)).groups()
            data, binary = path.read_bytes(), f"{self.dir}/{name}{image}"
            used = struct.unpack_from("<I", data, HEADER_SIZE + 4)[0]
            nodes = [struct.unpack_from("<QI", data, HEADER_SIZE + DESCRIPTOR_SIZE + 16 * i) for i in range(1, used)]
            text = min(start for start, _ in self.functions(binary).values())
            records += [("event", event, period, "CPU Clocks not Halted"), ("image", image, binary),
                        ("context", app, *[value.replace("all", "") for value in ids]),
                        *[("sample", *node) for node in nodes if keep_plt or node[0] >= text]]
        self.write_session(*records)

    def compare(self, file, keep_plt=False):
        """OProfile drops the samples in PLT stubs from all but its summary, so the same are left out here."""
        command, expected = (self.expected / file).read_text().split("\n", 1)
        tool, archive, *arguments = command.split()[1:]
        name = archive.removeprefix("archive:")
        self.load(name, keep_plt)
        ours = self.tool(tool, f"--root={name}", *arguments).stdout
        ours = re.sub(r"^( \* )?Samples of .*\n", "", ours, flags=re.MULTILINE)
        ours = re.sub("(Command line:).*", lambda found: f"{found[1]} {command[2:]} ", ours)
        self.assertEqual(ours, expected.replace(f":{name}/opt", ":/opt"))

    def test_summary(self):
        self.compare("summary.txt", keep_plt=True)

    def test_symbols(self):
        self.compare("symbols.txt")

    def test_symbols_with_addresses_lines_and_running_totals(self):
        self.compare("symbols-wga.txt")

    def test_details(self):
        self.compare("details.txt")

    def test_threads(self):
        self.compare("threads.txt")

    def test_threads_merged(self):
        self.compare("threads-merged.txt")

    def test_annotated_source(self):
        self.compare("annotate-source.txt")

    def test_annotated_assembly(self):
        self.compare("annotate-assembly.txt")

    def test_difference(self):
        for name in ["flat", "flat2"]:
            self.session = self.dir / f"{name}-session"
            self.load(name, keep_plt=False)
            self.tool("oparchive", f"--root={name}", "-o", f"{name}.tar")
        ours = self.run_command("opreport", "-l", "{", "archive:flat.tar", "}", "{", "archive:flat2.tar", "}").stdout
        expected = (self.expected / "diff.txt").read_text()
        # Two samples against four prove nothing, which OProfile does not say.
        self.assertEqual(ours[ours.index("samples  %"):], expected[expected.index("samples  %"):].replace("+80.1693 ", "+80.1693~"))

    def test_the_samples_that_oprofile_drops_are_named(self):
        self.load("flat", keep_plt=True)
        symbols = self.symbols("--root=flat")
        self.assertEqual((symbols["is_prime@plt"], sum(symbols.values())), (6, 4049))
