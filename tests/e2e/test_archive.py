"""oparchive, and reading archives."""
import io
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import tarfile

from harness import ENVIRONMENT, NOBODY, PROGRAMS, TOOLS, Case, DaemonCase


class Archive(DaemonCase):
    def setUp(self):
        super().setUp()
        self.source = shutil.copy(PROGRAMS / "named.c", self.dir)
        self.program = self.build(self.source, "bin/work", "-DNAME=alpha")
        self.run_command("objcopy", "--only-keep-debug", self.program, "bin/work.debug")
        self.run_command("objcopy", "--strip-all", "--add-gnu-debuglink=bin/work.debug", self.program)
        self.other = self.named("private-name", "private_function")
        with self.recording():
            self.run_command(self.program, "0.2")
            self.run_command(self.other, "0.1")
            self.run_command("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")
        self.mine = ["work", "dd"]

    def inside(self, archive, path):
        return self.dir / archive / str(path).lstrip("/")

    def test_it_holds_what_a_maintainer_asks_for_and_says_so(self):
        said = self.tool("oparchive", "-o", "out", *self.mine).stdout
        self.assertEqual(self.inside("out", self.program).read_bytes(), self.program.read_bytes())
        self.assertTrue(self.inside("out", self.dir / "bin/.debug/work.debug").exists())
        self.assertFalse(self.inside("out", self.source).exists())
        about = {path.name: path.read_text() for path in (self.dir / "out/about-this-profile").iterdir()}
        self.assertIn(f"kernel: {os.uname().release}\n", about["machine.txt"])
        self.assertRegex(about["maps.txt"], rf"Process \d+: {self.program}\n(  .*\n)*  \w+-\w+ \w+ {self.program}\n")
        self.assertRegex(about["kallsyms.txt"], r"\n\w{8} \w{6} schedule\n")
        self.assertIn(re.search(r"Build ID: (\w+)", self.run_command("readelf", "-n", self.program).stdout)[1], about["images.txt"])
        files = [path for path in (self.dir / "out").rglob("*") if path.is_file()]
        self.assertEqual(sum(map(int, re.findall(r"^ +(\d+) ", said, re.MULTILINE))), len(files))
        self.assertEqual(len(self.tool("oparchive", "-l", *self.mine).stdout.splitlines()), len(files))

    def test_what_was_not_selected_is_not_in_it(self):
        self.tool("oparchive", "-o", "out", *self.mine)
        self.assertEqual(self.symbols("archive:out"), self.symbols(*self.mine))
        self.assertNotIn("private", self.tool("opreport", "archive:out", "nothing", status=1).stderr)
        self.assertEqual(list((self.dir / "out").rglob("private*")), [])

    def test_names_only_has_names_and_lines_but_no_code(self):
        before = self.report("-d", "-g", *self.mine)["rows"]
        self.tool("oparchive", "--names-only", "--with-sources", "-o", "names.tar.gz", *self.mine)
        with tarfile.open(self.dir / "names.tar.gz") as tar:
            for member in tar:
                self.assertTrue(member.isdir() or member.name.endswith((".win", ".seen", ".txt", ".c", ".h")), member.name)
        shutil.rmtree(self.dir / "bin")
        os.unlink(self.source)
        self.assertEqual(self.report("-d", "-g", "archive:names.tar.gz")["rows"], before)
        self.assertRegex(self.tool("opannotate", "-s", "archive:names.tar.gz").stdout, r"\d :.*HOT LINE")
        self.assertIn("code is not available", self.tool("opannotate", "-a", "archive:names.tar.gz", "work").stdout)

    def test_reading_it_opens_no_file_of_this_machine(self):
        self.need("strace")
        self.tool("oparchive", "--with-sources", "-o", "out", *self.mine)
        self.run_command("strace", "-f", "-y", "-e", "trace=openat", "-o", "trace", TOOLS["opannotate"], "-s", "-a", "--inline",
                         "archive:out", env={"ASAN_OPTIONS": "detect_leaks=0"})
        opened = re.findall(r"= \d+<(.*)>$", (self.dir / "trace").read_text(), re.MULTILINE)
        after_start = opened[opened.index(str(self.dir / "out")):]
        self.assertIn(str(self.inside("out", self.source)), after_start)
        self.assertEqual([path for path in after_start if not path.startswith((str(self.dir / "out"), "/memfd:", "/proc/", "/usr/share/zoneinfo/"))], ["/"])

    def test_an_unpacked_or_repacked_archive_reads_the_same(self):
        self.tool("oparchive", "-o", "first.tar.gz", *self.mine)
        self.run_command("tar", "xf", "first.tar.gz")
        self.run_command("opreport", "archive:first")
        self.run_command("oparchive", "-o", "second.tar", "archive:first")
        for archive in ["first", "second.tar"]:
            self.assertEqual(self.report("-d", "-g", f"archive:{archive}"), self.report("-d", "-g", *self.mine))

    def test_overlapping_archives_count_each_sample_once(self):
        self.tool("oparchive", "-o", "both", *self.mine)
        self.tool("oparchive", "-o", "one", "work", "private-name")
        self.start()
        self.run_command(self.program, "0.1")
        self.tool("oparchive", "-o", "live", "work")
        self.run_command(self.program, "0.1")
        self.tool("opctl", "--stop")
        self.tool("oparchive", "-o", "later", "work")
        self.assertLess(self.symbols("archive:live")["alpha"], self.symbols()["alpha"])
        merged = self.symbols("archive:live", "archive:both", "archive:later", "archive:one")
        self.assertEqual([merged[name] for name in ["alpha", "private_function"]], [self.symbols()[name] for name in ["alpha", "private_function"]])

    def test_it_overwrites_nothing_and_leaves_nothing_when_it_fails(self):
        self.tool("oparchive", "-o", "out", "work")
        self.tool("oparchive", "-o", "out.tar", "work")
        before = sorted(self.dir.rglob("*"))
        self.refused("oparchive", "-o", "out", saying="not empty")
        self.refused("oparchive", "-o", "out.tar", saying="exists already")
        self.refused("oparchive", "-o", self.session, saying="not empty")
        self.refused("oparchive", "-o", self.session / "opscope/inside", saying="onto its own source")
        self.refused("oparchive", "-o", "out/again", "archive:out", saying="onto its own source")
        self.refused("oparchive", "-o", "/proc/version/out", saying="cannot write the archive.*writable place")
        self.refused("oparchive", "-o", "new", "no-such-program", saying="no samples match")

        def small_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

        for target in ["new", "new.tar"]:
            self.refused("oparchive", "-o", target, preexec_fn=small_files, saying="file too large")
        self.assertEqual(sorted(self.dir.rglob("*")), before)

    def test_modes_are_never_wider_and_others_private_sources_stay_out(self):
        self.program.chmod(0o6750)
        os.chown(self.source, NOBODY, NOBODY)
        os.chmod(self.source, 0o600)
        said = self.tool("oparchive", "--with-sources", "-o", "out", "work").stdout
        self.assertEqual(self.inside("out", self.program).stat().st_mode & 0o7777, 0o750)
        self.assertEqual((self.dir / "out").stat().st_mode & 0o777, 0o700)
        self.assertIn(f"Left out: {self.source}: it is private", said)
        self.assertFalse(self.inside("out", self.source).exists())

    def test_a_binary_that_is_gone_is_listed_and_keeps_its_names(self):
        self.other.unlink()
        self.assertIn(f"Left out: the code of {self.other}", self.tool("oparchive", "-o", "out", "private-name").stdout)
        self.assertEqual(self.symbols("archive:out")["private_function"], self.symbols()["private_function"])

    def test_links_and_dots_in_an_archive_lead_nowhere(self):
        self.tool("oparchive", "--with-sources", "-o", "out", "work")
        secret = self.dir / "secret"
        secret.write_text("SECRET\n" * 100)
        self.inside("out", self.source).unlink()
        self.inside("out", self.source).symlink_to(secret)
        with tarfile.open(self.dir / "bad.tar", "w") as tar:
            tar.add(self.dir / "out", "out")
            for name in ["../escaped", f"{self.dir}/escaped"]:
                tar.addfile(tarfile.TarInfo(name), io.BytesIO())
        for archive in ["archive:out", "archive:bad.tar"]:
            self.assertNotIn("SECRET", self.tool("opannotate", "-s", archive).stdout)
        self.assertFalse((self.dir / "escaped").exists() or (self.dir.parent / "escaped").exists())

    def test_what_is_no_whole_archive_is_refused(self):
        self.tool("oparchive", "-o", "out.tar.zst", "work")
        whole = (self.dir / "out.tar.zst").read_bytes()
        (self.dir / "cut.tar.zst").write_bytes(whole[:len(whole) // 2])
        self.refused("opreport", "archive:cut.tar.zst", saying="cannot read cut.tar.zst: .*whole tar file")
        self.refused("opreport", f"archive:{self.source}", saying="cannot read")
        self.refused("opreport", "archive:bin", saying="no opscope archive")
        self.refused("opreport", "archive:absent", saying="no such file")

    def test_progress_shows_only_on_a_terminal(self):
        self.assertEqual(self.tool("oparchive", "-o", "quiet", "work").stderr, "")
        ours, theirs = pty.openpty()
        with open(ours, "rb", buffering=0) as terminal:
            subprocess.run([TOOLS["oparchive"], f"--session-dir={self.session}", "-o", self.dir / "shown", "work"], stderr=theirs,
                           stdout=subprocess.DEVNULL, env=ENVIRONMENT, check=True)
            self.assertRegex(terminal.read(4096).decode(), r"oparchive: image 1 of \d+: ")
        os.close(theirs)


class Sources(Case):
    def test_a_header_without_samples_goes_in_if_a_sampled_function_has_its_lines(self):
        program = self.build("split.c", "split")
        self.write_samples(program, [self.functions(program)["work"][0]])
        self.tool("oparchive", "--with-sources", "-o", "out")
        self.assertRegex(self.tool("opannotate", "-s", "-a", "archive:out").stdout, r"clock_gettime\(.*/\* spin\.h:\d+ \*/")
