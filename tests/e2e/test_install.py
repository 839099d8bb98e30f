"""The product as users get it: from the tarball and from git, installed outside the checkout."""
import re
import shutil

from harness import BUILD, SOURCE, Case, DaemonCase


class Installed(DaemonCase):
    def install_and_profile(self, tree):
        prefix, objects = self.dir / "prefix", self.dir / "objects"
        objects.mkdir()
        self.run_command(tree / "configure", f"--prefix={prefix}", "CFLAGS=-O0", cwd=objects)
        self.run_command("make", "-j2", "install", cwd=objects)
        shutil.rmtree(tree)
        shutil.rmtree(objects)

        plain = {"OPROFILE_EVENTS_DIR": ""}
        session = f"--session-dir={self.session}"
        self.run_command(prefix / "bin/opctl", session, "--start", env=plain)
        self.run_command("/usr/bin/python3", "-c", "sum(i * i for i in range(10_000_000))")
        self.run_command(prefix / "bin/opctl", session, "--stop", env=plain)
        self.assertRegex(self.run_command(prefix / "bin/opreport", session, "-l").stdout, r"python3\S* +_PyEval_EvalFrameDefault\n")
        for name in ["opctl", "opcontrol", "ocount", "opscoped", "opreport", "opannotate", "oparchive", "ophelp", "opserve", "opgprof"]:
            self.assertTrue(list(prefix.glob(f"share/man/man?/{name}.?")), name)
            self.assertTrue((prefix / "share/bash-completion/completions" / name).exists(), name)
        with open(prefix / "share/opscope/events/generic/portable/events", "a") as table:
            table.write("event:0x11 counters:0 um:zero minimum:500 name:ADDED_BY_A_USER : Needs no rebuild\n")
        self.assertIn("Needs no rebuild", self.run_command(prefix / "bin/ophelp", env=plain).stdout)

    def test_from_the_dist_tarball(self):
        self.run_command("make", "dist", cwd=BUILD)
        tarball = max(BUILD.glob("opscope-*.tar.gz"), key=lambda path: path.stat().st_mtime)
        self.run_command("tar", "xf", shutil.move(tarball, self.dir))
        self.install_and_profile(self.dir / tarball.name.removesuffix(".tar.gz"))

    def test_from_a_git_clone(self):
        self.need("git", "autoreconf")
        if not (SOURCE / ".git").exists():
            self.skipTest("this is no git checkout")
        (self.dir / "gitconfig").write_text("[safe]\ndirectory = *\n")
        self.run_command("git", "clone", "--quiet", SOURCE, "clone", env={"GIT_CONFIG_GLOBAL": str(self.dir / "gitconfig")})
        self.run_command("autoreconf", "--install", cwd=self.dir / "clone")
        self.install_and_profile(self.dir / "clone")


class Configure(Case):
    def configure_without(self, headers, *options, status):
        for header in headers:
            (self.dir / header).write_text("#error not installed\n")
        return self.run_command(SOURCE / "configure", f"CPPFLAGS=-I{self.dir}", *options, status=status)

    def test_missing_libraries_are_named_by_package(self):
        failure = self.configure_without(["popt.h", "dis-asm.h", "archive.h"], status=1).stderr
        self.assertEqual(re.search("apt-get install (.*)", failure)[1], "libpopt-dev binutils-multiarch-dev libarchive-dev")

    def test_the_collector_builds_without_the_reports_libraries(self):
        self.configure_without(["bfd.h", "dis-asm.h", "archive.h"], "--disable-reports", "CFLAGS=-O0", status=0)
        self.run_command("make", "-j2", "install", f"DESTDIR={self.dir}/root")
        programs = sorted(self.dir.glob("root/usr/local/bin/*"))
        self.assertEqual([program.name for program in programs], ["ocount", "opcontrol", "opctl", "operf", "ophelp", "opscoped"])
        self.assertNotIn("bfd", self.run_command("ldd", *programs).stdout)
