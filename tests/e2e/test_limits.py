"""Typed text as people save it, and the limits of doc/limits.md that a command shows. tests/unit/limits.c has the rest."""
import json
import os
import struct
import sys
import tarfile

from harness import SOURCE, Case

sys.path.append(str(SOURCE / "tests/fuzz"))
import seeds  # noqa: E402


class Tables(Case):
    def ophelp(self, events, *arguments, masks="", name="new", **options):
        (self.dir / "maker" / name).mkdir(parents=True, exist_ok=True)
        (self.dir / "maker" / name / "events").write_bytes(events.encode())
        (self.dir / "maker" / name / "unit_masks").write_bytes(masks.encode())
        return self.run_command("ophelp", *(arguments or ["-c", f"maker/{name}"]), env={"OPROFILE_EVENTS_DIR": str(self.dir)}, **options)

    def assert_refused(self, events, message, **options):
        self.assertRegex(self.ophelp(events, status=1, **options).stderr, message)

    def test_match_counters_and_include_read_alike_however_they_were_typed(self):
        head = f"match:architecture={os.uname().machine}\ncounters:2-3\ninclude:arm/armv8-pmuv3-common INST_RETIRED\n"
        event = "event:0xc0 counters:cpuid name:NOVEL : New\n"
        for text in [head + event, "\ufeff" + (head + event).replace("\n", "\r\n"), (head + event).replace("\n", "\r"),
                     (head + event).replace(" ", "\t"), (head + event).replace(" ", "\xa0"), head.replace(":", ": ").replace("\n", " \n\t") + event,
                     head.upper().replace("ARM/ARMV8-PMUV3-COMMON INST_RETIRED", "arm/armv8-pmuv3-common inst_retired") + event,
                     head.replace("\n", " # see: the manual\n") + event]:
            with self.subTest(text):
                listed = json.loads(self.ophelp(text, "-c", "maker/new", "--format=json").stdout)["events"]
                self.assertEqual([(item["name"], item["code"], item["counters"]) for item in listed],
                                 [("INST_RETIRED", 8, [2, 3]), ("NOVEL", 0xc0, [2, 3])])
                self.assertIn("maker/new", self.ophelp(text, "-r").stdout)

    def test_mistakes_in_them_get_file_line_and_cause(self):
        for line, cause in [("match:midr", "a match is KEY=GLOB"), ("match:mdir=1", "unknown key"), ("counters:0;1", "'0;1'"),
                            ("include:ARM/armv8-pmuv3-common", "cannot read .*Did you mean arm/armv8-pmuv3-common"),
                            ("include:arm/armv8-ca53 ABSENT", "the included table has no event 'ABSENT'"), ("include :ppc/e500", "'include' is not tag:value")]:
            self.assert_refused(f"\ufeff# note\r\n\r\n{line}\r\n", f"maker/new/events:3: {cause}")

    def test_a_masks_flags_may_be_in_any_letter_case(self):
        def encoded(flags):
            return self.ophelp("event:1 um:m name:A", "-c", "maker/new", "--format=json", "-e", "A", masks=f"name:m type:exclusive default:x\n0x1 extra:{flags} x").stdout

        self.assertEqual(encoded("INV,CMASK=2"), encoded("inv,cmask=2"))
        self.assertNotEqual(encoded("inv"), encoded("inv,cmask=2"))

    def test_includes_go_8_deep_and_256_wide(self):
        for depth in range(9):
            self.ophelp(f"include:maker/{depth - 1}" if depth else "event:1 name:A", name=str(depth))
        self.assert_refused("include:maker/8", "more than 8 deep")
        self.ophelp("include:maker/0\n" * 254)
        self.assert_refused("include:maker/0\n" * 255, "events:255: .*256 files wide")

    def test_events_masks_and_counters_are_bounded(self):
        mask = "name:m type:bitmask\n" + "0x1 One\n" * 64
        self.ophelp("event:1 name:A um:m" + ",m" * 15, masks=mask)
        self.assert_refused("event:1 name:A um:m" + ",m" * 16, "events:1: um: .*at most 1024 entries", masks=mask)
        self.assert_refused("", "unit_masks:66: a unit mask has at most 64 entries", masks=mask + "0x1 More")
        self.assert_refused("event:1 name:A\n" * 16385, "events:16385: a table has at most 16384 events")
        self.assert_refused("counters:256", "events:1: .*255")
        self.assert_refused("counters:0-255,0", "events:1: .*at most 256 counters")
        self.assert_refused("#" * (4 << 20) + "\n", "cannot read .*events: .*4.0 MiB")


class Limits(Case):
    def test_a_settings_file_has_at_most_4_mib_even_if_it_never_ends(self):
        (self.dir / "large").write_text("#" * ((4 << 20) - 6) + "\nidle\n")
        self.assertIn("--idle", self.tool("opctl", "--status", "--config=large", status=3).stdout)
        self.refused("opctl", "--start", "--config=/dev/zero", saying="cannot read /dev/zero: .*4.0 MiB")

    def test_settings_have_ranges(self):
        for setting, message in [("--callgraph=4097", "0 to 4096"), ("--stack-bytes=64K", "not between"), ("--window=25h", "100ms and 1d"),
                                 ("--event=" + ",".join(f"r{code:x}" for code in range(1, 34)), "at most 32 events")]:
            self.refused("opctl", setting, status=2, saying=message)

    def test_a_recording_has_at_most_1024_events(self):
        header = bytearray(next(seeds.perf_data()))
        struct.pack_into("<Q", header, 32, 112 * 1025)
        (self.dir / "perf.data").write_bytes(header + bytes(112 * 1025))
        self.refused("opimport", "perf.data", saying="more than 1024 events")

    def test_an_archive_that_would_unpack_to_more_than_32_gib_is_refused_by_its_header(self):
        member = tarfile.TarInfo("opscope/large")
        member.size = 33 << 30
        (self.dir / "large.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 16))
        self.assertRegex(self.run_command("opreport", "archive:large.tar", status=1).stderr, "limit of 1048576 files or 32.0 GiB")

    def test_a_report_has_at_most_4096_columns(self):
        program = self.named("a", "alpha")
        self.write_session(("event", "cycles", 1000, "Cycles"), ("image", program, program),
                           *[record for tid in range(1, 4098) for record in [("context", program, 1, tid, ""), ("sample", 0, 1)]])
        self.refused("opreport", saying="4097 columns, and the limit is 4096.*--merge")
