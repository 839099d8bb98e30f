"""opserve on loopback, with the real pprof, promtool and a browser; and the page's timeline."""
import base64
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import time

import test_stack_formats
from browser import Browser
from harness import BUILD, NOBODY, SOURCE, TOOLS, Case, DaemonCase
from test_selection import NIGHT, Windows, iso
from test_report import NASTY

TOKEN = "correct-horse-battery"


class Serving(Case):
    def serve(self, *arguments, command="opserve", token=TOKEN, **options):
        if token:
            (self.dir / "token").write_text(f"\ufeff{token}\r\n")
            (self.dir / "token").chmod(0o600)
            arguments += ("--token-file=token",)
        self.server = self.spawn(command, f"--session-dir={self.session}", "--listen=0", *arguments, stderr=subprocess.PIPE, **options)
        self.port = int(re.fullmatch(r"Serving on http://127.0.0.1:(\d+)/\n", self.server.stdout.readline())[1])
        self.url = f"http://any:{token}@127.0.0.1:{self.port}"
        self.addCleanup(self.end_server, self.server)

    def end_server(self, server):
        if server.returncode is None:
            server.terminate()
            self.assertNotRegex(server.communicate(timeout=60)[1], "Sanitizer|runtime error")
            self.assertEqual(server.returncode, 0)

    def ask(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        self.addCleanup(connection.close)
        headers = {"Authorization": f"Bearer {TOKEN}", **headers}
        connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items() if value})
        return connection

    def get(self, path, status=200, **options):
        response = self.ask(path, **options).getresponse()
        body = response.read().decode(errors="replace")
        self.assertEqual(response.status, status, body[:300])
        return body

    def top(self, source):
        """Each function's own samples, as pprof has them."""
        if not (BUILD / "tests/pprof").exists():
            test_stack_formats.KnownStacks.pprof(self, "-top")
        text = self.run_command(BUILD / "tests/pprof", "-top", "-sample_index=samples", "-nodefraction=0", source,
                                env={"PPROF_TMPDIR": str(self.dir), "HOME": str(self.dir)}).stdout
        return {name: int(flat) for flat, name in re.findall(r"^ *([1-9]\d*) +\S+ +\S+ +\d+ +\S+  (\S+)", text, re.MULTILINE)}

    def metrics(self):
        return {name: float(value) for name, value in re.findall(r"^opscope_(.*) (\S+)$", self.get("/metrics"), re.MULTILINE)}


class Server(Serving, Windows):
    def test_every_path_needs_the_token(self):
        self.write_night()
        self.serve()
        for path in ["/", "/metrics", "/debug/pprof/profile?since=2026-01-01", "/other"]:
            for given in [None, "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}{TOKEN}", f"Bearer {TOKEN.upper()}", TOKEN, "Basic !",
                          "Basic " + base64.b64encode(f"{TOKEN}:".encode()).decode()]:
                self.get(path, 401, Authorization=given)
        self.get("/", Authorization="Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode())
        self.get("/other", 404)
        self.get("/", 405, method="POST")

    def test_it_answers_only_to_its_own_names_and_not_to_other_sites(self):
        self.write_night()
        self.serve("--allow-host=web1.test")
        for host in ["localhost", f"LOCALHOST:{self.port}", "[::1]:80", "web1.test:6061"]:
            self.get("/metrics", Host=host)
        for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test:80", "localhost:80@other.test", "[::1].other.test", "["]:
            self.assertIn("--allow-host", self.get("/metrics", 403, Host=host))
        self.get("/", 403, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="script")
        self.get("/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")

    def test_an_ordinary_user_serves_with_a_new_token(self):
        self.write_night()
        options, tokens = {}, set()
        if not os.geteuid():
            command, options = DaemonCase.as_nobody(self, "opserve")
            options["command"] = command
            for path in [self.session, *self.session.rglob("*")]:
                shutil.chown(path, group=NOBODY)
                path.chmod(0o750)
        for _ in range(2):
            self.serve(token=None, **options)
            token = re.search(r": ([0-9a-f]{32})\n", self.server.stdout.readline())[1]
            self.assertIn('"label":"heavy"', self.get("/", Authorization=f"Bearer {token}"))
            tokens.add(token)
        self.assertEqual(len(tokens), 2)

    def test_bad_settings_and_requests_are_refused_with_the_cause(self):
        self.refused("opserve", "--listen=0", saying="nothing has been recorded")
        self.write_night()
        for content, mode, saying in [(TOKEN, 0o644, "open to every user"), ("short", 0o600, "at least 16"), ("", 0o600, "at least 16")]:
            (self.dir / "weak").write_text(content)
            (self.dir / "weak").chmod(mode)
            self.refused("opserve", "--listen=0", "--token-file=weak", saying=saying)
        for place in ["65536", "127.0.0.1", "[::1", ""]:
            self.refused("opserve", f"--listen={place}", status=2, saying="not a place")
        self.serve()
        self.refused("opserve", f"--listen={self.port}", saying="already in use")
        for path, status, saying in [("/?since=03/04", 400, "ambiguous"), (f"/?archive={self.dir}", 400, "'archive'"), ("/?base-seconds=1", 400, "'seconds'"),
                                     ("/?since=2400-01-01", 404, "Recorded: from 2026-03-01"), ("/?since=%1b", 400, r"\x1b"),
                                     ("/debug/pprof/profile?seconds=601", 400, "600"), ("/debug/pprof/profile?seconds=1&since=1h", 400, "seconds="),
                                     ("/debug/pprof/profile?seconds=1", 503, "no daemon is running")]:
            self.assertIn(saying, self.get(path, status))

    def test_pprof_fetches_a_span(self):
        self.write_night()
        self.serve()
        self.assertEqual(self.top(f"{self.url}/debug/pprof/profile?since={iso(NIGHT + 180)}&until={iso(NIGHT + 360)}"), {"light": 24, "heavy": 32})

    def test_promtool_accepts_the_metrics_and_the_documented_setup(self):
        now = int(time.time())
        self.write_windows(self.window(now - 7200, now - 7140, light=1000), self.window(now - 60, now, cgroup="/a.slice/b.service", light=7),
                           *[self.window(now - 1, now, cgroup=name, light=1) for name in [*NASTY, "back\\slash"]])
        self.serve()
        metrics = self.metrics()
        for name, value in {"daemon_up": 0, "windows": 14, "recent_seconds": 72, 'recent_samples{event="cycles"}': 19, "history_start_timestamp_seconds": now - 7200,
                            'recent_cgroup_samples{event="cycles",cgroup="b.service"}': 7, "samples_bytes": sum(path.stat().st_size for path in self.windows())}.items():
            self.assertEqual(metrics[name], value, name)
        self.need("promtool")
        self.run_command("promtool", "check", "metrics", input=self.get("/metrics"))
        example = re.search(r"Prometheus:\n\n```yaml\n(.*?)```", (SOURCE / "doc/serving.md").read_text(), re.DOTALL)[1]
        (self.dir / "prometheus.yml").write_text(example.replace("/etc/opscope.token", "token"))
        self.run_command("promtool", "check", "config", "prometheus.yml")


class Live(Serving, DaemonCase):
    def test_a_profile_holds_only_its_own_seconds(self):
        earlier, during = self.named("earlier", "before_it"), self.named("during", "all_along")
        self.start("--callgraph=fp")
        self.serve()
        self.run_command(earlier, "0.3")
        self.spawn(during, "600")
        self.wait_until(lambda: self.symbols()["all_along"] > 200, "samples")
        before = self.symbols()
        taken = self.top(f"{self.url}/debug/pprof/profile?seconds=1")
        self.assertGreater(before["before_it"], 0)
        self.assertNotIn("before_it", taken)
        self.assertTrue(0 < taken["all_along"] <= self.symbols()["all_along"] - before["all_along"])

        # Windows are sealed while this one is taken.
        waiting = self.ask("/debug/pprof/profile?seconds=1&image=earlier,during")
        for _ in range(3):
            self.tool("opctl", "--dump")
        (self.dir / "sealed.pb.gz").write_bytes(waiting.getresponse().read())
        self.assertNotIn("before_it", self.top("sealed.pb.gz"))
        self.assertIn("all_along", self.top("sealed.pb.gz"))
        self.assertIn("does not record", self.get("/debug/pprof/profile?seconds=1&tid=1", 400))

    def test_waiting_holds_up_neither_requests_nor_the_end(self):
        self.start()
        self.serve()
        self.run_command(self.named("app", "work"), "0.05")
        waiting = self.ask("/debug/pprof/profile?seconds=600")
        (self.dir / "empty.pb.gz").write_bytes(self.ask("/debug/pprof/profile?seconds=1&image=absent").getresponse().read())
        self.assertEqual(self.top("empty.pb.gz"), {})
        self.assertEqual(self.metrics()["daemon_up"], 1)
        self.assertIn('"label":"work"', self.get("/?image=app"))
        with self.assertRaises(BlockingIOError):
            waiting.sock.setblocking(False)
            waiting.sock.recv(1, socket.MSG_PEEK)
        self.end_server(self.server)


class Timeline(Serving, Windows):
    browser = None

    def setUp(self):
        self.need("chromium", "chromedriver")
        super().setUp()
        if not self.browser:
            type(self).browser = Browser()
            self.addClassCleanup(self.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])

    def open(self, *arguments):
        self.tool("opreport", "-o", "page.html", *arguments)
        self.browser.open(self.dir / "page.html")

    def shown(self):
        return self.browser.texts("#total")[0], self.browser.texts("#functions .name")

    def test_a_span_is_chosen_by_pointer_or_keys(self):
        self.write_night()
        self.open()
        self.assertEqual(self.browser.each(".slot", "Math.round(parseFloat(e.style.getPropertyValue('--share')))")[5:], [6, 13, 25, 50, 100])
        self.browser.drag("#slot-5", "#slot-3")
        self.assertEqual(self.shown(), ("56 samples", ["heavy", "light"]))
        self.assertEqual(self.symbols(*self.browser.texts("#span")[0].split()), {"heavy": 32, "light": 24})
        self.assertIn("whole time", self.browser.texts("#detail .whole")[0])
        self.browser.press("Left")
        self.browser.press_with("Shift", "Left")
        self.assertEqual(self.shown(), ("6 samples", ["light"]))
        self.browser.click("#all-time")
        self.assertEqual(self.shown()[0], "1,023 samples")
        self.open(f"until:@{NIGHT + 60}")
        self.assertEqual(self.browser.each("#timeline, #other-span", "e.hidden"), [True, True])

    def test_many_windows_make_few_bars_and_a_gap_is_marked(self):
        self.write_windows(*[self.window(NIGHT + 60 * n, NIGHT + 60 * n + 60, light=1) for n in [*range(200), *range(300, 400)]])
        self.open()
        timeline = json.loads(self.browser.texts("#data")[0])["timeline"]
        self.assertEqual((len(timeline["slots"]), timeline["columns"][0][2::4]), (60, [5] * 60))
        self.assertEqual(self.browser.each(".after-gap", "e.id"), ["slot-40"])

    def test_the_served_page_loads_other_spans(self):
        self.write_night()
        self.serve()
        self.browser.open(f"{self.url}/?image=app")
        self.browser.drag("#slot-1", "#slot-3")
        self.browser.click("#closer")
        self.wait_until(lambda: len(self.browser.texts(".slot")) == 3, "the chosen span")
        self.assertEqual(self.shown(), ("14 samples", ["light"]))
        self.browser.evaluate("document.querySelector('#until').value = ''")
        self.browser.click("#until")
        self.browser.press("2026/03/01 02:06Z", "Enter")
        self.wait_until(lambda: len(self.browser.texts(".slot")) == 5, "the typed span")
        self.browser.open(f"{self.url}/?since=@{NIGHT + 300}&base-until=@{NIGHT + 300}")
        self.assertEqual(self.shown()[0], "992 samples; before 31")
