"""The daemon's cgroups, v1 and v2, in groups that the test makes; and --group."""
import os
import shutil
from pathlib import Path

from harness import DaemonCase

ID = "0123456789abcdef" * 4


class Cgroups(DaemonCase):
    def make(self, kind, *names, controller="name=systemd", below=""):
        """For each name, a prefix that runs a command there."""
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        found = [place for _, place, system, options, *_ in mounts if system == kind and (kind == "cgroup2" or controller in options.split(","))]
        if not found or not os.access(found[0], os.W_OK):
            self.skipTest(f"no {kind} hierarchy can be written")
        top = Path(found[0] + below if os.path.isdir(found[0] + below) else found[0]) / self.dir.name
        for group in [top, *[top / name for name in names]]:
            group.mkdir()
            self.addCleanup(group.rmdir)
        return [["sh", "-c", f'echo $$ >{top / name}/cgroup.procs && exec "$@"', "sh"] for name in names]

    def check(self, kind):
        programs = [self.named(name, name) for name in ["alpha", "beta", "gamma"]]
        web, container = self.make(kind, "web.service", f"docker-{ID}.scope")
        older = self.spawn_waiting(*web, programs[0], "0.2", "wait")
        with self.recording(f"--cgroup=web,{ID[:12]}"):
            self.finish(older)
            self.run_command(*container, programs[1], "0.2")
            self.run_command(programs[2], "0.2")
        self.assertEqual({"alpha", "beta", "gamma"} & set(self.symbols()), {"alpha", "beta"})
        self.assertGreater(self.report()["events"][0]["set_aside"]["outside --cgroup"], 300)
        for name, group in [("alpha", "web.service"), ("beta", f"docker:{ID[:12]}")]:
            self.assert_spun(self.symbols(f"cgroup:{group}")[name], 0.2)
            self.assertRegex(self.tool("opreport", "--by=cgroup", name).stdout, rf"\n\d+ +(100|9\d)\.\d+ +{group}")

    def test_v2(self):
        self.check("cgroup2")

    def test_v1(self):
        self.check("cgroup")

    def test_v1_with_only_a_memory_cgroup(self):
        paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
        if any(path != "/" for controllers, path in paths.items() if controllers != "memory"):
            self.skipTest("the tests run in a cgroup of another hierarchy")
        web, = self.make("cgroup", "web", controller="memory", below=paths.get("memory", ""))  # so that our own limit still holds
        self.tool("operf", "--cgroup=web", *web, self.named("a", "alpha"), "0.2")
        self.assert_spun(self.symbols("cgroup:web")["alpha"], 0.2, rate=997)

    def test_short_lives_in_a_cgroup_that_is_newer_than_the_daemon(self):
        program = self.named("a", "alpha")
        with self.recording():
            job, = self.make("cgroup2", "job.service")
            for _ in range(40):
                self.run_command(*job, program, "0.005")
        self.assertGreater(self.symbols("cgroup:job")["alpha"], 0.97 * self.symbols()["alpha"])


class Group(DaemonCase):
    def test_members_read_but_do_not_control_and_nobody_else_reads(self):
        (opreport, stranger), (opctl, _), program = self.as_nobody("opreport"), self.as_nobody("opctl"), self.named("a", "alpha")
        member = {**stranger, "extra_groups": [4242]}
        self.record(program, "0.1")
        self.refused(opreport, saying="private", **member)
        with self.recording("--group=4242"):
            self.tool("opctl", "--save=earlier")
            self.run_command(self.named("b", "beta"), "0.1")
            (self.dir / "b").unlink()
            self.assertIn("beta", self.symbols(tool=opreport, **member), "the open window too")
            self.assertIn("alpha", self.symbols("session:earlier", tool=opreport, **member))
            self.refused(opreport, saying="private", **stranger)
            self.refused(opctl, "--stop", saying="belongs to", **member)
            ask = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect('{self.session}/opscope/control'); s.send(b'reset\\n'); print(s.recv(99))"
            self.assertIn("another user", self.run_command(shutil.which("python3", path="/usr/bin"), "-c", ask, **member).stdout)
        self.assertIn("beta", self.symbols(tool=opreport, **member))
        for path in (self.session / "opscope").rglob("*"):
            self.assertEqual(path.stat().st_mode & 0o027, 0, path)
        self.record(program, "0.1")
        self.refused(opreport, saying="private", **member)
