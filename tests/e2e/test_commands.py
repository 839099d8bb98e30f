"""What every command has: help, a man page and completion. And ophelp."""
import json
import re
import tarfile

from harness import SOURCE, TOOLS, Case

COMMANDS = ["opctl", "opcontrol", "opscoped", "operf", "ocount", "opimport", "opreport", "opannotate", "oparchive", "ophelp", "opserve", "opgprof"]


class Commands(Case):
    def test_help_has_an_example_and_the_man_page_has_every_option(self):
        self.need("man")
        for name in COMMANDS:
            text = self.run_command(name, "--help").stdout
            self.assertRegex(text, f"Example:\n  {name} ")
            self.assertRegex(self.run_command(name, "--version").stdout, rf"^{name} \(opscope\) \d")
            page = self.run_command("man", "--warnings", "-l", *SOURCE.glob(f"doc/man/{name}.?"), env={"MANWIDTH": "500", "LC_ALL": "C"})
            self.assertEqual(page.stderr, "")
            for option in re.findall(r"^  (?:-., |    )(--[\w-]+)", text, re.MULTILINE):
                self.assertRegex(page.stdout, rf"{option}\b", name)

    def complete(self, line):
        script = f'''source /usr/share/bash-completion/bash_completion; source {SOURCE}/scripts/completion.bash
            COMP_LINE=$0; COMP_POINT=${{#0}}; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _opscope "$1"; echo "${{COMPREPLY[@]}}"'''
        path = f"{TOOLS['opctl'].parent}:{TOOLS['ophelp'].parent}:/usr/bin:/bin"
        return self.run_command("bash", "-c", script, line, *re.findall(r"[=:]|[^ =:]+", line), env={"PATH": path}).stdout.split()

    def test_completion_knows_options_events_and_choices(self):
        if not SOURCE.joinpath("/usr/share/bash-completion/bash_completion").exists():
            self.skipTest("bash-completion is not installed")
        self.assertEqual(sorted(self.complete("opctl --sta")), ["--stack-bytes", "--start", "--start-daemon", "--status"])
        self.assertEqual(self.complete("opctl --event=page"), ["page-faults"])
        self.assertEqual(self.complete("opreport --format=j"), ["json"])
        self.assertEqual(self.complete("opannotate lib-i"), ["lib-image:"])


class Ophelp(Case):
    def events(self, *arguments, **options):
        return json.loads(self.run_command("ophelp", "--format=json", *arguments, **options).stdout)["events"]

    def write_table(self, cpu, events, masks):
        (self.dir / cpu).mkdir(parents=True, exist_ok=True)
        (self.dir / cpu / "events").write_bytes(events.encode())
        (self.dir / cpu / "unit_masks").write_bytes(masks.encode())
        return {"env": {"OPROFILE_EVENTS_DIR": str(self.dir)}}

    def test_the_portable_events_have_the_codes_that_perf_uses(self):
        self.need("perf")
        types = {"hardware": 0, "software": 1, "cache": 3}
        events = self.events("-c", "generic/portable")
        self.assertEqual(self.events()[:len(events)], events)
        self.assertGreater(len(events), 30)
        for event in events:
            attempt = self.run_command("perf", "stat", "-vv", "-e", event["name"], "true", status=None).stderr
            attr = attempt[attempt.index("perf_event_attr"):attempt.index("sys_perf_event_open")]
            fields = {name: int(value, 0) for name, value in re.findall(r"^  (type|config) +(\w+)", attr, re.MULTILINE)}
            self.assertEqual((fields.get("type", 0), fields.get("config", 0) & 0xffffffff), (types[event["family"]], event["code"]), event)

    def test_patterns_and_layout(self):
        self.assertEqual([event["name"] for event in self.events("*-clock")], ["cpu-clock", "task-clock"])
        self.assertIn("\nbranch-misses: (counter: all)\n\tBranches that were predicted wrongly (min count: 500)\n",
                      self.run_command("ophelp", "BRANCH").stdout)
        self.assertIn("no event", self.run_command("ophelp", "zzz", status=1).stderr)
        self.assertIn("ARCH/CPU", self.run_command("ophelp", "-c", "no/such", status=1).stderr)
        self.assertEqual(self.events(env={"OPROFILE_EVENTS_DIR": str(self.dir)}), self.events())

    def test_a_table_reads_alike_however_it_was_typed(self):
        events = "# mine\nevent:0x1f counters:0,1 um:kinds minimum:500 name:LOADS : Loads: all of them\n"
        masks = "name:kinds type:bitmask default:0x3\n\t0x1 First\n\t0x2 extra:inv second Second\n"
        clean = self.events("-c", "a/b", **self.write_table("a/b", events, masks))
        self.assertEqual([clean[0][key] for key in ["name", "code", "counters", "description"]], ["LOADS", 31, [0, 1], "Loads: all of them"])
        self.assertEqual([mask["name"] for mask in clean[0]["unit_masks"]], [None, "second"])
        for change in [lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.replace("\t", "    ").rstrip(),
                       lambda text: text.replace("\t", ""), lambda text: re.sub(r" (\w+:\S)", r"\t\1", text),
                       lambda text: re.sub(r"\w+:(?=\S)|0x\w+|bitmask", lambda found: found[0].upper(), text)]:
            self.assertEqual(self.events("-c", "a/b", **self.write_table("a/b", change(events), change(masks))), clean)

    def test_a_bad_table_is_refused_with_file_line_and_cause(self):
        for events, message in [("\nevent:1 name:A colour:red : x", "a/b/events:2: unknown tag: 'colour'"),
                                ("event:1 event:2 name:A : x", "events:1: the tag 'event' comes twice"),
                                ("event:xyz name:A : x", "events:1: event: 'xyz' is not a hexadecimal"),
                                ("event:1 um:none name:A : x", "the unit mask 'none' is not in unit_masks"),
                                ("event:1 : x", "needs the tags event and name"), ("include:a/b", "form a circle")]:
            self.assertIn(message, self.run_command("ophelp", "-c", "a/b", status=1, **self.write_table("a/b", events, "")).stderr)

    def test_all_of_oprofiles_tables_are_read(self):
        with tarfile.open(self.need_shared("oprofile/event-tables.tar.gz")) as tables:
            tables.extractall(self.dir)
        top = self.dir / "events"

        def names(cpu):
            for line in (top / cpu / "events").read_text(errors="replace").splitlines():
                if line.startswith("include:"):
                    yield from names(line[8:].strip())
                elif not line.lstrip().startswith("#") and "name:" in line:
                    yield re.search(r"name:(\S+)", line)[1]

        cpus = [str(path.parent.relative_to(top)) for path in top.glob("*/**/events")]
        self.assertEqual(len(cpus), 89)
        options = {"env": {"OPROFILE_EVENTS_DIR": str(top)}}
        for cpu in cpus:
            with self.subTest(cpu):
                self.assertEqual([event["name"] for event in self.events("-c", cpu, **options)], list(names(cpu)))
        expected = self.need_shared("oprofile/expected/ophelp-e500.txt").read_text()
        self.assertIn(expected[expected.index("CPU_CLK:"):], self.run_command("ophelp", "-c", "ppc/e500", **options).stdout)
