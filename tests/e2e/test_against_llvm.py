"""10,000 addresses of libc and libpython: functions, lines and inlined calls, against llvm-symbolizer and nm."""
import collections
import glob
import json
import os
import random
import re

from harness import Case


class Agreement(Case):
    def check(self, pattern):
        self.need("llvm-symbolizer")
        library = os.path.realpath(next(iter(glob.glob(pattern)), "absent"))
        if not os.path.exists(library):
            self.skipTest(f"there is no {pattern}")
        build_id = re.search(r"Build ID: (\w+)", self.run_command("readelf", "-n", library).stdout)[1]
        debug = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        if not os.path.exists(debug):
            self.skipTest(f"the debug file of {library} is not installed")
        aliases = collections.defaultdict(set)
        for name, extent in self.function_list(debug):
            aliases[extent].add(name.split("@")[0])
        chance = random.Random(1)
        extents = sorted(aliases)
        picks = {}
        while len(picks) < 5000:
            for start, size in chance.choices(extents, [size for _, size in extents], k=5000 - len(picks)):
                picks[start + chance.randrange(size)] = aliases[start, size]

        self.write_samples(library, picks)
        ours = {int(detail["vma"], 16): (row["symbol"], detail) for row in self.report("-d", "-g", "-D", "none")["rows"] for detail in row["details"]}
        answers = self.run_command("llvm-symbolizer", f"--obj={debug}", "--output-style=JSON", "--no-demangle", input="\n".join(map(hex, picks)))
        differences, inlined = [], 0
        for address, answer in zip(picks, answers.stdout.splitlines(), strict=True):
            frames = json.loads(answer)["Symbol"]
            symbol, detail = ours[address]
            our_places = [(os.path.basename(place["file"] or ""), place["line"] or 0) for place in [detail, *detail["inlined_calls"]]]
            their_places = [(os.path.basename(frame["FileName"]) if frame["Line"] else "", frame["Line"]) for frame in frames]
            inlined += len(frames) > 1
            if (symbol not in picks[address] or our_places != their_places or
                    [call["symbol"] for call in detail["inlined_calls"]] != [frame["FunctionName"] for frame in frames[:-1]]):
                differences.append((hex(address), symbol, detail, frames))
        self.assertGreater(inlined, 500)
        self.assertEqual(differences[:3], [], f"{len(differences)} differences")

    def function_list(self, file):
        listing = self.run_command("nm", "-S", "--defined-only", file).stdout
        return [(name, (int(start, 16), int(size, 16))) for start, size, name in re.findall(r"^(\w+) (\w+) [TtWi] (.*)$", listing, re.MULTILINE)]

    def test_libc(self):
        self.check("/usr/lib/*-linux-gnu/libc.so.6")

    def test_libpython(self):
        self.check("/usr/lib/*-linux-gnu/libpython3.*[0-9].so.1.0")
