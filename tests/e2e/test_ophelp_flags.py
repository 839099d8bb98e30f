"""OProfile's flags of ophelp."""
import json
import re
import tarfile
from xml.etree import ElementTree

from harness import Case, DaemonCase

EVENTS = """event:0x3c counters:0,1,2 um:zero minimum:6000 name:CPU_CLK_UNHALTED : Cycles
event:0x2 counters:0,2 um:bits minimum:500 name:LOADS : Loads
event:0x3 counters:1 um:named minimum:500 name:STALLS : Stalls
"""
MASKS = """name:zero type:mandatory default:0x0
\t0x0 No unit mask
name:bits type:bitmask default:0x11
\t0x1 First
\t0x10 Second
name:named type:exclusive default:plain
\t0x5 extra: plain Plain
\t0x5 extra:inv,edge,cmask=a flagged Flagged
\t0x6 extra:pebs precise
"""


class OphelpFlags(Case):
    def ophelp(self, *arguments, events=EVENTS, masks=MASKS, **options):
        (self.dir / "a/b").mkdir(parents=True, exist_ok=True)
        (self.dir / "a/b/events").write_bytes(events.encode(errors="surrogateescape"))
        (self.dir / "a/b/unit_masks").write_text(masks)
        done = self.run_command("ophelp", "--cpu-type=a/b", *arguments, env={"OPROFILE_EVENTS_DIR": str(self.dir)}, **options)
        return done.stderr if done.returncode else done.stdout

    def test_e500_is_listed_as_oprofile_lists_it(self):
        with tarfile.open(self.need_shared("oprofile/event-tables.tar.gz")) as tables:
            tables.extractall(self.dir)
        command, title, *expected = self.need_shared("oprofile/expected/ophelp-e500.txt").read_text().splitlines()
        lines = self.run_command(*command.split()[1:], env={"OPROFILE_EVENTS_DIR": str(self.dir / "events")}).stdout.splitlines()
        self.assertEqual(lines[0], title.replace("oprofile", "opscope"))
        self.assertEqual(lines[2:4], expected[-2:])
        table = re.findall(r"^event:\w+ counters:0,1,2,3 um:\w+ minimum:(\d+) name:(\w+)\s+: *(.*?)\s*$", (self.dir / "events/ppc/e500/events").read_text(), re.MULTILINE)
        self.assertGreater(len(table), 50)
        self.assertEqual(lines[2:], [line for minimum, name, text in table for line in [f"{name}: (counter: all)", f"\t{text} (min count: {minimum})"]])

    def test_unit_mask_shows_the_default(self):
        self.assertEqual([self.ophelp(flag, event) for flag, event in [("-u", "CPU_CLK_UNHALTED"), ("-u", "LOADS:500:1"), ("--unit-mask", "STALLS")]], ["0\n", "17\n", "plain\n"])
        self.assertIn("needs one event", self.ophelp("-u", status=2))
        self.assertIn("needs one event", self.ophelp("-u", "LOADS", "STALLS", status=2))
        self.assertIn("only one of", self.ophelp("-u", "-e", "LOADS", status=2))

    def test_extra_mask_takes_in_the_flags(self):
        for spec, number in [("STALLS:500:plain", 5), ("STALLS:500", 5), ("LOADS:500:0x10", 16), ("STALLS:500:flagged", 0x0ac40500), ("STALLS:500:precise", 0x480600)]:
            self.assertEqual(self.ophelp("--extra-mask", spec), f"{number}\n")
        self.assertEqual(self.ophelp("-E", "-i", "STALLS:precise"), f"{0x480600}\n")
        self.assertIn("several unit masks", self.ophelp("-E", "STALLS:500:5", status=2))

    def test_check_events_without_counts_and_with_call_graphs(self):
        self.assertEqual(self.ophelp("--check-events", "--ignore-count", "LOADS:0x10:0:1", "STALLS:flagged"), "0 1 \n")
        self.assertIn("no count", self.ophelp("-e", "LOADS:0x10:0:1", status=2))
        self.assertIn("no unit mask", self.ophelp("-e", "-i", "LOADS:0x20", status=2))
        self.assertEqual(self.ophelp("-e", "--callgraph=0", "LOADS:500") + self.ophelp("-e", "--callgraph", "4", "LOADS:7500"), "0 \n0 \n")
        self.assertIn("15 times 500", self.ophelp("-e", "--callgraph=4", "LOADS:7499", status=2))
        self.assertIn("--callgraph", self.ophelp("--callgraph=x", status=2))

    def test_the_default_event_is_the_cpus_name_for_cycles(self):
        self.assertEqual(self.ophelp("--get-default-event"), "CPU_CLK_UNHALTED:100000:0:1:1\n")
        for cpu, name in [("ppc/e500", "CPU_CLK"), ("ppc64/power9", "CYCLES"), ("arm/armv8-ca53", "CPU_CYCLES"), ("arc/hs", "cycles")]:
            self.assertEqual(self.run_command("ophelp", "-d", "-c", cpu).stdout, f"{name}:100000:0:1:1\n")

    def test_oprofiles_x86_default_needs_no_mask_on_any_x86(self):
        if self.run_command("ophelp", "-c", "x86/icl", status=None).returncode:
            self.skipTest("libpfm4 is not there")
        for cpu in ["core", "nhm", "skx", "icl", "amd64_fam17h_zen2"]:
            for spec in ["CPU_CLK_UNHALTED", "CPU_CLK_UNHALTED:100000:0x00:1:1"]:
                event, = json.loads(self.run_command("ophelp", "-c", f"x86/{cpu}", "-e", "--format=json", spec).stdout)["events"]
                self.assertIn((event["type"], event["config"]), [(0, 0), (4, 0x3c)])

    def test_an_argument_may_be_a_specification_or_another_name(self):
        self.assertEqual(self.ophelp("LOADS:500:1"), self.ophelp("LOADS"))
        self.assertEqual(re.findall(r"^(\S+): \(", self.run_command("ophelp", "-c", "generic/portable", "CPU_CLK").stdout, re.MULTILINE), ["cycles"])

    def test_xml_has_oprofiles_elements(self):
        root = ElementTree.fromstring(self.ophelp("-X"))
        self.assertEqual((root.tag, root.attrib, root[0].tag), ("help_events", {"schemaversion": "2.0"}, "header"))
        self.assertEqual([(event.get("counter_mask"), len(event)) for event in root.iter("event")], [("7", 0), ("5", 1), ("2", 1)])
        self.assertEqual([(element.tag, element.attrib) for element in root[2].iter()], [
            ("event", {"event_name": "LOADS", "desc": "Loads", "counter_mask": "5", "min_count": "500"}),
            ("unit_masks", {"default": "17", "category": "bitmask"}), ("unit_mask", {"mask": "1", "desc": "First"}), ("unit_mask", {"mask": "16", "desc": "Second"})])
        self.assertEqual([mask.get("name") for mask in ElementTree.fromstring(self.ophelp("--xml", "STALLS")).iter("unit_mask")], ["plain", "flagged", "precise"])
        self.assertEqual(self.ophelp("--format=xml"), self.ophelp("-X"))
        self.assertIn("contradict", self.ophelp("-X", "--format=json", status=2))

    def test_names_stay_text_in_xml(self):
        odd = "<a>&amp;\"'é]]>"
        root = ElementTree.fromstring(self.ophelp("-X", events=f"event:1 um:m name:{odd} : {odd}\t\x1b\uffff.",
                                                  masks=f"name:m type:exclusive default:0x1\n\t0x1 extra: {odd} {odd}"))
        self.assertEqual([root[1].get("event_name"), root[1][0][0].get("name"), root[1][0][0].get("desc")], [odd] * 3)
        self.assertEqual(root[1].get("desc"), f"{odd}\t\\x1b\\xef\\xbf\\xbf.")


class OphelpDefault(DaemonCase):
    def test_the_default_event_is_the_timer_without_a_pmu(self):
        spec = self.run_command("ophelp", "-d", prefix=self.fake_pmus({"software/type": 1})).stdout.strip()
        self.assertIn("sampling cpu-clock every", self.tool("operf", "-e", spec, "true").stderr)
        self.assertRegex(self.run_command("ophelp", "-d", prefix=self.fake_pmus({"cpu/type": 4})).stdout, "(?i)^(cpu_|cycles)")
