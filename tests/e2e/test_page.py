"""opreport --format=html in a real browser, on profiles with known stacks."""
import collections
import colorsys
import os
import re

from browser import Browser
from harness import Case
from test_report import NASTY, shown

NAMES = ["main", "parse", "lex", "render", "draw", "copy"]
STACKS = {"main parse lex": 300, "main parse copy": 100, "main parse parse parse lex": 100,
          "main render draw": 250, "main render copy": 200, "main": 50}


class Page(Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = None

    def setUp(self):
        self.need("chromium", "chromedriver")
        super().setUp()
        if not self.browser:
            type(self).browser = Browser()
            self.addClassCleanup(self.browser.close)
        self.program = self.compile("app", NAMES)

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])

    def compile(self, name, functions, comment=""):
        source = self.dir / f"{name}.c"
        source.write_bytes(os.fsencode("volatile int sink;\n" + "".join(
            f"int {function}(void)\n{{\n\tsink += {index}; /* {comment} */\n\tsink *= 7;\n\treturn sink;\n}}\n"
            for index, function in enumerate(functions))))
        return self.build(source, name, "-O0")

    def stacks(self, stacks, app=None, image=None):
        image = image or self.program
        functions, offset = self.functions(image), self.file_offset(image)
        records = [("image", image, image), ("context", app or image, "", "", "")]
        for stack, samples in stacks.items():
            *callers, leaf = [offset(functions[name][0]) for name in stack.split()]
            records += [*[("call", caller + 4) for caller in callers], ("stack", leaf, samples)]
        return records

    def write(self, *records):
        self.write_session(("event", "cycles", 1000, "Cycles"), *records)

    def open(self, *arguments, **options):
        self.tool("opreport", "-o", "page.html", *arguments)
        self.browser.open(self.dir / "page.html", **options)

    def frames(self):
        """Each frame's depth, name and width on the screen in percent."""
        return sorted(map(tuple, self.browser.each(
            ".frame", "[Math.round(e.offsetTop / 19), e.ariaLabel, Math.round(100 * e.offsetWidth / e.parentNode.offsetWidth)]")))

    def level(self, depth):
        return {name: width for at, name, width in self.frames() if at == depth}

    def rows(self, table="#functions"):
        return self.browser.each(f"{table} tbody tr", "[...e.cells].map(cell => cell.textContent)")

    def names(self):
        return self.browser.texts("#functions .name")

    def text(self, selector):
        return self.browser.texts(selector)[0]

    def test_frames_are_as_wide_as_their_samples_and_zoom(self):
        self.write(*self.stacks(STACKS))
        self.open()
        whole = [(0, "all", 100), (1, "app", 100), (2, "main", 100), (3, "parse", 50), (3, "render", 45), (4, "copy", 10), (4, "copy", 20),
                 (4, "draw", 25), (4, "lex", 30), (4, "parse", 10), (5, "parse", 10), (6, "lex", 10)]
        self.assertEqual(self.frames(), whole)
        self.browser.hover(".frame", "draw")
        self.assertEqual(self.text("#pointed"), "draw in app: 250 samples, 25.00%")
        self.browser.click(".frame", "parse")
        self.assertEqual((self.level(3), self.level(4)), ({"parse": 100}, {"lex": 60, "copy": 20, "parse": 20}))
        self.assertEqual(self.text("#detail h2"), "parse")
        self.browser.click("#reset")
        self.assertEqual(self.frames(), whole)

    def test_the_inverted_graph_begins_with_the_sampled_functions(self):
        self.write(*self.stacks(STACKS))
        self.open()
        self.browser.click("#invert")
        self.assertEqual(self.level(1), {"lex": 40, "copy": 30, "draw": 25, "main": 5})
        self.browser.click(".frame", "copy")
        self.assertEqual(self.level(2), {"render": 67, "parse": 33})

    def test_search_counts_a_sample_once(self):
        self.write(*self.stacks(STACKS))
        self.open()
        for query, names, matched in [("PAR", ["parse"], "500 samples, 50.00%"), ("/^(parse|copy)$/", ["copy", "parse"], "700 samples, 70.00%"),
                                      (".*", [], "0 samples, 0.00%")]:
            self.browser.press("/", query)
            self.assertEqual((self.names(), self.text("#matched")), (names, f"Matched: {matched}"))
            self.assertEqual(set(self.browser.texts(".frame.match")), set(names))
            self.browser.press("Escape")
        self.browser.press("/", "/(/")
        self.assertEqual((len(self.names()), self.text("#matched")), (6, "The pattern is not valid"))

    def test_the_table_sorts_and_counts_recursion_once(self):
        self.write(*self.stacks(STACKS))
        self.open()
        self.assertEqual([row[:4] for row in self.rows()],
                         [["40.00%", "400", "40.00%", "lex"], ["30.00%", "300", "30.00%", "copy"], ["25.00%", "250", "25.00%", "draw"],
                          ["5.00%", "50", "100.00%", "main"], ["0.00%", "0", "50.00%", "parse"], ["0.00%", "0", "45.00%", "render"]])
        self.browser.click("th button", "Total")
        self.assertEqual(self.names(), ["main", "parse", "render", "lex", "copy", "draw"])
        self.browser.click("th button", "Function")
        self.assertEqual(self.names(), sorted(NAMES))
        self.browser.press("Enter")
        self.assertEqual(self.names(), sorted(NAMES, reverse=True))
        self.browser.click("#functions .name", "parse")
        self.assertEqual(self.rows("#callers"), [["50.00%", "main"], ["10.00%", "parse"]])
        self.assertEqual(sorted(self.rows("#callees")), [["10.00%", "copy"], ["10.00%", "parse"], ["40.00%", "lex"]])
        self.browser.click("#callees .name", "copy")
        self.assertEqual(self.rows("#callers"), [["20.00%", "render"], ["10.00%", "parse"]])
        self.open("-t", "42")
        self.assertEqual((self.names(), self.level(4)), (["main", "parse", "render"], {}))

    def test_the_keyboard_reaches_the_graph_and_the_table(self):
        self.write(*self.stacks(STACKS))
        self.open()
        # Application, event, search, the header, "Inverted", and the graph.
        self.browser.press(*["Tab"] * 6, "Down", "Down", "Down", "Right")
        self.assertEqual(self.text("#pointed"), "render in app: 450 samples, 45.00%")
        self.browser.press("Enter")
        self.assertEqual(self.level(4), {"draw": 56, "copy": 44})
        self.browser.press("Backspace")
        self.assertEqual(self.level(3), {"parse": 50, "render": 45})
        self.browser.press("Down", "Enter", "Escape")
        self.assertEqual(self.level(3), {"parse": 50, "render": 45})
        self.browser.press("i")
        self.assertIn("lex", self.level(1))
        self.browser.press(*["Tab"] * 6, "Down", "Enter")
        self.assertEqual(self.text("#detail h2"), "copy")
        self.browser.press("Tab", "Enter")
        self.assertEqual(self.text("#detail h2"), "render")

    def test_filters_choose_an_application_and_an_event(self):
        self.write(*self.stacks({"main lex": 30, "main draw": 10}, "/bin/one"), *self.stacks({"main lex": 60}, "/bin/two"),
                   ("event", "misses", 50, "Misses"), *self.stacks({"main copy": 7}, "/bin/one"))
        self.open()
        self.assertEqual((self.level(1), self.rows()[0][:4]), ({"one": 40, "two": 60}, ["90.00%", "90", "90.00%", "lex"]))
        self.assertEqual(self.browser.each("#assembly .hot", "e.cells[0].title"), ["90 samples"])
        self.browser.click("option", "one")
        self.assertEqual((self.level(3), self.text("#total")), ({"lex": 75, "draw": 25}, "40 samples"))
        self.assertEqual(self.browser.each("#assembly .hot", "e.cells[0].title"), ["30 samples"])
        self.browser.click("option", "misses:50")
        self.assertEqual((self.level(3), self.names(), self.text("#detail h2")), ({"copy": 100}, ["copy", "main"], "copy"))
        self.browser.click("option", "two")
        self.assertEqual((self.names(), self.text("#detail")), ([], "No samples pass the filters."))
        self.open("--merge=lib")
        self.browser.click("option", "one")
        self.assertEqual(self.browser.each("#assembly .hot", "e.cells[0].title"), ["90 samples"])
        self.assertIn("samples of all applications", self.text("#detail"))

    def test_a_flat_profile_has_objdumps_instructions_and_addr2lines_lines(self):
        listing = self.run_command("objdump", "--no-show-raw-insn", "--disassemble=lex", self.program).stdout
        instructions = re.findall(r"^ *(\w+):\t(\S+)", listing, re.MULTILINE)
        samples = [instructions[2][0]] * 3 + [instructions[-1][0]]
        self.write_samples(self.program, [int(address, 16) for address in samples])
        lines = collections.Counter(re.findall(r":(\d+)", self.run_command("addr2line", "-e", self.program, *samples).stdout))
        source = (self.dir / "app.c").read_text().splitlines()
        self.open()
        self.assertEqual(self.level(2), {"lex": 100})
        self.assertIn("no call stacks", self.text("#notes"))
        self.assertEqual([(address, text.split()[0]) for _, address, text in self.rows("#assembly")], instructions)
        self.assertEqual([row[:2] for row in self.rows("#assembly") if row[0]], [["75.00%", samples[0]], ["25.00%", samples[-1]]])
        self.assertEqual([row for row in self.rows("#source")[1:] if row[0]],
                         [[f"{25 * count}.00%", line, source[int(line) - 1]] for line, count in lines.items()])
        self.browser.click("#source .hot")
        self.assertIn(samples[0], self.browser.each("#assembly .linked", "e.cells[1].textContent"))
        self.browser.press("Tab", "Enter", "Enter")
        self.assertEqual(self.browser.each("#source .linked", "e.cells[0].textContent"), ["25.00%"])
        (self.dir / "app.c").unlink()
        self.open()
        self.assertEqual(self.rows("#source")[0], [f"{self.dir}/app.c: not found"])

    def test_an_inlined_function_is_shown_in_its_host(self):
        (self.dir / "host.c").write_text("volatile int sink;\nstatic inline __attribute__((always_inline)) void guest(void) { sink = 12345; }\n"
                                         "int main(void) { sink = 1; guest(); return sink; }\n")
        program = self.build(self.dir / "host.c", "host")
        addresses = re.findall(r"^ *(\w+):\t", self.run_command("objdump", "--no-show-raw-insn", "--disassemble=main", program).stdout, re.MULTILINE)
        inside = [int(address, 16) for address in addresses if self.run_command("addr2line", "-fe", program, address).stdout.startswith("guest")]
        self.write_samples(program, inside)
        self.open()
        self.assertEqual((self.names(), self.level(3)), (["guest (inlined)", "main"], {"guest": 100}))
        self.assertIn("part of main", self.text("#detail"))
        self.assertEqual([row[:2] for row in self.rows("#source")[1:] if row[0]], [["100.00%", "2"]])

    def test_a_long_function_keeps_the_instructions_near_its_samples(self):
        (self.dir / "long.c").write_text('int main(void) { __asm__(".rept 5000; nop; .endr"); }\n')
        program = self.build(self.dir / "long.c", "long")
        addresses = re.findall(r"^ *(\w+):\t", self.run_command("objdump", "--disassemble=main", program).stdout, re.MULTILINE)
        self.write_samples(program, [int(addresses[index], 16) for index in [1000, 3000]])
        self.open()
        self.assertEqual([row[1] for row in self.rows("#assembly") if row[0] == "50.00%"], [addresses[1000], addresses[3000]])
        self.assertLess(len(self.rows("#assembly")), 100)

    def test_a_difference_marks_noise_and_has_the_svgs_colours(self):
        # Of 1000 samples each, 100 to 128 gives a corrected chi-square of 3.61, and 100 to 130 gives 4.13.
        self.write(*self.stacks({"main lex": 100, "main parse": 100, "main draw": 700, "main copy": 100}))
        (self.session / "opscope/samples/current").rename(self.session / "opscope/samples/before")
        rebuilt = self.compile("rebuilt", NAMES[::-1])
        self.write(*self.stacks({"main lex": 128, "main parse": 130, "main draw": 502, "main render": 240}, image=rebuilt))
        sides = ["{", "session:before", "}", "{", "session:current", "}"]
        self.open(*sides)
        self.assertEqual({row[4]: row[1] for row in self.rows()},
                         {"lex": "~ +2.80", "parse": "+3.00", "draw": "-19.80", "render": "+24.00", "copy": "-10.00", "main": "~ +0.00"})
        self.assertEqual([self.level(3)[name] for name in ["draw", "render", "copy"]], [60, 12, 5])
        colours = dict(self.browser.each(".frame", "[e.ariaLabel, getComputedStyle(e).backgroundColor.match(/\\d+/g).map(Number)]"))
        self.assertEqual(len(set(colours["lex"])), 1)
        svg = self.tool("opreport", "--format=svg", *sides).stdout
        for name in ["parse", "draw", "render", "copy"]:
            hue, saturation, lightness = map(int, re.search(rf"<title>{name} .*hsl\((\d+),(\d+)%,(\d+)%", svg).groups())
            for ours, theirs in zip(colours[name], colorsys.hls_to_rgb(hue / 360, lightness / 100, saturation / 100)):
                self.assertAlmostEqual(ours, 255 * theirs, delta=1)
        self.browser.hover(".frame", "lex")
        self.assertEqual(self.text("#pointed"), "lex in rebuilt: 128 samples, 12.80%; before 10.00% (within sampling noise)")

    def test_names_stay_text(self):
        names = [*NASTY, "<!--<script>", "back\\slash", "&amp;", "@SCRIPT@", "__proto__"]
        closing = "</script><img src=x>\udcff\x1b"
        program = self.compile("nasty", NAMES, comment=closing)
        start, size = self.functions(program)["lex"]
        offset = self.file_offset(program)(start)
        self.run_command("objcopy", f"--redefine-sym=lex={closing}", program)
        self.write(("fact", "cpu", closing), ("image", program, program),
                   *[record for name in names for record in [("context", f"/bin/{name}", "", "", ""), ("stack", offset + size // 2, 1)]])
        self.open()
        self.assertEqual(set(self.level(1)), set(map(shown, names)))
        self.assertEqual(set(self.browser.texts("#application option")), {"All", *map(shown, names)})
        self.assertEqual((self.names(), self.text("#detail h2")), ([shown(closing)], shown(closing)))
        self.assertIn(shown(closing), self.text("#source"))
        self.assertIn(f"CPU: {shown(closing)}", self.browser.texts("#about li"))
        self.assertEqual(self.browser.each("script, img", "e.localName"), ["script", "script"])

    def test_the_header_and_the_warnings_are_on_the_page(self):
        self.write(*self.stacks(STACKS), ("cut",), ("stack", 0, 500))
        header = [line for line in self.tool("opreport", "-l").stdout.splitlines() if line.startswith(("CPU", "Counted", "Samples of"))]
        self.open()
        self.browser.click("#about summary")
        self.assertEqual(self.browser.each("#about li", "e.innerText")[1:], header)
        self.assertIn("33.3% of the samples have no name", self.text("#notes"))
        self.assertEqual(self.level(2), {"main": 67, "[truncated]": 33})

    def test_the_page_may_load_nothing(self):
        self.write(*self.stacks(STACKS))
        self.open()
        self.assertEqual(self.browser.evaluate("fetch('data:,x').then(() => 'loaded', () => 'refused')"), "refused")
        self.assertRegex(" ".join(self.browser.complaints()), "Content Security Policy")

    def test_both_colour_schemes_are_readable(self):
        def luminance(colour):
            channels = [int(number) / 255 for number in re.findall(r"\d+", colour)]
            return sum(share * ((c + 0.055) / 1.055) ** 2.4 for share, c in zip([0.2126, 0.7152, 0.0722], channels))

        self.write(*self.stacks(STACKS))
        for scheme in ["light", "dark"]:
            self.open(scheme=scheme)
            paper = luminance(self.browser.each("#functions", "getComputedStyle(e).backgroundColor")[0])
            self.assertEqual(paper < 0.5, scheme == "dark")
            for ink in map(luminance, set(self.browser.each("td, h2, p", "getComputedStyle(e).color"))):
                self.assertGreater((max(ink, paper) + 0.05) / (min(ink, paper) + 0.05), 4.5)

    def test_a_large_profile_makes_a_small_document(self):
        names = [f"f{index}" for index in range(320)]
        program = self.compile("large", ["main", *names])
        self.write(*self.stacks({f"main {a} {b}": 1 for a in names for b in names}, image=program))
        self.open()
        self.assertEqual(self.text("#total"), "102,400 samples")
        self.assertLess(self.browser.evaluate("document.querySelectorAll('*').length"), 10000)
        self.browser.click("#functions > button")
        self.assertEqual(sorted(self.names()), sorted(["main", *names]))
        self.browser.press("/", "f319")
        self.assertEqual(self.text("#matched"), "Matched: 639 samples, 0.62%")
