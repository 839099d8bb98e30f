"""opreport's filters, sorting, merging and formats, on a profile with known counts."""
import csv
import io
import json
import os

from harness import SOURCE, Case

NASTY = ["with space", "new\nline", "semi;colon", "<script>alert(1)<", "=1+1", "\x1b[31mred", 'quote",comma', "bad\udcff\udcfeutf8", "größe",
         "100%s%n", "ends (deleted)"]


def shown(name):
    return "".join(c if c.isprintable() else f"\\x{ord(c) & 0xff:02x}" for c in name)


class Report(Case):
    def setUp(self):
        super().setUp()
        self.one, self.two = self.build("split.c", "bin/one"), self.named("bin/two", "other")
        self.lib = self.library("lib/libwork.so", "shared_work")
        self.write_session(("event", "cycles", 1000, "Cycles"),
                           *self.samples(self.one, self.one, light=100, heavy=300), *self.samples(self.one, self.lib, shared_work=50),
                           *self.samples(self.two, self.two, other=400), *self.samples(self.two, self.lib, shared_work=150))

    def samples(self, app, image, **counts):
        functions, offset = self.functions(image), self.file_offset(image)
        return [("image", image, image), ("context", app, "", "", ""),
                *[("sample", offset(functions[name][0]), count) for name, count in counts.items()]]

    def rows(self, *arguments):
        return [" ".join(line.split()) for line in self.tool("opreport", "-n", *arguments).stdout.splitlines()]

    def names(self, *arguments):
        return [row.split()[-1] for row in self.rows("-l", *arguments)]

    def test_the_summary_nests_images_under_applications(self):
        self.assertEqual(self.rows(), ["550 55.0000 two", "400 72.7273 two", "150 27.2727 libwork.so",
                                       "450 45.0000 one", "400 88.8889 one", "50 11.1111 libwork.so"])
        self.assertEqual(self.rows("-%", "-t", "10"), ["550 55.0000 two", "400 40.0000 two", "150 15.0000 libwork.so",
                                                       "450 45.0000 one", "400 40.0000 one"])
        self.assertEqual(self.rows("-m", "lib"), ["400 40.0000 one", "400 40.0000 two", "200 20.0000 libwork.so"])
        self.assertEqual(self.rows("-x", "-f", "-s", "app-name", "-r"), [f"400 50.0000 {self.two}", f"400 50.0000 {self.one}"])

    def test_by_chooses_what_a_row_is(self):
        self.assertEqual(self.rows("--by=app"), ["550 55.0000 two", "450 45.0000 one"])
        self.assertEqual(self.rows("--by=image")[-1], "200 20.0000 libwork.so")
        self.assertEqual(self.rows("--by=file", "image:one"), ["400 88.8889 split.c one", "50 11.1111 named.c libwork.so"])
        self.assertEqual(self.rows("--by=symbol"), self.rows("-l"))

    def test_specifications_select_by_application_library_or_either(self):
        os.symlink(self.one, self.dir / "link")
        for arguments, total in [("image:one", 450), ("image:libwork.so,two", 550), ("lib-image:libwork.so", 200), ("libwork.so", 200),
                                 ("one", 450), ("./bin/one", 450), ("link", 450), ("*/bin/*", 1000), ("one two", 1000),
                                 ("image:one lib-image:lib*", 50), ("image-exclude:libwork.so", 800), ("image-exclude:t?o", 450),
                                 ("event:cycles count:1000 unit-mask:0x0 session:current cpu:all", 1000)]:
            self.assertEqual(sum(self.symbols(*arguments.split()).values()), total, arguments)
        for nothing in ["image:libwork.so", "event:branches", "count:5", "unit-mask:1"]:
            self.refused("opreport", nothing, saying="no samples match")

    def test_symbol_filters_change_the_total_and_the_threshold_does_not(self):
        self.assertEqual(self.rows("-l", "-i", "l*t,heavy"), ["300 75.0000 heavy", "100 25.0000 light"])
        self.assertEqual(self.names("-e", "shared_work,other"), ["heavy", "light"])
        self.assertEqual(self.rows("-l", "-t", "30%"), ["400 40.0000 two other", "300 30.0000 one heavy"])
        self.assertEqual(self.rows("-l", "-m", "all", "-i", "shared_work"), ["200 100.000 shared_work"])

    def test_sorting(self):
        self.assertEqual(self.names(), ["other", "heavy", "shared_work", "light", "shared_work"])
        self.assertEqual(self.names("-r"), self.names()[::-1])
        self.assertEqual(self.names("-s", "symbol"), sorted(self.names()))
        self.assertEqual(self.names("-s", "image"), ["shared_work", "shared_work", "heavy", "light", "other"])
        self.assertEqual(self.names("-s", "app-name,symbol"), ["heavy", "light", "shared_work", "other", "shared_work"])
        self.assertEqual(self.names("-s", "debug", "-x", "one"), ["light", "heavy"])
        self.assertEqual(self.names("-s", "vma", "-x", "one"), sorted(["light", "heavy"], key=self.functions(self.one).get))

    def test_json_and_csv_hold_the_same_rows(self):
        self.tool("opreport", "-l", "-g", "-o", "report.json")
        self.tool("opreport", "-l", "-g", "-o", "report.csv")
        report = json.loads((self.dir / "report.json").read_text())
        self.assertEqual((report["version"], report["events"][0]["samples"], report["events"][0]["lost"]), (1, 1000, 0))
        heavy = report["rows"][1]
        self.assertEqual([heavy[key] for key in ["app", "image", "symbol", "vma", "samples", "percent"]],
                         [str(self.one), str(self.one), "heavy", hex(self.functions(self.one)["heavy"][0]), [300], [30.0]])
        with open(self.dir / "report.csv", newline="") as sheet:
            self.assertEqual(list(csv.DictReader(sheet)),
                             [{**{key: str(row[key]) for key in ["app", "image", "symbol", "vma", "file", "line"]},
                               "samples": str(row["samples"][0]), "percent": f"{row['percent'][0]:.4f}"} for row in report["rows"]])

    def test_counts_above_32_bits_are_exact(self):
        self.write_session(("event", "cycles", 1000, "Cycles"), *self.samples(self.one, self.one, heavy=2**40 + 1))
        self.assertEqual(self.symbols()["heavy"], 2**40 + 301)
        self.assertRegex(self.rows("-l", "-x", "one")[1], r"^100 9\.1e-09 light$")

    def test_a_locale_with_decimal_commas_changes_nothing(self):
        if not os.path.exists("/usr/share/i18n/locales/de_DE"):
            self.skipTest("the package locales is not installed")
        self.run_command("localedef", "-i", "de_DE", "-f", "UTF-8", self.dir / "de_DE.UTF-8")
        german = {"LOCPATH": str(self.dir), "LC_ALL": "de_DE.UTF-8"}
        self.assertEqual(self.run_command("/usr/bin/printf", "%.1f", "1", env=german).stdout, "1,0")
        for kind in ["text", "json", "csv"]:
            arguments = ("opreport", "-l", "-t", "0.5", f"--format={kind}")
            self.assertEqual(self.tool(*arguments, env=german).stdout, self.tool(*arguments).stdout)


class Names(Case):
    def test_any_name_resolves_and_stays_text_in_every_format(self):
        original = self.named("a", "alpha")
        for name in NASTY:
            self.run_command("objcopy", f"--redefine-sym=alpha={name}", original, self.dir / name)
            self.write_samples(self.dir / name, [self.functions(original)["alpha"][0]])
        rows = self.report("-l")["rows"]
        self.assertEqual({(row["symbol"], row["image"]) for row in rows}, {(shown(name), f"{self.dir}/{shown(name)}") for name in NASTY})
        sheet = list(csv.DictReader(io.StringIO(self.tool("opreport", "-l", "--format=csv").stdout)))
        self.assertEqual({row["symbol"] for row in sheet}, {shown(name).replace("=1", "'=1") for name in NASTY})
        self.assertEqual(len(self.tool("opreport", "-l", "-n").stdout.splitlines()), len(NASTY))
        for command in [("opreport",), ("opreport", "-d", "-g", "-f"), ("opreport", "--databases"), ("opannotate", "-s"),
                        ("opannotate", "-s", "-a"), ("oparchive", "-l"), ("oparchive", "-o", "all.tar.gz"), ("opreport", "none")]:
            done = self.tool(*command, status=None)
            self.assertTrue((done.stdout + done.stderr).replace("\n", "").replace("\t", "").isprintable(), command)
        for name in NASTY:
            (self.dir / name).unlink()
        self.assertEqual(self.report("-l", "archive:all.tar.gz")["rows"], rows)
        self.assertNotIn("not available", self.tool("opannotate", "-a", "archive:all.tar.gz").stdout)

    def test_mangled_names_are_readable_or_untouched(self):
        original = self.named("a", "alpha")
        long_name = "_Z" + "9abcdefghi" * 1100
        names = {"_ZN5outer5innerEPKci": "outer::inner(char const*, int)", "_ZN5outer5innerEv.cold": "outer::inner() [clone .cold]",
                 "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write", "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
                 "_D3std5stdio7writelnFiZv": "std.stdio.writeln(int)", "_ZN5broken": "_ZN5broken", long_name: long_name, "i": "i",
                 "_Z4takeSt6vectorIiSaIiEE": "take(std::vector<int, std::allocator<int> >)"}
        for index, name in enumerate(names):
            self.run_command("objcopy", f"--redefine-sym=alpha={name}", original, f"copy{index}")
            self.write_samples(self.dir / f"copy{index}", [self.functions(original)["alpha"][0]])
        self.assertEqual(set(self.symbols()), set(names.values()))
        self.assertEqual(set(self.symbols("-D", "none")), set(names))
        self.assertIn("take(vector<int>)", self.symbols("-D", "smart"))
        self.assertEqual(len(self.symbols("-i", "outer::inner")), 2)
        self.assertEqual(len(self.symbols("-i", r"outer::inner(char const*\, int)")), 1)


class StoredFormats(Case):
    def as_of(self, old, new):
        """What of `new` the old report had: later versions may add members."""
        if isinstance(old, dict):
            return {key: self.as_of(old[key], new[key]) for key in old}
        return [self.as_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new

    def test_what_each_released_format_stored_still_reads_the_same(self):
        versions = sorted((SOURCE / "tests/sessions").glob("*/"))
        self.assertTrue(versions)
        for version in versions:
            self.session = version / "session"
            for expected in json.loads((version / "expected.json").read_text()):
                report = self.report(*[argument.format(version=version) for argument in expected.pop("arguments")])
                self.assertEqual(self.as_of(expected, report), expected)
