"""Selecting and grouping by time, cgroup and host, on sessions with known counts."""
import csv
import io
import re
import time
from datetime import datetime, timedelta, timezone

from harness import SOURCE, Case
from test_report import NASTY, shown

NIGHT = int(datetime(2026, 3, 1, 2, tzinfo=timezone.utc).timestamp())
UTC, BERLIN = {"TZ": "UTC0"}, {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
ID = "0123456789ab" + "c" * 52


def iso(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


class Windows(Case):
    def setUp(self):
        super().setUp()
        self.program = self.build("split.c", "app")
        self.places = self.places_in(self.program)

    def places_in(self, program):
        offset = self.file_offset(program)
        return {name: offset(address) for name, (address, _) in self.functions(program).items()}

    def window(self, start, end, *records, host="web1", cgroup=None, **counts):
        return [("span", start, end), ("fact", "host", host), ("fact", "boot-id", "1"), ("event", "cycles", 1000, "Cycles"),
                ("image", self.program, self.program), ("context", self.program, "", "", ""), *[("label", "cgroup", cgroup)] * bool(cgroup),
                *[("sample", self.places[name], count) for name, count in counts.items()], *records]

    def write_windows(self, *windows):
        self.write_session(*[record for window in windows for record in [*window, ("seal",)]][:-1])

    def write_night(self):
        """Ten windows, each sealed 20 ms late. Window N has 2**N samples, in heavy from the sixth on."""
        self.write_windows(*[self.window(NIGHT + 60 * n + 0.02, NIGHT + 60 * n + 60.02, **{"heavy" if n >= 5 else "light": 2 ** n}) for n in range(10)])

    def total(self, *arguments, **options):
        return self.report(*arguments, **options)["events"][0]["samples"]

    def table(self, *arguments):
        return list(csv.DictReader(io.StringIO(self.tool("opreport", "--format=csv", *arguments).stdout)))


class Times(Windows):
    def since(self, text, env=UTC):
        return self.report(f"since:{text}", env=env)["since"]

    def test_times_are_read_as_people_type_them(self):
        self.write_windows(self.window(1, 9e9, light=1))
        for text, meant in {"2026-03-01": "2026-02-28T23:00:00Z", "2026-03-01T02:10": "2026-03-01T01:10:00Z", "2026-07-01 02:10:30": "2026-07-01T00:10:30Z",
                            "2026/3/1 2:10PM": "2026-03-01T13:10:00Z", "2026-03-01 12am": "2026-02-28T23:00:00Z", "2026-03-01 at noon": "2026-03-01T11:00:00Z",
                            "2026-03-01t02:10:30.250z": "2026-03-01T02:10:30Z", " 2026-03-01\t02:10 UTC": "2026-03-01T02:10:00Z",
                            "2026-03-01T02:10+05:30": "2026-02-28T20:40:00Z", "2026-03-01 02:10 -0800": "2026-03-01T10:10:00Z",
                            "2026-10-25T02:30+01": "2026-10-25T01:30:00Z", "2026-10-25 03:00": "2026-10-25T02:00:00Z", "2026-03-29 03:00": "2026-03-29T01:00:00Z",
                            "2024-02-29T00:00:00,5+00:00": "2024-02-29T00:00:00Z",
                            "2024-02-29Z": "2024-02-29T00:00:00Z", "1970-01-01": "1970-01-01T00:00:00Z", f"@{NIGHT}.5": "2026-03-01T02:00:00Z"}.items():
            self.assertEqual(self.since(text, BERLIN), meant, text)

        def midnight(now):
            return now.replace(hour=0, minute=0, second=0)

        def last(hour):
            return lambda now: midnight(now - timedelta(hours=hour)) + timedelta(hours=hour)

        def ago(**amount):
            return lambda now: now - timedelta(**amount)

        for text, meant in {"15m": ago(minutes=15), "2h ago": ago(hours=2), "3 Days ago": ago(days=3), "1h30m": ago(minutes=90), "-1.5h": ago(minutes=90),
                            "1w": ago(days=7), "now": ago(), "02:00": last(2), "2am": last(2), "11 pm": last(23), "today": midnight,
                            "yesterday": lambda now: midnight(now) - timedelta(days=1), "Yesterday 02:00": lambda now: midnight(now) - timedelta(hours=22)}.items():
            before, got, after = time.time(), self.since(text, {"TZ": "EAST-9"}), time.time()
            earliest, latest = (iso(meant(datetime.fromtimestamp(int(now), timezone(timedelta(hours=9)))).timestamp()) for now in [before, after])
            self.assertTrue(earliest <= got <= latest, f"{text}: {got}")
        self.assertEqual(self.report("since:2026-03-01T23:00", "until:01:00", env=UTC)["until"], "2026-03-02T01:00:00Z")

    def test_an_ambiguous_or_impossible_time_is_refused_by_name(self):
        self.write_night()
        for text, saying in {"03/04": "ambiguous.*YEAR-MONTH-DAY", "03.04.2026 02:00": "ambiguous.*YEAR-MONTH-DAY", "15": "ambiguous.*15m.*@15",
                             "2026-10-25 02:30": r"twice.*2026-10-25T02:30:00\+02:00 or 2026-10-25T02:30:00\+01:00", "2026-03-29 02:30": r"skipped.*\+01:00 or",
                             "2026-02-30": "calendar", "2026-13-01": "calendar", "9999-01-01": "calendar", "25:00": "clock", "13pm": "not a time",
                             "02:00 CET": "not a time", "2026-03-01T": "not a time", "2026-03-01 2": "not a time", "soon": "not a time", "5 months": "not a time",
                             "999999999w": "not a time", "@": "seconds", "@1772330400000": "seconds"}.items():
            self.refused("opreport", f"until:{text}", status=2, saying=f"'{re.escape(text)}' is .*{saying}", env=BERLIN)
        self.refused("opreport", "since:yesterday", "02:00", status=2, saying="Write 'since:yesterday 02:00' in quotes")
        self.refused("opreport", "since:1h", "until:2h", status=2, saying="the span is empty")

    def test_a_span_takes_whole_windows_and_says_when_it_widened(self):
        self.write_night()
        exact, wide = ["since:2026-03-01T02:02Z", "until:02:04Z"], ["since:2026-03-01T02:02:30Z", "until:02:04:10Z"]
        self.assertEqual((self.total(*exact), self.total(*wide), self.total(exact[0]), self.total(f"until:@{NIGHT + 120}")), (12, 28, 1020, 3))
        self.assertEqual((self.report(*exact)["widened"], self.report(*wide)["widened"]), (False, True))
        self.assertIn("from 2026-03-01T02:02:00Z to 2026-03-01T02:04:00Z\nSamples of cycles: 12 stored", self.tool("opreport", *exact).stdout)
        self.assertIn("from 2026-03-01T02:02:00Z to 2026-03-01T02:05:00Z\nWidened to whole windows; asked for: since 2026-03-01T02:02:30Z until "
                      "2026-03-01T02:04:10Z\n", self.tool("opreport", *wide).stdout)
        self.assertIn("widened to whole windows", self.tool("opreport", "--format=csv", *wide).stderr)
        self.assertEqual(self.total(f"since:@{NIGHT + 190}", f"until:@{NIGHT + 190}.5"), 8)
        self.assertEqual(self.total("-s", *exact, tool="opannotate"), 12)
        self.tool("oparchive", "-o", "part", *exact)
        self.assertEqual(self.total("archive:part"), 12)

    def test_an_empty_span_says_what_was_recorded(self):
        self.write_windows(self.window(NIGHT, NIGHT + 60, light=1), self.window(NIGHT + 600, NIGHT + 660, light=1))
        recorded = "Recorded: from 2026-03-01T02:00:00Z to 2026-03-01T02:11:00Z"
        self.refused("opreport", "since:2026-04-01Z", saying=rf"no samples were recorded since 2026-04-01T00:00:00Z. {recorded}\.")
        self.refused("opreport", "since:2026-03-01T02:03Z", "until:02:05Z", saying=f"{recorded}, with a gap from 2026-03-01T02:01:00Z to 2026-03-01T02:10:00Z")

    def test_a_time_of_day_between_two_spans_is_one_moment(self):
        border = int(time.time()) - 3600
        self.write_windows(self.window(border - 60, border, light=3), self.window(border, border + 60, heavy=5))
        clock = iso(border)[11:]
        rows = self.report("-l", "since:3d", "{", f"until:{clock}", "}", "{", f"since:{clock}", "}")["rows"]
        self.assertEqual({row["symbol"]: (row["baseline"]["samples"], row["samples"]) for row in rows}, {"light": ([3], [0]), "heavy": ([0], [5])})

    def test_two_spans_are_compared(self):
        self.write_night()
        rows = self.report("-l", f"since:@{NIGHT + 60}", "{", f"until:@{NIGHT + 300}", "}", "{", f"since:@{NIGHT + 300}", "}")["rows"]
        self.assertEqual({row["symbol"]: (row["baseline"]["samples"], row["samples"]) for row in rows}, {"light": ([30], [0]), "heavy": ([0], [992])})
        self.refused("opreport", "--by=time", "{", "until:1h", "}", "{", "}", status=2, saying="no rows of time")

    def test_rows_of_time_come_in_order(self):
        self.write_night()
        self.assertEqual([(row["start"], row["samples"]) for row in self.report("--by=time")["rows"]], [(iso(NIGHT + 60 * n), [2 ** n]) for n in range(10)])
        self.assertEqual([list(row.values())[:4] for row in self.table("--by=time:5m")],
                         [[iso(NIGHT), iso(NIGHT + 300), "300.0000", "31"], [iso(NIGHT + 300), iso(NIGHT + 600), "300.0000", "992"]])
        self.assertEqual(self.tool("opreport", "-n", "--by=time:2m", "-i", "light", "-r").stdout.split()[:5], ["16", "51.6129", iso(NIGHT + 240), iso(NIGHT + 360), "120.0"])
        self.refused("opreport", "--by=time:5", status=2, saying="not a step")

    def test_many_windows_make_few_rows_even_after_a_boot_in_1970(self):
        self.write_windows(self.window(10, 70, ("fact", "boot-id", "0"), light=1), *[self.window(NIGHT + 60 * n, NIGHT + 60 * n + 60, light=1) for n in range(130)])
        self.assertEqual([row["samples"][0] for row in self.report("--by=time")["rows"]], [1] + [5] * 26)

    def test_a_later_window_names_the_generated_code_of_a_selected_one(self):
        ticket = [("anonymous", "[anon]"), ("label", "symbol", "\x012a"), ("sample", 0x1000, 7)]
        self.write_windows(self.window(NIGHT, NIGHT + 60, *ticket), self.window(NIGHT + 60, NIGHT + 120, light=1),
                           self.window(NIGHT + 120, NIGHT + 180, ("late", 0x2a, 0x1000, "compiled"), light=1))
        self.tool("oparchive", "-o", "all")
        self.tool("oparchive", "-o", "first", f"until:@{NIGHT + 60}")
        for selection in [[f"until:@{NIGHT + 60}"], ["archive:all", f"until:@{NIGHT + 60}"], ["archive:first"]]:
            report = self.report("-l", *selection)
            self.assertEqual(([(row["symbol"], row["samples"]) for row in report["rows"]], report["end"], report["seconds"]), ([("compiled", [7])], iso(NIGHT + 60), 60))


class Cgroups(Windows):
    NAMES = {"/": "/", "/jobs/7": "/jobs/7", "/system.slice/nginx.service": "nginx.service", "/system.slice/nginx.service/workers": "nginx.service",
             "/system.slice/system-getty.slice/getty@tty\\x2d1.service": "getty@tty-1.service",
             "/user.slice/user-0.slice/user@0.service/app.slice/build.scope": "build.scope",
             f"/docker/{ID}": "docker:0123456789ab", f"/system.slice/docker-{ID}.scope/init.scope": "docker:0123456789ab",
             f"/machine.slice/libpod-{'d' * 64}.scope/container": "podman:dddddddddddd", f"/machine.slice/libpod-conmon-{'e' * 64}.scope": "conmon:eeeeeeeeeeee",
             f"/kubepods.slice/kubepods-pod1a2b3c4d_0000.slice/cri-containerd-{'f' * 64}.scope": "pod:1a2b3c4d/containerd:ffffffffffff",
             f"/kubepods/burstable/pod5a2b3c4d-0000/{'a' * 64}": "pod:5a2b3c4d/container:aaaaaaaaaaaa",
             f"/system.slice/containerd.service/kubepods-pod6a2b3c4d_0000.slice:cri-containerd:{'b' * 64}": "pod:6a2b3c4d/containerd:bbbbbbbbbbbb"}

    def write_cgroups(self, paths):
        self.write_windows(*[self.window(NIGHT, NIGHT + 60, cgroup=path, light=2 ** n) for n, path in enumerate(paths)])

    def test_rows_have_a_readable_name_and_the_path(self):
        self.write_cgroups(self.NAMES)
        self.assertEqual({row["cgroup_path"]: row["cgroup"] for row in self.report("--by=cgroup")["rows"]}, self.NAMES)
        self.assertEqual({row["cgroup_path"]: row["cgroup"] for row in self.table("--by=cgroup")}, self.NAMES)
        self.assertRegex(self.tool("opreport", "--by=cgroup").stdout, r"cgroup +path\n[^$]*\n4 +\S+ +nginx.service +/system.slice/nginx.service\n")

    def test_a_filter_takes_a_cgroup_and_all_below_it(self):
        self.write_cgroups(self.NAMES)
        for pattern, rows in {"nginx": [2, 3], "nginx.service": [2, 3], "/sys/fs/cgroup/system.slice/nginx.service/": [2, 3], "workers": [3], "jobs/7": [1],
                              "getty@tty-1": [4], "user.slice,/jobs": [1, 5], "0123456789ab": [6, 7], ID: [6, 7], "docker:*": [6, 7], "pod:*": [10, 11, 12],
                              "containerd:ffffffffffff": [10], "/": range(13), "*": range(13)}.items():
            self.assertEqual(self.total(f"cgroup:{pattern}"), sum(2 ** n for n in rows), pattern)
        for pattern in ["ngin", "0123", "/nginx.service"]:
            self.refused("opreport", f"cgroup:{pattern}", saying="no samples match.*cgroups .*nginx.service")

    def test_a_cgroup_that_was_not_recorded_is_an_error(self):
        self.write_cgroups([None])
        for argument in ["cgroup:nginx", "--by=cgroup"]:
            self.refused("opreport", argument, saying="cgroup.*which was not recorded")
        self.write_cgroups(["/a"])
        self.assertIn("without a cgroup", self.tool("opreport", "cgroup:a").stderr)
        self.assertEqual({row["cgroup"] for row in self.report("--by=cgroup")["rows"]}, {"/a", None})

    def test_any_name_stays_text(self):
        self.write_windows(*[self.window(NIGHT, NIGHT + 60, cgroup=name, host=name, light=1) for name in NASTY])
        for label in ["cgroup", "host"]:
            self.assertEqual({row[label] for row in self.report(f"--by={label}")["rows"]}, set(map(shown, NASTY)))
            self.assertTrue(self.tool("opreport", f"--by={label}").stdout.replace("\n", "").isprintable())


class Hosts(Windows):
    def test_archives_of_several_hosts_merge_and_keep_their_own_names(self):
        for n, (host, function) in enumerate([("web1", "old_code"), ("web2", "new_code")]):
            self.session, self.places = self.dir / f"session-{host}", self.places_in(self.named("app", function))
            self.write_windows(self.window(NIGHT + 60 * n, NIGHT + 60 * n + 60, ("fact", "cpu", f"Model {n}"), ("fact", "architecture", "x"),
                                           host=host, **{function: 10 + n}))
            self.tool("oparchive", "-o", host)
        self.program.unlink()
        both = ["archive:web2", "archive:web1"]
        self.assertEqual(self.symbols(*both), {"old_code": 10, "new_code": 11})
        self.assertEqual([(row["host"], row["samples"]) for row in self.table("--by=host", *both)], [("web2", "11"), ("web1", "10")])
        self.assertRegex(self.tool("opreport", *both).stdout, r"^CPU: Model 0; Model 1\n.*\nRecorded for 120.0 s in all on 2 hosts \(web1, web2\), from")
        report = self.report(*both)
        self.assertEqual(report["machine"], {"architecture": "x", "boot-id": "1"})
        self.assertEqual([(host["machine"]["cpu"], host["start"]) for host in report["hosts"]], [("Model 0", iso(NIGHT)), ("Model 1", iso(NIGHT + 60))])
        self.assertRegex(self.tool("opreport", "host:*2", *both).stdout, r"^CPU: Model 1\n.*\nRecorded for 60.0 s on web2, from \S+02:01:00Z.*\n.*: 11 stored, 0 lost\n")
        self.refused("opreport", "host:db", *both, saying="no samples match.*hosts web1, web2")
        rows = self.report("-l", *both, "{", "host:web1", "}", "{", "host:web2", "}")["rows"]
        self.assertEqual({row["symbol"]: row["baseline"]["samples"] for row in rows}, {"old_code": [10], "new_code": [0]})

    def test_each_kernel_keeps_its_own_names(self):
        boards, apart = ["aarch64", "powerpc", "powerpc64le"], []

        def kernel_rows(*archives):
            rows = self.report("-l", "--merge=all", "lib-image:kernel", *[f"archive:{name}" for name in archives])["rows"]
            return [(row["image_id"], row["symbol"], sum(row["samples"])) for row in rows]

        for board in boards:
            self.session = SOURCE / "tests/boards" / board / "session"
            self.tool("oparchive", "-o", board, "lib-image:kernel")
            apart += kernel_rows(board)
        self.assertEqual(len({image for image, symbol, _ in apart if symbol != "(no symbols)"}), 3)
        self.assertCountEqual(kernel_rows(*boards), apart)

    def test_a_host_that_was_not_recorded_is_an_error(self):
        self.write_samples(self.program, [self.functions(self.program)["light"][0]])
        self.refused("opreport", "host:web1", saying="host:, which was not recorded")
