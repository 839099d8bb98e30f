"""What the end-to-end tests share: scratch directories, the real commands, and truths from binutils."""
import collections
import contextlib
import json
import math
import os
import platform
import re
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["OPSCOPE_BUILD_DIR"])
PROGRAMS = SOURCE / "tests/programs"
SHARED = SOURCE.parent / "shared"
TOOLS = {name: BUILD / folder / name for folder, names in
         [("daemon", "opctl opcontrol opscoped operf ocount opimport"), ("pp", "opreport opannotate oparchive ophelp opserve opgprof"),
          ("tests", "write-session replay-snapshots replay-history arc-rules history instruction-flow")]
         for name in names.split()}
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("DEBUGINFOD", "MAKE", "OPROFILE"))}
ENVIRONMENT["OPROFILE_EVENTS_DIR"] = str(SOURCE / "events")
RATE = 4000
NOBODY = 65534


def line_of(source, mark):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if mark in line)


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.dir = Path(tempfile.mkdtemp(prefix="opscope-test-")).resolve()
        self.addCleanup(shutil.rmtree, self.dir)
        self.session = self.dir / "session"

    def need(self, *programs):
        for program in programs:
            if not shutil.which(program):
                self.skipTest(f"{program} is not installed")

    def need_shared(self, path):
        if not (SHARED / path).exists():
            self.skipTest(f"../shared/{path} is absent")
        return SHARED / path

    def need_x86(self):
        if platform.machine() != "x86_64":
            self.skipTest("it needs an x86-64 machine")

    def run_command(self, *command, status=0, env=None, prefix=(), **options):
        command = [*prefix, TOOLS.get(command[0], command[0]), *command[1:]]
        options.setdefault("cwd", self.dir)
        if "input" not in options:
            options["stdin"] = subprocess.DEVNULL
        done = subprocess.run(command, env={**ENVIRONMENT, **(env or {})}, capture_output=True, encoding="utf-8",
                              errors="surrogateescape", timeout=600, **options)
        self.assertNotRegex(done.stderr, "Sanitizer|runtime error")
        if status is not None:
            self.assertEqual(done.returncode, status, f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
        return done

    def tool(self, name, *arguments, **options):
        return self.run_command(name, f"--session-dir={self.session}", *arguments, **options)

    def refused(self, name, *arguments, status=1, saying, **options):
        done = self.tool(name, *arguments, status=status, **options)
        self.assertRegex(done.stderr, saying)
        return done

    def report(self, *arguments, tool="opreport", **options):
        return json.loads(self.tool(tool, "--format=json", *arguments, **options).stdout)

    def count_by(self, key, *arguments, field="samples", **options):
        counts = collections.Counter()
        for row in self.report(*arguments, **options)["rows"]:
            counts[key(row)] += sum(row[field])
        return counts

    def symbols(self, *arguments, **options):
        return self.count_by(lambda row: row["symbol"], "-l", *arguments, **options)

    def build(self, source, name, *flags, compiler="gcc", **options):
        self.need(compiler)
        output = self.dir / name
        output.parent.mkdir(parents=True, exist_ok=True)
        self.run_command(compiler, "-O2", "-g", "-pthread", f"-I{PROGRAMS}", PROGRAMS / source, "-o", output, *flags, **options)
        return output

    def named(self, name, function, *flags, **options):
        return self.build("named.c", name, f"-DNAME={function}", *flags, **options)

    def library(self, name, function, *flags):
        return self.named(name, function, "-shared", "-fPIC", "-DLIBRARY", *flags)

    def functions(self, binary, nm="nm"):
        """Name to (address, size), as nm has them."""
        listing = self.run_command(nm, "-S", "--defined-only", binary).stdout
        return {name: (int(address, 16), int(size, 16))
                for address, size, name in re.findall(r"^(\w+) (\w+) [TtWi] (.*)$", listing, re.MULTILINE)}

    def file_offset(self, binary):
        """A function from an address to its offset in the file, as readelf has it."""
        loads = [[int(number, 16) for number in found] for found in
                 re.findall(r"LOAD +0x(\w+) 0x(\w+) 0x\w+ 0x(\w+)", self.run_command("readelf", "-lW", binary).stdout)]
        return lambda address: next(offset + address - start for offset, start, size in loads if 0 <= address - start < size)

    def write_session(self, *records):
        self.run_command("write-session", self.session, input="".join(f"{field}\0" for record in records for field in record))

    def write_samples(self, binary, addresses, path=None):
        """A session with one sample at each address."""
        offset = self.file_offset(binary)
        self.write_session(("event", "cycles", 1000, "Cycles"), ("image", path or binary, binary),
                           ("context", path or binary, "", "", ""), *[("sample", offset(address), 1) for address in addresses])

    def spawn(self, *command, **options):
        """Starts a program that is ended, if need be, when the test is."""
        process = subprocess.Popen([TOOLS.get(command[0], command[0]), *command[1:]], cwd=self.dir, text=True,
                                   **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": ENVIRONMENT, **options})
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def spawn_waiting(self, *command, **options):
        process = self.spawn(*command, **options)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def finish(self, process):
        output = process.communicate("\n", timeout=120)[0]
        self.assertEqual(process.returncode, 0)
        return output

    def wait_until(self, condition, what):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline, f"still waiting for {what}")
            time.sleep(0.02)

    def windows(self, session="current"):
        return sorted((self.session / "opscope/samples" / session).glob("*.win"))

    def assert_share(self, part, whole, expected, slack=0.03):
        """Within five standard deviations of the expected share, and `slack` for what is not sampling noise."""
        self.assertGreater(whole, 100)
        self.assertAlmostEqual(part / whole, expected, delta=slack + 5 * math.sqrt(expected * (1 - expected) / whole))

    def assert_spun(self, count, seconds, rate=RATE):
        """A virtual machine's timer misses ticks when the host is busy, and its CPU clock leaves out stolen time."""
        self.assertTrue(0.5 * seconds * rate <= count <= 1.6 * seconds * rate, f"{count} samples for {seconds} s at {rate} Hz")


class DaemonCase(Case):
    def setUp(self):
        if os.geteuid():
            self.skipTest("the daemon needs root")
        super().setUp()
        self.addCleanup(self.end_daemon)

    def end_daemon(self):
        if self.tool("opctl", "--stop", status=None).returncode and self.tool("opctl", "--status", status=None).returncode == 0:
            for pid in self.daemon_pids():
                os.kill(pid, signal.SIGKILL)
        log = self.session / "opscope/log"
        if log.is_file():
            self.assertNotRegex(log.read_text(errors="replace"), "Sanitizer|runtime error|ended by signal (?!9)")

    def daemon_pids(self):
        """The broker and the worker."""
        broker = int(re.search(r"pid (\d+)", self.tool("opctl", "--status").stdout)[1])
        workers = [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/stat") if self.parent_of(path) == broker]
        return broker, workers[0]

    @staticmethod
    def parent_of(stat):
        with contextlib.suppress(OSError):
            return int(stat.read_text(errors="replace").rpartition(")")[2].split()[1])

    def start(self, *settings, **options):
        if not any(setting.startswith("--event") for setting in settings):
            settings += ("--event=cpu-clock",)
        return self.tool("opctl", "--start", "--config=/dev/null", f"--frequency={RATE}", *settings, **options)

    @contextlib.contextmanager
    def recording(self, *settings, **options):
        self.start(*settings, **options)
        yield
        self.tool("opctl", "--stop")

    def record(self, *command, settings=()):
        with self.recording(*settings):
            return self.run_command(*command)

    def record_while(self, process, *settings):
        """Starts the daemon, and only then lets a waiting process go on."""
        with self.recording(*settings):
            return self.finish(process)

    def preloading(self, *names):
        """The environment that preloads those of the test programs."""
        shims = [str(self.build(f"{name}.c", f"{name}.so", "-shared", "-fPIC")) for name in names]
        return {"LD_PRELOAD": " ".join(shims), "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def fake_kernel(self, kind, *more_shims):
        return {**self.preloading("fake_kernel", *more_shims), "FAKE_KERNEL": kind}

    def machine_with(self, mounts):
        """A prefix for a command that sees, at each path, the file or directory that it maps to."""
        script = "".join(f'mount --bind "{source}" {path} && ' for path, source in mounts.items())
        return ["unshare", "--mount", "sh", "-c", script + 'exec "$@"', "sh"]

    def fake_pmus(self, files):
        for name, content in files.items():
            (self.dir / "pmus" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.dir / "pmus" / name).write_text(f"{content}\n")
        return self.machine_with({"/sys/bus/event_source/devices": self.dir / "pmus"})

    def as_nobody(self, name):
        """A copy of a tool that an ordinary user can reach, and the options that run it as one."""
        self.dir.chmod(0o755)
        return shutil.copy(TOOLS[name], self.dir), {"user": NOBODY, "group": NOBODY, "extra_groups": []}
