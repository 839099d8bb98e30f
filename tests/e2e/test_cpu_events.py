"""Naming a CPU's events: detection, encoding, counters, sysfs and libpfm4. Other machines' /proc and /sys are mounted in."""
import json
import os
import re

from harness import SOURCE, Case, DaemonCase

RAW = 4
ARC = {"arc_pct/type": RAW, "arc_pct/format/event": "config:0-14", "arc_pct/events/crun": "event=0x0071", "arc_pct/events/dclm": "event=0x0023"}


def arm(*parts, maker=0x41):
    return "".join(f"processor\t: {number}\nCPU implementer\t: {maker:#x}\nCPU architecture: 8\nCPU variant\t: 0x1\nCPU part\t: {part:#05x}\nCPU revision\t: 2\n\n"
                   for number, part in enumerate(parts))


def power(pvr):
    return f"processor\t: 0\ncpu\t\t: some core\nrevision\t: 2.0 (pvr {pvr})\n"


class Encoding(Case):
    def encoded(self, cpu, *specs, **options):
        return json.loads(self.run_command("ophelp", "-c", cpu, "-e", "--format=json", *specs, **options).stdout)["events"]

    def complaint(self, cpu, *specs):
        return self.run_command("ophelp", "-c", cpu, "-e", *specs, status=2).stderr

    def test_every_event_that_we_ship_is_encoded_as_its_table_says(self):
        tables = [name for name in self.run_command("ophelp", "--list-cpu-types").stdout.split() if name.startswith(("arm/", "ppc"))]
        self.assertEqual(len(tables), len([*SOURCE.glob("events/arm/*"), *SOURCE.glob("events/ppc*/*")]))
        for table in tables:
            events = json.loads(self.run_command("ophelp", "-c", table, "--format=json").stdout)["events"]
            while events:
                # As many at once as have a counter of their own.
                batch, taken = [], set()
                for event in events[:200]:
                    free = set(event["counters"] or range(32)) - taken
                    if free:
                        taken.add(min(free))
                        batch.append(event)
                events = [event for event in events if event not in batch]
                for event, found in zip(batch, self.encoded(table, *[f"{event['name']}:{event['minimum']}" for event in batch]), strict=True):
                    mask = event["unit_masks"][0]["value"] if len(event["unit_masks"]) == 1 else 0
                    self.assertEqual((found["name"], found["type"], found["config"]), (event["name"], RAW, event["code"] | mask << 32), table)
                    self.assertIn(found["counter"], event["counters"] or [None])

    def test_e500s_threshold_goes_above_bit_32(self):
        name = next(event["name"] for event in json.loads(self.run_command("ophelp", "-c", "ppc/e500v2", "--format=json").stdout)["events"] if event["code"] == 76)
        self.assertEqual(self.encoded("ppc/e500v2", f"{name}::0x205")[0]["config"], 76 | 5 << 32 | 2 << 40)
        self.assertIn("no unit mask", self.complaint("ppc/e500v2", f"{name}::0x800"))
        self.assertIn("no unit mask", self.complaint("ppc/e500v2", "CPU_CLK::1"))

    def test_counters_are_shared_out_or_the_conflict_is_named(self):
        self.assertEqual(self.run_command("ophelp", "-c", "ppc64/power9", "-e", "PM_CYC", "PM_1PLUS_PPC_CMPL").stdout, "1 0 \n")
        self.assertRegex(self.complaint("ppc64/power9", "PM_CYC,PM_1PLUS_PPC_CMPL,PM_ANY_THRD_RUN_CYC"),
                         "PM_1PLUS_PPC_CMPL and PM_ANY_THRD_RUN_CYC cannot be counted at once: they have only counter 0")
        five = ["CPU_CLK", "COMPLETED_INSNS", "DL1_RELOADS", "FETCHES", "INTERRUPTS"]
        self.assertIn("counters 0, 1, 2, 3", self.complaint("ppc/e500", *five))
        self.assertEqual(len(self.encoded("ppc/e6500", *five)), 5)

    def test_mistakes(self):
        self.assertIn("Did you mean PM_RUN_CYC?", self.complaint("ppc64/power8", "PM_RUN_CYCS"))
        self.assertIn("at least 3000", self.complaint("ppc/e500", "CPU_CLK:10"))
        self.assertIn("Did you mean ppc64/power9?", self.run_command("ophelp", "-c", "power9", status=1).stderr)

    def test_raw_codes_and_oprofiles_spellings(self):
        found = self.encoded("ppc64/power7", "r1001e", "0x600F4", "PM_CYC_GRP1", "cpu_clk_unhalted")
        self.assertEqual([(event["name"], event["type"], event["config"]) for event in found],
                         [("r1001e", RAW, 0x1001e), ("r600f4", RAW, 0x600f4), ("PM_CYC", RAW, 0x1e), ("cycles", 0, 0)])

    def test_x86s_names_give_the_codes_in_intels_manual(self):
        self.need_x86()
        found = self.encoded("x86/skx", "MEM_LOAD_RETIRED.L3_MISS", "br_misp_retired::all_branches", "CYCLE_ACTIVITY.STALLS_L3_MISS", "L2_RQSTS::0x3f")
        self.assertEqual([(event["type"], event["config"]) for event in found], [(RAW, 0x20d1), (RAW, 0xc5), (RAW, 0x60006a3), (RAW, 0x3f24)])
        self.assertIn("Did you mean L3_MISS?", self.complaint("x86/skx", "MEM_LOAD_RETIRED.L3_MIS"))
        self.assertIn("Name one unit mask", self.complaint("x86/skx", "MEM_LOAD_RETIRED"))

    def test_the_flags_of_oprofiles_x86_masks(self):
        self.run_command("tar", "-xf", self.need_shared("oprofile/event-tables.tar.gz"))
        found = self.encoded("i386/haswell", "uops_issued::stall_cycles", env={"OPROFILE_EVENTS_DIR": str(self.dir / "events")})
        self.assertEqual(found[0]["config"], 0x180010e)


class OtherMachines(DaemonCase):
    def with_cpu(self, cpuinfo):
        (self.dir / "cpuinfo").write_text(cpuinfo)
        return self.machine_with({"/proc/cpuinfo": self.dir / "cpuinfo"})

    def detected(self, cpuinfo, **options):
        return self.run_command("ophelp", "-r", prefix=self.with_cpu(cpuinfo), **options).stdout.strip()

    def opened(self, *settings, prefix):
        """The CPU, type, config and config1 of each hardware event that the daemon opens."""
        with self.recording(*settings, prefix=prefix, env={**self.fake_kernel("pmu"), "FAKE_LOG": str(self.dir / "opened")}):
            self.run_command(self.named("a", "alpha"), "0.05")
        return {tuple(map(int, line.split())) for line in (self.dir / "opened").read_text().splitlines()}

    def test_detection(self):
        for cpuinfo, table in [(arm(0xd03), "arm/armv8-ca53"), (arm(0xd05, 0xd05), "arm/armv8-ca55"), (arm(0xd07), "arm/armv8-ca57"),
                               (arm(0xd08), "arm/armv8-ca72"), (arm(0xd0b), "arm/armv8-ca76"), (arm(0xd0c), "arm/neoverse-n1"),
                               (arm(0xd49), "arm/neoverse-n2"), (arm(0xd40), "arm/neoverse-v1"), (arm(0xaf, maker=0x43), "arm/armv8-thunderx2"),
                               (power("8020 0020"), "ppc/e500"), (power("8021 0022"), "ppc/e500v2"), (power("8023 0030"), "ppc/e500mc"),
                               (power("8024 1020"), "ppc/e500mc"), (power("8040 0120"), "ppc/e6500"), (power("003f 0201"), "ppc64/power7"),
                               (power("004b 0201"), "ppc64/power8"), (power("004e 1202"), "ppc64/power9"), (power("0080 0200"), "ppc64/power10"),
                               ("processor [0]\t: HS38 R3.10a (ARCv2 ISA) \n", "arc/hs"), ("processor [0]\t: ARC770 R4.10 (ARCompact ISA)\n", "arc/arc700")]:
            self.assertEqual(self.detected(cpuinfo), table)

    def test_a_new_cpu_is_one_text_file_and_an_unknown_one_gets_the_common_events(self):
        tables = {"env": {"OPROFILE_EVENTS_DIR": str(self.dir / "tables")}}
        for name, text in [("new", "\ufeffMatch: MIDR = 0x41?FD99?\r\ninclude:arm/armv8-pmuv3-common CPU_CYCLES\r\nevent:0xc0 name:NOVEL\r\n"),
                           ("common", f"match:architecture={os.uname().machine}\n")]:
            (self.dir / "tables/maker" / name).mkdir(parents=True)
            (self.dir / "tables/maker" / name / "events").write_text(text)
        self.assertEqual(self.detected(arm(0xd99), **tables), "maker/new")
        listed = self.run_command("ophelp", prefix=self.with_cpu(arm(0xd99)), **tables).stdout
        self.assertEqual(re.findall(r"^([A-Z_]+):", listed, re.MULTILINE), ["CPU_CYCLES", "NOVEL"])
        self.assertEqual(self.detected(arm(0xd98), **tables), "maker/common")
        self.assertEqual(self.detected(arm(0xd05, 0xd0b), **tables), "maker/common", "a code means another event on the other core")

    def test_the_daemon_opens_a_tables_event_and_reports_it_by_name(self):
        opened = self.opened("--event=dl1_reloads:100000", prefix=self.with_cpu(power("8021 0022")))
        self.assertEqual(opened, {(cpu, RAW, 0x29, 0) for cpu in range(os.cpu_count())})
        self.assertRegex(self.tool("opreport").stdout, r"Counted DL1_RELOADS events \(\w.*\) .* count 100000")
        self.refused("opctl", "--start", "--cpu-type=ppc64/power9", "--event=PM_1PLUS_PPC_CMPL", "--event=PM_ANY_THRD_RUN_CYC", status=2, saying="counter 0")

    def test_arcs_conditions_have_this_chips_numbers(self):
        for table in ["arc/arc700", "arc/common", "arc/hs"]:
            names = [event["name"] for event in json.loads(self.run_command("ophelp", "-c", table, "--format=json").stdout)["events"]]
            chip = self.fake_pmus({**ARC, **{f"arc_pct/events/{name}": f"event={number:#06x}" for number, name in enumerate(names)}})
            for first in range(0, len(names), 32):
                found = json.loads(self.run_command("ophelp", "-c", table, "-e", "--format=json", *names[first:first + 32], prefix=chip).stdout)["events"]
                self.assertEqual([event["config"] for event in found], list(range(first, min(first + 32, len(names)))))

    def test_arcs_conditions_are_checked_without_a_chip(self):
        self.run_command("ophelp", "-c", "arc/hs", "-e", "dclm:100000", "crun")
        self.assertIn("at least 500", self.run_command("ophelp", "-c", "arc/hs", "-e", "dclm:1", status=2).stderr)

    def test_a_condition_that_the_chip_lacks_is_refused(self):
        self.assertIn((0, RAW, 0x23, 0), self.opened("--cpu-type=arc/hs", "--event=dclm", prefix=self.fake_pmus(ARC)))
        self.refused("opctl", "--start", "--cpu-type=arc/hs", "--event=iall", prefix=self.fake_pmus(ARC), status=2, saying="arc_pct has no event or field 'iall'")
        self.refused("opctl", "--start", "--cpu-type=arc/hs", "--event=iall", saying="no PMU called arc_pct")

    def test_any_pmus_names_and_terms_on_the_cpus_that_it_serves(self):
        pmus = self.fake_pmus({"big/type": 9, "big/cpus": 0, "big/format/event": "config:0-7,32-35", "big/format/inv": "config:23",
                               "big/format/ldlat": "config1:0-15", "big/events/loads": "event=0x1cd,ldlat=3", "big/events/loads.unit": "MiB"})
        self.assertEqual(self.opened("--event=loads,big/event=7,inv/:50000", "--event=big/loads,ldlat=30/", prefix=pmus),
                         {(0, 9, 0x1000000cd, 3), (0, 9, 0x800007, 0), (0, 9, 0x1000000cd, 30)})
        self.assertIn("big/loads/: (counter: all)", self.run_command("ophelp", "big/", prefix=pmus).stdout)
        self.refused("opctl", "--start", "--event=big/event=0x1000/", prefix=pmus, status=2, saying="does not fit its 12 bits")
        self.refused("opctl", "--start", "--event=big/lods/", prefix=pmus, status=2, saying="Did you mean loads")

    def test_each_kind_of_core_is_sampled_on_its_own_pmu(self):
        if os.cpu_count() < 2:
            self.skipTest("it needs two CPUs")
        pmus = self.fake_pmus({"cpu_core/type": 4, "cpu_core/cpus": 0, "cpu_atom/type": 10, "cpu_atom/cpus": f"1-{os.cpu_count() - 1}"})
        self.assertEqual(self.opened("--event=instructions", prefix=pmus), {(cpu, 0, 1 | (10 if cpu else 4) << 32, 0) for cpu in range(os.cpu_count())})
