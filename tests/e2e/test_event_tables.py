"""The tables under events/, against the kernel's lists and OProfile's."""
import collections
import json
import re
import tarfile
from pathlib import Path

from harness import SOURCE, Case

KERNEL_ARCHIVE = Path("/usr/src/linux-source-6.1.tar.xz")
TABLES = sorted(str(path.parent.relative_to(SOURCE / "events")) for architecture in ["arc", "arm", "ppc", "ppc64"]
                for path in (SOURCE / "events" / architecture).glob("*/events"))
POWER = ["power7", "power8", "power9", "power10"]
E500 = ["e500", "e500v2", "e500mc", "e6500"]
# Our table, and its place under the kernel's pmu-events/arch/arm64.
ARM = {"armv8-pmuv3-common": "common-and-microarch.json", "armv8-recommended": "recommended.json",
       "armv8-ca53": "arm/cortex-a53/*.json", "armv8-ca55": "arm/cortex-a55/*.json",
       "armv8-ca57": "arm/cortex-a57-a72/*.json", "armv8-ca72": "arm/cortex-a57-a72/*.json",
       "armv8-ca76": "arm/cortex-a76-n1/*.json", "neoverse-n1": "arm/cortex-a76-n1/*.json",
       "neoverse-n2": "arm/neoverse-n2/*.json", "neoverse-v1": "arm/neoverse-v1/*.json",
       "armv8-thunderx2": "cavium/thunderx2/*.json"}
# OProfile's e6500 table has one name twice and one code twice.
E6500_REPAIRS = {("L2MMU_MISSES", 0x108): ("L2MMU_LOOKUP_MISSES", 0x108),
                 ("COMPLETED_CLK_2_INSTRUCTIONS", 0x80): ("COMPLETED_CLK_2_INSTRUCTIONS", 0x81)}

Reference = collections.namedtuple("Reference", "name code descriptions counters", defaults=[None])


def words(text):
    return re.findall(r"\w+", text.lower())


def json_entries(directory, pattern):
    return [entry for path in sorted(directory.glob(pattern)) for entry in json.loads(path.read_text())]


def json_events(entries):
    return [Reference(entry["EventName"].upper(), int(entry["EventCode"], 16),
                      [entry.get("BriefDescription", ""), entry.get("PublicDescription", "")])
            for entry in entries if "EventCode" in entry and "Unit" not in entry]


def power_counters(code):
    pmc = code >> 16 & 15
    return {pmc - 1} if pmc else {0, 1, 2, 3}


class EventTables(Case):
    def listing(self, table):
        return json.loads(self.run_command("ophelp", "-c", table, "--format=json").stdout)["events"]

    def table(self, table):
        return {event["name"]: event for event in self.listing(table)}

    def kernel(self):
        if not KERNEL_ARCHIVE.exists():
            self.skipTest(f"{KERNEL_ARCHIVE} is absent")
        return Path(self.run_command(SOURCE / "tests/guest/fetch", "reference").stdout.strip())

    def kernel_power_events(self, kernel, cpu):
        """Those of the driver's header and of pmu-events, which wins where the two differ."""
        header = [Reference(name, code, []) for name, code in self.power_header(kernel, cpu).items() if not name.endswith("_ALT")]
        listed = json_events(json_entries(kernel / "tools/perf/pmu-events/arch/powerpc", f"{cpu}/*.json"))
        return list({event.name: event for event in header + listed}.values())

    @staticmethod
    def power_header(kernel, cpu):
        text = (kernel / f"arch/powerpc/perf/{cpu}-events-list.h").read_text()
        return {name: int(code, 16) for name, code in re.findall(r"^EVENT\((\w+),\s*(\w+)\)", text, re.MULTILINE)}

    def power_alternatives(self, kernel, cpu):
        """Pairs of codes that the driver takes for one event."""
        names = self.power_header(kernel, cpu)
        driver = (kernel / f"arch/powerpc/perf/{cpu}-pmu.c").read_text()
        rows = re.search(r"event_alternatives\[\]\[MAX_ALT\] = \{(.*?)\};", driver, re.DOTALL)[1]
        pairs = [[names.get(word) or int(word, 16) for word in row] for row in re.findall(r"\{ (\w+),\s*(\w+) \}", rows)]
        if cpu == "power7":  # The rule of its find_alternative_decode().
            for code in names.values():
                if code >> 16 & 15 in (2, 4) and code & 0xf8 == 0x40:
                    pairs.append([code, code - 0x10000 + 8])
                if code >> 16 & 15 in (1, 3) and code & 0xf8 == 0x48:
                    pairs.append([code, code + 0x10000 - 8])
        return pairs

    @staticmethod
    def kernel_arm_events(kernel, cpu):
        directory = kernel / "tools/perf/pmu-events/arch/arm64"
        standard = {entry["EventName"].upper(): entry for entry in json_entries(directory, "*.json") if "EventName" in entry}
        return json_events({**standard.get(entry.get("ArchStdEvent", "").upper(), {}), **entry}
                           for entry in json_entries(directory, ARM[cpu]))

    def oprofile_tables(self):
        """Those of our tables that OProfile has too, without what they include."""
        tables = {}
        with tarfile.open(self.need_shared("oprofile/event-tables.tar.gz")) as archive:
            for member in archive:
                table = member.name.removeprefix("events/").removesuffix("/events")
                if member.isfile() and table in TABLES:
                    text = archive.extractfile(member).read().decode(errors="replace")
                    tables[table] = [self.oprofile_event(line) for line in text.splitlines() if line.startswith("event:")]
        return tables

    @staticmethod
    def oprofile_event(line):
        head, _, description = line.partition(" : ")
        tags = dict(re.findall(r"(\w+):(\S+)", head))
        return Reference(tags["name"], int(tags["event"], 16), [description], tags.get("counters"))

    def assert_holds(self, table, references):
        self.assertGreater(len(references), 20)
        ours = self.table(table)
        self.assertEqual([(event.name, hex(event.code)) for event in references if ours.get(event.name, {}).get("code") != event.code], [])

    def assert_own_words(self, table, references):
        ours = {name: words(event["description"]) for name, event in self.table(table).items()}
        self.assertEqual([event.name for event in references if len(ours.get(event.name, [])) > 4
                          and ours[event.name] in map(words, event.descriptions)], [])

    def test_power_has_the_kernels_events(self):
        kernel = self.kernel()
        for cpu in POWER:
            with self.subTest(cpu):
                self.assert_holds(f"ppc64/{cpu}", self.kernel_power_events(kernel, cpu))

    def test_power_counters_are_those_of_the_code_and_its_alternatives(self):
        kernel = self.kernel()
        for cpu in ["architected_events_v1", *POWER]:
            with self.subTest(cpu):
                pairs = self.power_alternatives(kernel, cpu) if cpu in POWER else []
                for event in self.listing(f"ppc64/{cpu}"):
                    codes = [event["code"], *(code for pair in pairs if event["code"] in pair for code in pair)]
                    self.assertEqual(set(event["counters"]), set().union(*map(power_counters, codes)), event["name"])

    def test_cycles_is_a_code_for_cycles_on_each_power(self):
        for cpu in ["architected_events_v1", *POWER]:
            # On POWER7, the later CPUs' 0x100f0 is another event.
            self.assertEqual(self.table(f"ppc64/{cpu}")["CYCLES"]["code"], 0x1e if cpu == "power7" else 0x100f0, cpu)

    def test_aarch64_has_the_kernels_events(self):
        kernel = self.kernel()
        for cpu in ARM:
            with self.subTest(cpu):
                self.assert_holds(f"arm/{cpu}", self.kernel_arm_events(kernel, cpu))

    def test_aarch64_cpus_have_six_counters_and_one_for_cycles(self):
        for cpu in ARM.keys() - {"armv8-pmuv3-common", "armv8-recommended"}:
            with self.subTest(cpu):
                counters = {name: event["counters"] for name, event in self.table(f"arm/{cpu}").items()}
                self.assertEqual(counters.pop("CPU_CYCLES"), [*range(6), 31])
                self.assertEqual({tuple(numbers) for numbers in counters.values()}, {tuple(range(6))})

    def test_arc_has_the_conditions_that_the_kernel_maps(self):
        driver = (self.kernel() / "arch/arc/kernel/perf_event.c").read_text()
        parts = re.search(r"arc_pmu_ev_hw_map\[\] = \{(.*?)#ifdef CONFIG_ISA_ARCV2(.*?)#else(.*?)#endif(.*?)\};", driver, re.DOTALL)
        before, hs, arc700, after = (set(re.findall(r'= "(\w+)"', part)) for part in parts.groups())
        self.assertIn("crun", before)
        for cpu, own in [("common", set()), ("hs", hs), ("arc700", arc700)]:
            with self.subTest(cpu):
                ours = self.table(f"arc/{cpu}")
                self.assertEqual((before | own | after) - ours.keys(), set())
                self.assertEqual({event["code"] for event in ours.values()}, {None})

    def test_the_e500_family_has_oprofiles_events(self):
        tables = self.oprofile_tables()
        for cpu in E500:
            with self.subTest(cpu):
                ours = self.table(f"ppc/{cpu}")
                self.assertGreater(len(tables[f"ppc/{cpu}"]), 70)
                for event in tables[f"ppc/{cpu}"]:
                    name, code = E6500_REPAIRS.get(event[:2], event[:2])
                    self.assertEqual((ours[name]["code"], ours[name]["counters"]), (code, json.loads(f"[{event.counters}]")), name)
                self.assertEqual(len({event["code"] for event in ours.values()}), len(ours))

    def test_the_e500s_threshold_events_have_two_counters(self):
        for cpu in E500:
            found = {event["code"]: event["counters"] for event in self.listing(f"ppc/{cpu}") if 76 <= event["code"] <= 81}
            self.assertEqual(found, {} if cpu == "e6500" else dict.fromkeys(range(76, 82), [0, 1]), cpu)

    def test_descriptions_are_not_oprofiles(self):
        for table, references in self.oprofile_tables().items():
            with self.subTest(table):
                self.assert_own_words(table, references)

    def test_descriptions_are_not_the_kernels(self):
        kernel = self.kernel()
        for cpu in POWER:
            with self.subTest(cpu):
                self.assert_own_words(f"ppc64/{cpu}", self.kernel_power_events(kernel, cpu))
        for cpu in ARM:
            with self.subTest(cpu):
                self.assert_own_words(f"arm/{cpu}", self.kernel_arm_events(kernel, cpu))

    def test_names_are_unique_and_events_are_described(self):
        self.assertGreater(len(TABLES), 20)
        for table in TABLES:
            with self.subTest(table):
                events = self.listing(table)
                names = collections.Counter(event["name"].upper() for event in events)
                self.assertEqual([name for name, count in names.items() if count > 1], [])
                described = [event["description"] for event in events if event["description"]]
                self.assertGreaterEqual(len(described), 60 if table.removeprefix("ppc64/") in POWER else max(len(events), 1))
                self.assertEqual([text for text in described if not text[0].isupper() or text.endswith(".")], [])
