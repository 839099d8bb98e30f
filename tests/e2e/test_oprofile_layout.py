"""On OProfile's own archives, we print what OProfile 1.4 printed. doc/migrating.md lists what differs."""
import re
import tarfile

from harness import Case

# OProfile drops the samples in PLT stubs from all but its summary.
NO_STUBS = ["-e", "*@plt"]


class Layout(Case):
    def setUp(self):
        super().setUp()
        self.expected = self.need_shared("oprofile/expected")
        with tarfile.open(self.need_shared("oprofile/archives.tar.gz")) as archives:
            archives.extractall(self.dir)

    def outputs(self, file, *more):
        command, expected = (self.expected / file).read_text().split("\n", 1)
        ours = self.run_command(*command.split()[1:], *more).stdout
        ours = re.sub(r"^( \* )?(Samples of|Baseline samples of|A change marked) .*\n", "", ours, flags=re.MULTILINE)
        ours = ours.replace("x86-64/generic (type 69 of OProfile 1.1 and later)", "AMD64 generic").replace("(event 0x76)", "(CPU Clocks not Halted)")
        return ours.replace(" -e *@plt", "").replace(' excludesymbols="*@plt"', ""), expected.replace(":flat/opt", ":/opt")

    def compare(self, file):
        self.assertEqual(*self.outputs(file, *NO_STUBS))

    def test_no_command_is_left_out(self):
        with open(__file__) as source:
            tested = set(re.findall(r'"([\w-]+\.txt)"', source.read()))
        self.assertEqual({path.name for path in self.expected.iterdir() if not path.name.startswith("ophelp")}, tested)

    def test_summary(self):
        self.assertEqual(*self.outputs("summary.txt"))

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

    def test_call_graph(self):
        self.compare("callgraph.txt")

    def test_xml(self):
        self.compare("xml.txt")

    def test_annotated_source(self):
        self.compare("annotate-source.txt")

    def test_annotated_assembly(self):
        self.assertEqual(*self.outputs("annotate-assembly.txt"))

    def test_difference(self):
        ours, expected = self.outputs("diff.txt", *NO_STUBS)
        # Two samples against four prove nothing, which OProfile does not say.
        self.assertEqual(ours, expected.replace("+80.1693 ", "+80.1693~"))

    def test_as_typed_only_the_stubs_are_added_to_the_counts(self):
        def counts(text):
            return [re.sub(r" +[-+]?\d+\.\d+~?| +", " ", line).split() for line in text.splitlines() if line[:1].isdigit() and "@plt" not in line]

        for file in ["symbols.txt", "threads.txt", "threads-merged.txt", "details.txt", "callgraph.txt", "diff.txt"]:
            ours, expected = self.outputs(file)
            self.assertIn("is_prime@plt", ours, file)
            self.assertEqual(counts(ours), counts(expected), file)

    def test_the_samples_that_oprofile_drops_are_named(self):
        symbols = self.symbols("archive:flat")
        self.assertEqual((symbols["is_prime@plt"], sum(symbols.values())), (6, 4049))

    def test_an_archive_reads_alike_as_a_tar_file_and_archived_again(self):
        self.run_command("tar", "czf", "arcs.tar.gz", "arcs")
        self.run_command("oparchive", "-o", "again.tar.zst", "archive:arcs.tar.gz")
        for mode in ["-c", "-dg"]:
            reports = {self.run_command("opreport", mode, *archives).stdout for archives in
                       [["archive:arcs"], ["archive:arcs.tar.gz"], ["archive:again.tar.zst"], ["archive:arcs", "archive:again.tar.zst"]]}
            self.assertEqual(len(reports), 1)
        self.refused("opreport", f"archive:{self.need_shared('oprofile/archives.tar.gz')}", saying="several archives.*Unpack")

    def test_opimport_writes_what_oprofile_wrote(self):
        self.need_x86()
        for path in (self.dir / "arcs").rglob("CPU_CLK*"):
            self.run_command("opimport", "-f", "-a", "arcs/var/lib/oprofile/abi", "-o", "copy", path)
            self.assertEqual((self.dir / "copy").read_bytes(), path.read_bytes())
