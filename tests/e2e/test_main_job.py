"""The whole way through, with the real daemon."""
import collections
import math
import re
import shutil

from harness import PROGRAMS, DaemonCase, line_of

PYTHON_WORK = """
import json, re, time
end = time.process_time() + 3
while time.process_time() < end:
    words = {f"key{i}": [i * i, str(i), i / 3] for i in range(3000)}
    json.loads(json.dumps(words))
    sorted(re.sub("[0-9]", "x", word) for word in words)
"""


class MainJob(DaemonCase):
    def test_one_to_three_is_reported_with_the_hot_line_marked(self):
        program = self.build("split.c", "split")
        self.tool("opctl", "--start", "--config=/dev/null")
        self.run_command(program, "2")
        self.tool("opctl", "--stop")

        symbols = self.symbols(program)
        self.assert_share(symbols["light"], symbols["light"] + symbols["heavy"], 0.25, slack=0.01)
        self.assert_spun(symbols["light"] + symbols["heavy"], 2, rate=997)
        self.assertRegex(self.tool("opreport", "-l").stdout, rf"\n{symbols['heavy']} +[\d.]+ +split +split +heavy\n")
        source = self.tool("opannotate", "-s", program).stdout
        marked = {text: int(count) for count, text in re.findall(r"^ *(\d+) +[\d.]+ :(.*)$", source, re.MULTILINE)}
        self.assertIn("HOT LINE", max(marked, key=marked.get))
        self.assertEqual(sum(marked.values()), sum(symbols.values()))
        lines = self.count_by(lambda row: row["line"], "--by=line", program)
        self.assertEqual(lines.most_common(1)[0][0], line_of("split.c", "HOT LINE"))

    def test_top_symbols_of_python_agree_with_perf(self):
        self.need("perf", "python3-dbg")
        with self.recording():
            self.run_command("perf", "record", "-o", "perf.data", "-N", "-B", "-e", "cpu-clock", "-F", "3701", "--", "python3-dbg", "-c", PYTHON_WORK)
        listing = self.run_command("perf", "report", "-i", "perf.data", "--stdio", "-n", "--sort=symbol").stdout
        # Of several names for one address perf may choose another, so those of libc are compared by address.
        places = self.libc_places()
        theirs = collections.Counter()
        for count, name in re.findall(r"^ +[\d.]+% +(\d+) +\[\.\] (\S+)", listing, re.MULTILINE):
            theirs[places.get(name, name)] += int(count)
        ours = self.count_by(lambda row: places.get(row["symbol"], row["symbol"]), "-l", "comm:python3-dbg", "image-exclude:kernel")

        our_total, their_total = sum(ours.values()), sum(theirs.values())
        self.assertGreater(min(our_total, their_total), 4000)
        for name, _ in ours.most_common(20) + theirs.most_common(20):
            pooled = (ours[name] + theirs[name]) / (our_total + their_total)
            error = math.sqrt(pooled * (1 - pooled) * (1 / our_total + 1 / their_total))
            self.assertAlmostEqual(ours[name] / our_total, theirs[name] / their_total, delta=5 * error, msg=name)

    def libc_places(self):
        libc = next(row for row in self.report("lib-image:libc.so.6")["rows"])["image_id"]
        table = self.functions(f"/usr/lib/debug/.build-id/{libc[:2]}/{libc[2:]}.debug")
        return {spelling: f"libc+{address:#x}" for name, (address, _) in table.items() for spelling in (name, name.split("@")[0])}

    def test_archive_reads_the_same_once_binary_source_and_session_are_gone(self):
        source = shutil.copy(PROGRAMS / "split.c", self.dir)
        program = self.build(source, "split")
        self.record(program, "0.5")
        commands = [("opreport",), ("opreport", "-l", "-g", "-w"), ("opreport", "-d", "-g"), ("opreport", "--inline"),
                    ("opreport", "--by=line", "--format=json"), ("opreport", "-l", "--format=csv"),
                    ("opannotate", "-s", "split"), ("opannotate", "-a", "split"), ("opannotate", "-s", "-a", "split")]

        def reports(*where):
            return [re.sub("Command line.*", "", self.run_command(*command, *where).stdout) for command in commands]

        before = reports(f"--session-dir={self.session}")
        self.assertIn("HOT LINE", before[-1])
        self.tool("oparchive", "--with-sources", "-o", "kept")
        self.tool("oparchive", "--with-sources", "-o", "kept.tar.zst")
        shutil.rmtree(self.session)
        self.dir.joinpath(source).write_text("/* rewritten */\n")
        self.named("split", "rebuilt")
        (self.dir / "kept").rename(self.dir / "moved")
        for archive in ["archive:moved", "archive:kept.tar.zst"]:
            for text, expected in zip(reports(archive), before):
                self.assertEqual(text, expected)
